"""`adopt --apply`: records an adoption in the state, and applies nothing else.

Adopting is an update, since only an apply can store the size that is configured. Terraform puts
off every data source that waits for a pending update, and replaces every resource that names the
group in `replace_triggered_by`. A targeted apply leaves both out.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.overrides.commands import trial
from fleetkeel.overrides.discover import spec, targets
from fleetkeel.overrides.discover.cli_options import VARIABLES, only
from fleetkeel.overrides.discover.dependencies import Dependencies, Node
from fleetkeel.overrides.discover.module_tree import Configuration
from fleetkeel.overrides.discover.targets import Target
from fleetkeel.overrides.discover.terraform import Terraform
from fleetkeel.overrides.files import Transaction
from fleetkeel.overrides.formats import ADOPTION_HOLD, GROUP, NODE_GROUP, NODE_GROUP_SIZE, generated
from fleetkeel.overrides.generate import holds, node_group_sizes
from fleetkeel.overrides.hcl.references import without_indexes

# The attributes that an adoption may change, none of which AWS stores.
_RECORDED = {"effective_policy", "outlived_by", "policy"}


def record(terraform: Terraform, arguments: Sequence[str]) -> list[str]:
    """In the selected workspace. Returns the instances whose state changed."""
    hold = generated(terraform.root / ADOPTION_HOLD)
    variables = only(arguments, VARIABLES) + [holds.ADOPTION_PASS] * hold.exists()
    early = trial.early_variables(terraform, variables)
    has_state = terraform.output("state", "pull", *early).strip()
    stored = terraform.output("state", "list", *early).splitlines() if has_state else []
    recorded = []
    for stage in _stages(Configuration(terraform)):
        if options := [f"-target={each}" for each in _instances(stage, stored)]:
            with trial.saved_plan(terraform, [*variables, *options]) as (saved, plan):
                changed = _checked(plan)
                terraform.output("apply", "-no-color", "-input=false", *early, saved)
            recorded += changed
    with Transaction() as transaction:
        transaction.apply({hold: None})
    return recorded


def _stages(configuration: Configuration) -> Iterator[list[Target]]:
    """A resource comes after those that it depends on, as a data source may lie in between."""
    resources = targets.every(configuration, spec.load(configuration.terraform.root) or [])
    graph = Dependencies(configuration, resources)
    left = {Node.of(r): r for r in resources if r.resource.type == GROUP or r.has_editable_sizes}
    needs = {node: graph.of([node]) - {node} for node in left}
    while left:
        # The graph may have an edge too many, and so a cycle.
        ready = [node for node in left if not needs[node] & left.keys()] or list(left)
        yield [left.pop(node) for node in ready]


def _instances(stage: list[Target], stored: list[str]) -> Iterator[str]:
    """Terraform matches a target to one instance of each module, so each must be named."""
    resources = {each.address: each.resource for each in stage}
    for address in stored:
        if (resource := resources.get(without_indexes(address))) and resource.type == GROUP:
            yield address
        elif resource:
            module, _, index = address.rpartition(f"{NODE_GROUP}.{resource.name}")
            yield f"{module}{NODE_GROUP_SIZE}.{node_group_sizes.name_for(resource.name)}{index}"


def _checked(plan: dict[str, Any]) -> list[str]:
    changes = plan.get("resource_changes", [])
    pending = [each for each in changes if each["change"]["actions"] not in (["no-op"], ["read"])]
    if others := [each["address"] for each in pending if not _only_records(each, changes)]:
        listing = "".join(f"  {address}\n" for address in others)
        detail = (
            f"Recording the adoption would also change these:\n{listing}None of this was applied."
            " Take those edits out, or apply them without the adoption, and run this again. To"
            f" judge a whole plan yourself instead, delete {ADOPTION_HOLD} if it is there."
        )
        raise Refusal(Problem("Other changes are pending", detail))
    return [each["address"] for each in pending]


def _only_records(resource: dict[str, Any], changes: list[dict[str, Any]]) -> bool:
    actions, before, after = (resource["change"][key] for key in ("actions", "before", "after"))
    if resource["type"] == NODE_GROUP_SIZE and actions == ["create"]:
        node_groups = (each["change"]["before"] for each in changes if each["type"] == NODE_GROUP)
        return any(_has_bounds(each, after) for each in node_groups if each)
    if resource["type"] != GROUP or actions != ["update"] or "effective_policy" not in before:
        return False
    is_adoption = not before["effective_policy"]
    return is_adoption or all(after.get(name) == before[name] for name in before.keys() - _RECORDED)


def _has_bounds(node_group: dict[str, Any], size: dict[str, Any]) -> bool:
    live = node_group | node_group["scaling_config"][0]
    names = ("cluster_name", "node_group_name", "min_size", "max_size")
    return all(live[name] == size.get(name) for name in names)
