"""What an ordinary cluster runs, on a real control plane, and a watch that judges a move by it."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from devtools.pods import wait_until
from fleetkeel.sandbox import Kubelets, PodTargetController, Sandbox
from fleetkeel.sandbox.cluster.api import Client, Watch
from fleetkeel.sandbox.cluster.manifests import is_ready

_CORE = "/api/v1/namespaces/default"
_APPS = "/apis/apps/v1/namespaces/default"
_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
_ZONE = "topology.kubernetes.io/zone"
_PRIMARY = {"role": "primary"}

REPLICAS = {"login": 1, "billing": 1, "web": 3, "spread": 3, "zonal": 3, "postgres": 3}
FEWEST_READY = {name: max(1, replicas - 1) for name, replicas in REPLICAS.items()}
"""What each may be taken down to. Web's pods are the targets of a target group."""
POD_START_SECONDS = 1
REGISTRATION_SECONDS = 3


class MixedWorkloads:
    """Needs a node in each of three zones. Times are real seconds."""

    def __init__(self, sandbox: Sandbox, client: Client, kubelets: Kubelets) -> None:
        self._sandbox, self._client, self._kubelets = sandbox, client, kubelets
        self._ready: defaultdict[str, set[str]] = defaultdict(set)
        self._target_group = sandbox.target_group("web-pods", target_type="ip")
        self._since = 0.0
        self.fewest_ready: dict[str, int] = {}
        self.stopped_primaries: set[str] = set()
        self.has_disowned_a_pod = threading.Event()

    @contextmanager
    def running(self, job_seconds: float, clock_speed: float) -> Iterator[None]:
        self._kubelets.finishes = lambda pod: job_seconds if _app(pod) == "report" else None
        with ExitStack() as stack:
            stack.callback(Watch(self._client, f"{_CORE}/pods", self._see).stop)
            stack.enter_context(self._operator())
            controller = PodTargetController(
                self._sandbox,
                self._target_group,
                lambda: self._kubelets.endpoints(app="web"),
                delay=REGISTRATION_SECONDS * clock_speed,
                scan_seconds=clock_speed / 4,
            )
            stack.callback(controller.stop)
            self._deploy()
            wait_until(lambda: self.ready() == REPLICAS, "the pods to start")
            wait_until(lambda: self._healthy_targets() == REPLICAS["web"], "web's targets")
            self._start_job()
            self._kubelets.start_seconds = POD_START_SECONDS
            self.fewest_ready, self._since = dict(REPLICAS), self._sandbox.now()
            yield

    def ready(self) -> dict[str, int]:
        return {name: len(self._ready[name]) for name in REPLICAS}

    def fewest_healthy_targets(self) -> int:
        events = (e for e in self._sandbox.target_events if e.target_group == self._target_group)
        return min(each.healthy for each in events if each.time >= self._since)

    def job_outcome(self) -> str:
        status = self._client.call("GET", f"{_JOBS}/report")["status"]
        return next((each for each in ("failed", "succeeded") if status.get(each)), "running")

    def pods_without_an_owner(self) -> list[str]:
        found = (pod["metadata"] for pod in self._pods())
        return [each["name"] for each in found if not each.get("ownerReferences")]

    def _pods(self) -> list[dict]:
        return self._client.call("GET", f"{_CORE}/pods")["items"]

    def _healthy_targets(self) -> int:
        return len(self._sandbox.healthy_targets(self._target_group))

    def _see(self, kind: str, pod: dict) -> None:
        name, metadata = _app(pod), pod["metadata"]
        ready = self._ready[name]
        (ready.add if kind != "DELETED" and is_ready(pod) else ready.discard)(metadata["uid"])
        if name in self.fewest_ready:
            self.fewest_ready[name] = min(self.fewest_ready[name], len(ready))
        if name == "login" and not metadata.get("ownerReferences"):
            self.has_disowned_a_pod.set()
        if "deletionTimestamp" in metadata and _PRIMARY.items() <= metadata["labels"].items():
            self.stopped_primaries.add(metadata["name"])

    def _deploy(self) -> None:
        spread = {
            "maxSkew": 1,
            "topologyKey": _ZONE,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": _selector("spread"),
        }
        self._create(
            "daemonsets", "cni", _template("cni", priorityClassName="system-node-critical")
        )
        for name in ("login", "billing", "web"):
            self._create("deployments", name, _template(name))
        self._create(
            "deployments", "spread", _template("spread", topologySpreadConstraints=[spread])
        )
        self._create("statefulsets", "postgres", _template("postgres"))
        budget = {"selector": {"matchLabels": _PRIMARY}, "minAvailable": 1}
        self._client.call("POST", _BUDGETS, {"metadata": {"name": "primary"}, "spec": budget})

        nodes = self._client.call("GET", "/api/v1/nodes")["items"]
        for number, zone in enumerate(sorted({n["metadata"]["labels"][_ZONE] for n in nodes})):
            self._bind_volume(f"data-zonal-{number}", zone)
        claim = {"metadata": {"name": "data"}, "spec": _claim()}
        self._create("statefulsets", "zonal", _template("zonal"), volumeClaimTemplates=[claim])

    def _create(self, resource: str, name: str, template: dict, **more: object) -> None:
        spec = {"selector": _selector(name), "template": template, **more}
        spec |= {"replicas": REPLICAS[name]} if name in REPLICAS else {}
        self._client.call("POST", f"{_APPS}/{resource}", {"metadata": {"name": name}, "spec": spec})

    def _bind_volume(self, name: str, zone: str) -> None:
        """As the volume controller would have, which this control plane does not run."""
        in_zone = {"matchExpressions": [{"key": _ZONE, "operator": "In", "values": [zone]}]}
        volume = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": "default", "name": name},
            "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        }
        bound = {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        claim = {"metadata": bound, "spec": {**_claim(), "volumeName": name}}
        self._client.call(
            "POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume}
        )
        self._client.call("POST", f"{_CORE}/persistentvolumeclaims", claim)

    def _start_job(self) -> None:
        spec = {"backoffLimit": 0, "template": _template("report", restartPolicy="Never")}
        self._client.call("POST", _JOBS, {"metadata": {"name": "report"}, "spec": spec})
        wait_until(lambda: bool(self._ready["report"]), "the Job to start")

    @contextmanager
    def _operator(self) -> Iterator[None]:
        stopped = threading.Event()

        def run() -> None:
            while not stopped.wait(1):
                self._fail_over()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _fail_over(self) -> None:
        """Once the primary's node is cordoned, a ready pod on an open node gets its role."""
        nodes = self._client.call("GET", "/api/v1/nodes")["items"]
        closed = {node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")}
        pods = [pod for pod in self._pods() if _app(pod) == "postgres" and is_ready(pod)]
        primaries = [pod for pod in pods if "role" in pod["metadata"]["labels"]]
        fit = [pod for pod in pods if pod["spec"]["nodeName"] not in closed]
        if fit and not any(pod in fit for pod in primaries):
            for pod, role in [*((each, None) for each in primaries), (fit[0], "primary")]:
                patch = {"metadata": {"labels": {"role": role}}}
                self._client.call("PATCH", f"{_CORE}/pods/{pod['metadata']['name']}", patch, (404,))


def _app(pod: dict) -> str:
    return pod["metadata"]["labels"]["app"]


def _selector(name: str) -> dict:
    return {"matchLabels": {"app": name}}


def _template(name: str, **spec: object) -> dict:
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "500m"}}}
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **spec}}


def _claim() -> dict:
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
