"""After a create or an update, leaves word for the groups that this one follows or precedes."""

from dataclasses import replace

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import warning
from fleetkeel.core.rules import membership
from fleetkeel.core.values import Values
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.group import lookup, private
from fleetkeel.provider.resources.resource import Result, problems_from
from fleetkeel.provider.run import Applied


def after_apply(context: Context, prior: Values | None, result: Result) -> Result:
    stored = private.decode(result.private)
    if result.state is None or stored.record is None:
        return result
    region = lookup.region(result.state)
    name = result.state["id"]
    context.run.applied[name] = Applied(name, region, stored.record, prior is None)
    context.run.going.pop(name, None)  # Its cut is over, or is not going to happen.
    # A create puts the mark itself, and an adoption writes nothing.
    if prior and prior["effective_policy"] and stored.seen:
        try:
            _update_mark(context.aws(region), stored.seen.group, stored.record)
        except Exception as error:
            detail = f"{problems_from(error)[0]}\nThe next update writes {marks.MEMBER} again."
            problem = warning("The lineage's mark is out of date", detail)
            return replace(result, problems=[*result.problems, problem])
    return result


def _update_mark(aws: Region, group: Group, record: Record) -> None:
    current = group.tags.get(marks.MEMBER)
    if not record.policy.lineage:
        writes.delete_tags(aws, group.name, [marks.MEMBER] if current else [])
    elif current or membership.has_room(len(group.tags)):
        member = membership.read(group)
        value = membership.encode(record.declared, record.policy, member.family if member else "")
        if value != current:
            writes.put_mark(aws, group.name, marks.MEMBER, value)
