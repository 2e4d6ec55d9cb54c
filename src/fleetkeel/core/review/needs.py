"""Finds what a plan destroys while a group's instances still need it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fleetkeel.core.review import resource_types as types
from fleetkeel.core.review.fleet import Fleet
from fleetkeel.core.review.groups import PlannedGroup
from fleetkeel.core.review.neighbours import Need, Neighbour, launch_names
from fleetkeel.core.review.order import Answer, Step, destroying, writing
from fleetkeel.core.review.plan import Action, Resource
from fleetkeel.core.review.report import Finding, Kind, judged
from fleetkeel.core.review.secrets import code, listed
from fleetkeel.core.schema.group import TERMINATING
from fleetkeel.core.values import UNKNOWN

_WITHOUT = {
    Need.TEMPLATE: "Without its launch template, the group cannot launch instances.",
    Need.PROFILE: "Without their instance profile, the instances lose their AWS credentials.",
    Need.ROLE: "Without their IAM role, the instances lose their AWS credentials.",
    Need.ACCESS_ENTRY: "Without their access entry, the nodes are cut off from the cluster.",
    Need.ROLE_POLICY: "The instances lose the permissions that their role gets from it.",
    Need.RULE: "The instances lose the network traffic that it allows.",
}
# Removing one of these from a group that stays is an everyday edit.
_EDITABLE = (Need.ROLE_POLICY, Need.RULE)
KEEP_IT = (
    "Do not replace it: plan without `-replace`, `untaint` it, or use a `moved` block for a new "
    "address."
)
SAVED_PLAN_TELLS = (
    "Review the saved plan itself: unlike its JSON, it records `create_before_destroy`."
)


def about(finding: Finding, resources: Iterable[Resource]) -> Finding:
    return replace(finding, resources=tuple(each.address for each in resources))


def of_destroyed(group: PlannedGroup, fleet: Fleet) -> Iterator[Finding]:
    remedy = (
        "Run `fleetkeel adopt`, or name it in the group's `outlived_by` or `depends_on`. "
        "Apply that first: a destroy goes by the state."
    )
    neighbours = fleet.neighbours.destroyed(group)
    yield from _undone(neighbours, fleet)
    early = _not_after(destroying(group.resource), neighbours, fleet)
    yield from _findings(group, early, "before the group's instances have gone", remedy)
    yield from _hooks(group, fleet)


def of_staying(
    group: PlannedGroup, fleet: Fleet, *, is_renewed: bool, keeps_template: bool
) -> Iterator[Finding]:
    """`is_renewed`: the group's update returns only once every instance has been replaced."""
    early: list[tuple[Neighbour, Answer]] = []
    neighbours = fleet.neighbours.destroyed(group)
    yield from _undone(neighbours, fleet)
    for neighbour in neighbours:
        resource = neighbour.resource
        if neighbour.need is Need.TEMPLATE:
            is_left = not keeps_template and resource.before["id"] not in launch_names(group.after)
        else:
            is_left = is_renewed
        if is_left and group.resource.action is Action.UPDATE:
            early += _not_after(writing(group.resource), [neighbour], fleet)
        elif not (neighbour.need in _EDITABLE and resource.is_created and resource.creates_first):
            early.append((neighbour, Answer.NO))
    remedy = (
        "Keep it until the group has done with it: give it `create_before_destroy`, or remove it "
        "in a later apply."
    )
    yield from _findings(group, early, "while the group still uses it", remedy)


