"""The status of groups as JSON."""

import json
import time
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from fleetkeel.cli.status_commands import Commands
from fleetkeel.engine.status.groups import Status, Survey
from fleetkeel.engine.status.moves import MoveStatus

VERSION = 1


def line(survey: Survey, commands: Commands) -> str:
    return json.dumps(
        {
            "version": VERSION,
            "time": _time(time.time()),
            "region": commands.region,
            "groups": [_group(each, commands) for each in survey.groups],
            "warnings": [{"summary": e.summary, "detail": e.detail} for e in survey.warnings],
        }
    )


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _group(status: Status, commands: Commands) -> dict[str, Any]:
    group, refresh, move = status.group, status.refresh, status.move
    old = status.out_of_date
    return {
        "name": group.name,
        "arn": group.arn,
        "node_group": group.node_group and asdict(group.node_group),
        "state": status.state,
        "unit": group.capacity_type,
        "ready": status.serving,
        "desired": group.desired,
        "min": group.min_size,
        "max": group.max_size,
        "instances": dict(group.states),
        "out_of_date": old and old.count,
        "oldest_out_of_date_seconds": old and old.oldest_seconds,
        "command": commands.next_for(status),
        "suspended": sorted(group.suspended),
        "reasons": list(status.reasons),
        "failed_launches": [
            {
                "time": _time(each.time),
                "reason": each.reason,
            }
            for each in status.failures
        ],
        "refresh": refresh
        and {"id": refresh.id, "status": refresh.status, "percent": refresh.percent},
        "move": move and _move(move, commands),
        "successor": status.successor,
    }


def _move(move: MoveStatus, commands: Commands) -> dict[str, Any]:
    entry, whole, is_blue = move.entry, move.blue.entry, move.entry.role == "blue"
    return {
        "kind": entry.kind,
        "role": entry.role,
        "peer": entry.peer,
        "step": entry.step if is_blue else None,
        "rolling_back": entry.rolling_back,
        "target": entry.target if is_blue else None,
        "runner": move.runner,
        "runner_idle_seconds": move.runner_idle_seconds,
        "running": move.is_running,
        "nodes_left": move.nodes_left,
        "pods_pending": move.pods_pending,
        "waiting_for": list(move.waiting_for),
        "began_at": _time(whole.began_at) if whole.began_at else None,
        "began_by": whole.began_by or None,
        "by_apply": whole.is_terraforms,
        "finish_command": commands.finish(move),
        "undo_command": commands.undo(move),
    }
