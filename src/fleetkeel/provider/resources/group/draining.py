"""What a plan says of a roll or a drained cut. These reads feed its messages, never its values."""

from dataclasses import replace
from functools import partial

from fleetkeel.aws import subnets
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, templates
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import growth, in_place, kinds, selection
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import in_an_apply
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.plan import rolling, upheavals
from fleetkeel.core.plan.reductions import Planned
from fleetkeel.core.plan.refresh import Need
from fleetkeel.core.plan.updating import Change
from fleetkeel.core.problems import Problem, Refusal, has_errors, warning
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.core.values import UNKNOWN, is_known
from fleetkeel.core.wording import command, counted
from fleetkeel.engine import clusters, observe
from fleetkeel.engine.apply.draining import check_scale_in
from fleetkeel.engine.moves import destroy_preflight, roll
from fleetkeel.engine.observe import Identity


def review(aws: Region, change: Change, planned: Planned) -> list[Problem]:
    situation = change.situation
    group = observe.require(aws, Identity(situation.live.name, situation.live.arn), instances=True)
    problems: list[Problem] = []
    move = None
    if change.refresh and change.rolls:
        move = _roll(aws, change, change.refresh, group)
        problems += _describe(change, change.refresh, move)
    check = partial(_check_cluster, aws, change, group, move, planned)
    problems += destroy_preflight.if_accessible(check, situation.wanted.policy)
    if (change.refresh and change.refresh.edits) or change.resize:
        return problems
    # What only carries on an earlier apply must not hold up the rest of the configuration.
    return [replace(problem, warning=True) for problem in problems]


def undrainable(aws: Region, change: Change) -> list[Problem]:
    """Only an edit of the subnets costs a call."""
    situation, zones = change.situation, None
    ids, named = (change.settings.get(n) for n in ("vpc_zone_identifier", "availability_zones"))
    if ids and is_known(ids) and situation.wanted.policy.drain:
        zones = subnets.zones(aws, set(ids))
    elif named and is_known(named):
        zones = set(named)
    return list(upheavals.review(change, zones))


def _roll(aws: Region, change: Change, need: Need, group: Group) -> Move:
    """As it will begin, once the rest of the update has been applied."""
    request, after = rolling.request(change.situation, need), change.sizes_after
    move = roll.opening(aws, request, group, since=0)
    is_all = request.everything and not move.journal.since
    launch = {name: value for name, value in change.settings.items() if name in LAUNCH_ARGUMENTS}
    if is_all or launch:
        also, edited = {each.id for each in group.staying}, group
        if not is_all and is_known(launch):
            named = templates.fully_named(launch, group.arguments)
            arguments = {**group.arguments, **dict.fromkeys(LAUNCH_ARGUMENTS), **named}
            also, edited = set(), replace(group, arguments=arguments)
        aliases = change.situation.seen.template_versions
        due = in_place.to_replace(edited, aliases, also, move.goal, request.options)
        move = replace(move, snapshot=Snapshot(outdated={each.id for each in due}))
    if not change.resize:
        return move
    sizes = {"max_size": after.max_size, "desired_capacity": after.desired}
    going = {each.id for each in selection.surplus(move, after.desired)}
    kept = tuple(each for each in group.instances if each.id not in going)
    resized = replace(group, arguments={**journal.undone(group).arguments, **sizes}, instances=kept)
    return replace(move, blue=Side(resized, JournalEntry("blue", "roll", target=after.desired)))


def _describe(change: Change, need: Need, move: Move) -> list[Problem]:
    group, situation = move.blue.group, change.situation
    problems = kinds.against_rolling(move)
    if group.is_moving and not move.old:
        detail = f"The roll of {group.name} has replaced every node, and this apply finishes it."
        return [warning("A roll will be finished", detail), *problems]
    if change.resize is UNKNOWN:
        problems = [replace(problem, warning=True) for problem in problems]
    if has_errors(problems) or any(each.summary == "No room for a surge" for each in problems):
        pace = ""
    else:
        pace = f" with at most {growth.surge(move)} extra at a time,"
    lines = [
        f"{counted(len(move.old), 'node')} of {group.name} will be drained and replaced, because "
        f"{need.causes}. A canary goes first, then the rest evenly across zones,{pace} evicting "
        "pods within their disruption budgets. The apply waits "
        f"for it, and {command('status', group.name, flags='--watch')} shows its progress."
    ]
    if spared := sum(each.protected for each in group.staying if move.options.protected == "spare"):
        lines.append(
            f"{spared} are protected from scale-in and stay as they are. To replace them, set "
            'scale_in_protected_instances = "Refresh".'
        )
    if unheeded := list(rolling.unheeded(situation, need)):
        lines.append(
            f"A roll does not use these settings of instance_refresh: {'; '.join(unheeded)}."
        )
    return [warning("Instances will be replaced", "\n".join(lines)), *problems]


def _check_cluster(
    aws: Region, change: Change, group: Group, move: Move | None, planned: Planned
) -> list[Problem]:
    if not group.staying or not (change.drains_resize or (move and move.old)):
        return []
    policy = change.situation.wanted.policy
    cluster, options = clusters.connect(aws, policy.drain or ""), in_an_apply(policy)
    # Plans are often made with a role that may only read.
    if denied := clusters.missing_permissions(cluster, options.consent):
        raise Refusal(*denied)
    if change.drains_resize:
        size = change.sizes_after.desired
        problems = check_scale_in(aws, cluster, group, size, options, planned)
        if has_errors(problems) or not move:
            return problems
    return clusters.check_in_place(cluster, move, clusters.survey(aws, cluster)) if move else []
