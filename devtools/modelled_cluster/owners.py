"""Deployments, DaemonSets and Jobs as the API shows them, and the Events of their failures."""

from devtools.modelled_cluster.formats import condition, not_found, timestamp


def get_deployment(cluster, request):
    workload = _find(cluster, request, "Deployment")
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}
    strategy = rolling if workload.surges else {"type": "Recreate"}
    return _found("Deployment", request, {"replicas": workload.replicas, "strategy": strategy})


def get_daemon_set(cluster, request):
    spec = _find(cluster, request, "DaemonSet").spec
    return _found("DaemonSet", request, {"template": {"spec": spec}})


def get_job(cluster, request):
    job = _find(cluster, request, "Job")
    ignore = {
        "action": "Ignore",
        "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
    }
    spec = {"parallelism": job.replicas, "completions": job.replicas}
    spec |= {"podFailurePolicy": {"rules": [ignore]}} if job.ignores_disruptions else {}
    status = {
        "succeeded": sum(pod.finished for pod in job.slots.values()),
        "conditions": [condition("Failed", True, cluster.now())] * job.has_failed,
    }
    return _found("Job", request, spec, status=status)


def list_failures(cluster, request):
    assert request.query["fieldSelector"] == "reason=FailedCreate"
    items = [
        {
            "metadata": {},
            "involvedObject": {"kind": each.kind, "name": each.owner},
            "message": f"Error creating: pods is forbidden: {cluster.admission(each)}",
            "lastTimestamp": timestamp(each.refused_at),
        }
        for each in cluster.workloads.values()
        if each.namespace == request.namespace and each.refused_at is not None
    ]
    return {"kind": "EventList", "apiVersion": "v1", "items": items}


def _find(cluster, request, kind):
    for workload in cluster.workloads.values():
        is_there = workload.namespace == request.namespace and not workload.is_deleted
        if is_there and workload.controllers.get(kind) == request.name:
            return workload
    raise not_found(f"{request.resource}.{request.group}", request.name)


def _found(kind, request, spec, **more):
    return 200, {"kind": kind, "metadata": {"name": request.name}, "spec": spec, **more}
