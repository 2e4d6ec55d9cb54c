"""Pods keep running while their nodes are taken away."""

from collections import defaultdict

from devtools.simulation.account import Snapshot
from devtools.simulation.checks.base import Check, Departure, Run
from devtools.simulation.configs import Config
from devtools.simulation.tenants import STAY

# A move's lease lasts this long, and it may act on one read until then.
_SIGHT_SECONDS = 45
_OWN_MARKS = ("fleetkeel", "cluster-autoscaler.kubernetes.io/scale-down-disabled")


def allowance(replicas: int) -> int:
    """How many replicas of a workload without a budget we may have down."""
    return max(replicas // 4, 1)


class Pods(Check):
    """A pod is *displaced* from when we remove it, ready, until one of its workload becomes ready.

    Exception: an owner can scale a workload down just after it was counted. So the allowance may
    be that of its size a moment ago.

    Exception: a node can join just after the nodes were listed, and take pods as it shuts down.

    Exception: a cut that stops with pods down leaves its note of them for the next drain.
    """

    name = "pods"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._cluster = cluster = self.account.cluster
        self._record = cluster.record
        self._run: Run | None = None
        self._judged = self._endings_judged = 0
        self._sizes: dict[str, dict[int, float]] = defaultdict(dict)
        """By workload, when it last had each number of replicas."""
        self._drained: set[str] = set()
        self._listed: set[str] | None = None
        self._kept: set[str] = set()
        """The nodes that a stopped cut may have left its note on."""
        cluster.observers.append(self._changed)
        cluster.before_call = self._call

    def begin(self, run: Run) -> None:
        self._run, self._listed = run, None

    def _call(self, action: str) -> None:
        if action == "list nodes":
            self._listed = set(self._cluster.nodes)
        elif action == "list pods":
            for name, workload in self._cluster.workloads.items():
                self._sizes[name][workload.replicas] = self.account.clock.now()

    def _changed(self, changed) -> None:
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
        if not (self._run and self._run.empties):
            self.fail(f"{pod} was removed by a run that drains nothing")
        elif workload.annotations in STAY and pod.phase == "Running":
            self.fail(f"{pod} asked to stay, and was removed")
        elif not pod.movable and not pod.finished:
            self.fail(f"{pod} belongs to its node, and was removed")
        if pod not in displaced:
            return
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
        since = self.account.clock.now() - _SIGHT_SECONDS
        recent = (size for size, seen in self._sizes[workload.name].items() if seen >= since)
        return max([workload.replicas, *recent])

    def departure(self, run: Run | None, departure: Departure) -> None:
        node = self._cluster.nodes.get(departure.instance_id)
        if not (departure.is_ours and departure.group in run.empties and node):
            return
        if self._listed is not None and departure.instance_id not in self._listed:
            self.history.count("excused: a node joined since the last listing")
            return
        self.history.count("drained node terminated")
        self._drained.add(departure.instance_id)
        if left := [pod for pod in node.pods.values() if pod.movable]:
            self.fail(f"{departure.instance_id} was terminated with {left} on it")
        for name, displaced in self._record.displaced.items():
            if any(pod.node is node for pod in displaced):
                self.fail(f"{departure.instance_id} was terminated before {name} had recovered")

    def end(self, run: Run) -> None:
        self._run = None
        if run.rolls and run.config and run.result == "failed":
            self._kept = set(self.account.instances(run.rolls))
        is_idle = run.plan is not None and run.plan.action == "none" and not run.destroys
        if run.result != "succeeded" or not run.empties or is_idle:
            return
        for name, displaced in self._record.displaced.items():
            workload = self._cluster.workloads[name]
            # A rollback has reopened the nodes, and cannot mend an image.
            left = [pod for pod in displaced if pod.node.group in run.empties]
            if left and not workload.failure:
                self.fail(f"the {run.kind} succeeded before {name} had recovered")

    def settled(self, config: Config, group: Snapshot) -> None:
        for node in self._cluster.nodes.values():
            marks = [*node.labels.items(), *node.annotations.items(), *node.taints]
            ours = [each for each in marks if any(part.startswith(_OWN_MARKS) for part in each)]
            if node.instance_id in self._kept:
                ours = [each for each in ours if each[0] != "fleetkeel/draining"]
            if node.group == group.name and (ours or node.cordoned):
                self.fail(f"{node.instance_id} is left with {ours or 'a cordon'}")
