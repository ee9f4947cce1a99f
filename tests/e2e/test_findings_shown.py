"""How perfctl shows findings and estimated misses: with their source, and commands that work."""

import json
import os
import re
import signal
import subprocess

import pytest
from harness import BUILD, PROGRAMS, Daemon, compile_program, wait_for
from viewing import Server, perfctl, running

SOURCE = PROGRAMS / "two_on_a_line.c"
LINE = 1 + SOURCE.read_text().split("if (sink++")[0].count("\n")


@pytest.fixture(scope="module")
def shown():
    """The program has stopped, so its counts hold still. `file` has them too."""
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")
    with Daemon("--frequency", "999", source="software") as daemon:
        daemon.program = compile_program(SOURCE, daemon.folder / "it's $two", "-O0")
        with running(daemon.program) as child:
            daemon.pid_shown = child.pid
            daemon.wait_for_samples(child.pid, 500)
            child.send_signal(signal.SIGSTOP)
            wait_for(lambda: daemon.get("/v1/findings", pid=child.pid)["findings"], "a finding")
            daemon.file = daemon.folder / "a run's.perfd"
            daemon.perfctl("export", child.pid, "-o", daemon.file)
            yield daemon


def run_as_printed(command, folder):
    """Only the command itself can lead to the samples."""
    env = {"PATH": f"{BUILD}:/usr/bin", "PERFD_SOCKET": str(folder / "nonexistent")}
    return subprocess.check_output(command, shell=True, env=env, cwd=folder, text=True)


@pytest.mark.parametrize(
    "words",
    [
        "findings {pid} --socket {socket}",
        "query {pid} --socket {socket}",
        "findings --comm {comm} --window 10m --socket {socket}",
        "findings --pid {pid} --since=-1h --socket {socket}",
        "findings --from {file}",
        "findings --from {file} --since @0",
    ],
)
def test_a_finding_has_its_cost_its_line_and_a_command_that_works(shown, words):
    values = dict(pid=shown.pid_shown, socket=shown.socket, comm="it's $two", file=shown.file.name)
    text = perfctl(*(word.format(**values) for word in words.split()), cwd=shown.folder).stdout
    assert re.search(r"^    Cost: an estimated [\d.]+% of the time$", text, re.M)
    assert f"    Where: {SOURCE}:{LINE}\n" in text
    (command,) = re.findall(r"^      (perfctl .*)$", text, re.M)
    assert "(random >> 62) & 1" in run_as_printed(command, shown.folder)


def test_a_command_keeps_to_the_run_that_was_chosen(shown):
    run = shown.get("/v1/processes", pid=shown.pid_shown)["processes"][0]["run"]
    assert f" --run {run} " in shown.perfctl("findings", shown.pid_shown, "--run", run).stdout


def test_a_terminal_does_not_wrap_the_command(shown):
    line = f"stty cols 40; {BUILD}/perfctl findings {shown.pid_shown} --socket {shown.socket}"
    text = subprocess.check_output(["script", "-qec", line, "/dev/null"], text=True)
    (finding,) = json.loads(shown.perfctl("findings", shown.pid_shown, "--json").stdout)["findings"]
    assert [line.strip() for line in text.splitlines() if len(line) > 40] == [
        f"Where: {finding['source']}",
        finding["command"],
    ]
    assert finding["next_step"].endswith(f": {finding['command']}")


@pytest.mark.parametrize("of_file", [False, True])
def test_the_dashboard_s_commands_work_in_any_folder(shown, scratch, monkeypatch, of_file):
    monkeypatch.chdir(shown.folder)
    with Server(shown.socket, "web", *["--from", shown.file.name] * of_file) as web:
        (finding,) = web.get(f"findings?pid={shown.pid_shown}")["findings"]
    assert finding["source"] == f"{SOURCE}:{LINE}" and ("--from" in finding["command"]) == of_file
    assert "(random >> 62) & 1" in run_as_printed(finding["command"], scratch)


def test_a_line_s_figures_are_those_of_its_costliest_branch(shown):
    document = json.loads(shown.perfctl("annotate", shown.pid_shown, "step", "--json").stdout)
    rows = [row for block in document["blocks"] for row in block["instructions"]]
    easy, coin = [row for row in rows if "not_taken" in row]
    assert easy["line"] == coin["line"] and coin["miss_estimate"] > 0.4
    assert easy["taken"] + easy["not_taken"] > coin["taken"] + coin["not_taken"]
    for field in ("taken", "not_taken", "miss_estimate", "miss_cost_ns"):
        assert document["lines"][coin["line"]][field] == coin[field]


@pytest.mark.parametrize(
    "words", ["query", "query --group-by comm", "top", "functions", "branches"]
)
def test_lists_rank_by_estimates_and_say_so(shown, words):
    text = perfctl(*words.split(), "--from", shown.file, "--sort", "unpredictable").stdout
    head, first = [line.split() for line in text.splitlines()[:2]]
    assert re.fullmatch(r"[\d.]+m?s", first[head.index("EST.LOSS")])
    assert re.search(r"step|\$two", " ".join(first)) and "MISS" not in head


def test_the_line_of_another_build_is_never_shown(shown):
    kept = shown.program.rename(shown.folder / "kept")
    try:
        compile_program(SOURCE, shown.program, "-O1")
        reply = json.loads(perfctl("findings", "--from", shown.file, "--json").stdout)
    finally:
        kept.replace(shown.program)
    assert [finding["source"] for finding in reply["findings"]] == [None]
