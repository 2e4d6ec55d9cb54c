"""Every place where the providers may differ. Each must occur, and each reason is a row of
docs/reference/differences.md. Capitalised paths are the group's in AWS; the others are outputs in
state."""

from typing import NamedTuple

from devtools.conformance.facts import ABSENT

ADDED_ATTRIBUTES = ("drift", "effective_policy", "foreign_entries", "live_capacity", "tags_all")
ADDED_ARGUMENTS = ("outlived_by",)
AT_FIRST, LATER = " (at first)", " (hours later)"


class _Present:
    def __eq__(self, other):
        return isinstance(other, dict) and bool(other)

    def __repr__(self):
        return "(present)"


PRESENT = _Present()

ZERO_WARMUP = "`default_instance_warmup = 0`"
UNSET_WARMUP = "Unsetting `default_instance_warmup`"
ZERO_COOLDOWN = "`default_cooldown = 0` on create"
UNSET_UNIT = "Unsetting `desired_capacity_type`"
EMPTY_POOL = "`warm_pool.min_size` back to 0"
UNSET_ATTACHMENTS = "Unsetting `target_group_arns`, `load_balancers` or `traffic_source`"
UNSET_WAITS = "Unsetting `min_elb_capacity` or `wait_for_elb_capacity`"
NEW_TEMPLATE = "A new version of the same template, with `auto_rollback`"
NO_VERSION = "Switching templates and leaving out `version`"
AS_CONFIGURED = "A value that AWS takes for none"
FRESH_OUTPUTS = "Outputs straight after an apply"
DEFAULT_TAGS = "`default_tags`"


class Allowed(NamedTuple):
    reason: str
    case: str
    stage: str
    paths: dict
    """What hashicorp/aws has, and what Fleetkeel has."""


_DETACHED = {"TrafficSources": (PRESENT, []), "traffic_source": (PRESENT, [])}
_TWO = ["target:admin", "target:api"]

# fmt: off
DIFFERENCES = (
    Allowed(ZERO_WARMUP, "zero_warmup", "create", {"DefaultInstanceWarmup": (ABSENT, 0)}),
    Allowed(ZERO_WARMUP, "zero_warmup", "update", {"DefaultInstanceWarmup": (ABSENT, 0)}),
    Allowed(UNSET_WARMUP, "warmup", "unset", {"DefaultInstanceWarmup": (0, ABSENT)}),
    Allowed(ZERO_COOLDOWN, "zero_cooldown", "create",
            {"DefaultCooldown": (300, 0), "default_cooldown": (300, 0)}),
    Allowed(UNSET_UNIT, "capacity_type", "unset",
            {"DesiredCapacityType": ("memory-mib", "units"),
             "desired_capacity_type": ("memory-mib", "")}),
    Allowed(EMPTY_POOL, "warm_pool_arguments", "unset",
            {"WarmPoolConfiguration.MinSize": (1, 0), "warm_pool.0.min_size": (1, 0)}),
    Allowed(UNSET_ATTACHMENTS, "target_groups", "unset",
            {"TargetGroupARNs": (_TWO, []), "target_group_arns": (_TWO, []), **_DETACHED}),
    Allowed(UNSET_ATTACHMENTS, "load_balancers", "unset",
            {"LoadBalancerNames": (["legacy"], []), "load_balancers": (["legacy"], []),
             **_DETACHED}),
    Allowed(UNSET_ATTACHMENTS, "traffic_sources", "unset",
            {"TargetGroupARNs": (["target:web"], []), "target_group_arns": (["target:web"], []),
             **_DETACHED}),
    Allowed(UNSET_WAITS, "target_groups", "unset", {"min_elb_capacity": (0, None)}),
    Allowed(UNSET_WAITS, "load_balancers", "unset", {"wait_for_elb_capacity": (0, None)}),
    Allowed(UNSET_WAITS, "emptied_target_groups", "unset", {"wait_for_elb_capacity": (0, None)}),
    Allowed(NEW_TEMPLATE, "refresh_preferences", "update",
            {f"LaunchTemplate.Version{AT_FIRST}": ("2", "1")}),
    *(Allowed(NO_VERSION, "template_without_its_version", stage,
              {"LaunchTemplate.Version": ("1", ABSENT), "launch_template.0.version": ("1", "")})
      for stage in ("update", "unset")),
    *(Allowed(AS_CONFIGURED, "cleared_maintenance", stage,
              {"instance_maintenance_policy": ([], PRESENT)})
      for stage in ("create", "update")),
    *(Allowed(AS_CONFIGURED, "explicit_defaults", stage, {"desired_capacity_type": ("", "units")})
      for stage in ("create", "update", "unset")),
)
# fmt: on

# Plans that are not empty, all because of the differences above: by stage, then by case.

_UNIT = {"desired_capacity_type"}
_UNLISTED_UNIT = {"explicit_defaults": _UNIT}

THEIR_UNFINISHED = {
    "create": {"zero_cooldown": {"default_cooldown"}, **_UNLISTED_UNIT},
    "update": _UNLISTED_UNIT,
    "unset": {"capacity_type": _UNIT, "warm_pool_arguments": {"warm_pool"}, **_UNLISTED_UNIT},
}
"""What hashicorp/aws proposes again after its own apply."""

PROPOSED_AFTER_ADOPTION = {
    "create": {"zero_cooldown": {"default_cooldown"}, "zero_warmup": {"drift"}},
    "update": {"zero_warmup": {"drift"}},
    "unset": {
        "capacity_type": {"desired_capacity_type"},
        "warm_pool_arguments": {"warm_pool", "warm_pool_size"},
    },
}
"""What was configured, but hashicorp/aws never brought about."""

PROPOSED_AFTER_LEAVING = {
    "create": _UNLISTED_UNIT,
    "update": _UNLISTED_UNIT,
    "unset": {"capacity_type": _UNIT, **_UNLISTED_UNIT},
}
"""For a group that Fleetkeel made. AWS cannot forget the unit, so it reports "units"."""


def allowed(case, stage):
    found = [each.paths for each in DIFFERENCES if (each.case, each.stage) == (case, stage)]
    return {path: pair for paths in found for path, pair in paths.items()}
