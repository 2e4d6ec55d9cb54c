"""The parts of phases that only a move within one group needs: a roll, or a drained scale-in."""

import math
from collections import Counter
from collections.abc import Container, Mapping

from fleetkeel.core import durations
from fleetkeel.core.model import baseline, marks, templates
from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.model.group import Group, Instance, capacity
from fleetkeel.core.model.journal import BoundChange
from fleetkeel.core.moves import (
    group_changes,
    growth,
    node_changes,
    room,
    selection,
    tasks,
    topology,
)
from fleetkeel.core.moves.actions import Actions, AlsoReplace, StartTimer, Wait
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import Options
from fleetkeel.core.problems import warning
from fleetkeel.core.rules import fit
from fleetkeel.core.rules.sizing import Sizes


def to_replace(
    group: Group, aliases: Mapping[str, str], also: Container[str], size: int, options: Options
) -> list[Instance]:
    """The instances that a roll has yet to replace: those out of date, and those in `also`."""
    stale = {each.id for each in templates.out_of_date(group, aliases)}
    due = [each for each in group.staying if each.id in stale or each.id in also]
    due = sorted(
        (e for e in due if not (e.protected and options.protected == "spare")), key=lambda e: e.id
    )
    # As in an instance refresh, a last checkpoint below 100 leaves the rest as they are.
    spared = size - math.ceil(size * max(options.checkpoints, default=100) / 100)
    while due and due[-1].weight <= spared:
        spared -= due.pop().weight
    return due


def keep_aws_from_choosing(move: Move) -> Actions:
    """AWS would end undrained nodes to even out the zones, or if the size ever fell too far.

    With Terminate suspended it cannot replace an instance that has failed, or empty the warm pool,
    so for those it is let.
    """
    group = move.blue.group
    if move.journal.zone_gap and not group.zone_gap():
        return move.blue.record(zone_gap=0)  # If the zones are uneven again, that is our doing.
    if _left_in_warm_pool(move) and group.desired < capacity(group.staying) <= group.max_size:
        # Someone has cut the size, and AWS must have nothing to choose when it empties the pool.
        return group_changes.resize(move.blue, low=capacity(group.staying))
    has_failed = any(not each.healthy for each in group.staying)
    is_replaceable = has_failed and "ReplaceUnhealthy" not in group.suspended
    if (is_replaceable or _left_in_warm_pool(move)) and capacity(group.staying) <= group.desired:
        rebalancing = group_changes.suspend(move.blue, ["AZRebalance"])
        return rebalancing or group_changes.resume(move.blue, only="Terminate")
    return suspend_terminations(move)


def keep_a_node_for_the_pods(move: Move) -> Actions:
    """Someone cut the group to zero as the roll began, and its pods can run nowhere else."""
    if move.goal or room.can_spare(move, move.old):
        return []
    detail = f'"{move.blue.name}" was set to zero, but keeps a node for the pods that it runs.'
    return [*move.blue.record(target=1), warning("More nodes are needed", detail)]


def suspend_terminations(move: Move) -> Actions:
    """Pinning the size could undo a raise that no read shows yet, and AWS would then scale in."""
    return group_changes.suspend(move.blue, ["AZRebalance", "Terminate"])


def empty_warm_pool(move: Move) -> Actions:
    """Its instances are as old as the rest, and one that we terminate might return to it."""
    group, waiting = move.blue.group, _left_in_warm_pool(move)
    reason = f'The warm pool of "{group.name}" still holds {waiting}.'
    wait = Wait("Warm pool is not empty", [reason], progress=waiting, suspect=group)
    return group_changes.empty_warm_pool(move.blue) or ([wait] if waiting else [])


def _left_in_warm_pool(move: Move) -> int:
    return int(move.blue.group.arguments.get("warm_pool_size", 0)) if move.journal.warm_pool else 0


def restore_maximum(move: Move) -> Actions:
    """A scale-in that was killed may have left it pinned."""
    return group_changes.restore_maximum(move.blue)


def reopen_every_node(move: Move) -> Actions:
    return node_changes.patch(move.nodes(move.blue.group.staying), node_changes.reopen)


def spent_surge(move: Move) -> list[Instance]:
    """What must go before another canary can start, unless its pods need the room."""
    if empty := selection.empty_instances(move):
        return empty
    emptiest = selection.emptiest_instances(move)
    return emptiest if room.can_spare(move, emptiest) else []


def leftover_surge(move: Move) -> list[Instance]:
    """What is idle, unless AWS would then end an undrained node to even out the zones."""
    idle, even = selection.idle_instances(move), selection.emptiest_instances(move)
    if baseline.recorded_on(move.nodes(even)):
        return even
    if move.blue.group.zone_gap(without=set(idle)) <= move.blue.group.zone_gap():
        return idle
    return even if room.can_spare(move, even) else []


