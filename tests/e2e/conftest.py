"""Fixtures for the end-to-end tests, which run the real daemon and CLI on a private socket."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Daemon, compile_program, stop
from puppet import Puppet


@pytest.fixture
def scratch():
    """A folder that every user can read, with a path short enough for a socket."""
    path = Path(tempfile.mkdtemp(prefix="perfd-test-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def start_daemon(scratch):
    """Starts a Daemon with the given arguments, and checks afterwards that it stops cleanly."""
    with contextlib.ExitStack() as stack:

        def start(*args, **kwargs):
            if "--replay" not in args and os.geteuid() != 0:
                pytest.skip("sampling needs root")
            return stack.enter_context(Daemon(*args, **kwargs))

        yield start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--frequency", "999")


@pytest.fixture
def spawn():
    """Like subprocess.Popen, for a process that is killed with its children after the test."""
    children = []

    def start(*command, **kwargs):
        child = subprocess.Popen([str(word) for word in command], start_new_session=True, **kwargs)
        children.append(child)
        return child

    yield start
    for child in children:
        stop(child)


@pytest.fixture
def build(scratch):
    """Compiles a file of tests/e2e/programs, and returns the result's path."""

    def run(source, *flags, name=None, **kwargs):
        return compile_program(source, scratch / (name or Path(source).stem), *flags, **kwargs)

    return run


@pytest.fixture
def test_data():
    path = os.environ.get("PERFD_TEST_DATA")
    if not path or not Path(path).is_dir():
        pytest.skip("PERFD_TEST_DATA does not name a folder with maps/ and recordings/")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def puppet_program():
    with tempfile.TemporaryDirectory(prefix="perfd-test-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        yield compile_program("puppet.c", Path(folder) / "puppet", "-pthread")


@pytest.fixture
def start_puppet(request, spawn, puppet_program):
    """Starts a Puppet, after a command prefix if one is given."""
    puppets = []

    def start(*prefix, program=puppet_program, daemon=None):
        puppets.append(Puppet(daemon or request.getfixturevalue("daemon"), spawn, *prefix, program))
        return puppets[-1]

    yield start
    for puppet in puppets:
        for path in puppet.maps:
            with contextlib.suppress(OSError):
                path.unlink()


@pytest.fixture
def puppet(start_puppet):
    return start_puppet()


@pytest.fixture(scope="module")
def shared_daemon():
    """For a module's tests that only ask."""
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")
    with Daemon() as daemon:
        yield daemon
