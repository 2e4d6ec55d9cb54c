"""Finds the group that a state describes, and what the planner needs to know about it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from fleetkeel.aws import balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import creates, marks, templates
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.node_group import NodeGroupName
from fleetkeel.core.model.situation import IMAGE, Observation
from fleetkeel.core.problems import Problem, Refusal, suggest
from fleetkeel.core.rules import readiness
from fleetkeel.core.values import Values
from fleetkeel.engine import images

# Reads are eventually consistent, and to call a group gone is to forget it.
_SECONDS_BEFORE_ASKING_AGAIN = (0.5, 1.0)
# AWS retries failing launches ever more slowly, so the cause of a stall may predate the run.
LOOK_BACK_SECONDS = 3600


@dataclass(frozen=True)
class Identity:
    name: str
    arn: str | None = None
    create_token: str | None = None
    """Tells our group from a namesake when a create failed before it learnt the ARN."""
    visible_by: float = 0.0
    """Until then a new group that AWS does not show is not gone."""

    def is_of(self, group: Group) -> bool:
        if creates.was_taken_from(group, self.create_token):
            return False
        if self.arn:
            return group.arn == self.arn
        return not self.create_token or group.tags.get(marks.STARTING) == self.create_token

    @property
    def account(self) -> str | None:
        return self.arn.split(":")[4] if self.arn else None


def find(
    aws: Region, identity: Identity, *, instances: bool = False, recent: bool = False
) -> Group | None:
    """None only if it is really gone. `recent` accepts a cached read, so never write on it."""
    name = identity.name
    group = aws.groups.recent(name) if recent else aws.groups.read(name, instances=instances)
    for pause in _SECONDS_BEFORE_ASKING_AGAIN:
        if group and identity.is_of(group):
            break
        aws.clock.sleep(pause)
        group = aws.groups.read(name, instances=instances)
    return group if group and identity.is_of(group) else None


def require(aws: Region, identity: Identity, *, instances: bool = False) -> Group:
    group = find(aws, identity, instances=instances)
    if group is None:
        check_account(aws, identity)
        raise Vanished(identity.name)
    return group


class Vanished(Refusal):
    def __init__(self, name: str) -> None:
        detail = f"Someone else has deleted {name}. Plan again."
        super().__init__(Problem("The group is gone", detail))


def check_account(aws: Region, identity: Identity) -> None:
    """A group that cannot be seen may only be in another account."""
    if identity.account and aws.account != identity.account:
        detail = (
            f"{identity.name} is in account {identity.account}, but these credentials are for "
            f"{aws.account}. Use the right credentials. Fleetkeel does not read those of the "
            'provider "aws" block: copy its settings to a provider "fleetkeel" block.'
        )
        raise Refusal(Problem("Wrong AWS account", detail))


@dataclass(frozen=True)
class Interest:
    """Each of these costs a call of its own, so it is read only for groups that need it."""

    hooks: bool = False
    refresh_id: str | None = None
    template_versions: bool = False
    images: Callable[[Values], bool] = lambda tags: False
    """It is given the live tags, which may be what makes the group a cluster's."""


def observe(
    aws: Region, identity: Identity, interest: Interest, *, recent: bool = False
) -> Observation | None:
    group = find(aws, identity, recent=recent)
    if group is None:
        return None
    running = None
    if interest.refresh_id and not group.deleting:
        # In this order: a refresh that has just succeeded has changed the group.
        running = reads.refresh(aws, group.name, interest.refresh_id)
        group = require(aws, identity)
    if interest.hooks and not group.deleting:
        group = reads.with_hooks(aws, group)
    expected = Observation(group, running).expected
    versions = moving_versions(
        aws, expected, of_aliases=interest.template_versions, of_images=interest.images(group.tags)
    )
    return Observation(group, running, versions)


def moving_versions(
    aws: Region, group: Group, *, of_aliases: bool = True, of_images: bool = True
) -> dict[str, str]:
    """What the group launches that can change with no edit, keyed as in an Observation."""
    versions = aliases(aws, group) if of_aliases else {}
    behind = images.behind_parameters(aws, group, versions) if of_images else {}
    return versions | {" ".join((*template, IMAGE)): image for template, image in behind.items()}


def aliases(aws: Region, group: Group) -> dict[str, str]:
    """What each of the group's `$Latest` and `$Default` stands for now."""
    return {
        f"{template} {alias}": number
        for template, alias in templates.aliased(group)
        if (number := reads.template_versions(aws, template).get(alias))
    }


def existing(aws: Region, names: Iterable[str]) -> dict[str, Group]:
    # AWS would refuse the whole call for a name that no group can have.
    possible = (name for name in names if 0 < len(name) <= 255 and name.isprintable())
    return aws.groups.named(name for name in possible if not NodeGroupName.parse(name))


def unknown(
    aws: Region, names: Iterable[str], named: Collection[str] = (), shifted: Collection[str] = ()
) -> Refusal:
    living = [group for group in aws.groups.all(instances=False) if not group.deleting]
    # One of the other groups that were named cannot be the one that was meant.
    others = [group for group in living if group.name not in named]

    def problem(name: str) -> Problem:
        if NodeGroupName.parse(name):
            hint = suggest(name, (group.label for group in others if group.node_group))
            hint = hint or "Check both names, the region and the account."
            return Problem("Unknown node group", f"{aws.name} has no {name}. {hint}")
        hint = (
            suggest(name, (group.label for group in others)) or "Check the region and the account."
        )
        if name in shifted:
            hint = "It was part of a shift; --rollback frees the other group."
        return Problem("Unknown group", f'{aws.name} has no group "{name}". {hint}')

    return Refusal(*(problem(name[:255]) for name in names))


def diagnose(aws: Region, group: Group, attachments: Mapping[str, str] | None = None) -> str:
    """What the group is doing, for someone who has waited in vain."""
    lines = [readiness.instance_states(group)]
    try:
        if readiness.hooks_holding(group):
            lines += readiness.hooks_holding(reads.with_hooks(aws, group))
        health = balancers.target_health(aws, attachments or {})
        lines += readiness.explain(readiness.assess(group, health))
        if failures := reads.failed_launches(aws, group.name, group.seen_at - LOOK_BACK_SECONDS):
            lines.append(f"Failed launches: {len(failures)}. The last: {failures[0].reason}")
    except errors.AWS_ERRORS as error:
        lines.append(f"No more is known: {errors.explain(error)}")
    return "\n".join(lines)
