"""An EKS managed node group. Its Auto Scaling group is EKS's, so it is never pinned.

A suspended Terminate would keep EKS from deleting it. And new sizes land some time after they are
sent, so a lower maximum could undo a raise of the autoscaler's, and AWS would then pick nodes to
end. Instead the minimum gets out of the way once, and every termination lowers the size, as the
autoscaler's do. Whatever it launches meanwhile is drained like the rest.
"""

from collections.abc import Iterator, Sequence

from fleetkeel.core.model.cluster import Pod, Requirement
from fleetkeel.core.model.group import Group, Instance, capacity
from fleetkeel.core.model.journal import BoundChange, JournalEntry
from fleetkeel.core.moves import group_changes, in_place, room, selection, tasks
from fleetkeel.core.moves.actions import Actions
from fleetkeel.core.moves.drain import Drain
from fleetkeel.core.moves.kinds.kind import Kind
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.traffic import note_targets
from fleetkeel.core.problems import Problem
from fleetkeel.core.wording import listed

LOWEST_MAXIMUM = 1
NODE_LABEL = "eks.amazonaws.com/nodegroup"


def _stop_rebalancing(move: Move) -> Actions:
    return group_changes.suspend(move.source, ["AZRebalance"])


def _fence(move: Move) -> Actions:
    return tasks.hide_source(move) or _stop_rebalancing(move)


def _follow(move: Move) -> Actions:
    side, group = move.source, move.source.group
    if "max" not in side.entry.bounds:
        # This is how a rollback tells that the size is ours to put back.
        unchanged = BoundChange(group.max_size, group.max_size, group.max_size)
        return side.record(bounds={**side.entry.bounds, "max": unchanged})
    if group.min_size > _floor(move):
        return group_changes.resize(side, low=_floor(move))
    return _await_launches(move)


def _floor(move: Move) -> int:
    return move.goal if move.intent.is_cut else move.intent.source_keeps


def _await_launches(move: Move) -> Actions:
    """The rest of the size is given up only if no instance comes of it."""
    group = move.source.group
    if not capacity(group.staying) <= _floor(move) < group.desired:
        return []
    return tasks.await_listing(move, timer=f"launches for a size of {group.desired}")


def _retire(move: Move) -> Actions:
    return (
        group_changes.resize(move.blue, 0, LOWEST_MAXIMUM, 0)
        or tasks.hide_source(move)
        or group_changes.resume(move.blue)
    )


def _late_surplus(move: Move) -> list[Instance]:
    """The autoscaler is free to grow it until it has its new sizes."""
    return selection.emptiest_instances(move) if move.journal.bounds else []


def _end_cut(move: Move) -> Actions:
    waiting = _await_launches(move) if move.journal.bounds else []
    return waiting or in_place.restore_bounds_at_goal(move)


def _advice(group: Group, move: JournalEntry) -> list[str]:
    return [
        f"Remove {group.label} from your configuration. To keep it for a rollback, set its "
        f"min_size and desired_size to 0, and its max_size to {LOWEST_MAXIMUM}.",
        "If self-managed nodes share its role, give them an access entry first: EKS takes the "
        "role out of aws-auth with the last node group that has it.",
    ]


def _against_rolling(group: Group) -> Iterator[Problem]:
    detail = (
        f"EKS decides what {group.label} launches, so its nodes cannot be replaced in place. "
        "Shift to a second node group, or update this one through EKS."
    )
    yield Problem("Group belongs to a managed node group", detail)


def _against_draining(move: Move, going: Sequence[Instance]) -> Iterator[Problem]:
    group = move.source.group
    assert group.node_group is not None
    name = group.node_group.name
    if any(each.node.labels.get(NODE_LABEL) == name for each in room.remaining(move, going)):
        return
    pods = room.moving(move, (each.id for each in going))
    if tied := {pod.workload for pod in pods if _is_tied(pod, name)}:
        detail = (
            f"These run only on nodes with the label {NODE_LABEL}={name}, which no other group "
            f"has: {listed(tied)}. First give both groups a label of your own, and select that."
        )
        yield Problem("Pods select the node group", detail)


def _is_tied(pod: Pod, name: str) -> bool:
    needed = Requirement(NODE_LABEL, "In", (name,))
    return any(all(needed in term for term in affinity) for affinity in pod.affinities)


KIND = Kind(
    divert=tasks.hide_source,
    fence=_fence,
    pin=lambda move: [],
    follow=_follow,
    retire=_retire,
    cut=[_stop_rebalancing, _follow, note_targets, Drain(selection.emptiest_instances)],
    end_cut=[Drain(_late_surplus), _end_cut],
    advice=_advice,
    against_rolling=_against_rolling,
    against_draining=_against_draining,
)
