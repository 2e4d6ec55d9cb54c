"""Carries out a destroy. After a failure Terraform keeps the state as it was."""

from contextlib import suppress
from dataclasses import replace

from fleetkeel.aws.autoscaling import reads, writes
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import checks
from fleetkeel.core.plan import destruction, refilling, steps
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import lineage
from fleetkeel.core.schema.group import ARGUMENTS
from fleetkeel.core.schema.shapes import with_defaults
from fleetkeel.core.values import Values
from fleetkeel.engine import observe
from fleetkeel.engine.apply import refreshes, removal
from fleetkeel.engine.apply.executor import Executor
from fleetkeel.engine.moves import handover
from fleetkeel.engine.observe import Identity
from fleetkeel.provider.context import Context, is_teardown
from fleetkeel.provider.resources.group import lookup, pairing, private, replacing
from fleetkeel.provider.resources.resource import Result, problems_from


def destroy(context: Context, prior: Values, raw: bytes) -> Result:
    stored = lookup.remembered(context, prior, raw)
    where, identity = lookup.region(prior), lookup.identity(prior, stored.record)
    aws = context.aws(where)
    group = observe.find(aws, identity, instances=True)
    if group is None:
        context.confirm_gone(where, identity)
        return Result(None)
    last = stored.record or Record(Arguments(with_defaults(ARGUMENTS, prior)), Policy.of())
    new = stored.replaced_by
    try:
        new = pairing.new_group(context.run, aws, group, last, new)
        warnings = _destroy(context, aws, group, last, new)
        pairing.note_vacated(context.run, group, new)
        return Result(None, problems=warnings)
    except Exception as error:
        # The next apply destroys a deposed group without the create that has told us of `new`.
        kept = replace(private.decode(raw), replaced_by=new).encode()
        return Result(prior, kept, problems_from(error))


def _destroy(
    context: Context, aws: Region, group: Group, last: Record, new: NewGroup | None
) -> list[Problem]:
    timeout = destruction.timeout_seconds(last)
    identity = Identity(group.name, group.arn)
    executor = Executor(aws, identity, group, deadline=context.clock.now() + timeout)
    warnings = [] if group.deleting else _prepare(context, aws, group, last, new)
    plan = destruction.plan(last, group, timeout)
    first = [step for step in plan if isinstance(step, steps.DeleteWarmPool)]
    executor.run(first)
    is_bound = new and (new.max_scale_in_percent is not None or (new.name and new.room is not None))
    # Ending a refresh or a warm pool takes minutes, in which the autoscaler may grow the group.
    if (
        new
        and is_bound
        and _answers_to_replacement(last)
        and (now := observe.find(aws, identity, instances=True))
    ):
        replacing.check(context, now, new, timeout, is_drained=False)
    executor.run(plan[len(first) :])
    return warnings


def _prepare(
    context: Context, aws: Region, group: Group, last: Record, new: NewGroup | None
) -> list[Problem]:
    policy, timeout = last.policy, destruction.timeout_seconds(last)
    draining = lookup.draining_policy(aws, last, group, new)
    drain = draining.drain
    bound_to = new if _answers_to_replacement(last) else None
    heir = replacing.heir(context, group, bound_to, is_drained=bool(drain)) if bound_to else None
    has_begun = (entry := journal.unfinished(group)) and entry.kind == "destroy"
    hands_over = bool(policy.lineage or drain or heir or has_begun) and not is_teardown()
    is_forced = destruction.is_forced(last, group) and not hands_over
    running = reads.active_refresh(aws, group.name)
    destruction.check(last, group, running, during_move=hands_over or is_teardown())
    if not is_forced:
        removal.check_may_delete(aws, group)
    if bound_to and not heir:
        replacing.check(context, group, bound_to, timeout, is_drained=bool(drain))
    warnings = []
    if hands_over:
        if problems := list(checks.against_destroying(group)):
            raise Refusal(*problems)
        warnings = handover.retire(
            aws,
            group,
            lineage=policy.lineage,
            drain=drain,
            timeout_seconds=timeout,
            replacement=heir,
            force_after=draining.force_after,
            min_ready_percent=max(lineage.ready_percent(policy), new.ready_percent if new else 0),
            own_refresh=running.id if running else None,
            is_replaced=group.name in context.run.planned_destroys,
            applied=context.run.applied,
        )
    elif group.max_size and not is_forced:
        _note_sizes(aws, group)
    if running:
        refreshes.cancel(aws, group.name, steps.CancelRefresh(running.id, timeout))
    return warnings


def _answers_to_replacement(last: Record) -> bool:
    """A lineage's handover has limits of its own."""
    return not (last.policy.lineage or is_teardown())


def _note_sizes(aws: Region, group: Group) -> None:
    """A group with no room for the tag, or a role that may not write it, must not be stuck."""
    with suppress(*errors.AWS_ERRORS):
        writes.put_mark(aws, group.name, marks.EMPTIED, refilling.mark(group))
