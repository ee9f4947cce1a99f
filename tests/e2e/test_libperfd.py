"""libperfd on its own, with no daemon."""

import collections
import errno
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from libperfd import EXAMPLE, STRICT, kit, make, parse_report, run, x86_only

both_languages = pytest.mark.parametrize("compiler", ["gcc", "g++"])


class Writer:
    """A process that is about to write its map, so that a test can prepare the path."""

    def __init__(self, command, mode):
        env = {**os.environ, "PERFD_MAP": mode}
        self.process = subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.path = Path(f"/tmp/perf-{self.process.pid}.map")
        self.side_path = self.path.with_suffix(".libperfd.map")
        self.remove()

    def finish(self):
        return int(self.process.communicate(b"\n", timeout=60)[0])

    def remove(self):
        self.path.unlink(missing_ok=True)
        self.side_path.unlink(missing_ok=True)


@pytest.fixture
def start_writer():
    writers = []

    def start(what="", mode="1", compiler="gcc", prefix=()):
        program = kit.build("map_writer.c", compiler=compiler)
        writers.append(Writer([*prefix, program, what], mode))
        return writers[-1]

    yield start
    for writer in writers:
        writer.process.kill()
        writer.process.wait()
        writer.remove()


def report_of(*steps, compiler="gcc", prefix=(), **variables):
    program = kit.build("regions.c", *STRICT, compiler=compiler)
    return run(*prefix, program, *steps, **{"PERFD_REPORT": "exit", **variables})


def test_uninstalling_leaves_no_file(scratch):
    make("install-libperfd", scratch)
    assert (scratch / "opt/p/include/perfd/timer.h").exists()
    make("uninstall-libperfd", scratch)
    assert [path for path in scratch.rglob("*") if path.is_file()] == []


def test_the_library_needs_only_libc_and_keeps_to_its_prefix(scratch):
    archive = kit.folder / "opt/p/lib/libperfd.a"
    whole = ["-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"]
    run("gcc", "-shared", "-Wl,-z,defs,-z,text", *whole, "-o", scratch / "all.so")
    needed = re.findall(r"NEEDED\s+(\S+)", run("objdump", "-p", scratch / "all.so").stdout)
    assert [name for name in needed if not name.startswith(("libc.", "ld"))] == []
    names = run("nm", "--defined-only", "--extern-only", "-j", archive).stdout.split()
    assert [name for name in names if not name.startswith("perfd_")] == []


@pytest.mark.parametrize("header", ["map", "timer", "counters", "marker"])
def test_a_header_compiles_alone(scratch, header):
    source = scratch / "alone"
    source.write_text(f"#include <perfd/{header}.h>\nint something;\n")
    for language in (["-xc", "-std=c99"], ["-xc++", "-std=c++11"]):
        run("gcc", *language, *STRICT, *kit.cflags, "-fsyntax-only", source)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_headers_compile_for_aarch64(scratch, language):
    if not Path("/usr/aarch64-linux-gnu/include").is_dir():
        pytest.skip("libc6-dev-arm64-cross is not installed")
    target = ["--target=aarch64-linux-gnu", "-isystem", "/usr/aarch64-linux-gnu/include"]
    flags = [*STRICT, *kit.cflags, "-DPERFD_MARKERS", "-nostdinc++", "-Qunused-arguments"]
    run("clang", *target, *flags, f"-x{language}", "-c", EXAMPLE, "-o", scratch / "jit.o")
    assert bytes.fromhex("e10d80d2d503201f") in (scratch / "jit.o").read_bytes()


@x86_only
@both_languages
def test_the_example_uses_all_four(compiler):
    program = kit.build(EXAMPLE, "-DPERFD_MARKERS", *STRICT, compiler=compiler)
    result = run(program, 3, PERFD_MAP="1", PERFD_REPORT="exit")
    path = Path(f"/tmp/perf-{result.stderr.splitlines()[0].split()[-1]}.map")
    names = [line.split()[2] for line in path.read_text().splitlines()]
    path.unlink()
    assert names[-2:] == ["sum_jit", "hash_jit"]
    rows = parse_report(result.stderr)
    assert (rows["hash"]["count"], rows["hash"]["location"]) == (3, "demo.calc:2")
    assert re.search(r"(\d|unavailable)  task-clock", result.stdout)
    assert not re.search(r" 0  ", result.stdout)
    assert bytes.fromhex("bb6f000000646790") in program.read_bytes()


