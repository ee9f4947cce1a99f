"""How right and how whole call stacks are, and what they cost. Arguments select the parts."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import table
from pauses import interrupt_ns, mean_bpf_ns
from harness import BUILD, ROOT, Daemon

sys.path.insert(0, str(ROOT / "tests" / "unwinder"))
import programs  # noqa: E402

STACKS_EACH = 2000
SECONDS_EACH = 5


def run_for(seconds, words, folder):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL, cwd=folder)


def right(commands, folder):
    keys = ["same", "shorter", "longer", "wrong", "complete", "frames", "rule_bytes"]
    rows = []
    for name in filter(commands.get, programs.NATIVE):
        tool = [BUILD / "unwinder/against_libdw", "1", str(STACKS_EACH)]
        counts = json.loads(subprocess.check_output(tool + commands[name]))
        rows.append([name, *map(counts.get, keys)])
    table(["Against libdw", *keys], rows)


def whole(commands, folder):
    """Each program meets a perfd that has never seen its files."""
    short = ["sh", "-c", "seq 120000 | sort -r >/dev/null; awk 'BEGIN { while (i++ < 1e6); }'"]
    rows = []
    for name, words in [*commands.items(), ("20 ms programs", short)]:
        with Daemon("--frequency", "997") as daemon:
            recording = daemon.request("POST", "/v1/recordings", frequency=997)[1]["id"]
            run_for(SECONDS_EACH, words, folder)
            daemon.request("POST", f"/v1/recordings/{recording}/stop")
            share = programs.share_that_reaches_the_root(daemon, recording=recording)
            rows.append(
                [name, daemon.get(f"/v1/recordings/{recording}")["samples"], f"{share:.2%}"]
            )
    table(["Live", "samples", "reach the root"], rows)


def pause(commands, folder):
    """Two daemons, of which one takes no stacks, sample the same run."""
    commands = {name: commands[name] for name in programs.NATIVE[:4] if name in commands}
    commands["system calls"] = ["dd", "if=/dev/zero", "of=/dev/null", "count=5M", "status=none"]
    config = os.environ.get("PERFD_CONFIG", "")
    with Daemon(config=config) as daemon:
        base_ns = interrupt_ns(daemon)

    rows = []
    with Daemon(config=config) as stacks, Daemon(config=f"{config}\nstacks = no") as plain:
        for name, words in commands.items():
            without = []

            def run():
                without.append(mean_bpf_ns(plain.pid, lambda: run_for(10, words, folder)))

            pauses = [base_ns + mean_bpf_ns(stacks.pid, run), base_ns + without[0]]
            rows.append(
                [name, *(f"{ns / 1e3:.1f}" for ns in pauses), f"{pauses[0] / pauses[1]:.2f}"]
            )
    table(["A pause, in µs", "with stacks", "without", "ratio"], rows)


PARTS = {"right": right, "whole": whole, "pause": pause}

with tempfile.TemporaryDirectory() as scratch:
    Path(scratch).chmod(0o755)
    found = {name: programs.command(name, Path(scratch)) for name in programs.COMMANDS}
    for part in sys.argv[1:] or PARTS:
        PARTS[part]({name: words for name, words in found.items() if words}, Path(scratch))
