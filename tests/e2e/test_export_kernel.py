"""A kernel's profile, from a made-up recording of a small stand-in for vmlinux."""

import json
import re
import subprocess
import types

import pytest
from harness import BUILD, ROOT, compile_program
from profiles import LLVM, Listing, output_of, pprof_samples, run_as_printed

TEXT = 0xFFFFFFFF81000000
SCRIPT = f"""SECTIONS {{
    . = {TEXT:#x};
    .text : {{ _text = .; _stext = .; *(.text*) }}
    .note.gnu.build-id : {{ *(.note.gnu.build-id) }}
}}"""


def build_kernel(path, build_id):
    script = path.with_suffix(".lds")
    script.write_text(SCRIPT)
    flags = ["-mcmodel=kernel", "-fno-pie", "-static", "-nostdlib", f"-Wl,-T,{script}"]
    flags += ["-Wl,-e,work,--defsym=rand_r=work", f"-Wl,--build-id=0x{build_id * 20}"]
    return compile_program("hot_work.c", path, *flags)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    vmlinux = build_kernel(folder / "vmlinux", "ab")
    start = int(re.search(r"(\w+) t hottest", output_of("nm", vmlinux))[1], 16)
    end, target = min(
        (address, int(operand, 16))
        for address, (name, operand) in Listing(vmlinux).code.items()
        if re.match("j(?!mp)", name) and start <= int(operand, 16) < address
    )

    flags = [f"-I{ROOT}/include", f"-I{ROOT}/lib", BUILD / "shared.a", "-lzstd"]
    maker = compile_program("made_kernel_recording.c", folder / "maker", *flags)
    recording = folder / "kernel.perfd"
    recording.write_bytes(subprocess.check_output([maker, hex(target - TEXT), hex(end - TEXT)]))

    def export(name, binary=vmlinux):
        options = ["--from", recording, "-b", binary, "-f", name, "-o", folder / name, "--json"]
        command = [BUILD / "perfctl", "export", *options]
        return subprocess.run(command, capture_output=True, text=True)

    return types.SimpleNamespace(folder=folder, export=export, edge=(end, target))


@pytest.mark.parametrize("name", ["perf-script", "llvm", "clang"])
def test_llvm_profgen_takes_it(kernel, name):
    result = kernel.export(name)
    assert result.returncode == 0, result.stderr
    profile = kernel.folder / name
    if name != "clang":
        command = json.loads(result.stdout)["next"]
        assert "--kernel" in command
        run_as_printed(command)
        profile = kernel.folder / "vmlinux.prof"
    shown = output_of(LLVM / "llvm-profdata", "show", "--sample", profile)
    assert re.findall(r"^Function: (\w+)", shown, re.M) == ["hottest"]


def test_addresses_are_those_of_the_file(kernel):
    assert kernel.export("bolt").returncode == 0
    assert "B {:x} {:x} 5000 0".format(*kernel.edge) in (kernel.folder / "bolt").read_text()
    assert kernel.export("pprof").returncode == 0
    assert pprof_samples(kernel.folder / "pprof") == {"hottest": 100}


def test_another_kernel_is_refused(kernel):
    result = kernel.export("llvm", build_kernel(kernel.folder / "other", "cd"))
    assert result.returncode == 1 and "no samples in" in result.stderr
