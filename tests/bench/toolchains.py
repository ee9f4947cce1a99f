"""Real programs, and how each toolchain builds one plainly, for perfd and with its own profile."""

import collections
import os
import shutil
import subprocess
from pathlib import Path

from whole_loop import INPUTS, LLVM, cached, conda, debian_source, run

Program = collections.namedtuple("Program", "name sources training timing")
CRATES = Path("/usr/share/cargo/registry")


def scripts(suffix):
    return [[INPUTS / f"{name}.{suffix}"] for name in ("train", "time")]


def sqlite():
    def amalgamate(path):
        path.mkdir()
        run(debian_source("sqlite3") / "configure", "--disable-tcl", cwd=path)
        run("make", "sqlite3.c", "shell.c", cwd=path)

    folder = cached("sqlite-amalgamation", amalgamate)
    commands = [[":memory:", f".read '{path}'"] for path, in scripts("sql")]
    return Program("SQLite", [folder / "sqlite3.c", folder / "shell.c"], *commands)


def lua():
    files = [file for file in debian_source("lua5.4").glob("src/*.c") if file.name != "luac.c"]
    return Program("Lua", ["-DLUA_USE_POSIX", *sorted(files)], *scripts("lua"))


def mujs():
    folder = debian_source("mujs")
    return Program("MuJS", [folder / "one.c", folder / "main.c"], *scripts("js"))


def duktape():
    folder = debian_source("duktape")
    extra = folder / "extras/print-alert"
    flags = ["-DDUK_CMDLINE_PRINTALERT_SUPPORT", f"-I{folder}/src", f"-I{extra}"]
    files = [folder / "src-noline/duktape.c", folder / "examples/cmdline/duk_cmdline.c"]
    return Program("Duktape", [*flags, *files, extra / "duk_print_alert.c"], *scripts("js"))


class Toolchain:
    """As in docs/optimize.md: `flags` for both builds, and `first_flags` for the profiled one."""

    flags, first_flags = [], []

    def build(self, program, path, *flags):
        run(self.compiler, "-O2", *flags, *program.sources, "-lm", "-o", path)
        return path


class Clang(Toolchain):
    format, profdata = "clang", LLVM / "llvm-profdata"
    flags = ["-g", "-fdebug-info-for-profiling", "-fpseudo-probe-for-profiling"]
    first_flags = ["-fno-optimize-sibling-calls", "-mllvm", "-enable-tail-merge=false"]
    first_flags += ["-mllvm", "-simplifycfg-sink-common=false"]
    generate, use = "-fprofile-generate", "-fprofile-use"

    def __init__(self):
        self.compiler = LLVM / "clang"

    def programs(self):
        return [sqlite(), lua(), mujs(), duktape()]

    def build_own(self, program, path):
        raw, merged = path.with_suffix(".profraw"), path.with_suffix(".profdata")
        self.build(program, path, self.generate)
        run(path, *program.training, env={**os.environ, "LLVM_PROFILE_FILE": str(raw)})
        run(self.profdata, "merge", raw, "-o", merged)
        self.build(program, path, f"{self.use}={merged}")


class Gcc(Toolchain):
    format, flags = "gcc", ["-g"]

    def __init__(self, compiler):
        self.compiler = compiler

    def programs(self):
        return [mujs(), duktape()]

    def build_own(self, program, path):
        run(self.build(program, path, "-fprofile-generate"), *program.training)
        self.build(program, path, "-fprofile-use")


class Rustc(Clang):
    flags = ["-g", "-Cstrip=none", "-Zdebug-info-for-profiling"]
    first_flags = []
    generate, use = "-Cprofile-generate", "-Cprofile-use"

    def __init__(self):
        self.compiler = shutil.which("cargo")
        if self.compiler:
            llvm = subprocess.check_output(["rustc", "-vV"], text=True).split()[-1].split(".")[0]
            self.profdata = f"llvm-profdata-{llvm}"
            self.compiler = shutil.which(self.profdata) and self.compiler

    def programs(self):
        training = sorted(CRATES.glob("syn-1*/src/*.rs"))
        timing = sorted([*CRATES.glob("proc-macro2-*/*/*.rs"), *CRATES.glob("quote-*/*/*.rs")])
        return [Program("syn", INPUTS / "parse", [40, *training], [40, *timing])]

    def build(self, program, path, *flags):
        folder = shutil.copytree(program.sources, path.with_name("crate"), dirs_exist_ok=True)
        words = " ".join(["-Ccodegen-units=1", *flags])
        offline = ['source.crates-io.replace-with="debian"', f'source.debian.directory="{CRATES}"']
        command = ["build", "--release", *(f"--config={setting}" for setting in offline)]
        environment = {**os.environ, "RUSTC_BOOTSTRAP": "1", "RUSTFLAGS": words}
        run(self.compiler, *command, cwd=folder, env=environment)
        return Path(shutil.copy(folder / "target/release/parse", path))


class Go(Toolchain):
    format = "go"

    def __init__(self):
        self.compiler = conda("go-nocgo", "go")

    def programs(self):
        source = Path(run(self.compiler, "env", "GOROOT").decode().strip()) / "src"
        training = ["-l", *[source / "net", source / "crypto", source / "encoding"] * 3]
        return [Program("gofmt", "cmd/gofmt", training, ["-l", source / "runtime"])]

    def build(self, program, path, *flags):
        run(self.compiler, "build", *flags, "-o", path, program.sources)
        return path

    def build_own(self, program, path):
        profile = path.with_suffix(".pprof")
        run(self.build(program, path), "-cpuprofile", profile, *program.training)
        self.build(program, path, f"-pgo={profile}")


TOOLCHAINS = {
    "clang": Clang,
    "gcc-12": lambda: Gcc("gcc-12"),
    "gcc-16": lambda: Gcc(conda("gcc_linux-64=16", "x86_64-conda-linux-gnu-gcc")),
    "rustc": Rustc,
    "go": Go,
}
