"""From the API's JSON to the model."""

import marshal
import math
import re
from collections import Counter
from collections.abc import Hashable
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from sys import intern
from typing import NamedTuple, TypeVar, cast

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import (
    CORDON_TAINT,
    HOSTNAME,
    PLACEHOLDERS,
    SAFE_TO_EVICT,
    TEMPLATE_HASH,
    Affinity,
    Budget,
    Json,
    Node,
    Pod,
    Requests,
    Requirement,
    Taint,
    Toleration,
    Topology,
    Workload,
)
from fleetkeel.kube import annotations as asked

H = TypeVar("H", bound=Hashable)

_CRITICAL = ("system-cluster-critical", "system-node-critical")
_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_SCALES = {
    **{suffix: Decimal(1000) ** n for n, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{suffix}i": Decimal(1024) ** n for n, suffix in enumerate("KMGTPE", 1)},
}
_PLACING_FIELDS = (
    "affinity",
    "nodeSelector",
    "overhead",
    "resources",
    "tolerations",
    "topologySpreadConstraints",
)

_Needs = tuple[Requests, tuple[Toleration, ...], tuple[Affinity, ...], Topology]
Claim = tuple[str, str]
"""The namespace and name of a persistent volume claim."""


class Volume(NamedTuple):
    claim: Claim
    affinity: Affinity
    """Empty if any node can mount it."""
    is_shared: bool = False
    """Several nodes can mount it at once."""


def node(item: Json) -> Node:
    metadata, spec = item["metadata"], item.get("spec", {})
    allocatable = item.get("status", {}).get("allocatable", {})
    return Node(
        name=metadata["name"],
        instance_id=spec.get("providerID", "").rpartition("/")[2],
        version=metadata["resourceVersion"],
        ready=condition(item, "Ready").get("status") == "True",
        cordoned=spec.get("unschedulable", False),
        labels=metadata.get("labels", {}),
        annotations=metadata.get("annotations", {}),
        taints=taints(spec),
        allocatable={name: thousandths(amount) for name, amount in allocatable.items()},
        ready_since=_since(condition(item, "Ready")),
    )


def taints(spec: Json) -> tuple[Taint, ...]:
    """Those that keep pods off, apart from the one that follows a cordon."""
    found = (Taint(t["key"], t.get("value", ""), t["effect"]) for t in spec.get("taints") or ())
    return tuple(t for t in found if t.key != CORDON_TAINT and t.effect != "PreferNoSchedule")


def is_finished(item: Json) -> bool:
    return item.get("status", {}).get("phase") in ("Succeeded", "Failed")


def pod(item: Json) -> Pod:
    metadata, spec, status = item["metadata"], item["spec"], item.get("status", {})
    annotations, volumes = metadata.get("annotations", {}), spec.get("volumes", ())
    owner, labels = controller(item), _labels(tuple(metadata.get("labels", {}).items()))
    conditions = {each["type"]: each for each in status.get("conditions") or ()}
    ready, scheduling = conditions.get("Ready", {}), conditions.get("PodScheduled", {})
    is_unschedulable = scheduling.get("reason") == "Unschedulable" and not spec.get("nodeName")
    is_ready, deletion = ready.get("status") == "True", metadata.get("deletionTimestamp")
    claims = [each["persistentVolumeClaim"] for each in volumes if "persistentVolumeClaim" in each]
    requests, tolerations, affinities, topology = _needs(spec)
    request_to_stay, stays_until = asked.request_to_stay(item, annotations)
    safe_to_evict, disowned = annotations.get(SAFE_TO_EVICT), asked.disowned(metadata, annotations)
    finishes = (
        spec.get("restartPolicy", "Always") != "Always" or safe_to_evict == asked.ON_COMPLETION
    )
    has_exclusive_volume = bool(claims) or any("awsElasticBlockStore" in each for each in volumes)
    if disowned:
        owner = {"kind": "Deployment", "name": disowned.deployment}
    is_placeholder = marks.PLACEHOLDER in labels and metadata["namespace"] == PLACEHOLDERS.namespace
    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        node=intern(spec.get("nodeName", "")),
        workload=PLACEHOLDERS if is_placeholder else _shared(_workload(metadata, owner)),
        labels=labels,
        created_at=datetime.fromisoformat(metadata["creationTimestamp"]).timestamp(),
        due_to_go_at=datetime.fromisoformat(deletion).timestamp() if deletion else None,
        ready=is_ready,
        ready_since=_since(ready),
        pending=status.get("phase") == "Pending",
        unschedulable=is_unschedulable,
        trouble=scheduling.get("message", "") if is_unschedulable else _waiting_reason(status),
        is_node_bound=owner.get("kind") in ("DaemonSet", "Node")
        or "kubernetes.io/config.mirror" in annotations
        or is_placeholder
        # One that has work to finish or data to keep is not given up so lightly.
        or (topology.is_pinned and not (finishes or has_exclusive_volume or request_to_stay)),
        finishes=finishes,
        critical=spec.get("priorityClassName") in _CRITICAL,
        has_local_data=asked.has_local_data(volumes, annotations),
        safe_to_evict=safe_to_evict == "true",
        asks_to_stay=request_to_stay,
        stays_until=stays_until,
        requests=requests,
        tolerations=tolerations,
        affinities=affinities,
        claims=tuple(claim["claimName"] for claim in claims) if claims else (),
        topology=topology,
        has_exclusive_volume=has_exclusive_volume,
        ip=status.get("podIP", ""),
        disowned=disowned,
        unready_version="" if is_ready else metadata.get("resourceVersion", ""),
    )


