"""Times synthetic traces with layouts that the main workloads lack, relative to Babeltrace."""

import json
import os
import random
import shutil
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import TIMEOUT_SECONDS, Process
from python_package import READERS
from reading import count_agreeing_events
from timing import (
    Bench,
    Command,
    get_babeltrace_version,
    measure_medians,
    print_heading,
    print_row,
    time_command,
)

FieldClass = dict[str, Any]
STEP = 64  # cycles between the events of a stream; a timestamp has 8 bits
PACKET_PREFIX = struct.Struct("<IIQQQQ")
CORPUS = Path(__file__).resolve().parents[2] / "shared/corpus"


def make_integer(bits: int, *roles: str) -> FieldClass:
    kind = {"type": "fixed-length-unsigned-integer", "length": bits, "byte-order": "little-endian"}
    return {**kind, "alignment": 8, **({"roles": roles} if roles else {})}


def make_structure(**members: FieldClass) -> FieldClass:
    entries = [{"name": name, "field-class": kind} for name, kind in members.items()]
    return {"type": "structure", "member-classes": entries}


def make_dynamic_field(kind: str, element: FieldClass | None = None) -> FieldClass:
    inner = {"element-field-class": element} if element else {}
    sized = {"type": f"dynamic-length-{kind}", "length-field-location": {"path": ["n"]}, **inner}
    return make_structure(n=make_integer(32), items=sized)


def make_nested_structure(depth: int) -> FieldClass:
    return make_structure(
        n=make_integer(16), **({"inner": make_nested_structure(depth - 1)} if depth > 1 else {})
    )


def generate_words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(["trace", "packet", "naïve", "/var/log", "timeout"], k=count))


def encode_sequence(count: int, encode_item: Callable[[], bytes]) -> bytes:
    return struct.pack("<I", count) + b"".join(encode_item() for _ in range(count))


def generate_leb128(rng: random.Random) -> bytes:
    *groups, last = (rng.getrandbits(7) for _ in range(rng.randint(1, 8)))
    return bytes([*(group | 0x80 for group in groups), last])


PAIR = make_structure(a=make_integer(32), b=make_integer(16))
STRING: FieldClass = {"type": "null-terminated-string"}


