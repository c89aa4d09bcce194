"""Times exports, summaries and a filter, relative to Babeltrace's text output of the same trace."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from processes import TIMEOUT_SECONDS, Process
from timing import Bench, Command, measure_medians, measure_peak_mebibytes, print_heading, print_row

# A field name, and the upper bound on its value that selects 1% of the events.
Filter = tuple[str, int]
SHOP_FILTER, KERNEL_FILTER = ("bytes", 5000), ("bytes_req", 492)


def make_commands(
    bench: Bench, trace: Path, event_filter: Filter, scratch: Path
) -> dict[str, Command]:
    ctfkit = bench.ctfkit
    return {
        "`jsonl`": [ctfkit, trace, "-o", "jsonl"],
        "`csv`": [ctfkit, trace, "-o", "csv", "-w", scratch / "tables"],
        "`trace-event`": [ctfkit, trace, "-o", "trace-event"],
        "`stats`": [ctfkit, "stats", trace, "--json"],
        "`html`": [ctfkit, trace, "-o", "html"],
        "1% filter": [ctfkit, trace, "--where", f"{event_filter[0]} < {event_filter[1]}"],
        "`sqlite`": [ctfkit, trace, "-o", "sqlite", "-w", scratch / "events.db"],
    }


def read_lines(command: Command) -> Iterator[bytes]:
    with Process(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield from process.stdout
    if process.returncode:
        sys.exit(f"{command[0]} failed with status {process.returncode}")


def check_counts(peer: Command, commands: dict[str, Command], event_filter: Filter) -> None:
    field = re.compile(rb" %s = (\d+)" % event_filter[0].encode())
    event_count = selected_count = 0
    for line in read_lines(peer):
        match = field.search(line)
        event_count += 1
        selected_count += match is not None and int(match[1]) < event_filter[1]
    counts = [sum(1 for _ in read_lines(commands[name])) for name in ("`jsonl`", "1% filter")]
    counts.append(
        json.loads(subprocess.check_output(commands["`stats`"], timeout=TIMEOUT_SECONDS))["events"]
    )
    if counts != [event_count, selected_count, event_count]:
        sys.exit(
            f"ctfkit counts {counts}, where Babeltrace has {event_count} events and selects {selected_count}"
        )


def clear_directory(directory: Path) -> None:
    shutil.rmtree(directory)
    directory.mkdir()


def run_benchmark(bench: Bench) -> None:
    workloads, event_count = bench.workloads, bench.event_count
    cases = [
        ("LTTng-UST", workloads.get_lttng_trace(event_count), SHOP_FILTER),
        ("Kernel, 8 streams", workloads.get_kernel_trace(event_count), KERNEL_FILTER),
        ("250 traces, 1,000 streams", workloads.get_many_traces(event_count), KERNEL_FILTER),
    ]
    with tempfile.TemporaryDirectory(dir=bench.build_directory) as directory:
        scratch = Path(directory)
        names = list(make_commands(bench, Path(), KERNEL_FILTER, scratch))
        print_heading("Workload", "Babeltrace text", *names)
        for name, trace, event_filter in cases:
            commands = make_commands(bench, trace, event_filter, scratch)
            check_counts([bench.peer, trace], commands, event_filter)
            peer, *times = measure_medians(
                [bench.peer, trace],
                list(commands.values()),
                bench.round_count,
                2,
                lambda: clear_directory(scratch),
            )
            print_row(name, f"{peer:.2f} s", *(f"{peer / time:.1f}x" for time in times))

        print_heading("Peak memory, by kernel event count", *names)
        for length in event_count, 10 * event_count:
            clear_directory(scratch)
            commands = make_commands(
                bench, workloads.get_kernel_trace(length), KERNEL_FILTER, scratch
            )
            print_row(
                f"{length:,}",
                *(f"{measure_peak_mebibytes(item):.1f} MiB" for item in commands.values()),
            )
