"""Works out what each resource ends up with, from the rules that address it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from fleetkeel.core.problems import Problem, Refusal, suggest
from fleetkeel.overrides.discover.module_tree import Configuration
from fleetkeel.overrides.discover.provider_schemas import Kind, Schemas
from fleetkeel.overrides.discover.schema_check import Shape
from fleetkeel.overrides.discover.scope_check import check_references
from fleetkeel.overrides.discover.spec import EDITABLE_SIZES, REPLACE_BLOCKS, Rule
from fleetkeel.overrides.discover.targets import Target, can_serve, find
from fleetkeel.overrides.formats import FLEETKEEL, NODE_GROUP
from fleetkeel.overrides.generate import node_group_sizes
from fleetkeel.overrides.generate.ignore_changes import Ignoring, Request, merge
from fleetkeel.overrides.generate.provider_wiring import Wiring
from fleetkeel.overrides.hcl import writer
from fleetkeel.overrides.hcl.outline import Block, Span
from fleetkeel.overrides.hcl.references import ProviderName


@dataclass
class Outcome:
    """What the override of one resource says."""

    target: Target
    provider: ProviderName | None = None
    source: str = ""
    """Of the provider that will serve the resource."""
    arguments: dict[str, str] = field(default_factory=dict)
    blocks: dict[str, str] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    ignoring: Ignoring | None = None
    sizes: str = ""
    """The resource that takes over a managed node group's sizes."""
    shape: Shape | None = None

    @property
    def kind(self) -> Kind:
        return self.source, self.target.resource.type

    @property
    def is_empty(self) -> bool:
        return not (
            self.provider
            or self.arguments
            or self.blocks
            or self.flags
            or self.ignoring
            or self.sizes
        )


