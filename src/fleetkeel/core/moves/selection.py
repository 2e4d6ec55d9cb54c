"""Which instances a move takes away, and in what order."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from fleetkeel.core.model import baseline, marks
from fleetkeel.core.model.cluster import Pod, Requirement
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.moves import growth, holds, room, topology
from fleetkeel.core.moves.holds import Turn
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules import fit, readiness


def old_instances(move: Move) -> list[Instance]:
    return move.old


def while_any_is_a_node(move: Move) -> list[Instance]:
    """Once nothing is left to drain, a destroy lets AWS take the rest together."""
    return move.old if move.nodes(move.old) else []


def gained_instances(move: Move) -> list[Instance]:
    """A rollback leaves green the size that it had."""
    return surplus(move, move.intent.source_keeps)


def emptiest_instances(move: Move) -> list[Instance]:
    return surplus(move, move.goal)


def excess_instances(move: Move) -> list[Instance]:
    """What AWS would end, were it not that we have suspended Terminate."""
    source = move.source
    if "Terminate" not in source.group.suspended.intersection(source.entry.suspended):
        return []
    return surplus(move, source.group.desired, lambda each: not each.protected)


def idle_instances(move: Move) -> list[Instance]:
    """What a roll's surge has left over, as far as it can go without an eviction."""

    def is_idle(each: Instance) -> bool:
        return not move.pods_on([each]) and not baseline.recorded_on(move.nodes([each]))

    return surplus(move, move.goal, is_idle)


def empty_instances(move: Move) -> list[Instance]:
    """What is idle, or was drained by an earlier run and has its pods ready elsewhere."""

    def is_empty(each: Instance) -> bool:
        taken = baseline.recorded_on(move.nodes([each]))
        return not move.pods_on([each]) and not any(move.owed[w].down for w in taken)

    return surplus(move, move.goal, is_empty)


def surplus(
    move: Move, keep: int, may_go: Callable[[Instance], bool] = lambda each: True
) -> list[Instance]:
    """The emptiest of the fullest zones: in uneven zones AWS would terminate undrained nodes."""
    group = move.source.group
    if capacity(group.staying) <= keep:
        return []
    heights = Counter(each.zone for each in group.staying)
    protected = set(group.protected_by_hand)
    will_rebalance = "AZRebalance" not in group.suspended - set(move.source.entry.suspended)
    ranked = []
    for rank, each in sorted((_rank(move, each), each) for each in group.staying):
        if each.id not in protected and may_go(each):
            # A roll must keep what is in service, so it gives up first what is still starting.
            first = (each.is_ready and move.journal.kind == "roll",) if will_rebalance else rank[:3]
            ranked.append(((first, -heights[each.zone], rank), each))
            heights[each.zone] -= 1
    spare, chosen = capacity(group.staying) - keep, []
    for _, each in sorted(ranked):
        if each.weight <= spare:
            spare -= each.weight
            chosen.append(each)
    return chosen


def _rank(move: Move, each: Instance) -> tuple[bool, int, Turn, bool, int, str]:
    """First what is begun, then what is starting or broken, then what is least missed."""
    nodes, pods = move.nodes([each]), move.pods_on([each])
    has_node = move.snapshot.nodes is None or any(node.ready for node in nodes)
    is_target = all(
        states.get(each.id) == "healthy"
        for name, states in move.snapshot.health.items()
        if "healthy" in states.values() and not move.has_local_health(name)
    )
    return (
        not any(node.cordoned for node in nodes),
        each.is_ready + (each.is_ready and has_node and is_target),
        holds.turn(move, each),
        each.id in move.snapshot.outdated,
        len(pods),
        each.id,
    )


def next_batch(move: Move, going: Sequence[Instance]) -> list[Instance]:
    return batch_before(move, going, Turn.LAST + 1) or _batch_of(move, going, going)


