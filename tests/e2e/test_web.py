"""`perfctl web` on a live daemon: its guards, and the page in real browsers."""

import os
import re
import shutil
import signal
import time
import urllib.parse

import pytest
from harness import BUILD, PROGRAMS, Daemon, as_user, wait_for
from selenium.webdriver.common.keys import Keys
from viewing import HOSTILE_NAME, NOBODY, Server, rewriting, running, sampled_showcase
from viewing import cgroup, start_timed_program

pytest_plugins = ["browsing"]
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root")


@pytest.fixture(scope="module")
def shown():
    """Its program is stopped, so that the browsers have the CPUs and the counts hold still."""
    with sampled_showcase(HOSTILE_NAME, frequency=199) as daemon:
        os.kill(daemon.pid_shown, signal.SIGSTOP)
        time.sleep(1)
        yield daemon


@pytest.fixture(scope="module")
def web(shown):
    with Server(shown.socket, "web") as server:
        yield server


def tiles(browser):
    return dict(zip(browser.texts(".tile > span"), browser.texts(".tile strong")))


def spelt(browser, count):
    script = "import('./format.js').then((format) => arguments[1](format.count(arguments[0])))"
    return browser.driver.execute_async_script(script, count)


def test_needs_the_token_and_a_local_host(web, shown):
    assert re.fullmatch("/[0-9a-f]{32}/", web.root)
    assert web.request(web.root + "v1/status").status == 200
    assert web.request(web.root, Host="localhost:8000").status == 200
    for path in ("/", "/v1/status", f"/{'0' * 32}/v1/status", web.root[:-2] + "/v1/status"):
        assert web.request(path).status == 403
    assert web.request(web.root, Host="localhost.example.org").status == 403
    with Server(shown.socket, "web") as other:
        assert other.root != web.root


def test_its_own_commands_run_where_sigchld_came_ignored(shown):
    with Server(shown.socket, "web", prefix=["env", "--ignore-signal=CHLD"]) as server:
        assert server.get(f"findings?pid={shown.pid_shown}")["findings"]


def test_changes_nothing(web, shown):
    maps = f"{web.root}v1/processes/{shown.pid_shown}/maps?name=x"
    assert [web.request(maps, method).status for method in ("POST", "DELETE")] == [405, 405]
    assert web.request(web.root + "v1/recordings").status == 404


def test_a_parameter_never_becomes_an_option_or_names_another_file(web, shown, scratch):
    def ask(path, **query):
        query["pid"] = shown.pid_shown
        return web.request(f"{web.root}{path}?{urllib.parse.urlencode(query)}")

    assert "nothing was sampled in --help" in ask("annotate", function="--help").text
    assert ask("export", format="folded", output=scratch / "written").status == 200
    assert not (scratch / "written").exists()
    assert ask("export", format="llvm", binary=shown.program).status == 200
    assert ask("export", format="llvm", binary=shutil.copy(shown.program, scratch)).status == 404


def test_from_a_process_to_a_line_of_source_by_keyboard(web, shown, browser):
    browser.open(f"{web.url}#window=all&view=processes")
    browser.type("/", "ONERROR")
    wait_for(lambda: browser.texts("#processes td a") == [HOSTILE_NAME], "the filter")
    browser.follow("#processes", HOSTILE_NAME)
    process = shown.get(f"/v1/processes/{shown.pid_shown}")
    assert tiles(browser)["Taken branches"] == spelt(browser, process["branches"]["total"])

    browser.follow("#functions", "call_one")
    assert browser.texts("#callers td a") == ["main"]
    assert "only_target" in browser.texts("#callees td a")
    assert set(browser.texts("#count td:first-child a")) == {"call_one"}
    browser.expect("[data-table=instructions] td", "100% only_target")

    browser.follow("#functions", "toss_coin")
    code = shown.get("/v1/code", pid=shown.pid_shown, function="toss_coin")
    (coin,) = [edge for edge in code["branches"] if edge["type"] == "COND"]
    reached = coin["count"] + coin["not_taken"]
    (line,) = [row for row in browser.rows("source") if "random >> 62" in row["showcase.c"]]
    assert line["Taken"] == f"{100 * coin['count'] / reached:.1f}% of {spelt(browser, reached)}"
    browser.follow("[data-table=source]", line["Line"])
    browser.expect("[data-table=instructions] tr.chosen", line["Taken"])

    browser.follow(".tabs", "Findings")
    findings = shown.get("/v1/findings", pid=shown.pid_shown)["findings"]
    assert findings and browser.texts("#findings li p:first-child") == [f["text"] for f in findings]
    browser.expect("#findings li", f"Where: toss_coin, {PROGRAMS}/showcase.c:{line['Line']}Next")
    browser.expect("#findings li", f"Cost: an estimated {findings[0]['cost_share']:.1%} of the")
    browser.expect("#findings pre", f"perfctl annotate --socket {shown.socket} --pid")
    assert browser.texts("main img") == []
    browser.resize(400, 800)
    assert browser.run("return document.documentElement.scrollWidth") <= 400


