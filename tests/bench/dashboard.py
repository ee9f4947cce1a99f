"""Times the dashboard in a browser, for bench_week.py."""

import statistics
import time

from measure import percentile, table

DAY_MS = 86400000
N_TIMES = 3

# These end once every reply has come, and a frame has been painted with them.
WAIT = """const done = arguments[arguments.length - 1];
    const wait = (start) => {
        if (document.querySelector("main")?.dataset.state !== "ready") setTimeout(wait, 2, start);
        else requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
    };"""
FIRST_VIEW = WAIT + "wait(0)"
CHANGE = (
    WAIT
    + """const start = performance.now();
    addEventListener("hashchange", () => wait(start), {once: true});
    location.hash = arguments[0];"""
)

# The time from each of these actions until the frame that shows it has been painted.
FRAMES = """const [kind, done] = arguments;
    const viewport = document.querySelector(".flame-viewport");
    const press = (key) => viewport.dispatchEvent(new KeyboardEvent("keydown", {key}));
    import("./profile.js").then(async ({graph}) => {
        const actions = {
            zoom: (i) => (i % 10 ? ["ArrowDown", "Enter"] : ["Escape"]).forEach(press),
            move: (i) => press(i ? (i < 12 ? "ArrowDown" : "ArrowRight") : "Escape"),
            search: (i) => graph.search(`f${i}`),
        };
        const times = [];
        for (let i = 0; i < 60; i++) {
            await new Promise(requestAnimationFrame);
            const start = performance.now();
            actions[kind](i);
            await new Promise(requestAnimationFrame);
            times.push(performance.now() - start);
        }
        done(times);
    });"""


def row(name, times_ms):
    return [name, f"{statistics.median(times_ms):.0f}", f"{max(times_ms):.0f}"]


def time_views(browser, url):
    run = browser.driver.execute_async_script
    now_ms = int(time.time() * 1000)

    def first_view(place):
        browser.visit(f"{url}#{place}")
        return run(FIRST_VIEW)

    def change(place):
        browser.open(f"{url}#window=10s&comm=none")
        return run(CHANGE, place)

    rows = [
        row(f"first view, {name}", [first_view(place) for _ in range(N_TIMES)])
        for name, place in [("as it opens", ""), ("of the week", "window=all")]
    ]
    for name, place in [
        ("the last hour", "window=1h"),
        ("the last day", "window=1d"),
        ("the week", "window=7d"),
        (
            "an hour, three days ago",
            f"since={now_ms - 3 * DAY_MS}&until={now_ms - 3 * DAY_MS + 3600000}",
        ),
        ("one program's week", "window=7d&comm=web"),
        ("one user's week", "window=7d&uid=1001"),
        ("the week's processes", "window=7d&view=processes"),
        ("the week's branches", "window=7d&view=branches"),
        ("a day against the one before", "window=1d&compare=on"),
    ]:
        rows.append(row(name, [change(place) for _ in range(N_TIMES)]))
    table(["selection", "median ms", "worst ms"], rows)


def time_graph(browser, server):
    reply = server.get("v1/stacks?since=0&limit=1000000&compact=true")
    n_stacks = sum(count > 0 for count in reply["columns"]["samples"])
    browser.open(f"{server.url}#window=all&frames=all")
    browser.follow("header", "Pause")
    rows = []
    for kind in ("zoom", "move", "search"):
        times = browser.driver.execute_async_script(FRAMES, kind)
        rows.append([kind, *(f"{percentile(times, share):.0f}" for share in (0.5, 0.95))])
    table([f"{n_stacks} stacks, {reply['matched']} frames", "median ms", "p95 ms"], rows)
