"""Rules about what we know, and about the capacity that must serve."""

from collections.abc import Iterator

from fleetkeel.core import durations
from fleetkeel.core.moves import growth, selection
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Detach, Displace, Finish, Objection, Opening, Shrink
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.wording import listed


def snapshot_is_fresh(hearing: Hearing, act: Act) -> Iterator[Objection]:
    snapshot = hearing.move.snapshot
    if snapshot.now < snapshot.expires_at:
        return
    if snapshot.cluster_read_at <= snapshot.groups_read_at:
        age = durations.spell(snapshot.now - snapshot.cluster_read_at)
        reason = f"The watches on the cluster have brought no word for {age}."
        yield Objection("Cannot reach Kubernetes", [reason])
    else:
        yield Objection("Reads are too slow", ["What AWS said was out of date before it was used."])


def no_alarm_fires(hearing: Hearing, act: Act) -> Iterator[Objection]:
    if alarms := hearing.move.snapshot.alarms:
        reasons = [f'The CloudWatch alarm "{name}" is firing.' for name in alarms]
        yield Objection("Alarm is firing", reasons)


def destination_serves(hearing: Hearing, act: Act) -> Iterator[Objection]:
    move, leaving = hearing.move, hearing.leaving(act)
    if isinstance(act, Finish):
        needed = act.serving
    elif not move.destination or (isinstance(act, Shrink) and not any(e.is_ready for e in leaving)):
        return
    elif isinstance(act, Detach):
        needed = move.goal
    elif move.journal.step == "canary" and isinstance(act, Opening | Displace):
        needed = min(1, move.goal)  # Pods try the canary while every old node still serves.
    else:
        needed = growth.needed_without(move, leaving)
    if short := growth.shortfall(move, needed):
        yield short


def supplied_nodes_run_their_daemons(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """In a group, such a node does not count as serving."""
    move = hearing.move
    if move.supply and (reasons := move.readiness.daemons):
        yield Objection("New nodes are not ready", reasons, progress=len(move.lacking_daemons))


def aws_has_nothing_to_choose(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """It would end the excess without a drain."""
    group = hearing.move.source.group
    if excess := selection.excess_instances(hearing.move):
        reason = (
            f'"{group.name}" runs more than its size of {group.desired}, so AWS would end '
            f"instances such as {listed([each.id for each in excess])}."
        )
        yield Objection("Group runs more than its size", [reason])
