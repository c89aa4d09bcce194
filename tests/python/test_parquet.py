"""`python -m ctfkit parquet`, and the example."""

import os
import pty
import resource
import struct
import sys
from unittest import mock

import ctfkit
import duckdb
import polars
import pyarrow.parquet
from agreement import check_tables, read_records, write_all_classes_trace
from ctf2 import make_structure
from ctfkit.__main__ import Terminal
from ctfkit.parquet import write_parquet
from output_support import find_staging_directories, get_modes
from support import ROOT, TraceTestCase, encode_packets, patch_bytes, run_program
from table_support import BYTE, format_metadata


class Parquet(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.output = self.directory / "out"

    def export_trace(self, trace, *arguments, status=0, **options):
        command = ["-m", "ctfkit", "parquet", trace, self.output, *arguments]
        result = run_program(*command, program=sys.executable, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr

    def read_tables(self):
        return {path.stem: pyarrow.parquet.read_table(path) for path in self.output.iterdir()}

    def test_every_field_class_matches_json_lines(self):
        trace = write_all_classes_trace(self, 3, void=make_structure({}))
        self.assertEqual(self.export_trace(trace), "")
        check_tables(self.read_tables(), read_records(trace))

    def test_polars_and_duckdb_read_timestamps(self):
        path = write_parquet(ctfkit.open(self.write_trace(stream=encode_packets(1))), self.output)[
            "tick"
        ]
        self.assertEqual(list(polars.read_parquet(path)["timestamp"].cast(int)), [4000, 8000])
        times = duckdb.read_parquet(str(path)).select("epoch_ns(timestamp)").fetchall()
        self.assertEqual(times, [(4000,), (8000,)])

    def test_applies_selection_options(self):
        arguments = "--event=tick --where=n>4 --end-ns=12000 --column=n --compression=zstd"
        self.export_trace(self.write_trace(stream=encode_packets(3)), *arguments.split())
        self.assertEqual(self.read_tables()["tick"].to_pydict(), {"n": [8, 12]})

    def test_escapes_names_that_would_leave_output_directory(self):
        names = ["../up", "/root", "a", "A", "x" * 400, "x" * 401]
        data = b"".join(struct.pack("<HB", i, i) for i in range(len(names)))
        trace = self.write_trace(
            format_metadata([(name, {"n": BYTE}) for name in names]), stream=data
        )
        paths = write_parquet(ctfkit.open(trace), self.output)
        self.assertEqual(set(paths.values()), set(self.output.iterdir()))
        self.assertEqual((len(self.read_tables()), paths["../up"].name), (6, "%2e.%2fup.parquet"))

    def test_exports_more_tables_than_descriptors(self):
        data = b"".join(struct.pack("<HB", i, 1) for i in range(200))
        trace = self.write_trace(
            format_metadata([(f"e{i}", {"n": BYTE}) for i in range(200)]), stream=data
        )
        self.export_trace(trace, limits=[(resource.RLIMIT_NOFILE, 64)])
        self.assertEqual(len(self.read_tables()), 200)

    def test_rejects_existing_file_and_trace_directory_as_output(self):
        trace = self.write_trace(stream=encode_packets(3))
        self.output.mkdir()
        (self.output / "note.parquet").write_text("mine")
        self.assertIn("won't be overwritten", self.export_trace(trace, status=1))
        self.assertEqual([path.read_text() for path in self.output.iterdir()], ["mine"])
        self.assertRaisesRegex(ValueError, "is a trace", write_parquet, ctfkit.open(trace), trace)

    def test_write_failure_removes_output(self):
        trace = self.write_trace(stream=encode_packets(400))
        message = self.export_trace(trace, status=1, limits=[(resource.RLIMIT_FSIZE, 2000)])
        self.assertRegex(message, r"\Actfkit: .*too large\n\Z")
        self.assertFalse(self.output.exists())

    def test_outputs_inherit_restrictive_input_mode(self):
        trace, records = self.write_trace(stream=encode_packets(1)), self.directory / "records"
        (trace / "stream").chmod(0o600)
        run_program(trace, "-o", "jsonl", "-w", records)
        imported = ctfkit.import_records(records, trace / "metadata", self.directory / "imported")
        self.export_trace(trace)
        self.assertEqual(get_modes(self.output) | get_modes(imported), {0o600})

    def test_removes_staging_directory_left_by_sigkill(self):
        trace = self.write_trace(stream=encode_packets(1))
        script = (
            "import os, sys, ctfkit.parquet\n"
            "ctfkit.parquet.write_files = lambda *_: os.kill(os.getpid(), 9)\n"
            "ctfkit.parquet.write_parquet(ctfkit.open(sys.argv[1]), sys.argv[2])"
        )
        run_program("-c", script, trace, self.output, program=sys.executable)
        self.assertEqual(len(find_staging_directories(self.output)), 1)
        self.export_trace(trace)
        self.assertEqual(find_staging_directories(self.output), [])

    def test_corruption_exits_with_status_3(self):
        first, second, third = encode_packets(3)
        trace = self.write_trace(stream=[first, patch_bytes(second, 56, b"\x63"), third])
        self.assertRegex(self.export_trace(trace, status=3), r"\Actfkit: .*byte 312")
        self.assertEqual(sum(map(len, self.read_tables().values())), 16)

    def test_shows_progress_on_terminal(self):
        controller, device = pty.openpty()
        self.addCleanup(os.close, controller)
        with open(device, "w") as file, mock.patch("sys.stderr", file):
            terminal = Terminal()
            terminal.next_update_time -= 1
            trace = ctfkit.open(self.write_trace(stream=encode_packets(400)))
            write_parquet(trace, self.output, progress=terminal.show_progress)
            self.assertRegex(os.read(controller, 100), rb"ctfkit: \d+% of")


class Example(TraceTestCase):
    def test_example_finds_and_plots_slowest_requests(self):
        trace, plot = self.directory / "shop", self.directory / "latency.png"
        schema = {"shop:request_begin": {"id": int, "path": str}, "shop:request_end": {"id": int}}
        with ctfkit.Writer(trace, schema) as writer:
            # Identifiers are reused, and the third request never ends.
            for time, number, path in [
                (0, 1, "/a"),
                (1, 2, "/b"),
                (3, 1, ""),
                (4, 3, "/c"),
                (5, 1, "/d"),
                (6, 1, ""),
                (9, 2, ""),
            ]:
                name = "shop:request_begin" if path else "shop:request_end"
                writer.write(name, time * 10**6, {"id": number, **({"path": path} if path else {})})
        script = ROOT / "examples/python/slowest_requests.py"
        result = run_program(script, trace, plot, program=sys.executable)
        self.assertRegex(result.stdout, r"(?s)/b\D+8\.0.*/a\D+3\.0.*/d\D+1\.0", result.stderr)
        self.assertNotIn("/c", result.stdout)
        self.assertEqual(plot.read_bytes()[:4], b"\x89PNG")

    def test_example_script_generates_trace(self):
        result = run_program(
            ROOT / "examples/python/make_trace.py", self.directory, program=sys.executable
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(len(ctfkit.open(self.directory).table("shop:request_end")), 20_000)