def _needs(spec: Json) -> _Needs:
    """What it asks of a node. Replicas ask the same, so that is parsed once for them all."""
    needs = {key: spec[key] for key in _PLACING_FIELDS if key in spec}
    for key in ("containers", "initContainers"):
        needs[key] = [
            {"resources": each.get("resources", {}), "restartPolicy": each.get("restartPolicy")}
            for each in spec.get(key, ())
        ]
    # The cheapest way to make a key of JSON. In version 2, equal values give equal bytes.
    return _parse_needs(marshal.dumps(needs, 2))


@lru_cache(maxsize=1024)
def _parse_needs(packed: bytes) -> _Needs:
    spec = marshal.loads(packed)
    tolerations = tuple(map(_toleration, spec.get("tolerations", ())))
    topology = _shared(_topology(spec))
    return _shared(_requests(spec)), _shared(tolerations), _shared(affinities(spec)), topology


def _topology(spec: Json) -> Topology:
    terms = spec.get("affinity", {}).get("podAntiAffinity", {}).get(_REQUIRED, ())
    constraints = spec.get("topologySpreadConstraints", ())
    return Topology(
        tuple((each["topologyKey"], requirements(each.get("labelSelector", {}))) for each in terms),
        tuple(c["topologyKey"] for c in constraints if c["whenUnsatisfiable"] == "DoNotSchedule"),
        _is_pinned(spec),
        any(TEMPLATE_HASH in each.get("matchLabelKeys", ()) for each in constraints),
    )


def _is_pinned(spec: Json) -> bool:
    def host(term: Json) -> str | None:
        for each in (*term.get("matchExpressions", ()), *term.get("matchFields", ())):
            names_hosts = each["key"] in (HOSTNAME, "metadata.name") and each["operator"] == "In"
            if names_hosts and len(each["values"]) == 1:
                return str(each["values"][0])
        return None

    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {})
    hosts = set(map(host, required.get("nodeSelectorTerms", ())))
    return HOSTNAME in spec.get("nodeSelector", {}) or (len(hosts) == 1 and None not in hosts)


def controller(item: Json) -> Json:
    """The reference to it, which is empty if there is none."""
    for owner in item["metadata"].get("ownerReferences", ()):
        if owner.get("controller"):
            return cast(Json, owner)
    return {}


