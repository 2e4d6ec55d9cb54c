"""The planned values of a node group's sizes. What is read here feeds only the messages."""

from dataclasses import replace

from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.rules import sizing
from fleetkeel.core.rules.sizing import Resize, Sizes
from fleetkeel.core.values import UNKNOWN, Values, is_known
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.catalogue import NODE_GROUP_SIZES
from fleetkeel.provider.resources.node_group_size import meaning, preflight
from fleetkeel.provider.resources.node_group_size.private import Private
from fleetkeel.provider.resources.resource import Result

_OUTPUTS = ("id", "arn", "live_capacity")


def plan(context: Context, prior: Values | None, private: bytes, config: Values | None) -> Result:
    if config is None:
        condition = Private.decode(private).condition
        return Result(
            None, private, preflight.of_removal(context, prior, condition) if prior else ()
        )
    if prior and not config["region"]:
        context.check_region(prior["id"], prior["region"])
    planned = {**config, "region": config["region"] or context.default_region}
    # Only a read adds the policy to state that has none, so that this is never a change by itself.
    has_policy = prior is None or prior["effective_policy"] is not None
    planned["effective_policy"] = meaning.effective_policy(context, config) if has_policy else None
    if prior and meaning.is_same_node_group(prior, planned):
        planned |= {name: prior[name] for name in _OUTPUTS}
        return _edit(context, prior, Private.decode(private), planned, private)
    # Never a replacement: its create would not know what was last declared, and an unknown
    # name may well turn out to be the same.
    if is_known(sizes := [config[name] for name in NODE_GROUP_SIZES]):
        Resize(*sizes).applied_to(Sizes(0, 0, 0), "desired_size")
    planned |= dict.fromkeys(_OUTPUTS, UNKNOWN)
    if prior is None:
        _check_no_cut_is_lost(Private.decode(private), config)
        return Result(planned, problems=preflight.of_addition(context, planned))
    if meaning.is_replaced(prior, planned):
        return _replacement(context, prior, Private.decode(private), planned)
    may_be_same = all(planned[name] in (UNKNOWN, prior[name]) for name in meaning.IDENTITY)
    return Result(planned, private, [_may_shrink(prior)] * may_be_same)


def _edit(
    context: Context, prior: Values, stored: Private, planned: Values, private: bytes
) -> Result:
    if stored.condition in ("moving", "retired"):
        is_edited = any(planned[name] != stored.declared.get(name) for name in NODE_GROUP_SIZES)
        return Result(planned, private, [meaning.left_alone(prior, stored.condition)] * is_edited)
    if (live := stored.live) is None or not is_known({**planned, "effective_policy": None}):
        return Result({**planned, "live_capacity": UNKNOWN}, private, [_may_shrink(prior)])
    resize = meaning.resize_for(prior, stored.declared, planned, live)
    policy, after = meaning.policy_of(context, planned), resize.applied_to(live, "desired_size")
    is_drained = policy.drains("scale_in")
    problems = list(sizing.review(resize, live, policy, "desired_size", is_drained=is_drained))
    if after.desired < live.desired and is_drained:
        problems += context.run.once(preflight.of_cut(context, prior, policy, after.desired))
    if after.desired != live.desired:
        planned = {**planned, "live_capacity": after.desired}
    elif stored.condition == "cutting":
        planned = {**planned, "live_capacity": UNKNOWN}
        detail = f"An apply was killed while it cut {prior['id']}. This one reopens its nodes."
        problems.append(warning("A cut will be finished", detail))
    approved = replace(stored, resize=resize, shown_cut=max(0, live.desired - after.desired))
    return Result(planned, approved.encode(), problems)


def _replacement(context: Context, prior: Values, stored: Private, planned: Values) -> Result:
    """The new node group takes over at the live size, and an edit of the sizes follows that."""
    size, problems = preflight.of_replacement(context, prior, planned)
    problems = context.run.once(problems)
    stored = replace(stored, resize=None, shown_cut=0)
    if not is_known([planned[name] for name in NODE_GROUP_SIZES]):
        problems.append(_may_shrink(prior))
    elif size and size <= planned["max_size"]:
        live = Sizes(planned["min_size"], planned["max_size"], max(size, planned["min_size"]))
        resize = meaning.resize_for(prior, stored.declared, planned, live)
        policy = meaning.policy_of(context, planned, prior["cluster_name"])
        is_drained = policy.drains("scale_in")
        problems += sizing.review(resize, live, policy, "desired_size", is_drained=is_drained)
        cut = live.desired - resize.applied_to(live, "desired_size").desired
        stored = replace(stored, shown_cut=max(0, cut))
    return Result(planned, stored.encode(), problems)


def _may_shrink(prior: Values) -> Problem:
    detail = f"{prior['id']} runs at {prior['live_capacity']}, and may shrink."
    return warning("The size is not known yet", detail)


def _check_no_cut_is_lost(old: Private, config: Values) -> None:
    """`old` is empty unless this is a -replace."""
    if old.resize and old.resize.desired is not None and old.shown_cut:
        detail = (
            f"This change lowers desired_size to {config['desired_size']}, but a replaced resource "
            "takes the node group over at its live size. Apply the change without -replace."
        )
        raise Refusal(Problem("An edit would be lost in the replacement", detail))
