"""One instance's way from launch to termination, through the hooks."""

from collections.abc import Callable

from fleetkeel.sandbox.autoscaling import ledger, targets
from fleetkeel.sandbox.autoscaling.model import (
    LAUNCHING,
    PENDING_STATES,
    TERMINATING,
    Activity,
    Blueprint,
    Group,
    HookWait,
    Instance,
)

FIRST_RETRY_SECONDS = 2
LONGEST_RETRY_SECONDS = 60
SLOW_RETRY_SECONDS = 300
UNLISTED_SECONDS = 8


def launch(group: Group, zone: str, blueprint: Blueprint, cause: str, warm: bool) -> None:
    protected = group.settings["NewInstancesProtectedFromScaleIn"] and not warm
    instance = Instance(group.world.instance_id(), zone, blueprint, group.now, protected)
    if group.switches["launches-listed-late"] and not warm:
        instance.listed = False
        seconds = min(UNLISTED_SECONDS, group.world.timing.boot[0] / 2)
        group.world.timeline.after(seconds, lambda: _list(group, instance))
    where = " into warm pool" if warm else ""
    start(group, instance, f"Launching a new EC2 instance{where}: {instance.id}", cause, warm)


def _list(group: Group, instance: Instance) -> None:
    if not instance.listed:
        ledger.change(group, instance, listed=True)


def start(group: Group, instance: Instance, description: str, cause: str, warm: bool) -> None:
    """Boots an instance, into service or into the warm pool."""
    instance.activity = ledger.begin(group, description, cause, instance.zone)
    ledger.report(instance, "PreInService")
    state = "Warmed:Pending" if warm else "Pending"
    ledger.change(group, instance, state=state)
    hooks = _hook_names(group, LAUNCHING)

    def proceed(result: str) -> None:
        if result == "ABANDON":
            _abandon_launch(group, instance)
        else:
            group.launch_failures = 0
            (_enter_pool if warm else _enter_service)(group, instance)

    def booted() -> None:
        catches = group.switches["hooks-catch-booting-instances"]
        _run_hooks(group, instance, _hook_names(group, LAUNCHING) if catches else hooks, proceed)

    _then(group, instance, group.world.random.uniform(*group.world.timing.boot), booted)


def replace_root_volume(group: Group, instance: Instance, blueprint: Blueprint, cause: str) -> None:
    description = f"Replacing the root volume of EC2 instance: {instance.id}"
    _leave(group, instance, "ReplacingRootVolume", description, cause)
    ledger.change(group, instance, blueprint=blueprint)
    seconds = group.world.random.uniform(*group.world.timing.boot)
    _then(group, instance, seconds, lambda: _enter_service(group, instance))


def delay_launches(group: Group, reason: str) -> None:
    """After each failure, the group waits longer before it tries again."""
    group.last_failure = reason
    if group.retry:
        return
    seconds = min(FIRST_RETRY_SECONDS << min(group.launch_failures, 10), LONGEST_RETRY_SECONDS)
    if group.switches["failed-launches-back-off-long"]:
        seconds = SLOW_RETRY_SECONDS
    group.launch_failures += 1
    group.retry = group.world.timeline.after(seconds, lambda: _end_delay(group))


def retry_launches(group: Group) -> None:
    """After an update, which may have mended what made launches fail."""
    if group.switches["failed-launches-back-off-long"]:
        group.touch()
    else:
        _end_delay(group)


def _end_delay(group: Group) -> None:
    if group.retry:
        group.retry.cancel()
    group.retry = None
    group.touch()


def terminate(group: Group, instance: Instance, cause: str, run_hooks: bool = True) -> Activity:
    description = f"Terminating EC2 instance: {instance.id}"
    prefix = "Warmed:" if instance.warm else ""
    activity = _leave(group, instance, f"{prefix}Terminating", description, cause)

    def proceed(result: str) -> None:
        if result == "ABANDON" and group.retains:
            ledger.finish(group, instance, "Cancelled", "The instance was retained.")
            ledger.change(group, instance, state=f"{prefix}Terminating:Retained")
        else:
            if group.switches["terminated-targets-fail-at-once"]:
                ledger.drop_target(group, instance)
            seconds = group.world.timing.shutdown
            _then(group, instance, seconds, lambda: _end(group, instance, f"{prefix}Terminated"))

    def drained() -> None:
        hooks = _hook_names(group, TERMINATING) if run_hooks else []
        _run_hooks(group, instance, hooks, proceed)

    _drain(group, instance, drained)
    return activity


def return_to_pool(group: Group, instance: Instance, cause: str) -> None:
    _leave(group, instance, "Warmed:Pending", f"Moving to the warm pool: {instance.id}", cause)

    def drained() -> None:
        hooks = _hook_names(group, TERMINATING)
        _run_hooks(group, instance, hooks, lambda _: _enter_pool(group, instance))

    _drain(group, instance, drained)


