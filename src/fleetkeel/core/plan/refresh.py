"""When edits call for an instance refresh, and what became of the last one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fleetkeel.core.model import marks, templates
from fleetkeel.core.model.group import Refresh
from fleetkeel.core.model.situation import IMAGE, Situation
from fleetkeel.core.plan import differences
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import default_drain
from fleetkeel.core.schema.field import Role
from fleetkeel.core.schema.group import ARGUMENTS, HOOKS, TERMINATING
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.core.schema.shapes import same, with_defaults
from fleetkeel.core.values import Value, Values, is_known, only
from fleetkeel.core.wording import command

# In a plan's scope: starting a refresh, and waiting for one that an earlier apply started.
START = "start refresh"
RESUME = "resume refresh"
UNFINISHED_ROLL = "an earlier apply did not finish rolling its instances"

_ROLLING = with_defaults(
    ARGUMENTS["instance_refresh"].fields, {"strategy": "Rolling", "preferences": [{}]}
)


@dataclass(frozen=True)
class Need:
    options: Values
    edits: tuple[str, ...]
    other_reasons: tuple[str, ...]
    is_catching_up: bool = False
    """The group has the new template already, as after an apply that was killed."""

    @property
    def causes(self) -> str:
        return "; ".join([*(f"{edit} was edited" for edit in self.edits), *self.other_reasons])


def is_rolled(situation: Situation) -> bool:
    """Whether a drained roll takes the place of AWS's instance refresh."""
    return situation.wanted.policy.drains("refresh") or situation.own_move is not None


def need(situation: Situation, changed: Collection[str]) -> Need | None:
    """`changed` names what this apply sends. Only edits count: a repair replaces no instance."""
    block = only(situation.wanted.arguments["instance_refresh"])
    watched = triggers(situation)
    resumed = _unfinished_roll(situation)
    if not (watched or resumed) or not situation.is_in_scope(START):
        return None
    edits = tuple(
        name
        for name in watched
        if (name in changed or ARGUMENTS[name].role is Role.LOCAL or _is_owed(situation, name))
        and not situation.is_frozen(name)
        and situation.was_edited(name)
    )
    unfinished = resumed or _unfinished(situation, changed)
    reasons = (*unfinished, *(_moved_aliases(situation) if block else ()))
    is_catching_up = bool(edits) and all(n in LAUNCH_ARGUMENTS and n not in changed for n in edits)
    return Need(block or _ROLLING, edits, reasons, is_catching_up) if edits or reasons else None


def triggers(situation: Situation) -> list[str]:
    """The arguments whose edit replaces the instances."""
    block = only(situation.wanted.arguments["instance_refresh"])
    names = {*LAUNCH_ARGUMENTS, *_known(block.get("triggers"))} if block else set()
    if situation.wanted.policy.on_hook_change == "refresh":
        names.add(HOOKS)
    return sorted(names & ARGUMENTS.keys())


def without_policy(tags: Value) -> Value:
    """An edit of the policy is no reason to replace instances."""
    if not is_known(tags):
        return tags
    return [tag for tag in tags or () if not tag["key"].startswith(marks.PREFIX)]


def _is_owed(situation: Situation, name: str) -> bool:
    """An edit that AWS already has, from an apply that was stopped before it had finished."""
    field = ARGUMENTS[name]
    wanted, last = situation.wanted.arguments[name], situation.last.declared.get(name)
    if name == "tag":
        wanted, last = without_policy(wanted), without_policy(last)
    if situation.wanted.policy.drains("refresh"):
        return not same(field, wanted, last)
    if name not in LAUNCH_ARGUMENTS or not wanted or _is_rolled_back(situation):
        return False
    # Naming the same template in another way owes nothing.
    live = situation.live.arguments.get(name)
    return not same(field, differences.completed(field, last, live, edited=False), live)


def _is_rolled_back(situation: Situation) -> bool:
    """To an older version. A group that was given the new one first has nowhere to return to."""
    seen = situation.seen.refresh
    if seen is None or seen.status != "RollbackSuccessful":
        return False
    return templates.versions(seen.launch) != templates.versions(situation.live.arguments)


