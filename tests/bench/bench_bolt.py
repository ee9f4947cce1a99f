"""
BOLT on LLVM's optimizer and code generator, with profiles from perfd, from `perf record` and from
BOLT's own instrumentation. It trains on compiling Lua, and is timed on compiling zlib.
"""

import argparse
import collections
import tempfile
from pathlib import Path

from whole_loop import INPUTS, LLVM, cached, debian_source, record, run, speedups

BOLT_OPTIONS = (
    "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold -split-eh"
).split()

# How often the sampling profilers see the training input.
TRAINING_RUNS = 3

# perf's rate, and what BOLT is told about its profile.
SAMPLED = {
    "perf record": [4999],
    "perf record, iterative guess": [4999, "-iterative-guess"],
    "perf record, 20 kHz": [20000],
}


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


def perfd_profile(compiler, training, path):
    text = path.with_suffix(".txt")
    record("bolt", text, compiler, *training * TRAINING_RUNS)
    run(LLVM / "perf2bolt", compiler, "-pa", "-p", text, "-o", path)
    return path


def optimize(compiler, profile, path, *options):
    run(LLVM / "llvm-bolt", compiler, "-data", profile, *BOLT_OPTIONS, *options, "-o", path)
    return path


def edge_weights(fdata):
    """Each edge's share of all that lie within the binary: jumps, calls and fall-throughs."""
    counts = collections.Counter()
    for row in map(str.split, fdata.read_text().splitlines()):
        if row[0] != "0" and row[3] != "0":
            counts[row[1], row[2], row[4], row[5]] += int(row[7])
    total = counts.total()
    return {edge: count / total for edge, count in counts.items()}


def overlap(weights, others):
    return sum(min(weight, others.get(edge, 0)) for edge, weight in weights.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11, help="timed runs of each program")
    rounds = parser.parse_args().rounds

    compiler = cached("compiler", link_compiler)
    training = bitcode("lua5.4", "src/*.c")
    exact = exact_profile(compiler, training)
    programs = {
        "none": compiler,
        "instrumentation": cached("exact.bolt", lambda path: optimize(compiler, exact, path)),
    }
    for name, (frequency, *options) in SAMPLED.items():
        profile = sampled_profile(compiler, training, frequency)
        key = "".join(["samples-", str(frequency), *options, ".bolt"])
        programs[name] = cached(key, lambda path: optimize(compiler, profile, path, *options))

    with tempfile.TemporaryDirectory() as folder:
        profile = perfd_profile(compiler, training, Path(folder) / "perfd.fdata")
        programs["perfd"] = optimize(compiler, profile, Path(folder) / "perfd.bolt")
        ratios = speedups(programs, bitcode("zlib", "*.c"), rounds)
        shared = overlap(edge_weights(profile), edge_weights(exact))

    gains = {name: ratio - 1 for name, ratio in ratios.items()}
    print("profile                              times as fast")
    for name, ratio in ratios.items():
        print(f"{name:36} {ratio:13.3f}")
    share = gains["perfd"] / gains["instrumentation"]
    print(f"share of instrumentation's gain: {share:.0%} (target: 85%)")
    best = max(gains[name] for name in SAMPLED)
    print(f"gain against perf record's best: {gains['perfd']:.3f} to {best:.3f} (target: twice)")
    print(f"overlap with the exact profile: {shared:.3f} (target: 0.80)")


if __name__ == "__main__":
    main()
