"""Compares the Python package with Babeltrace's bindings, and measures the Parquet export."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from processes import TIMEOUT_SECONDS
from timing import Bench, Command, measure_peak_mebibytes, print_heading, print_row

READERS = Path(__file__).with_name("python_readers.py")
# Debian's interpreter, which has python3-bt2.
SYSTEM_PYTHON = "/usr/bin/python3"
# Babeltrace's bindings would need minutes for a complete workload.
PEER_EVENTS, CHECKED_EVENTS = 100_000, 10_000
METHODS = ["bt2", "events", "tables"]


def compare_readers(bench: Bench, name: str, trace: Path, field: str) -> None:
    def run_reader(method: str, limit: int, mode: str) -> list[str]:
        python = SYSTEM_PYTHON if method == "bt2" else bench.build_directory / "python/run"
        command: Command = [python, READERS, method, trace, field, str(limit), mode]
        return subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS).split()

    if len({run_reader(method, CHECKED_EVENTS, "digest")[0] for method in METHODS}) > 1:
        sys.exit(f"{name}: the readers give different values")
    rates: dict[str, list[float]] = {method: [] for method in METHODS}
    for method in [*METHODS, "tables", "tables"] * bench.round_count:
        count, seconds = run_reader(method, PEER_EVENTS if method == "bt2" else sys.maxsize, "time")
        rates[method].append(int(count) / float(seconds))
    peer, events, tables = (statistics.median(rates[method]) for method in METHODS)
    print_row(
        name,
        "All" if field == "all" else f"`{field}`",
        f"{round(peer, -2):,.0f}",
        f"{events / 1e6:.1f} million",
        f"{events / peer:.0f}x",
        f"{tables / 1e6:.1f} million",
        f"{tables / peer:.0f}x",
    )


def measure_parquet(bench: Bench, events: int) -> None:
    trace, output = bench.workloads.get_kernel_trace(events), bench.workloads.directory / "parquet"
    shutil.rmtree(output, ignore_errors=True)
    start = time.perf_counter()
    peak = measure_peak_mebibytes(
        [bench.build_directory / "python/run", "-m", "ctfkit", "parquet", trace, output]
    )
    print_row(f"{events:,}", f"{time.perf_counter() - start:.1f} s", f"{peak:.0f} MiB")
    shutil.rmtree(output)


def run_benchmark(bench: Bench) -> None:
    workloads, events = bench.workloads, bench.event_count
    print_heading(
        "Workload",
        "Fields",
        "`bt2` events/s",
        "Iteration events/s",
        "Iteration speedup",
        "Table events/s",
        "Table speedup",
    )
    for name, trace in (
        ("LTTng-UST", workloads.get_lttng_trace(events)),
        ("Kernel", workloads.get_kernel_trace(events)),
    ):
        for field in "all", "cpu_id":
            compare_readers(bench, name, trace, field)
    print_heading("Kernel events to Parquet", "Time", "Peak memory")
    for length in events, 10 * events:
        measure_parquet(bench, length)
