"""How edits to the sizes move the live fleet, and how far they may cut it."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

from fleetkeel.core.model.policy import Policy
from fleetkeel.core.problems import Problem, Refusal, warning

SURPRISE_SHARE = 0.1


@dataclass(frozen=True)
class Sizes:
    min_size: int
    max_size: int
    desired: int

    def clamp(self, capacity: int) -> int:
        return max(self.min_size, min(self.max_size, capacity))


@dataclass(frozen=True)
class Resize:
    """An intent, resolved against the group at the moment of writing. None leaves a size alone."""

    min_size: int | None = None
    max_size: int | None = None
    desired: int | None = None
    exact: bool = True
    """If false, `desired` is a floor."""

    def applied_to(self, live: Sizes, desired_name: str = "desired_capacity") -> Sizes:
        bounds = Sizes(
            live.min_size if self.min_size is None else self.min_size,
            live.max_size if self.max_size is None else self.max_size,
            live.desired,
        )
        self._check_bounds(bounds, desired_name)
        desired = live.desired
        if self.desired is not None:
            desired = self.desired if self.exact else max(self.desired, live.desired)
        return Sizes(bounds.min_size, bounds.max_size, bounds.clamp(desired))

    def _check_bounds(self, bounds: Sizes, desired_name: str) -> None:
        if bounds.min_size > bounds.max_size:
            ours = "max_size" if self.min_size is None else "min_size"
            detail = (
                f"The group would have min_size {bounds.min_size} and max_size {bounds.max_size}, "
                "since one of them is shared, ignored or was moved by someone else. Edit both."
            )
            raise Refusal(Problem("Invalid capacity range", detail, (ours,)))
        if self.desired is not None and bounds.clamp(self.desired) != self.desired:
            detail = (
                f"{desired_name} ({self.desired}) is not between min_size ({bounds.min_size}) and "
                f"max_size ({bounds.max_size}). Choose a number between them, or move the bounds."
            )
            raise Refusal(Problem("Size outside its bounds", detail, (desired_name,)))


class SizeWrite(NamedTuple):
    """The sizes that one call sends. None leaves a size alone."""

    min_size: int | None = None
    max_size: int | None = None
    desired_capacity: int | None = None


def write_for(resize: Resize, live: Sizes, *, may_borrow_minimum: bool) -> SizeWrite:
    """AWS has no conditional write, so this sends as little as will bring the group there."""
    after, bounds = resize.applied_to(live), SizeWrite(resize.min_size, resize.max_size)
    if resize.desired is None or not resize.exact:
        if after.desired == after.clamp(live.desired):
            return bounds  # AWS itself brings the capacity within new bounds.
        if may_borrow_minimum:
            # A minimum can only raise the capacity, even if the autoscaler has just gone higher.
            return bounds._replace(min_size=after.desired)
    return bounds._replace(desired_capacity=after.desired)


def write_through_eks(wanted: SizeWrite, live: Sizes, copy: Sizes) -> SizeWrite:
    """The same change as an update of a managed node group, of whose sizes EKS holds a `copy`.

    EKS does not bring the capacity within new bounds, and may fill in what is omitted from its
    copy. What is sent lands late, over whatever the autoscaler has written since. So a size is
    omitted only if it is to stay as it is and the copy is right.
    """
    after = Resize(*wanted).applied_to(live)
    rows = zip(astuple(after), astuple(live), astuple(copy), strict=True)
    return SizeWrite(*(None if size == now == copied else size for size, now, copied in rows))


def after_doubtful_write(resize: Resize, before: int, live: Sizes) -> Resize:
    """If the size has moved, either our write landed or someone else's did. Both must stand."""
    is_settled = resize.exact and live.desired != before
    return Resize(resize.min_size, resize.max_size) if is_settled else resize


def intent(
    min_size: int | None,
    max_size: int | None,
    desired: int | None,
    *,
    shared: bool,
    last: int | None,
) -> Resize:
    """`last` is the number last declared while it was shared. Only lowering it shrinks a fleet."""
    lowered = desired is not None and last is not None and desired < last
    return Resize(min_size, max_size, desired, exact=lowered or not shared)


def review(
    resize: Resize,
    live: Sizes,
    policy: Policy,
    desired_name: str = "desired_capacity",
    *,
    is_drained: bool = False,
) -> Iterator[Problem]:
    """What a plan must say about a resize."""
    after = resize.applied_to(live, desired_name).desired
    if resize.desired is not None and after > resize.desired:
        yield warning(
            "The fleet stays larger than configured",
            f"{desired_name} is now {resize.desired}, but the live capacity of {live.desired} is "
            f"{'kept' if after == live.desired else f'cut only to max_size ({after})'}: raising "
            f"the number never shrinks the fleet. To get exactly {resize.desired}, apply once "
            f"with max_size = {resize.desired}, or with {desired_name} taken out of the policy's "
            "`shared`.",
            (desired_name,),
        )
    if after >= live.desired:
        return
    cause = (desired_name if after == resize.desired else "max_size",)
    yield from over_limit(live.desired, after, policy.max_scale_in_percent, cause)
    how = " This cut is not drained: AWS chooses the nodes, and no pod is evicted."
    if is_drained:
        how = " The emptiest nodes are drained, keeping the zones even, and then terminated."
    yield warning(
        "The fleet will shrink",
        f"{_cut(live.desired, after)}.{how if policy.drain else ''}",
        cause,
    )


@dataclass(frozen=True)
class Allowance:
    """How much of the fleet the plan was approved to cut."""

    shown_cut: int
    max_percent: float | None = None

    def enforce(self, live: int, after: int) -> None:
        if live - after - self.shown_cut > live * SURPRISE_SHARE:
            raise Refusal(
                Problem(
                    "The fleet has grown since the plan",
                    f"{_cut(live, after)} if this plan is applied now, but it showed a cut of "
                    f"{self.shown_cut}. No size was changed. Plan again, and review the new cut.",
                )
            )
        if problems := list(over_limit(live, after, self.max_percent, ())):
            raise Refusal(*problems)


def _cut(live: int, after: int) -> str:
    return f"Live capacity falls from {live} to {after} ({(live - after) / live:.0%})"


def over_limit(
    live: int, after: int, max_percent: float | None, path: tuple[str, ...] = ()
) -> Iterator[Problem]:
    if max_percent is not None and (live - after) * 100 > live * max_percent:
        yield Problem(
            "Scale-in over the limit",
            f"{_cut(live, after)}, and max_scale_in_percent is {max_percent}. Shrink in smaller "
            "steps, or raise the limit.",
            path,
        )
