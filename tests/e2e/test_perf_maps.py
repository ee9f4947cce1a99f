"""Naming JIT code from perf maps."""

import os
import subprocess
import time

import pytest
from harness import PROGRAMS, as_user, wait_for
from puppet import JIT_START, entry

USER, STRANGER = 61001, 61002


def test_samples_are_named_from_the_map_as_it_was_then(puppet):
    puppet.write_map(entry(0, "first"))
    assert puppet.run("jit", 0) == ("first", "[jit]")
    earlier = puppet.samples()["first", "[jit]"]

    puppet.write_map(entry(0, "second"))
    assert puppet.name_of(0) == "second"
    assert puppet.samples()["first", "[jit]"] == earlier


def test_an_older_larger_entry_covers_what_is_left_of_it(puppet):
    puppet.write_map(entry(0, "arena", slots=8) + entry(1, "a") + entry(3, "b"))
    assert [puppet.name_of(slot) for slot in (1, 2, 3, 4)] == ["a", "arena", "b", "arena"]


def test_a_later_entry_does_not_name_earlier_code(puppet):
    puppet.write_map(entry(1, "other"))
    assert puppet.name_of(0) is None
    puppet.write_map(entry(0, "later"))
    assert puppet.name_of(1) == "other"
    assert ("later", "[jit]") not in puppet.samples()


@pytest.mark.parametrize("how", ["truncated", "replaced", "rewritten", "rewritten longer"])
def test_a_map_that_starts_over_is_noticed(puppet, how):
    path = puppet.write_map(entry(0, "old_0") + entry(1, "old_1"))
    assert puppet.name_of(1) == "old_1"

    if how == "truncated":
        puppet.write_map(entry(0, "new_0"), mode="w")
    elif how == "replaced":
        os.rename(puppet.write_map(entry(0, "new_0") * 3, side="x" * 200), path)
    else:
        extra = entry(3, "new_3") if "longer" in how else ""
        puppet.write_map(entry(0, "new_0") + entry(2, "new_2") + extra, mode="r+")
    assert [puppet.name_of(0), puppet.name_of(1)] == ["new_0", None]


def test_a_large_map_rewritten_in_the_middle_is_noticed(puppet):
    filler = entry(9, "f" * 100) * 3000
    puppet.write_map(filler + entry(0, "old") + filler)
    assert puppet.name_of(0) == "old"
    puppet.write_map(filler + entry(0, "new") + filler, mode="r+")
    assert puppet.name_of(0) == "new"


def test_entries_outside_executable_memory_go_and_come_back_when_needed(start_puppet, daemon):
    def map_bytes():
        return daemon.get("/v1/status")["caps"]["map_bytes"]["used"]

    puppet, forker, heir = start_puppet(), start_puppet(), start_puppet()
    lines = "".join(entry(slot, f"function{slot}") for slot in range(50_000))
    path = heir.write_map(entry(65, "leftover"))
    os.utime(path, (0, 0))
    heir.wait_for_sources(lambda maps: maps)
    heir.write_map(lines.replace(entry(65, "function65"), ""))
    assert heir.name_of(1) == "function1"
    whole = map_bytes()

    for each in (puppet, forker):
        each.write_map(lines)
        assert each.name_of(1) == "function1"
    wait_for(lambda: map_bytes() < 1.1 * whole, "two of the three maps to be pruned")
    assert puppet.name_of(63) == "function63"

    forker.tell("fork")
    for each in (puppet, forker, heir):
        each.tell("grow")
        assert each.name_of(64) == "function64"
    assert heir.name_of(65) is None


def test_lines_are_taken_as_they_are_really_written(puppet):
    start = JIT_START
    puppet.write_map(
        f"0x{start:016x} 0x0000000000000040 int J.hot(int)\r\n"
        "\n"
        "this is no entry\n"
        f"  {start + 0x40:X}\t40\t\tf\n"
        f"0x{start + 0x80:x} 40 bad \udcff\x1b[31m byte\n"
        f"{start:x} 0 empty\n"
    )
    assert puppet.name_of(0) == "int J.hot(int)"
    assert puppet.name_of(1) == "f"
    assert puppet.name_of(2) == "bad \ufffd\x1b[31m byte"
    assert [(row["lines"], row["bad_lines"]) for row in puppet.sources()] == [(4, 1)]
    assert "\x1b" not in puppet.daemon.perfctl("functions", puppet.pid).stdout


