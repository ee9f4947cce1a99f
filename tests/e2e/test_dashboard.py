"""The dashboard and the flame graph's page in real browsers, on recordings with known counts."""

import gzip
import json
import re
import time

import made
import pytest
from harness import wait_for
from made import START_MS, samples
from selenium.webdriver.common.keys import Keys
from viewing import HOSTILE_NAME, Server, perfctl

pytest_plugins = ["browsing"]

MARKUP = "</script><img src=x onerror=alert(1)>"
TEMPLATE = (
    "void std::__introsort_loop<{0}*, long, std::less<{0}> >({0}*, {0}*, long, std::less<{0}>)"
)
LONG_NAME = "JS:*renderTheWholeInvoiceOfACustomer /srv/shop/node_modules/billing/invoice.js:120:33"
CONTAINER = "/docker/" + "ab" * 32

# Each program's pid, user and cgroup.
SERVER = dict(pid=100, uid=0, comm="server", cgroup="/shop")
BACKUP = dict(pid=200, uid=65534, comm="backup", cgroup=CONTAINER)


def two_minutes():
    for second in range(120):
        yield samples("main;serve;parse;libc`malloc", 40, second, **SERVER)
        yield samples("main;serve;parse", 20, second, **SERVER)
        yield samples("main;serve;reply;libc`write", 30, second, thread="writer", **SERVER)
        yield samples("main;pack", 10, second, **BACKUP)
        if 60 <= second < 90:
            yield samples("main;serve;spike", 50, second, **SERVER)
    for number in range(12):
        yield samples(f"main;caller{number};{LONG_NAME}", 100 - number, **SERVER)
    for name in (TEMPLATE.format("Order"), TEMPLATE.format("Customer"), MARKUP):
        yield samples(f"main;{name}", 50, **SERVER)
    yield samples("main;older", 30, 1, pid=300, run=1000, comm="cron", cgroup="/shop/jobs")
    yield samples("main;newer", 20, 100, pid=300, run=100000, comm="cron", cgroup="/shop/jobs")
    yield samples("main", 5, pid=400, comm=HOSTILE_NAME, branches=31076)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return made.write(tmp_path_factory.mktemp("made") / "shop.perfd", two_minutes())


@pytest.fixture(scope="module")
def web(recording):
    with Server("/nonexistent", "web", "--from", recording) as server:
        yield server


def tile(browser, label):
    return dict(zip(browser.texts(".tile > span"), browser.texts(".tile strong")))[label]


def column(browser, table, title):
    return [row[title] for row in browser.rows(table)]


def readout(browser):
    return " ".join(browser.texts(".flame-readout p"))


def test_figures_are_the_apis_and_are_spelt_as_perfctl_spells_them(browser, web, recording):
    browser.open(web.url + "#comm=server")
    reply = web.get("v1/functions?comm=server&limit=25")
    assert tile(browser, "Samples") == str(reply["samples"])
    assert [(row["Self"], row["Total"]) for row in browser.rows("functions")] == [
        tuple(
            re.sub("100.0", "100", f"{100 * row[key] / reply['samples']:.1f}%")
            for key in ("samples", "total_samples")
        )
        for row in reply["functions"]
    ]
    printed = perfctl("query", "--from", recording, 100, "--since", "@0")
    assert f"CPU       {tile(browser, 'CPU time')} in " in printed.stdout
    assert f"this covers {browser.texts('#covered')[0]}\n" in printed.stderr


def test_numbers_and_times_round_as_in_c(browser, web):
    browser.open(web.url)
    script = """const [done] = arguments; import("./format.js").then((f) => done([
        ...[99999, 999499, 999500].map(f.count),
        ...[12, 9.996e6, 1.125e9, 3599.9e9, 9e13].map(f.duration),
        f.percent(9999, 10000), f.percent(49, 400), f.percent(3, 800),
        f.percent(0, 0), f.count(null)]))"""
    expected = "99999 999k 1.00M 12ns 10.0ms 1.12s 59m59s 1d01h 100% 12.2% 0.4% - -"
    assert browser.driver.execute_async_script(script) == expected.split()


