import gc
import signal

import pytest
from hypothesis import settings

from devtools import toolchain

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=["terraform", pytest.param("tofu", marks=pytest.mark.slow)])
def cli(request):
    """The path of the real terraform, then of the real tofu."""
    return toolchain.program(request.param)


@pytest.fixture(autouse=True)
def _no_real_account(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
    monkeypatch.setenv("KUBECONFIG", "/dev/null")
    monkeypatch.delenv("AWS_PROFILE", raising=False)


def pytest_configure():
    # AWS's models make a large heap, and at the default each worker spends a tenth on walking it.
    gc.set_threshold(50_000)
    # A shell starts background jobs deaf to Ctrl-C, and the programs that we test would inherit it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