def batch_before(move: Move, going: Sequence[Instance], turn: int) -> list[Instance]:
    """Of nodes whose turn comes earlier, so that they need not wait. It must need no more room."""
    turns = {each.id: holds.turn(move, each) for each in going}
    for limit in sorted(set(turns.values()))[:-1]:
        batch = _batch_of(move, going, [each for each in going if turns[each.id] <= limit])
        if limit < turn and (move.supply or _has_room(move, going, batch)):
            return batch
    return []


def _has_room(move: Move, going: Sequence[Instance], batch: Sequence[Instance]) -> bool:
    pods = [_in_its_zone(pod, each) for each in batch for pod in room.moving(move, [each.id])]
    return not fit.overflow(pods, room.remaining(move, going))


def _in_its_zone(pod: Pod, instance: Instance) -> Pod:
    here = ((Requirement(fit.ZONE_LABELS[0], "In", (instance.zone,)),),)
    is_tied = topology.is_tied_to_its_zone(pod)
    return replace(pod, affinities=(*pod.affinities, here)) if is_tied else pod


def _batch_of(move: Move, going: Sequence[Instance], chosen: Sequence[Instance]) -> list[Instance]:
    nodes = {node.instance_id: node for node in move.nodes(chosen)}
    # An earlier run's batch is finished first, since its pods may not have recovered.
    begun = [e for e in chosen if e.id in nodes and marks.DRAINING in nodes[e.id].annotations]
    # Instances that have not joined go alone, lest they join and attract pods.
    choice = begun or [each for each in chosen if each.id not in nodes] or chosen
    size = move.options.batch.of(max(move.memory.most_left, capacity(going)))

    def order(each: Instance) -> tuple[object, ...]:
        # While the new nodes are still empty, a pod that tolerates the cordon prefers them.
        return not any(pod.tolerates_cordon for pod in move.pods_on([each])), _rank(move, each)

    in_order: Iterable[Instance] = sorted(choice, key=order)
    if (surge := growth.surge(move)) is not None:
        size = min(size, surge, _up_to_checkpoint(move))
        if move.intent.is_roll and not begun:
            in_order = _across_zones(move, list(in_order), surge)
    batch: list[Instance] = []
    for each in in_order:
        if batch and each.weight > size:
            break
        size -= each.weight
        batch.append(each)
    return _as_far_as_covered(move, batch)


def _across_zones(move: Move, in_order: Sequence[Instance], surge: int) -> Iterator[Instance]:
    """From no zone more than its share of the surge, since AWS launches in the emptiest zone.

    So each zone gets back what it gives. Taking from the zone with the fewest new instances leaves
    the zones even at the end. But pods that are tied to a zone need the one that has new room now.
    """
    new, old = (Counter(each.zone for each in some) for some in (move.readiness.serving, move.old))
    pods = move.pods_on(in_order)
    is_tied = any(pod.has_exclusive_volume or topology.is_tied_to_its_zone(pod) for pod in pods)
    share, given = math.ceil(surge / len(new | old)), Counter[str]()

    def urgency(each: Instance) -> tuple[int, str]:
        zone = each.zone
        if is_tied:
            return new[zone] + 2 * (old[zone] - given[zone]), zone
        return -new[zone] - given[zone], zone

    waiting = list(in_order)
    while waiting:
        fitting = [e for e in waiting if not given[e.zone] or given[e.zone] + e.weight <= share]
        each = max(waiting if is_tied else fitting or waiting, key=urgency)
        if each not in fitting:
            return
        waiting.remove(each)
        given[each.zone] += each.weight
        yield each


def _as_far_as_covered(move: Move, batch: list[Instance]) -> list[Instance]:
    """A surge seldom divides evenly among zones, and one instance is not worth waiting for."""
    needed = readiness.needed(growth.needed_without(move, batch), move.options.min_ready_percent)
    return (
        batch[:-1] if move.destination and move.readiness.capacity < needed and batch[1:] else batch
    )


def _up_to_checkpoint(move: Move) -> int:
    done = move.goal - capacity(move.old)
    stops = (math.ceil(move.goal * percent / 100) for percent in move.options.checkpoints)
    return min((stop - done for stop in stops if stop > done), default=move.goal)
