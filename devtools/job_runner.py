"""Runs the pods of a Job as local processes, as a kubelet would run their container."""

import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from devtools.control_plane import ControlPlane


@dataclass
class PodRun:
    node: str
    code: int
    output: str
    outlived_its_node: bool


class JobRunner:
    """Each process gets its pod's arguments, variables and service account, and `environment`."""

    def __init__(
        self, plane: ControlPlane, namespace: str, home: Path, environment: Mapping[str, str]
    ) -> None:
        self._plane, self._home, self._environment = plane, home, environment
        self._core = f"/api/v1/namespaces/{namespace}"
        self._jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"

    def until_done(self, job: str, seconds: float) -> tuple[str, list[PodRun]]:
        """Returns the Job's final condition, Complete or Failed, and what each pod did."""
        deadline, runs, seen = time.monotonic() + seconds, [], set()
        while time.monotonic() < deadline:
            for each in self._get(f"{self._jobs}/{job}")["status"].get("conditions", ()):
                if each["type"] in ("Complete", "Failed"):
                    return each["type"], runs
            for pod in self._get(f"{self._core}/pods?labelSelector=job-name%3D{job}")["items"]:
                if pod["status"]["phase"] == "Running" and pod["metadata"]["uid"] not in seen:
                    seen.add(pod["metadata"]["uid"])
                    runs.append(self._run(pod, deadline))
            time.sleep(0.2)
        raise TimeoutError(f"The Job did not end: {runs}")

    def _get(self, path: str) -> dict:
        return self._plane.client.call("GET", path, None, (404,))

    def _run(self, pod: dict, deadline: float) -> PodRun:
        name, node = pod["metadata"]["name"], pod["spec"]["nodeName"]
        path, log = f"{self._core}/pods/{name}", self._home / f"{name}.log"
        command = [sys.executable, "-m", "fleetkeel", *pod["spec"]["containers"][0]["args"]]
        is_told_to_stop = outlived_its_node = False
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, env=self._variables(pod), stdout=output, stderr=output, cwd=self._home
            ) as process,
        ):
            while process.poll() is None:
                time.sleep(0.2)
                outlived_its_node |= self._get(f"/api/v1/nodes/{node}")["kind"] != "Node"
                if outlived_its_node or time.monotonic() > deadline:
                    process.kill()
                elif "deletionTimestamp" in self._get(path)["metadata"] and not is_told_to_stop:
                    is_told_to_stop = True
                    process.terminate()
        status = {"status": {"phase": "Failed" if process.returncode else "Succeeded"}}
        self._plane.client.call("PATCH", f"{path}/status", status, (404,))
        return PodRun(node, process.returncode, log.read_text(), outlived_its_node)

    def _variables(self, pod: dict) -> dict[str, str]:
        account = f"{self._core}/serviceaccounts/{pod['spec']['serviceAccountName']}"
        issued = self._plane.client.call("POST", f"{account}/token", {"spec": {}})
        (self._home / "token").write_text(issued["status"]["token"])
        (self._home / "ca.crt").write_bytes(self._plane.authority.read_bytes())
        server = urlsplit(self._plane.url)
        declared = {
            each["name"]: each.get("value") or _field(pod, each["valueFrom"]["fieldRef"])
            for each in pod["spec"]["containers"][0]["env"]
        }
        return {
            **self._environment,
            "HOME": str(self._home),
            "KUBERNETES_SERVICE_HOST": str(server.hostname),
            "KUBERNETES_SERVICE_PORT": str(server.port),
            "FLEETKEEL_SERVICE_ACCOUNT_DIR": str(self._home),
            **declared,
        }


def _field(pod: dict, reference: dict) -> str:
    section, name = reference["fieldPath"].split(".")
    return pod[section][name]