@lru_cache(maxsize=4096)
def _labels(pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {intern(key): intern(value) for key, value in pairs}


def _shared(value: H) -> H:
    """One copy for all the pods that have it, which saves most of a large cluster's memory."""
    return cast(H, _first_copy(value))


@lru_cache(maxsize=4096, typed=True)
def _first_copy(value: Hashable) -> Hashable:
    return value


def budget(item: Json) -> Budget:
    status, selector = item.get("status", {}), item["spec"].get("selector")
    allowed = condition(item, "DisruptionAllowed")
    has_failed = allowed.get("reason") == "SyncFailed"
    return Budget(
        namespace=item["metadata"]["namespace"],
        name=item["metadata"]["name"],
        selector=None if selector is None else requirements(selector),
        allowed=status.get("disruptionsAllowed", 0),
        healthy=status.get("currentHealthy", 0),
        expected=status.get("expectedPods", 0),
        desired=status.get("desiredHealthy", 0),
        failure=allowed.get("message", "").rstrip(".") if has_failed else "",
    )


def volume(item: Json) -> Volume | None:
    """None unless a claim is bound to it."""
    spec = item["spec"]
    # A released volume still names its old claim, and a new claim may have the same name.
    if not spec.get("claimRef") or item.get("status", {}).get("phase") in ("Released", "Failed"):
        return None
    return Volume(
        (spec["claimRef"]["namespace"], spec["claimRef"]["name"]),
        _shared(affinity(spec.get("nodeAffinity", {}).get("required", {}))),
        is_shared=not _SHARED_MODES.isdisjoint(spec.get("accessModes", ())),
    )


def affinity(node_selector: Json) -> Affinity:
    return tuple(map(requirements, node_selector.get("nodeSelectorTerms", ())))


def requirements(selector: Json) -> tuple[Requirement, ...]:
    labels, expressions = selector.get("matchLabels", {}), selector.get("matchExpressions") or ()
    return (
        *(Requirement(key, "In", (value,)) for key, value in labels.items()),
        *(Requirement(e["key"], e["operator"], tuple(e.get("values") or ())) for e in expressions),
    )


def affinities(spec: Json) -> tuple[Affinity, ...]:
    selector, of_nodes = spec.get("nodeSelector"), spec.get("affinity", {}).get("nodeAffinity", {})
    required = of_nodes.get(_REQUIRED, {})
    found = ((requirements({"matchLabels": selector}),) if selector else (), affinity(required))
    return tuple(filter(None, found))


def _toleration(item: Json) -> Toleration:
    is_equal = item.get("operator", "Equal") == "Equal"
    value = item.get("value", "") if is_equal else None
    return Toleration(item.get("key", ""), value, item.get("effect", ""))


def _workload(metadata: Json, owner: Json) -> Workload:
    kind, name = owner.get("kind", "Pod"), str(owner.get("name", metadata["name"]))
    labels = metadata.get("labels", {})
    # A Deployment that rolls out meanwhile replaces its pods through another ReplicaSet.
    if kind == "ReplicaSet" and name.endswith(f"-{labels.get(TEMPLATE_HASH)}"):
        kind, name = "Deployment", name.rpartition("-")[0]
    return Workload(metadata["namespace"], kind, name)


def condition(item: Json, kind: str) -> Json:
    conditions = item.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == kind), {})


def _since(condition: Json) -> float:
    changed = condition.get("lastTransitionTime")
    return datetime.fromisoformat(changed).timestamp() if changed else 0.0


def _waiting_reason(status: Json) -> str:
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if reason := each.get("state", {}).get("waiting", {}).get("reason"):
            return str(reason)
    return ""


def _requests(spec: Json) -> Requests:
    """As the scheduler counts them: sidecars add up, and other init containers run alone."""

    def amounts(resources: Json | None) -> Counter[str]:
        return Counter({name: thousandths(each) for name, each in (resources or {}).items()})

    def of(holder: Json) -> Counter[str]:
        return amounts(holder.get("resources", {}).get("requests"))

    total: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        peak |= total + of(container)
        if container.get("restartPolicy") == "Always":
            total += of(container)
    for container in spec["containers"]:
        total += of(container)
    needed = (total | peak | of(spec)) + amounts({"pods": "1", **spec.get("overhead", {})})
    return tuple(sorted(needed.items()))


@lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    number, suffix = re.split(r"(?<=[0-9.])(?=[A-Za-z]*$)", quantity, maxsplit=1)
    return math.ceil(Decimal(number) * _SCALES[suffix] * 1000)
