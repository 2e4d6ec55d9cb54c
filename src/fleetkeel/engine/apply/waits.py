"""Waits for capacity and for load balancers, and says why when they do not come."""

from collections.abc import Iterator, Mapping

from fleetkeel.aws import balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core import durations
from fleetkeel.core.model.group import FailedLaunch, Group
from fleetkeel.core.plan import steps
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.rules import readiness, staleness
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.engine import observe
from fleetkeel.engine.apply import claims
from fleetkeel.engine.observe import Identity, diagnose

SECONDS_BETWEEN_FAILURE_CHECKS = 5
# A read just after our write can still show the group as it was before.
POLLS_TO_TRUST_A_SURPRISE = 3


def watch(aws: Region, identity: Identity, timeout_seconds: float) -> Iterator[Group]:
    """The group on every tick, and at least once."""
    misses, has_yielded = 0, False
    for group in aws.groups.watch(identity.name, timeout_seconds):
        if group and identity.is_of(group):
            misses, has_yielded = 0, True
            claims.object_if_claimed(aws, group, identity.create_token)
            yield group
        elif aws.clock.now() < identity.visible_by:
            continue
        elif (misses := misses + 1) >= POLLS_TO_TRUST_A_SURPRISE:
            raise observe.Vanished(identity.name)
    if not has_yielded:
        yield observe.require(aws, identity, instances=True)


def for_new_group(aws: Region, identity: Identity, timeout_seconds: float) -> Group:
    for group in aws.groups.watch(identity.name, timeout_seconds):
        if group and identity.is_of(group):
            return group
    detail = (
        f"AWS accepted {identity.name}, but still does not list it after "
        f"{durations.spell(timeout_seconds)}. If it appears, the next plan finds it."
    )
    raise Refusal(Problem("Timed out waiting for the new group", detail))


def _serving(aws: Region, group: Group, attachments: Mapping[str, str], accept_idle: bool) -> int:
    try:
        health = balancers.target_health(aws, attachments)
    except errors.AWS_ERRORS as error:
        if not errors.is_transient(error):
            raise
        return 0
    return readiness.assess(group, health, accept_idle=accept_idle).capacity


