"""
Each compiler with perfd's profile, by the recipe in the docs, and with its own instrumentation or
profiler. Each program trains on one input, and is timed on another.
"""

import shlex
import statistics
import tempfile
from pathlib import Path

import whole_loop
from measure import table
from toolchains import TOOLCHAINS
from whole_loop import RECORDINGS, cached, median_of, option_parser, share_of_gain

# A training run takes one to three seconds, and the docs advise recording for ten.
REPEAT = ["sh", "-c", 'for _ in 1 2 3 4 5; do "$@"; done', "sh"]


def builds_of(name, toolchain, program, folder):
    def cached_build(kind, build, *flags):
        return cached(f"{name}-{program.name}-{kind}", lambda path: build(program, path, *flags))

    builds = {
        "none": cached_build("plain", toolchain.build),
        "own": cached_build("own", toolchain.build_own),
    }
    first_flags = [*toolchain.flags, *toolchain.first_flags]
    profiled = cached_build("profiled", toolchain.build, *first_flags)
    for i in range(RECORDINGS):
        options = ["--format", toolchain.format, "-o", folder / f"{i}.profile"]
        summary = whole_loop.perfctl("record", *options, "--", *REPEAT, profiled, *program.training)
        flags = [*toolchain.flags, *shlex.split(summary["flags"])]
        builds[f"perfd {i}"] = toolchain.build(program, folder / str(i), *flags)
    return builds


def row(label, ours, own, each=""):
    return [label, f"{ours:.3f}", f"{own:.3f}", share_of_gain(ours, own), each]


def measure(name, toolchain, rounds):
    rows, pairs = [], []
    for program in toolchain.programs():
        with tempfile.TemporaryDirectory() as folder:
            builds = builds_of(name, toolchain, program, Path(folder))
            ratios = whole_loop.speedups(builds, program.timing, rounds)
        ours, each = median_of(ratios, "perfd")
        pairs.append((ours, ratios["own"]))
        rows.append(row(program.name, *pairs[-1], each))
    if len(pairs) > 1:
        rows.append(row("geometric mean", *map(statistics.geometric_mean, zip(*pairs))))
    table([f"{name}: times as fast", "perfd", "its own", "share", "each recording"], rows)


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--only", action="append", choices=TOOLCHAINS, help="one toolchain")
    options = parser.parse_args()
    for name in options.only or TOOLCHAINS:
        toolchain = TOOLCHAINS[name]()
        if toolchain.compiler:
            measure(name, toolchain, options.rounds)
        else:
            print(f"{name}: skipped, for want of micromamba, or of cargo and its llvm-profdata\n")
    print("target: clang gets 90% of its own gain, in the geometric mean")


if __name__ == "__main__":
    main()
