"""A pod's life: its controller creates it, the scheduler binds it, and a kubelet runs it."""

import itertools

from devtools.modelled_cluster import scheduler
from devtools.modelled_cluster.workloads import Pod

RETRY_SECONDS = 10


def _free_slot(workload):
    return next(slot for slot in itertools.count() if slot not in workload.slots)


class Controllers:
    """Each reacts a moment late, so just after an eviction there is no replacement to be seen."""

    def __init__(self, cluster):
        self._cluster, self._agenda, self._record = cluster, cluster.agenda, cluster.record
        self._now = cluster.now
        self._numbers = itertools.count(1)
        self.unbound = {}

    def reconcile_soon(self, workload):
        self._agenda.once_after(self._cluster.react_seconds, self.reconcile, workload)

    def schedule_soon(self):
        if self.unbound:
            self._agenda.once_after(self._cluster.react_seconds, self._schedule)

    def reconcile(self, workload):
        if workload.kind == "DaemonSet":
            for node in self._cluster.nodes.values():
                if node.name not in workload.slots and not scheduler.mismatch(workload, node):
                    self._bind(self._create(workload, node.name), node)
            return
        if workload.kind == "ReplicaSet":
            self._claim_pods(workload)
        missing = 0 if workload.has_failed else max(workload.replicas - len(workload.slots), 0)
        if missing and self._cluster.admission(workload):
            workload.refused_at = self._now()
            self._agenda.once_after(RETRY_SECONDS, self.reconcile, workload)
            return
        for _ in range(missing):
            self._create(workload, _free_slot(workload))
        self.schedule_soon()

    def _claim_pods(self, workload):
        """A ReplicaSet lets go of a pod that lacks its label, and adopts one that has it."""
        for pod in list(workload.pods.values()):
            matches = pod.labels.get("pod-template-hash") == workload.hash
            if pod.deleted_at is not None or matches == pod.has_owner:
                continue
            if pod.has_owner:
                del workload.slots[pod.slot]
            elif workload.is_deleted:
                continue
            else:
                workload.slots[slot := _free_slot(workload)] = pod
                pod.slot = slot
            pod.update(self._now(), has_owner=matches)
        for pod in self._surplus(workload):
            self.stop(pod)

    def _surplus(self, workload):
        if workload.kind == "StatefulSet":
            return [pod for slot, pod in workload.slots.items() if slot >= workload.replicas]
        # A ReplicaSet gives up first the pods that have got least far.
        pods = sorted(workload.slots.values(), key=lambda pod: (not pod.ready, not pod.node))
        return pods[workload.replicas :]

    def scale(self, workload, replicas):
        workload.replicas = replicas
        for pod in self._surplus(workload):
            self.stop(pod)
        self._record.forget_surplus(workload)
        self.reconcile_soon(workload)

    def stop(self, pod, evicted=False):
        if pod.deleted_at is not None:
            return
        workload = pod.workload
        pod.update(self._now(), deleted_at=self._now(), evicted=evicted)
        self._record.note_loss(workload)
        if workload.kind == "Job" and not (
            pod.finished or (evicted and workload.ignores_disruptions)
        ):
            workload.has_failed = True
        if workload.kind in ("ReplicaSet", "CloneSet", "Job"):
            self._vacate(pod)
        if workload.spread_over_nodes:
            self.schedule_soon()
        if pod.node and not pod.finished:
            self._agenda.after(workload.stop_seconds, self.remove, pod)
        else:
            self.remove(pod)
        self._cluster.announce(pod)

    def remove(self, pod):
        if pod.gone:
            return
        pod.gone = True
        del pod.workload.pods[pod.name]
        self._cluster.watches.note_pod(pod)
        self.unbound.pop(pod.uid, None)
        if pod.node:
            del pod.node.pods[pod.uid]
            if not pod.finished:
                pod.node.reserve(pod.workload, -1)
        self._record.note_loss(pod.workload)
        self._vacate(pod)
        if pod.workload.manifest:
            del self._cluster.workloads[pod.name]
        self.schedule_soon()
        self._cluster.announce(pod)

    def start(self, pod):
        """Spends half its start creating the container, and half waiting for its probe."""
        self._agenda.after(pod.workload.start_seconds / 2, self._run, pod)

    def _vacate(self, pod):
        workload = pod.workload
        if workload.slots.get(pod.slot) is pod and not pod.finished and workload.kind != "Pod":
            del workload.slots[pod.slot]
            self.reconcile_soon(workload)

    def _create(self, workload, slot):
        pod = Pod(workload, slot, next(self._numbers), self._now(), self._cluster.watches.note_pod)
        workload.slots[slot] = workload.pods[pod.name] = self.unbound[pod.uid] = pod
        return pod

    def _schedule(self):
        refused = {}
        for pod in list(self.unbound.values()):
            alike = (pod.workload, pod.workload.zones.get(pod.slot))
            if alike not in refused:
                node, reason = scheduler.place(pod, list(self._cluster.nodes.values()))
                if node:
                    self._bind(pod, node)
                    continue
                refused[alike] = reason
            if pod.unschedulable != refused[alike]:
                pod.update(self._now(), unschedulable=refused[alike])

    def _bind(self, pod, node):
        del self.unbound[pod.uid]
        pod.update(self._now(), node=node, unschedulable=None, waiting="ContainerCreating")
        node.pods[pod.uid] = pod
        node.reserve(pod.workload, 1)
        if pod.workload.zonal_volumes:
            pod.workload.zones[pod.slot] = node.zone
        if pod.workload.spread_over_nodes:
            self.schedule_soon()
        self.start(pod)

    def _run(self, pod):
        if pod.gone or pod.deleted_at is not None or not pod.node.spec.runs_pods:
            return
        failure = pod.workload.failure or pod.node.spec.failures.get(pod.workload.name)
        phase = "Pending" if failure == "ImagePullBackOff" else "Running"
        pod.update(self._now(), phase=phase, waiting=failure)
        if not failure:
            self._agenda.after(pod.workload.start_seconds / 2, self._pass_probe, pod)

    def _pass_probe(self, pod):
        if pod.gone or pod.deleted_at is not None or pod.finished:
            return
        pod.update(self._now(), ready=True)
        self._record.note_recovery(pod.workload)
        if pod.workload.run_seconds is not None:
            self._agenda.after(pod.workload.run_seconds, self._finish, pod)
        self._cluster.announce(pod)

    def _finish(self, pod):
        if pod.serving:
            pod.update(self._now(), ready=False, phase="Succeeded")
            pod.node.reserve(pod.workload, -1)
            self.schedule_soon()
            self._cluster.announce(pod)
