"""What a move learns of target groups: how many healthy targets each has, and what decides that."""

from collections.abc import Collection, Mapping, Sequence

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.model.group import Instance
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import checks
from fleetkeel.core.moves.actions import Actions, Paused
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules.recovery import HEALTH_SECONDS

# The longest deregistration delay that AWS accepts, and the minutes by which it may overrun one.
DRAINING_SECONDS = 3600 + 300


def note_targets(move: Move) -> Actions:
    """Writes down, before the move can disturb it, what each target group has to keep."""
    targets = _owed(move)
    if len(targets) > len(move.journal.targets):
        peer, external = move.green.group if move.green else None, move.snapshot.external_health
        if problems := checks.room_for_journal(move.blue.group, peer, "blue", external):
            raise Paused(*problems)
    return move.blue.record(targets=targets) or _note_local_health(move) or _unlearn(move)


def _owed(move: Move) -> dict[str, int]:
    targets = dict(move.journal.targets)
    for arn, states in move.snapshot.external_health.items():
        # New instances count only as far as they were there for other work before.
        before = len(move.new) if move.intent.is_roll else move.journal.extra
        count = len(healthy(states, move.old)) + min(before, len(healthy(states, move.new)))
        # Old instances that were still starting at the first look are owed for too.
        least = len(healthy(states, move.old)) if move.destination else 0
        targets[digest(arn)] = max(targets.get(digest(arn), count), least)
    for attachment, states in move.snapshot.health.items():
        if move.intent.is_cut:
            targets.setdefault(digest(attachment), len(healthy(states, move.old)))
        elif move.green is move.destination and _was_shared_and_is_local(move, attachment):
            # What it had before green joined, and so must have when a rollback detaches green.
            targets.setdefault(
                digest(attachment), healthy_besides(states, {e.id for e in move.new})
            )
    return targets


def _was_shared_and_is_local(move: Move, attachment: str) -> bool:
    return digest(attachment) in move.journal.attached and move.has_local_health(attachment)


def _note_local_health(move: Move) -> Actions:
    """With externalTrafficPolicy: Local, the healthy nodes are just those that run one workload."""
    local, nodes = dict(move.journal.local), move.snapshot.nodes or {}
    told = {key: each for claim in move.ledger.others.values() for key, each in claim.local.items()}
    for arn, states in move.snapshot.all_health.items():
        known = local.get(digest(arn), ())
        if known and not _is_unexplained(move, states, known):
            continue
        registered = {nodes[each].name: state for each, state in states.items() if each in nodes}
        passing = {name for name, state in registered.items() if state == "healthy"}
        alike = [] if known else list(told.get(digest(arn), ()))
        if not alike and passing and _fails_for_a_reason(move, states):
            alike = [digest(str(each)) for each in _suspects(move, set(registered), passing)]
        # What a new node has just disproved must not be learnt again from another move.
        if alike := _not_disproved(move, arn, alike):
            local[digest(arn)] = sorted({*known, *alike})
    return move.blue.record(local=local)


def _suspects(move: Move, registered: set[str], passing: set[str]) -> set[Workload]:
    """Those that run on just the passing nodes and, if any does, those that may be about to.

    Health lags behind a pod that has moved, at both ends.
    """
    snapshot, long_ago = move.snapshot, move.snapshot.cluster_time - HEALTH_SECONDS

    def running_on(names: set[str]) -> set[Workload]:
        return {pod.workload for pod in snapshot.pods.by_node.get(min(names, default=""), ())}

    def may_be_about_to(workload: Workload) -> bool:
        failing = (pod for pod in move.pods_of(workload) if pod.node in registered - passing)
        is_new_there = all(pod.ready_since > long_ago for pod in failing if pod.is_serving)
        return is_new_there and undisturbed <= _hosts(move, workload)

    if not (exact := {w for w in running_on(passing) if passing == _hosts(move, w) & registered}):
        return set()
    nodes = (snapshot.nodes or {}).values()
    undisturbed = passing - {node.name for node in nodes if marks.DRAINING in node.annotations}
    moving = move.ledger.baselines.keys() & running_on(undisturbed or passing)
    return exact | set(filter(may_be_about_to, moving))


