"""Chooses how a kubeconfig's user signs in, in kubectl's order of precedence."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import unquote

from fleetkeel.kube import exec_plugin, kubeconfig
from fleetkeel.kube.credentials import Credential, Source, basic, bearer, unusable
from fleetkeel.kube.kubeconfig import BadKubeconfig, Section
from fleetkeel.kube.oidc import Oidc

# The kubelet replaces a pod's token well before it expires, and kubectl looks about this often.
TOKEN_FILE_SECONDS = 60


def source(user: Section, cluster: Section, now: Callable[[], float]) -> Source:
    """Each call reads the user's files again, since other programs rotate them."""
    _refuse_conflicts(user)
    url = kubeconfig.url(cluster)
    if url.scheme == "http":
        # Anyone on the way could read a credential, so kubectl sends none of the user's.
        return lambda: Credential(_login(url.auth))
    sign_in = _method(user, cluster, now)

    def fetch() -> Credential:
        try:
            found = sign_in()
            pair = f"{user.pem('client-certificate')}\n{user.pem('client-key')}".strip()
        except BadKubeconfig as error:
            raise unusable(f"Cannot sign in, because {error}.") from None
        return replace(
            found,
            authorization=_login(url.auth) or found.authorization,
            certificate=found.certificate or pair.encode() or None,
        )

    return fetch


def _refuse_conflicts(user: Section) -> None:
    has_token = user.text("token") or user.text("tokenFile")
    if has_token and (user.text("username") or user.text("password")):
        raise BadKubeconfig(f"{user.label} has both a token and a username or password. Remove one")
    if user.has("exec") and user.has("auth-provider"):
        raise BadKubeconfig(f"{user.label} has both exec and auth-provider. Remove one")


def _method(user: Section, cluster: Section, now: Callable[[], float]) -> Source:
    provider = user.section("auth-provider")
    if user.has("auth-provider") and provider.text("name") != "oidc":
        raise BadKubeconfig(f"{provider.label} is one that kubectl has removed. Use an exec plugin")
    if user.text("tokenFile"):
        return _TokenFile(user, now).credential
    if token := user.text("token"):
        return lambda: Credential(bearer(token))
    if name := user.text("username"):
        return lambda: Credential(basic(name, user.text("password")))
    if user.has("auth-provider"):
        return Oidc(provider.section("config"), now).credential
    has_certificate = user.text("client-certificate") or user.text("client-certificate-data")
    if user.has("exec") and not has_certificate:
        return lambda: exec_plugin.run(user.section("exec"), cluster)
    return Credential


def _login(userinfo: str | None) -> str | None:
    """The header for a server URL with NAME:PASSWORD@, which kubectl prefers to any other."""
    if not userinfo:
        return None
    name, _, password = userinfo.partition(":")
    return basic(unquote(name), unquote(password))


class _TokenFile:
    """While the file is missing or empty, its last token is used, or else the user's `token`."""

    def __init__(self, user: Section, now: Callable[[], float]) -> None:
        self._user = user
        self._now = now
        self._token = user.text("token")

    def credential(self) -> Credential:
        try:
            self._token = self._read()
        except BadKubeconfig:
            if not self._token:
                raise
        return Credential(bearer(self._token), expires=self._now() + TOKEN_FILE_SECONDS)

    def _read(self) -> str:
        token = self._user.file("tokenFile").decode("utf-8-sig", "replace").strip()
        if not token:
            raise BadKubeconfig(f"tokenFile in {self._user.label} is empty")
        return token