class CapacityWait:
    def __init__(self, aws: Region, identity: Identity, step: steps.AwaitCapacity, since: float):
        self._aws, self._identity, self._step, self._since = aws, identity, step, since
        self._next_failure_check = 0.0
        self._lost_a_launch = False

    def run(self) -> list[Problem]:
        step, before = self._step, None
        has_seen_our_size, trust_at = False, self._aws.clock.now() + staleness.SURPRISE_SECONDS
        for polls, group in enumerate(watch(self._aws, self._identity, step.timeout_seconds), 1):
            has_seen_our_size = has_seen_our_size or group.desired >= step.asked
            has_lasted = polls >= POLLS_TO_TRUST_A_SURPRISE and self._aws.clock.now() >= trust_at
            if has_seen_our_size or has_lasted:
                if self._is_ready(group):
                    return self._lowered(group)
                if "Launch" in group.suspended and self._is_short(group):
                    return self._give_up(group, "Launch is suspended, so no more will start")
            self._check_launches(before, group)
            before = group
        if self._is_ready(group):
            return self._lowered(group)
        timeout = durations.spell(step.timeout_seconds)
        return self._give_up(group, f"wait_for_capacity_timeout ({timeout}) has passed")

    def _needed(self, group: Group) -> int:
        target = min(group.desired, self._step.asked)
        return readiness.needed(target, self._step.min_ready_percent)

    def _is_short(self, group: Group) -> bool:
        return group.launched_capacity < self._needed(group)

    def _is_ready(self, group: Group) -> bool:
        if group.ready_capacity < self._needed(group):
            return False
        in_balancers = min(self._step.in_balancers, group.desired)
        return (
            not in_balancers
            or _serving(self._aws, group, group.attachments, accept_idle=False) >= in_balancers
        )

    def _lowered(self, group: Group) -> list[Problem]:
        if group.desired >= self._step.asked:
            return []
        detail = (
            f"This apply asked for {self._step.asked}, but someone lowered the desired capacity of "
            f"{group.name} to {group.desired} meanwhile, and that much is ready. It is left so."
        )
        return [warning("The group was resized during the wait", detail)]

    def _check_launches(self, before: Group | None, group: Group) -> None:
        """Activities cost a call for each group, so ask only when capacity is missing."""
        if before and group.desired < before.desired:
            # A scale-in cancels launches, and those are not failures.
            self._since, self._lost_a_launch = group.seen_at + 1, False
        elif before:
            staying = {each.id for each in group.instances if not each.is_leaving}
            gone = [each for each in before.instances if each.id not in staying]
            self._lost_a_launch |= any(each.is_starting for each in gone)
        now = self._aws.clock.now()
        is_suspect = self._lost_a_launch or self._is_short(group)
        if self._step.ignore_failures or not is_suspect or now < self._next_failure_check:
            return
        self._next_failure_check = now + SECONDS_BETWEEN_FAILURE_CHECKS
        if failures := self._failures(group):
            detail = (
                f"AWS could not launch an instance in {group.name}: {failures[0].reason}\n"
                f"{group.ready_capacity} of {self._needed(group)} are ready. Correct the cause, or "
                "set ignore_failed_scaling_activities = true to let AWS retry until the timeout."
            )
            raise Refusal(Problem("A launch failed", detail))

    def _failures(self, group: Group) -> list[FailedLaunch]:
        try:
            found = reads.failed_launches(self._aws, group.name, self._since)
        except errors.AWS_ERRORS as error:
            if not errors.is_transient(error):
                raise
            return []
        self._lost_a_launch = False
        return [each for each in found if not readiness.is_propagating(each.reason)]

    def _give_up(self, group: Group, why: str) -> list[Problem]:
        step = self._step
        attachments = group.attachments if step.in_balancers else None
        balanced = f", and {step.in_balancers} healthy in its load balancers" * bool(attachments)
        problem = Problem(
            "Timed out waiting for capacity",
            f"{group.name} has {group.ready_capacity} ready and needs {self._needed(group)}"
            f"{balanced}; {why}.\n{diagnose(self._aws, group, attachments)}\n"
            "Correct the cause or allow more time; `fleetkeel status` follows the group.",
            warning=step.warn_on_timeout,
        )
        if not problem.warning:
            raise Refusal(problem)
        return [problem]


def for_targets(aws: Region, identity: Identity, step: steps.AwaitTargets) -> None:
    for group in watch(aws, identity, step.timeout_seconds):
        target = min(group.ready_capacity, group.desired)
        needed = readiness.needed(target, step.min_ready_percent)
        if _serving(aws, group, step.attachments, accept_idle=True) >= needed:
            return
    raise Refusal(
        Problem(
            "Timed out waiting for targets",
            f"The new attachments of {group.name} are not healthy, so the old ones stay.\n"
            f"{diagnose(aws, group, step.attachments)}\n"
            "Correct the health check or raise timeouts.update, then apply again.",
        )
    )


def for_attachments(aws: Region, name: str, step: steps.AwaitAttachments) -> None:
    def unsettled(_: float) -> list[str]:
        states = reads.attachment_states(aws, name)
        moving = (each for each in step.identifiers if states.get(each) in ("Adding", "Removing"))
        return [f"{each} ({states[each]})" for each in moving]

    for moving in polling.poll(aws.clock, step.timeout_seconds, unsettled):
        if not moving:
            return
    detail = f"AWS is still changing these on {name}: {', '.join(moving)}. Raise timeouts.update."
    raise Refusal(Problem("Timed out waiting for attachments", detail))


def for_update(
    aws: Region, identity: Identity, step: steps.Update, before: Group | None
) -> Group | None:
    """The group, once a read shows its new template or maximum. None if it was given neither.

    From a stale read, a roll would find nothing out of date, and a handover no room.
    """
    if not before or not step.allowance:
        return None
    old = {name: before.arguments.get(name) for name in LAUNCH_ARGUMENTS if name in step.settings}
    maximum = step.resize.max_size if step.resize else None
    if not old and maximum in (None, before.max_size):
        return None
    for group in watch(aws, identity, staleness.SURPRISE_SECONDS):
        is_relaunched = not old or any(group.arguments.get(name) != old[name] for name in old)
        if is_relaunched and maximum in (None, group.max_size):
            break
    return group
