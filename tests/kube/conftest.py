import pytest

from devtools.control_plane import OPERATOR, ControlPlane
from devtools.eks_authenticator import EksAuthenticator
from devtools.eks_cluster import grant
from fleetkeel.kube.role import manifest
from tests.kube.scene import Scene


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
