"""kubectl's built-in `oidc` auth-provider."""

import base64
import json
import math
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import urllib3

from fleetkeel.kube.credentials import MALFORMED, Credential, basic, bearer, unusable
from fleetkeel.kube.kubeconfig import Section
from fleetkeel.kube.transport import Server, Transport


class Oidc:
    """Renewed tokens are not written back to the kubeconfig."""

    def __init__(self, config: Section, now: Callable[[], float]) -> None:
        self._config = config
        self._now = now
        self._id_token = config.text("id-token")
        self._refresh_token = config.text("refresh-token")

    def credential(self) -> Credential:
        try:
            if not self._id_token or self._expiry() <= self._now():
                self._refresh()
            return Credential(bearer(self._id_token), expires=self._expiry())
        except (*MALFORMED, urllib3.exceptions.HTTPError):
            fault = "The kubeconfig's OIDC token is malformed, or expired and cannot be renewed."
            raise unusable(fault, "Log in again.") from None

    def _expiry(self) -> float:
        claims = json.loads(base64.urlsafe_b64decode(self._id_token.split(".")[1] + "=="))
        return float(claims.get("exp", math.inf))

    def _refresh(self) -> None:
        issuer = self._config.text("idp-issuer-url").rstrip("/")
        endpoint = self._ask(f"{issuer}/.well-known/openid-configuration")["token_endpoint"]
        form = {"grant_type": "refresh_token", "refresh_token": self._refresh_token}
        tokens = self._ask(endpoint, form | {"client_id": self._config.text("client-id")})
        self._id_token = tokens["id_token"]
        self._refresh_token = tokens.get("refresh_token", self._refresh_token)

    def _ask(self, url: str, form: dict[str, str] | None = None) -> Any:
        issuer = Transport(Server(url, self._config.pem("idp-certificate-authority") or None))
        if form is None:
            return issuer.send("GET", "", {}).json()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if secret := self._config.text("client-secret"):
            headers["Authorization"] = basic(form["client_id"], secret)
        return issuer.send("POST", "", headers, urlencode(form).encode()).json()
