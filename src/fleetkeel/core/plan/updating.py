"""Plans an update: from what is declared, was last declared and is live, to a list of steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.plan import (
    differences,
    launching,
    refilling,
    refresh,
    resumed_rolls,
    rolling,
    steps,
)
from fleetkeel.core.plan.steps import Step
from fleetkeel.core.rules import ownership, sizing, units
from fleetkeel.core.rules.ownership import EntryChange
from fleetkeel.core.rules.sizing import Allowance, Resize, Sizes
from fleetkeel.core.schema.group import ATTACHMENTS, COLLECTIONS, HOOKS, SIZES
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.core.values import UNKNOWN, Unknown, Values, is_known, known

# Suspending these first would stop the very capacity that the apply is about to wait for.
_SUSPENDED_LAST = ("Launch", "AddToLoadBalancer")


@dataclass(frozen=True)
class Change:
    """Everything that differs, before it is put in order."""

    situation: Situation
    settings: Values
    entries: Mapping[str, EntryChange]
    resize: Resize | Unknown | None
    refresh: refresh.Need | None
    postpones_refresh: bool = False
    """Edits call for one during a shift, which counts on the instances that it would replace."""

    @property
    def sizes_after(self) -> Sizes:
        live = sizes_of(self.situation.live)
        return self.resize.applied_to(live) if isinstance(self.resize, Resize) else live

    @property
    def scope(self) -> frozenset[str]:
        """What an apply of this plan may touch."""
        names = {*self.settings, *self.entries}
        if self.resize:
            names.update(name for name in SIZES if _is_size_due(self.situation, name))
        if self.refresh or self.postpones_refresh:
            names.update((refresh.START, *LAUNCH_ARGUMENTS))
        if self.resumes_refresh:
            names.add(refresh.RESUME)
        if self.finishes_create:
            names.add(marks.STARTING)
        if self.situation.own_move:
            names.add(marks.SHIFT)
        if refilling.is_due(self.situation):
            names.add(marks.EMPTIED)
        return frozenset(names)

    @property
    def route(self) -> launching.Route:
        return launching.route(self.situation, self.settings, self.refresh)

    @property
    def rolls(self) -> bool:
        return self.refresh is not None and refresh.is_rolled(self.situation)

    @property
    def drains_resize(self) -> bool:
        """A cut, or any resize of a group whose bounds an unfinished move of ours is holding."""
        situation, move = self.situation, self.situation.own_move
        if units.changes(situation.live, self.settings):
            return False  # Such sizes must be written in the same call as their unit.
        is_cut = self.sizes_after.desired < situation.live.desired
        is_held = move is not None and (self.resize is not None or move.kind == "scale_in")
        return is_held or (is_cut and situation.wanted.policy.drains("scale_in"))

    @property
    def resumes_refresh(self) -> bool:
        if self.situation.scope is not None:
            return refresh.RESUME in self.situation.scope
        running = self.situation.seen.refresh
        wanted = self.situation.wanted.policy.wait_for_refresh
        return bool(running and running.is_active and wanted)

    @property
    def finishes_create(self) -> bool:
        """A create that failed, and was then untainted, has yet to see its group ready."""
        situation = self.situation
        return marks.STARTING in situation.live.tags and situation.is_in_scope(marks.STARTING)


def sizes_of(group: Group) -> Sizes:
    return Sizes(group.min_size, group.max_size, group.desired)


def compare(situation: Situation) -> Change:
    found = differences.changes(situation)
    entries = {name: ownership.change(name, situation) for name in COLLECTIONS}
    entries = {name: change for name, change in entries.items() if change}
    changed = {*found, *entries, *(name for name in SIZES if _is_size_due(situation, name))}
    tags = entries.get("tag", EntryChange())
    if all(key.startswith(marks.PREFIX) for key in (*tags.put, *tags.remove)):
        changed.discard("tag")  # A policy edit is no reason to replace instances.
    needed = refresh.need(situation, changed)
    if needed and situation.defers_to_shift:
        return Change(situation, found, entries, _resize(situation), None, bool(needed.edits))
    return Change(situation, found, entries, _resize(situation), needed)


def _is_size_due(situation: Situation, name: str) -> bool:
    wanted = situation.wanted.arguments[name]
    if wanted is None or not situation.is_due(name):
        return False
    # An edit that the group happens to satisfy at plan time must still hold at apply.
    was_declared = situation.last.declared.get(name) is not None
    is_edit = was_declared and name in situation.wanted.policy.shared
    return is_edit or bool(wanted != situation.live.arguments[name])


def _resize(situation: Situation) -> Resize | Unknown | None:
    due = [situation.wanted.arguments[n] if _is_size_due(situation, n) else None for n in SIZES]
    if not is_known(due):
        return UNKNOWN
    if refill := refilling.resize(situation, *due):
        return refill
    if due == [None] * len(SIZES):
        return None
    last = situation.last
    was_shared = "desired_capacity" in last.policy.shared
    return sizing.intent(
        *due,
        shared="desired_capacity" in situation.wanted.policy.shared,
        last=last.declared.get("desired_capacity") if was_shared else None,
    )


def order(change: Change, allowance: Allowance) -> list[Step]:
    """Whatever new instances need comes before they launch; whatever is taken away comes last."""
    situation = change.situation
    wanted = situation.wanted
    if isinstance(change.resize, Resize):
        allowance.enforce(situation.live.desired, change.sizes_after.desired)
    early, late = entry_steps(change.entries, wanted)
    pool = change.settings.get("warm_pool", UNKNOWN)
    ordered = [*_cancel_refresh(change), *early]
    if not pool:
        force = True in (
            wanted.arguments["force_delete"],
            wanted.arguments["force_delete_warm_pool"],
        )
        timeout = wanted.update_timeout_seconds
        ordered.append(steps.DeleteWarmPool(force, timeout, settles=("warm_pool",)))
    ordered += [*_scale_in(change, allowance), *_update(change, allowance)]
    ordered += refilling.unmark(situation)
    if isinstance(pool, list) and pool:
        body = differences.pool_to_put(pool, situation.live.arguments.get("warm_pool"))
        ordered.append(steps.PutWarmPool(body, settles=("warm_pool",)))
    ordered += [*_start_refresh(change), *_await_capacity(change), *_await_targets(change), *late]
    if change.finishes_create:
        ordered.append(steps.FINISH_CREATE)
    if change.refresh and change.rolls:
        request, edits = rolling.request(situation, change.refresh), change.refresh.edits
        # Until it has ended its causes count as unapplied, so that even a killed apply owes it.
        ordered.append(steps.Roll(request, wanted.policy.timeout_seconds, edits, settles=edits))
    elif wanted.policy.wait_for_refresh and (change.refresh or change.resumes_refresh):
        ordered.append(steps.AwaitRefresh(wanted.policy.timeout_seconds))
    return [*ordered, *resumed_rolls.unmark(situation)]


def entry_steps(
    changes: Mapping[str, EntryChange], wanted: Declaration
) -> tuple[list[Step], list[Step]]:
    """The steps to take before capacity moves, and those to take once it is ready."""
    early: list[Step] = []
    late: list[Step] = []
    for name in sorted(changes, key=lambda name: name != HOOKS):
        put, remove, settles = dict(changes[name].put), changes[name].remove, (name,)
        deferred = {}
        if name == "suspended_processes":
            deferred = {key: put.pop(key) for key in _SUSPENDED_LAST if key in put}
        putting = [steps.PutEntries(name, put, settles=settles)] if put else []
        removing = [steps.RemoveEntries(name, remove, settles=settles)] if remove else []
        if name in ATTACHMENTS:
            timeout = wanted.update_timeout_seconds
            early += [*putting, steps.AwaitAttachments(tuple(put), timeout)] if put else []
            late += [*removing, steps.AwaitAttachments(remove, timeout)] if remove else []
        else:
            # Tags are removed first, to make room; a renamed hook must leave no gap.
            early += [*putting, *removing] if name == HOOKS else [*removing, *putting]
        late += [steps.PutEntries(name, deferred, settles=settles)] if deferred else []
    return early, late


def _cancel_refresh(change: Change) -> Iterator[Step]:
    running, record = change.situation.seen.refresh, change.situation.last.refresh
    superseded = change.refresh or any(name in change.settings for name in LAUNCH_ARGUMENTS)
    if superseded and running and running.is_active and record and record.ours:
        yield steps.CancelRefresh(running.id, change.situation.wanted.policy.timeout_seconds)


def _scale_in(change: Change, allowance: Allowance) -> Iterator[Step]:
    if change.drains_resize:
        policy = change.situation.wanted.policy
        resize = change.resize if isinstance(change.resize, Resize) else Resize()
        yield steps.ScaleIn(resize, allowance, policy, settles=SIZES)


def _update(change: Change, allowance: Allowance) -> Iterator[Step]:
    situation, elsewhere = change.situation, ("warm_pool", *LAUNCH_ARGUMENTS)
    values = {name: value for name, value in change.settings.items() if name not in elsewhere}
    values |= change.route.written
    resize = change.resize if isinstance(change.resize, Resize) else None
    if resize and change.drains_resize:
        # A move sets no maximum below the On-Demand base, which this call may be lowering.
        is_left = resize.max_size is not None and resize.max_size < situation.live.lowest_maximum
        resize = Resize(max_size=resize.max_size) if is_left else None
    if values or resize:
        settles = (*values, *(SIZES if resize else ()))
        enforces_minimum = not (
            "min_size" in situation.wanted.policy.shared or situation.is_frozen("min_size")
        )
        request = differences.sendable(differences.accompanied(values, situation.seen.group))
        yield steps.Update(request, resize, allowance, enforces_minimum, settles=settles)


def _start_refresh(change: Change) -> Iterator[Step]:
    if change.refresh and not change.rolls:
        need, route = change.refresh, change.route
        deferred = route.desired.keys() & change.settings.keys() if route.is_deferred else ()
        launch = differences.sendable(route.desired)
        yield steps.StartRefresh(
            need.options, launch, need.edits, need.is_catching_up, settles=tuple(deferred)
        )


def _await_capacity(change: Change) -> Iterator[Step]:
    after, resize = change.sizes_after.desired, change.resize
    edited = resize.desired if isinstance(resize, Resize) else None
    if edited is not None or after > change.situation.live.desired or change.finishes_create:
        asked = after if edited is None else edited
        yield from await_capacity(change.situation.wanted, asked, creating=change.finishes_create)


def await_capacity(wanted: Declaration, asked: int, *, creating: bool) -> Iterator[Step]:
    arguments = wanted.arguments
    on_create = arguments["min_elb_capacity"] if creating else None
    if timeout := wanted.duration("wait_for_capacity_timeout"):
        yield steps.AwaitCapacity(
            asked,
            timeout,
            wanted.policy.min_ready_percent,
            in_balancers=known(arguments["wait_for_elb_capacity"] or on_create or 0),
            ignore_failures=arguments["ignore_failed_scaling_activities"] is True,
            warn_on_timeout=wanted.policy.on_timeout == "warn",
        )


def _await_targets(change: Change) -> Iterator[Step]:
    """When one attachment replaces another, the old one serves until the new one does."""
    wanted, last = change.situation.wanted, change.situation.last
    if not any(change.entries.get(name, EntryChange()).remove for name in ATTACHMENTS):
        return
    before = {key for n in ATTACHMENTS for key in ownership.entries(n, last.declared.get(n))}
    added = {
        key: ownership.attachment_kind(name, entry)
        for name in ATTACHMENTS
        for key, entry in ownership.entries(name, wanted.arguments[name]).items()
        if key not in before and not change.situation.is_frozen(name)
    }
    if added:
        percent = wanted.policy.min_ready_percent
        yield steps.AwaitTargets(added, wanted.update_timeout_seconds, percent, settles=ATTACHMENTS)
