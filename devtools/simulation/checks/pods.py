"""Pods keep running while their nodes are taken away, however many moves there are."""

from collections import Counter, defaultdict

from devtools.simulation.account import Snapshot
from devtools.simulation.checks.base import SIGHT_SECONDS, Check, Departure, Run, allowance
from devtools.simulation.configs import Config
from devtools.simulation.tenants import STAY

_OWN_MARKS = ("fleetkeel", "cluster-autoscaler.kubernetes.io/scale-down-disabled")


class Pods(Check):
    """A pod is *displaced* from when we remove it, ready, until one of its workload becomes ready.

    Limit: an owner can scale a workload down just after it was counted. So the allowance may be
    that of its size a moment ago.

    Limit: a node can join just after the last look, and take pods as it shuts down.

    Limit: AWS chooses the zone of each launch, so a roll may have to replace a new node too.

    Limit: spread or anti-affinity may let a pod be placed only once its old node has gone.
    """

    name = "pods"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._cluster = cluster = self.account.cluster
        self._record = cluster.record
        self._judged = self._endings_judged = 0
        self._size_now: dict[str, int] = {}
        self._sizes: dict[str, dict[int, float]] = defaultdict(dict)
        """By workload, when it last had each number of replicas."""
        self._joined: dict[str, float] = {}
        self._drained: set[str] = set()
        self._removed_by: dict[Run, list] = defaultdict(list)
        self._ready_before: dict[Run, dict[str, int]] = {}
        self._first_pods: dict[Run, set] = {}
        cluster.observers.append(self._changed)
        cluster.before_call = lambda action: self._note_sizes()

    def begin(self, run: Run) -> None:
        self._ready_before[run] = {name: w.ready for name, w in self._cluster.workloads.items()}
        self._first_pods[run] = set(self._cluster.pods())

    def _note_sizes(self) -> None:
        for name, workload in self._cluster.workloads.items():
            if (size := self._size_now.get(name, 0)) != workload.replicas:
                self._sizes[name][size] = self.account.clock.now()
                self._size_now[name] = workload.replicas

    def _changed(self, changed) -> None:
        self._note_sizes()
        if not hasattr(changed, "workload"):
            self._joined.setdefault(changed.instance_id, self.account.clock.now())
        record = self._record
        for pod in record.removed[self._judged :]:
            self._judged += 1
            self._judge_removal(pod)
        for pod in record.ended_with_node[self._endings_judged :]:
            self._endings_judged += 1
            if pod.node.instance_id in self._drained:
                self.fail(f"{pod} came to a node that we had terminated, and ended with it")
        self.history.cluster_change(changed)

    def _judge_removal(self, pod) -> None:
        workload, displaced = pod.workload, self._record.displaced[pod.workload.name]
        self.history.removal(pod)
        run = self.runs.on(pod.node.group) if pod.node else self.runs.acting[0]
        if not (run in self.runs.acting and run.empties):
            self.fail(f"{pod} was removed by a run that does not drain its node")
            return
        self._removed_by[run].append(pod)
        if workload.annotations in STAY and pod.phase == "Running":
            self.fail(f"{pod} asked to stay, and was removed")
        elif workload.kind == "Job" and pod.phase == "Running":
            self.fail(f"{pod} was at work, and was removed")
        elif not pod.movable and not pod.finished:
            self.fail(f"{pod} belongs to its node, and was removed")
        elif run.moves_pods_once:
            self.history.count("pod of an undisturbed roll of several groups")
            if pod not in self._first_pods[run] and not self._evens_out_zones(pod.node):
                self.fail(f"{pod} had been moved already, and was moved again")
        if pod in displaced:
            self._judge_loss(pod, displaced)

    def _evens_out_zones(self, node) -> bool:
        """Nothing is out of date any more, and the node's zone holds more than its share."""
        group, found = self.account.group(node.group), self.account.instances(node.group)
        staying = [each for each in found.values() if each.counted]
        zones = Counter(each.zone for each in staying)
        is_done = all(each.blueprint.version == group.version for each in staying)
        share = (len(staying) - 1) / len(self.account.subnets)
        return is_done and zones[found[node.instance_id].zone] > share

    def _judge_loss(self, pod, displaced: list) -> None:
        workload = pod.workload
        if len({self.runs.fleet_of(each.node.group) for each in displaced}) > 1:
            self.history.count("two moves have pods of one workload down")
        budgets = [each for each in self._cluster.budgets.values() if each.workload is workload]
        for status in (each.status() for each in budgets):
            if status.healthy < status.desired:
                self.fail(
                    f"removing {pod} left {status.healthy} ready, with a budget of {status.desired}"
                )
        if not budgets and len(displaced) > allowance(replicas := self._size(workload)):
            self.fail(
                f"{len(displaced)} of {replicas} replicas of {workload.name} are down by our doing"
            )

    def _size(self, workload) -> int:
        sizes = self._sizes[workload.name].items()
        return max([workload.replicas, *(size for size, had in sizes if self._is_recent(had))])

    def _is_recent(self, time: float) -> bool:
        return self.account.clock.now() - time <= SIGHT_SECONDS

    def departure(self, run: Run | None, departure: Departure) -> None:
        instance_id = departure.instance_id
        node = self._cluster.nodes.get(instance_id)
        if not (departure.is_ours and node and run.drains(departure.group)):
            return
        if self._is_recent(self._joined[instance_id]) and not node.cordoned:
            self.history.count("limit: a node joined since the last look")
            return
        self.history.count("drained node terminated")
        self._drained.add(instance_id)
        ended = "was terminated" if departure.was_named else "was left for AWS to end"
        if left := [pod for pod in node.pods.values() if pod.movable]:
            self.fail(f"{instance_id} {ended} with {left} on it")
        for name, displaced in self._record.displaced.items():
            taken = sum(pod.node is node for pod in displaced)
            if taken and taken > _kept_away(self._cluster.workloads[name]):
                self.fail(f"{instance_id} {ended} before {name} had recovered")

    def end(self, run: Run) -> None:
        if not run.has_moved:
            return
        for name, workload in self._cluster.workloads.items():
            owing = {self.runs.fleet_of(pod.node.group) for pod in self._record.displaced[name]}
            if run.fleet in owing:
                self.fail(f"the {run.kind} succeeded before {name} had recovered")
            elif failing := self._relapsed(run, workload):
                self.fail(f"the {run.kind} succeeded, and {failing}, which it moved, fail")

    def _relapsed(self, run: Run, workload) -> list:
        """The replacements that became ready and have failed since, if they are missed."""
        if workload.ready >= min(workload.replicas, self._ready_before[run].get(workload.name, 0)):
            return []
        moved = {pod.slot for pod in self._removed_by[run] if pod.workload is workload}
        return [
            pod
            for slot, pod in workload.slots.items()
            if slot in moved and pod not in self._first_pods[run]
            if pod.phase == "Running" and not pod.ready and not self._is_recent(pod.changed)
        ]

    def settled(self, config: Config, group: Snapshot) -> None:
        for pod in self._cluster.pods():
            if pod.node and pod.node.group == group.name and pod.own_annotations:
                self.fail(f"{pod} is left without its controller")
        for node in self._cluster.nodes.values():
            marks = [*node.labels.items(), *node.annotations.items(), *node.taints]
            ours = [each for each in marks if any(part.startswith(_OWN_MARKS) for part in each)]
            if node.group == group.name and (ours or node.cordoned):
                self.fail(f"{node.instance_id} is left with {ours or 'a cordon'}")


def _kept_away(workload) -> int:
    """How many of its pods a node has room for, and refuses only because of their siblings."""
    if not (workload.spread_over_nodes or workload.one_per_zone):
        return 0
    refusals = (pod.unschedulable or "" for pod in workload.pods.values())
    return sum("topology spread" in each or "anti-affinity" in each for each in refusals)
