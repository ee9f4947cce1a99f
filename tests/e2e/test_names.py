"""Names of native code: wherever it lies, however it was linked, and however soon it has gone."""

import os
import platform
import re
import shutil
import subprocess
import time
import zipfile

import pytest
from harness import PROGRAMS, ROOT, Daemon, wait_for
from naming import hottest, need, own_rows, run, run_to_end, settled
from test_stacks import fold, share

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is x86-64")
LOADER = "/lib64/ld-linux-x86-64.so.2"


def plugin(build, *flags):
    flags = ["-shared", "-fPIC", "-fno-builtin", "-DNAME=in_library", *flags]
    return build("plugin.c", *flags, name="plugin.so")


def roots_of(daemon, pid):
    return fold(daemon.get("/v1/stacks", pid=pid, limit=10**6))


@x86_only
@pytest.mark.parametrize("before_perfd", [False, True])
@pytest.mark.parametrize(
    "mode, linker, name",
    [
        ("program", "bfd", "moved_loop"),
        ("library", "bfd", "in_library"),
        ("library", "lld", "in_library"),
        ("unloaded", "bfd", None),
    ],
)
def test_text_that_was_moved_keeps_its_names_and_stacks(
    start_daemon, spawn, build, mode, linker, name, before_perfd
):
    library = plugin(build, f"-fuse-ld={linker}", "-Wl,-z,separate-code")
    daemon = None if before_perfd else start_daemon("-F", "999")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = spawn(build("moved_text.c"), mode, library, **pipes)
    child.stdout.readline()
    daemon = daemon or start_daemon("-F", "999")
    child.communicate()

    rows = own_rows(settled(daemon, pid=child.pid))
    names = [row["name"] for row in rows if row["module"] != "libc.so.6"]
    assert name in names[:2] and (name or rows[0]["module"] == "[jit]")
    assert not name or share(roots_of(daemon, child.pid), "^_start;.*;main;") > 0.9


@x86_only
def test_a_library_inside_an_archive_is_named(daemon, build, scratch):
    library = build("puppet.c", "-shared", "-fPIC")
    symbols = subprocess.check_output(["nm", library], text=True)
    offset = int(re.search(r"(\w+) T native_loop", symbols)[1], 16)
    with zipfile.ZipFile(scratch / "app.zip", "w") as archive:
        archive.writestr("a", bytes(2 * 4096 - 2 * len("a") - 2 * 30))
        archive.write(library, "b")
    start = (scratch / "app.zip").read_bytes().index(b"\x7fELF")

    words = build("moved_text.c"), "inside", scratch / "app.zip", start, offset
    pid = run_to_end(*words, stdin=subprocess.DEVNULL)
    row = own_rows(settled(daemon, pid=pid))[0]
    assert (row["name"], row["module"]) == ("native_loop", "app.zip!0x2000")
    assert "taken" in daemon.perfctl("annotate", pid, "native_loop").stdout
    assert share(roots_of(daemon, pid), "^_start;.*;main;native_loop") > 0.9


@x86_only
@pytest.mark.parametrize("before_perfd", [False, True])
def test_a_program_started_through_the_loader_is_the_program(
    start_puppet, start_daemon, puppet_program, before_perfd
):
    puppet = start_puppet(LOADER)
    if before_perfd:
        puppet.daemon = start_daemon("-F", "999")
    assert puppet.run("native") == ("native_loop", "puppet")
    puppet.run("jit", 0)
    process = puppet.get("")
    # It may also have been sampled between pytest's fork and its exec.
    programs = [row["exe"] for row in process["programs"] if "python" not in row["comm"]]
    assert programs == [process["exe"]] == [str(puppet_program)]


@pytest.fixture
def prompt_daemon(start_daemon):
    """It has to open a file within that program's life, whatever else the machine is doing."""
    return start_daemon("-F", "999", prefix=["nice", "-n", "-20"])


def names_nine_of_ten(daemon, run_one):
    """A daemon that looked only ten times a second would name three or four."""
    rounds = ([run_one() for _ in range(10)] for _ in range(10))
    return any(
        sum(hottest(daemon, pid=pid) == "native_loop" for pid in pids) >= 9 for pids in rounds
    )


def test_a_program_that_is_deleted_at_once_is_named(prompt_daemon, puppet_program, scratch):
    def run_one():
        pid = run_to_end(shutil.copy(puppet_program, scratch / "test"), 30)
        (scratch / "test").unlink()
        return pid

    assert names_nine_of_ten(prompt_daemon, run_one)


def test_so_is_one_whose_container_ends_with_it(prompt_daemon, puppet_program, scratch):
    """Its C library goes too, so the stacks are whole only if that was read in time."""
    libc = re.search(r"/\S+libc.so.6", subprocess.check_output(["ldd", puppet_program], text=True))
    script = f"""mount -t tmpfs tmpfs {scratch} && cp {libc[0]} {scratch} &&
        cp {puppet_program} {scratch}/contained &&
        LD_LIBRARY_PATH={scratch} exec {scratch}/contained 40"""
    assert names_nine_of_ten(
        prompt_daemon, lambda: run_to_end("unshare", "--mount", "sh", "-c", script)
    )
    stacks = fold(prompt_daemon.get("/v1/stacks", comm="contained", limit=10**6))
    assert share(stacks, "^_start;.*native_loop") > 0.5 * share(stacks, "native_loop"), stacks


def test_a_file_system_can_be_unmounted_right_after_its_program(daemon, puppet_program, scratch):
    for _ in range(10):
        run("mount", "-t", "tmpfs", "tmpfs", scratch)
        try:
            run_to_end(shutil.copy(puppet_program, scratch), 30)
            run("umount", scratch)
        finally:
            wait_for(lambda: not scratch.is_mount() or not subprocess.call(["umount", scratch]))


