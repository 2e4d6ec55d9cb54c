import pytest

from devtools.demo import stage as staging


@pytest.fixture
def stage(cli, tmp_path):
    with staging.set_up(tmp_path, cli, say=lambda _: None) as ready:
        yield ready
