"""Times ctfkit and its peers, verifies that their outputs agree, and prints the ratios."""

import argparse
import importlib
from pathlib import Path

from timing import Bench, get_babeltrace_version

# Each is a module with a function `run_benchmark`.
PARTS = [
    "reading",
    "exports",
    "analysis",
    "shapes",
    "threads",
    "writing",
    "python_package",
    "coding",
    "live",
    "robustness",
    "tracers",
    "symbols",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("babeltrace", nargs="?", default="babeltrace2", help="the peer's program")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--events", type=int, default=2_000_000, help="in each workload")
    parser.add_argument("--rounds", type=int, default=3, help="runs of the peer for each figure")
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated")
    parser.add_argument("--kernel-trace", type=Path, help="a directory with LTTng kernel metadata")
    options = parser.parse_args()
    bench = Bench(
        options.build, options.babeltrace, options.rounds, options.events, options.kernel_trace
    )
    print(
        f"Babeltrace {get_babeltrace_version(bench.peer)}; each ratio is the peer's wall time over ctfkit's."
    )
    for part in options.only or PARTS:
        importlib.import_module(part).run_benchmark(bench)


if __name__ == "__main__":
    main()
