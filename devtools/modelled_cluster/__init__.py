"""An in-memory Kubernetes cluster whose nodes are a sandbox's instances, on its stepped clock.

It shares no rule with the code under test, so that it can judge that code.
"""

from devtools.modelled_cluster.api import FULL_ROLE, Api
from devtools.modelled_cluster.budgets import Budget
from devtools.modelled_cluster.cluster import ModelledCluster
from devtools.modelled_cluster.nodes import NodeSpec, Taint
from devtools.modelled_cluster.operators import Failover, RestartOnEviction
from devtools.modelled_cluster.workloads import Workload

__all__ = [
    "FULL_ROLE",
    "Api",
    "Budget",
    "Failover",
    "ModelledCluster",
    "NodeSpec",
    "RestartOnEviction",
    "Taint",
    "Workload",
]
