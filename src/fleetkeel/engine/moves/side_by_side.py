"""Runs the moves of several groups at once, each with a runner of its own."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.moves.drain import AtCanary, OnOwnNode
from fleetkeel.core.moves.move import Moved
from fleetkeel.core.moves.options import Options
from fleetkeel.core.moves.time_limit import OutOfTime
from fleetkeel.core.problems import Refusal
from fleetkeel.core.wording import listed
from fleetkeel.engine.moves import own_pod
from fleetkeel.engine.moves.events import Outcome, Report
from fleetkeel.engine.moves.pauses import Halted
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.kube.cluster import Cluster


@dataclass(frozen=True)
class Job:
    """The move of one group, ready to be performed."""

    group: str
    options: Options
    cluster: Cluster | None
    perform: Callable[[Runner], Outcome]


# These pauses say nothing against the other groups' moves.
_ASKED_FOR = (AtCanary, OnOwnNode, OutOfTime)


def run(
    aws: Region,
    jobs: Sequence[Job],
    report: Report,
    runner_name: str | None = None,
    parallel: int | None = None,
) -> list[Outcome]:
    """Once one group stops, the others finish their batch and stop too: the cause may be shared."""
    waiting = deque(jobs)
    finished: dict[str, Outcome] = {}
    stops: dict[str, Refusal] = {}
    failed = threading.Event()
    moved: dict[Workload, Moved] = {}

    def may_begin_another() -> bool:
        """When the time is up, each group still gets a journal, so that `resume` finds it."""
        return not failed.is_set() and all(isinstance(s, OutOfTime) for s in [*stops.values()])

    def work() -> None:
        while may_begin_another() and (job := _next(waiting)):
            runner = Runner(aws, job.options, report, runner_name)
            runner.use(job.cluster)
            runner.is_halted = failed.is_set
            # The pods of the groups that are done may yet fail on their new nodes.
            runner.memory.moved = dict(moved)
            try:
                with errors.explained():
                    finished[job.group] = job.perform(runner)
                moved.update(runner.memory.moved)
            except Refusal as refusal:
                stops[job.group] = refusal
                if not isinstance(refusal, _ASKED_FOR):
                    failed.set()
            except BaseException:
                failed.set()
                raise

    width = min(parallel or len(waiting), len(waiting))
    if width > 1:
        aws.clock.together([work] * width)
    else:
        work()
    outcomes = [finished[job.group] for job in jobs if job.group in finished]
    if not stops:
        return outcomes
    cause = _first_cause(stops, [each.summary for each in outcomes], [j.group for j in waiting])
    for job in jobs if isinstance(cause, OnOwnNode) else ():
        if isinstance(stop := stops.get(job.group), OnOwnNode):
            own_pod.leave(job.cluster, stop.pod)
    raise cause


def _next(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _first_cause(stops: dict[str, Refusal], finished: list[str], not_begun: list[str]) -> Refusal:
    """One refusal for all the groups, with the exit code of the first that did not ask to stop."""
    halted = [name for name, stop in stops.items() if isinstance(stop, Halted)]
    causes = {name: stop for name, stop in stops.items() if name not in halted}
    first = min(causes, key=lambda name: isinstance(causes[name], _ASKED_FOR))
    cause = causes.pop(first)
    alike = [name for name, stop in causes.items() if stop.problems == cause.problems]
    others = {name: stop for name, stop in causes.items() if name not in alike}
    notes = [
        *([f"This is what stopped {listed([first, *alike])}."] if len(stops) > 1 else []),
        *(f"{name} has stopped too. {stop.problems[-1]}" for name, stop in others.items()),
        *([f"Stopped between two batches: {listed(halted)}."] if halted else []),
        *finished,
        *([f"Not begun: {listed(not_begun)}."] if not_begun else []),
    ]
    return cause.adding(*notes)
