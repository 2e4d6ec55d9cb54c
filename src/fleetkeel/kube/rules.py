"""Which pods may be evicted, and what would stop a drain."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fleetkeel.core.problems import Problem, warning
from fleetkeel.kube.model import SAFE_TO_EVICT, Budget, Pod

NAMES_SHOWN = 5


@dataclass(frozen=True)
class Consent:
    """What the user has agreed to lose."""

    unmanaged: bool = False
    local_data: bool = False
    force_after_seconds: float | None = None


def objection(pod: Pod, consent: Consent) -> str | None:
    """Why we do not even ask to evict a pod."""
    if pod.safe_to_evict or pod.due_to_go_at is not None:
        return None
    if not pod.controller and not consent.unmanaged:
        return "no controller would recreate it (shift evicts it with --evict-unmanaged)"
    if pod.has_local_data and not consent.local_data:
        return "its emptyDir data would be lost (shift evicts it with --delete-emptydir-data)"
    return None


def obstacles(pods: Sequence[Pod], budgets: Sequence[Budget], consent: Consent) -> list[Problem]:
    moving = [pod for pod in pods if not pod.stays and pod.due_to_go_at is None]
    by_reason: dict[str, list[Pod]] = {}
    for pod in moving:
        if reason := objection(pod, consent):
            by_reason.setdefault(reason, []).append(pod)
    remedy = f"Move each yourself, or annotate it {SAFE_TO_EVICT}=true."
    problems = [
        Problem("Pod cannot be moved", f"{listed(found)}: {reason}. {remedy}")
        for reason, found in by_reason.items()
    ]
    # The API server lets pending pods go whatever their budget.
    running = [pod for pod in moving if not pod.pending]
    return problems + _budget_obstacles(running, budgets, consent.force_after_seconds is not None)


def _budget_obstacles(pods: list[Pod], budgets: Sequence[Budget], forcing: bool) -> list[Problem]:
    problems = []
    for budget in budgets:
        if budget.allowed or not (covered := [pod for pod in pods if budget.covers(pod)]):
            continue
        state = f"{budget}, with {budget.healthy} of {budget.expected} pods healthy,"
        if budget.never_allows:
            detail = f"{state} lets none of {listed(covered)} go. Relax it, or add replicas."
            problems.append(Problem("Budget allows no disruption", detail, warning=forcing))
        else:
            detail = f"{state} allows no eviction now. The drain will wait for it."
            problems.append(warning("Budget is used up", detail))
    if doubled := [pod for pod in pods if sum(budget.covers(pod) for budget in budgets) > 1]:
        names = listed([each for each in budgets if any(map(each.covers, doubled))])
        detail = (
            f"Kubernetes evicts no pod that has two budgets: {listed(doubled)}. "
            f"Narrow the selectors of {names}."
        )
        problems.append(Problem("Budgets overlap", detail, warning=forcing))
    return problems


def listed(things: Collection[object]) -> str:
    names = sorted(map(str, things))
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
