"""Which pods may be evicted, and what would stop a drain."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fleetkeel.core.model.cluster import SAFE_TO_EVICT, Budget, Pod
from fleetkeel.core.model.cluster_view import Budgets
from fleetkeel.core.problems import Problem
from fleetkeel.core.wording import listed

# A pod this far past its grace period is held by a finalizer or a dead kubelet, not by its work.
LINGER_SECONDS = 60
FORCE = "--force-after, or the policy's force_after,"


@dataclass(frozen=True)
class Consent:
    """What the user has agreed to lose."""

    unmanaged: bool = False
    local_data: bool = False
    force_after_seconds: float | None = None


def must_go(pod: Pod, now: float) -> bool:
    """Whether its node must wait for it. `now` is by the API server's clock."""
    return not pod.is_node_bound and (
        pod.due_to_go_at is None or now < pod.due_to_go_at + LINGER_SECONDS
    )


def objection(pod: Pod, consent: Consent) -> str | None:
    """Why we do not even ask to evict a pod."""
    if pod.safe_to_evict or pod.is_stopping:
        return None
    if pod.workload.kind == "Pod" and not consent.unmanaged:
        return "no controller would recreate it (a command accepts that with --evict-unmanaged)"
    if pod.has_local_data and not consent.local_data:
        return (
            "its emptyDir data would be lost (a command accepts that with --delete-emptydir-data)"
        )
    return None


def obstacles(pods: Sequence[Pod], budgets: Budgets, consent: Consent) -> Iterator[Problem]:
    """For pods that would have to be evicted."""
    by_reason: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        if reason := objection(pod, consent):
            by_reason[reason].append(pod)
    remedy = f"Otherwise move each yourself, or annotate it {SAFE_TO_EVICT}=true."
    for reason, found in by_reason.items():
        yield Problem("Pod cannot be moved", f"{listed(found)}: {reason}. {remedy}")
    # The API server lets pending pods go whatever their budget.
    if doubled := [pod for pod in pods if not pod.pending and len(budgets.of(pod)) > 1]:
        names = listed({budget for pod in doubled for budget in budgets.of(pod)})
        detail = f"Kubernetes evicts no pod that has two budgets: {listed(doubled)}."
        is_forcing = consent.force_after_seconds is not None
        yield Problem(
            "Budgets overlap", f"{detail} Narrow the selectors of {names}.", (), is_forcing
        )


def why_spent(budget: Budget) -> str:
    """Follows the name of a budget that allows no eviction."""
    if budget.failure:
        return f"allows no eviction, because Kubernetes cannot work it out: {budget.failure}"
    return f"allows no eviction, with {budget.healthy} of its {budget.expected} pods healthy"
