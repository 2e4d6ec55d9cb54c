"""Asks a workload's controller what it wants."""

from sys import intern
from urllib.parse import quote

from fleetkeel.core.model.cluster import Controller, Unreachable, Workload
from fleetkeel.core.problems import Problem
from fleetkeel.kube import controllers
from fleetkeel.kube.calls import Call, in_namespace, root

_Kinds = dict[str, str | None]
"""Each kind of an API group, with its resource if that has a scale."""


class Owners:
    """Safe to share between threads, which at worst discover a group twice."""

    def __init__(self) -> None:
        self._api_versions: dict[Workload, str] = {}
        self._discovered: dict[str, _Kinds] = {}

    def note(self, workload: Workload, api_version: str) -> None:
        """It is remembered after the workload's last pod has gone."""
        self._api_versions[workload] = intern(api_version)

    def controller(self, call: Call, workload: Workload) -> Controller:
        return controllers.read(call, workload, self._api_versions.get(workload))

    def replicas(self, call: Call, workload: Workload) -> int | None:
        """0 if the controller is gone, and None if it is no Job and has no scale subresource."""
        if workload.kind == "Job":
            return self.controller(call, workload).replicas
        known = self._api_versions.get(workload)
        if known and workload.kind in self._kinds(call, known):
            places = [known]
        else:
            # It has had no pod since we started, or they name a version that is no longer served.
            places = self._search(call, workload.kind)
        resources = {place: self._kinds(call, place)[workload.kind] for place in places}
        for place, resource in resources.items():
            if not resource:
                continue
            owners = f"{in_namespace(workload.namespace, place)}/{resource}"
            reply = call("GET", f"{owners}/{quote(workload.name, safe='')}/scale", None, (404, 500))
            if reply.status == 200:
                return int(reply.body.get("spec", {}).get("replicas", 0))
            # This is how the server says that a custom resource leaves its replicas unset.
            if reply.status == 500 and "spec replicas field" in reply.message:
                return None
            if reply.status == 500:
                detail = f"The scale of {workload} cannot be read: {reply.message}. Try again."
                raise Unreachable(Problem("Cannot reach Kubernetes", detail))
        return 0 if all(resources.values()) else None

    def _search(self, call: Call, kind: str) -> list[str]:
        """The API versions that have this kind."""
        groups = call("GET", "/apis").body["groups"]
        versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]
        # Some groups, such as metrics, have a server of their own, which may be down.
        found = [each for each in versions if kind in self._kinds(call, each, (404, 503))]
        return found or [each for each in versions if kind in self._kinds(call, each)]

    def _kinds(self, call: Call, api_version: str, accept: tuple[int, ...] = (404,)) -> _Kinds:
        if api_version not in self._discovered:
            reply = call("GET", root(api_version), None, accept)
            if reply.status in accept:
                return {}
            kinds = {each["name"]: each["kind"] for each in reply.body["resources"]}
            self._discovered[api_version] = {
                kind: name if f"{name}/scale" in kinds else None
                for name, kind in kinds.items()
                if "/" not in name
            }
        return self._discovered[api_version]