def _undone(neighbours: list[Neighbour], fleet: Fleet) -> Iterator[Finding]:
    """Creating a role policy that exists succeeds, and destroying the old one then removes it."""
    for neighbour in neighbours:
        old = neighbour.resource
        if neighbour.need is not Need.ROLE_POLICY or neighbour.loses_owner:
            continue
        is_certain = any(new is not old or old.creates_first for new in fleet.neighbours.twins(old))
        is_possible = old.is_created and old.creates_first and _may_be_the_same(old)
        if is_certain or is_possible:
            message = (
                f"The plan creates the policy of {code(old.address)} again, and can destroy the "
                f"old one afterwards. The two {'are' if is_certain else 'may be'} one thing in "
                "AWS, in which case the apply succeeds and leaves the role without it."
            )
            remedy = KEEP_IT
            is_danger = is_certain or not _gets_a_new_policy(old, fleet)
            if not is_certain:
                remedy = "Apply what the unknown value depends on first, then plan again."
            yield about(judged(is_danger, Kind.CREATE_UNDONE, message, remedy), [old])


def _gets_a_new_policy(attachment: Resource, fleet: Fleet) -> bool:
    """Any other unknown, such as that of a deferred data source, usually turns out unchanged."""
    return attachment.after.get("policy_arn") is UNKNOWN and any(
        policy.is_created and policy.block in attachment.depends_on
        for policy in fleet.plan.of_type(types.MANAGED_POLICY)
    )


def _may_be_the_same(policy: Resource) -> bool:
    """An unknown name is one that the provider makes up."""
    return all(
        value == policy.before[name] or (value is UNKNOWN and name != "name")
        for name, value in policy.after.items()
    )


def _not_after(
    step: Step, neighbours: list[Neighbour], fleet: Fleet
) -> list[tuple[Neighbour, Answer]]:
    answers = [(each, fleet.order.is_after(destroying(each.resource), step)) for each in neighbours]
    return [(each, answer) for each, answer in answers if answer is not Answer.YES]


def _findings(
    group: PlannedGroup, early: list[tuple[Neighbour, Answer]], when: str, remedy: str
) -> Iterator[Finding]:
    alike: dict[tuple[Need, bool, bool], list[Resource]] = defaultdict(list)
    for neighbour, answer in early:
        key = (neighbour.need, _is_vital(neighbour, group), answer is Answer.UNKNOWN)
        alike[key].append(neighbour.resource)
    for (need, is_vital, is_unknown), resources in alike.items():
        names = listed([each.address for each in resources])
        if is_unknown:
            message = f"The plan does not show whether it destroys {names} {when}."
            kind, advice = Kind.ORDER_UNKNOWN, SAVED_PLAN_TELLS
        else:
            message = f"The apply can destroy {names} {when}."
            kind, advice = Kind.DESTROYED_EARLY, remedy if is_vital else ""
        yield about(judged(is_vital, kind, f"{message} {_WITHOUT[need]}", advice), resources)


def _is_vital(neighbour: Neighbour, group: PlannedGroup) -> bool:
    if neighbour.need not in _EDITABLE:
        return bool(group.capacity)
    if not group.resource.is_destroyed:
        return False
    ours, theirs = group.resource, neighbour.resource
    # It goes because the group goes, not because somebody no longer wants it.
    shares_a_key = not ours.keys.isdisjoint(theirs.keys)
    shares_a_module = bool(ours.module) and theirs.module == ours.module
    goes_along = ours.action is Action.DESTROY and (shares_a_key or shares_a_module)
    return neighbour.loses_owner or goes_along


def _hooks(group: PlannedGroup, fleet: Fleet) -> Iterator[Finding]:
    """A hook's resource depends on its group, so it can never outlive it."""
    early = [
        hook
        for hook in fleet.neighbours.of(group, types.HOOK)
        if hook.is_destroyed
        and hook.before["lifecycle_transition"] == TERMINATING
        and fleet.order.is_after(destroying(hook), destroying(group.resource)) is not Answer.YES
    ]
    if early:
        message = (
            f"The apply destroys {listed([hook.address for hook in early])} before the group's "
            "instances have gone, so they end without their termination hook."
        )
        remedy = "Declare it as an `initial_lifecycle_hook`, or empty the group first."
        is_vital = not fleet.draining(group).drains("destroy")
        yield about(judged(is_vital, Kind.DESTROYED_EARLY, message, remedy), early)
