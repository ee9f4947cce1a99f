"""perfd --replay, on real recordings and on made ones."""

import os
import shutil
import subprocess
import time

import perf_data
import pytest
from harness import BUILD, as_user
from naming import hottest, need, run

# Samples, entries that are not empty slots, and mispredicted ones.
RECORDINGS = {
    "skl-small-4.14.data": (13, 416 - 29, 21),
    "snb-syswide-3.8.data": (1916, 30656 - 262, 1906),
    "snb-syswide-raw-callchain-3.4.data": (513, 8208 - 15, 453),
    "snb-syswide-raw-callchain-3.4.pipe.data": (513, 8208 - 15, 453),
    "amd-spec-5.19.data": (8, 128, 9),
    "arm64-etm-hwindex-5.15.data": (5, 116, 0),
    "hsw-attr136-6.8.data": (145, 2320, 28),
    "wsm-taken-3.3.typed.data": (9232, 147712, 9319),
}

CALL_AND_RETURN = perf_data.stack(
    [(0x1000, 0x2000, perf_data.CALL), (0x2010, 0x1005, perf_data.RET)]
)


def made_recording(path, n_samples=10, **options):
    samples = [perf_data.sample(10 + i, 7, 0x1010, CALL_AND_RETURN) for i in range(n_samples)]
    return perf_data.write(path, [perf_data.comm(1, 7, "made"), *samples], **options)


