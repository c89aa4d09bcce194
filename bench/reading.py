"""Times text output, `check`, the C API and seeking, after verifying them against Babeltrace."""

import itertools
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from processes import TIMEOUT_SECONDS, Process
from timing import (
    Bench,
    Command,
    get_babeltrace_version,
    measure_medians,
    measure_peak_mebibytes,
    print_heading,
)


def group_lines_by_timestamp(command: Command) -> Iterator[list[bytes]]:
    """Yields the sorted lines of each timestamp, since CTF does not order them across streams."""
    with Process(
        [*command, "--no-delta"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        for _, lines in itertools.groupby(process.stdout, lambda line: line.partition(b"]")[0]):
            yield sorted(lines)
    if process.returncode:
        sys.exit(f"{command[0]} failed with status {process.returncode}")


def count_agreeing_events(
    peer: Command, ctfkit: Command, addition: re.Pattern[bytes] | None = None
) -> int:
    """Returns the event count, or exits if the outputs differ. `addition` matches text that only
    ctfkit prints."""
    count = 0
    for peer_lines, ctfkit_lines in itertools.zip_longest(
        group_lines_by_timestamp(peer), group_lines_by_timestamp(ctfkit)
    ):
        if addition and ctfkit_lines:
            ctfkit_lines = [addition.sub(b"", line) for line in ctfkit_lines]
        if peer_lines != ctfkit_lines:
            sys.exit(f"the outputs differ:\n{peer_lines}\n{ctfkit_lines}")
        count += len(ctfkit_lines)
    return count


def compare_readers(bench: Bench, name: str, trace: Path, clock: Sequence[str] = ()) -> None:
    peer = bench.peer
    if subprocess.run(
        [peer, trace, "-o", "dummy"], capture_output=True, check=False, timeout=TIMEOUT_SECONDS
    ).returncode:
        peer = "babeltrace2"
        name += f" (against {get_babeltrace_version(peer)}; {get_babeltrace_version(bench.peer)} aborts)"
    event_count = count_agreeing_events([peer, trace, *clock], [bench.ctfkit, trace, *clock])
    read_fields = [bench.build_directory / "bench/read_fields", trace]
    if int(subprocess.check_output(read_fields, timeout=TIMEOUT_SECONDS).split()[0]) != event_count:
        sys.exit(f"{name}: read_fields does not count the {event_count} events of the text")
    peer_text, text = measure_medians([peer, trace], [[bench.ctfkit, trace]], bench.round_count)
    ctfkit: list[Command] = [
        [bench.ctfkit, "check", trace],
        read_fields,
        [read_fields[0], "-j1", trace],
    ]
    peer_dummy, *times = measure_medians([peer, trace, "-o", "dummy"], ctfkit, bench.round_count)
    ratios = " | ".join(f"{peer_dummy / item:.1f}x" for item in times)
    print(
        f"| {name} | {event_count:,} | {peer_text:.2f} s | {peer_text / text:.1f}x | {peer_dummy:.2f} s "
        f"| {ratios} "
        f"| {measure_peak_mebibytes([bench.ctfkit, trace]):.1f} MiB "
        f"| {measure_peak_mebibytes([peer, trace]):.1f} MiB |",
        flush=True,
    )


def measure_seek(bench: Bench, trace: Path, event_count: int) -> None:
    """Times the selection of the last millisecond of `trace`."""
    command = f"'{bench.ctfkit}' --clock-seconds '{trace}' | tail -n 1"
    end = int(
        subprocess.check_output(command, shell=True, timeout=TIMEOUT_SECONDS)[1:21].replace(
            b".", b""
        )
    )
    bounds = [f"{timestamp // 10**9}.{timestamp % 10**9:09}" for timestamp in (end - 10**6, end)]
    arguments: Command = [trace, "--timerange", ",".join(bounds)]
    selected_count = count_agreeing_events([bench.peer, *arguments], [bench.ctfkit, *arguments])
    full_time, range_time = measure_medians(
        [bench.ctfkit, trace], [[bench.ctfkit, *arguments]], bench.round_count
    )
    print(
        f"| {event_count:,} | {full_time * 1000:.0f} ms | {range_time * 1000:.1f} ms for {selected_count} events "
        f"| 1/{full_time / range_time:.0f} | {measure_peak_mebibytes([bench.ctfkit, trace]):.1f} MiB |",
        flush=True,
    )


def measure_startup(bench: Bench, trace: Path) -> None:
    event_count = count_agreeing_events([bench.peer, trace], [bench.ctfkit, trace])
    peer, ctfkit = measure_medians([bench.peer, trace], [[bench.ctfkit, trace]], 20, 1)
    print(f"\n{event_count} events: Babeltrace {peer * 1000:.1f} ms, ctfkit {ctfkit * 1000:.1f} ms")


def run_benchmark(bench: Bench) -> None:
    workloads, event_count = bench.workloads, bench.event_count
    print_heading(
        "Workload",
        "Events",
        "Babeltrace text",
        "Text speedup",
        "Babeltrace -o dummy",
        "`check` speedup",
        "C API speedup",
        "C API speedup, 1 thread",
        "ctfkit peak memory",
        "Babeltrace peak memory",
    )
    recording = workloads.get_lttng_trace(event_count)
    compare_readers(bench, "LTTng-UST", recording)
    if get_babeltrace_version(bench.peer).startswith("2.0"):
        print("| LTTng-UST as CTF 2 | needs Babeltrace 2.1 |")
    else:
        compare_readers(bench, "LTTng-UST as CTF 2", workloads.get_ctf2_copy(recording))
    compare_readers(bench, "Kernel, 8 streams", workloads.get_kernel_trace(event_count))
    # Babeltrace rounds the times of clocks other than 1 GHz, so cycles are compared.
    compare_readers(
        bench,
        "Bit-packed, no packets",
        workloads.get_firmware_trace(event_count),
        ["--clock-cycles"],
    )
    compare_readers(bench, "250 traces, 1,000 streams", workloads.get_many_traces(event_count))

    print_heading(
        "Kernel events",
        "Full trace as text",
        "Last 1 ms as text",
        "Time ratio",
        "Peak memory, full trace",
    )
    for length in event_count, 10 * event_count:
        measure_seek(bench, workloads.get_kernel_trace(length), length)
    measure_startup(bench, workloads.get_kernel_trace(20, stream_count=2, packet_size=4096))
