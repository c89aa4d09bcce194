"""The size and speed of each packet codec."""

import os
import shutil
import statistics
import sys

from reading import count_agreeing_events
from timing import Bench, Command, print_heading, print_row, time_command
from writing import clear_output, format_directory_size


def run_benchmark(bench: Bench) -> None:
    original, scratch = (
        bench.workloads.get_lttng_trace(bench.event_count),
        bench.workloads.directory / "scratch",
    )
    encoded, key = scratch / "coded", scratch / "key"
    scratch.mkdir(exist_ok=True)
    key.write_bytes(os.urandom(32))
    peer = statistics.median(time_command([bench.peer, original]) for _ in range(bench.round_count))
    codecs: dict[str, Command] = {"None": []}
    codecs |= {name: ["--compress", name] for name in ("zstd", "gzip", "bzip2", "xz")}
    codecs |= {name: ["--checksum", name] for name in ("crc32", "md5", "sha1")}
    codecs |= {
        "AES": ["--key-file", key],
        "zstd and AES": ["--compress", "zstd", "--key-file", key],
    }
    print_heading("Codec", "Size", "Conversion time", "Text time", "Text speedup")
    for name, flags in codecs.items():
        writing = time_command(
            clear_output(encoded, [bench.ctfkit, original, "-o", "ctf", "-w", encoded, *flags])
        )
        text: Command = [bench.ctfkit, encoded, *(flags[-2:] if key in flags else [])]
        if name == "zstd" and not count_agreeing_events([bench.peer, original], text):
            sys.exit(f"{original} has no events")
        time = statistics.median(time_command(text) for _ in range(bench.round_count))
        print_row(
            name,
            format_directory_size(encoded),
            f"{writing:.2f} s",
            f"{time:.2f} s",
            f"{peer / time:.1f}x",
        )
    shutil.rmtree(scratch)
