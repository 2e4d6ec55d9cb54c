"""A move that goes a little at a time stays between the starting capacity and the surge."""

import math
from dataclasses import dataclass

from devtools.simulation.account import PROCESS, Snapshot, Write
from devtools.simulation.checks.base import Check, Departure, Run
from devtools.simulation.history import short


@dataclass
class _Roll:
    start: Snapshot
    floor: int
    instances: frozenset[str]
    is_disturbed: bool = False
    """Whether anything else has changed the group since."""


class Rolls(Check):
    """A roll or a drained cut keeps what served at its start, less what others have taken.

    It names each instance that it ends, and leaves the group as it found it.
    """

    name = "roll"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._rolls: dict[str, _Roll] = {}
        self._template_edited = False

    def begin(self, run: Run) -> None:
        self._template_edited = False
        if not (group := self.account.group(run.rolls)):
            return
        if not (group.is_moving and group.name in self._rolls):
            found = self.account.instances(group.name).values()
            instances = frozenset(each.id for each in found if each.counted)
            self._rolls[group.name] = _Roll(group, group.serving, instances)
        if config := run.config:
            roll = self._rolls[group.name]
            roll.is_disturbed = True
            # The capacity check judges whether the cut was asked for.
            wanted = math.inf if config.desired is None else config.desired
            roll.floor = min(roll.floor, wanted, config.max_size)

    def their_write(self, run: Run | None, write: Write) -> None:
        before, after = write.before, write.after
        if before and (roll := self._rolls.get(write.name)):
            roll.floor -= max(before.desired - after.desired, 0)
            roll.is_disturbed |= write.call.action != "CompleteLifecycleAction"
            self._template_edited |= before.version != after.version

    def our_write(self, run: Run, write: Write) -> None:
        if write.name != run.rolls:
            self.their_write(run, write)
        elif self.account.cluster and write.after.refreshes > write.before.refreshes:
            self.fail(f"{short(write.name)} was to be drained, and AWS was asked to refresh it")

    def departure(self, run: Run | None, departure: Departure) -> None:
        if not (roll := self._rolls.get(departure.group)):
            return
        if not (departure.is_ours and run.rolls == departure.group):
            roll.floor -= departure.weight
            roll.is_disturbed = True
            return
        self.history.count(f"{run.kind} takes instances")
        group = self.account.group(departure.group)
        percent = run.config.policy["min_ready_percent"] if run.config else 100
        if not departure.was_named:
            self.fail(f"AWS was left to choose {departure.instance_id}")
        elif group.ready * 100 < roll.floor * percent:
            self.fail(f"{short(group.name)} was left with {group.ready} of {roll.floor} in service")

    def end(self, run: Run) -> None:
        group, roll = self.account.group(run.rolls), self._rolls.get(run.rolls)
        if not (group and run.is_command and run.result == "succeeded"):
            return
        name, staying = short(group.name), self._staying(group.name)
        if group.is_moving:
            self.fail(f"the {run.kind} succeeded, and {name} is still marked")
        if run.kind == "roll" and not self._template_edited:
            old = [key for key, version in staying.items() if version != group.version]
            if old := old or sorted(roll.instances & staying.keys() if run.replaces_all else ()):
                self.fail(f"the roll succeeded, and {name} still has {old}")
        if not roll.is_disturbed:
            self._compare(run, roll.start, group)

    def _compare(self, run: Run, start: Snapshot, group: Snapshot) -> None:
        self.history.count("undisturbed roll")
        name = short(group.name)
        # docs/reference/moves.md: an abandon leaves rebalancing off if it would end a node.
        kept = {"AZRebalance"} if run.kind == "abandon" and group.is_uneven else set()
        before, after = (
            (each.min_size, each.max_size, each.has_warm_pool, set(each.names(PROCESS)) - kept)
            for each in (start, group)
        )
        if before != after or group.desired < start.desired:
            self.fail(f"{name} had {before} at {start.desired}, and has {after} at {group.desired}")
        is_uneven = group.zone_gap > max(start.zone_gap, group.heaviest)
        if is_uneven and run.kind == "roll" and "AZRebalance" not in group.names(PROCESS):
            self.fail(f"the zones of {name} are uneven, so AWS will terminate an undrained node")

    def _staying(self, name: str) -> dict[str, str]:
        instances = self.account.instances(name).values()
        return {each.id: each.blueprint.version for each in instances if each.counted}


