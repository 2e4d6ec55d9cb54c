"""Keeps every target group that the old instances serve supplied with healthy targets."""

import math
from collections.abc import Collection, Mapping, Sequence

from fleetkeel.core import durations
from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Node, Pod, Workload
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import room
from fleetkeel.core.moves.actions import Actions, ListAllPods, StartTimer, Wait
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules import readiness
from fleetkeel.core.rules.recovery import Baseline
from fleetkeel.core.wording import listed

# With AWS's default health check, a target turns healthy after five passes 30 seconds apart.
HEALTH_SECONDS = 180
_AWAITED = "targets awaited"


def note_targets(move: Move) -> Actions:
    """Writes down, before the move can disturb it, what each target group has to keep."""
    targets = dict(move.journal.targets)
    for arn, states in move.seen.external_health.items():
        # New instances count only as far as they were there for other work before.
        before = len(move.new) if move.destination is move.source else move.journal.base
        count = len(_healthy(states, move.old)) + min(before, len(_healthy(states, move.new)))
        # Old instances that were still starting at the first look are owed for too.
        least = len(_healthy(states, move.old)) if move.destination else 0
        targets[digest(arn)] = max(targets.get(digest(arn), count), least)
    return move.blue.record(targets=targets) or _note_local_health(move) or _unlearn(move)


def _note_local_health(move: Move) -> Actions:
    """With externalTrafficPolicy: Local, the healthy nodes are just those that run one workload."""
    local, nodes = dict(move.journal.local), move.seen.nodes or {}
    for arn, states in _all_health(move).items():
        registered = {nodes[each].name: state for each, state in states.items() if each in nodes}
        healthy = {name for name, state in registered.items() if state == "healthy"}
        if digest(arn) in local or not healthy or "unhealthy" not in registered.values():
            continue
        if not (pods := room.recent_pods(move)):
            return [ListAllPods()]
        alike = [
            digest(str(workload))
            for workload in {pod.workload for pod in pods.by_node.get(min(healthy), ())}
            if healthy
            == {
                pod.node
                for pod in pods.by_workload.get(workload, ())
                if pod.is_serving and not pod.stays and pod.node in registered
            }
        ]
        local |= {digest(arn): sorted(alike)} if alike else {}
    return move.blue.record(local=local)


def _unlearn(move: Move) -> Actions:
    """A new node that turns healthy without a workload shows that it only shared the old ones."""
    local, pods = dict(move.journal.local), move.seen.pods
    for arn, states in _all_health(move).items():
        if not pods or not (alike := local.get(digest(arn))):
            continue
        for node in move.nodes(_healthy(states, move.new)):
            running = {digest(str(pod.workload)) for pod in pods.by_node.get(node.name, ())}
            alike = [each for each in alike if each in running]
        local[digest(arn)] = alike
    if local != move.journal.local and pods and pods.age:
        return [ListAllPods()]
    return move.blue.record(local={key: alike for key, alike in local.items() if alike})


def await_new_targets(move: Move, batch: Sequence[Instance]) -> Actions:
    """Auto Scaling registers new instances in its own attachments, but not in these."""
    going = {each.id for each in batch}
    others = [each for each in (*move.old, *move.readiness.serving) if each.id not in going]
    if move.seen.nodes is not None:
        others = [each for each in others if each.is_ready and each.id in move.seen.nodes]
    reasons, counts = [], []
    for arn, states in move.seen.external_health.items():
        if move.has_local_health(arn):
            missing = [e.id for e in move.readiness.serving if e.id not in states]
            reasons += [f"Not registered in {arn}: {listed(missing)}."] if missing else []
        elif _healthy(states, batch):
            had = move.journal.targets.get(digest(arn), 0)
            # A roll that gives back its surge has no destination, but is no cut either.
            if move.destination or move.journal.kind == "roll":
                left, possible = len(_healthy(states, others)), len(others)
            else:
                left = _others(states, going)
                possible = left + len(_on_their_way(move, states, going))
            needed = max(1, min(had, possible))
            counts.append(left)
            if left < needed:
                reasons.append(
                    f"{arn} would be left with {left} of {needed} healthy targets. It is not "
                    "attached to the group, so its controller, or you, must register the new "
                    "instances there."
                )
    if not reasons:
        return []
    timer = [] if _AWAITED in move.memory.timers else [StartTimer(_AWAITED)]
    return [*timer, Wait("New targets are not healthy", reasons, progress=tuple(counts))]


def _on_their_way(move: Move, states: Mapping[str, str], going: Collection[str]) -> list[str]:
    """Nodes that may have only just joined or reopened. In time they count as not selected."""
    if move.seen.now >= move.memory.timers.get(_AWAITED, math.inf) + HEALTH_SECONDS:
        return []
    return [
        key
        for key, node in (move.seen.nodes or {}).items()
        if node.takes_pods and marks.EXCLUDED not in node.labels
        if key not in going and states.get(key) != "healthy"
    ]