def hold_at_instances(move: Move) -> Actions:
    """Gives up launches beyond the goal, and keeps an autoscaler from lowering the size."""
    size = _size_of_instances(move)
    desired = size if move.blue.group.desired > size else None
    return _give_up_launches(move) or group_changes.resize(move.blue, low=size, desired=desired)


def pin_to_instances(move: Move) -> Actions:
    return _give_up_launches(move) or group_changes.pin(move.blue, _size_of_instances(move))


def _give_up_launches(move: Move) -> Actions:
    """For as long as it takes to lower the size to what has been launched."""
    if move.blue.group.desired <= _size_of_instances(move):
        return tasks.resume_launches(move)
    return tasks.stop_launches(move) or tasks.await_late_launches(move)


def _size_of_instances(move: Move) -> int:
    group = move.blue.group
    return min(group.max_size, max(move.goal, capacity(group.staying)))


def await_checkpoint(move: Move) -> Actions:
    done, options = move.goal - capacity(move.old), move.options
    reached = [each for each in options.checkpoints if done >= math.ceil(move.goal * each / 100)]
    if not reached or not move.old or move.batch:
        return []
    if (since := move.memory.timers.get(name := f"checkpoint {max(reached)}")) is None:
        return [StartTimer(name)]
    reason = (
        f"At the {max(reached)}% checkpoint, for {durations.spell(options.checkpoint_seconds)}."
    )
    is_over = move.snapshot.now >= since + options.checkpoint_seconds
    return [] if is_over else [Wait(reasons=[reason], progress=move.snapshot.now)]


def even_out_zones(move: Move) -> Actions:
    """Once: replaces the instances that AWS would pick when rebalancing resumes.

    It is also how a pod that is tied to an emptied zone gets a node there.
    """
    group = move.blue.group
    if move.memory.also_replace is not None or move.old:
        return []
    pending = (pod for state in move.owed.values() for pod in state.pending)
    tied = list(filter(topology.keys_kept_apart, pending))
    if not ("AZRebalance" in move.journal.suspended or tied):
        return []
    counts = Counter(dict.fromkeys(group.zones, 0))
    counts.update(each.zone for each in group.staying)
    fewest, larger = divmod(len(group.staying), max(1, len(counts)))
    ranked = enumerate(sorted(counts.values(), reverse=True))
    excess = sum(max(0, count - fewest - (rank < larger)) for rank, count in ranked)
    excess = max(excess, any(_fits_the_next_launch(move, pod) for pod in tied))
    # More than a surge is not our doing: a zone is out of capacity, so AWS cannot rebalance either.
    if not 0 < excess <= max(len(counts), growth.surge(move) or 0):
        return []
    return [AlsoReplace(frozenset(each.id for each in selection.surplus(move, 0)[:excess]))]


def _fits_the_next_launch(move: Move, pod: Pod) -> bool:
    emptiest = topology.emptiest_zones(move.blue.group)
    nodes = (place.node for place in room.launchable(move))
    likely = [node for node in nodes if node.labels[fit.ZONE_LABELS[0]] in emptiest]
    return topology.fits_beside_siblings(move.snapshot, pod, likely)


def settle_size(move: Move) -> Actions:
    """Returns to the goal where the excess is only weights' overshoot, which costs no instance."""
    group = move.blue.group
    smallest = min((each.weight for each in group.staying), default=1)
    # A size above what runs is someone's raise, whose launches AWS may have yet to list.
    is_free = move.goal < group.desired <= capacity(group.staying) < move.goal + smallest
    return group_changes.restore_bounds(move.blue, move.goal) if is_free else []


def take_new_sizes(move: Move, sizes: Sizes) -> Actions:
    """They become the owner's, so that releasing the group is the write that applies them."""
    group = move.blue.group
    low = BoundChange(sizes.min_size, group.min_size, group.min_size)
    high = BoundChange(sizes.max_size, group.max_size, group.max_size)
    return move.blue.record(bounds={"min": low, "max": high})


def restore_bounds_at_goal(move: Move) -> Actions:
    return group_changes.restore_bounds(move.blue, move.goal)


def forget_paid_baselines(move: Move) -> Actions:
    """An earlier run began on nodes that now stay, after a revert or in an abandon."""
    staying = move.nodes(move.new if move.destination else move.old)
    begun = (node for node in staying if marks.DRAINING in node.annotations and not node.cordoned)
    paid = [n for n in begun if not any(move.owed[w].down for w in baseline.recorded_on([n]))]
    return node_changes.patch(paid, node_changes.forget_baselines)