class Surges(Check):
    """The groups of a move together never hold more than they began with, plus the surge.

    Instances that we are terminating count, as they do against a quota. What others add does not,
    nor what the pods need because the new nodes are smaller or in another zone.
    """

    name = "surge"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._names: set[str] = set()
        self._base = self._needed = self._green_size = 0
        self._terminated: set[str] = set()

    def begin(self, run: Run) -> None:
        names = {run.source, run.destination, run.rolls} - {None}
        groups = [group for name in names if (group := self.account.group(name))]
        is_resumed = names <= self._names and any(each.is_moving for each in groups)
        if groups and not is_resumed:
            self._names, self._needed = names, 0
            self._base = sum(max(each.desired, each.started) for each in groups)
            # Limit: a stale read may hide a cut that has only just been made.
            self._base -= sum(min(0, by) for name in names for by in self.just_resized(name))
            if run.kind == "shift" and (green := self.account.group(run.destination)):
                self._green_size = green.desired
        if run.rolls and run.config:
            self._base = max(self._base, run.config.desired or 0, run.config.min_size)

    def their_write(self, run: Run | None, write: Write) -> None:
        self._note_pods()
        if write.before and write.name in self._names:
            self._base += max(write.after.desired - write.before.desired, 0)
            if self.account.cluster and write.after.is_moving:
                # A new template needs a new canary, though pods may hold the surge that is spent.
                self._base += write.after.heaviest * (write.before.version != write.after.version)

    def departure(self, run: Run | None, departure: Departure) -> None:
        if departure.is_ours:
            self._terminated.add(departure.instance_id)
        elif self.account.cluster and departure.group in self._names:
            self._needed += departure.weight  # Its pods are Pending, and ask for room too.

    def our_write(self, run: Run, write: Write) -> None:
        if write.before and write.before.is_moving and not write.after.is_moving:
            self._base = max(self._base, write.after.desired)  # An apply may begin another move.
        is_successor = run.destroys and write.after.mark("shift")  # A handover has no surge.
        if is_successor or not (run.surge and write.name in self._names):
            self.their_write(run, write)
            return
        self._note_pods()
        launches_more = write.after.desired > max(write.before.desired, write.before.started)
        if not launches_more or "Launch" in write.after.names(PROCESS):
            return
        self.history.count("surge judged")
        groups = [group for name in self._names if (group := self.account.group(name))]
        size, heaviest = max(self._base, self._needed), max(each.heaviest for each in groups)
        # A rollback restores blue and also leaves green the size that it had.
        size += self._green_size * (run.kind == "rollback")
        # A surge is at least one instance, and a size need not be a multiple of the weight.
        limit = size + max(run.surge.of(size), heaviest) + heaviest - 1
        if (held := sum(self._held(run, each) for each in groups)) > limit:
            self.fail(f"{held} are running or asked for, from a start of {size} with {run.surge}")

    def _held(self, run: Run, group: Snapshot) -> int:
        instances = self.account.instances(group.name).values()
        ending = sum(
            each.weight for each in instances if each.leaving and each.id in self._terminated
        )
        # A rollback grows blue before it fences green, which may still be trying to launch.
        is_giving_up = run.kind == "rollback" and group.name == run.source
        is_stopped = is_giving_up or "Launch" in group.names(PROCESS)
        return ending + (group.started if is_stopped else group.desired)

    def _note_pods(self) -> None:
        if not (cluster := self.account.cluster):
            return
        self._needed = max(self._needed, self.account.capacity_for_pods())
        # One old node's pods may fill several new nodes, which must all be there before it goes.
        self._needed = max(self._needed, self._base + self.account.capacity_for_one_node() - 1)
        if any(each.zonal_volumes for each in cluster.workloads.values()):
            # AWS chooses the zone, so it may take a launch in each to get one in the right one.
            heaviest = max((each.heaviest for each in self.account.groups()), default=1)
            in_each = max(heaviest, self.account.capacity_for_one_node())
            self._needed = max(self._needed, self._base + in_each * len(self.account.subnets))
