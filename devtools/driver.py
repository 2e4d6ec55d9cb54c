"""Plays Terraform's part towards one resource, in this process and on the sandbox's clock.

It makes the same calls in the same order, and asserts the contracts that Terraform enforces. The
end-to-end tests show that the real CLIs agree; this lets rules be tested by the hundred.
"""

from dataclasses import dataclass, field

from fleetkeel.core.problems import Problem, has_errors
from fleetkeel.core.schema.field import Fields, Kind
from fleetkeel.core.values import UNKNOWN, is_known
from fleetkeel.provider import configuration
from fleetkeel.provider.context import Context
from fleetkeel.provider.protocol import codec
from fleetkeel.provider.resources.catalogue import RESOURCE_TYPES
from fleetkeel.provider.resources.resource import Result, problems_from
from fleetkeel.provider.run import Run


def connect(sandbox, **provider_block) -> Context:
    """A configured provider whose calls reach the sandbox."""
    block = {"region": "us-east-1", "access_key": "test", "secret_key": "test", **provider_block}
    context = Context(codec.conform(configuration.PROVIDER, block), sandbox.clock)
    sandbox.connect(context.session.botocore)
    return context


class InconsistentPlan(AssertionError):
    """Terraform's "inconsistent final plan", at which it stops before it applies anything."""


@dataclass
class Outcome:
    problems: list[Problem] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return has_errors(self.problems)

    @property
    def summaries(self) -> list[str]:
        return [problem.summary for problem in self.problems]

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.problems))


@dataclass
class Plan(Outcome):
    action: str = "error"
    """create, update, replace, destroy, none or error."""
    config: dict | None = None
    ignore_changes: tuple[str, ...] = ()
    prior: dict | None = None
    private: bytes = b""
    planned: dict | None = None
    create_private: bytes = b""
    """In a replacement that destroys first, this is all the private state that the destroy gets."""
    destroy_private: bytes = b""

    @property
    def capacity(self) -> tuple:
        """live_capacity before and after."""
        return tuple(each and each["live_capacity"] for each in (self.prior, self.planned))


