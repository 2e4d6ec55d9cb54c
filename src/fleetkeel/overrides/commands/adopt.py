"""Works out what to write so that every group of a configuration becomes Fleetkeel's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.overrides.commands import adopt_checks
from fleetkeel.overrides.commands.init import Initialiser
from fleetkeel.overrides.commands.sync import Plan
from fleetkeel.overrides.discover import spec, targets, waiting_reads
from fleetkeel.overrides.discover.dependencies import Dependencies
from fleetkeel.overrides.discover.module import Declaration
from fleetkeel.overrides.discover.module_tree import Call, Configuration
from fleetkeel.overrides.discover.provider_routes import route
from fleetkeel.overrides.discover.provider_schemas import Installer, provider_settings
from fleetkeel.overrides.discover.schema_check import Shape
from fleetkeel.overrides.discover.targets import Target
from fleetkeel.overrides.discover.terraform import Terraform
from fleetkeel.overrides.discover.terraform_tests import MOCK
from fleetkeel.overrides.files import Changes, Transaction, shown
from fleetkeel.overrides.formats import (
    ADOPTION_HOLD,
    FLEETKEEL,
    GROUP,
    HOLD,
    NODE_GROUP,
    PROVIDERS,
    SPEC,
    generated,
    is_fleetkeel,
)
from fleetkeel.overrides.generate import holds, mocks, node_group_sizes
from fleetkeel.overrides.generate.adopted_entries import COMMENT, appended
from fleetkeel.overrides.generate.destroy_order import DestroyOrder
from fleetkeel.overrides.generate.provider_blocks import copy_block
from fleetkeel.overrides.hcl import writer
from fleetkeel.overrides.hcl.references import ALL, ProviderName, Traversal
from fleetkeel.overrides.hcl.writer import Entry

_DESIRED = Traversal(("desired_capacity",), "desired_capacity")
_SECRET_NAMES = "access_key|secret_key|token|web_identity_token|external_id|https?_proxy"
_SECRET = re.compile(rf'(?m)^(\s*(?:{_SECRET_NAMES})\s*= )(?:.*".*|<<-?(\S+)\n(?s:.*?)^\s*\2$)')


@dataclass
class Adoption:
    root: Path
    groups: list[str] = field(default_factory=list)
    already: list[str] = field(default_factory=list)
    additions: dict[Path, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The blocks to add to each file."""
    warnings: list[Problem] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    """Data sources that would make a plain apply of the adoption change other resources."""
    triggered: list[str] = field(default_factory=list)
    """Resources that such an apply would replace, because of their `replace_triggered_by`."""

    @property
    def changes(self) -> Changes:
        is_held = self.waiting or self.triggered
        hold = {generated(self.root / ADOPTION_HOLD): holds.ADOPTION} if is_held else {}
        return hold | {path: appended(path, blocks) for path, blocks in self.additions.items()}

    def carry_out(self, initialiser: Initialiser) -> tuple[Plan, Transaction]:
        left_by_killed_release = generated(self.root / HOLD)
        with Transaction() as transaction:
            transaction.apply(self.changes)
            plan = initialiser.finish(transaction)
            # Without a lock file, only now do we know the version.
            if self.groups and (
                old := list(adopt_checks.too_old_to_go_back(initialiser.terraform))
            ):
                raise Refusal(*old)
            transaction.apply({left_by_killed_release: None})
        return plan, transaction

    def preview(self, path: Path) -> str:
        """What the file gains, fit for a log."""
        return _SECRET.sub(r"\1(hidden)", "\n\n".join(self.additions[path]))


