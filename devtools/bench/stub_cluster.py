"""A stub API server for a cluster too large for a real one, in which a drain stands still.

Evicted pods never finish stopping, and their replacements never become ready. A POST to /churn
changes some other pods and nodes, as in any live cluster.
"""

import bisect
import itertools
import json
import random
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from urllib.parse import parse_qsl, urlsplit

from devtools.bench import stub_manifests as manifests

DAEMONS, MOVABLE_PER_NODE = 3, 27
REPLICAS, MAY_BE_DOWN, APPS_PER_NAMESPACE = 27, 5, 25
_VERSION = re.compile(r'"resourceVersion": ?"\d+"')
_CREATED = re.compile(r'"creationTimestamp":"[^"]+"')
_APPS_RESOURCES = [
    {"name": "deployments", "kind": "Deployment"},
    {"name": "deployments/scale", "kind": "Scale"},
    {"name": "daemonsets", "kind": "DaemonSet"},
]


@dataclass(slots=True)
class Pod:
    number: int
    namespace: str
    app: str
    node: str
    is_ready: bool = True
    is_stopping: bool = False
    generation: int = 0
    created: str | None = None
    """Only a replacement's differs from the manifest's."""

    def text(self) -> str:
        template = _template(self.namespace, self.app, self.is_ready, self.is_stopping)
        identity = f"{self.generation:03}-{self.number:08}"
        if self.created:
            template = _CREATED.sub(f'"creationTimestamp":"{self.created}"', template, 1)
        return template.replace("@ID@", identity).replace("@NODE@", self.node)


@cache
def _template(namespace: str, app: str, is_ready: bool, is_stopping: bool) -> str:
    kind = "DaemonSet" if namespace == "kube-system" else "ReplicaSet"
    cpu = f"{random.Random(app).randrange(100, 300)}m"
    pod = manifests.pod(namespace, app, kind, cpu, is_ready=is_ready, is_stopping=is_stopping)
    return json.dumps(pod, separators=(",", ":"))


@cache
def _budget(namespace: str, app: str, down: int) -> str:
    return json.dumps(manifests.budget(namespace, app, REPLICAS, REPLICAS - down, MAY_BE_DOWN))


