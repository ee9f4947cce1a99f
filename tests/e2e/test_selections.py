"""Every view takes a selection, and the views agree with each other."""

import time

import pytest
from harness import as_user


def all_samples(reply):
    return reply["samples"] + reply["kernel_samples"]


@pytest.fixture
def workers(daemon, start_puppet):
    """Three that have exited, the last of them another user's."""
    puppets = [start_puppet(), start_puppet(), start_puppet(*as_user(61001))]
    for puppet in puppets:
        puppet.run("native")
        puppet.exit()
    return [puppet.get("")["programs"][-1] for puppet in puppets]


def test_the_views_of_a_selection_agree(daemon, workers):
    first, second, third = workers
    for query, chosen in [
        ({"comm": "puppet"}, workers),
        ({"comm": "puppet", "window": "1m"}, workers),
        ({"pid": f"{first['pid']},{third['pid']}", "comm": "puppet"}, [first, third]),
        ({"uid": 0, "thread": "puppet", "since": 0}, [first, second]),
    ]:
        n_samples = sum(map(all_samples, chosen))
        n_taken = sum(process["branches"]["total"] for process in chosen)
        functions = daemon.get("/v1/functions", limit=10000, **query)["functions"]
        nodes = daemon.get("/v1/stacks", limit=100000, **query)["nodes"]
        edges = daemon.get("/v1/branches", limit=10000, **query)["branches"]

        assert all_samples(daemon.get("/v1/processes", **query)) == n_samples
        assert sum(map(all_samples, daemon.get("/v1/history", **query)["points"])) == n_samples
        assert sum(map(all_samples, functions)) == n_samples
        assert sum(node["samples"] for node in nodes) == n_samples
        assert sum(row["branches"]["total"] for row in functions) == n_taken
        assert sum(edge["count"] for edge in edges) == n_taken


def test_every_view_follows_the_window(daemon, workers):
    time.sleep(2.1)
    for view in ("functions", "branches", "calls", "findings"):
        assert daemon.get(f"/v1/processes/{workers[0]['pid']}/{view}", window="1s")[view] == []
    assert daemon.get("/v1/profiles", pid=workers[0]["pid"], window="1s")["profiles"] == []


@pytest.mark.parametrize(
    "query, cause",
    [
        ({"pid": "1,,2"}, "commas"),
        ({"since": 5, "until": 5}, "before"),
        ({"since": "yesterday"}, "whole number"),
        ({"window": "1m", "since": 0}, "not both"),
    ],
)
def test_a_wrong_selection_names_its_fault(shared_daemon, query, cause):
    status, reply = shared_daemon.request("GET", "/v1/functions", **query)
    assert status == 400 and cause in reply["error"]["message"]


@pytest.mark.parametrize(
    "step, seconds",
    [("90", 90), ("1d", 86400), ("1w", 604800), ("1h30m", 5400), (".5 Hours", 1800), ("2000ms", 2)],
)
def test_a_step_is_spelt_as_any_duration(shared_daemon, step, seconds):
    assert shared_daemon.get("/v1/history", window="1min", step=step)["step_ms"] == seconds * 1000


@pytest.mark.parametrize("key", ["step", "window"])
@pytest.mark.parametrize("text", ["", "1x", "0s", "-1s", "1e3", "1.2.3", "500ms", "9" * 400])
def test_a_refused_duration_names_the_units(shared_daemon, key, text):
    status, reply = shared_daemon.request("GET", "/v1/history", **{key: text})
    assert status == 400 and "ms, s, m, h, d, w" in reply["error"]["message"]
