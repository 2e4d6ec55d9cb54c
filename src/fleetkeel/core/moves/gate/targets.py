"""Rules that keep every target group supplied with healthy targets."""

import math
from collections.abc import Collection, Iterator, Mapping

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import capacity
from fleetkeel.core.model.journal import digest
from fleetkeel.core.moves import traffic
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Detach, Dismiss, Displace, Exclude, Finish, Objection, Shrink
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import STALE_SECONDS
from fleetkeel.core.moves.traffic import healthy, healthy_besides
from fleetkeel.core.rules import readiness
from fleetkeel.core.rules.recovery import HEALTH_SECONDS
from fleetkeel.core.wording import listed

NOT_HEALTHY = "New targets are not healthy"


def external_targets_hold(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Auto Scaling registers new instances in its own attachments, but not in these."""
    move, leaving = hearing.move, hearing.leaving(act)
    if isinstance(act, Shrink) and not move.destination:
        return  # What is left for AWS to end is no node, and nothing is coming in its place.
    going = {each.id for each in leaving}
    for arn, states in move.snapshot.external_health.items():
        had = move.journal.targets.get(digest(arn), 0)
        if move.has_local_health(arn):
            new = move.readiness.serving if move.destination else ()
            if missing := [each.id for each in new if each.id not in states]:
                yield Objection(NOT_HEALTHY, [f"Not registered in {arn}: {listed(missing)}."])
        elif healthy(states, leaving) or (isinstance(act, Finish) and had):
            left, possible = _left(move, states, going)
            if isinstance(act, Finish) and not possible:
                # An autoscaler has emptied the group since, or even the cluster.
                left = healthy_besides(states, going)
                if move.snapshot.cluster and not move.snapshot.nodes:
                    continue
            if left < (needed := max(1, min(had, possible))):
                reason = (
                    f"{arn} would be left with {left} of {needed} healthy targets. It is not "
                    "attached to the group, so its controller, or you, must register the new "
                    "instances there."
                )
                yield Objection(NOT_HEALTHY, [reason], progress=left, timer=NOT_HEALTHY)


def _left(move: Move, states: Mapping[str, str], going: Collection[str]) -> tuple[int, int]:
    """How many healthy targets would remain, and how many could."""
    # Once a rollback has let green go, its nodes are like the rest of the cluster's.
    if move.intent.is_reduction or (move.journal.rolling_back and not move.green):
        going = {*going, *move.ledger.draining_elsewhere}
        left = healthy_besides(states, going)
        return left, left + len(_on_their_way(move, states, going))
    # A move that replaces nodes counts only its own, so it cannot spend another's.
    nodes, own = move.snapshot.nodes, dict.fromkeys((*move.old, *move.readiness.serving))
    others = [each for each in own if each.id not in going]
    if nodes is not None:
        others = [each for each in others if each.is_ready and each.id in nodes]
    return len(healthy(states, others)), len(others)


def _on_their_way(move: Move, states: Mapping[str, str], going: Collection[str]) -> list[str]:
    """Nodes that may have only just joined or reopened. In time they count as not selected."""
    if move.snapshot.now >= move.memory.timers.get(NOT_HEALTHY, math.inf) + HEALTH_SECONDS:
        return []
    return [
        key
        for key, node in (move.snapshot.nodes or {}).items()
        if node.takes_pods and marks.EXCLUDED not in node.labels
        if key not in going and states.get(key) != "healthy"
    ]


def remaining_targets_are_healthy(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """A cut, or a roll that gives back its surge, must not leave only what is not yet healthy."""
    move = hearing.move
    if not move.intent.is_cut:
        return
    going = {each.id for each in hearing.leaving(act)}
    others = [each for each in move.old if each.id not in going]
    for attachment, states in move.snapshot.health.items():
        had = capacity(healthy(states, move.old))
        if isinstance(act, Finish):
            # By now only the journal knows what was healthy beforehand.
            count = move.journal.targets.get(digest(attachment), 0)
            had = sum(sorted(each.weight for each in move.old)[:count])
        kept = min(move.goal, move.source.group.desired, had)
        needed = readiness.needed(kept, move.options.min_ready_percent)
        left = capacity(healthy(states, others))
        if left < needed and not move.has_local_health(attachment):
            unhealthy = [each.id for each in others if states.get(each.id) != "healthy"]
            reason = (
                f"{attachment} would be left with {left} of {needed} healthy, because these are "
                f"to stay and are not healthy there: {listed(unhealthy)}."
            )
            yield Objection("Remaining targets are not healthy", [reason], progress=left)


def others_are_targets_too(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """No target group is worn down batch by batch, only for the last to be refused."""
    move = hearing.move
    if not move.intent.is_drain or move.journal.step == "canary":
        return
    going = {each.id for each in move.source.group.instances} | move.ledger.going_elsewhere
    for arn, states in move.snapshot.all_health.items():
        others = {state for each, state in states.items() if each not in going}
        # With local health a node turns healthy only once it has been given a pod.
        enough = {"healthy", "unhealthy"} if move.has_local_health(arn) else {"healthy"}
        if healthy(states, move.old) and others.isdisjoint(enough):
            reason = (
                f"{arn} has no healthy target but the nodes that are going. Its controller, or "
                "you, must register the nodes that take over."
            )
            yield Objection(NOT_HEALTHY, [reason])


def detaching_costs_no_target(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """With local health, pods that serve may be on the nodes that green keeps in a rollback."""
    assert isinstance(act, Detach)
    move = hearing.move
    kept = move.green.group.staying if move.green and move.new else []
    for attachment in act.identifiers:
        states = move.snapshot.health.get(attachment, {})
        serving = [each.id for each in healthy(states, kept)]
        left = healthy_besides(states, serving)
        had = move.journal.targets.get(digest(attachment), left + len(serving))
        is_local = move.has_local_health(attachment)
        # Blue may have as many healthy nodes as it had, and yet fewer of the pods behind them.
        pods = move.pods_on(healthy(states, kept)) if is_local else ()
        if any(pod.is_serving and traffic.decides_health(move, pod.workload) for pod in pods):
            had = max(had, left + len(serving))
        if serving and left < max(1, had if is_local else 0):
            reason = (
                f"{attachment} would be left with {left} of {had} healthy targets, because the "
                f"rollback detaches the group of {listed(serving)}. Cordon their nodes and restart "
                f'the pods that serve it, so that they move to "{move.blue.name}".'
            )
            yield Objection("Blue has too few healthy targets", [reason], progress=reason)


def moved_pods_get_traffic(hearing: Hearing, act: Act) -> Iterator[Objection]:
    for reason in hearing.lagging.values():
        yield Objection(NOT_HEALTHY, [reason], progress=reason)


def local_node_is_not_needed(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Such a node must stay in its load balancers until its pods get traffic elsewhere."""
    assert isinstance(act, Exclude)
    move, node = hearing.move, act.node
    if not (move.batch_pods or hearing.is_recovering or hearing.lagging):
        return
    # The label takes a node only out of the target groups that a controller fills.
    external = move.snapshot.external_health.keys()
    local = (s for arn, s in move.snapshot.all_health.items() if move.has_local_health(arn))
    # A pod that has only just started counts: the drain may wait for its node to turn healthy.
    if any(states.get(node.instance_id) == "healthy" for states in local) or any(
        traffic.decides_health(move, pod.workload)
        or not external.isdisjoint(hearing.may_decide_health(pod.workload))
        for pod in move.snapshot.pods.movable_on(node)
        if not pod.is_stopping
    ):
        yield Objection()


def nodes_are_deregistered(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Auto Scaling drains the group's own attachments as it terminates, but not the others."""
    move = hearing.move
    nodes = move.nodes(move.batch)
    labelled = [node.instance_id for node in nodes if marks.EXCLUDED in node.labels]
    if len(labelled) < len(nodes):
        yield Objection()
    for arn, states in move.snapshot.external_health.items():
        if held := [each for each in labelled if states.get(each, "unused") != "unused"]:
            reason = (
                f"Still targets of {arn}: {listed(held)}. Its controller should deregister them "
                "now that they are labelled; if it has none, deregister them yourself."
            )
            seconds = traffic.draining_seconds(states, held)
            if seconds:
                reason = f"Draining in {arn}, for up to its deregistration delay: {listed(held)}."
            yield Objection(
                "Targets have not gone", [reason], progress=reason, may_take_seconds=seconds
            )


def pod_targets_have_been_searched(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Until then nothing says which pods must also be healthy targets."""
    move = hearing.move
    is_owed = any(debt.targets for debt in move.snapshot.claims.debts.values())
    if move.snapshot.pod_targets is None and (is_owed or not isinstance(act, Finish)):
        yield Objection()


def pod_targets_are_fresh(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """Each look reads only a few target groups, and the others may lack the newest pods."""
    assert isinstance(act, Displace | Dismiss)
    snapshot = hearing.move.snapshot
    for targets in snapshot.targets_of(act.pod.workload):
        serving = (pod for pod in hearing.move.pods_of(act.pod.workload) if pod.is_serving)
        is_whole = all(pod.uid in targets.states for pod in serving if pod.ip)
        if not is_whole or snapshot.now >= targets.read_at + STALE_SECONDS:
            yield Objection()
