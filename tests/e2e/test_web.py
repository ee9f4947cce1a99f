"""`perfctl web`: its guards, and the page in headless Chromium against a live daemon."""

import os
import re
import shutil

import pytest
from harness import BUILD, Daemon, as_user, wait_for
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from viewing import HOSTILE_NAME, NOBODY, Server, sampled_showcase, start_timed_program

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root")

CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-dev-shm-usage
    --window-size=1280,900""".split()


class Browser(webdriver.Chrome):
    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.execute_script(script, selector)

    def expect(self, selector, text=""):
        wait_for(lambda: any(text in t for t in self.texts(selector)), f"{text!r} in {selector}")

    def follow(self, selector, text):
        """Opens a link by the keyboard."""
        script = """const link = [...document.querySelectorAll(arguments[0])]
            .find(a => a.textContent === arguments[1]); link?.focus(); return !!link"""
        wait_for(lambda: self.execute_script(script, f"{selector} a", text), f"link {text}")
        self.type(Keys.ENTER)

    def type(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()

    def visit(self, url):
        self.get("about:blank")
        self.get_log("browser")
        self.get(url)


@pytest.fixture(scope="module")
def shown():
    with sampled_showcase(HOSTILE_NAME) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def web(shown):
    with Server(shown.socket, "web") as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    with Browser(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def test_needs_the_token_and_a_local_host(web, shown):
    assert re.fullmatch("/[0-9a-f]{32}/", web.root)
    assert web.request(web.root + "v1/status").status == 200
    assert web.request(web.root, Host="localhost:8000").status == 200
    for path in ("/", "/v1/status", f"/{'0' * 32}/v1/status", web.root[:-2] + "/v1/status"):
        assert web.request(path).status == 403
    assert web.request(web.root, Host="localhost.example.org").status == 403
    with Server(shown.socket, "web") as other:
        assert other.root != web.root


def test_changes_nothing(web, shown):
    maps = f"{web.root}v1/processes/{shown.pid_shown}/maps?name=x"
    assert [web.request(maps, method).status for method in ("POST", "DELETE")] == [405, 405]
    assert web.request(web.root + "v1/recordings").status == 404


def test_overview_filters_sorts_and_groups(web, browser):
    browser.visit(web.url)
    browser.expect("#processes a", HOSTILE_NAME)
    browser.expect("#mix .legend", "Indirect")
    browser.expect("#mix .chart rect.call")

    browser.follow("#processes th", "PID")
    browser.expect("th[aria-sort]", "PID")
    pids = [int(pid) for pid in browser.texts("#processes td:nth-child(2)")]
    assert pids == sorted(pids)

    browser.follow("#processes nav", "Command")
    browser.type("/", "ONERROR")
    wait_for(lambda: set(browser.texts("#processes td a")) == {HOSTILE_NAME}, "the filter")
    browser.follow("#processes td", HOSTILE_NAME)
    browser.expect("h1", f"comm {HOSTILE_NAME}")
    browser.type("/", Keys.END, "?")
    browser.expect("#processes", "Nothing matches")
    assert browser.get_log("browser") == []


def test_process_page_by_keyboard_with_names_as_text(web, shown, browser):
    browser.visit(f"{web.url}#filter={shown.pid_shown}")
    browser.follow("#processes", HOSTILE_NAME)
    browser.expect("h1", HOSTILE_NAME)
    browser.expect("#findings li", "toss_coin")
    browser.expect("#unpredictable td", "toss_coin")
    browser.expect("#unpredictable", "An estimate")

    browser.follow("#functions", "call_one")
    browser.expect("#calls .focus", "call_one")
    assert browser.texts("#calls .callers .name") == ["main"]
    assert browser.texts("#calls .callees .name") == ["only_target"]
    assert set(browser.texts("#count td:first-child .name")) == {"call_one"}
    assert browser.switch_to.active_element.text == "call_one"
    browser.back()
    browser.expect("#calls .focus", "main")

    assert browser.texts("main img") == []
    assert browser.get_log("browser") == []


def test_shows_regions(web, shown, browser, build, spawn):
    pid = start_timed_program(shown, build, spawn)
    browser.visit(f"{web.url}#pid={pid}")
    browser.expect("#regions td", "<b>step</b>")


def test_has_a_light_and_a_dark_theme(web, browser):
    def red():
        color = browser.execute_script("return getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", color)[0])

    browser.visit(web.url)
    first = red()
    browser.find_element("id", "theme").send_keys(Keys.ENTER)
    assert min(first, red()) < 50 and max(first, red()) > 200


def test_has_only_its_callers_rights(shown, browser, scratch):
    copy = shutil.copy(BUILD / "perfctl", scratch)
    member = as_user(NOBODY, shown.socket.stat().st_gid)
    with Server(shown.socket, "web", prefix=member, program=copy) as server:
        assert server.request(f"{server.root}v1/processes/{shown.pid_shown}/branches").status == 403
        browser.visit(f"{server.url}#pid={shown.pid_shown}")
        browser.expect("#functions", "Only the process's owner")
        browser.expect("#calls", "Only the process's owner")


def test_says_when_there_is_no_process_or_no_daemon(shown, browser, scratch):
    link = scratch / "perfd.sock"
    with Daemon() as first:
        link.symlink_to(first.socket)
        with Server(link, "web") as server:
            browser.visit(f"{server.url}#pid={2**31 - 1}")
            browser.expect(".empty", str(2**31 - 1))
            first.process.terminate()
            first.process.wait()
            browser.expect("#alert", "perfd is not running")

            link.unlink()
            link.symlink_to(shown.socket)
            browser.follow("h1", "Processes")
            browser.expect("#processes a", HOSTILE_NAME)
            assert browser.texts("#alert") == [""]
    browser.expect("#alert", "perfctl web has stopped")
