"""What makes a move hopeless, and the words by which its error must name the cause."""

from dataclasses import replace

from devtools.modelled_cluster import Budget, Taint, Workload
from devtools.simulation.account import Account
from devtools.simulation.outsiders import PERSON
from devtools.simulation.tenants import STAY, Tenants

CAUSES = {
    "tainted nodes": "dedicated",
    "nodes without the label": r"(?s)web.*(selector|pool)|(selector|pool).*web",
    "nodes that never join": r"(?i)join",
    "nodes that run no pod": "ContainerCreating",
    "broken image": r"(?s)web.*ImagePullBackOff|ImagePullBackOff.*web",
    "crashing pods": r"(?s)web.*CrashLoopBackOff|CrashLoopBackOff.*web",
    "pod that never leaves": r"(?s)web.*(do-not-disrupt|safe-to-evict)",
    "budget that allows nothing": "frozen",
    "quota that refuses new pods": "exceeded quota",
    "DaemonSet that fails on new nodes": "DaemonSet default/cni",
    "nodes that are never registered": "shop",
    "no permission to evict": "pods/eviction",
}
# With these, no node can run a replacement.
BREAKS_PODS = ("broken image", "crashing pods", "quota that refuses new pods")
# With these, a pod that has been evicted cannot be brought back by reopening its node.
STRANDS_PODS = ("nodes that run no pod", *BREAKS_PODS)
_EVICT = "create pods/eviction"


class Defect:
    def __init__(self, kind: str, account: Account, tenants: Tenants, stay: dict = STAY[0]) -> None:
        self.kind, self._stay = kind, stay
        self._account, self._tenants, self._cluster = account, tenants, account.cluster
        self._sound_node = tenants.new_node
        self._new: list[str] = []
        account.sandbox.on_instance(self._launched)

    def plant(self) -> None:
        tenants, cluster, node = self._tenants, self._cluster, self._sound_node
        web = cluster.workloads["web"]
        match self.kind:
            case "tainted nodes":
                tenants.new_node = replace(node, taints=(Taint("dedicated", "gpu"),))
            case "nodes without the label":
                tenants.new_node = replace(node, labels={})
            case "nodes that never join":
                tenants.new_node = None
            case "nodes that run no pod":
                tenants.new_node = replace(node, runs_pods=False)
            case "broken image":
                web.failure = "ImagePullBackOff"
            case "crashing pods":
                web.failure = "CrashLoopBackOff"
            case "pod that never leaves":
                cluster.annotate("web", self._stay)
            case "budget that allows nothing":
                web.surges = False  # Otherwise its new pods would go first.
                cluster.budgets["frozen"] = Budget("frozen", web, max_unavailable=0)
            case "quota that refuses new pods":
                cluster.admission = lambda workload: workload is web and "exceeded quota: pods"
            case "DaemonSet that fails on new nodes":
                everywhere = ({"operator": "Exists"},)
                cluster.add(Workload("cni", 0, kind="DaemonSet", cpu=0, tolerations=everywhere))
                tenants.new_node = replace(node, failures={"cni": "CrashLoopBackOff"})
            case "nodes that are never registered":
                tenants.controllers[0].selects = lambda event: not tenants.is_new(event)
            case "no permission to evict":
                cluster.role.remove(_EVICT)

    def allow_a_rollback(self) -> None:
        self._cluster.role.add(_EVICT)

    def cure(self) -> None:
        tenants, cluster = self._tenants, self._cluster
        cluster.repair("web")
        cluster.annotate("web", {})
        cluster.admission = lambda workload: None
        cluster.budgets.pop("frozen", None)
        for controller in tenants.controllers:
            controller.selects = lambda event: True
        if tenants.new_node is not self._sound_node:
            tenants.new_node = self._sound_node
            self._replace_new_instances()

    def _replace_new_instances(self) -> None:
        for group in self._account.groups():
            for each in list(self._account.instances(group.name).values()):
                if each.id in self._new and not each.leaving and not each.warm:
                    self._account.sandbox.call(
                        "TerminateInstanceInAutoScalingGroup",
                        PERSON,
                        InstanceId=each.id,
                        ShouldDecrementDesiredCapacity=False,
                    )

    def _launched(self, event) -> None:
        if event.new_state == "InService" and self._tenants.is_new(event):
            self._new.append(event.instance_id)
