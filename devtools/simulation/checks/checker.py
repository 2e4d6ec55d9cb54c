"""Tells every check what happens in the sandbox."""

from collections.abc import Sequence

from devtools.simulation.account import Account, Snapshot, Write
from devtools.simulation.checks.availability import Availability
from devtools.simulation.checks.base import Check, Departure, Run, Runs, Sight, Violation
from devtools.simulation.checks.blame import Blame
from devtools.simulation.checks.capacity import Cuts, Handovers
from devtools.simulation.checks.entries import Hooks, Inheritance, Ownership
from devtools.simulation.checks.groups import Convergence, Groups, Repeats
from devtools.simulation.checks.local_traffic import LocalTraffic
from devtools.simulation.checks.pods import Pods
from devtools.simulation.checks.replacements import Replacements
from devtools.simulation.checks.rolls import Rolls, Surges
from devtools.simulation.checks.traffic import Traffic
from devtools.simulation.configs import Config
from devtools.simulation.history import History, short
from fleetkeel.sandbox.protocol.calls import USER

_OF_APPLIES = (Ownership, Inheritance, Hooks, Cuts, Handovers, Repeats, Convergence)
_OF_EACH_FLEET = (*_OF_APPLIES, Rolls, Surges, Replacements)
_OF_THE_CLUSTER = (LocalTraffic, Pods, Availability)


class Failed(Exception):
    """Ends a seed at its first violation."""


class Checker:
    """Pods and targets are judged over all fleets together. The rest is judged for each."""

    def __init__(self, account: Account, history: History) -> None:
        self.violations: list[Violation] = []
        self.runs = Runs()
        self._account, self._history = account, history
        self._blame = Blame(account)
        self._groups = self._make(Groups)
        shared = (Traffic, *(_OF_THE_CLUSTER if account.cluster else ()))
        self._shared = [self._make(kind) for kind in shared]
        self._by_fleet: dict[str, list[Check]] = {}
        account.sandbox.on_instance(self._instance)
        account.on_write, account.on_description = self._write, self._description
        account.sandbox.before("*", self._call, times=None)

    def begin(self, *runs: Run) -> None:
        """They are those of one process."""
        self.give_turn(runs)
        for run in runs:
            self.runs.under_way[run.fleet] = run
            for check in self._checks(run.fleet):
                check.begin(run)

    def give_turn(self, runs: Sequence[Run]) -> None:
        self.runs.acting = runs

    def end(self, *runs: Run) -> None:
        for run in runs:
            del self.runs.under_way[run.fleet]
            for check in self._checks(run.fleet):
                check.end(run)
        self.runs.acting = ()
        self._stop_if_violated()

    def after_step(self, states: list[dict]) -> None:
        self._groups.accounted_for(states)
        self._stop_if_violated()

    def settled(self, config: Config, group: Snapshot) -> None:
        for check in self._checks(self.runs.fleet_of(group.name)):
            check.settled(config, group)
        self._stop_if_violated()

    def require(self, holds: object, check: str, detail: str) -> None:
        if not holds:
            self.violations.append(Violation(check, detail))
            raise Failed

    def _make(self, kind: type[Check]) -> Check:
        return kind(self._account, self._history, self.runs, self.violations)

    def _checks(self, fleet: str) -> list[Check]:
        if fleet not in self._by_fleet:
            own = map(self._make, _OF_EACH_FLEET)
            self._by_fleet[fleet] = [self._groups, *own, *self._shared]
        return self._by_fleet[fleet]

    def _stop_if_violated(self) -> None:
        if self.violations:
            raise Failed

    def _call(self, _) -> None:
        for run in self.runs.acting:
            run.calls += 1

    def _description(self, group: dict) -> None:
        desired, ready, started = group["DesiredCapacity"], 0, 0
        for each in group.get("Instances", ()):
            weight, state = int(each.get("WeightedCapacity", 1)), each["LifecycleState"]
            ready += weight * (state == "InService" and each["HealthStatus"] == "Healthy")
            started += weight * state.startswith(("InService", "Pending"))
        now = self._account.clock.now()
        for run in self.runs.acting:
            sight = Sight(now, run.calls, desired, min(desired, ready), started)
            run.sights[group["AutoScalingGroupName"]] = sight

    def _instance(self, event) -> None:
        if not event.group:
            return  # Karpenter's are its own to end.
        if event.old_state is None:
            self._blame.note_zones(event.group)
        if event.old_state != "InService":
            return
        blamed, was_named = self._blame.assign(event)
        departure = Departure(event.group, event.instance_id, event.weight, bool(blamed), was_named)
        if self._account.cluster:
            how = "" if was_named else ", by AWS's choice"
            self._history.note(f"      {event.instance_id[-4:]} leaves {short(event.group)}{how}")
        for check in self._checks(self.runs.fleet_of(event.group)):
            check.departure(blamed or self.runs.on(event.group), departure)

    def _write(self, write: Write) -> None:
        self._history.write(write)
        runs, is_ours = self.runs, write.call.caller == USER
        is_takeover = write.before and write.before.mark("owner") != write.after.mark("owner")
        if is_ours and (write.before is None or is_takeover):
            (creator,) = runs.acting
            creator.created.append(write.name)
            runs.fleets[write.name] = creator.fleet
        run = runs.on(write.name)
        if is_ours and run not in runs.acting:
            self._groups.fail(f"{short(write.name)} was written to by a run for other groups")
            return
        if write.call.caller == "autoscaler":
            self._history.count(f"autoscaler writes {'during' if run else 'between'} runs")
        self._blame.note(write, run if is_ours else None)
        for check in self._checks(runs.fleet_of(write.name)):
            (check.our_write if is_ours else check.their_write)(run, write)
