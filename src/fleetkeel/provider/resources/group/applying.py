"""Carries out a create or an update. Once a group exists, every way out returns its state."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import creates, marks
from fleetkeel.core.model.declaration import Declaration, declare
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.moves import unfinished
from fleetkeel.core.plan import creation, recording, resumed_rolls, reweighing, steps, updating
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import orphans
from fleetkeel.core.rules.lineage import Inheritance
from fleetkeel.core.rules.sizing import Allowance
from fleetkeel.core.schema.field import Role
from fleetkeel.core.schema.group import ARGUMENTS, CONFIGURABLE
from fleetkeel.core.values import Values, known
from fleetkeel.engine import lineages, observe
from fleetkeel.engine.apply.executor import Executor
from fleetkeel.engine.observe import Identity
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.group import (
    lookup,
    pairing,
    planning,
    private,
    proposal,
    takeover,
    view,
)
from fleetkeel.provider.resources.group.private import Approved, Private
from fleetkeel.provider.resources.resource import Result, problems_from

MARK_SECONDS = 60


def _approved(stored: Private) -> Approved:
    assert stored.approved is not None, "Terraform plans with known values before it applies"
    return stored.approved


def _run(executor: Executor, plan: Sequence[steps.Step]) -> list[Problem]:
    try:
        executor.run(plan)
    except Exception as error:
        return [*executor.warnings, *problems_from(error)]
    return executor.warnings


def create(context: Context, planned: Values, raw: bytes) -> Result:
    wanted = declare(_approved(private.decode(raw)).config, context.defaults)
    aws = context.aws(planned["region"])
    nonce = secrets.token_hex(8)
    orphan = takeover.claim_orphan(context, aws.name, wanted, nonce)
    age = orphan.seen_at - orphan.created_at if orphan else 0
    token = creates.token(nonce, age + creation.seconds(wanted), orphans.fingerprint(wanted))
    name = orphan.name if orphan else _new_name(context, wanted)
    vacated = pairing.take_vacated(context.run, wanted)
    siblings = context.run.creating
    inheritance = Inheritance(vacated) if vacated else lineages.inheritance(aws, wanted, siblings)
    siblings.add(name)
    plan = creation.plan(wanted, name, token, inheritance)
    executor = Executor(aws, Identity(name, orphan.arn if orphan else None, token), orphan)
    plan = creation.taking_over(plan) if orphan else plan
    problems = _run(executor, plan)
    if not executor.may_exist:
        return Result(None, problems=problems)
    done = executor.done
    if plan[done:] == [steps.FINISH_CREATE]:
        # The group is ready, so this is no reason to taint it. The next plan tries again.
        problems, done = [replace(problem, warning=True) for problem in problems], len(plan)
    record = recording.after_create(wanted, plan, done, token)
    arn = executor.identity.arn or _arn_if_created(aws, executor.identity)
    identity = {"id": name, "name": name, "arn": arn}
    state = {**planned, **identity, "effective_policy": proposal.effective_policy(record.policy)}
    if done < len(plan):
        detail = (
            f"{name} exists and is in the state, tainted: the next apply replaces it. To keep it "
            "instead, run `untaint` on it, and the next apply finishes the job."
        )
        is_unfinished = arn and steps.FINISH_CREATE not in plan[:done]
        # If Terraform was killed, no state will hold the group, and the next create must take it.
        if is_unfinished and context.is_terraform_running:
            _mark_failure(aws, name, token, problems)
        problems.append(warning("The new group is tainted", detail))
    return _finish(context, state, Private(record), problems)


def _mark_failure(aws: Region, name: str, token: str, problems: list[Problem]) -> None:
    """Says that the group is in a state, so no orphan, and that no destroy should wait for it."""
    reason = next(each.summary for each in problems if not each.warning)
    mark = partial(writes.put_mark, aws, name, marks.STARTING, creates.failed(reason))
    with suppress(Exception):  # Nothing may come between a group and its state.
        if not _was_taken(aws, name, token):
            polling.retry(aws.clock, MARK_SECONDS, mark, _will_pass)


def _will_pass(error: Exception) -> bool:
    return errors.will_pass(error) or errors.is_contended(error)


def _was_taken(aws: Region, name: str, token: str) -> bool:
    with suppress(*errors.AWS_ERRORS):
        group = aws.groups.read(name, instances=False)
        return group is not None and creates.was_taken_from(group, token)
    return False


def _arn_if_created(aws: Region, identity: Identity) -> str:
    """A create whose replies were all lost may have made a group that it has never seen."""
    with suppress(Exception):  # Nothing may come between a group and its state.
        group = observe.find(aws, identity)
        return group.arn if group else ""
    return ""


def _new_name(context: Context, wanted: Declaration) -> str:
    """A made-up name has the shape that hashicorp/aws makes, and later finds the prefix by."""
    if name := known(wanted.arguments["name"]):
        return str(name)
    prefix = known(wanted.arguments["name_prefix"])
    stamp = datetime.fromtimestamp(context.clock.now(), UTC).strftime("%Y%m%d%H%M%S%f")[:18]
    return f"{prefix or proposal.DEFAULT_NAME_PREFIX}{stamp}{secrets.token_hex(4)}"


def update(context: Context, prior: Values, planned: Values, raw: bytes, config: Values) -> Result:
    stored = lookup.remembered(context, prior, raw)
    approved = _approved(stored)
    # Where Plan was shown something other than the configuration, ignore_changes is at work.
    masked = frozenset(name for name in CONFIGURABLE if approved.config[name] != config[name])
    if stored.record is None:
        return _adopt(context, planned, stored, config, masked)
    last, wanted = stored.record, declare(approved.config, context.defaults)
    seen = lookup.require(context, prior, last, wanted)
    frozen = planning.unchanged(prior, approved.config, masked)
    situation = Situation(
        wanted, last, seen, frozen, approved.scope, approved.held, approved.removals
    )
    situation = lookup.with_default_drain(context, prior, resumed_rolls.accounted_for(situation))
    allowance = Allowance(approved.shown_cut, wanted.policy.max_scale_in_percent)
    change = updating.compare(situation)
    reweighing.enforce(change)
    plan = updating.order(change, allowance)
    executor = Executor(
        context.aws(lookup.region(prior)),
        Identity(seen.group.name, seen.group.arn),
        seen.group,
        refresh_id=last.refresh.id if last.refresh else None,
    )
    problems = _run(executor, plan)
    if held := sorted(situation.held & approved.scope):
        detail = (
            f"A move of {seen.group.name} began after the plan, so {', '.join(held)} was not "
            "changed. The next plan after it proposes that again."
        )
        problems.append(warning(unfinished.TITLE, detail))
    record = recording.after_update(change, plan, executor.done, executor.started_refresh)
    state = {**planned, "arn": seen.group.arn}
    if executor.done < len(plan):
        unapplied = (*recording.unsettled(plan, executor.done), "effective_policy")
        state |= {name: prior[name] for name in unapplied}
    stored = replace(stored, record=replace(record, masked=masked), approved=None)
    return _finish(context, state, stored, problems)


def _adopt(
    context: Context, planned: Values, stored: Private, config: Values, masked: frozenset[str]
) -> Result:
    # Under ignore_changes the real value is only a baseline, never sent: it keeps the day when
    # that is lifted from looking like an edit.
    real = {name: config[name] for name in masked if ARGUMENTS[name].role is not Role.LOCAL}
    wanted = declare({**_approved(stored).config, **real}, context.defaults)
    record = replace(recording.first(wanted), masked=masked)
    seen = lookup.require(context, planned, record)
    record = lookup.caught_up(record, seen)
    state = proposal.resolved(planned, view.of_unadopted(planned, seen.group, context.defaults))
    return Result(state, Private(record, seen, others=stored.others).encode())


def _finish(context: Context, state: Values, stored: Private, problems: list[Problem]) -> Result:
    """Fills in what the plan did not know. The group exists, so nothing here may lose it."""
    record, actual = stored.record, None
    assert record is not None
    blanked = proposal.resolved(state, None)
    try:
        seen = lookup.require(context, blanked, record)
        record = lookup.caught_up(record, seen)
        stored = replace(stored, record=record, seen=seen)
        actual = {**view.of_adopted(blanked, record, seen, context.defaults), "drift": []}
    except Exception as error:
        cause = str(problems_from(error)[0])
        if isinstance(error, observe.Vanished) and not blanked["arn"]:
            cause = "AWS has not listed it yet."  # It was never seen, so nobody has deleted it.
        detail = f"{cause}\nSome outputs are empty until the next plan reads the group."
        problems = [*problems, warning("The group could not be read back", detail)]
        stored = replace(stored, seen=None)
    return Result(proposal.resolved(state, actual), stored.encode(), problems)
