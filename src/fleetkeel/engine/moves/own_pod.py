"""For a move that runs in a pod, on one of the nodes that it drains."""

import os
from contextlib import suppress

from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.problems import Refusal
from fleetkeel.kube.cluster import Cluster


def name() -> str:
    """A pod's host name is its own, unless it sets another or is on the host's network."""
    if "KUBERNETES_SERVICE_HOST" not in os.environ:
        return ""
    return os.environ.get("POD_NAME") or os.environ.get("HOSTNAME", "")


def leave(cluster: Cluster | None, pod: Pod | None) -> None:
    """Once a command has tidied up, has its Job start it again on another node.

    Under `restartPolicy: OnFailure` an exit alone would only start it again in the same pod.
    """
    if cluster and pod and pod.workload.kind == "Job":
        with suppress(Refusal):
            cluster.evict(pod)
