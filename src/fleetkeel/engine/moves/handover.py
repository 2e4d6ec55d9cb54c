"""Hands a group's work to its successor, or to the rest of its cluster, in a Terraform destroy."""

import logging
from collections.abc import Container
from dataclasses import dataclass, replace

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client.region import Region
from fleetkeel.core.clock import Interrupted
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import checks, openings, outline, phases, succession, unfinished
from fleetkeel.core.moves.actions import Wait
from fleetkeel.core.moves.gate.placement import ABOUT_ROOM
from fleetkeel.core.moves.options import TimeLimit, in_an_apply
from fleetkeel.core.problems import Problem, Refusal, has_errors, warning
from fleetkeel.core.rules import lineage, membership, placement
from fleetkeel.engine import clusters
from fleetkeel.engine.apply import refreshes
from fleetkeel.engine.lineages import Lineage
from fleetkeel.engine.moves import origin
from fleetkeel.engine.moves.custody import Overtaken
from fleetkeel.engine.moves.events import Outcome
from fleetkeel.engine.moves.leases import Rival
from fleetkeel.engine.moves.runner import Runner
from fleetkeel.engine.moves.successors import Candidates, Replacement, Search

log = logging.getLogger(__name__)

_UNTOUCHED = "The group was left as it is. Correct this, and apply again."
_ALONE = (
    "The group was left as it is. If this apply creates its successor, apply again: a waiting "
    "destroy can take the turn of that create under Terraform's -parallelism. To replace the "
    "group, set create_before_destroy in its lifecycle block. To end the whole lineage, with no "
    "successor and no drain, set FLEETKEEL_TEARDOWN=1."
)
_NOWHERE = (
    "The group was left as it is. To replace it, set create_before_destroy in its lifecycle block. "
    "To destroy the whole cluster, with no drain, set FLEETKEEL_TEARDOWN=1."
)
_PART_WAY = "The group is partly drained and cannot grow. Apply again to go on, or use a command."


@dataclass(frozen=True)
class Terms:
    """Where a group's work goes. `retire` explains each."""

    candidates: Candidates | None
    replacement: str | None
    drain: str | None
    adds_up: bool
    applied: Container[str] = ()
    own_refresh: str | None = None


def candidates(
    aws: Region, group: Group, lineage: str | None, replacement: str | None, drain: str | None
) -> Candidates | None:
    if lineage:
        return Lineage(aws, lineage, placement.of_group(group, drain))
    return Replacement(aws, replacement) if replacement else None


def retire(
    aws: Region,
    group: Group,
    *,
    lineage: str | None,
    drain: str | None,
    timeout_seconds: float,
    replacement: str | None = None,
    force_after: str | None = None,
    min_ready_percent: float = 100,
    own_refresh: str | None = None,
    is_replaced: bool = False,
    applied: Container[str] = (),
    runner: str | None = None,
) -> list[Problem]:
    """Sets the group to zero, and returns warnings. Its last instances may still be terminating.

    Its successor is a member of its `lineage`, or else the group called `replacement`.
    `own_refresh` is cancelled once nothing stands in the way. A group that `is_replaced` by another
    of the same resource stands for the same fleet, so its size is never added to others'. `applied`
    names the groups that the same apply has finished with, and grows as it goes on.
    """
    options = replace(
        in_an_apply(Policy.of(force_after=force_after)),
        min_ready_percent=min_ready_percent,
        time_limit=TimeLimit(aws.clock.now(), timeout_seconds),
    )
    running = Runner(aws, options, lambda event: log.info("%s", event), runner)
    adds_up = not (is_replaced or group.is_starting)
    members = candidates(aws, group, lineage, replacement, drain)
    terms = Terms(members, replacement, drain or None, adds_up, applied, own_refresh)
    _Handover(running, group, terms).perform()
    return running.memory.warnings


def resume(group: Group, terms: Terms, runner: Runner) -> Outcome:
    """For a command. If it stops, the journal stays for the next, as a shift's does."""
    handover = _Handover(runner, group, terms)
    with runner.holding_leases():
        successor = handover.hand_over()
    to = f"handed over to {successor.label}" if successor else "been emptied"
    advice = f"Apply the Terraform configuration again, to delete {group.label}."
    return Outcome(f"{group.label} has {to}, and is retired.", (advice,))


