"""Stand-ins for operators that guard their pods with a budget which allows no eviction."""

from devtools.modelled_cluster.budgets import Budget

PRIMARY = {"role": "primary"}


class Failover:
    """Once the primary's node is cordoned, it gives the role to a ready pod on an open node."""

    def __init__(self, cluster, workload, react_seconds=2):
        self._cluster, self._workload, self._react_seconds = cluster, workload, react_seconds
        cluster.budgets[workload.name] = Budget(workload.name, workload, 1, labels=PRIMARY)
        cluster.observers.append(self._react_soon)
        self._reconcile()

    @property
    def primary(self):
        pods = self._workload.pods.values()
        return next((pod for pod in pods if PRIMARY.items() <= pod.labels.items()), None)

    def _react_soon(self, changed):
        if getattr(changed, "workload", self._workload) is self._workload:
            self._cluster.agenda.once_after(self._react_seconds, self._reconcile)

    def _reconcile(self):
        old = self.primary
        if old and old.serving and not old.node.cordoned:
            return
        ready = [pod for pod in self._workload.pods.values() if pod.serving and pod is not old]
        fit = [pod for pod in ready if not pod.node.cordoned]
        if choice := fit or (ready if not (old and old.serving) else []):
            if old:
                self._cluster.relabel(old, dict.fromkeys(PRIMARY))
            self._cluster.relabel(choice[0], PRIMARY)


class RestartOnEviction:
    """Takes an attempt to evict a pod as a request to restart it, and heeds nothing else."""

    def __init__(self, cluster, workload, react_seconds=3):
        self._cluster, self._workload, self._react_seconds = cluster, workload, react_seconds
        cluster.budgets[workload.name] = Budget(workload.name, workload, max_unavailable=0)
        cluster.on_eviction = self._note

    def _note(self, pod):
        if pod.workload is self._workload:
            self._cluster.agenda.once_after(
                self._react_seconds, self._cluster.controllers.stop, pod
            )
