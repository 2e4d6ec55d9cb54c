"""For a move that runs in a pod, on one of the nodes that it drains."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fleetkeel.core.moves.drain import OnOwnNode
from fleetkeel.core.problems import Refusal
from fleetkeel.kube.cluster import Cluster


def name() -> str:
    """A pod's host name is its own, unless it sets another or is on the host's network."""
    if "KUBERNETES_SERVICE_HOST" not in os.environ:
        return ""
    return os.environ.get("POD_NAME") or os.environ.get("HOSTNAME", "")


@contextmanager
def leaving(cluster: Cluster | None) -> Iterator[None]:
    """Once a command has tidied up, has its Job start it again on another node.

    Under `restartPolicy: OnFailure` an exit alone would only start it again in the same pod.
    """
    try:
        yield
    except OnOwnNode as stop:
        if cluster and stop.pod and stop.pod.workload.kind == "Job":
            with suppress(Refusal):
                cluster.evict(stop.pod)
        raise
