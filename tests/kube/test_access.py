import base64
import json
import subprocess
import sys

import pytest

from devtools import toolchain
from fleetkeel.core.problems import Refusal
from fleetkeel.engine import clusters
from fleetkeel.engine.status import groups as status
from fleetkeel.kube.client import Api
from fleetkeel.kube.cluster import Cluster
from tests.engine.world import World, pair, summaries

PLUGIN = """
import json, pathlib, sys
with pathlib.Path(sys.argv[2]).open("a") as runs:
    runs.write("x")
status = {"token": sys.argv[1], "expirationTimestamp": "2000-01-01T00:00:00Z"}
version = "client.authentication.k8s.io/v1"
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""
CLOSED = """\
apiVersion: v1
kind: Config
current-context: prod
contexts: [{name: prod, context: {cluster: prod, user: me}}]
clusters: [{name: prod, cluster: {server: "https://127.0.0.1:9"}}]
users: [{name: me, user: {token: hunter2}}]
"""


def plugin(*arguments):
    command = {"command": sys.executable, "args": ["-c", *map(str, arguments)]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", **command}}


@pytest.fixture
def kubeconfig(tmp_path, monkeypatch):
    path = tmp_path / "config"
    monkeypatch.setenv("KUBECONFIG", str(path))
    return path


@pytest.mark.parametrize("saved", [CLOSED, "\ufeff" + CLOSED.replace("\n", "\r\n")])
def test_an_unreachable_cluster_stops_a_shift_before_any_change(kubeconfig, saved):
    kubeconfig.write_bytes(saved.encode())
    world = pair()
    with pytest.raises(Refusal) as caught:
        world.shift(cluster="")
    assert summaries(caught) == ["Cannot reach Kubernetes"]
    assert world.sandbox.writes() == []


def test_an_unreachable_cluster_stops_a_destroy_at_once_with_the_group_as_it_was(kubeconfig):
    kubeconfig.write_text(CLOSED)
    world = pair()
    before, start = world.states(), world.clock.now()
    with pytest.raises(Refusal, match=r"(?s)Cannot reach Kubernetes.*left as it is"):
        world.retire("blue", lineage=None, drain="prod")
    assert world.states() == before
    assert world.clock.now() - start < 5


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "[1, 2]",
        "token: hunter2: {",
        "users: 3",
        "\x00\x01",
        CLOSED.replace("prod", "dev"),
    ],
)
def test_a_kubeconfig_without_the_context_is_refused_and_never_quoted(kubeconfig, text):
    if text is not None:
        kubeconfig.write_text(text)
    with pytest.raises(Refusal, match='No usable kubeconfig: Cannot load context "prod"') as caught:
        Api.from_kubeconfig("prod")
    assert "hunter2" not in str(caught.value)


def test_a_context_that_lacks_a_server_is_refused_without_quoting_the_user(kubeconfig):
    broken = {
        "current-context": "prod",
        "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "me"}}],
        "clusters": [{"name": "prod", "cluster": {"tls-server-name": "x"}}],
        "users": [{"name": "me", "user": {"token": "hunter2"}}],
    }
    kubeconfig.write_text(json.dumps(broken))
    with pytest.raises(Refusal, match="names no server"):
        Api.from_kubeconfig(None)
    broken["users"] = [{"name": "me", "token": "hunter2"}]
    kubeconfig.write_text(json.dumps(broken))
    with pytest.raises(Refusal, match="No usable kubeconfig") as caught:
        Api.from_kubeconfig(None)
    assert "hunter2" not in str(caught.value)


@pytest.mark.cluster
def test_an_exec_plugin_is_run_again_when_its_token_has_expired(plane, tmp_path, monkeypatch):
    runs = tmp_path / "runs"
    user = plugin(PLUGIN, plane.tokens["operator"], runs)
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig("plugged", user)))
    cluster = Cluster(Api.from_kubeconfig("plugged"))
    assert runs.read_text() == "x"
    assert cluster.nodes() == {}
    assert runs.read_text() == "xx"


@pytest.mark.cluster
@pytest.mark.parametrize("user", [plugin("raise SystemExit(1)"), {"token": "expired"}])
def test_credentials_that_do_not_work_are_named_as_the_cause(plane, monkeypatch, user):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig("broken", user)))
    with pytest.raises(Refusal, match="No usable Kubernetes credentials"):
        Cluster(Api.from_kubeconfig(None)).nodes()


@pytest.mark.cluster
def test_an_impersonated_user_is_who_kubectl_is_and_has_only_their_own_rights(plane, monkeypatch):
    user = {
        "token": plane.tokens["admin"],
        "as": "zoë",
        "as-uid": "7",
        "as-groups": ["on call", "a, b"],
        "as-user-extra": {"example.com/reason": ["upgrade", "100%"]},
    }
    file = plane.kubeconfig("impersonating", user)
    monkeypatch.setenv("KUBECONFIG", str(file))
    api = Api.from_kubeconfig(None)
    ours = api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}).body
    theirs = subprocess.run(
        [toolchain.program("kubectl"), "auth", "whoami", "--output=json"],
        env={"KUBECONFIG": str(file), "HOME": str(plane.home)},
        capture_output=True,
        check=True,
        timeout=60,
    )
    assert ours["status"] == json.loads(theirs.stdout)["status"]
    assert ours["status"]["userInfo"] == {
        "username": "zoë",
        "uid": "7",
        "groups": ["on call", "a, b", "system:authenticated"],
        "extra": {"example.com/reason": ["upgrade", "100%"]},
    }
    cluster = Cluster(api)
    assert "list nodes" in cluster.missing_permissions(deleting=False)
    with pytest.raises(Refusal, match='User "zoë" cannot list'):
        cluster.nodes()
    with pytest.raises(Refusal, match='User "zoë" cannot watch'):
        list(api.watch("/api/v1/nodes", "0"))


@pytest.mark.cluster
def test_a_user_who_may_not_impersonate_is_told_so(plane, monkeypatch):
    user = {"token": plane.tokens["operator"], "as": "admin"}
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig("presuming", user)))
    with pytest.raises(Refusal, match='Grant the verb "impersonate"'):
        Cluster(Api.from_kubeconfig(None)).nodes()


@pytest.mark.cluster
def test_an_eks_cluster_is_reached_with_a_token_signed_for_its_name(plane):
    world, authority = World(), base64.b64encode(plane.authority.read_bytes()).decode()
    for name in ("prod", "staging"):
        world.sandbox.eks_cluster(name, plane.url, authority)
    assert clusters.connect(world.aws, "eks:prod").missing_permissions(deleting=False) == []
    with pytest.raises(Refusal, match="No usable Kubernetes credentials"):
        clusters.connect(world.aws, "eks:staging").nodes()


@pytest.mark.cluster
def test_status_names_the_instances_that_have_not_joined(scene):
    scene.blue(1)
    scene.kubelets.joins = lambda event: False
    scene.call("SetDesiredCapacity", "blue", DesiredCapacity=2)
    scene.settle()
    (absent,) = set(scene.ids("blue")) - scene.observer.open_nodes
    (found,) = status.survey(scene.aws, ["blue"], "operator").groups
    assert (found.state, found.reasons) == ("not ready", (f"Not joined the cluster: {absent}.",))
