"""Runs ctfkit, and encodes the traces that the tests read."""

import os
import re
import resource
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))
import processes  # noqa: E402

wait_until = processes.wait_until

TIMEOUT_SECONDS = 120
BUILD = Path(os.environ.get("CTFKIT_BUILD", ROOT / "build"))
CTFKIT = BUILD / "ctfkit"
SANITIZED = bool(os.environ.get("CTFKIT_SANITIZE"))
ENVIRONMENT = {**os.environ, "TZ": "UTC", "ASAN_OPTIONS": "exitcode=99"}

UUID = bytes(range(16))
TYPES = """/* CTF 1.8 */
typealias integer { size = 8; } := uint8_t;
typealias integer { size = 16; } := uint16_t;
typealias integer { size = 32; } := uint32_t;
typealias integer { size = 64; } := uint64_t;
"""
EVENT_CLASSES = """
event { id = 1; name = tick; fields := struct { uint32_t n; }; };
event { id = 2; name = note; fields := struct { uint32_t n; string text; }; };
event { id = 3; name = list; fields := struct { uint32_t n; uint8_t size; uint16_t v[size]; }; };
event { id = 4; name = pick; fields := struct {
    uint32_t n; enum : uint8_t { a, b } tag; variant <tag> { uint8_t a; uint32_t b; } v; }; };
"""
PACKETIZED = (
    TYPES
    + """
trace { major = 1; minor = 8; byte_order = le; uuid = "00010203-0405-0607-0809-0a0b0c0d0e0f";
    packet.header := struct {
        uint32_t magic; uint8_t uuid[16]; uint32_t stream_instance_id; }; };
clock { name = c; absolute = true; freq = 1000000000; };
typealias integer { size = 64; map = clock.c.value; } := time_t;
stream {
    packet.context := struct {
        uint32_t packet_size; uint32_t content_size; time_t timestamp_begin; time_t timestamp_end;
        uint32_t packet_seq_num; uint32_t events_discarded; };
    event.header := struct { uint8_t id; time_t timestamp; }; };
"""
    + EVENT_CLASSES
)
PACKET_PREFIX_SIZE = 56
PACKET_SIZE = 256

# Like Zephyr's: no packets, and 32-bit timestamps without a clock.
UNPACKETIZED = (
    TYPES
    + """
trace { major = 1; minor = 8; byte_order = le; };
stream { event.header := struct { uint8_t id; uint32_t timestamp; }; };
"""
    + EVENT_CLASSES
)


def encode_event(number, time=None, unpacketized=False, class_id=None):
    """Encodes an event whose field `n` is `number`. `time` defaults to 1,000 * `number`, and
    `class_id` to 1 + `number` % 4."""
    class_id = class_id or 1 + number % 4
    time = 1000 * number if time is None else time
    payload = {
        1: b"",
        2: b"text %d\0" % (number % 7),
        3: struct.pack("<BHH", 2, 300, 400),
        4: struct.pack("<BI", 1, 70000),
    }.get(class_id, b"\x11\x22\x33")
    header = (
        struct.pack("<BI", class_id, time % 2**32)
        if unpacketized
        else struct.pack("<BQ", class_id, time)
    )
    return header + struct.pack("<I", number) + payload


def encode_packet(
    numbers, sequence=0, stream=0, discarded=0, times=None, body=None, size=PACKET_SIZE
):
    body = b"".join(map(encode_event, numbers)) if body is None else body
    begin, end = times or (1000 * numbers[0], 1000 * numbers[-1])
    content = 8 * (PACKET_PREFIX_SIZE + len(body))
    context = struct.pack("<IIQQII", 8 * size, content, begin, end, sequence, discarded)
    header = struct.pack("<I16sI", 0xC1FC1FC1, UUID, stream)
    return (header + context + body).ljust(size, b"\0")


def encode_packets(count, first=1, step=1, stream=0):
    """Returns `count` packets of 8 events each, numbered from `first` in increments of `step`."""
    return [
        encode_packet(range(first + 8 * step * i, first + 8 * step * (i + 1), step), i, stream)
        for i in range(count)
    ]


def encode_unpacketized_stream(numbers):
    return b"".join(encode_event(number, unpacketized=True) for number in numbers)


def patch_bytes(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


class Process(processes.Process):
    def __init__(self, command, timeout=TIMEOUT_SECONDS, **options):
        super().__init__(command, timeout, **options)


def run_program(*arguments, program=CTFKIT, limits=(), **options):
    """Returns the CompletedProcess. `limits` has pairs of a resource and its limit."""

    def set_limits():
        for limit, value in limits:
            resource.setrlimit(limit, (value, value))

    options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, "timeout": TIMEOUT_SECONDS, **options}
    return subprocess.run(
        [program, *map(str, arguments)],
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="surrogateescape",
        preexec_fn=set_limits if limits else None,
        check=False,
        **options,
    )


def parse_event_numbers(text):
    return [int(number) for number in re.findall(r"\{ n = (\d+)", text)]


class TraceTestCase(unittest.TestCase):
    maxDiff = 2000

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_trace(self, metadata=PACKETIZED, name="trace", **files):
        """Writes a trace directory and returns its path. Each of `files` is bytes or an iterable of
        bytes."""
        path = self.directory / name
        path.mkdir(parents=True, exist_ok=True)
        (path / "metadata").write_bytes(
            metadata.encode() if isinstance(metadata, str) else metadata
        )
        for file, content in files.items():
            (path / file).write_bytes(content if isinstance(content, bytes) else b"".join(content))
        return path

    def run_documented_script(self, script):
        """Runs `script` in bash, with `examples` in the working directory and ctfkit on PATH."""
        if not (self.directory / "examples").exists():
            (self.directory / "examples").symlink_to(ROOT / "examples")
        environment = {**ENVIRONMENT, "PATH": f"{BUILD.resolve()}:{ENVIRONMENT['PATH']}"}
        options = {"program": "bash", "cwd": self.directory, "env": environment}
        return run_program("-e", "-o", "pipefail", "-c", script, **options)

    def assert_events(self, arguments, numbers, status=0, message="", **options):
        """Runs ctfkit, and checks the events' `numbers`, the exit `status`, and that standard error
        matches the regular expression `message`. An empty `message` requires it to be empty."""
        result = run_program(
            *(arguments if isinstance(arguments, list) else [arguments]), **options
        )
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(parse_event_numbers(result.stdout), list(numbers), result.stderr)
        self.assertRegex(result.stderr, message or r"\A\Z")
        return result
