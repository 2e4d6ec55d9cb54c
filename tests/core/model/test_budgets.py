from dataclasses import replace

from fleetkeel.core.model.cluster import Budget, Pod, Requirement, Workload
from fleetkeel.core.model.cluster_view import Budgets

WEB = Budget("default", "web", (Requirement("app", "In", ("web", "www")),), 1, 3, 3)
ALL = Budget("default", "all", (), 1, 3, 3)
POD = Pod("web-1", "1", "node", Workload("default", "Deployment", "web"), {"app": "web"})


def test_a_changed_copy_leaves_the_original_as_it_was():
    first = Budgets([WEB, ALL])
    assert first.of(POD) == [ALL, WEB]
    spent = replace(WEB, allowed=0)
    assert first.changed([WEB, ALL], [spent]).of(POD) == [spent]
    assert first.of(replace(POD, labels={"app": "www"})) == [ALL, WEB]


def test_pods_with_the_same_labels_in_another_namespace_have_their_own_answer():
    budgets = Budgets([WEB])
    elsewhere = replace(POD, workload=POD.workload._replace(namespace="other"))
    assert (budgets.of(POD), budgets.of(elsewhere)) == ([WEB], [])
