"""What perfctl makes of the daemon's replies and of local files, in the less usual cases."""

import json

import made
from harness import wait_for
from naming import run_to_end
from profiles import FOREVER_MS, build_hot
from viewing import perfctl


def test_a_build_id_longer_than_perfd_keeps_still_matches(daemon, spawn, scratch):
    program = build_hot(scratch / "hot", "-Wl,--build-id=0x" + "5a" * 32)
    pid = spawn(program, FOREVER_MS).pid
    daemon.wait_for_function(pid, "hottest")

    document = json.loads(daemon.perfctl("markers", program, "--pid", pid, "--json").stdout)
    assert document["build_id"] == "5a" * 32
    assert "taken " in daemon.perfctl("annotate", pid, "hottest").stdout


def test_a_limit_of_zero_says_how_many_match(daemon, spawn, scratch):
    pid = spawn(build_hot(scratch / "hot"), FOREVER_MS).pid
    daemon.wait_for_function(pid, "hottest")

    result = daemon.perfctl("functions", pid, "--limit", 0)
    assert result.stdout == "" and "0 of " in result.stderr


def test_branches_can_be_kept_to_a_module(daemon, spawn, scratch):
    pid = spawn(build_hot(scratch / "hot"), FOREVER_MS).pid
    daemon.wait_for_function(pid, "hottest")

    assert "hottest" in daemon.perfctl("branches", pid, "--module", "hot").stdout
    assert "hottest" not in daemon.perfctl("branches", pid, "--module", "cold").stdout


def test_a_units_escaped_name_is_shown_as_it_is(scratch):
    cgroup = r"/system.slice/mnt-my\x2ddisk.mount"
    file = made.write(scratch / "unit.perfd", [made.samples("main", 1, cgroup=cgroup)])
    assert cgroup in perfctl("query", "--from", file, "--group-by", "cgroup").stdout


def test_one_of_a_thing_is_singular(scratch):
    one = made.write(scratch / "one.perfd", [made.samples("main", 1)])
    two = made.write(scratch / "two.perfd", [made.samples("main", 2)])
    shown = " ".join(perfctl("diff", one, two).stdout.split())
    assert ": 1 sample," in shown and ": 2 samples," in shown
    written = perfctl("export", "--from", one, "-f", "folded", "-o", scratch / "out")
    assert "from 1 sample\n" in written.stderr


def test_processes_that_have_left_the_list_get_one_true_line(start_daemon, build):
    daemon = start_daemon("--frequency", 999, config="max_exited_processes = 1\n")
    program = build("puppet.c")
    first = run_to_end(program, 50)

    def note():
        run_to_end(program, 20)
        return [line for line in daemon.perfctl("query").stderr.splitlines() if "exited" in line]

    (line,) = wait_for(note, "the note")
    assert "no longer listed by pid" in line
    assert first in [row["pid"] for row in daemon.get("/v1/processes", comm="puppet")["processes"]]
