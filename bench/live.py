"""Measures live input: latency, idle CPU use, memory, and throughput from LTTng's relay."""

import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lttng import Lttng, find_free_port
from processes import TIMEOUT_SECONDS, Process, wait_until
from timing import Bench, Command, measure_peak_mebibytes, print_heading, print_row

TYPES = """/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };
    typealias integer { size = 8; } := byte; event { name = e; fields := struct { byte n; }; };"""
LAYOUTS = {
    "packets": (TYPES + "stream { packet.context := struct { byte packet_size; }; };", b"\x10\1"),
    "no packets": (TYPES, b"\1"),
}
# The intervals before and during the measurement of idle CPU use.
WARM_UP_SECONDS, IDLE_SECONDS = 0.3, 3


@contextmanager
def start_viewer(command: Command, **options: Any) -> Iterator[Process]:
    with Process(command, stdout=subprocess.PIPE, bufsize=0, **options) as process:
        try:
            wait_until(lambda: process.poll() is not None or process.is_waiting_for_input())
            yield process
        finally:
            process.kill()


def measure_latency(bench: Bench, metadata: Path, layout: str, is_serial: bool) -> None:
    text, record = LAYOUTS[layout]
    metadata.write_text(text)
    write_end, read_end = os.openpty() if is_serial else reversed(os.pipe())
    source = os.ttyname(read_end) if is_serial else "-"
    delays = []
    with start_viewer([bench.ctfkit, source, "--metadata", metadata], stdin=read_end) as viewer:
        assert viewer.stdout
        for round_number in range(100):
            # The pause is the input: it varies the phase of the write against the reader's timers.
            time.sleep(round_number % 20 / 1000)
            start = time.perf_counter()
            os.write(write_end, record)
            if viewer.stdout.readline() != b"e: { n = 1 }\n":
                sys.exit(f"{source}: the output line does not match the event that was written")
            delays.append(1000 * (time.perf_counter() - start))
    os.close(write_end)
    os.close(read_end)
    name = f"{'Pseudo-terminal' if is_serial else 'Pipe'}, {layout}"
    print_row(name, f"{statistics.median(delays):.0f} ms", f"{max(delays):.0f} ms")


def measure_idle_cpu(name: str, command: Command) -> None:
    with start_viewer(command, stdin=subprocess.PIPE) as viewer:
        counters = Path(f"/proc/{viewer.pid}/schedstat")
        time.sleep(WARM_UP_SECONDS)
        before = int(counters.read_text().split()[0])
        time.sleep(IDLE_SECONDS)
        used = int(counters.read_text().split()[0]) - before
        if viewer.poll() is not None:
            sys.exit(f"{name}: exited with status {viewer.returncode} while its input was open")
    print_row(name, f"{used / 1e7 / IDLE_SECONDS:.2f}%")


def measure_pipe_memory(bench: Bench, name: str, trace: Path, *arguments: object) -> None:
    cells = []
    for event_count in 5_000_000, 50_000_000:
        source: Command = [
            bench.build_directory / "bench/synthesize",
            name,
            str(event_count),
            *map(str, arguments),
        ]
        with Process(source, stdout=subprocess.PIPE) as producer:
            command: Command = [bench.ctfkit, "-", "--metadata", trace / "metadata"]
            cells.append(f"{measure_peak_mebibytes(command, producer.stdout):.1f} MiB")
    print_row(f"{name.capitalize()} layout", *cells)


def time_relay_transfer(bench: Bench, viewer: Command, output: Path) -> float:
    """Returns the seconds that `viewer` takes to drain a relay. It is stopped while the relay
    fills, so that the time excludes the traced program."""
    with Lttng() as lttng, output.open("w+b") as text:
        url = lttng.create_live_session("bench", 100_000)
        lttng.enable_events("shop:*")
        lttng("start")
        lttng.run_program(bench.build_directory / "bench/shop", 2)
        listing: Command = [bench.ctfkit, url.partition("/host")[0]]
        wait_until(
            lambda: url.encode() in subprocess.check_output(listing, timeout=TIMEOUT_SECONDS)
        )
        with Process([*viewer, "-i", "lttng-live", url], stdout=text) as process:
            wait_until(
                lambda: b"1 client" in subprocess.check_output(listing, timeout=TIMEOUT_SECONDS)
            )
            # The viewer blocks at each request, so this lets it fetch the streams and metadata.
            switch_count = process.count_context_switches() + 10
            wait_until(lambda: process.count_context_switches() >= switch_count)
            process.send_signal(signal.SIGSTOP)
            lttng.run_program(bench.build_directory / "bench/shop", bench.event_count)
            lttng("destroy")
            start = time.perf_counter()
            process.send_signal(signal.SIGCONT)
        elapsed = time.perf_counter() - start
        text.seek(0)
        if output.is_file() and sum(1 for _ in text) < 0.99 * bench.event_count:
            sys.exit(f"{viewer[0]} printed under 99% of {bench.event_count} events")
    return elapsed


def run_benchmark(bench: Bench) -> None:
    workloads = bench.workloads
    with tempfile.TemporaryDirectory() as directory:
        scratch, metadata = Path(directory), Path(directory, "metadata")
        print_heading("Input", "Median latency", "Maximum latency of 100")
        for is_serial in False, True:
            for layout in LAYOUTS:
                measure_latency(bench, metadata, layout, is_serial)

        print_heading("Idle input", "CPU use")
        address = f"udp://127.0.0.1:{find_free_port(socket.SOCK_DGRAM)}"
        measure_idle_cpu("Pipe", [bench.ctfkit, "-", "--metadata", metadata])
        measure_idle_cpu("UDP", [bench.ctfkit, address, "--metadata", metadata])
        measure_idle_cpu(
            "`--follow`, 8 files", [bench.ctfkit, "--follow", workloads.get_kernel_trace(80)]
        )
        with Lttng() as lttng:
            url = lttng.create_live_session("bench", 1_000_000)
            lttng.enable_events("shop:*")
            lttng("start")
            lttng.run_program(bench.build_directory / "bench/shop", 2)
            measure_idle_cpu("LTTng live", [bench.ctfkit, url])

        print_heading("Peak memory, piped to text", "5,000,000 events", "50,000,000 events")
        measure_pipe_memory(bench, "kernel", workloads.get_kernel_trace(80), 1, 0, 256 << 10, 0)
        measure_pipe_memory(bench, "firmware", workloads.get_firmware_trace(80))

        print_heading("LTTng live, as text", "Babeltrace events/s", "ctfkit events/s", "Speedup")
        for name, output in ("To a file", scratch / "text"), ("To `/dev/null`", Path(os.devnull)):
            peer_time, ctfkit_time = (
                statistics.median(
                    time_relay_transfer(bench, [item], output) for _ in range(bench.round_count)
                )
                for item in (bench.peer, bench.ctfkit)
            )
            rates = (
                f"{bench.event_count / item / 1e6:.2f} million" for item in (peer_time, ctfkit_time)
            )
            print_row(name, *rates, f"{peer_time / ctfkit_time:.1f}x")
