"""Finds, for a plan, what would stop the destroy of a group with a lineage or a drain."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import partial

from fleetkeel.aws import balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal
from fleetkeel.core.model.declaration import Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import checks, openings, succession
from fleetkeel.core.moves.gate.placement import ABOUT_ROOM
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import in_an_apply
from fleetkeel.core.plan import destruction, redaction, replacement_notices
from fleetkeel.core.plan.reductions import Planned, Reduction, has_cut
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.rules import default_drain, lineage, membership, ownership, placement, readiness
from fleetkeel.core.schema.group import ATTACHMENTS
from fleetkeel.engine import clusters
from fleetkeel.engine.lineages import Lineage

OutOfReach = Callable[[Policy, Refusal], Problem]


def of_destroy(
    aws: Region,
    last: Record,
    group: Group,
    draining: Policy,
    planned: Planned,
    *,
    is_replaced: bool,
    destroyed: Container[str] = (),
) -> list[Problem]:
    """`draining` says where and how the nodes are drained, if they are."""
    running, drain = reads.active_refresh(aws, group.name), draining.drain
    hands_over = bool(last.policy.lineage or drain)
    problems = destruction.obstacles(last, group, running, during_move=hands_over)
    if not hands_over:
        return problems
    if (entry := journal.unfinished(group)) and entry.kind != "destroy":
        return [*problems, checks.in_another_move(group)]
    if not group.staying:
        return problems
    if refused := list(checks.against_destroying(group)):
        return refused
    problems = problems or succession.against_handing_over(group)
    if last.policy.lineage and not is_replaced:
        members = Lineage(aws, last.policy.lineage, placement.of_group(group, drain))
        heir = _successor(group, members, destroyed, problems)
        drain = drain or (membership.drain_for_predecessors(heir) if heir else None)
        problems += _handover(aws, last, group, heir, drain) if heir else ()
    elif drain and not is_replaced:
        problems.append(
            warning("The group will be drained", replacement_notices.draining(group, drain))
        )
    if drain:
        has_heir = is_replaced or bool(last.policy.lineage)
        if not has_heir:
            planned[group.name] = Reduction(frozenset(e.id for e in group.staying), is_cut=False)
        problems += of_drain(aws, group, replace(draining, drain=drain), planned, has_heir=has_heir)
    return problems


def of_drain(
    aws: Region,
    group: Group,
    draining: Policy,
    planned: Planned,
    *,
    has_heir: bool,
    out_of_reach: OutOfReach = default_drain.out_of_reach,
) -> list[Problem]:
    check = partial(_cluster_problems, aws, group, draining, planned)
    found = if_accessible(check, draining, out_of_reach)
    # A successor takes the pods that the rest of the cluster has no room for.
    return [each for each in found if not (has_heir and each.summary in ABOUT_ROOM)]


def _successor(
    group: Group, members: Lineage, destroyed: Container[str], problems: list[Problem]
) -> Group | None:
    """Only warns, since the same apply may create or edit the successor."""
    try:
        found = [each for each in members.members() if each.name not in destroyed]
        found = lineage.own_successors(group, found, counts_failed=True) or found
        choice = succession.successor(group, 0, found, may_appear=False)
    except Refusal as refusal:
        reasons = " ".join(each.detail for each in refusal.problems)
    else:
        if isinstance(choice, Group):
            return choice
        reasons = "No other member of its lineage has been created successfully."
    detail = (
        f"{reasons} Unless this apply provides a successor for its capacity of {group.desired}, "
        "the destroy will be refused, and by then Terraform may have removed its attachments."
    )
    problems.append(warning("The destroy needs a successor", detail))
    return None


def _handover(
    aws: Region, last: Record, old: Group, heir: Group, drain: str | None
) -> Iterator[Problem]:
    yield warning(
        "The group will hand over",
        f"{old.name} has a live capacity of {old.desired}. Unless this apply creates a newer "
        f"member, {heir.name}, now at {heir.desired}, takes that over first. "
        f"{replacement_notices.draining(old, drain)}",
    )
    theirs = {key for name, key in ownership.foreign(old, last) if name in ATTACHMENTS}
    attached = {key: kind for key, kind in old.attachments.items() if key in theirs}
    for key, states in balancers.target_health(aws, attached).items():
        before, after = (
            readiness.assess(each, {key: states}, accept_idle=False).capacity
            for each in (old, heir)
        )
        if after < before:
            yield warning(
                "The successor has fewer healthy targets",
                f"In {key}, {old.name} serves with a capacity of {before} and {heir.name} with "
                f"{after}. Terraform removes an attachment resource before this destroy can wait "
                f"for anything, so bring {heir.name} to size, and attach it, before you apply.",
            )


def _cluster_problems(
    aws: Region, group: Group, draining: Policy, planned: Planned
) -> list[Problem]:
    cluster, options = clusters.connect(aws, draining.drain or ""), in_an_apply(draining)
    # Plans are often made with a role that may only read, and a successor may prove the cluster.
    doubts = clusters.missing_permissions(cluster, options.consent)
    if doubts and draining.is_drain_implied:
        raise Refusal(*doubts)
    snapshot = clusters.survey(aws, cluster, with_claims=not doubts)
    if doubts:
        cluster.close()  # It may be unable to watch, so the next group's check must list afresh.
    if group.ready_capacity and not group.has_any_of(snapshot.nodes or ()):
        doubts.append(checks.wrong_cluster(cluster.name, group))
    move = Move(Side(group, openings.handover(group)), options=options)
    problems = clusters.check(cluster, move, clusters.with_planned(snapshot, planned))
    if has_cut(planned, snapshot.nodes or ()):
        # The cut would have been refused, had Terraform planned it after this destroy.
        problems = [replace(p, warning=False) if p.summary in ABOUT_ROOM else p for p in problems]
    return [*problems, *(replace(each, warning=True) for each in doubts)]


def if_accessible(
    check: Callable[[], list[Problem]],
    policy: Policy,
    out_of_reach: OutOfReach = default_drain.out_of_reach,
) -> list[Problem]:
    """A plan that cannot read a cluster which the user has named says so, and goes on."""
    try:
        with errors.explained():
            return [redaction.without_drain(each, policy) for each in check()]
    except Refusal as refusal:
        if policy.is_drain_implied:
            return [out_of_reach(policy, refusal)]
        reason = redaction.without_drain(refusal.problems[0], policy).detail
        detail = f"This plan could not check the drain; the apply will. {reason}"
        return [warning("The cluster was not checked", detail)]