def survey(
    terraform: Terraform,
    install: Installer,
    arguments: Sequence[str] = (),
    *,
    node_groups: bool = False,
) -> Adoption:
    """Changes no file. `arguments` are those for `init`."""
    configuration = Configuration(terraform)
    resources = targets.every(configuration, spec.load(terraform.root) or [])
    adoption = Adoption(terraform.root)
    pending = _choose(adoption, resources, (GROUP, NODE_GROUP) if node_groups else (GROUP,))
    groups = [each for each in pending if each.resource.type == GROUP]
    gaps = list(
        mocks.gaps(
            configuration,
            [each.call for each in [*pending, *filter(is_ours, resources)]],
            arguments,
        )
    )
    faults = [
        *(adopt_checks.too_old_to_go_back(terraform) if pending else ()),
        *adopt_checks.imports(configuration, groups),
        *(gap.problem(warning=False) for gap in gaps if gap.block is None),
    ]
    if faults:
        raise Refusal(*faults)
    graph = Dependencies(configuration, resources)
    order = DestroyOrder(configuration, resources, graph)
    for call, rules in _rules(resources, pending, order, adoption.warnings).items():
        blocks = [writer.block("module", [call.key], rules)] if call.key else rules
        adoption.additions[terraform.root / SPEC] += blocks
        adoption.warnings += _if_shared(configuration, call.module.folder)
    for path, text in order.blocks:
        adoption.additions[path].append(text)
    adoption.warnings += order.warnings
    for group in groups:
        adoption.warnings += adopt_checks.late_refresh(group, graph)
    updated = [*pending, *(each for each in order.entries if each.resource.type == GROUP)]
    adoption.waiting = waiting_reads.find(configuration, graph, updated)
    adoption.triggered = adopt_checks.triggered(configuration, updated)
    settings = cache(lambda: provider_settings(terraform, install))
    _copy_providers(adoption, dict(_uncopied(configuration, pending)), gaps, settings)
    return adoption


def _choose(adoption: Adoption, resources: list[Target], types: Sequence[str]) -> list[Target]:
    """Those that are still to be adopted."""
    if not (found := [each for each in resources if each.resource.type in types]):
        detail = (
            f"There is no {' or '.join(types)} in {adoption.root} or in the modules that it calls."
        )
        if any(each.resource.type == NODE_GROUP for each in resources):
            detail += " For managed node groups, add --managed-node-groups."
        raise Refusal(Problem("Nothing to adopt", detail))
    pending = []
    for each in found:
        if is_ours(each):
            adoption.already.append(each.address)
        elif each.resource.type == NODE_GROUP and (reason := _passed_over(each)):
            detail = f"The sizes of {each.address} stay as they are, since {reason}."
            adoption.warnings.append(warning("A node group is passed over", detail))
        else:
            pending.append(each)
    adoption.groups = [each.address for each in pending]
    return pending


def _passed_over(node_group: Target) -> str | None:
    asked = [change for rule in node_group.rules for change in rule.changes]
    ignored = [path for setting, path in asked if setting.name == "ignore_changes"]
    if any(rule.editable_sizes for rule in node_group.rules):
        return f"{SPEC} turns {spec.EDITABLE_SIZES} off for it"
    if any(path.covers(node_group_sizes.SCALING) for path in ignored + node_group.resource.ignored):
        return "it ignores all of scaling_config, which suggests that something else sets them"
    return node_group_sizes.obstacle(node_group.resource)


def _copy_providers(
    adoption: Adoption,
    uncopied: dict[tuple[Path, str], Declaration],
    gaps: list[mocks.Gap],
    settings: Callable[[], Shape],
) -> None:
    for (folder, _), block in uncopied.items():
        text, left_out = copy_block(block, settings())
        adoption.additions[folder / PROVIDERS].append(text)
        adoption.warnings += _remarks(block, left_out)
    for gap in gaps:
        assert gap.block is not None
        if gap.block.name == MOCK:
            text = mocks.copy_mock(gap.block)
        else:
            text, _ = copy_block(Declaration([gap.block]), settings())
        adoption.additions[gap.span.path].append(text)


def is_ours(group: Target) -> bool:
    """Whether it is a group that Fleetkeel serves, or a managed node group that it sizes."""
    if group.resource.type != GROUP:
        return group.has_editable_sizes
    if asked := _providers_asked(group):
        return asked[-1].name == FLEETKEEL
    own = group.resource.provider.name
    return own == FLEETKEEL or is_fleetkeel(group.call.module.source_of(own))


def _providers_asked(group: Target) -> list[ProviderName]:
    """By the spec. The last one wins."""
    rules = sorted(group.rules, key=lambda rule: rule.precision)
    names = [ProviderName.at(rule.provider.value) for rule in rules if rule.provider]
    return [name for name in names if targets.can_serve(name, group.resource)]


