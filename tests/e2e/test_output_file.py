"""-o writes as a shell's redirection does, but never leaves half a file in place of a good one."""

import os
import subprocess

import perf_data
import pytest
from harness import BUILD, Daemon

ALICE = 61001
GZIP = b"\x1f\x8b"


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    branches = perf_data.stack([(0x1010, 0x1000, perf_data.COND)])
    records = [perf_data.mmap(1, 7, 0x1000, 1 << 20, "/no/such/program")]
    records += [perf_data.sample(2 + i, 7, 0x1000 + 7 * i, branches) for i in range(5000)]
    data = perf_data.write(tmp_path_factory.mktemp("replay") / "perf.data", records)
    with Daemon("--replay", data) as daemon:
        yield daemon


@pytest.fixture
def shell(replay, scratch):
    """Runs a script in which `put FILE` exports to that file."""

    def run(script, status=0):
        put = f'put() {{ {BUILD}/perfctl export -f pprof -o "$1"; }}; '
        environment = {**os.environ, "PERFD_SOCKET": str(replay.socket)}
        result = subprocess.run(
            ["bash", "-ec", put + script], cwd=scratch, env=environment, capture_output=True
        )
        assert result.returncode == status, result.stderr
        return result.stderr.decode(errors="replace")

    return run


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def test_a_file_keeps_its_owner_and_mode(shell, scratch, root):
    shell(f"echo old >private; chown {ALICE}:{ALICE} private; chmod 600 private; put private")
    status = (scratch / "private").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (ALICE, ALICE, 0o600)
    assert (scratch / "private").read_bytes().startswith(GZIP)


def test_links_stay_and_a_longer_file_is_cut(shell, scratch):
    shell("put new; head -c 1M /dev/zero >one; ln one two; ln -s one soft; put soft")
    assert (scratch / "soft").is_symlink()
    assert (scratch / "two").read_bytes() == (scratch / "new").read_bytes()

    shell("ln -s missing dangling; umask 027; put dangling")
    assert (scratch / "dangling").is_symlink()
    assert (scratch / "missing").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["/dev/fd/3", "/proc/self/fd/3", "/proc/$$/fd/3", "link"])
def test_a_log_that_is_named_through_a_descriptor_keeps_its_contents(shell, scratch, name):
    shell(f"ln -s /dev/fd/3 link; echo before >log; exec 3>>log; put {name}; echo after >&3")
    log = (scratch / "log").read_bytes()
    assert log.startswith(b"before\n" + GZIP) and log.endswith(b"after\n")


def test_a_descriptor_that_cannot_be_written_is_refused(shell, scratch):
    assert "Bad file descriptor" in shell("echo old >input; put /dev/stdin <input", status=1)
    assert (scratch / "input").read_text() == "old\n"


def test_it_takes_the_right_to_write_the_file_and_not_its_folder(replay, scratch, root):
    def put(path):
        unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
        replay.perfctl("export", "-f", "pprof", "-o", path, prefix=unprivileged, check=False)
        return path.read_bytes().startswith(GZIP)

    (scratch / "ours").touch()
    (scratch / "hers").touch()
    os.chown(scratch / "hers", ALICE, ALICE)
    assert not put(scratch / "hers")
    os.chown(scratch, ALICE, ALICE)
    assert put(scratch / "ours")


def test_a_full_disk_leaves_what_was_there(shell, scratch, root):
    """Of a file that is mounted elsewhere, only the write itself finds the disk full."""
    (scratch / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1", "tmpfs", scratch / "disk"], check=True)
    try:
        mount = "touch file; mount --bind disk/file file; trap 'umount file' EXIT; put file"
        for size, put in [(3, "put disk/file"), (3, mount), (1 << 20, mount)]:
            script = f"printf old >disk/file; truncate -s {size} disk/file; {put}"
            assert "No space left" in shell(script, status=1)
            assert (scratch / "disk/file").read_bytes() == b"old".ljust(size, b"\0")
        shell("put disk/new", status=1)
        assert os.listdir(scratch / "disk") == ["file"]
    finally:
        subprocess.run(["umount", scratch / "disk"], check=True)