class StubCluster:
    """It has as many Deployments as nodes, each with a budget, and scatters their pods."""

    def __init__(self, instances: Sequence[tuple[str, str]]) -> None:
        """Each is an ID and a zone. Replacements go to the last of them first."""
        names = [f"ip-10-0-{n // 256}-{n % 256}.ec2.internal" for n in range(len(instances))]
        self._nodes = {n: manifests.node(n, *e) for n, e in zip(names, instances, strict=True)}
        self._node_texts = {name: json.dumps(node) for name, node in self._nodes.items()}
        staying = names[: len(names) // 2 : -1]
        self._staying, self._open = set(staying), itertools.cycle(staying)
        self._pods: list[Pod] = []
        self._version, self._lease = 1, None
        self._events: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._random = random.Random(0)
        apps = [(f"team-{n // APPS_PER_NAMESPACE}", f"app-{n}") for n in range(len(names))]
        self._down = dict.fromkeys(apps, 0)
        for number, name in itertools.product(range(DAEMONS), names):
            self._add("kube-system", f"daemon-{number}", name)
        slots = names * MOVABLE_PER_NODE
        self._random.shuffle(slots)
        for number, name in enumerate(slots):
            self._add(*apps[number // REPLICAS], name)

    def _add(self, namespace: str, app: str, node: str, *, is_ready: bool = True) -> Pod:
        self._pods.append(pod := Pod(len(self._pods), namespace, app, node, is_ready))
        return pod

    def answer(self, method: str, path: str, query: dict[str, str], body: dict) -> tuple[int, str]:
        match method, path.split("/")[1:]:
            case "GET", ["api", "v1", "nodes"]:
                return self._page(list(self._node_texts.values()), str, query)
            case "GET", ["api", "v1", "pods"]:
                return self._page(self._pods, Pod.text, query)
            case "GET", ["api", "v1", "persistentvolumes"]:
                return self._page([], str, query)
            case "GET", ["apis", "policy", "v1", "poddisruptionbudgets"]:
                return self._page(list(self._down.items()), lambda e: _budget(*e[0], e[1]), query)
            case "GET", ["apis", "apps", "v1"]:
                return 200, json.dumps({"kind": "APIResourceList", "resources": _APPS_RESOURCES})
            case "GET", [*_, "scale"]:
                return 200, json.dumps({"kind": "Scale", "spec": {"replicas": REPLICAS}})
            case "GET", [*_, "leases", _]:
                return (200, json.dumps(self._lease)) if self._lease else (404, "{}")
            case "PUT", [*_, "leases", _]:
                # There is one writer, so there are no conflicts.
                self._lease = body
                body["metadata"]["resourceVersion"] = self._next_version()
                return 200, json.dumps(body)
            case "PATCH", ["api", "v1", "nodes", name]:
                return self._patch(name, body)
            case "POST", [*_, name, "eviction"]:
                return self._evict(self._pods[int(name.rpartition("-")[2])])
            case "POST", [*_, "events" | "selfsubjectaccessreviews"]:
                return 201, '{"kind":"Status","status":{"allowed":true}}'
            case "POST", ["churn"]:
                return self._churn(body["pods"], body["nodes"])
        return 400, json.dumps({"message": f"The stub does not serve {method} {path}"})

    def events(self, resource: str, version: int) -> list[tuple[int, str]]:
        """Those after a version, each with its own."""
        events = self._events[resource]
        return events[bisect.bisect_right(events, version, key=lambda event: event[0]) :]

    def _next_version(self) -> str:
        self._version += 1
        return str(self._version)

    def _announce(self, resource: str, kind: str, text: str) -> str:
        text = _VERSION.sub(f'"resourceVersion":"{self._next_version()}"', text, 1)
        self._events[resource].append((self._version, f'{{"type":"{kind}","object":{text}}}\n'))
        return text

    def _patch(self, name: str, patch: dict) -> tuple[int, str]:
        _merge(self._nodes[name], patch)
        text = json.dumps({"kind": "Node", **self._nodes[name]})
        self._node_texts[name] = self._announce("nodes", "MODIFIED", text)
        return 200, self._node_texts[name]

    def _churn(self, pods: int, nodes: int) -> tuple[int, str]:
        """Replaces ready pods on the nodes that stay, and reports the status of nodes."""
        movable = range(DAEMONS * len(self._nodes), len(self._pods))
        drawn = (self._pods[self._random.choice(movable)] for _ in itertools.count())
        calm = (pod for pod in drawn if pod.is_ready and pod.node in self._staying)
        for pod in itertools.islice(calm, pods):
            self._replace(pod)
        for name in list(self._nodes)[-nodes:]:
            self._patch(name, {})
        return 200, '{"kind":"Status"}'

    def _replace(self, pod: Pod) -> None:
        self._announce("pods", "DELETED", pod.text())
        pod.generation += 1
        self._announce("pods", "ADDED", pod.text())
        down = self._down[pod.namespace, pod.app]
        for count in (down + 1, down):
            budget = _budget(pod.namespace, pod.app, count)
            self._announce("poddisruptionbudgets", "MODIFIED", budget)

    def _evict(self, pod: Pod) -> tuple[int, str]:
        if self._down[pod.namespace, pod.app] >= MAY_BE_DOWN:
            return 429, '{"details":{"causes":[{"reason":"DisruptionBudget"}]}}'
        self._down[pod.namespace, pod.app] += 1
        pod.is_stopping = True
        replacement = self._add(pod.namespace, pod.app, next(self._open), is_ready=False)
        replacement.created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
        self._announce("pods", "MODIFIED", pod.text())
        self._announce("pods", "ADDED", replacement.text())
        budget = _budget(pod.namespace, pod.app, self._down[pod.namespace, pod.app])
        self._announce("poddisruptionbudgets", "MODIFIED", budget)
        return 201, '{"kind":"Status"}'

    def _page(self, items: Sequence, text: Callable, query: dict[str, str]) -> tuple[int, str]:
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        more = {"continue": str(end)} if end < len(items) else {}
        metadata = json.dumps({"resourceVersion": str(self._version), **more})
        listed = ",".join(map(text, items[start:end]))
        return 200, f'{{"kind":"List","metadata":{metadata},"items":[{listed}]}}'


def _merge(target: dict, patch: dict) -> None:
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


def serve(instances: Sequence[tuple[str, str]], parent: Connection) -> None:
    """Sends its port, and runs until it is killed."""
    cluster, changed = StubCluster(instances), threading.Condition()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def handle_any(self) -> None:
            url = urlsplit(self.path)
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            query = dict(parse_qsl(url.query))
            if "watch" in query:
                self.watch(url.path.rpartition("/")[2], query)
                return
            with changed:
                status, text = cluster.answer(self.command, url.path, query, body)
                changed.notify_all()
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def watch(self, resource: str, query: dict[str, str]) -> None:
            version = int(query["resourceVersion"])
            deadline = time.monotonic() + int(query["timeoutSeconds"])
            self.send_response(200)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            while (left := deadline - time.monotonic()) > 0:
                with changed:
                    if not (events := cluster.events(resource, version)):
                        changed.wait(left)
                for _, line in events:
                    self.wfile.write(f"{len(line):x}\r\n{line}\r\n".encode())
                version = events[-1][0] if events else version
            self.wfile.write(b"0\r\n\r\n")

        do_GET = do_POST = do_PUT = do_PATCH = handle_any

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    server = Server(("127.0.0.1", 0), Handler)
    parent.send(server.server_port)
    server.serve_forever()