def refusal(path, scratch):
    command = [BUILD / "perfd", "--socket", scratch / "sock", "--replay", path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert not (scratch / "sock").exists()
    return result.stderr


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_real_recording_gives_its_counts(start_daemon, test_data, name):
    daemon = start_daemon("--replay", test_data / "recordings" / name)
    status = daemon.get("/v1/status")
    total = daemon.get("/v1/processes")["total"]

    assert (status["samples"], total["total"], total["mispredicted"] or 0) == RECORDINGS[name]
    assert (status["source"], status["replay"]) == ("replay", {"truncated": False})
    assert total["cond_not_taken"] is None
    assert status["architecture"] == ("aarch64" if "arm64" in name else "x86_64")


def test_the_typed_recording_gives_perfs_statistics(start_daemon, test_data):
    daemon = start_daemon("--replay", test_data / "recordings/wsm-taken-3.3.typed.data")
    total = daemon.get("/v1/processes")["total"]

    assert total["types"] == {
        "COND": 113305,
        "UNCOND": 13743,
        "IND": 693,
        "CALL": 8375,
        "RET": 7523,
    }
    assert (total["cond_fwd"], total["cond_bwd"]) == (28264, 85041)
    assert (total["cross_4k"], total["cross_2m"]) == (23167, 693)


def test_a_system_wide_recording_keeps_pid_0(start_daemon, test_data):
    daemon = start_daemon("--replay", test_data / "recordings/snb-syswide-3.8.data")
    pids = {row["pid"] for row in daemon.get("/v1/processes")["processes"]}
    assert 0 in pids and len(pids) == 17


def test_a_replay_needs_no_privileges_and_reads_a_pipe(start_daemon, scratch):
    path = made_recording(scratch / "perf.data")
    user = as_user(65534) if os.geteuid() == 0 else []
    pipe = ["bash", "-c", f'exec "$@" < <(cat {path})', "bash"]
    process = start_daemon("--replay", "-", prefix=user + pipe).get("/v1/processes/7")

    assert (process["comm"], process["samples"]) == ("made", 10)
    assert process["branches"]["types"] == {"CALL": 10, "RET": 10}


@pytest.mark.parametrize("matches", [True, False])
def test_types_and_names_come_from_a_binary_with_the_same_build_id(
    start_daemon, build, scratch, matches
):
    build_id = "5a" * 20
    program = build("branch_sites.S", "-nostdlib", "-static", f"-Wl,--build-id=0x{build_id}")
    symbols = subprocess.check_output(["nm", program], text=True).splitlines()
    sites = {line.split("site_")[1]: int(line[:16], 16) for line in symbols if "site_" in line}
    stack = perf_data.stack([(address, sites["COND"], 0) for address in sites.values()])
    path = perf_data.write(
        scratch / "perf.data",
        [
            perf_data.sample(20, 7, sites["COND"], stack),
            perf_data.mmap(10, 7, 0x400000, 0x2000, program),
        ],
        branch_type=perf_data.BRANCH_ANY,
        build_ids={program: build_id if matches else "77" * 20},
    )
    daemon = start_daemon("--replay", path)
    edges = daemon.get("/v1/processes/7/branches")["branches"]

    assert {int(edge["from"], 16): edge["type"] for edge in edges} == {
        address: kind if matches and kind != "none" else None for kind, address in sites.items()
    }
    assert bool(daemon.functions(7)) == matches


def record_with_perf(scratch, *words, options=()):
    """perf's cache of files is kept in `scratch`, which stands in for the home folder."""
    if os.geteuid() != 0:
        pytest.skip("recording the kernel needs root")
    command = need("perf"), "record", "-qg", "-e", "cpu-clock", "-F", "999", *options, *words
    with open(scratch / "piped", "wb") as piped:
        run(*command, cwd=scratch, env={**os.environ, "HOME": str(scratch)}, stdout=piped)
    return scratch / ("piped" if options else "perf.data")


@pytest.mark.parametrize("how", ["kallsyms", "perf's copy", "pipe mode"])
def test_the_kernels_code_is_named(start_daemon, scratch, how):
    words = "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50", "status=none"
    path = record_with_perf(scratch, *words, options=["-o", "-"] if how == "pipe mode" else ())
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -B /dev/null /proc/kallsyms; exec "$@"', "-"]
    home = scratch if how == "perf's copy" else "/nonexistent"
    daemon = start_daemon(
        "--replay", path, env={"HOME": str(home)}, prefix=hidden if home == scratch else ()
    )
    rows = daemon.get("/v1/functions", limit=10000)["functions"]
    assert "vfs_read" in {row["name"] for row in rows}
    assert not any(row["kernel"] and row["kernel_samples"] and not row["name"] for row in rows)


def test_a_file_that_has_gone_is_named_from_perfs_cache(start_daemon, build, scratch):
    program = build("puppet.c")
    path = record_with_perf(scratch, program, 100)
    program.unlink()
    shutil.move(build("puppet.c", "-Dnative_loop=rebuilt", name="other"), program)
    assert hottest(start_daemon("--replay", path, env={"HOME": str(scratch)})) == "native_loop"
    assert hottest(start_daemon("--replay", path, env={"HOME": "/nonexistent"})) is None


def test_without_build_ids_only_an_unchanged_file_is_used(start_daemon, build, scratch):
    program = build("puppet.c")
    time.sleep(0.02)
    path = record_with_perf(scratch, program, 100, options=["-o", "-"])
    assert hottest(start_daemon("--replay", path)) == "native_loop"
    program.write_bytes(build("puppet.c", "-Dnative_loop=rebuilt", name="other").read_bytes())
    assert hottest(start_daemon("--replay", path)) is None


def test_a_truncated_file_yields_what_it_holds(start_daemon, scratch):
    path = made_recording(scratch / "perf.data", 1000)
    sample = perf_data.sample(10 + 500, 7, 0x1010, CALL_AND_RETURN)
    os.truncate(path, path.read_bytes().index(sample) + 20)
    daemon = start_daemon("--replay", path)
    status = daemon.get("/v1/status")

    assert (status["samples"], status["replay"]) == (500, {"truncated": True})
    assert "truncated" in daemon.log()


def test_a_file_from_a_killed_perf_is_read_to_its_end(start_daemon, scratch):
    path = made_recording(scratch / "perf.data")
    data = bytearray(path.read_bytes())
    end = int.from_bytes(data[40:48], "little") + int.from_bytes(data[48:56], "little")
    data[48:56] = bytes(8)
    path.write_bytes(data[:end])
    status = start_daemon("--replay", path).get("/v1/status")

    assert (status["samples"], status["replay"]) == (10, {"truncated": True})


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"branch_type": 0}, "no branch stacks; record with `perf record -b`"),
        ({"branch_type": perf_data.BRANCH_CALL_STACK}, "call stacks"),
        ({"n_samples": 0}, "no sample"),
    ],
)
def test_a_file_without_branch_stacks_is_refused(scratch, options, cause):
    assert cause in refusal(made_recording(scratch / "perf.data", **options), scratch)


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda data: b"", "it is empty"),
        (lambda data: b"#!/bin/sh\n" + data, "not a perf.data file"),
        (lambda data: data[7::-1] + data[8:], "big-endian"),
        (lambda data: data[:60], "truncated within its header"),
        (lambda data: data[:16] + bytes(8) + data[24:], "corrupt: its table of events"),
        (lambda data: data[:232] + bytes(8) + data[240:], "corrupt at byte 232"),
        (lambda data: data.replace(CALL_AND_RETURN[:9], b"\xff" * 9), "run past its end"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(scratch, damage, cause):
    path = made_recording(scratch / "perf.data")
    path.write_bytes(damage(path.read_bytes()))
    assert cause in refusal(path, scratch)


def test_what_is_no_file_is_refused(scratch):
    assert "No such file" in refusal(scratch / "missing", scratch)
    assert "directory" in refusal(scratch, scratch)


@pytest.mark.parametrize("release, n_unknown", [("5.19.0", 1), ("6.1.0-9-amd64", 0), ("6.12.1", 0)])
def test_newer_kernels_save_types_unasked(start_daemon, scratch, release, n_unknown):
    path = scratch / "arch-lbr.data"
    records = [perf_data.sample(1, 7, 0x2000, perf_data.stack([(0x1000, 0x2000, 1)]))]
    perf_data.write(path, records, perf_data.BRANCH_ANY, release=release)
    total = start_daemon("--replay", path).get("/v1/branches")["total"]
    assert (total["total"], total["unknown"]) == (1, n_unknown)
