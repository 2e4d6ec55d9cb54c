import pytest
import yaml

from devtools.control_plane import OPERATOR, ControlPlane
from fleetkeel.kube.role import manifest
from tests.kube.eks_authenticator import EksAuthenticator
from tests.kube.scene import Scene

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def grant(client, role, subject):
    metadata = {"name": subject["name"]}
    reference = {"kind": "ClusterRole", **metadata}
    binding = {"metadata": metadata, "roleRef": reference, "subjects": [subject]}
    client.call("POST", f"{RBAC}/clusterroles", {**yaml.safe_load(role), "metadata": metadata})
    client.call("POST", f"{RBAC}/clusterrolebindings", binding)


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """Its operator has the role that Fleetkeel prints, and no more."""
    with (
        EksAuthenticator("prod", OPERATOR) as webhook,
        ControlPlane(tmp_path_factory.mktemp("kubernetes"), webhook.url) as running,
    ):
        grant(running.client, manifest(), {"kind": "User", "name": OPERATOR})
        yield running


@pytest.fixture
def scene(plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig(OPERATOR)))
    with Scene(plane) as running:
        yield running
