"""Which faults a runner waits out, and what it says when it stops waiting."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core import durations
from fleetkeel.core.model.cluster import Unreachable
from fleetkeel.core.moves import time_limit
from fleetkeel.core.moves.actions import Paused, Wait
from fleetkeel.core.moves.options import TimeLimit
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine import observe
from fleetkeel.engine.kinds.controls import TurnedAway
from fleetkeel.engine.moves.custody import Unsettled, vanished
from fleetkeel.engine.moves.leases import Outdated
from fleetkeel.engine.moves.performer import Superseded

T = TypeVar("T")

REASONS_SHOWN = 10

AGAIN = Wait(reasons=["AWS or Kubernetes does not show our latest changes."])
"""Go on as soon as a read shows the writes just made."""


class Stalled(Paused):
    """A wait went on too long."""


class Halted(Paused):
    """It stopped between two batches, because a move that ran beside it had stopped."""


def is_stuck(wait: Wait, idle_seconds: float, limit: TimeLimit) -> bool:
    """Whether more time would not have helped, so that the cause should be the title."""
    return bool(wait.reasons) and idle_seconds >= limit.wind_down_seconds


def explain(aws: Region, wait: Wait, idle_seconds: float, reached: TimeLimit | None) -> Problem:
    """`reached` is the time limit, if that is what ends the wait."""
    lines = [time_limit.TIMED_OUT] if reached else []
    lines += [f"Nothing has moved for {durations.spell(idle_seconds)}.", *shortened(wait.reasons)]
    lines += observe.diagnose(aws, wait.suspect).splitlines() if wait.suspect else ()
    is_only_late = reached is not None and not is_stuck(wait, idle_seconds, reached)
    title = time_limit.TITLE if is_only_late else wait.summary
    return Problem(title, "\n".join(dict.fromkeys(lines)))


def shortened(reasons: Sequence[str]) -> tuple[str, ...]:
    more = len(reasons) - REASONS_SHOWN
    return (*reasons[:REASONS_SHOWN], *([f"And {more} more."] if more > 0 else []))


def patiently(attempt: Callable[[], T | Wait]) -> T | Wait:
    """Turns the faults that may pass into a wait."""
    try:
        return attempt()
    except Superseded:
        return AGAIN
    except Outdated:
        return Wait(reasons=["AWS does not show our latest changes yet."])
    except Unsettled as error:
        return Wait("Node group is being updated", error.args)
    except TurnedAway as error:
        return Wait(reasons=[str(error)])
    except Unreachable as error:
        problem = error.problems[0]
    except errors.AWS_ERRORS as error:
        if errors.is_gone(error):
            raise vanished(errors.message(error)) from error
        problem = errors.explain(error)
        if not errors.will_pass(error) and errors.code(error) != "InstanceRefreshInProgress":
            raise Refusal(problem) from error
    return Wait(problem.summary, [problem.detail])
