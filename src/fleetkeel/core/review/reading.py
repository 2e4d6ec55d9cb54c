"""Reads the JSON of a plan into types."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.review import coverage, document, resource_types, shapes
from fleetkeel.core.review.plan import KEY, Action, Plan, Resource
from fleetkeel.core.review.secrets import Secrets, code, strings
from fleetkeel.core.review.shapes import damaged, member, members
from fleetkeel.core.values import Value, Values

_ACTIONS: Mapping[tuple[str, ...], Action] = {
    ("no-op",): Action.KEEP,
    ("create",): Action.CREATE,
    ("update",): Action.UPDATE,
    ("delete",): Action.DESTROY,
    ("create", "delete"): Action.REPLACE,
    ("delete", "create"): Action.REPLACE,
    ("forget",): Action.FORGET,
    # The old object goes on running, outside the state.
    ("create", "forget"): Action.CREATE,
    ("forget", "create"): Action.CREATE,
}

_Identity = tuple[str, str | None]
"""An address, and the key of a deposed object."""


def read(shown: Values, state: Values | None = None) -> Plan:
    """`state` is the one inside the saved plan. Only it records create_before_destroy."""
    gaps = document.check(shown)
    reader = _Reader(None if state is None else frozenset(_creating_first(state)))
    for stored in _stored(member(shown, "prior_state", dict)):
        reader.add_stored(stored)
    gaps += coverage.gaps(shown, [address for address, _ in reader.resources])
    for change in members(shown, "resource_changes", dict):
        reader.add_change(change)
    secrets = Secrets([*reader.secrets, *_sensitive_variables(shown)])
    return Plan(tuple(reader.resources.values()), tuple(reader.lookups), secrets, gaps)


def _stored(state: Values) -> Iterator[Values]:
    waiting = [member(member(state, "values", dict), "root_module", dict)]
    while waiting:
        module = waiting.pop()
        waiting += reversed(members(module, "child_modules", dict))
        for resource in members(module, "resources", dict):
            yield {**resource, "module_address": module.get("address")}


def _sensitive_variables(shown: Values) -> Iterator[str]:
    root = member(member(shown, "configuration", dict), "root_module", dict)
    declared, given = member(root, "variables", dict), member(shown, "variables", dict)
    for name in declared:
        if member(declared, name, dict).get("sensitive"):
            yield from strings(given.get(name))


def _creating_first(state: Values) -> Iterator[str]:
    for resource in members(state, "resources", dict):
        for instance in members(resource, "instances", dict):
            if instance.get("create_before_destroy") and not instance.get("deposed"):
                yield _spelt(resource, resource.get("module"), instance.get("index_key"))


def _spelt(resource: Values, module: Value, key: Value) -> str:
    """One spelling for an instance, which needs no knowledge of how addresses escape keys."""
    return json.dumps([module or "", resource.get("type"), resource.get("name"), key])


class _Reader:
    def __init__(self, creating_first: frozenset[str] | None) -> None:
        self._creating_first = creating_first
        self.resources: dict[_Identity, Resource] = {}
        self.lookups: list[Resource] = []
        self.secrets: set[str] = set()

    def add_stored(self, stored: Values) -> None:
        """A targeted plan lists no change for most of these."""
        if stored.get("mode") == "ephemeral":
            return
        resource = self._named(stored, member(stored, "deposed_key", str))
        values, sensitive = self._values(resource, stored, "values", "sensitive_values")
        depends_on = tuple(members(stored, "depends_on", str))
        resource = replace(
            resource, before=values, after=values, sensitive=sensitive, depends_on=depends_on
        )
        if stored.get("mode") == "data":
            self.lookups.append(resource)
        else:
            self.resources[resource.address, resource.deposed] = resource

    def add_change(self, listed: Values) -> None:
        if listed.get("mode") in ("data", "ephemeral"):
            return
        resource = self._named(listed, member(listed, "deposed", str))
        change = member(listed, "change", dict)
        actions = tuple(members(change, "actions", str))
        action = _action(resource, actions)
        stored = self.resources.get((resource.address, resource.deposed))
        if stored and action is Action.KEEP:
            return
        before, was_sensitive = self._values(resource, change, "before", "before_sensitive")
        after, sensitive = self._values(resource, change, "after", "after_sensitive")
        paths = members(change, "replace_paths", list)
        resource = replace(
            resource,
            action=action,
            before={} if action is Action.CREATE else before,
            after=before if action is Action.FORGET else after,
            sensitive=was_sensitive | sensitive,
            depends_on=stored.depends_on if stored else (),
            replaced_for=tuple(sorted({str(path[0]) for path in paths if path})),
        )
        if action is Action.REPLACE and resource.creates_first is None:
            resource = replace(resource, creates_first=actions[0] == "create")
        _check_complete(resource)
        self.resources[resource.address, resource.deposed] = resource

    def _named(self, body: Values, deposed: str) -> Resource:
        address, kind = member(body, "address", str), member(body, "type", str)
        if not address or not kind:
            raise damaged("A resource's address or type")
        module = member(body, "module_address", str)
        creates_first = True if deposed else None
        if not deposed and self._creating_first is not None:
            creates_first = _spelt(body, module, body.get("index")) in self._creating_first
        return Resource(
            address,
            kind,
            module,
            block=KEY.sub("", address),
            provider=member(body, "provider_name", str),
            deposed=deposed or None,
            creates_first=creates_first,
        )

    def _values(
        self, resource: Resource, body: Values, name: str, marks_name: str
    ) -> tuple[Values, frozenset[str]]:
        """The values, if they matter to a review, and the names of the sensitive ones."""
        fields = resource_types.FIELDS.get(resource.type)
        values, marks = member(body, name, dict), body.get(marks_name)
        unknown = member(body, "after_unknown", dict) if name == "after" else {}
        # The JSON leaves out unknown values, so a new resource may have none at all.
        if fields is None or not (values or unknown):
            return {}, frozenset()
        sensitive = set()
        for argument, inner in (
            marks if isinstance(marks, dict) else dict.fromkeys(values, marks)
        ).items():
            for texts in shapes.marked(values.get(argument), inner) if inner else ():
                sensitive.add(argument)
                self.secrets.update(texts)
        wanted = {key: shapes.with_unknowns(values.get(key), unknown.get(key)) for key in fields}
        if wrong := shapes.misfit(fields, wanted):
            raise damaged(f"The {wrong} of {code(resource.address)}")
        return shapes.completed(fields, wanted), frozenset(sensitive)


def _action(resource: Resource, actions: tuple[str, ...]) -> Action:
    if actions not in _ACTIONS:
        detail = (
            f"The plan's action for {code(resource.address)} is {code(', '.join(actions))}, which "
            "this Fleetkeel does not know. Upgrade Fleetkeel."
        )
        raise Refusal(Problem("Unsupported plan format", detail))
    return _ACTIONS[actions]


def _check_complete(resource: Resource) -> None:
    if resource.type not in resource_types.FIELDS:
        return
    lacks_before = resource.action is not Action.CREATE and not resource.before
    if lacks_before or (resource.is_written and not resource.after):
        raise damaged(f"The change to {code(resource.address)}")
