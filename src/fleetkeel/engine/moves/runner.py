"""Runs phases: look, decide, perform, and wait, until a phase asks for nothing more."""

import logging
import math
import secrets
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from typing import TypeVar

from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core import durations
from fleetkeel.core.clock import Interrupted
from fleetkeel.core.model.cluster import Unreachable
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import STEPS, Step
from fleetkeel.core.moves import actions, evictions, workloads
from fleetkeel.core.moves.actions import Action, Paused, Wait
from fleetkeel.core.moves.move import Memory, Move, Seen
from fleetkeel.core.moves.options import Options
from fleetkeel.core.moves.phases import Phase, decide
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine import observe
from fleetkeel.engine.moves import performer
from fleetkeel.engine.moves.custody import Custody, Overtaken, vanished
from fleetkeel.engine.moves.events import Changed, Progress, Report, Started
from fleetkeel.engine.moves.leases import EXPIRY_SECONDS, Outdated, Rival
from fleetkeel.engine.moves.observer import Observer
from fleetkeel.kube.cluster import Cluster

log = logging.getLogger(__name__)
T = TypeVar("T")

SOON_SECONDS, FASTEST_POLL_SECONDS, SLOWEST_POLL_SECONDS = 0.25, 1.0, 10.0
# Polls slow down as a wait grows long, but add no more than this share to it.
POLL_SHARE = 0.2
REASONS_SHOWN = 10
TIDY_SECONDS = 60
TIDY_TRIES = 20
TIMED_OUT = "The policy's timeout has passed."

AGAIN = Wait(reasons=["AWS or Kubernetes does not show our latest changes."])
"""Go on as soon as a read shows the writes just made."""


class Stalled(Paused):
    """A wait went on too long."""


