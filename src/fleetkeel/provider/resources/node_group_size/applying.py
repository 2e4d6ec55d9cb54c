"""Applies a node group's sizes, after the handover from the node group that it replaces."""

from dataclasses import astuple, replace

from fleetkeel.aws.client.region import Region
from fleetkeel.aws.eks import node_groups
from fleetkeel.aws.eks.node_groups import NodeGroup
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.plan import steps
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import sizing
from fleetkeel.core.rules.sizing import Allowance, Sizes, SizeWrite
from fleetkeel.core.values import UNKNOWN, Values
from fleetkeel.engine.apply import draining
from fleetkeel.engine.kinds.node_group import UPDATE_FAILED
from fleetkeel.engine.moves import node_group_handover
from fleetkeel.engine.observe import Identity
from fleetkeel.provider.context import Context, is_teardown
from fleetkeel.provider.resources.catalogue import NODE_GROUP_SIZES
from fleetkeel.provider.resources.node_group_size import meaning
from fleetkeel.provider.resources.node_group_size.private import Private
from fleetkeel.provider.resources.resource import Result, problems_from


def apply(context: Context, prior: Values | None, planned: Values, private: bytes) -> Result:
    aws, policy = context.aws(planned["region"]), meaning.policy_of(context, planned)
    if planned["effective_policy"] is UNKNOWN:
        planned = {**planned, "effective_policy": meaning.effective_policy(context, planned)}
    group = _find(aws, planned, policy)
    if prior and meaning.is_same_node_group(prior, planned):
        return _resize(aws, group, prior, planned, Private.decode(private), policy)
    if prior and meaning.is_replaced(prior, planned) and (old := _predecessor(aws, prior, planned)):
        return _replace(aws, old, group, prior, planned, Private.decode(private), policy)
    return _resize(aws, group, None, planned, Private(), policy)


def _find(aws: Region, planned: Values, policy: Policy) -> NodeGroup:
    cluster, name = planned["cluster_name"], planned["node_group_name"]
    group = node_groups.read_when_idle(aws, cluster, name, policy.timeout_seconds)
    if group is None:
        detail = f"Cluster {cluster} has no node group {name}. Check both names and the region."
        raise Refusal(Problem("No such node group", detail, ("node_group_name",)))
    if planned["node_group_arn"] not in (None, group.arn):
        detail = f"The ARN of {name} is {group.arn}. Take both from the same aws_eks_node_group."
        raise Refusal(Problem("The ARN is another node group's", detail, ("node_group_arn",)))
    return group


def _predecessor(aws: Region, prior: Values, planned: Values) -> NodeGroup | None:
    """None only where the plan has said that there is no handover."""
    if is_teardown() or any(prior[name] != planned[name] for name in ("cluster_name", "region")):
        return None
    old = node_groups.read(aws, prior["cluster_name"], prior["node_group_name"])
    return old if old and old.arn == prior["arn"] else None


def _replace(
    aws: Region,
    old: NodeGroup,
    new: NodeGroup,
    prior: Values,
    planned: Values,
    stored: Private,
    policy: Policy,
) -> Result:
    """After a failure the state still names the old node group, so the next apply comes here too.

    Terraform destroys that only once this update has succeeded.
    """
    warnings: list[Problem] = []
    try:
        if new.sizes.max_size < planned["max_size"]:  # It was raised after an apply that failed.
            raised = SizeWrite(max_size=planned["max_size"])
            _require_update(aws, new, sizing.write_through_eks(raised, new.sizes, new.copy), policy)
        warnings = node_group_handover.hand_over(aws, old, new, policy, stored.heirs)
        result = _resize(aws, _find(aws, planned, policy), prior, planned, stored, policy)
    except Exception as error:
        kept = replace(stored, heirs=sorted({*stored.heirs, *new.group_names}))
        return Result(prior, kept.encode(), [*warnings, *problems_from(error)])
    return replace(result, problems=[*warnings, *result.problems])


def _resize(
    aws: Region,
    group: NodeGroup,
    prior: Values | None,
    planned: Values,
    stored: Private,
    policy: Policy,
) -> Result:
    live, condition = meaning.live_sizes(group), meaning.condition(group)
    if condition in ("moving", "retired"):
        return _left_alone(group, planned, stored)
    resize = stored.resize or meaning.resize_for(prior, stored.declared, planned, live)
    after = resize.applied_to(live, "desired_size")
    if prior is None:
        _check_takes_over_without_cutting(group, after)
    allowance = Allowance(stored.shown_cut, policy.max_scale_in_percent)
    allowance.enforce(live.desired, after.desired)
    private = Private({name: planned[name] for name in NODE_GROUP_SIZES}, after).encode()
    state = _state(group, planned, after.desired)
    is_drained = after.desired < live.desired and policy.drains("scale_in")
    if group.behind and (is_drained or condition == "cutting"):
        warnings: list[Problem] = []
        identity = Identity(group.behind.name, group.behind.arn)
        draining.scale_in(aws, identity, steps.ScaleIn(resize, allowance, policy), warnings.append)
        return Result(state, private, warnings)
    if after == live:
        return Result(state, private)
    update = node_groups.resize(aws, group, SizeWrite(*astuple(after)))
    try:
        ended = node_groups.await_update(aws, group, update, policy.timeout_seconds)
    except Exception as error:  # The edit was sent, so it must not be sent again.
        return Result(state, private, problems_from(error))
    _check_succeeded(ended)
    return Result(state, private)


def _left_alone(group: NodeGroup, planned: Values, stored: Private) -> Result:
    """What was last declared stays as it is, so an edit is still due when the move is over."""
    condition = meaning.condition(group)
    is_edited = any(planned[name] != stored.declared.get(name) for name in NODE_GROUP_SIZES)
    private = Private(stored.declared, group.sizes, condition=condition).encode()
    state = _state(group, planned, group.sizes.desired)
    return Result(state, private, [meaning.left_alone(planned, condition)] * is_edited)


def _state(group: NodeGroup, planned: Values, size: int) -> Values:
    capacity = size if planned["live_capacity"] is UNKNOWN else planned["live_capacity"]
    identity = {"id": f"{group.cluster}:{group.name}", "arn": group.arn}
    return {**planned, **identity, "live_capacity": capacity}


def _require_update(aws: Region, group: NodeGroup, sizes: SizeWrite, policy: Policy) -> None:
    update = node_groups.resize(aws, group, sizes)
    _check_succeeded(node_groups.await_update(aws, group, update, policy.timeout_seconds))


def _check_succeeded(update: node_groups.Update) -> None:
    if update.failure:
        raise Refusal(Problem(UPDATE_FAILED, f"{update.failure}\nCorrect it and apply again."))


def _check_takes_over_without_cutting(group: NodeGroup, after: Sizes) -> None:
    if after.desired < group.sizes.desired:
        detail = (
            f"{group.name} runs at {group.sizes.desired}, and these sizes would cut it to "
            f"{after.desired}, which the plan of a new resource cannot show. Apply sizes that "
            "keep the fleet first, then lower them."
        )
        raise Refusal(Problem("Taking over would shrink the node group", detail))
