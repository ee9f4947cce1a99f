"""perfctl optimize, with the real BOLT."""

import json
import os
import shutil
import subprocess

import pytest
from harness import BUILD, PROGRAMS, as_user, compile_program
from profiles import LLVM, build_hot, output_of, run_as_printed

ALICE = 61001


@pytest.fixture
def optimize(daemon, scratch):
    if not (LLVM / "llvm-bolt").exists():
        pytest.skip("needs bolt-19")

    def run(*words, status=0, **kwargs):
        result = daemon.perfctl("optimize", "--json", *words, check=False, cwd=scratch, **kwargs)
        assert result.returncode == status, result.stderr
        return result.stderr if status else json.loads(result.stdout)

    return run


def is_bolted(path):
    """Whether BOLT has moved the function that is known to be hot."""
    listing = output_of("objdump", "-t", path)
    return ".bolt.org.text" in listing and any(
        "\t" in line and " .text\t" in line and "hottest" in line for line in listing.splitlines()
    )


@pytest.mark.parametrize("bolt", ["llvm-bolt-19", "llvm-bolt-22"])
def test_it_writes_a_copy_and_times_both(optimize, scratch, bolt):
    if not shutil.which(bolt):
        pytest.skip(f"{bolt} is not installed")
    program = build_hot(scratch / "my hot")
    before = program.read_bytes()
    result = optimize("--tool", bolt, "--compare", 3, program, "--", program, 100)
    assert result["output"] == f"{program}.bolt" and program.read_bytes() == before
    assert is_bolted(result["output"])
    assert ".debug_line" in output_of("objdump", "-h", result["output"])

    # The program works for a fixed CPU time, so there is no gain to find.
    cpu = result["comparison"]["cpu"]
    assert cpu["low"] <= cpu["ratio"] <= cpu["high"] and cpu["ratio"] == pytest.approx(1, abs=0.05)


def test_a_library_is_replaced_for_the_comparison_alone(optimize, daemon, scratch):
    flags = ["-shared", "-fPIC", "-Wl,--emit-relocs"]
    library = compile_program("hot_work.c", scratch / "libhot.so", *flags)
    program = compile_program("hot_main.c", scratch / "hot", library)
    script = f"{program} 100; grep -c bolt_info {library} >>log; true"
    perfctl = shutil.copy(BUILD / "perfctl", scratch)
    for path in (scratch, daemon.socket):
        os.chown(path, ALICE, ALICE)
    command = [*as_user(ALICE), perfctl, "--socket", daemon.socket, "optimize", "--compare", "3"]
    result = subprocess.run(
        [*command, library, "--", "sh", "-c", script], cwd=scratch, capture_output=True, text=True
    )
    if "cannot make one" in result.stderr:
        pytest.skip("users cannot make namespaces here")
    assert "times as fast" in result.stdout, result.stderr
    assert (scratch / "log").read_text().split() == list("0" "01" "10" "01")


def test_without_namespaces_the_copy_is_not_looked_for_on_the_path(optimize, scratch):
    """A process whose uid is not mapped can make no namespace. The copy must not be /bin/false."""
    if subprocess.run(["unshare", "--user", "true"], capture_output=True).returncode != 0:
        pytest.skip("no user namespace can be made here, as in a chroot")
    program = build_hot(scratch / "hot")
    words = ["--compare", 3, "-o", "false", program, "--", program, 100]
    assert optimize(*words, prefix=["unshare", "--user"])["comparison"]["rounds"] == 3


def test_a_copy_that_behaves_differently_is_reported(optimize, scratch):
    program = build_hot(scratch / "hot")
    script = f"{program} 100; ! grep -q bolt_info {program}"
    assert "do not use" in optimize("--compare", 3, program, "--", "sh", "-c", script, status=1)


def test_history_is_enough_and_a_running_copy_is_replaced(optimize, scratch, spawn):
    program = build_hot(scratch / "hot")
    assert "no samples in" in optimize(program, status=1)
    subprocess.run([program, "20"], check=True)
    assert "too few" in optimize(program, status=1)

    subprocess.run([program, "300"], check=True)
    copy = optimize(program, "--comm", "hot", "--since", "-1m", "-o", "fast")["output"]
    running = spawn(scratch / copy, 60000)
    optimize(program, "-o", "fast")
    assert is_bolted(scratch / "fast") and running.poll() is None


