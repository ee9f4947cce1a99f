"""Samples of the stored formats, a folder for each version, which every later release must open.

As root, `python3 tests/stored/samples.py FOLDER` makes one with the built perfd. Do that when a
format's version changes, and never change an existing folder.
"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import BUILD, Daemon, as_user, compile_program, wait_for  # noqa: E402
from puppet import Puppet, entry  # noqa: E402

UID = 4242
FIELDS = {
    "functions": ["module", "name", "jit", "samples", "kernel_samples", "total_samples"],
    "branches": ["from_module", "from_function", "from_offset", "to_module", "to_function"]
    + ["to_offset", "type", "count", "not_taken"],
}


def content(daemon):
    """What stays the same as history ages."""
    found = {}
    for view, fields in FIELDS.items():
        reply = daemon.get(f"/v1/{view}", since=0, uid=UID, limit=10000)
        assert not reply["truncated"] and not reply["partial"], reply["partial"]
        found[view] = sorted(json.dumps([row[field] for field in fields]) for row in reply[view])
    return found


@contextlib.contextmanager
def history_of(folder):
    with tempfile.TemporaryDirectory() as state:
        shutil.copy(folder / "history.db", state)
        with Daemon("--state-dir", state, config="keep_days = 36500", source="samples") as daemon:
            yield daemon


def recording_of(folder):
    return Daemon("--replay", folder / "run.perfd")


def sample(daemon, program, recording):
    """Compiled code, a library, JIT code and the kernel."""
    puppet = Puppet(
        daemon, lambda *words, **kw: subprocess.Popen(words, **kw), *as_user(UID), program
    )
    puppet.write_map(entry(0, "generated"))
    shutil.chown(puppet.maps[0], UID)
    command = [BUILD / "perfctl", "--socket", daemon.socket, "record", "--all-users", "-F", "499"]
    recorder = subprocess.Popen([*command, "--pid", str(puppet.pid), "-o", recording])
    wait_for(lambda: daemon.get("/v1/recordings")["recordings"], "the recording to start")
    for words in [["native"], ["jit", 0]] * 10:
        puppet.tell(*words)
    puppet.exit()
    recorder.wait()
    puppet.maps[0].unlink()


def keep_one_user(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("DELETE FROM blocks WHERE uid != ?", [UID])
        database.execute("DELETE FROM chunks WHERE id >> 20 NOT IN (SELECT id FROM blocks)")
        database.execute("VACUUM")


def make(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory(prefix="sample-") as scratch:
        Path(scratch).chmod(0o755)
        program = compile_program("puppet.c", Path(scratch, "puppet"), "-pthread")
        with Daemon("--frequency", 499, "--state-dir", f"{scratch}/state") as daemon:
            sample(daemon, program, folder / "run.perfd")
        keep_one_user(f"{scratch}/state/history.db")
        shutil.copyfile(f"{scratch}/state/history.db", folder / "history.db")
    with history_of(folder) as history, recording_of(folder) as recording:
        expected = {"history": content(history), "recording": content(recording)}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve())
