"""Real programs with something to do, for the interpreter's tests and benchmarks.

workloads.py lockstep|rank BUILD [NAME...] runs the long comparison with the CPU, or ranks why
windows end.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
INPUTS = HERE / "workloads"
LOCKSTEP = ["gzip", "sqlite3", "python", "lua", "gcc", "zstd", "sort", "node"]
LONG_RUN_WINDOWS = 1_000_000


def text_file(folder):
    """About 12 MB of lines, whose words are as unevenly common as those of prose."""
    path = folder / "text"
    if not path.exists():
        rng = random.Random(1)
        letters = "eeetttaaooiinnsshhrrdlcumwfgypbvk"
        words = ["".join(rng.choices(letters, k=rng.randint(2, 10))) for _ in range(20_000)]
        picked = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=1_800_000)
        lines = (" ".join(picked[i : i + 9]) + "\n" for i in range(0, len(picked), 9))
        path.write_text("".join(lines))
    return path


def preprocessed(folder):
    """The interpreter itself, as a compiler's input."""
    path = folder / "input.i"
    if not path.exists():
        root = HERE.parents[1]
        includes = [f"-I{root / name}" for name in ("include", "bpf")]
        source = INPUTS / "compiled.c"
        subprocess.run(["gcc", "-E", "-P", *includes, source, "-o", path], check=True)
    return path


def cc1():
    return subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()


COMMANDS = {
    "gzip": lambda folder: ["gzip", "-c", text_file(folder)],
    "sqlite3": lambda _: ["sqlite3", ":memory:", f".read {INPUTS / 'orders.sql'}"],
    "python": lambda _: ["/usr/bin/python3", INPUTS / "mixed.py"],
    "lua": lambda _: ["lua5.4", INPUTS / "mixed.lua"],
    "gcc": lambda folder: [cc1(), "-quiet", "-O2", preprocessed(folder), "-o", folder / "out.s"],
    "clang": lambda folder: ["clang", "-w", "-O2", "-S", preprocessed(folder), "-o", "-"],
    "node": lambda _: ["node", "--single-threaded", INPUTS / "mixed.js"],
    "java": lambda _: ["java", INPUTS / "Mixed.java"],
    "zstd": lambda folder: ["zstd", "--single-thread", "-9", "-c", text_file(folder)],
    "sort": lambda folder: ["env", "LC_ALL=C.UTF-8", "sort", "--parallel=1", text_file(folder)],
}


def command(name, folder):
    """The words that run a workload once, or None if its program is not installed."""
    words = [str(word) for word in COMMANDS[name](folder)]
    return words if shutil.which(words[0]) else None


def run_tool(build, tool, *arguments, skip=None):
    """Runs a program of this folder, which must succeed, and returns the JSON that it prints."""
    words = [str(word) for word in (Path(build) / "interpreter" / tool, *arguments)]
    result = subprocess.run(words, capture_output=True, text=True)
    if skip and result.returncode == 77:
        skip(result.stderr)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def long_lockstep(build, name, words):
    counts = run_tool(build, "lockstep", 1, LONG_RUN_WINDOWS // len(LOCKSTEP), 86_400, *words)
    print(f"{name:8} {counts['instructions'] / counts['windows']:.0f} a window", counts, flush=True)


def rank(build, name, words):
    print(name, flush=True)
    subprocess.run([Path(build) / "interpreter/rank_ends", "2000", *words], check=True)


def main(action, build, *names):
    run, all_names = {"lockstep": (long_lockstep, LOCKSTEP), "rank": (rank, COMMANDS)}[action]
    with tempfile.TemporaryDirectory() as folder:
        for name in names or all_names:
            run(build, name, command(name, Path(folder)) or sys.exit(f"{name} is not installed"))


if __name__ == "__main__":
    main(*sys.argv[1:])
