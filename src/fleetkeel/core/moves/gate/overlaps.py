"""Rules that keep a pod which cannot be spared serving until its replacement does."""

from collections.abc import Iterator

from fleetkeel.core.moves import overlap
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Dismiss, Disown, Evict, Objection
from fleetkeel.core.moves.gate import debts
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.wording import listed


def new_pod_goes_first(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Evict)
    if overlap.goes_second(hearing.move, act.pod) and not act.is_forced:
        yield Objection()


def pod_can_run_twice(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Disown)
    is_unread = act.pod.workload not in hearing.move.snapshot.controllers
    if is_unread or overlap.why_it_runs_once(hearing.move, act.pod):
        yield Objection()


def replacement_serves(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Dismiss)
    move, workload = hearing.move, act.pod.workload
    state = move.recovery(workload)
    if act.makes_way and overlap.is_in_the_way(move, act.pod) and workload not in hearing.lagging:
        return
    if any(each.healthy < each.needed for each in state.targets) or workload in hearing.lagging:
        yield Objection()
    elif not overlap.is_replaced(move, act.pod):
        reason = f"Pod {act.pod} is kept until {workload} has its pods ready elsewhere."
        yield debts.not_back(move, debts.NOT_BACK, [] if state.down else [reason])


def no_pod_is_left_disowned(hearing: Hearing, act: Act) -> Iterator[Objection]:
    if pods := overlap.disowned_here(hearing.move):
        reason = f"{listed(pods)} must be evicted, or given back to their ReplicaSets."
        yield Objection("Pods are left over", [reason])