def test_a_half_written_line_is_waited_for(puppet):
    puppet.write_map(entry(5, "other") + f"{JIT_START:x} 2")
    assert puppet.name_of(5) == "other"
    puppet.write_map("0 f\n")
    assert puppet.name_of(0) == "f"
    assert puppet.get("/code", function="f")["size"] == 0x20
    assert puppet.sources()[0]["bad_lines"] == 0


def test_a_last_line_without_newline_is_taken_once_its_writer_is_done(start_puppet):
    def start(held):
        puppet = start_puppet()
        path = puppet.write_map(entry(0, "whole_name").rstrip())
        if held:
            puppet.tell("hold", path)
        return puppet

    held, closed = start(True), start(False)
    wait_for(lambda: closed.name_of(0) == "whole_name", "the line to be taken")
    assert held.name_of(0) is None
    held.exit()
    held.daemon.wait_for_function(held.pid, "whole_name")


def test_a_retired_range_has_no_name(puppet):
    puppet.write_map(entry(0, "gone", slots=2) + entry(0, "-"))
    assert [puppet.name_of(0), puppet.name_of(1)] == [None, "gone"]


def test_code_in_a_memfd_is_named(puppet):
    puppet.tell("memfd")
    puppet.write_map(entry(0, "dotnet_method"))
    assert puppet.run("jit", 0) == ("dotnet_method", "[jit]")


def test_the_map_names_what_elf_does_not(start_puppet, build):
    program = build("puppet.c", "-no-pie")
    symbols = subprocess.check_output(["nm", "-S", program], text=True).splitlines()
    address, size = next(line for line in symbols if "native_loop" in line).split()[:2]

    for expected in ("native_loop", "from_map"):
        puppet = start_puppet(program=program)
        puppet.write_map(f"{address} {size} from_map\n")
        assert puppet.run("native") == (expected, "puppet")
        puppet.exit()
        subprocess.run(["strip", program], check=True)


def test_a_container_is_looked_into_by_its_innermost_pid(start_puppet):
    private = 'mount -t tmpfs tmpfs /tmp && exec "$0"'
    puppet = start_puppet("unshare", "--mount", "--pid", "--fork", "sh", "-c", private)
    assert puppet.inner_pid == 1
    puppet.write_map(entry(0, "contained"))
    assert puppet.name_of(0) == "contained"
    puppet.exit()
    assert puppet.samples()["contained", "[jit]"] > 0


@pytest.mark.parametrize("parent_was_sampled", [True, False])
def test_a_forked_child_inherits_entries(puppet, parent_was_sampled):
    puppet.write_map(entry(0, "parents") + entry(1, "parents_too"))
    if parent_was_sampled:
        assert puppet.name_of(0) == "parents"
    puppet.tell("fork")
    puppet.write_map(entry(1, "childs"))
    assert [puppet.name_of(0), puppet.name_of(1)] == ["parents", "childs"]
    assert {row["origin"] for row in puppet.sources()} == {"inherited", "file"}


def test_what_a_parent_writes_after_the_fork_is_not_the_childs(puppet):
    path = puppet.write_map(entry(0, "before"))
    assert puppet.name_of(0) == "before"
    puppet.tell("fork")
    with open(path, "a") as file:
        file.write(entry(0, "after"))
    assert puppet.name_of(0) == "before"


def test_exec_starts_afresh(puppet, puppet_program):
    puppet.write_map(entry(0, "old_life"))
    assert puppet.name_of(0) == "old_life"
    puppet.tell("exec", puppet_program)
    assert puppet.name_of(0) is None
    puppet.write_map(entry(1, "new_life"))
    assert [puppet.name_of(1), puppet.name_of(0)] == ["new_life", None]
    assert puppet.samples()["old_life", "[jit]"] > 0


def test_a_file_left_by_an_earlier_process_is_ignored(puppet):
    temporary = puppet.write_map(entry(0, "stale"), side="x" * 200)
    os.utime(temporary, (time.time() - 60,) * 2)
    os.rename(temporary, puppet.map_path())
    assert puppet.name_of(0) is None
    assert "earlier process" in puppet.wait_for_sources(len)[0]["refused"]

    puppet.write_map(entry(1, "appended"))
    assert [puppet.name_of(1), puppet.name_of(0)] == ["appended", None]


def test_side_files_are_merged_and_the_newest_entry_wins(puppet):
    puppet.write_map(entry(0, "main") + entry(1, "main_1"))
    assert puppet.name_of(1) == "main_1"
    puppet.write_map(entry(1, "side"), side="plugin")
    puppet.wait_for_sources(lambda maps: len(maps) == 2)
    assert [puppet.name_of(0), puppet.name_of(1)] == ["main", "side"]
    puppet.write_map(entry(1, "main_again"))
    assert puppet.name_of(1) == "main_again"


