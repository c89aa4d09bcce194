"""Compares generated tracers with barectf's: time, instructions and code size for one trace."""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from processes import TIMEOUT_SECONDS
from timing import Bench, print_heading, print_row, time_command

SOURCES = Path(__file__).resolve().parent / "tracer"
CALLS = {
    "integers": [
        "interrupt(ctx, 7, i)",
        "task_switch(ctx, i, i + 1, 3, 2)",
        "allocate(ctx, i, 64, 1, 0)",
    ],
    "packed": [
        "conversion(ctx, 0, i, i >> 3, 2, 9)",
        "pin(ctx, 1, i, 17)",
        "bus(ctx, 0, 80, i, 1)",
    ],
    "variable": [
        'message(ctx, 3, "the motor has stalled", i)',
        "frame(ctx, 80, 8 + i % 8, bytes)",
        "pose(ctx, axes)",
    ],
}
COUNTED_ROUNDS, TIMED_ROUNDS, REPEATS = 100_000, 3_000_000, 25
CORTEX_M4 = ["arm-none-eabi-gcc", "-Os", "-mcpu=cortex-m4", "-mthumb", "-DNDEBUG"]
# The body of a tracing function, and the minimal body that any tracer needs.
BODY = re.compile(r"(_trace_\w+\([^)]*\)\n\{\n).*?(\n\}\n)", re.DOTALL)
CLOCK_ONLY = "sctx->parent.now = sctx->parent.callbacks.default_clock_get_value(0);"


@dataclass
class Tracer:
    directory: Path
    name: str

    def run_command(self, *command: str | Path) -> str:
        return subprocess.check_output(
            command,
            cwd=self.directory,
            text=True,
            stderr=subprocess.STDOUT,
            timeout=TIMEOUT_SECONDS,
        )

    def build_driver(self, generator: str | Path, is_clock_only: bool = False) -> None:
        (self.directory / "trace").mkdir(parents=True)
        self.run_command(
            generator, "generate", "-I", SOURCES, "-m", "trace", SOURCES / f"{self.name}.yaml"
        )
        if is_clock_only:
            source = self.directory / "barectf.c"
            source.write_text(BODY.sub(rf"\1{CLOCK_ONLY}\2", source.read_text()))
        calls = "".join(f"barectf_trace_{call};" for call in CALLS[self.name])
        driver = (SOURCES / "driver.c.in").read_text().replace("@CALLS@", calls)
        (self.directory / "driver.c").write_text(driver)
        self.run_command("gcc", "-O2", "-DNDEBUG", "driver.c", "barectf.c", "-o", "driver")

    def read_events(self, ctfkit: Path) -> str:
        self.run_command("./driver", "1000", "trace/stream")
        return self.run_command(ctfkit, "trace")

    def measure_nanoseconds(self) -> float:
        elapsed = time_command([self.directory / "driver", str(TIMED_ROUNDS)])
        return 1e9 * elapsed / TIMED_ROUNDS / len(CALLS[self.name])

    def count_instructions(self) -> float:
        def count_total(rounds: int) -> int:
            report = self.run_command("valgrind", "--tool=callgrind", "./driver", str(rounds))
            return int(re.findall(r"Collected : (\d+)", report)[0])

        return (
            (count_total(COUNTED_ROUNDS) - count_total(0)) / COUNTED_ROUNDS / len(CALLS[self.name])
        )

    def measure_code_sizes(self) -> list[int]:
        """Returns the Cortex-M4 code bytes that the driver links, and those of the entire tracer."""
        self.run_command(*CORTEX_M4, "-ffunction-sections", "-c", "barectf.c", "driver.c")
        used = re.findall(r"barectf_\w+", self.run_command("arm-none-eabi-nm", "-u", "driver.o"))
        roots = [f"--undefined={name}" for name in used]
        self.run_command(
            "arm-none-eabi-ld", "-r", "--gc-sections", *roots, "barectf.o", "-o", "used.o"
        )
        report = self.run_command("arm-none-eabi-size", "used.o", "barectf.o")
        return [int(line.split()[0]) for line in report.splitlines()[1:]]


def format_ratio(generated: float, peer: float) -> str:
    return f"{generated:,.0f} of {peer:,.0f}: {generated / peer:.0%}"


def compare_tracers(ctfkit: Path, directory: Path, name: str) -> None:
    tracers = [Tracer(directory / part, name) for part in ("barectf", "ctfkit", "clock-only")]
    peer, generated, clock_only = tracers
    peer.build_driver("barectf")
    generated.build_driver(ctfkit)
    clock_only.build_driver(ctfkit, is_clock_only=True)
    if peer.read_events(ctfkit) != generated.read_events(ctfkit):
        sys.exit(f"the traces of `{name}` differ")
    # The runs are interleaved. The minimum is the run least affected by background load.
    samples = [[tracer.measure_nanoseconds() for tracer in tracers] for _ in range(REPEATS)]
    peer_time, ctfkit_time, min_time = map(min, zip(*samples, strict=True))
    print_row(
        name,
        f"{peer_time:.1f} ns",
        f"{ctfkit_time:.1f} ns",
        f"{peer_time / ctfkit_time:.1f}x",
        f"{peer_time / min_time:.1f}x",
        format_ratio(generated.count_instructions(), peer.count_instructions()),
        *map(format_ratio, generated.measure_code_sizes(), peer.measure_code_sizes()),
    )


def run_benchmark(bench: Bench) -> None:
    print_heading(
        "Configuration",
        "barectf time",
        "ctfkit time",
        "Speedup",
        "Speedup of a clock-only tracer",
        "Instructions",
        "Linked code bytes",
        "Total code bytes",
    )
    with tempfile.TemporaryDirectory() as directory:
        for name in CALLS:
            compare_tracers(bench.ctfkit.resolve(), Path(directory) / name, name)
