"""Feeds the pipeline made-up samples on one core, to see where it saturates."""

import subprocess

from measure import table
from harness import BUILD

BRANCHES_PER_CPU = 29 * 160
LOADS = [(2, 2, 2000), (2, 2, 100_000), (256, 200, 5000), (256, 50, 100_000), (256, 2000, 20_000)]

rows = []
for load in LOADS:
    rate = float(subprocess.check_output([BUILD / "bench" / "pipeline", *map(str, load)]))
    rows.append([*load, f"{rate / 1e6:.1f}", f"{rate / BRANCHES_PER_CPU:.0f}"])
table(
    ["limits for CPUs", "processes", "branch sites each", "M branches/s", "CPUs at the defaults"],
    rows,
)
