"""A real control plane that the sandbox describes as an EKS cluster."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from devtools.control_plane import OPERATOR, ControlPlane
from devtools.eks_authenticator import EksAuthenticator
from fleetkeel.kube.role import manifest
from fleetkeel.sandbox import Kubelets, Sandbox
from fleetkeel.sandbox.cluster.api import Client

_RBAC = "/apis/rbac.authorization.k8s.io/v1"


def grant(client: Client, role: str, subject: dict) -> None:
    metadata = {"name": subject["name"]}
    reference = {"kind": "ClusterRole", **metadata}
    binding = {"metadata": metadata, "roleRef": reference, "subjects": [subject]}
    client.call("POST", f"{_RBAC}/clusterroles", {**yaml.safe_load(role), "metadata": metadata})
    client.call("POST", f"{_RBAC}/clusterrolebindings", binding)


@contextmanager
def eks_cluster(sandbox: Sandbox, name: str, home: Path) -> Iterator[tuple[Client, Kubelets]]:
    """The sandbox's credentials have the role that Fleetkeel prints, and no more."""
    with (
        EksAuthenticator(name, OPERATOR) as webhook,
        ControlPlane(home, webhook.url) as plane,
        Kubelets(sandbox, plane.client) as kubelets,
    ):
        grant(plane.client, manifest(), {"kind": "User", "name": OPERATOR})
        sandbox.eks_cluster(
            name, plane.url, base64.b64encode(plane.authority.read_bytes()).decode()
        )
        yield plane.client, kubelets