@x86_only
def test_perf_report_names_the_example(scratch):
    if not shutil.which("perf") or os.geteuid() != 0:
        pytest.skip("this needs perf, and root")
    program = kit.build(EXAMPLE, "-DPERFD_MARKERS", *STRICT)
    data = scratch / "perf.data"
    record = ["perf", "record", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-o", data]
    log = run(*record, program, 50, PERFD_MAP="1", PERFD_REPORT="exit").stderr
    report = run("perf", "report", "-i", data, "--stdio", "--sort", "symbol").stdout
    os.unlink(f"/tmp/perf-{re.search(r'process ([0-9]+)', log)[1]}.map")
    assert "sum_jit" in report and "hash_jit" in report


@pytest.mark.parametrize("what, mode, written", [("", "", 0), ("", "0", 0), ("on", "", 1)])
def test_the_map_is_off_unless_asked_for(start_writer, what, mode, written):
    writer = start_writer(what, mode)
    assert writer.finish() == 0
    assert writer.path.exists() == written


@both_languages
def test_names_cannot_break_the_maps_lines(start_writer, compiler):
    writer = start_writer("names", compiler=compiler)
    assert writer.finish() == 0
    assert writer.path.stat().st_mode & 0o777 == 0o600
    assert writer.path.read_text().split("\n") == [
        "1000 10 x dead0 10 forged ",
        "2000 20 f  ",
        "3000 1 ".ljust(4095, "x"),
        "2000 20 -",
        "4000 10 add_avx",
        "4020 30 mul_avx",
        "",
    ]


def test_threads_share_a_map_and_a_child_has_its_own(start_writer):
    writer = start_writer("threads")
    child_path = Path(f"/tmp/perf-{writer.finish()}.map")
    child_text = child_path.read_text()
    child_path.unlink()
    assert child_text.endswith("5000 10 child\n")
    assert collections.Counter(writer.path.read_text().splitlines()) == {
        f"1000 10 {name}": 500 for name in ("first", "second", "third", "fourth")
    }


def test_the_side_file_leaves_the_main_one_alone(start_writer):
    writer = start_writer(mode="side")
    assert writer.finish() == 0
    assert writer.side_path.read_text() == "1000 10 one\n"
    assert not writer.path.exists()


@pytest.mark.parametrize("is_leftover", [False, True])
def test_a_map_is_appended_to_unless_an_earlier_process_left_it(start_writer, is_leftover):
    writer = start_writer()
    writer.path.write_text("9000 10 other\n")
    if is_leftover:
        os.utime(writer.path, (1e9, 1e9))
    assert writer.finish() == 0
    assert writer.path.read_text() == ("" if is_leftover else "9000 10 other\n") + "1000 10 one\n"


@pytest.mark.parametrize("kind", ["symlink", "fifo", "foreign"])
def test_a_planted_map_is_refused(start_writer, scratch, kind):
    if kind == "foreign" and os.geteuid() != 0:
        pytest.skip("giving a file away needs root")
    writer = start_writer()
    if kind == "symlink":
        writer.path.symlink_to(scratch / "target")
    elif kind == "fifo":
        os.mkfifo(writer.path)
    else:
        writer.path.touch()
        os.chown(writer.path, 12345, 12345)
    assert -writer.finish() in (errno.ELOOP, errno.EPERM, errno.EACCES)
    assert not (scratch / "target").exists()
    assert kind != "foreign" or writer.path.read_text() == ""


def test_a_file_size_limit_does_not_kill_the_program(start_writer):
    limit = ["prlimit", "--fsize=4"]
    assert start_writer(prefix=limit).finish() == -errno.EFBIG
    assert parse_report(report_of("tick", prefix=limit).stderr)["tick"]["count"] == 1000


@both_languages
def test_nested_regions_agree_with_the_clock(compiler):
    result = report_of("nest", compiler=compiler)
    least_ns, most_ns = map(int, result.stdout.split())
    outer, inner = (parse_report(result.stderr)[name] for name in ("outer", "inner"))
    assert (outer["count"], inner["count"]) == (1, 5)
    assert least_ns * 0.999 <= outer["total_ns"] <= most_ns * 1.001
    assert abs(outer["total_ns"] - inner["total_ns"] - outer["self_ns"]) <= 2
    assert inner["self_ns"] == inner["total_ns"]
    assert 2.99e6 <= inner["min_ns"] <= inner["p50_ns"] <= inner["p99_ns"] <= inner["max_ns"]
    assert re.search(r"regions\.c:\d+$", inner["location"])


@pytest.mark.parametrize("share", ["1", "0"])
def test_no_pass_is_lost_as_threads_come_and_go(share):
    rows = parse_report(report_of("threads", PERFD_SHARE=share).stderr)
    assert rows["tick"]["count"] == 200 * 1000


def test_a_child_starts_from_zero():
    text = report_of("tick", "tick", "fork", "tick").stderr
    child, parent = (parse_report(part) for part in re.split(r"\n(?= +count)", text))
    assert (child["tick"]["count"], child["across"]["count"]) == (1000, 1)
    assert parent["tick"]["count"] == 2000


def test_a_program_reads_its_own_totals_and_keeps_errno():
    assert report_of("totals", PERFD_REPORT="").stderr == ""


def test_a_library_with_its_own_copy_can_be_unloaded():
    plugin = kit.build("regions_plugin.c", "-DPLUGIN", "-shared", "-fPIC")
    text = run(kit.build("regions_plugin.c"), plugin, PERFD_REPORT="exit").stderr
    reports = [parse_report(part) for part in re.split(r"\n(?= +count)", text)]
    counts = [{name: row["count"] for name, row in rows.items()} for rows in reports]
    assert counts == [{"work": 2, "first": 1, "second": 1}] * 2 + [{"main": 1}]


def test_a_program_that_is_short_of_memory_runs_on():
    assert "no memory" in report_of("tick", prefix=["prlimit", f"--as={12 << 20}"]).stderr


def test_passes_that_do_not_fit_are_counted():
    lines = report_of("labels", 60000).stderr.splitlines()
    n_recorded = sum(int(line.split()[0]) for line in lines[1:-1])
    assert "dropped" in lines[-1]
    assert n_recorded > 40000 and n_recorded + int(lines[-1].split()[0]) == 60000


def test_a_report_can_come_with_each_pass_or_now_and_then():
    lines = report_of("nest", "odd", PERFD_REPORT="each").stderr.encode().splitlines()
    assert [line.split()[2] for line in lines[:6]] == [b"inner"] * 5 + [b"outer"]
    assert len(lines) == 7 and b"a??[2J" in lines[6]
    text = report_of("tick", "nap", "tick", "quit", PERFD_REPORT="1s").stderr
    assert text.count(" tick (") >= 1
    assert "PERFD_REPORT must be" in report_of("tick", PERFD_REPORT="soon").stderr


@both_languages
def test_a_region_carries_counters(compiler):
    if os.geteuid() != 0:
        pytest.skip("counters may need root")
    text = report_of("counted", compiler=compiler).stderr
    assert 300 <= int(re.search(r"3 +(\d+) page-faults", text)[1]) < 330
    assert re.search(r"(0 unavailable|3 +[1-9]\d*) cycles", text)


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("g++", "-O2"), ("clang", "-O2")])
def test_disabled_timers_and_markers_cost_no_instruction(scratch, compiler, level):
    statements = """PERFD_REGION("a"); PERFD_REGION(name());
        PERFD_REGION_LABELLED(perfd_label_get(name(), name()));
        PERFD_REGION_COUNTED("b", group); PERFD_MARKER_BEGIN("m");
        perfd_timer_start(timer, PERFD_LABEL("c")); perfd_timer_stop(timer);
        perfd_timer_flush(); PERFD_MARKER_END("m");"""
    listings = []
    for body in (statements, ""):
        source = scratch / "code.c"
        source.write_text(
            "#include <perfd/timer.h>\n#include <perfd/marker.h>\nconst char *name(void);\n"
            "extern struct perfd_counters *group; extern struct perfd_timer *timer;\n"
            f"int f(int x) {{ {body} return x * 3; }}\n"
        )
        flags = [level, *STRICT, *kit.cflags, "-DPERFD_NO_TIMERS"]
        listings.append(run(compiler, *flags, "-S", source, "-o", "-").stdout)
    assert listings[0] == listings[1]


@x86_only
@both_languages
def test_the_example_builds_without_timers(compiler):
    program = kit.build(EXAMPLE, "-DPERFD_NO_TIMERS", *STRICT, compiler=compiler)
    assert run(program, 1, PERFD_REPORT="exit").stderr == ""
    assert "perfd_timer" not in run("nm", program).stdout
