"""Who may see what."""

import json
import os
import shutil
import subprocess

import pytest
from harness import as_user
from puppet import entry

GROUP, MEMBER, OTHER_MEMBER, OUTSIDER = 61000, 61001, 61002, 61003
OWNER_ROUTES = ["branches", "calls", "maps", "code?function=native_loop"]


@pytest.fixture
def daemon(start_daemon):
    """As if GROUP were the group perfd, which this machine need not have."""
    daemon = start_daemon("--frequency", "999")
    os.chown(daemon.socket, 0, GROUP)
    return daemon


def curl(daemon, prefix, path, *options):
    command = ["curl", "-sS", "-w", "\n%{http_code}", "--unix-socket", daemon.socket, *options]
    return subprocess.run(
        [*prefix, *command, f"http://localhost{path}"], capture_output=True, text=True
    )


def ask(puppet, uid, route, *options):
    path = f"/v1/processes/{puppet.pid}/{route}".rstrip("/")
    body, status = curl(puppet.daemon, as_user(uid, GROUP), path, *options).stdout.rsplit("\n", 1)
    return int(status), json.loads(body)


def assert_closed(puppet, uid):
    for route in OWNER_ROUTES:
        status, reply = ask(puppet, uid, route)
        assert (status, reply["error"]["code"]) == (403, "forbidden")
    assert ask(puppet, uid, "maps", "--data-binary", entry(0, "forged"))[0] == 403
    assert ask(puppet, uid, "")[1]["exe"] is None


def test_curl_and_perfctl_get_the_same_answers(puppet, daemon):
    puppet.run("native")
    puppet.exit()
    for verb in ("functions", "branches"):
        by_curl = curl(daemon, [], f"/v1/processes/{puppet.pid}/{verb}?limit=5").stdout
        by_perfctl = daemon.perfctl(verb, puppet.pid, "--limit", 5, "--json").stdout
        assert json.loads(by_curl.rsplit("\n", 1)[0]) == json.loads(by_perfctl)


def test_a_user_outside_the_group_cannot_connect(daemon):
    assert daemon.socket.stat().st_mode & 0o777 == 0o660
    assert curl(daemon, as_user(OUTSIDER), "/v1/status").returncode == 7
    assert curl(daemon, as_user(MEMBER, GROUP), "/v1/status").stdout.endswith("200")


def test_an_owner_sees_all_and_others_see_totals(start_puppet):
    puppet = start_puppet(*as_user(MEMBER))
    puppet.write_map(entry(0, "secret_query_1") + entry(1, "secret_query_2"))
    for words in (["jit", 0], ["jit", 1], ["native"]):
        puppet.run(*words)

    assert [ask(puppet, MEMBER, route)[0] for route in OWNER_ROUTES] == [200] * len(OWNER_ROUTES)
    assert "secret_query_1" in str(ask(puppet, MEMBER, "functions"))

    assert_closed(puppet, OTHER_MEMBER)
    status, reply = ask(puppet, OTHER_MEMBER, "functions")
    names = [row["name"] for row in reply["functions"]]
    assert status == 200 and names.count("[jit]") == 1 and "native_loop" in names
    assert "secret" not in str(reply) + str(ask(puppet, OTHER_MEMBER, "findings"))
    assert "0x" not in str(reply)


def test_roots_processes_are_closed(puppet):
    puppet.run("native")
    assert_closed(puppet, MEMBER)


@pytest.mark.parametrize("dumpable_again", [False, True])
def test_a_process_that_dropped_root_is_closed(puppet, dumpable_again):
    puppet.run("native")
    puppet.tell("become", MEMBER)
    puppet.tell("dumpable", int(dumpable_again))
    puppet.run("native")
    assert_closed(puppet, MEMBER)


def test_a_worker_forked_from_root_is_closed(puppet):
    puppet.tell("fork")
    puppet.tell("become", MEMBER)
    puppet.run("native")
    assert_closed(puppet, MEMBER)


@pytest.mark.parametrize("sampled_since", [False, True])
def test_a_process_that_was_ever_undumpable_is_closed(start_puppet, sampled_since):
    puppet = start_puppet(*as_user(MEMBER))
    puppet.run("native")
    puppet.tell("dumpable", 0)
    if sampled_since:
        puppet.run("native")
        puppet.tell("dumpable", 1)
        puppet.exit()
    assert_closed(puppet, MEMBER)


def test_a_setuid_program_is_closed(start_puppet, puppet_program, scratch):
    program = shutil.copy(puppet_program, scratch)
    os.chown(program, OTHER_MEMBER, 0)
    os.chmod(program, 0o4755)
    puppet = start_puppet(*as_user(MEMBER))
    puppet.run("native")
    puppet.tell("exec", program)
    puppet.run("native")
    assert_closed(puppet, MEMBER)
    assert_closed(puppet, OTHER_MEMBER)


def test_after_exec_a_user_gets_the_new_program_but_not_roots_addresses(puppet, build):
    puppet.write_map(entry(0, "roots_jit"))
    puppet.run("jit", 0)
    puppet.run("native")
    puppet.tell("become", MEMBER)
    puppet.tell("exec", build("puppet.c", "-Dnative_loop=users_loop"))
    puppet.run("native")

    status, reply = ask(puppet, MEMBER, "branches?limit=10000")
    seen = str(reply) + str(ask(puppet, MEMBER, "functions"))
    assert status == 200 and "users_loop" in seen
    assert "native_loop" not in seen and "roots_jit" not in seen
