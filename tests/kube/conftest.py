import re

import pytest
import yaml

from devtools.control_plane import OPERATOR, ControlPlane
from devtools.toolchain import ROOT
from tests.kube.eks_authenticator import EksAuthenticator
from tests.kube.scene import Scene

RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """Its operator has the role in the documentation, and no more."""
    guide = (ROOT / "docs" / "blue-green.md").read_text()
    role = yaml.safe_load(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    binding = {
        "metadata": role["metadata"],
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "User", "name": OPERATOR}],
    }
    with (
        EksAuthenticator("prod", OPERATOR) as webhook,
        ControlPlane(tmp_path_factory.mktemp("kubernetes"), webhook.url) as running,
    ):
        running.client.call("POST", f"{RBAC}/clusterroles", role)
        running.client.call("POST", f"{RBAC}/clusterrolebindings", binding)
        yield running


@pytest.fixture
def scene(plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig(OPERATOR)))
    with Scene(plane) as running:
        yield running
