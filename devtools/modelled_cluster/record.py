"""What happened to the workloads, kept apart from anything that the code under test believes."""

from collections import Counter, defaultdict


class Record:
    def __init__(self):
        self.fewest_ready = {}
        """By workload name, since it was added or the record was restarted."""
        self.removed = []
        """The pods that were evicted or deleted through the API, in order."""
        self.ended_with_node = []
        """The pods that a drain should have moved, and that were still on a node when it went."""
        self.evicted_by_eks = []
        """Those that were still on a managed node when it began to terminate, and left it then."""
        self.moves = Counter()
        """How often each replica, as (workload name, slot), was removed through the API."""
        self.displaced = defaultdict(list)
        """By workload name: the ready pods that were removed through the API and have not been made
        up for. Replicas are alike, so each one that becomes ready makes up for the earliest."""
        self.calls = Counter()
        """By verb and resource, such as "list pods"."""
        self.items_listed = 0
        self.events = []
        """The Events that were posted."""

    def restart(self, workloads):
        self.fewest_ready = {each.name: each.ready for each in workloads}
        self.removed, self.ended_with_node, self.events = [], [], []
        self.evicted_by_eks = []
        self.moves, self.calls, self.items_listed = Counter(), Counter(), 0

    def note_removal(self, pod):
        """Comes before the pod starts to stop."""
        self.removed.append(pod)
        self.moves[pod.workload.name, pod.slot] += 1
        is_spare = not pod.has_owner and pod.workload.ready > min(
            pod.workload.replicas, pod.ready_beside
        )
        if pod.serving and pod.workload.kind not in ("Pod", "DaemonSet") and not is_spare:
            self.displaced[pod.workload.name].append(pod)

    def note_loss(self, workload):
        ready = workload.ready
        self.fewest_ready[workload.name] = min(self.fewest_ready.get(workload.name, ready), ready)

    def note_recovery(self, workload):
        del self.displaced[workload.name][:1]

    def forget_surplus(self, workload):
        """Its owner may have scaled it down: no more replicas are displaced than it lacks."""
        displaced = self.displaced[workload.name]
        lacking = max(workload.replicas - workload.ready, 0)
        del displaced[: max(len(displaced) - lacking, 0)]
