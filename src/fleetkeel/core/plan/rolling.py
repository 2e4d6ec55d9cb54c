"""How an instance_refresh block and the policy become a drained roll."""

from collections.abc import Iterator
from dataclasses import replace

from fleetkeel.core.model.situation import Situation
from fleetkeel.core.moves.options import DEFAULT_SURGE, Amount, RollRequest, in_an_apply
from fleetkeel.core.plan import resumed_rolls
from fleetkeel.core.plan.refresh import Need
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.core.values import Value, Values, is_known, only

DEFAULT_CHECKPOINT_SECONDS = 3600


def request(situation: Situation, need: Need) -> RollRequest:
    policy, preferences = situation.wanted.policy, _preferences(need)
    extra = preferences.get("max_healthy_percentage", 100) - 100
    surge = Amount(extra, percent=True) if extra else DEFAULT_SURGE
    delay = preferences.get("checkpoint_delay", DEFAULT_CHECKPOINT_SECONDS)
    protected = preferences.get("scale_in_protected_instances", "Ignore")
    options = replace(
        in_an_apply(policy),
        surge=Amount.parse(policy.surge) if policy.surge else surge,
        alarms=tuple(only(preferences.get("alarm_specification")).get("alarms") or ()),
        warmup_seconds=int(preferences.get("instance_warmup", 0)),
        checkpoints=tuple(preferences.get("checkpoint_percentages", ())),
        checkpoint_seconds=int(delay),
        protected="spare"
        if protected == "Ignore"
        else "replace"
        if protected == "Refresh"
        else "refuse",
    )
    # A trigger such as `tag` leaves every instance looking up to date.
    is_triggered = bool(set(need.edits) - set(LAUNCH_ARGUMENTS)) or _edits_mix(situation, need)
    everything = is_triggered and not preferences.get("skip_matching")
    request = RollRequest([situation.live.name], policy.drain, everything, options=options)
    return replace(request, settles=resumed_rolls.edits_digest(situation))


def _edits_mix(situation: Situation, need: Need) -> bool:
    """Instances show their template and type, but not how they were chosen or paid for."""

    def mix(arguments: Values) -> tuple[Value, Value]:
        policy = only(arguments.get("mixed_instances_policy"))
        overrides = only(policy.get("launch_template")).get("override") or ()
        requirements = [each.get("instance_requirements") for each in overrides]
        return policy.get("instances_distribution") or [], list(filter(None, requirements))

    wanted = situation.wanted.arguments
    if "mixed_instances_policy" not in need.edits:
        return False
    return mix(wanted) != mix(situation.last.declared)


def unheeded(situation: Situation, need: Need) -> Iterator[str]:
    """The settings of the block that a roll has no use for, each with what happens instead."""
    preferences = _preferences(need)
    if need.options.get("strategy") == "ReplaceRootVolume":
        yield "strategy (whole instances are replaced)"
    if preferences.get("min_healthy_percentage", 100) < 100:
        yield "min_healthy_percentage (capacity never falls)"
    if situation.wanted.policy.surge and preferences.get("max_healthy_percentage", 100) > 100:
        yield "max_healthy_percentage (the policy's surge overrules it)"
    if preferences.get("auto_rollback"):
        yield "auto_rollback (a roll that goes wrong stops; revert the edit to roll back)"
    if preferences.get("standby_instances", "Ignore") != "Ignore":
        yield "standby_instances (instances in Standby are left alone)"
    if preferences.get("scale_in_protected_instances") == "Wait":
        yield "scale_in_protected_instances (protection set by hand stops the roll at once)"


def _preferences(need: Need) -> Values:
    given = only(need.options.get("preferences")).items()
    return {name: value for name, value in given if value not in (None, "") and is_known(value)}
