"""Checks, in a plan, a node group's cut, replacement or removal, and says what it will do."""

from collections.abc import Iterator

from fleetkeel.aws.client.region import Region
from fleetkeel.aws.eks import node_groups
from fleetkeel.core.model import journal
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.node_group import NodeGroupName
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import checks, succession
from fleetkeel.core.moves.options import in_an_apply
from fleetkeel.core.problems import Problem, Refusal, has_errors, warning
from fleetkeel.core.rules import default_drain
from fleetkeel.core.values import UNKNOWN, Values, is_known
from fleetkeel.core.wording import command, counted
from fleetkeel.engine import clusters, kinds
from fleetkeel.engine.apply.draining import check_scale_in
from fleetkeel.engine.moves import rehearsal
from fleetkeel.provider.context import Context, is_teardown
from fleetkeel.provider.resources.node_group_size import meaning
from fleetkeel.provider.resources.node_group_size.private import Condition

_UNSAFE = "The node group cannot hand over"
_BRIEF_DRAIN = "EKS would end them all at once, with five minutes' drain whatever their budgets say"
_WAY_OUT = "To accept that, set drain_on = [] in the policy of the provider or of this resource."


def of_cut(context: Context, prior: Values, policy: Policy, size: int) -> list[Problem]:
    aws = context.aws(prior["region"])
    if not (group := _group_behind(aws, prior)) or not group.staying:
        return []

    def check() -> list[Problem]:
        cluster, options = clusters.connect(aws, policy.drain or ""), in_an_apply(policy)
        # Plans are often made with a role that may only read.
        if denied := clusters.missing_permissions(cluster, options.consent):
            raise Refusal(*denied)
        return check_scale_in(aws, cluster, group, size, options, context.run.going)

    return rehearsal.if_accessible(check, policy, default_drain.node_group_out_of_reach)


def of_replacement(context: Context, prior: Values, planned: Values) -> tuple[int, list[Problem]]:
    """Also returns the size at which the new node group will be when it has taken over."""
    aws, policy = (
        context.aws(prior["region"]),
        meaning.policy_of(context, planned, prior["cluster_name"]),
    )
    if is_teardown() or not (old := _group_behind(aws, prior)):
        return 0, []
    size = _size_to_take_over(aws, old, prior, planned)
    if not old.staying:
        return size, []
    if unsafe := next(_unsafe_order(old, prior, planned), None):
        if policy.drains("destroy"):
            return 0, [Problem(_UNSAFE, f"{unsafe} {_WAY_OUT}", ("node_group_name",))]
        return 0, [warning(_UNSAFE, unsafe)]
    problems = list(_obstacles(aws, old, size, planned))
    if has_errors(problems):
        return size, problems
    how = "ends the old nodes, which only EKS drains"
    if policy.drains("destroy"):
        how = "drains the old nodes within their pods' budgets"
        out_of_reach = default_drain.node_group_out_of_reach
        problems += rehearsal.of_drain(
            aws, old, policy, context.run.going, has_heir=True, out_of_reach=out_of_reach
        )
    detail = (
        f"{old.label} is replaced. The apply brings the new node group to the live size of {size}, "
        f"and then {how}. The old one is deleted only if that succeeds. "
        f"{command('status', old.label, flags='--watch')} shows its progress."
    )
    return size, [warning("The node group will hand over", detail), *problems]


def _group_behind(aws: Region, values: Values) -> Group | None:
    found = node_groups.describe(aws, values["cluster_name"], values["node_group_name"])
    is_ours = found and found.group_names and values["arn"] in (UNKNOWN, found.arn)
    return aws.groups.read(found.group_names[0]) if found and is_ours else None


def _size_to_take_over(aws: Region, old: Group, prior: Values, planned: Values) -> int:
    """An earlier apply may have shrunk the old node group, or grown the new one, already."""
    entry = journal.unfinished(old)
    is_created = is_known([planned[name] for name in (*meaning.IDENTITY, "node_group_arn")])
    new = (
        _group_behind(aws, planned) if is_created and planned["region"] == prior["region"] else None
    )
    return max(old.desired, entry.target if entry else 0, new.desired if new else 0)


