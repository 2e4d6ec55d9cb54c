"""Runs, in a plan, the checks of the create or destroy that it proposes.

What is read here may feed diagnostics only: Terraform plans again at apply, and demands the same
values. A group with neither a lineage nor a drain costs no further call.
"""

from dataclasses import replace

from fleetkeel.aws.client import polling
from fleetkeel.core.model import journal
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.plan import creation, destruction, replacement, replacement_notices
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Problem, Refusal, has_errors
from fleetkeel.core.rules import lineage, placement
from fleetkeel.core.schema.group import SIZES
from fleetkeel.core.values import Value, Values
from fleetkeel.engine import observe
from fleetkeel.engine.lineages import Lineage
from fleetkeel.engine.moves import rehearsal
from fleetkeel.engine.observe import Identity
from fleetkeel.provider.context import Context, is_teardown
from fleetkeel.provider.resources.group import lookup
from fleetkeel.provider.resources.group.private import Private

SUCCESSOR_PLANNED_SECONDS = 2
SUCCESSOR_POLL_SECONDS = 0.05


def of_create(context: Context, wanted: Declaration, region: str) -> list[Problem]:
    problems = orphans(context, wanted, region)
    if not wanted.policy.lineage:
        return problems
    here = Lineage.of(context.aws(region), wanted)
    found = here.members()
    if found and not placement.is_settled(wanted):
        problems.append(replacement_notices.unsettled_member(found))
    elif old := here.predecessor(found, context.run.creating):
        problems += replacement_notices.new_member(wanted, old)
        context.run.succeeded.add(old.arn)
    elif here.elsewhere:
        problems.append(replacement_notices.namesakes(here.elsewhere))
    return problems


def orphans(context: Context, wanted: Declaration, region: Value) -> list[Problem]:
    if not (isinstance(region, str) and context.may_read_for_a_new_group):
        return []
    unfinished = context.unfinished_creates(region)
    unowned = [group for group in unfinished if group.arn not in context.run.in_state]
    return list(replacement_notices.orphans(wanted, unowned))


def check_replacement(
    context: Context, wanted: Declaration, last: Record, old: Group, region: Value
) -> list[Problem]:
    """Raises the errors and returns the warnings."""
    _raise_errors(list(replacement.obstacles(wanted, last, old)))
    new = NewGroup.planned(wanted, last)
    if wanted.policy.lineage:
        _raise_errors(_against_succession(context, wanted, last, old, region))
    elif "lineage" not in wanted.policy.unknown and not _is_size_hidden(wanted, last):
        _raise_errors(
            [*replacement.over_limit(old, new), *replacement.traffic_at_risk(last, old, new)]
        )
        _raise_errors(list(replacement.size_at_risk(wanted, last, old, new)))
    if old.arn not in context.run.checked:
        context.run.checked[old.arn] = _of_old_group(context, last, old, new, is_replaced=True)
    return _raise_errors(context.run.checked[old.arn])


def _is_size_hidden(wanted: Declaration, last: Record) -> bool:
    """Terraform's ignore_changes hides the sizes from the first of a replacement's two plans."""
    return bool(last.masked & {*SIZES}) and not creation.is_size_known(wanted)


def _against_succession(
    context: Context, wanted: Declaration, last: Record, old: Group, region: Value
) -> list[Problem]:
    aws = context.aws(old.arn.split(":")[3])
    there = Lineage(aws, "", placement.of_group(old, last.policy.drain))
    new = placement.of_declaration(wanted, region if isinstance(region, str) else "")
    if what := there.difference(new):
        return [replacement.moves_away(old, what)]
    # The plan may be made with -refresh=false, and the successor will see the group as it is.
    live = journal.undone(observe.find(aws, Identity(old.name, old.arn)) or old)
    edited = context.run.edits.get(old.arn, frozenset())
    problems = list(replacement.against_succession(wanted, last, live, edited))
    is_in_same_subnets = new.subnets and new.subnets == placement.of_group(old).subnets
    if placement.is_settled(wanted) and not is_in_same_subnets:
        problems += _leaves_its_zones(Lineage.of(aws, wanted), live)
    if not problems and creation.is_size_known(wanted):
        problems += replacement_notices.against_limit(wanted, live)
    return problems


def _leaves_its_zones(members: Lineage, old: Group) -> list[Problem]:
    """A create finds its predecessor by zone, so in other zones it would get the wrong size."""
    found = members.members()
    if len(found) <= 1:
        return []
    chosen = members.predecessor(found)
    is_own = chosen and lineage.sharing_zones([chosen], old.zones)
    return [] if is_own else [replacement.leaves_its_zones(old)]


def of_destroy(context: Context, prior: Values, stored: Private) -> list[Problem]:
    last = stored.record
    if last is None or stored.seen is None or is_teardown():
        return []
    old = stored.seen.group
    is_replaced = bool(last.policy.lineage) and _gets_a_successor(context, old)
    problems = _raise_errors(
        _of_old_group(context, last, old, stored.replaced_by, is_replaced=is_replaced)
    )
    if last.policy.lineage or destruction.draining_policy(last, old, None).drain:
        problems += replacement_notices.neighbours(prior, last, old)
    return problems


def _gets_a_successor(context: Context, old: Group) -> bool:
    """Terraform plans a renamed key's destroy and its create side by side, in either order."""
    deadline = context.clock.now() + (SUCCESSOR_PLANNED_SECONDS if old.desired else 0)

    def next_due(now: float) -> float | None:
        return now + SUCCESSOR_POLL_SECONDS if now < deadline else None

    return any(old.arn in context.run.succeeded for _ in polling.loop(context.clock, next_due))


def _of_old_group(
    context: Context, last: Record, old: Group, new: NewGroup | None, *, is_replaced: bool
) -> list[Problem]:
    if is_teardown():
        return []
    if not (
        last.policy.lineage
        or last.policy.drain
        or destruction.draining_policy(last, old, new).drain
    ):
        # Only warnings, since the last refresh may be old and did not list the instances.
        found = destruction.obstacles(last, old, None, during_move=False)
        return [replace(each, summary="The destroy may be refused", warning=True) for each in found]
    aws = context.aws(lookup.region(old.arguments))
    group = observe.find(aws, Identity(old.name, old.arn), instances=True)
    if group is None or group.deleting:
        return []
    draining = lookup.draining_policy(aws, last, group, new)
    run = context.run
    return rehearsal.of_destroy(
        aws,
        last,
        group,
        draining,
        run.going,
        is_replaced=is_replaced,
        destroyed=run.planned_destroys,
    )


def _raise_errors(problems: list[Problem]) -> list[Problem]:
    if has_errors(problems):
        raise Refusal(*(each for each in problems if not each.warning))
    return list(problems)
