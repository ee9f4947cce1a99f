"""
BOLT on LLVM's optimizer and code generator, with profiles from perfd, from `perf record` and from
BOLT's own instrumentation. It trains on compiling Lua, and is timed on compiling zlib.
"""

import collections
import tempfile
from pathlib import Path

from whole_loop import INPUTS, LLVM, cached, debian_source, read_rounds, record, run, speedups

MOVE_FUNCTIONS = ["-reorder-functions=cdsort"]
MOVE_BLOCKS = [*MOVE_FUNCTIONS, "-reorder-blocks=ext-tsp"]
SPLIT = [*MOVE_BLOCKS, "-split-functions", "-split-all-cold", "-split-eh"]

# How often the sampling profilers see the training input, which takes some four seconds.
TRAINING_RUNS = 8

# Plain samples are too sparse for some of BOLT's passes, so each gets its chance.
SAMPLED = {
    "perf record": (4999, SPLIT),
    "perf record, no splitting": (4999, MOVE_BLOCKS),
    "perf record, functions only": (4999, MOVE_FUNCTIONS),
    "perf record, 20 kHz": (20000, SPLIT),
}

RECORDED = {"perfd": [], "perfd, --instructions 1024": ["--instructions", 1024]}


def link_compiler(path):
    def config(*words):
        return run(LLVM / "llvm-config", "--link-static", *words).decode().split()

    run("gcc", "-O2", *config("--cflags"), "-c", INPUTS / "compile.c", "-o", f"{path}.o")
    libraries = config("--ldflags", "--libs", "passes", "x86codegen", "bitreader")
    run(
        "g++",
        f"{path}.o",
        "-Wl,--emit-relocs,--gc-sections",
        *libraries,
        "-lz",
        "-lzstd",
        "-o",
        path,
    )


def bitcode(package, pattern):
    """A package's C files as LLVM's optimizer gets them from clang."""

    def make(path):
        path.mkdir()
        flags = ["-O2", "-w", "-DHAVE_UNISTD_H", "-Xclang", "-disable-llvm-passes", "-emit-llvm"]
        run(LLVM / "clang", *flags, "-c", *debian_source(package).glob(pattern), cwd=path)

    return sorted(cached(f"{package}-bitcode", make).iterdir())


def exact_profile(compiler, training):
    def make(path):
        counting = path.with_name("instrumented")
        run(
            LLVM / "llvm-bolt",
            compiler,
            "-instrument",
            f"-instrumentation-file={path}",
            "-o",
            counting,
        )
        run(counting, *training)

    return cached("exact.fdata", make)


def sampled_profile(compiler, training, frequency):
    def make(path):
        data = path.with_name("perf.data")
        options = ["-N", "-e", "cpu-clock:u", "-F", frequency, "-o", data]
        run("perf", "record", *options, "--", compiler, *training * TRAINING_RUNS)
        run(LLVM / "perf2bolt", compiler, "-nl", "-p", data, "-o", path)

    return cached(f"samples-{TRAINING_RUNS}-{frequency}.fdata", make)


def perfd_profile(compiler, training, options, path):
    text = path.with_suffix(".txt")
    record("bolt", text, [compiler, *training * TRAINING_RUNS], options)
    run(LLVM / "perf2bolt", compiler, "-pa", "-p", text, "-o", path)
    return path


def optimize(compiler, profile, path, options=SPLIT):
    run(LLVM / "llvm-bolt", compiler, "-data", profile, *options, "-o", path)
    return path


def edge_counts(fdata):
    """The jumps, calls and fall-throughs within the binary, by function and offset of each end."""
    counts = collections.Counter()
    for row in map(str.split, fdata.read_text().splitlines()):
        if row[0] != "0" and row[3] != "0":
            counts[row[1], row[2], row[4], row[5]] += int(row[7])
    return counts


def overlap(a, b):
    """The sum, over all keys, of the smaller of the two shares."""
    a_total, b_total = a.total(), b.total()
    return sum(min(count / a_total, b[key] / b_total) for key, count in a.items())


def by_function(edges):
    counts = collections.Counter()
    for edge, count in edges.items():
        counts[edge[0]] += count
    return counts


def overlaps(sampled, exact):
    """Of all edges; of those in functions that BOLT could instrument; and of function totals."""
    counted = by_function(exact)
    shared = collections.Counter({edge: n for edge, n in sampled.items() if edge[0] in counted})
    return overlap(sampled, exact), overlap(shared, exact), overlap(by_function(shared), counted)


def report(ratios, shares):
    print("                                times    share of    overlap with the exact profile")
    print("profile                       as fast  exact gain    all edges  instrumented  functions")
    for name, ratio in ratios.items():
        gain = (ratio - 1) / (ratios["instrumentation"] - 1)
        columns = "".join(f"{share:12.3f} " for share in shares.get(name, ()))
        print(f"{name:30} {ratio:6.3f} {gain:11.0%} {columns}".rstrip())
    print("targets: 85% of the exact gain, twice perf record's best gain, an overlap of 0.80")


def main():
    rounds = read_rounds(__doc__)
    compiler = cached("compiler", link_compiler)
    training = bitcode("lua5.4", "src/*.c")
    exact = exact_profile(compiler, training)
    programs = {
        "none": compiler,
        "instrumentation": cached("exact.bolt", lambda path: optimize(compiler, exact, path)),
    }
    for name, (frequency, options) in SAMPLED.items():
        profile = sampled_profile(compiler, training, frequency)
        key = f"{profile.stem}{''.join(options)}.bolt"
        programs[name] = cached(key, lambda path: optimize(compiler, profile, path, options))

    shares = {}
    with tempfile.TemporaryDirectory() as folder:
        for i, (name, options) in enumerate(RECORDED.items()):
            profile = perfd_profile(compiler, training, options, Path(folder) / f"{i}.fdata")
            programs[name] = optimize(compiler, profile, profile.with_suffix(".bolt"))
            shares[name] = overlaps(edge_counts(profile), edge_counts(exact))
        report(speedups(programs, bitcode("zlib", "*.c"), rounds), shares)


if __name__ == "__main__":
    main()
