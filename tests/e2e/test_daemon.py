"""Starting, configuring and stopping perfd."""

import os
import signal
import subprocess
import time

import pytest
from harness import BUILD, Daemon, as_user, wait_for


def run_perfd(*arguments, prefix=()):
    command = [*prefix, BUILD / "perfd", *arguments]
    return subprocess.run([str(word) for word in command], capture_output=True, text=True)


def test_without_privileges_it_says_what_to_do(scratch):
    scratch.chmod(0o777)
    prefix = as_user(61001) if os.geteuid() == 0 else []
    subprocess.run(["cp", BUILD / "perfd", scratch], check=True)
    command = [*prefix, scratch / "perfd", "--socket", scratch / "s", "--config", "/dev/null"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "root" in result.stderr
    assert os.listdir(scratch) == ["perfd"]


@pytest.mark.parametrize("arguments", ["--frequency 0", "--source magic", "--colour", "extra"])
def test_wrong_usage_exits_2(arguments):
    result = run_perfd(*arguments.split())
    assert result.returncode == 2 and result.stderr


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("frequency = fast", "whole number"),
        ("frequenzy = 99", "no setting"),
        ("just words", "NAME = VALUE"),
        ("max_edges = 1", "whole number"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(scratch, line, complaint):
    (scratch / "conf").write_text(f"# A comment\n\n{line}\n")
    result = run_perfd("--check-config", "--config", scratch / "conf")
    assert result.returncode == 1 and "conf:3: " in result.stderr and complaint in result.stderr


def test_a_file_as_people_save_it_works(start_daemon):
    daemon = start_daemon(
        config='\ufeff[PERFD]\r\n\r\n#\r  Frequency=123  # why\r\nSOURCE: "Auto"', source=None
    )
    assert daemon.get("/v1/status")["frequency_hz"] == 123


def test_reload_takes_a_good_file_and_survives_a_bad_one(start_daemon):
    daemon = start_daemon(config="frequency = 50\n")
    daemon.config.write_text("frequency = '200'\nmax_edges = 1000\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.get("/v1/status")["frequency_hz"] == 200)

    daemon.config.write_text("frequency = 300\nnonsense\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "perfd.conf:2:" in daemon.log())
    status = daemon.get("/v1/status")
    assert (status["frequency_hz"], status["caps"]["edges"]["limit"]) == (200, 1000)


def test_what_a_source_did_not_measure_stays_null_under_another(spawn, scratch):
    options = ("--frequency", "999", "--state-dir", scratch / "state")
    child = spawn("sh", "-c", "while :; do :; done")
    with Daemon(*options, source="samples") as old:
        old.wait_for_samples(child.pid, 20)
        assert b"branches_total" not in old.get("/metrics")
    until_ms = int(time.time() * 1000)
    time.sleep(2)

    with Daemon(*options, source="software") as new:
        new.wait_for_samples(child.pid, 20)
        assert new.get("/v1/functions", pid=child.pid)["total"]["cond_not_taken"] is not None
        past = new.get("/v1/functions", pid=child.pid, since=1000, until=until_ms)
        assert past["samples"] >= 20 and past["total"]["cond_not_taken"] is None


def test_a_second_perfd_on_the_socket_refuses(daemon):
    result = run_perfd("--socket", daemon.socket, "--config", daemon.config)
    assert result.returncode == 1 and "already running" in result.stderr
    assert daemon.answers()


def test_a_file_in_the_sockets_place_is_left_alone(scratch):
    (scratch / "notes").write_text("precious")
    result = run_perfd("--socket", scratch / "notes", "--config", "/dev/null")
    assert result.returncode == 1 and "not a socket" in result.stderr
    assert (scratch / "notes").read_text() == "precious"


def test_a_clean_stop_removes_the_socket(daemon):
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    assert sorted(os.listdir(daemon.folder)) == ["log", "perfd.conf"]
