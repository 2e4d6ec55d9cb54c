"""The cluster as tests set it up, disturb it and look at it."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from devtools.modelled_cluster.agenda import Agenda
from devtools.modelled_cluster.api import FULL_ROLE, Api, call_as_a_controller
from devtools.modelled_cluster.budgets import Budget, admit_eviction
from devtools.modelled_cluster.controllers import Controllers
from devtools.modelled_cluster.formats import Failure, condition, merged
from devtools.modelled_cluster.nodes import Node, NodeSpec, Taint
from devtools.modelled_cluster.record import Record
from devtools.modelled_cluster.watches import Watches
from fleetkeel.sandbox import Karpenter

SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_STOPPED = ("Terminated", "Warmed:Terminated", "Warmed:Stopped", "Warmed:Hibernated")
_DEFAULT_NODE = NodeSpec()


class ModelledCluster:
    """An instance joins once it is in service, and takes its pods with it when it has stopped.

    `node_spec(event)` says what an instance will be like, or None if it never joins. By default
    that is `specs[group]`. `react_seconds` is the delay of each controller and of the scheduler.
    """

    def __init__(self, sandbox, node_spec=None, *, name="modelled", react_seconds=0.25):
        self.name, self.react_seconds = name, react_seconds
        self.clock, self.now = sandbox.clock, sandbox.clock.now
        self._sandbox, self.specs = sandbox, {}
        self.node_spec = node_spec or (lambda event: self.specs.get(event.group, _DEFAULT_NODE))
        self.nodes = {}
        """By instance ID."""
        self.nodes_by_name, self.workloads, self.budgets = {}, {}, {}
        self.leases = {}
        """By namespace and name."""
        self.namespaces = {"default", "fleetkeel"}
        """Those in which a pod can be created through the API."""
        self.node_pools = None
        """By name, once Karpenter is installed."""
        self.watches = Watches(self)
        self.role = set(FULL_ROLE)
        self.unreachable_until = -math.inf
        self.replies_to_lose = 0
        """So many of the next writes take effect, and then seem to have failed."""
        self.admission = lambda workload: None
        """Why a workload's controller may not create pods, if it may not."""
        self.on_eviction = lambda pod: None
        """Runs as an admission webhook does, before budgets are asked. It may raise a Failure."""
        self.before_call = lambda action: None
        """Runs before each request that reaches the server. The action is as in `role`."""
        self.after_write = lambda method, path: None
        """Runs once a write has taken effect and before its reply. It may raise, as a kill."""
        self.observers = []
        """Each is given a node or pod that has changed, in mid-change, so it may only look."""
        self.record = Record()
        self.agenda = Agenda(sandbox)
        self.controllers = Controllers(self)
        self._running = {}
        for event in {each.instance_id: each for each in sandbox.instance_events}.values():
            self._see_instance(event)
        sandbox.on_instance(self._see_instance)
        sandbox.on_drain(self._drain)

    def api(self):
        """A connection, which stands in for `fleetkeel.kube.client.Api`."""
        return Api(self)

    def install_karpenter(self, *node_pools, **options):
        """Its nodes are like `specs[""]`, but for their size, labels and taints."""
        self.node_pools = {each["metadata"]["name"]: each for each in node_pools}
        karpenter = Karpenter(self._sandbox, partial(call_as_a_controller, self), **options)
        of_groups = self.node_spec

        def node_spec(event):
            spec, shape = of_groups(event), karpenter.shapes.get(event.instance_id)
            if not (spec and shape):
                return spec
            taints = tuple(Taint(*re.split("[=:]", each)) for each in shape.taints)
            return replace(spec, cpu=shape.cpu, labels=shape.labels, taints=taints)

        self.node_spec = node_spec
        return karpenter

    def add(self, workload, *, settle=True, **budget):
        """`min_available` or `max_unavailable` gives it a budget of the same name."""
        self.workloads[workload.name] = workload
        if budget:
            self.budgets[workload.name] = Budget(workload.name, workload, **budget)
        with self.agenda.change():
            self.controllers.reconcile(workload)
        if settle:
            self.clock.sleep(2 * self.react_seconds + workload.start_seconds + 0.01)
        self.record.fewest_ready[workload.name] = workload.ready
        return workload

    def scale(self, name, replicas):
        with self.agenda.change():
            self.controllers.scale(self.workloads[name], replicas)

    def delete(self, name):
        """Deletes a workload's controller, its budget and its pods."""
        self.workloads[name].is_deleted = True
        self.budgets.pop(name, None)
        self.scale(name, 0)

    def repair(self, name):
        """Clears a workload's `failure`, and starts its stuck pods again."""
        workload = self.workloads[name]
        failure, workload.failure = workload.failure, None
        with self.agenda.change():
            for pod in workload.pods.values():
                if failure and pod.waiting == failure:
                    self.controllers.start(pod)

    def annotate(self, name, annotations):
        """Replaces the annotations of a workload's pods, present and future."""
        workload = self.workloads[name]
        workload.annotations = annotations
        vars(workload).pop("metadata", None)
        for pod in workload.pods.values():
            pod.update(self.now())

    def delete_pod(self, pod):
        """As its owner would, so it is not recorded as removed through the API."""
        with self.agenda.change():
            self.controllers.stop(pod)

    def relabel(self, pod, labels):
        """A merge patch of one pod's labels."""
        with self.agenda.change():
            pod.update(self.now(), labels=merged(pod.labels, labels))
            self.controllers.reconcile_soon(pod.workload)
            self.announce(pod)

    def endpoints(self, name):
        """For a `PodTargetController`."""
        return [pod.ip for pod in self.workloads[name].pods.values() if pod.serving]

    def fail_probe(self, pod):
        """The pod is unready from now on. A replacement would be well."""
        pod.update(self.now(), ready=False)
        self.record.note_loss(pod.workload)
        self.announce(pod)

    def patch_node(self, instance_id, patch):
        """A merge patch. It returns the node as stored."""
        node = self.nodes[instance_id]
        with self.agenda.change():
            document = _without_empty_parts(merged(node.json, patch))
            if document != node.json:
                self._store(node, document)
            return node.json

    def set_ready(self, instance_id, ready):
        conditions = [condition("Ready", ready, self.now())]
        self.patch_node(instance_id, {"status": {"conditions": conditions}})

    def interrupt(self, seconds):
        """The API server does not answer for so long. Pods and controllers carry on."""
        self.unreachable_until = self.now() + seconds

    def restart_record(self):
        self.record.restart(self.workloads.values())

    def pods(self):
        return [pod for each in self.workloads.values() for pod in each.pods.values()]

    def volumes(self):
        return [each.volume_json(slot) for each in self.workloads.values() for slot in each.zones]

    def hosts(self):
        """The groups that run pods which a drain would move. None stands for pods with no node."""
        return {pod.node and pod.node.group for pod in self.pods() if pod.movable}

    def pending(self):
        """For an `Autoscaler`: how many more nodes the unschedulable pods would fill."""
        waiting = [pod for pod in self.controllers.unbound.values() if pod.unschedulable]
        if not waiting:
            return 0
        cpu = max((node.spec.cpu for node in self.nodes.values()), default=_DEFAULT_NODE.cpu)
        return math.ceil(sum(pod.workload.millicores for pod in waiting) / (cpu * 1000))

    def removable(self, instance_id):
        """For an `Autoscaler`: whether the node is empty and may go."""
        node = self.nodes.get(instance_id)
        if not node or node.annotations.get(SCALE_DOWN_DISABLED) == "true":
            return False
        return not any(pod.movable for pod in node.pods.values())

    def announce(self, changed):
        for observer in self.observers:
            observer(changed)

    def _see_instance(self, event):
        with self.agenda.change():
            if event.new_state == "InService" and event.instance_id not in self._running:
                self._running[event.instance_id] = event
                if spec := self.node_spec(event):
                    self.agenda.after(spec.join_seconds, self._join, event, spec)
            elif event.new_state in _STOPPED:
                self._running.pop(event.instance_id, None)
                if node := self.nodes.pop(event.instance_id, None):
                    self._leave(node)

    def _drain(self, instance_id):
        """As EKS does to a managed node that is being terminated."""
        if not (node := self.nodes.get(instance_id)):
            return True
        self.patch_node(instance_id, {"spec": {"unschedulable": True}})
        pods = [pod for pod in node.pods.values() if pod.movable]
        for pod in (each for each in pods if each.deleted_at is None):
            with self.agenda.change(), suppress(Failure):
                admit_eviction(pod, [each for each in self.budgets.values() if each.covers(pod)])
                self.record.evicted_by_eks.append(pod)
                self.controllers.stop(pod, True)
        return not pods

    def _join(self, event, spec):
        if self._running.get(event.instance_id) is not event:
            return
        node = Node(event, spec, self.now())
        self.nodes[node.instance_id] = self.nodes_by_name[node.name] = node
        self._store(node, node.json)
        if spec.ready_seconds:
            self.agenda.after(spec.ready_seconds, self._become_ready, node)

    def _become_ready(self, node):
        if self.nodes.get(node.instance_id) is node:
            self.set_ready(node.instance_id, True)

    def _leave(self, node):
        del self.nodes_by_name[node.name]
        self.watches.note_node(node, is_gone=True)
        for pod in list(node.pods.values()):
            if pod.movable:
                self.record.ended_with_node.append(pod)
            self.controllers.remove(pod)
        self.controllers.schedule_soon()
        self.announce(node)

    def _store(self, node, document):
        version = self.watches.next_version()
        node.store(merged(document, {"metadata": {"resourceVersion": version}}))
        self.watches.note_node(node)
        if set(node.due_taints()) != set(node.taints):
            self.agenda.once_after(self.react_seconds, self._derive_taints, node)
        for workload in self.workloads.values():
            if workload.kind == "DaemonSet" and node.name not in workload.slots:
                self.controllers.reconcile_soon(workload)
        self.controllers.schedule_soon()
        self.announce(node)

    def _derive_taints(self, node):
        """A write of its own, so a cordon's reply holds a version that is soon out of date."""
        if self.nodes.get(node.instance_id) is node:
            taints = [each.json() for each in node.due_taints()]
            self.patch_node(node.instance_id, {"spec": {"taints": taints}})


def _without_empty_parts(document):
    """The API server omits what is empty or false."""
    parts = {part: document[part].items() for part in ("metadata", "spec")}
    return document | {part: {k: v for k, v in items if v} for part, items in parts.items()}
