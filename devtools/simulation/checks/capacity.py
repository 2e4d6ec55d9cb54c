"""No capacity is cut beyond what the design allows."""

import math
import re
from collections import defaultdict
from dataclasses import replace

from devtools.simulation.account import Snapshot, Write
from devtools.simulation.checks.base import SIGHT_SECONDS, Check, Run
from devtools.simulation.configs import Config
from devtools.simulation.history import short


class Cuts(Check):
    """An update cuts only what its configuration asks for, and about what its plan showed.

    Limit: AWS has no conditional write. So a cut also passes if it was right for the size that
    AWS reported in the call just before it. A retry has no such excuse, since it could look again.

    Limit: Terraform hides its own ignore_changes by showing the provider the stored number as
    configured. So an apply that does not share the size enforces that number, as its plan shows.
    """

    name = "capacity"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._declared: dict[str, list[int | None]] = defaultdict(list)
        """desired_capacity at the last apply that succeeded, and at each since."""
        self._peak: dict[str, int] = defaultdict(int)
        self._taken_since: dict[str, int] = defaultdict(int)
        """What others have cut since our last cut."""
        self._undrained: dict[str, int] = {}
        """Each group's size before a drain in place, which is judged as one cut when it ends."""

    def begin(self, run: Run) -> None:
        self._taken_since.clear()
        group = self.account.group(run.rolls)
        if group and not group.is_moving:
            unseen = sum(max(0, by) for by in self.just_resized(group.name))
            self._undrained[group.name] = group.desired - unseen
        elif group:
            self._undrained[group.name] = min(group.desired, self._undrained.get(group.name, 0))

    def their_write(self, run: Run | None, write: Write) -> None:
        self._peak[write.name] = max(self._peak[write.name], write.after.desired)
        if write.before and write.name in self._undrained:
            cut = max(write.before.desired - write.after.desired, 0)
            self._undrained[write.name] -= cut
            self._taken_since[write.name] += cut

    def our_write(self, run: Run, write: Write) -> None:
        before, after = write.before, write.after
        if write.name == run.rolls and after.is_moving:
            self._peak[write.name] = max(self._peak[write.name], after.desired)
            if after.desired < before.desired:
                self._taken_since[write.name] = 0
            return
        if write.name == run.rolls and before.is_moving and run.config:
            self._judge_drain(run, after)
        self.their_write(run, write)
        if before is None:
            self._declared[write.name] = []
        elif write.name in run.applies_to:
            is_announced = "Instances will be replaced" in run.plan.text
            if after.refreshes > before.refreshes and not is_announced:
                self.fail(f"the plan did not say that {short(write.name)} would be refreshed")
            if after.ready < before.ready:
                self.fail(f"an apply terminated instances of {short(write.name)}")
            if after.desired < before.desired:
                self._judge(run, write)

    def _judge(self, run: Run, write: Write) -> None:
        self.history.count("apply cuts capacity")
        live, after = write.before.desired, write.after.desired
        if not (fault := self._fault(run, write.name, live, after)):
            return
        seen = run.size_just_read(write.name)
        if seen is not None and not self._fault(run, write.name, seen, after):
            self.history.count("limit: resized since the last read")
        else:
            self.fail(f"{short(write.name)} was cut from {live} to {after}, {fault}")

    def _fault(self, run: Run, name: str, live: int, after: int) -> str | None:
        config = run.config
        if after >= live:
            return None
        was_lowered = any((each or 0) > after for each in self._declared[name])
        is_ignored = config.ignores("desired_capacity")
        if config.ignored_by_terraform and not config.shares_size:
            is_ignored, config = False, replace(config, desired=run.plan.prior["desired_capacity"])
        is_asked = (
            after == config.desired and not is_ignored and (was_lowered or not config.shares_size)
        )
        if not is_asked and after != config.max_size:
            return "which the configuration did not ask for"
        before, planned = run.plan.capacity if run.updates else (0, 0)
        # A size that is known only after the apply promises nothing.
        shown = max(0, before - planned) if isinstance(planned, int) else live
        # With -refresh=false the state is out of date, and only the warning has the live size.
        if said := re.search(r"falls from (\d+) to (\d+)", run.plan.text):
            shown = max(shown, int(said[1]) - int(said[2]))
        if live - after - shown > live / 10:
            return f"but the plan showed a cut of {shown}"
        if (live - after) * 100 > live * config.policy.get("max_scale_in_percent", 100):
            return "past max_scale_in_percent"
        return None

    def _judge_drain(self, run: Run, group: Snapshot) -> None:
        live, after = self._undrained[group.name], group.desired
        self._undrained[group.name] = after
        self.history.counts["apply drains a cut"] += after < live
        if run.config.desired is not None and run.config.desired < after <= live:
            return  # It was stopped part of the way. Convergence judges whether it gets there.
        taken = self._taken_since[group.name]
        if fault := self._fault(run, group.name, live + taken, after + taken):
            self.fail(f"{short(group.name)} was drained from {live} to {after}, {fault}")

    def end(self, run: Run) -> None:
        for name in run.applies_to:
            declared, config = self._declared[name], run.config
            is_heeded = not (config.ignores("desired_capacity") or run.was_held)
            # Taking the size out changes nothing, so an update may turn out to record nothing.
            is_idle = run.plan.action == "none" or config.desired is None
            if run.result != "succeeded" or not is_heeded or is_idle:
                declared.append(config.desired)
            elif group := self.account.group(name):
                self._check_edit_was_sent(run, name)
                self._declared[name], self._peak[name] = [config.desired], group.desired

    def _check_edit_was_sent(self, run: Run, name: str) -> None:
        declared, wanted = self._declared[name], run.config.desired
        is_edit = run.updates and not run.adopts and declared and declared[0] is not None
        if "The group was resized during the apply" in run.summaries:
            # Limit: a write that got no answer may have landed, and been overwritten since.
            self.history.count("limit: resized while our write was in doubt")
        elif is_edit and wanted not in (None, declared[0]) and self._peak[name] < wanted:
            self.fail(f"desired_capacity was edited to {wanted}, and {short(name)} never had that")

    def settled(self, config: Config, group: Snapshot) -> None:
        if not group.desired <= group.ready < group.desired + group.heaviest:
            self.fail(f"{short(group.name)} has {group.ready} of {group.desired} in service")


