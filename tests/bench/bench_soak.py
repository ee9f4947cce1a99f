"""Samples a parallel build, node and Java at 4,999 Hz, and watches memory and losses.

It runs for PERFD_SOAK_MINUTES, or 2.
"""

import os
import tempfile
import time

from measure import MB, cpu_seconds, resident, table
from loads import mixed_load
from harness import Daemon

SECONDS = 60 * float(os.environ.get("PERFD_SOAK_MINUTES", 2))
N_ROWS = 10

with tempfile.TemporaryDirectory() as folder, Daemon("--frequency", "4999") as daemon:
    rows = []
    with mixed_load(folder):
        for row in range(1, N_ROWS + 1):
            cpu = cpu_seconds(daemon.pid)
            time.sleep(SECONDS / N_ROWS)
            share = (cpu_seconds(daemon.pid) - cpu) / (SECONDS / N_ROWS)
            status = daemon.get("/v1/status")
            used = {name: cap["used"] for name, cap in status["caps"].items()}
            rows.append(
                [f"{row * SECONDS / N_ROWS / 60:.1f}", f"{resident(daemon.pid) / MB:.1f}"]
                + [f"{used[name] / MB:.1f}" for name in ("symbol_bytes", "map_bytes")]
                + [status["samples"], status["lost_samples"], status["effective_frequency_hz"]]
                + [used["exited_processes"], f"{share:.1%}"]
            )
    table(
        ["minute", "resident MB", "symbols MB", "maps MB"]
        + ["samples", "lost", "Hz", "exited kept", "of a CPU"],
        rows,
    )
