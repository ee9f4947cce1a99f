"""Builds the profile tests' program, and reads profiles back through their consumers."""

import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, compile_program

LLVM = Path("/usr/lib/llvm-19/bin")
GO = "/usr/lib/go/bin/go"
FOREVER_MS = 10**9


def output_of(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def run_as_printed(command):
    """Runs a command line that perfctl has suggested."""
    if not command.startswith("perfctl ") and not shutil.which(command.split()[0]):
        pytest.skip(f"cannot run {command}")
    return output_of("env", f"PATH={BUILD}:{os.environ['PATH']}", "sh", "-c", command)


def build_hot(path, *flags):
    flags = ["-gdwarf-4", "-Wl,--emit-relocs", *flags]
    return compile_program("hot_main.c", path, PROGRAMS / "hot_work.c", *flags)


def bolt_branches(path):
    """The number of branches in a file of the bolt format."""
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    return sum(int(row[3]) for row in rows if row[0] == "B")


def pprof_samples(path):
    """Samples by function, as pprof shows them."""
    options = ["-top", "-sample_index=samples", "-nodefraction=0", "-symbolize=none"]
    table = output_of(GO, "tool", "pprof", *options, path)
    rows = re.findall(r"^ *(\d+) +[\d.]+% +[\d.]+% +\d+ +[\d.]+% +(.*)$", table, re.M)
    return collections.Counter({name: int(count) for count, name in rows})


class Listing:
    """A binary's instructions, as objdump sees them."""

    def __init__(self, binary):
        text = output_of("objdump", "-d", "--no-show-raw-insn", binary)
        rows = re.findall(r"^ *([0-9a-f]+):\t(?:bnd |notrack |repz )*(\S+) *(\S*)", text, re.M)
        self.code = {int(address, 16): (name, operand) for address, name, operand in rows}
        addresses = sorted(self.code)
        self.next = dict(zip(addresses, addresses[1:]))
        self.after_calls = {b for a, b in self.next.items() if self.code[a][0] == "call"}

    def check_edge(self, source, target):
        """None stands for an end in another binary."""
        assert target is None or target in self.code, f"{target:x} starts no instruction"
        if source is None:
            return
        name, operand = self.code[source]
        if name == "ret":
            assert target is None or target in self.after_calls
        else:
            assert name == "call" or name.startswith("j"), f"{source:x} is no branch"
            assert operand.startswith("*") or int(operand, 16) == target

    def check_range(self, start, end):
        assert re.match("j|call|ret", self.code[end][0]), f"{end:x} is no branch"
        while start != end:
            assert self.code[start][0] not in ("jmp", "call", "ret"), f"a range crosses {start:x}"
            start = self.next[start]
