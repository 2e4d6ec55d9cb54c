"""The modelled API server, behind the interface of `fleetkeel.kube.client.Api`."""

import re
from types import SimpleNamespace
from urllib.parse import parse_qsl

from devtools.modelled_cluster import handlers
from devtools.modelled_cluster.formats import Failure
from devtools.modelled_cluster.pump import Pump
from devtools.modelled_cluster.watches import RESOURCES, Dropped
from fleetkeel.core.model.cluster import Unreachable
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.kube.calls import Reply, pages

_REVIEW = "create selfsubjectaccessreviews"
_OPEN_TO_ALL = (_REVIEW, "get discovery")
FULL_ROLE = frozenset(
    {*handlers.ACTIONS, *(f"watch {each}" for each in RESOURCES), "create leases"}
).difference(_OPEN_TO_ALL)

_DISCOVERY = re.compile(r"/apis|/api/(v1)|/apis/([^/]+/[^/]+)")
_PATH = re.compile(
    r"/(?:api/v1|apis/(?P<group>[^/]+)/[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?(?P<part>/[^/]+)?"
)
_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


class Api:
    """Replies share their parts with the model, so they must not be changed."""

    concurrency = 1

    def __init__(self, cluster):
        self.name = cluster.name
        self.clocks = SimpleNamespace(local=cluster.now, server=cluster.now)
        self.sleep = cluster.clock.sleep
        self._cluster = cluster
        self._pages = {}

    def items(self, path, **query):
        for page in pages(self.call, path, **query):
            yield from page["items"]

    def pump(self, steps):
        return Pump(steps, self._cluster.now)

    def watch(self, path, version):
        """Ends at once, with what has been sent so far."""
        _, request = _parse("GET", path, None)
        action = f"watch {request.resource}"
        self._arrive(action)
        try:
            self._authorize(action, request)
            return self._cluster.watches.since(request.resource, int(version))
        except Dropped:
            raise self._unreachable("connection reset") from None
        except Failure as failure:
            raise self._refusal(Reply(failure.code, failure.body)) from None

    def call(self, method, path, body=None, accept=()):
        cluster = self._cluster
        action, request = _parse(method, path, body)
        self._arrive(action)
        try:
            with cluster.agenda.change():
                reply = Reply(*self._answer(action, request))
        except Failure as failure:
            reply = Reply(failure.code, failure.body)
        if reply.status < 300 and method != "GET" and action != _REVIEW:
            cluster.after_write(method, path)
            if cluster.replies_to_lose:
                cluster.replies_to_lose -= 1
                raise self._unreachable("connection reset")
        if reply.status < 300 or reply.status in accept:
            return reply
        raise self._refusal(reply)

    def _arrive(self, action):
        self._cluster.record.calls[action] += 1
        if self._cluster.now() < self._cluster.unreachable_until:
            raise self._unreachable("connection refused")
        self._cluster.before_call(action)

    def _authorize(self, action, request):
        if action not in _OPEN_TO_ALL and action not in self._cluster.role:
            raise handlers.forbidden(action, request)

    def _answer(self, action, request):
        self._authorize(action, request)
        is_new = (request.namespace, request.name) not in self._cluster.leases
        if action == "update leases" and is_new:
            self._authorize("create leases", request)
        if not action.startswith("list "):
            return handlers.ACTIONS[action](self._cluster, request)
        # Later pages come from the moment of the first.
        token = request.query.get("continue")
        found = self._pages.pop(token) if token else self._list(action, request)
        items, metadata = found["items"], dict(found["metadata"])
        if 0 < (limit := int(request.query.get("limit", 0))) < len(items):
            metadata["continue"] = f"page-{self._cluster.record.calls.total()}"
            self._pages[metadata["continue"]] = {**found, "items": items[limit:]}
            items = items[:limit]
        self._cluster.record.items_listed += len(items)
        return 200, {**found, "metadata": metadata, "items": items}

    def _list(self, action, request):
        watches = self._cluster.watches
        watches.record((request.resource,))
        metadata = {"resourceVersion": str(watches.version)}
        return {**handlers.ACTIONS[action](self._cluster, request), "metadata": metadata}

    def _refusal(self, reply):
        if reply.status >= 500 or reply.status in (410, 429):
            return self._unreachable(reply.message)
        denied = reply.status == 403
        summary = "Kubernetes access denied" if denied else "Kubernetes refused the request"
        return Refusal(Problem(summary, f"{self.name} said: {reply.message}."))

    def _unreachable(self, reason):
        detail = f"{self.name} does not answer: {reason}."
        return Unreachable(Problem("Cannot reach Kubernetes", detail))


def call_as_a_controller(cluster, method, path, body=None, ignore=()):
    """As the sandbox's `Client.call`. No role or trouble applies, and the call is not counted."""
    action, request = _parse(method, path, body)
    request = request._replace(is_ours=False)
    try:
        with cluster.agenda.change():
            answer = handlers.ACTIONS[action](cluster, request)
    except Failure as failure:
        if failure.code in ignore:
            return None
        raise
    return answer if action.startswith("list ") else answer[1]


def _parse(method, path, body):
    location, _, query = path.partition("?")
    if method == "GET" and (match := _DISCOVERY.fullmatch(location)):
        return "get discovery", handlers.Request("", "", None, match[1] or match[2], {}, {})
    if match := _PATH.fullmatch(location):
        verb = "list" if method == "GET" and not match["name"] else _VERBS.get(method)
        resource = "*" if match["part"] == "/scale" else match["resource"]
        action = f"{verb} {resource}{match['part'] or ''}"
        if action in handlers.ACTIONS:
            where = (match["group"] or "", match["resource"], match["namespace"], match["name"])
            return action, handlers.Request(*where, dict(parse_qsl(query)), body or {})
    raise NotImplementedError(f"The modelled cluster does not serve {method} {path}.")
