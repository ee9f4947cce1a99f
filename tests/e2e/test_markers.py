"""marker.h, `perfctl markers` and `perfctl events`."""

import json
import os
import shutil
import signal

import pytest
from harness import BUILD
from libperfd import EXAMPLE, STRICT, kit, run, x86_only

pytestmark = x86_only
NAMES = {'outer "sum"', "body", "lopsided", "dispatch", "unused"}
needs_llvm = pytest.mark.skipif(not shutil.which("llvm-mca"), reason="llvm is not installed")


def perfctl(*args, **kwargs):
    return run(BUILD / "perfctl", *args, **kwargs)


def markers(binary, *options):
    return json.loads(perfctl("markers", binary, "--json", *options).stdout)


def named(document, name):
    return [region for region in document["regions"] if region["name"] == name]


def text_of(region):
    return "; ".join(line["text"] for line in region["code"])


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-O0"),
        ("gcc", "-O3 -funroll-loops -masm=intel"),
        ("g++", "-O2 -no-pie -s"),
        ("clang", "-O3"),
        ("gcc", "-c -ffunction-sections"),
    ],
)
def test_markers_are_safe_to_run_and_keep_their_names(compiler, flags):
    program = kit.build("marked.c", "-DPERFD_MARKERS", *STRICT, *flags.split(), compiler=compiler)
    if "-c" not in flags:
        run(program)
    document = markers(program)
    assert {region["name"] for region in document["regions"]} == NAMES
    for region in document["regions"]:
        assert region["ends"] > 0 and "ebx, 0x6f" not in text_of(region)
    assert "0x1234" in text_of(named(document, 'outer "sum"')[0])
    assert all(len(region["code"]) < 20 for region in named(document, "body"))
    assert len(named(document, "lopsided")) == 1
    assert all(value in text_of(named(document, "dispatch")[0]) for value in ("0x100", "0x5ff"))


def test_copied_markers_are_pointed_out():
    flags = ["-DPERFD_MARKERS", *STRICT, "-O3", "-funroll-loops", "-masm=intel"]
    program = kit.build("marked.c", *flags)
    assert named(markers(program), "lopsided")[0]["begins"] > 1
    assert len(named(markers(program), "body")) > 1
    assert "the compiler copied the markers" in perfctl("markers", program).stdout


def test_names_are_not_loaded_and_do_not_keep_dead_code():
    program = kit.build("marked.c", "-DPERFD_MARKERS", "-ffunction-sections", "-Wl,--gc-sections")
    assert {region["name"] for region in markers(program)["regions"]} == NAMES - {"unused"}
    assert ".perfd.markers" in run("readelf", "-SW", program).stdout
    assert ".perfd.markers" not in run("readelf", "-lW", program).stdout


def test_an_inline_function_in_two_files_links(scratch):
    shared = """#include <perfd/marker.h>
        __attribute__((noinline)) inline void f(volatile int *x)
        { PERFD_MARKER_BEGIN("inline"); *x = 1; PERFD_MARKER_END("inline"); }"""
    (scratch / "a.cc").write_text(shared + "void g(int *x) { f(x); }")
    (scratch / "b.cc").write_text(shared + "int main() { int x; f(&x); }")
    program = kit.build(scratch / "a.cc", scratch / "b.cc", "-DPERFD_MARKERS", compiler="g++")
    (region,) = markers(program)["regions"]
    assert (region["name"], region["function"]) == ("inline", "f(int volatile*)")


def test_markers_are_absent_by_default():
    result = perfctl("markers", kit.build("marked.c"))
    assert result.stdout == "" and "-DPERFD_MARKERS" in result.stderr


def test_the_classic_form_traps():
    program = kit.build("marked.c", "-DPERFD_MARKERS_TRAP")
    assert bytes.fromhex("0f0bbb6f000000646790") in program.read_bytes()
    assert bytes.fromhex("bbde0000006467900f0b") in program.read_bytes()
    assert run("prlimit", "--core=0", program, check=False).returncode == -signal.SIGILL
    assert all(region["traps"] and region["ends"] for region in markers(program)["regions"])


