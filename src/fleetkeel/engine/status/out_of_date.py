"""How many of each group's instances differ from a new one, and how old they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fleetkeel.aws import images as aws_images
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import templates
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Problem, warning
from fleetkeel.engine import images, observe


@dataclass(frozen=True)
class OutOfDate:
    count: int
    oldest_seconds: float | None = None


def survey(aws: Region, groups: Sequence[Group]) -> tuple[dict[str, OutOfDate], list[Problem]]:
    """By name. A role that may read only Auto Scaling still gets the rest of a status."""
    found: dict[str, set[str]] = {}
    launched: Mapping[str, float] = {}
    problems = []
    try:
        for group in groups:
            found[group.name] = _instance_ids(aws, group)
        launched = aws_images.launch_times(aws, sorted(set().union(*found.values())))
    except errors.AWS_ERRORS as error:
        detail = errors.explain(error).detail
        problems.append(warning("Out-of-date instances were not all looked into", detail))
    counted = {}
    for group in (each for each in groups if each.name in found):
        ages = (group.seen_at - launched[each] for each in found[group.name] if each in launched)
        oldest = max(ages, default=None)
        age = None if oldest is None else max(0, round(oldest))
        counted[group.name] = OutOfDate(len(found[group.name]), age)
    return counted, problems


def _instance_ids(aws: Region, group: Group) -> set[str]:
    if not group.instances:
        return set()
    aliases = observe.aliases(aws, group)
    wanted = images.behind_parameters(aws, group, aliases)
    on_old_templates = {each.id for each in templates.out_of_date(group, aliases)}
    return on_old_templates | images.on_another(aws, group, wanted, {})
