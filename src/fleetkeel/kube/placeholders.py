"""Creates and deletes the pods by which a move asks an autoscaler for room."""

import itertools

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import HOSTNAME, PLACEHOLDERS, Json, Pod, Requirement, Toleration
from fleetkeel.core.model.journal import digest
from fleetkeel.core.problems import Refusal
from fleetkeel.kube import role
from fleetkeel.kube.calls import Call, in_namespace, pages

_PATH = f"{in_namespace(PLACEHOLDERS.namespace)}/pods"
_WORKLOAD = "fleetkeel/workload"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# What a killed run leaves behind stops holding a node after this long.
_LIFE_SECONDS = 6 * 3600
_REFUSED = (400, 403, 404, 422)
_EXISTS = 409


def create(call: Call, cluster: str, owner: str, pod: Pod, *, dry_run: bool = False) -> None:
    path = f"{_PATH}?dryRun=All" if dry_run else _PATH
    reply = call("POST", path, manifest(owner, pod), (_EXISTS, *_REFUSED))
    if reply.status in _REFUSED:
        raise Refusal(role.placeholders_denied(cluster, reply.message))


def delete(call: Call, name: str) -> None:
    call("DELETE", f"{_PATH}/{name}", {"gracePeriodSeconds": 0}, (404,))


def names(call: Call, owner: str) -> list[str]:
    found = pages(call, _PATH, labelSelector=f"{marks.PLACEHOLDER}={owner}")
    return [item["metadata"]["name"] for page in found for item in page["items"]]


def manifest(owner: str, pod: Pod) -> Json:
    """It need only be scheduled, so it names an image that no node has and none may pull."""
    requests = {name: _quantity(amount) for name, amount in pod.requests if name != "pods"}
    # Kubernetes wants a limit for what cannot be shared out, such as a GPU.
    limits = {k: v for k, v in requests.items() if "/" in k or k.startswith("hugepages-")}
    container = {
        "name": "placeholder",
        "image": "fleetkeel.invalid/placeholder",
        "imagePullPolicy": "Never",
        "resources": {"requests": requests, "limits": limits},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    labels = {marks.PLACEHOLDER: owner, marks.STANDS_FOR: pod.uid, _WORKLOAD: _kind_of(pod)}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"placeholder-{pod.uid}", "labels": labels},
        "spec": {
            "containers": [container],
            "priorityClassName": role.PRIORITY_CLASS,
            "tolerations": list(map(_toleration, pod.tolerations)),
            "affinity": _affinity(pod),
            "activeDeadlineSeconds": _LIFE_SECONDS,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
        },
    }


def _kind_of(pod: Pod) -> str:
    return digest(str(pod.workload))


def _quantity(thousandths: int) -> str:
    return f"{thousandths}m" if thousandths % 1000 else str(thousandths // 1000)


def _toleration(each: Toleration) -> Json:
    match = {"operator": "Exists"} if each.value is None else {"value": each.value}
    return {"key": each.key, "effect": each.effect, **match}


def _selector(requirements: tuple[Requirement, ...]) -> Json:
    return {"matchExpressions": [{**e._asdict(), "values": list(e.values)} for e in requirements]}


def _affinity(pod: Pod) -> Json:
    """A pod can have only one list of alternatives, so several are multiplied out."""
    terms = [_selector(sum(each, ())) for each in itertools.product(*pod.affinities)]
    affinity: Json = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}} if terms else {}
    apart = []
    for selector in (each for key, each in pod.topology.anti_affinity if key == HOSTNAME):
        apart.append({"labelSelector": _selector(selector), "namespaces": [pod.namespace]})
        if all(each.holds(pod.labels) for each in selector):
            alike = Requirement(_WORKLOAD, "In", (_kind_of(pod),))
            apart.append({"labelSelector": _selector((alike,))})
    if apart:
        affinity["podAntiAffinity"] = {_REQUIRED: [{**e, "topologyKey": HOSTNAME} for e in apart]}
    return affinity
