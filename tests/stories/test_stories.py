import pytest

from devtools.demo import provider


@pytest.mark.parametrize("story", provider.STORIES.values(), ids=lambda story: story.__name__)
def test_the_story_holds(story, stage):
    """Each story asserts what it observes in the group."""
    story(stage)
