"""Sends each of Terraform's calls to the code that answers it."""

from dataclasses import replace

from fleetkeel.core.problems import warning
from fleetkeel.core.schema.group import HOOKS
from fleetkeel.core.values import Values
from fleetkeel.engine import observe
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.catalogue import split_region
from fleetkeel.provider.resources.group import (
    announcing,
    applying,
    destroying,
    lookup,
    planning,
    view,
)
from fleetkeel.provider.resources.resource import Result


class Resource:
    def __init__(self, context: Context) -> None:
        self._context = context

    def read(self, state: Values, private: bytes) -> Result:
        context = self._context
        stored = lookup.remembered(context, state, private)
        record, region = stored.record, lookup.region(state)
        identity = lookup.identity(state, record)
        interest = lookup.interest(record)
        if record is None and state[HOOKS]:
            interest = replace(interest, hooks=True)
        seen = observe.observe(context.aws(region), identity, interest, recent=True)
        if seen is None or seen.group.deleting:
            if seen is None:
                context.confirm_gone(region, identity)
            fate = "is being deleted" if seen else "was deleted or taken over elsewhere"
            detail = f"{identity.arn} {fate}, and leaves the state."
            return Result(
                None, problems=[warning("The group is gone", detail)] * bool(identity.arn)
            )
        context.run.in_state.add(seen.group.arn)
        if record is None:
            state_of = view.of_imported if state["min_size"] is None else view.of_unadopted
            refreshed = state_of(state, seen.group, context.defaults)
            refreshed["effective_policy"] = None
        else:
            record = lookup.caught_up(record, seen)
            refreshed = view.of_adopted(state, record, seen, context.defaults)
        return Result(refreshed, replace(stored.unplanned(), record=record, seen=seen).encode())

    def plan(self, prior: Values | None, private: bytes, config: Values | None) -> Result:
        if config is None:
            return planning.destroy(self._context, prior, private) if prior else Result(None)
        if prior is None:
            return planning.create(self._context, private, config)
        return planning.update(self._context, prior, private, config)

    def apply(
        self, prior: Values | None, planned: Values | None, private: bytes, config: Values | None
    ) -> Result:
        if planned is None or config is None:
            return destroying.destroy(self._context, prior, private) if prior else Result(None)
        if prior is None:
            result = applying.create(self._context, planned, private)
        else:
            result = applying.update(self._context, prior, planned, private, config)
        return announcing.after_apply(self._context, prior, result)

    def import_(self, identifier: str) -> Result:
        name, region = split_region(identifier)
        return Result({"id": name, "name": name, "region": region or self._context.default_region})
