"""perfctl annotate."""

import json

import pytest
from naming import new_build_id, run_to_end
from profiles import FOREVER_MS, Listing, build_hot
from puppet import entry


def annotate(daemon, pid, function, *options):
    document = json.loads(daemon.perfctl("annotate", pid, function, "--json", *options).stdout)
    rows = [row for block in document["blocks"] for row in block["instructions"]]
    return document, rows


def test_shares_rates_targets_and_lines_match_the_program(daemon, spawn, scratch):
    program = build_hot(scratch / "hot")
    pid = spawn(program, FOREVER_MS).pid
    daemon.wait_for_samples(pid, 700)
    document, rows = annotate(daemon, pid, "hottest")

    assert {int(row["address"], 16) for row in rows} <= set(Listing(program).code)
    assert document["stray_branches"] == 0
    assert sum(block["share"] for block in document["blocks"]) == pytest.approx(1)

    rates = [row["taken"] / (row["taken"] + row["not_taken"]) for row in rows if "not_taken" in row]
    odds = sorted(min(rate, 1 - rate) for rate in rates)
    assert odds == [pytest.approx(1 / 64, abs=0.01), pytest.approx(1 / 4, abs=0.07)]

    usual, rare = next(row["targets"] for row in rows if row.get("indirect"))
    assert (usual["function"], rare["function"]) == ("usual_step", "rare_step")

    text = daemon.perfctl("annotate", pid, "hottest").stdout
    assert "hot_work.c:" in text and "if (x >> 62 == 0)" in text
    assert "% usual_step, " in text and "taken " in text


def test_hot_lines_include_those_that_ran_without_a_sample(start_daemon, spawn, scratch):
    daemon = start_daemon()
    pid = spawn(build_hot(scratch / "hot"), FOREVER_MS).pid
    daemon.wait_for_function(pid, "hottest")
    lines = annotate(daemon, pid, "hottest")[0]["lines"]
    ran = {str(line["line"]) for line in lines if line.get("runs")}
    text = daemon.perfctl("annotate", pid, "hottest", "--source", "--hot").stdout
    assert len(ran) > 3 and ran <= {row[8:13].strip() for row in text.splitlines()}


def test_without_branches_their_counts_are_null(start_daemon, spawn, scratch):
    daemon = start_daemon("--frequency", "999", source="samples")
    pid = spawn(build_hot(scratch / "hot"), FOREVER_MS).pid
    daemon.wait_for_function(pid, "hottest")
    document, rows = annotate(daemon, pid, "hottest")
    assert document["instructions_seen"] is None
    assert {block["runs"] for block in document["blocks"]} == {None}
    assert {row.get(key) for row in rows for key in ("taken", "not_taken")} == {None}
    assert "without branches" in daemon.perfctl("annotate", pid, "hottest").stdout


def test_another_build_is_never_shown(daemon, spawn, scratch):
    program = build_hot(scratch / "hot")
    child = spawn(program, FOREVER_MS)
    daemon.wait_for_function(child.pid, "hottest")
    kept = program.rename(scratch / "kept")
    build_hot(program, "-O0")
    assert annotate(daemon, child.pid, "hottest")[0]["stray_branches"] == 0

    child.kill()
    child.wait()
    result = daemon.perfctl("annotate", child.pid, "hottest", check=False)
    assert result.returncode == 1 and "is not the build" in result.stderr
    assert annotate(daemon, child.pid, "hottest", "--binary", kept)[1]


def test_two_builds_with_one_layout_are_kept_apart(start_daemon, scratch):
    daemon = start_daemon("--frequency", "999")
    for folder, ms in (("old", 100), ("new", 500)):
        (scratch / folder).mkdir()
        program = build_hot(scratch / folder / "twin", f"-Wl,--build-id=0x{new_build_id()}")
        pid = run_to_end(program, ms)
        daemon.wait_for_function(pid, "hottest")

    def branches(**selection):
        rows = daemon.get("/v1/code", function="hottest", **selection)["branches"]
        return [(row["from_offset"], row["count"]) for row in rows]

    assert sorted(branches(comm="twin")) == sorted(branches(pid=pid)) != []


def test_jit_code_is_read_from_the_process(daemon, puppet):
    puppet.write_map(entry(0, "compiled"))
    assert puppet.name_of(0) == "compiled"
    _, rows = annotate(daemon, puppet.pid, "compiled")
    assert any(row.get("taken", 0) > 100 and row["text"].startswith("jn") for row in rows)

    puppet.exit()
    assert "has exited" in daemon.perfctl("annotate", puppet.pid, "compiled", check=False).stderr