def enter_standby(group: Group, instance: Instance, cause: str) -> Activity:
    description = f"Moving EC2 instance to Standby: {instance.id}"
    activity = _leave(group, instance, "EnteringStandby", description, cause)
    _drain(group, instance, lambda: _end(group, instance, "Standby"))
    return activity


def exit_standby(group: Group, instance: Instance, cause: str) -> Activity:
    description = f"Moving EC2 instance out of Standby: {instance.id}"
    activity = _leave(group, instance, "Pending", description, cause)
    _then(group, instance, group.world.timing.health_check, lambda: _enter_service(group, instance))
    return activity


def detach(group: Group, instance: Instance, cause: str) -> Activity:
    activity = _leave(group, instance, "Detaching", f"Detaching EC2 instance: {instance.id}", cause)
    _drain(group, instance, lambda: _end(group, instance, "Detached"))
    return activity


def heartbeat(group: Group, instance: Instance, name: str) -> None:
    wait = instance.waits[name]
    if wait.timer:
        wait.timer.cancel()
    seconds = min(wait.hook["HeartbeatTimeout"], wait.deadline - group.now)
    wait.timer = group.world.timeline.after(
        seconds, lambda: complete(group, instance, name, wait.hook["DefaultResult"])
    )


def complete(group: Group, instance: Instance, name: str, result: str) -> None:
    """The instance goes on when every hook says CONTINUE, or one says ABANDON."""
    _drop_waits(instance, list(instance.waits) if result == "ABANDON" else [name])
    if not instance.waits and (proceed := instance.after_hooks):
        instance.after_hooks = None
        if result == "CONTINUE" or instance.leaving:
            ledger.change(group, instance, state=instance.state.replace(":Wait", ":Proceed"))
        ledger.report(instance, "InProgress")
        proceed(result)


def _hook_names(group: Group, transition: str) -> list[str]:
    return [name for name, hook in group.hooks.items() if hook["LifecycleTransition"] == transition]


def _run_hooks(
    group: Group, instance: Instance, names: list[str], proceed: Callable[[str], None]
) -> None:
    for name in names:
        if hook := group.hooks.get(name):
            deadline = group.now + hook["GlobalTimeout"]
            instance.waits[name] = HookWait(hook, group.world.uuid(), deadline)
            heartbeat(group, instance, name)
    if instance.waits:
        instance.after_hooks = proceed
        kind = "Terminating" if instance.leaving else ""
        ledger.report(instance, f"Mid{kind}LifecycleAction")
        ledger.change(group, instance, state=f"{instance.state}:Wait")
    else:
        proceed("CONTINUE")


def _drop_waits(instance: Instance, names: list[str]) -> None:
    for name in names:
        if timer := instance.waits.pop(name).timer:
            timer.cancel()


def _abandon_launch(group: Group, instance: Instance) -> None:
    reason = (
        "Instance failed to complete user's Lifecycle Action: Lifecycle Action was abandoned: "
        "Lifecycle Action Completed with ABANDON Result"
    )
    ledger.finish(group, instance, "Cancelled", reason)
    delay_launches(group, reason)
    terminate(
        group, instance, "an instance was taken out of service in response to a launch failure"
    )


def _enter_service(group: Group, instance: Instance) -> None:
    if group.allows("AddToLoadBalancer"):
        targets.register(group, instance, group.attachments.values())
    instance.in_service_since = group.now
    _end(group, instance, "InService")


def _enter_pool(group: Group, instance: Instance) -> None:
    _end(group, instance, f"Warmed:{(group.warm_pool or {}).get('PoolState', 'Stopped')}")


def _leave(group: Group, instance: Instance, state: str, description: str, cause: str) -> Activity:
    """Stops whatever the instance was doing, and starts another activity."""
    if instance.timer:
        instance.timer.cancel()
    _drop_waits(instance, list(instance.waits))
    instance.after_hooks = None
    # Cancelled would read as a failed launch, and the launch itself did work.
    launching = instance.state in PENDING_STATES or instance.warm
    ledger.finish(group, instance, "Successful" if launching else "Cancelled")
    instance.activity = activity = ledger.begin(group, description, cause, instance.zone)
    ledger.change(group, instance, state=state)
    return activity


def _drain(group: Group, instance: Instance, proceed: Callable[[], None]) -> None:
    seconds = targets.deregister(group, instance, group.attachments)
    if seconds:
        ledger.report(instance, "WaitingForELBConnectionDraining")

    def drained() -> None:
        ledger.report(instance, "InProgress")
        proceed()

    _then(group, instance, seconds, drained)


def _end(group: Group, instance: Instance, state: str) -> None:
    instance.timer = None
    ledger.finish(group, instance)
    ledger.change(group, instance, state=state)


def _then(group: Group, instance: Instance, seconds: float, step: Callable[[], None]) -> None:
    instance.timer = group.world.timeline.after(seconds, step)
