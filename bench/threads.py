"""Measures the speedup from a second thread, and the serial fraction of each pipeline."""

import re
import shutil
import subprocess
from pathlib import Path

from processes import TIMEOUT_SECONDS
from timing import Bench, Command, measure_medians, print_heading, print_row


def count_instructions(bench: Bench, command: Command, *flags: str) -> int:
    counts = bench.workloads.directory / "counts"
    callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={counts}", *flags]
    subprocess.run(
        [*callgrind, *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
        timeout=TIMEOUT_SECONDS,
    )
    return int(re.findall(r"(?m)^totals: (\d+)", counts.read_text())[0])


def measure_pipeline(bench: Bench, trace: Path, *arguments: str | Path) -> list[str]:
    def clean_up() -> None:
        shutil.rmtree(bench.workloads.directory / "output", ignore_errors=True)

    single_threaded, two_threads = ([bench.ctfkit, *arguments, trace, "-j", jobs] for jobs in "12")
    _, one_thread_time, two_thread_time = measure_medians(
        ["true"], [single_threaded, two_threads], bench.round_count, clean_up=clean_up
    )
    serial = 1 - count_instructions(
        bench, two_threads, "--toggle-collect=run_task*"
    ) / count_instructions(bench, two_threads)
    clean_up()
    return [
        f"{one_thread_time / two_thread_time:.2f}x",
        f"{serial:.1%}",
        f"{1 / (serial + (1 - serial) / 16):.1f}x",
    ]


def run_benchmark(bench: Bench) -> None:
    workloads = bench.workloads
    pipelines: dict[str, Command] = {
        "Text": [],
        "`jsonl`": ["-o", "jsonl"],
        "`check`": ["check"],
        "`stats`": ["stats"],
        "CTF to CTF": ["-o", "ctf", "-w", workloads.directory / "output"],
    }
    print_heading(
        "Pipeline",
        "Workload",
        "Speedup with 2 threads",
        "Serial fraction",
        "Amdahl bound for 16 cores",
    )
    for name, arguments in pipelines.items():
        for workload, get_workload in (
            ("Kernel", workloads.get_kernel_trace),
            ("250 traces", workloads.get_many_traces),
        ):
            print_row(
                name,
                workload,
                *measure_pipeline(bench, get_workload(bench.event_count), *arguments),
            )