def test_one_selection_governs_every_part_and_lives_in_the_address(browser, web):
    browser.open(web.url)
    assert browser.texts("#selection .legend a")[:2] == ["server", "backup"]
    browser.follow("#selection .legend", "backup")
    browser.driver.refresh()
    browser.settle()
    assert (tile(browser, "Samples"), column(browser, "functions", "Self")) == (
        "1200",
        ["100%", "0.0%"],
    )
    browser.follow(".tabs", "Processes")
    assert column(browser, "processes", "Container") == ["ab" * 6]

    for kind, value, n_samples in [
        ("User", "nobody", "1200"),
        ("Thread", "writer", "3600"),
        ("Container", "abab", "1200"),
    ]:
        browser.focus(".chip")
        browser.type(Keys.ENTER)
        browser.follow("#selection", "Filter…")
        browser.type(kind, Keys.TAB, value, Keys.ENTER)
        browser.expect(".chip", kind)
        browser.settle()
        assert tile(browser, "Samples") == n_samples


def test_dragging_over_the_timeline_sets_the_range(browser, web):
    browser.open(web.url + "#comm=server")
    browser.drag("#timeline .plot", 0.75, 0.5)
    assert [browser.setting(end) for end in ("since", "until")] == [
        str(START_MS + 60000),
        str(START_MS + 90000),
    ]
    assert (tile(browser, "Samples"), column(browser, "functions", "Function")[0]) == (
        "4200",
        "spike server",
    )

    browser.focus("#overview .plot")
    browser.type(Keys.HOME, Keys.RIGHT)
    browser.type_shifted(Keys.RIGHT, Keys.RIGHT)
    browser.type(Keys.ENTER)
    browser.settle()
    assert tile(browser, "Samples") == str(4 * 90)
    browser.point("#timeline .plot", 0.4).perform()
    browser.expect("#timeline .readout", ": server 90.0%")


