"""python -m ctfkit parquet TRACE... DIRECTORY"""

import argparse
import sys
import time
import warnings

import ctfkit

EXIT_DONE, EXIT_FAILED, EXIT_DAMAGE, EXIT_INTERRUPTED = 0, 1, 3, 130


class Terminal:
    """Prints messages to standard error, and a progress line if it is a terminal."""

    def __init__(self) -> None:
        self.next_update_time = time.monotonic() + 0.5 if sys.stderr.isatty() else float("inf")
        self.is_progress_shown = False

    def show_progress(self, bytes_done: int, bytes_total: int) -> None:
        if bytes_total and time.monotonic() >= self.next_update_time:
            self.next_update_time, self.is_progress_shown = time.monotonic() + 0.1, True
            sys.stderr.write(
                f"\rctfkit: {bytes_done / bytes_total:.0%} of {bytes_total >> 20:,} MiB\033[K"
            )
            sys.stderr.flush()

    def clear_progress(self) -> None:
        if self.is_progress_shown:
            sys.stderr.write("\r\033[K")
        self.is_progress_shown = False

    def print_message(self, message: object, *details: object) -> None:
        """Prints `message`. Ignores `details`, so that it can replace `warnings.showwarning`."""
        self.clear_progress()
        print(f"ctfkit: {message}", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m ctfkit")
    summary = "Write a Parquet file for each event class."
    commands = parser.add_subparsers(required=True, dest="command")
    add = commands.add_parser("parquet", help=summary, description=summary).add_argument
    add("traces", nargs="+", metavar="TRACE", help="a trace directory, or a tree of them")
    add("directory", metavar="DIRECTORY", help="made if it is missing; no file is replaced")
    add("--event", action="append", metavar="GLOB", help="keep these events; may be repeated")
    add("--where", metavar="EXPRESSION", help="keep the events that satisfy this")
    add("--begin-ns", type=int, metavar="TIME", help="the first timestamp to keep")
    add("--end-ns", type=int, metavar="TIME", help="the last timestamp to keep")
    add("--column", action="append", metavar="NAME", help="keep this column; may be repeated")
    add("--compression", choices=["snappy", "zstd", "gzip", "none"], default="snappy")
    add("--clock-force-correlate", action="store_true", help="merge clocks of unknown origins")
    add("--variable-integers-as-text", action="store_true", help="for values past 64 bits")
    return parser.parse_args()


def export_parquet(options: argparse.Namespace, terminal: Terminal) -> int:
    try:
        from ctfkit.parquet import write_parquet
    except ImportError as error:
        terminal.print_message(f"Parquet needs pyarrow: {error}")
        return EXIT_FAILED
    with ctfkit.open(
        options.traces,
        begin=options.begin_ns,
        end=options.end_ns,
        events=options.event,
        where=options.where,
        force_correlate=options.clock_force_correlate,
        variable_integers_as_text=options.variable_integers_as_text,
    ) as trace:
        if not write_parquet(
            trace,
            options.directory,
            columns=options.column,
            progress=terminal.show_progress,
            compression=options.compression,
        ):
            terminal.print_message("there were no events, so no file was written")
        return EXIT_DAMAGE if trace.damage else EXIT_DONE


def main() -> int:
    options, terminal = parse_arguments(), Terminal()
    warnings.showwarning = terminal.print_message  # type: ignore[assignment]
    try:
        return export_parquet(options, terminal)
    except (ctfkit.Error, OSError, ValueError, MemoryError) as error:
        terminal.print_message(str(error) or "out of memory")
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    finally:
        terminal.clear_progress()


if __name__ == "__main__":
    sys.exit(main())
