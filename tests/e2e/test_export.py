"""Every format, for each way of linking, through the program that reads it and against objdump."""

import collections
import json
import os
import re
import struct
import subprocess
import types

import perf_data
import pytest
from harness import Daemon, compile_program
from profiles import (
    LLVM,
    Listing,
    bolt_branches,
    build_hot,
    output_of,
    pprof_samples,
    run_as_printed,
)

FORMATS = ["bolt", "llvm", "autofdo", "autofdo-offsets", "perf-script", "pprof"]
FORMATS += ["folded", "propeller"]
LINKS = {"pie": ["-pie"], "no-pie": ["-no-pie"], "lld": ["-fuse-ld=lld"], "shared": None}
Segment = collections.namedtuple("Segment", "offset address flags")


@pytest.fixture(scope="module")
def sampler():
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")
    with Daemon("--frequency", "1999") as daemon:
        yield daemon


@pytest.fixture(scope="module", params=LINKS)
def exported(request, sampler, tmp_path_factory):
    """A binary that has run in several processes, and its always-on profile in each format."""
    folder = tmp_path_factory.mktemp(request.param)
    if LINKS[request.param]:
        program = binary = build_hot(folder / "hot", *LINKS[request.param])
    else:
        flags = ["-gdwarf-4", "-shared", "-fPIC", "-Wl,--emit-relocs"]
        binary = compile_program("hot_work.c", folder / "libhot.so", *flags)
        program = compile_program("hot_main.c", folder / "hot", binary)
    for _ in range(3):
        subprocess.run([program, "100"], check=True)

    summaries = {}
    for name in FORMATS:
        options = ["--binary", binary, "--format", name, "-o", folder / name, "--json"]
        summaries[name] = json.loads(sampler.perfctl("export", *options).stdout)
    return types.SimpleNamespace(folder=folder, binary=binary, summaries=summaries)


def segments(binary):
    rows = re.findall(r"LOAD +(\S+) (\S+) \S+ \S+ \S+ (...)", output_of("readelf", "-lW", binary))
    return [Segment(int(offset, 16), int(address, 16), flags) for offset, address, flags in rows]


def read_bolt(exported):
    edges, ranges = collections.Counter(), collections.Counter()
    for line in (exported.folder / "bolt").read_text().splitlines():
        kind, *ends, count = line.split()[:4]
        key = tuple(None if end == "X:0" else int(end, 16) for end in ends)
        (edges if kind == "B" else ranges)[key] += int(count)
    return edges, ranges


def inner(edges):
    return {key: count for key, count in edges.items() if None not in key}


def longer(ranges):
    """The bolt format leaves out the one-instruction ranges of the PLT."""
    return collections.Counter({(a, b): count for (a, b), count in ranges.items() if a != b})


def hottest_in_text_profile(path):
    totals = re.findall(r"^(\w[\w.]*):(\d+):\d+$", path.read_text(errors="replace"), re.M)
    return max(totals, key=lambda row: int(row[1]))[0]


def test_every_edge_and_range_agrees_with_objdump(exported):
    listing = Listing(exported.binary)
    edges, ranges = read_bolt(exported)
    assert len(edges) >= 8 and len(ranges) >= 8
    assert any(source is None for source, _ in edges) and any(to is None for _, to in edges)
    for edge in edges:
        listing.check_edge(*edge)
    for run in ranges:
        listing.check_range(*run)


@pytest.mark.parametrize("name", ["llvm", "autofdo", "autofdo-offsets"])
def test_text_formats_hold_the_same_counts_from_their_own_base(exported, name):
    loads = segments(exported.binary)
    code = next(segment for segment in loads if "E" in segment.flags)
    base = {
        "llvm": code.address & ~0xFFF,
        "autofdo": loads[0].address,
        "autofdo-offsets": code.address - code.offset,
    }[name]

    def section(separator):
        rows = re.findall(rf"^(\w+){separator}(\w+):(\d+)$", text, re.M)
        return {(int(a, 16) + base, int(b, 16) + base): int(count) for a, b, count in rows}

    text = (exported.folder / name).read_text()
    edges, ranges = read_bolt(exported)
    assert section("->") == inner(edges)
    assert longer(section("-")) == longer(ranges)


def test_perf_script_stacks_hold_the_same_counts(exported):
    mapping, *lines = (exported.folder / "perf-script").read_text().splitlines()
    start, size = (int(word, 16) for word in re.search(r"\[(\w+)\((\w+)\)", mapping).groups())
    code = next(segment for segment in segments(exported.binary) if "E" in segment.flags)

    def place(word):
        offset = int(word, 16) - start
        return offset + (code.address & ~0xFFF) if 0 <= offset < size else None

    edges, ranges = collections.Counter(), collections.Counter()
    for line in lines:
        stack = [tuple(map(place, entry.split("/")[:2])) for entry in line.split()[1:]]
        edges.update(stack)
        ranges.update((older[1], newer[0]) for newer, older in zip(stack, stack[1:]))

    all_edges, all_ranges = read_bolt(exported)
    assert edges == all_edges
    assert not longer(ranges) - longer(all_ranges)
    assert longer(ranges).total() > 0.99 * longer(all_ranges).total()


