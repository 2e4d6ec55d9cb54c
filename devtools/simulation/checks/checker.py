"""Tells every check what happens in the sandbox."""

from devtools.simulation.account import Account, Snapshot, Write
from devtools.simulation.checks.base import Departure, Run, Sight, Violation
from devtools.simulation.checks.capacity import Cuts, Handovers
from devtools.simulation.checks.entries import Hooks, Inheritance, Ownership
from devtools.simulation.checks.groups import Convergence, Groups, Repeats
from devtools.simulation.checks.pods import Pods
from devtools.simulation.checks.replacements import Replacements
from devtools.simulation.checks.rolls import Rolls, Surges
from devtools.simulation.checks.traffic import Traffic
from devtools.simulation.configs import Config
from devtools.simulation.history import History, short
from devtools.simulation.troubles import STALE_SECONDS
from fleetkeel.sandbox.protocol.calls import USER

_OTHER_CHECKS = (Ownership, Inheritance, Hooks, Cuts, Handovers, Repeats, Convergence)
_MOVE_CHECKS = (Traffic, Rolls, Surges, Replacements)
_SHRINKING = ("Update", "SetDesired", "SetInstanceProtection", "DeleteAutoScalingGroup", "Resume")


class Failed(Exception):
    """Ends a seed at its first violation."""


class Checker:
    def __init__(self, account: Account, history: History) -> None:
        self.violations: list[Violation] = []
        self._account, self._history = account, history
        self._run: Run | None = None
        self._last_writes: dict[str, Write] = {}
        self._left_at: dict[str, float] = {}
        """When each instance left that Fleetkeel did not end."""
        kinds = (Groups, *_OTHER_CHECKS, *_MOVE_CHECKS, *([Pods] if account.cluster else []))
        self._groups, *_ = self._checks = [
            kind(account, history, self.violations) for kind in kinds
        ]
        account.sandbox.on_instance(self._instance)
        account.on_write, account.on_description = self._write, self._description
        account.sandbox.before("*", self._call, times=None)

    def begin(self, run: Run) -> None:
        self._run = run
        for check in self._checks:
            check.begin(run)

    def end(self, run: Run) -> None:
        self._run = None
        for check in self._checks:
            check.end(run)
        self._stop_if_violated()

    def after_step(self, states: list[dict]) -> None:
        self._groups.accounted_for(states)
        self._stop_if_violated()

    def settled(self, config: Config, group: Snapshot) -> None:
        for check in self._checks:
            check.settled(config, group)
        self._stop_if_violated()

    def require(self, holds: object, check: str, detail: str) -> None:
        if not holds:
            self.violations.append(Violation(check, detail))
            raise Failed

    def _stop_if_violated(self) -> None:
        if self.violations:
            raise Failed

    def _call(self, _) -> None:
        self._run.calls += 1

    def _description(self, group: dict) -> None:
        desired, ready, started = group["DesiredCapacity"], 0, 0
        for each in group.get("Instances", ()):
            weight, state = int(each.get("WeightedCapacity", 1)), each["LifecycleState"]
            ready += weight * (state == "InService" and each["HealthStatus"] == "Healthy")
            started += weight * state.startswith(("InService", "Pending"))
        now = self._account.clock.now()
        sight = Sight(now, self._run.calls, desired, min(desired, ready), started)
        self._run.sights[group["AutoScalingGroupName"]] = sight

    def _instance(self, event) -> None:
        if event.old_state != "InService":
            return
        write = self._last_writes[event.group]
        call = write.call
        is_ours = call.caller == USER and call.time == event.time and self._run is not None
        named = call.params.get("InstanceIds") or [call.params.get("InstanceId")]
        was_named = call.action.startswith(("Terminate", "Detach")) and event.instance_id in named
        shrinks = (
            call.action.startswith((*_SHRINKING, "Terminate")) and not write.after.is_refreshing
        )
        # Exception: AWS may decrement for an instance that someone else has only just ended.
        lost_a_race = any(self._left_at.get(each) == call.time for each in named)
        # Exception: the size that was read just before needed no cut.
        if is_ours and call.action.startswith("Update") and not write.after.is_moving:
            seen = self._run.size_just_read(event.group)
            lost_a_race = seen is not None and seen <= write.after.desired
        # Exception: resuming Terminate lets AWS carry out a cut that someone else has just made,
        # or take back a raise that no read showed before our last write of the size.
        if is_ours and call.action == "ResumeProcesses":
            lost_a_race = any(
                call.time - each.call.time
                <= STALE_SECONDS * (2 if each.after.desired > each.before.desired else 1)
                for each in self._account.resizes
                if each.name == event.group
            )
        is_ours = is_ours and (was_named or (shrinks and not lost_a_race))
        if not is_ours:
            self._left_at[event.instance_id] = event.time
        departure = Departure(event.group, event.instance_id, event.weight, is_ours, was_named)
        if self._account.cluster:
            self._history.note(f"      {event.instance_id[-4:]} leaves {short(event.group)}")
        for check in self._checks:
            check.departure(self._run, departure)

    def _write(self, write: Write) -> None:
        self._last_writes[write.name] = write
        self._history.write(write)
        is_ours = write.call.caller == USER
        if is_ours and write.before is None:
            self._run.created.append(write.name)
        if write.call.caller == "autoscaler":
            self._history.count(f"autoscaler writes {'during' if self._run else 'between'} runs")
        for check in self._checks:
            (check.our_write if is_ours else check.their_write)(self._run, write)
