"""Runs phases: look, decide, perform, and wait, until a phase asks for nothing more."""

import logging
import secrets
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import dropwhile
from typing import Any, TypeVar

from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core.clock import Interrupted
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import STEPS, JournalEntry, Step
from fleetkeel.core.moves import actions, claiming, journal_copies, time_limit
from fleetkeel.core.moves.actions import Wait
from fleetkeel.core.moves.move import Memory, Move
from fleetkeel.core.moves.options import Options
from fleetkeel.core.moves.phases import Phase, decide
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.moves.time_limit import OutOfTime
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine.moves import cluster_writer, origin, pauses
from fleetkeel.engine.moves.cluster_reader import ClusterReader
from fleetkeel.engine.moves.custody import Custody, Overtaken
from fleetkeel.engine.moves.events import Event, Progress, Report, Started
from fleetkeel.engine.moves.leases import EXPIRY_SECONDS, Rival
from fleetkeel.engine.moves.observer import Observer
from fleetkeel.engine.moves.pauses import AGAIN, Halted, Stalled
from fleetkeel.engine.moves.performer import Performer
from fleetkeel.kube.cluster import Cluster

log = logging.getLogger(__name__)
T = TypeVar("T")

SOON_SECONDS, FASTEST_POLL_SECONDS, SLOWEST_POLL_SECONDS = 0.05, 1.0, 10.0
# Polls slow down as a wait grows long, but add no more than this share to it.
POLL_SHARE = 0.1
# The watched view costs no call, so a batch's last pods are looked for this often.
GLANCE_SECONDS = 0.2
# If reading target groups has taken this long, the groups are read again.
SLOW_LOOK_SECONDS = 4
# Tidying up keeps within the time limit, unless that leaves it less than the shorter of these.
LEAST_TIDY_SECONDS, TIDY_SECONDS = 10, 60
TIDY_TRIES = 20


