"""From a stored state to the group in AWS."""

from dataclasses import replace

from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import creates
from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import Declaration, Record, declare
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.model.situation import Observation, Situation
from fleetkeel.core.plan import destruction, redaction, updating
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.rules import default_drain, ownership
from fleetkeel.core.schema.group import COLLECTIONS, CONFIGURABLE, HOOKS
from fleetkeel.core.values import Value, Values
from fleetkeel.engine import observe
from fleetkeel.engine.observe import Identity, Interest
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.group import private
from fleetkeel.provider.resources.group.private import Private


def remembered(context: Context, state: Values, raw: bytes) -> Private:
    stored = private.decode(raw)
    if not state["effective_policy"]:
        return replace(stored, record=None)
    # Terraform replaces a tainted group without its private state, and a failure then stores that.
    return stored if stored.record else replace(stored, record=_rebuilt(context, state))


def _rebuilt(context: Context, state: Values) -> Record:
    """State lists other people's attachments too, so this record claims no entry as ours."""
    declared = {name: None if name in COLLECTIONS else state[name] for name in CONFIGURABLE}
    declared[HOOKS] = state[HOOKS]
    configured = declare(state, context.defaults).policy
    policy = redaction.restored(state["effective_policy"], configured)
    return Record(Arguments(declared), replace(policy, **_no_longer_set(policy)))


def _no_longer_set(policy: Policy) -> dict[str, Value]:
    """Hidden settings that came from the provider's block, and have since been removed there."""
    return {name: None for name, value in policy.settings().items() if value == redaction.HIDDEN}


def region(state: Values) -> str:
    # hashicorp/aws 5 stores no region.
    return str(state["arn"].split(":")[3] if state["arn"] else state["region"])


def identity(state: Values, record: Record | None) -> Identity:
    return Identity(state["id"], state["arn"] or None, record.create_token if record else None)


def interest(record: Record | None, wanted: Declaration | None = None) -> Interest:
    sides = [(record.declared, record.policy)] if record else []
    sides += [(wanted.arguments, wanted.policy)] if wanted else []
    return Interest(
        hooks=bool(record and record.owned.get(HOOKS))
        or any(arguments[HOOKS] or HOOKS in policy.exclusive for arguments, policy in sides),
        refresh_id=record.refresh.id if record and record.refresh else None,
        template_versions=any(arguments["instance_refresh"] for arguments, _ in sides),
        images=lambda tags: any(_is_rolled(*side, tags) for side in sides),
    )


def _is_rolled(arguments: Arguments, policy: Policy, live_tags: Values) -> bool:
    tags = {key: tag["value"] for key, tag in ownership.entries("tag", arguments["tag"]).items()}
    hooks = ownership.entries(HOOKS, arguments[HOOKS]).values()
    is_drained = default_drain.applied(policy, {**live_tags, **tags}, hooks).drains("refresh")
    return is_drained and bool(arguments["instance_refresh"])


def with_default_drain(context: Context, state: Values, situation: Situation) -> Situation:
    """Other resources' hooks cost a call, so they are read only for a change that may end nodes."""
    implied, group = default_drain.in_an_update(situation), situation.seen.group
    if not implied.wanted.policy.is_drain_implied:
        return situation
    change = updating.compare(implied)
    if not (change.refresh or change.drains_resize or change.settings):
        return implied
    hooks = reads.with_hooks(context.aws(region(state)), group).hooks
    return default_drain.in_an_update(situation, hooks or ())


def draining_policy(aws: Region, last: Record, old: Group, new: NewGroup | None) -> Policy:
    old = reads.with_hooks(aws, old) if destruction.may_be_left_to_a_hook(last, old) else old
    return destruction.draining_policy(last, old, new)


def require(
    context: Context, state: Values, record: Record | None, wanted: Declaration | None = None
) -> Observation:
    where, who = region(state), identity(state, record)
    seen = observe.observe(context.aws(where), who, interest(record, wanted))
    if seen is None:
        context.confirm_gone(where, who)
    if seen is None or seen.group.deleting:
        raise observe.Vanished(who.name)
    return seen


def caught_up(record: Record, seen: Observation) -> Record:
    """Forgets a refresh that has succeeded, and notes aliases that we had not yet resolved."""
    is_over = seen.refresh is not None and seen.refresh.status == "Successful"
    versions = {
        alias: record.template_versions.get(alias, version)
        for alias, version in seen.template_versions.items()
    }
    # An imported orphan's state needs the token too, to notice if the group is taken over.
    token = record.create_token or creates.token_of(seen.group)
    refresh = None if is_over else record.refresh
    return replace(record, refresh=refresh, template_versions=versions, create_token=token)
