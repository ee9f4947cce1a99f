"""libperfd as perfd sees it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, as_user, stop, wait_for
from libperfd import EXAMPLE, STRICT, kit, parse_report, run, x86_only

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
USER, OTHER = 41001, 41002


@pytest.fixture
def daemon(start_daemon):
    """Samples so seldom that the tests' processes are unlikely to be sampled at all."""
    return start_daemon("--frequency", "1")


@pytest.fixture
def start(spawn):
    """Starts regions.c, and waits until it waits or has exited."""

    def start_program(*steps, prefix=(), program=None, **kwargs):
        child = spawn(
            *prefix, program or kit.build("regions.c", *STRICT), *steps, **PIPES, **kwargs
        )
        if {"wait", "linger"} & set(steps):
            child.first_line = child.stdout.readline()
        else:
            assert child.wait(timeout=60) == 0
        return child

    return start_program


def proceed(child):
    child.stdin.write("\n")
    child.stdin.flush()
    return child.stdout.readline()


def regions(daemon, pid, **query):
    status, reply = daemon.request("GET", f"/v1/processes/{pid}/regions", **query)
    return reply if status == 200 else {"regions": []}


def counts(daemon, pid):
    return {row["name"]: row["count"] for row in regions(daemon, pid)["regions"]}


def wait_for_counts(daemon, pid, **expected):
    wait_for(lambda: counts(daemon, pid) == expected, f"the counts {expected}")


def cap(daemon, name):
    return daemon.get("/v1/status")["caps"][name]


def is_shown_to(daemon, pid, uid):
    daemon.socket.chmod(0o666)
    url = f"http://localhost/v1/processes/{pid}/regions"
    curl = ["curl", "-qs", "--noproxy", "*", "--unix-socket", daemon.socket, url]
    reply = json.loads(run(*as_user(uid), *curl).stdout)
    assert "regions" in reply or reply["error"]["code"] == "forbidden"
    return bool(reply.get("regions"))


def test_totals_are_live_and_outlast_a_kill(daemon, start):
    child = start("tick", "wait", "tick", "wait", "tick", "wait")
    wait_for_counts(daemon, child.pid, tick=1000)
    proceed(child)
    assert counts(daemon, child.pid) == {"tick": 2000}
    listed = {row["pid"]: row for row in daemon.get("/v1/processes", limit=10000)["processes"]}
    assert listed[child.pid]["has_regions"]

    name = re.search(r"perfd-regions:\w+", Path(f"/proc/{child.pid}/maps").read_text())[0]
    assert name in run("ls", "-l", f"/proc/{daemon.pid}/fd", check=False).stdout
    proceed(child)
    stop(child)
    wait_for(lambda: daemon.get(f"/v1/processes/{child.pid}")["exited"])
    assert counts(daemon, child.pid) == {"tick": 3000}
    assert not regions(daemon, child.pid)["incomplete"]
    assert name not in run("ls", "-l", f"/proc/{daemon.pid}/fd", check=False).stdout


def test_a_brief_program_is_seen_by_every_daemon(daemon, start_daemon, start):
    second = start_daemon()
    children = [start("tick", "odd") for _ in range(20)]
    for each in (daemon, second):
        for child in children:
            wait_for_counts(each, child.pid, **{"tick": 1000, 'a\n\x1b[2J\ufffd"b': 1})
    assert "\x1b" not in daemon.perfctl("regions", children[0].pid).stdout


def test_perfd_agrees_with_the_programs_own_report(daemon, start):
    env = {**os.environ, "PERFD_REPORT": "exit"}
    child = start("nest", "counted", "threads", env=env, stderr=subprocess.PIPE)
    own = parse_report(child.stderr.read())
    wait_for_counts(daemon, child.pid, outer=1, inner=5, touch=3, tick=200000)
    rows = {row["name"]: row for row in regions(daemon, child.pid)["regions"]}
    for name, row in own.items():
        assert {key: rows[name][key] for key in row} == pytest.approx(row, rel=0.002, abs=1)

    counters = {counter["name"]: counter for counter in rows["touch"]["counters"]}
    assert counters["page-faults"]["count"] == 3 and counters["page-faults"]["total"] >= 300
    assert (counters["cycles"]["total"] is None) == (counters["cycles"]["count"] == 0)
    text = daemon.perfctl("regions", child.pid, "--sort", "count").stdout
    assert text.splitlines()[1].split()[:2] == ["tick", "200000"] and "page-faults" in text