def test_a_range_can_be_typed(browser, web):
    browser.open(web.url + "#comm=backup")
    browser.follow("#selection", "From, to…")
    local = time.strftime("%FT%T", time.localtime(START_MS // 1000 + 110))
    browser.run("document.querySelector('#times [name=since]').value = arguments[0]", local)
    browser.follow("#times", "Show")
    wait_for(lambda: tile(browser, "Samples") == "100", "the last ten seconds")


def test_the_flame_graph_zooms_and_searches(browser, web):
    browser.open(web.url + f"#comm=server&since={START_MS + 1000}&until={START_MS + 11000}")
    browser.point(".flame canvas", 0.9, 70).click().perform()
    assert readout(browser).startswith("reply server · 33.3% in all (300 samples, about 3.00s)")
    browser.point(".flame canvas", 0.1, 90).perform()
    assert readout(browser).startswith("write libc")

    browser.type(Keys.ESCAPE, Keys.DOWN, Keys.DOWN, Keys.DOWN)
    assert "66.7% in all" in readout(browser) and "22.2% itself" in readout(browser)
    browser.type(Keys.RIGHT)
    assert readout(browser).startswith("reply")

    browser.type("/", "LIBC")
    browser.expect(".flame .legend", "Marked: 77.8%")
    wait_for(lambda: column(browser, "functions", "Function") == ["malloc libc", "write libc"])
    browser.type(Keys.ENTER)
    browser.follow(".flame-readout", "Callers, source and branches")
    assert column(browser, "callers", "Function") == ["reply server"]


def test_all_callers_can_be_reached(browser, web):
    browser.open(web.url + "#comm=server&names=whole")
    browser.follow("#functions", LONG_NAME)
    assert column(browser, "callers", "Samples") == [str(100 - number) for number in range(12)]
    browser.follow("#flame", "Its callers")
    browser.focus(".flame-viewport")
    browser.type(Keys.DOWN, Keys.DOWN, Keys.DOWN)
    assert readout(browser).startswith("caller0")
    browser.follow("#callers", "caller11")
    assert column(browser, "callees", "Function") == [f"{LONG_NAME} server"]


@pytest.mark.parametrize("width", [400, 1280])
def test_names_are_whole_and_apart_and_the_page_fits(browser, web, width):
    cut = """return [...document.querySelectorAll(".name")].filter((name) => {
        const [own, box] = [name, name.closest("td, section")]
            .map((e) => e.getBoundingClientRect());
        return own.right > box.right + 1 }).map((name) => name.textContent)"""
    browser.resize(width, 800)
    browser.open(web.url + "#comm=server")
    names = browser.texts("#functions td a")
    assert {LONG_NAME, TEMPLATE.format("Order"), TEMPLATE.format("Customer"), MARKUP} <= set(names)
    browser.follow("#functions", TEMPLATE.format("Order"))
    assert browser.texts("#details-title") == [TEMPLATE.format("Order")]

    for place in [
        "view=processes",
        "view=download",
        f"compare=on&since={START_MS + 60000}",
        "view=branches",
    ]:
        assert browser.run(cut) == [] and browser.texts("main img") == []
        assert browser.run("return document.documentElement.scrollWidth") <= width
        browser.open(f"{web.url}#{place}")


def test_details_come_into_view_and_going_back_restores_the_place(browser, web):
    browser.resize(400, 700)
    browser.open(web.url)
    browser.focus("#functions td a", "pack")
    scroll = browser.run("return scrollY")
    browser.type(Keys.ENTER)
    browser.settle()
    top = browser.run("return document.querySelector('#details-title').getBoundingClientRect().top")
    assert 0 <= top < 100 and browser.run("return document.activeElement.id") == "details-title"

    browser.driver.back()
    browser.settle()
    assert scroll > 0 and browser.run("return scrollY") == pytest.approx(scroll, abs=1)
    assert (browser.focused(), browser.texts("#details")) == ("pack", [])


def test_every_control_is_reached_by_tab(browser, web):
    browser.open(f"{web.url}#comm=backup&function=pack&module=backup&since={START_MS + 5000}")
    controls = """return [...document.querySelectorAll("a, button, input, [role=application]")]
        .filter((e) => e.offsetParent && !e.disabled)"""
    browser.focus(".brand")
    browser.run(
        "window.seen = new Set([document.activeElement]);"
        "addEventListener('focusin', (e) => seen.add(e.target))"
    )
    browser.type(Keys.TAB * (len(browser.run(controls)) + 3))
    assert browser.run(controls + ".filter((e) => !seen.has(e)).map((e) => e.outerHTML)") == []


def test_a_heading_sorts_and_then_reverses(browser, web):
    browser.open(web.url + "#view=processes")
    browser.follow("#processes th", "PID")
    assert column(browser, "processes", "PID") == ["100", "200", "300", "300", "400"]
    browser.type(Keys.ENTER)
    browser.settle()
    assert column(browser, "processes", "PID") == ["400", "300", "300", "200", "100"]
    assert browser.texts("th[aria-sort=descending]") == ["PID"]


def test_filtering_and_grouping_only_ever_narrow(browser, web):
    browser.open(web.url + "#view=processes&filter=cron")
    browser.follow("#processes nav", "User")
    browser.expect("#processes td", "root (uid 0)")
    assert [(row["Processes"], row["Samples"]) for row in browser.rows("processes")] == [
        ("2", "50")
    ]

    browser.open(web.url + "#view=processes&by=cgroup")
    browser.follow("#processes td", "/shop")
    browser.follow("#processes nav", "User")
    browser.follow("#processes td", "root (uid 0)")
    assert column(browser, "processes", "Command") == ["server"]


def test_the_older_of_two_rows_with_one_pid_opens_as_itself(browser, web):
    browser.open(web.url + "#pid=300")
    browser.follow("#summary", "Choose one")
    browser.follow("#processes td", "cron")
    assert (tile(browser, "Samples"), column(browser, "functions", "Function")[0]) == (
        "30",
        "older cron",
    )


def test_the_daemon_filters_over_ten_thousand_processes(browser, scratch):
    lines = [samples("main", 2, pid=pid, comm="aaa") for pid in range(1, 12000)]
    lines.append(samples("main", 1, pid=12000, comm="zzz"))
    with Server("/nonexistent", "web", "--from", made.write(scratch / "many", lines)) as web:
        browser.open(web.url + "#view=processes")
        browser.type("/", "ZZ")
        wait_for(lambda: column(browser, "processes", "PID") == ["12000"], "the filter")
        browser.follow("#processes th", "Command")
        assert column(browser, "processes", "PID") == ["12000"]
        sizes = "return performance.getEntriesByType('resource').map((r) => r.encodedBodySize)"
        assert max(browser.run(sizes)) < 50000


def test_says_what_was_given_up_at_a_cap(browser, web):
    browser.open(web.url + "#pid=400&view=branches")
    assert tile(browser, "Taken branches") == "31076"
    browser.expect("#count .note", "31076 of the selection's 31076 taken branches are not listed")
    browser.expect("#count .note", "larger limits")
    assert browser.texts("#count .empty") == []


def test_a_bad_address_has_a_way_out(browser, web):
    browser.open(
        web.url + "#window=bogus&by=nonsense&functions.sort=x&functions.rows=-1&comm=backup"
    )
    assert tile(browser, "Samples") == "1200" and len(browser.rows("functions")) == 2
    browser.follow("#alert", "Remove it")
    assert (browser.setting("window"), browser.texts("#alert")) == (None, [""])

    browser.open(web.url + "#since=9&until=3")
    browser.follow("#functions", "Start over")
    browser.expect("#functions td", "malloc")
    browser.open(web.url + "#comm=none")
    assert "- " not in "".join(browser.texts(".tile small"))


def test_two_ranges_are_compared_in_a_graph_and_a_table(browser, web):
    ranges = f"since={START_MS + 60000}&until={START_MS + 90000}"
    browser.open(f"{web.url}#comm=server&{ranges}")
    browser.follow("#selection", "Compare")
    first = web.get(
        f"v1/diff?comm=server&{ranges}&base_since={START_MS + 30000}&base_until={START_MS + 60000}"
    )["functions"][0]
    row = browser.rows("changes")[0]
    assert (row["Function"], row["Before"], row["After"]) == (
        "spike server",
        "0.0%",
        f"{first['share']:.1%}",
    )
    assert row["Change"] == "+35.7*" and browser.rows("call-changes")[0]["Callee"] == "spike"

    browser.type("/", "spike")
    browser.expect(".flame .legend", "Marked")
    browser.type(Keys.ENTER)
    assert "0.0% before, 35.7% after: +35.7 points" in readout(browser)

    browser.drag("#base-overview .plot", 0.55, 0.7)
    browser.expect("#verdict", "No share has changed")
    browser.follow("#base", "Others…")
    browser.type(Keys.TAB, "backup", Keys.ENTER)
    browser.expect("#verdict", ": 180 samples")


def count_pixels(browser, test):
    """How many pixels of the flame graph pass a test of `r`, `g` and `b`."""
    return browser.run(
        f"""const canvas = document.querySelector("canvas");
        const {{data}} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        let n = 0;
        for (let i = 0; i < data.length; i += 4) {{
            const [r, g, b] = data.subarray(i, i + 3);
            n += data[i + 3] && {test};
        }}
        return n"""
    )


def test_two_files_are_compared_in_the_dashboard_and_in_one_page(browser, scratch):
    before = made.write(scratch / "a", [samples("main;old", 2000), samples("main;same", 8000)])
    after = made.write(scratch / "b", [samples("main;new", 2000), samples("main;same", 8000)])
    perfctl("diff", before, after, "-o", scratch / "diff.html", check=True)
    with Server("/nonexistent", "web", "--from", after, "--base-from", before) as web:
        for url in (web.url, f"file://{scratch}/diff.html"):
            browser.visit(url)
            browser.expect(".flame .legend", "Within the noise")
            wait_for(lambda: count_pixels(browser, "r > b + 60") > 500, "a red frame")
            assert count_pixels(browser, "b > r + 60") > 500


def test_the_flame_page_needs_nothing_else_and_has_both_themes(browser, recording, scratch):
    perfctl(
        "flame", "--from", recording, "--comm", "server", "-o", scratch / "flame.html", check=True
    )
    browser.visit(f"file://{scratch}/flame.html")
    browser.type("/", "onerror", Keys.ENTER)
    assert readout(browser).startswith(MARKUP) and browser.texts("img") == []
    assert browser.run("return performance.getEntriesByType('resource').length") == 0

    def is_dark():
        return count_pixels(browser, "r + g + b < 384") > count_pixels(browser, "r + g + b > 384")

    wait_for(lambda: count_pixels(browser, "true") > 10000, "the graph")
    was_dark = is_dark()
    browser.focus("button", "Light / dark")
    browser.type(Keys.ENTER)
    wait_for(lambda: is_dark() != was_dark, "the other theme")
    browser.type(Keys.ENTER)


def test_a_large_tree_comes_whole_once_it_is_searched(browser, scratch):
    lines = [samples(f"main;a{n % 30};b{n % 1000};c{n}", 2) for n in range(30000)]
    lines.append(samples("main;a0;b0;needle", 1))
    with Server("/nonexistent", "web", "--from", made.write(scratch / "wide", lines)) as web:
        browser.open(web.url)
        browser.expect("#flame", "The heaviest 20000 of 33032 frames")
        browser.type("/", "needle")
        wait_for(lambda: "The heaviest" not in browser.texts("#flame")[0], "all frames")
        browser.type(Keys.ENTER)
        assert readout(browser).startswith("needle")


def test_one_of_a_thing_is_singular(browser, web):
    browser.open(web.url)
    script = """import('./format.js').then(({counted}) =>
        arguments[0]([0, 1, 2].map((n) => counted(n, 'sample'))))"""
    assert browser.driver.execute_async_script(script) == ["0 samples", "1 sample", "2 samples"]


def test_the_selection_is_downloaded(browser, web):
    def download(format):
        browser.follow("#download", format)
        browser.expect("#downloaded", "Saved ")
        path = browser.downloads / re.search(r"Saved (\S+)\.", browser.texts("#downloaded")[0])[1]
        wait_for(lambda: path.exists() and path.stat().st_size, "the file")
        return path

    browser.open(f"{web.url}#view=download&comm=backup&since={START_MS + 110000}")
    assert download("folded").read_text().endswith("main;pack 100\n")
    assert b"pack" in gzip.decompress(download("pprof").read_bytes())
    assert '"name":"pack"' in download("flame").read_text()
    assert (
        json.loads(perfctl("query", "--from", download("perfd"), "--json").stdout)["samples"] == 100
    )

    browser.follow("#download", "bolt")
    browser.expect("#downloaded.note", "Cannot read backup")


def test_a_hardware_recording_shows_mispredictions(browser, test_data):
    with Server(
        "/nonexistent", "web", "--from", test_data / "recordings/skl-small-4.14.data"
    ) as web:
        browser.open(web.url + "#view=branches")
        reply = web.get("v1/branches?sort=unpredictable&limit=15")
        assert (
            tile(browser, "Mispredicted")
            == f"{reply['total']['mispredicted'] / reply['total']['total']:.1%}"
        )
        assert [(row["Count"], row["Missed"]) for row in browser.rows("unpredictable")] == [
            (
                str(edge["count"]),
                f"{edge['mispredicted'] / edge['count']:.1%}".replace("100.0", "100"),
            )
            for edge in reply["branches"]
        ]
        browser.follow(".tabs", "Processes")
        assert "Missed" in browser.rows("processes")[0]
