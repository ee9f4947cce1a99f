"""What a timed region costs, against two bare reads of the cycle counter."""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import BUILD, ROOT, compile_program  # noqa: E402


def main():
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"-I{ROOT}/include", f"-I{ROOT}/client", f"-I{ROOT}/lib", BUILD / "libperfd.a"]
        program = compile_program(ROOT / "tests/bench/regions.c", Path(folder) / "regions", *flags)
        print("threads  two reads   region  ratio   nested  ratio  (target: at most 1.5)")
        for n_threads in (1, 2, 8):
            output = subprocess.check_output([program, str(n_threads)])
            bare, region, nested = map(float, output.split())
            print(
                f"{n_threads:7}  {bare:6.1f} ns  {region:4.1f} ns  {region / bare:5.2f}"
                f"  {nested:4.1f} ns  {nested / bare:5.2f}"
            )


if __name__ == "__main__":
    main()
