"""Stripped programs, and the debug files that name them."""

import os
import pwd
import re
import shutil
import subprocess
import time

import pytest
from harness import Daemon, as_user, wait_for
from naming import (
    ask,
    hottest,
    need,
    new_build_id,
    own_rows,
    run,
    run_to_end,
    settled,
    split_off_symbols,
    wait_for_name,
)

ALICE, BOB = 61001, 61002
OFFSET = r"puppet\+0x[0-9a-f]+"


@pytest.fixture
def linked(build, scratch):
    """Makes a stripped program with a .gnu_debuglink, and returns it and its debug file."""

    def make(*flags):
        program = build("puppet.c", *flags)
        debug = split_off_symbols(program, scratch / "elsewhere" / "puppet.debug")
        run("objcopy", f"--add-gnu-debuglink={debug}", program)
        return program, debug

    return make


@pytest.fixture
def cached(build, scratch):
    """A stripped program, and its debug file as it lies in the cache `scratch/cache`."""
    build_id = new_build_id()
    program = build("puppet.c", f"-Wl,--build-id=0x{build_id}")
    return program, split_off_symbols(program, scratch / "cache" / build_id / "debuginfo")


def test_each_function_of_a_stripped_file_has_a_row(daemon, build):
    build_id = new_build_id()
    program = build("puppet.c", f"-Wl,--build-id=0x{build_id}")
    symbols = subprocess.check_output(["nm", program], text=True)
    offset = int(re.search(r"(\w+) T native_loop", symbols)[1], 16)
    run("strip", program)
    pid = run_to_end(program, 100)

    assert hottest(daemon, pid=pid) == f"puppet+{offset:#x}"
    reply = settled(daemon, pid=pid, limit=1000)
    assert len({row["name"] for row in reply["functions"] if row["module"] == "puppet"}) >= 3
    assert f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug" in reply["hint"]
    assert "dec" in daemon.perfctl("annotate", pid, f"puppet+{offset:#x}").stdout.replace(
        "sub", "dec"
    )


@pytest.mark.parametrize(
    "folder, flags",
    [
        (".", "-Wl,--build-id"),
        (".debug", "-Wl,--build-id=none"),
        (".", "-Wl,--compress-debug-sections=zstd"),
    ],
)
def test_a_debug_link_is_followed(daemon, linked, scratch, folder, flags):
    program, debug = linked(flags)
    (scratch / folder).mkdir(exist_ok=True)
    shutil.move(debug, scratch / folder)
    pid = run_to_end(program, 100)
    assert hottest(daemon, pid=pid) == "native_loop"
    assert settled(daemon, pid=pid)["hint"] is None
    assert "; puppet.c:" in daemon.perfctl("annotate", pid, "native_loop").stdout


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_lines_are_read_under_any_compression(daemon, build, method):
    pid = run_to_end(build("puppet.c", f"-Wl,--compress-debug-sections={method}"), 100)
    assert hottest(daemon, pid=pid) == "native_loop"
    assert "; puppet.c:" in daemon.perfctl("annotate", pid, "native_loop").stdout


@pytest.mark.parametrize("option, reason", [("sha1", "build id"), ("none", "checksum")])
def test_another_builds_debug_file_is_refused_with_the_reason(
    daemon, linked, build, scratch, option, reason
):
    program, _ = linked(f"-Wl,--build-id={option}")
    other = build("puppet.c", f"-Wl,--build-id={option}", "-Dnative_loop=wrong", name="other")
    split_off_symbols(other, scratch / "puppet.debug")
    pid = run_to_end(program, 100)
    assert re.fullmatch(OFFSET, hottest(daemon, pid=pid))
    wait_for(lambda: "was refused" in settled(daemon, pid=pid)["hint"], "the refusal")
    hint = settled(daemon, pid=pid)["hint"]
    assert f"{scratch}/puppet.debug was refused" in hint and reason in hint


def test_symbols_in_gnu_debugdata_are_used(daemon, build, scratch):
    need("xz")
    program = build("puppet.c")
    mini = split_off_symbols(program, scratch / "mini")
    run("objcopy", "-S", "-K", "native_loop", mini)
    run("xz", mini)
    run("objcopy", "--add-section", f".gnu_debugdata={mini}.xz", program)
    assert hottest(daemon, pid=run_to_end(program, 100)) == "native_loop"


def test_a_compressed_symbol_table_is_read(daemon, build):
    program = build("puppet.c")
    run(need("eu-elfcompress"), "-q", "-n", ".symtab", "-n", ".strtab", "-t", "zlib", program)
    assert hottest(daemon, pid=run_to_end(program, 100)) == "native_loop"


def test_the_cache_of_debuginfod_is_searched(start_daemon, cached, scratch):
    daemon = start_daemon("-F", "999", env={"DEBUGINFOD_CACHE_PATH": str(scratch / "cache")})
    cached[1].chmod(0o400)
    pid = run_to_end(*as_user(ALICE), cached[0], 100)
    wait_for_name(daemon, "native_loop", pid=pid)
    assert own_rows(ask(daemon, f"/v1/functions?pid={pid}", ALICE))[0]["name"] == "native_loop"


def test_a_debug_file_that_comes_later_names_the_past_and_the_future(
    start_puppet, daemon, linked, scratch
):
    program, debug = linked("-Dnative_loop=_ZN5audio4stirEl")
    pid = run_to_end(program, 100)
    puppet = start_puppet(program=program)
    assert re.fullmatch(OFFSET, puppet.run("native")[0])

    shutil.move(debug, scratch)
    wait_for(lambda: hottest(daemon, pid=pid) == "audio::stir(long)", "the name")
    assert puppet.run("native")[0] == "audio::stir(long)"
    assert not any(re.fullmatch(OFFSET, name or "") for name, _ in puppet.samples())


