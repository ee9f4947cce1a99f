"""jitdump files: made ones, which the puppet maps, and those of real runtimes."""

import glob
import os
import platform
import re
import signal
import struct
import subprocess
import sys
import time

import pytest
from harness import ROOT, wait_for
from naming import hottest, need, own_rows, run, run_to_end, settled
from puppet import JIT_START, SLOT_BYTES, entry
from test_stacks import fold, share

sys.path.insert(0, str(ROOT / "tests" / "unwinder"))
import programs  # noqa: E402

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is x86-64")
LOOP = b"\x48\xff\xcf\x75\xfb\xc3"
HEADER = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 0, 0, 0)


def address(slot):
    return JIT_START + slot * SLOT_BYTES


def record(kind, body, when=None):
    return struct.pack("<IIQ", kind, 16 + len(body), when or time.monotonic_ns()) + body


def load(slot, name, when=None):
    fields = struct.pack("<II4Q", 0, 0, address(slot), address(slot), len(LOOP), 0)
    return record(0, fields + name.encode() + b"\0" + LOOP, when)


def move(old, new):
    return record(1, struct.pack("<II5Q", 0, 0, address(new), address(old), address(new), 6, 0))


def lines(slot, file, *pairs):
    rows = (struct.pack("<QII", address(slot) + at, line, 0) for at, line in pairs)
    body = b"".join(row + os.fsencode(file) + b"\0" for row in rows)
    return record(2, struct.pack("<QQ", address(slot), len(pairs)) + body)


@pytest.fixture
def dump(puppet, build, scratch):
    with open(scratch / f"jit-{puppet.pid}.dump", "wb", buffering=0) as file:
        file.write(HEADER)
        puppet.tell("dlopen", build("announce_dump.c", "-shared", "-fPIC", f'-DFLAG="{file.name}"'))
        yield file


def test_functions_are_named_and_follow_their_moves(puppet, dump):
    dump.write(load(0, "first"))
    assert puppet.run("jit", 0) == ("first", "[jit]")
    dump.write(move(0, 5) + load(0, "_ZN5audio4stirEl"))
    assert (puppet.name_of(5), puppet.name_of(0)) == ("first", "audio::stir(long)")


def test_each_sample_gets_the_function_of_its_own_time(puppet, dump):
    """Several functions take turns at one address within each batch of samples."""
    for turn in range(12):
        dump.write(load(0, f"turn_{turn}"))
        puppet.tell("jit", 0)
    samples = [puppet.samples().get((f"turn_{turn}", "[jit]"), 0) for turn in range(12)]
    assert min(samples) > 25 and max(samples) < 75, samples


def test_a_record_that_comes_late_names_what_has_run(puppet, dump):
    late = load(0, "buffered")
    dump.write(late[:20])
    assert puppet.name_of(0) is None
    dump.write(late[20:-3])
    wait_for(lambda: (None, "[jit]") not in puppet.samples(), "the late name")
    assert puppet.samples()["buffered", "[jit]"] >= 10


def test_a_jitdump_outranks_a_perf_map_and_outlives_damage(puppet, dump):
    dump.write(load(0, "dumped") + bytes(64))
    puppet.write_map(entry(0, "mapped", slots=2))
    assert (puppet.name_of(0), puppet.name_of(1)) == ("dumped", "mapped")
    (source,) = (row for row in puppet.sources() if row["name"] == dump.name)
    assert (source["lines"], source["bad_lines"]) == (1, 1)


def test_a_forked_child_inherits_it_and_a_new_program_does_not(puppet, dump, puppet_program):
    dump.write(load(0, "parents"))
    puppet.tell("fork")
    assert puppet.name_of(0) == "parents"
    puppet.tell("exec", puppet_program)
    assert puppet.name_of(0) is None


