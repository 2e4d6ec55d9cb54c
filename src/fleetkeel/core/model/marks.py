"""The tags, labels and annotations by which runs recognise their work. A stored format."""

PREFIX = "fleetkeel:"

LINEAGE = "fleetkeel:lineage"
"""The group's lineage, wherever its policy was written."""

STARTING = "fleetkeel:starting"
"""On a group until its create has succeeded. creates.py reads its value."""

CLAIM = "fleetkeel:claim"
"""On an unfinished group that a create means to take over: a random value."""

OWNER = "fleetkeel:owner"
"""On a group that was taken over: the token of the create whose state now holds it."""

MEMBER = "fleetkeel:member"
"""On a member of a lineage: what its successor and its predecessor cannot learn from Terraform."""

CARRIES = "fleetkeel:carries"
"""On a successor between the handovers of several members: how much the earlier ones gave it."""

EMPTIED = "fleetkeel:emptied"
"""On a group that a destroy has set to zero: the minimum, maximum and desired size that it had."""

SHIFT = "fleetkeel:shift"
"""On each group of an unfinished move, of any kind."""

RETIRED = "fleetkeel:retired"
"""On blue after a shift. The value is the name of the group that took over."""

ROLLED = "fleetkeel:rolled"
"""On a group whose roll an apply began and a command finished: digests of what was rolled out."""

AUTOSCALER_PREFIX = "k8s.io/cluster-autoscaler/"

JOURNAL = "fleetkeel:journal-"
"""Followed by the number of a part of the journal."""

LEASE = "fleetkeel:runner-"
"""Followed by the name of the runner that holds the group."""

CORDONED = "fleetkeel/cordoned"
"""An annotation on a node that we cordoned."""

SHIELDED = "fleetkeel/shielded"
"""An annotation on a node that we keep from scale-down: what the one that does so held before."""

HELD_FOR = "fleetkeel/held-for"
"""An annotation on a shielded node of no group of the move: a digest of the source's name."""

GOING = "fleetkeel/going"
"""A label that keeps placeholders off a node which is to be drained."""

PLACEHOLDER = "fleetkeel/placeholder"
"""A label on a pod that asks an autoscaler for room: a digest of the source's name."""

STANDS_FOR = "fleetkeel/stands-for"
"""A label on a placeholder: the UID of the pod that needs the room."""

DRAINING = "fleetkeel/draining"
"""An annotation on a node of the batch: how its pods' workloads stood before the first eviction."""

DISOWNED = "fleetkeel/disowned"
"""An annotation on a pod that we took from its ReplicaSet: a `Disowned`, as a JSON list."""

OURS = "fleetkeel"
"""The value that we give the label EXCLUDED."""

ECS_MANAGED = "AmazonECSManaged"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
NODE_POOL = "karpenter.sh/nodepool"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
