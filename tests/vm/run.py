"""Boots each guest, runs its family's tests in it, and counts the results.

`make test-vm` has put in FOLDER the machines' pieces, and each family's files. A test counts as
failed unless the guest reports otherwise, so a crash or a hang fails all that it cut off.

A script with lines like `# GUEST: CPU_MODEL KERNEL_OPTION...` runs only in those boots.
"""

import argparse
import collections
import concurrent.futures
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

SILENCE_TIMEOUT_S = 400
GUESTS_AT_ONCE = 2
FAILURE_LINES = 40
FAILURE_COLUMNS = 200
# With a thread for each CPU, one may still run the int3 that the kernel put there to patch its own
# code after another has taken it away, and the kernel panics.
QEMU_OPTIONS = (
    "-accel tcg,thread=single -m 2G -nodefaults -display none -serial stdio -no-reboot".split()
)
# QEMU keeps translated code by virtual address, so with norandmaps it translates each program once.
KERNEL_OPTIONS = (
    "loglevel=2 panic=-1 norandmaps secretmem.enable=1 systemd.unit=tests.service "
    "systemd.show_status=0 systemd.default_timeout_start_sec=300"
)
# Like a real machine, a guest then keeps time by the TSC, and not by a device.
X86_TIMERS = "no_timer_check tsc=reliable"
USUAL_BOOT = "max mitigations=off"
BOOT = re.compile(r"^# (x86-\S+): (.+)", re.MULTILINE)
QEMU_NOISE = re.compile("has no peer|TCG doesn't support requested feature")
RETRY = re.compile(r" retrying \S+ \(")
RESULT = re.compile(r"^(passed|failed|skipped) (\S+) \(")


def x86_command(pieces, archive, cpu, options):
    disk = archive.with_name("disk")
    subprocess.run(["cp", "--sparse=always", pieces / "x86-root/disk", disk], check=True)
    write = ["/sbin/debugfs", "-w", "-R", f"write {archive.name} {archive.name}", disk]
    subprocess.run(write, check=True, cwd=archive.parent, capture_output=True)
    return [
        *f"qemu-system-x86_64 -cpu {cpu} -smp 2 -device e1000,romfile=".split(),
        *["-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"],
        *["-device", "nvme,drive=disk,serial=root"],
        *["-append", f"root=/dev/nvme0n1 rootwait rw console=ttyS0 {X86_TIMERS} {options}"],
    ]


def power_command(pieces, archive, _, options):
    initramfs = archive.with_name("initramfs")
    shutil.copy(pieces / "power-root/initramfs", initramfs)
    with open(initramfs, "ab") as output:
        cpio = "cpio --quiet -o -H newc".split()
        subprocess.run(
            cpio, input=archive.name.encode(), stdout=output, cwd=archive.parent, check=True
        )
    qemu = pieces / "power-qemu/root/usr"
    libraries = qemu / "lib/x86_64-linux-gnu"
    return [
        *[libraries / "ld-linux-x86-64.so.2", "--library-path", libraries],
        *[qemu / "bin/qemu-system-ppc64", "-L", qemu / "share/qemu"],
        *["-M", "pseries,x-vof=on,cap-cfpc=broken,cap-ibs=broken,cap-ccf-assist=off"],
        # With time counted in instructions, the emulated PMU is steady whatever the host's load.
        *"-cpu power10 -icount shift=0,sleep=off".split(),
        *["-initrd", initramfs, "-append", f"console=hvc0 {options}"],
    ]


COMMANDS = {"x86": x86_command, "power": power_command}


def read_line(qemu):
    deadline = threading.Timer(SILENCE_TIMEOUT_S, qemu.kill)
    deadline.start()
    try:
        return qemu.stdout.readline()
    finally:
        deadline.cancel()


