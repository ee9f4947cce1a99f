"""Drives headless Chromium and Firefox, for the tests and the benchmark of the dashboard."""

import contextlib
import os
import shutil

import pytest
from harness import BUILD, wait_for
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

BROWSERS = ["chromium", "firefox"]

CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-dev-shm-usage""".split()

# Errors of scripts, which Firefox's driver has no log of.
NOTE_ERRORS = """window.errors = [];
    addEventListener("error", (event) => errors.push(event.message));
    addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
    addEventListener("securitypolicyviolation", (event) => errors.push(event.violatedDirective));"""


def start_chromium(downloads):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    return webdriver.Chrome(service=service, options=options)


def start_firefox(downloads):
    driver = shutil.which("geckodriver") or shutil.which("geckodriver", path=BUILD / "gecko/bin")
    if not (shutil.which("firefox-esr") and driver):
        pytest.skip("firefox-esr or geckodriver is missing; `make geckodriver` installs them")
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    service = webdriver.firefox.service.Service(
        driver, service_args=["--allow-system-access"], log_path=os.devnull
    )
    return webdriver.Firefox(service=service, options=options)


class Browser:
    def __init__(self, kind, downloads):
        self.kind, self.downloads = kind, downloads
        self.driver = (start_chromium if kind == "chromium" else start_firefox)(downloads)
        self.run = self.driver.execute_script

    def __enter__(self):
        self.resize(1280, 900)
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def resize(self, width, height):
        """Neither browser's window can be as narrow as a phone, so this sizes the page in it."""
        if self.kind == "chromium":
            metrics = dict(width=width, height=height, deviceScaleFactor=1, mobile=False)
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            return
        self.driver.set_window_size(width + 200, height + 200)
        with self.driver.context(self.driver.CONTEXT_CHROME):
            style = f"max-width: {width}px; max-height: {height}px"
            self.run("gBrowser.selectedBrowser.style.cssText = arguments[0]", style)
        wait_for(lambda: self.run("return innerWidth") == width, "the new size")

    def visit(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.run(NOTE_ERRORS)

    def open(self, url):
        """Visits the dashboard, and waits until it has all its replies."""
        self.visit(url)
        self.settle()

    def settle(self):
        script = "return document.querySelector('main').dataset.state"
        self.driver.execute_async_script("setTimeout(arguments[0])")
        wait_for(lambda: self.run(script) == "ready", "the page's replies")

    def errors(self):
        return self.run("return window.errors ?? []")

    def setting(self, name):
        return self.run(
            "return new URLSearchParams(location.hash.slice(1)).get(arguments[0])", name
        )

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def rows(self, table):
        """The rows of a table, each by its headings."""
        script = """const table = document.querySelector(`[data-table="${arguments[0]}"]`);
            return [...table?.rows ?? []]
                .map(row => [...row.cells].map(cell => cell.textContent))"""
        head, *body = self.run(script, table) or [[]]
        return [dict(zip(head, cells)) for cells in body]

    def expect(self, selector, text=""):
        with contextlib.suppress(AssertionError):
            return wait_for(lambda: any(text in t for t in self.texts(selector)), timeout=20)
        pytest.fail(f"no {text!r} in {selector}: {self.texts(selector)}; {self.errors()}")

    def focus(self, selector, text=None):
        script = """const found = [...document.querySelectorAll(arguments[0])]
            .find(e => arguments[1] === null || e.textContent === arguments[1]);
            found?.focus(); return !!found && document.activeElement === found"""
        wait_for(lambda: self.run(script, selector, text), f"{text!r} in {selector}", timeout=20)

    def focused(self):
        return self.run("return document.activeElement.textContent")

    def follow(self, selector, text):
        """Uses a link or a button by the keyboard, and waits for what it loads."""
        self.focus(f"{selector} :is(a, button)", text)
        self.type(Keys.ENTER)
        self.settle()

    def type(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def type_shifted(self, *keys):
        chain = webdriver.ActionChains(self.driver).key_down(Keys.SHIFT)
        chain.send_keys(*keys).key_up(Keys.SHIFT).perform()

    def point(self, selector, x, y=10):
        """A chain of actions, with the mouse at the part `x` of an element's width, `y` px down."""
        script = """const element = document.querySelector(arguments[0]);
            element.scrollIntoView({block: "nearest"}); return element.getBoundingClientRect()"""
        box = self.run(script, selector)
        chain = webdriver.ActionChains(self.driver, duration=0)
        chain.w3c_actions.pointer_action.move_to_location(box["x"] + x * box["width"], box["y"] + y)
        return chain

    def drag(self, selector, start, end):
        self.point(selector, start).click_and_hold().perform()
        self.point(selector, end).release().perform()
        self.settle()


@pytest.fixture(scope="module", params=BROWSERS)
def opened_browser(request, tmp_path_factory):
    with Browser(request.param, tmp_path_factory.mktemp("downloads")) as opened:
        yield opened


@pytest.fixture
def browser(opened_browser):
    """Each of the browsers in turn. No script may fail during the test."""
    yield opened_browser
    errors = opened_browser.errors()
    opened_browser.driver.get("about:blank")
    if opened_browser.run("return innerWidth") != 1280:
        opened_browser.resize(1280, 900)
    assert errors == []