def test_bolt_finds_the_hottest_function(exported):
    fdata = exported.folder / "fdata"
    profile = ["-pa", "-p", exported.folder / "bolt"]
    log = output_of(LLVM / "perf2bolt", exported.binary, *profile, "-o", fdata)
    assert int(re.search(r"mismatching disassembled function contents: (\d+)", log)[1]) < 10

    counts = collections.Counter()
    for row in map(str.split, fdata.read_text().splitlines()):
        counts[row[1].split("/")[0]] += int(row[7])
    assert counts.most_common(1)[0][0] == "hottest"


@pytest.mark.parametrize(
    "name,option", [("llvm", "unsymbolized-profile"), ("perf-script", "perfscript")]
)
def test_llvm_profgen_finds_the_hottest_function(exported, name, option):
    result = exported.folder / "profgen.txt"
    options = [f"--binary={exported.binary}", f"--{option}={exported.folder / name}"]
    output_of(LLVM / "llvm-profgen", *options, "--format=text", f"--output={result}")
    assert hottest_in_text_profile(result) == "hottest"


def test_autofdo_finds_the_hottest_function(exported):
    options = [f"--binary={exported.binary}", f"--profile={exported.folder / 'autofdo'}"]
    result = exported.folder / "autofdo.txt"
    output_of("create_llvm_prof", *options, "--profiler=text", "--format=text", f"--out={result}")
    assert hottest_in_text_profile(result) == "hottest"


def test_pprof_finds_the_hottest_function(exported):
    samples = pprof_samples(exported.folder / "pprof")
    assert samples.most_common(1)[0][0] == "hottest"
    assert samples.total() == exported.summaries["pprof"]["samples"]


@pytest.mark.parametrize("name", ["bolt", "llvm", "autofdo", "perf-script", "pprof"])
def test_the_next_command_works(exported, name):
    summary = exported.summaries[name]
    run_as_printed(summary["next"])
    if name != "pprof":
        assert summary["branches"] == bolt_branches(exported.folder / "bolt")
        assert 0 < summary["covered_bytes"] < summary["code_bytes"]


def export(daemon, binary, output, *options, name="bolt", **kwargs):
    return daemon.perfctl("export", "-b", binary, "-f", name, "-o", output, *options, **kwargs)


def test_no_samples_is_an_error_that_lists_what_was_seen(sampler, scratch):
    program = build_hot(scratch / "rebuilt", "-DFIRST")
    subprocess.run([program, "50"], check=True)
    export(sampler, program, scratch / "profile")
    before = (scratch / "profile").read_text()

    build_hot(program, "-O1")
    result = export(sampler, program, scratch / "profile", check=False)
    assert result.returncode == 1
    assert f"{program} (another build)" in result.stderr
    assert (scratch / "profile").read_text() == before
    assert str(program) in sampler.perfctl("export", "--list").stdout


def test_a_copy_with_the_same_build_id_shares_the_profile(sampler, scratch):
    program = build_hot(scratch / "hot")
    output_of("strip", program, "-o", scratch / "stripped")
    subprocess.run([scratch / "stripped", "50"], check=True)
    export(sampler, program, scratch / "profile")
    assert bolt_branches(scratch / "profile") > 100


def test_without_a_build_id_only_the_very_file_matches(sampler, scratch):
    program = build_hot(scratch / "hot", "-Wl,--build-id=none")
    subprocess.run([program, "50"], check=True)
    export(sampler, program, scratch / "profile")
    build_hot(program, "-Wl,--build-id=none", "-O1")
    assert "changed since" in export(sampler, program, scratch / "p", check=False).stderr


def test_a_failed_write_leaves_the_old_file_and_nothing_else(sampler, scratch):
    program = build_hot(scratch / "hot")
    subprocess.run([program, "50"], check=True)
    (scratch / "profile").write_text("old")
    for name in FORMATS:
        limit = ["prlimit", "--fsize=16"]
        result = export(sampler, program, scratch / "profile", name=name, prefix=limit, check=False)
        assert (result.returncode, "File too large" in result.stderr) == (1, True)
    assert (scratch / "profile").read_text() == "old"
    assert sorted(path.name for path in scratch.iterdir()) == ["hot", "profile"]

    assert export(sampler, program, program, check=False).returncode == 2
    assert export(sampler, program, "-").stdout.startswith("B ")


