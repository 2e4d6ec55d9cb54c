"""Joins an API server that a user names, but only one that cannot be a real cluster's."""

import base64
import ipaddress
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from urllib3.exceptions import HTTPError

from fleetkeel.sandbox.cluster.api import Client, KubernetesError
from fleetkeel.sandbox.cluster.kubelets import Kubelets
from fleetkeel.sandbox.facade import Sandbox

POD_SECONDS = 2
"""To start, and to stop."""
RENEW_SECONDS = 10
"""As a real kubelet does, since the server's grace period is unknown."""


class Unsuitable(Exception):
    """Its text is a clause that says why the API server is not used."""


@contextmanager
def join(sandbox: Sandbox, url: str, token: str, authority: str) -> Iterator[Kubelets]:
    """`authority` is in PEM. EKS names this server for its clusters. The nodes go at the end."""
    if not _is_loopback(url):
        raise Unsuitable(f"its server, {url}, is not an https address on loopback")
    with ExitStack() as stack:
        try:
            client = Client(url, token, authority=authority)
            # A tunnel can bring a real cluster to loopback.
            if nodes := client.call("GET", "/api/v1/nodes?limit=1")["items"]:
                name = nodes[0]["metadata"]["name"]
                raise Unsuitable(f"its cluster already has nodes, such as {name}")
            kubelets = Kubelets(sandbox, client, 10, POD_SECONDS, POD_SECONDS, RENEW_SECONDS)
            stack.enter_context(kubelets)
        except (HTTPError, KubernetesError) as error:
            raise Unsuitable(f"its server cannot be used: {error}") from None
        sandbox.eks_endpoint(url, base64.b64encode(authority.encode()).decode())
        try:
            yield kubelets
        finally:
            # The user may have stopped the control plane first.
            with suppress(HTTPError, KubernetesError):
                stack.close()
                kubelets.remove_nodes()


def _is_loopback(url: str) -> bool:
    parts = urlsplit(url)
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
    try:
        return parts.scheme == "https" and ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
