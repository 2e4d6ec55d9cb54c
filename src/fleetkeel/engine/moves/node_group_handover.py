"""Empties a managed node group into its replacement, before Terraform has EKS delete it."""

from collections.abc import Iterable

from fleetkeel.aws.client.region import Region
from fleetkeel.aws.eks.node_groups import NodeGroup
from fleetkeel.core.model import journal
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine.moves import handover


def hand_over(
    aws: Region, old: NodeGroup, new: NodeGroup, policy: Policy, heirs: Iterable[str]
) -> list[Problem]:
    """Returns warnings. `heirs` are the groups to which earlier applies began to hand over.

    Those that have been replaced in turn are deleted along with `old`, so they are emptied too.
    """
    if not old.behind:
        return []
    if not new.behind:
        detail = f"{new.name} is {new.status}, and has no Auto Scaling group. Replace it."
        raise Refusal(Problem("No ready successor", detail))
    entry = journal.read(old.behind)
    # An apply that was killed has recorded its heir only in the journal.
    recorded = [entry.peer] if entry and entry.kind == "destroy" else []
    earlier = sorted({*heirs, *recorded} - {new.behind.name, ""})
    warnings: list[Problem] = []
    deadline = aws.clock.now() + policy.timeout_seconds
    for name in (*earlier, old.behind.name):
        if not (group := aws.groups.read(name)):
            continue
        try:
            warnings += handover.retire(
                aws,
                group,
                lineage=None,
                drain=policy.drain if policy.drains("destroy") else None,
                timeout_seconds=deadline - aws.clock.now(),
                replacement=new.behind.name,
                force_after=policy.force_after,
                is_replaced=True,
            )
        except Refusal as refusal:
            raise refusal.adding(f"{group.label} will not be deleted until then.") from refusal
    return warnings
