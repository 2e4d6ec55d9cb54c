"""Pods that are created through the API, and the NodePools that may launch nodes for them."""

from devtools.modelled_cluster.formats import Failure, conflict
from devtools.modelled_cluster.workloads import Workload
from fleetkeel.sandbox.cluster import matching


def create_pod(cluster, request):
    name, spec = request.body["metadata"]["name"], request.body["spec"]
    if request.namespace not in cluster.namespaces:
        raise Failure(404, f'namespaces "{request.namespace}" not found')
    if name in cluster.workloads:
        raise conflict("pods", name, "already exists")
    if "dryRun" in request.query:
        return 201, request.body
    workload = Workload(
        name,
        kind="Pod",
        namespace=request.namespace,
        cpu=matching.cpu_of(request.body) / 1000,
        tolerations=tuple(spec.get("tolerations", ())),
        extra_spec=spec,
        manifest=request.body,
        failure="ImagePullBackOff",
        stop_seconds=0,
    )
    cluster.workloads[name] = workload
    cluster.controllers.reconcile(workload)
    return 201, workload.pods[name].json


def list_node_pools(cluster, request):
    if cluster.node_pools is None:
        raise Failure(404, "the server could not find the requested resource")
    return {"items": list(cluster.node_pools.values())}


def put_node_pool(cluster, request):
    cluster.node_pools[request.name] = request.body
    return 200, request.body