@dataclass
class SyntheticWorkload:
    payload: FieldClass
    encode_payload: Callable[[random.Random], bytes] = lambda rng: rng.randbytes(6)
    megabytes: int = 16
    classes: int = 1
    streams: int = 1
    packet_size: int = 256 << 10

    def format_metadata(self) -> str:
        header = make_structure(
            magic=make_integer(32, "packet-magic-number"), id=make_integer(32, "data-stream-id")
        )
        context = make_structure(
            total=make_integer(64, "packet-total-length"),
            content=make_integer(64, "packet-content-length"),
            begin=make_integer(64, "default-clock-timestamp"),
            end=make_integer(64, "packet-end-default-clock-timestamp"),
        )
        stream = {
            "default-clock-class-id": "c",
            "packet-context-field-class": context,
            "event-record-header-field-class": make_structure(
                id=make_integer(16, "event-record-class-id"),
                time=make_integer(8, "default-clock-timestamp"),
            ),
        }
        event = {"type": "event-record-class", "payload-field-class": self.payload}
        fragments = [
            {"type": "preamble", "version": 2},
            {"type": "trace-class", "packet-header-field-class": header},
            {"type": "clock-class", "id": "c", "frequency": 10**9},
            {"type": "data-stream-class", **stream},
            *({**event, "id": i, "name": f"event{i}"} for i in range(self.classes)),
        ]
        return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)

    def encode_block(self, rng: random.Random, stream: int, size: int) -> tuple[bytes, int]:
        """Returns events and their count. They cover complete periods of the 8-bit timestamp, so
        that the block can be repeated."""
        data, count = bytearray(), 0
        while True:
            period = b"".join(
                struct.pack("<HB", rng.randrange(self.classes), timestamp)
                + self.encode_payload(rng)
                for timestamp in range(stream, 256, STEP)
            )
            if data and len(data) + len(period) > size:
                return bytes(data), count
            data += period
            count += 256 // STEP

    def write_trace(self, path: Path) -> None:
        (path / "metadata").write_text(self.format_metadata())
        rng, capacity = random.Random(1), self.packet_size - PACKET_PREFIX.size
        for stream in range(self.streams):
            block, count = self.encode_block(rng, stream, min(capacity, 256 << 10))
            repeats = max(capacity // len(block), 1)
            size, duration = PACKET_PREFIX.size + repeats * len(block), repeats * count * STEP
            with (path / f"stream{stream}").open("wb") as file:
                for begin in range(
                    0, (self.megabytes << 20) // self.streams // size * duration, duration
                ):
                    times = begin, begin + duration - 1
                    file.write(PACKET_PREFIX.pack(0xC1FC1FC1, stream, 8 * size, 8 * size, *times))
                    file.writelines([block] * repeats)


WORKLOADS = {
    "Long strings": SyntheticWorkload(
        make_structure(s=STRING), lambda rng: generate_words(rng, 300).encode() + b"\0", 128
    ),
    "Structures 30 deep": SyntheticWorkload(
        make_nested_structure(30), lambda rng: rng.randbytes(60)
    ),
    "Arrays of structures": SyntheticWorkload(
        make_dynamic_field("array", PAIR),
        lambda rng: encode_sequence(rng.randrange(40), lambda: rng.randbytes(6)),
    ),
    "Arrays of strings": SyntheticWorkload(
        make_dynamic_field("array", STRING),
        lambda rng: encode_sequence(
            rng.randrange(20), lambda: generate_words(rng, 2).encode() + b"\0"
        ),
        32,
    ),
    "Blobs of 16 KiB": SyntheticWorkload(
        make_dynamic_field("blob"), lambda rng: struct.pack("<I", 16384) + rng.randbytes(16384)
    ),
    "Variable-length integers": SyntheticWorkload(
        make_structure(**{name: {"type": "variable-length-unsigned-integer"} for name in "abcd"}),
        lambda rng: b"".join(generate_leb128(rng) for _ in range(4)),
    ),
    "UTF-16": SyntheticWorkload(
        make_structure(s={**STRING, "encoding": "utf-16le"}),
        lambda rng: (generate_words(rng, 6) + "\0").encode("utf-16le"),
        64,
    ),
    "5,000 event classes": SyntheticWorkload(PAIR, classes=5000),
    "64 streams in lockstep": SyntheticWorkload(PAIR, streams=64, packet_size=16 << 10),
    "Packets of 256 bytes": SyntheticWorkload(PAIR, packet_size=256),
    "One packet of 2 GB": SyntheticWorkload(
        make_structure(s=STRING),
        lambda rng: generate_words(rng, 30).encode() + b"\0",
        2048,
        packet_size=2 * 10**9,
    ),
}


def list_files(trace: Path) -> list[Path]:
    return [path for path in trace.rglob("*") if path.is_file()]


def time_with_cold_cache(command: Command, trace: Path) -> float:
    os.sync()
    for path in list_files(trace):
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return time_command(command)


def time_with_redirection(command: Command, redirection: str) -> float:
    return time_command(["sh", "-c", f'"$@" {redirection}', "sh", *command])


def measure_conversion_ratio(bench: Bench, trace: Path) -> float | None:
    output = bench.workloads.directory / "output"
    flags: Command = [trace, "-o", "ctf", "-w", output]

    def clean_up() -> None:
        shutil.rmtree(output, ignore_errors=True)

    start = time.perf_counter()
    with Process(
        [bench.peer, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        has_failed = process.wait() != 0
    peer = time.perf_counter() - start
    times = []
    for _ in range(5):
        clean_up()
        times.append(time_command([bench.ctfkit, *flags]))
    clean_up()
    return None if has_failed else peer / statistics.median(times)


def time_python_reader(bench: Bench, method: str, trace: Path) -> float:
    command: Command = [
        bench.build_directory / "python/run",
        READERS,
        method,
        trace,
        "all",
        str(sys.maxsize),
    ]
    return float(subprocess.check_output([*command, "time"], timeout=TIMEOUT_SECONDS).split()[1])


def measure_workload(
    bench: Bench, name: str, trace: Path
) -> tuple[list[float | None], str, list[float]]:
    small: Command = ["-e", "0.0001"] if name in WORKLOADS else []
    count_agreeing_events([bench.peer, trace, *small], [bench.ctfkit, trace, *small])
    ctfkit: list[Command] = [
        [bench.ctfkit, trace],
        [bench.ctfkit, trace, "--limit", "1"],
        ["cat", *list_files(trace)],
    ]
    peer, text, startup, cat = measure_medians([bench.peer, trace], ctfkit, 1)
    ctfkit = [[bench.ctfkit, "check", trace], [bench.build_directory / "bench/read_fields", trace]]
    dummy, check, api = measure_medians([bench.peer, trace, "-o", "dummy"], ctfkit, 1)
    python = (peer / time_python_reader(bench, method, trace) for method in ("events", "batches"))
    ratios = [
        peer / text,
        dummy / check,
        dummy / api,
        measure_conversion_ratio(bench, trace),
        *python,
    ]
    return ratios, name, [startup, cat, check, text]


def measure_workloads(bench: Bench) -> None:
    traces = {
        name: bench.workloads.get_or_create("shape-" + name.replace(" ", "-"), workload.write_trace)
        for name, workload in WORKLOADS.items()
    }
    cases = [
        path for path in CORPUS.glob("*/*/trace") if (path.parent / "expected.txt.xz").exists()
    ]
    cases.sort(key=lambda trace: sum(path.stat().st_size for path in list_files(trace)))
    traces |= {f"Corpus: {trace.parent.name}": trace for trace in cases[-3:]}
    rows = [measure_workload(bench, name, trace) for name, trace in traces.items()]
    rows.sort(key=lambda row: row[0][0] or 0)
    print_heading(
        "Speedup by workload",
        "Text",
        "`check`",
        "C API",
        "CTF to CTF",
        "Python events",
        "Python tables",
    )
    for ratios, name, _ in rows:
        print_row(
            name, *("Babeltrace fails" if item is None else f"{item:.1f}x" for item in ratios)
        )
    print_heading("Time by workload", "Start-up", "`cat`", "`check`", "Text")
    for _, name, times in rows:
        print_row(name, *(f"{1000 * item:.0f} ms" for item in times))


def measure_io_conditions(bench: Bench) -> None:
    trace, output = (
        bench.workloads.get_lttng_trace(bench.event_count),
        bench.workloads.directory / "output",
    )
    commands: list[Command] = [[bench.peer, trace], [bench.ctfkit, trace]]
    print_heading(
        "LTTng-UST as text",
        "Babeltrace time",
        "ctfkit time",
        "Speedup",
        "Time to copy as many bytes",
    )

    def print_times(name: str, peer: float, ctfkit: float, copy_time: float) -> None:
        print_row(
            name, f"{peer:.2f} s", f"{ctfkit:.2f} s", f"{peer / ctfkit:.1f}x", f"{copy_time:.2f} s"
        )

    commands.append(["cat", *list_files(trace)])
    print_times(
        "From a cold cache", *(time_with_cold_cache(command, trace) for command in commands)
    )
    time_with_redirection(commands[1], f">'{output}'")
    commands[2] = [
        "dd",
        "if=/dev/zero",
        "bs=128K",
        f"count={output.stat().st_size >> 17}",
        "status=none",
    ]
    output.unlink()
    for name, end in ("To a file", f">'{output}'"), ("To a pipe", "| cat >/dev/null"):
        times = []
        for command in commands:
            times.append(time_with_redirection(command, end))
            output.unlink(missing_ok=True)
        print_times(name, *times)


def run_benchmark(bench: Bench) -> None:
    if get_babeltrace_version(bench.peer).startswith("2.0"):
        print("\nThe other shapes are CTF 2, which needs Babeltrace 2.1.")
    else:
        measure_workloads(bench)
    measure_io_conditions(bench)
