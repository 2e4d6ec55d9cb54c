"""Findings that an edit and a destroy have in common."""

from collections.abc import Iterator

from fleetkeel.core.model import marks
from fleetkeel.core.review.fleet import Fleet, figure
from fleetkeel.core.review.groups import PlannedGroup
from fleetkeel.core.review.report import Finding, Kind, Lost, danger, warning
from fleetkeel.core.review.secrets import code, listed
from fleetkeel.core.rules import default_drain
from fleetkeel.core.wording import command


def staleness(group: PlannedGroup) -> Iterator[Finding]:
    """Other findings already go by the live group. This says that the plan does not."""
    if group.is_gone or group.now.arn != group.recorded.arn:
        message = "The group that the plan saw no longer exists, though another may have its name."
        yield warning(Kind.STALE_PLAN, message, "Plan again.")
    elif group.now.desired != group.recorded.desired:
        then, now = (figure(g.desired, group.hides_size) for g in (group.recorded, group.now))
        message = f"The plan saw a capacity of {then}, but it is {now} now."
        yield warning(Kind.STALE_PLAN, message, "This review goes by the live figure.")
    # hashicorp/aws knows nothing of moves, and takes their journal for stray tags.
    if marks.SHIFT in group.tags and not group.resource.is_fleetkeel:
        message = "A Fleetkeel move is under way on this group, and this change can undo its work."
        yield danger(Kind.MOVE_UNDER_WAY, message, "Finish it or roll it back, then plan again.")


def undrained(group: PlannedGroup, fleet: Fleet, what: str, occasion: str) -> Iterator[Finding]:
    """For instances that end without Fleetkeel's drain. `what` starts the sentence."""
    if marks.ECS_MANAGED in group.tags and not fleet.holds_terminations(group):
        message = f"{what} with no drain. They are ECS hosts, so their tasks stop at once."
        yield danger(Kind.NO_DRAIN, message, "Turn on the capacity provider's managed draining.")
        return
    if not fleet.runs_nodes(group):
        return
    if fleet.holds_terminations(group):
        message = (
            f"{what} with no drain by Fleetkeel. Their pods are evicted only if something "
            "answers the group's termination hook by draining the node."
        )
        yield warning(Kind.NO_DRAIN, message)
        return
    if not group.resource.is_fleetkeel:
        is_tagged = default_drain.cluster(group.tags)
        remedy = (
            f"Adopt the group{'' if is_tagged else ' and apply the tag `fleetkeel:drain`'} first."
        )
    elif group.last_policy.drain or group.last_policy.drain_on is not None:
        remedy = f"Add `{occasion}` to the policy's `drain_on`, and apply that first."
    else:
        remedy = "Set the policy's `drain`, and apply that first."
    if occasion == "refresh":
        roll = code(command("roll", fleet.secrets.hide(group.name))[1:-1])
        remedy += (
            " Or apply this without the `instance_refresh` block (in terraform-aws-eks, set "
            f"`instance_refresh = {{}}`), and then run {roll}, which drains the old nodes and "
            "needs no adoption."
        )
    message = f"{what} with no drain, so their pods stop at once, whatever their budgets allow."
    yield danger(Kind.NO_DRAIN, message, remedy)


def of_entries(lost: Lost, verb: str) -> Iterator[Finding]:
    if lost.tags:
        remedy = "Declare any that something relies on."
        yield warning(Kind.TAGS_LOST, f"{verb} these tags: {listed(lost.tags)}.", remedy)
    if lost.hooks:
        yield warning(Kind.HOOKS_LOST, f"{verb} these lifecycle hooks: {listed(lost.hooks)}.")
