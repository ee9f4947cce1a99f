"""`perfctl proxy`, /metrics, and the example dashboard's queries in a real Prometheus."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
import tomllib
import urllib.parse

import pytest
import yaml
from harness import BUILD, ROOT, Daemon, compile_program, wait_for
from viewing import Server, cgroup, http_request, running, sampled_showcase

EXAMPLES = ROOT / "docs/examples"
AWKWARD_NAME = 'a"b\\c\nd'
TOKEN = "5f0c1e7ab2d94c6e8a3b7d10f4e29c55"
PROXY = ("proxy", "--listen", "127.0.0.1:0")

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root")


def tool(name):
    path = shutil.which(name) or shutil.which(name, path=BUILD / "prometheus")
    return path or pytest.skip(f"{name} is neither installed nor unpacked by `make test`")


@pytest.fixture(scope="module")
def shown():
    with sampled_showcase(AWKWARD_NAME) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def proxy(shown):
    with Server(shown.socket, *PROXY, "--allow-host", "web1.example.org") as server:
        yield server


def test_proxy_run_by_root_gives_nothing_of_an_owners(shown, proxy):
    path = f"v1/processes/{shown.pid_shown}"
    assert shown.get(f"/{path}")["exe"] == str(shown.program)
    for process in [proxy.get(path), *proxy.get("v1/processes?window=1m")["processes"]]:
        assert (process["exe"], process["owner"]) == (None, False)
    assert str(shown.program) not in proxy.request(f"/{path}").text
    assert proxy.get(f"{path}/history")["points"]

    hidden = (
        "functions stacks branches calls code findings maps regions history/../branches".split()
    )
    for route in [f"{path}/{name}" for name in hidden] + [f"{path}%2Fbranches", "v1/profiles"]:
        assert proxy.request(f"/{route}").status == 404


def test_proxy_serves_only_get_and_known_hosts(proxy):
    assert proxy.request("/v1/status", "POST").status == 405
    assert proxy.request("/metrics", Host="web1.example.org:9799").status == 200
    assert proxy.request("/metrics", Host="web2.example.org:9799").status == 403


def test_proxy_passes_parameters_and_errors_on(proxy):
    query = urllib.parse.urlencode({"by": "comm", "comm": AWKWARD_NAME})
    assert [group["name"] for group in proxy.get(f"v1/groups?{query}")["groups"]] == [AWKWARD_NAME]
    assert proxy.request("/v1/processes?colour=red").status == 400
    assert proxy.request("/v1/processes?comm=a%00b").status == 400


def test_proxy_serves_no_profiles_unless_asked_to(proxy):
    for path in ("/debug/pprof/profile?seconds=1", "/v1/diff?base_since=0", "/v1/export"):
        assert proxy.request(path, Authorization=f"Bearer {TOKEN}").status == 404


@pytest.mark.parametrize("content", [f"{TOKEN}\n", f"\ufeff {TOKEN}\r\n\r\n"])
def test_profiles_need_the_token(shown, scratch, content):
    (scratch / "token").write_bytes(content.encode())
    with Server(shown.socket, *PROXY, "--pprof-token-file", scratch / "token") as server:

        def status(**headers):
            return server.request("/debug/pprof/profile?window=1s", **headers).status

        assert status(Authorization=f"Bearer {TOKEN}") == 200
        for header in (
            "",
            "Bearer",
            f"Bearer {TOKEN[:-1]}",
            f"Bearer {TOKEN}0",
            "Basic eDp5",
            TOKEN,
        ):
            assert status(Authorization=header) == 401
        assert server.request("/v1/functions", Authorization=f"Bearer {TOKEN}").status == 404


@pytest.mark.parametrize("content", ["", "short\n", f"{TOKEN}\n{TOKEN}\n", "x" * 2000])
def test_a_weak_or_unclear_token_is_refused(shown, scratch, content):
    (scratch / "token").write_text(content)
    result = shown.perfctl(*PROXY, "--pprof-token-file", scratch / "token", check=False, timeout=9)
    assert result.returncode == 1 and "must hold one word" in result.stderr


def test_go_tool_pprof_scrapes_the_seconds_to_come_with_their_labels(shown, scratch):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    (scratch / "token").write_text(TOKEN)
    container = os.urandom(32).hex()
    enter = 'echo $$ >"$0/cgroup.procs"; exec "$1" boxed'
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(
            Server(shown.socket, *PROXY, "--pprof-token-file", scratch / "token")
        )
        with running(shown.program, "earlier") as child:
            shown.wait_for_samples(child.pid, 20)
        path = stack.enter_context(cgroup(f"docker-{container}.scope"))
        stack.enter_context(running("sh", "-c", enter, path, shown.program))
        time.sleep(1.1)

        url = f"http://scraper:{TOKEN}@{server.address}/debug/pprof/profile?seconds=2"
        env = {**os.environ, "PPROF_TMPDIR": str(scratch), "no_proxy": "127.0.0.1"}
        command = ["go", "tool", "pprof", "-raw", "-symbolize=none", url]
        raw = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    assert re.search(r"^Duration: 2s$", raw, re.M) and "toss_coin" in raw
    labels = next(line for line in raw.splitlines() if "program:[boxed]" in line)
    assert (
        f"container:[{container[:12]}]" in labels and f"unit:[docker-{container}.scope]" in labels
    )
    assert "program:[earlier]" not in raw


def test_proxy_reports_a_missing_daemon(scratch):
    with Server(scratch / "none", *PROXY) as server:
        response = server.request("/metrics")
    assert (response.status, json.loads(response.text)["error"]["code"]) == (502, "unavailable")


def test_promtool_accepts_the_metrics_and_the_examples(proxy):
    metrics = proxy.request("/metrics").text
    assert 'perfd_program_samples_total{comm="a\\"b' in metrics
    subprocess.run([tool("promtool"), "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run([tool("promtool"), "check", "config", EXAMPLES / "prometheus.yml"], check=True)
    assert tomllib.loads((EXAMPLES / "telegraf.conf").read_text())["inputs"]["prometheus"]
    assert yaml.safe_load((EXAMPLES / "parca.yaml").read_text())["scrape_configs"]


def test_every_metric_is_documented(proxy):
    manual = (ROOT / "docs/dashboards.md").read_text()
    lines = proxy.request("/metrics").text.splitlines()
    names = [line.split()[2] for line in lines if line.startswith("# TYPE")]
    assert names and [name for name in names if f"`{name}`" not in manual] == []


class Prometheus:
    """Scrapes three daemons through a proxy each, with the example configuration."""

    def __init__(self, stack, folder, daemons):
        targets = [stack.enter_context(Server(d.socket, *PROXY)).address for d in daemons]
        config = yaml.safe_load((EXAMPLES / "prometheus.yml").read_text())
        config["scrape_configs"][0].update(scrape_interval="1s")
        config["scrape_configs"][0]["static_configs"][0]["targets"] = targets
        (folder / "prometheus.yml").write_text(yaml.dump(config))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
        stack.enter_context(
            running(tool("prometheus"), *flags, f"--web.listen-address={self.address}")
        )
        wait_for(self.is_ready, "Prometheus")

    def is_ready(self):
        with contextlib.suppress(OSError):
            return http_request(self.address, "/-/ready").status == 200

    def query(self, expression, at=None):
        """Fills in Grafana's variables. Returns the values by their first label, or by None."""
        expression = expression.replace("$instance", ".*").replace("$__rate_interval", "1m")
        query = urllib.parse.urlencode({"query": expression, "time": at or time.time()})
        response = http_request(self.address, f"/api/v1/query?{query}")
        assert response.status == 200, response.text
        rows = json.loads(response.text)["data"]["result"]
        return {next(iter(row["metric"].values()), None): float(row["value"][1]) for row in rows}

    def wait_for_scrapes_after(self, moment):
        scraped = f"count(timestamp(perfd_info) > {moment})"
        wait_for(lambda: self.query(scraped) == {None: 3}, "scrapes", timeout=60)

    def panels(self):
        """What each panel of the example dashboard shows now, by title."""
        panels, now = json.loads((EXAMPLES / "grafana.json").read_text())["panels"], time.time()
        return {panel["title"]: self.query(panel["targets"][0]["expr"], now) for panel in panels}


