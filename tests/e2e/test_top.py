"""`perfctl top`, in tmux."""

import contextlib
import os
import re
import subprocess

import pytest
from harness import BUILD, Daemon, wait_for
from viewing import ESCAPING_NAME, HOSTILE_NAME, running, sampled_showcase

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root")


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *args):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *args]
        return subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags).decode()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def expect(self, pattern, condition=bool):
        """Returns the first screen that fits. Any other may have been half drawn."""

        def fitting():
            screen = self.screen()
            return re.search(pattern, screen, re.M) and condition(screen) and screen

        with contextlib.suppress(AssertionError):
            return wait_for(fitting)
        pytest.fail(f"no screen fits {pattern}:\n{self.screen()}")


@pytest.fixture(scope="module")
def shown():
    with sampled_showcase(HOSTILE_NAME) as daemon:
        yield daemon


@pytest.fixture
def top(scratch):
    terminal = Terminal(scratch / "tmux")

    def start(socket, *args, env=()):
        terminal.tmux(
            *("new-session", "-d", "-x", 80, "-y", 24),
            *("env", "-u", "NO_COLOR", "LC_ALL=C.UTF-8", *env),
            *("sh", "-c", '"$@"; echo "exit $?"; read line', "sh"),
            *(BUILD / "perfctl", "--socket", socket, "top", "--delay", "0.1", *args),
        )
        terminal.expect("q Quit")
        return terminal

    yield start
    terminal.tmux("kill-server")


def test_enter_goes_from_process_to_function_to_branch(shown, top):
    terminal = top(shown.socket)
    terminal.expect(rf"^ *{shown.pid_shown} .*[|=#*<]{{12}} {HOSTILE_NAME}$")
    terminal.press("/", "ONERROR", "Enter")
    terminal.expect(r"Filter: ONERROR  \(Esc")
    terminal.press("Enter")
    terminal.expect(rf"Functions of {HOSTILE_NAME} \(pid {shown.pid_shown}\)")
    terminal.press("/", "call_one", "Enter", "Enter")
    terminal.expect(r"IND_CALL +call_one\+0x\w+ +only_target$", lambda s: "toss_coin" not in s)
    terminal.press("Left", "Left")
    terminal.expect("^Processes, last 10s")
    terminal.press("q")
    terminal.expect("^exit 0")


def test_shows_callers_and_the_functions_of_all(shown, top):
    terminal = top(shown.socket, "--comm", HOSTILE_NAME, "--since", "-1h")
    terminal.expect(r"^Processes, \d{4}-.* to .*, by cpu_ns")
    terminal.press("f")
    terminal.expect(r"^Functions, .*\n *SHARE SAMPLES TOTAL")
    terminal.press("/", "only_target", "Enter", "c")
    terminal.expect(r"^Callers of only_target,(.*\n)+.* only_target\n.* call_one\n.* main$")


def test_the_functions_of_all_follow_the_filter(shown, top):
    with running("sh", "-c", "while :; do :; done") as child:
        shown.wait_for_samples(child.pid, 100)
        terminal = top(shown.socket)
        terminal.press("/", "onerror", "Enter")
        terminal.expect(r"Filter: onerror  \(Esc", lambda screen: " sh\n" not in screen)
        terminal.press("f")
        terminal.expect(r"^Functions of pid \d(.*\n)+.* toss_coin", lambda s: "dash" not in s)


def test_a_functions_mix_follows_the_range(shown, top):
    with running(shown.program, "brief") as child:
        shown.wait_for_function(child.pid, "toss_coin")
    terminal = top(shown.socket, child.pid, "--window", "all")
    terminal.press("f", "/", "toss_coin", "Enter")
    terminal.expect(r"Filter: toss_coin  \(Esc")
    terminal.press("Enter")
    terminal.expect(r"^Mix (.*\n)+Branches of toss_coin")
    terminal.press("w")
    terminal.expect(r"^Branches of toss_coin, last 2s", lambda screen: "Mix " not in screen)


def test_opens_the_program_that_a_process_ran_before_exec(shown, top):
    work = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exec $0 after"
    with running("sh", "-c", work, shown.program) as child:
        shown.wait_for_function(child.pid, "toss_coin")
    terminal = top(shown.socket, child.pid, "--window", "all")
    terminal.expect(r" after \(exited\)$", lambda screen: " sh (exited)" in screen)
    terminal.press("/", "sh", "Enter", "Enter")
    terminal.expect(r"^Functions of sh \(pid(.*\n)+.* dash ", lambda s: "toss_coin" not in s)


def test_keys_sort_group_and_help(shown, top):
    def is_sorted(screen):
        pids = [int(pid) for pid in re.findall(r"^ *(\d+) ", screen, re.M)]
        return pids == sorted(pids) and (shown.pid_shown in pids or len(pids) == 17)

    terminal = top(shown.socket)
    terminal.press("<")
    terminal.expect("by pid$", is_sorted)
    terminal.press("w", "g")
    terminal.expect("^Processes by comm, last 1m")
    terminal.press("/", "onerror", "Enter", "Enter")
    terminal.expect(f"^Processes of comm {HOSTILE_NAME}")
    terminal.press("?")
    terminal.expect("Press any key")
    terminal.press("x")
    terminal.expect(rf"^ *{shown.pid_shown} ")


def test_pause_holds_the_screen_still(shown, top):
    terminal = top(shown.socket)
    terminal.press("p")
    paused = terminal.expect("PAUSED")
    samples = shown.get(f"/v1/processes/{shown.pid_shown}")["samples"]
    shown.wait_for_samples(shown.pid_shown, samples + 400)
    assert terminal.screen() == paused
    terminal.press("p")
    wait_for(lambda: terminal.screen().splitlines()[1:] != paused.splitlines()[1:], "an update")


def test_survives_any_size(shown, top):
    terminal = top(shown.socket)
    terminal.expect("BRANCHES .*MIX")
    for columns, lines, expected in [(2, 2, ""), (30, 8, "PID"), (140, 40, "KERNEL .* RET")]:
        terminal.tmux("resize-window", "-x", columns, "-y", lines)
        terminal.press("Down")
        terminal.expect(expected)
    terminal.expect(r"\A(.*\n){39}.*q Quit")


@pytest.mark.parametrize("env, colored", [((), True), (("NO_COLOR=1",), False)])
def test_no_color(shown, top, env, colored):
    terminal = top(shown.socket, env=env)
    terminal.expect(HOSTILE_NAME)
    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-7]m", terminal.screen("-e"))) == colored


def test_a_name_cannot_steer_the_terminal(shown, top):
    with running(shown.program, ESCAPING_NAME) as child:
        shown.wait_for_samples(child.pid, 1)
        top(shown.socket).expect(r"a\?\[31m\?2J\?b")


def test_survives_a_restart_of_the_daemon(shown, top, scratch):
    link = scratch / "perfd.sock"
    with Daemon() as first:
        link.symlink_to(first.socket)
        terminal = top(link)
    terminal.expect("perfd is not running")
    link.unlink()
    link.symlink_to(shown.socket)
    terminal.expect(HOSTILE_NAME)


def test_prints_a_plain_table_when_piped(shown):
    output = shown.perfctl("top").stdout
    assert output.split()[:2] == ["PID", "CPU"]
    assert HOSTILE_NAME in output and "\x1b" not in output
