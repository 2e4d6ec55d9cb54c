"""What stands between the mirror and a socket: the stream of events, the clocks and the threads."""

import json
import queue
import threading

import pytest

from fleetkeel.core.model.cluster import Unreachable
from fleetkeel.core.problems import Refusal
from fleetkeel.kube.calls import CaughtUp
from fleetkeel.kube.client import WATCH_SECONDS, Api
from fleetkeel.kube.clocks import Clocks
from fleetkeel.kube.pump import IDLE_SECONDS, Pump
from tests.kube.servers import ApiServer, encoded

ADDED = {"type": "ADDED", "object": {"metadata": {"resourceVersion": "8"}}}
BOOKMARK = {**ADDED, "type": "BOOKMARK"}
LINE = json.dumps(ADDED) + "\n"


@pytest.fixture
def time():
    return [100.0]


@pytest.fixture
def watch(tmp_path, time, monkeypatch):
    """The events of a watch whose reply takes so many seconds."""
    monkeypatch.setenv("no_proxy", "*")
    with ApiServer(tmp_path) as server:
        authority = encoded(server.authority.certificate)
        api = Api.from_token("prod", server.url, authority, lambda: "token", lambda: time[0])

        def watch(body, status=200, seconds=0):
            def answer(_):
                time[0] += seconds
                return status, body

            server.answer = answer
            return list(api.watch("/api/v1/pods", "7"))

        watch.requests = server.requests
        yield watch


def test_events_are_lines_whatever_the_chunks_and_the_connection_is_used_again(watch):
    assert watch([LINE[:9], LINE[9:] + LINE + LINE[:1], LINE[1:]]) == [ADDED] * 3
    assert watch([]) == []
    first, second = watch.requests
    assert "resourceVersion=7" in first.path
    assert first.port == second.port


@pytest.mark.parametrize(
    ("chunks", "seconds", "expected"),
    [
        ([LINE], WATCH_SECONDS, [ADDED, CaughtUp(100)]),
        ([LINE], 60, [ADDED, CaughtUp(100)]),
        ([LINE], 1, [ADDED]),
        ([LINE * 1000], WATCH_SECONDS, [ADDED] * 1000),
        ([json.dumps(BOOKMARK) + "\n"], 1, [BOOKMARK, CaughtUp(100)]),
    ],
)
def test_a_bookmark_or_a_full_quiet_watch_vouches_for_its_start(watch, chunks, seconds, expected):
    assert watch(chunks, seconds=seconds) == expected


@pytest.mark.parametrize(
    ("body", "status"),
    [([LINE, None], 200), ([LINE[:20]], 200), (["<html>\n"], 200), ({}, 410), ({}, 503)],
)
def test_a_broken_or_expired_watch_is_a_failure_that_may_pass(watch, body, status):
    with pytest.raises(Unreachable):
        watch(body, status, WATCH_SECONDS)


@pytest.mark.parametrize("status", [401, 403])
def test_a_watch_that_is_not_allowed_will_not_pass(watch, status):
    with pytest.raises(Refusal, match="prod said: no") as caught:
        watch({"message": "no"}, status)
    assert not isinstance(caught.value, Unreachable)


@pytest.mark.parametrize("manager", ["kubelet", "a]b", 'a"]},"b', '"managedFields":[', "]\\"])
def test_skipping_managed_fields_leaves_the_rest_whatever_their_strings_hold(watch, manager):
    metadata = {"managedFields": [{"manager": manager}], "annotations": {"a": manager}}
    event = {"type": "ADDED", "object": {"metadata": metadata, "spec": {"args": [manager]}}}
    (read,) = watch([json.dumps(event, separators=(",", ":")) + "\n"])
    assert read["object"]["metadata"]["annotations"] == {"a": manager}
    assert read["object"]["spec"] == {"args": [manager]}


def test_local_time_goes_on_when_the_machines_clock_is_set_back(time):
    clocks, read = Clocks(lambda: time[0]), []
    for time[0] in (100, 105, 20, 23):
        read.append(clocks.local())
    assert read == [100, 105, 105, 108]


def test_server_time_follows_its_dates_and_never_goes_back(time):
    clocks, read = Clocks(lambda: time[0]), []
    for time[0], date in [(100, 500), (100.5, 500), (100.75, 501), (110, 505), (111, 506)]:
        clocks.note_date(date)
        read.append(clocks.server())
    assert read == [500, 500.5, 501, 505, 506]
    clocks.note_date(400)
    assert clocks.server() == 506


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_pumps_thread_ends_when_it_is_stopped_or_no_one_looks(time, is_closed):
    steps, proceed = queue.Queue(), threading.Semaphore(0)

    def step():
        steps.put(threading.current_thread())
        proceed.acquire()
        return 0

    pump = Pump([step], lambda: time[0])
    thread = steps.get(timeout=60)
    for _ in range(2):
        time[0] += IDLE_SECONDS - 1
        assert pump.keep_going()
        proceed.release()
        assert steps.get(timeout=60) is thread
    if is_closed:
        pump.stop()
    else:
        time[0] += IDLE_SECONDS + 1
    proceed.release()
    thread.join(60)
    assert (thread.daemon, thread.is_alive(), pump.keep_going()) == (True, False, False)
