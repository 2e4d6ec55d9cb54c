"""A Deployment that can run twice is never down, and a pod is back once it is a healthy target."""

import math
from collections import Counter, defaultdict

from devtools.simulation.checks.base import SIGHT_SECONDS, Check, Run, allowance


class Availability(Check):
    """A target is *owed* from when we remove its pod until one of that workload turns healthy.

    Limit: others can take pods away, or scale a workload down, just after they were counted.
    """

    name = "availability"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._cluster, self._sandbox = self.account.cluster, self.account.sandbox
        self._judged = 0
        self._serving: set = set()
        self._disturbed: dict[str, float] = defaultdict(lambda: -math.inf)
        """By workload, when others last took one of its ready pods."""
        self._owed: Counter[str] = Counter()
        self._owing: dict[str, set[str]] = defaultdict(set)
        """By ARN, the fleets that have removed its targets since it was last owed none."""
        self._cluster.observers.append(self._changed)
        self._sandbox.on_target(self._target)

    def _changed(self, changed) -> None:
        removed = self._cluster.record.removed[self._judged :]
        self._judged += len(removed)
        for pod in removed:
            if pod in self._serving:
                self._serving.remove(pod)
                self._judge(pod)
        if getattr(changed, "serving", False):
            self._serving.add(changed)
        elif changed in self._serving:
            self._serving.remove(changed)
            self._disturbed[changed.workload.name] = self.account.clock.now()

    def _judge(self, pod) -> None:
        workload = pod.workload
        is_seen = self.account.clock.now() - self._disturbed[workload.name] > SIGHT_SECONDS
        can_run_twice = workload.kind == "ReplicaSet" and workload.surges
        is_kept_up = is_seen and can_run_twice and workload.replicas and not workload.one_per_zone
        if not pod.has_owner:
            self.history.count("new pod went first")
        if is_kept_up and not workload.ready:
            self.fail(f"removing {pod} left {workload.name} with no ready pod")
        for arn, name in self.account.pod_target_groups.items():
            if name != workload.name or pod.ip not in self._sandbox.healthy_targets(arn):
                continue
            self.history.count("pod targets judged")
            self._owed[arn] += pod.has_owner
            if not self._still_owed(arn):
                continue
            self._owing[arn].add(self.runs.fleet_of(pod.node.group))
            if is_kept_up and not self._healthy(arn):
                self.fail(f"removing {pod} left {name} with no healthy target")
            elif is_seen and self._owed[arn] > allowance(workload.replicas):
                self.fail(f"{self._owed[arn]} targets of {name} are missing by our doing")

    def _target(self, event) -> None:
        if event.new_state == "healthy" and self._owed[event.target_group]:
            self._owed[event.target_group] -= 1

    def _healthy(self, arn: str) -> int:
        """A target whose pod is stopping is only waiting to be deregistered."""
        endpoints = self._cluster.endpoints(self.account.pod_target_groups[arn])
        return len(set(endpoints).intersection(self._sandbox.healthy_targets(arn)))

    def _still_owed(self, arn: str) -> int:
        """Its owner may have scaled the workload down."""
        workload = self._cluster.workloads[self.account.pod_target_groups[arn]]
        self._owed[arn] = min(self._owed[arn], max(0, workload.replicas - self._healthy(arn)))
        if not self._owed[arn]:
            self._owing[arn].clear()
        return self._owed[arn]

    def end(self, run: Run) -> None:
        if run.has_moved:
            for arn, name in self.account.pod_target_groups.items():
                if self._still_owed(arn) and self._owing[arn] == {run.fleet}:
                    self.fail(f"the {run.kind} succeeded before {name} had its targets back")
