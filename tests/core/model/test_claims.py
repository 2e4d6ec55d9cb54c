"""The text in the cluster's Lease, which is a stored format."""

import json
from uuid import UUID

import pytest

from fleetkeel.core.model import claims
from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.claims import MOST_DEBTS, MOST_PODS, Claim, Claims, Debt
from fleetkeel.core.model.cluster import Workload
from fleetkeel.core.problems import Refusal

# Never edit a sample: every later release must read it. A new format gets a new one.
FORMAT_1 = (
    '{"v":1,"moves":{'
    '"blue":{"renewed_at":1800000030.5,"going":["i-0a","i-0b"],"batch":["i-0a"],'
    '"is_replaced":true,"is_gradual":false,"local":{"5d41402abc":["7d793037a0","9e107d9d37"]}},'
    '"red":{"renewed_at":1800000020.0,"going":[],"batch":[],'
    '"is_replaced":false,"is_gradual":true,"local":{}}},'
    '"debts":['
    '["data","StatefulSet","db",3,3,1800000001.0,["red"],{},{}],'
    '["shop","Deployment","web",8,7,1800000000.25,["blue","red"],{"uid-1":1800000029.0},'
    '{"5d41402abc":7}]]}'
)
IN_THE_SAMPLE = Claims(
    moves={
        "blue": Claim(
            renewed_at=1800000030.5,
            going=frozenset({"i-0a", "i-0b"}),
            batch=frozenset({"i-0a"}),
            is_replaced=True,
            local={"5d41402abc": ("7d793037a0", "9e107d9d37")},
        ),
        "red": Claim(renewed_at=1800000020, is_gradual=True),
    },
    debts={
        Workload("shop", "Deployment", "web"): Debt(
            Baseline(replicas=8, ready=7, at=1800000000.25),
            groups=("blue", "red"),
            pods={"uid-1": 1800000029},
            targets={"5d41402abc": 7},
        ),
        Workload("data", "StatefulSet", "db"): Debt(
            Baseline(replicas=3, ready=3, at=1800000001), groups=("red",)
        ),
    },
)


def test_format_1_is_read_whole():
    found = claims.decode(FORMAT_1, version="42")
    assert (found, found.version) == (IN_THE_SAMPLE, "42")


def test_what_is_written_as_format_1_is_what_the_sample_holds():
    assert json.loads(claims.encode(IN_THE_SAMPLE)) == json.loads(FORMAT_1)


@pytest.mark.parametrize("written", [Claims(), IN_THE_SAMPLE])
def test_what_is_written_is_read_back(written):
    assert claims.decode(claims.encode(written), version="1") == written


def test_a_lease_with_no_text_holds_no_claims_and_keeps_its_version():
    found = claims.decode("", version="7")
    assert (found, found.version) == (Claims(), "7")


def refusal_of(text):
    with pytest.raises(Refusal) as raised:
        claims.decode(text, version="1")
    return str(raised.value)


def test_a_newer_format_is_refused_whatever_it_holds():
    assert refusal_of('{"v":2,"something":"else"}') == (
        "Lease is from a newer release: The Lease kube-system/fleetkeel has format 2, and this "
        "release reads up to 1. Upgrade Fleetkeel."
    )


DAMAGED = {
    "cut short": FORMAT_1[:-10],
    "not an object": "[]",
    "nested without end": "[" * 100_000,
    "no format": FORMAT_1.replace('"v":1,', ""),
    "a format that is no number": FORMAT_1.replace('"v":1', '"v":"1"'),
    "no debts": '{"v":1,"moves":{}}',
    "a list of moves": '{"v":1,"moves":[],"debts":[]}',
    "a claim with no batch": FORMAT_1.replace('"batch":["i-0a"],', ""),
    "one ID for a list": FORMAT_1.replace('"batch":["i-0a"]', '"batch":"i-0a"'),
    "a time that is no number": FORMAT_1.replace("1800000030.5", '"soon"'),
    "a count without end": FORMAT_1.replace('"db",3,3,', '"db",1e999,3,'),
    "a short debt": FORMAT_1.replace('"db",3,3,', '"db",3,'),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_lease_is_refused_with_the_remedy(damage):
    assert refusal_of(DAMAGED[damage]) == (
        "Lease is damaged: The Lease kube-system/fleetkeel was edited. When no move is running, "
        "remove it with kubectl delete lease fleetkeel --namespace kube-system, and run this again."
    )


def fullest_lease(name_length, groups_per_debt, batch_percent):
    """Ten moves of 500 nodes each, with as many debts and claimed pods as the gate admits."""
    now = 1800000000.1234567
    groups = [f"production-workers-{number}" for number in range(10)]
    moves = {}
    for index, group in enumerate(groups):
        ids = [f"i-{500 * index + number:017x}" for number in range(500)]
        moves[group] = Claim(now, frozenset(ids), frozenset(ids[: 5 * batch_percent]))
    debts = {}
    for index in range(MOST_DEBTS):
        workload = Workload("n" * name_length, "Deployment", f"{index:0{name_length}}")
        pods = {str(UUID(int=number)): now for number in range(index, MOST_PODS, MOST_DEBTS)}
        debts[workload] = Debt(Baseline(100, 100, now), tuple(groups[:groups_per_debt]), pods)
    return Claims(moves, debts)


@pytest.mark.parametrize(
    ("name_length", "groups_per_debt", "batch_percent"), [(20, 3, 10), (40, 1, 10), (20, 1, 25)]
)
def test_the_stated_limits_fit_in_one_lease(name_length, groups_per_debt, batch_percent):
    lease = fullest_lease(name_length, groups_per_debt, batch_percent)
    assert len(claims.encode(lease).encode()) < 256 * 1024
