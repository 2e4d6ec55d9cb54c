"""Reads kubeconfig files as kubectl does. No message quotes a value, which may be a credential."""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from urllib3.util import Url, parse_url
from yaml.composer import Composer

from fleetkeel.core.problems import suggest
from fleetkeel.kube.transport import Server

_DEFAULT_PATH = "~/.kube/config"
MAX_BYTES = 4 << 20
MAX_DEPTH = 50
MAX_VALUES = 50_000
"""Counted with aliases expanded. A cluster with its context and user has about 40."""


class BadKubeconfig(Exception):
    """Its text is a clause that says what is wrong."""


@dataclass(frozen=True)
class Section:
    """A mapping in a kubeconfig, such as a cluster or a user."""

    label: str
    folder: Path
    """The folder of its file, where relative paths start."""
    values: dict[str, Any] = field(default_factory=dict, repr=False)

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def text(self, key: str) -> str:
        value = self.values.get(key)
        # YAML reads 0123 as the number 83 and `no` as false, so the text as written is lost.
        if not isinstance(value, str | None):
            raise BadKubeconfig(f"{key} in {self.label} is not a string. Put it in quotes")
        return value or ""

    def flag(self, key: str) -> bool:
        value = self.values.get(key)
        if not isinstance(value, bool | None):
            raise BadKubeconfig(f"{key} in {self.label} is not true or false, without quotes")
        return bool(value)

    def texts(self, key: str) -> list[str]:
        items = (Section(self.label, self.folder, {key: each}) for each in self._list(key))
        return [item.text(key) for item in items]

    def section(self, key: str) -> "Section":
        return self._child(f"{key} in {self.label}", self.values.get(key) or {})

    def sections(self, key: str) -> list["Section"]:
        return [self._child(f"one of the {key} in {self.label}", each) for each in self._list(key)]

    def path(self, key: str) -> Path:
        # kubectl removes `..` before it follows any symbolic link.
        return Path(os.path.normpath(self.folder / self.text(key)))

    def file(self, key: str) -> bytes:
        try:
            return _read(self.path(key))
        except OSError as error:
            raise BadKubeconfig(f"{key} in {self.label} cannot be read: {error.strerror}") from None

    def pem(self, key: str) -> str:
        """From KEY-data, or else from the file that KEY names. Empty if there is neither."""
        if self.text(key) and self.text(f"{key}-data"):
            raise BadKubeconfig(f"{self.label} has both {key} and {key}-data. Remove one")
        try:
            data = base64.b64decode(self.text(f"{key}-data"))
        except ValueError:
            raise BadKubeconfig(f"{key}-data in {self.label} is not base64") from None
        data = data or (self.file(key) if self.text(key) else b"")
        text = data.decode("ascii", "ignore")  # A byte-order mark or a comment may be anything.
        if not text and (self.text(key) or self.text(f"{key}-data")):
            # To go on without it would be to trust other authorities, or to be someone else.
            raise BadKubeconfig(f"{key} in {self.label} is empty")
        return text

    def _list(self, key: str) -> list[Any]:
        values = self.values.get(key) or []
        if not isinstance(values, list):
            raise BadKubeconfig(f"{key} in {self.label} is not a list")
        return values

    def _child(self, label: str, values: Any) -> "Section":
        if not isinstance(values, dict):
            raise BadKubeconfig(f"{label} is not a mapping")
        return Section(label, self.folder, values)


def search_path() -> str:
    return os.environ.get("KUBECONFIG") or _DEFAULT_PATH


def is_absent() -> bool:
    """False if KUBECONFIG names a missing file: its user expects that identity and no other."""
    return not os.environ.get("KUBECONFIG") and not _files()


def load(name: str | None) -> tuple[Section, Section]:
    """The cluster and the user of a context. The first file to define anything wins."""
    files = [_parse(path) for path in _files()]
    if not files:
        raise BadKubeconfig("there is no such file")
    name = name or _current_context(files)
    if not name:
        raise BadKubeconfig("current-context is not set")
    context = _find(files, "context", name)
    if context is None:
        names = [each.text("name") for file in files for each in file.sections("contexts")]
        raise BadKubeconfig(f'there is no context "{name}". {suggest(name, names)}')
    cluster = _find(files, "cluster", context.text("cluster"))
    if cluster is None or not cluster.text("server"):
        raise BadKubeconfig("it names no server")
    # Behind `kubectl proxy`, a context needs no user.
    user = _find(files, "user", context.text("user")) or Section("no user", cluster.folder)
    return cluster, user