def _unfinished_roll(situation: Situation) -> tuple[str, ...]:
    move, record = situation.own_move, situation.last.refresh
    is_owed = record is not None and record.id is None and situation.wanted.policy.drains("refresh")
    return (UNFINISHED_ROLL,) if is_owed or (move and move.kind == "roll") else ()


def _known(names: list[str] | None) -> list[str]:
    return names if names and is_known(names) else []


def _unfinished(situation: Situation, changed: Collection[str]) -> Iterator[str]:
    record, seen = situation.last.refresh, situation.seen.refresh
    if record and record.id is None:
        yield "an earlier apply could not start its instance refresh"
    if seen and seen.has_failed:
        # After a rollback, putting the old template back in the configuration settles the matter.
        is_settled = _is_rolled_back(situation) and not set(changed) & {*LAUNCH_ARGUMENTS}
        if not is_settled:
            yield f"instance refresh {seen.id} ended as {seen.status}"


def _moved_aliases(situation: Situation) -> Iterator[str]:
    if any(situation.is_frozen(name) for name in LAUNCH_ARGUMENTS):
        return
    for alias, version in sorted(situation.seen.template_versions.items()):
        before = situation.last.template_versions.get(alias, version)
        if before != version:
            unit = "" if alias.endswith(IMAGE) else "version "
            _, _, which = alias.partition(" ")  # The template's ID may be sensitive.
            yield f"launch template {which} moved from {unit}{before} to {version}"


def outcome(group_name: str, refresh: Refresh) -> str:
    reason = refresh.reason or "AWS gave no reason."
    return f"Instance refresh {refresh.id} of {group_name} ended as {refresh.status}: {reason}"


def review(
    situation: Situation, needed: Need | None, changed: Collection[str]
) -> Iterator[Problem]:
    seen, name = situation.seen.refresh, situation.live.name
    if needed and seen and seen.has_failed:
        yield warning(
            "The last instance refresh did not succeed",
            f"{outcome(name, seen)}\n"
            "Applying starts another. Correct the cause first, or return to the old template.",
        )
    if needed and is_rolled(situation):
        return
    if needed and _overrules_ecs(situation):
        yield Problem(
            "Group belongs to ECS",
            f"ECS protects the hosts of {name} that run tasks, and this refresh would end them all "
            'the same. Set scale_in_protected_instances to "Wait", or turn on the capacity '
            "provider's managed draining.",
            ("instance_refresh",),
        )
    elif needed:
        undrained = " The policy's drain_on leaves out refresh, so no pod is evicted."
        policy = situation.wanted.policy
        if not policy.drain:
            is_hooked = default_drain.applied(policy, situation.live.tags).drains("refresh")
            undrained = " Its termination hook is left to drain the nodes." * is_hooked
        unless = " The group has that already, so none starts if its instances have it too."
        yield warning(
            "Instances will be replaced",
            f"An instance refresh of {name} (live capacity {situation.live.desired}) will start, "
            f"because {needed.causes}.{unless if needed.is_catching_up else ''}"
            f"{undrained}",
        )
    elif situation.live.desired and (launch := [n for n in LAUNCH_ARGUMENTS if n in changed]):
        yield warning(
            "Running instances will be out of date",
            f"Only new instances of {name} get the new {launch[0]}; the live capacity of "
            f"{situation.live.desired} keeps the old one. {command('roll', name)} "
            "replaces them. An edit does so by itself only if the group has an instance_refresh "
            "block, which terraform-aws-eks leaves out when it is given `instance_refresh = {}`.",
            (launch[0],),
        )


def _overrules_ecs(situation: Situation) -> bool:
    """Managed draining is a termination hook."""
    live, block = situation.live, only(situation.wanted.arguments["instance_refresh"])
    ends_them = only(block.get("preferences")).get("scale_in_protected_instances") == "Refresh"
    is_hooked = any(hook["lifecycle_transition"] == TERMINATING for hook in live.hooks or ())
    return live.hosts_ecs and ends_them and not is_hooked
