"""What the tests of names share."""

import json
import os
import shutil
import subprocess

import pytest
from harness import as_user, wait_for


def run(*words, **kwargs):
    return subprocess.run([str(word) for word in words], check=True, **kwargs)


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not on the PATH")


def new_build_id():
    return os.urandom(20).hex()


def split_off_symbols(program, debug):
    """Strips a program, and leaves its symbols in the file `debug`."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)
    return debug


def run_to_end(*words, **kwargs):
    """Returns the pid that the command had."""
    child = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL, **kwargs)
    assert child.wait() == 0
    return child.pid


def ask(daemon, path, uid=0, method="GET"):
    """A request from that user."""
    os.chmod(daemon.socket, 0o666)
    curl = ["curl", "-s", "-X", method, "--unix-socket", daemon.socket, f"http://x{path}"]
    return json.loads(subprocess.check_output(as_user(uid) + curl))


def own_rows(reply):
    return [row for row in reply["functions"] if not row["kernel"] and row["samples"]]


def settled(daemon, **selection):
    """The list of functions, once no sample or name is still being waited for."""

    def ask_once():
        reply = daemon.get("/v1/functions", **selection)
        return "waiting" not in str(reply["partial"]) and reply

    return wait_for(ask_once, "names")


def wait_for_name(daemon, name, **selection):
    """For a name that a search in the background brings."""
    wait_for(lambda: hottest(daemon, **selection) == name, name)


def hottest(daemon, **selection):
    """The name of the function with most samples, outside the kernel."""
    return wait_for(lambda: own_rows(settled(daemon, **selection)), "samples")[0]["name"]
