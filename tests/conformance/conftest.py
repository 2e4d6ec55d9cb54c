import pytest

from devtools import toolchain
from devtools.conformance import journey
from tests.conformance.clis import selected


@pytest.fixture(scope="session", params=selected())
def cli(request):
    return toolchain.program(*request.param)


@pytest.fixture(scope="session")
def theirs(cli, tmp_path_factory):
    return journey.with_hashicorp(tmp_path_factory.mktemp("theirs"), cli)


@pytest.fixture(scope="session")
def ours(cli, tmp_path_factory):
    return journey.with_fleetkeel(tmp_path_factory.mktemp("ours"), cli)
