"""A replacement keeps the limits and the edits of its change, by whichever route it comes."""

from devtools.simulation.account import ATTACHMENT, Write
from devtools.simulation.checks.base import Check, Run, Sight
from devtools.simulation.configs import Config
from devtools.simulation.history import label, short
from fleetkeel.core.values import UNKNOWN


class Replacements(Check):
    """Without a lineage it is a cut like any other. With one, its edits hold as in place.

    Limit: the old group may grow just after it was read, so its size may be that of the read.

    Limit: after a taint, or if the plan did not know the list, taking out the last attachment
    looks like never having listed any.
    """

    name = "replacement"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._applied: dict[str, Config] = {}
        """By group, the configuration of its last apply, if that succeeded."""

    def begin(self, run: Run) -> None:
        is_replaced = run.kind == "apply" and run.plan.action == "replace"
        self._old = run.plan.prior["id"] if is_replaced else None
        self._peak, self._is_judged, self._touched = 0, False, set()
        self._deciding_sight: Sight | None = None
        """The read before the mark with which its emptying begins."""

    def their_write(self, run: Run | None, write: Write) -> None:
        if run:
            self._touched |= set(write.added)

    def our_write(self, run: Run, write: Write) -> None:
        if write.name in run.created:
            self._peak = max(self._peak, write.after.desired)
        elif write.name == self._old and write.after.desired < write.before.desired:
            self._judge_limit(run, write)
        elif write.name == self._old and write.after.mark("emptied"):
            self._deciding_sight = run.sights.get(write.name)

    def _judge_limit(self, run: Run, write: Write) -> None:
        config, was_judged, self._is_judged = run.config, self._is_judged, True
        limit = config.policy.get("max_scale_in_percent")
        was_established = write.before.ready and not write.before.mark("starting")
        if was_judged or limit is None or "lineage" in config.policy or not was_established:
            return
        self.history.count("limit judged in a replacement")
        sight = self._deciding_sight or run.sights.get(write.name)
        live = min(write.before.desired, sight.desired) if sight else write.before.desired
        new = (group.desired for group in map(self.account.group, run.created) if group)
        size = max(config.desired or 0, config.min_size, *new)
        if (live - size) * 100 > live * limit:
            self.fail(f"{short(write.name)} at {live} gave way to a group of {size}, past {limit}%")

    def end(self, run: Run) -> None:
        before = self._applied.get(self._old)
        if before and run.result == "succeeded" and "lineage" in run.config.policy:
            self._judge_edits(run, before)
        for name in run.applies_to:
            self._applied.pop(name, None)
            if run.result == "succeeded" and not run.was_held:
                self._applied[name] = run.config

    def _judge_edits(self, run: Run, before: Config) -> None:
        config, new = run.config, self.account.group(run.created[0])
        is_heeded = not any(each.ignores("desired_capacity") for each in (before, config))
        if is_heeded and None is not before.desired != config.desired is not None:
            self.history.count("size edited in a replacement")
            if self._peak < config.desired:
                self.fail(f"{short(new.name)} never had its edited size of {config.desired}")
        is_blind = run.was_tainted or run.plan.config["target_group_arns"] is UNKNOWN
        if is_blind and not config.of(ATTACHMENT):
            return
        for key in sorted(before.entries.keys() - config.entries.keys() - self._touched):
            if key[0] == ATTACHMENT and not any(c.ignores_entry(key) for c in (before, config)):
                self.history.count("attachment removed in a replacement")
                if key in new.entries:
                    self.fail(f"{short(new.name)} inherited {label(key)}, which was removed")
