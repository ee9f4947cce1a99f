"""
`perfctl optimize` on LLVM's optimizer and code generator, against BOLT's own instrumentation and
against `perf record`. It trains on compiling Lua, and is timed on compiling zlib.
"""

import contextlib
import tempfile
from pathlib import Path

import whole_loop
from measure import table
from whole_loop import BUILD, INPUTS, LLVM, RECORDINGS, Daemon, cached, debian_source, run

BOLTS = {version: Path(f"/usr/lib/llvm-{version}/bin/llvm-bolt") for version in (19, 22)}

# Those of `perfctl optimize`. Plain samples are too sparse for all but the first.
PASSES = ["-reorder-functions=cdsort", "-reorder-blocks=ext-tsp"]
PASSES += ["-split-functions", "-split-all-cold", "-split-eh"]

# How often the sampling profilers see the training input, which takes some three seconds.
TRAINING_RUNS = 8

ALWAYS_ON = "frequency = 29\nwindow_instructions = 1024\n"


def link_compiler(path):
    def config(*words):
        return run(LLVM / "llvm-config", "--link-static", *words).decode().split()

    run("gcc", "-O2", *config("--cflags"), "-c", INPUTS / "compile.c", "-o", f"{path}.o")
    libraries = config("--ldflags", "--libs", "passes", "x86codegen", "bitreader")
    flags = ["-Wl,--emit-relocs,--gc-sections", *libraries, "-lz", "-lzstd"]
    run("g++", f"{path}.o", *flags, "-o", path)


def bitcode(package, pattern):
    """A package's C files as LLVM's optimizer gets them from clang."""

    def make(path):
        path.mkdir()
        flags = ["-O2", "-w", "-DHAVE_UNISTD_H", "-Xclang", "-disable-llvm-passes", "-emit-llvm"]
        run(LLVM / "clang", *flags, "-c", *debian_source(package).glob(pattern), cwd=path)

    return sorted(cached(f"{package}-bitcode", make).iterdir())


def with_instrumentation(version, compiler, training):
    def make(path):
        counts = path.with_name("fdata")
        run(BOLTS[version], compiler, "-instrument", f"-instrumentation-file={counts}", "-o", path)
        run(path, *training)
        run(BOLTS[version], compiler, "-data", counts, *PASSES, "-o", path)

    return cached(f"instrumented-{version}.bolt", make)


def with_perf(compiler, training, passes):
    def make(path):
        data, counts = path.with_name("perf.data"), path.with_name("fdata")
        options = ["-N", "-e", "cpu-clock:u", "-F", 4999, "-o", data]
        run("perf", "record", *options, "--", compiler, *training * TRAINING_RUNS)
        run(LLVM / "perf2bolt", compiler, "-nl", "-p", data, "-o", counts)
        run(BOLTS[19], compiler, "-data", counts, *passes, "-o", path)

    return cached(f"perf-{len(passes)}.bolt", make)


def always_on_history(compiler, training, minutes):
    """Recording files from separate daemons, which sample the same run at different moments."""

    def make(path):
        path.mkdir()
        with contextlib.ExitStack() as stack:
            daemons = [stack.enter_context(Daemon(config=ALWAYS_ON)) for _ in range(RECORDINGS)]
            end = whole_loop.resource_seconds() + 60 * minutes
            while whole_loop.resource_seconds() < end:
                run(compiler, *training)
            for i, daemon in enumerate(daemons):
                daemon.perfctl("export", "--comm", compiler.name, "-o", path / f"{i}.perfd")

    return sorted(cached(f"always-on-{minutes}", make).iterdir())


def measure(version, compiler, training, options, folder):
    programs = {"none": compiler, "exact": with_instrumentation(version, compiler, training)}
    labels = {"exact": "BOLT's instrumentation", "command": "perfctl optimize -- COMMAND"}
    optimize = ["optimize", "--tool", BOLTS[version], compiler]
    for i in range(RECORDINGS):
        path = programs[f"command {i}"] = folder / f"command-{i}"
        whole_loop.perfctl(*optimize, "-o", path, "--", compiler, *training * TRAINING_RUNS)

    if options.minutes:
        labels["history"] = f"perfctl optimize, {options.minutes} minutes always-on"
        for i, history in enumerate(always_on_history(compiler, training, options.minutes)):
            path = programs[f"history {i}"] = folder / f"history-{i}"
            run(BUILD / "perfctl", *optimize, "-o", path, "--from", history)
    if version == 19:
        labels |= {"all": "perf record", "functions": "perf record, moving functions only"}
        programs["all"] = with_perf(compiler, training, PASSES)
        programs["functions"] = with_perf(compiler, training, PASSES[:1])

    ratios = whole_loop.speedups(programs, bitcode("zlib", "*.c"), options.rounds)
    rows = []
    for key, label in labels.items():
        ratio, each = whole_loop.median_of(ratios, key)
        rows.append([label, f"{ratio:.3f}", whole_loop.share_of_gain(ratio, ratios["exact"]), each])
    table([f"BOLT {version}", "times as fast", "share", "each recording"], rows)


def main():
    parser = whole_loop.option_parser(__doc__)
    parser.add_argument("--minutes", type=int, default=20, help="of always-on history; 0 for none")
    options = parser.parse_args()
    compiler = cached("compiler", link_compiler)
    training = bitcode("lua5.4", "src/*.c")
    for version in BOLTS:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            measure(version, compiler, training, options, Path(folder))
    print("targets: 95% of instrumentation's gain with a command, and 90% from history")


if __name__ == "__main__":
    main()
