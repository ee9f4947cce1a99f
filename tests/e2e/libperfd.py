"""Builds programs against libperfd as its users do: installed, and through pkg-config."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, compile_program

EXAMPLE = ROOT / "docs/examples/jit.c"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wpedantic", "-Werror"]


def run(*command, check=True, **variables):
    """Runs a command with extra environment variables, and returns the CompletedProcess."""
    words = [str(word) for word in command]
    env = {**os.environ, **variables}
    result = subprocess.run(words, env=env, capture_output=True, errors="replace", timeout=120)
    assert not check or result.returncode == 0, result.stderr
    return result


def make(target, destination):
    variables = [f"BUILD={os.path.relpath(BUILD, ROOT)}", f"DESTDIR={destination}", "PREFIX=/opt/p"]
    run("make", "-s", "-C", ROOT, target, *variables, MAKEFLAGS="")


class Kit:
    """An installation, made when it is first needed. Every user can run what it builds."""

    def __init__(self):
        self.built = {}

    @functools.cached_property
    def folder(self):
        folder = Path(tempfile.mkdtemp(prefix="perfd-kit-"))
        atexit.register(shutil.rmtree, folder)
        folder.chmod(0o755)
        make("install-libperfd", folder)
        return folder

    def ask(self, option):
        path = f"{self.folder}/opt/p/lib/pkgconfig"
        variables = {"PKG_CONFIG_LIBDIR": path, "PKG_CONFIG_SYSROOT_DIR": str(self.folder)}
        return run("pkg-config", option, "perfd", **variables).stdout.split()

    @functools.cached_property
    def cflags(self):
        return self.ask("--cflags")

    def build(self, source, *flags, compiler="gcc"):
        """Compiles a program once for each set of flags. g++ takes any source as C++."""
        key = (source, flags, compiler)
        if key not in self.built:
            output = self.folder / f"program{len(self.built)}"
            libs = [] if {"-c", "-S"} & set(flags) else self.ask("--libs")
            words = [*flags, *self.cflags, *libs]
            self.built[key] = compile_program(source, output, *words, compiler=compiler)
        return self.built[key]


def parse_report(text):
    """The rows that PERFD_REPORT=exit printed, by name."""
    titles = text.splitlines()[0].split()[:8]
    rows = {}
    for line in text.splitlines()[1:]:
        *numbers, label = line.split(maxsplit=8)
        if len(numbers) == 8 and all(word.isdigit() for word in numbers):
            name, _, location = label.partition(" (")
            rows[name] = dict(zip(titles, map(int, numbers)), location=location[:-1])
    return rows


kit = Kit()
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the code is for x86-64")
