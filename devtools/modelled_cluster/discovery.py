"""The API groups that the cluster serves, and the scale of the controllers in them."""

from devtools.modelled_cluster.formats import Failure, not_found
from devtools.modelled_cluster.workloads import API_VERSIONS

_GROUPS = {"Deployment": "apps/v1", **API_VERSIONS, "Pod": "v1"}
_WITH_SCALE = ("Deployment", "ReplicaSet", "StatefulSet", "CloneSet")


def discover(cluster, request):
    if request.name is None:
        versions = sorted(set(_GROUPS.values()) - {"v1"})
        groups = [{"versions": [{"groupVersion": each}]} for each in versions]
        return 200, {"kind": "APIGroupList", "groups": groups}
    resources = []
    if request.name == "karpenter.sh/v1" and cluster.node_pools is not None:
        resources.append({"name": "nodepools", "kind": "NodePool"})
    for kind in (kind for kind, version in _GROUPS.items() if version == request.name):
        resources.append({"name": _resource(kind), "kind": kind})
        if kind in _WITH_SCALE:
            resources.append({"name": f"{_resource(kind)}/scale", "kind": "Scale"})
    if not resources:
        raise Failure(404, "the server could not find the requested resource")
    return 200, {"kind": "APIResourceList", "resources": resources}


def get_scale(cluster, request):
    kind = next((each for each in _WITH_SCALE if _resource(each) == request.resource), None)
    for workload in cluster.workloads.values():
        is_there = workload.namespace == request.namespace and not workload.is_deleted
        if kind and is_there and workload.controllers.get(kind) == request.name:
            spec = {"replicas": workload.replicas} if workload.replicas else {}
            return 200, {"kind": "Scale", "apiVersion": "autoscaling/v1", "spec": spec}
    raise not_found(f"{request.resource}.{request.group}", request.name)


def _resource(kind):
    return f"{kind.lower()}s"
