"""What each request does. A list returns its body, and the others a status and a body."""

from typing import NamedTuple

from devtools.modelled_cluster import owners, placeholders
from devtools.modelled_cluster.budgets import admit_eviction
from devtools.modelled_cluster.discovery import discover, get_scale
from devtools.modelled_cluster.formats import (
    MODIFIED,
    Failure,
    conflict,
    matches,
    merged,
    not_found,
    requirements,
)
from devtools.modelled_cluster.leases import get_lease, put_lease

_POD_FIELDS = {
    "metadata.name": lambda pod: pod.name,
    "metadata.namespace": lambda pod: pod.workload.namespace,
    "spec.nodeName": lambda pod: pod.node.name if pod.node else "",
    "status.phase": lambda pod: pod.phase,
}
_NODE_FIELDS = {"metadata.name": lambda node: node.name}


class Request(NamedTuple):
    group: str
    resource: str
    namespace: str | None
    name: str | None
    query: dict
    body: dict
    is_ours: bool = True
    """Whether the product made it. The record has only the pods that the product removes."""


def forbidden(action, request):
    verb, resource = action.split()
    kind = ".".join(filter(None, (resource.partition("/")[0], request.group)))
    subject = f'{kind} "{request.name}"' if request.name else kind
    scope = request.namespace and f'in the namespace "{request.namespace}"'
    return Failure(
        403,
        f'{subject} is forbidden: User "operator" cannot {verb} resource "{resource}" '
        f'in API group "{request.group}" {scope or "at the cluster scope"}',
    )


def list_nodes(cluster, request):
    nodes = _selected(cluster.nodes.values(), request.query, _NODE_FIELDS)
    return _list("NodeList", [each.json for each in sorted(nodes, key=lambda node: node.name)])


def list_pods(cluster, request):
    node = request.query.get("fieldSelector", "").partition(",")[0].removeprefix("spec.nodeName=")
    pods = cluster.nodes_by_name[node].pods.values() if node in cluster.nodes_by_name else None
    pods = _selected(cluster.pods() if pods is None else pods, request.query, _POD_FIELDS)
    pods = [pod for pod in pods if request.namespace in (None, pod.workload.namespace)]
    pods.sort(key=lambda pod: (pod.workload.namespace, pod.name))
    return _list("PodList", [cluster.watches.stored(pod) for pod in pods])


def list_budgets(cluster, request):
    budgets = cluster.budgets.values()
    items = [
        each.json() for each in budgets if request.namespace in (None, each.workload.namespace)
    ]
    return _list("PodDisruptionBudgetList", items, "policy/v1")


def list_volumes(cluster, request):
    return _list("PersistentVolumeList", cluster.volumes())


def get_node(cluster, request):
    return 200, _object("Node", _node(cluster, request).json)


def get_pod(cluster, request):
    return 200, _object("Pod", _pod(cluster, request).json)


def patch_node(cluster, request):
    node = _node(cluster, request)
    version = request.body.get("metadata", {}).get("resourceVersion")
    if version and version != node.json["metadata"]["resourceVersion"]:
        raise conflict("nodes", node.name, MODIFIED)
    patch = {part: request.body[part] for part in ("metadata", "spec") if part in request.body}
    return 200, _object("Node", cluster.patch_node(node.instance_id, patch))


def patch_pod(cluster, request):
    pod, metadata = _pod(cluster, request), request.body["metadata"]
    if metadata.get("uid", pod.uid) != pod.uid:
        raise Failure(422, f'Pod "{pod.name}" is invalid: metadata.uid: field is immutable')
    pod.own_annotations = merged(pod.own_annotations, metadata.get("annotations", {}))
    pod.ready_beside = pod.workload.ready if pod.has_owner else pod.ready_beside
    cluster.relabel(pod, metadata.get("labels", {}))
    return 200, _object("Pod", pod.json)


