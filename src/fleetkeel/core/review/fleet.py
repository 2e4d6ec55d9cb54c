"""Every group in a plan, with what is needed to judge one against the rest."""

from collections import defaultdict

from fleetkeel.core.model.policy import Policy
from fleetkeel.core.review import groups
from fleetkeel.core.review import resource_types as types
from fleetkeel.core.review.groups import PlannedGroup, items, text
from fleetkeel.core.review.live import Live
from fleetkeel.core.review.neighbours import Neighbours, target_of
from fleetkeel.core.review.order import Order
from fleetkeel.core.review.plan import GROUP, Action, Plan
from fleetkeel.core.review.secrets import HIDDEN
from fleetkeel.core.rules import default_drain
from fleetkeel.core.schema.group import ATTACHMENTS, HOOKS, TERMINATING
from fleetkeel.core.values import UNKNOWN


class Fleet:
    def __init__(self, plan: Plan, live: Live) -> None:
        self.plan, self.live, self.secrets = plan, live, plan.secrets
        self.groups = [PlannedGroup(resource, live) for resource in plan.of_type(GROUP)]
        self.neighbours = Neighbours(plan)
        self.order = Order(plan.resources)
        self.serving: dict[str, list[PlannedGroup]] = defaultdict(list)
        """For each target group or load balancer, the groups that are attached now and stay so."""
        for group in self.groups:
            if group.resource.stays:
                for target in self.attached(group) - self.detached(group):
                    self.serving[target].append(group)

    def attached(self, group: PlannedGroup) -> set[str]:
        resources = self.neighbours.of(group, *types.ATTACHMENTS)
        known = () if group.was_read_live else (target_of(each.before) for each in resources)
        return group.attachments | set(known)

    def detached(self, group: PlannedGroup) -> set[str]:
        """From a group that stays, if only for a moment."""
        resources = self.neighbours.of(group, *types.ATTACHMENTS)
        removed, added = set[str](), set[str]()
        for name in ATTACHMENTS:
            if group.resource.action is Action.UPDATE and group.after[name] is not UNKNOWN:
                before, after = groups.keys(name, group.before), groups.keys(name, group.after)
                removed |= before - after
                added |= after - before
        return (removed - added) | {target_of(r.before) for r in resources if r.is_destroyed}

    def hooks(self, group: PlannedGroup) -> dict[str, str]:
        """Name -> transition, for those that the group has now."""
        resources = self.neighbours.of(group, types.HOOK)
        found = [*items(group.before[HOOKS]), *(each.before for each in resources)]
        if group.was_read_live and group.now.hooks is not None:
            found = group.now.hooks
        return {text(hook["name"]): hook["lifecycle_transition"] for hook in found}

    def holds_terminations(self, group: PlannedGroup) -> bool:
        """Whether a termination hook, which may drain nodes, is there throughout the apply."""
        resources = self.neighbours.of(group, types.HOOK)
        going = {each.before["name"] for each in resources if each.is_destroyed}
        if group.resource.action is Action.UPDATE:
            going |= groups.keys(HOOKS, group.before) - groups.keys(HOOKS, group.after)
        elif group.resource.is_destroyed and group.before["force_delete"]:
            return False
        return any(
            on == TERMINATING and name not in going for name, on in self.hooks(group).items()
        )

    def draining(self, group: PlannedGroup) -> Policy:
        """The policy that its update or destroy obeys, with the drain that its tags imply."""
        policy = group.last_policy if group.resource.is_destroyed else group.policy
        if not group.resource.is_fleetkeel or self.holds_terminations(group):
            return policy
        return default_drain.applied(policy, group.tags)

    def runs_nodes(self, group: PlannedGroup) -> bool:
        return group.runs_nodes or self.neighbours.has_access_entry(group)

    def hidden(self, names: set[str]) -> tuple[str, ...]:
        return tuple(sorted(map(self.secrets.hide, names)))


def figure(capacity: int, is_hidden: bool) -> str:
    return HIDDEN if is_hidden else str(capacity)
