"""The kernel's windows on the running kernel. Their hazards are tested only in QEMU."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Daemon, as_user, wait_for

sys.path.insert(0, str(ROOT / "tests" / "interpreter"))
import workloads  # noqa: E402

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the interpreter is for x86-64"),
    pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root"),
]

MIX_TYPES = {"COND": 3, "UNCOND": 2, "CALL": 3, "RET": 3}
MIX_OTHERS = {"cond_fwd": 1, "cond_bwd": 2, "cond_not_taken": 1}
GROUP, MEMBER = 61000, 61001
CLOCK_SOURCE = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")


@pytest.fixture(scope="module")
def perfd():
    with Daemon("--frequency", "999", source="software") as daemon:
        for line in daemon.log().splitlines():
            if "kernel's branches are not recorded" in line:
                pytest.skip(line)
        yield daemon


@pytest.fixture
def load(build):
    return build("kernel_load.c")


def wait_for_kernel_samples(perfd, pid, count):
    def reached():
        return perfd.request("GET", f"/v1/processes/{pid}")[1].get("kernel_samples", 0) >= count

    wait_for(reached, "samples of the kernel")


def test_every_share_of_a_bpf_programs_mix_is_within_a_point(perfd, load, spawn):
    path = f"/v1/processes/{(pid := spawn(load, 'known_mix', 100).pid)}"
    wait_for_kernel_samples(perfd, pid, 500)

    # The verifier's branches count too, until they are outnumbered.
    def fits():
        branches = perfd.get(path)["branches"]
        measured = {**branches, **branches["types"]}
        return all(
            abs(measured[name] / branches["total"] - count / sum(MIX_TYPES.values())) < 0.01
            for name, count in {**MIX_TYPES, **MIX_OTHERS}.items()
        )

    wait_for(fits, "the known mix")
    for edge in perfd.get(f"{path}/branches", limit=5)["branches"]:
        assert edge["from_function"].startswith("bpf_prog_") and edge["from_module"] == "[bpf]"


def test_a_window_reads_the_clock_as_the_kernel_will(perfd, load, spawn):
    if CLOCK_SOURCE.read_text().strip() != "tsc":
        pytest.skip("the kernel's clock is not the time stamp counter")
    pid = spawn(load, "read_clock", 100).pid
    wait_for_kernel_samples(perfd, pid, 1000)

    taken = {"COND": 0, "UNCOND": 0}
    for edge in perfd.get(f"/v1/processes/{pid}/branches", limit=10000)["branches"]:
        if edge["from_module"] == edge["to_module"] == "[bpf]" and edge["type"] in taken:
            taken[edge["type"]] += edge["count"]
    # Without the clock, only the windows that start in the program would have either.
    assert taken["COND"] > 300 and taken["UNCOND"] < taken["COND"] / 20


@pytest.mark.usefixtures("perfd")
@pytest.mark.parametrize("kind", ["system_calls", "files", "network", "page_faults"])
def test_most_are_complete_and_every_edge_agrees_with_the_code(load, kind, scratch, monkeypatch):
    monkeypatch.chdir(scratch)
    counts = workloads.run_tool(BUILD, "check_kernel_windows", 1999, 1024, load, kind, 1)
    assert counts["disagreements"] == 0 and counts["repatched"] < counts["edges"] / 100
    share = 0.85 if CLOCK_SOURCE.read_text().strip() == "tsc" else 0.6
    assert counts["complete"] > share * counts["windows"] > 0


def test_a_processs_owner_sees_no_edge_of_the_kernel(perfd, load, spawn):
    os.chown(perfd.socket, 0, GROUP)
    pid = spawn(*as_user(MEMBER), load, "system_calls", 100).pid
    wait_for_kernel_samples(perfd, pid, 500)

    def has_kernel_addresses(*prefix):
        url = f"http://localhost/v1/processes/{pid}/branches?limit=10000"
        reply = subprocess.check_output([*prefix, "curl", "-s", "--unix-socket", perfd.socket, url])
        edges = json.loads(reply)["branches"]
        return any(int(edge[end], 16) >> 63 for edge in edges for end in ("from", "to"))

    assert has_kernel_addresses() and not has_kernel_addresses(*as_user(MEMBER, GROUP))


def test_the_setting_turns_them_off(start_daemon, load, spawn):
    perfd = start_daemon("--frequency", "999", config="kernel_branches = no", source="software")
    pid = spawn(load, "known_mix", 100).pid
    wait_for_kernel_samples(perfd, pid, 500)

    process = perfd.get(f"/v1/processes/{pid}")
    assert process["branches"]["total"] <= 1024 * process["samples"]
    status = perfd.get("/v1/status")
    software = status["software"]
    assert sum(software["ends"].values()) == software["windows"] == status["user_samples"]
    assert not any(n for end, n in software["ends"].items() if end.startswith("kernel_"))
