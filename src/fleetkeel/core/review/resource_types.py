"""The resource types that bear on a fleet, and the attributes of each that a review reads."""

from collections.abc import Mapping

from fleetkeel.core.model.policy import POLICY
from fleetkeel.core.review.plan import GROUP, NODE_GROUP, NODE_GROUP_SIZE
from fleetkeel.core.schema.field import Field, Fields, Kind, block, table
from fleetkeel.core.schema.group import ARGUMENTS

TEMPLATE = "aws_launch_template"
LAUNCH_CONFIGURATION = "aws_launch_configuration"
PROFILE = "aws_iam_instance_profile"
ROLE = "aws_iam_role"
MANAGED_POLICY = "aws_iam_policy"
ACCESS_ENTRY = "aws_eks_access_entry"
HOOK = "aws_autoscaling_lifecycle_hook"
TAG = "aws_autoscaling_group_tag"
ATTACHMENTS = ("aws_autoscaling_attachment", "aws_autoscaling_traffic_source_attachment")
ROLE_POLICIES = (
    "aws_iam_role_policy",
    "aws_iam_role_policy_attachment",
    "aws_iam_policy_attachment",
    "aws_eks_access_policy_association",
)
"""The attributes that are read of these are those that identify them in AWS."""
SECURITY_GROUP_RULES = (
    "aws_security_group_rule",
    "aws_vpc_security_group_ingress_rule",
    "aws_vpc_security_group_egress_rule",
)
SECURITY_GROUP = "aws_security_group"
BALANCERS = (
    "aws_lb_target_group",
    "aws_alb_target_group",
    "aws_vpclattice_target_group",
    "aws_elb",
)


def _of(kind: Kind, *names: str) -> list[Field]:
    return [Field(name, kind, None, "") for name in names]


def _texts(*names: str) -> list[Field]:
    return _of(Kind.STRING, *names)


def _block(name: str, *fields: Field) -> Field:
    return block(name, None, "", *fields)


_SIZES = _of(Kind.INTEGER, "min_size", "max_size", "desired_size")
_NODE_GROUP = _texts("arn", "cluster_name", "node_group_name", "region")

FIELDS: Mapping[str, Fields] = {
    GROUP: table(
        *ARGUMENTS.values(),
        _block("policy", *POLICY.values()),
        *_of(Kind.INTEGER, "live_capacity"),
        *_of(Kind.STRING_MAP, "effective_policy"),
        *_of(Kind.STRING_LIST, "drift", "outlived_by"),
    ),
    NODE_GROUP: table(
        *_NODE_GROUP,
        *_texts("version", "release_version"),
        *_of(Kind.BOOL, "force_update_version"),
        _block("scaling_config", *_SIZES),
        _block("launch_template", *_texts("version")),
    ),
    NODE_GROUP_SIZE: table(
        *_NODE_GROUP,
        *_SIZES,
        *_texts("node_group_arn"),
        *_of(Kind.BOOL, "node_group_creates_first"),
        *_of(Kind.INTEGER, "live_capacity"),
        *_of(Kind.STRING_MAP, "effective_policy"),
    ),
    TEMPLATE: table(
        *_texts("id", "name"),
        *_of(Kind.STRING_SET, "vpc_security_group_ids"),
        _block("iam_instance_profile", *_texts("arn", "name")),
        _block("network_interfaces", *_of(Kind.STRING_SET, "security_groups")),
    ),
    LAUNCH_CONFIGURATION: table(
        *_texts("id", "name", "iam_instance_profile"), *_of(Kind.STRING_SET, "security_groups")
    ),
    PROFILE: table(*_texts("name", "role", "role_name")),
    ROLE: table(*_texts("name")),
    ACCESS_ENTRY: table(*_texts("principal_arn", "cluster_name", "type")),
    HOOK: table(*_texts("autoscaling_group_name", "name", "lifecycle_transition")),
    TAG: table(*_texts("autoscaling_group_name"), _block("tag", *_texts("key"))),
    SECURITY_GROUP: table(*_texts("id")),
    **dict.fromkeys(
        ATTACHMENTS,
        table(
            *_texts("autoscaling_group_name", "lb_target_group_arn", "elb"),
            _block("traffic_source", *_texts("identifier")),
        ),
    ),
    "aws_iam_role_policy": table(*_texts("role", "name")),
    "aws_iam_role_policy_attachment": table(*_texts("role", "policy_arn")),
    "aws_iam_policy_attachment": table(*_of(Kind.STRING_SET, "roles"), *_texts("policy_arn")),
    "aws_eks_access_policy_association": table(
        *_texts("principal_arn", "cluster_name", "policy_arn")
    ),
    **dict.fromkeys(
        SECURITY_GROUP_RULES,
        table(
            *_texts("security_group_id", "source_security_group_id", "referenced_security_group_id")
        ),
    ),
    **dict.fromkeys(BALANCERS, table(*_texts("arn", "name"))),
}
