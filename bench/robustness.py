"""Measures recovery in unpacketized streams, and how cost scales with the size of the metadata."""

import random
import re
import resource
import struct
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from processes import TIMEOUT_SECONDS
from timing import Bench, print_heading, print_row

PRELUDE = """/* CTF 1.8 */
typedef integer { size = 8; } u8; typedef integer { size = 32; } u32;
typedef integer { size = 8; encoding = ASCII; } letter;
trace { major = 1; minor = 8; byte_order = le; };
"""
# Like Zephyr's events: 70 of the 256 ids are valid, and half of the classes have a thread name.
FIRMWARE_CLASSES = "".join(
    f"event {{ id = {16 + i}; name = e; fields := struct {{ u32 n; {'letter name[20];' * (i % 2)} }}; }};"
    for i in range(70)
)
# Like Zephyr's function instrumentation: ids 0 and 1, one event size, and many zero bytes.
CALL_CLASSES = "".join(
    f"""event {{ id = {i}; name = {name}; fields := struct {{
    u32 callee; integer {{ size = 64; }} time; u32 thread; letter name[16]; }}; }};"""
    for i, name in enumerate(["enter", "leave"])
)
EVENT_COUNT, TRIAL_COUNT = 400, 200

EventEncoder = Callable[[random.Random], list[bytes]]


def encode_firmware_events(rng: random.Random, has_times: bool) -> list[bytes]:
    events, clock = [], rng.getrandbits(32)
    for number in range(EVENT_COUNT):
        class_index, clock = rng.randrange(70), clock + int(rng.expovariate(1 / 50_000))
        name = rng.choice([b"main", b"idle", b"sysworkq"]).ljust(20, b"\0") * (class_index % 2)
        timestamp = struct.pack("<I", clock % 2**32) * has_times
        events.append(timestamp + struct.pack("<BI", 16 + class_index, 0x20001000 + number) + name)
    return events


def encode_call_events(rng: random.Random) -> list[bytes]:
    return [
        struct.pack(
            "<BIQI16s",
            rng.randrange(2),
            0x08001000 + 4 * rng.randrange(300),
            7_000_000 + 48_000 * index + rng.randrange(900),
            0x20001950,
            b"main",
        )
        for index in range(EVENT_COUNT)
    ]


def read_lines(ctfkit: Path, trace: Path, stream: bytes) -> set[bytes]:
    """Returns the lines of `stream`, with times modulo 2**32 since corruption may hide a wrap."""
    (trace / "stream").write_bytes(stream)
    command = [str(ctfkit), "--clock-cycles", "--no-delta", str(trace)]
    text = subprocess.run(command, capture_output=True, check=False, timeout=TIMEOUT_SECONDS).stdout
    return set(re.sub(rb"(?m)^\[(\d+)]", lambda m: b"%d" % (int(m[1]) % 2**32), text).splitlines())


def run_trials(
    ctfkit: Path, trace: Path, encode_events: EventEncoder, is_at_start: bool
) -> tuple[float, float]:
    """Removes bytes from the start of each stream, or else at a random offset. Returns the fraction
    of intact events that are recovered, and the mean number of false events."""
    rng, recovered_count, intact_count, false_count = random.Random(1), 0, 0, 0
    for _ in range(TRIAL_COUNT):
        events = encode_events(rng)
        data = b"".join(events)
        start = 0 if is_at_start else rng.randrange(len(data) - 100)
        end = start + rng.randint(1, 40 if start else len(events[0]) - 1)
        expected = read_lines(ctfkit, trace, data)
        actual = read_lines(ctfkit, trace, data[:start] + data[end:])
        recovered_count += len(actual & expected)
        false_count += len(actual - expected)
        offset = 0
        for event in events:
            intact_count += offset + len(event) <= start or offset >= end
            offset += len(event)
    return recovered_count / intact_count, false_count / TRIAL_COUNT


def measure_recovery(ctfkit: Path) -> None:
    print_heading(
        "Event header", "Corruption", "Intact events recovered", "False events per corruption"
    )
    with_times = partial(encode_firmware_events, has_times=True)
    without_times = partial(encode_firmware_events, has_times=False)
    layouts: list[tuple[str, str, str, EventEncoder]] = [
        ("id and timestamp", "u32 timestamp; u8 id;", FIRMWARE_CLASSES, with_times),
        ("id only", "u8 id;", FIRMWARE_CLASSES, without_times),
        (
            "id only; ids 0 and 1, zero-heavy events of one size",
            "u8 id;",
            CALL_CLASSES,
            encode_call_events,
        ),
    ]
    for label, header, classes, encode_events in layouts:
        with tempfile.TemporaryDirectory() as directory:
            trace = Path(directory)
            stream = f"stream {{ event.header := struct {{ {header} }}; }};"
            (trace / "metadata").write_text(PRELUDE + stream + classes)
            for name, is_at_start in (
                ("starts within an event", True),
                ("1 to 40 bytes missing", False),
            ):
                recovered, false_mean = run_trials(ctfkit, trace, encode_events, is_at_start)
                print_row(label, name, f"{recovered:.2%}", f"{false_mean:.2f}")


def format_single_event_metadata(members: str) -> str:
    return f"{PRELUDE} event {{ name = e; fields := struct {{ {members} }}; }};"


def write_many_classes(trace: Path, count: int) -> None:
    event = "event {{ id = {0}; name = e{0}; fields := struct {{ u8 a; string b; }}; }};"
    header = "stream { event.header := struct { u32 id; }; };"
    (trace / "metadata").write_text(PRELUDE + header + "".join(map(event.format, range(count))))
    (trace / "s").write_bytes(b"".join(struct.pack("<IH", i, 1) for i in range(count)))


def write_many_labels(trace: Path, count: int) -> None:
    labels = ",".join(f"l{i}" for i in range(count))
    (trace / "metadata").write_text(format_single_event_metadata(f"enum : u32 {{ {labels} }} l;"))
    (trace / "s").write_bytes(struct.pack(f"<{count}I", *range(count)))


def write_many_members(trace: Path, count: int) -> None:
    (trace / "metadata").write_text(
        format_single_event_metadata("".join(f"u8 m{i};" for i in range(count)))
    )
    (trace / "s").write_bytes(b"\1" * count)


def write_many_streams(trace: Path, count: int) -> None:
    (trace / "metadata").write_text(format_single_event_metadata("u32 n;"))
    for i in range(count):
        (trace / f"s{i}").write_bytes(struct.pack("<I", i + 1) * 100)


def measure_cost(ctfkit: Path, write_trace: Callable[[Path, int], None], count: int) -> str:
    with tempfile.TemporaryDirectory() as trace:
        write_trace(Path(trace), count)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = ["time", "--format=%M", str(ctfkit), trace]
        result = subprocess.run(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
            timeout=TIMEOUT_SECONDS,
        )
        cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{count:,}: {cpu_seconds * 1000:.0f} ms, {int(result.stderr) / 1024:.0f} MiB"


def measure_scaling(ctfkit: Path) -> None:
    print_heading("Dimension", "Count: CPU time, peak memory", "At 10 times the count")
    dimensions = [
        ("Event classes", write_many_classes, 10_000),
        ("Labels", write_many_labels, 10_000),
        ("Members", write_many_members, 10_000),
        ("Streams", write_many_streams, 1000),
    ]
    for name, write_trace, count in dimensions:
        print_row(name, *(measure_cost(ctfkit, write_trace, size) for size in (count, 10 * count)))


def run_benchmark(bench: Bench) -> None:
    measure_recovery(bench.ctfkit)
    measure_scaling(bench.ctfkit)
