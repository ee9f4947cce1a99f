"""The interpreter against its judges: the CPU, Zydis, and for the BPF build the native one."""

import os
import platform
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, ROOT

sys.path.insert(0, str(ROOT / "tests" / "interpreter"))
import workloads  # noqa: E402

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 CPU")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="loading BPF needs root")

SEED = int(os.environ.get("PERFD_SEED", 1))
LOCKSTEP_SECONDS = 4


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    return lambda name: workloads.command(name, folder) or pytest.skip(f"{name} is not installed")


def library(name):
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


@pytest.mark.parametrize("name", workloads.LOCKSTEP)
def test_windows_agree_with_the_cpu(command, name):
    counts = workloads.run_tool(BUILD, "lockstep", SEED, 10**6, LOCKSTEP_SECONDS, *command(name))
    assert counts["disagreements"] == 0
    assert counts["instructions"] > 50 * counts["windows"] > 0


def test_single_instructions_agree_with_the_cpu():
    counts = workloads.run_tool(BUILD, "single_instructions", SEED, 100_000)
    assert counts["disagreements"] == 0 and counts["compared"] > 70_000 and counts["faults"] > 1000
    assert counts["untested_operations"] == 0 or counts["missing_features"]


def test_real_code_decodes_as_zydis_has_it():
    libraries = map(library, ["libc.so.6", "libstdc++.so.6", "libcrypto.so.3"])
    node = [path for path in (shutil.which("node"), library("libnode.so.108")) if path]
    files = [*libraries, workloads.cc1(), *filter(os.path.isabs, node)]

    counts = workloads.run_tool(BUILD, "against_zydis", 0, *files)
    assert counts["disagreements"] == 0 and counts["checked"] > 1_000_000
    assert counts["unsupported"] < counts["checked"] / 50


def test_random_bytes_decode_as_zydis_has_them():
    counts = workloads.run_tool(BUILD, "against_zydis", 3_000_000)
    assert counts["disagreements"] == 0 and counts["checked"] > 300_000


@needs_root
@pytest.mark.parametrize("name", ["sqlite3", "python", "gcc", "node"])
def test_the_loaded_program_gives_the_native_windows(command, name):
    counts = workloads.run_tool(BUILD, "same_windows", SEED, 500, *command(name), skip=pytest.skip)
    assert counts["different"] == 0 and counts["same"] > 400


@needs_root
@pytest.mark.parametrize("name", ["gzip", "sqlite3", "python", "lua", "gcc", "node"])
def test_most_windows_are_complete(command, name):
    counts = workloads.run_tool(BUILD, "measure_windows", 1999, *command(name))
    assert counts["ends"]["budget"] + counts["ends"].get("syscall", 0) > 0.75 * counts["windows"]


def test_early_ends_are_ranked_with_their_origin(command):
    words = [BUILD / "interpreter/rank_ends", "500", *command("sort")]
    complete, *causes = subprocess.check_output(words, text=True).splitlines()
    shares = [float(line.split("%")[0]) for line in causes]
    assert "complete" in complete and shares == sorted(shares, reverse=True)
    assert any("unknown_branch" in line and "hidden register" in line for line in causes)
