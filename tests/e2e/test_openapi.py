"""Real replies from every route, against docs/openapi.yaml."""

import os
import re

import jsonschema
import pytest
import yaml
from harness import ROOT, wait_for
from viewing import sampled_showcase, start_timed_program

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())


def resolve(node):
    """Inlines references, and closes objects so that a field that is not described fails."""
    if isinstance(node, list):
        return [resolve(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, components, kind, name = node["$ref"].split("/")
        return resolve(SPEC[components][kind][name])
    closed = {"additionalProperties": False} if "properties" in node else {}
    return closed | {key: resolve(value) for key, value in node.items()}


PATHS = resolve(SPEC["paths"])


class Checker:
    """Makes requests, validates their replies, and notes which operations have succeeded."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.covered = set()

    def __call__(self, method, template, which=None, body=None, fails=False, **query):
        operation = PATHS[template][method]
        described = PATHS[template].get("parameters", []) + operation.get("parameters", [])
        assert fails or set(query) <= {parameter["name"] for parameter in described}
        path = re.sub(r"\{\w+\}", str(which), template)
        status, reply = self.daemon.request(method.upper(), path, body, **query)
        assert (str(status) not in operation["responses"]) == fails, reply

        content = operation["responses"]["default" if fails else str(status)]["content"]
        assert ("application/json" in content) == isinstance(reply, dict)
        if isinstance(reply, dict):
            validator = jsonschema.Draft202012Validator(content["application/json"]["schema"])
            assert not {f"{path}: {error.message}" for error in validator.iter_errors(reply)}
        if not fails:
            self.covered.add((method, template))
        return reply

    def read_everything(self, pid):
        """Tries each GET that needs no id, and the listed values of its parameters."""
        for template, operations in PATHS.items():
            if re.search(r"\{id\}|code", template):
                continue
            usual = {"/v1/groups": {"by": "comm"}, "/v1/diff": {"base_since": 0, "nodes": 100}}
            usual = usual.get(template, {})
            self("get", template, pid, **usual)
            self("get", template, pid, fails=True, nonsense=1)
            for parameter in operations["get"].get("parameters", []):
                for value in parameter["schema"].get("enum", [])[:8]:
                    self("get", template, pid, **usual | {parameter["name"]: value})

    def record(self, pid):
        one = "/v1/recordings/{id}"
        recording = self("post", "/v1/recordings", pid=pid, frequency=999)["id"]
        wait_for(lambda: self("get", one, recording)["samples"] >= 50, "samples")
        self("post", f"{one}/stop", recording)
        assert self("get", "/v1/recordings")["recordings"]
        profile = self("get", "/v1/profiles", recording=recording)["profiles"][0]["id"]
        assert self("get", "/v1/profiles/{id}", profile, recording=recording)["branches"]
        self("delete", one, recording)


def test_schemas_are_valid():
    for schema in resolve(SPEC["components"]["schemas"]).values():
        jsonschema.Draft202012Validator.check_schema(schema)


def test_every_route_is_described():
    header = (ROOT / "include/protocol.h").read_text()
    routes = set(re.findall(r'#define PERFD_PATH_\w+ "(.*)"', header))
    assert routes == {re.sub(r"\{\w+\}", "*", path) for path in PATHS}


@pytest.mark.skipif(os.geteuid() != 0, reason="sampling needs root")
def test_live_replies_match(build, spawn):
    process = "/v1/processes/{pid}"
    with sampled_showcase("showcase") as daemon:
        check, pid = Checker(daemon), daemon.pid_shown
        assert check("post", f"{process}/maps", pid, b"1000 10 f\n", name="extra")["maps"]
        check.read_everything(pid)
        check("delete", f"{process}/maps", pid, name="extra")
        assert check("post", "/v1/symbols", cache="/nonexistent")["done"]
        check("get", process, 2**31 - 1, fails=True)
        check("get", "/v1/processes", window="10s", uid=0, limit=1)
        assert check("get", f"{process}/code", pid, function="toss_coin")["ranges"]
        assert check("get", "/v1/code", function="toss_coin")["ranges"]
        assert check("get", f"{process}/findings", pid)["findings"]
        check("get", f"{process}/regions", start_timed_program(daemon, build, spawn))
        check.record(pid)
    methods = {"get", "post", "delete"}
    assert check.covered == {(m, path) for path in PATHS for m in methods & set(PATHS[path])}


@pytest.mark.parametrize("name", ["skl-small-4.14", "amd-spec-5.19", "wsm-taken-3.3.typed"])
def test_replayed_replies_match(test_data, start_daemon, name):
    check = Checker(start_daemon("--replay", test_data / f"recordings/{name}.data"))
    check.read_everything(check("get", "/v1/processes")["processes"][0]["pid"])
