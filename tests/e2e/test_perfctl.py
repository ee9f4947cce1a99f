"""perfctl's plain commands: their tables, their errors and their exit statuses."""

import json
import os
import pty
import re
import shutil
import socket
import subprocess
import termios

import pytest
from harness import BUILD, as_user, wait_for
from viewing import ESCAPING_NAME, NOBODY, perfctl, running, sampled_showcase

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it samples or changes user")


def on_terminal(daemon, *args):
    """The lines that perfctl prints on a terminal of 80 columns."""
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 80))
    command = [BUILD / "perfctl", "--socket", daemon.socket, *args]
    output = b""
    with running(*command, stdout=slave) as child, open(master, "rb", buffering=0) as terminal:
        os.close(slave)
        with pytest.raises(OSError):
            while chunk := terminal.read(4096):
                output += chunk
        assert child.wait() == 0
    return output.decode().splitlines()


@pytest.fixture(scope="module")
def shown():
    with sampled_showcase("showcase") as daemon:
        yield daemon


def test_every_command_has_help_with_examples():
    verbs = re.findall(r"^  (\w+)   *[A-Z]", perfctl("--help").stdout, re.M)
    assert {"status", "query", "functions", "branches", "map", "top", "web"} <= set(verbs)
    for verb in verbs:
        result = perfctl(verb, "--help")
        assert result.returncode == 0
        assert f"perfctl {verb}" in result.stdout.split("Examples:")[1]


def test_the_help_of_all_options_starts_in_one_column():
    verbs = re.findall(r"^  (\w+)   *[A-Z]", perfctl("--help").stdout, re.M)
    helps = [perfctl(verb, "--help") for verb in verbs]
    for result in [*helps, perfctl("--help", program=BUILD / "perfd")]:
        lines = result.stdout.split("Options:\n")[1].split("\n\n")[0].splitlines()
        assert len({re.match(r".*  ", line).end() for line in lines}) == 1, result.stdout


@pytest.mark.parametrize(
    "args, complaint",
    [
        ([], "give a command"),
        (["qeury"], "unknown command 'qeury'"),
        (["query", "--colour"], "unknown option --colour"),
        (["query", "--comm"], "--comm needs a value"),
        (["query", "gzip"], "'gzip' is not a pid"),
        (["regions", "1", "2"], "unexpected argument '2'"),
        (["annotate", "1"], "name a function"),
        (["stacks", "--min-share", "lots"], "is a percentage"),
        (["stacks", "--callers", "a", "--callees", "b"], "not both"),
        (["query", "--format", "xml"], "table or perf"),
        (["query", "--uid", "no such user"], "there is no user"),
        (["functions", "--comm", "a", "-c", "b"], "--comm takes one value"),
        (["export", "-o", "a", "-o", "b"], "--output takes one value"),
        (["status", "--socket", "another"], "--socket takes one value"),
        (["functions", "--pid", ""], "'' is not a pid"),
        (["functions", "--unit", ""], "--unit is empty"),
        (["functions", "--since", "2027-02-30"], "February 2027 has no day 30"),
        (["functions", "--since", "now", "--until", "-1h"], "the range is empty"),
        (["functions", "--since", "now", "--window", "1m"], "not both"),
        (["map", "add", "1"], "usage: perfctl map add PID FILE"),
        (["top", "--delay", "nan"], "--delay is"),
        (["top", "--delay", "1x"], "the units are ms, s, m, h, d, w"),
        (["record", "-o", "a", "-p", "1", "-d", "1x"], "the units are ms, s, m, h, d, w"),
        (["query", "--since", "-1x"], "the units are ms, s, m, h, d, w"),
        (["proxy", "--listen", "9799"], "ADDRESS:PORT"),
        (["\x1b[2J\u009b"], "unknown command '?[2J?'"),
    ],
)
def test_wrong_usage_exits_with_2(scratch, args, complaint):
    result = perfctl("--socket", scratch / "none", *args)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


@pytest.mark.parametrize("verb", ["status", "top", "web"])
def test_says_how_to_start_a_missing_daemon(scratch, verb):
    result = perfctl(verb, env={**os.environ, "PERFD_SOCKET": str(scratch / "none")})
    assert result.returncode == 1
    assert f"Start it with 'sudo perfd --socket {scratch}/none'" in result.stderr


@needs_root
def test_tells_a_forbidden_socket_from_a_stale_one(scratch):
    path = scratch / "perfd.sock"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    path.chmod(0o660)
    copy = shutil.copy(BUILD / "perfctl", scratch)
    assert "is not running" in perfctl("status", "--socket", path).stderr
    result = perfctl("status", "--socket", path, prefix=as_user(NOBODY), program=copy)
    assert result.returncode == 1
    assert "no permission" in result.stderr and "usermod -aG perfd" in result.stderr


def test_passes_on_the_daemons_refusals(shown):
    bad = shown.perfctl("query", "--window", "2d", check=False)
    assert bad.returncode == 2 and "window" in bad.stderr
    missing = shown.perfctl("--json", "functions", 2**31 - 1, check=False)
    assert missing.returncode == 1
    assert json.loads(missing.stdout)["error"]["code"] == "no_such_process"