def test_it_does_so_after_a_restart_and_for_good(start_daemon, linked, scratch):
    program, debug = linked("-no-pie", "-fuse-ld=lld")
    options = "-F", "999", "--state-dir", scratch / "state"
    past = {"since": int(time.time() * 1000), "comm": "puppet"}
    with Daemon(*options) as daemon:
        run_to_end(program, 100)
        assert re.fullmatch(OFFSET, hottest(daemon, **past))
    program.unlink()

    shutil.move(debug, scratch)
    with Daemon(*options) as daemon:
        wait_for(lambda: hottest(daemon, **past) == "native_loop", "the name")
    (scratch / debug.name).unlink()
    with Daemon(*options) as daemon:
        assert hottest(daemon, **past) == "native_loop"


def test_a_recording_file_is_named_where_the_debug_file_is(daemon, start_daemon, cached, scratch):
    pid = run_to_end(cached[0], 100)
    assert re.fullmatch(OFFSET, hottest(daemon, pid=pid))
    (scratch / "run.perfd").write_bytes(daemon.get("/v1/export", pid=pid))
    environment = {"DEBUGINFOD_CACHE_PATH": str(scratch / "cache")}
    replay = start_daemon("--replay", scratch / "run.perfd", env=environment)
    wait_for_name(replay, "native_loop")


def test_a_refusal_does_not_tell_of_a_file_in_a_closed_folder(daemon, linked, scratch):
    program, _ = linked()
    (scratch / ".debug").mkdir(0o700)
    (scratch / ".debug/puppet.debug").write_text("secret")
    alices, roots = run_to_end(*as_user(ALICE), program, 100), run_to_end(program, 100)
    wait_for(lambda: "was refused" in settled(daemon, pid=roots)["hint"], "the refusal")
    settled(daemon, pid=alices)
    for path in (f"/v1/functions?pid={alices}", "/v1/symbols"):
        assert ".debug/puppet.debug" not in str(ask(daemon, path, ALICE))


def test_a_link_into_a_closed_folder_shows_a_user_no_names(daemon, linked, scratch):
    program, debug = linked()
    debug.parent.chmod(0o700)
    (scratch / debug.name).symlink_to(debug)
    pid = run_to_end(*as_user(ALICE), program, 100)
    wait_for_name(daemon, "native_loop", pid=pid)
    assert "native_loop" not in str(ask(daemon, f"/v1/functions?pid={pid}", ALICE))


def test_a_name_may_start_with_a_dollar_as_swifts_do(daemon, build):
    program = build("puppet.c")
    run("objcopy", "--redefine-sym", "native_loop=$s4main4loopyyF", program)
    wait_for_name(daemon, "$s4main4loopyyF", pid=run_to_end(program, 100))


def test_a_users_own_debug_file_names_nobody_elses_code(daemon, linked, scratch):
    program, debug = linked()
    os.chown(shutil.move(debug, scratch), ALICE, ALICE)
    alices, bobs = (run_to_end(*as_user(uid), program, 100) for uid in (ALICE, BOB))

    wait_for_name(daemon, "native_loop", pid=alices)
    assert own_rows(ask(daemon, f"/v1/functions?pid={alices}", ALICE))[0]["name"] == "native_loop"
    assert re.fullmatch(OFFSET, hottest(daemon, pid=bobs))
    assert re.fullmatch(OFFSET, hottest(daemon, pid=f"{alices},{bobs}"))
    path = f"/v1/functions?pid={bobs}"
    wait_for(lambda: "belongs to another user" in ask(daemon, path, BOB)["hint"], "the refusal")


def test_a_copied_build_id_does_not_show_a_user_roots_names(start_daemon, cached, scratch):
    daemon = start_daemon("-F", "999", env={"DEBUGINFOD_CACHE_PATH": str(scratch / "cache")})
    os.chown(cached[0], ALICE, ALICE)
    pid = run_to_end(*as_user(ALICE), cached[0], 100)
    wait_for_name(daemon, "native_loop", pid=pid)
    assert "native_loop" not in str(ask(daemon, f"/v1/functions?pid={pid}", ALICE))


@pytest.fixture
def daemon_with_alices_cache(start_daemon, scratch):
    """Returns the daemon, and the folder in which Alice's home has its cache."""
    passwd = scratch / "passwd"
    passwd.write_text(f"alice:x:{ALICE}:{ALICE}::{scratch}/home:/bin/sh\n")
    assert ALICE not in {entry.pw_uid for entry in pwd.getpwall()}
    (scratch / "home/.cache").mkdir(parents=True)

    script = f'mount --bind {passwd} /etc/passwd && exec "$@"'
    daemon = start_daemon("-F", "999", prefix=["unshare", "--mount", "sh", "-c", script, "sh"])
    return daemon, scratch / "home/.cache/debuginfod_client"


def test_a_link_in_a_users_cache_does_not_show_roots_names(
    daemon_with_alices_cache, cached, scratch
):
    daemon, cache = daemon_with_alices_cache
    (scratch / "cache").chmod(0o700)
    cache.symlink_to(scratch / "cache")
    pid = run_to_end(*as_user(ALICE), cached[0], 100)
    wait_for_name(daemon, "native_loop", pid=pid)
    assert "native_loop" not in str(ask(daemon, f"/v1/functions?pid={pid}", ALICE))


def test_a_users_home_is_searched(daemon_with_alices_cache, cached, scratch):
    daemon, cache = daemon_with_alices_cache
    os.chown(cached[1], ALICE, ALICE)
    shutil.move(scratch / "cache", cache)
    wait_for_name(daemon, "native_loop", pid=run_to_end(*as_user(ALICE), cached[0], 100))
