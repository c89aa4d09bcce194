"""Times `ctfkit analyze` on a real kernel trace, repeated in time, against Babeltrace's text."""

import re
import shutil
import subprocess
from pathlib import Path

from processes import TIMEOUT_SECONDS
from timing import Bench, measure_medians, measure_peak_mebibytes, print_heading, print_row

JOBS = [
    ["analyze", "cpu"],
    ["analyze", "latency"],
    ["analyze", "io"],
    ["analyze", "critical-path", "--span", "fsync"],
    ["analyze"],
    ["convert", "-o", "folded"],
    ["convert", "--where", "@tid == 1"],
]
TIMESTAMP_PATTERN = re.compile(rb'\{"timestamp":(\d+)(.*\n)')
PAUSE_NS = 1_000_000


def read_events(ctfkit: Path, trace: Path) -> list[tuple[int, bytes]]:
    """Returns the time of each event, and the rest of its line of JSON."""
    lines = subprocess.check_output([ctfkit, trace, "-o", "jsonl"], timeout=TIMEOUT_SECONDS)
    return [(int(match[1]), match[2]) for match in TIMESTAMP_PATTERN.finditer(lines)]


def write_repeated_trace(
    ctfkit: Path, source: Path, events: list[tuple[int, bytes]], count: int, output: Path
) -> Path:
    """Writes `count` copies of `events`, one after another, with the metadata of `source`."""
    period = events[-1][0] - events[0][0] + PAUSE_NS
    lines = b"".join(
        b'{"timestamp":%d%s' % (time + index * period, rest)
        for index in range(count)
        for time, rest in events
    )
    shutil.rmtree(output, ignore_errors=True)
    output.parent.mkdir(parents=True, exist_ok=True)
    command: list[str | Path] = [ctfkit, "import", "-", "--metadata", source / "metadata"]
    subprocess.run([*command, "-w", output], input=lines, check=True, timeout=TIMEOUT_SECONDS)
    return output


def run_benchmark(bench: Bench) -> None:
    source = bench.kernel_trace
    if not source:
        print("\nThe analyses are not measured: give an LTTng kernel trace with --kernel-trace.")
        return
    events = read_events(bench.ctfkit, source)
    count = max(bench.event_count // len(events) + 1, 10)
    directory = bench.build_directory / "workloads"
    short, long = (
        write_repeated_trace(bench.ctfkit, source, events, n, directory / f"real-kernel-{n}")
        for n in (count // 10, count)
    )
    peer_seconds, *seconds = measure_medians(
        [bench.peer, long], [[bench.ctfkit, *job, long] for job in JOBS], bench.round_count
    )
    print(f"\nBabeltrace prints {count * len(events):,} events in {peer_seconds:.2f} s.")
    print_heading("Command", "Time", "Speedup", "Peak memory", "At a tenth of the length")
    for job, job_seconds in zip(JOBS, seconds, strict=True):
        print_row(
            f"`{' '.join(job)}`",
            f"{1000 * job_seconds:.0f} ms",
            f"{peer_seconds / job_seconds:.1f}x",
            *(f"{measure_peak_mebibytes([bench.ctfkit, *job, t]):.1f} MiB" for t in (long, short)),
        )
