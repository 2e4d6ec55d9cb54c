"""Which programs the suite runs: `CONFORMANCE_CLIS="terraform=1.5.7 tofu" make conformance`."""

import os

import pytest

from devtools import toolchain

OLDEST = {"terraform": "1.5.7", "tofu": "1.9.1"}


def _parameter(name, version):
    # A worker for each program, so that nothing is run twice to serve two workers.
    group = pytest.mark.xdist_group(name)
    return pytest.param((name, version), id=f"{name}-{version}", marks=group)


def selected():
    asked = (each.partition("=") for each in os.environ.get("CONFORMANCE_CLIS", "").split())
    pairs = [(name, version) for name, _, version in asked] or [(n, "") for n in toolchain.CLIS]
    return [_parameter(name, version or toolchain.PROGRAMS[name][1]) for name, version in pairs]


def oldest():
    return [_parameter(name, version) for name, version in OLDEST.items()]