def test_other_headers_markers_are_found():
    document = markers(kit.build("foreign_markers.S", "-c"))
    assert {
        region["function"]: (text_of(region), region["traps"], region["ends"])
        for region in named(document, None)
    } == {
        "classic": ("imul rax, rax", True, 1),
        "microsoft": ("add rax, rdi", False, 1),
        "rotated": (f"dec rdi; inc rsi; jmp {document['regions'][2]['code'][0]['address']}", 0, 1),
        "endless": ("neg rax; ret", False, 0),
    }
    assert document["stray_ends"] == 1


@needs_llvm
def test_aarch64_markers_are_found():
    flags = ["--target=aarch64-linux-gnu", "-DPERFD_MARKERS", "-c"]
    document = markers(kit.build("marked.c", *flags, compiler="clang"), "--cpu", "cortex-a57")
    assert {region["name"] for region in document["regions"] if region["ends"]} == NAMES
    assert named(document, "body")[0]["predicted"]["cycles"] > 0


@needs_llvm
def test_the_prediction_is_that_of_llvm_mca_on_the_compilers_listing():
    listing = kit.build(EXAMPLE, "-DPERFD_MARKERS", "-S")
    lines = listing.read_text().splitlines()
    assert {"# OSACA-BEGIN", "# OSACA-END"} <= {line.strip() for line in lines}
    report = json.loads(run("llvm-mca", "--json", "--mcpu=skylake", listing).stdout)
    (theirs,) = report["CodeRegions"]
    (ours,) = markers(kit.build(EXAMPLE, "-DPERFD_MARKERS", *STRICT), "--cpu", "skylake")["regions"]
    assert theirs["Name"] == ours["name"] == "scramble"
    cycles = theirs["SummaryView"]["TotalCycles"] / theirs["SummaryView"]["Iterations"]
    assert ours["predicted"]["cycles"] == pytest.approx(cycles, rel=0.05)
    # A shift, an exclusive or and a multiplication, each waiting for the last.
    assert 5 <= ours["loops"][0]["predicted"]["cycles"] < 6.5


@needs_llvm
def test_the_prediction_works_where_sigchld_came_ignored():
    program = kit.build(EXAMPLE, "-DPERFD_MARKERS", *STRICT)
    result = run("env", "--ignore-signal=CHLD", BUILD / "perfctl", "markers", program, "--mca")
    assert "predicted: " in result.stdout


def test_bad_input_is_named(scratch):
    program = kit.build("marked.c", "-DPERFD_MARKERS_TRAP")
    (scratch / "short").write_bytes(program.read_bytes()[:5000])
    os.mkfifo(scratch / "fifo")
    for arguments, complaint in [
        ([scratch / "missing"], "No such file"),
        ([scratch / "short"], "cut short"),
        ([scratch / "fifo"], "not an ELF"),
        ([EXAMPLE], "not an ELF"),
        ([program, "--mca"], "cannot run llvm-mc"),
    ]:
        result = perfctl("markers", *arguments, check=False, PATH=str(scratch))
        assert result.returncode == 1 and complaint in result.stderr


def test_events_lists_what_can_be_counted():
    if os.geteuid() != 0:
        pytest.skip("counters may need root")
    rows = {
        row["name"]: row for row in json.loads(perfctl("events", "--json", "-a").stdout)["events"]
    }
    assert rows["page-faults"]["available"]
    assert rows["cycles"]["available"] != bool(rows["cycles"]["reason"])
    assert ("\ncycles " in perfctl("events").stdout) == rows["cycles"]["available"]


def test_events_gives_libpfm4s_names_and_codes():
    rows = json.loads(perfctl("events", "br_misp", "--pmu", "skl", "--json").stdout)["events"]
    assert {row["name"]: row["code"] for row in rows}["BR_MISP_RETIRED:CONDITIONAL"] == "r01c5"
    result = perfctl("events", "--pmu", "abacus", check=False)
    assert result.returncode == 2 and " skl " in result.stderr
