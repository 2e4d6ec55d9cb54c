"""A review for programs. Within one `format`, keys are only ever added."""

import json
from dataclasses import asdict
from typing import Any

from fleetkeel.core.review.report import Outcome, Report, Severity

FORMAT = 1


def show(report: Report) -> None:
    whole = {
        "format": FORMAT,
        "dangers": report.count(Severity.DANGER),
        "warnings": report.count(Severity.WARNING),
        "groups": [_group(outcome) for outcome in report.outcomes],
        "untouched_groups": report.untouched,
        "cluster": report.cluster and asdict(report.cluster),
        "not_checked": report.not_checked,
    }
    print(json.dumps(whole))


def _group(outcome: Outcome) -> dict[str, Any]:
    resource, size = outcome.resource, outcome.size
    return {
        "address": resource.address,
        "deposed": resource.deposed,
        "type": resource.type,
        "provider": resource.provider,
        "name": outcome.name,
        "action": resource.action,
        "replaced_for": resource.replaced_for,
        "read_live": outcome.was_read_live,
        "size": {"now": size.now, "after": size.after, "sensitive": size.is_hidden},
        "instances": outcome.instances,
        "successor": outcome.successor,
        "drain": outcome.drain,
        "lost": asdict(outcome.lost),
        "findings": [asdict(finding) for finding in outcome.findings],
    }
