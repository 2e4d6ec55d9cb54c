"""With no lineage, each new group gets the size of the group that it replaces, and no other's."""

import pytest

from devtools import driver
from fleetkeel.core.values import UNKNOWN
from fleetkeel.provider.run import Run
from tests.provider.fleet import Fleet, replace, tag, termination_hook, weighted

NOT_KNOWN = "The replacement is not known"


def grown(fleet, size=45, **arguments):
    fleet.apply(name=None, name_prefix="blue-", **arguments)
    fleet.settle_at(size)
    fleet.clock.advance(5)
    return fleet


def zonal(sandbox, *sizes):
    pairs = zip(sizes, sandbox.subnets(), strict=False)
    return [grown(Fleet(sandbox), size, vpc_zone_identifier=[subnet]) for size, subnet in pairs]


@pytest.fixture
def one_apply(monkeypatch):
    """From the call on, the drivers share a process."""

    def begin():
        run = Run()
        monkeypatch.setattr(driver, "Run", lambda: run)

    return begin


def create(fleet, plan):
    """The first half of create_before_destroy."""
    each, outcome = fleet.driver, driver.Outcome()
    each.context.run = driver.Run()
    each.deposed.append((plan.prior, plan.private))
    each.state, each.private = None, b""
    each._apply_change(outcome, plan, plan.config)
    assert not outcome.failed, outcome.text


def destroy_deposed(fleet):
    outcome, fleet.driver.context.run = driver.Outcome(), driver.Run()
    fleet.driver._destroy_deposed(outcome, *fleet.driver.deposed.pop())
    return outcome


@pytest.mark.parametrize("creates_first", [True, False])
def test_a_tainted_group_keeps_its_size(fleet, creates_first):
    grown(fleet).driver.tainted = True
    assert not fleet.driver.apply(fleet.config, create_before_destroy=creates_first).failed
    assert fleet.desired == 45


@pytest.mark.parametrize("creates_first", [True, False])
@pytest.mark.parametrize("unknown", ["name_prefix", "max_size"])
def test_a_value_may_be_unknown_in_the_plan(fleet, unknown, creates_first):
    config = grown(fleet).edit(name_prefix="green-")
    plan = fleet.driver.plan({**config, unknown: UNKNOWN})
    assert not fleet.driver.apply_plan(plan, config, create_before_destroy=creates_first).failed
    assert fleet.desired == 45


def test_other_weights_keep_the_size_and_another_unit_needs_one(fleet, sandbox):
    grown(fleet, 48, **weighted(fleet, 2))
    assert not replace(fleet, name_prefix="green-", **weighted(fleet, 4)).failed
    assert fleet.desired == 48
    plain = grown(Fleet(sandbox))
    plan = plain.plan(name_prefix="red-", **weighted(plain, 2))
    assert (plan.failed, plan.summaries) == (True, ["Different capacity units"])
    assert not plain.plan(desired_capacity=90).failed


def test_a_destroy_that_comes_first_and_times_out_loses_no_size(fleet):
    hook = termination_hook(heartbeat_timeout=900)
    grown(fleet, initial_lifecycle_hook=[hook], policy={"timeout": "5m"})
    assert fleet.try_apply(name_prefix="green-").failed
    fleet.clock.advance(3600)
    fleet.apply()
    assert fleet.desired == 45


def test_zonal_groups_that_are_destroyed_first_keep_their_own_sizes(sandbox, one_apply):
    fleets = zonal(sandbox, 3, 45, 20)
    plans, outcome = [each.plan(name_prefix="green-") for each in fleets], driver.Outcome()
    one_apply()
    for each, plan in zip(fleets, plans, strict=True):
        each.driver.context.run = driver.Run()
        each.driver._call(outcome, "apply", plan.prior, None, plan.create_private, None)
        each.driver.state, each.driver.private = None, b""
    for each, plan in zip(fleets, plans, strict=True):
        each.driver._apply_change(outcome, plan, plan.config)
    assert [each.desired for each in fleets] == [3, 45, 20]


@pytest.mark.parametrize("are_twins", [True, False])
def test_groups_that_are_replaced_together_are_each_paired_once(sandbox, one_apply, are_twins):
    fleets = [grown(Fleet(sandbox), n) for n in (45, 20)] if are_twins else zonal(sandbox, 45, 20)
    plans = [each.plan(name_prefix="green-") for each in fleets]
    one_apply()
    for each, plan in zip(fleets, plans, strict=True):
        create(each, plan)
    assert not any(destroy_deposed(each).failed for each in fleets)
    assert [each.desired for each in fleets] == [45, 20]


def test_a_sibling_that_is_only_updated_is_not_grown(sandbox, one_apply):
    ours, sibling = zonal(sandbox, 45, 3)
    renaming, update = ours.plan(name_prefix="green-"), sibling.plan(max_size=299)
    one_apply()
    sibling.driver.apply_plan(update)
    assert not ours.driver.apply_plan(renaming, create_before_destroy=True).failed
    assert (ours.desired, sibling.desired) == (45, 3)


@pytest.mark.parametrize(("desired", "size"), [(10, 45), (2, 2)])
def test_the_next_apply_finds_the_only_group_that_can_be_the_replacement(fleet, desired, size):
    grown(fleet, desired_capacity=10)
    create(fleet, fleet.plan(name_prefix="green-", desired_capacity=desired))
    assert (destroy_deposed(fleet).failed, fleet.desired) == (False, size)


@pytest.mark.parametrize("is_in_the_next_apply", [True, False])
def test_it_does_not_guess_between_several(sandbox, one_apply, is_in_the_next_apply):
    ours, other = grown(Fleet(sandbox)), Fleet(sandbox)
    create(ours, ours.plan(name_prefix="green-"))
    deposed = list(ours.driver.deposed)
    plan = other.plan(name="batch", vpc_zone_identifier=sandbox.subnets()[:1], tag=[tag("team")])
    if is_in_the_next_apply:
        one_apply()
    other.driver.apply_plan(plan)
    assert (destroy_deposed(ours).summaries, other.desired) == ([NOT_KNOWN], 3)
    ours.settle_at(45)
    ours.driver.deposed = deposed
    assert (destroy_deposed(ours).failed, other.desired) == (False, 3)
