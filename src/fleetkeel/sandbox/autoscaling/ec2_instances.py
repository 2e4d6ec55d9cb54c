"""EC2's description of the instances that groups have launched, of which moto knows nothing."""

from datetime import UTC, datetime

from fleetkeel.sandbox.autoscaling.model import Region
from fleetkeel.sandbox.protocol.calls import Json
from fleetkeel.sandbox.protocol.query import xml
from fleetkeel.sandbox.world.events import STOPPED_STATES


def describe(region: Region, form: Json) -> str | None:
    """Their images, launch times and states. None unless the request asks for them by ID."""
    is_filtered = form.get("Filter.1.Name") == "instance-id"
    prefix = "Filter.1.Value." if is_filtered else "InstanceId."
    asked = (value for key, value in form.items() if key.startswith(prefix))
    if not (
        known := [each for each in asked if each in region.owners or each in region.terminated]
    ):
        return None
    reservations = [{"instancesSet": {"item": _description(region, each)}} for each in known]
    items = "".join(xml({"item": each}) for each in reservations)
    found = f"<reservationSet>{items}</reservationSet>"
    return f"<DescribeInstancesResponse>{found}</DescribeInstancesResponse>"


def _description(region: Region, instance_id: str) -> Json:
    if instance_id not in region.owners:
        return {"instanceId": instance_id, "instanceState": {"name": "terminated"}}
    instance = region.owners[instance_id].instances[instance_id]
    return {
        "instanceId": instance_id,
        "imageId": instance.blueprint.image or instance.blueprint.template_image,
        "launchTime": datetime.fromtimestamp(instance.launched, UTC).isoformat(),
        "instanceState": {"name": "stopped" if instance.state in STOPPED_STATES else "running"},
    }