def test_an_added_map_names_what_was_unknown(puppet, scratch):
    assert puppet.name_of(0) is None
    unknown = puppet.samples()[None, "[jit]"]
    (scratch / "extra.map").write_text(entry(0, "added").rstrip())

    puppet.daemon.perfctl("map", "add", puppet.pid, scratch / "extra.map")
    assert puppet.samples()["added", "[jit]"] == unknown
    assert "extra.map" in puppet.daemon.perfctl("map", "list", puppet.pid).stdout

    puppet.daemon.perfctl("map", "remove", puppet.pid, puppet.sources()[0]["name"])
    assert puppet.samples()[None, "[jit]"] == unknown

    puppet.exit()
    puppet.daemon.perfctl("map", "add", puppet.pid, "-", input=entry(0, "piped"))
    assert puppet.samples()["piped", "[jit]"] == unknown


def test_an_added_map_keeps_its_name_in_a_forked_child(puppet):
    puppet.daemon.perfctl("map", "add", puppet.pid, "-", input=entry(0, "added"))
    (added,) = puppet.sources()
    puppet.tell("fork")
    assert puppet.name_of(0) == "added"
    assert [(row["name"], row["origin"]) for row in puppet.sources()] == [
        (added["name"], "inherited")
    ]


def test_what_is_not_a_map_is_refused(puppet):
    result = puppet.daemon.perfctl("map", "add", puppet.pid, "-", input="hello\n", check=False)
    assert result.returncode == 1 and "not a perf map" in result.stderr
    assert puppet.sources() == []


@pytest.mark.parametrize(
    "kind, reason",
    [
        ("fifo", "not a regular file"),
        ("device", "not a regular file"),
        ("symlink", "symbolic link"),
        ("stranger's", "owner"),
        ("root's secret", "owner"),
    ],
)
def test_an_untrusted_file_is_refused(start_puppet, scratch, kind, reason):
    puppet = start_puppet(*as_user(USER))
    path, planted = puppet.map_path(), scratch / "planted"
    planted.write_text(entry(0, "planted"))
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "device":
        os.mknod(path, 0o020644, os.makedev(1, 5))
    elif kind == "symlink":
        path.symlink_to(planted)
    else:
        os.chown(planted, STRANGER if kind == "stranger's" else 0, 0)
        planted.chmod(0o644 if kind == "stranger's" else 0o600)
        planted.rename(path)

    assert puppet.name_of(0) is None
    assert reason in puppet.wait_for_sources(len)[0]["refused"]


def test_a_program_is_not_trusted_as_the_root_that_started_it(
    start_daemon, start_puppet, puppet_program
):
    """At this rate, the new program is hardly ever sampled before its maps are asked for."""
    daemon = start_daemon("--frequency", "19")
    puppet = start_puppet(daemon=daemon)
    for _ in range(5):
        puppet.tell("native")
    daemon.wait_for_samples(puppet.pid, 1)
    puppet.tell("become", USER)
    puppet.tell("exec", puppet_program)
    time.sleep(0.3)

    secret = puppet.map_path()
    secret.touch(0o600)
    secret.write_text(entry(0, "secret"))
    (source,) = puppet.wait_for_sources(len)
    assert "owner" in (source["refused"] or "") and not source["lines"]


def test_a_users_private_map_is_read(start_puppet):
    puppet = start_puppet(*as_user(USER))
    path = puppet.write_map(entry(0, "private"))
    os.chown(path, USER, USER)
    path.chmod(0o600)
    assert puppet.name_of(0) == "private"


def test_a_hanging_file_system_delays_only_its_own_process(start_puppet, build, daemon):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this machine has no /dev/fuse")
    stuck = start_puppet("unshare", "--mount", build("hanging_fs.c"), "/tmp")
    healthy = start_puppet()
    for turn in range(3):
        stuck.tell("jit", 0)
        healthy.write_map(entry(0, f"turn_{turn}"))
        assert healthy.name_of(0) == f"turn_{turn}"

    # Its last samples in JIT code may still be waiting, and then count for the first try.
    wait_for(lambda: stuck.run("native") == ("native_loop", "puppet"), "its native code's name")
    wait_for(lambda: daemon.get("/v1/status")["reader"]["timeouts"], "the reader's deadline")
    assert healthy.name_of(0) == "turn_2"


