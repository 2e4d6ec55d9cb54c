"""What a pod is given to reach its own cluster, put in the terms of a kubeconfig."""

import os
from pathlib import Path

from fleetkeel.kube.kubeconfig import Section

_MOUNTED_AT = "/var/run/secrets/kubernetes.io/serviceaccount"


def is_in_pod() -> bool:
    return all(map(os.environ.get, ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")))


def folder() -> Path:
    """A pod that turns off automountServiceAccountToken may project the files elsewhere."""
    return Path(os.environ.get("FLEETKEEL_SERVICE_ACCOUNT_DIR") or _MOUNTED_AT).absolute()


def load() -> tuple[Section, Section]:
    """The cluster and the user."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    if ":" in host:
        host = f"[{host}]"
    cluster = {"server": f"https://{host}:{port}", "certificate-authority": "ca.crt"}
    user = {"tokenFile": "token"}
    label = "the pod's service account"
    return Section(label, folder(), cluster), Section(label, folder(), user)
