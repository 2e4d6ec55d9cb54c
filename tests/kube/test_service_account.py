"""A pod with no kubeconfig."""

import json
from urllib.parse import urlsplit

import pytest

from devtools.eks_cluster import grant
from fleetkeel.core.model.cluster import Unreachable
from fleetkeel.core.problems import Refusal
from fleetkeel.kube import kubeconfig, service_account
from fleetkeel.kube.client import Api
from fleetkeel.kube.role import manifest
from tests.kube import test_client
from tests.kube.servers import ApiServer, Identity


@pytest.fixture
def server(tmp_path):
    with ApiServer(tmp_path) as running:
        yield running


@pytest.fixture
def mounted(server, tmp_path, monkeypatch):
    folder = tmp_path / "serviceaccount"
    folder.mkdir()
    (folder / "token").write_text("first")
    (folder / "ca.crt").write_text(server.authority.certificate)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
    monkeypatch.setenv("FLEETKEEL_SERVICE_ACCOUNT_DIR", str(folder))
    return folder


def test_the_token_is_read_again_as_it_rotates(server, mounted):
    time = [0.0]
    api = Api.from_kubeconfig(None, lambda: time[0])
    (mounted / "token").write_text("second")
    for time[0] in (0, 60):
        api.call("GET", "/api")
    assert [each.authorization for each in server.requests] == ["Bearer first", "Bearer second"]


def test_only_the_mounted_authority_is_trusted(server, mounted):
    (mounted / "ca.crt").write_text(Identity("stranger").certificate)
    with pytest.raises(Unreachable, match="cannot be verified"):
        Api.from_kubeconfig(None).call("GET", "/api")
    assert server.requests == []


def test_a_kubeconfig_comes_first(server, mounted, tmp_path):
    (tmp_path / ".kube").mkdir()
    config = test_client.kubeconfig(server, {"token": "mine"})
    (tmp_path / ".kube" / "config").write_text(json.dumps(config))
    Api.from_kubeconfig(None).call("GET", "/api")
    assert server.requests[0].authorization == "Bearer mine"


def test_it_never_stands_in_for_a_context_or_a_file_that_was_named(mounted, monkeypatch):
    with pytest.raises(Refusal, match='Cannot load context "prod"'):
        Api.from_kubeconfig("prod")
    monkeypatch.setenv("KUBECONFIG", str(mounted / "absent"))
    with pytest.raises(Refusal, match="there is no such file"):
        Api.from_kubeconfig(None)


def test_it_is_not_used_outside_a_pod(mounted, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    with pytest.raises(Refusal, match="there is no such file"):
        Api.from_kubeconfig(None)


def test_a_pod_without_the_files_is_told_how_to_mount_them(mounted, monkeypatch):
    monkeypatch.setenv("FLEETKEEL_SERVICE_ACCOUNT_DIR", str(mounted / "absent"))
    with pytest.raises(Refusal, match=r"absent .*cannot be read.*automountServiceAccountToken"):
        Api.from_kubeconfig(None)


def test_the_files_are_where_kubernetes_mounts_them(monkeypatch):
    monkeypatch.delenv("FLEETKEEL_SERVICE_ACCOUNT_DIR", raising=False)
    assert str(service_account.folder()) == "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.mark.cluster
def test_the_command_signs_in_to_a_real_cluster(scene, mounted, monkeypatch):
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    scene.client.call("POST", accounts, {"metadata": {"name": "in-pod"}})
    issued = scene.client.call("POST", f"{accounts}/in-pod/token", {"spec": {}})
    subject = {"kind": "ServiceAccount", "name": "in-pod", "namespace": "default"}
    grant(scene.client, manifest(), subject)
    (mounted / "token").write_text(issued["status"]["token"])
    (mounted / "ca.crt").write_bytes(scene.plane.authority.read_bytes())
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(scene.plane.url).port))
    scene.blue(1)
    assert f"in {scene.plane.url}" in scene.fleetkeel("roll", "blue", "--all", "--dry-run")


def test_an_ipv6_service_address_is_put_in_brackets(mounted, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    cluster, _ = service_account.load()
    assert kubeconfig.server(cluster).url == "https://[::1]:443"