def test_tables_agree_with_the_json(shown):
    with running(shown.program, "finished") as child:
        shown.wait_for_samples(child.pid, 50)
    wait_for(lambda: shown.get(f"/v1/processes/{child.pid}")["exited"], "the exit")
    shown.get(f"/v1/processes/{child.pid}/functions")  # Waits for samples that await their files.
    process = json.loads(shown.perfctl("query", child.pid, "--json").stdout)
    branches = process["branches"]

    titles, cells = map(str.split, shown.perfctl("query", "-c", "finished").stdout.splitlines())
    row = dict(zip(titles, cells))
    assert (row["PID"], row["SAMPLES"]) == (str(child.pid), str(process["samples"]))
    returns = 100 * branches["types"]["RET"] / branches["total"]
    assert float(row["RET"].removesuffix("%")) == pytest.approx(returns, abs=0.051)
    assert cells[-2:] == ["finished", "(exited)"]

    detail = shown.perfctl("query", child.pid).stdout
    assert re.search(rf"^IND_CALL +{branches['types']['IND_CALL']} ", detail, re.M)
    assert re.search(r"^Mispredicted +- +- not measured$", detail, re.M)


def test_filters_and_groups(shown):
    output = shown.perfctl("query", "--group-by", "comm", "--uid", "root", "--comm", "showcase")
    assert re.search(r"^ *\d+ .* showcase$", output.stdout, re.M)
    nothing = shown.perfctl("query", "--comm", "a&b=c #")
    assert nothing.stdout == "" and "no processes match" in nothing.stderr
    cut = shown.perfctl("functions", shown.pid_shown, "--limit", 2)
    assert len(cut.stdout.splitlines()) == 3 and "--limit shows more" in cut.stderr


def test_branches_are_named_by_function_and_offset(shown):
    output = shown.perfctl("branches", shown.pid_shown, "-f", "call_one", "-t", "IND_CALL", "-a")
    row = r" 100% +0.0% +0s IND_CALL +0x\w+ 0x\w+000 call_one\+0x\w+ only_target$"
    assert re.search(row, output.stdout)


def test_everything_fits_80_columns(shown, build):
    program = build("showcase.c", f"-Dtoss_coin=toss_{'long_' * 40}coin", name="p" * 60)
    with running(program) as child:
        shown.wait_for_samples(child.pid, 100)
        wait_for(lambda: "long_coin" in "".join(shown.functions(child.pid)), "names")
    for args in (["status"], ["query"], ["query", shown.pid_shown]):
        # A command stays whole, so that it can be pasted.
        lines = [line for line in on_terminal(shown, *args) if not re.match(" +perfctl ", line)]
        assert max(map(len, lines)) <= 80, lines
    for verb in ("functions", "branches"):
        lines = on_terminal(shown, verb, child.pid)
        assert max(map(len, lines)) <= 80
        assert any(re.search(r"toss_\w+~\w*coin", line) for line in lines), lines


def test_names_cannot_steer_a_terminal(shown):
    with running(shown.program, ESCAPING_NAME) as child:
        wait_for(lambda: shown.wait_for_samples(child.pid, 1)["comm"] == ESCAPING_NAME)
    for args in ([child.pid], ["-n", 10000], ["-n", 10000, "-g", "comm"]):
        assert "a?[31m?2J?b" in shown.perfctl("query", *args).stdout
    output = shown.perfctl("query", child.pid, "--json").stdout
    assert output.strip().isprintable()
    assert json.loads(output)["comm"] == ESCAPING_NAME


def test_map_add_list_and_remove(shown, scratch):
    pid = shown.pid_shown
    (scratch / "my symbols.map").write_bytes(b"1000 10 one\r\nnonsense\r\n2000 10 two")
    shown.perfctl("map", "add", pid, "my symbols.map", cwd=scratch)
    shown.perfctl("map", "add", pid, "-", input="3000 10 three\n")
    listing = shown.perfctl("map", "list", pid).stdout
    assert re.search(r"^added .* 1 my symbols.map$", listing, re.M)
    assert re.search(r"^added .* 1 +0 stdin$", listing, re.M)

    assert "stdin" not in shown.perfctl("map", "remove", pid, "stdin").stdout
    assert shown.perfctl("map", "remove", pid, "stdin", check=False).returncode == 1
    for path, cause in [(scratch / "none", "No such file"), (scratch, "is a directory")]:
        assert cause in shown.perfctl("map", "add", pid, path, check=False).stderr


def test_format_perf_matches_perf_report(test_data, start_daemon):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    recording = test_data / "recordings/wsm-taken-3.3.typed.data"
    report = [
        "perf",
        "report",
        "-fb",
        "--stdio",
        "--sort",
        "pid,addr_from,addr_to",
        "-i",
        recording,
    ]
    expected = subprocess.run(report, capture_output=True, text=True, check=True).stdout
    block = start_daemon("--replay", recording).perfctl("query", "--format", "perf").stdout
    assert block.strip() == expected[expected.index("#\n# Branch Statistics:") :].strip()
