"""
clang's profile-guided optimization of SQLite and Lua, with perfd's samples and with clang's own
instrumentation. Each trains on one script, and is timed on another.
"""

import collections
import functools
import tempfile
from pathlib import Path

from whole_loop import INPUTS, LLVM, cached, debian_source, read_rounds, record, run, speedups

Program = collections.namedtuple("Program", "name sources training timing")


def sqlite():
    def amalgamate(path):
        path.mkdir()
        run(debian_source("sqlite3") / "configure", "--disable-tcl", cwd=path)
        run("make", "sqlite3.c", "shell.c", cwd=path)

    folder = cached("sqlite-amalgamation", amalgamate)
    scripts = [[":memory:", f".read '{INPUTS / name}.sql'"] for name in ("train", "time")]
    return Program("sqlite", [folder / "sqlite3.c", folder / "shell.c"], *scripts)


def lua():
    files = [file for file in debian_source("lua5.4").glob("src/*.c") if file.name != "luac.c"]
    sources = ["-DLUA_USE_POSIX", *sorted(files)]
    return Program("lua", sources, [INPUTS / "train.lua"], [INPUTS / "time.lua"])


def build(program, path, *flags):
    flags = ["-O2", "-g", "-fdebug-info-for-profiling", *flags]
    run(LLVM / "clang", *flags, *program.sources, "-lm", "-o", path)
    return path


def build_instrumented(program, path):
    raw, merged = path.with_suffix(".profraw"), path.with_suffix(".profdata")
    counting = build(program, path, "-fprofile-generate")
    run(counting, *program.training, env={"LLVM_PROFILE_FILE": raw})
    run(LLVM / "llvm-profdata", "merge", raw, "-o", merged)
    build(program, path, f"-fprofile-use={merged}")


def build_sampled(program, plain, path):
    text, profile = path.with_suffix(".txt"), path.with_suffix(".prof")
    record("llvm", text, [plain, *program.training])
    options = [f"--binary={plain}", f"--unsymbolized-profile={text}", f"--output={profile}"]
    run(LLVM / "llvm-profgen", *options)
    return build(program, path, f"-fprofile-sample-use={profile}")


def main():
    rounds = read_rounds(__doc__)
    print("times as fast   perfd  instrumentation")
    for program in (sqlite(), lua()):
        plain = cached(program.name, functools.partial(build, program))
        exact = cached(f"{program.name}-exact", functools.partial(build_instrumented, program))
        with tempfile.TemporaryDirectory() as folder:
            sampled = build_sampled(program, plain, Path(folder) / program.name)
            builds = {"none": plain, "perfd": sampled, "exact": exact}
            ratios = speedups(builds, program.timing, rounds)
        print(f"{program.name:14} {ratios['perfd']:6.3f} {ratios['exact']:16.3f}", flush=True)


if __name__ == "__main__":
    main()