class Handovers(Check):
    """A shift, a rollback or a lineage's destroy takes instances only when the other group serves.

    Limit: an instance can die just after it was seen. So the other group's capacity may also be
    taken from the run's last read of it.

    Limit: a stale read may hide that someone has just grown an empty group.
    """

    name = "handover"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._sizes: dict[str, int] = {}
        """Each group's size when it began to be emptied."""
        self._taken: dict[str, int] = {}
        """The same, kept for a rollback."""
        self._percent: dict[str, float] = {}
        self._overshoot: dict[str, int] = {}
        """What pinning a group to its weights has added to its size."""

    def their_write(self, run: Run | None, write: Write) -> None:
        is_raise = write.before and write.after.desired > write.before.desired
        if is_raise and write.after.desired >= self._sizes.get(write.name, 0):
            self._sizes.pop(write.name, None)  # Refilled, so a later cut is not the handover's.

    def our_write(self, run: Run, write: Write) -> None:
        before, after, name = write.before, write.after, write.name
        if before is None:
            self._percent[name] = run.config.policy["min_ready_percent"]
        if before is None or after.desired > before.desired:
            self._sizes.pop(name, None)
            is_pin = before is not None and after.min_size == after.max_size <= before.started
            self._overshoot[name] = after.desired - before.desired if is_pin else 0
        is_in_place = name in (run.rolls, *run.applies_to)
        if run.kind == "drain":
            return  # No group takes over. It is judged by its pods and its targets.
        if before is None or is_in_place or after.serving >= before.serving:
            return
        if (
            after.ready == before.ready
            and after.desired
            and after.ready - after.desired < after.heaviest
        ):
            return  # A size that its weights overshoot costs no instance.
        sight = run.sights.get(name)
        if name in run.destroys and sight and not sight.desired and self.just_resized(name):
            self.history.count("limit: an empty group grew since the last read")
        elif name not in (run.source, *run.destroys):
            self.fail(f"{short(name)} lost capacity, and this {run.kind} was not to empty it")
        elif run.source or before.mark("lineage"):
            self.history.count(f"{'lineage' if run.destroys else run.kind} takes instances")
            needed = self._needed(run, before) - self._left(run, write)
            serving = max(
                (self._serving(run, each) for each in self._heirs(run, before)), default=0
            )
            if serving < needed:
                self.fail(f"{short(name)} was being emptied with {serving} of {needed} elsewhere")

    def _needed(self, run: Run, group: Snapshot) -> int:
        size = self._sizes[group.name] = max(self._sizes.get(group.name, 0), group.desired)
        if run.kind == "rollback":
            # Blue must get back what the shift took, unless green has shrunk since.
            size -= self._overshoot.get(group.name, 0)
            return min(size, self._taken.get(run.destination, 0))
        # What ran beyond the size counts only as far as the heir's maximum allows.
        room = max((each.max_size for each in self._heirs(run, group)), default=size)
        size = max(size - self._overshoot.get(group.name, 0), min(size, room))
        self._taken[group.name] = size
        return math.ceil(size * (100 if run.source else self._percent[group.name]) / 100)

    def _left(self, run: Run, write: Write) -> int:
        """With a surge, the source's remaining instances make up the rest."""
        if not (run.surge and run.source):
            return 0
        sight = run.sights.get(write.name)
        died_unseen = max(sight.started - write.before.started, 0) if sight else 0
        return min(write.after.started, write.after.desired) + died_unseen

    def _heirs(self, run: Run, group: Snapshot) -> list[Snapshot]:
        others = [each for each in self.account.groups() if each.name != group.name]
        if run.source:
            return [each for each in others if each.name == run.destination]
        return [each for each in others if each.mark("lineage") == group.mark("lineage")]

    def _serving(self, run: Run, group: Snapshot) -> int:
        sight = run.sights.get(group.name)
        is_recent = sight and self.account.clock.now() - sight.time <= SIGHT_SECONDS
        # AWS keeps an instance whose weight only overshoots the size.
        kept = group.ready if group.ready - group.desired < group.heaviest else group.serving
        return max(kept, sight.serving if is_recent else 0)

    def end(self, run: Run) -> None:
        if run.kind == "rollback" and run.result == "succeeded":
            self._sizes.clear()
            self._taken.clear()
