"""perfctl's views of a selection, on made-up recordings whose every count is known."""

import json
import re
import subprocess

import made
import pytest
from harness import wait_for
from made import START_MS, samples
from viewing import rewriting, perfctl, running, sampled_showcase

ID = "0123456789ab" + "c" * 52
POD = "5f0c1e7a-b2d9-4c6e-8a3b-7d10f4e29c55"
SLICE = f"kubepods-burstable-pod{POD.replace('-', '_')}.slice"

# The first has neither a container nor a pod, nor has the monitor that CRI-O runs beside one.
CGROUPS = [
    ("/system.slice/tripod0123.service", None, None),
    (f"/system.slice/docker-{ID}.scope", ID[:12], None),
    (f"/docker/{ID}/inner", ID[:12], None),
    (f"/machine.slice/libpod-{ID}.scope/container", ID[:12], None),
    (f"/kubepods/burstable/pod{POD}/{ID}", ID[:12], POD),
    (f"/kubepods.slice/kubepods-burstable.slice/{SLICE}/cri-containerd-{ID}.scope", ID[:12], POD),
    (f"/kubepods.slice/kubepods-burstable.slice/{SLICE}/crio-{ID}.scope", ID[:12], POD),
    (f"/kubepods.slice/kubepods-burstable.slice/{SLICE}/crio-conmon-{ID}.scope", None, POD),
    (f"/kubepods/pod{'d' * 32}/{'e' * 64}", "e" * 12, "d" * 32),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return made.write(
        tmp_path_factory.mktemp("made") / "server.perfd",
        [
            samples("main;serve;parse;libc`malloc", 400),
            samples("main;serve;parse;helper#1", 100, second=10),
            samples("main;serve;reply;libc`malloc", 200, second=10, thread="writer"),
            samples("main;serve;reply;helper#2", 95, second=10, thread="writer"),
            samples("main;rare", 5, second=10),
            samples("main;compress", 150, pid=200, uid=65534, comm="packer"),
            samples("main;wait", 50, second=20, pid=200, run=20000, uid=65534, comm="packer"),
        ],
    )


def show(recording, *args):
    result = perfctl(*args, "--from", recording, env={"LC_ALL": "C", "TZ": "UTC"})
    assert result.returncode == 0, result.stderr
    return result


def ask(recording, *args):
    return json.loads(show(recording, *args, "--json").stdout)


@pytest.mark.parametrize(
    "options, n_samples",
    [
        ([], 1000),
        ([100], 800),
        (["100,200"], 1000),
        ([100, "--pid", 200, "--comm", "packer"], 200),
        (["--uid", "nobody"], 200),
        (["--thread", "writer"], 295),
        (["--since", "2026-01-01 00:00:05", "--until", "2026-01-01 00:00:15"], 400),
        ([200, "--run", START_MS], 150),
    ],
)
def test_every_view_takes_a_selection(server, options, n_samples):
    for verb in ("query", "top", "functions", "stacks"):
        assert ask(server, verb, *options)["samples"] == n_samples, verb
    assert ask(server, "branches", *options)["branches"] == []
    assert {row["kind"] for row in ask(server, "findings", *options)["findings"]} <= {"allocation"}


def test_the_call_tree_is_indented_where_it_forks(server):
    result = show(server, "stacks", 100)
    assert re.sub(r"@0x\w+", "@", result.stdout).splitlines() == [
        "TOTAL  SELF SAMPLES MODULE FUNCTION",
        " 100%  0.0%     800 server main",
        "99.4%  0.0%     795 server serve",
        "62.5%  0.0%     500 server |- parse",
        "50.0% 50.0%     400 libc   |  |- malloc",
        "12.5% 12.5%     100 server |  `- helper@",
        "36.9%  0.0%     295 server `- reply",
        "25.0% 25.0%     200 libc      |- malloc",
        "11.9% 11.9%      95 server    `- helper@",
    ]
    assert "under 1% of this tree are left out" in result.stderr
    assert "`- rare" in show(server, "stacks", 100, "--min-share", "0.5%").stdout


def test_callers_and_callees(server):
    def frames(*args):
        return [line.split()[-1] for line in show(server, "stacks", *args).stdout.splitlines()[1:]]

    assert frames("--callers", "malloc") == "malloc parse serve main reply serve main".split()
    assert re.search(
        r"40.0% +400 server \|- parse", show(server, "stacks", "--callers", "malloc").stdout
    )
    assert frames("--callees", "reply")[:2] == ["reply", "malloc"]


def test_functions_of_one_name_are_listed_and_opened_apart(server):
    rows = [
        line.split() for line in show(server, "functions", "--search", "helper").stdout.splitlines()
    ]
    assert rows[0] == ["SHARE", "SAMPLES", "TOTAL", "MODULE", "FUNCTION"]
    for row, caller in zip(rows[1:], ["parse", "reply"], strict=True):
        tree = ask(server, "stacks", "--callers", row[-1])
        assert [function["name"] for function in tree["functions"]][:3] == [
            "helper",
            caller,
            "serve",
        ]

    first = show(server, "functions", 100, "--sort", "total_samples").stdout.splitlines()[1]
    assert first.split() == ["0.0%", "0", "100%", "server", "main"]


def test_each_run_of_a_pid_is_listed_and_can_be_opened(server):
    assert "'perfctl query 200' lists them for --run" in show(server, "query").stderr
    runs = re.findall(
        r"^(\d{13}) 2026-01-01 00:00:\d\d +\S+ +(\d+) packer",
        show(server, "query", 200).stdout,
        re.M,
    )
    assert [count for _, count in runs] == ["150", "50"]
    for (run, _), name in zip(runs, ["compress", "wait"]):
        assert ask(server, "functions", 200, "--run", run)["functions"][0]["name"] == name


def test_a_program_keeps_its_time_after_exec(daemon, spawn):
    work = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exec sleep 60"
    pid = spawn("sh", "-c", work).pid
    wait_for(lambda: daemon.wait_for_samples(pid, 20)["comm"] == "sleep", "the exec")
    detail = daemon.perfctl("query", pid).stdout
    assert int(re.search(r"^\d{13} .* (\d+) sh \(exited\)$", detail, re.M)[1]) >= 20


def test_groups_name_users_and_threads(server):
    assert re.search(r" 200 nobody \(uid 65534\)$", show(server, "query", "-g", "uid").stdout, re.M)
    assert re.search(r" 295 writer$", show(server, "query", 100, "-g", "thread").stdout, re.M)


def test_containers_and_pods_are_read_from_cgroups(scratch):
    lines = [samples("main", 1, pid=pid, cgroup=row[0]) for pid, row in enumerate(CGROUPS, 1)]
    recording = made.write(scratch / "containers.perfd", lines)

    def pids(*args):
        return sorted(row["pid"] for row in ask(recording, "query", *args)["processes"])

    rows = ask(recording, "query", "--sort", "pid")["processes"]
    assert [(row["cgroup"], row["container"], row["pod"]) for row in rows] == CGROUPS
    for spelling in (ID[:12], ID[:4], ID, ID.upper()):
        assert pids("--container", spelling) == [2, 3, 4, 5, 6, 7]
    assert pids("--pod", POD) == [5, 6, 7, 8]
    assert pids("--container", "[none]") == [1, 8]
    assert pids("--cgroup", f"/docker/{ID}") == [3] and pids("--cgroup", f"/docker/{ID}/.") == []
    assert re.search(rf"^ +4 .* {POD}$", show(recording, "query", "-g", "pod").stdout, re.M)


def test_a_name_that_the_kernel_cut_within_a_character_can_be_selected(daemon, spawn, build):
    pid = spawn(build("showcase.c"), "a" * 14 + "é").pid
    listed = wait_for(lambda: (c := daemon.wait_for_samples(pid, 5)["comm"])[0] == "a" and c)
    assert (
        listed == "a" * 14 + "\ufffd" and daemon.get("/v1/processes", comm=listed)["matched"] == 1
    )


def test_what_is_missing_is_said(scratch):
    recording = made.write(scratch / "thin.perfd", [samples("main", 10, branches=500)])
    for verb in ("functions", "branches"):
        assert "edges were given up" in show(recording, verb).stderr


def test_a_flame_graph_never_replaces_its_input_or_comes_out_empty(server, scratch):
    assert "would overwrite" in perfctl("flame", "--from", server, "-o", server).stderr
    result = perfctl("flame", "--from", server, "--comm", "none", "-o", scratch / "empty.html")
    assert result.returncode == 1 and not (scratch / "empty.html").exists()


def test_status_shows_stacks_history_and_what_it_does_not_know(daemon, scratch):
    def rewrite(reply):
        reply["stacks"] = {"complete": 90, "ends": {"no_table": 10, "too_deep": 0}}
        reply["history"]["problem"] = "the disk is full"
        reply["hardware"] = {"recorder": "shared", "depth": 32, "filter": None}

    with rewriting(daemon, scratch, rewrite) as socket:
        text = perfctl("status", "--socket", socket).stdout
    assert re.search(
        r"^Stacks +90.0% reach their root\n +no_table: 10 \(10.0%\)\nHistory", text, re.M
    )
    assert "in memory only" in text and "not being written: the disk is full" in text
    assert re.search(r"^Hardware +recorder: shared\n +depth: 32\n +filter: -$", text, re.M)


def test_estimates_of_misses_are_shown_as_estimates(scratch):
    with sampled_showcase("showcase") as daemon, rewriting(daemon, scratch) as socket:

        def text(*args):
            return perfctl("--socket", socket, *args, daemon.pid_shown).stdout

        assert re.search(r"EST.MISS EST.LOSS.*\n.* 25.0% +3.00ms ", text("branches"))
        assert re.search(r"^Lost to misses +7.00ms +- an estimate", text("query"), re.M)
        for options in ([], ["--source"]):
            listing = perfctl("--socket", socket, "annotate", "toss_coin", *options).stdout
            assert re.search(r"taken .*; est. 25.0% missed; est. 3.00ms lost", listing), listing


def test_a_recording_is_annotated_by_line_without_its_process(daemon, build, scratch):
    program = build("showcase.c")
    with running(program, stdout=subprocess.DEVNULL) as child:
        daemon.wait_for_samples(child.pid, 300)
    daemon.perfctl("export", child.pid, "-o", scratch / "run.perfd")

    document = ask(scratch / "run.perfd", "annotate", "toss_coin")
    assert sum(line.get("samples", 0) for line in document["lines"]) == document["samples"]
    (coin,) = [line for line in document["lines"] if "random >> 62" in line["text"]]
    assert coin["taken"] / (coin["taken"] + coin["not_taken"]) == pytest.approx(0.5, abs=0.15)
    listing = show(scratch / "run.perfd", "annotate", "toss_coin", "--source").stdout
    assert re.search(rf" {coin['line']} +if \(\(random >> 62\) & 1\) +<- taken ", listing)
