"""What a plan says about an update, beyond the diff that Terraform draws."""

from collections.abc import Iterable, Iterator

from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.moves import unfinished
from fleetkeel.core.plan import launching, redaction, refresh, reweighing
from fleetkeel.core.plan.updating import Change, sizes_of
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import ownership, sizing
from fleetkeel.core.rules.sizing import Resize
from fleetkeel.core.schema import conflicts
from fleetkeel.core.schema.group import ARGUMENTS, ATTACHMENTS, HOOKS, LAUNCHING, TERMINATING
from fleetkeel.core.schema.shapes import same_in_state
from fleetkeel.core.values import UNKNOWN

_HOOK_KINDS = {LAUNCHING: "launch", TERMINATING: "termination"}


def review(change: Change) -> Iterator[Problem]:
    situation = change.situation
    unknown_policy = situation.wanted.policy.unknown & {"shared", "ignore_changes"}
    if change.resize is UNKNOWN or unknown_policy:
        yield warning(
            "The size is not known yet",
            f"{situation.live.name} runs at {situation.live.desired}, and what this apply does to "
            "that depends on values that are not known until then, so it may shrink. Only the "
            "policy's max_scale_in_percent would limit the cut.",
        )
    elif isinstance(change.resize, Resize):
        yield from sizing.review(
            change.resize,
            sizes_of(situation.live),
            situation.wanted.policy,
            is_drained=change.drains_resize,
        )
        _check_enforced_size(change)
    if change.postpones_refresh:
        detail = f"{situation.live.name} is in a move. The first plan after it has the refresh."
        yield warning("The instance refresh is postponed", detail)
    else:
        yield from refresh.review(situation, change.refresh, change.settings)
    arguments, live = situation.wanted.arguments, situation.live.arguments
    yield from conflicts.with_group(arguments, change.settings, live)
    yield from launching.review(situation, change.settings, change.refresh)
    yield from reweighing.review(change)
    yield from _hidden_changes(change)
    yield from _removals(change)
    yield from _held(change)


def _check_enforced_size(change: Change) -> None:
    """Bounds may move past a shared size, but never past an enforced one."""
    situation = change.situation
    is_shared = "desired_capacity" in situation.wanted.policy.shared
    desired = situation.wanted.arguments["desired_capacity"]
    if isinstance(desired, int) and not is_shared and not situation.is_frozen("desired_capacity"):
        Resize(desired=desired).applied_to(change.sizes_after)


def hidden_repairs(change: Change) -> list[str]:
    """What an apply would do that no argument's diff can show. It quotes no configured text."""
    live = ownership.live_entries(HOOKS, change.situation.live)
    hooks = change.entries.get(HOOKS, ownership.EntryChange())
    tags = change.entries.get("tag", ownership.EntryChange())
    repairs = sorted(
        f"a {_HOOK_KINDS[hook['lifecycle_transition']]} hook "
        f"{'differs' if key in live else 'is missing'}"
        for key, hook in hooks.put.items()
    )
    repairs += [f"{ownership.label(HOOKS, key)} is not declared" for key in hooks.remove]
    repairs += [
        f"{ownership.label('tag', key)} is not as declared"
        for key in sorted(tags.put)
        if ownership.is_reserved("tag", key)
    ]
    if _default_tags(change.situation.wanted, tags.put):
        repairs.append("a default tag is missing or differs")
    repairs += [
        f"{name} differs: one side has 0 where the other has nothing"
        for name, value in change.settings.items()
        if same_in_state(ARGUMENTS[name], value, change.situation.live.arguments.get(name))
    ]
    if change.refresh:
        repairs += change.refresh.other_reasons
    if change.resumes_refresh and change.situation.seen.refresh:
        repairs.append(f"instance refresh {change.situation.seen.refresh.id} has yet to finish")
    if (move := change.situation.own_move) and move.kind == "scale_in":
        repairs.append("an earlier apply did not finish its scale-in")
    if change.finishes_create:
        repairs.append("the group's create did not finish")
    return repairs


def _hidden_changes(change: Change) -> Iterator[Problem]:
    """No attribute shows these, because their text may be sensitive."""
    wanted, last = change.situation.wanted, change.situation.last
    tags = change.entries.get("tag", ownership.EntryChange())
    put, removed = _default_tags(wanted, tags.put), _default_tags(last, tags.remove)
    if put or removed:
        yield warning(
            "Default tags will change",
            f"This apply sets {put} and removes {removed} of the provider's default_tags. Their "
            "keys and values may be sensitive, so the plan does not show them.",
        )
    if edited := redaction.hidden_edits(last.policy, wanted.policy):
        yield warning(
            "The policy will change",
            f"This apply changes {' and '.join(edited)}, whose text effective_policy hides.",
        )


def _default_tags(declared: Declaration | Record, keys: Iterable[str]) -> int:
    return sum(k in declared.implied_tags and not ownership.is_reserved("tag", k) for k in keys)


def _removals(change: Change) -> Iterator[Problem]:
    situation = change.situation
    theirs = [
        ownership.label(name, key)
        for name, entries in change.entries.items()
        for key in entries.remove
        if key not in situation.last.owned.get(name, ()) and name != "enabled_metrics"
    ]
    if theirs:
        yield warning(
            "Other people's entries will be removed",
            f"The policy's `exclusive` removes from {situation.live.name}: {', '.join(theirs)}.",
        )
    newly_listed = [
        ownership.label(name, key)
        for name, key in ownership.foreign(situation.live, situation.last)
        if name in ATTACHMENTS
        and not situation.is_frozen(name)
        and not ownership.is_omitted(name, situation.wanted.arguments[name])
        and ownership.is_omitted(name, situation.last.declared.get(name))
        and name not in situation.wanted.policy.exclusive
        and ownership.has_known_keys(name, situation.wanted.arguments[name])
        and key not in ownership.entries(name, situation.wanted.arguments[name])
    ]
    if newly_listed:
        yield warning(
            "Undeclared attachments stay",
            f"No apply of this resource attached {', '.join(newly_listed)}, so none detaches it. "
            "Detach it by hand, or name its argument in the policy's `exclusive`.",
        )


def _held(change: Change) -> Iterator[Problem]:
    live = change.situation.live
    if live.is_moving and not change.situation.own_move:
        attachments = " the attachments," * change.situation.held.issuperset(ATTACHMENTS)
        yield warning(
            unfinished.TITLE,
            f"{unfinished.describe(live)} Until it ends, its sizes,{attachments} suspended "
            "processes and autoscaler tags are left alone.",
        )
    elif live.is_retired:
        fate = f"shifted to {peer}" if (peer := live.tags[marks.RETIRED]) else "drained"
        yield warning(
            "The group is retired",
            f"{live.name} was {fate}, so its size and autoscaler "
            "tags are left alone. Remove it from the configuration, or roll the shift back.",
        )