class Guest:
    def __init__(self, folder, name):
        self.name = name
        self.family = name.split("-")[0]
        self.folder = folder

    def plans(self, word):
        """By boot, SCRIPT:FUNCTION for each test. last_*.sh may leave a guest unfit for others."""
        files = self.folder / self.family
        plans = collections.defaultdict(list)
        for script in sorted(files.glob("test_*.sh")) + sorted(files.glob("last_*.sh")):
            text = script.read_text()
            names = [f"{script.name}:{name}" for name in re.findall(r"^(test_\w+)\(\)", text, re.M)]
            for guest, boot in BOOT.findall(text) or [(self.name, USUAL_BOOT)]:
                plans[boot] += [name for name in names if word in name and guest == self.name]
        return {boot: plan for boot, plan in plans.items() if plan}

    def command(self, scratch, boot, plan):
        (scratch / "plan").write_text("".join(f"{test}\n" for test in plan))
        with tarfile.open(scratch / "tests.tar", "w") as archive:
            archive.add(self.folder / self.family, "tests")
            archive.add(scratch / "plan", "tests/plan")
        pieces = self.folder / "pieces"
        cpu, options = f"{boot} {KERNEL_OPTIONS}".split(maxsplit=1)
        command = COMMANDS[self.family](pieces, scratch / "tests.tar", cpu, options)
        return [*command, *QEMU_OPTIONS, "-kernel", pieces / self.name / "kernel"]

    def shell(self):
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            return subprocess.run(self.command(Path(scratch), USUAL_BOOT, [])).returncode

    def console(self, boot, plan):
        """Boots, and yields the console's lines until the guest is off, or has hung."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch, subprocess.Popen(
            self.command(Path(scratch), boot, plan),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as qemu:
            try:
                while line := read_line(qemu):
                    yield line.decode(errors="replace").rstrip()
            finally:
                qemu.kill()

    def say(self, line):
        line = f"{self.name:11}{line}"
        print(f"{line}\n", end="", flush=True)
        return line

    def run(self, boot, plan):
        """Returns each test's outcome, and its lines, of which the last names it."""
        results, lines = [], []
        for line in self.console(boot, plan):
            if line and not QEMU_NOISE.search(line):
                lines.append(self.say(line))
            if match := RESULT.match(line):
                results.append((match[1], lines))
                lines = []
        for test in plan[len(results) :]:
            lines.append(self.say(f"failed {test} (the guest gave no result)"))
            results.append(("failed", lines))
            lines = []
        return results


def repeat_failures(results):
    """Guests print side by side, so the end of the output shows each failure and retry again."""
    for outcome, lines in sorted(results, key=lambda result: result[0] == "failed"):
        if outcome == "failed" or any(RETRY.search(line) for line in lines):
            print("", *(line[:FAILURE_COLUMNS] for line in lines[-FAILURE_LINES:]), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("guests", nargs="+")
    parser.add_argument("--select", default="", help="run the tests with this word in their name")
    parser.add_argument("--shell", action="store_true", help="open a shell and run no tests")
    parser.add_argument("--soak", type=int, metavar="MINUTES", help="run soak.sh for that long")
    args = parser.parse_args()

    guests = [Guest(args.folder, name) for name in args.guests]
    if args.shell:
        return guests[0].shell()

    if args.soak:
        plan = ["soak.sh:start"] + ["soak.sh:watch_a_minute"] * args.soak
        runs = [(guest, USUAL_BOOT, plan) for guest in guests]
    else:
        runs = [(guest, *plan) for guest in guests for plan in guest.plans(args.select).items()]
        runs.sort(key=lambda run: -len(run[2]))

    with concurrent.futures.ThreadPoolExecutor(GUESTS_AT_ONCE) as pool:
        results = sum(pool.map(lambda run: Guest.run(*run), runs), [])
    repeat_failures(results)
    counts = collections.Counter(outcome for outcome, _ in results)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    if args.soak:
        print(f"The soak of {args.soak} minutes has {'FAILED' if counts['failed'] else 'passed'}.")
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