def test_a_known_file_is_not_identified_again(daemon, puppet_program):
    def requests_for(n_runs):
        before = daemon.get("/v1/status")["reader"]["requests"]
        for _ in range(n_runs):
            run_to_end(puppet_program, 10)
            time.sleep(0.11)
        return daemon.get("/v1/status")["reader"]["requests"] - before

    # Other programs on the machine ask too.
    assert any(requests_for(8) < 8 for _ in range(10))


def test_a_file_that_is_overwritten_in_place_gets_its_new_names(daemon, build, scratch):
    for name in ("first", "other", "third"):
        content = build("puppet.c", f"-Dnative_loop={name}").read_bytes()
        (scratch / "program").write_bytes(content)
        (scratch / "program").chmod(0o755)
        assert hottest(daemon, pid=run_to_end(scratch / "program", 50)) == name


def test_two_static_functions_of_one_name_are_two_rows(daemon, scratch):
    loop = 'static __attribute__((noinline)) void helper(long n) { while (n--) asm volatile(""); }'
    (scratch / "a.c").write_text(f"{loop} void a(long n) {{ helper(n); }}")
    (scratch / "b.c").write_text(f"{loop} void a(long); int main() {{ a(1e8); helper(3e8); }}")
    run("gcc", "-O1", "-o", "both", "a.c", "b.c", cwd=scratch)
    reply = settled(daemon, pid=run_to_end(scratch / "both"), search="helper")
    assert [row["name"] for row in reply["functions"]] == ["helper", "helper"]
    assert len({row["offset"] for row in reply["functions"]}) == 2


def test_a_name_that_hangs_the_demangler_stays_mangled(daemon, build):
    name = "_RMNvNlIC0FGFFFFFFFFFFF_"
    pid = run_to_end(build("puppet.c", f"-Dnative_loop={name}"), 100)
    assert hottest(daemon, pid=pid) == name
    assert daemon.get("/v1/status")["reader"]["crashes"] == 0


def test_a_name_of_many_kilobytes_is_demangled_also_in_history(build, scratch):
    types = [f"type_{i:015}" for i in range(300)]
    program = build("puppet.c", "-Dnative_loop=_Z1f" + "".join(f"20{name}" for name in types))
    options = "-F", "999", "--state-dir", scratch / "state"
    since = int(time.time() * 1000)

    # With so little room for edges, tables are sealed before their names are demangled.
    for config in ("", "max_edges = 256"):
        with Daemon(*options, config=config) as daemon:
            pid = run_to_end(program, 100)
            run("/usr/bin/python3", "-c", "import json, re")
            daemon.wait_for_samples(pid, 50)
    with Daemon(*options) as daemon:
        reply = settled(daemon, since=since, comm="puppet", search="type_0")
    assert [row["name"] for row in reply["functions"]] == [f"f({', '.join(types)})"]


@x86_only
@pytest.mark.parametrize(
    "flags",
    [
        "-Wl,-z,lazy",
        "-Wl,-z,now,-z,ibtplt",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=lld -Wl,-z,force-ibt",
        "-fuse-ld=lld -Wl,-z,retpolineplt",
        "-fuse-ld=lld -Wl,-z,retpolineplt,-z,now",
        "-fuse-ld=mold",
        "-fuse-ld=mold -Wl,-z,now",
    ],
)
def test_plt_stubs_are_named(puppet, build, flags):
    need(f"ld.{(re.findall('ld=([a-z]+)', flags) or ['bfd'])[0]}")
    puppet.tell("dlopen", plugin(build, "-s", *flags.split()))
    puppet.run("library")
    assert "labs@plt" in {row["callee"] for row in puppet.get("/calls")["calls"]}
    rows = puppet.get("/functions", search="plugin.so")["functions"]
    assert all(row["name"] for row in rows if row["samples"])


@x86_only
def test_a_static_programs_stubs_go_by_their_indirect_functions(daemon, scratch):
    source = "#include <string.h>\nint main(int n, char **v) { for (long i = 0; i < 3e7; i++) "
    (scratch / "a.c").write_text(source + "n += strlen(v[0]); return 0; }")
    run("gcc", "-static", "-fno-builtin", "a.c", cwd=scratch)
    calls = daemon.get("/v1/calls", pid=run_to_end(scratch / "a.out"))["calls"]
    assert ("main", "strlen@plt") in {(row["caller"], row["callee"]) for row in calls}


def go_commands():
    """Every go on the PATH, since the layout of its table has changed several times."""
    paths = (shutil.which("go", path=folder) for folder in os.environ["PATH"].split(":"))
    return sorted({os.path.realpath(path) for path in paths if path}) or ["go"]


@x86_only
@pytest.mark.parametrize("go", go_commands())
@pytest.mark.parametrize(
    "mode, link",
    [("exe", ""), ("pie", ""), ("pie", "-linkmode=external -extldflags=-fuse-ld=lld")],
)
def test_a_stripped_go_program_has_names_and_whole_stacks(daemon, spawn, scratch, go, mode, link):
    source = ROOT / "tests/unwinder/workloads/words.go"
    options = f"-buildmode={mode}", f"-ldflags=-s -w {link}", "-o", scratch / "words"
    environment = {**os.environ, "CGO_ENABLED": "1" if link else "0", "CC": "gcc"}
    run(need(go), "build", *options, source, env=environment, cwd=PROGRAMS)
    pid = spawn(scratch / "words").pid
    daemon.wait_for_samples(pid, 400)
    stacks = roots_of(daemon, pid)
    assert share(stacks, r"^runtime.goexit;main.main.*;main.countWords;main.frameless$") > 0.01
    assert share(stacks, r"^\[incomplete") < 0.03, stacks
