"""The story of a managed node group's replacement: first without Fleetkeel, and then with it."""

from dataclasses import replace

from devtools import managed_cluster
from devtools.demo.stage import CLOCK_SPEED, Stage
from devtools.managed_cluster import GROWN_TO
from devtools.mixed_workloads import FEWEST_READY
from devtools.pods import wait_until

NEW_TYPE = "m6i.large"
JOB_SECONDS = 45
_SETTING = (
    "A managed node group is configured at 3, and the autoscaler has taken it to 20. It runs the"
    "\nsame workloads as the ordinary cluster. One apply gives it a new instance type."
)


def without_fleetkeel(stage: Stage) -> None:
    stage.hook_responder.stop()  # EKS answers its own hook.
    with managed_cluster.grown(stage.sandbox, stage.workspace, is_adopted=False) as cluster:
        stage.say(_SETTING)
        cluster.configure(instance_type=NEW_TYPE)
        workloads = cluster.workloads
        with workloads.running(10 * JOB_SECONDS, CLOCK_SPEED):
            stage.workspace.apply()
            wait_until(lambda: workloads.job_outcome() != "running", "the Job to end")
        stage.observe("the fewest ready pods of web, of 3", workloads.fewest_ready["web"], 0)
        stage.observe("the fewest ready pods of login, of 1", workloads.fewest_ready["login"], 0)
        stage.observe("the Job", workloads.job_outcome(), "failed")


def with_fleetkeel(stage: Stage) -> None:
    stage.hook_responder.stop()
    with managed_cluster.grown(stage.sandbox, stage.workspace, is_adopted=True) as cluster:
        stage.say("The same, after `fleetkeel adopt --managed-node-groups`.")
        cluster.configure(instance_type=NEW_TYPE)
        workloads = cluster.workloads
        with workloads.running(JOB_SECONDS, CLOCK_SPEED):
            run = stage.workspace.apply()
        # hashicorp/aws's own diff of a replacement runs to a hundred lines.
        stage.show(replace(run, output=run.output[run.output.index("Plan:") :]))
        stage.expect(run, f"live size of {GROWN_TO}")
        types = cluster.instance_types()
        stage.observe("the types of the nodes", set(types), {NEW_TYPE})
        stage.observe(f"at least {GROWN_TO} of them run", len(types) >= GROWN_TO, True)
        stage.observe("the fewest ready pods of each", workloads.fewest_ready, FEWEST_READY)
        stage.observe("the fewest healthy targets, of 3", workloads.fewest_healthy_targets(), 2)
        stage.observe("the Job", workloads.job_outcome(), "succeeded")
        stage.expect_empty_plan()


STORIES = {
    "A managed node group is replaced, without Fleetkeel": without_fleetkeel,
    "A managed node group is replaced, with Fleetkeel": with_fleetkeel,
}
