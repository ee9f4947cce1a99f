"""How far time-weighted shares lie from exact counts of branches, which callgrind gives."""

import collections
import functools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import table
from harness import ROOT, Daemon, wait_for

sys.path.insert(0, str(ROOT / "tests" / "interpreter"))
import workloads  # noqa: E402

TYPES = ["COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET"]
SAMPLES = 5000
BRANCH = re.compile(
    r"^ *([0-9a-f]+):\t(?:notrack |bnd |repz |addr32 )*(j\w+|call|ret)\b *(\*?)", re.M
)
DIRECT_AND_INDIRECT = {"jmp": ("UNCOND", "IND"), "call": ("CALL", "IND_CALL"), "ret": ("RET",) * 2}


@functools.cache
def branch_types(path):
    """The type of each branch in a file, by address."""
    listing = subprocess.run(
        ["objdump", "-d", "--no-show-raw-insn", path], capture_output=True, text=True
    ).stdout
    return {
        int(address, 16): DIRECT_AND_INDIRECT.get(name, ("COND",) * 2)[bool(star)]
        for address, name, star in BRANCH.findall(listing)
    }


def count_taken(lines):
    """Reads callgrind's output, in which a call's or a jump's line precedes that of its source."""
    counts, path, before = collections.Counter(), None, ""
    for line in lines:
        if line.startswith("ob="):
            path = line[3:].strip()
        elif line.startswith("0x"):
            address, _, *executed = line.split()
            kind = branch_types(path).get(int(address, 16))
            if kind == "COND" and before.startswith("jcnd="):
                counts[kind] += int(re.match(r"jcnd=(\d+)", before)[1])
            elif kind == "COND" and before.startswith(("jump=", "calls=")):
                counts[kind] += int(re.match(r"\w+=(\d+)", before)[1])
            elif kind and kind != "COND" and executed and not before.startswith("calls="):
                counts[kind] += int(executed[0])
            elif path == "???" and before.startswith(("jump=", "calls=")):
                # Valgrind gives the PLT no file.
                counts["IND"] += int(re.match(r"\w+=(\d+)", before)[1])
        before = line
    return counts


def exact_counts(words, folder):
    options = "dump-instr=yes collect-jumps=yes skip-plt=no compress-pos=no compress-strings=no"
    output = folder / "callgrind.out"
    command = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={output}"]
    command += [f"--{option}" for option in options.split()]
    subprocess.run([*command, *words], stdout=subprocess.DEVNULL, check=True)
    with open(output) as lines:
        return count_taken(lines)


def exited(daemon, pid):
    status, process = daemon.request("GET", f"/v1/processes/{pid}")
    return status == 200 and process["exited"] and process


def sampled_counts(words):
    counts, samples = collections.Counter(), 0
    with Daemon("--frequency", "997", source="software") as daemon:
        while samples < SAMPLES:
            child = subprocess.Popen(words, stdout=subprocess.DEVNULL)
            child.wait()
            process = wait_for(functools.partial(exited, daemon, child.pid), "its exit")
            counts.update(process["branches"]["types"])
            samples += process["samples"]
    return counts


def shares(counts):
    return [100 * counts[kind] / sum(counts.values()) for kind in TYPES]


def main():
    rows = []
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        text = folder / "short"
        text.write_bytes(workloads.text_file(folder).read_bytes()[:4_000_000])
        commands = {name: [name, "-c", text] for name in ("gzip", "bzip2")}
        commands["lua"] = workloads.command("lua", folder)
        for name, words in commands.items():
            exact, sampled = shares(exact_counts(words, folder)), shares(sampled_counts(words))
            cells = [f"{ours:.1f} / {truth:.1f}" for ours, truth in zip(sampled, exact)]
            rows.append([name, *cells, f"{max(abs(a - b) for a, b in zip(sampled, exact)):.1f}"])
    table(["% of taken: perfd / exact", *TYPES, "largest gap"], rows)


if __name__ == "__main__":
    main()
