"""How right the estimates of mispredictions are. Arguments select the parts."""

import os
import sys
import tempfile
from pathlib import Path

from measure import table
from harness import ROOT, Daemon

sys.path.insert(0, str(ROOT / "tests" / "predictor"))
import estimates  # noqa: E402

SECONDS_EACH = 5
RECORDINGS = [
    "wsm-taken-3.3.typed",
    "snb-syswide-3.8",
    "snb-syswide-raw-callchain-3.4",
    "hsw-attr136-6.8",
    "skl-small-4.14",
]


def percent(share):
    return "-" if share is None else f"{share:.1%}"


def kernels(wanted):
    rows, n_close = [], 0
    names = [name for name, found in estimates.kernel_sets().items() if found == wanted]
    truths = {name: estimates.timed(name) for name in names}
    with Daemon(config=os.environ.get("PERFD_CONFIG", "")) as daemon:
        for name, (rate, cost) in truths.items():
            pid = estimates.run_kernel(name, SECONDS_EACH)
            our_rate, our_cost = estimates.estimated(daemon, pid)
            findings = estimates.watched_findings(daemon, pid)
            n_close += our_rate is not None and abs(our_rate - rate) <= 0.05
            rows.append([name, *map(percent, (rate, our_rate, cost, our_cost)), len(findings)])
    table([wanted, "timed", "estimated", "timed cost", "estimated cost", "findings"], rows)
    print(f"Within 5 points: {n_close} of {len(rows)}\n")


def hardware():
    rows = []
    for name in RECORDINGS:
        path = Path(os.environ.get("PERFD_TEST_DATA", ""), f"recordings/{name}.data")
        if not path.exists():
            return print("PERFD_TEST_DATA has no hardware recordings")
        with tempfile.TemporaryDirectory() as folder:
            (ours, best), (by_count, _) = (
                estimates.share_of_true_top(path, Path(folder), sort)
                for sort in ("unpredictable", "count")
            )
        rows.append([name, best, percent(ours / best), percent(by_count / best)])
    table(["Misses in the top 20", "true", "by estimate", "by count"], rows)


for part in sys.argv[1:] or ["tuning", "held_out", "hardware"]:
    hardware() if part == "hardware" else kernels(part)
