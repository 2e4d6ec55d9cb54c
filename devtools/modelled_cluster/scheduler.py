"""Chooses a pod's node: filters in kube-scheduler's order and words, then spreads."""

from collections import Counter

from devtools.modelled_cluster.nodes import CORDON, HOSTNAME_LABEL
from fleetkeel.sandbox.cluster import matching


def place(pod, nodes):
    """The best node and None, or None and the reason that there is none."""
    workload, zone = pod.workload, pod.workload.zones.get(pod.slot)
    reasons, feasible = Counter(), []
    for node in nodes:
        reason = mismatch(workload, node) or _shortage(workload, node, zone)
        if reason := reason or _crowding(workload, node, nodes):
            reasons[reason] += 1
        else:
            feasible.append(node)
    if feasible:
        return min(feasible, key=lambda node: _cost(workload, node)), None
    if not reasons:
        return None, "no nodes available to schedule pods"
    counts = ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))
    return None, f"0/{reasons.total()} nodes are available: {counts}."


def mismatch(workload, node):
    """Why the node would not take such a pod even if it were empty."""
    if node.cordoned and not workload.tolerates(CORDON):
        return "node(s) were unschedulable"
    for taint in node.taints:
        if taint.effect != "PreferNoSchedule" and not workload.tolerates(taint):
            return "node(s) had untolerated taint(s)"  # Kubernetes 1.34.3 does not say which.
    if not _is_selected(workload, node):
        return "node(s) didn't match Pod's node affinity/selector"
    return None


def _is_selected(workload, node):
    if workload.manifest:
        return matching.selects_node(workload.spec, node.labels)
    return workload.node_selector.items() <= node.labels.items() and all(
        node.labels.get(key) in values for key, values in workload.affinity.items()
    )


def _shortage(workload, node, zone):
    if node.replicas.total() >= node.spec.pods:
        return "Too many pods"
    if node.millicores_used + workload.millicores > round(node.spec.cpu * 1000):
        return "Insufficient cpu"
    if node.memory_mib_used + workload.memory_mib > node.spec.memory_mib:
        return "Insufficient memory"
    if zone not in (None, node.zone):
        return "node(s) didn't match PersistentVolume's node affinity"
    return None


def _crowding(workload, node, nodes):
    """A pod that is stopping still counts for anti-affinity, but no longer for the spread."""
    if workload.spread_over_nodes:
        placed = Counter(pod.node for pod in workload.pods.values() if pod.deleted_at is None)
        # Cordons and taints make no difference to which nodes are compared.
        if placed[node] > min(placed[each] for each in nodes if _is_selected(workload, each)):
            return "node(s) didn't match pod topology spread constraints"
    if workload.manifest:
        (pod,) = workload.pods.values()
        beside = (each.json for each in node.pods.values())
        if any(matching.keeps_away_from(pod.json, each, HOSTNAME_LABEL) for each in beside):
            return "node(s) didn't match pod anti-affinity rules"
    near = (each for each in nodes if each.zone == node.zone) if workload.one_per_zone else [node]
    is_apart = workload.one_per_node or workload.one_per_zone
    if is_apart and any(each.replicas[workload] for each in near):
        return "node(s) didn't match pod anti-affinity rules"
    return None


def _cost(workload, node):
    # By now, the only taints that it does not tolerate are PreferNoSchedule.
    shunned = sum(not workload.tolerates(taint) for taint in node.taints)
    return shunned, node.replicas[workload], node.millicores_used / node.spec.cpu, node.name
