"""How the state of an imported group differs from that of one that an apply made."""

from fleetkeel.core.schema.group import ARGUMENTS
from tests.provider.fleet import Fleet, mixed

REQUIREMENTS = ARGUMENTS["mixed_instances_policy"].fields["launch_template"].fields["override"]
RANGES = [n for n, f in REQUIREMENTS.fields["instance_requirements"].fields.items() if f.fields]


def differences(one, other, path=""):
    if isinstance(one, dict) and isinstance(other, dict):
        found = (differences(one[name], other[name], f"{path}.{name}") for name in one)
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        found = (differences(a, b, path) for a, b in zip(one, other, strict=True))
    else:
        return {} if one == other else {path.removeprefix("."): (one, other)}
    return {key: value for each in found for key, value in each.items()}


def test_only_unset_warmups_and_range_maximums_are_null_until_the_next_refresh(fleet, sandbox):
    """`-generate-config-out` copies the imported state, where a 0 would become a setting."""
    requirements = {name: [{"min": 1}] for name in RANGES}
    edits = mixed(fleet, instance_requirements=[requirements])
    fleet.apply(**edits, min_size=0, desired_capacity=0, vpc_zone_identifier=sandbox.subnets()[:1])
    imported = Fleet(sandbox)
    imported.driver.import_(fleet.name)
    assert not imported.driver.apply(fleet.config).failed

    ranges = "mixed_instances_policy.launch_template.override.instance_requirements"
    nulls = ["default_instance_warmup", *(f"{ranges}.{name}.max" for name in RANGES)]
    assert differences(imported.state, fleet.state) == dict.fromkeys(nulls, (None, 0))
    plan = imported.driver.plan(fleet.config)
    assert (plan.action, differences(plan.prior, fleet.state)) == ("none", {})
