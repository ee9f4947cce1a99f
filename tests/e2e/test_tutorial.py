"""Runs the commands of docs/tutorial.md and the recipes of docs/optimize.md, as written."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT
from profiles import LLVM, output_of

RUST = """fn main() {
    let steps: [fn(u64) -> u64; 2] = std::hint::black_box([|x| x * 3 + 1, |x| x / 2]);
    let mut x = 1u64;
    for i in 0..100_000_000u64 {
        x = if i % 7 == 0 { x ^ i } else { steps[(i % 99 == 0) as usize](x) }
    }
    println!("{x}");
}
"""
GO = """package main

type stepper interface{ step(int) int }
type usual struct{}
type rare struct{}

func (usual) step(x int) int { return x*3 + 1 }
func (rare) step(x int) int  { return x / 2 }

var steppers = []stepper{usual{}, rare{}}

func main() {
    x := 1
    for i := 0; i < 100000000; i++ {
        x = steppers[0].step(x)
    }
    println(x)
}
"""


def commands_in(text):
    return "".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S))


def recipe(toolchain):
    page = (ROOT / "docs/optimize.md").read_text()
    commands = commands_in(page.split(f"### {toolchain}\n")[1].split("\n### ")[0])
    assert len(commands.replace("\\\n", "").splitlines()) == 3
    return commands


@pytest.fixture
def shell(daemon, scratch):
    def run(script, *tools, **variables):
        for tool in tools:
            if not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
        variables |= {"PATH": f"{BUILD}:{os.environ['PATH']}", "PERFD_SOCKET": str(daemon.socket)}
        result = subprocess.run(
            ["bash", "-euc", script],
            cwd=scratch,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
        return result.stderr

    return run


def calls_usual_function_directly(program):
    """Only a profile tells the compiler which function the indirect call usually reaches."""
    listing = output_of("objdump", "-dl", "--disassemble=main", program)
    return bool(re.search(r"full_price\S*\(\):|cmp.*\n.*<full_price>|call.*<full_price>", listing))


def printed_flags(messages):
    """The file is in the scratch folder, where the recipe names it by a relative path."""
    return re.sub(r"=/\S+/", "=", re.search("and add: (.*)", messages)[1])


def test_the_tutorial_leads_to_optimized_programs(shell, scratch):
    (scratch / "docs").symlink_to(ROOT / "docs")
    shell(commands_in((ROOT / "docs/tutorial.md").read_text()), LLVM / "llvm-bolt", "clang-19")

    programs = ["orders", "orders.pgo", "orders.bolt", "orders.fleet", "orders.fleet.bolt"]
    assert len({output_of(scratch / name, 1) for name in programs}) == 1
    for name, promoted in [("orders", False), ("orders.pgo", True), ("orders.fleet", True)]:
        assert calls_usual_function_directly(scratch / name) == promoted, name


def test_the_recipe_for_clang(shell, scratch):
    shutil.copy(ROOT / "docs/examples/orders.c", scratch / "app.c")
    messages = shell(recipe("clang"), "clang-19", "llvm-profgen-19")
    assert printed_flags(messages) in recipe("clang") and "build it with" not in messages
    assert calls_usual_function_directly(scratch / "app")


@pytest.mark.parametrize("gcc", ["gcc-11", "gcc-12", os.environ.get("PERFD_TEST_GCC", "gcc-16")])
def test_the_recipe_for_gcc(shell, scratch, gcc):
    shutil.copy(ROOT / "docs/examples/orders.c", scratch / "app.c")
    define = f'gcc() {{ {gcc} "$@" $MORE; }}\n'
    flags = printed_flags(shell(define + recipe("GCC").rsplit("\n", 2)[0], gcc, MORE=""))
    assert flags.split()[0] in recipe("GCC")

    last = recipe("GCC").splitlines()[-1]
    shell(define + last, MORE=f"{flags} -S -dA")
    counts = re.findall(r"BLOCK \d+, count:(\d+) \(auto FDO", (scratch / "app").read_text())
    assert max(map(int, counts)) > 10000


def test_the_recipe_for_rust(shell, scratch):
    (scratch / "src").mkdir()
    (scratch / "src/main.rs").write_text(RUST)
    (scratch / "Cargo.toml").write_text('[package]\nname = "app"\nedition = "2021"\n')
    script = recipe("Rust").replace('app.prof" cargo', 'app.prof --emit=llvm-ir" cargo')
    messages = shell(script, "cargo", "llvm-profgen-19")
    assert printed_flags(messages).split("=")[0] in script and "build it with" not in messages
    modules = [path.read_text() for path in scratch.glob("target/release/deps/app-*.ll")]
    assert any(re.search(r'"branch_weights", i32 \d{4}', module) for module in modules)

    plain = "rustc -O -g src/main.rs; perfctl record -f clang -o p -- ./main"
    assert "-Zdebug-info-for-profiling" in shell(plain).splitlines()[0]


def test_the_recipe_for_go(shell, scratch):
    go = shutil.which(os.environ.get("PERFD_TEST_GO", "go"))
    (scratch / "main.go").write_text(GO)
    (scratch / "go.mod").write_text("module app\n")
    define = f'go() {{ {go} "$@"; }}\n'
    first, second, last = recipe("Go").splitlines()
    assert printed_flags(shell(f"{define}{first}; {second}", go or "go")) in last
    raw = output_of(go, "tool", "pprof", "-raw", scratch / "default.pgo")
    assert re.search(r"main\.main \S+main.go:15\S* s=12", raw)

    if "-pgo" not in output_of(go, "help", "build"):
        pytest.skip("Go reads profiles from 1.21 on; PERFD_TEST_GO can name such a go")
    assert "PGO devirtualizing" in shell(f"{define}{last} -gcflags=-m")
