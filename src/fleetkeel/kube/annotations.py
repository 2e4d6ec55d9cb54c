"""What a pod's annotations ask of whoever evicts it, as the tools that own them define that."""

import json
import math
from contextlib import suppress
from datetime import datetime

from fleetkeel.core import durations
from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import SAFE_TO_EVICT, TEMPLATE_HASH, Disowned, Json
from fleetkeel.core.model.marks import DO_NOT_DISRUPT

SPARE_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
ON_COMPLETION = "on-completion"
_NAME_LABELS = ("app", "k8s-app", "app.kubernetes.io/name")


def request_to_stay(item: Json, annotations: Json) -> tuple[str, float]:
    """The annotation, or nothing, and when it runs out."""
    value = annotations.get(SAFE_TO_EVICT)
    if value == ON_COMPLETION or (value == "false" and not _is_the_autoscaler(item)):
        return f"{SAFE_TO_EVICT}={value}", math.inf
    if (value := annotations.get(DO_NOT_DISRUPT)) and (seconds := _protected_seconds(value)):
        started = item.get("status", {}).get("startTime")
        since = datetime.fromisoformat(started).timestamp() if started else math.inf
        return f"{DO_NOT_DISRUPT}={value}", since + seconds
    return "", math.inf


def _protected_seconds(value: str) -> float:
    """Karpenter takes any value but "true" or a duration for no annotation at all."""
    with suppress(ValueError):
        return math.inf if value == "true" else durations.seconds(value)
    return 0


def _is_the_autoscaler(item: Json) -> bool:
    """Its annotation only keeps it from removing the node that it runs on."""
    labels, containers = item["metadata"].get("labels", {}), item["spec"]["containers"]
    images = (each.get("image", "").partition("@")[0].rpartition("/")[2] for each in containers)
    names = [*(labels.get(key, "") for key in _NAME_LABELS), *images]
    return any(name.partition(":")[0].endswith("cluster-autoscaler") for name in names)


def has_local_data(volumes: list[Json], annotations: Json) -> bool:
    scratch = [each.get("name") for each in volumes if "emptyDir" in each]
    return bool(scratch) and not set(annotations.get(SPARE_VOLUMES, "").split(",")) >= set(scratch)


def disowned(metadata: Json, annotations: Json) -> Disowned | None:
    """A mark that was edited counts as none, and so does one on a pod that has its label back."""
    if marks.DISOWNED not in annotations or TEMPLATE_HASH in metadata.get("labels", {}):
        return None
    try:
        deployment, template_hash, ready = json.loads(annotations[marks.DISOWNED])
        return Disowned(str(deployment), str(template_hash), int(ready))
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None
