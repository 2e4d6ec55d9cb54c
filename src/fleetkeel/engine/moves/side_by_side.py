"""Runs the moves of several groups at once, each with a runner of its own."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.moves.drain import AtCanary, OnOwnNode
from fleetkeel.core.moves.move import Move, Moved
from fleetkeel.core.problems import Refusal
from fleetkeel.core.wording import listed
from fleetkeel.engine.moves.runner import Halted, Runner


def run(
    aws: Region,
    moves: Sequence[Move],
    new_runner: Callable[[], Runner],
    perform: Callable[[Runner, Move], str],
    parallel: int | None = None,
) -> list[str]:
    """Once one group stops, the others finish their batch and stop too: the cause may be shared."""
    waiting = deque(moves)
    finished: dict[str, str] = {}
    stops: dict[str, Refusal] = {}
    failed = threading.Event()
    moved: dict[Workload, Moved] = {}

    def work() -> None:
        while not failed.is_set() and not stops and (move := _next(waiting)):
            runner = new_runner()
            runner.is_halted = failed.is_set
            # The pods of the groups that are done may yet fail on their new nodes.
            runner.memory.moved = dict(moved)
            try:
                with errors.explained():
                    finished[move.blue.name] = perform(runner, move)
                moved.update(runner.memory.moved)
            except Refusal as refusal:
                stops[move.blue.name] = refusal
                if not isinstance(refusal, AtCanary | OnOwnNode):
                    failed.set()
            except BaseException:
                failed.set()
                raise

    width = min(parallel or len(waiting), len(waiting))
    if width > 1:
        aws.clock.together([work] * width)
    else:
        work()
    summaries = [finished[m.blue.name] for m in moves if m.blue.name in finished]
    if stops:
        raise _first_cause(stops, summaries, [each.blue.name for each in waiting])
    return summaries


def _next(waiting: deque[Move]) -> Move | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _first_cause(stops: dict[str, Refusal], finished: list[str], not_begun: list[str]) -> Refusal:
    """One refusal for all the groups, with the exit code of the first that did not ask to stop."""
    halted = [name for name, stop in stops.items() if isinstance(stop, Halted)]
    causes = {name: stop for name, stop in stops.items() if name not in halted}
    first = min(causes, key=lambda name: isinstance(causes[name], AtCanary | OnOwnNode))
    cause = causes.pop(first)
    notes = [
        *([f"This is what stopped {first}."] if len(stops) > 1 else []),
        *(f"{name} has stopped too. {stop.problems[-1]}" for name, stop in causes.items()),
        *([f"Stopped between two batches: {listed(halted)}."] if halted else []),
        *finished,
        *([f"Not begun: {listed(not_begun)}."] if not_begun else []),
    ]
    return cause.adding(*notes)