def _is_unexplained(move: Move, states: Mapping[str, str], alike: Sequence[str]) -> bool:
    """A node has long run all the suspects and still fails, where one of its own kind passes.

    So the health check is for a workload that was itself moving when they were noted.
    """
    long_ago, by_node = move.snapshot.cluster_time - HEALTH_SECONDS, move.snapshot.pods.by_node
    for kind in (each for each in (move.old, move.new) if healthy(states, each)):
        for node in move.nodes(each for each in kind if states.get(each.id) == "unhealthy"):
            pods = (p for p in by_node.get(node.name, ()) if p.ready and p.ready_since < long_ago)
            if {digest(str(pod.workload)) for pod in pods}.issuperset(alike):
                return True
    return False


def _fails_for_a_reason(move: Move, states: Mapping[str, str]) -> bool:
    nodes = move.snapshot.nodes or {}
    failing = {each for each, state in states.items() if state == "unhealthy" and each in nodes}
    return bool(failing and failing - _may_yet_pass(move, states))


def _may_yet_pass(move: Move, states: Mapping[str, str]) -> set[str]:
    """Once a new node has turned healthy, a younger one may only be taking as long as it did."""
    long_ago = move.snapshot.cluster_time - HEALTH_SECONDS
    starting = move.nodes(move.new) if healthy(states, move.new) else ()
    young = (node.instance_id for node in starting if node.ready_since > long_ago)
    return {each for each in young if states.get(each) == "unhealthy"}


def is_in_doubt(move: Move) -> bool:
    """Whether it is too soon to tell a failing node from one that only lacks a Local pod."""
    return any(_may_yet_pass(move, states) for states in move.snapshot.health.values())


def _hosts(move: Move, workload: Workload) -> set[str]:
    return {pod.node for pod in move.pods_of(workload) if pod.is_serving and not pod.is_node_bound}


def _unlearn(move: Move) -> Actions:
    local = dict(move.journal.local)
    for arn in move.snapshot.all_health:
        if alike := local.get(digest(arn)):
            local[digest(arn)] = _not_disproved(move, arn, alike)
    return move.blue.record(local={key: alike for key, alike in local.items() if alike})


def _not_disproved(move: Move, arn: str, alike: Sequence[str]) -> list[str]:
    """A new node that turns healthy without a workload shows that it only shared the old ones."""
    snapshot = move.snapshot
    for node in move.nodes(healthy(snapshot.all_health[arn], move.new)) if alike else ():
        # A node stays healthy for a while after a move has evicted the pod from it.
        is_draining = marks.DRAINING in node.annotations
        if not is_draining and snapshot.shows_why_healthy(arn, node.instance_id):
            pods = snapshot.pods.by_node.get(node.name, ())
            running = {digest(str(pod.workload)) for pod in pods}
            alike = [each for each in alike if each in running]
    return list(alike)


def decides_health(move: Move, workload: Workload) -> bool:
    return any(digest(str(workload)) in alike for alike in move.journal.local.values())


def healthy(states: Mapping[str, str], instances: Sequence[Instance]) -> list[Instance]:
    return [each for each in instances if states.get(each.id) == "healthy"]


def healthy_besides(states: Mapping[str, str], instance_ids: Collection[str]) -> int:
    return sum(state == "healthy" and each not in instance_ids for each, state in states.items())


def draining_seconds(states: Mapping[str, str], instance_ids: Collection[str]) -> float:
    """How long to allow if all of them are draining, which their target group ends by itself."""
    is_draining = (states.get(each, "").endswith("draining") for each in instance_ids)
    return DRAINING_SECONDS if instance_ids and all(is_draining) else 0
