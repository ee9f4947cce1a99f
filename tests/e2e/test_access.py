"""Who may see what."""

import gzip
import json
import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, Daemon, as_user
from puppet import entry

GROUP, MEMBER, OTHER_MEMBER, OUTSIDER = 62000, 62001, 62002, 62003
ADMINS = 61004
OWNER_ROUTES = ["functions", "stacks", "branches", "calls", "maps", "code?function=native_loop"]


@pytest.fixture
def daemon(start_daemon):
    """As if GROUP were the group perfd, which this machine need not have."""
    daemon = start_daemon("--frequency", "999", config=f"admin_group = {ADMINS}")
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
    assert ask(puppet, OTHER_MEMBER, "")[1]["samples"] > 0
    assert "secret" not in str(ask(puppet, OTHER_MEMBER, "findings"))


def readable(reply):
    """A reply's bytes, unpacked. A recording file is read back as root."""
    data = reply.read_bytes()
    if data.startswith(b"PERFDREC"):
        with Daemon("--replay", reply) as replay:
            return str([replay.get(f"/v1/{route}") for route in ("stacks", "branches", "profiles")])
    return str(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)


def walk_routes(daemon, prefix, ids, queries, scratch):
    """Asks for every route that there is, and returns those whose replies hold a secret name."""
    paths = re.findall(r'#define PERFD_PATH_\w+ "(.*)"', (ROOT / "include/protocol.h").read_text())
    urls = {f"{p.replace('*', str(i))}?{query}" for p in paths for i in ids for query in queries}
    folder = scratch / "replies"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    folder.chmod(0o777)
    options = [w for n, url in enumerate(urls) for w in ("-o", folder / str(n), f"http://x{url}")]
    subprocess.run([*prefix, "curl", "-sS", "--unix-socket", daemon.socket, *options], check=True)
    return {
        re.sub(r"/\d+", "/*", url.split("?")[0])
        for n, url in enumerate(urls)
        if re.search("secret|do_syscall_64", readable(folder / str(n)))
    }


def test_no_route_names_another_users_code(daemon, start_puppet, build, scratch):
    (scratch / "secret").mkdir()
    program = build("puppet.c", "-Dnative_loop=secret_loop", name="secret/server")
    puppet = start_puppet(*as_user(MEMBER), program=program)
    recording = daemon.request("POST", "/v1/recordings", pid=puppet.pid)[1]["id"]
    puppet.write_map(entry(0, "secret_query"))
    puppet.run("jit", 0)
    puppet.run("native")

    profile = daemon.get("/v1/profiles", uid=MEMBER)["profiles"][0]["id"]
    selections = ["", "since=0", "uid=all", f"uid={MEMBER}", "comm=server", "window=1m"]
    selections += [f"pid={puppet.pid}{more}" for more in ("", "&since=0", "&seconds=1")]
    selections += [f"recording={recording}", f"run={puppet.get('')['programs'][0]['run']}"]
    queries = selections + [f"module=server&{selection}" for selection in selections]
    asked = ([puppet.pid, recording, profile], queries, scratch)

    assert walk_routes(daemon, as_user(OTHER_MEMBER, GROUP), *asked) == set()
    seen_by_admin = walk_routes(daemon, as_user(OTHER_MEMBER, GROUP, ADMINS), *asked)
    assert {"/v1/functions", "/v1/export", "/v1/processes/*/code", "/v1/profiles"} <= seen_by_admin


def test_the_admin_group_sees_all_and_changes_nothing(puppet, daemon):
    puppet.run("native")
    admin = as_user(MEMBER, GROUP, ADMINS)
    path = f"/v1/processes/{puppet.pid}"
    assert "native_loop" in curl(daemon, admin, f"{path}/functions").stdout
    assert curl(daemon, admin, f"{path}/maps", "--data-binary", entry(0, "x")).stdout[-3:] == "403"


def test_the_rules_hold_for_the_past(start_daemon, start_puppet, scratch):
    with Daemon("--frequency", "999", "--state-dir", scratch / "state") as earlier:
        start_puppet(*as_user(MEMBER), daemon=earlier).run("native")
    assert {path.stat().st_mode & 0o077 for path in scratch.glob("state/**/*")} == {0}

    daemon = start_daemon("--state-dir", scratch / "state")
    os.chown(daemon.socket, 0, GROUP)
    for uid in (MEMBER, OTHER_MEMBER):
        reply = curl(daemon, as_user(uid, GROUP), "/v1/functions?since=0").stdout
        assert ("native_loop" in reply) == (uid == MEMBER)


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
