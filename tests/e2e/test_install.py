"""`make install`, and what it installs: units, configuration, manual pages and completion."""

import os
import re
import shlex
import shutil
import subprocess

import harness
import pytest
from harness import BUILD, ROOT

SAMPLE = (ROOT / "systemd/perfd.conf").read_text()
SETTINGS = dict(re.findall(r"^#(\w+) = (.*)$", SAMPLE, re.MULTILINE))


def run(*command, **kwargs):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **kwargs)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments, checkout=ROOT, build=BUILD):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    build = os.path.relpath(build, checkout)
    run("make", "-s", "-j2", "-C", checkout, f"BUILD={build}", *arguments, env=environment)


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def verbs():
    commands = run(BUILD / "perfctl", "--help").split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in commands.splitlines()]


def manual(prefix, page):
    environment = {**os.environ, "MANPATH": str(prefix / "share/man"), "MANWIDTH": "500"}
    return run("man", "--no-hyphenation", page, env=environment)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={path}")
    return path


def test_a_clone_installs_a_perfd_that_runs_without_it(scratch, start_daemon, spawn, monkeypatch):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    clone, installed = scratch / "clone", scratch / "installed"
    run("git", "-c", "safe.directory=*", "clone", "--quiet", ROOT, clone)
    make("install", f"PREFIX={installed}", "CFLAGS=-O0", checkout=clone, build=clone / "build")
    shutil.rmtree(clone)

    monkeypatch.chdir("/")
    monkeypatch.setattr(harness, "BUILD", installed / "bin")
    daemon = start_daemon("--frequency", "999")
    with open("/dev/zero") as zeros:
        gzip = spawn("gzip", stdin=zeros, stdout=subprocess.DEVNULL)
    assert daemon.wait_for_samples(gzip.pid, 20)["branches"]["total"] > 0
    assert "gzip" in daemon.perfctl("query", "--comm", "gzip").stdout


def test_destdir_stages_a_system_installation_and_uninstall_empties_it(scratch):
    make("install", f"DESTDIR={scratch}")
    assert {path.name for path in scratch.iterdir()} == {"etc", "usr"}
    assert (scratch / "etc/perfd/perfd.conf").read_text() == SAMPLE
    units = scratch / "usr/local/lib/systemd/system"
    assert "\nExecStart=/usr/local/bin/perfd " in (units / "perfd.service").read_text()
    assert "\nExecStart=/usr/local/bin/perfctl " in (units / "perfd-proxy.service").read_text()

    make("uninstall", f"DESTDIR={scratch}")
    assert files(scratch) == []


def test_a_changed_configuration_survives_install_and_uninstall(scratch):
    config = scratch / "etc/perfd/perfd.conf"
    config.parent.mkdir(parents=True)
    config.write_text("frequency = 49\n")
    make("install", f"DESTDIR={scratch}", "PREFIX=/usr")
    make("uninstall", f"DESTDIR={scratch}", "PREFIX=/usr")
    assert files(scratch) == ["etc/perfd/perfd.conf"]
    assert config.read_text() == "frequency = 49\n"


def test_another_prefix_holds_its_own_configuration(prefix):
    unit = (prefix / "lib/systemd/system/perfd.service").read_text()
    check = re.search(r"^ExecReload=(.*--check-config)$", unit, re.MULTILINE)[1]
    assert check.startswith(f"{prefix}/bin/perfd --config {prefix}/etc/perfd/perfd.conf")
    run(*check.split())


def test_systemd_finds_no_fault_in_the_units(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    environment = {**os.environ, "MANPATH": str(prefix / "share/man")}
    run("systemd-analyze", "verify", "--recursive-errors=no", *units, env=environment)


@pytest.mark.parametrize("unit", ["perfd.service", "perfd-proxy.service"])
def test_the_security_score_is_3_or_better(prefix, unit):
    path = prefix / "lib/systemd/system" / unit
    run("systemd-analyze", "security", "--offline=true", "--threshold=30", path)


def test_the_sample_configuration_has_the_defaults(start_daemon):
    def settings(config):
        status = start_daemon(config=config, source=None).get("/v1/status")
        limits = {name: cap["limit"] for name, cap in status["caps"].items()}
        if os.cpu_count() > 8:
            del limits["edges"], limits["history_bytes"]
        window = (status["software"] or {}).get("window_instructions")
        return status["source"], status["frequency_hz"], window, limits

    assert settings(re.sub(r"^#(?=\w)", "", SAMPLE, flags=re.MULTILINE)) == settings("")


def test_the_sample_configuration_has_every_setting(daemon, scratch):
    def is_setting(name):
        (scratch / "conf").write_text(f"{name} = x\n")
        command = [BUILD / "perfd", "--check-config", "--config", scratch / "conf"]
        return "no setting" not in subprocess.run(command, capture_output=True, text=True).stderr

    names = re.findall(r'\{ "(\w+)", set_', (ROOT / "daemon/settings.c").read_text())
    names += [f"max_{cap}" for cap in daemon.get("/v1/status")["caps"]]
    assert set(filter(is_setting, names)) == set(SETTINGS)


def test_the_manual_has_every_command_option_and_setting(prefix):
    pages = {name: manual(prefix, name) for name in ("perfd", "perfctl", "perfd.conf")}
    for program, *verb in [("perfd",), *(("perfctl", verb) for verb in verbs())]:
        page = "".join(pages[program].split())
        text = run(BUILD / program, *verb, "--help")
        for line in text.splitlines() if verb else re.findall(r"^ +--.*", text, re.MULTILINE):
            line = re.sub(r"^(Usage|Options|Examples):", "", line)
            assert "".join(line.split()) in page, line
    for name, default in SETTINGS.items():
        assert f"{name} = {default}" in pages["perfd.conf"]


def complete(prefix, line):
    words = shlex.split(line) + [""] * line.endswith(" ")
    script = f"""
        . /usr/share/bash-completion/bash_completion
        . {prefix}/share/bash-completion/completions/{words[0]}
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _perfd {words[0]}
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{prefix}/bin:{os.environ['PATH']}"
    return run("bash", "-c", script, cwd=prefix, env={**os.environ, "PATH": path}).split()


@pytest.mark.parametrize(
    "line, expected",
    [
        ("perfd --fr", ["--frequency"]),
        ("perfd --source ", ["auto", "hardware", "software", "samples"]),
        ("perfd --replay bi", ["bin"]),
        ("perfctl --socket x fu", ["functions"]),
        ("perfctl query --gr", ["--group-by"]),
        (
            "perfctl functions 1 -s ",
            ["samples", "total_samples", "branches", "unpredictable", "name"],
        ),
        ("perfctl export --format perf-", ["perf-script"]),
        ("perfctl query --group-by co", ["comm", "container"]),
        ("perfctl map ", ["add", "list", "remove"]),
        ("perfctl map add 1 sh", ["share"]),
        ("perfctl query --limit ", []),
    ],
)
def test_completion(prefix, line, expected):
    assert complete(prefix, line) == expected


def test_completion_offers_commands_and_pids(prefix):
    assert complete(prefix, "perfctl ") == verbs()
    assert str(os.getpid()) in complete(prefix, "perfctl branches ")