def test_a_binary_that_bolt_wrote_leads_back_to_its_original(optimize, daemon, scratch):
    program = build_hot(scratch / "my hot")
    once = optimize(program, "--", program, 100)["output"]
    again = optimize("-o", "twice", once, "--", once, 100)
    assert again["binary"] == str(program) and is_bolted(scratch / "twice")

    profile = daemon.perfctl("record", "-f", "bolt", "-o", scratch / "p", "--json", once, 50)
    assert "emit-relocs" not in profile.stderr
    run_as_printed(json.loads(profile.stdout)["next"])

    moved = program.rename(scratch / "moved")
    assert "--original" in optimize(once, "--", once, 100, status=1)
    other = build_hot(scratch / "other", "-O1")
    assert "another build" in optimize("--original", other, once, "--", once, 100, status=1)
    assert optimize("--original", moved, once, "--", once, 100)["binary"] == str(moved)


def test_what_is_missing_is_said_before_the_command_runs(optimize, scratch):
    program = build_hot(scratch / "hot")
    plain = compile_program("hot_main.c", scratch / "plain", PROGRAMS / "hot_work.c")
    os.link(program, scratch / "link")
    touch = ["--", "/usr/bin/touch", "ran"]

    assert "-Wl,--emit-relocs" in optimize(plain, *touch, status=1)
    assert "apt install bolt" in optimize(program, *touch, status=1, env={"PATH": "/nowhere"})
    assert "overwrite" in optimize("-o", "link", program, *touch, status=2)
    assert "No such file" in optimize("-o", "missing/out", program, *touch, status=1)
    assert "or a selection" in optimize("--since", "-1m", program, *touch, status=2)
    assert not (scratch / "ran").exists()


def test_the_recording_is_kept_when_bolt_fails(optimize, scratch):
    program = build_hot(scratch / "hot")
    message = optimize("--bolt-option=-no-such-pass", program, "--", program, 100, status=1)
    assert "no-such-pass" in message and not (scratch / "hot.bolt").exists()
    assert is_bolted(optimize(program, "--from", next(scratch.glob("*.perfd")))["output"])


def test_estimates_let_bolt_replace_only_the_unpredictable_branch(optimize, daemon, scratch):
    program = compile_program("coin.c", scratch / "coin", "-Wl,--emit-relocs")
    daemon.perfctl("record", "-o", scratch / "run.perfd", program, 50)
    export = [
        "export",
        "--from",
        scratch / "run.perfd",
        "-f",
        "bolt",
        "-o",
        scratch / "p",
        "--json",
    ]

    def converted():
        copy = scratch / "coin.bolt"
        assert output_of(copy, 1) == output_of(program, 1)
        listings = {
            name: output_of("objdump", "-j.text", f"--disassemble={name}", copy)
            for name in ("at_random", "in_turns")
        }
        copy.unlink()
        return [name for name, listing in listings.items() if "\tcmov" in listing]

    command = json.loads(daemon.perfctl(*export, "--estimate-misses").stdout)["next"]
    run_as_printed(command)
    assert converted() == ["at_random"]

    # Half of its executions are taken, and half are missed.
    rows = [line.split() for line in (scratch / "p").read_text().splitlines() if line[0] == "B"]
    taken, missed = max(((int(row[3]), int(row[4])) for row in rows), key=lambda pair: pair[1])
    assert missed == pytest.approx(taken, rel=0.25)

    daemon.perfctl(*export)
    run_as_printed(command)
    assert converted() == []

    optimize("--estimate-misses", "--from", "run.perfd", program)
    assert converted() == ["at_random"]


def test_a_link_is_replaced_and_its_target_left_alone(optimize, scratch):
    program = build_hot(scratch / "hot")
    (scratch / "current").symlink_to(program)
    (scratch / "precious").write_text("precious")
    (scratch / "current.bolt").symlink_to(scratch / "precious")
    assert optimize("./current", "--", program, 100)["output"] == "./current.bolt"
    assert is_bolted(scratch / "current.bolt") and (scratch / "precious").read_text() == "precious"


def test_a_command_that_fails_when_repeated_is_not_timed(optimize, scratch):
    program = build_hot(scratch / "hot")
    script = f"mkdir once && {program} 100"
    assert "can be repeated" in optimize(
        "--compare", 3, program, "--", "sh", "-c", script, status=1
    )
