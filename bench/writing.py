"""Times CTF-to-CTF conversion, the writer API and `import`, all writing to regular files."""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from processes import TIMEOUT_SECONDS
from reading import count_agreeing_events
from timing import Bench, Command, measure_peak_mebibytes, print_heading, print_row, time_command


def clear_output(output: Path, command: Command) -> Command:
    shutil.rmtree(output, ignore_errors=True)
    return command


def format_directory_size(directory: Path) -> str:
    return f"{sum(path.stat().st_size for path in directory.rglob('*')) / 1e6:.0f} MB"


def measure_conversion(bench: Bench, name: str, trace: Path, scratch: Path) -> None:
    peer_output, output = scratch / "theirs", scratch / "ours"
    peer: Command = [bench.peer, trace, "-o", "ctf", "-w", peer_output]
    command: Command = [bench.ctfkit, trace, "-o", "ctf", "-w", output]
    peer_times, times = [], []
    for _ in range(bench.round_count):
        peer_times.append(time_command(clear_output(peer_output, peer)))
        times += [time_command(clear_output(output, command)) for _ in range(3)]
    count_agreeing_events([bench.peer, trace], [bench.peer, output])
    peer_time = statistics.median(peer_times)
    print_row(
        name,
        f"{peer_time:.2f} s",
        f"{peer_time / statistics.median(times):.1f}x",
        f"{measure_peak_mebibytes(clear_output(output, command)):.1f} MiB",
        format_directory_size(output),
        format_directory_size(peer_output),
    )


def measure_write_rate(
    bench: Bench, name: str, event_count: int, output: Path, command: Command
) -> None:
    time = statistics.median(
        time_command(clear_output(output, command)) for _ in range(bench.round_count)
    )
    totals = subprocess.check_output(
        [bench.ctfkit, "check", output], text=True, timeout=TIMEOUT_SECONDS
    )
    if not totals.startswith(f"{event_count:,} events"):
        sys.exit(f"{name}: expected {event_count:,} events, but check prints: {totals}")
    print_row(name, f"{event_count:,}", f"{event_count / time / 1e6:.1f} million")


def run_benchmark(bench: Bench) -> None:
    workloads, event_count = bench.workloads, bench.event_count
    scratch = workloads.directory / "scratch"
    print_heading(
        "CTF to CTF",
        "Babeltrace time",
        "Speedup",
        "ctfkit peak memory",
        "ctfkit output size",
        "Babeltrace output size",
    )
    measure_conversion(bench, "LTTng-UST", workloads.get_lttng_trace(event_count), scratch)
    measure_conversion(bench, "Kernel, 8 streams", workloads.get_kernel_trace(event_count), scratch)
    measure_conversion(
        bench, "250 traces, 1,000 streams", workloads.get_many_traces(event_count), scratch
    )

    print_heading("Writing on one thread", "Events", "Events/s")
    output, records, kernel = (
        scratch / "ours",
        scratch / "events.jsonl",
        workloads.get_kernel_trace(event_count),
    )
    command: Command = [bench.build_directory / "bench/write_events", output, str(10 * event_count)]
    measure_write_rate(bench, "Writer API, 2 or 3 fields", 10 * event_count, output, command)
    time_command([bench.ctfkit, kernel, "-o", "jsonl", "-w", records])
    command = [bench.ctfkit, "import", records, "--metadata", kernel / "metadata", "-w", output]
    measure_write_rate(bench, "`import`, kernel", event_count, output, command)
    shutil.rmtree(scratch)
