"""A real Kubernetes control plane on loopback: etcd, API server, controllers and scheduler.

`python -m devtools.control_plane FILE` runs one until Ctrl-C, for `fleetkeel sandbox --kubeconfig`.
"""

import argparse
import json
import secrets
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from urllib3.exceptions import HTTPError

from devtools import toolchain
from devtools.eks_authenticator import EksAuthenticator
from fleetkeel.sandbox.cluster.api import Client, KubernetesError

START_SECONDS = 180
CONTROLLERS = "replicaset,deployment,statefulset,daemonset,job,disruption,nodelifecycle,podgc"
OPERATOR = "operator"
"""A user with no rights until a test grants some."""
# Collecting garbage less often trades memory for CPU, which the programs share with the tests.
_GO = {"GOGC": "400"}


class ControlPlane:
    """Runs inside `with`. `client` is an administrator's. Logs are in `home`.

    `token_webhook` is a loopback URL that reviews the tokens which the API server does not know.
    """

    def __init__(
        self, home: Path, token_webhook: str | None = None, controllers: str = CONTROLLERS
    ) -> None:
        self.home = home
        self.tokens = {"admin": secrets.token_hex(16), OPERATOR: secrets.token_hex(16)}
        self.authority = home / "certificates" / "apiserver.crt"
        self._token_webhook, self._controllers = token_webhook, controllers
        self._processes: list[subprocess.Popen] = []

    def __enter__(self) -> Self:
        self.home.mkdir(parents=True, exist_ok=True)
        try:
            self._start_api_server(self._start_etcd())
            self._await_ready()
            common = {
                "kubeconfig": self.kubeconfig("admin"),
                "leader-elect": "false",
                "secure-port": 0,
                "kube-api-qps": 500,
                "kube-api-burst": 1000,
            }
            # The stand-in kubelets save CPU with few heartbeats, and can be late with those.
            controllers = {"controllers": self._controllers, "node-monitor-grace-period": "10m"}
            self._start("kube-controller-manager", {**common, **controllers})
            self._start("kube-scheduler", common)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def kubeconfig(self, name: str, user: dict | None = None) -> Path:
        """Writes a file whose one context is `name`, by default with that user's token."""
        cluster = {"server": self.url, "certificate-authority": str(self.authority)}
        return self._write_config(name, cluster, user or {"token": self.tokens[name]})

    def _write_config(self, name: str, cluster: dict, user: dict) -> Path:
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        path = self.home / f"{name}.kubeconfig"
        path.write_text(json.dumps(config, indent=2))
        return path

    def _start_etcd(self) -> str:
        url = f"http://127.0.0.1:{_free_port()}"
        flags = {
            "data-dir": self.home / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": f"http://127.0.0.1:{_free_port()}",
            "unsafe-no-fsync": "true",
        }
        self._start("etcd", flags)
        return url

    def _start_api_server(self, etcd: str) -> None:
        port, key, tokens = _free_port(), self.home / "accounts.key", self.home / "tokens.csv"
        self.url = f"https://127.0.0.1:{port}"
        key.write_bytes(_private_key())
        tokens.write_text(
            f"{self.tokens['admin']},admin,1,system:masters\n{self.tokens[OPERATOR]},{OPERATOR},2\n"
        )
        flags = {
            "etcd-servers": etcd,
            "secure-port": port,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "cert-dir": self.authority.parent,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": self.url,
            "service-cluster-ip-range": "10.96.0.0/16",
            "disable-admission-plugins": "ServiceAccount",
        }
        if self._token_webhook:
            config = self._write_config("webhook", {"server": self._token_webhook}, {})
            flags["authentication-token-webhook-config-file"] = config
        self._start("kube-apiserver", flags)

    def _await_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and all(each.poll() is None for each in self._processes):
            time.sleep(0.25)
            try:
                self.client = Client(self.url, self.tokens["admin"], str(self.authority))
                self.client.call("GET", "/readyz")
                self.client.call("GET", "/api/v1/namespaces/default")
            except (HTTPError, KubernetesError):
                continue
            return
        logs = "\n".join(log.read_text()[-2000:] for log in self.home.glob("*.log"))
        raise RuntimeError(f"The control plane did not start:\n{logs}")

    def _start(self, program: str, flags: dict) -> None:
        command = [toolchain.program(program), *(f"--{k}={v}" for k, v in flags.items())]
        with (self.home / f"{program}.log").open("w") as log:
            self._processes.append(subprocess.Popen(command, env=_GO, stdout=log, stderr=log))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _private_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _make_administrator(client: Client, user: str) -> None:
    """As EKS does for whoever creates a cluster."""
    binding = {
        "metadata": {"name": user},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": user}],
    }
    client.call("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m devtools.control_plane",
        description="Run a throw-away Kubernetes control plane on loopback, until Ctrl-C.",
    )
    parser.add_argument("file", type=Path, help="a new file, for the administrator's kubeconfig")
    parser.add_argument(
        "--cluster", default="demo", help="the sandbox's EKS cluster whose tokens it accepts"
    )
    options = parser.parse_args()
    file = options.file
    try:
        file.touch(0o600, exist_ok=False)
    except OSError as error:
        parser.error(f"{file} cannot be created: {error.strerror}")
    stopped = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stopped.set())
    print("Starting. The first run downloads Kubernetes and etcd into .tools/.", flush=True)
    # People expect `kubectl delete` to cascade. Tests save the CPU.
    controllers = f"{CONTROLLERS},garbagecollector,namespace"
    try:
        with (
            tempfile.TemporaryDirectory() as home,
            EksAuthenticator(options.cluster, OPERATOR) as webhook,
            ControlPlane(Path(home), webhook.url, controllers) as plane,
        ):
            _make_administrator(plane.client, OPERATOR)
            file.write_text(plane.kubeconfig("admin").read_text())
            print(f"Ready at {plane.url}, with {file}. Ctrl-C forgets everything.", flush=True)
            stopped.wait()
    finally:
        file.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
