"""What a group launches from: a launch configuration, a template or a mixed instances policy."""

from typing import Any

from fleetkeel.sandbox.autoscaling.model import Blueprint, Group, Region
from fleetkeel.sandbox.protocol.calls import Json
from fleetkeel.sandbox.protocol.errors import check_choice, check_range, invalid

KEYS = ("LaunchConfigurationName", "LaunchTemplate", "MixedInstancesPolicy")
_SPEC = "LaunchTemplateSpecification"
_BY_PARAMETER = "resolve:ssm:"
_SPOT_STRATEGIES = (
    "lowest-price",
    "capacity-optimized",
    "capacity-optimized-prioritized",
    "price-capacity-optimized",
)
_M5_VCPUS = {"large": 2, "xlarge": 4, **{f"{n}xlarge": 4 * n for n in (2, 4, 8, 12, 16, 24)}}
_M5_MIB_PER_VCPU = 4096


def read(region: Region, params: Json, current: Json) -> Json | None:
    """The source that `params` name, checked and filled in, or None if they name none."""
    given = [key for key in KEYS if key in params]
    if not given:
        return None
    if len(given) > 1:
        raise missing()
    key, value = given[0], params[given[0]]
    if key == "LaunchTemplate":
        return {key: _specification(region, value)}
    if key == "MixedInstancesPolicy":
        return {key: _mixed_policy(region, value, current.get(key, {}))}
    if value not in region.launch_configurations:
        raise invalid(f"Launch configuration name not found - {value}")
    return {key: value}


def missing() -> Exception:
    return invalid(
        "Valid requests must contain either LaunchTemplate, LaunchConfigurationName, InstanceId "
        "or MixedInstancesPolicy parameter."
    )


def with_source(settings: Json, source: Json) -> Json:
    return {key: value for key, value in settings.items() if key not in KEYS} | source


def in_use(group: Group) -> Json:
    """During a refresh, every launch uses its desired configuration."""
    refresh = group.refresh
    if refresh and refresh.source and refresh.status in ("Pending", "InProgress", "Baking"):
        return with_source(group.settings, refresh.source)
    return group.settings


def specifications(settings: Json) -> list[Json]:
    if "LaunchTemplate" in settings:
        return [settings["LaunchTemplate"]]
    template = settings.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    return [each[_SPEC] for each in (template, *template.get("Overrides", [])) if _SPEC in each]


def blueprints(region: Region, settings: Json) -> list[Blueprint]:
    """In order of priority. Raises if a template or version has since been deleted."""
    if name := settings.get("LaunchConfigurationName"):
        instance_type = region.launch_configurations[name]["InstanceType"]
        return [Blueprint(instance_type, launch_configuration=name)]
    if "LaunchTemplate" in settings:
        return [_blueprint(region, settings["LaunchTemplate"], {}, "units")]
    template = settings["MixedInstancesPolicy"]["LaunchTemplate"]
    unit = settings.get("DesiredCapacityType", "units")
    return [
        _blueprint(region, override.get(_SPEC, template[_SPEC]), override, unit)
        for override in template["Overrides"] or [{}]
    ]


def has_requirements(region: Region, settings: Json) -> bool:
    """Whether instance types are chosen by their attributes."""
    template = settings.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    if overrides := template.get("Overrides"):
        return any("InstanceRequirements" in each for each in overrides)
    versions = (template_version(region, each) for each in specifications(settings))
    return any("InstanceRequirements" in each.data for each in versions)


def has_image_parameter(region: Region, settings: Json) -> bool:
    versions = (template_version(region, each) for each in specifications(settings))
    return any(each.image_id.startswith(_BY_PARAMETER) for each in versions)


def identities(group: Group) -> set[object]:
    return {each.identity for each in blueprints(group.region, in_use(group))}


def template_version(region: Region, spec: Json) -> Any:
    """moto's record of the version."""
    with region.world.moto.backend("ec2", region.account, region.name) as ec2:
        name = spec.get("LaunchTemplateName")
        identifier = spec.get("LaunchTemplateId") or ec2.launch_template_name_to_ids.get(name)
        template = ec2.launch_templates.get(identifier)
    if template is None:
        named = f"name {name}" if name and "LaunchTemplateId" not in spec else f"ID {identifier}"
        raise invalid(f"The specified launch template, with template {named}, does not exist.")
    aliases = {
        "$Default": template.default_version_number,
        "$Latest": template.latest_version_number,
    }
    wanted = spec.get("Version", "$Default")
    for version in template.versions:
        if str(version.number) == str(aliases.get(wanted, wanted)):
            return version
    raise invalid(
        f"Could not find the specified version {wanted} for the launch template with ID "
        f"{template.id}."
    )


