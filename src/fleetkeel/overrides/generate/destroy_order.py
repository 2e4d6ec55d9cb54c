"""The entries of the spec that keep a group's neighbours alive until the group has gone.

Terraform destroys an attachment before its group, and anything unrelated at the same time. So
attachments get `create_before_destroy`, and groups get an `outlived_by` that refers to the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from fleetkeel.core.problems import Problem, warning
from fleetkeel.overrides.discover.dependencies import Dependencies, Node
from fleetkeel.overrides.discover.module import Resource
from fleetkeel.overrides.discover.module_tree import Configuration
from fleetkeel.overrides.discover.neighbours import NEIGHBOURS, needed_by
from fleetkeel.overrides.discover.targets import Target
from fleetkeel.overrides.formats import GROUP, SPEC
from fleetkeel.overrides.generate import key_order
from fleetkeel.overrides.generate.adopted_entries import COMMENT
from fleetkeel.overrides.hcl import writer

_ATTACHMENTS = ("aws_autoscaling_attachment", "aws_autoscaling_traffic_source_attachment")
_OUTLIVED_BY = "outlived_by"
_CREATE_FIRST = "create_before_destroy"


class DestroyOrder:
    """For a configuration in which every group is Fleetkeel's, or is about to be."""

    def __init__(
        self, configuration: Configuration, resources: list[Target], graph: Dependencies
    ) -> None:
        self.entries: dict[Target, writer.Entry] = {}
        """For the spec."""
        self.warnings: list[Problem] = []
        self._graph = graph
        creating_first = [each for each in resources if each.creates_first]
        before = self._spread(creating_first)
        groups = [each for each in resources if each.resource.type == GROUP]
        for alike in _by_source(groups):
            self._outlive(alike)
        attachments = []
        for alike in _by_source(each for each in resources if each.resource.type in _ATTACHMENTS):
            if self._graph.of(map(Node.of, alike)) & set(map(Node.of, groups)):
                attachments += self._create_first(alike)
        self.blocks = sorted(set(key_order.blocks(configuration, attachments, self.warnings)))
        """For other files."""
        spread = self._spread(creating_first + attachments) - before
        self.warnings += _spread_warning(each for each in resources if Node.of(each) in spread)

    def _spread(self, creating_first: list[Target]) -> set[Node]:
        nodes = set(map(Node.of, creating_first))
        return nodes | self._graph.of(nodes)

    def _outlive(self, groups: list[Target]) -> None:
        first, listed = groups[0], []
        overridden = (item.name for each in groups for r in each.rules for item in r.arguments)
        is_set = _OUTLIVED_BY in {*first.resource.items, *overridden}
        present = self._graph.of([Node.of(first)])
        for resource in needed_by(first, self._graph):
            neighbour = Target(first.call, resource)
            edges = [(Node.of(each), Node.of(Target(each.call, resource))) for each in groups]
            if is_set and Node.of(neighbour) in present:
                continue
            if not self._graph.add(edges, keep=not is_set):
                self.warnings.append(_cycle_warning(first, neighbour))
            elif is_set:
                self.warnings.append(_unlisted_warning(first, neighbour))
            else:
                listed.append(f"  {_ids(resource)},")
        if not is_set:
            value = "\n".join(["flatten([", *listed, "])"]) if listed else "[]"
            self.entries |= dict.fromkeys(groups, (_OUTLIVED_BY, f"{value} {COMMENT}"))

    def _create_first(self, attachments: list[Target]) -> list[Target]:
        """Returns those that now do."""
        setting = attachments[0].creates_first
        if setting is None:
            entry = writer.block("lifecycle", [], [(_CREATE_FIRST, f"true {COMMENT}")])
            self.entries |= dict.fromkeys(attachments, entry)
        elif not setting:
            detail = (
                f"{attachments[0].address} sets {_CREATE_FIRST} to false, so Terraform detaches an"
                " old group before its replacement has any healthy target. Set it to true in"
                f" {SPEC}."
            )
            self.warnings.append(warning("An attachment is destroyed too early", detail))
            return []
        return attachments


def _by_source(resources: Iterable[Target]) -> Iterable[list[Target]]:
    """Calls that share a folder share an override file, so they must be treated alike."""
    alike = defaultdict(list)
    for each in resources:
        alike[each.call.module, each.resource.type, each.resource.name].append(each)
    return alike.values()


def _ids(resource: Resource) -> str:
    # Not the whole resource: older CLIs plan an update for ever if any part of it is sensitive.
    name = f"{resource.type}.{resource.name}"
    return f"values({name})[*].id" if "for_each" in resource.items else f"{name}[*].id"


def _cycle_warning(group: Target, neighbour: Target) -> Problem:
    detail = (
        f"{neighbour.address} depends on {group.address}, so listing it in {_OUTLIVED_BY} would"
        " make a cycle, and it is left out. Terraform may destroy it while the group's nodes still"
        " run. If they need it, remove its reference to the group."
    )
    return warning("A neighbour cannot outlive its group", detail)


def _unlisted_warning(group: Target, neighbour: Target) -> Problem:
    detail = (
        f"{group.address} already has an {_OUTLIVED_BY}, which `adopt` does not edit. Terraform may"
        f" destroy {neighbour.address} while the group's nodes still run. If they need it, add"
        f" {_ids(neighbour.resource)} to the list."
    )
    return warning("A neighbour is not listed", detail)


def _spread_warning(resources: Iterable[Target]) -> Iterator[Problem]:
    def can_exist_twice(resource: Resource) -> bool:
        is_named = "name" in resource.items or resource.type in (*NEIGHBOURS, *_ATTACHMENTS)
        return "name_prefix" in resource.items or not is_named

    if fixed := [each.address for each in resources if not can_exist_twice(each.resource)]:
        listing = "".join(f"  {address}\n" for address in fixed)
        detail = (
            f"Terraform extends {_CREATE_FIRST} to everything that a resource with that setting"
            f" depends on. It now applies to these resources too:\n{listing}"
            "AWS cannot hold two copies of any of them. So if you later replace one without"
            " changing its name or target, as -replace does, the apply either fails or leaves it"
            ' deleted. Before you do that, read "Keep what the nodes need" in'
            " docs/reference/adopting.md."
        )
        yield warning("More resources are created before they are destroyed", detail)
