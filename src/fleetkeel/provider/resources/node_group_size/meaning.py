"""What the resource's arguments, and the node group as it is, mean for a plan and an apply."""

from dataclasses import astuple, replace

from fleetkeel.aws.eks.node_groups import NodeGroup
from fleetkeel.core.model import journal, policy
from fleetkeel.core.model.node_group import NodeGroupName
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import unfinished
from fleetkeel.core.plan.updating import sizes_of
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import sizing
from fleetkeel.core.rules.sizing import Resize, Sizes
from fleetkeel.core.values import UNKNOWN, Value, Values, is_known, only
from fleetkeel.core.wording import command
from fleetkeel.engine.clusters import EKS_PREFIX
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.catalogue import (
    NODE_GROUP_SIZE,
    NODE_GROUP_SIZES,
    redacted_for_node_group,
)
from fleetkeel.provider.resources.node_group_size.private import Condition

IDENTITY = ("cluster_name", "node_group_name", "region")
_INHERITED = NODE_GROUP_SIZE["policy"].fields.keys() - {"shared"}


def policy_of(context: Context, config: Values, cluster: Value = None) -> Policy:
    """Its nodes are drained in its own cluster, or in `cluster`, unless a setting says where."""
    own = {**only(config["policy"]), "shared": None}
    found = policy.resolve([own], [], context.defaults.policy)
    if found.drain:
        return found
    where = f"{EKS_PREFIX}{cluster or config['cluster_name']}"
    return replace(found, drain=where, is_drain_implied=True)


def effective_policy(context: Context, config: Values) -> Value:
    found = policy_of(context, config)
    if not is_known([config["cluster_name"], config["policy"]]) or found.unknown & _INHERITED:
        return UNKNOWN
    spelt = replace(found, is_drain_implied=False).spelt()
    return redacted_for_node_group({n: spelt[n] for n in spelt if n in _INHERITED}, config)


def is_replaced(prior: Values, planned: Values) -> bool:
    """Without node_group_arn, other names only point the resource elsewhere."""
    return planned["node_group_arn"] not in (None, prior["arn"])


def is_same_node_group(prior: Values, planned: Values) -> bool:
    has_same_names = all(planned[name] == prior[name] for name in IDENTITY)
    return has_same_names and not is_replaced(prior, planned)


def condition(node_group: NodeGroup) -> Condition:
    if not (group := node_group.behind):
        return ""
    if group.is_moving:
        return "cutting" if journal.of_an_apply(group) else "moving"
    return "retired" if group.is_retired else ""


def live_sizes(node_group: NodeGroup) -> Sizes:
    """Without the temporary bounds of a cut."""
    if node_group.behind and condition(node_group) == "cutting":
        return sizes_of(journal.undone(node_group.behind))
    return node_group.sizes


def shared_sizes(values: Values) -> list[str]:
    given: list[str] | None = only(values["policy"]).get("shared")
    return ["desired_size"] if given is None or not is_known(given) else given


def by_name(sizes: Sizes) -> dict[str, int]:
    return dict(zip(NODE_GROUP_SIZES, astuple(sizes), strict=True))


def resize_for(prior: Values | None, declared: Values, config: Values, live: Sizes) -> Resize:
    shared = shared_sizes(config)
    before = {**by_name(live), **{name: declared.get(name) for name in shared}}
    least, most, desired = (
        None if config[name] == before[name] else config[name] for name in NODE_GROUP_SIZES
    )
    was_shared = prior is not None and "desired_size" in shared_sizes(prior)
    last = declared.get("desired_size") if was_shared else None
    resize = sizing.intent(least, most, desired, shared="desired_size" in shared, last=last)
    if "desired_size" not in shared:  # Bounds may move past a shared size only.
        after = resize.applied_to(live, "desired_size")
        Resize(desired=config["desired_size"]).applied_to(after, "desired_size")
    return resize


def left_alone(values: Values, why: Condition) -> Problem:
    until = "its move has ended" if why == "moving" else "the shift that retired it is rolled back"
    detail = f"The edit of {values['node_group_name']}'s sizes is left to an apply after {until}."
    return warning("The sizes are left alone", detail)


def unfinished_move(values: Values) -> Problem:
    label = str(NodeGroupName(values["cluster_name"], values["node_group_name"]))
    detail = (
        f"{label} is in an unfinished move. {command('status', label)} says who began it, and "
        f"{command('resume', label)} finishes it."
    )
    return warning(unfinished.TITLE, detail)
