"""How many samples of a mixed load get a function, beside perf on the same run."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import table
from harness import ROOT, Daemon

sys.path.insert(0, str(ROOT / "tests" / "unwinder"))
import programs  # noqa: E402

HZ = 499
TOOLS = "seq 1500000 | sort -r | gzip -9 | xz -1 | sha256sum; perl -e '$h{$_}++ for 1..2e6'"
USUAL = ["python", "gcc", "clang", "postgres", "rust", "node"]
COMMANDS = {
    "sort, gzip, xz and perl": lambda folder: ["sh", "-c", TOOLS],
    **{name: programs.COMMANDS[name] for name in USUAL},
    "go, stripped": programs.compiled("go", "build", "-ldflags=-s -w", "words.go"),
    "java": programs.with_options(
        "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"
    ),
    "the kernel": lambda folder: ["dd", "if=/dev/zero", "of=/dev/null", "count=5M", "status=none"],
}


def start_under_perf(words, data):
    record = "perf", "record", "-qN", "-e", "cpu-clock", "-F", HZ, "-o", data, "--", *words
    return subprocess.Popen(list(map(str, record)), stdout=subprocess.DEVNULL, cwd=data.parent)


def count(daemon, data):
    """perf's samples and named ones; perfd's samples, those with a function, and named ones."""
    script = "perf", "script", "-i", data, "-F", "pid,ip,sym"
    text = subprocess.check_output(script, errors="replace", stderr=subprocess.DEVNULL)
    samples = [line.split(None, 2) for line in text.splitlines()]
    pids = {sample[0] for sample in samples}
    rows = daemon.get("/v1/functions", pid=",".join(pids), limit=10000)["functions"]
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    def total(is_counted):
        return sum(row["samples"] + row["kernel_samples"] for row in rows if is_counted(row))

    return [
        len(samples),
        sum(sample[2:] != ["[unknown]"] for sample in samples),
        total(lambda row: True),
        total(lambda row: row["name"]),
        total(lambda row: row["name"] and not re.fullmatch(r"\S+\+0x[0-9a-f]+", row["name"])),
    ]


def row(name, n_perf, n_perf_named, n, n_in_function, n_named):
    shares = n_in_function / n, n_named / n, n_perf_named / n_perf
    return [name, n, *(f"{share:.1%}" for share in shares)]


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    folder.chmod(0o755)
    found = {name: words for name, make in COMMANDS.items() if (words := make(folder))}
    files = {name: folder / f"{i}.data" for i, name in enumerate(found)}
    with Daemon("--frequency", HZ, config="window_instructions = 16") as daemon:
        for child in [start_under_perf(found[name], files[name]) for name in found]:
            assert child.wait() == 0
        counts = {name: count(daemon, files[name]) for name in found}
    counts["all"] = [sum(column) for column in zip(*counts.values())]
    table(
        ["", "samples", "in a function", "with a name", "perf, with a name"],
        [row(name, *numbers) for name, numbers in counts.items()],
    )
