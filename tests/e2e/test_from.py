"""`perfctl --from`, which reads files through a perfd of its own."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, as_user, children, wait_for
from viewing import NOBODY, perfctl, running, sampled_showcase


@pytest.fixture(scope="module")
def content():
    """The bytes of a recording file."""
    with sampled_showcase("showcase") as daemon:
        return daemon.get("/v1/export", pid=daemon.pid_shown)


@pytest.fixture
def recording(content, scratch):
    (scratch / "run.perfd").write_bytes(content)
    return scratch / "run.perfd"


def coin_samples(*args, **kwargs):
    result = perfctl("functions", "--json", "--search", "toss_coin", *args, **kwargs)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["functions"][0]["samples"]


def test_files_add_up_without_privileges_and_leave_nothing(recording, scratch):
    copy = shutil.copy(recording, scratch / "copy.perfd")
    for name in ("perfd", "perfctl"):
        shutil.copy(BUILD / name, scratch)
    temporary = scratch / ("long" * 40)
    temporary.mkdir()
    os.chown(temporary, NOBODY, NOBODY)
    nobody = dict(prefix=as_user(NOBODY), program=scratch / "perfctl", env={"TMPDIR": temporary})

    once = coin_samples("--from", recording, **nobody)
    assert once > 0 and coin_samples("--from", recording, "--from", copy, **nobody) == 2 * once
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("writer", ["cat $0", "head -c 3 $0; sleep 0.1; tail -c +4 $0"])
def test_a_pipe_is_read_as_a_file_is(recording, writer):
    with running("sh", "-c", writer, recording, stdout=subprocess.PIPE) as child:
        assert coin_samples("--from", "-", stdin=child.stdout) == coin_samples("--from", recording)


def test_a_file_that_cannot_be_read_says_why(recording, scratch):
    (scratch / "cut").write_bytes(recording.read_bytes()[:-20])
    (scratch / "text").write_text("hello, this is not a profile\n" * 10)
    for names, cause in [
        (["none"], "cannot open none: No such file"),
        (["cut"], "cannot replay cut"),
        (["text"], "text"),
        (["run.perfd", "./run.perfd"], "would be counted twice"),
    ]:
        result = perfctl("functions", *(f"--from={name}" for name in names), cwd=scratch)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr and len(result.stderr.splitlines()) == 1


def test_says_that_perfd_is_missing(recording, scratch):
    alone = shutil.copy(BUILD / "perfctl", scratch)
    result = perfctl("functions", "--from", recording, program=alone, env={"PATH": "/nowhere"})
    assert result.returncode == 1 and "neither beside perfctl nor in the PATH" in result.stderr
    assert coin_samples("--from", recording, program=alone, env={"PATH": BUILD}) > 0


def test_the_private_daemon_dies_with_perfctl():
    def is_running(pid):
        try:
            return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return False

    with running(BUILD / "perfctl", "functions", "--from", "-", stdin=subprocess.PIPE) as child:
        (daemon,) = wait_for(lambda: children(child.pid), "perfd to start")
        child.send_signal(signal.SIGKILL)
        wait_for(lambda: not is_running(daemon), "perfd to end")


def test_a_range_is_local_time_and_the_reply_says_what_it_covers(recording):
    whole = json.loads(perfctl("functions", "--from", recording, "--json").stdout)
    zone = {"TZ": "XXX-14"}

    def there(ms):
        return time.strftime("%F %T", time.gmtime(ms // 1000 + 14 * 3600))

    since, after = there(whole["since_ms"] - 60000), there(whole["until_ms"] + 60000)
    result = perfctl("functions", "--from", recording, "--since", since, env=zone)
    assert "toss_coin" in result.stdout
    assert f"this covers {there(whole['since_ms'])} to " in result.stderr
    result = perfctl("functions", "--from", recording, "--since", after, env=zone)
    assert result.stdout == "" and f"starts in the future, at {after}" in result.stderr
