"""Gives a create the group that a killed create of the same configuration has left."""

from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group
from fleetkeel.core.rules import orphans
from fleetkeel.engine.apply import claims
from fleetkeel.provider.context import Context


def claim_orphan(context: Context, region: str, wanted: Declaration, nonce: str) -> Group | None:
    aws = context.aws(region)
    for found in context.unfinished_creates(region):
        if not (orphans.can_take_over(wanted, found) and _reserve(context, found)):
            continue
        if group := claims.claim(aws, found, nonce):
            if orphans.can_take_over(wanted, group):
                return group
            claims.withdraw(aws, group, nonce)
    return None


def _reserve(context: Context, group: Group) -> bool:
    """The instances of one `count` are alike, and each must get a group of its own."""
    with context.run.pairing:
        is_free = group.arn not in context.run.claimed
        context.run.claimed.add(group.arn)
    return is_free
