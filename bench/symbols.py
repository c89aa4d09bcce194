"""Times `--debug-info`, after verifying it against Babeltrace. The tests use these helpers too."""

import re
import subprocess
from pathlib import Path

from lttng import Lttng
from processes import TIMEOUT_SECONDS
from reading import count_agreeing_events
from timing import Bench, measure_medians, measure_peak_mebibytes, print_heading, print_row

SOURCES = Path(__file__).parent / "traced"
FUNCTION_TRACING_LIBRARY = "liblttng-ust-cyg-profile.so"
# The symbols that ctfkit, unlike Babeltrace, appends to a function entry or exit event.
CALL_SYMBOLS_PATTERN = re.compile(rb", \{ addr = \{ bin.*")


def compile_traced(source: str, binary: Path, *flags: str) -> Path:
    # Not every build of GCC asks the linker for a build id.
    link_flags = ["-Wl,--build-id", "-llttng-ust"]
    subprocess.run(
        ["gcc", SOURCES / source, *flags, "-o", binary, *link_flags],
        check=True,
        timeout=TIMEOUT_SECONDS,
    )
    return binary


def enable_addresses(lttng: Lttng) -> None:
    lttng.enable_events("--all")
    lttng("add-context -u -t ip")
    lttng("start")


def record_trace(lttng: Lttng, name: str, *commands: list[str | Path], preload: str = "") -> Path:
    """Traces `commands`. Their binaries must stay in the daemon's home, since the trace has their
    paths."""
    trace = lttng.home / f"{name}-trace"
    lttng(f"create {name} --output={trace}")
    enable_addresses(lttng)
    for command in commands:
        subprocess.run(
            ["env", f"LD_PRELOAD={preload}", *command],
            check=True,
            timeout=TIMEOUT_SECONDS,
            **lttng.options,
        )
    lttng("destroy")
    return trace


def compare_symbolization(bench: Bench, name: str, trace: Path) -> None:
    peer, ctfkit = (
        [str(program), str(trace), "--debug-info"] for program in (bench.peer, bench.ctfkit)
    )
    events = count_agreeing_events(peer, ctfkit, CALL_SYMBOLS_PATTERN)
    peer_text, text, plain = measure_medians(
        peer, [ctfkit, [bench.ctfkit, trace]], bench.round_count
    )
    print_row(
        name,
        f"{events:,}",
        f"{peer_text:.2f} s",
        f"{peer_text / text:.1f}x",
        f"{text / plain:.1f}x",
        f"{measure_peak_mebibytes(ctfkit):.1f} MiB",
        f"{measure_peak_mebibytes(peer):.1f} MiB",
    )


def run_benchmark(bench: Bench) -> None:
    print_heading(
        "`--debug-info`",
        "Events",
        "Babeltrace time",
        "Speedup",
        "Time relative to plain text",
        "ctfkit peak memory",
        "Babeltrace peak memory",
    )
    with Lttng() as lttng:
        plain = compile_traced("program.c", lttng.home / "plain", "-g", "-O2")
        calls = compile_traced("program.c", lttng.home / "calls", "-g", "-finstrument-functions")
        # A round of the program has three events, and three calls.
        trace = record_trace(lttng, "plain", [plain, str(bench.event_count // 3)])
        compare_symbolization(bench, "Tracepoints", trace)
        trace = record_trace(
            lttng, "calls", [calls, str(bench.event_count // 9)], preload=FUNCTION_TRACING_LIBRARY
        )
        compare_symbolization(bench, "Function tracing", trace)
