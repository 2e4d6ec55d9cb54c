"""The little that we need to know of nodes, pods and disruption budgets."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fleetkeel.core.problems import Refusal

Json = dict[str, Any]

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_CRITICAL = ("system-cluster-critical", "system-node-critical")
_CORDON_TAINT = "node.kubernetes.io/unschedulable"


class Unreachable(Refusal):
    """The API server failed in a way that may pass."""


@dataclass(frozen=True)
class Node:
    name: str
    instance_id: str
    version: str
    ready: bool
    cordoned: bool
    labels: Mapping[str, str]
    annotations: Mapping[str, str]

    @classmethod
    def parse(cls, item: Json) -> "Node":
        metadata, spec = item["metadata"], item.get("spec", {})
        return cls(
            name=metadata["name"],
            instance_id=spec.get("providerID", "").rpartition("/")[2],
            version=metadata["resourceVersion"],
            ready=_is_ready(item),
            cordoned=spec.get("unschedulable", False),
            labels=metadata.get("labels", {}),
            annotations=metadata.get("annotations", {}),
        )

    @property
    def takes_pods(self) -> bool:
        return self.ready and not self.cordoned


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    uid: str
    node: str
    labels: Mapping[str, str]
    controller: str
    """The UID of what would recreate it, or empty."""
    stays: bool
    """Finished, or tied to its node as DaemonSet and static pods are: there is nothing to move."""
    pending: bool
    ready: bool
    critical: bool
    has_local_data: bool
    safe_to_evict: bool
    tolerates_cordon: bool
    due_to_go_at: float | None

    @classmethod
    def parse(cls, item: Json) -> "Pod":
        metadata, spec, phase = item["metadata"], item["spec"], item.get("status", {}).get("phase")
        annotations = metadata.get("annotations", {})
        owners = metadata.get("ownerReferences", ())
        owner: Json = next((each for each in owners if each.get("controller")), {})
        deletion = metadata.get("deletionTimestamp")
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            node=spec.get("nodeName", ""),
            labels=metadata.get("labels", {}),
            controller=owner.get("uid", ""),
            stays=phase in ("Succeeded", "Failed")
            or (owner.get("apiVersion"), owner.get("kind")) == ("apps/v1", "DaemonSet")
            or "kubernetes.io/config.mirror" in annotations,
            pending=phase == "Pending",
            ready=_is_ready(item),
            critical=spec.get("priorityClassName") in _CRITICAL,
            has_local_data=any("emptyDir" in volume for volume in spec.get("volumes", ())),
            safe_to_evict=annotations.get(SAFE_TO_EVICT) == "true",
            tolerates_cordon=any(map(_tolerates_cordon, spec.get("tolerations", ()))),
            due_to_go_at=datetime.fromisoformat(deletion).timestamp() if deletion else None,
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Denial:
    """Why the API server would not evict a pod."""

    reason: str
    by_budget: bool


def _is_ready(item: Json) -> bool:
    conditions = item.get("status", {}).get("conditions") or ()
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def _tolerates_cordon(toleration: Json) -> bool:
    matches = toleration.get("key", "") in ("", _CORDON_TAINT) and not toleration.get("value")
    return matches and toleration.get("effect", "") in ("", "NoSchedule")


@dataclass(frozen=True)
class Budget:
    namespace: str
    name: str
    selector: Json | None
    allowed: int
    healthy: int
    expected: int

    @classmethod
    def parse(cls, item: Json) -> "Budget":
        status = item.get("status", {})
        return cls(
            namespace=item["metadata"]["namespace"],
            name=item["metadata"]["name"],
            selector=item["spec"].get("selector"),
            allowed=status.get("disruptionsAllowed", 0),
            healthy=status.get("currentHealthy", 0),
            expected=status.get("expectedPods", 0),
        )

    @property
    def never_allows(self) -> bool:
        """Not even with every pod healthy, so waiting cannot help."""
        return self.allowed == 0 and self.healthy >= self.expected > 0

    def covers(self, pod: Pod) -> bool:
        # In policy/v1 no selector selects nothing, and an empty one the whole namespace.
        if self.selector is None or pod.namespace != self.namespace:
            return False
        labels = self.selector.get("matchLabels", {})
        expressions = self.selector.get("matchExpressions", ())
        return labels.items() <= pod.labels.items() and all(
            _holds(expression, pod.labels) for expression in expressions
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def _holds(expression: Json, labels: Mapping[str, str]) -> bool:
    present = expression["key"] in labels
    listed = labels.get(expression["key"]) in (expression.get("values") or ())
    verdicts = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
    return verdicts[expression["operator"]]
