"""Tells a targeted plan from a whole one, where its JSON does not say.

Only Terraform 1.8 and later write `complete`. A whole plan lists every managed resource among its
changes, even one that stays as it is, so a resource that is missing there was left out.
"""

from collections.abc import Iterable, Iterator

from fleetkeel.core.review import document
from fleetkeel.core.review.secrets import listed
from fleetkeel.core.review.shapes import member, members
from fleetkeel.core.values import Values

_REPETITIONS = ("count_expression", "for_each_expression")


def gaps(shown: Values, stored: Iterable[str]) -> tuple[str, ...]:
    """`stored` are the addresses of the managed resources in its state."""
    if "complete" in shown or not (missing := _left_out(shown, stored)):
        return ()
    # The JSON does not show OpenTofu's `enabled`.
    return (
        f"The plan is targeted, or has disabled resources: it has nothing on {listed(missing)}. "
        "What it leaves out was not seen.",
    )


def _left_out(shown: Values, stored: Iterable[str]) -> list[str]:
    changes = members(shown, "resource_changes", dict)
    expected = set(stored)
    # A plan that destroys everything has no change for what was never created.
    if any(member(each, "change", dict).get("actions") != ["delete"] for each in changes):
        root = member(member(shown, "configuration", dict), "root_module", dict)
        expected.update(_single_instances(root))
    return sorted(expected - {member(each, "address", str) for each in changes})


def _single_instances(module: Values, prefix: str = "", depth: int = 0) -> Iterator[str]:
    """The addresses of the managed resources that have no `count` or `for_each`."""
    if depth > document.MAX_DEPTH:
        raise document.too_deep()
    for resource in members(module, "resources", dict):
        if resource.get("mode") == "managed" and resource.keys().isdisjoint(_REPETITIONS):
            yield prefix + member(resource, "address", str)
    calls = member(module, "module_calls", dict)
    for name in calls:
        call = member(calls, name, dict)
        if call.keys().isdisjoint(_REPETITIONS):
            inner = member(call, "module", dict)
            yield from _single_instances(inner, f"{prefix}module.{name}.", depth + 1)