def test_an_old_limit_on_profiles_still_starts_perfd_and_drops_nothing(start_daemon, scratch):
    program = build_hot(scratch / "hot", "-Wl,--build-id=0x" + "ab" * 20)
    code = next(segment for segment in segments(program) if "E" in segment.flags)
    hot = perf_data.stack([(0x10000 + code.offset + 9, 0x10000 + code.offset, perf_data.COND)])
    records = [perf_data.mmap(1, 7, 0x10000, 1 << 24, program)]
    for i in range(20000):
        cold = perf_data.stack([(0x20000 + i, 0x30000, perf_data.UNCOND)])
        records += [perf_data.sample(2 + i, 7, 0x20000 + i, stack) for stack in (hot, cold)]
    data = perf_data.write(scratch / "perf.data", records, build_ids={program: "ab" * 20})

    daemon = start_daemon("--replay", data, config="max_profile_bytes = 32768\n")
    result = export(daemon, program, scratch / "profile", "--json")
    assert f"B {code.address + 9:x} {code.address:x} 20000 " in (scratch / "profile").read_text()
    assert json.loads(result.stdout)["dropped_branches"] == 0
    assert "max_history_bytes took its place" in daemon.log()

    export(daemon, program, scratch / "pprof", name="pprof")
    assert pprof_samples(scratch / "pprof").total() == 40000

    refusal = daemon.perfctl("record", "-f", "pprof", "-o", scratch / "p", "true", check=False)
    assert refusal.returncode == 1 and "cannot record" in refusal.stderr


def test_a_profile_that_does_not_fit_a_file_of_its_name_is_refused(start_daemon, scratch):
    program = build_hot(scratch / "hot")
    code = Listing(program).code

    def export_branches(is_wanted):
        sites = [address for address, (name, _) in code.items() if is_wanted(name)]
        stack = perf_data.stack([(0x10000 + at, 0x10000 + sites[0], perf_data.IND) for at in sites])
        records = [perf_data.mmap(1, 7, 0x10000, 1 << 24, "/elsewhere/hot")]
        data = perf_data.write(scratch / "data", [*records, perf_data.sample(2, 7, 0x11000, stack)])
        return export(start_daemon("--replay", data), program, scratch / "profile", check=False)

    fitting = export_branches(lambda name: name == "jmp")
    assert fitting.returncode == 0 and "no build id" in fitting.stderr
    other = export_branches(lambda name: name == "mov")
    assert other.returncode == 1 and "does not match" in other.stderr


def test_it_says_when_there_is_too_little_to_estimate_misses(start_daemon, scratch):
    build_id = "ab" * 20
    program = build_hot(scratch / "hot", f"-Wl,--build-id=0x{build_id}")
    at = 0x10000 + next(at for at, (name, _) in Listing(program).code.items() if name == "jne")
    neither_predicted_nor_missed = struct.pack("<QQQQ", 1, at, at, perf_data.COND << 20)
    records = [perf_data.mmap(1, 7, 0x10000, 1 << 24, program)]
    records += [perf_data.sample(2, 7, at, neither_predicted_nor_missed)]
    data = perf_data.write(scratch / "data", records, build_ids={program: build_id})
    daemon = start_daemon("--replay", data)

    words = [daemon, program, scratch / "profile", "--estimate-misses"]
    assert "all are 0" in export(*words).stderr
    assert "is for --format bolt" in export(*words, name="llvm", check=False).stderr


def test_an_export_takes_a_selection(sampler, scratch):
    def samples(*options):
        words = ["export", "--json", "-o", scratch / "some.perfd", *options]
        return json.loads(sampler.perfctl(*words).stdout)["samples"]

    program = build_hot(scratch / "selected")
    children = [subprocess.Popen([program, ms]) for ms in ("50", "100")]
    short, long = [child.wait() or samples(child.pid, "--comm", "selected") for child in children]
    assert short < long and samples("--comm", "selected", "--since", "-1m") == short + long
    assert samples("--from", (scratch / "some.perfd").rename(scratch / "kept")) == short + long

    refusal = sampler.perfctl(
        "export", "--from", scratch / "kept", "-o", scratch / "kept", check=False
    )
    assert refusal.returncode == 2 and "overwrite" in refusal.stderr


def test_a_hardware_recording_is_exported_whole(start_daemon, test_data, scratch):
    daemon = start_daemon("--replay", test_data / "recordings/wsm-taken-3.3.typed.data")
    daemon.perfctl("export", "--format", "pprof", "-o", scratch / "pprof")
    assert pprof_samples(scratch / "pprof").total() == daemon.get("/v1/status")["samples"]

    profile = daemon.get("/v1/profiles")["profiles"][0]
    page, n_branches = {"next": 0}, 0
    while page["next"] is not None:
        page = daemon.get(f"/v1/profiles/{profile['id']}", cursor=page["next"], limit=50)
        n_branches += sum(row["count"] for row in page["branches"])
    assert n_branches == profile["branches"] > 100000