def evict_pod(cluster, request):
    pod = _pod(cluster, request)
    cluster.on_eviction(pod)
    admit_eviction(pod, [each for each in cluster.budgets.values() if each.covers(pod)])
    _remove(cluster, pod, request, request.body.get("deleteOptions", {}), evicted=True)
    return 201, _object("Status", {"metadata": {}, "status": "Success", "code": 201})


def delete_pod(cluster, request):
    pod = _pod(cluster, request)
    _remove(cluster, pod, request, request.body, evicted=False)
    return 200, _object("Pod", pod.json)


def review_access(cluster, request):
    asked = request.body["spec"]["resourceAttributes"]
    action = f"{asked['verb']} {asked['resource']}/{asked.get('subresource', '')}".rstrip("/")
    review = {**request.body, "status": {"allowed": action in cluster.role}}
    return 201, _object("SelfSubjectAccessReview", review, "authorization.k8s.io/v1")


def create_event(cluster, request):
    cluster.record.events.append(request.body)
    return 201, _object("Event", request.body)


def _remove(cluster, pod, request, options, evicted):
    uid = options.get("preconditions", {}).get("uid", pod.uid)
    if uid != pod.uid:
        why = (
            f"the UID in the precondition ({uid}) does not match the UID in record ({pod.uid}). "
            "The object might have been deleted and then recreated"
        )
        raise conflict("Pod", pod.name, why)
    stored = cluster.watches.stored(pod)["metadata"]["resourceVersion"]
    if (version := options.get("preconditions", {}).get("resourceVersion", stored)) != stored:
        why = (
            f"the ResourceVersion in the precondition ({version}) does not match the "
            f"ResourceVersion in record ({stored}). The object might have been modified"
        )
        raise conflict("Pod", pod.name, why)
    if pod.deleted_at is None and not options.get("dryRun") and "dryRun" not in request.query:
        if pod.workload.manifest:
            cluster.controllers.remove(pod)
            return
        if request.is_ours:
            cluster.record.note_removal(pod)
        cluster.controllers.stop(pod, evicted)


def _node(cluster, request):
    if request.name not in cluster.nodes_by_name:
        raise not_found("nodes", request.name)
    return cluster.nodes_by_name[request.name]


def _pod(cluster, request):
    for workload in cluster.workloads.values():
        if workload.namespace == request.namespace and request.name in workload.pods:
            return workload.pods[request.name]
    raise not_found("pods", request.name)


def _selected(things, query, fields):
    for key, values, wanted in requirements(query.get("fieldSelector", "")):
        if key not in fields or values is None or len(values) != 1:
            raise Failure(400, f"field label not supported: {key}")
        things = [each for each in things if (fields[key](each) in values) == wanted]
    if required := requirements(query.get("labelSelector", "")):
        things = [each for each in things if matches(required, each.labels)]
    return things


def _object(kind, document, version="v1"):
    return {"kind": kind, "apiVersion": version, **document}


def _list(kind, items, version="v1"):
    return _object(kind, {"items": items}, version)


ACTIONS = {
    "list nodes": list_nodes,
    "get nodes": get_node,
    "patch nodes": patch_node,
    "list pods": list_pods,
    "get pods": get_pod,
    "patch pods": patch_pod,
    "create pods": placeholders.create_pod,
    "delete pods": delete_pod,
    "list nodepools": placeholders.list_node_pools,
    "update nodepools": placeholders.put_node_pool,
    "create pods/eviction": evict_pod,
    "list poddisruptionbudgets": list_budgets,
    "list persistentvolumes": list_volumes,
    "get deployments": owners.get_deployment,
    "get daemonsets": owners.get_daemon_set,
    "get jobs": owners.get_job,
    "list events": owners.list_failures,
    "get */scale": get_scale,
    "get leases": get_lease,
    "update leases": put_lease,
    "get discovery": discover,
    "create selfsubjectaccessreviews": review_access,
    "create events": create_event,
}
