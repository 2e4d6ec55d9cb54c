"""Updates of clusters and node groups, which take time. moto keeps no record of them."""

import json
from collections.abc import Callable
from typing import Any

from fleetkeel.sandbox.eks import records
from fleetkeel.sandbox.protocol.calls import Call, Json
from fleetkeel.sandbox.protocol.errors import AwsError
from fleetkeel.sandbox.world.state import World


class Updates:
    def __init__(self, world: World) -> None:
        self._world = world
        self._updates: dict[str, dict[str, Json]] = {}
        """By the ARN of what is updated, then by request token."""
        self._updating: set[str] = set()

    def list(self, call: Call) -> Json:
        return {"updateIds": [update["id"] for update in self._of(call).values()]}

    def describe(self, call: Call) -> Json:
        for update in self._of(call).values():
            if update["id"] == call.params["updateId"]:
                return {"update": update}
        raise records.not_found(f"No update found for ID: {call.params['updateId']}")

    def once(self, call: Call, start: Callable[[], Json]) -> Json:
        """A request that repeats a token gets the update that the first one started."""
        updates = self._of(call)
        token = call.params.get("clientRequestToken") or self._world.uuid()
        if token not in updates:
            updates[token] = start()
        return {"update": updates[token]}

    def start(self, subject: Any, kind: str, params: Json, apply: Callable[[], str | None]) -> Json:
        """`apply` runs when the update ends, and returns the reason if it has failed."""
        if subject.status != "ACTIVE" or subject.arn in self._updating:
            noun = type(subject).__name__
            message = f"{noun} cannot be updated as it is currently not in Active State"
            raise AwsError("ResourceInUseException", message, 409)
        update = {
            "id": self._world.uuid(),
            "status": "InProgress",
            "type": kind,
            "params": [
                {"type": key[0].upper() + key[1:], "value": json.dumps(value).strip('"')}
                for key, value in params.items()
            ],
            "createdAt": self._world.timeline.now,
            "errors": [],
        }
        self._updating.add(subject.arn)
        if not (kind == "ConfigUpdate" and self._world.switches["node-group-status-lags"]):
            subject.status = "UPDATING"

        def finish() -> None:
            self._updating.remove(subject.arn)
            if subject.status == "UPDATING":
                subject.status = "ACTIVE"
            if failure := apply():
                errors = [{"errorCode": "Unknown", "errorMessage": failure, "resourceIds": []}]
                update.update(status="Failed", errors=errors)
            else:
                update["status"] = "Successful"

        self._world.timeline.after(self._world.timing.update, finish)
        return update

    def _of(self, call: Call) -> dict[str, Json]:
        find = records.node_group if call.params.get("nodegroupName") else records.cluster
        return self._updates.setdefault(find(self._world, call).arn, {})