def test_estimates_of_misses_are_labelled_as_estimates(shown, browser, scratch):
    with rewriting(shown, scratch) as socket, Server(socket, "web") as web:
        browser.open(
            f"{web.url}#window=all&pid={shown.pid_shown}&function=toss_coin&module=showcase"
        )
        assert (
            tiles(browser)["Lost to misses"]
            == browser.rows("functions")[0]["Est. loss"]
            == "7.00ms"
        )
        cut_off = """return [...document.querySelectorAll(":is(#functions, #edges) .scroll")]
            .filter((box) => box.scrollWidth > box.clientWidth).length"""
        assert browser.run(cut_off) == 0
        for table in ("source", "instructions", "unpredictable"):
            assert ("25.0%", "3.00ms") in [
                (r["Est. miss"], r["Est. loss"]) for r in browser.rows(table)
            ]


def test_an_optimizers_profile_is_the_one_that_export_writes(web, shown, browser):
    browser.open(f"{web.url}#window=all&pid={shown.pid_shown}&view=download")
    browser.follow("#download", "bolt")
    path = wait_for(lambda: next(browser.downloads.glob("showcase-*.bolt.txt"), None), "the file")
    expected = shown.perfctl("export", shown.pid_shown, "-f", "bolt", "-o", "-").stdout
    wait_for(lambda: path.read_text() == expected, "the profile")


def test_a_download_holds_other_users_samples_only_by_choice(web, shown, browser):
    with running(*as_user(NOBODY), shown.program, "guest") as child:
        shown.wait_for_samples(child.pid, 20)
    browser.open(f"{web.url}#window=all&comm=guest&view=download")
    assert browser.texts("#binary option") == []
    browser.follow("#download", "folded")
    browser.expect("#downloaded.note", "nothing was written")

    browser.follow("#users", "All users")
    browser.expect("#binary", "showcase")
    browser.follow("#download", "folded")
    browser.expect("#downloaded", "Saved ")