def test_a_program_that_was_running_first_is_found(start_daemon, start):
    child = start("tick", "linger")
    daemon = start_daemon()
    wait_for_counts(daemon, child.pid, tick=1000, linger=0)
    assert regions(daemon, child.pid, sort="name")["regions"][0]["min_ns"] is None


def test_a_child_has_its_own_totals_and_exec_adds_to_them(daemon, start):
    parent = start("tick", "fork", "tick", "tick", "exec", "tick", "wait")
    wait_for_counts(daemon, int(parent.first_line), tick=3000, across=1)
    wait_for_counts(daemon, parent.pid, tick=1000, across=0)


def test_a_container_is_no_obstacle(daemon, start):
    script = (
        'exec 3<"$0"; mount -t tmpfs tmp /tmp; mount -t tmpfs shm /dev/shm; exec /dev/fd/3 "$@"'
    )
    unshare = ["unshare", "--mount", "--net", "--ipc", "--pid", "--fork", "--mount-proc"]
    outer = start("tick", "wait", "tick", prefix=[*unshare, "sh", "-ec", script])
    pid = int(run("pgrep", "-P", outer.pid).stdout)
    wait_for_counts(daemon, pid, tick=1000)
    proceed(outer)
    wait_for_counts(daemon, pid, tick=2000)


def test_a_programs_own_fork_handlers_may_run_regions(daemon, start):
    child = start(program=kit.build("fork_handlers.c", *STRICT))
    assert "child" not in counts(daemon, child.pid)


def test_a_program_can_keep_its_totals_to_itself(daemon, start):
    private = start("tick", "wait", env={**os.environ, "PERFD_SHARE": "0"})
    wait_for_counts(daemon, start("tick").pid, tick=1000)
    assert counts(daemon, private.pid) == {}
    assert "has no regions" in daemon.perfctl("regions", private.pid).stderr


def test_lists_are_sorted_and_cut(daemon, start):
    child = start("labels", 3000, "tick", "wait")
    wait_for(lambda: regions(daemon, child.pid).get("matched") == 3001)
    reply = regions(daemon, child.pid, limit=100)
    totals = [row["total_ns"] for row in reply["regions"]]
    assert reply["truncated"] and len(totals) == 100 and totals == sorted(totals, reverse=True)
    assert regions(daemon, child.pid, sort="count")["regions"][0]["name"] == "tick"
    assert daemon.request("GET", f"/v1/processes/{child.pid}/regions", sort="size")[0] == 400


@pytest.mark.parametrize("last_step", ["wait", "tick"], ids=["running", "brief"])
def test_regions_are_for_their_owner(daemon, start, last_step):
    split_user = ["setpriv", f"--ruid={OTHER}", f"--euid={USER}"]
    cases = [
        (start("tick", last_step, prefix=as_user(USER)), {USER}),
        (start("tick", last_step), set()),
        (start("tick", "hide", last_step, prefix=as_user(USER)), set()),
        (start("tick", last_step, prefix=split_user), set()),
    ]
    for child, owners in cases:
        wait_for(lambda: counts(daemon, child.pid))
        assert {uid for uid in (USER, OTHER) if is_shown_to(daemon, child.pid, uid)} == owners


def test_a_uid_in_a_user_namespace_is_not_taken_for_the_hosts(daemon, start):
    prefix = [*as_user(USER), "unshare", f"--map-user={OTHER}"]
    if run(*prefix, "true", check=False).returncode != 0:
        pytest.skip("users cannot make user namespaces")
    brief, running = start("tick", prefix=prefix), start("tick", "wait", prefix=prefix)
    for child in (brief, running):
        wait_for_counts(daemon, child.pid, tick=1000)
        assert not is_shown_to(daemon, child.pid, OTHER)
    assert is_shown_to(daemon, running.pid, USER)


@pytest.mark.parametrize("act", ["shrink", "scribble", "flood", "imitate"])
def test_a_program_that_misuses_its_memory_harms_only_its_own_totals(daemon, start, act):
    program = kit.build("regions_vandal.c", f"-I{ROOT}/lib", f"-I{ROOT}/include")
    vandal, bystander = start(act, "wait", program=program), start("tick", "wait")
    wait_for_counts(daemon, vandal.pid, before=1)
    assert proceed(vandal) == "done\n"

    path = f"/v1/processes/{vandal.pid}/regions"
    for _ in range(100 if act == "scribble" else 2):
        daemon.get(path)
    wait_for(lambda: daemon.get(path)["incomplete"])
    wait_for(lambda: act != "flood" or daemon.get(path)["matched"] == 65536)
    stop(vandal)
    wait_for(lambda: daemon.get(f"/v1/processes/{vandal.pid}")["exited"])
    daemon.get(path)
    wait_for_counts(daemon, bystander.pid, tick=1000)
    reader = daemon.get("/v1/status")["reader"]
    assert (reader["crashes"], reader["timeouts"]) == (0, 0)