class _Handover:
    """It holds both groups' leases while it counts on one of them.

    So two members cannot count on each other, and two that hand over to a third do so in turn.
    """

    def __init__(self, runner: Runner, group: Group, terms: Terms) -> None:
        self._runner, self._custody, self._aws = runner, runner.custody, runner.aws
        self._group, self._terms, self._search = group, terms, None
        if terms.candidates:
            self._search = Search(runner.aws, terms.candidates, terms.adds_up, terms.applied)
        self._drain, self._refresh = terms.drain, terms.own_refresh

    def perform(self) -> None:
        """For an apply. If it stops, it undoes what it can."""
        try:
            self.hand_over()
        except Overtaken:
            self._runner.let_go(is_overtaken=True)
            raise
        except Interrupted:
            self._tidy()
            raise
        except Refusal as refusal:
            untouched = _ALONE if isinstance(refusal, succession.NoMember) else _UNTOUCHED
            if not self._search and refusal.problems[0].summary in ABOUT_ROOM:
                untouched = _NOWHERE
            remedy = self._how_to_go_on() if self._is_part_way else untouched
            self._tidy()
            raise refusal.adding(remedy) from refusal

    def _how_to_go_on(self) -> str:
        blue = self._runner.move.blue
        return f"{_PART_WAY} {unfinished.remedy(blue.group, blue.entry)}"

    @property
    def _is_part_way(self) -> bool:
        if not self._custody.sides:
            return False
        move = self._runner.move
        return move.journal.has_reached("empty") and not succession.is_untouched(move)

    def _take_group(self) -> bool | Wait:
        """False if there is nothing to do."""
        group = _not_in_another_move(self._custody.read_again(self._group))
        # Even an empty member must say that it is going, or another might count on it.
        may_be_chosen = self._search and not group.is_retired
        if group.deleting or not (group.staying or group.is_moving or may_be_chosen):
            return False
        if problems := succession.against_handing_over(group):
            raise Refusal(*problems)
        if isinstance(taken := self._custody.leases.take(group), Rival):
            return _busy(group, taken)
        entry = replace(
            openings.handover(_not_in_another_move(taken)),
            replacement=self._terms.replacement or "",
            adds_up=self._terms.adds_up,
        )
        self._runner.enlist_blue(taken, entry, self._drain)
        return True

    def hand_over(self) -> Group | None:
        """Returns the successor, if there was one to hand over to."""
        runner = self._runner
        if not runner.until("open", self._take_group):
            return None
        runner.with_journal_saved(self._rejoin)
        self._connect_if_needed()
        has_instances = bool(runner.move.blue.group.staying)
        if has_instances and (search := self._search) and not runner.move.green:
            search.begin(runner.deadline)
            runner.with_journal_saved(lambda: self._find_successor(search))
        if green := runner.move.green:
            # A drain that came with the successor is meant for this group too.
            if self._drain is None:
                self._drain = membership.drain_for_predecessors(green.group)
            self._connect_if_needed()
        self._note_cluster()
        if has_instances:
            runner.with_journal_saved(self._check_pods)
            runner.until("open", self._end_refresh)
        else:
            runner.note(step="finish")
        *work, closing = phases.HANDOVER if has_instances else phases.HANDOVER_OF_NOTHING
        runner.run(work, outline.handover(runner.move))
        runner.with_journal_saved(self._note_what_is_carried)
        runner.run([closing], {})
        return green.group if green else None

    def _connect_if_needed(self) -> None:
        runner, move = self._runner, self._runner.move
        is_needed = move.blue.group.staying or move.journal.kubernetes
        if self._drain is not None and is_needed and not runner.cluster:
            runner.until("open", self._connect)

    def _note_cluster(self) -> None:
        runner, move = self._runner, self._runner.move
        if move.journal.kubernetes and move.green and not runner.cluster:
            detail = (
                f'An earlier run marked the nodes of "{move.green.name}", and this one has no '
                'cluster. See "Cleaning up by hand" in docs/guides/get-out-of-trouble.md.'
            )
            runner.warn(warning("Nodes stay marked", detail))
        runner.note(kubernetes=runner.cluster is not None, cluster=origin.as_recorded(self._drain))

    def _rejoin(self) -> Wait | None:
        """Takes back the successor that a killed run left marked."""
        blue = self._runner.move.blue
        group = self._aws.groups.read(blue.entry.peer) if blue.entry.peer else None
        if not group or not blue.entry.names(group) or group.deleting:
            return None
        if isinstance(taken := self._custody.leases.take(group), Rival):
            return _busy(group, taken)
        entry = journal.unfinished(taken)
        if entry and entry.role == "green" and entry.names(blue.group):
            self._enlist(taken)
        else:
            self._custody.leases.drop(taken.name)
        return None

    def _find_successor(self, search: Search) -> Wait | None:
        blue = self._runner.move.blue
        target = blue.entry.target
        if isinstance(choice := search.attempt(blue.group, target), Wait):
            return choice
        if isinstance(taken := self._custody.leases.take(choice), Rival):
            return _busy(choice, taken)
        is_going = taken.is_retired or taken.deleting or lineage.is_being_retired(taken)
        if is_going or succession.against_succeeding(blue.group, taken, target):
            self._custody.leases.drop(taken.name)
            return Wait(succession.NO_SUCCESSOR)
        self._enlist(taken)
        self._runner.note(extra=succession.carried(blue.group, taken) if search.adds_up else 0)
        return None

    def _note_what_is_carried(self) -> None:
        """So that the next member to hand over adds its size to this one's."""
        move, search = self._runner.move, self._search
        if not (move.green and search and search.adds_up):
            return
        green, size = move.green.group, move.journal.extra + move.journal.target
        members = search.adding_up_in(green, move.blue.group)
        if mark := succession.carries(move.blue.group, green, size, members):
            self._custody.leases.write(green.name, {marks.CARRIES: mark})
        elif marks.CARRIES in green.tags:
            writes.delete_tags(self._aws, green.name, [marks.CARRIES])

    def _enlist(self, green: Group) -> None:
        blue = self._runner.move.blue
        self._custody.enlist(green, openings.green_entry(green, blue.group, blue.entry))
        self._custody.record(
            blue.name, replace(blue.entry, green_size=green.desired).paired_with(green)
        )

    def _end_refresh(self) -> Wait | None:
        if self._refresh and refreshes.ask_to_end(self._aws, self._group.name, self._refresh):
            return Wait(reasons=[f"Instance refresh {self._refresh} has yet to end."])
        return None

    def _connect(self) -> None:
        try:
            cluster = clusters.connect(self._aws, self._drain or "")
            problems = clusters.missing_permissions(cluster, self._runner.options.consent)
        except Refusal as refusal:
            # Not waited out: at this point it is far more likely a wrong address than a blip.
            problems = list(refusal.problems)
        if problems:
            raise Refusal(*problems)
        self._runner.use(cluster)

    def _check_pods(self) -> None:
        runner, move = self._runner, self._runner.move
        if not (cluster := runner.cluster):
            return
        snapshot = clusters.survey(self._aws, cluster)
        nodes, group = snapshot.nodes or {}, move.blue.group
        if not group.has_any_of(nodes) and group.ready_capacity and not self._is_part_way:
            # A group is often destroyed just because its nodes never joined.
            if not (move.green and move.green.group.has_any_of(nodes)) and not group.is_starting:
                raise Refusal(checks.wrong_cluster(cluster.name, group))
            detail = f'No instance of "{group.name}" had joined {cluster.name}.'
            runner.warn(warning("Nothing to drain", detail))
        problems = clusters.check(cluster, move, snapshot)
        if has_errors(problems):
            raise Refusal(*(each for each in problems if not each.warning))
        for problem in problems:
            runner.warn(problem)

    def _tidy(self) -> None:
        """Frees the successor in any case, and this group too unless its pods have begun to move.

        Whatever cannot be undone now stays in the journal for the next run.
        """
        runner = self._runner
        if self._custody.sides and (runner.cluster or not runner.move.journal.kubernetes):
            runner.tidy([phases.FREE_GREEN] + ([] if self._is_part_way else [phases.FREE_BLUE]))
        runner.let_go()


def _not_in_another_move(group: Group) -> Group:
    if (entry := journal.unfinished(group)) and entry.kind != "destroy":
        raise Refusal(checks.in_another_move(group))
    return group


def _busy(group: Group, rival: Rival) -> Wait:
    return Wait("Another runner is active", [f'Runner {rival.runner} holds "{group.name}".'])
