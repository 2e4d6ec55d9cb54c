"""Which pods may be evicted, and what would stop a drain."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fleetkeel.core.model.cluster import SAFE_TO_EVICT, Budget, Budgets, Pod, Pods
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.wording import listed

# A pod this far past its grace period is held by a finalizer or a dead kubelet, not by its work.
LINGER_SECONDS = 60


@dataclass(frozen=True)
class Consent:
    """What the user has agreed to lose."""

    unmanaged: bool = False
    local_data: bool = False
    force_after_seconds: float | None = None


def must_go(pod: Pod, now: float) -> bool:
    """Whether its node must wait for it. `now` is by the API server's clock."""
    return not pod.stays and (pod.due_to_go_at is None or now < pod.due_to_go_at + LINGER_SECONDS)


def objection(pod: Pod, consent: Consent) -> str | None:
    """Why we do not even ask to evict a pod."""
    if pod.safe_to_evict or pod.is_stopping:
        return None
    if pod.workload.kind == "Pod" and not consent.unmanaged:
        return "no controller would recreate it (a command evicts it with --evict-unmanaged)"
    if pod.has_local_data and not consent.local_data:
        return "its emptyDir data would be lost (a command evicts it with --delete-emptydir-data)"
    return None


def obstacles(pods: Sequence[Pod], budgets: Budgets, consent: Consent) -> list[Problem]:
    moving = [pod for pod in pods if not pod.stays and not pod.is_stopping]
    by_reason: dict[str, list[Pod]] = defaultdict(list)
    for pod in moving:
        if reason := objection(pod, consent):
            by_reason[reason].append(pod)
    remedy = f"Move each yourself, or annotate it {SAFE_TO_EVICT}=true."
    problems = [
        Problem("Pod cannot be moved", f"{listed(found)}: {reason}. {remedy}")
        for reason, found in by_reason.items()
    ]
    # The API server lets pending pods go whatever their budget.
    running = [pod for pod in moving if not pod.pending]
    forcing = consent.force_after_seconds is not None
    return [*problems, *_budget_obstacles(running, budgets, forcing)]


def cautions(moving: Sequence[Pod], pods: Pods, consent: Consent) -> Iterator[Problem]:
    """What will make a drain slow, or be felt, without stopping it."""
    if asking := [pod for pod in moving if pod.asks_to_stay]:
        detail = (
            f"The drain will wait for {listed(asking)}, annotated "
            f"{listed({pod.asks_to_stay for pod in asking})}. It goes on when they end or lose the "
            "annotation; a command's --force-after overrules it."
        )
        yield warning("Pods ask to stay", detail)
    scratch = [pod for pod in moving if pod.has_local_data and not pod.safe_to_evict]
    if scratch and consent.local_data:
        yield warning(
            "Local data is lost", f"The emptyDir volumes of {listed(scratch)} go with them."
        )
    workloads = {pod.workload for pod in moving if pod.workload.kind not in ("Pod", "Job")}
    if single := [w for w in workloads if sum(not p.is_stopping for p in pods.by_workload[w]) == 1]:
        detail = f"These have one replica, and will be down while it moves: {listed(single)}."
        yield warning("Single-replica workloads", detail)


def _budget_obstacles(pods: list[Pod], budgets: Budgets, forcing: bool) -> Iterator[Problem]:
    spent: dict[Budget, list[Pod]] = defaultdict(list)
    doubled: dict[str, list[Budget]] = {}
    for pod in pods:
        covering = budgets.of(pod)
        doubled |= {str(pod): covering} if len(covering) > 1 else {}
        for budget in (each for each in covering if not each.allowed):
            spent[budget].append(pod)
    for budget, covered in spent.items():
        name = f"The PodDisruptionBudget {budget}"
        if budget.never_allows:
            detail = (
                f"{name} allows no eviction even though all of its pods are healthy, so "
                f"{listed(covered)} cannot be moved. Relax the budget, or add replicas."
            )
            yield Problem("Budget allows no disruption", detail, warning=forcing)
        else:
            detail = (
                f"{name} allows no eviction now, because only {budget.healthy} of its "
                f"{budget.expected} pods are healthy. The drain will wait for it."
            )
            yield warning("Budget is used up", detail)
    if doubled:
        names = listed({budget for covering in doubled.values() for budget in covering})
        detail = f"Kubernetes evicts no pod that has two budgets: {listed(doubled)}."
        yield Problem("Budgets overlap", f"{detail} Narrow the selectors of {names}.", (), forcing)
