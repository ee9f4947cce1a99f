"""Two daemons sample a parallel build, node and Java, while they are being asked and record.

One has the defaults, and the other 4,999 Hz. It runs for PERFD_SOAK_MINUTES, or 2.
"""

import contextlib
import os
import tempfile
import time
from pathlib import Path

from measure import MB, PeakMemory, cpu_seconds, resident, table
from loads import mixed_load
from harness import Daemon

SECONDS = 60 * float(os.environ.get("PERFD_SOAK_MINUTES", 2))
N_ROWS = 10
VIEWS = "processes", "functions", "stacks", "branches", "findings", "history"


def ask_everything(daemon, pid, folder):
    """Asks for every view of the whole machine's last minute, and records one process for 5 s."""
    for view in VIEWS:
        daemon.get(f"/v1/{view}", window=60)
    daemon.perfctl("record", "--pid", pid, "--duration", 5, "-o", f"{folder}/run.perfd")


@contextlib.contextmanager
def adding_row(daemon, rows):
    cpu, start = cpu_seconds(daemon.pid), time.monotonic()
    Path(f"/proc/{daemon.pid}/clear_refs").write_text("5")  # Resets the high-water mark.
    with PeakMemory(daemon.pid, 0.05) as memory:
        yield
    share = (cpu_seconds(daemon.pid) - cpu) / (time.monotonic() - start)
    status = daemon.get("/v1/status")
    used = {name: cap["used"] for name, cap in status["caps"].items()}
    sizes = resident(daemon.pid), memory.peak, used["symbol_bytes"], used["map_bytes"]
    rows.append(
        [f"{(status['time_ms'] - status['start_time_ms']) / 60e3:.1f}"]
        + [f"{size / MB:.1f}" for size in sizes]
        + [status["samples"], status["lost_samples"], status["effective_frequency_hz"]]
        + [used["exited_processes"], f"{share:.1%}"]
    )


def soak(daemons, pid, folder):
    """Returns each daemon's rows."""
    rows, start = {daemon: [] for daemon in daemons}, time.monotonic()
    for row in range(1, N_ROWS + 1):
        end = start + row * SECONDS / N_ROWS
        with contextlib.ExitStack() as stack:
            for daemon in daemons:
                stack.enter_context(adding_row(daemon, rows[daemon]))
            while time.monotonic() < end:
                for daemon in daemons:
                    ask_everything(daemon, pid, folder)
                time.sleep(10)
    return rows.values()


def kept(daemon):
    """What is left of the compilers' samples and branches."""
    reply = daemon.get("/v1/functions", comm="cc1", sort="samples", limit=10000)
    branches = daemon.get("/v1/branches", comm="cc1", limit=1)
    unnamed = sum(row["samples"] for row in reply["functions"] if not row["name"])
    table(
        ["cc1: CPU minutes", "samples", "in no function", "branches", "without an edge", "gaps"],
        [
            [f"{reply['cpu_ns'] / 60e9:.1f}", reply["samples"] + reply["kernel_samples"], unnamed]
            + [branches["total"]["total"], branches["dropped"], reply["partial"]]
        ],
    )


def edge_size(daemon, folder):
    """A recording file is made of the blocks that memory holds. 0.1.0 took 70 bytes an edge."""
    now_ms = daemon.get("/v1/status")["time_ms"]
    select = {"comm": "cc1", "since": now_ms - 60_000, "until": now_ms}
    runs = daemon.get("/v1/processes", **select, limit=10000)["processes"]
    n_edges = sum(
        daemon.get("/v1/branches", **select, pid=run["pid"], limit=1)["matched"] for run in runs
    )
    path = f"{folder}/minute.perfd"
    daemon.perfctl("export", "--comm", "cc1", "--since", "-60s", "-o", path)
    size = os.path.getsize(path)
    table(
        ["cc1, last minute: processes", "their edges", "bytes, with stacks and names", "an edge"],
        [[len(runs), n_edges, size, f"{size / n_edges:.1f}"]],
    )


with tempfile.TemporaryDirectory() as scratch, Daemon("--state-dir", f"{scratch}/quiet") as quiet:
    with Daemon("--frequency", 4999, "--state-dir", f"{scratch}/busy") as busy:
        with mixed_load(scratch) as (_, java, _):
            tables = soak([quiet, busy], java.pid, scratch)
    for title, rows in zip(["defaults: minute", "4,999 Hz: minute"], tables):
        table(
            [title, "resident MB", "peak MB", "symbols MB", "maps MB"]
            + ["samples", "lost", "Hz", "exited kept", "of a CPU"],
            rows,
        )
    kept(quiet)
    edge_size(quiet, scratch)