def _unsafe_order(old: Group, prior: Values, planned: Values) -> Iterator[str]:
    runs = f"{old.label} runs {counted(len(old.staying), 'node')}, and {_BRIEF_DRAIN}."
    if any(planned[name] not in (UNKNOWN, prior[name]) for name in ("cluster_name", "region")):
        yield f"{runs} Its replacement is in another cluster. Empty it within this one first."
    if planned["node_group_name"] == prior["node_group_name"]:
        yield (
            f"{runs} Its replacement has the same name, so the two cannot run side by side. Give "
            "it a new name in the same change, or a name prefix."
        )
    if planned["node_group_creates_first"] is not True:
        yield (
            f"{runs} It is deleted before its replacement exists. Give it create_before_destroy, "
            "and run `fleetkeel sync`. If you declared this resource yourself, also set its "
            "node_group_creates_first."
        )


def _obstacles(aws: Region, old: Group, size: int, planned: Values) -> Iterator[Problem]:
    if (entry := journal.unfinished(old)) and entry.kind != "destroy":
        yield checks.moving_at_destroy(old, entry)
    yield from succession.against_handing_over(old)
    yield from kinds.controls(aws, old).obstacles(old)
    if is_known(most := planned["max_size"]) and most < size:
        detail = (
            f"The replacement of {old.label} must take over {size}, but max_size is {most}. "
            f"Keep it at {size} or more for now. Lower it in the next apply, which drains the cut."
        )
        yield Problem("Maximum is too small", detail, ("max_size",))


def of_removal(context: Context, prior: Values, condition: Condition) -> list[Problem]:
    """A provider cannot see whether the node group goes too, or only Fleetkeel's part in it."""
    if condition in ("moving", "cutting") and not is_teardown():
        name = str(NodeGroupName(prior["cluster_name"], prior["node_group_name"]))
        detail = (
            f"{name} is in the middle of a move. Finish it with {command('resume', name)} first. "
            f"{command('status', name)} says how to undo it instead."
        )
        return [Problem("A move is unfinished", detail)]
    is_guarded = prior["node_group_arn"] and meaning.policy_of(context, prior).drains("destroy")
    if not is_guarded or not prior["live_capacity"] or is_teardown():
        return []
    place = (prior["region"], prior["cluster_name"])
    context.run.node_groups_going[place] = prior["node_group_name"]
    detail = (
        f"{prior['id']} runs {counted(prior['live_capacity'], 'node')}. If this plan deletes the "
        f"node group too, {_BRIEF_DRAIN}. In that case, empty it with `fleetkeel shift` first."
    )
    return _swap(context, place) or [warning("The node group is no longer looked after", detail)]


def of_addition(context: Context, planned: Values) -> list[Problem]:
    place = (planned["region"], planned["cluster_name"])
    if planned["node_group_arn"] is not UNKNOWN or not is_known(list(place)):
        return []
    context.run.node_groups_coming.add(place)
    return _swap(context, place)


def _swap(context: Context, place: tuple[str, str]) -> list[Problem]:
    """Terraform plans the removal and the addition in either order, so the later one refuses."""
    old = context.run.node_groups_going.get(place)
    if not old or place not in context.run.node_groups_coming:
        return []
    shift = command("shift", *(str(NodeGroupName(place[1], name)) for name in (old, "NEW")))
    detail = (
        f"This plan removes {old} and adds a node group at another address, as when a key is "
        f"renamed. Nothing makes the old nodes wait for the new, and {_BRIEF_DRAIN}. Apply with "
        f"both node groups, run {shift}, and then remove the old one. Or add a `moved` block, so "
        f"that it is replaced at one address. {_WAY_OUT}"
    )
    return [Problem(_UNSAFE, detail)]
