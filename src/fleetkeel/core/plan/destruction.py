"""Plans a destroy, after finding everything that would stop it half-way."""

from collections.abc import Iterator
from dataclasses import replace

from fleetkeel.core import durations
from fleetkeel.core.model import journal
from fleetkeel.core.model.declaration import Record
from fleetkeel.core.model.group import Group, Refresh
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import checks
from fleetkeel.core.plan import steps
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.plan.steps import Step
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import blockers, default_drain
from fleetkeel.core.wording import listed_are


def timeout_seconds(last: Record) -> float:
    from_block = (last.declared.get("timeouts") or {}).get("delete")
    if from_block and not last.policy.timeout:
        return durations.seconds(from_block)
    return last.policy.timeout_seconds


def is_forced(last: Record, group: Group) -> bool:
    """AWS has been seen to refuse a forced delete of a group that retains instances."""
    return bool(last.declared.get("force_delete")) and not group.retains_instances


def draining_policy(last: Record, old: Group, new: NewGroup | None) -> Policy:
    """How a destroy drains: as the old group's policy says, or the new one's, or else its tags.

    Its `drain` is None if it does not. `old` needs its hooks read, if `may_be_left_to_a_hook`.
    """
    policy = replace(last.policy, force_after=(new and new.force_after) or last.policy.force_after)
    if new and new.drain and not policy.drains("destroy"):
        return replace(policy, drain=new.drain, drain_on=None)
    # AWS may run no hook in a forced delete.
    hooks = () if last.declared.get("force_delete") else old.hooks or ()
    policy = default_drain.applied(policy, old.tags, hooks)
    return (
        policy if policy.drains("destroy") else replace(policy, drain=None, is_drain_implied=False)
    )


def may_be_left_to_a_hook(last: Record, old: Group) -> bool:
    return default_drain.applied(last.policy, old.tags).is_drain_implied


def check(last: Record, group: Group, running: Refresh | None, *, during_move: bool) -> None:
    """`during_move` lets a move's mark pass: it may be an earlier destroy's, to be resumed."""
    if problems := obstacles(last, group, running, during_move=during_move):
        raise Refusal(*problems)


def obstacles(
    last: Record, group: Group, running: Refresh | None, *, during_move: bool
) -> list[Problem]:
    entry = journal.unfinished(group) if not during_move or journal.of_an_apply(group) else None
    # What a roll has suspended is not for the user to resume by hand.
    found = list(_blockers(last, journal.undone(group) if entry else group, running))
    if entry:
        found.append(checks.moving_at_destroy(group, entry).detail)
    listed = "\n".join(f"- {blocker}" for blocker in found)
    detail = f"Nothing is done to {group.name}, because:\n{listed}"
    return [Problem("The group cannot be destroyed", detail)] if found else []


def _blockers(last: Record, group: Group, running: Refresh | None) -> Iterator[str]:
    force = is_forced(last, group)
    if last.policy.prevent_destroy:
        yield "Its policy has prevent_destroy. Set that to false and apply first."
    if group.deletion_protection == "prevent-all-deletion" or (
        force and group.deletion_protection == "prevent-force-deletion"
    ):
        yield f"Its deletion protection is {group.deletion_protection}. Set that to none."
    theirs = running if running and not _is_ours(last, running) else None
    yield from (problem.detail for problem in blockers.against_changing(group, theirs))
    if force or not (group.instances or group.desired):
        return
    if group.hosts_ecs and (busy := [each.id for each in group.staying if each.protected]):
        yield (
            f"{listed_are(busy)} protected, which ECS does for hosts that run tasks, and Fleetkeel "
            "cannot drain those. Drain them in ECS first, or apply force_delete = true."
        )
    # A protection that this resource did not declare is somebody else's to lift.
    declared = {"protect_from_scale_in": last.declared.get("protect_from_scale_in")}
    as_declared = replace(group, arguments={**group.arguments, **declared})
    stuck = [problem.detail for problem in blockers.against_emptying(as_declared)]
    way_past = " Or apply force_delete = true; termination hooks then may or may not run."
    yield from (each if group.retains_instances else each + way_past for each in stuck)
    if group.retained:
        yield f"{listed_are(group.retained)} retained after a failed hook. Terminate them."


def _is_ours(last: Record, running: Refresh) -> bool:
    return bool(last.refresh and last.refresh.ours and last.refresh.id == running.id)


def plan(last: Record, group: Group, timeout: float) -> list[Step]:
    force = is_forced(last, group)
    if force or group.deleting:
        return [steps.Delete(force, timeout)]
    ordered: list[Step] = []
    # First, or the pool would grow by as much as the group shrinks.
    if group.arguments.get("warm_pool"):
        force_pool = bool(last.declared.get("force_delete_warm_pool"))
        ordered.append(steps.DeleteWarmPool(force_pool, timeout))
    unprotect = bool(last.declared.get("protect_from_scale_in"))
    return [*ordered, steps.Empty(unprotect, timeout), steps.Delete(False, timeout)]
