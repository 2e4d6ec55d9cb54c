"""Ends a run within its time limit, with every evicted pod running again."""

from collections.abc import Sequence

from fleetkeel.core import durations
from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.moves import overlap
from fleetkeel.core.moves.actions import UNREADY_SECONDS, Paused
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem

TITLE = "Time limit reached"
TIMED_OUT = "The time that --time-limit or the policy's timeout allows is nearly up."
# A replacement may have to pull its image, and to wait for the old pod to stop.
_SLOWER_THAN_BEFORE = 1.5


class OutOfTime(Paused):
    """No more pods can be moved in the time that is left."""


def is_winding_down(move: Move) -> bool:
    return move.snapshot.now >= move.options.time_limit.winds_down_at


def allows(move: Move, pod: Pod) -> bool:
    """Whether its replacement can be expected to be ready before the run must pause."""
    limit = move.options.time_limit
    left = limit.pauses_at - move.snapshot.now
    if is_winding_down(move):
        return False
    # A pod's times may be those of a wait for a node, or of a relapse. If they could rule out a
    # whole run, no run would ever get further.
    if left >= limit.seconds / 2:
        return True
    # A pod whose replacement starts first keeps running if the time runs out.
    return overlap.goes_second(move, pod) or left >= _SLOWER_THAN_BEFORE * _start_seconds(move, pod)


def _start_seconds(move: Move, pod: Pod) -> float:
    """Of its workload's quickest pod. A very long time is that of a relapse."""
    took = (each.ready_since - each.created_at for each in move.pods_of(pod.workload) if each.ready)
    return min((each for each in took if 0 <= each < UNREADY_SECONDS), default=0)


def stop_if_reached(move: Move) -> None:
    """A batch that has no pod left to evict is finished first."""
    waiting = [pod for pod in move.batch_pods if pod.is_replica]
    if waiting and not any(allows(move, pod) for pod in waiting):
        raise reached(() if is_winding_down(move) else [_too_slow(move, waiting[0])])
    if not move.batch and is_winding_down(move):
        raise reached()


def reached(reasons: Sequence[str] = ()) -> OutOfTime:
    return OutOfTime(Problem(TITLE, "\n".join([TIMED_OUT, *reasons])))


def _too_slow(move: Move, pod: Pod) -> str:
    seconds = durations.spell(_start_seconds(move, pod))
    return (
        f"The pods of {pod.workload} have taken {seconds} to start, so {pod} is left for the "
        "next run."
    )
