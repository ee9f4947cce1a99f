"""Recording files of made-up samples, for tests that need exact stacks, names and times."""

import atexit
import functools
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, compile_program

# Midnight in UTC, on 1 January 2026.
START_MS = 1767225600000


@functools.cache
def maker():
    folder = tempfile.TemporaryDirectory(prefix="perfd-test-", dir="/var/tmp")
    atexit.register(folder.cleanup)
    flags = [f"-I{ROOT}/include", f"-I{ROOT}/lib", BUILD / "shared.a", "-lzstd"]
    return compile_program("make_recording.c", Path(folder.name) / "make_recording", *flags)


def samples(stack, count, second=0, pid=100, run=0, uid=0, comm="server", **more):
    """`stack` is as for programs/make_recording.c, but a frame is in `module` unless it says."""
    module = more.get("module", comm)
    frames = [frame if "`" in frame else f"{module}`{frame}" for frame in stack.split(";")]
    series = [pid, START_MS + run, uid, comm, more.get("thread", comm), more.get("cgroup", "/")]
    return [START_MS + 1000 * second, *series, count, more.get("branches", 0), ";".join(frames)]


def write(path, lines):
    ordered = sorted(lines, key=lambda line: line[0])
    text = "".join("\t".join(map(str, line)) + "\n" for line in ordered)
    with open(path, "wb") as file:
        subprocess.run([maker()], input=text.encode(), stdout=file, check=True)
    return path