class Runner:
    def __init__(self, aws: Region, options: Options, report: Report, name: str | None) -> None:
        """`name` tells this runner's leases from others'; by default it is random."""
        self.aws, self.options, self.report = aws, options, report
        self.custody = Custody(aws, name or secrets.token_hex(4))
        self.observer, self.memory = Observer(aws, self._keep_leases_alive), Memory()
        self.cluster: Cluster | None = None
        self.deadline = options.time_limit.pauses_at
        self.is_halted: Callable[[], bool] = lambda: False
        self._reader: ClusterReader | None = None
        self._snapshot = Snapshot()
        self._shared_cluster: Cluster | None = None
        """Without the heartbeat, which refuses to go on once a lease has lapsed."""
        self._claimant = ""
        """The name under which the Lease may hold a claim of ours."""
        self._subject = ""
        """The group that events name until it holds one."""
        self._lease_lock = threading.Lock()

    @property
    def move(self) -> Move:
        blue, green, *_ = *self.custody.sides.values(), None
        assert blue is not None
        return Move(blue, green, self._snapshot, self.options, self.memory)

    @property
    def _terminations(self) -> Hashable:
        return "terminations", len(self.memory.terminated_at)

    def use(self, cluster: Cluster | None) -> None:
        self._shared_cluster = cluster
        self.cluster = cluster.with_heartbeat(self._keep_leases_alive) if cluster else None
        self._reader = ClusterReader(self.cluster) if self.cluster else None

    def _keep_leases_alive(self) -> None:
        with self._lease_lock:  # Calls to the cluster are made side by side.
            self.custody.leases.keep_alive()

    @contextmanager
    def holding_leases(self) -> Iterator[None]:
        """Gives them up on every orderly way out, to spare other runs the wait."""
        try:
            yield
        except (Refusal, Interrupted, KeyboardInterrupt) as stop:
            self.let_go(is_overtaken=isinstance(stop, Overtaken))
            raise
        self.let_go()

    def let_go(self, *, is_overtaken: bool = False) -> None:
        """The claim goes first: once the leases are free, the next runner may make its own."""
        if self._shared_cluster and self._claimant and not is_overtaken:
            cluster_writer.amend_claims(self._shared_cluster, self._withdrawn)
        self.custody.leases.drop_all()

    def _withdrawn(self, claims: Claims) -> Claims:
        if self._claimant in claims.journals and self._claimant in self.custody.sides:
            claims = journal_copies.saved(claims, self.move.sides, self._snapshot.cluster_time)
        return claiming.withdrawn(claims, self._claimant)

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

        self._subject = self._subject or known.name
        return self.until("open", attempt, patience_seconds=3 * EXPIRY_SECONDS)

    def clear_dead_leases(self, group: Group) -> None:
        """A runner that died before its first change, or after its last, leaves only its lease."""
        if self.custody.leases.others(group):
            with self.holding_leases():
                self.take(group)

    def enlist_blue(self, group: Group, entry: JournalEntry, cluster: str | None) -> None:
        """For the group whose entry describes the move, once we have taken its lease."""
        self.custody.enlist(group, origin.noted(self.aws, group, entry, self.options, cluster))

    def note(self, **changes: Any) -> None:
        """Changes the journal of the move as a whole."""
        blue = self.move.blue
        self.custody.record(blue.name, replace(blue.entry, **changes))

    def run(self, phases: Sequence[Phase], outline: Mapping[Step, str]) -> None:
        """Takes the phases from wherever the journal says that the move has got to."""
        first, announced = self.move.journal.step, None
        if first == "open" and self.aws.clock.now() >= self.options.time_limit.winds_down_at:
            # Its turn has come too late. The journal lets the next run find it.
            self.until("open", self.custody.save)
            raise time_limit.reached()
        for phase in dropwhile(lambda each: STEPS.index(each.step) < STEPS.index(first), phases):
            self.note(step=phase.step)
            if phase.step in outline and phase.step != announced:
                announced = phase.step
                self.report(Started(phase.step, outline[phase.step], self.move.blue.name))
            try:
                self._complete_in_time(phase)
            except Overtaken:
                raise
            except (Refusal, Interrupted, KeyboardInterrupt) as stop:
                if phase.on_stop:
                    self.tidy([phase.stopping(stalled=isinstance(stop, Stalled))])
                raise

    def _complete_in_time(self, phase: Phase) -> None:
        try:
            self.complete(phase)
        except OutOfTime:
            self.complete(phase.winding_down())
            raise

    def complete(self, phase: Phase, *, is_tidying: bool = False) -> None:
        self.memory.most_left = 0
        self.until(phase.step, lambda: self._attempt(phase, is_tidying))

    def tidy(self, phases: Sequence[Phase]) -> None:
        """As far as it can in a minute. What it cannot undo stays in the journal."""
        now = self.aws.clock.now()
        seconds = min(TIDY_SECONDS, max(LEAST_TIDY_SECONDS, self.options.time_limit.ends_at - now))
        deadline, self.deadline = self.deadline, now + seconds
        with suppress(Refusal, *errors.AWS_ERRORS):
            # After Ctrl-C the provider's clock refuses to sleep, so each try gets one write on.
            for _ in range(TIDY_TRIES):
                with suppress(Interrupted):
                    for phase in phases:
                        self.complete(phase, is_tidying=True)
                    break
        self.deadline = deadline

    def with_journal_saved(self, attempt: Callable[[], Wait | None]) -> None:
        """Repeats an attempt that is no phase, with the journal saved for other runners to see."""

        def after_a_look() -> Wait | None:
            self.custody.look()
            self.custody.save()
            return attempt()

        self.until("open", after_a_look)

    def _look(self, step: Step, is_tidying: bool) -> Move:
        """The cluster is read last, since reads of AWS may have to wait for their quota."""
        clock = self.aws.clock
        self.custody.look()
        if not is_tidying:  # Pods and nodes are put right whatever the groups are doing.
            self.custody.require_settled(self.custody.sides)
        read_at = clock.now()
        snapshot = self.observer.look(self.move, step)
        if clock.now() - read_at > SLOW_LOOK_SECONDS:
            self.custody.look()
            read_at = clock.now()
        self._snapshot = replace(snapshot, now=clock.now(), groups_read_at=read_at)
        move = self._reader.read(self.move, clock.now) if self._reader else self.move
        self._snapshot = move.snapshot
        return move

    def _attempt(self, phase: Phase, is_tidying: bool) -> Wait | None:
        move = self._look(phase.step, is_tidying)
        while True:
            self._claimant = move.blue.name
            if not is_tidying and self.is_halted() and _is_between_batches(move):
                raise Halted(Problem("Stopped with another group", f"{move.blue.name} has paused."))
            if not (decided := decide(phase, move)):
                return None
            log.info("%s: %s: %s", move.blue.name, phase.step, actions.summary(decided))
            performer = Performer(self.aws, self.cluster, self.custody, move, self._tell)
            for action in decided:
                performer.perform(action)
            self._snapshot = performer.move.snapshot
            if wait := next((each for each in decided if isinstance(each, Wait)), None):
                self.custody.save()
                return self._counted(wait, phase.capacity_left(move))
            if performer.has_written:
                return AGAIN
            if not self.custody.sides:
                return None
            move = self.move

    def _unless_drained(self, due: float) -> float:
        """When to look next: as soon as the batch's last pod has stopped, if that is earlier."""
        clock, cluster = self.aws.clock, self._shared_cluster
        if not (cluster and self.custody.sides and (pods := self.move.batch_pods)):
            return due
        hosts, uids = {pod.node for pod in pods}, {pod.uid for pod in pods}
        with suppress(Refusal):  # The look will say what is wrong.
            while all(pod.is_stopping for pod in pods) and clock.now() + GLANCE_SECONDS < due:
                clock.sleep(GLANCE_SECONDS)
                by_node = cluster.view().pods.by_node
                if not any(pod.uid in uids for host in hosts for pod in by_node.get(host, ())):
                    return clock.now()
        return due

    def _counted(self, wait: Wait, left: int | None) -> Wait:
        if left is None:
            return wait
        total = self.memory.most_left = max(self.memory.most_left, left)
        progress = (left, self.memory.batch, wait.progress)
        return replace(wait, done=total - left, total=total, progress=progress)

    def _tell(self, event: Event) -> None:
        if isinstance(event, Problem):
            self.warn(event)
        else:
            self.report(event)

    def warn(self, problem: Problem) -> None:
        if problem not in self.memory.warnings:
            self.memory.warnings.append(problem)
            self.report(problem)

    def until(self, step: Step, attempt: Callable[[], T | Wait], patience_seconds: float = 0) -> T:
        """Repeats an attempt through passing faults. Pauses when it has long made no progress."""
        clock, patience = self.aws.clock, patience_seconds or self.options.patience
        progress_seen: set[Hashable] = {None, self._terminations}
        progress_at, shown, wait = clock.now(), Progress(step, 0, 0), AGAIN
        waited_at = excused_at = progress_at
        limit = self.options.time_limit

        def next_due(now: float) -> float | None:
            idle = now - progress_at
            # What follows a long wait that was in order gets its own share of patience.
            end = max(progress_at, excused_at) + min(patience, wait.patience_seconds)
            if wait.may_take_seconds:
                end = progress_at + max(patience, wait.may_take_seconds)
            end = min(self.deadline, end)
            interval = min(SLOWEST_POLL_SECONDS, max(FASTEST_POLL_SECONDS, idle * POLL_SHARE))
            is_quick = wait is AGAIN and now - waited_at < SLOWEST_POLL_SECONDS
            if now >= end:
                return None
            return (
                now + SOON_SECONDS if is_quick else self._unless_drained(min(end, now + interval))
            )

        for _ in polling.loop(clock, next_due):
            try:
                result = pauses.patiently(attempt)
            except OutOfTime as stop:
                if pauses.is_stuck(wait, idle := clock.now() - progress_at, limit):
                    raise OutOfTime(pauses.explain(self.aws, wait, idle, limit)) from stop
                raise
            if not isinstance(result, Wait):
                return result
            # Writes that end a long wait are followed up at once, unless they go on and on.
            waited_at = waited_at if wait is AGAIN else clock.now()
            excused_at = clock.now() if wait.may_take_seconds else excused_at
            wait = result
            # If reads lag, a run can go from one termination to the next with no other wait.
            signs = {wait.progress, self._terminations}
            if not signs <= progress_seen:
                progress_seen |= signs
                progress_at = clock.now()
            counted = wait if wait.total else shown
            reasons, group = (
                pauses.shortened(wait.reasons),
                next(iter(self.custody.sides), self._subject),
            )
            progress = Progress(step, counted.done, counted.total, reasons, group)
            if progress != shown and wait is not AGAIN:
                self.report(shown := progress)
        reached = limit if clock.now() >= self.deadline else None
        raise Stalled(pauses.explain(self.aws, wait, clock.now() - progress_at, reached))


def _is_between_batches(move: Move) -> bool:
    return not move.journal.has_reached("finish") and bool(move.old) and not move.batch
