"""What the sandbox itself costs, in CPU seconds, so that other benchmarks can be read."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fleetkeel.sandbox import Sandbox, SteppedClock

BOOT = (30, 40)


@contextmanager
def timed(label: str, repeats: int = 1) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{label:<50} {(time.process_time() - start) / repeats * 1000:>10.2f} ms")


def fill(sandbox: Sandbox, clock: SteppedClock, groups: int, size: int) -> None:
    for number in range(groups):
        sandbox.call(
            "CreateAutoScalingGroup",
            AutoScalingGroupName=f"group-{number}",
            MinSize=0,
            MaxSize=size,
            DesiredCapacity=size,
            LaunchTemplate={"LaunchTemplateId": sandbox.launch_template()},
            VPCZoneIdentifier=",".join(sandbox.subnets()),
        )
    clock.advance(BOOT[1])


def main() -> None:
    Sandbox().target_group()  # imports moto
    with timed("Make a sandbox", 1000):
        for seed in range(1000):
            Sandbox(SteppedClock(), BOOT, seed)
    with timed("Make one with a group of 3 in service", 100):
        for seed in range(100):
            clock = SteppedClock()
            fill(Sandbox(clock, BOOT, seed), clock, 1, 3)

    clock = SteppedClock()
    sandbox = Sandbox(clock, BOOT)
    with timed("Boot a group of 2,000"):
        fill(sandbox, clock, 1, 2000)
    client = sandbox.client("autoscaling")
    with timed("Describe it, with botocore's parsing", 5):
        for _ in range(5):
            client.describe_auto_scaling_groups()
    with timed("Refresh it"):
        client.start_instance_refresh(AutoScalingGroupName="group-0")
        clock.advance(3600)
    with timed("Terminate its instances one by one"):
        for each in client.describe_auto_scaling_groups()["AutoScalingGroups"][0]["Instances"]:
            sandbox.call(
                "TerminateInstanceInAutoScalingGroup",
                InstanceId=each["InstanceId"],
                ShouldDecrementDesiredCapacity=True,
            )

    clock = SteppedClock()
    with timed("Boot 500 groups of 200"):
        fill(Sandbox(clock, BOOT), clock, 500, 200)


if __name__ == "__main__":
    main()
