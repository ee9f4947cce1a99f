"""Findings and estimated misses: given where the numbers support them, to those who may know."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from harness import BUILD, ROOT, as_user, compile_program, wait_for
from viewing import NOBODY, running, sampled_showcase

sys.path.insert(0, str(ROOT / "tests" / "predictor"))
import estimates  # noqa: E402


@pytest.fixture(scope="module")
def shown():
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")
    with sampled_showcase("it's $shown", source="software") as daemon:
        daemon.overheads = compile_program("overheads.c", daemon.folder / "overheads")
        yield daemon


def findings(daemon, pid):
    return daemon.get(f"/v1/processes/{pid}/findings")["findings"]


def as_nobody(daemon, path):
    member = as_user(NOBODY, daemon.socket.stat().st_gid)
    command = [*member, "curl", "-sf", "--unix-socket", daemon.socket, f"http://localhost{path}"]
    return json.loads(subprocess.check_output(command))


def sampled(daemon, *command):
    """Runs it for 300 samples of any kind, and returns the pid."""

    def enough():
        process = daemon.request("GET", f"/v1/processes/{child.pid}")[1]
        return process.get("samples", 0) + process.get("kernel_samples", 0) >= 300

    with running(*command) as child:
        wait_for(enough, "samples")
    return child.pid


def run_as_printed(daemon, command):
    env = {**os.environ, "PERFD_SOCKET": str(daemon.socket), "PATH": f"{BUILD}:/usr/bin"}
    return subprocess.check_output(command, shell=True, env=env, text=True)


def test_finds_what_was_planted_and_not_the_look_alikes(shown):
    found = shown.get("/v1/findings", comm="it's $shown")["findings"]
    by_function = {finding["place"]["function"]: finding for finding in found}
    assert set(by_function) == {"toss_coin", "call_either"}, found
    assert found == sorted(found, key=lambda finding: -finding["cost_share"])
    for name, finding in by_function.items():
        assert (finding["kind"], finding["estimate"]) == ("mispredicted_branch", True)
        assert re.search(rf"at {name}\+0x\w+ .* estimated [45]\d%", finding["text"])
        assert finding["next_step"].endswith(finding["command"])
        assert name in run_as_printed(shown, finding["command"])


def test_estimates_are_not_measurements_and_costs_add_up(shown):
    path = f"/v1/processes/{shown.pid_shown}"
    edges = shown.get(f"{path}/branches", sort="unpredictable")["branches"]
    assert {edge["from_function"] for edge in edges[:3]} == {"toss_coin", "call_either"}
    assert all(0.4 < edge["miss_estimate"] < 0.6 for edge in edges[:3])
    assert all(edge["mispredicted"] is None for edge in edges)
    assert all(edge["miss_estimate"] is None for edge in edges if edge["type"] in ("RET", "CALL"))
    assert next(e for e in edges if e["from_function"] == "call_one")["miss_estimate"] in (0, None)

    reply = shown.get(f"{path}/functions", sort="unpredictable")
    costs = [row["branches"]["miss_cost_ns"] or 0 for row in reply["functions"]]
    assert costs == sorted(costs, reverse=True) and 0 < sum(costs) < reply["cpu_ns"]
    assert sum(edge["miss_cost_ns"] or 0 for edge in edges) == pytest.approx(sum(costs), rel=0.3)
    costliest = shown.get("/v1/processes", sort="unpredictable")["processes"][0]
    assert costliest["pid"] == shown.pid_shown and costliest["branches"]["miss_cost_ns"] > 0


@pytest.mark.parametrize(
    "name, rate",
    [("alternating", 0), ("period_2000", 0), ("dispatch_loop", 0), ("biased_80", 0.2)],
)
def test_patterns(shown, name, rate):
    pid = sampled(shown, estimates.KERNELS, "run", name, 60)
    assert estimates.estimated(shown, pid)[0] == pytest.approx(rate, abs=0.05)
    assert len(estimates.watched_findings(shown, pid)) == (rate > 0)


@pytest.mark.parametrize(
    "mode, kind, words, caller",
    [
        ("read", "kernel_time", "the system call read.", "fetch_bytes"),
        ("faults", "kernel_time", "page faults", "touch_pages"),
        ("malloc", "allocation", "allocating", "make_garbage"),
        ("lock", "locking", "pthread_spin_lock", "contend"),
    ],
)
def test_overheads_name_their_cause_and_caller(shown, mode, kind, words, caller):
    first, *others = findings(shown, sampled(shown, shown.overheads, mode))
    assert mode != "read" or not others
    assert (first["kind"], first["estimate"], first["place"]["function"]) == (kind, False, caller)
    assert words in first["text"] and caller in first["text"] and first["cost_share"] > 0.4
    assert caller in run_as_printed(shown, first["command"])


def test_scattered_code_but_not_packed(shown):
    (finding,) = findings(shown, sampled(shown, shown.overheads, "scattered"))
    assert finding["kind"] == "page_crossings" and finding["estimate"]
    assert shlex.split(finding["command"])[1::3] == ["optimize", str(shown.overheads)]
    assert findings(shown, sampled(shown, shown.overheads, "packed")) == []


def test_nothing_about_the_branches_of_a_distribution_s_program(shown):
    pid = sampled(shown, "sh", "-c", "exec gzip -c </dev/urandom >/dev/null")
    edges = shown.get(f"/v1/processes/{pid}/branches", sort="unpredictable")["branches"]
    assert edges[0]["miss_estimate"] > 0.1
    assert {finding["kind"] for finding in findings(shown, pid)} <= {"kernel_time"}


def test_an_owner_learns_where_the_kernel_was_entered(shown):
    pid = sampled(shown, *as_user(NOBODY), shown.overheads, "read")
    found = as_nobody(shown, f"/v1/processes/{pid}/findings")["findings"]
    finding = next(finding for finding in found if finding["kind"] == "kernel_time")
    assert re.search(r"in \w*read\. .* from fetch_bytes", finding["text"])


def test_others_learn_only_what_follows_from_totals(shown):
    pids = [shown.pid_shown, sampled(shown, shown.overheads, "read")]
    for pid, kind in zip(pids, ["mispredictions", "kernel_time"]):
        found = as_nobody(shown, f"/v1/processes/{pid}/findings")["findings"]
        assert kind in {each["kind"] for each in found}
        assert all(each["place"] is None for each in found)
        selected = as_nobody(shown, f"/v1/findings?pid={pid}")["findings"]
        assert kind in {each["kind"] for each in selected}
        assert all(each["place"] is None for each in selected)


def test_hardware_is_believed_and_the_model_agrees_with_it(test_data, start_daemon, scratch):
    recording = test_data / "recordings/wsm-taken-3.3.typed.data"
    daemon = start_daemon("--replay", recording)
    found = daemon.get("/v1/findings")["findings"]
    assert "mispredicted_branch" in {finding["kind"] for finding in found}
    assert not any(finding["estimate"] for finding in found)
    assert all(edge["miss_estimate"] is None for edge in daemon.get("/v1/branches")["branches"])
    ours, best = estimates.share_of_true_top(recording, scratch, "unpredictable")
    assert ours >= 0.8 * best


def test_a_few_samples_support_nothing(test_data, start_daemon):
    daemon = start_daemon("--replay", test_data / "recordings/amd-spec-5.19.data")
    assert findings(daemon, daemon.get("/v1/processes")["processes"][0]["pid"]) == []


def test_short_windows_give_no_estimate(shown, start_daemon):
    daemon = start_daemon("--frequency", "999", config="window_instructions = 16")
    daemon.wait_for_samples(shown.pid_shown, 500)
    edges = daemon.get(f"/v1/processes/{shown.pid_shown}/branches")["branches"]
    assert edges and all(edge["miss_estimate"] is None for edge in edges)
