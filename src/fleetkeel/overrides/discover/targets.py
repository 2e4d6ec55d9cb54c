"""Finds the resources that each rule addresses, and which rule has the last word."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from fleetkeel.core.problems import Problem, Refusal, suggest
from fleetkeel.overrides.discover.module import Resource
from fleetkeel.overrides.discover.module_tree import Call, Configuration
from fleetkeel.overrides.discover.spec import Rule
from fleetkeel.overrides.formats import FLEETKEEL, GROUP, NODE_GROUP
from fleetkeel.overrides.hcl.outline import Span
from fleetkeel.overrides.hcl.references import ProviderName


@dataclass(eq=False)
class Target:
    call: Call
    resource: Resource
    rules: list[Rule] = field(default_factory=list)

    @property
    def address(self) -> str:
        return self.call.address(self.resource)

    @property
    def creates_first(self) -> bool | None:
        """What the spec says of create_before_destroy, or else the module. None if neither says."""
        rules = sorted(self.rules, key=lambda rule: rule.precision)
        own = (block for layer in self.resource.layers for block in layer.blocks("lifecycle"))
        settings = [
            *(setting for block in own for setting in block.attributes.values()),
            *(flag for rule in rules for flag in rule.flags),
        ]
        values = [each.value.text for each in settings if each.name == "create_before_destroy"]
        return values[-1].strip('"') == "true" if values else None

    @property
    def has_editable_sizes(self) -> bool:
        rules = sorted(self.rules, key=lambda rule: rule.precision)
        settings = [rule.editable_sizes.value.text for rule in rules if rule.editable_sizes]
        return self.resource.type == NODE_GROUP and settings[-1:] == ["true"]

    def winner(self, name: str, offers: Iterable[tuple[Rule, Span, str]]) -> str:
        """The value that the most exact rule gives. Empty if no rule gives one."""
        ranked = sorted(offers, key=lambda offer: -offer[0].precision)
        if not ranked:
            return ""
        best, first, value = ranked[0]
        for rule, span, other in ranked[1:]:
            if rule.precision == best.precision and other != value:
                detail = (
                    f"this and line {first.line} disagree about {name} of {self.address}."
                    " Remove one, or give one a more exact address."
                )
                raise span.refusal("Conflicting overrides", detail)
        return value


def find(configuration: Configuration, rules: list[Rule]) -> list[Target]:
    targets: dict[tuple[str, str, str], Target] = {}
    problems = []
    for rule in rules:
        calls = addressed_calls(configuration, rule)
        found = [(call, resource) for call in calls for resource in _resources(call, rule)]
        if not found:
            problems.append(_unmatched(configuration, rule, calls))
        for call, resource in found:
            key = (call.key, resource.type, resource.name)
            targets.setdefault(key, Target(call, resource)).rules.append(rule)
    if problems:
        raise Refusal(*dict.fromkeys(problems))
    return [targets[key] for key in sorted(targets)]


def every(configuration: Configuration, rules: list[Rule]) -> list[Target]:
    """Every resource, with whatever rules address it."""
    addressed = {each.address: each for each in find(configuration, rules)}
    return [
        addressed.get(call.address(resource)) or Target(call, resource)
        for call in configuration.calls.values()
        for resource in call.module.resources.values()
    ]


def addressed_calls(configuration: Configuration, rule: Rule) -> list[Call]:
    if "*" not in rule.module:
        return [call] if (call := configuration.calls.get(rule.module)) else []
    return [
        call for key, call in configuration.calls.items() if key and fnmatchcase(key, rule.module)
    ]


def can_serve(provider: ProviderName, resource: Resource) -> bool:
    """Whether a wildcard's `provider` is meant for this resource."""
    if provider.name == FLEETKEEL:
        return resource.type == GROUP or resource.type.startswith(f"{FLEETKEEL}_")
    family = provider.name.partition("-")[0]  # google-beta serves google_*
    return provider.name == resource.provider.name or resource.type.startswith(f"{family}_")


def _resources(call: Call, rule: Rule) -> Iterator[Resource]:
    resources = call.module.resources
    if "*" in rule.type + rule.name:
        typed = (each for each in resources.values() if fnmatchcase(each.type, rule.type))
        yield from (each for each in typed if fnmatchcase(each.name, rule.name))
    elif (rule.type, rule.name) in resources:
        yield resources[rule.type, rule.name]


def _unmatched(configuration: Configuration, rule: Rule, calls: list[Call]) -> Problem:
    summary = "Address matches nothing"
    if not calls:
        hint = suggest(rule.module.replace("module.", ""), filter(None, configuration.calls))
        return rule.module_span.problem(summary, f'there is no module "{rule.module}". {hint}')
    wanted = f"{rule.type}.{rule.name}"
    elsewhere = (each for each in configuration.calls.values() if any(_resources(each, rule)))
    if other := next(elsewhere, None):
        hint = f'Did you mean module "{other.key}"?' if other.key else "The root module has one."
    else:
        hint = suggest(wanted, {".".join(key) for each in calls for key in each.module.resources})
    where = f'module "{rule.module}"' if rule.module else "the root module"
    return rule.span.problem(summary, f"{where} has no resource {wanted}. {hint}")