def await_targets_that_stay(move: Move, batch: Sequence[Instance]) -> Actions:
    """A cut, or a roll that gives back its surge, must not leave only what is not yet healthy."""
    if not move.is_cut:
        return []
    going = {each.id for each in batch}
    others = [each for each in move.old if each.id not in going]
    reasons, counts = [], []
    for attachment, states in move.seen.health.items():
        kept = min(move.goal, capacity(_healthy(states, move.old)))
        needed = readiness.needed(kept, move.options.min_ready_percent)
        counts.append(left := capacity(_healthy(states, others)))
        if left < needed and not move.has_local_health(attachment):
            unhealthy = [each.id for each in others if states.get(each.id) != "healthy"]
            reasons.append(
                f"{attachment} would be left with {left} of {needed} healthy, because "
                f"these are to stay and are not healthy there: {listed(unhealthy)}."
            )
    return (
        [Wait("Remaining targets are not healthy", reasons, progress=tuple(counts))]
        if reasons
        else []
    )


def await_targets_of_successor(move: Move) -> Actions:
    return await_new_targets(move, move.old) if move.destination else []


def await_targets_in_blue(move: Move) -> Actions:
    """With local health, the pods that serve may all be on the nodes that green keeps."""
    green = move.green.group.staying if move.green and move.new else ()
    reasons = tuple(
        f"The only healthy targets of {attachment} are {listed([e.id for e in serving])}, and the "
        "rollback would detach their group. Cordon their nodes and restart the pods that serve it, "
        f'so that they move to "{move.blue.name}".'
        for attachment, states in move.seen.health.items()
        if digest(attachment) in move.journal.attached
        if (serving := _healthy(states, green)) and not _others(states, {e.id for e in green})
    )
    return [Wait("Blue has no healthy target", reasons, progress=reasons)] if reasons else []


def await_deregistration(move: Move) -> Actions:
    """Auto Scaling drains the group's own attachments as it terminates, but not these."""
    nodes = [node.instance_id for node in move.nodes(move.batch)]
    reasons = tuple(
        f"Still targets of {arn}: {listed(held)}. Its controller should deregister them now that "
        "they are labelled; if it has none, deregister them yourself."
        for arn, states in move.seen.external_health.items()
        if (held := [each for each in nodes if states.get(each, "unused") != "unused"])
    )
    return [Wait("Targets have not gone", reasons, progress=reasons)] if reasons else []


def serves_local_traffic(move: Move, node: Node) -> bool:
    """Such a node must stay in its load balancers until its pods have moved."""
    local = (s for arn, s in _all_health(move).items() if move.has_local_health(arn))
    pods = move.seen.pods.movable_on(node) if move.seen.pods else ()
    # A pod that has only just started counts: the drain may wait for its node to turn healthy.
    return any(states.get(node.instance_id) == "healthy" for states in local) or any(
        not pod.is_stopping and decides_health(move, pod.workload) for pod in pods
    )


def decides_health(move: Move, workload: Workload) -> bool:
    return any(digest(str(workload)) in alike for alike in move.journal.local.values())


def lagging(move: Move, baselines: Mapping[Workload, Baseline]) -> dict[Workload, str]:
    """The workloads whose moved pods a target group with local health does not yet send to."""
    found: dict[Workload, str] = {}
    for arn, states in _all_health(move).items():
        alike = move.journal.local.get(digest(arn), ())
        # A pod may have landed in a third group that is in the same target group.
        nodes = move.seen.nodes or {}
        healthy = {nodes[each].name for each in nodes if states.get(each) == "healthy"}
        behind = {
            workload: unserved
            for workload, before in baselines.items()
            if alike and digest(str(workload)) in alike
            if (unserved := _moved_off(healthy, move.pods_of(workload), before))
        }
        for workload, pods in behind.items():
            reason = (
                f"{workload} runs on {listed({p.node for p in pods})}, not yet healthy in {arn}."
            )
            if len(behind) == len(alike):
                found[workload] = reason
            elif (seconds := _benefit_of_doubt(move, healthy, pods)) > 0:
                found[workload] = f"{reason} Waiting {durations.spell(seconds)} more, in case."
    return found


def _moved_off(healthy: Collection[str], pods: Sequence[Pod], before: Baseline) -> list[Pod]:
    moved = (pod for pod in pods if pod.is_serving and pod.created_at >= before.at)
    return [pod for pod in moved if pod.node not in healthy]


def _benefit_of_doubt(move: Move, healthy: set[str], unserved: Sequence[Pod]) -> float:
    """Several workloads shared the healthy nodes, and the health check may be for another."""
    hosts = {pod.node for pod in move.pods_of(unserved[0].workload) if pod.is_serving}
    if healthy - hosts - {node.name for node in move.nodes(move.batch)}:
        return 0  # A node is healthy without it.
    return max(pod.ready_since for pod in unserved) + HEALTH_SECONDS - move.seen.cluster_time


def _all_health(move: Move) -> dict[str, Mapping[str, str]]:
    return {**move.seen.health, **move.seen.external_health}


def _healthy(states: Mapping[str, str], instances: Sequence[Instance]) -> list[Instance]:
    return [each for each in instances if states.get(each.id) == "healthy"]


def _others(states: Mapping[str, str], going: Collection[str]) -> int:
    return sum(state == "healthy" and each not in going for each, state in states.items())