@pytest.mark.parametrize("bias", [0, 64])
def test_annotate_has_the_code_and_its_lines_after_the_process_has_gone(
    daemon, puppet, dump, scratch, bias
):
    (scratch / "loop.js").write_text("count down\ngo round\nleave\n")
    described = lines(0, scratch / "loop.js", (bias, 1), (bias + 3, 2), (bias + 5, 3))
    dump.write(described + load(0, "looping") + move(0, 5))
    assert puppet.name_of(5) == "looping"
    os.kill(puppet.pid, signal.SIGKILL)
    wait_for(lambda: puppet.get("")["exited"], "the exit")

    shown = daemon.perfctl("annotate", puppet.pid, "looping").stdout
    in_order = rf"count down\n.*{address(5):x}  dec.*\n.*go round\n.*jn.*taken(.|\n)*leave\n.*ret"
    assert re.search(in_order, shown), shown

    dump.seek(len(HEADER))
    dump.write(described + load(0, "another"))
    assert dump.name in daemon.perfctl("annotate", puppet.pid, "looping", check=False).stderr


def test_node_is_named_though_it_uses_addresses_again(daemon, scratch):
    script = """for (let i = 0; i < 20; i++) {
        const body = `let s = ${i}; while (n--) s = s * 3 + n | 0; return s`
        const f = eval(`(function hot${i}(n) { ${body} })`)
        for (const end = Date.now() + 40; Date.now() < end;) f(1e5)
        gc()
    }"""
    pid = run_to_end(need("node"), "--perf-prof", "--expose-gc", "-e", script, cwd=scratch)
    rows = own_rows(settled(daemon, pid=pid, limit=10000))
    jit = [row for row in rows if row["module"] == "[jit]"]
    assert sum(row["samples"] for row in jit if not row["name"]) < 0.02 * len(jit) * 40
    for i in range(20):
        assert 0 < sum(row["samples"] for row in jit if f"hot{i} " in (row["name"] or "")) < 60


def test_cpython_has_its_functions_in_whole_stacks(daemon, scratch):
    folders = os.environ["PATH"].split(":")
    found = (path for folder in folders for path in glob.glob(f"{folder}/python3.1[3-9]"))
    works = (path for path in found if not subprocess.call([path, "-c", ""], stderr=-3))
    python = next(works, None) or pytest.skip("there is no Python 3.13 or later on the PATH")
    script = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(31)"
    pid = run_to_end(python, "-X", "perf_jit", "-c", script)
    try:
        stacks = fold(daemon.get("/v1/stacks", pid=pid, limit=10**6))
    finally:
        os.unlink(f"/tmp/jit-{pid}.dump")
    assert share(stacks, r"^_start;.*;py::<module>:.*;py::fib:.*;py::fib:") > 0.7, stacks
    assert share(stacks, r"^\[incomplete") < 0.02, stacks


def test_postgresql_has_whole_stacks_through_code_without_tables(daemon, scratch):
    words = programs.postgres(scratch, "on", "-c", "jit_profiling_support=on")
    words = words or pytest.skip("PostgreSQL is not installed")
    pid = run_to_end(*words, env={**os.environ, "JITDUMPDIR": str(scratch / "data-on")})
    stacks = fold(daemon.get("/v1/stacks", pid=pid, limit=10**6))
    assert share(stacks, r"^_start;.*;evalexpr_\w+;") > 0.02 or share(
        stacks, r"^postgres\+.*;evalexpr_\w+;"
    ), stacks
    assert share(stacks, r"^\[incomplete") < 0.02, stacks


def test_a_replay_uses_the_jitdump_too(start_daemon, scratch):
    script = "function hot(n) { let s = 0; while (n--) s = s * 3 + n | 0; return s }; hot(5e8)"
    record = need("perf"), "record", "-qN", "-g", "-k", "mono", "-e", "cpu-clock", "-F", "499"
    run(*record, need("node"), "--perf-prof", "-e", script, cwd=scratch)
    assert "hot" in hottest(start_daemon("--replay", scratch / "perf.data"))
