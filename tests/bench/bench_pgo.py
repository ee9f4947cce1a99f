"""
clang's profile-guided optimization of Lua's interpreter, with perfd's samples and with clang's own
instrumentation. It trains on one script, and is timed on another.
"""

import argparse
import tempfile
from pathlib import Path

from whole_loop import INPUTS, LLVM, cached, debian_source, record, run, speedups

TRAINING = INPUTS / "train.lua"


def compile_lua(path, *flags):
    sources = [file for file in debian_source("lua5.4").glob("src/*.c") if file.name != "luac.c"]
    flags = ["-O2", "-g", "-fdebug-info-for-profiling", "-DLUA_USE_POSIX", *flags]
    run(LLVM / "clang", *flags, *sorted(sources), "-lm", "-o", path)
    return path


def instrumented(path):
    raw, merged = path.with_name("lua.profraw"), path.with_name("lua.profdata")
    run(compile_lua(path, "-fprofile-generate"), TRAINING, env={"LLVM_PROFILE_FILE": raw})
    run(LLVM / "llvm-profdata", "merge", raw, "-o", merged)
    compile_lua(path, f"-fprofile-use={merged}")


def sampled(lua, path):
    text, profile = path.with_suffix(".txt"), path.with_suffix(".prof")
    record("llvm", text, lua, TRAINING)
    options = [f"--binary={lua}", f"--unsymbolized-profile={text}", f"--output={profile}"]
    run(LLVM / "llvm-profgen", *options)
    return compile_lua(path, f"-fprofile-sample-use={profile}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11, help="timed runs of each program")
    rounds = parser.parse_args().rounds

    with tempfile.TemporaryDirectory() as folder:
        lua = cached("lua", compile_lua)
        programs = {
            "none": lua,
            "perfd": sampled(lua, Path(folder) / "lua"),
            "instrumentation": cached("lua-instrumented", instrumented),
        }
        print("profile          times as fast")
        for name, ratio in speedups(programs, [INPUTS / "time.lua"], rounds).items():
            print(f"{name:16} {ratio:13.3f}")


if __name__ == "__main__":
    main()