def test_past_the_cap_on_files_running_programs_are_still_read(start_daemon, start):
    daemon = start_daemon(config="max_region_files = 1\n")
    for child in [start("tick", "wait") for _ in range(3)]:
        wait_for_counts(daemon, child.pid, tick=1000)
    assert cap(daemon, "region_files")["used"] == 1 and cap(daemon, "region_files")["reached"] >= 2


def test_past_the_cap_on_bytes_the_oldest_totals_go(start_daemon, start):
    daemon = start_daemon(config="max_region_bytes = 65536\n")
    children = []
    # Each is read while it runs, so perfd knows that all are one user's, and which is the oldest.
    for _ in range(10):
        children.append(start("labels", 50, "wait"))
        wait_for(lambda: regions(daemon, children[-1].pid).get("matched") == 50)
        stop(children[-1])
        wait_for(lambda: daemon.get(f"/v1/processes/{children[-1].pid}")["exited"])
        assert regions(daemon, children[-1].pid)["matched"] == 50
    oldest = regions(daemon, children[0].pid)
    assert oldest["regions"] == [] and oldest["incomplete"]
    assert cap(daemon, "region_bytes")["used"] <= 65536


def test_the_cap_on_bytes_takes_from_the_user_who_holds_most(start_daemon, start):
    """The cap has room for about eight programs' totals, so two are well under half."""
    daemon = start_daemon(config="max_region_bytes = 131072\n")

    def run_as(uid):
        child = start("labels", 50, "wait", prefix=as_user(uid))
        wait_for(lambda: regions(daemon, child.pid).get("matched") == 50)
        stop(child)
        wait_for(lambda: daemon.get(f"/v1/processes/{child.pid}")["exited"])
        assert regions(daemon, child.pid)["matched"] == 50
        return child.pid

    modest, greedy = run_as(USER), [run_as(OTHER) for _ in range(10)]
    assert regions(daemon, modest)["matched"] == 50
    assert regions(daemon, greedy[0])["regions"] == []
    run_as(USER)
    assert regions(daemon, modest)["matched"] == 50
    assert cap(daemon, "region_bytes")["used"] <= 131072


def test_the_cap_on_files_takes_from_the_user_who_holds_most(start_daemon, start):
    daemon = start_daemon(config="max_region_files = 2\n")
    for child in [start("tick", "wait") for _ in range(2)]:
        wait_for_counts(daemon, child.pid, tick=1000)
    child = start("tick", "wait", "tick", "wait", prefix=as_user(USER))
    wait_for_counts(daemon, child.pid, tick=1000)
    proceed(child)
    stop(child)
    wait_for_counts(daemon, child.pid, tick=2000)


@x86_only
@pytest.mark.parametrize("mode", ["1", "side"])
def test_the_example_is_named_and_its_marked_code_measured(start_daemon, spawn, scratch, mode):
    daemon = start_daemon("--frequency", "999")
    program = shutil.copy(kit.build(EXAMPLE, "-DPERFD_MARKERS", *STRICT), scratch / "jit")
    child = spawn(program, 10**9, env={**os.environ, "PERFD_MAP": mode})
    try:
        for name in ("sum_jit", "hash_jit", "scramble"):
            daemon.wait_for_function(child.pid, name)
        daemon.wait_for_samples(child.pid, 300)
    finally:
        stop(child)
        for path in Path("/tmp").glob(f"perf-{child.pid}.*map"):
            path.unlink()
    wait_for(lambda: daemon.get(f"/v1/processes/{child.pid}")["exited"])
    assert set(counts(daemon, child.pid)) == {"compile", "round", "sum", "hash"}

    command = ["markers", program, "--pid", child.pid]
    (region,) = json.loads(daemon.perfctl(*command, "--json").stdout)["regions"]
    function = daemon.functions(child.pid)["scramble"]
    assert region["measured"]["samples"] == pytest.approx(function["samples"], rel=0.1)
    taken = function["branches"]["types"]["COND"]
    assert region["loops"][0]["measured"]["types"] == {"COND": pytest.approx(taken, rel=0.1)}
    assert "% of the process" in daemon.perfctl(*command).stdout

    os.unlink(program)
    shutil.copy(kit.build("marked.c", "-DPERFD_MARKERS_TRAP"), program)
    assert "another build" in daemon.perfctl(*command, check=False).stderr
