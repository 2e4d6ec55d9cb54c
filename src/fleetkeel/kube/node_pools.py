"""Reads Karpenter's NodePools."""

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Json, Node
from fleetkeel.core.model.supply import NODE_POOL_PREFIX, NodePool
from fleetkeel.core.problems import Problem, Refusal, suggest
from fleetkeel.kube import parse, role
from fleetkeel.kube.calls import Call

_API = "/apis/karpenter.sh/v1"


def read(call: Call, cluster: str, name: str) -> NodePool:
    # Anyone may ask this, whereas a list would first be refused for the lack of a permission.
    if call("GET", _API, None, (404,)).status == 404:
        detail = (
            f"{cluster} does not serve karpenter.sh/v1. Install Karpenter 1.0 or later and create "
            "the NodePool, or name the right cluster."
        )
        raise Refusal(Problem("The cluster has no Karpenter", detail))
    if (reply := call("GET", f"{_API}/nodepools", None, (403,))).status == 403:
        raise Refusal(role.placeholders_denied(cluster, reply.message))
    found = {each["metadata"]["name"]: each for each in reply.body["items"]}
    if name not in found:
        hint = suggest(name, found) or "`kubectl get nodepools` lists those that it has."
        detail = f"{cluster} has no {NODE_POOL_PREFIX}{name}. {hint}"
        raise Refusal(Problem("Unknown NodePool", detail))
    return _parse(found[name])


def _parse(item: Json) -> NodePool:
    name, template = item["metadata"]["name"], item["spec"].get("template", {})
    spec, used = template.get("spec", {}), item.get("status", {}).get("resources", {})
    labels = {**template.get("metadata", {}).get("labels", {}), marks.NODE_POOL: name}
    headroom = {
        resource: parse.thousandths(str(limit)) - parse.thousandths(str(used.get(resource, 0)))
        for resource, limit in item["spec"].get("limits", {}).items()
    }
    requirements = parse.requirements({"matchExpressions": spec.get("requirements")})
    node = Node("", "", labels=labels, taints=parse.taints(spec))
    return NodePool(name, node, requirements, headroom, _fault(item))


def _fault(item: Json) -> str:
    if "deletionTimestamp" in item["metadata"]:
        return "it is being deleted"
    if "replicas" in item["spec"]:
        return "it has a fixed number of replicas"
    ready = parse.condition(item, "Ready")
    if ready.get("status") == "True":
        return ""
    return f"it is not Ready ({ready.get('message') or 'Karpenter has not said why'})"
