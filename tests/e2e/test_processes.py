"""Following processes, and naming their native code."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import children, wait_for
from puppet import entry


def plugin(build, name, file=None, *flags):
    flags = ["-shared", "-fPIC", "-fno-builtin", f"-DNAME={name}", *flags]
    return build("plugin.c", *flags, name=file or f"{name}.so")


def names(puppet):
    return {name for name, _ in puppet.samples()}


def test_a_process_is_described(puppet, puppet_program):
    assert puppet.run("native") == ("native_loop", "puppet")
    process = puppet.get("")
    assert (process["comm"], process["exe"]) == ("puppet", str(puppet_program))
    assert (process["uid"], process["exited"]) == (0, False)
    assert 0 <= process["time_ms"] - process["start_time_ms"] < 60_000
    assert process["cpu_ns"] > 0
    for line in Path(f"/proc/{puppet.pid}/cgroup").read_text().splitlines():
        if line.startswith("0::") and process["cgroup"] is not None:
            assert process["cgroup"] == line[3:]


def test_functions_and_edges_add_up_to_the_process(puppet):
    puppet.run("native")
    puppet.run("jit", 0)
    puppet.exit()
    process, functions = puppet.get(""), puppet.get("/functions", limit=10000)["functions"]
    branches = process["branches"]
    assert branches["total"] == branches["unknown"] + sum(branches["types"].values()) > 0
    assert sum(row["samples"] for row in functions) == process["samples"]
    for key in ("total", "cond_fwd", "cond_bwd", "cond_not_taken", "cross_4k"):
        assert sum(row["branches"][key] for row in functions) == branches[key]
    edges = puppet.get("/branches", limit=10000)["branches"]
    assert sum(edge["count"] for edge in edges) == branches["total"]
    assert branches["mispredicted"] is None and branches["speculation"] is None


def test_a_process_that_ran_before_perfd_is_named(start_puppet, start_daemon, daemon):
    puppet = start_puppet()
    puppet.write_map(entry(0, "early"))
    puppet.daemon = start_daemon("--frequency", "999")
    assert puppet.run("native") == ("native_loop", "puppet")
    assert puppet.name_of(0) == "early"


def test_programs_that_live_20_ms_are_named(daemon, puppet_program):
    pids = []
    for _ in range(10):
        process = subprocess.Popen([puppet_program, "20"])
        process.wait()
        pids.append(process.pid)
    for pid in pids:
        daemon.wait_for_function(pid, "native_loop")
        process = wait_for(lambda: (p := daemon.get(f"/v1/processes/{pid}"))["exited"] and p)
        assert process["exe"] == str(puppet_program)


def test_a_program_rebuilt_at_once_never_gets_the_new_names(daemon, build, scratch):
    programs = [build("puppet.c", f"-Dnative_loop=loop_{i}", name=f"v{i}") for i in range(2)]
    runs = []
    for i in range(8):
        shutil.copy(programs[i % 2], scratch / "program")
        process = subprocess.Popen([scratch / "program", "20"])
        process.wait()
        runs.append((process.pid, f"loop_{1 - i % 2}"))
    for pid, wrong in runs:
        daemon.wait_for_samples(pid, 1)
        assert wrong not in daemon.functions(pid)


def test_a_reused_pid_is_another_process(start_daemon, puppet_program, build):
    """It also shows perfd in a pid namespace, where pids can be chosen."""
    daemon = start_daemon("-F", "999", prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    enter = ["nsenter", "--target", str(children(daemon.pid)[0]), "--pid"]
    for ms in ("200", "30"):
        subprocess.run([*enter, build("with_pid.c"), "5000", puppet_program, ms], check=True)

    def both():
        rows = daemon.get("/v1/processes", comm="puppet", sort="start_time_ms")["processes"]
        return len(rows) == 2 and rows[1]["exited"] and rows

    first, second = wait_for(both)
    assert first["pid"] == second["pid"] == 5000
    assert first["samples"] > second["samples"] > 0
    assert daemon.get("/v1/processes/5000")["start_time_ms"] == second["start_time_ms"]
    assert "native_loop" in daemon.functions(5000)
    for row in (first, second):
        for key in ("run", "start_time_ms"):
            for route in ("", "/functions"):
                reply = daemon.get(f"/v1/processes/5000{route}", **{key: row[key]})
                assert reply["samples"] == row["samples"]
    os.kill(children(daemon.pid)[0], signal.SIGTERM)
    assert daemon.process.wait() == 0


def test_threads_count_for_their_process_until_the_last_exits(puppet, build):
    puppet.tell("thread")
    assert puppet.tid != puppet.pid
    puppet.tell("dlopen", plugin(build, "late_library"))
    assert puppet.run("native") == ("native_loop", "puppet")
    puppet.tell("library")
    puppet.daemon.wait_for_function(puppet.pid, "late_library")
    assert not puppet.get("")["exited"]

    status, reply = puppet.daemon.request("GET", f"/v1/processes/{puppet.tid}")
    assert (status, reply["error"]["code"]) == (404, "no_such_process")
    puppet.exit()


def test_exec_keeps_the_process_and_both_programs_names(puppet, build):
    puppet.run("native")
    started = puppet.get("")["start_time_ms"]
    second = build("puppet.c", "-Dnative_loop=second_loop", name="second")
    puppet.tell("exec", second)
    assert puppet.run("native") == ("second_loop", "second")
    process = puppet.get("")
    assert (process["comm"], process["exe"]) == ("second", str(second))
    assert process["start_time_ms"] == started
    assert "native_loop" in names(puppet)


def test_each_program_of_a_process_keeps_its_own_time(daemon, spawn):
    script = "i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done; exec sleep 60"
    pid = spawn("dash", "-c", script).pid
    wait_for(lambda: daemon.get(f"/v1/processes/{pid}")["comm"] == "sleep", "the exec")
    assert daemon.get(f"/v1/processes/{pid}/functions")["partial"] == []

    for query in ({}, {"window": "1m"}):
        rows = daemon.get("/v1/processes", pid=pid, **query)["processes"]
        assert (rows[0]["comm"], rows[0]["exited"]) == ("dash", True) and rows[0]["samples"] > 50
        assert sum(row["samples"] for row in rows[1:]) < 5
        groups = daemon.get("/v1/groups", pid=pid, **query)["groups"]
        assert (groups[0]["name"], groups[0]["samples"]) == ("dash", rows[0]["samples"])
    metrics = daemon.get("/metrics").decode()
    samples = dict(re.findall(r'perfd_program_samples_total{comm="(\w+)"} (\d+)', metrics))
    assert int(samples["dash"]) > 50 > int(samples.get("sleep", 0))


def test_a_library_loaded_where_another_was_has_its_own_names(puppet, build):
    for name in ("first_library", "other_library"):
        puppet.tell("dlopen", plugin(build, name))
        puppet.run("library")
    assert {("first_library", "first_library.so"), ("other_library", "other_library.so")} <= set(
        puppet.samples()
    )


@pytest.mark.parametrize("replaced", [False, True])
def test_names_come_from_the_file_that_was_mapped(start_puppet, build, replaced):
    program = build("puppet.c", "-Dnative_loop=original")
    other = build("puppet.c", "-Dnative_loop=impostor", name="other")
    puppet = start_puppet(program=program)
    program.unlink()
    if replaced:
        other.rename(program)
    assert puppet.run("native") == ("original", "puppet")


@pytest.mark.parametrize("flags", ["-no-pie", "-static", "-fuse-ld=lld", "-fuse-ld=lld -no-pie"])
def test_every_layout_is_named(start_puppet, build, flags):
    puppet = start_puppet(program=build("puppet.c", *flags.split()))
    assert puppet.run("native") == ("native_loop", "puppet")


def test_the_vdso_is_named(puppet):
    puppet.run("vdso")
    assert any(module == "[vdso]" and "time" in (name or "") for name, module in puppet.samples())


@pytest.mark.parametrize(
    "mangled, name",
    [
        ("_ZN5audio5Mixer4stirEl", "audio::Mixer::stir(long)"),
        ("_ZN5audio5mixer4stir17h0123456789abcdefE", "audio::mixer::stir"),
        ("_RNvNtCs1234_5audio5mixer4stir", "audio::mixer::stir"),
    ],
)
def test_cxx_and_rust_are_demangled(start_puppet, build, mangled, name):
    puppet = start_puppet(program=build("puppet.c", f"-Dnative_loop={mangled}"))
    assert puppet.run("native")[0] == name


def test_a_debug_file_is_found_by_build_id(start_puppet, build, scratch):
    build_id = os.urandom(20).hex()
    program = build("puppet.c", f"-Wl,--build-id=0x{build_id}")
    debug = scratch / "debug" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["strip", program], check=True)

    os.makedirs("/usr/lib/debug", exist_ok=True)
    script = f'mount --bind {scratch}/debug /usr/lib/debug && exec "$0"'
    puppet = start_puppet("unshare", "--mount", "sh", "-c", script, program=program)
    assert puppet.run("native") == ("native_loop", "puppet")


def test_any_process_name_is_safe_to_show(puppet):
    puppet.tell("name", '\x1b[2J"\\\udcff\udcc3')
    puppet.run("native")
    assert puppet.get("")["comm"] == '\x1b[2J"\\\ufffd\ufffd'
    assert "\x1b" not in puppet.daemon.perfctl("query").stdout
    assert "\x1b" not in puppet.daemon.get("/metrics").decode()


def test_lost_records_are_made_up_for_from_proc(puppet, daemon, build, spawn):
    library = plugin(build, "unannounced")
    puppet.run("native")
    maps = Path(f"/proc/{daemon.pid}/maps").read_text()
    rings = re.findall(r"(?m)^(\w+)-(\w+) .*\[perf_event\]$", maps)
    ring_size = max(int(end, 16) - int(start, 16) for start, end in rings)
    os.kill(daemon.pid, signal.SIGSTOP)

    # Each byte renames the writer, which makes a record of 40 bytes: twice what the ring holds.
    storm = ["dd", "if=/dev/zero", "of=/proc/self/comm", "bs=1", f"count={2 * ring_size // 40}"]
    for child in [spawn("taskset", "-c", cpu, *storm, "status=none") for cpu in pin(puppet)]:
        assert child.wait() == 0
    puppet.tell("dlopen", library)
    os.kill(daemon.pid, signal.SIGCONT)

    wait_for(lambda: daemon.get("/v1/status")["lost_records"], "the loss to be counted")
    puppet.run("library")
    assert "unannounced" in names(puppet)


def pin(puppet):
    """Keeps the puppet to one CPU, so that only one ring has to be filled."""
    cpus = {min(os.sched_getaffinity(0))}
    os.sched_setaffinity(puppet.pid, cpus)
    return cpus


def test_a_dead_reader_is_replaced(puppet, daemon):
    puppet.write_map(entry(0, "before"))
    assert puppet.name_of(0) == "before"

    def kill_and_look():
        with contextlib.suppress(ProcessLookupError):
            for reader in children(daemon.pid):
                os.kill(reader, signal.SIGKILL)
        return daemon.get("/v1/status")["reader"]["crashes"]

    wait_for(kill_and_look, "the death to be noticed")
    puppet.write_map(entry(0, "after"))
    wait_for(lambda: puppet.name_of(0) == "after")


def test_no_descriptor_keeps_a_file_system_busy(start_puppet, puppet_program, scratch, daemon):
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", scratch], check=True)
    try:
        puppet = start_puppet(program=shutil.copy(puppet_program, scratch))
        assert puppet.run("native")[0] == "native_loop"
        puppet.exit()
    finally:
        # A reader may be closing the file. The wait ends before perfd's next tidying.
        wait_for(lambda: subprocess.run(["umount", scratch]).returncode == 0, "umount", timeout=3)
