"""A review for people: the same sentences in a terminal and in Markdown."""

import textwrap
from collections.abc import Iterator

from rich.text import Text

from fleetkeel.cli.display import console
from fleetkeel.core.plan import redaction
from fleetkeel.core.review.plan import GROUP, NODE_GROUP_SIZE, Action
from fleetkeel.core.review.report import ClusterOutcome, Instances, Kind, Outcome, Report, Severity
from fleetkeel.core.review.secrets import HIDDEN, code, listed

WIDEST = 100
_MARGIN = 15
_STYLES = {Severity.DANGER: "bold red", Severity.WARNING: "yellow"}
_FATES = {
    Action.KEEP: "is not changed itself",
    Action.CREATE: "is created",
    Action.UPDATE: "is updated in place",
    Action.REPLACE: "is replaced",
    Action.DESTROY: "is destroyed",
    Action.FORGET: "leaves the state, and goes on running",
}
_INSTANCES = {
    Instances.KEPT: "They are not replaced.",
    Instances.REFRESHED: "An instance refresh replaces them.",
    Instances.ROLLED: "They are replaced a few at a time, with a drain.",
    Instances.TERMINATED: "All are terminated.",
}


def show(report: Report) -> None:
    screen, page = console(), Text()
    width = min(screen.width, WIDEST)
    for outcome in report.outcomes:
        page.append(f"{_heading(outcome)}\n", "bold")
        for label, fact in _facts(outcome):
            _append_row(page, label, "dim", fact, width)
        for severity, sentences in _findings(outcome):
            _append_row(page, severity.title(), _STYLES[severity], sentences, width)
        page.append("\n")
    if cluster := report.cluster:
        page.append(f"{_cluster_heading(cluster)}\n", "bold")
        _append_row(page, "Pods", "dim", _pods(cluster), width)
        for severity, sentences in _findings(cluster):
            _append_row(page, severity.title(), _STYLES[severity], sentences, width)
        page.append("\n")
    for gap in report.not_checked:
        _append_row(page, "Not checked", "yellow", gap, width)
    page.append("\n" if report.not_checked else "")
    page.append(_verdict(report), "bold red" if report.count(Severity.DANGER) else "bold green")
    if screen.is_terminal:
        screen.print(page)
    else:  # Rich would take longer over a large report than the review did.
        print(page.plain)


def _append_row(page: Text, label: str, style: str, text: str, width: int) -> None:
    # Long addresses and ARNs stay whole, so that they can be copied.
    room = max(width - _MARGIN, _MARGIN)
    lines = textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False)
    page.append(f"  {label}".ljust(_MARGIN), style)
    page.append(f"\n{' ' * _MARGIN}".join(lines) + "\n")


def show_markdown(report: Report) -> None:
    """Every name is a code span, in which not even a mention or an issue's number is live."""
    lines = ["## Fleetkeel review", "", f"**{_verdict(report)}**"]
    if report.not_checked:
        lines += ["", *(f"- **Not checked:** {gap}" for gap in report.not_checked)]
    for outcome in report.outcomes:
        lines += ["", f"### {_heading(outcome)}", ""]
        lines += [f"- {label}: {fact}" for label, fact in _facts(outcome)]
        lines += [f"- **{severity.title()}:** {text}" for severity, text in _findings(outcome)]
    if cluster := report.cluster:
        lines += ["", f"### {_cluster_heading(cluster)}", "", f"- Pods: {_pods(cluster)}"]
        lines += [f"- **{severity.title()}:** {text}" for severity, text in _findings(cluster)]
    print("\n".join(lines))


def _cluster_heading(cluster: ClusterOutcome) -> str:
    return f"In {code(cluster.name)}, the plan ends {_counted(cluster.nodes_ended, 'node')}"


def _pods(cluster: ClusterOutcome) -> str:
    if not cluster.nodes_ended:
        return "None has to move."
    kinds = {finding.kind for finding in cluster.findings}
    answers = (
        "Some would not fit." if Kind.NO_ROOM in kinds else "They would fit.",
        "A drain could be blocked." if Kind.DRAIN_BLOCKED in kinds else "Nothing blocks a drain.",
        f"{'Some workloads' if Kind.WORKLOAD_DOWN in kinds else 'No workload'} would be down.",
    )
    return " ".join(answers)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _verdict(report: Report) -> str:
    dangers, warnings = (report.count(severity) for severity in Severity)
    found = _counted(dangers, "danger") if dangers else "No danger"
    found += f", {_counted(warnings, 'warning')}" if warnings else ""
    affected = _counted(len(report.outcomes), "group") if report.outcomes else "no group"
    alone = f" and leaves {report.untouched} alone" if report.untouched else ""
    return f"{found}. The plan affects {affected}{alone}."


def _findings(outcome: Outcome | ClusterOutcome) -> Iterator[tuple[Severity, str]]:
    """A remedy that cures several is given once."""
    given = set()
    for finding in outcome.findings:
        remedy = "" if finding.remedy in given else finding.remedy
        given.add(remedy)
        yield finding.severity, f"{finding.message} {remedy}".strip()


def _heading(outcome: Outcome) -> str:
    resource = outcome.resource
    deposed = f" (deposed object {code(resource.deposed)})" if resource.deposed else ""
    cause = f", because of {listed(resource.replaced_for)}" if resource.replaced_for else ""
    return f"{code(resource.address)}{deposed} {_FATES[resource.action]}{cause}"


def _facts(outcome: Outcome) -> Iterator[tuple[str, str]]:
    resource = outcome.resource
    if outcome.name:
        yield "Group" if resource.type == GROUP else "Node group", code(outcome.name)
    if resource.before or resource.type != NODE_GROUP_SIZE:
        yield "Size", _size(outcome)
    if not resource.before:
        return
    if outcome.instances is Instances.TERMINATED and outcome.successor != resource.address:
        yield "Successor", code(outcome.successor) if outcome.successor else "None."
    yield "Instances", _INSTANCES[outcome.instances]
    if outcome.drain:
        is_hidden = outcome.drain == redaction.HIDDEN
        where = "the cluster that its policy names" if is_hidden else code(outcome.drain)
        yield "Drain", f"Nodes that go are first drained in {where}."
    if resource.type == GROUP:
        yield "Lost", _lost(outcome)


def _size(outcome: Outcome) -> str:
    size = outcome.size
    if size.is_hidden:
        return HIDDEN
    after = "not known until apply" if size.after is None else size.after
    if size.now is None:
        return f"Starts at {after}." if size.after is not None else "Not known until apply."
    when = "now" if outcome.was_read_live else "at plan time"
    if outcome.successor:
        return f"{size.now} {when}; its successor's is {after}."
    return f"{size.now} {when}; {'unchanged' if after == size.now else f'afterwards {after}'}."


def _lost(outcome: Outcome) -> str:
    lost = outcome.lost
    kinds = (("Attachments", lost.attachments), ("Tags", lost.tags), ("Hooks", lost.hooks))
    found = [f"{kind}: {listed(names)}." for kind, names in kinds if names]
    if outcome.instances is Instances.TERMINATED and not outcome.successor:
        return " ".join([*found, "Its tags and hooks go with it."])
    return " ".join(found) or "No attachment, tag or hook."
