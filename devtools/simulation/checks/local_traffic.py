"""A Service with externalTrafficPolicy: Local keeps its pods in the load balancer."""

from devtools.simulation.account import ATTACHMENT, Write
from devtools.simulation.checks.base import Check, Departure, Run, allowance
from devtools.simulation.checks.traffic import EXCLUDED, name_of


class LocalTraffic(Check):
    """A pod is *reached* while it is ready on a node that is a healthy target, and is to stay one.

    How many nodes those are is the scheduler's choice, so it is the pods that are counted. All
    moves together may put no more than the workload's allowance out of reach, and a move that
    succeeds has none out of reach.
    """

    name = "traffic"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._cluster = self.account.cluster
        self._arn: str | None = None
        self._reached: set = set()
        self._owed = 0
        self._losses: list[str] = []
        """For each pod that is owed and not reached, the fleet that is to blame. Oldest first."""
        self._terminated: set[str] = set()
        self._detached: set[str] = set()
        """The groups that a move has taken out of the target group."""
        self._cluster.observers.append(lambda changed: self._review())
        self.account.sandbox.on_target(lambda event: self._review())

    def begin(self, run: Run) -> None:
        local = (arn for arn, service in self.account.services.items() if service.local_to)
        self._arn = next(local, None)
        self._review()
        if not self.fleets_on_the_move(but=run):
            self._owed = len(self._reached) + len(self._losses)

    def our_write(self, run: Run, write: Write) -> None:
        key = (ATTACHMENT, self._arn)
        if key in write.added:
            self._detached.discard(write.name)
        elif key in write.removed and write.name not in run.applies_to:
            self._detached.add(write.name)
            self._review()

    def departure(self, run: Run | None, departure: Departure) -> None:
        if departure.is_ours and run.drains(departure.group):
            self._terminated.add(departure.instance_id)
            self._review()

    def end(self, run: Run) -> None:
        if not (self._arn and run.empties and run.result == "succeeded"):
            return
        self._review()
        self.history.count("pods behind a Local target group judged")
        if run.fleet in self._losses:
            self._object(f"the {run.kind}'s success")

    def _review(self) -> None:
        service = self.account.services.get(self._arn)
        if not (workload := service and self._cluster.workloads.get(service.local_to)):
            return
        healthy = self.account.sandbox.healthy_targets(self._arn)
        before = self._reached
        self._reached = {
            pod
            for pod in workload.pods.values()
            if pod.serving and pod.node.instance_id in healthy and not self._is_taken(pod.node)
        }
        lost = sorted(before - self._reached, key=repr)
        ours = [p for p in lost if p in self._cluster.record.removed or self._is_taken(p.node)]
        self._owed -= len(lost) - len(ours)
        self._losses += [self.runs.fleet_of(pod.node.group) for pod in ours]
        missing = max(self._owed - len(self._reached), 0)
        del self._losses[: max(len(self._losses) - missing, 0)]
        if ours and len(self._losses) > allowance(workload.replicas):
            self._object(f"taking {ours}")

    def _is_taken(self, node) -> bool:
        if node.instance_id in self._terminated:
            return True
        if self.account.services[self._arn].is_attached:
            return node.group in self._detached
        return EXCLUDED in node.labels

    def _object(self, occasion: str) -> None:
        reached = f"{len(self._reached)} of {self._owed} pods"
        self.fail(f"{occasion} left {name_of(self._arn)} with {reached} behind healthy targets")