def current_context() -> str | None:
    return _current_context([_parse(path) for path in _files()])


def _current_context(files: list[Section]) -> str | None:
    return next(filter(None, (file.text("current-context") for file in files)), None)


def server(cluster: Section) -> Server:
    authority = cluster.pem("certificate-authority") or None
    insecure = cluster.flag("insecure-skip-tls-verify")
    address = url(cluster)
    if authority and insecure and address.scheme == "https":
        raise BadKubeconfig(
            f"{cluster.label} has both a certificate authority and insecure-skip-tls-verify. "
            "Remove one"
        )
    return Server(
        address._replace(auth=None, query=None, fragment=None).url.rstrip("/"),
        authority,
        cluster.text("tls-server-name") or None,
        insecure,
        cluster.text("proxy-url") or None,
        compression=not cluster.flag("disable-compression"),
    )


def url(cluster: Section) -> Url:
    """It may hold a password."""
    text = cluster.text("server")
    if "://" not in text:
        # kubectl always takes this for http, and so drops the settings that ask for TLS.
        wants_tls = cluster.pem("certificate-authority") or cluster.flag("insecure-skip-tls-verify")
        text = f"{'https' if wants_tls else 'http'}://{text}"
    try:
        parsed = parse_url(text)
    except ValueError:
        parsed = Url()
    if not parsed.host or parsed.scheme not in ("http", "https"):
        raise BadKubeconfig(f"server in {cluster.label} is not an http or https URL")
    return parsed


def _files() -> list[Path]:
    # Path.expanduser raises in a container whose user has no home.
    names = map(os.path.expanduser, search_path().split(os.pathsep))
    return [Path(name) for name in names if name and _is_there(Path(name))]


def _is_there(path: Path) -> bool:
    """A file that we may not look at is an error, because the next one may hold another user."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise BadKubeconfig(f"{path} cannot be read: {error.strerror}") from None
    return True


def _find(files: list[Section], kind: str, name: str) -> Section | None:
    for file in files:
        found = [each for each in file.sections(f"{kind}s") if each.text("name") == name]
        if not found:
            continue
        if len(found) > 1:
            raise BadKubeconfig(f'{file.label} defines {kind} "{name}" twice. Remove one')
        if kind not in found[0].values:
            raise BadKubeconfig(f'{kind} "{name}" has no "{kind}" key')
        return Section(f'{kind} "{name}"', file.folder, found[0].section(kind).values)
    return None


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadKubeconfig(f"{path} is larger than {MAX_BYTES >> 20} MB")
    return data


def _parse(path: Path) -> Section:
    try:
        # kubectl reads only the first document.
        values = next(yaml.load_all(_read(path), _Loader), None) or {}
    except OSError as error:
        raise BadKubeconfig(f"{path} cannot be read: {error.strerror}") from None
    # PyYAML lets Python's own errors through for a value that does not fit its tag.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise BadKubeconfig(f"{path} is not valid YAML{where}") from None
    if not isinstance(values, dict):
        raise BadKubeconfig(f"{path} is not a mapping")
    return Section(str(path), path.absolute().parent, values)


class _BoundedComposer(Composer):
    """Refuses a file whose depth or aliases would use up the stack or the memory."""

    def __init__(self) -> None:
        super().__init__()
        self._depth = self._count = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> yaml.Node:
        before = self._count
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise BadKubeconfig(f"it is nested more than {MAX_DEPTH} deep")
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._count += self._sizes.get(node, 1)  # An alias gives a node that was seen before.
        self._sizes.setdefault(node, self._count - before)
        if self._count > MAX_VALUES:
            raise BadKubeconfig(f"it holds more than {MAX_VALUES:,} values, aliases included")
        return node


class _Loader(_BoundedComposer, yaml.CSafeLoader):
    """kubectl's parser is a port of libyaml. Unlike PyYAML's own, both take tabs for spaces."""

    def __init__(self, stream: bytes) -> None:
        yaml.CSafeLoader.__init__(self, stream)
        _BoundedComposer.__init__(self)


# kubectl leaves a name such as 2026-01-31 as text.
yaml.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar, _Loader)
