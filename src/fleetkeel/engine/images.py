"""Images that a launch template names by a parameter, and so can change with no new version."""

import math
from collections.abc import Mapping
from functools import partial

from fleetkeel.aws import images
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import templates
from fleetkeel.core.model.group import Group

Template = tuple[str, str]
"""An ID and a version number."""


def behind_parameters(aws: Region, group: Group, aliases: Mapping[str, str]) -> dict[Template, str]:
    """The image that an instance would get now, for each of the group's templates that has one."""
    found = {}
    for template in sorted(set().union(*templates.wanted(group, aliases).values())):
        # A version never changes, so it is read once.
        read = partial(images.parameter_of, aws, *template)
        name = aws.shared_reads.get(("image", template), read, lambda: None, max_age=math.inf)
        if name and (image := images.resolve(aws, name)):
            found[template] = image
    return found


def on_another(
    aws: Region, group: Group, wanted: Mapping[Template, str], known: dict[str, str]
) -> set[str]:
    """The instances of those templates that run another image. It adds to `known`, by instance."""
    due = {
        each.id: image
        for each in group.staying
        if (image := wanted.get((each.template_id, each.template_version)))
    }
    known |= images.of_instances(aws, sorted(due.keys() - known.keys()))
    return {each for each, image in due.items() if known.get(each, image) != image}
