"""Target groups keep their healthy targets while instances are taken away."""

import math
from collections import defaultdict
from dataclasses import dataclass

from devtools.simulation.account import ATTACHMENT, Service, Snapshot, Write
from devtools.simulation.checks.base import SIGHT_SECONDS, Check, Departure, Run
from devtools.simulation.history import label

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
_ATTACHED = Service(is_attached=True)


@dataclass
class _Floor:
    """What one fleet owes a target group. Where weights differ, either measure will do."""

    count: int
    weight: int
    percent: float = 100


class Traffic(Check):
    """A target group is owed the healthy targets that all fleets had in it when they began to move.

    A move owes what its source had, and never more than the capacity that it has to keep. A fleet
    that stands by owes what it has, so that it cannot cover for one that moves. Each healthy target
    that somebody else takes away is owed no longer.

    Limit: a target group that somebody detaches during a move is owed nothing by that move.
    """

    name = "traffic"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._sandbox, self._cluster = self.account.sandbox, self.account.cluster
        self._moves: dict[str, object] = {}
        self._floors: dict[str, dict[str, _Floor]] = defaultdict(dict)
        """By fleet and ARN."""
        self._launches: dict[str, object] = {}
        """By instance ID, the event that tells its group and its weight."""
        self._taken: set[str] = set()
        """Instances that we have terminated, or told the controllers to deregister."""
        self._shifted: dict[str, int] = {}
        self._sandbox.on_instance(lambda event: self._launches.setdefault(event.instance_id, event))
        self._sandbox.on_target(self._target)
        if self._cluster:
            self._cluster.observers.append(self._cluster_changed)

    def begin(self, run: Run) -> None:
        sources = [group for name in run.empties if (group := self.account.group(name))]
        if not sources:
            return
        if not self.fleets_on_the_move(but=run) - {run.fleet}:
            self._note_bystanders(run)
        move = run.rolls or (run.kind, run.empties)
        if self._moves.get(run.fleet) != move or not sources[0].is_moving:
            self._floors[run.fleet] = {}
        self._moves[run.fleet] = move
        source = max(sources, key=lambda group: group.desired)
        needed, floors = self._capacity_to_keep(run, source), self._floors[run.fleet]
        for arn in self._owed(run):
            floors.setdefault(arn, self._floor(arn, source.name, needed))
        for floor in floors.values():
            floor.weight = min(floor.weight, needed) if run.rolls else floor.weight
            floor.percent = run.config.policy["min_ready_percent"] if run.config else 100

    def _note_bystanders(self, run: Run) -> None:
        for fleet in dict.fromkeys(self.runs.fleets.values()):
            if fleet != run.fleet:
                self._moves.pop(fleet, None)
                serving = {arn: self._serving(arn, fleet) for arn in self._counted()}
                self._floors[fleet] = {
                    arn: _Floor(len(each), self._weight(each)) for arn, each in serving.items()
                }

    def _capacity_to_keep(self, run: Run, source: Snapshot) -> int:
        size = source.desired
        if run.rolls and run.config:
            wanted = size if run.config.desired is None else run.config.desired
            return min(size, wanted, run.config.max_size)
        if run.kind == "drain":
            return min(size, 1)  # With Karpenter, the pods decide how many nodes there are.
        if run.kind == "rollback":
            return min(size, self._shifted.get(run.destination, 0))
        if run.kind == "shift":
            self._shifted[source.name] = max(size, self._shifted.get(source.name, 0))
        return size

    def _floor(self, arn: str, group: str, needed: int) -> _Floor:
        healthy = self._serving(arn, self.runs.fleet_of(group))
        healthy &= self.account.instances(group).keys()
        return _Floor(len(healthy), min(self._weight(healthy), needed))

    def _counted(self) -> list[str]:
        """Those in which only nodes with a certain pod are healthy have a check of their own."""
        arns = dict.fromkeys((*self.account.target_groups, *self.account.services))
        return [arn for arn in arns if not self._service(arn).local_to]

    def _owed(self, run: Run) -> list[str]:
        """An attachment that the destination is not meant to have goes with the source."""
        if run.kind in ("shift", "drain", "roll", "abandon"):
            return self._counted()
        kept = run.config.entries if run.config else self.account.group(run.destination).entries
        return [
            arn
            for arn in self._counted()
            if (ATTACHMENT, arn) in kept or not self._service(arn).is_attached
        ]

    def their_write(self, run: Run | None, write: Write) -> None:
        self._note_attachments(write)
        if write.before and (cut := write.before.desired - write.after.desired) > 0:
            for floor in self._floors[self.runs.fleet_of(write.name)].values():
                floor.weight = min(floor.weight, max(floor.weight - cut, write.after.desired))

    def our_write(self, run: Run, write: Write) -> None:
        if write.name == run.updates and run.rolls:
            self._note_attachments(write)
        elif write.name == run.updates:
            self.their_write(run, write)

    def _note_attachments(self, write: Write) -> None:
        fleet = self.runs.fleet_of(write.name)
        floors = self._floors[fleet]
        for _, arn in write.removed:
            if arn in floors:
                floors[arn] = _Floor(0, 0)
        for _, arn in write.added:
            if arn in floors and self._moves.get(fleet) == ("shift", (write.name,)):
                self._sandbox.at(SIGHT_SECONDS, lambda arn=arn: self._owe(floors, arn, write.name))

    def _owe(self, floors: dict[str, _Floor], arn: str, name: str) -> None:
        """A shift has had time to see what somebody has attached to blue."""
        if group := self.account.group(name):
            self.history.count("target group attached to blue in a shift")
            floors[arn] = self._floor(arn, name, group.desired)

    def _target(self, event) -> None:
        if event.old_state != "healthy" or event.instance_id in self._taken:
            return
        if event.target_group in self.account.pod_target_groups:
            return
        launch = self._launches[event.instance_id]
        if floor := self._floors[self.runs.fleet_of(launch.group)].get(event.target_group):
            floor.count -= 1
            floor.weight -= launch.weight

    def _cluster_changed(self, node) -> None:
        if hasattr(node, "workload"):
            return
        if node.labels.get(EXCLUDED) and node.instance_id not in self._taken:
            self._taken.add(node.instance_id)
            for arn in self._counted():
                is_healthy = node.instance_id in self._sandbox.healthy_targets(arn)
                if is_healthy and not self._service(arn).is_attached:
                    self._judge(f"excluding {node.instance_id}", node.group, [arn])
        elif not node.labels.get(EXCLUDED) and self._is_staying(node):
            self._taken.discard(node.instance_id)

    def _is_staying(self, node) -> bool:
        instance = self.account.instances(node.group).get(node.instance_id)
        return bool(instance and not instance.leaving)

    def departure(self, run: Run | None, departure: Departure) -> None:
        instance_id = departure.instance_id
        if not (departure.is_ours and departure.group in run.empties):
            return
        self._taken.add(instance_id)
        for arn, service in self.account.services.items():
            state = self._sandbox.target_health(arn).get(instance_id, "unused")
            if state != "unused" and not service.is_attached:
                self.fail(f"{instance_id} was terminated while {state} in {name_of(arn)}")
        self._judge(f"terminating {instance_id}", departure.group)

    def end(self, run: Run) -> None:
        if not (run.empties and run.result == "succeeded"):
            return
        self._judge(f"the {run.kind}'s success", run.empties[0])
        self._moves.pop(run.fleet, None)
        if run.kind == "rollback":
            self._shifted.pop(run.destination, None)

    def _judge(self, occasion: str, group: str, arns: list[str] | None = None) -> None:
        own = self._floors[self.runs.fleet_of(group)]
        for arn in arns or own:
            if arn not in own or own[arn].count <= 0:
                continue
            self.history.count("healthy targets judged")
            balances = {fleet: self._balance(arn, fleet) for fleet in list(self._floors)}
            if balances[self.runs.fleet_of(group)] < 0 and (total := sum(balances.values())) < 0:
                self.fail(f"{occasion} left {name_of(arn)} short of {math.ceil(-total)} targets")

    def _balance(self, arn: str, fleet: str) -> float:
        """How many more healthy targets the fleet has than it owes."""
        if not (floor := self._floors[fleet].get(arn)):
            return 0
        serving = self._serving(arn, fleet)
        by_count = len(serving) - math.ceil(max(floor.count, 0) * floor.percent / 100)
        by_weight = self._weight(serving) - max(floor.weight, 0) * floor.percent / 100
        heaviest = max((self._launches[each].weight for each in serving), default=1)
        return max(by_count, by_weight / heaviest)

    def _serving(self, arn: str, fleet: str) -> set[str]:
        healthy = self._sandbox.healthy_targets(arn)
        own = {each for each in healthy if self.runs.fleet_of(self._launches[each].group) == fleet}
        if self._service(arn).is_attached:
            return own
        return {each for each in own if not self._is_excluded(each)}

    def _is_excluded(self, instance_id: str) -> bool:
        node = self._cluster.nodes.get(instance_id)
        return bool(node and EXCLUDED in node.labels)

    def _service(self, arn: str) -> Service:
        return self.account.services.get(arn, _ATTACHED)

    def _weight(self, instances) -> int:
        return sum(self._launches[each].weight for each in instances)


def name_of(arn: str) -> str:
    return label(("target group", arn))
