import pytest

from tests.sandbox.fleet import Fleet


@pytest.fixture
def fleet():
    return Fleet()
