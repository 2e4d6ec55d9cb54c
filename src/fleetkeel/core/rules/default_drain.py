"""A cluster's nodes are drained with no setting, unless a termination hook is there to do it."""

from collections.abc import Iterable
from dataclasses import replace

from fleetkeel.core.model import journal
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import ownership
from fleetkeel.core.schema.group import HOOKS, TERMINATING
from fleetkeel.core.values import Values

CLUSTER_TAG = "kubernetes.io/cluster/"


def cluster(tags: Values) -> str | None:
    """As `drain` would name it. Of several, it is the one that owns the group."""
    found = ((value != "owned", key) for key, value in tags.items() if key.startswith(CLUSTER_TAG))
    name = min(found, default=(True, ""))[1].removeprefix(CLUSTER_TAG)
    return f"eks:{name}" if name else None


def applied(policy: Policy, tags: Values, hooks: Iterable[Values] = ()) -> Policy:
    is_said = (
        policy.drain or policy.drain_on == frozenset() or policy.unknown & {"drain", "drain_on"}
    )
    if is_said or not (where := cluster(tags)):
        return policy
    if any(hook["lifecycle_transition"] == TERMINATING for hook in hooks):
        return policy
    return replace(policy, drain=where, is_drain_implied=True)


def in_an_update(situation: Situation, live_hooks: Iterable[Values] = ()) -> Situation:
    wanted, live = situation.wanted, situation.seen.group
    declared = ownership.entries("tag", wanted.arguments["tag"])
    tags = {**live.tags, **{key: tag["value"] for key, tag in declared.items()}}
    ours = situation.last.owned.get(HOOKS, ())
    hooks = [
        *ownership.entries(HOOKS, wanted.arguments[HOOKS]).values(),
        *(hook for hook in live_hooks if hook["name"] not in ours),
    ]
    # A move that an apply began is finished, whatever hook has come since.
    policy = applied(wanted.policy, tags, () if journal.of_an_apply(live) else hooks)
    return replace(situation, wanted=replace(wanted, policy=policy))


def out_of_reach(policy: Policy, refusal: Refusal) -> Problem:
    name = (policy.drain or "").removeprefix("eks:")
    which = f"the cluster that the tag {CLUSTER_TAG}{name} names"
    how = "first apply one of these by itself, in the policy or as a fleetkeel: tag"
    return _cannot_drain(which, how, policy, refusal)


def node_group_out_of_reach(policy: Policy, refusal: Refusal) -> Problem:
    how = "set one of these in the policy of the provider or of this resource"
    return _cannot_drain(str(policy.drain), how, policy, refusal)


def _cannot_drain(which: str, how: str, policy: Policy, refusal: Refusal) -> Problem:
    detail = (
        f"This plan would end nodes of {which}, so it must drain them. Give it access to that "
        f"cluster, or {how}:\n"
        '- drain = "CONTEXT", if the cluster is reached through a kubeconfig\n'
        f'- drain = "{policy.drain}", if only the apply has access\n'
        "- drain_on = [], to end the nodes without a drain\n"
        "To destroy the whole cluster, set FLEETKEEL_TEARDOWN=1.\n\n"
        f"{refusal.problems[0].detail}"
    )
    return Problem("The nodes cannot be drained", detail)
