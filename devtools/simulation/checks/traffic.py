"""Target groups keep their healthy targets while instances are taken away."""

import math
from dataclasses import dataclass

from devtools.simulation.account import ATTACHMENT, Service, Write
from devtools.simulation.checks.base import Check, Departure, Run
from devtools.simulation.history import label

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
_ATTACHED = Service(is_attached=True)


@dataclass
class _Floor:
    """What a target group is owed. Where weights differ, either measure will do."""

    count: int
    weight: int


class Traffic(Check):
    """A target group is owed the healthy targets that the source had in it when the move began.

    That falls by each healthy target that somebody else takes away, and is never more than the
    capacity that the move has to keep. Where only nodes that run a pod are healthy, their number
    is the scheduler's choice, so what is owed is one that is healthy and does run the pod.

    Exception: a target group that somebody attaches or detaches during a move is owed nothing.
    """

    name = "traffic"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._sandbox, self._cluster = self.account.sandbox, self.account.cluster
        self._run: Run | None = None
        self._move: object = None
        self._floors: dict[str, _Floor] = {}
        self._weights: dict[str, int] = {}
        self._taken: set[str] = set()
        """Instances that we have terminated, or told the controllers to deregister."""
        self._vacated: set[str] = set()
        """Instances from which we have removed a pod that makes them healthy."""
        self._shifted: dict[str, int] = {}
        self._sandbox.on_instance(
            lambda event: self._weights.update({event.instance_id: event.weight})
        )
        self._sandbox.on_target(self._target)
        if self._cluster:
            self._cluster.observers.append(self._cluster_changed)

    def begin(self, run: Run) -> None:
        self._run = run
        sources = [group for name in run.empties if (group := self.account.group(name))]
        if not sources:
            return
        move = run.rolls or (run.kind, run.empties)
        if self._move != move or not sources[0].is_moving:
            self._floors = {}
        self._move = move
        source = max(sources, key=lambda group: group.desired)
        needed = source.desired
        if run.rolls and run.config:
            wanted = needed if run.config.desired is None else run.config.desired
            needed = min(needed, wanted, run.config.max_size)
        elif run.kind == "rollback":
            needed = min(needed, self._shifted.get(run.destination, 0))
        elif run.kind == "shift":
            self._shifted[source.name] = max(needed, self._shifted.get(source.name, 0))
        for arn in self._owed(run):
            healthy = self._serving(arn) & self.account.instances(source.name).keys()
            floor = _Floor(len(healthy), min(self._weight(healthy), needed))
            self._floors.setdefault(arn, floor)
        for floor in self._floors.values() if run.rolls else ():
            floor.weight = min(floor.weight, needed)

    def _owed(self, run: Run) -> list[str]:
        """An attachment that the destination is not meant to have goes with the source."""
        arns = [*self.account.target_groups, *self.account.services]
        if run.kind in ("shift", "roll", "abandon"):
            return arns
        kept = run.config.entries if run.config else self.account.group(run.destination).entries
        return [
            arn for arn in arns if (ATTACHMENT, arn) in kept or not self._service(arn).is_attached
        ]

    def their_write(self, run: Run | None, write: Write) -> None:
        self._note_attachments(write)
        if write.before and (cut := write.before.desired - write.after.desired) > 0:
            for floor in self._floors.values():
                floor.weight = min(floor.weight, max(floor.weight - cut, write.after.desired))

    def our_write(self, run: Run, write: Write) -> None:
        if write.name == run.updates:
            self._note_attachments(write)
        if write.name == run.updates and not run.rolls:
            self.their_write(run, write)

    def _note_attachments(self, write: Write) -> None:
        for _, name in (*write.added, *write.removed):
            if name in self._floors:
                self._floors[name] = _Floor(0, 0)

    def _target(self, event) -> None:
        floor, instance_id = self._floors.get(event.target_group), event.instance_id
        is_ours = instance_id in self._taken or (
            instance_id in self._vacated and self._service(event.target_group).local_to
        )
        if floor and event.old_state == "healthy" and not is_ours:
            floor.count -= 1
            floor.weight -= self._weights[instance_id]

    def _cluster_changed(self, changed) -> None:
        if hasattr(changed, "workload"):
            self._pod_changed(changed)
        elif changed.labels.get(EXCLUDED) and changed.instance_id not in self._taken:
            self._taken.add(changed.instance_id)
            states = map(self._sandbox.target_health, self.account.services)
            if any(each.get(changed.instance_id) == "healthy" for each in states):
                self._judge(f"excluding {changed.instance_id}", lambda each: not each.is_attached)
        elif not changed.labels.get(EXCLUDED) and self._is_staying(changed.instance_id):
            self._taken.discard(changed.instance_id)

    def _is_staying(self, instance_id: str) -> bool:
        found = (self.account.instances(g.name).get(instance_id) for g in self.account.groups())
        return any(each and not each.leaving for each in found)

    def _pod_changed(self, pod) -> None:
        local = [arn for arn in self._floors if self._service(arn).local_to == pod.workload.name]
        if not local or pod.serving or pod.gone:
            return
        if pod in self._cluster.record.displaced[pod.workload.name]:
            self._vacated.add(pod.node.instance_id)
            # With one pod, or all on one node, a gap is hard to avoid and the checks say so.
            if self._floors[local[0]].count > 1:
                self._judge(f"removing {pod}", lambda service: service.local_to)
        elif pod not in self._cluster.record.removed:
            self._floors[local[0]].count -= 1

    def departure(self, run: Run | None, departure: Departure) -> None:
        instance_id = departure.instance_id
        if not (departure.is_ours and departure.group in run.empties):
            self._vacated.discard(instance_id)  # If it was healthy again, they have taken that.
            return
        self._taken.add(instance_id)
        for arn, service in self.account.services.items():
            state = self._sandbox.target_health(arn).get(instance_id, "unused")
            if state != "unused" and not service.is_attached:
                self.fail(f"{instance_id} was terminated while {state} in {_name(arn)}")
        self._judge(f"terminating {instance_id}")

    def end(self, run: Run) -> None:
        if run.empties and run.result == "succeeded":
            self._judge(f"the {run.kind}'s success")
            self._floors = {}
            if run.kind == "rollback":
                self._shifted = {}
        self._run = None

    def _judge(self, occasion: str, concerns=lambda service: True) -> None:
        run = self._run
        percent = run.config.policy["min_ready_percent"] if run and run.config else 100
        for arn, floor in self._floors.items():
            service = self._service(arn)
            if not concerns(service) or floor.count <= 0:
                continue
            self.history.count("healthy targets judged")
            serving = self._serving(arn)
            count = 1 if service.local_to else math.ceil(floor.count * percent / 100)
            if len(serving) < count and self._weight(serving) * 100 < floor.weight * percent:
                self.fail(f"{occasion} left {_name(arn)} with {len(serving)} of {count} targets")

    def _serving(self, arn: str) -> set[str]:
        service, healthy = self._service(arn), self._sandbox.healthy_targets(arn)
        if not service.is_attached:
            healthy = {each for each in healthy if not self._is_excluded(each)}
        if service.local_to:
            healthy = {each for each in healthy if self.account.runs(each, service.local_to)}
        return set(healthy)

    def _is_excluded(self, instance_id: str) -> bool:
        node = self._cluster.nodes.get(instance_id)
        return bool(node and EXCLUDED in node.labels)

    def _service(self, arn: str) -> Service:
        return self.account.services.get(arn, _ATTACHED)

    def _weight(self, instances) -> int:
        return sum(self._weights[each] for each in instances)


def _name(arn: str) -> str:
    return label(("target group", arn))