class Runner:
    def __init__(self, aws: Region, options: Options, report: Report, name: str | None) -> None:
        """`name` tells this runner's leases from others'; by default it is random."""
        self.aws, self.options, self.report = aws, options, report
        self.custody = Custody(aws, name or secrets.token_hex(4))
        self.observer, self.memory = Observer(aws, self.warn), Memory()
        self.deadline = math.inf
        self._seen: Seen | None = None
        """The last look, until a write or a wait outdates it."""
        self._is_outdated, self._may_announce = False, True

    @property
    def move(self) -> Move:
        blue, green, *_ = *self.custody.sides.values(), None
        assert blue is not None
        return Move(blue, green, self._seen or Seen(), self.options, self.memory)

    @property
    def _terminations(self) -> Hashable:
        return "terminations", len(self.memory.terminated_at)

    def use(self, cluster: Cluster | None) -> None:
        self.observer.use(cluster)
        lock = threading.Lock()

        def keep_leases_alive() -> None:
            with lock:  # Calls to the cluster are made side by side.
                self.custody.leases.keep_alive()

        if cluster:
            cluster.api.heartbeat = keep_leases_alive

    @contextmanager
    def holding_leases(self) -> Iterator[None]:
        """Gives them up on every orderly way out, to spare the next run the wait."""
        try:
            yield
        except (Refusal, Interrupted, KeyboardInterrupt):
            self.custody.leases.drop_all()
            raise
        self.custody.leases.drop_all()

    def take(self, known: Group) -> Group:
        """Takes its lease, unless a living runner has it. Returns the group as it then is."""

        def attempt() -> Group | Wait:
            taken = self.custody.leases.take(self.custody.read_again(known))
            if not isinstance(taken, Rival):
                return taken
            if taken.alive:
                detail = f'Runner {taken.runner} is moving "{known.name}". Wait for it, or stop it.'
                raise Refusal(Problem("Another runner is active", detail))
            reason = (
                f'Watching whether runner {taken.runner}, which holds "{known.name}", is alive.'
            )
            return Wait("Another runner is active", [reason])

        return self.until("open", attempt, patience_seconds=3 * EXPIRY_SECONDS)

    def note(self, **changes: object) -> None:
        """Changes the journal of the move as a whole."""
        for record in self.move.blue.record(**changes):
            self.perform(record)

    def run(self, phases: Sequence[Phase], outline: Mapping[Step, str]) -> None:
        """Takes the phases from wherever the journal says that the move has got to."""
        first, announced = self.move.journal.step, None
        for phase in dropwhile(lambda each: STEPS.index(each.step) < STEPS.index(first), phases):
            self.note(step=phase.step)
            if phase.step in outline and phase.step != announced:
                announced = phase.step
                self.report(Started(phase.step, outline[phase.step]))
            try:
                self.complete(phase)
            except Overtaken:
                raise
            except (Refusal, Interrupted, KeyboardInterrupt) as stop:
                if phase.on_stop:
                    self.tidy([phase.stopping(stalled=isinstance(stop, Stalled))])
                raise

    def complete(self, phase: Phase) -> None:
        self._seen, self.memory.most_left = None, 0
        self.until(phase.step, lambda: self._attempt(phase))

    def tidy(self, phases: Sequence[Phase]) -> None:
        """As far as it can in a minute. What it cannot undo stays in the journal."""
        deadline, self.deadline = self.deadline, self.aws.clock.now() + TIDY_SECONDS
        with suppress(Refusal, *errors.AWS_ERRORS):
            # After Ctrl-C the provider's clock refuses to sleep, so each try gets one write on.
            for _ in range(TIDY_TRIES):
                with suppress(Interrupted):
                    for phase in phases:
                        self.complete(phase)
                    break
        self.deadline = deadline

    def announce(self, attempt: Callable[[], Wait | None]) -> None:
        """Repeats an attempt that is no phase, with the journal saved for other runners to see."""

        def after_a_look() -> Wait | None:
            self.custody.look()
            self.custody.save()
            return attempt()

        self.until("open", after_a_look)

    def _attempt(self, phase: Phase) -> Wait | None:
        self.custody.look()
        self._seen = self.observer.look(self.move, phase.step)
        while self.custody.sides:
            move = self.move
            if not (decided := decide(phase, move)):
                return None
            log.info("%s: %s: %s", move.blue.name, phase.step, actions.summary(decided))
            self._is_outdated = False
            if not all(map(self.perform, decided)):
                return AGAIN
            if wait := next((each for each in decided if isinstance(each, Wait)), None):
                self.custody.save()
                return self._counted(wait, phase.capacity_left(move))
            if self._is_outdated:
                return AGAIN
        return None

    def _counted(self, wait: Wait, left: int | None) -> Wait:
        if left is None:
            return wait
        total = self.memory.most_left = max(self.memory.most_left, left)
        progress = (left, self.memory.batch, wait.progress)
        return replace(wait, done=total - left, total=total, progress=progress)

    def perform(self, action: Action) -> bool:
        """Returns whether the actions that follow it still hold."""
        custody, memory = self.custody, self.memory
        match action:
            case Problem():
                self.warn(action)
            case actions.Record(name, entry):
                custody.record(name, entry)
            case actions.Close(name, retire=True):
                custody.retire(name)
            case actions.Close(name):
                custody.unmark(name, action.also_delete)
            case actions.StartTimer(name):
                memory.timers[name] = self.aws.clock.now()
            case actions.StartBatch(instance_ids, left):
                memory.most_left = max(memory.most_left, left)
                memory.batch, memory.first_pods = instance_ids, {}
                memory.ended_with_node, memory.evicted = {}, {}
            case actions.AlsoReplace(instance_ids):
                memory.also_replace, self._is_outdated = instance_ids, True
            case actions.ListAllPods():
                self._seen = self.observer.with_pods(self.move, list_all=True)
            case actions.OnGroup(name):
                if isinstance(action, actions.Terminate):
                    memory.ended_with_node |= evictions.ending_with_nodes(self.move)
                    memory.moved |= workloads.recovered(self.move)
                custody.save()
                custody.leases.before_write(name)
                with custody.expecting(action):
                    done = performer.write(self.aws, custody.sides[name].group, action, memory)
                self._is_outdated = True
                self.report(Changed(name, done))
            case actions.PatchNodes() | actions.Evict() | actions.Announce():
                return self._change_cluster(action)
        return True

    def _change_cluster(
        self, action: actions.PatchNodes | actions.Evict | actions.Announce
    ) -> bool:
        cluster, cache = self.observer.cluster, self.observer.pod_cache
        if not cluster or not cache:
            return True
        if isinstance(action, actions.Announce):
            if self._may_announce:
                send = partial(cluster.announce, reason=action.reason, message=action.message)
                with suppress(Unreachable):  # An Event is a courtesy, not worth a second try.
                    self._may_announce = all(cluster.each(send, action.nodes))
            return True
        self.custody.save()
        self._is_outdated = True
        if isinstance(action, actions.PatchNodes):
            if any(patch.cordon for patch in action.patches):
                cache.outdate()
            return all(cluster.each(cluster.patch, action.patches))
        cache.outdate()
        self.memory.evicted |= workloads.baselines(self.move)
        performer.evict(cluster, action, self.move, self.warn)
        return True

    def warn(self, problem: Problem) -> None:
        if problem not in self.memory.warnings:
            self.memory.warnings.append(problem)
            self.report(problem)

    def until(self, step: Step, attempt: Callable[[], T | Wait], patience_seconds: float = 0) -> T:
        """Repeats an attempt through passing faults. Pauses when it has long made no progress."""
        clock, patience = self.aws.clock, patience_seconds or self.options.patience_seconds
        progress_seen: set[Hashable] = {None, self._terminations}
        progress_at, shown, wait = clock.now(), Progress(step, 0, 0), AGAIN
        waited_at = progress_at

        def next_due(now: float) -> float | None:
            idle = now - progress_at
            end = min(self.deadline, progress_at + min(patience, wait.patience_seconds))
            interval = min(SLOWEST_POLL_SECONDS, max(FASTEST_POLL_SECONDS, idle * POLL_SHARE))
            is_quick = wait is AGAIN and now - waited_at < SLOWEST_POLL_SECONDS
            return min(end, now + (SOON_SECONDS if is_quick else interval)) if now < end else None

        for _ in polling.loop(clock, next_due):
            if not isinstance(result := _patiently(attempt), Wait):
                return result
            # Writes that end a long wait are followed up at once, unless they go on and on.
            waited_at = waited_at if wait is AGAIN else clock.now()
            wait = result
            # If reads lag, a run can go from one termination to the next with no other wait.
            signs = {wait.progress, self._terminations}
            if not signs <= progress_seen:
                progress_seen |= signs
                progress_at = clock.now()
            counted = wait if wait.total else shown
            progress = Progress(step, counted.done, counted.total, _shortened(wait.reasons))
            if progress != shown and wait is not AGAIN:
                self.report(shown := progress)
        lines = [f"Nothing has moved for {durations.spell(clock.now() - progress_at)}."]
        if clock.now() >= self.deadline:
            lines.insert(0, TIMED_OUT)
        lines += _shortened(wait.reasons)
        lines += observe.diagnose(self.aws, wait.suspect).splitlines() if wait.suspect else ()
        raise Stalled(Problem(wait.summary, "\n".join(dict.fromkeys(lines))))


def _shortened(reasons: Sequence[str]) -> tuple[str, ...]:
    more = len(reasons) - REASONS_SHOWN
    return (*reasons[:REASONS_SHOWN], *([f"And {more} more."] if more > 0 else []))


def _patiently(attempt: Callable[[], T | Wait]) -> T | Wait:
    """Turns the faults that may pass into a wait."""
    try:
        return attempt()
    except Outdated:
        return Wait(reasons=["AWS does not show our latest changes yet."])
    except performer.TurnedAway as error:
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
