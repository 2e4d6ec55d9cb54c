"""Runs the program that a kubeconfig names to get a credential, such as `aws eks get-token`."""

import base64
import json
import logging
import math
import os
import shutil
import subprocess
import sys
from datetime import datetime
from typing import Any

from fleetkeel.kube import kubeconfig
from fleetkeel.kube.credentials import MALFORMED, Credential, bearer, unusable
from fleetkeel.kube.kubeconfig import BadKubeconfig, Section

log = logging.getLogger(__name__)

# Long enough for a person to sign in through a browser.
TIMEOUT_SECONDS = 300
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


def run(plugin: Section, cluster: Section) -> Credential:
    """As under kubectl, the plugin runs in our working folder and not in the kubeconfig's."""
    command = plugin.text("command")
    if not command:
        raise BadKubeconfig(f"{plugin.label} has no command")
    subject = f'The kubeconfig\'s exec plugin "{command}"'
    install = plugin.text("installHint").strip() or "Install it, or correct the kubeconfig."
    if not (program := _program(plugin)):
        raise unusable(f"{subject} is not on PATH.", install)
    # Away from a terminal, what the plugin prints would end up in a log, and it may be secret.
    at_terminal = sys.stderr.isatty()
    mode = plugin.text("interactiveMode")
    interactive = at_terminal and os.isatty(0) and mode != "Never"
    if mode == "Always" and not interactive:
        remedy = "Run this in a terminal, or use a context that signs in without one."
        raise unusable(f"{subject} needs a terminal, since its interactiveMode is Always.", remedy)
    variables = {each.text("name"): each.text("value") for each in plugin.sections("env")}
    log.debug("Running the exec plugin %s", command)
    try:
        variables["KUBERNETES_EXEC_INFO"] = _request(plugin, cluster, interactive)
        done = subprocess.run(
            [program, *plugin.texts("args")],
            env=os.environ | variables,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if at_terminal else subprocess.DEVNULL,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise unusable(f"{subject} did not finish in {TIMEOUT_SECONDS} seconds.") from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "its settings are malformed"
        raise unusable(f"{subject} cannot be run: {reason}.", install) from None
    if done.returncode:
        remedy = "Run kubectl with this context to see why. You may need to log in again."
        raise unusable(f"{subject} exited with status {done.returncode}.", remedy)
    try:
        return _credential(json.loads(done.stdout)["status"])
    except MALFORMED:
        raise unusable(f"{subject} did not print a valid ExecCredential.") from None


def _program(plugin: Section) -> str | None:
    command = plugin.text("command")
    if os.sep in command:
        return str(plugin.path("command"))
    # subprocess would search the PATH in the plugin's own `env`. kubectl searches the caller's.
    return shutil.which(command)


def _request(plugin: Section, cluster: Section, interactive: bool) -> str:
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.flag("provideClusterInfo"):
        server = kubeconfig.server(cluster)
        extensions = {each.text("name"): each.values for each in cluster.sections("extensions")}
        described = {
            "server": server.url,
            "tls-server-name": server.tls_name,
            "insecure-skip-tls-verify": server.insecure,
            "certificate-authority-data": base64.b64encode(
                (server.authority or "").encode()
            ).decode(),
            "proxy-url": server.proxy,
            "disable-compression": not server.compression,
            "config": extensions.get(_EXEC_EXTENSION, {}).get("extension"),
        }
        spec["cluster"] = {key: value for key, value in described.items() if value}
    request = {"apiVersion": plugin.text("apiVersion"), "kind": "ExecCredential", "spec": spec}
    return json.dumps(request, default=str)


def _credential(status: dict[str, Any]) -> Credential:
    token, certificate = status.get("token"), None
    if status.get("clientCertificateData") or not token:
        certificate = f"{status['clientCertificateData']}\n{status['clientKeyData']}".encode()
    expiry = status.get("expirationTimestamp")
    return Credential(
        bearer(token) if token else None,
        certificate,
        datetime.fromisoformat(expiry).timestamp() if expiry else math.inf,
    )