def test_dashboard_adds_up_three_live_daemons(scratch):
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(Daemon("--frequency", hz)) for hz in (199, 397, 599)]
        prometheus = Prometheus(stack, scratch, daemons)
        program = compile_program("showcase.c", scratch / "fleet")
        stack.enter_context(running(program))

        def totals():
            replies = [daemon.get("/v1/processes") for daemon in daemons]
            samples = sum(reply["samples"] + reply["kernel_samples"] for reply in replies)
            return samples, sum(reply["total"]["total"] for reply in replies)

        prometheus.wait_for_scrapes_after(0)
        prometheus.wait_for_scrapes_after(time.time() + 1)
        before = totals()
        prometheus.wait_for_scrapes_after(time.time())
        found = prometheus.panels()
        after = totals()

    assert found["Machines reporting"] == {None: 3}
    assert before[0] <= found["Samples since start"][None] <= after[0]
    assert before[1] <= found["Taken branches since start"][None] <= after[1]
    assert sum(found["Branch mix"].values()) == pytest.approx(1)
    assert found["Busiest programs, in CPUs"]["fleet"] > 0
    assert 0.15 < found["Page crossings of the busiest programs"]["fleet"] < 1
    assert len(found["Lost samples a second"]) == 3
    assert all(values for title, values in found.items() if "Mispredicted" not in title)


def test_dashboard_sums_are_exact_for_three_recordings(test_data, start_daemon, scratch):
    names = ("skl-small-4.14", "snb-syswide-3.8", "wsm-taken-3.3.typed")
    daemons = [start_daemon("--replay", test_data / f"recordings/{name}.data") for name in names]
    with contextlib.ExitStack() as stack:
        prometheus = Prometheus(stack, scratch, daemons)
        prometheus.wait_for_scrapes_after(0)
        prometheus.wait_for_scrapes_after(time.time())
        found = prometheus.panels()
    assert found["Samples since start"] == {None: 13 + 1916 + 9232}
    assert found["Taken branches since start"] == {None: 416 - 29 + 30656 - 262 + 147712}
    assert len(found["Mispredicted, where hardware measures it"]) == 3
