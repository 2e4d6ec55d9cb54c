"""The launch templates that a group refers to."""

from collections.abc import Iterator, Mapping

from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.schema.field import Field
from fleetkeel.core.schema.group import ARGUMENTS
from fleetkeel.core.schema.launch import ALIASES, LAUNCH_ARGUMENTS
from fleetkeel.core.schema.shapes import same, with_defaults
from fleetkeel.core.values import UNKNOWN, Value, Values, only

_SPELLINGS = (("id", "name"), ("launch_template_id", "launch_template_name"))


def _references(value: Value) -> Iterator[tuple[Value, Value, Value]]:
    """(ID, name, version) of each template named anywhere in launch arguments."""
    if isinstance(value, dict):
        for identifier, name in _SPELLINGS:
            if identifier in value or name in value:
                yield value.get(identifier), value.get(name), value.get("version")
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _references(inner)


def _launch(arguments: Values) -> list[Value]:
    return [arguments.get(name) for name in LAUNCH_ARGUMENTS]


def _in_use(group: Group) -> set[tuple[str, str]]:
    found = _references(_launch(group.arguments))
    return {(template, version or "$Default") for template, _, version in found if template}


def identifiers(group: Group) -> set[str]:
    return {template for template, _ in _in_use(group)}


def versions(arguments: Values) -> set[Value]:
    return {version for _, _, version in _references(_launch(arguments))}


def overrides(arguments: Values) -> list[Values]:
    """Those that are known."""
    mixed = only(only(arguments.get("mixed_instances_policy")).get("launch_template"))
    listed = mixed.get("override")
    return [each for each in listed if each is not UNKNOWN] if isinstance(listed, list) else []


def differ_only_in_version(before: Values, after: Values) -> bool:
    """Of the launch arguments in `after`."""

    def unversioned(value: Value) -> Value:
        if isinstance(value, dict):
            return {key: unversioned(inner) for key, inner in value.items() if key != "version"}
        return [unversioned(item) for item in value] if isinstance(value, list) else value

    return all(
        same(field, *(_spelt(field, unversioned(each)) for each in (value, before.get(name))))
        for name, value in after.items()
        for field in [ARGUMENTS[name]]
    )


def _spelt(field: Field, value: Value) -> Value:
    return with_defaults({field.name: field}, {field.name: value})[field.name]


def aliased(group: Group) -> list[tuple[str, str]]:
    """(template ID, alias) for each template whose version can move without an edit."""
    return sorted(reference for reference in _in_use(group) if reference[1] in ALIASES)


def wanted(group: Group, aliases: Mapping[str, str]) -> dict[str, set[tuple[str, str]]]:
    """Instance type -> each (template ID, version) that a new one could get. "" stands for any."""

    def resolved(value: Value) -> set[tuple[str, str]]:
        named = ((template, version or "$Default") for template, _, version in _references(value))
        return {(t, aliases.get(f"{t} {version}", version)) for t, version in named if t}

    mixed = only(only(group.arguments.get("mixed_instances_policy")).get("launch_template"))
    plain = group.arguments.get("launch_template")
    common = resolved(mixed.get("launch_template_specification") or plain)
    by_type: dict[str, set[tuple[str, str]]] = {}
    for override in mixed.get("override") or [{}]:
        kind = override.get("instance_type") or ""
        by_type[kind] = by_type.get(kind, set()) | (resolved(override) or common)
    return by_type


def out_of_date(group: Group, aliases: Mapping[str, str]) -> list[Instance]:
    """The instances that a new one would not match: in template, version or instance type."""
    configuration, by_type = group.arguments.get("launch_configuration"), wanted(group, aliases)

    def is_current(each: Instance) -> bool:
        if configuration:
            return bool(each.launch_configuration == configuration)
        allowed = by_type.get(each.instance_type, set()) | by_type.get("", set())
        return (each.template_id, each.template_version) in allowed

    return [each for each in group.instances if not each.is_leaving and not is_current(each)]


def fully_named(launch: Values, known: Values) -> Values:
    """A refresh names a template by ID or by name. This adds the other, if `known` has both."""
    pairs = [found[:2] for found in _references(_launch(known)) if all(found[:2])]

    def filled(value: Value) -> Value:
        if isinstance(value, list):
            return [filled(item) for item in value]
        if not isinstance(value, dict):
            return value
        body = {key: filled(inner) for key, inner in value.items()}
        for keys in _SPELLINGS:
            for pair in pairs:
                if tuple(map(body.get, keys)) in ((pair[0], None), (None, pair[1])):
                    body.update(zip(keys, pair, strict=True))
        return body

    return {name: filled(value) for name, value in launch.items()}
