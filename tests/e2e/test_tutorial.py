"""Runs the commands of docs/tutorial.md, as they stand there."""

import re
import subprocess

import pytest
from harness import BUILD, ROOT
from profiles import LLVM, output_of


def test_the_tutorial_leads_to_optimized_programs(daemon, scratch):
    if not (LLVM / "llvm-bolt").exists() or not (LLVM / "clang").exists():
        pytest.skip("needs bolt-19 and clang-19")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
    (scratch / "docs").symlink_to(ROOT / "docs")
    environment = {"PATH": f"{BUILD}:/usr/bin:/bin", "PERFD_SOCKET": str(daemon.socket)}
    result = subprocess.run(
        ["bash", "-eux", "-c", "".join(blocks)],
        cwd=scratch,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr

    programs = ["orders", "orders.pgo", "orders.bolt", "orders.gcc.pgo", "orders.fleet"]
    assert len({output_of(scratch / name, 1) for name in programs}) == 1
    assert re.search(r"BOLT-INFO: [1-9]\d* out of \d+ functions .* non-empty", result.stdout)

    # Only a profile tells the compiler which function the indirect call usually reaches.
    for name, promoted in [("orders", False), ("orders.pgo", True), ("orders.fleet", True)]:
        listing = output_of("objdump", "-dl", "--disassemble=main", scratch / name)
        assert ("full_price():" in listing) == promoted, name
