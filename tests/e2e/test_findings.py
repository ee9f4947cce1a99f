"""Findings: given where the numbers support them, and only to those who may know."""

import json
import os
import re
import subprocess

import pytest
from harness import as_user, wait_for
from viewing import NOBODY, sampled_showcase


@pytest.fixture(scope="module")
def shown():
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")
    with sampled_showcase("showcase", source="software") as daemon:
        yield daemon


def findings(daemon, pid):
    return daemon.get(f"/v1/processes/{pid}/findings")["findings"]


def test_finds_what_was_planted_and_not_the_look_alikes(shown):
    found = findings(shown, shown.pid_shown)
    assert len(found) == 3, "\n".join(finding["text"] for finding in found)
    crossings, even, single = found
    assert crossings["kind"] == "page_crossings" and "BOLT" in crossings["next_step"]
    assert (even["kind"], even["estimate"]) == ("even_branch", True)
    assert re.search(r"at toss_coin\+0x\w+ .* taken [45]\d%.* not measured", even["text"])
    assert (single["kind"], single["estimate"]) == ("single_target", False)
    assert re.search(r"at call_one\+0x\w+ went to only_target in 100%", single["text"])
    assert "only_target" in shown.perfctl("query", shown.pid_shown).stdout.split("Findings")[1]


def test_others_learn_nothing_of_single_branches(shown):
    url = f"http://localhost/v1/processes/{shown.pid_shown}/findings"
    member = as_user(NOBODY, shown.socket.stat().st_gid)
    reply = subprocess.check_output([*member, "curl", "-sf", "--unix-socket", shown.socket, url])
    assert [finding["kind"] for finding in json.loads(reply)["findings"]] == ["page_crossings"]


def test_time_in_the_kernel(shown, spawn):
    pid = spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M").pid
    path = f"/v1/processes/{pid}"
    wait_for(lambda: shown.request("GET", path)[1].get("kernel_samples", 0) >= 100, "samples")
    assert [finding["kind"] for finding in findings(shown, pid)] == ["kernel_time"]


def test_measured_mispredictions_are_not_estimates(test_data, start_daemon):
    daemon = start_daemon("--replay", test_data / "recordings/wsm-taken-3.3.typed.data")
    process = daemon.get("/v1/processes", sort="branches")["processes"][0]
    found = {finding["kind"]: finding for finding in findings(daemon, process["pid"])}
    share = 100 * process["branches"]["mispredicted"] / process["branches"]["total"]
    assert f"{share:.1f}%" in found["mispredictions"]["text"]
    assert "mispredicted_branch" in found
    assert not any(finding["estimate"] for finding in found.values())


def test_a_few_samples_support_nothing(test_data, start_daemon):
    daemon = start_daemon("--replay", test_data / "recordings/amd-spec-5.19.data")
    assert findings(daemon, daemon.get("/v1/processes")["processes"][0]["pid"]) == []