def test_every_real_map_loads(puppet, test_data):
    paths = sorted((test_data / "maps").glob("*.map"))
    assert paths
    for path in paths:
        lines = [line for line in path.read_bytes().split(b"\n") if line.strip()]
        puppet.daemon.perfctl("map", "add", puppet.pid, path)
        row = puppet.sources()[-1]
        assert row["lines"] + row["bad_lines"] == len(lines), path
        assert row["bad_lines"] <= 4, path  # The rest of names that hold a newline.


def node(spawn, scratch, request, *arguments):
    process = spawn("node", *arguments, cwd=scratch)
    request.addfinalizer(lambda: subprocess.run(["rm", "-f", f"/tmp/perf-{process.pid}.map"]))
    return process


HOT_JS = (
    "function hotFunction(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0;"
    " return s } for (;;) hotFunction(1e6)"
)


def hottest(daemon, pid):
    daemon.wait_for_samples(pid, 300)
    return daemon.get(f"/v1/processes/{pid}/functions")["functions"][0]


def test_node_shows_its_hot_function(daemon, spawn, scratch, request):
    pid = node(spawn, scratch, request, "--perf-basic-prof", "-e", HOT_JS).pid
    wait_for(lambda: "hotFunction" in (hottest(daemon, pid)["name"] or ""), "the hot function")
    wait_for(lambda: hottest(daemon, pid)["branches"]["total"] > 1000, "its branches")
    hot = hottest(daemon, pid)
    assert "hotFunction" in hot["name"] and hot["branches"]["cond_not_taken"] > 0
    assert "hotFunction" in daemon.perfctl("functions", pid).stdout


def test_node_without_a_map_gets_advice(daemon, spawn, scratch, request):
    pid = node(spawn, scratch, request, "-e", HOT_JS).pid
    wait_for(lambda: hottest(daemon, pid)["module"] == "[jit]", "JIT code")
    result = daemon.perfctl("functions", pid)
    assert "--perf-basic-prof" in result.stdout + result.stderr


def test_node_reusing_addresses_keeps_each_functions_samples(daemon, spawn, scratch, request):
    count = 60
    arguments = ["--perf-basic-prof", "--expose-gc", PROGRAMS / "churn.js", count]
    process = node(spawn, scratch, request, *arguments)
    process.wait()
    functions = daemon.functions(process.pid)

    # Each ran for as long as the others, so samples above twice the usual share are another's.
    samples = [
        sum(row["samples"] for name, row in functions.items() if f"generated{i} " in name)
        for i in range(count)
    ]
    usual = sorted(samples)[count // 2]
    assert usual >= 8
    assert sum(min(n, 2 * usual) for n in samples) >= 0.95 * sum(samples)
    assert sum(n > 0 for n in samples) >= 0.95 * count


def test_java_is_named_once_it_is_asked_for_a_map(daemon, spawn, scratch, request):
    subprocess.run(["javac", "-d", scratch, PROGRAMS / "Hot.java"], check=True)
    process = spawn("java", "-cp", scratch, "Hot", stdout=subprocess.PIPE)
    request.addfinalizer(lambda: subprocess.run(["rm", "-f", f"/tmp/perf-{process.pid}.map"]))
    process.stdout.readline()
    wait_for(lambda: hottest(daemon, process.pid)["module"] == "[jit]", "JIT code")
    hint = daemon.get(f"/v1/processes/{process.pid}/functions")["hint"]
    assert f"jcmd {process.pid} Compiler.perfmap" in hint

    for _ in range(2):
        subprocess.run(["jcmd", str(process.pid), "Compiler.perfmap"], check=True)
        wait_for(lambda: "Hot." in (hottest(daemon, process.pid)["name"] or ""), "the method")


def test_many_late_maps_of_one_user_all_name_their_samples(start_puppet):
    """They take turns, since each naming needs a thread and a copy of the counts."""
    puppets = [start_puppet() for _ in range(6)]
    for puppet in puppets:
        assert puppet.name_of(0) is None
    for puppet in puppets:
        puppet.write_map(entry(0, f"late_{puppet.pid}"))
    daemon, pids = puppets[0].daemon, ",".join(str(puppet.pid) for puppet in puppets)

    def names():
        rows = daemon.get("/v1/functions", pid=pids, search="late_")["functions"]
        return {row["name"] for row in rows}

    wait_for(lambda: names() == {f"late_{puppet.pid}" for puppet in puppets}, "all the names")
