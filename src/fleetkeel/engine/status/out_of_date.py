"""How many of each group's instances differ from a new one, and how old they are."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from fleetkeel.aws import images as aws_images
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import templates
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.engine import images, observe

T = TypeVar("T")
R = TypeVar("R")

REUSE_SECONDS = 60


@dataclass(frozen=True)
class OutOfDate:
    count: int
    oldest_seconds: float | None = None


def survey(aws: Region, groups: Sequence[Group]) -> tuple[dict[str, OutOfDate], list[Problem]]:
    """By name. A role that may read only Auto Scaling still gets the rest of a status."""
    found: dict[str, set[str]] = {}
    launched: Mapping[str, float] = {}
    failures: list[BotoCoreError | ClientError] = []
    for group in groups:
        with _noting(failures):
            found[group.name] = _recently(aws, repr(_launching(group)), _instance_ids, group)
        if any(map(errors.is_denied, failures)):
            break
    with _noting(failures):
        old = tuple(sorted(set().union(*found.values())))
        launched = _recently(aws, old, aws_images.launch_times, old)
    title = "Out-of-date instances were not all looked into"
    problems = [
        warning(title, each.detail) for each in dict.fromkeys(map(errors.explain, failures))
    ]
    counted = {}
    for group in (each for each in groups if each.name in found):
        ages = (group.seen_at - launched[each] for each in found[group.name] if each in launched)
        oldest = max(ages, default=None)
        age = None if oldest is None else max(0, round(oldest))
        counted[group.name] = OutOfDate(len(found[group.name]), age)
    return counted, problems


@contextmanager
def _noting(failures: list[BotoCoreError | ClientError]) -> Iterator[None]:
    try:
        yield
    except errors.AWS_ERRORS as error:
        failures.append(error)


def _recently(aws: Region, key: Hashable, read: Callable[[Region, T], R], subject: T) -> R:
    """--watch asks again and again, and EC2's quota is shared with the autoscaler."""
    asking = partial(read, aws, subject)
    return aws.shared_reads.get(("out of date", key), asking, lambda: None, max_age=REUSE_SECONDS)


def _launching(group: Group) -> tuple[object, ...]:
    return group.instances, *(group.arguments.get(name) for name in LAUNCH_ARGUMENTS)


def _instance_ids(aws: Region, group: Group) -> set[str]:
    if not group.instances:
        return set()
    aliases = observe.aliases(aws, group)
    wanted = images.behind_parameters(aws, group, aliases)
    on_old_templates = {each.id for each in templates.out_of_date(group, aliases)}
    return on_old_templates | images.on_another(aws, group, wanted, {})