def test_a_process_that_has_exited_says_so_and_every_part_follows_the_range(web, shown, browser):
    with running(shown.program, "brief") as child:
        shown.wait_for_samples(child.pid, 1)
        browser.open(f"{web.url}#window=2s&view=processes&comm=brief")
        browser.focus("#processes td a", "brief")

    # The row ages out under the focus, while another takes its place.
    with running(shown.program, "brief"):
        browser.expect("tr.gone", "No longer in this list")
        browser.type(Keys.ENTER)
    browser.settle()
    assert browser.setting("pid") == str(child.pid)
    end_ms = shown.get(f"/v1/processes/{child.pid}")["end_time_ms"]
    browser.expect(
        "#summary .note", time.strftime("It exited at %F %T.", time.localtime(end_ms // 1000))
    )

    assert tiles(browser)["Samples"] == "0" and browser.rows("functions") == []
    browser.follow(".tabs", "Branches")
    assert browser.rows("count") == []
    browser.follow(".tabs", "Findings")
    assert browser.texts("#findings li") == []
    browser.follow("#summary", "Show its whole life")
    browser.follow(".tabs", "Profile")
    browser.expect("#functions td", "toss_coin")


def test_sorting_while_paused_keeps_the_paused_data(web, shown, browser):
    with running(shown.program, "steady") as child:
        # The paused range ends within a step, so the program sits out the rest of that.
        shown.wait_for_function(child.pid, "toss_coin")
        child.send_signal(signal.SIGSTOP)
        time.sleep(1)
        n_samples = shown.wait_for_samples(child.pid, 1)["samples"]
        browser.open(f"{web.url}#window=1m&view=processes&pid={child.pid}")
        browser.expect("#processes td", "steady")
        browser.follow("header", "Pause")
        paused = browser.rows("processes")
        time.sleep(1.1)
        child.send_signal(signal.SIGCONT)
        shown.wait_for_samples(child.pid, n_samples + 50)
        browser.follow("#processes th", "Command")
        assert sorted(browser.rows("processes"), key=str) == sorted(paused, key=str)
        browser.follow("header", "Pause")
        wait_for(lambda: browser.rows("processes") != paused, "new data")


def test_groups_by_real_cgroups(web, shown, browser):
    id = os.urandom(32).hex()
    scope = f"docker-{id}.scope"
    enter = 'echo $$ >"$0/cgroup.procs"; exec "$1" boxed'
    with cgroup(scope) as path, running("sh", "-c", enter, path, shown.program) as child:
        shown.wait_for_samples(child.pid, 50)
    for by, name in [("cgroup", f"/{scope}"), ("unit", scope), ("container", id[:12])]:
        browser.open(f"{web.url}#window=all&view=processes&by={by}&processes.rows=1000")
        browser.follow("#processes td", name)
        wait_for(lambda: {row.get("PID") for row in browser.rows("processes")} == {str(child.pid)})


def test_shows_regions(web, shown, browser, build, spawn):
    pid = start_timed_program(shown, build, spawn)
    browser.open(f"{web.url}#pid={pid}")
    browser.expect("#regions td", "<b>step</b>")


def test_has_a_light_and_a_dark_theme(web, browser):
    def red():
        color = browser.run("return getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", color)[0])

    browser.open(f"{web.url}#comm=none")
    first = red()
    browser.follow("header", "Light / dark")
    assert min(first, red()) < 50 and max(first, red()) > 200
    browser.type(Keys.ENTER)


def test_has_only_its_callers_rights(shown, browser, scratch):
    copy = shutil.copy(BUILD / "perfctl", scratch)
    member = as_user(NOBODY, shown.socket.stat().st_gid)
    with Server(shown.socket, "web", prefix=member, program=copy) as server:
        for path in ("v1/branches?", "annotate?function=main&", "export?", "flame?"):
            assert (
                "is not yours" in server.request(f"{server.root}{path}pid={shown.pid_shown}").text
            )
        browser.open(f"{server.url}#window=all&pid={shown.pid_shown}")
        browser.expect("#flame", "Only a process's owner and root")
        assert browser.rows("functions") == []


def test_warns_when_the_data_is_old(shown, browser, scratch):
    link = scratch / "perfd.sock"
    with Daemon() as first:
        link.symlink_to(first.socket)
        with Server(link, "web") as server:
            browser.open(f"{server.url}#pid=999999999")
            browser.expect("#summary", "No process 999999999")
            first.process.terminate()
            first.process.wait()
            browser.expect("#alert", "perfd is not running")

            link.unlink()
            link.symlink_to(shown.socket)
            wait_for(lambda: browser.texts("#alert") == [""], "the new daemon")
            server.process.send_signal(signal.SIGSTOP)
            try:
                browser.expect("#alert", "does not answer")
                assert re.match(r"No fresh data since \d\d:\d\d:\d\d", browser.texts("#alert")[0])
            finally:
                server.process.send_signal(signal.SIGCONT)
    browser.expect("#alert", "perfctl web has stopped")
