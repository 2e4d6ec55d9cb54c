"""A local AWS on loopback: our own Auto Scaling, with moto behind it for other services."""

from fleetkeel.sandbox.actors.autoscaler import Autoscaler
from fleetkeel.sandbox.actors.hook_responder import HookResponder
from fleetkeel.sandbox.actors.load_balancer_controller import LoadBalancerController
from fleetkeel.sandbox.actors.pod_target_controller import PodTargetController
from fleetkeel.sandbox.cluster.karpenter import Karpenter
from fleetkeel.sandbox.cluster.kubelets import Kubelets
from fleetkeel.sandbox.cluster.manifests import NodeShape
from fleetkeel.sandbox.facade import Sandbox
from fleetkeel.sandbox.protocol.calls import Call
from fleetkeel.sandbox.world.clocks import FastClock, SteppedClock
from fleetkeel.sandbox.world.events import InstanceEvent, TargetEvent
from fleetkeel.sandbox.world.switches import SWITCHES

__all__ = [
    "SWITCHES",
    "Autoscaler",
    "Call",
    "FastClock",
    "HookResponder",
    "InstanceEvent",
    "Karpenter",
    "Kubelets",
    "LoadBalancerController",
    "NodeShape",
    "PodTargetController",
    "Sandbox",
    "SteppedClock",
    "TargetEvent",
]
