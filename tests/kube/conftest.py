import pytest
import yaml

from devtools.control_plane import OPERATOR, ControlPlane
from fleetkeel.kube.role import manifest
from tests.kube.eks_authenticator import EksAuthenticator
from tests.kube.scene import Scene

RBAC = "/apis/rbac.authorization.k8s.io/v1"
ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
# As the first release documented it. People still have it, so it is never edited.
RELEASED_ROLE = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetkeel
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [list, patch] }
  - { apiGroups: [""], resources: [pods], verbs: [list] } # --force-after also needs delete
  - { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
"""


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
        client, account = running.client, {"name": "released", "namespace": "default"}
        grant(client, manifest(), {"kind": "User", "name": OPERATOR})
        grant(client, RELEASED_ROLE, {"kind": "ServiceAccount", **account})
        client.call("POST", ACCOUNTS, {"metadata": account})
        request = {"spec": {"expirationSeconds": 86400}}
        issued = client.call("POST", f"{ACCOUNTS}/released/token", request)
        running.tokens["released"] = issued["status"]["token"]
        yield running


@pytest.fixture
def scene(plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig(OPERATOR)))
    with Scene(plane) as running:
        yield running
