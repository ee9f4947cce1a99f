"""What users are left with when records are lost, edges are given up or the disk is full."""

import os
import signal
import subprocess
import time

from harness import wait_for
from profiles import FOREVER_MS, build_hot


def test_samples_keep_their_names_through_repeated_losses(start_daemon, spawn, scratch):
    daemon = start_daemon("--frequency", "9999")
    pid = spawn(build_hot(scratch / "hot"), FOREVER_MS).pid
    daemon.wait_for_function(pid, "hottest")

    for _ in range(6):
        os.kill(daemon.pid, signal.SIGSTOP)
        time.sleep(0.7)
        os.kill(daemon.pid, signal.SIGCONT)
        time.sleep(0.003)

    def all_have_a_module():
        rows = daemon.get(f"/v1/processes/{pid}/functions")["functions"]
        return all(row["module"] for row in rows)

    wait_for(all_have_a_module, "the mappings to be read again")


def test_the_cap_on_edges_seals_and_gives_nothing_up(start_daemon, spawn):
    daemon = start_daemon("--frequency", "999", config="max_edges = 256")
    script = "import ast, inspect\nwhile 1: ast.dump(ast.parse(inspect.getsource(ast)))"
    pid = spawn("/usr/bin/python3", "-c", script).pid
    daemon.wait_for_samples(pid, 200)

    reply = daemon.get(f"/v1/processes/{pid}/branches", limit=10000)
    assert daemon.get("/v1/status")["caps"]["edges"]["reached"] > 0
    assert (reply["dropped"], reply["partial"]) == (0, [])
    assert sum(row["count"] for row in reply["branches"]) == reply["total"]["total"]


def test_a_full_disk_leaves_the_old_export(daemon, spawn, scratch):
    program = build_hot(scratch / "hot")
    daemon.wait_for_function(spawn(program, FOREVER_MS).pid, "hottest")
    disk = scratch / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1", "tmpfs", disk], check=True)
    try:
        (disk / "profile").write_text("old")
        export = ["export", "--binary", program, "--format", "bolt", "-o", disk / "profile"]
        result = daemon.perfctl(*export, check=False)
        assert result.returncode == 1 and "No space left" in result.stderr
        assert {path.name: path.read_text() for path in disk.iterdir()} == {"profile": "old"}
    finally:
        subprocess.run(["umount", disk], check=True)
