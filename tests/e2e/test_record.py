"""perfctl record, and whose samples end up in whose profile."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import types

import pytest
import viewing
from harness import BUILD, PROGRAMS, as_user, children, compile_program, descriptors, wait_for
from profiles import FOREVER_MS, bolt_branches, build_hot, pprof_samples, run_as_printed
from puppet import entry

GROUP, ALICE, BOB = 61000, 61001, 61002


@pytest.fixture
def daemon(start_daemon):
    config = "max_recordings_per_user = 1\nwindow_instructions = 256\n"
    daemon = start_daemon("--frequency", "999", config=config)
    os.chown(daemon.socket, 0, GROUP)
    return daemon


@pytest.fixture
def bench(daemon, scratch, spawn):
    """A program, and a perfctl that any user can run, in a folder that all can write to."""
    scratch.chmod(0o777)
    shutil.copy(BUILD / "perfd", scratch)
    perfctl = shutil.copy(BUILD / "perfctl", scratch)
    output = scratch / "profile"

    def command(verb, *words, uid=0, name="bolt"):
        output.unlink(missing_ok=True)
        prefix = as_user(uid, GROUP) if uid else []
        options = ["--socket", daemon.socket, "-o", output, *(["--format", name] if name else [])]
        return [str(word) for word in [*prefix, perfctl, verb, *options, *words]]

    def run(*words, uid=0, name="bolt", **kwargs):
        line = command(*words, uid=uid, name=name)
        return subprocess.run(
            line, cwd=scratch, capture_output=True, text=True, timeout=60, **kwargs
        )

    def start(*words, **kwargs):
        child = spawn(*command("record", *words, **kwargs), stderr=subprocess.PIPE, text=True)
        assert any("recording at" in line for line in child.stderr)
        return child

    hot = build_hot(scratch / "hot")
    return types.SimpleNamespace(hot=hot, output=output, command=command, run=run, start=start)


def summary(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def recordings(daemon):
    return daemon.get("/v1/recordings")["recordings"]


def wait_for_samples(daemon, count=200):
    wait_for(lambda: any(row["samples"] > count for row in recordings(daemon)), "samples")


def test_short_lived_children_count_and_feed_only_the_recording(bench, daemon):
    script = f"for i in $(seq 20); do {bench.hot} 10; done"
    result = summary(
        bench.run("record", "--json", "-F", 4999, "--instructions", 256, "--", "sh", "-c", script)
    )
    assert result["binary"] == str(bench.hot)
    assert result["samples"] > 400
    assert result["branches"] == bolt_branches(bench.output)

    always_on = summary(bench.run("export", "--json", "--binary", bench.hot))
    assert 0 < always_on["samples"] < result["samples"] / 2
    wait_for(lambda: not recordings(daemon), "the recording to end")


def test_longer_windows_give_more_branches_for_a_sample(bench, daemon):
    if daemon.get("/v1/status")["source"] != "software":
        pytest.skip("only the software source has windows")

    def density(*options):
        result = summary(bench.run("record", "--json", "-F", 999, *options, bench.hot, 100))
        return result["branches"] / result["samples"]

    assert 3 < density() / density("--instructions", 256) < 5


def test_the_command_keeps_its_files_signals_and_exit_status(bench):
    script = f"{bench.hot} 30; cat; ls /proc/$$/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"
    plain = subprocess.run(["sh", "-c", script], input="hi\n", capture_output=True, text=True)
    assert bench.run("record", "sh", "-c", script, input="hi\n").stdout == plain.stdout

    assert bench.run("record", "sh", "-c", f"{bench.hot} 30; exit 42").returncode == 42
    assert bench.run("record", "sh", "-c", f"{bench.hot} 30; kill $$").returncode == 143
    assert bench.run("record", "/no/such/program").returncode == 127


def test_mistakes_are_refused_before_the_command_runs(bench, daemon, scratch):
    touch = ["--", "touch", scratch / "ran"]
    for options, status in [
        (["--format", "gprof"], 2),
        (["--binary", __file__], 1),
        (["-F", "0"], 2),
        (["--duration", "soon"], 2),
        (["--pid", "1"], 2),
        (["-o", scratch / "second"], 2),
    ]:
        assert bench.run("record", *options, *touch).returncode == status, options
    assert bench.run("record", "--all-users", *touch, uid=ALICE).returncode == 1
    missing = daemon.perfctl("record", "-o", scratch / "missing/profile", *touch, check=False)
    assert missing.returncode == 1 and "No such file" in missing.stderr
    assert not (scratch / "ran").exists()


def test_ctrl_c_writes_what_there_is(bench, daemon):
    pid, terminal = pty.fork()
    if pid == 0:
        command = bench.command("record", bench.hot, FOREVER_MS)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(command[0], command)
    try:
        shown = b""
        while b"samples in" not in shown:
            shown += os.read(terminal, 4096)
        wait_for_samples(daemon)
        os.write(terminal, b"\x03")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 128 + signal.SIGINT
    finally:
        os.close(terminal)
    assert bolt_branches(bench.output) > 1000


def test_a_process_is_recorded_for_a_duration_or_until_it_exits(bench, daemon, spawn):
    target = spawn(*as_user(ALICE), bench.hot, FOREVER_MS)
    wait_for(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(bench.hot))
    assert summary(bench.run("record", "--json", "-p", target.pid, "-d", "1s"))["samples"] > 50

    recorder = bench.start("--pid", target.pid)
    wait_for_samples(daemon)
    target.kill()
    assert recorder.wait(timeout=30) == 0


def test_every_pid_is_recorded_with_the_workers_that_it_already_has(bench, daemon, spawn):
    master = spawn("sh", "-c", f"{bench.hot} {FOREVER_MS} & {bench.hot} {FOREVER_MS} & wait")
    other = spawn(bench.hot, FOREVER_MS)
    spawn(bench.hot, FOREVER_MS)
    workers = wait_for(lambda: len(children(master.pid)) == 2 and children(master.pid))

    recorder = bench.start("--pid", master.pid, "--pid", other.pid, "-F", 499)
    wait_for_samples(daemon, 300)

    def recorded():
        reply = daemon.get("/v1/processes", recording=recordings(daemon)[0]["id"])
        return {row["pid"] for row in reply["processes"]} - {master.pid}

    wait_for(lambda: recorded() == {*workers, other.pid}, "samples of just those")
    recorder.terminate()
    assert recorder.wait(timeout=30) == 0 and bolt_branches(bench.output) > 1000


def test_a_recording_ends_when_its_client_dies(bench, daemon, spawn):
    def n_events():
        return sum("perf_event" in target for target, _ in descriptors(daemon.pid))

    before = n_events()
    recorder = bench.start("--pid", spawn(bench.hot, FOREVER_MS).pid)
    assert n_events() > before
    recorder.kill()
    wait_for(lambda: not recordings(daemon) and n_events() == before, "the events to be closed")
    assert not bench.output.exists()


def test_users_are_held_to_a_rate_a_number_and_their_own_processes(bench, daemon, spawn):
    refusal = bench.run("record", "--pid", spawn("sleep", 60).pid, uid=ALICE)
    assert refusal.returncode == 1 and "not yours" in refusal.stderr

    bench.start("-F", 20000, "sleep", 60, uid=ALICE)
    assert recordings(daemon)[0]["frequency_hz"] <= 4999
    assert "recordings_per_user" in bench.run("record", "true", uid=ALICE).stderr

    number = recordings(daemon)[0]["id"]
    for route in (f"recordings/{number}", f"profiles?recording={number}", "profiles?uid=0"):
        curl = ["curl", "-s", "--unix-socket", daemon.socket, f"http://localhost/v1/{route}"]
        reply = json.loads(subprocess.check_output([*as_user(BOB, GROUP), *curl]))
        assert reply["error"]["code"] == "forbidden"


def test_an_export_holds_one_users_samples(bench):
    def samples(*options, uid=0):
        result = bench.run("export", "--json", "--binary", bench.hot, *options, uid=uid)
        return json.loads(result.stdout)["samples"] if result.returncode == 0 else 0

    subprocess.run([*as_user(ALICE), bench.hot, "100"], check=True)
    alices = samples(uid=ALICE)
    assert alices > 0 and samples(uid=BOB) == samples() == samples("--uid", ALICE, uid=BOB) == 0
    assert f"--uid {ALICE}" in bench.run("export", "--binary", bench.hot).stderr

    subprocess.run([*as_user(BOB), bench.hot, "100"], check=True)
    assert samples(uid=ALICE) == samples("--uid", ALICE) == alices
    assert samples("--all-users") == alices + samples(uid=BOB)


def test_an_undumpable_process_is_neither_its_users_nor_roots_own(bench, puppet_program):
    script = "dumpable 0\n" + "native\n" * 5 + "exit\n"
    options = ["--binary", puppet_program]
    result = bench.run("record", *options, puppet_program, uid=ALICE, input=script)
    assert result.returncode == 1 or bolt_branches(bench.output) < 100

    def samples(*more, uid=0):
        result = bench.run("export", "--json", *options, *more, uid=uid)
        return json.loads(result.stdout)["samples"] if result.returncode == 0 else 0

    assert samples(uid=ALICE) < 3 and samples() == 0 and samples("--uid", ALICE) > 50


@pytest.fixture
def cgroup():
    with viewing.cgroup(f"perfd-test-{os.getpid()}") as path:
        yield path


def test_a_cgroup_gives_its_owner_only_their_own_samples(cgroup, bench, daemon, spawn, scratch):
    bobs = build_hot(scratch / "bobs", "-O1")
    for uid, program in [(ALICE, bench.hot), (BOB, bobs)]:
        (cgroup / "cgroup.procs").write_text(str(spawn(*as_user(uid), program, FOREVER_MS).pid))
    assert "delegated" in bench.run("record", "--cgroup", cgroup, uid=ALICE).stderr

    os.chown(cgroup, ALICE, ALICE)
    recorder = bench.start("--cgroup", f"/{cgroup.name}", uid=ALICE)
    wait_for_samples(daemon)
    profiles = daemon.get("/v1/profiles", recording=recordings(daemon)[0]["id"], uid="all")
    assert {row["uid"] for row in profiles["profiles"]} == {ALICE}
    recorder.terminate()
    assert recorder.wait(timeout=30) == 0
    assert f"samples in {bench.hot}" in recorder.stderr.read()


def test_pprof_has_the_names_of_jit_code(bench, daemon, puppet, puppet_program):
    puppet.write_map(entry(0, "JS:*first <a.js>"))
    recorder = bench.start("--pid", puppet.pid, name="pprof")
    assert puppet.name_of(0) == "JS:*first <a.js>"
    puppet.write_map(entry(0, "second"))
    assert puppet.name_of(0) == "second"
    puppet.exit()
    assert recorder.wait(timeout=30) == 0
    recorded = pprof_samples(bench.output)

    assert bench.run("export", "--binary", puppet_program, name="pprof").returncode == 0
    for samples in (recorded, pprof_samples(bench.output)):
        assert samples["JS:*first <a.js>"] >= 10 and samples["second"] >= 10


def test_a_recording_file_gives_every_format_later(bench, scratch):
    recorded = summary(bench.run("record", "--json", bench.hot, 100, name=None))
    saved = bench.output.rename(scratch / "run.perfd")
    for name in ("bolt", "gcc", "folded", "pprof", None):
        result = summary(bench.run("export", "--json", "--from", saved, name=name, uid=ALICE))
        assert 0.8 * recorded["samples"] < result["samples"] <= recorded["samples"], name
    copy = bench.output.rename(scratch / "copy.perfd")
    twice = summary(bench.run("export", "--json", "--from", saved, "--from", copy, name=None))
    assert twice["samples"] == 2 * recorded["samples"]


def test_the_library_that_has_the_time_gets_the_profile(bench, scratch):
    flags = ["-shared", "-fPIC", "-Wl,--emit-relocs"]
    library = compile_program("hot_work.c", scratch / "libhot.so", *flags)
    program = compile_program("hot_main.c", scratch / "driver", library)
    assert summary(bench.run("record", "--json", program, 100))["binary"] == str(library)


@pytest.mark.parametrize("launcher", ["chroot {root} /app 600", "sh -c 'chroot {root} /app 600'"])
def test_a_program_under_chroot_is_found(bench, scratch, launcher):
    (scratch / "root").mkdir()
    program = build_hot(scratch / "root/app", "-static")
    words = shlex.split(launcher.format(root=scratch / "root"))
    assert summary(bench.run("record", "--json", "--", *words))["binary"] == str(program)


def saved_recording(result):
    return re.search(r"saved in (\S+),", result.stderr)[1]


def test_a_recording_is_saved_when_its_export_fails(bench, scratch):
    other = build_hot(scratch / "other", "-O1")
    result = bench.run("record", "--binary", other, bench.hot, 100)
    assert result.returncode == 1 and not bench.output.exists()
    later = summary(bench.run("export", "--json", "--from", saved_recording(result)))
    assert later["binary"] == str(bench.hot) and later["samples"] > 100
    assert str(bench.hot) in run_as_printed(re.search("next: (.*)", result.stderr)[1])


def test_a_recording_is_saved_when_it_is_mostly_another_users(bench):
    result = bench.run("record", *as_user(ALICE), bench.hot, 200, name="folded")
    later = bench.run("export", "--json", "--from", saved_recording(result), "--uid", ALICE)
    assert summary(later)["samples"] > 200


def test_what_a_command_leaves_running_is_named_or_recorded(bench, daemon):
    script = f"(sleep 0.3; exec {bench.hot} 300) >/dev/null 2>&1 &"
    assert summary(bench.run("record", "--json", "-d", "1m", "sh", "-c", script))["samples"] > 300

    result = bench.run("record", "sh", "-c", "sleep 30 >/dev/null 2>&1 & echo $!")
    os.kill(int(result.stdout), signal.SIGKILL)
    assert f"--pid {int(result.stdout)} " in result.stderr and "--duration" in result.stderr


def test_it_says_when_it_gets_a_lower_rate(bench, daemon):
    if daemon.get("/v1/status")["source"] != "software":
        pytest.skip("only software samples cost enough")
    assert "throttled" not in bench.run("record", "-F", 499, bench.hot, 50).stderr

    assert "the most that perfd allows" in bench.run("record", "-F", 50000, bench.hot, 50).stderr


def test_what_a_binary_lacks_is_said_before_the_command_runs(bench, scratch):
    bare = compile_program("hot_main.c", scratch / "bare", PROGRAMS / "hot_work.c", "-g0")
    lines = bench.run("record", bare, 30).stderr.splitlines()
    assert [i for i, line in enumerate(lines) if "--emit-relocs" in line] == [0]

    refusal = bench.run("record", "--binary", bare, "touch", scratch / "ran", name="gcc")
    assert refusal.returncode == 1 and "with -g" in refusal.stderr
    assert not (scratch / "ran").exists()


def test_hot_code_without_debug_information_is_reported(bench, scratch):
    work = compile_program("hot_work.c", scratch / "work.o", "-c", "-g0")
    mixed = compile_program("hot_main.c", scratch / "mixed", work)
    assert "without debug information" in bench.run("record", mixed, 30, name="llvm").stderr
    assert "debug information" not in bench.run("record", bench.hot, 30, name="llvm").stderr


def test_the_commands_output_stays_out_of_a_profile_on_standard_output(daemon, bench):
    words = [BUILD / "perfctl", "--socket", daemon.socket, "record", "-o", "-", "--"]
    result = subprocess.run(
        [*words, "sh", "-c", f"echo hello; {bench.hot} 50"], capture_output=True
    )
    assert result.returncode == 0 and b"hello" in result.stderr
    bench.output.write_bytes(result.stdout)
    assert "hottest" in daemon.perfctl("functions", "--from", bench.output).stdout


def test_a_recording_outlasts_the_reader_of_its_messages(bench):
    """The command leaves a process behind, of which perfctl tells before it writes."""
    child = bench.start("--binary", bench.hot, "--", "sh", "-c", f"sleep 2 & {bench.hot} 200")
    child.stderr.close()
    assert child.wait() == 0 and bolt_branches(bench.output) > 0


def test_a_users_signal_reaches_the_command_and_does_not_end_the_recording(bench, scratch):
    ready = scratch / "ready"
    script = f"trap '{bench.hot} 200; exit 7' USR1; : >{ready}; while :; do sleep 0.1; done"
    child = bench.start("--binary", bench.hot, "--", "sh", "-c", script)
    wait_for(ready.exists, "the trap")
    child.send_signal(signal.SIGUSR1)
    assert child.wait() == 7 and bolt_branches(bench.output) > 0
