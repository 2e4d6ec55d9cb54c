"""What `adopt` refuses or points out before it writes anything."""

import re
from collections.abc import Iterator

from fleetkeel.core.problems import Problem, warning
from fleetkeel.overrides.discover.dependencies import Dependencies, Node
from fleetkeel.overrides.discover.module import Declaration, Resource
from fleetkeel.overrides.discover.module_tree import Configuration
from fleetkeel.overrides.discover.provider_schemas import locked_providers
from fleetkeel.overrides.discover.targets import Target
from fleetkeel.overrides.discover.terraform import Terraform
from fleetkeel.overrides.formats import AWS_SOURCE, FLEETKEEL, GROUP, LOCK, SPEC
from fleetkeel.overrides.hcl.outline import Attribute, Block, Item
from fleetkeel.overrides.hcl.references import ProviderName, without_indexes

# The oldest release that is known to take schema version 1, in which we store a group.
OLDEST_AWS = (5, 16, 0)
# After a template's own number in the same expression, an alias is only the fallback.
_ALIAS = re.compile(r'(?m)^(?:(?!\.(?:latest|default)_version\b).)*?("\$(?:Latest|Default)")')
_GROUP_REFERENCE = re.compile(rf"\b({GROUP}\.[\w-]+)(?:\[[^\]]*\])?(?:\.(\w+))?")
_LAUNCH_BLOCKS = ("launch_template", "mixed_instances_policy")


def too_old_to_go_back(terraform: Terraform) -> Iterator[Problem]:
    for address, block in locked_providers(terraform).items():
        version = Declaration([block]).text("version")
        numbers = tuple(map(int, re.findall(r"\d{1,9}", version)))
        if address.endswith(f"/{AWS_SOURCE}") and numbers < OLDEST_AWS:
            detail = (
                f"{LOCK} selects {AWS_SOURCE} {version}, which may not be able to read a group's"
                " state once Fleetkeel has written it, so there would be no way back. Upgrade to"
                f" {'.'.join(map(str, OLDEST_AWS))} or later, apply, and run this again."
            )
            yield Problem("hashicorp/aws is too old", detail)


def imports(configuration: Configuration, pending: list[Target]) -> Iterator[Problem]:
    """An import block cannot be overridden, and must agree with its resource's provider."""
    groups = {group.address: group for group in pending}
    for block in configuration.root.module.imports:
        to, provider = block.value("to"), block.value("provider")
        if to and provider and (group := groups.get(without_indexes(to.text.strip('"')))):
            name = ProviderName.at(provider)
            if name.name != FLEETKEEL:
                detail = (
                    f"this import block gives {group.address} to {name}, and no override can change"
                    " it. Apply it if you have not, then delete it, and run this again."
                )
                yield block.span.problem("An import block is in the way", detail)


def late_refresh(group: Target, graph: Dependencies) -> Iterator[Problem]:
    ours = [item for rule in group.rules for item in rule.arguments]
    items = [item for each in group.resource.items.values() for item in each]
    items = [item for item in items if item.kind not in {each.kind for each in ours}] + ours
    launching = [item for item in items if item.kind in _LAUNCH_BLOCKS]
    if any(item.kind == "instance_refresh" for item in items):
        inputs = set(graph.referenced(group.call, launching))
        inputs |= graph.of(inputs, through=lambda node: node.name.startswith(("var.", "local.")))
        texts = (each.span.text for each in [*launching, *filter(None, map(_value, inputs))])
        if alias := next(filter(None, map(_ALIAS.search, texts)), None):
            detail = (
                f"{group.address} can have an instance_refresh together with the template version"
                f" {alias[1]}. hashicorp/aws then starts no refresh for a new version. Fleetkeel"
                " does, but it sees the version only after the apply that creates it, so the"
                " refresh comes with the next apply, whatever that is for. To have both in one"
                " apply, set the version to the launch template's latest_version, through the"
                f" module's input or a launch_template block in {SPEC}. To have no refresh, remove"
                " the instance_refresh."
            )
            yield warning("A refresh will come one apply late", detail)


def _value(node: Node) -> Attribute | None:
    """The text that gives a local or a variable its value."""
    kind, _, name = node.name.partition(".")
    found: list[Item] = list(node.call.module.definitions[node.name])
    if kind == "var":
        passed = node.call.declaration.items.get(name) if node.call.parent else None
        blocks = [each for each in found if isinstance(each, Block)]
        found = passed or Declaration(blocks).items.get("default", [])
    return next((each for each in reversed(found) if isinstance(each, Attribute)), None)


def triggered(configuration: Configuration, updated: list[Target]) -> list[str]:
    """The resources whose `replace_triggered_by` would take an adoption's update for a change."""
    groups = {Node.of(each) for each in updated}
    return sorted(
        call.address(resource)
        for call in configuration.calls.values()
        for resource in call.module.resources.values()
        if any(Node(call, name) in groups for name in _triggers(resource))
    )


def _triggers(resource: Resource) -> Iterator[str]:
    for lifecycle in (block for layer in resource.layers for block in layer.blocks("lifecycle")):
        if listed := lifecycle.attributes.get("replace_triggered_by"):
            references = _GROUP_REFERENCE.findall(listed.value.text)
            yield from (name for name, part in references if part not in ("id", "name", "arn"))
