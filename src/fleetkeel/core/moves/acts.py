"""The actions that must pass the gate, and what the gate says when they may not."""

from collections.abc import Sequence
from dataclasses import dataclass

from fleetkeel.core.model.cluster import Node, NodePatch, Pod
from fleetkeel.core.model.group import Instance
from fleetkeel.core.moves.actions import Act, OnGroup, Resume, SetSizes, Wait


@dataclass(frozen=True)
class Grow(Act):
    """Go on launching instances."""


@dataclass(frozen=True)
class PassCanary(Act):
    """Take the destination's first node as proof of the rest."""


@dataclass(frozen=True)
class Opening(Act):
    """What comes before the drain of a batch."""

    going: Sequence[Instance]
    batch: Sequence[Instance]


@dataclass(frozen=True)
class Reserve(Opening):
    """Make these instances the batch, and claim room in the cluster for their pods."""


@dataclass(frozen=True)
class Cordon(Opening):
    """Close the nodes that are going while the batch still waits for its turn."""


@dataclass(frozen=True)
class Displace(Act):
    """What makes a controller start a pod elsewhere."""

    pod: Pod
    is_forced: bool = False
    """It has been blocked for as long as the user allows, and is deleted if its budget refuses."""


@dataclass(frozen=True)
class Evict(Displace):
    pass


@dataclass(frozen=True)
class Disown(Displace):
    """Take a pod from its ReplicaSet, and leave it running."""


@dataclass(frozen=True)
class Dismiss(Act):
    """Evict a disowned pod."""

    pod: Pod
    is_forced: bool = False
    makes_way: bool = False
    """It goes before its replacement has started, so that its node can."""


@dataclass(frozen=True)
class Recall(Act):
    """Evict a replacement that is stuck on a new node, so that it returns to an old one."""

    pod: Pod


@dataclass(frozen=True)
class Exclude(Act):
    """Ask controllers to take a node out of their load balancers."""

    node: Node
    also: NodePatch
    """Sent in the same patch, since a second one would find the node changed."""


@dataclass(frozen=True)
class Terminate(OnGroup, Act):
    instance_ids: Sequence[str]
    decrement: bool = False


@dataclass(frozen=True)
class Detach(OnGroup, Act):
    identifiers: Sequence[str]


@dataclass(frozen=True)
class Shrink(SetSizes, Act):
    """A size below what the group runs, for which AWS would choose the instances to end."""


@dataclass(frozen=True)
class ResumeScaleIn(Resume, Act):
    """Let AWS end instances again."""


@dataclass(frozen=True)
class Finish(Act):
    """Call the move a success."""

    serving: int = 0
    """The capacity that must be serving."""


@dataclass(frozen=True)
class Objection(Wait):
    """Why the gate will not admit an act yet. One with no reasons follows from another."""

    timer: str = ""
    """Started when this is first raised, for an objection that may be overruled in time."""
    crowded_out: Sequence[Pod] = ()
    """Pods for which more nodes would be the remedy."""
