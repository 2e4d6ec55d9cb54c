"""Disruption budgets: their status, and what the Eviction API makes of it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from devtools.modelled_cluster.formats import Failure
from devtools.modelled_cluster.workloads import Workload


class Status(NamedTuple):
    expected: int
    desired: int
    healthy: int

    @property
    def allowed(self):
        return max(self.healthy - self.desired, 0) if self.expected else 0


@dataclass(eq=False)
class Budget:
    """Covers one workload. Give one of the limits, as a number or as a string such as "25%"."""

    name: str
    workload: Workload
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    labels: dict = field(default_factory=dict)
    """It covers only the pods that have these too."""

    def covers(self, pod):
        return pod.workload is self.workload and self.labels.items() <= pod.labels.items()

    def status(self):
        workload, scale = self.workload, self.workload.replicas
        if self.max_unavailable is not None:
            desired = max(scale - _count(self.max_unavailable, scale), 0)
        else:
            desired = _count(self.min_available, scale)
        # With a plain minimum, the controller counts pods and does not ask their owner.
        pods = list(filter(self.covers, workload.pods.values()))
        expected = len(pods) if isinstance(self.min_available, int) else scale
        return Status(expected, desired, sum(pod.serving for pod in pods))

    def json(self):
        status = self.status()
        limits = {"minAvailable": self.min_available, "maxUnavailable": self.max_unavailable}
        return {
            "metadata": {"name": self.name, "namespace": self.workload.namespace},
            "spec": {
                "selector": {"matchLabels": {"app": self.workload.name, **self.labels}},
                **{key: value for key, value in limits.items() if value is not None},
            },
            "status": {
                "disruptionsAllowed": status.allowed,
                "currentHealthy": status.healthy,
                "desiredHealthy": status.desired,
                "expectedPods": status.expected,
            },
        }


def admit_eviction(pod, budgets):
    """Raises the API server's answer if the budgets that cover the pod do not let it go."""
    if not budgets or pod.phase != "Running" or pod.deleted_at is not None:
        return
    if len(budgets) > 1:
        raise Failure(
            500,
            "This pod has more than one PodDisruptionBudget, "
            "which the eviction subresource does not support.",
        )
    status = budgets[0].status()
    if status.allowed or (not pod.ready and status.healthy >= status.desired > 0):
        return
    cause = (
        f"The disruption budget {budgets[0].name} needs {status.desired} healthy pods "
        f"and has {status.healthy} currently"
    )
    raise Failure(
        429,
        "Cannot evict pod as it would violate the pod's disruption budget.",
        causes=[{"reason": "DisruptionBudget", "message": cause}],
    )


def _count(limit, scale):
    return math.ceil(int(limit.rstrip("%")) * scale / 100) if isinstance(limit, str) else limit
