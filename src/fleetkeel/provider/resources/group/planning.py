"""Answers Terraform's question "what would change?"."""

import logging
from dataclasses import replace

from fleetkeel.aws.autoscaling import reads
from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import declare
from fleetkeel.core.model.situation import Observation, Situation
from fleetkeel.core.plan import (
    adoption,
    creation,
    notices,
    recording,
    replacement,
    replacement_notices,
    updating,
)
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Refusal, has_errors
from fleetkeel.core.rules.sizing import Resize
from fleetkeel.core.schema.group import ARGUMENTS, ATTACHMENTS, CONFIGURABLE, SIZES
from fleetkeel.core.schema.shapes import same_in_state
from fleetkeel.core.values import UNKNOWN, Values, is_known
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.group import draining, lookup, preflight, private, proposal
from fleetkeel.provider.resources.group.private import Approved, Private
from fleetkeel.provider.resources.resource import Result

log = logging.getLogger(__name__)

_OF_INSTANCES = ("Instances will be replaced", "Running instances will be out of date")


def create(context: Context, raw: bytes, config: Values) -> Result:
    wanted = declare(config, context.defaults)
    creation.check(wanted)
    region = wanted.arguments["region"] or context.default_region
    planned = proposal.for_create(wanted, config, region)
    # Terraform plans a replacement's create with the old group's private state. Only here do we
    # learn of a -replace, and only errors from here are shown.
    old, problems = private.decode(raw), []
    last = (old.record or recording.first(wanted)) if old.seen else None
    new = NewGroup.planned(wanted, last)
    if old.seen and last:
        preflight.check_replacement(context, wanted, last, old.seen.group, region)
        # The create is planned again at apply, and then knows nothing of the old group.
        planned |= {"live_capacity": UNKNOWN} if new.size_after(old.seen.group) != new.size else {}
    if isinstance(region, str) and context.can_connect:
        problems = preflight.of_create(context, wanted, region)
        # A warning that Terraform drops must not count as given.
        problems = problems if old.seen else context.run.once(problems)
    # Unless it creates first, Terraform then destroys the old group with what we return here.
    old = replace(old, replaced_by=new)
    return Result(planned, _approving(old, Approved(config)), problems)


def destroy(context: Context, prior: Values, raw: bytes) -> Result:
    stored = lookup.remembered(context, prior, raw)
    record = stored.record
    if record and record.policy.prevent_destroy:
        raise Refusal(replacement.protected(prior["id"], "destroy"))
    if record and not record.declared["region"]:
        context.check_region(prior["id"], lookup.region(prior))
    context.run.planned_destroys.add(prior["id"])
    # Terraform plans a deposed group's destroy again in the apply, which checks it anyway.
    problems = (
        [] if context.run.applied else preflight.of_destroy(context, prior, stored.unplanned())
    )
    kept = private.decode(raw).unplanned().encode() if raw else raw
    return Result(None, kept, context.run.once(problems))


def update(context: Context, prior: Values, raw: bytes, config: Values) -> Result:
    stored = lookup.remembered(context, prior, raw)
    wanted = declare(config, context.defaults)
    if not wanted.arguments["region"]:
        context.check_region(prior["id"], lookup.region(prior))
    was_seen = stored.seen is not None
    seen = stored.seen or lookup.require(context, prior, stored.record, wanted)
    stored = replace(stored, seen=seen)
    # Only a hook shows that ECS drains its own hosts.
    if lookup.interest(stored.record, wanted).hooks or seen.group.hosts_ecs:
        seen = _with_hooks(context, prior, seen)
    if stored.record is None:
        planned = proposal.for_adoption(prior, wanted, config)
        problems = list(adoption.differences(wanted, seen, _identity(prior)))
        return Result(planned, _approving(stored, Approved(config)), problems)
    masked = unchanged(prior, config, stored.record.masked)
    situation = Situation(wanted, stored.record, seen, masked)
    context.run.edits[seen.group.arn] = _edits(situation, prior, config)
    if causes := replacement.causes(situation, _identity(prior)):
        return _replace(context, prior, config, stored, situation, causes)
    situation = lookup.with_default_drain(context, prior, situation)
    change = updating.compare(situation)
    problems = list(notices.review(change))
    if change.settings and situation.wanted.policy.drain:
        problems += draining.undrainable(context.aws(lookup.region(prior)), change)
    problems = [
        replacement_notices.in_place_only(p) if p.summary in _OF_INSTANCES else p for p in problems
    ]
    if (change.rolls or change.drains_resize) and not has_errors(problems):
        drained = draining.review(context.aws(lookup.region(prior)), change, context.run.going)
        drained = context.run.once(drained)
        problems += map(replacement_notices.in_place_only, drained) if change.rolls else drained
    cut = 0
    if isinstance(change.resize, Resize) and not wanted.policy.unknown:
        live = situation.live.desired
        # Terraform plans again as it applies, so our own read may be newer than what it showed.
        shown = live if was_seen else min(live, prior["live_capacity"] or 0)
        cut = max(0, shown - change.sizes_after.desired)
    log.info("%s: plan changes %s", prior["id"], " ".join(sorted(change.scope)) or "nothing")
    planned = proposal.for_update(prior, change, config)
    removals = {name: entries.remove for name, entries in change.entries.items()}
    approved = Approved(config, change.scope, cut, situation.held, removals)
    return Result(planned, _approving(stored, approved), problems)


def _replace(
    context: Context,
    prior: Values,
    config: Values,
    stored: Private,
    situation: Situation,
    causes: list[str],
) -> Result:
    # Under ignore_changes we are shown the old group's sizes. The new one gets the real ones.
    hidden = dict.fromkeys(situation.masked & {*SIZES}, UNKNOWN)
    wanted = replace(situation.wanted, arguments=Arguments(situation.wanted.arguments | hidden))
    last = situation.last
    region = wanted.arguments["region"] or prior["region"]
    checked = preflight.check_replacement(context, wanted, last, situation.live, region)
    planned = proposal.for_create(wanted, config, region)
    old = _with_hooks(context, prior, situation.seen).group
    problems = [
        replacement_notices.replacement(wanted, last, old, NewGroup.planned(wanted, last)),
        *checked,
        *replacement_notices.neighbours(prior, last, old),
        *preflight.orphans(context, wanted, region),
    ]
    return Result(planned, stored.encode(), context.run.once(problems), causes)


def _edits(situation: Situation, prior: Values, config: Values) -> frozenset[str]:
    """Which of the arguments that a successor inherits were edited in this change."""
    names = frozenset(("desired_capacity", *ATTACHMENTS))
    edited = (name for name in names if situation.was_edited(name))
    return frozenset(n for n in edited if not situation.is_frozen(n)) - unchanged(
        prior, config, names
    )


def unchanged(prior: Values, config: Values, names: frozenset[str]) -> frozenset[str]:
    """Those of `names` that are configured just as they are stored, as under ignore_changes."""
    known = (name for name in names if name in CONFIGURABLE)
    return frozenset(n for n in known if same_in_state(ARGUMENTS[n], config[n], prior[n]))


def _identity(prior: Values) -> Values:
    return {**prior, "region": lookup.region(prior)}


def _with_hooks(context: Context, prior: Values, seen: Observation) -> Observation:
    if seen.group.hooks is not None:
        return seen
    return replace(seen, group=reads.with_hooks(context.aws(lookup.region(prior)), seen.group))


def _approving(stored: Private, approved: Approved) -> bytes:
    # What is unknown now is known when Terraform plans again, just before it applies.
    return replace(stored, approved=approved if is_known(approved.config) else None).encode()
