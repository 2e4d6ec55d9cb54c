"""The headers with which a kubeconfig's user acts as another, who usually has fewer rights.

See https://kubernetes.io/docs/reference/access-authn-authz/authentication/#user-impersonation.
"""

from urllib.parse import quote

from fleetkeel.kube.kubeconfig import BadKubeconfig, Section

Headers = list[tuple[str, str]]
"""A name may repeat. The API server does not split a value at its commas."""

# Besides letters, digits and `_.-~`, which are never escaped.
_ALLOWED_IN_HEADER_NAMES = "!#$&'*+^`|"


def headers(user: Section) -> Headers:
    name, details = user.text("as"), _details(user)
    if not name and not details:
        return []
    # The server takes a blank name for no impersonation, which would leave the caller's own rights.
    if not name.strip():
        raise BadKubeconfig(f'{user.label} impersonates someone, but "as" does not name a user')
    found = [("Impersonate-User", name), *details]
    return [(header, _header_value(user, value)) for header, value in found]


def _details(user: Section) -> Headers:
    found = []
    if uid := user.text("as-uid"):
        found.append(("Impersonate-Uid", uid))
    found += [("Impersonate-Group", group) for group in user.texts("as-groups")]
    extra = user.section("as-user-extra")
    for key in extra.values:
        header = f"Impersonate-Extra-{quote(str(key), safe=_ALLOWED_IN_HEADER_NAMES)}"
        found += [(header, value) for value in extra.texts(key)]
    return found


def _header_value(user: Section, text: str) -> str:
    if any(character < " " or character == "\x7f" for character in text):
        raise BadKubeconfig(
            f"the identity that {user.label} impersonates holds a line break or another control "
            "character"
        )
    # The server reads UTF-8, and http.client writes each character as one Latin-1 byte.
    return text.encode().decode("latin-1")
