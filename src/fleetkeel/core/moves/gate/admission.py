"""Asks every rule about every act, and gives permits for those to which none objects.

A rule is a pure function that yields objections. None depends on another having been asked, so
their order decides only which objection is named first, and a new rule can only make moves safer.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fleetkeel.core.moves.actions import Act, Permit
from fleetkeel.core.moves.acts import (
    Cordon,
    Detach,
    Dismiss,
    Disown,
    Evict,
    Exclude,
    Finish,
    Grow,
    Objection,
    PassCanary,
    Recall,
    Reserve,
    ResumeScaleIn,
    Shrink,
    Terminate,
)
from fleetkeel.core.moves.gate import (
    capacity,
    debts,
    evictions,
    overlaps,
    placement,
    targets,
    terminations,
    work,
)
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.moves.move import Move

Check = Callable[[Hearing, Act], Iterator[Objection]]


@dataclass(frozen=True)
class Rule:
    check: Check
    acts: tuple[type[Act], ...]
    is_for_each: bool = False
    """Its answer depends on the pod or node, so it is asked about each act and not each kind."""
    is_costly: bool = False
    """It reads the whole cluster, so it is not asked once another rule has objected."""

    @property
    def name(self) -> str:
        return self.check.__name__


_OPENING = (Reserve, Cordon)
_DISPLACING = (Evict, Disown)
_DRAIN = (*_DISPLACING, Exclude, Terminate)
_TAKING = (*_OPENING, *_DRAIN, Shrink)

RULES = [
    Rule(
        capacity.snapshot_is_fresh,
        (*_TAKING, Detach, Dismiss, Recall, ResumeScaleIn, PassCanary, Finish),
    ),
    Rule(capacity.no_alarm_fires, (*_TAKING, Grow)),
    Rule(capacity.destination_serves, (*_TAKING, Detach, Finish)),
    Rule(capacity.supplied_nodes_run_their_daemons, (*_OPENING, *_DRAIN)),
    Rule(capacity.aws_has_nothing_to_choose, (ResumeScaleIn,)),
    Rule(targets.external_targets_hold, (*_TAKING, Finish)),
    Rule(targets.remaining_targets_are_healthy, (*_OPENING, *_DRAIN, Finish)),
    Rule(targets.others_are_targets_too, _TAKING),
    Rule(targets.detaching_costs_no_target, (Detach,)),
    Rule(targets.pod_targets_have_been_searched, (*_DISPLACING, Dismiss, Terminate, Finish)),
    Rule(debts.no_replacement_is_pending, (*_DISPLACING, Terminate, Finish)),
    Rule(debts.no_replacement_is_refused, (Evict,)),
    Rule(debts.moved_pods_still_serve, (*_OPENING, Finish)),
    Rule(placement.batch_is_reserved, _DRAIN),
    Rule(placement.batch_is_cordoned, _DRAIN),
    Rule(placement.others_have_cordoned, (*_DISPLACING, Exclude)),
    Rule(placement.pods_fit_somewhere, (*_OPENING, PassCanary), is_costly=True),
    Rule(placement.pods_have_room, (*_OPENING, *_DISPLACING), is_costly=True),
    Rule(placement.room_is_not_promised_to_others, (Reserve,), is_costly=True),
    Rule(debts.workloads_have_recovered, (Terminate, Finish)),
    Rule(evictions.user_has_consented, _DISPLACING, is_for_each=True),
    Rule(work.work_has_finished, _DISPLACING, is_for_each=True),
    Rule(work.pod_does_not_ask_to_stay, _DISPLACING, is_for_each=True),
    Rule(work.runner_keeps_its_own_pod, _DISPLACING, is_for_each=True),
    Rule(work.pod_can_be_back_in_time, _DISPLACING, is_for_each=True),
    Rule(evictions.returned_pod_is_left_alone, _DISPLACING, is_for_each=True),
    Rule(evictions.no_ending_node_attracts_it, _DISPLACING, is_for_each=True),
    Rule(targets.pod_targets_are_fresh, (*_DISPLACING, Dismiss), is_for_each=True),
    Rule(overlaps.new_pod_goes_first, (Evict,), is_for_each=True),
    Rule(overlaps.pod_can_run_twice, (Disown,), is_for_each=True),
    Rule(overlaps.replacement_serves, (Dismiss,), is_for_each=True),
    Rule(evictions.critical_pods_go_last, (Evict,), is_for_each=True),
    Rule(evictions.within_allowance, _DISPLACING, is_for_each=True),
    Rule(evictions.earlier_pods_get_traffic, (Evict,), is_for_each=True),
    Rule(evictions.not_the_last_ready_pod, (Evict,), is_for_each=True),
    Rule(evictions.budget_has_room, (Evict,), is_for_each=True),
    Rule(evictions.one_pod_goes_ahead, _DISPLACING, is_for_each=True),
    Rule(evictions.new_pods_are_admitted, (Evict,), is_for_each=True),
    Rule(evictions.lease_has_room, _DISPLACING, is_for_each=True),
    Rule(evictions.recalled_pod_is_not_ready, (Recall,), is_for_each=True),
    Rule(targets.local_node_is_not_needed, (Exclude,), is_for_each=True),
    Rule(terminations.nodes_are_empty, (Terminate, Shrink)),
    Rule(terminations.pinned_pods_have_no_budget, (Reserve, Terminate)),
    Rule(overlaps.no_pod_is_left_disowned, (Finish,)),
    Rule(targets.moved_pods_get_traffic, (Terminate, Detach, Finish)),
    Rule(targets.nodes_are_deregistered, (Terminate,)),
    Rule(terminations.returned_pods_can_be_spared, (Terminate,)),
    Rule(terminations.earlier_batch_has_left, (Terminate,)),
    Rule(terminations.snapshot_shows_the_cordon, (Terminate,)),
]


@dataclass(frozen=True)
class Verdict:
    permits: Sequence[Permit]
    objections: Sequence[Objection]
    """In the order of the rules."""


def admit(move: Move, acts: Sequence[Act]) -> Verdict:
    """Where only some pods may go, those that come first in `acts` do."""
    hearing = Hearing(move)
    by_kind: dict[type[Act], list[Act]] = defaultdict(list)
    for act in acts:
        by_kind[type(act)].append(act)
    raised: dict[Rule, list[Objection]] = {rule: [] for rule in RULES}
    permits = []
    for kind, alike in by_kind.items():
        rules = [rule for rule in RULES if kind in rule.acts]
        if admitted := _admitted(hearing, rules, alike, raised):
            permits.append(Permit(admitted, move.snapshot.expires_at))
    return Verdict(permits, [each for objections in raised.values() for each in objections])


def _admitted(
    hearing: Hearing,
    rules: Sequence[Rule],
    acts: Sequence[Act],
    raised: dict[Rule, list[Objection]],
) -> list[Act]:
    is_refused = False
    for rule in (each for each in rules if not each.is_for_each):
        if not (rule.is_costly and is_refused):
            objections = list(rule.check(hearing, acts[0]))
            raised[rule] += objections
            is_refused |= bool(objections)
    for_each, admitted = [rule for rule in rules if rule.is_for_each], []
    for act in acts:
        for rule in for_each:
            if objections := list(rule.check(hearing, act)):
                raised[rule] += (each for each in objections if each.reasons)
                break
        else:
            if not is_refused:
                hearing.admit(act)
                admitted.append(act)
    return admitted


def foresee(move: Move, act: Act, checks: Sequence[Check]) -> list[Objection]:
    """The first objections of those rules that can be asked before a move has begun."""
    found = (list(check(Hearing(move), act)) for check in checks)
    return next(filter(None, found), [])
