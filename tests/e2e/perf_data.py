"""Writes perf.data files with branch stacks, for the replay tests and benchmark."""

import struct

MMAP, COMM, SAMPLE, FINISHED_ROUND = 1, 3, 9, 68
USER = 2
IP_TID_TIME, PERIOD, BRANCH_STACK = 0x7, 0x100, 0x800
BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_TYPE_SAVE = 1 << 3, 1 << 11, 1 << 16
COND, UNCOND, IND, CALL, IND_CALL, RET = range(1, 7)

HEADER_SIZE = 104
FEATURE_BUILD_ID, FEATURE_RELEASE, FEATURE_ARCH, FEATURE_BRANCH_STACK = 2, 4, 6, 15


def record(kind, body=b"", misc=USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def text(value, multiple=8):
    data = str(value).encode()
    return data + bytes(multiple - len(data) % multiple)


def comm(time, pid, name):
    return record(COMM, struct.pack("<II", pid, pid) + text(name) + trailer(time, pid))


def mmap(time, pid, start, size, path):
    fields = struct.pack("<IIQQQ", pid, pid, start, size, 0)
    return record(MMAP, fields + text(path) + trailer(time, pid))


def trailer(time, pid):
    return struct.pack("<IIQ", pid, pid, time)


def stack(branches):
    """Takes (from, to, type), oldest first."""
    entries = [struct.pack("<QQQ", a, b, kind << 20 | 2) for a, b, kind in reversed(branches)]
    return struct.pack("<Q", len(entries)) + b"".join(entries)


def sample(time, pid, ip, packed_stack):
    return record(SAMPLE, struct.pack("<QIIQQ", ip, pid, pid, time, 100000) + packed_stack)


def attr(branch_type):
    sample_type = IP_TID_TIME | PERIOD | (BRANCH_STACK if branch_type else 0)
    sample_id_all = 1 << 18
    fields = struct.pack("<IIQQQQQ", 0, 112, 0, 100000, sample_type, 0, sample_id_all)
    return (fields.ljust(72, b"\0") + struct.pack("<Q", branch_type)).ljust(112, b"\0")


def write(
    path, records, branch_type=BRANCH_ANY | BRANCH_TYPE_SAVE, build_ids=None, release="5.15.0"
):
    """Writes an x86-64 recording. `build_ids` gives the hexadecimal id for each path."""
    table = b"".join(
        record(0, struct.pack("<i24s", -1, bytes.fromhex(value)) + text(name, 64))
        for name, value in (build_ids or {}).items()
    )
    features = {
        FEATURE_BUILD_ID: table,
        FEATURE_RELEASE: struct.pack("<I", 64) + text(release, 64),
        FEATURE_ARCH: struct.pack("<I", 64) + text("x86_64", 64),
        FEATURE_BRANCH_STACK: b"",
    }
    event = attr(branch_type) + bytes(16)
    data_offset = HEADER_SIZE + len(event)

    with open(path, "wb") as file:
        file.seek(HEADER_SIZE)
        file.write(event)
        file.writelines(records)
        data_size = file.tell() - data_offset
        offset = file.tell() + 16 * len(features)
        for body in features.values():
            file.write(struct.pack("<QQ", offset, len(body)))
            offset += len(body)
        file.writelines(features.values())

        sections = (HEADER_SIZE, len(event), data_offset, data_size, 0, 0)
        bits = sum(1 << feature for feature in features)
        file.seek(0)
        file.write(struct.pack("<8s9Q24x", b"PERFILE2", HEADER_SIZE, len(event), *sections, bits))
    return path