def _rules(
    resources: list[Target], pending: list[Target], order: DestroyOrder, warnings: list[Problem]
) -> dict[Call, list[str]]:
    """The resource blocks that the spec gains, by module."""
    rules = defaultdict(list)
    for target in resources:
        entries = [order.entries[target]] if target in order.entries else []
        if target in pending and target.resource.type == NODE_GROUP:
            entries = [writer.block("lifecycle", [], [(spec.EDITABLE_SIZES, f"true {COMMENT}")])]
        elif target in pending:
            entries = _adopting(target, entries, warnings)
        if entries:
            labels = [target.resource.type, target.resource.name]
            rules[target.call].append(writer.block("resource", labels, entries))
    return rules


def _adopting(group: Target, more: list[Entry], warnings: list[Problem]) -> list[Entry]:
    if asked := _providers_asked(group):
        detail = (
            f"{SPEC} gives {group.address} to {asked[-1]}. To adopt it, change that to a"
            ' provider "fleetkeel" with the same region and credentials.'
        )
        raise Refusal(Problem("Conflicting overrides", detail))
    items = [("provider", f"{FLEETKEEL} {COMMENT}"), *more]
    settled = any(path.covers(_DESIRED) for rule in group.rules for _, path in rule.changes)
    if _DESIRED in group.resource.ignored and not settled:
        items.append(writer.block("lifecycle", [], [("heed_changes", f"[{_DESIRED}] {COMMENT}")]))
    elif ALL in group.resource.ignored:
        detail = (
            f"{group.address} has ignore_changes = all, which no override file can narrow."
            " Edits of its size will still be ignored."
        )
        warnings.append(warning("Size stays frozen", detail))
    return items


def _if_shared(configuration: Configuration, folder: Path) -> Iterator[Problem]:
    is_own = folder.is_relative_to(configuration.terraform.root)
    if not is_own and not configuration.is_downloaded(folder):
        detail = (
            f"The override goes in {shown(folder)}, so it applies to every root module that calls"
            " that folder. Run `fleetkeel adopt` in each of them before its next plan, and commit"
            " the override."
        )
        yield warning("A shared module is adopted", detail)


def _uncopied(
    configuration: Configuration, pending: list[Target]
) -> Iterator[tuple[tuple[Path, str], Declaration]]:
    """The provider blocks that these groups use and that have no counterpart yet."""
    for group in pending:
        owner, name = route(group.call, group.resource.provider)[-1]
        module = owner.module
        if name in module.providers and name.counterpart not in module.providers:
            if configuration.is_downloaded(module.folder):
                raise _configured_in_download(group, owner)
            yield (module.folder, name.alias), module.providers[name]


def _configured_in_download(group: Target, owner: Call) -> Refusal:
    detail = (
        f"{group.address} uses a provider block inside {owner}, in {shown(owner.module.folder)},"
        ' which the root module cannot copy. Add a provider "fleetkeel" block with an alias and'
        " the same region and credentials to the root module, give the group"
        f" provider = fleetkeel.ALIAS in {SPEC}, and run this again."
    )
    return Refusal(Problem("Provider not configured", detail))


def _remarks(block: Declaration, left_out: list[str]) -> Iterator[Problem]:
    if any(block.text(name) for name in ("secret_key", "token")):
        detail = (
            f"its credentials are copied into {PROVIDERS}. Do not commit a secret with that file."
        )
        yield block.span.problem("Secret copied", detail, warning=True)
    if "default_tags" in left_out:
        detail = (
            "default_tags is not copied. Unlike hashicorp/aws, Fleetkeel puts default tags on"
            f" groups, so copying it would change them. To tag the groups, add it in {PROVIDERS}."
        )
        yield block.span.problem("Settings left out", detail, warning=True)
    if others := [name for name in dict.fromkeys(left_out) if name != "default_tags"]:
        detail = (
            f"these settings are not copied, as Fleetkeel has no use for them: {', '.join(others)}."
        )
        yield block.span.problem("Settings left out", detail, warning=True)
