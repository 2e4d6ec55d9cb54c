"""Karpenter's stand-in on a real control plane, with what a shift to a NodePool needs there."""

from collections.abc import Iterator
from contextlib import contextmanager

import yaml

from devtools.control_plane import OPERATOR
from devtools.pods import wait_until
from fleetkeel.kube.role import FOR_PLACEHOLDERS
from fleetkeel.sandbox import Karpenter, Kubelets, Sandbox
from fleetkeel.sandbox.cluster.api import Client
from fleetkeel.sandbox.cluster.karpenter import NODE_POOLS

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_PATHS = {
    "Namespace": "/api/v1/namespaces",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "Role": f"{_RBAC}/namespaces/fleetkeel/roles",
    "ClusterRole": f"{_RBAC}/clusterroles",
}
_ANY_FIELDS = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_DEFINITION = {
    "metadata": {"name": "nodepools.karpenter.sh"},
    "spec": {
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"plural": "nodepools", "kind": "NodePool"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": _ANY_FIELDS}],
    },
}


def allow_placeholders(client: Client) -> None:
    """As the error says: applies the manifests that it prints, and binds their roles."""
    for manifest in yaml.safe_load_all(FOR_PLACEHOLDERS):
        kind, name = manifest["kind"], manifest["metadata"]["name"]
        client.call("POST", _PATHS[kind], manifest)
        if kind.endswith("Role"):
            binding = {
                "metadata": {"name": name},
                "roleRef": {"kind": kind, "name": name},
                "subjects": [{"kind": "User", "name": OPERATOR}],
            }
            client.call("POST", _PATHS[kind].removesuffix("s") + "bindings", binding)


@contextmanager
def installed(
    sandbox: Sandbox, client: Client, kubelets: Kubelets, node_pool: dict, **options: float
) -> Iterator[Karpenter]:
    client.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", _DEFINITION)
    wait_until(lambda: bool(client.call("POST", NODE_POOLS, node_pool, (404,))), "NodePools")
    karpenter, of_groups = Karpenter(sandbox, client.call, **options), kubelets.shape
    kubelets.shape = lambda event: karpenter.shapes.get(event.instance_id) or of_groups(event)
    try:
        yield karpenter
    finally:
        karpenter.stop()
