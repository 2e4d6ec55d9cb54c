"""Reads the three kinds of controller whose settings decide how their pods can be moved."""

from collections.abc import Callable
from datetime import datetime
from urllib.parse import quote

from fleetkeel.core.model.cluster import Controller, Json, Workload
from fleetkeel.kube import parse
from fleetkeel.kube.calls import Call, in_namespace, pages

_JOB_IS_OVER = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
# What a container exits with when SIGKILL or SIGTERM ends it.
_KILLED = {137, 143}


def read(call: Call, workload: Workload, api_version: str | None) -> Controller:
    """`api_version` is the one that its pods name. Other groups have kinds of the same names."""
    built_in, describe = _KINDS.get(workload.kind, (None, None))
    if not built_in or not describe or api_version not in (None, built_in):
        return Controller()
    resource = f"{in_namespace(workload.namespace, built_in)}/{workload.kind.lower()}s"
    reply = call("GET", f"{resource}/{quote(workload.name, safe='')}", None, (404,))
    is_gone = reply.status == 404 or "deletionTimestamp" in reply.body["metadata"]
    return Controller(replicas=0) if is_gone else describe(reply.body)


def _deployment(item: Json) -> Controller:
    strategy = item["spec"]["strategy"]
    surge = str(strategy.get("rollingUpdate", {}).get("maxSurge", 0))
    return Controller(item["spec"]["replicas"], surges=int(surge.rstrip("%")) > 0)


def _job(item: Json) -> Controller:
    rules = item["spec"].get("podFailurePolicy", {}).get("rules", ())
    # The first rule that matches a failed pod decides.
    action = next((each["action"] for each in rules if _may_match_an_eviction(each)), None)
    is_named = any(each["action"] == "Ignore" and _names_disruptions(each) for each in rules)
    return Controller(_pods_wanted(item), ignores_disruptions=is_named and action == "Ignore")


def _names_disruptions(rule: Json) -> bool:
    conditions = rule.get("onPodConditions") or ()
    return any(
        (each["type"], each["status"]) == ("DisruptionTarget", "True") for each in conditions
    )


def _may_match_an_eviction(rule: Json) -> bool:
    if codes := rule.get("onExitCodes"):
        return codes["operator"] != "In" or not _KILLED.isdisjoint(codes["values"])
    return _names_disruptions(rule)


def _pods_wanted(job: Json) -> int:
    spec, status = job["spec"], job.get("status", {})
    conditions = (each["type"] for each in status.get("conditions", ()) if each["status"] == "True")
    if spec.get("suspend") or any(each in _JOB_IS_OVER for each in conditions):
        return 0
    succeeded = status.get("succeeded", 0)
    if spec.get("completions") is None:
        # A work queue starts no pod once one has succeeded.
        return int(status.get("active", 0) if succeeded else spec["parallelism"])
    return int(min(spec["parallelism"], spec["completions"] - succeeded))


def _daemon_set(item: Json) -> Controller:
    return Controller(affinities=parse.affinities(item["spec"]["template"]["spec"]))


_KINDS: dict[str, tuple[str, Callable[[Json], Controller]]] = {
    "Deployment": ("apps/v1", _deployment),
    "Job": ("batch/v1", _job),
    "DaemonSet": ("apps/v1", _daemon_set),
}


def refusal(call: Call, workload: Workload, since: float) -> str:
    """Why its controller could not create a pod. Most say that nowhere but in an Event."""
    path = f"{in_namespace(workload.namespace)}/events"
    found = pages(call, path, fieldSelector="reason=FailedCreate")
    events = (each for page in found for each in page["items"] if _is_about(each, workload))
    time, message = max(
        ((_time(each), each.get("message", "")) for each in events), default=(0, "")
    )
    return message.rstrip(".") if time >= since else ""


def _is_about(event: Json, workload: Workload) -> bool:
    kind, name = (event["involvedObject"].get(key, "") for key in ("kind", "name"))
    if (kind, workload.kind) == ("ReplicaSet", "Deployment"):
        kind, name = "Deployment", name.rpartition("-")[0]
    return (kind, name) == (workload.kind, workload.name)


def _time(event: Json) -> float:
    last = event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
    return datetime.fromisoformat(last).timestamp()
