"""Writes the parts of the docs whose source of truth is the code: `make docs`.

A page marks each such part with two comments, and whatever stands between them is replaced.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from devtools.toolchain import ROOT
from fleetkeel.cli.app import app
from fleetkeel.core.model.policy import POLICY
from fleetkeel.core.schema.field import Field, Fields, Role
from fleetkeel.core.schema.launch import INT_MAX
from fleetkeel.kube import role
from fleetkeel.provider.configuration import PROVIDER
from fleetkeel.provider.resources.catalogue import GROUP, NODE_GROUP_SIZE
from fleetkeel.selftest.probe import Probe
from fleetkeel.selftest.probes import GUESSES, journey, requests

GENERATED = re.compile(r"(<!-- `make docs` writes: ([\w-]+) -->).*?(<!-- end -->)", re.DOTALL)
_MOST_CHOICES_LISTED = 9


def _row(field: Field) -> str:
    notes = ["Required."] * field.required
    if (
        0 < len(field.choices) <= _MOST_CHOICES_LISTED
        and f"`{field.choices[-1]}`" not in field.description
    ):
        notes.append(f"Takes {', '.join(f'`{each}`' for each in field.choices)}.")
    if field.limits and "string" not in field.kind.value and field.limits[1] != INT_MAX:
        notes.append(f"From {field.limits[0]} to {field.limits[1]}.")
    if field.default not in (None, []):
        notes.append(f"Default: `{json.dumps(field.default)}`.")
    if (
        field.computed
        and field.role is Role.SETTING
        and field.api
        and not field.unset
        and "Template" not in field.api
    ):
        notes.append("If omitted, what AWS has is kept.")
    return f"| `{field.name}` | {field.kind.value} | {' '.join([field.description, *notes])} |"


def _table(fields: list[Field]) -> str:
    return "\n".join(["| Name | Type | Meaning |", "|---|---|---|", *map(_row, fields)])


def _blocks(fields: Fields, path: str = "") -> Iterator[str]:
    for field in fields.values():
        is_range = set(field.fields) == {"min", "max"}
        if field.fields and not is_range and field.fields.keys() != POLICY.keys():
            yield f"### `{path}{field.name}`\n\n{_table(list(field.fields.values()))}"
            yield from _blocks(field.fields, f"{path}{field.name}.")


def _schema(fields: Fields) -> str:
    arguments = [field for field in fields.values() if field.role is not Role.OUTPUT]
    outputs = [field for field in fields.values() if field.role is Role.OUTPUT]
    parts = [f"## Arguments\n\n{_table(arguments)}", *_blocks(fields)]
    return "\n\n".join(parts + [f"## Attributes\n\n{_table(outputs)}"] * bool(outputs))


def _probes(probes: list[Probe]) -> str:
    def row(probe: Probe) -> str:
        needs = ", ".join(["`--launch`"] * probe.launches + ["`--eks`"] * probe.needs_eks)
        answer = "Yes" if probe.expected else "No"
        return f"| `{probe.name}` | {probe.question} | {answer} | {needs} |"

    header = ["| Probe | Question | Expected | Needs |", "|---|---|---|---|"]
    return "\n".join([*header, *map(row, probes)])


def _selftest() -> str:
    topics = {"Guesses": GUESSES, "Requests": requests.PROBES, "The engine": journey.PROBES}
    return "\n\n".join(f"### {title}\n\n{_probes(each)}" for title, each in topics.items())


def _usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper()
        return name if parameter.required or name.startswith("[") else f"[{name}]"
    if parameter.is_flag:
        return ""
    choices = "|".join(map(str, getattr(parameter.type, "choices", ())))
    is_number = parameter.type.name.startswith(("int", "float"))
    return parameter.metavar or choices or ("N" if is_number else parameter.name.upper())


def _parameter(parameter: Any) -> str:
    spellings = [_usage(parameter)]
    if parameter.param_type_name == "option":
        flags = (*parameter.opts, *parameter.secondary_opts)
        spellings = [f"{flag} {_usage(parameter)}".strip() for flag in flags]
    notes = [parameter.help or ""]
    if getattr(parameter.type, "max", None) is not None:
        notes.append(f"From {parameter.type.min} to {parameter.type.max}.")
    if parameter.default:
        notes.append(f"Default: `{parameter.default}`.")
    if parameter.envvar:
        notes.append(f"`{parameter.envvar}` also sets it.")
    cells = (", ".join(f"`{each}`" for each in spellings), " ".join(notes).strip())
    return f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |"


def _command(name: str, command: Any, shared: list[Any]) -> str:
    parameters = [each for each in command.params if not each.hidden and each not in shared]
    arguments = [_usage(each) for each in parameters if each.param_type_name == "argument"]
    usage = " ".join(filter(None, ["fleetkeel", name, "[OPTIONS]", *arguments]))
    table = "\n".join(
        ["| Argument or option | Meaning |", "|---|---|", *map(_parameter, parameters)]
    )
    return f"## {name or 'fleetkeel'}\n\n```text\n{usage}\n```\n\n{command.help}\n\n{table}"


def _commands() -> str:
    program: Any = typer.main.get_command(app)
    commands = (
        _command(name, command, program.params)
        for name, command in program.commands.items()
        if not command.hidden
    )
    return "\n\n".join([_command("", program, []), *commands])


def _yaml(text: str) -> str:
    return f"```yaml\n{text}```"


def parts() -> dict[str, str]:
    """By the name that a page's mark gives."""
    return {
        "commands": _commands(),
        "group": _schema(GROUP),
        "job": _yaml((ROOT / "examples/13-job/job.yaml").read_text()),
        "node-group-size": _schema(NODE_GROUP_SIZE),
        "placeholder-roles": _yaml(role.FOR_PLACEHOLDERS),
        "policy": _table(list(POLICY.values())),
        "probes": _selftest(),
        "provider": _schema(PROVIDER),
        "role": _yaml(role.manifest()),
    }


def pages() -> dict[Path, str]:
    """Each page that has a generated part, as it should read."""
    generated = parts()
    texts = {path: path.read_text() for path in sorted((ROOT / "docs").rglob("*.md"))}
    return {
        path: GENERATED.sub(lambda mark: f"{mark[1]}\n\n{generated[mark[2]]}\n\n{mark[3]}", text)
        for path, text in texts.items()
        if GENERATED.search(text)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