class Driver:
    def __init__(self, context: Context, type_name: str = "aws_autoscaling_group") -> None:
        self.context = context
        self.state: dict | None = None
        self.private = b""
        self.tainted = False
        self.deposed: list[tuple[dict, bytes]] = []
        self._type = RESOURCE_TYPES[type_name]

    def plan(self, config, *, ignore_changes=(), force_replace=False, refresh=True) -> Plan:
        """A config of None plans a destroy. `ignore_changes` is Terraform's own."""
        self.context.run = Run()  # Each plan, and each apply, has a process of its own.
        plan = Plan(config=self._wire(config), ignore_changes=tuple(ignore_changes))
        plan.prior, plan.private = self.state and self._type.upgrade(self.state), self.private
        if self.state and refresh:
            read = self._call(plan, "read", plan.prior, self.private)
            if plan.failed:
                return plan
            plan.prior, plan.private = read.state, read.private
        if config is None:
            plan.destroy_private = self._call(plan, "plan", plan.prior, plan.private, None).private
            action = "destroy" if plan.prior else "none"
        else:
            action = self._plan_change(plan, force_replace)
        plan.action = "error" if plan.failed else action
        return plan

    def apply(self, config, **options) -> Outcome:
        """Plans and applies, and returns the problems of both."""
        create_before_destroy = options.pop("create_before_destroy", False)
        plan = self.plan(config, **options)
        if plan.failed:
            return plan
        applied = self.apply_plan(plan, create_before_destroy=create_before_destroy)
        return Outcome([*plan.problems, *applied.problems])

    def destroy(self) -> Outcome:
        return self.apply(None)

    def apply_plan(self, plan: Plan, config=None, *, create_before_destroy=False) -> Outcome:
        """`config` is the plan's, with its unknown values resolved."""
        assert not plan.failed, plan.text
        self.context.run = Run()
        outcome, config = Outcome(), self._wire(config) or plan.config
        self.state, self.private = plan.prior, plan.private
        if plan.action == "replace" and create_before_destroy:
            self.deposed.append((self.state, self.private))
            self.state, self.private = None, b""
        elif plan.action == "replace":
            self._call(outcome, "apply", self.state, None, plan.create_private, None)
            kept = (self.state, plan.create_private)
            self.state, self.private = kept if outcome.failed else (None, b"")
        elif plan.action == "destroy":
            self.state, self.private = self._destroy(outcome, self.state, plan.destroy_private)
        if plan.action in ("create", "replace", "update") and not outcome.failed:
            self._apply_change(outcome, plan, config)
        if self.state is None and self.deposed and plan.action == "replace":
            self.state, self.private = self.deposed.pop()
        if not outcome.failed:
            left = [self._destroy_deposed(outcome, *each) for each in self.deposed]
            self.deposed = [each for each in left if each[0]]
        return outcome

    def import_(self, identifier: str) -> None:
        imported = self._type.open(self.context).import_(identifier)
        self.state, self.private = self._wire(imported.state), imported.private

    def _plan_change(self, plan: Plan, force_replace: bool) -> str:
        plan.problems += self._type.validate(plan.config)
        if plan.failed:
            return "error"
        if plan.prior is None or self.tainted:
            new = self._call(plan, "plan", None, b"", plan.config)
            plan.planned, plan.create_private = new.state, new.private
            return "replace" if plan.prior else "create"
        shown = _ignoring(plan.config, plan.prior, plan.ignore_changes)
        result = self._call(plan, "plan", plan.prior, plan.private, shown)
        plan.planned = result.state
        if (result.replace or force_replace) and not plan.failed:
            second = Outcome()
            new = self._call(second, "plan", None, result.private, plan.config)
            plan.planned, plan.create_private = new.state, new.private
            plan.problems += second.problems if second.failed else []
            return "replace"
        is_same = not plan.failed and _agrees(self._type.fields, plan.planned, plan.prior)
        return "none" if is_same and is_known(plan.planned) else "update"

    def _apply_change(self, outcome: Outcome, plan: Plan, config: dict) -> None:
        fields, prior = self._type.fields, self.state
        shown = _ignoring(config, prior, plan.ignore_changes) if prior else config
        again = Outcome(self._type.validate(config))
        final = self._call(again, "plan", prior, self.private if prior else b"", shown)
        if again.failed:
            outcome.problems += again.problems
            return
        assert not final.replace, "an update became a replacement at apply"
        if not _agrees(fields, plan.planned, final.state):
            raise InconsistentPlan(_differences(plan.planned, final.state))
        if prior and is_known(final.state) and _agrees(fields, final.state, prior):
            return
        result = self._call(outcome, "apply", prior, final.state, final.private, config)
        if result.state is not None:
            assert is_known(result.state), "unknown values after apply"
            self.state, self.private = result.state, result.private
            self.tainted = outcome.failed and prior is None
        if not outcome.failed:
            assert _agrees(fields, final.state, self.state), _differences(final.state, self.state)

    def _destroy_deposed(self, outcome: Outcome, state: dict, private: bytes) -> tuple:
        """This is the only destroy that Terraform plans again during the apply."""
        own = Outcome()
        planned = self._call(own, "plan", state, private, None)
        outcome.problems += own.problems
        return (state, private) if own.failed else self._destroy(outcome, state, planned.private)

    def _destroy(self, outcome: Outcome, state: dict, private: bytes) -> tuple:
        own = Outcome()
        result = self._call(own, "apply", state, None, private, None)
        outcome.problems += own.problems
        return (state, result.private if result.state else private) if own.failed else (None, b"")

    def _call(self, outcome: Outcome, method: str, *arguments) -> Result:
        try:
            result = getattr(self._type.open(self.context), method)(*arguments)
        except Exception as error:
            result = Result(None, problems=problems_from(error))
        outcome.problems += result.problems
        return Result(self._wire(result.state), result.private, replace=result.replace)

    def _wire(self, values):
        return codec.decode(self._type.fields, codec.encode(self._type.fields, values))


def _ignoring(config: dict, prior: dict, names) -> dict:
    return {**config, **{name: prior[name] for name in names}}


def _agrees(fields: Fields, planned, actual) -> bool:
    """Whether every known part of `planned` is in `actual`."""
    if planned is UNKNOWN or planned is None or actual is None or actual is UNKNOWN:
        return planned is UNKNOWN or planned is actual
    return all(_field_agrees(f, planned[name], actual[name]) for name, f in fields.items())


def _field_agrees(row, planned, actual) -> bool:
    if not isinstance(planned, list | dict) or not isinstance(actual, list | dict):
        return planned is UNKNOWN or planned == actual
    if row.kind is Kind.OBJECT:
        return _agrees(row.fields, planned, actual)
    if row.kind is Kind.STRING_MAP:
        same_keys = planned.keys() == actual.keys()
        return same_keys and all(value in (UNKNOWN, actual[key]) for key, value in planned.items())

    def item_agrees(one, other):
        return _agrees(row.fields, one, other) if row.fields else one in (UNKNOWN, other)

    if row.kind in (Kind.STRING_SET, Kind.BLOCK_SET):
        return all(any(item_agrees(p, a) for a in actual) for p in planned) and all(
            any(item_agrees(p, a) for p in planned) for a in actual
        )
    return len(planned) == len(actual) and all(map(item_agrees, planned, actual))


def _differences(planned: dict, actual: dict) -> str:
    return "\n".join(
        f"{name}: planned {value}, then {actual[name]}"
        for name, value in planned.items()
        if value is not UNKNOWN and value != actual[name]
    )