class Resolution:
    """Without schemas it settles providers only, which is enough for `init` to install them."""

    def __init__(
        self, configuration: Configuration, rules: list[Rule], schemas: Schemas | None
    ) -> None:
        self.configuration = configuration
        self.rules = rules
        self.warnings: list[Problem] = []
        self.wiring = Wiring(configuration, self.warnings)
        # Under a wildcard, a setting is at fault only if it suits none of the resources.
        self._faults: dict[tuple[int, str], list[Problem | None]] = defaultdict(list)
        outcomes = [self._with_provider(target) for target in find(configuration, rules)]
        for outcome in outcomes:
            self._add_sizes(outcome)
        if schemas is not None:
            self._add_settings(outcomes, schemas)
        if faults := [each[0] for each in self._faults.values() if each[0] and all(each)]:
            raise Refusal(*faults)
        self.outcomes = [outcome for outcome in outcomes if not outcome.is_empty]
        if unknown := [problem for each in self.outcomes for problem in _unknown_names(each)]:
            raise Refusal(*dict.fromkeys(unknown))

    def _suits(self, span: Span, fault: str | None, entry: str = "") -> bool:
        faults = self._faults[span.start, entry]
        first = faults[0] if faults else None
        faults.append(first or span.problem("Unknown name", fault) if fault else None)
        return not fault

    def _with_provider(self, target: Target) -> Outcome:
        offers = []
        for rule in target.rules:
            if rule.provider:
                name, span = ProviderName.at(rule.provider.value), rule.provider.span
                named = "*" not in rule.type and name.name != FLEETKEEL
                fault = f"provider {name.name} does not serve {target.resource.type}."
                if self._suits(span, None if named or can_serve(name, target.resource) else fault):
                    offers.append((rule, span, str(name)))
        if not (chosen := target.winner("provider", offers)):
            own = target.resource.provider
            ours = own.name == FLEETKEEL
            source = self.wiring.source_of(own) if ours else target.call.module.source_of(own.name)
            return Outcome(target, None, source)
        where = next(span for _, span, name in offers if name == chosen)
        wanted = ProviderName.parse(chosen, where)
        provider = self.wiring.connect(target, wanted, where)
        return Outcome(target, provider, self.wiring.source_of(wanted))

    def _add_sizes(self, outcome: Outcome) -> None:
        target, offers = outcome.target, []
        fault = f"{EDITABLE_SIZES} is for {NODE_GROUP}, not {target.resource.type}."
        for rule in target.rules:
            setting, is_node_group = rule.editable_sizes, target.resource.type == NODE_GROUP
            if setting and self._suits(setting.span, None if is_node_group else fault):
                offers.append((rule, setting.span, setting.value.text))
        if target.winner(EDITABLE_SIZES, offers) == "true":
            where = offers[0][1]
            if reason := node_group_sizes.obstacle(target.resource):
                detail = f"{target.address} cannot have {EDITABLE_SIZES}, as {reason}. Remove this."
                raise where.refusal("Cannot be overridden", detail)
            provider = self.wiring.connect(target, ProviderName(FLEETKEEL), where)
            outcome.sizes = node_group_sizes.block(
                target.resource, provider, creates_first=bool(target.creates_first)
            )

    def _add_settings(self, outcomes: list[Outcome], schemas: Schemas) -> None:
        shapes = schemas.shapes({each.kind for each in outcomes})
        for outcome in outcomes:
            self._add_flags(outcome)
            if (shape := shapes[outcome.kind]) is None:
                detail = f"{outcome.source} does not serve {outcome.target.address}."
                raise outcome.target.rules[0].span.refusal("Unknown name", detail)
            outcome.shape = shape
            self._add_arguments(outcome, shape)
            requests = list(self._requests(outcome, shape))
            outcome.ignoring = merge(outcome.target, requests, shape, self.warnings)

    def _add_flags(self, outcome: Outcome) -> None:
        offers = defaultdict(list)
        for rule in outcome.target.rules:
            for flag in rule.flags:
                offers[flag.name].append((rule, flag.span, flag.value.text))
        for name in sorted(offers):
            outcome.flags[name] = outcome.target.winner(name, offers[name])
        if outcome.flags.get("create_before_destroy") == "false":
            detail = (
                "Terraform turns create_before_destroy back on for anything that a resource with"
                " create_before_destroy depends on. Check the order in the plan."
            )
            span = next(at for _, at, value in offers["create_before_destroy"] if value == "false")
            self.warnings.append(span.problem("Override may not hold", detail, warning=True))

    def _requests(self, outcome: Outcome, shape: Shape) -> Iterator[Request]:
        target = outcome.target
        for rule in target.rules:
            if outcome.sizes and rule.editable_sizes:
                yield Request(rule, rule.editable_sizes, node_group_sizes.SCALING)
            for attribute, traversal in rule.changes:
                fault = shape.path_fault(traversal, target.resource.type)
                if self._suits(attribute.span, fault, traversal.text):
                    yield Request(rule, attribute, traversal)

    def _add_arguments(self, outcome: Outcome, shape: Shape) -> None:
        target, offers = outcome.target, defaultdict(list)
        replaced = set(self._replaced(target, shape))
        # An override file can take blocks away only by offering others, even if there are none.
        outcome.blocks = {name: _no_blocks(name) for name in sorted(replaced)}
        for rule in target.rules:
            texts, spans = defaultdict(list), {}
            for item in rule.arguments:
                if self._suits(item.span, shape.setting_fault(item, target.resource.type)):
                    check_references(item, target)
                    name = item.kind
                    source = item.span if isinstance(item, Block) else item.value
                    texts[name].append(writer.copied(source))
                    spans[name] = item.span
                    if isinstance(item, Block) and name in target.resource.items.keys() - replaced:
                        self._check_replacement(target, name, item.span, shape.fields[name])
            for name, parts in texts.items():
                offers[name].append((rule, spans[name], "\n\n".join(parts)))
        for name in sorted(offers):
            settings = outcome.blocks if shape.fields[name].is_block else outcome.arguments
            settings[name] = target.winner(name, offers[name])

    def _replaced(self, target: Target, shape: Shape) -> Iterator[str]:
        blocks = [name for name, each in shape.fields.items() if each.is_block]
        for setting, name in (entry for rule in target.rules for entry in rule.replaced):
            fault = f'{target.resource.type} has no block "{name}". {suggest(name, blocks)}'
            if self._suits(setting.span, None if name in blocks else fault, name):
                yield name

    def _check_replacement(self, target: Target, name: str, span: Span, shape: Shape) -> None:
        if shape.repeats:
            detail = (
                f"an override file cannot add to the {name} blocks of {target.address}: it would"
                " drop every one that the module writes. Use the module's own input for them, or"
                f" add lifecycle {{ {REPLACE_BLOCKS} = [{name}] }} to replace them all with yours."
            )
            raise span.refusal("Cannot be overridden", detail)
        detail = f"this replaces the whole {name} block of {target.address}. Nothing is merged."
        self.warnings.append(span.problem("Block replaced", detail, warning=True))


def _no_blocks(name: str) -> str:
    return writer.block("dynamic", [name], [("for_each", "[]"), "content {}"])


def _unknown_names(outcome: Outcome) -> Iterator[Problem]:
    resource = outcome.target.resource
    for item in (item for layer in resource.layers for item in layer.items):
        if fault := outcome.shape and outcome.shape.own_fault(item, resource.type):
            detail = (
                f"{fault} Terraform would silently drop it, because {outcome.target.address} has"
                " an override."
            )
            yield item.span.problem("Unknown name", detail)
