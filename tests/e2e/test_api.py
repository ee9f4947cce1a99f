"""Lists, windows, groups and errors."""

import subprocess
import time

import pytest
from harness import wait_for


@pytest.mark.parametrize(
    "method, path, status, code",
    [
        ("GET", "/v2/status", 404, "not_found"),
        ("GET", "/v1/processes/abc", 404, "not_found"),
        ("GET", "/v1/processes/99999999999999999999999", 404, "no_such_process"),
        ("GET", "/v1/processes/4294967297", 404, "no_such_process"),
        ("POST", "/v1/status", 405, "method_not_allowed"),
        ("GET", "/v1/processes?limit=10001", 400, "bad_request"),
        ("GET", "/v1/processes?limit=-1", 400, "bad_request"),
        ("GET", "/v1/processes?sort=size", 400, "bad_request"),
        ("GET", "/v1/processes?window=2h", 400, "bad_request"),
        ("GET", "/v1/processes?window=", 400, "bad_request"),
        ("GET", "/v1/processes?colour=%ff", 400, "bad_request"),
        ("GET", "/v1/processes?uid=1&uid=2", 400, "bad_request"),
    ],
)
def test_a_bad_request_names_its_fault(shared_daemon, method, path, status, code):
    reply = shared_daemon.request(method, path)
    assert (reply[0], reply[1]["error"]["code"]) == (status, code)
    assert reply[1]["error"]["message"]


def test_status_adds_up(puppet, daemon):
    puppet.run("native")
    status = daemon.get("/v1/status")
    assert status["source_reason"] and status["frequency_hz"] == 999
    assert status["samples"] == status["user_samples"] + status["kernel_samples"] > 0
    assert all(cap["used"] <= cap["limit"] for cap in status["caps"].values())
    if status["source"] == "software":
        assert sum(status["software"]["ends"].values()) == status["software"]["windows"] > 0


@pytest.fixture
def five_runs(daemon, build, scratch):
    """Five exited processes with a name that is theirs alone."""
    program = build("puppet.c", name=scratch.name[-12:])
    for ms in range(20, 120, 20):
        subprocess.run([program, str(ms)], check=True)

    def all_exited():
        rows = daemon.get("/v1/processes", comm=program.name)["processes"]
        return sum(row["exited"] for row in rows) == 5

    wait_for(all_exited)
    return program.name


def test_a_list_is_filtered_sorted_and_cut(daemon, five_runs):
    whole = daemon.get("/v1/processes", comm=five_runs)
    times = [row["cpu_ns"] for row in whole["processes"]]
    assert times == sorted(times, reverse=True) and not whole["truncated"]
    assert whole["total"]["total"] == sum(row["branches"]["total"] for row in whole["processes"])

    cut = daemon.get("/v1/processes", comm=five_runs, limit=2, sort="pid", uid=0)
    assert (cut["matched"], cut["truncated"], cut["total"]) == (5, True, whole["total"])
    assert [row["pid"] for row in cut["processes"]] == sorted(
        row["pid"] for row in whole["processes"]
    )[:2]
    assert daemon.get("/v1/processes", comm=five_runs, uid=61999)["matched"] == 0
    assert daemon.get("/v1/processes", comm=five_runs, cgroup="/no/such")["matched"] == 0


def test_short_runs_read_as_one_group(daemon, five_runs):
    total = daemon.get("/v1/processes", comm=five_runs)["total"]
    for by, name in (("comm", five_runs), ("uid", "0")):
        (group,) = daemon.get("/v1/groups", by=by, comm=five_runs)["groups"]
        assert (group["name"], group["processes"], group["branches"]) == (name, 5, total)


def test_a_window_forgets_and_history_adds_up(puppet, daemon):
    puppet.run("native")
    time.sleep(1.1)
    puppet.run("native")
    puppet.exit()
    total = puppet.get("")
    assert puppet.get("", window="1h")["branches"] == total["branches"]

    history = puppet.get("/history", window="1m")
    busy = [point for point in history["points"] if point["samples"]]
    assert history["step_ms"] == 1000 and len(busy) >= 2
    sampled = [point for point in history["points"] if point["branches"]]
    assert sum(point["branches"]["total"] for point in sampled) == total["branches"]["total"]

    wait_for(lambda: puppet.get("", window="1s")["cpu_ns"] == 0, "the window to pass")
    listed = daemon.get("/v1/processes", window="1s", limit=10000)["processes"]
    assert puppet.pid not in [row["pid"] for row in listed]
