"""Starts, follows and cancels instance refreshes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from fleetkeel.aws.autoscaling import mapping, reads
from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core import durations
from fleetkeel.core.model import templates
from fleetkeel.core.model.declaration import RefreshRecord
from fleetkeel.core.model.group import Refresh
from fleetkeel.core.plan import differences, launching, refresh, steps
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import staleness
from fleetkeel.core.schema.group import ARGUMENTS
from fleetkeel.core.schema.shapes import same
from fleetkeel.core.values import Values
from fleetkeel.engine import observe
from fleetkeel.engine.apply import updates
from fleetkeel.engine.observe import Identity

START_TIMEOUT_SECONDS = 120


def check_can_start(aws: Region, name: str, step: steps.StartRefresh, ours: str | None) -> None:
    running = reads.active_refresh(aws, name)
    if running and running.id != ours and not _does_the_same(running, step):
        raise _in_the_way(name, running)


def _does_the_same(running: Refresh, step: steps.StartRefresh) -> bool:
    """As when an apply was killed after starting it."""
    launch = templates.fully_named(running.launch, step.launch)
    return (
        (bool(step.settles) or step.is_catching_up)
        and bool(launch) == bool(step.launch)
        and running.status in ("Pending", "InProgress", "Baking")
        and all(
            same(field, differences.completed(field, step.launch[name], theirs), theirs)
            for name in step.launch
            for field, theirs in [(ARGUMENTS[name], launch.get(name))]
        )
    )


def _in_the_way(name: str, running: Refresh) -> Refusal:
    detail = (
        f"Instance refresh {running.id} of {name} ({running.status}, {running.percent}%) was not "
        "started by this resource, so it is left running. Apply again when it has ended, or "
        "cancel it."
    )
    return Refusal(Problem("Another instance refresh is running", detail))


def start(
    aws: Region, identity: Identity, step: steps.StartRefresh, warn: Callable[[Problem], None]
) -> RefreshRecord | None:
    """None if there is nothing to catch up on."""
    name = identity.name
    before = reads.newest_refresh(aws, name)
    if before and before.is_active:
        if not _does_the_same(before, step):
            raise _in_the_way(name, before)
        return RefreshRecord(before.id, ours=False)
    if step.is_catching_up:
        group = observe.require(aws, identity, instances=True)
        is_pooled = group.arguments.get("warm_pool")  # A group does not list those instances.
        if not is_pooled and not templates.out_of_date(group, observe.aliases(aws, group)):
            return None
    send = partial(_send, aws, name, _request(aws, step), before)
    try:
        return RefreshRecord(send())
    except errors.AWS_ERRORS as error:
        if not step.settles or errors.code(error) != "ValidationError":
            raise
    # AWS may object to the old version, as it does to one whose image is an SSM parameter.
    with _written_first(aws, identity, step.launch):
        record = RefreshRecord(send())
    warn(launching.without_way_back(name))
    return record


@contextmanager
def _written_first(aws: Region, identity: Identity, launch: Values) -> Iterator[None]:
    """Undone if AWS still refuses, so that the next apply has the old version to roll back to."""
    old = observe.require(aws, identity).arguments
    updates.update(aws, identity, steps.Update(launch))
    try:
        yield
    except errors.AWS_ERRORS as error:
        if errors.was_turned_away(error):
            updates.update(aws, identity, steps.Update({name: old[name] for name in launch}))
        raise


def _request(aws: Region, step: steps.StartRefresh) -> dict[str, Any]:
    options = {name: value for name, value in step.options.items() if value}
    request = mapping.to_api(ARGUMENTS["instance_refresh"].fields, options, clearing=True)
    if step.launch:
        desired = mapping.to_api(ARGUMENTS, step.launch, clearing=True)
        request["DesiredConfiguration"] = desired
        if request["Strategy"] == "ReplaceRootVolume":
            _name_images(aws, desired.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {}))
    return request


def _name_images(aws: Region, template: mapping.Structure) -> None:
    """AWS takes the new root volume from each override's ImageId, which no argument sets."""
    key = "LaunchTemplateSpecification"
    for override in template.get("Overrides", ()):
        if image := reads.template_image(aws, override.get(key, template[key])):
            override["ImageId"] = image


def _send(aws: Region, name: str, request: dict[str, Any], before: Refresh | None) -> str:
    may_have_started = False

    def attempt() -> str:
        # The call has no client token, and repeating it would replace every instance twice.
        for _ in polling.ticks(aws.clock, staleness.WRITE_SECONDS) if may_have_started else ():
            newest = reads.newest_refresh(aws, name)
            if newest and newest.id != (before and before.id):
                return newest.id
        reply = aws.autoscaling_once.start_instance_refresh(AutoScalingGroupName=name, **request)
        return reply["InstanceRefreshId"]

    def passes(error: Exception) -> bool:
        nonlocal may_have_started
        may_have_started |= not errors.was_turned_away(error)
        return errors.is_transient(error) or errors.is_propagating(error)

    return polling.retry(aws.clock, START_TIMEOUT_SECONDS, attempt, passes)


def cancel(aws: Region, name: str, step: steps.CancelRefresh) -> None:
    if ask_to_end(aws, name, step.id):
        _await_end(aws, name, step.id, step.timeout_seconds)


def ask_to_end(aws: Region, name: str, refresh_id: str) -> bool:
    """Returns whether it was still running."""
    running = reads.active_refresh(aws, name)
    if running is None or running.id != refresh_id:
        return False
    try:
        if running.status not in ("Cancelling", "RollbackInProgress"):
            aws.autoscaling.cancel_instance_refresh(AutoScalingGroupName=name)
    except errors.AWS_ERRORS as error:
        if errors.code(error) != "ActiveInstanceRefreshNotFound":
            raise
    return True


def await_success(aws: Region, name: str, refresh_id: str, timeout_seconds: float) -> None:
    ended = _await_end(aws, name, refresh_id, timeout_seconds)
    if ended.has_failed:
        remedy = "Correct the cause and apply again, or return to the old template."
        detail = f"{refresh.outcome(name, ended)}\n{remedy}"
        raise Refusal(Problem("The instance refresh did not succeed", detail))


def _await_end(aws: Region, name: str, refresh_id: str, timeout_seconds: float) -> Refresh:
    last = Refresh(refresh_id, "Pending")
    for seen in polling.poll(
        aws.clock, timeout_seconds, lambda _: reads.refresh(aws, name, refresh_id)
    ):
        last = seen or last
        if not last.is_active:
            return last
    raise Refusal(
        Problem(
            "Timed out waiting for the instance refresh",
            f"After {durations.spell(timeout_seconds)}, refresh {refresh_id} of {name} is "
            f"{last.status} at {last.percent}%. {last.reason}\nIt goes on, and the next apply "
            "picks it up. The policy's `timeout` sets this deadline.",
        )
    )
