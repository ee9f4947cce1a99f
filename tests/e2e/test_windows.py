"""Software branch stacks through the real daemon: a known mix, and every hazard of interpreting."""

import json
import os
import platform
import subprocess

import pytest
from harness import Daemon, compile_program, wait_for

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the interpreter is for x86-64"),
    pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root"),
]

MIX_TYPES = {"COND": 5, "UNCOND": 3, "IND": 1, "CALL": 3, "IND_CALL": 2, "RET": 5}
MIX_OTHERS = {"cond_fwd": 3, "cond_bwd": 2, "cond_not_taken": 4, "cross_4k": 4, "cross_2m": 2}

# A case of programs/hazards.c, and why its windows must end.
HAZARDS = {
    "guard": "absent_page",
    "null": "absent_page",
    "non_canonical": "absent_page",
    "kernel": "absent_page",
    "past_end_of_file": "absent_page",
    "vector_into_guard": "absent_page",
    "unmodelled_guard": "absent_page",
    "code_across_guard": "absent_page",
    "read_only": "read_only_page",
    "protection_key": "protected_page",
    "code_into_data": "protected_page",
    "misaligned": "trap",
    "divide_by_zero": "trap",
    "divide_overflow": "trap",
    "self_modifying": "self_modifying",
    "alias": "aliased_page",
    "segment_base": "unknown_address",
    "userfault_missing": "absent_page",
    "userfault_protected": "read_only_page",
}
HARMLESS = ["ordinary", "zero_page", "huge_page", "vvar", "code_up_to_guard"]
ENOUGH = 100


@pytest.fixture(scope="module")
def perfd():
    with Daemon("--frequency", "999", source="software") as daemon:
        yield daemon


@pytest.fixture(scope="module")
def hazards(tmp_path_factory):
    return compile_program("hazards.c", tmp_path_factory.mktemp("hazards") / "hazards")


@pytest.fixture
def meet(spawn, hazards):
    def start(case):
        child = spawn(hazards, case, stdout=subprocess.PIPE, text=True)
        if child.stdout.readline() == "unsupported\n":
            pytest.skip(f"this machine cannot show the case {case}")
        return child

    return start


def ends(perfd, reason):
    return perfd.get("/v1/status")["software"]["ends"][reason]


def wait_for_ends(perfd, reason):
    start = ends(perfd, reason)
    wait_for(lambda: ends(perfd, reason) >= start + ENOUGH, f"windows that end by {reason}")


def branches_touching(perfd, pid, function):
    edges = perfd.get(f"/v1/processes/{pid}/branches", limit=10000)["branches"]
    return sum(e["count"] for e in edges if function in (e["from_function"], e["to_function"]))


def wait_for_branches(perfd, pid, function):
    perfd.wait_for_samples(pid, 1)
    wait_for(lambda: branches_touching(perfd, pid, function) >= ENOUGH, f"calls of {function}")


def disturbances(child):
    """Ends a case, which must have lasted until now."""
    child.terminate()
    return int(child.stdout.read())


def test_every_share_of_a_known_mix_is_within_a_point(perfd, build, spawn):
    child = spawn(build("known_mix.S", "-nostdlib", "-static"))
    perfd.wait_for_samples(child.pid, 500)

    branches = json.loads(perfd.perfctl("query", child.pid, "--json").stdout)["branches"]
    assert branches["unknown"] == 0 and branches["types"].keys() == MIX_TYPES.keys()
    measured = {**branches, **branches["types"]}
    for name, count in {**MIX_TYPES, **MIX_OTHERS}.items():
        expected = count / sum(MIX_TYPES.values())
        assert measured[name] / branches["total"] == pytest.approx(expected, abs=0.01), name


@pytest.mark.parametrize("case", HAZARDS)
def test_no_branch_comes_from_beyond_a_hazard(perfd, meet, case):
    child = meet(case)
    wait_for_ends(perfd, HAZARDS[case])
    wait_for_branches(perfd, child.pid, "before")

    assert branches_touching(perfd, child.pid, "beyond") == 0
    assert disturbances(child) == 0


def test_a_page_that_goes_between_its_check_and_its_read_is_not_taken_for_zeros(perfd, meet):
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("the race needs two CPUs")
    child = meet("flickering")
    for thread, cpu in zip(os.listdir(f"/proc/{child.pid}/task"), cpus):
        os.sched_setaffinity(int(thread), {cpu})
    wait_for_ends(perfd, "absent_page")
    wait_for_branches(perfd, child.pid, "before")
    perfd.wait_for_samples(child.pid, 2000)

    assert branches_touching(perfd, child.pid, "beyond") == 0
    assert disturbances(child) == 0


@pytest.mark.parametrize("case", HARMLESS)
def test_windows_pass_what_is_harmless(perfd, meet, case):
    wait_for_branches(perfd, meet(case).pid, "beyond")


def test_a_window_touches_a_limited_number_of_pages(perfd, meet):
    meet("many_pages")
    wait_for_ends(perfd, "memory_limit")


@pytest.mark.parametrize("case", ["watchpoint", "traced_watchpoint"])
def test_nothing_is_read_while_a_watchpoint_is_armed(perfd, meet, case):
    child = meet(case)
    wait_for_ends(perfd, "watchpoint")
    perfd.wait_for_samples(child.pid, 1000)

    assert branches_touching(perfd, child.pid, "before") == 0
    assert disturbances(child) == 0


def test_32_bit_code_is_counted_but_not_interpreted(start_daemon, build, spawn):
    perfd = start_daemon("--frequency", "999", source="software", config="kernel_branches = no")
    try:
        child = spawn(build("spin32.S", "-m32", "-nostdlib", "-static"))
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    wait_for_ends(perfd, "cpu_mode")

    # Until its exec the child ran Python's code, where it may have been sampled.
    first = perfd.wait_for_samples(child.pid, 1)
    later = perfd.wait_for_samples(child.pid, first["samples"] + ENOUGH)
    assert later["branches"] == first["branches"]
