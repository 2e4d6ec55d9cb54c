"""What a drain will make slow, or make felt, without that being a reason not to begin."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fleetkeel.core import durations
from fleetkeel.core.model.cluster import Budget, Pod
from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves import holds, overlap
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules.eviction import FORCE, why_spent
from fleetkeel.core.wording import listed

_SINGLE = "Single-replica workloads"
_PINNED = "Pods end with their nodes"
_STAYING = "Pods ask to stay"
_NO_DISRUPTION = "Budget allows no disruption"
_USED_UP = "Budget is used up"

# A review sorts the titles in these ways.
OF_DOWNTIME = (_SINGLE, _PINNED)
OF_ENDLESS_WAITS = (_STAYING,)
OF_BUDGETS = (_NO_DISRUPTION, _USED_UP)


def beforehand(move: Move, going: Sequence[Instance]) -> Iterator[Problem]:
    snapshot = move.snapshot
    pods = [pod for pod in move.pods_on(going) if not pod.is_stopping]
    if own := [pod for pod in pods if pod.name == snapshot.own_pod]:
        detail = (
            f"This process runs in {own[0]}, so that pod's node goes last. The move then pauses, "
            "and is finished by running it again from another pod, as a Job does by itself."
        )
        yield warning("The move runs on its own nodes", detail)
    pods = [pod for pod in pods if pod not in own]
    yield from _waited_for(move, pods)
    evicted = [pod for pod in pods if not snapshot.is_at_work(pod)]
    scratch = [pod for pod in evicted if pod.has_local_data and not pod.safe_to_evict]
    if scratch and move.options.consent.local_data:
        detail = f"The emptyDir volumes of {listed(scratch)} go with them."
        yield warning("Local data is lost", detail)
    yield from _down_for_a_while(move, evicted)
    yield from _spent_budgets(move, evicted)
    if pinned := {pod.workload for pod in move.pinned_on(going)}:
        detail = f"These are pinned to one node, so their pods end with it: {listed(pinned)}."
        yield warning(_PINNED, detail)


def _waited_for(move: Move, pods: Sequence[Pod]) -> Iterator[Problem]:
    asking = [pod for pod in pods if move.snapshot.asks_to_stay(pod)]
    endless = [pod for pod in asking if pod.stays_for_ever]
    if working := {pod.uid: pod for pod in pods if move.snapshot.is_at_work(pod)} | {
        pod.uid: pod for pod in asking if not pod.stays_for_ever
    }:
        detail = (
            f"The drain will wait for {listed(working.values())} to finish, and takes other nodes "
            f"first. {FORCE} limits that wait."
        )
        yield warning("Work will be waited for", detail)
    if endless:
        detail = (
            f"{listed(endless)} will never finish, and the drain will wait for as long as they are "
            f"annotated {listed({pod.asks_to_stay for pod in endless})}. Remove the annotation, or "
            f"move them yourself. {FORCE} overrules it."
        )
        yield warning(_STAYING, detail)


def _down_for_a_while(move: Move, pods: Sequence[Pod]) -> Iterator[Problem]:
    reasons = [
        f"{pod.workload} ({reason})"
        for pod in pods
        if pod.workload.kind not in ("Pod", "Job") and pod.ready and pod.is_replica
        if overlap.is_alone(move, pod) and not holds.is_guarded(move, pod)
        if (reason := overlap.why_it_runs_once(move, pod))
    ]
    if reasons:
        lines = "".join(f"\n- {each}" for each in sorted(reasons))
        detail = (
            f"These have one pod that cannot run twice, and will be down while it moves:{lines}"
        )
        yield warning(_SINGLE, detail)


def _spent_budgets(move: Move, pods: Sequence[Pod]) -> Iterator[Problem]:
    spent: dict[Budget, list[Pod]] = defaultdict(list)
    for pod in pods:
        for budget in move.snapshot.budgets.of(pod):
            if not (
                budget.allowed or pod.pending or pod.disowned or overlap.goes_second(move, pod)
            ):
                spent[budget].append(pod)
    for budget, covered in spent.items():
        said = f"The PodDisruptionBudget {budget} {why_spent(budget)}."
        if budget.never_allows or budget.failure:
            detail = (
                f"{said} An operator may move {listed(covered)} once their nodes are cordoned, so "
                "those nodes go last. If none does, the move stops there: relax the budget, or add "
                "replicas."
            )
            yield warning(_NO_DISRUPTION, detail)
        else:
            yield warning(_USED_UP, f"{said} The drain will wait for it.")


def outages(move: Move) -> Iterator[Problem]:
    """How long each workload whose only pod this run evicted was down, once it is back."""
    for workload, since in move.memory.down_since.items():
        pods = (pod for pod in move.pods_of(workload) if pod.uid not in move.memory.evicted)
        if back := [pod.ready_since for pod in pods if pod.is_serving]:
            time = durations.spell(max(1, min(back) - since))
            # The CLIs show only one of the warnings that share a summary.
            yield warning(
                f"{workload} was down", f"It had no ready pod for {time}, while that moved."
            )
