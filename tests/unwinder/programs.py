"""Real programs whose stacks are to be unwound, for tests and benchmarks."""

import glob
import os
import shutil
import subprocess
import sys
from pathlib import Path

INPUTS = Path(__file__).resolve().parent / "workloads"
sys.path.insert(0, str(INPUTS.parents[1] / "interpreter"))
import workloads  # noqa: E402

NATIVE = ["python", "gcc", "clang", "postgres", "c++", "rust"]
RUNTIMES = ["node", "java", "python -X perf", "go"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def compiled(compiler, *words):
    def make(folder):
        output = folder / Path(words[-1]).name.replace(".", "-")
        if not shutil.which(compiler):
            return None
        subprocess.run([compiler, *words[:-1], "-o", output, INPUTS / words[-1]], check=True)
        return [output]

    return make


def postgres(folder, jit="off", *options):
    """A backend of its own, without a server or a socket. Its JIT keeps no frame pointers."""
    programs = glob.glob("/usr/lib/postgresql/*/bin")
    if not programs or os.geteuid() != 0:
        return None
    data = folder / f"data-{jit}"
    data.mkdir()
    os.chown(data, 65534, 65534)
    subprocess.run(
        [*AS_NOBODY, f"{programs[0]}/initdb", "-N", data], check=True, capture_output=True, cwd="/"
    )
    backend = [
        *AS_NOBODY,
        f"{programs[0]}/postgres",
        "--single",
        "-F",
        "-c",
        f"jit={jit}",
        *options,
        "-D",
        data,
        "postgres",
    ]
    return ["sh", "-c", 'cd /; exec "$@" <"$0" 2>&1', INPUTS / "orders.sql", *backend]


def python_with_trampolines(folder):
    folders = os.environ["PATH"].split(":")
    found = (path for folder in folders for path in glob.glob(f"{folder}/python3.1[2-9]"))
    for program in found:
        if subprocess.run([program, "-X", "perf", "-c", ""], capture_output=True).returncode == 0:
            return [program, "-X", "perf", workloads.INPUTS / "mixed.py"]
    return None


def with_options(name, *options):
    return lambda folder: (words := workloads.command(name, folder)) and [
        words[0],
        *options,
        *words[1:],
    ]


COMMANDS = {
    "python": with_options("python"),
    "gcc": with_options("gcc"),
    "clang": with_options("clang"),
    "postgres": postgres,
    "postgres with its JIT": lambda folder: postgres(folder, "on"),
    "c++": compiled("g++", "-O2", "-pthread", "threads.cc"),
    "rust": compiled("rustc", "-O", "words.rs"),
    "node": with_options("node", "--perf-basic-prof"),
    "java": with_options("java", "-XX:+PreserveFramePointer"),
    "python -X perf": python_with_trampolines,
    "go": compiled("go", "build", "words.go"),
}


def command(name, folder):
    """The words that run a program once, or None if it is missing. Others can read `folder`."""
    words = COMMANDS[name](folder)
    return words and [str(word) for word in words]


def share_that_reaches_the_root(daemon, **selection):
    reply = daemon.get("/v1/stacks", limit=10**6, **selection)
    roots = [node for node in reply["nodes"] if node["parent"] is None]
    whole = [node for node in roots if not reply["functions"][node["function"]]["missing"]]
    return sum(node["total_samples"] for node in whole) / (
        reply["samples"] + reply["kernel_samples"]
    )
