"""Groups are made once and destroyed on purpose, writes take effect once, and applies converge."""

from devtools.simulation.account import TAG, Snapshot, Write
from devtools.simulation.checks.base import Check, Run
from devtools.simulation.checks.entries import declared_for
from devtools.simulation.configs import DISCOVERY, Config
from devtools.simulation.history import label, short


class Groups(Check):
    name = "groups"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._protected: set[str] = set()

    def our_write(self, run: Run, write: Write) -> None:
        name = short(write.name)
        if run.kind == "plan" or (run.adopts and not run.destroys):
            self.fail(f"{write.call.action} by a plan or an adoption, which must write nothing")
        if write.before is None:
            self._protected.discard(write.name)
            if len(run.created) > 1 or run.plan.action not in ("create", "replace"):
                self.fail(f"{name} is a group more than was planned")
        elif write.after.is_deleting and write.name not in run.destroys:
            self.fail(f"{name} was deleted, and no plan said so")
        if write.name in run.destroys and write.name in self._protected:
            self.fail(f"{name} has prevent_destroy, and a destroy called {write.call.action}")

    def end(self, run: Run) -> None:
        for name in run.applies_to:
            if not run.config.policy.get("prevent_destroy"):
                self._protected.discard(name)
            elif run.result == "succeeded":
                self._protected.add(name)

    def accounted_for(self, states: list[dict]) -> None:
        """Limit: a create that is killed saves no state. The operator deals with that first."""
        for group in self.account.groups():
            holders = [s for s in states if s["id"] == group.name and s["arn"] in ("", group.arn)]
            if len(holders) != 1:
                self.fail(f"{short(group.name)} exists, and is in {len(holders)} states")


class Repeats(Check):
    """However often a run sends a write, it takes effect once.

    Putting an entry or a bound again only restores what is declared, and a group that is being
    emptied is meant to be held down. What is left is sizes, refreshes and terminations.

    Limit: an update has no token. If its reply is lost, and the call just before the next
    attempt shows the old size, nobody can tell whether it was never done or has been undone.
    For a raise the same goes for any smaller size, and the safe answer is to raise again.
    """

    name = "repeats"

    def begin(self, run: Run) -> None:
        self._effects: set[str] = set()
        self._sizes_before: dict[str, set[int]] = {}

    def our_write(self, run: Run, write: Write) -> None:
        before, after, params = write.before, write.after, write.call.params
        name = short(write.name)
        if before and after.refreshes > before.refreshes:
            self.history.count("apply starts a refresh")
            self._once(f"started a refresh of {name}")
        if params.get("ShouldDecrementDesiredCapacity"):
            for instance in params.get("InstanceIds") or [params["InstanceId"]]:
                self._once(f"decremented {name} for {instance}")
        is_drained = write.name == run.rolls and after.is_moving
        if (
            "DesiredCapacity" in params
            and before
            and write.name in run.applies_to
            and not is_drained
        ):
            self._resized(run, write, f"resized {name} to {after.desired}")

    def _resized(self, run: Run, write: Write, effect: str) -> None:
        seen = run.size_just_read(write.name)
        if effect not in self._sizes_before:
            self._sizes_before[effect] = {write.before.desired, seen} - {None}
        elif write.before.desired == write.after.desired:
            return
        elif seen in self._sizes_before[effect] or self._is_short(run, effect, seen, write):
            self.history.count("limit: a lost write looked undone")
            return
        self._once(effect)

    def _is_short(self, run: Run, effect: str, seen: int | None, write: Write) -> bool:
        sizes = [seen, *self._sizes_before[effect]]
        return run.config.shares_size and None not in sizes and max(sizes) < write.after.desired

    def _once(self, effect: str) -> None:
        if effect in self._effects:
            self.fail(f"one run twice {effect}")
        self._effects.add(effect)


class Convergence(Check):
    """The group has what is declared, and nothing of a create or a move is left on it.

    Limits: a killed apply forgets the refresh that it owed, so old instances may remain, and so
    does a tainted group that could not be destroyed. And a lease that its runner could not delete
    stays, expired, until the next move.
    """

    name = "convergence"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._forgetful: set[str] = set()

    def end(self, run: Run) -> None:
        if run.result == "killed":
            self._forgetful.update(run.applies_to)
        if run.drops_private_state and run.result == "failed":
            self._forgetful.update(run.destroys)
        if run.source and run.result == "succeeded":
            self._check_move_is_over(run)

    def _check_move_is_over(self, run: Run) -> None:
        source, destination = map(self.account.group, (run.source, run.destination))
        if run.kind in ("shift", "drain") and not _is_retired(source):
            self.fail(f"the {run.kind} succeeded, and {short(source.name)} is not retired")
        if destination and (
            destination.mark("retired") or not DISCOVERY.keys() <= destination.names(TAG)
        ):
            self.fail(f"the {run.kind} succeeded, and {short(destination.name)} is not in use")

    def settled(self, config: Config, group: Snapshot) -> None:
        wanted = {"version": config.version, "grace": config.grace}
        if group.mark("retired"):
            wanted["desired"] = 0
        else:
            wanted |= {"min_size": config.min_size, "max_size": config.max_size}
            if not config.shares_size and config.desired is not None:
                wanted["desired"] = config.desired
        if config.refreshes and group.name not in self._forgetful:
            wanted["instance_versions"] = (config.version,) * len(group.instance_versions)
        name = short(group.name)
        for what, value in wanted.items():
            if getattr(group, what) != value:
                self.fail(f"{name} has {what} {getattr(group, what)}, not {value}")
        for key, value in declared_for(config, group).items():
            if group.entries.get(key) != value:
                self.fail(f"{name} has {label(key)} = {group.entries.get(key)}, not {value}")
        temporary = ("starting", "shift", *(() if group.mark("retired") else ("journal",)))
        for key in sorted(group.names(TAG)):
            if key.startswith(tuple(f"fleetkeel:{each}" for each in temporary)):
                self.fail(f"{name} still has the tag {key}")


def _is_retired(group: Snapshot) -> bool:
    # The EKS API reference gives 1 as the least maxSize of a node group.
    least = 1 if (TAG, "eks:nodegroup-name") in group.entries else 0
    return bool(group.mark("retired")) and not group.ready and group.max_size == least