def _blueprint(region: Region, spec: Json, override: Json, unit: str) -> Blueprint:
    version = template_version(region, spec)
    template = (version.template.id, version.template.name, str(version.number))
    weight = int(override["WeightedCapacity"]) if "WeightedCapacity" in override else None
    instance_type = override.get("InstanceType")
    needs = override.get("InstanceRequirements") or version.data.get("InstanceRequirements")
    if needs and not instance_type:
        least = max(needs["VCpuCount"]["Min"], needs["MemoryMiB"]["Min"] / _M5_MIB_PER_VCPU)
        size = next((size for size, vcpus in _M5_VCPUS.items() if vcpus >= least), "24xlarge")
        instance_type, vcpus = f"m5.{size}", _M5_VCPUS[size]
        weight = {"vcpu": vcpus, "memory-mib": vcpus * _M5_MIB_PER_VCPU}.get(unit, weight)
    instance_type = instance_type or version.instance_type or "m1.small"
    image = _resolved(region, version.image_id or "")
    return Blueprint(instance_type, weight, template, None, override.get("ImageId"), image)


def _resolved(region: Region, image: str) -> str:
    if not image.startswith(_BY_PARAMETER):
        return image
    with region.world.moto.backend("ssm", region.account, region.name) as ssm:
        parameter = ssm.get_parameter(image.removeprefix(_BY_PARAMETER))
    return str(parameter.value) if parameter else image


def _specification(region: Region, spec: Json) -> Json:
    if ("LaunchTemplateId" in spec) == ("LaunchTemplateName" in spec):
        raise invalid("Valid requests must contain either launchTemplateId or LaunchTemplateName")
    template = template_version(region, spec).template
    return {"LaunchTemplateId": template.id, "LaunchTemplateName": template.name} | spec


def _mixed_policy(region: Region, given: Json, current: Json) -> Json:
    """Whatever an update leaves out stays as it is, and an empty list counts as left out."""
    template = {"Overrides": [], **current.get("LaunchTemplate", {})}
    changes = given.get("LaunchTemplate", {})
    if _SPEC in changes:
        template[_SPEC] = _specification(region, changes[_SPEC])
    if _SPEC not in template:
        raise invalid("A mixed instances policy must specify a launch template.")
    if changes.get("Overrides"):
        _check_overrides(changes["Overrides"])
        template["Overrides"] = [
            each | {_SPEC: _specification(region, each[_SPEC])} if _SPEC in each else each
            for each in changes["Overrides"]
        ]
    distribution = _distribution(
        given.get("InstancesDistribution", {}),
        current.get("InstancesDistribution", {}),
        by_attributes=any("InstanceRequirements" in each for each in template["Overrides"]),
    )
    return {"LaunchTemplate": template, "InstancesDistribution": distribution}


def _check_overrides(overrides: list[Json]) -> None:
    types = [each["InstanceType"] for each in overrides if "InstanceType" in each]
    needs = [each for each in overrides if "InstanceRequirements" in each]
    weights = [each["WeightedCapacity"] for each in overrides if "WeightedCapacity" in each]
    if any({"InstanceType", "InstanceRequirements"}.isdisjoint(each) for each in overrides):
        raise invalid(
            "A launch template override must contain one of InstanceType or InstanceRequirements"
        )
    if types and needs:
        raise invalid("You can't specify both InstanceType and InstanceRequirements in overrides.")
    if len(types) > 40 or len(needs) > 4 or sum(_SPEC in each for each in overrides) > 20:
        raise invalid("Overrides may hold 40 instance types, 20 templates and 4 requirements.")
    if len(set(types)) < len(types):
        raise invalid("Cannot add same instance type override more than once.")
    if weights and len(weights) < len(overrides):
        raise invalid("You must specify a WeightedCapacity for all instance types, or for none.")
    if not all(weight.isdecimal() and 1 <= int(weight) <= 999 for weight in weights):
        raise invalid("WeightedCapacity must be a whole number from 1 to 999.")


def _distribution(given: Json, current: Json, by_attributes: bool) -> Json:
    merged = {
        "OnDemandAllocationStrategy": "lowest-price" if by_attributes else "prioritized",
        "OnDemandBaseCapacity": 0,
        "OnDemandPercentageAboveBaseCapacity": 100,
        "SpotAllocationStrategy": "lowest-price",
        "SpotInstancePools": 2,
        **current,
        **given,
    }
    on_demand, spot = merged["OnDemandAllocationStrategy"], merged["SpotAllocationStrategy"]
    check_choice(on_demand, ("prioritized", "lowest-price"), "onDemandAllocationStrategy")
    check_choice(spot, _SPOT_STRATEGIES, "spotAllocationStrategy")
    check_range(merged["OnDemandBaseCapacity"], 0, 2**31, "onDemandBaseCapacity")
    share = merged["OnDemandPercentageAboveBaseCapacity"]
    check_range(share, 0, 100, "onDemandPercentageAboveBaseCapacity")
    check_range(merged["SpotInstancePools"], 1, 20, "spotInstancePools")
    if by_attributes and "prioritized" in on_demand + spot:
        raise invalid("A prioritized allocation strategy can't be used with InstanceRequirements.")
    if spot != "lowest-price":
        if "SpotInstancePools" in given:
            raise invalid(
                "SpotInstancePools option is only available with the lowest-price allocation "
                "strategy."
            )
        del merged["SpotInstancePools"]
    if merged.get("SpotMaxPrice") == "":
        del merged["SpotMaxPrice"]
    return merged
