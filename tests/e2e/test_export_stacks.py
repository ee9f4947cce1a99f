"""The formats that hold call stacks, inlined frames or lines, read back through their consumers."""

import collections
import json
import re
import shutil
import subprocess

import pytest
from harness import compile_program
from naming import run, split_off_symbols
from profiles import GO, LLVM, output_of, pprof_samples
from puppet import entry

PROBES = ["-fdebug-info-for-profiling", "-fpseudo-probe-for-profiling"]
PROBES += ["-fno-unique-internal-linkage-names"]


class Recorded:
    def __init__(self, daemon, folder, *flags, compiler=None):
        if compiler and not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        self.daemon, self.folder = daemon, folder
        self.program = compile_program("contexts.c", folder / "app", *flags, compiler=compiler)
        daemon.perfctl("record", "-o", folder / "run.perfd", self.program, 40)

    def export(self, name, *options):
        options = ["--from", self.folder / "run.perfd", "-f", name, *options]
        result = self.daemon.perfctl("export", *options, "-o", self.folder / name, "--json")
        self.summary = json.loads(result.stdout)
        return self.folder / name


@pytest.fixture(scope="module")
def by_gcc(shared_daemon, tmp_path_factory):
    return Recorded(shared_daemon, tmp_path_factory.mktemp("gcc"))


def read_folded(path):
    rows = (line.rsplit(" ", 1) for line in path.read_text().splitlines())
    return collections.Counter({tuple(stack.split(";")): int(count) for stack, count in rows})


def test_folded_has_each_sample_once_under_its_callers(by_gcc):
    stacks = read_folded(by_gcc.export("folded"))
    assert stacks.total() == by_gcc.summary["samples"]
    under_main = {stack[stack.index("main") :] for stack in stacks if "main" in stack}
    assert ("main", "odd_caller", "pick") in under_main
    assert not any("odd_caller" in stack and "on_even" in stack for stack in under_main)


def test_pprof_has_inlined_frames_lines_and_labels(by_gcc):
    traces = output_of(GO, "tool", "pprof", "-traces", "-lines", by_gcc.export("pprof"))
    place = r" \S+contexts.c:\d+"
    assert re.search(rf"pick{place}\s+twice{place} \(inline\)\s+odd_caller{place}\s+main ", traces)
    assert re.search(r"program: +app", traces)


def test_names_agree_with_the_views_after_the_binary_has_gone(shared_daemon, scratch):
    recorded = Recorded(shared_daemon, scratch)
    recorded.program.unlink()
    reply = shared_daemon.perfctl("functions", "--from", scratch / "run.perfd", "--json").stdout
    own = [row for row in json.loads(reply)["functions"] if row["module"] == "app"]
    leaves = collections.Counter()
    for stack, count in read_folded(recorded.export("folded")).items():
        leaves[stack[-1]] += count
    flat = pprof_samples(recorded.export("pprof"))
    assert len(own) >= 4
    for row in own:
        assert row["samples"] == leaves[row["name"]] == flat[row["name"]]


def test_a_name_cannot_split_a_frame_or_a_line(daemon, puppet, scratch):
    puppet.write_map(entry(0, "Lmy/Class;::run\x1b[2J 7"))
    puppet.name_of(0)
    daemon.perfctl("export", puppet.pid, "--format", "folded", "-o", scratch / "folded")
    assert "Lmy/Class:::run?[2J 7" in {stack[-1] for stack in read_folded(scratch / "folded")}


def test_clang_gets_each_callers_own_counts(shared_daemon, scratch):
    """Without its pre-inliner, llvm-profgen leaves the contexts as it got them."""
    recorded = Recorded(shared_daemon, scratch, *PROBES, compiler="clang-19")
    tool = scratch / "profgen"
    options = "--format=text --csspgo-preinliner=0 --gen-cs-nested-profile=0"
    tool.write_text(f'#!/bin/sh\nexec {LLVM}/llvm-profgen "$@" {options}\n')
    tool.chmod(0o755)
    text = recorded.export("clang", "--tool", tool).read_text()

    entries = collections.Counter()
    for context, count in re.findall(r"^\[(.*)\]:\d+:(\d+)$", text, re.M):
        entries[re.sub(r":[\d.]+ @", "", context)] += int(count)
    odd, even = (
        entries["main odd_caller twice pick on_odd"],
        entries["main even_caller pick on_even"],
    )
    assert odd == pytest.approx(2 * even, rel=0.05) and even > 1000
    assert sum(count for context, count in entries.items() if " on_" in context) == odd + even

    # The blocks of pick() that end in a call and in a return count as often as its entry.
    body = re.search(r"even_caller:\S+ @ pick\]:\d+:(\d+)\n((?: .*\n)+)", text)
    counts = {int(count) for count in re.findall(r"^ \d+: (\d+)", body[2], re.M)} - {0}
    assert min(counts) == pytest.approx(max(counts), rel=0.05)


def test_gcc_gets_counts_by_line_and_inlined_call(by_gcc):
    dump = output_of("dump_gcov", "--gcov_version=1", by_gcc.export("gcc", "--gcc-version", 11))
    heads = {name: int(n) for name, n in re.findall(r"^(\w+) total:\d+ head:(\d+)", dump, re.M)}
    assert heads["pick"] == pytest.approx(3 * heads["even_caller"], rel=0.05)
    assert re.search(r"^odd_caller .*\n(?:  .*\n)*?  2: twice total", dump, re.M)
    assert re.search(r"^pick .*\n(?:  .*\n)*?  5: \d+", dump, re.M)


def strip_to_debug_link(program):
    debug = split_off_symbols(program, program.with_suffix(".debug"))
    run("objcopy", "--remove-section=.comment", f"--add-gnu-debuglink={debug}", program)
    return debug


@pytest.mark.parametrize(
    "name,compiler,flags",
    [("gcc", None, []), ("clang", "clang-19", []), ("clang", "clang-19", PROBES)],
)
def test_a_debug_file_gives_the_same_profile(shared_daemon, scratch, name, compiler, flags):
    recorded = Recorded(shared_daemon, scratch, "-Wl,--build-id", *flags, compiler=compiler)
    whole = recorded.export(name).read_bytes()
    debug = strip_to_debug_link(recorded.program)
    assert recorded.export(name).read_bytes() == whole

    words = ["export", "--from", scratch / "run.perfd", "-o", scratch / "other", "-f"]
    assert f"eu-unstrip {recorded.program} {debug} " in shared_daemon.perfctl(*words, "llvm").stderr
    debug.unlink()
    refusal = shared_daemon.perfctl(*words, name, check=False)
    assert refusal.returncode == 1 and "install its debug file" in refusal.stderr


def test_propeller_gets_both_ways_of_a_branch(by_gcc):
    with open(by_gcc.export("propeller")) as file:
        text = subprocess.check_output(["protoc-c", "--decode_raw"], stdin=file, text=True)
    taken = {a: int(n) for a, n in re.findall(r"1 {\s+1: (\d+)\s+2: \d+\s+3: (\d+)", text)}
    ((site, n_fallen),) = [
        (a, int(n)) for a, n in re.findall(r"2 {\s+1: (\d+)\s+2: (\d+)", text) if int(n) > 1000
    ]
    assert max(taken[site], n_fallen) == pytest.approx(2 * min(taken[site], n_fallen), rel=0.05)
