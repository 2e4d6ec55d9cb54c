"""Reads a cluster, and the instances of a plan's groups, for `review --cluster`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.aws.eks import node_groups
from fleetkeel.core.model.cluster import NoSuchCluster
from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem
from fleetkeel.core.review import pods
from fleetkeel.core.review.groups import region, text
from fleetkeel.core.review.plan import GROUP, Plan, Resource
from fleetkeel.core.review.report import Report
from fleetkeel.engine import clusters
from fleetkeel.kube.cluster import Cluster


def with_cluster(
    report: Report, plan: Plan, connect: Callable[[str], Region], where: str
) -> Report:
    """A plan that changes no existing group takes no node away, so it needs no cluster."""
    existing = [each.resource for each in report.outcomes if each.resource.before]
    if not existing:
        return report
    with errors.explained():
        regions = {name: connect(name) for name in sorted({region(e.before) for e in existing})}
        groups = dict(_with_instances(existing, regions))
        aws, cluster = _connect(list(regions.values()), where)

        def check(move: Move, going: Sequence[Instance]) -> list[Problem]:
            return clusters.check(cluster, move, move.snapshot, going)

        snapshot = clusters.survey(aws, cluster)
        return pods.assess(report, groups, where, snapshot, check, plan.secrets)


def _with_instances(
    resources: Sequence[Resource], regions: dict[str, Region]
) -> Iterator[tuple[str, Group]]:
    for name, aws in regions.items():
        here = [each for each in resources if region(each.before) == name]
        plain = {text(e.before["name"]): e.before["arn"] for e in here if e.type == GROUP}
        yield from ((plain[key], group) for key, group in aws.groups.named(sorted(plain)).items())
        for values in (each.before for each in here if each.type != GROUP):
            found = node_groups.read(aws, values["cluster_name"], values["node_group_name"])
            if found and found.behind:
                yield values["arn"], found.behind


def _connect(regions: Sequence[Region], where: str) -> tuple[Region, Cluster]:
    """An EKS cluster is in one of the regions that the plan's groups are in."""
    for aws in regions[:-1]:
        with suppress(NoSuchCluster):
            return aws, clusters.connect(aws, where)
    return regions[-1], clusters.connect(regions[-1], where)
