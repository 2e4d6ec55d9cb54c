"""Finds the target groups whose targets are pods, and reads those that a move depends on."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from fleetkeel.aws import balancers
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import daemons
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import STALE_SECONDS, PodTargets
from fleetkeel.core.rules.recovery import HEALTH_SECONDS

SEARCH_SECONDS = 300
# The moves of one process come to their first drain at about the same time.
SHARED_SEARCH_SECONDS = 30
# Within the burst that ELB allows, so that a look stays short however many services there are.
READS_PER_LOOK = 15
READ_AGAIN_SECONDS = STALE_SECONDS / 3
IDLE_SECONDS, IDLE_READS_PER_LOOK = 1, 2


class PodTargetReader:
    def __init__(
        self,
        aws: Region,
        beat: Callable[[], None] = lambda: None,
        search_age: float = SHARED_SEARCH_SECONDS,
    ) -> None:
        """It accepts another's search that is up to `search_age` old."""
        self._aws, self._beat, self._search_age = aws, beat, search_age
        self._searched_at = -math.inf
        self._workloads: dict[str, set[Workload]] = defaultdict(set)
        """By ARN."""
        self._read: dict[str, PodTargets] = {}
        self._idle: dict[str, float] = {}
        """When we last read each that has shown neither a pod nor a healthy target."""

    def read(self, move: Move) -> Mapping[Workload, Sequence[PodTargets]] | None:
        """`move` has the cluster as it was last seen. Nothing is read before the first drain."""
        debts = move.snapshot.claims.debts
        if move.snapshot.cluster and (move.batch or debts):
            if self._aws.clock.now() >= self._searched_at + SEARCH_SECONDS:
                self._search(move)
            self._watch_the_idle(move)
            self._recall(move)
            if self._workloads:
                on_old_nodes = daemons.ready_on(move.snapshot, move.nodes(move.old))
                self._read_some(move, {*move.owed, *debts, *on_old_nodes})
        if self._searched_at == -math.inf:
            return None
        found = defaultdict(list)
        for arn, workloads in self._workloads.items():
            for workload in workloads:
                found[workload].append(self._read[arn])
        return found

    def _search(self, move: Move) -> None:
        aws, group = self._aws, move.source.group
        found = balancers.pod_target_groups(aws, group, self._beat, max_age=self._search_age)
        self._searched_at = aws.clock.now()
        self._match(move, found)
        self._idle = dict.fromkeys(found.keys() - self._workloads.keys(), self._searched_at)

    def _watch_the_idle(self, move: Move) -> None:
        """Pods that have only just started are not registered yet."""
        workloads = {pod.workload for pod in move.pods_on(move.old)} if self._idle else ()
        if not any(_has_just_started(move, each) for each in workloads):
            return
        now = self._aws.clock.now()
        due = sorted((at, arn) for arn, at in self._idle.items() if now >= at + IDLE_SECONDS)
        asked = {arn: "elbv2" for _, arn in due[:IDLE_READS_PER_LOOK]}
        found = balancers.target_health(self._aws, asked, self._beat)
        self._match(move, found)
        for arn in asked:
            self._idle[arn] = now
            if arn not in found or arn in self._workloads or "healthy" in found[arn].values():
                del self._idle[arn]

    def _match(self, move: Move, found: Mapping[str, Collection[str]]) -> None:
        every = move.snapshot.pods.by_workload.values() if any(found.values()) else ()
        owners = defaultdict(set)  # Pods on the host's network share their address.
        for pod in (pod for pods in every for pod in pods if pod.ip):
            owners[pod.ip].add(pod.workload)
        for arn, addresses in found.items():
            self._read.setdefault(arn, PodTargets(arn, {}, -math.inf))
            if workloads := {each for ip in addresses for each in owners.get(ip, ())}:
                self._workloads[arn] |= workloads

    def _recall(self, move: Move) -> None:
        """A workload whose only pod has been evicted is in no target group for a while."""
        arns = {digest(arn): arn for arn in self._read}
        for workload, debt in move.snapshot.claims.debts.items():
            for key in debt.targets.keys() & arns.keys():
                self._workloads[arns[key]].add(workload)

    def _read_some(self, move: Move, wanted: Collection[Workload]) -> None:
        clock = self._aws.clock
        of_interest = (arn for arn, each in self._workloads.items() if not each.isdisjoint(wanted))
        due = [self._read[arn] for arn in of_interest if self._is_due(move, arn)]
        for last in sorted(due, key=lambda each: each.read_at)[:READS_PER_LOOK]:
            arn = last.arn
            if (
                states := balancers.target_health(self._aws, {arn: "elbv2"}, self._beat).get(arn)
            ) is None:
                del self._read[arn], self._workloads[arn]
                continue
            pods = (pod for each in self._workloads[arn] for pod in move.pods_of(each) if pod.ip)
            by_uid = {pod.uid: states.get(pod.ip, "unused") for pod in pods}
            self._read[arn] = PodTargets(arn, by_uid, clock.now())

    def _is_due(self, move: Move, arn: str) -> bool:
        last = self._read[arn]
        pods = (pod for each in self._workloads[arn] for pod in move.pods_of(each))
        is_old = self._aws.clock.now() >= last.read_at + READ_AGAIN_SECONDS
        return is_old or any(pod.is_serving and not last.is_healthy(pod) for pod in pods)


def _has_just_started(move: Move, workload: Workload) -> bool:
    long_ago = move.snapshot.cluster_time - HEALTH_SECONDS
    return all(pod.ready_since > long_ago for pod in move.pods_of(workload) if pod.ready)
