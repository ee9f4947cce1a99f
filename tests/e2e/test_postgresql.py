"""Runs the commands of docs/slow-query.md, as they stand there, on a real PostgreSQL."""

import contextlib
import glob
import os
import platform
import re
import signal
import subprocess

import pytest
from harness import BUILD, ROOT, as_user
from viewing import NOBODY

# The reader is a user who may sudo. PostgreSQL refuses to run as root.
PRELUDE = 'sudo() { "$@"; }\n' + "".join(
    f'{tool}() {{ {" ".join(as_user(NOBODY))} {tool} "$@"; }}\n'
    for tool in ("mktemp", "initdb", "pg_ctl", "psql", "pgbench")
)


def test_the_tutorial_leads_from_the_kernel_to_the_executor_s_sort(start_daemon, scratch):
    if not glob.glob("/usr/lib/postgresql/*/bin/initdb"):
        pytest.skip("postgresql is not installed")
    if platform.machine() != "x86_64":
        pytest.skip("the page names a function of the x86-64 kernel")
    daemon = start_daemon("--frequency", "199")
    (scratch / "docs").symlink_to(ROOT / "docs")
    blocks = re.findall(
        r"^```sh\n(.*?)^```", (ROOT / "docs/slow-query.md").read_text(), re.M | re.S
    )

    # A number of runs gives enough samples in little time, however busy the machine is.
    script = PRELUDE + "echo ---\n".join(blocks).replace("-T 30", "-t 12").replace("-T 5", "-t 1")
    variables = dict(USER="nobody", TMPDIR=f"{scratch}/tmp", PERFD_SOCKET=str(daemon.socket))
    (scratch / "tmp").mkdir()
    os.chown(scratch / "tmp", NOBODY, NOBODY)
    try:
        result = subprocess.run(
            ["bash", "-euc", script],
            cwd=scratch,
            env={"PATH": f"{BUILD}:/usr/bin:/bin", **variables},
            capture_output=True,
            text=True,
        )
    finally:
        for path in scratch.glob("tmp/*/data/postmaster.pid"):
            with contextlib.suppress(OSError):
                os.kill(int(path.read_text().split()[0]), signal.SIGQUIT)
    assert result.returncode == 0, result.stderr

    _, _, functions, findings, callers, plan, mended, _ = result.stdout.split("---\n")
    assert "[kernel]" in functions
    assert re.search(r"system call pwrite64\.[^*]*FileWrite", findings)
    way_up = "sys_pwrite64 FileWrite LogicalTapeWrite tuplesort_ standard_ExecutorRun PostgresMain"
    assert re.search(".*".join(way_up.split()), callers, re.S), callers
    assert "Sort Method: external" in plan and "Sort Method: quicksort" in mended
