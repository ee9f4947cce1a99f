"""perfctl diff. tests/bench/bench_diff.py measures it on many real runs."""

import collections
import json
import os
import random
import re

import made
import pytest
from harness import as_user
from made import samples
from viewing import perfctl

USUAL = {"main;parse": 3000, "main;plan": 2000, "main;run;scan": 4000, "main;run;hash": 1000}


def recording(path, counts, **options):
    return made.write(path, [samples(stack, n, **options) for stack, n in counts.items()])


def diff(*args):
    result = perfctl("diff", *args, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def changed(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows if row["changed"]]


def test_a_regression_is_first_across_builds_with_other_names(scratch):
    before = recording(scratch / "before", USUAL, module="server-1.0")
    counts = {**USUAL, "main;run;hash": 0, "main;run;hash.isra.0": 1400, "main;run;hash.cold": 100}
    after = recording(scratch / "after", counts, module="server-1.1")
    reply = diff(before, after)

    first = reply["functions"][0]
    assert (first["name"], first["module"]) == ("hash.isra.0", "server-1.1")
    assert (first["base_share"], first["share"]) == (0.1, pytest.approx(1500 / 10500, rel=1e-5))
    assert reply["verdict"] == "changed" and changed(reply["functions"], "name") == [
        ("hash.isra.0",)
    ]
    sizes = [abs(row["share"] - row["base_share"]) for row in reply["functions"]]
    assert sizes == sorted(sizes, reverse=True)
    assert re.search(
        r"^ 10.0% 14.3% +\+4.3\* .* hash.isra.0$", perfctl("diff", before, after).stdout, re.M
    )


def test_a_change_of_caller_shows_where_no_function_changes(scratch):
    before = recording(
        scratch / "a", {"main;read;copy": 3000, "main;write;copy": 1000, "main": 6000}
    )
    after = recording(
        scratch / "b", {"main;read;copy": 1000, "main;write;copy": 3000, "main": 6000}
    )
    reply = diff(before, after)
    assert changed(reply["functions"], "name") == [] and reply["verdict"] == "changed"
    assert changed(reply["calls"], "caller", "callee")[0] == ("write", "copy")


def test_recursion_counts_once(scratch):
    before = recording(scratch / "a", {"main;walk;walk;walk;leaf": 1000, "main": 1000})
    reply = diff(before, recording(scratch / "b", {"main;walk;leaf": 1000, "main": 1000}))
    assert {row["name"]: row["base_total_share"] for row in reply["functions"]}["walk"] == 0.5
    assert max(row["base_share"] for row in reply["calls"]) == 0.5


def test_two_ranges_and_two_selections(scratch):
    lines = [samples(stack, n, second=s) for stack, n in USUAL.items() for s in (0, 60)]
    lines += [
        samples("main;spike", 2000, second=60),
        samples("main;other", 900, pid=7, comm="cron"),
    ]
    files = ["--from", made.write(scratch / "history", lines)]
    middle = f"@{made.START_MS // 1000 + 30}"

    reply = diff(*files, "--comm", "server", "--since", middle, "--base-until", middle)
    assert (reply["base"]["samples"], reply["samples"]) == (10000, 12000)
    assert (reply["functions"][0]["name"], reply["functions"][0]["base_share"]) == ("spike", 0)
    reply = diff(*files, 100, "--until", middle, "--base-comm", "cron")
    assert (reply["base"]["samples"], reply["samples"]) == (900, 10000)


def test_too_few_samples_are_not_called_no_change(scratch):
    few = {stack: n // 100 for stack, n in USUAL.items()}
    before = recording(scratch / "a", few)
    reply = diff(before, recording(scratch / "b", {**few, "main;run;hash": 15}))
    assert reply["verdict"] == "too_few_samples" and "100 and 105 samples" in reply["message"]
    reply = diff("--from", before, "--base-comm", "none")
    assert reply["verdict"] == "too_few_samples" and reply["functions"][0]["base_share"] is None


@pytest.mark.parametrize("n_samples", [3000, 3000000])
def test_runs_that_vary_as_real_ones_do_are_unchanged(scratch, n_samples):
    """Each of 300 functions is up to a few percent off in each run, however many samples it has."""
    generator = random.Random(n_samples)

    def run(number):
        weights = [generator.gauss(1, 0.03) / rank for rank in range(1, 301)]
        drawn = collections.Counter(generator.choices(range(300), weights, k=3000))
        if n_samples > 3000:
            drawn = {rank: int(n_samples * w / sum(weights)) for rank, w in enumerate(weights)}
        counts = {f"main;group{rank % 9};f{rank}": n for rank, n in drawn.items()}
        return recording(scratch / str(number), counts)

    verdicts = [diff(run(2 * pair), run(2 * pair + 1))["verdict"] for pair in range(20)]
    assert verdicts.count("unchanged") >= 19


def test_two_real_builds_differ_in_function_and_branch_mix(daemon, build, scratch):
    for name, extra, n_rounds in [("old", 0, 800), ("new", 3200, 150)]:
        program = build("stages.c", f"-DEXTRA={extra}", name=name)
        daemon.perfctl("record", "-o", scratch / f"{name}.perfd", "--", program, n_rounds)
    reply = diff(scratch / "old.perfd", scratch / "new.perfd")
    assert changed(reply["functions"], "name", "module")[0] == ("checksum", "new")
    assert ("COND",) in changed(reply["mix"], "name")


def test_a_stripped_file_s_functions_keep_their_offsets_for_names(daemon, build, scratch):
    path = scratch / "run.perfd"
    daemon.perfctl("record", "-o", path, "--", build("stages.c", "-s"), 200)
    names = [row["name"] for row in diff(path, path)["functions"] if row["module"] == "stages"]
    assert names and all(
        re.fullmatch(r"stages\+0x[0-9a-f]+|\w+@plt", name) for name in names if name
    )


def test_a_base_of_another_users_is_refused(daemon, puppet):
    puppet.run("native")
    os.chmod(daemon.socket, 0o666)
    command = ["diff", "--base-pid", puppet.pid]
    result = daemon.perfctl(*command, prefix=as_user(61001), check=False)
    assert result.returncode == 1 and "is not yours" in result.stderr
    result = daemon.perfctl(*command, "--base-since", "@0", "--json", prefix=as_user(61001))
    assert "native_loop" not in result.stdout
    assert "native_loop" in daemon.perfctl(*command, "--base-since", "@0", "--json").stdout


@pytest.mark.parametrize(
    "args, complaint",
    [
        ([], "say what to compare with"),
        ([1, 2], "--base-pid"),
        (["--base-from", "a"], "goes with --from"),
        (["--base-since", "25:00"], "--base-since '25:00' is impossible"),
    ],
)
def test_wrong_usage(scratch, args, complaint):
    result = perfctl("diff", "--socket", scratch / "none", *args)
    assert result.returncode == 2 and complaint in result.stderr
