"""perfctl fetches from a real debuginfod on loopback, and the daemon uses what it has fetched."""

import gzip
import json
import os
import re
import shutil
import subprocess

import made
import pytest
from harness import BUILD, as_user, wait_for
from naming import hottest, need, new_build_id, run, run_to_end, split_off_symbols

ALICE = 61001
URL = "http://127.0.0.1:8002"
DEAD_URL = "http://127.0.0.1:8003"


@pytest.fixture
def network(daemon, spawn):
    """A command prefix for a network of loopback alone, since debuginfod listens everywhere."""
    script = f"{need('ip')} link set lo up && echo && exec sleep 600"
    holder = spawn("unshare", "--net", "sh", "-c", script, stdout=subprocess.PIPE)
    assert holder.stdout.readline()
    return [need("nsenter"), f"--net=/proc/{holder.pid}/ns/net"]


@pytest.fixture
def program(build, spawn, scratch, network):
    """A stripped program, which the server at URL has, as well as its debug file."""
    build_id = new_build_id()
    program = build("puppet.c", f"-Wl,--build-id=0x{build_id}")
    split_off_symbols(program, scratch / "served" / "puppet.debug")
    shutil.copy(program, scratch / "served")
    server = need("debuginfod"), "-p", 8002, "-d", ":memory:", "-c", 1, "-F", scratch / "served"
    spawn(*network, *server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for kind in ("debuginfo", "executable"):
        curl = "curl", "--noproxy", "*", "-sfo", "/dev/null", f"{URL}/buildid/{build_id}/{kind}"
        wait_for(lambda: subprocess.call([*network, *curl]) == 0, "debuginfod")
    return program


@pytest.fixture
def perfctl(daemon, scratch, network):
    """Runs perfctl with a cache that the daemon does not know of."""
    for name in ("perfctl", "perfd"):
        shutil.copy(BUILD / name, scratch)
    os.chmod(daemon.socket, 0o666)
    (scratch / "cache").mkdir()

    def call(url, *words, uid=0):
        os.chown(scratch / "cache", uid, uid)
        environment = {
            "DEBUGINFOD_URLS": url,
            "DEBUGINFOD_CACHE_PATH": str(scratch / "cache"),
            "PERFD_SOCKET": str(daemon.socket),
        }
        command = *network, shutil.which("setpriv"), *as_user(uid)[1:], scratch / "perfctl", *words
        return run(*command, env=environment, capture_output=True, text=True)

    return call


@pytest.mark.parametrize("uid", [0, ALICE])
def test_a_view_fetches_only_if_it_is_asked_to(daemon, perfctl, program, scratch, uid):
    pid = run_to_end(*as_user(uid), program, 100)
    assert "native_loop" not in perfctl("", "functions", pid, uid=uid).stdout
    assert not list((scratch / "cache").iterdir())

    assert "native_loop" in perfctl(URL, "functions", pid, uid=uid).stdout
    assert hottest(daemon, pid=pid) == "native_loop"


def test_symbols_lists_what_lacks_names(perfctl, program):
    pid = run_to_end(program, 100)
    row = rf"\d% +{program} +/usr/lib/debug/.build-id/\w\w/\w+\.debug"
    assert re.search(row, perfctl("", "symbols", pid).stdout)

    # What the server does not have, such as the C library's debug file, is not "refused" either.
    left = json.loads(perfctl(URL, "symbols", pid, "--json").stdout)["stripped"]
    assert not any(file["path"] == str(program) or file["refused"] for file in left)


def test_a_server_that_is_down_costs_only_the_names(perfctl, build):
    program = build("puppet.c", "-s", f"-Wl,--build-id=0x{new_build_id()}")
    result = perfctl(DEAD_URL, "functions", run_to_end(program, 100))
    assert "puppet+0x" in result.stdout and result.stderr.count("cannot ask the servers") == 1


def test_a_recording_file_of_a_program_that_has_gone_is_annotated(
    daemon, perfctl, program, scratch
):
    pid = run_to_end(program, 100)
    assert hottest(daemon, pid=pid) != "native_loop"
    (scratch / "run.perfd").write_bytes(daemon.get("/v1/export", pid=pid))
    program.unlink()
    shown = perfctl(URL, "annotate", "--from", scratch / "run.perfd", "native_loop").stdout
    assert "; puppet.c:" in shown and "taken" in shown


def test_an_export_has_the_fetched_names_and_lines(perfctl, program, scratch):
    pid = run_to_end(program, 100)
    perfctl(URL, "export", "--pid", pid, "--format", "pprof", "-o", scratch / "out.gz")
    profile = gzip.decompress((scratch / "out.gz").read_bytes())
    assert b"native_loop" in profile and b"puppet.c" in profile


def test_a_compilers_format_takes_the_fetched_debug_file(perfctl, program, scratch):
    pid = run_to_end(program, 100)
    perfctl(URL, "export", "--pid", pid, "--format", "gcc", "-o", scratch / "out.afdo")
    assert b"native_loop" in (scratch / "out.afdo").read_bytes()


@pytest.mark.parametrize("format, names_binary", [("folded", False), ("gcc", False), ("gcc", True)])
def test_a_recording_has_the_fetched_names(perfctl, program, scratch, format, names_binary):
    binary = ["--binary", program] if names_binary else []
    result = perfctl(
        URL, "record", "-f", format, *binary, "-o", scratch / "out", "--", program, 100
    )
    assert b"native_loop" in (scratch / "out").read_bytes()
    assert "stripped" not in result.stderr and "no debug information" not in result.stderr


@pytest.mark.parametrize("of_files", [False, True])
def test_the_base_of_a_diff_has_the_fetched_names(daemon, perfctl, program, scratch, of_files):
    base, other = run_to_end(program, 100), run_to_end(BUILD / "perfctl", "--version")
    words = [other, "--base-pid", base]
    if of_files:
        assert hottest(daemon, pid=base) != "native_loop"
        words = [scratch / "base.perfd", made.write(scratch / "new.perfd", [made.samples("f", 9)])]
        words[0].write_bytes(daemon.get("/v1/export", pid=base))
    assert "native_loop" in perfctl(URL, "diff", "--json", *words).stdout
