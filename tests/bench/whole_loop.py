"""What the benchmarks that profile, optimize and time a real program have in common."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import BUILD, Daemon  # noqa: E402

INPUTS = Path(__file__).resolve().parent / "optimize"
LLVM = Path("/usr/lib/llvm-19/bin")

# Holds what does not depend on perfd, so a second run is quicker.
CACHE = BUILD / "bench" / "optimize"


# Each figure for perfd is the median of so many separate recordings.
RECORDINGS = 3


def option_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=21, help="timed runs of each program")
    return parser


def run(*command, **kwargs):
    """Runs a command quietly, and returns its output as bytes."""
    result = subprocess.run([str(word) for word in command], capture_output=True, **kwargs)
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
    return result.stdout


def cached(name, make):
    """The path of a file or folder in the cache, which make(path) creates if it is missing."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            make(Path(folder) / name)
            (Path(folder) / name).rename(path)
    return path


def debian_source(package):
    """The upstream source of a Debian package, from the mirror that apt is set to use."""

    def fetch(path):
        folder = path.parent
        where = "$(REPO_URI) $(RELEASE)"
        mirrors = run("apt-get", "indextargets", "--format", where, "Label: Debian").decode()
        lines = {f"deb-src {mirror} main\n" for mirror in mirrors.splitlines()}
        (folder / "sources.list").write_text("".join(lines))
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::Etc::SourceList={folder}/sources.list", f"-oDir::Cache={folder}"]
        apt += ["-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={folder}/lists"]
        run(*apt, "update")
        run(*apt, "source", "--download-only", package, cwd=folder)
        with tarfile.open(next(folder.glob("*.orig.tar.*z*"))) as archive:
            archive.extractall(folder / "unpacked")
        shutil.move(next((folder / "unpacked").iterdir()), path)

    return cached(f"{package}-source", fetch)


def conda(package, program):
    """A program from conda-forge, or None without micromamba."""
    folder = CACHE / f"conda-{package}"
    if not (folder / "bin" / program).exists() and shutil.which("micromamba"):
        run("micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", package)
    return folder / "bin" / program if folder.exists() else None


def perfctl(*words):
    """Runs perfctl under --json, on a perfd with default settings. Returns what it says."""
    with Daemon() as daemon:
        output = run(BUILD / "perfctl", "--socket", daemon.socket, "--json", *words)
    return json.loads(output[output.rindex(b'{"') :])


def cpu_seconds(command):
    """Runs a command on one CPU, ahead of other work. Returns its CPU time and its output."""
    prefix = ["chrt", "-f", "10", "taskset", "-c", max(os.sched_getaffinity(0))]
    before = resource_seconds()
    output = run(*prefix, *command)
    return resource_seconds() - before, output


def resource_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def speedups(programs, arguments, rounds):
    """
    Times the programs in turn, and checks that they print the same. Returns how many times as fast
    as the first each is: the median over the rounds.
    """
    times = {name: [] for name in programs}
    outputs = set()
    names = list(programs)
    for turn in range(rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            seconds, output = cpu_seconds([programs[name], *arguments])
            times[name].append(seconds)
            outputs.add(output)
    assert len(outputs) == 1, "an optimized program's output differs"
    return {
        name: statistics.median(base / own for base, own in zip(times[names[0]], times[name]))
        for name in names
    }


def median_of(ratios, prefix):
    """The median of the ratios whose names start so, and a text that lists them all."""
    values = sorted(value for name, value in ratios.items() if name.startswith(prefix))
    return statistics.median(values), " ".join(f"{value:.3f}" for value in values)


def share_of_gain(ratio, reference):
    return f"{(ratio - 1) / (reference - 1):.0%}" if reference > 1 else "-"
