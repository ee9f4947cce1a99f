"""Call stacks, live and replayed."""

import collections
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Daemon, as_user, compile_program, stop, wait_for

sys.path.insert(0, str(ROOT / "tests" / "unwinder"))
import programs  # noqa: E402

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="unwind tables are read on x86-64"),
    pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root"),
]
FLAGS = ["-pthread", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-builtin"]


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory(prefix="perfd-test-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def shapes(folder):
    return compile_program("shapes.c", folder / "shapes", *FLAGS)


@pytest.fixture(scope="module")
def daemon():
    with Daemon("--frequency", "997") as daemon:
        yield daemon


def fold(reply):
    """Each stack as "root;caller;leaf", with its samples. Unnamed code goes by its module."""
    names = [row["name"] or row["module"] or "?" for row in reply["functions"]]
    paths, stacks = [], collections.Counter()
    for node in reply["nodes"]:
        above = "" if node["parent"] is None else paths[node["parent"]] + ";"
        paths.append(above + names[node["function"]])
        if node["samples"]:
            stacks[paths[-1]] += node["samples"]
    return stacks


def share(stacks, pattern):
    return sum(n for stack, n in stacks.items() if re.search(pattern, stack)) / stacks.total()


def sample(daemon, *command, count=200, **query):
    """Runs a command to its end or that many samples, and returns the reply about its stacks."""
    child = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, start_new_session=True, cwd="/tmp"
    )
    path = f"/v1/processes/{child.pid}"

    def is_done():
        process = daemon.get(path)
        return process["exited"] or process["samples"] + process["kernel_samples"] >= count

    try:
        wait_for(is_done, "samples")
        return daemon.get(f"{path}/stacks", limit=10**6, **query)
    finally:
        stop(child)
        Path(f"/tmp/perf-{child.pid}.map").unlink(missing_ok=True)


@pytest.mark.parametrize(
    "shape, rest",
    [
        ("signalled", r"interrupt;(gsignal|raise);.*;handler;forever"),
        ("alternate_stack", r"interrupt;(gsignal|raise);.*;handler;forever"),
        ("vdso", r"\w*clock_gettime;(\[vdso\]|\w*clock_gettime)|vdso$|vdso;[\w@]+$"),
        ("stubs", r"|stubs$"),
        ("allocated", "forever"),
        ("large_frame", "forever"),
        ("fairly_deep", "(recurse;){901}forever"),
        ("deep", r"(recurse;){100,}\[frames left out\];(recurse;){700,}forever"),
        ("system_calls", r"\w*read;entry_SYSCALL_64\w*;do_syscall_64;.*vfs_read"),
        ("made_code_that_returns", r"|returns$"),
    ],
)
def test_a_stack_reaches_its_root_through(daemon, shapes, shape, rest):
    stacks = fold(sample(daemon, shapes, shape))
    assert share(stacks, f"^_start;.*;main;{shape}(;|$)") > 0.95, stacks
    assert share(stacks, f"main;{shape};{rest}") > 0.9, stacks


def test_two_callers_through_libc_get_their_shares(daemon, shapes):
    stacks = fold(sample(daemon, shapes, "callers", count=3000, callers="compare"))
    assert share(stacks, ";twice;callers;main;") == pytest.approx(2 / 3, abs=0.03)
    assert share(stacks, ";once;callers;main;") == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("flags", [["-s"], ["-static"], ["-fuse-ld=lld"], ["-no-pie", "-O0"]])
def test_however_it_was_linked(daemon, build, flags):
    stacks = fold(sample(daemon, build("shapes.c", *FLAGS, *flags), "stubs"))
    assert share(stacks, r"^(_start|shapes[^;]*);.*__libc_start_main") > 0.95, stacks


def test_a_stack_that_stops_says_why_and_invents_nothing(daemon, shapes):
    before = daemon.get("/v1/status")["stacks"]["ends"]["no_frame_pointer"]
    reply = sample(daemon, shapes, "made_code_that_stays")
    assert share(fold(reply), r"^\[incomplete: no frame pointer\];\[jit\];spin") > 0.95
    assert "frame pointer" in reply["hint"]
    assert daemon.get("/v1/status")["stacks"]["ends"]["no_frame_pointer"] > before + 150


def test_a_coroutine_has_its_own_frames_only(daemon, shapes):
    assert share(fold(sample(daemon, shapes, "coroutine")), "^(?!.*main).*forever;spin") > 0.95


def test_the_making_of_threads_has_its_caller(daemon, shapes):
    stacks = fold(sample(daemon, shapes, "short_threads", count=600))
    assert share(stacks, "short_threads;pthread_create;.*kernel_clone") > 0.02
    assert share(stacks, r"^\[incomplete") < 0.02, stacks


def test_threads_are_told_apart_by_name(daemon, shapes):
    reply = sample(daemon, shapes, "threads", thread="left")
    assert share(fold(reply), "^(?!.*main).*;named_thread;forever") > 0.95
    groups = daemon.get("/v1/groups", by="thread", pid=reply["pid"])["groups"]
    assert {group["name"] for group in groups[:2]} == {"left", "right"}


def test_an_owner_sees_the_kernel_as_one_frame(daemon, shapes):
    pid = sample(daemon, *as_user(61001), shapes, "system_calls")["pid"]
    os.chown(daemon.socket, 0, 61001)
    curl = ["curl", "-s", "--unix-socket", daemon.socket, f"http://x/v1/stacks?pid={pid}"]
    stacks = fold(json.loads(subprocess.check_output(as_user(61001) + curl)))
    assert share(stacks, r"main;system_calls;\w*read;\[kernel\]$") > 0.9, stacks


def test_plain_samples_have_stacks_and_no_branches(shapes):
    with Daemon("--frequency", "997", source="samples") as daemon:
        reply = sample(daemon, shapes, "signalled")
        assert share(fold(reply), "^_start;.*;main;signalled;.*;handler") > 0.95
        assert daemon.get("/v1/status")["source"] == "samples"
        assert daemon.get("/v1/branches")["branches"] == []


def test_stacks_can_be_turned_off(shapes):
    with Daemon("--frequency", "997", config="stacks = no") as daemon:
        assert share(fold(sample(daemon, shapes, "allocated")), "^spin$") > 0.95


def test_a_spike_in_short_workers_is_found_after_a_restart(build, scratch):
    program = build("shapes.c", *FLAGS)
    with Daemon("--state-dir", scratch / "state"):
        since = int(time.time() * 1000)
        for _ in range(20):
            subprocess.run(["timeout", "0.1", program, "callers"])
        until = int(time.time() * 1000)
    program.unlink()
    with Daemon("--state-dir", scratch / "state") as daemon:
        stacks = fold(daemon.get("/v1/stacks", since=since, until=until, comm="shapes"))
        assert share(stacks, "main;callers;(once|twice);qsort.*;compare;spin") > 0.8


@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_a_replay_has_perfs_stacks_and_threads(build, scratch, mode):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    program = build("shapes.c", *FLAGS, f"-f{'no-' * (mode == 'fp')}omit-frame-pointer")
    record = ["perf", "record", "-qN", "-e", "cpu-clock", "-F", "499", "--call-graph", mode]
    subprocess.run([*record, "-o", scratch / "data", "timeout", "0.3", program, "threads"])
    with Daemon("--replay", scratch / "data") as daemon:
        stacks = fold(daemon.get("/v1/stacks", thread="right"))
    assert share(stacks, ";named_thread;(forever;)?spin") > 0.9, stacks


@pytest.fixture(scope="module")
def command(folder):
    made = {}

    def find(name):
        made[name] = made.get(name) or programs.command(name, folder)
        return made[name] or pytest.skip(f"{name} is not installed")

    return find


@pytest.mark.parametrize("name", programs.NATIVE)
def test_stacks_agree_with_libdw(command, name):
    tool = [BUILD / "unwinder/against_libdw", os.environ.get("PERFD_SEED", "1"), "300"]
    counts = json.loads(subprocess.check_output(tool + command(name)))
    assert counts["wrong"] == 0 and counts["same"] > 280


@pytest.mark.parametrize(
    "name, pattern",
    [
        ("node", r"^_start;.*node::Start.*mixed\.js"),
        ("java", r"^(\w*clone3?|libc\.so\.6\+0x\w+);.*JavaCalls::call_helper.*;\[jit\]"),
        ("python -X perf", r"^_start;.*;py::<module>:.*;py::fibonacci:.*;py::fibonacci:"),
        ("go", r"^runtime.goexit[.\w]*;main.main.*;main.countWords;main.frameless$"),
    ],
)
def test_a_runtimes_stacks_are_whole(daemon, command, name, pattern):
    stacks = fold(sample(daemon, *command(name), count=800))
    assert share(stacks, r"^\[incomplete") < 0.05 and share(stacks, pattern) > 0.01, stacks


def test_a_jvm_without_frame_pointers_is_told_its_flag(daemon, command, spawn):
    words = [word for word in command("java") if "PreserveFramePointer" not in word]
    jvm = spawn(*words, stdout=subprocess.DEVNULL, cwd="/tmp")

    # Stacks break only once it runs compiled code, which takes a while on a busy machine.
    def is_told():
        time.sleep(0.2)
        reply = daemon.get("/v1/stacks", pid=jvm.pid, limit=10**6)
        is_given = "-XX:+PreserveFramePointer" in (reply["hint"] or "")
        assert is_given or jvm.poll() is None, (reply["hint"], share(fold(reply), "no frame"))
        return is_given

    wait_for(is_told, "the hint", timeout=90)
