"""perfd's estimates of mispredictions, beside what timing and hardware say."""

import collections
import statistics
import struct
import subprocess

from harness import BUILD, Daemon

KERNELS = BUILD / "predictor/kernels"


def ask(*words):
    return subprocess.check_output([KERNELS, *words], text=True).split()


def kernel_sets():
    words = ask()
    return dict(sorted(zip(words[::2], words[1::2])))


def timed(name):
    """The true miss rate, and the share of the time that the misses take."""
    rounds = [map(float, ask("time", name)) for _ in range(7)]
    return [statistics.median(values) for values in zip(*rounds)]


def run_kernel(name, seconds):
    """Returns the pid."""
    child = subprocess.Popen([KERNELS, "run", name, str(seconds)])
    assert child.wait() == 0
    return child.pid


def estimated(daemon, pid):
    """The same two, of a kernel's watched branch, which the compiler may have copied."""
    watched = set(ask("watched"))
    edges = daemon.get(f"/v1/processes/{pid}/branches", limit=1000)["branches"]
    edges = [
        edge for edge in edges if edge["from"] in watched and edge["miss_estimate"] is not None
    ]
    counts = [edge["count"] + (edge["not_taken"] or 0) for edge in edges]
    if not edges:
        return None, None
    return (
        sum(edge["miss_estimate"] * n for edge, n in zip(edges, counts)) / sum(counts),
        sum(edge["miss_cost_ns"] for edge in edges) / daemon.get(f"/v1/processes/{pid}")["cpu_ns"],
    )


def watched_findings(daemon, pid):
    # The program is linked to lie at 0x400000.
    offsets = {hex(int(address, 16) - 0x400000) for address in ask("watched")}
    findings = daemon.get(f"/v1/processes/{pid}/findings")["findings"]
    return [one for one in findings if not one["place"] or one["place"]["file_offset"] in offsets]


def hide_flags(original, copy):
    """Copies a perf.data file without what its branches say of predictions."""
    data = bytearray(original.read_bytes())
    attrs, _, at, size = struct.unpack_from("4Q", data, 24)
    (fields,) = struct.unpack_from("Q", data, attrs + 24)
    end = at + size
    while at < end:
        kind, _, length = struct.unpack_from("IHH", data, at)
        field, at = at + 8 + 8 * bin(fields & 0x103CF).count("1"), at + length
        if kind != 9:
            continue
        if fields & 0x20:  # A call chain.
            field += 8 + 8 * struct.unpack_from("Q", data, field)[0]
        if fields & 0x400:  # Raw data.
            field += 4 + struct.unpack_from("I", data, field)[0]
        for i in range(struct.unpack_from("Q", data, field)[0]):
            data[field + 8 + 24 * i + 16] &= ~3
    copy.write_bytes(data)
    return copy


def by_instruction(recording, sort, field):
    """Adds up a field of the edges, in the order in which each instruction is first listed."""
    with Daemon("--replay", recording) as daemon:
        edges = daemon.get("/v1/branches", sort=sort, limit=10000)["branches"]
    sums = collections.Counter()
    for edge in edges:
        sums[edge["from"], edge["from_module"]] += edge[field] or 0
    return sums


def share_of_true_top(recording, folder, sort, n=20):
    """The real misses of the top n with the flags hidden, and those of the true top n."""
    real = by_instruction(recording, "mispredicted", "mispredicted")
    hidden = by_instruction(hide_flags(recording, folder / "hidden.data"), sort, "mispredicted")
    assert not any(hidden.values())
    return sum(real[key] for key in list(hidden)[:n]), sum(m for _, m in real.most_common(n))
