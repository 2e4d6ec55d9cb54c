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


def start_seconds(move: Move, pod: Pod) -> float:
    """How long its replacement is likely to take, judging by the workload's quickest pod.

    A pod shows only when it last turned ready, so a very long time says nothing of its start.
    """
    took = (each.ready_since - each.created_at for each in move.pods_of(pod.workload) if each.ready)
    return min((each for each in took if 0 <= each < UNREADY_SECONDS), default=0)


def allows(move: Move, pod: Pod) -> bool:
    """Whether its replacement can be expected to be ready before the run must pause."""
    left = move.options.time_limit.pauses_at - move.snapshot.now
    if is_winding_down(move):
        return False
    # A pod whose replacement starts first keeps running if the time runs out.
    if left > _SLOWER_THAN_BEFORE * UNREADY_SECONDS or overlap.goes_second(move, pod):
        return True
    return left >= _SLOWER_THAN_BEFORE * start_seconds(move, pod)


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
    seconds = durations.spell(start_seconds(move, pod))
    return (
        f"The pods of {pod.workload} have taken {seconds} to start, so {pod} might not be back in "
        "time. If every run ends here, raise the limit."
    )
