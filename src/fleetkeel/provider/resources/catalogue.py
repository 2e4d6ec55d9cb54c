"""The resource types that the provider serves, as far as can be said without AWS."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module

from fleetkeel.core.model import policy
from fleetkeel.core.model.policy import POLICY
from fleetkeel.core.plan import redaction
from fleetkeel.core.problems import Problem
from fleetkeel.core.schema import validation
from fleetkeel.core.schema.checks import check
from fleetkeel.core.schema.field import Field, Fields, Kind, Role, block, table
from fleetkeel.core.schema.group import ARGUMENTS
from fleetkeel.core.schema.launch import INT_MAX, NON_NEGATIVE
from fleetkeel.core.values import Values
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.resource import Resource

NODE_GROUP_SIZES = ("min_size", "max_size", "desired_size")

# fmt: off
_LIVE_CAPACITY = Field(
    "live_capacity", Kind.INTEGER, None,
    "The desired capacity in AWS, whoever set it. A plan shows here what it does to the fleet.",
    Role.OUTPUT,
)

GROUP = table(
    *ARGUMENTS.values(),
    block("policy", None, "Lifecycle settings. They overrule tags and the provider's defaults.",
          *POLICY.values(), role=Role.LOCAL),
    Field("outlived_by", Kind.STRING_LIST, None,
          "The IDs of resources that the group's nodes need, such as an access entry. Terraform "
          "destroys those only after the group. It works as `depends_on` does, but an override "
          "file can set it. The IDs are neither sent to AWS nor stored. See "
          "[keeping what the nodes need](adopting.md#keep-what-the-nodes-need).", Role.LOCAL),
    _LIVE_CAPACITY,
    Field("effective_policy", Kind.STRING_MAP, None,
          "The policy in force, from all three places. `lineage`, `drain` and the keys of ignored "
          "tags may be sensitive, so they read `(hidden)`. Null until the group is adopted.",
          Role.OUTPUT),
    # `terraform show` refuses a state that holds an attribute which the schema lacks.
    Field("tags_all", Kind.STRING_MAP, None,
          "Always null, since a plan would print sensitive tags here. Read `tag` instead.",
          Role.OUTPUT),
    Field("drift", Kind.STRING_LIST, None,
          "Repairs that are due but that no argument shows, such as a deleted hook.", Role.OUTPUT),
    Field("foreign_entries", Kind.STRING_LIST, None,
          "Tags, attachments, hooks and suspensions that others put on the group. Hooks are "
          "listed only if the resource declares or excludes some.", Role.OUTPUT),
)

NODE_GROUP_SIZE = table(
    Field("cluster_name", Kind.STRING, None, "The EKS cluster.", required=True),
    Field("node_group_name", Kind.STRING, None, "Its managed node group.", required=True),
    Field("node_group_arn", Kind.STRING, None,
          "The `arn` of its `aws_eks_node_group`. When that changes, the old node group hands over "
          "to the new one."),
    Field("node_group_creates_first", Kind.BOOL, None,
          "Whether that resource has `create_before_destroy`, which a provider cannot see. Unless "
          "it has, a plan that replaces a running node group is refused."),
    Field("region", Kind.STRING, None, "The provider's region if omitted.", computed=True),
    Field("min_size", Kind.INTEGER, None, "The fewest nodes.", required=True, limits=NON_NEGATIVE),
    Field("max_size", Kind.INTEGER, None, "The most nodes.", required=True, limits=(1, INT_MAX)),
    Field("desired_size", Kind.INTEGER, None,
          "The nodes to run. By default it is sent when edited, and otherwise left to the "
          "autoscaler.", limits=NON_NEGATIVE),
    block("policy", None, "Lifecycle settings.",
          Field("shared", Kind.STRING_SET, None, POLICY["shared"].description,
                default=["desired_size"], choices=NODE_GROUP_SIZES),
          POLICY["max_scale_in_percent"], POLICY["timeout"],
          replace(POLICY["drain"], description="Where the nodes are registered: `eks:CLUSTER` or "
                  "a kubeconfig context. If omitted, the node group's own cluster."),
          replace(POLICY["drain_on"], choices=("destroy", "scale_in"),
                  description="Whether a replacement (`destroy`) and a cut (`scale_in`) drain "
                  "their nodes; both if omitted, and neither if empty."),
          POLICY["force_after"]),
    Field("effective_policy", Kind.STRING_MAP, None,
          "The settings in force, with those that it takes from the provider. A `drain` other "
          "than the node group's own cluster reads `(hidden)`.", Role.OUTPUT),
    Field("id", Kind.STRING, None, "`CLUSTER:NODE_GROUP`.", Role.OUTPUT),
    Field("arn", Kind.STRING, None, "The node group's ARN.", Role.OUTPUT),
    _LIVE_CAPACITY,
)
# fmt: on


@dataclass(frozen=True)
class ResourceType:
    description: str
    fields: Fields
    version: int
    validate: Callable[[Values], list[Problem]]
    upgrade: Callable[[Values], Values]
    """Brings stored attributes up to date, before any plan can print them."""
    module: str
    """Imported on first use: it brings in botocore, which most starts never need."""

    def open(self, context: Context) -> Resource:
        resource: Resource = import_module(self.module).Resource(context)
        return resource


def _validate_group(config: Values) -> list[Problem]:
    return [*validation.validate(config), *policy.faults(config["policy"], config["tag"])]


def _validate_node_group_size(config: Values) -> list[Problem]:
    return [*check(NODE_GROUP_SIZE, config), *validation.size_faults(config)]


def _upgrade_group(state: Values) -> Values:
    spelt = state["effective_policy"]
    return {**state, "tags_all": None, "effective_policy": spelt and redaction.redacted(spelt)}


def _upgrade_node_group_size(state: Values) -> Values:
    spelt = state["effective_policy"]
    return {**state, "effective_policy": spelt and redacted_for_node_group(spelt, state)}


def redacted_for_node_group(spelt: Values, values: Values) -> dict[str, str]:
    """Its own cluster is no secret: Terraform prints that in the resource's ID."""
    return redaction.redacted(spelt, public=[f"eks:{values['cluster_name']}"])


RESOURCE_TYPES = {
    "aws_autoscaling_group": ResourceType(
        "An Auto Scaling group that shares its size and its collections with others.",
        GROUP,
        # hashicorp/aws refuses a higher version, so our own additions carry theirs in private.
        version=1,
        validate=_validate_group,
        upgrade=_upgrade_group,
        module="fleetkeel.provider.resources.group.resource",
    ),
    "fleetkeel_eks_node_group_size": ResourceType(
        "The sizes of an EKS managed node group that something else creates.",
        NODE_GROUP_SIZE,
        version=0,
        validate=_validate_node_group_size,
        upgrade=_upgrade_node_group_size,
        module="fleetkeel.provider.resources.node_group_size.resource",
    ),
}


def load_resources() -> None:
    for module in (
        "fleetkeel.aws.client.session",
        *(kind.module for kind in RESOURCE_TYPES.values()),
    ):
        import_module(module)


def split_region(identifier: str) -> tuple[str, str | None]:
    """An import ID may end in @REGION, as with hashicorp/aws."""
    found = re.fullmatch(r"(.+)@([a-z]{2,4}(?:-[a-z]+)+-[0-9]+)", identifier)
    return (found[1], found[2]) if found else (identifier, None)
