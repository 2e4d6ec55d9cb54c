"""The person at the keyboard: runs plans, applies and shifts, and picks up after a kill."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from devtools.driver import Driver, InconsistentPlan, Outcome
from devtools.simulation.account import STALE_SECONDS, Account
from devtools.simulation.checks.base import Run, Surge
from devtools.simulation.checks.checker import Checker
from devtools.simulation.configs import MAY_BE_UNKNOWN, Config, with_unknown
from devtools.simulation.history import History, label, short
from devtools.simulation.outsiders import Outsiders
from devtools.simulation.troubles import Endless, Troubles
from devtools.simulation.wire import ControlC, Crash, Killed, Process
from fleetkeel.core.moves.options import (
    Amount,
    DrainRequest,
    Options,
    Request,
    ResumeRequest,
    RollRequest,
    TimeLimit,
)
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine.moves.drain import drain
from fleetkeel.engine.moves.resume import resume
from fleetkeel.engine.moves.roll import roll
from fleetkeel.engine.moves.shift import shift

# About how many calls each makes, so that troubles fall within it.
_CALLS = {"plan": 3, "update": 12, "create": 18, "destroy": 12, "replace": 30, "none": 20}
_MOVE_CALLS = 80
_DRAIN_CALLS = 200


@dataclass
class Resource:
    config: Config
    fleet: str = ""
    driver: Driver = field(default_factory=lambda: Driver(None))
    is_unread: bool = False
    """Whether its last apply could not read the group back."""

    @property
    def name(self) -> str | None:
        return self.driver.state and self.driver.state["id"]

    @property
    def states(self) -> list[dict]:
        found = (self.driver.state, *(state for state, _ in self.driver.deposed))
        return [state for state in found if state]


class Operator:
    def __init__(
        self,
        random: Random,
        account: Account,
        history: History,
        outsiders: Outsiders,
        over_http: bool,
    ) -> None:
        self._random, self._account, self._history = random, account, history
        self._over_http = over_http
        self._choices = Random(repr(random.getstate()))
        """Of how a command is given. They leave the rest of a seed's story as it is."""
        self.checker = Checker(account, history)
        self.outsiders = outsiders
        self.troubles = Troubles(random, account, history, self.outsiders)
        self._move_calls = _DRAIN_CALLS if account.cluster else _MOVE_CALLS
        self._cluster = account.cluster and account.cluster.name
        self.surge = random.choice((Surge(1), Surge(1), Surge(2), Surge(50, is_percent=True)))
        self._shifts_surge = random.random() < 0.3
        self._last_move: tuple[str, Sequence[str], bool] | None = None
        self.said = ""
        """The last run's errors."""

    def plan(self, resource: Resource, *, calm=False, destroy=False, **options) -> Run | None:
        """The apply to come, or None if there is no plan."""
        config, driver, plan = resource.config, resource.driver, None
        self._account.clock.sleep(STALE_SECONDS + 1)
        began, run = self._account.clock.now(), Run("plan", fleet=resource.fleet)
        self._history.note(f"plan {'-destroy' if destroy else _described(config)}")
        arguments = None if destroy else config.arguments(self._account)
        if not calm and self._random.random() < 0.15:
            self._history.event("plan with -refresh=false")
            began, options["refresh"] = 0, False
        if arguments and not calm and self._random.random() < 0.15:
            self._history.event("unknown value", name := self._random.choice(MAY_BE_UNKNOWN))
            arguments = with_unknown(arguments, name)
        is_troubled = not calm and self._random.random() < 0.3
        with self._running([run], _CALLS["plan"] * is_troubled) as process:
            driver.context = process.provider()
            plan = driver.plan(arguments, ignore_changes=config.ignored_by_terraform, **options)
            self._read(run, plan)
        if run.result != "succeeded":
            return None
        old = [state["id"] for state, _ in driver.deposed]
        old += [resource.name] if plan.action in ("replace", "destroy") else []
        updates = resource.name if plan.action in ("update", "none") and plan.prior else None
        adopts = bool(updates) and not plan.prior["effective_policy"]
        apply = Run("apply", config, plan, began, updates, tuple(old), adopts)
        apply.fleet = resource.fleet
        if updates and config.drains_edits:
            apply.rolls, apply.surge = updates, self.surge
        # With -refresh=false, the state may still show a move that has ended or been rolled back.
        notices = ("A move is unfinished", "The group is retired")
        apply.was_held = self._is_held(updates) or any(each in plan.text for each in notices)
        apply.was_tainted = driver.tainted
        return apply

    def apply(self, resource: Resource, run: Run, *, calm=False) -> None:
        driver, plan, self._last_move = resource.driver, run.plan, None
        run.was_held |= self._is_held(run.updates)
        self._history.event(
            f"apply: {plan.action}", "live_capacity {} -> {}".format(*plan.capacity)
        )
        drains = run.empties if run.destroys else run.rolls and "drain" in plan.text
        calls = self._move_calls if drains else _CALLS[plan.action]
        with self._running([run], 0 if calm else calls) as process:
            driver.context = process.provider()
            known = plan.config and run.config.arguments(self._account)
            try:
                outcome = driver.apply_plan(plan, known, create_before_destroy=run.config.is_prefix)
            except InconsistentPlan:
                # Limit: with nothing stored and no refresh, the plan had to read the group.
                if run.planned_at or not resource.is_unread:
                    raise
                self._history.event("limit: Terraform refuses a plan that read the group")
                return
            self._read(run, outcome)
            resource.is_unread = "The group could not be read back" in run.summaries
        if run.result == "killed":
            self._recover(resource, run)

    def plan_and_apply(self, resource: Resource, *, calm=False, **options) -> bool:
        if run := self.plan(resource, calm=calm, **options):
            self.apply(resource, run, calm=calm)
        return run is not None and run.result == "succeeded"

    def shift(self, blue: str, green: str | None, *, rollback: bool, calm=False) -> bool:
        source, destination = (green, blue) if rollback else (blue, green)
        run = Run("rollback" if rollback else "shift", source=source, destination=destination)
        run.surge = self.surge if self._shifts_surge and green else None
        run.fleet = self.checker.runs.fleet_of(blue)
        request = Request(blue, green, self._cluster, rollback, self._options(run, calm))
        return self._command([run], [blue], lambda aws: shift(aws, request, self._report), calm)

    def drain(self, source: str, node_pool: str, *, calm=False) -> bool:
        run = Run("drain", source=source, fleet=self.checker.runs.fleet_of(source))
        request = DrainRequest([source], node_pool, self._cluster, self._options(run, calm))
        return self._command([run], [source], lambda aws: drain(aws, request, self._report), calm)

    def roll(
        self,
        *names: str,
        everything=False,
        abandon=False,
        parallel: int | None = None,
        calm=False,
        is_undisturbed=False,
    ) -> bool:
        """`is_undisturbed` says that nobody else acts, and that no fault has left a trace."""
        everything = everything and not any(map(self._is_held, names))
        runs = [
            Run(
                "abandon" if abandon else "roll",
                rolls=name,
                fleet=self.checker.runs.fleet_of(name),
                surge=self.surge,
                replaces_all=everything,
                moves_pods_once=is_undisturbed and parallel is None,
            )
            for name in names
        ]
        options = self._options(runs[0], calm or is_undisturbed)
        request = RollRequest(names, self._cluster, everything, abandon, options, parallel=parallel)

        def perform(aws):
            if not (calm or abandon or self.outsiders.is_gentle) and self._random.random() < 0.15:
                edit = partial(self.outsiders.edit_templates, names)
                self.troubles.aim("template edited mid-roll", edit, 100)
            return roll(aws, request, self._report)

        return self._command(runs, names, perform, calm)

    def _options(self, run: Run, calm: bool) -> Options:
        step, batch = (Amount(self._random.choice((50, 100)), percent=True) for _ in range(2))
        surge = run.surge and Amount(run.surge.number, run.surge.is_percent)
        options = Options(step, batch, patience_seconds=60, surge=surge)
        if calm or self._choices.random() > 0.15:
            return options
        seconds = self._choices.choice((20, 60, 150))
        self._history.event("time limit", f"{seconds}s")
        starts_at = self._account.clock.now() + STALE_SECONDS + 1
        return replace(options, time_limit=TimeLimit(starts_at, seconds))

    def _resumes(self, run: Run, names: Sequence[str]) -> bool:
        """Whether `resume` is used in place of the same command again."""
        groups = [self._account.group(name) for name in names]
        this, last = (run.kind, names, run.replaces_all), self._last_move
        self._last_move = this
        is_the_same = this == last and all(each and each.is_moving for each in groups)
        return (
            is_the_same and run.kind in ("shift", "roll", "drain") and self._choices.random() < 0.5
        )

    def _command(
        self, runs: Sequence[Run], names: Sequence[str], perform: Callable, calm: bool
    ) -> bool:
        run = runs[0]
        self._account.clock.sleep(STALE_SECONDS + 1)
        is_under_way = any(each and each.is_moving for each in map(self._account.group, names))
        options = " ".join(map(short, names))
        options += f" --surge {run.surge}" * bool(run.surge) + " --all" * run.replaces_all
        self._history.event(
            f"{run.kind}{' of an unfinished move' if is_under_way else ''}", options
        )
        if self._resumes(run, names):
            self._history.event("resume")
            request = ResumeRequest(names, self._cluster)
            perform = partial(resume, request=request, report=self._report)
        with self._running(runs, 0 if calm else self._move_calls * len(runs)) as process:
            try:
                self._history.note(f"  {perform(process.region()).summary}")
                self._read(run, Outcome())
            except Refusal as refusal:
                self._read(run, Outcome(list(refusal.problems)))
            except (Crash, ControlC):
                self._history.note("  stopped")
        return run.result == "succeeded"

    def _report(self, event: object) -> None:
        if isinstance(event, Problem):
            self._history.note(f"  warning: {event.summary}")

    def _is_held(self, name: str | None) -> bool:
        group = self._account.group(name)
        return bool(group and (group.is_moving or group.mark("retired")))

    @contextmanager
    def _running(self, runs: Sequence[Run], calls: int) -> Iterator[Process]:
        """One process. How it ends is written in the first run, and holds for all."""
        process, run = Process(self._account, over_http=self._over_http), runs[0]

        def take_turn() -> None:
            self.troubles.give_turn(process)
            self.checker.give_turn(runs)

        process.on_turn = take_turn
        self.troubles.begin(process, calls, is_command=run.is_command)
        self.checker.begin(*runs)
        try:
            yield process
        except Killed:
            run.result = "killed"
            self._history.note(f"  the {run.kind} is dead")
        except Endless:
            self.checker.require(False, "deadline", f"the {run.kind} did not end")
        except Exception as error:
            if self.checker.violations:
                raise
            # The driver asserts Terraform's contracts. Anything else escaped from the product.
            self._history.note(traceback.format_exc(limit=-4))
            self.checker.require(False, "no bug", f"{type(error).__name__}: {error}")
        self.troubles.end(process)
        self._history.count(f"{run.kind} {run.result}")
        for each in runs:
            each.result = run.result
        self.checker.end(*runs)

    def _read(self, run: Run, outcome: Outcome) -> None:
        run.result = "failed" if outcome.failed else "succeeded"
        run.summaries = [each.summary for each in outcome.problems]
        self.said = "\n".join(str(each) for each in outcome.problems if not each.warning)
        for problem in outcome.problems:
            self._history.note(f"  {'warning' if problem.warning else 'error'}: {problem.summary}")
            if self._cluster and not problem.warning:
                self._history.note(f"    {' '.join(problem.detail.split())}")
            is_bug = "A bug in Fleetkeel" in str(problem) and "Crash:" not in problem.detail
            self.checker.require(not is_bug, "no bug", problem.detail.partition("\n")[0])

    def _recover(self, resource: Resource, run: Run) -> None:
        """A killed create leaves a group in no state. It is taken over, imported or deleted."""
        driver = resource.driver
        if run.plan.action == "replace" and driver.state is None and run.config.is_prefix:
            driver.state, driver.private = driver.deposed.pop()
        known = [state["id"] for state in resource.states]
        for name in (each for each in run.created if each not in known):
            self._account.clock.sleep(STALE_SECONDS + 1)
            if not run.config.is_prefix and self._random.random() < 0.6:
                self._history.event("apply over a killed create")
                mark = (group := self._account.group(name)) and group.mark("starting")
                is_unfinished = bool(mark) and not mark.startswith("failed")
                self.plan_and_apply(resource, calm=True)
                if is_unfinished:
                    self.checker.require(resource.name == name, "groups", "an orphan was left")
                    continue
                self.checker.require("name is taken" in self.said, "groups", "a namesake was used")
            if driver.state or driver.deposed or self._random.random() < 0.3:
                self._history.event("killed create deleted", short(name))
                self.outsiders.delete(name)
            else:
                self._history.event("killed create imported", short(name))
                driver.import_(name)
                driver.tainted = False
                adopted = self.plan_and_apply(replace(resource, config=run.config), calm=True)
                self.checker.require(adopted, "groups", f"the import failed: {self.said}")


def _described(config: Config) -> str:
    entries = (
        f"{label(key)}={value}" for key, value in config.entries.items() if "k8s" not in key[1]
    )
    flags = ("as_traffic_sources", "refreshes", "force_delete", "policy_in_tags", "protects")
    return " ".join(
        (
            config.name + "*" * config.is_prefix,
            f"{config.min_size}/{config.desired}/{config.max_size} v{config.version}",
            *(each.removesuffix("=True") for each in entries),
            *(flag for flag in flags if getattr(config, flag)),
            *(
                f"{each}={getattr(config, each)}"
                for each in ("weight", "warm_pool")
                if getattr(config, each)
            ),
            *(f"{name}={value}" for name, value in config.policy.items() if name != "timeout"),
            *(f"lifecycle.ignore_changes={name}" for name in config.ignored_by_terraform),
        )
    )
