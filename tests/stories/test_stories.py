import pytest

from devtools.demo import provider, stage


@pytest.mark.parametrize("story", provider.STORIES.values(), ids=lambda story: story.__name__)
def test_the_story_holds(story, cli, tmp_path):
    """Each story asserts what it observes in the group."""
    with stage.set_up(tmp_path, cli) as ready:
        story(ready)
