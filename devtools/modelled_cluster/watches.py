"""The history of changes that watches deliver, and the ways in which a test can disturb them."""

import bisect
import math
from typing import NamedTuple

from devtools.modelled_cluster.formats import Failure, merged
from fleetkeel.kube.calls import CaughtUp

RESOURCES = ("nodes", "pods", "poddisruptionbudgets", "persistentvolumes")


class Dropped(Exception):
    """The connection broke in the middle of a watch."""


class _Change(NamedTuple):
    version: int
    made: float
    due: float
    event: dict


class _Stream:
    def __init__(self):
        self.changes = []
        self.objects = {}
        """As last recorded, by key."""
        self.lag_seconds = 0
        self.hangs_until = -math.inf
        self.broken_before, self.fault = 0, None
        """A watch from an earlier version meets this fault."""


class Watches:
    """Each disturbance takes the names of some resources, and by default is for all four."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.version = 1
        self._streams = {resource: _Stream() for resource in RESOURCES}
        self._stored_pods = {}
        self._changed_pods = {}
        self._lags = False

    def lag(self, seconds, *resources):
        """Changes from now on arrive so much later. Lists and other reads stay current."""
        self.record()
        for stream in self._chosen(resources):
            stream.lag_seconds = seconds
        self._lags = any(stream.lag_seconds for stream in self._streams.values())

    def hang(self, seconds, *resources):
        """Nothing arrives for so long, and nothing fails."""
        for stream in self._chosen(resources):
            stream.hangs_until = self._cluster.now() + seconds

    def drop(self, *resources):
        """The connection of each open watch breaks."""
        self._break("dropped", resources)

    def expire(self, *resources, as_status=False):
        """The history is forgotten. Watches hear 410 in an ERROR event, or as the HTTP status."""
        self._break("status" if as_status else "event", resources)

    def next_version(self):
        self.version += 1
        return str(self.version)

    def note_node(self, node, is_gone=False):
        """A node's document has its own version, which its last write has just taken."""
        if is_gone:
            self._record("nodes", node.name, None)
        else:
            self._append("nodes", node.name, node.json, node.json)

    def note_pod(self, pod):
        self._changed_pods[pod.uid] = pod
        # Unless watches lag, no one can see the states between two looks, so they are not built.
        if self._lags:
            self.record()

    def record(self, resources=RESOURCES):
        """Brings the history up to now. Tests change budgets in place, so those are compared."""
        if "pods" in resources:
            changed, self._changed_pods = self._changed_pods, {}
            for uid, pod in changed.items():
                self._record("pods", uid, None if pod.gone else pod.json)
        if "poddisruptionbudgets" in resources:
            budgets = [each.json() for each in self._cluster.budgets.values()]
            self._record_all("poddisruptionbudgets", budgets)
        if "persistentvolumes" in resources:
            self._record_all("persistentvolumes", self._cluster.volumes())

    def stored(self, pod):
        """Its document, with the resourceVersion of its last change."""
        self.record(("pods",))
        return self._stored_pods[pod.uid]

    def since(self, resource, version):
        """What a watch from that version has been sent by now."""
        stream, now = self._streams[resource], self._cluster.now()
        if now < stream.hangs_until:
            return []
        if version < stream.broken_before:
            if stream.fault == "dropped":
                raise Dropped
            failure = Failure(410, f"too old resource version: {version} ({stream.broken_before})")
            if stream.fault == "status":
                raise failure
            return [{"type": "ERROR", "object": failure.body}]
        self.record((resource,))
        start = bisect.bisect_right(stream.changes, version, key=lambda change: change.version)
        events, complete_until = [], now - stream.lag_seconds
        for change in stream.changes[start:]:
            if change.due > now:
                complete_until = min(complete_until, change.made)
                break
            events.append(change.event)
        return [*events, CaughtUp(complete_until)]

    def _chosen(self, resources):
        return [self._streams[resource] for resource in resources or RESOURCES]

    def _break(self, fault, resources):
        self.next_version()
        for stream in self._chosen(resources):
            stream.broken_before, stream.fault = self.version, fault

    def _record_all(self, resource, documents):
        found = {
            (each["metadata"].get("namespace"), each["metadata"]["name"]): each
            for each in documents
        }
        known = self._streams[resource].objects
        if found != known:
            for key in list(known | found):
                self._record(resource, key, found.get(key))

    def _record(self, resource, key, document):
        last = self._streams[resource].objects.get(key)
        if document != last:
            sent = merged(document or last, {"metadata": {"resourceVersion": self.next_version()}})
            self._append(resource, key, document, sent)

    def _append(self, resource, key, document, sent):
        stream, now = self._streams[resource], self._cluster.now()
        if document is None:
            kind = "DELETED"
            del stream.objects[key]
        else:
            kind = "MODIFIED" if key in stream.objects else "ADDED"
            stream.objects[key] = document
        if resource == "pods":
            self._stored_pods[key] = sent
        event = {"type": kind, "object": sent}
        stream.changes.append(_Change(self.version, now, now + stream.lag_seconds, event))
