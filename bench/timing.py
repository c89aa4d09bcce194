"""Timing, memory measurement and table output for all benchmarks."""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from processes import TIMEOUT_SECONDS, Process
from workloads import WorkloadCache

Command = Sequence[str | Path]


def time_command(command: Command, stdin: IO[bytes] | None = None) -> float:
    start = time.perf_counter()
    with Process(
        command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        _, error_output = process.communicate()
    if process.returncode:
        sys.exit(f"{command[0]} failed with status {process.returncode}\n{error_output.decode()}")
    return time.perf_counter() - start


def measure_medians(
    peer: Command,
    commands: Sequence[Command],
    round_count: int,
    repeat_count: int = 5,
    clean_up: Callable[[], None] = lambda: None,
) -> list[float]:
    """Returns the median seconds of `peer` and of each of `commands`. The runs are interleaved, so
    that background load affects all of them."""
    times: list[list[float]] = [[] for _ in range(len(commands) + 1)]
    for _ in range(round_count):
        times[0].append(time_command(peer))
        for _, (index, command) in itertools.product(range(repeat_count), enumerate(commands, 1)):
            times[index].append(time_command(command))
            clean_up()
    return [statistics.median(item) for item in times]


def measure_peak_mebibytes(command: Command, stdin: IO[bytes] | None = None) -> float:
    """Uses GNU time, because a direct child would inherit the peak resident size of this process."""
    with tempfile.NamedTemporaryFile("r") as report:
        time_command(["time", "--format=%M", f"--output={report.name}", *command], stdin)
        return int(report.read()) / 1024


def get_babeltrace_version(babeltrace: str) -> str:
    return subprocess.check_output(
        [babeltrace, "--version"], text=True, timeout=TIMEOUT_SECONDS
    ).split()[1]


def print_heading(*columns: str) -> None:
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


@dataclass
class Bench:
    build_directory: Path
    peer: str
    round_count: int
    event_count: int
    kernel_trace: Path | None = None

    @property
    def ctfkit(self) -> Path:
        return self.build_directory / "ctfkit"

    @property
    def workloads(self) -> WorkloadCache:
        return WorkloadCache(self.build_directory, self.build_directory / "workloads")
