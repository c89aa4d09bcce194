"""--spans and --thread-states with the jsonl, csv and sqlite formats."""

import contextlib
import csv
import io
import json
import sqlite3

from support import TraceTestCase, run_program
from trace_builder import EPOCH, SPECIAL_CHARACTERS, TraceBuilder, build_kernel_trace


def build_scheduler_trace(thread_name="server"):
    """Thread 70 blocks in a read at 2000, is woken by thread 80 at 4000, and runs at 5000."""
    builder = TraceBuilder(
        {
            "sched_switch": "prev_tid prev_state next_comm$ next_tid",
            "sched_waking": "tid",
            "syscall_entry_read": "fd",
            "syscall_exit_read": "ret",
            "job_begin": "label$",
            "job_end": "",
            "send": "id",
            "receive": "key",
        }
    )
    builder.add_event(0, "sched_switch", 0, 0, thread_name, 70)
    builder.add_event(500, "job_begin", SPECIAL_CHARACTERS)
    builder.add_event(1000, "syscall_entry_read", 3)
    builder.add_event(2000, "sched_switch", 70, 1, "client", 80)
    builder.add_event(3000, "send", 9)
    builder.add_event(4000, "sched_waking", 70)
    builder.add_event(5000, "sched_switch", 80, 0, thread_name, 70)
    builder.add_event(6000, "syscall_exit_read", 512)
    builder.add_event(6500, "receive", 9)
    builder.add_event(7000, "job_end")
    builder.add_event(8000, "syscall_entry_read", 4)
    builder.add_event(9000, "send", 10)
    return builder


def select_columns(records, *names):
    return [tuple(record[name] for name in names) for record in records]


def format_csv_cell(value):
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value)


def decode_json_columns(row):
    return {
        name: json.loads(value) if value and name.endswith("fields") else value
        for name, value in row.items()
    }


class SpanExports(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.trace = build_scheduler_trace().write_trace(self)

    def export_records(self, *arguments):
        result = run_program(self.trace, *arguments)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def read_json_lines(self, *arguments):
        lines = self.export_records("-o", "jsonl", *arguments).splitlines()
        return list(map(json.loads, lines))

    def read_csv_rows(self, *arguments):
        return list(csv.DictReader(io.StringIO(self.export_records("-o", "csv", *arguments))))

    def test_complete_and_incomplete_system_calls(self):
        complete, incomplete = self.read_json_lines("--spans", "--kind", "syscall")
        expected = {
            "kind": "syscall",
            "name": "read",
            "host": "alpha",
            "tid": 70,
            "pid": None,
            "thread_name": "server",
            "cpu": 0,
            "begin": EPOCH + 1000,
            "duration_ns": 5000,
            "self_ns": 5000,
            "depth": 1,
            "is_complete": True,
            "fields": {"fd": 3},
            "end_fields": {"ret": 512},
        }
        self.assertEqual(complete, expected)
        self.assertEqual(
            select_columns([incomplete], "duration_ns", "is_complete", "fields", "end_fields"),
            [(None, False, {"fd": 4}, None)],
        )

    def test_self_time_excludes_nested_spans(self):
        spans = self.read_json_lines("--spans", "--span", "j*")
        self.assertEqual(
            select_columns(spans, "duration_ns", "self_ns", "depth", "fields"),
            [(6500, 1500, 0, {"label": SPECIAL_CHARACTERS})],
        )

    def test_selection_tests_the_begin_event_and_keeps_durations(self):
        spans = self.read_json_lines("--spans", "--where", "fd == 3")
        self.assertEqual(select_columns(spans, "name", "duration_ns"), [("read", 5000)])

    def test_minimum_duration(self):
        spans = self.read_json_lines("--spans", "--min-duration", "6us")
        self.assertEqual(select_columns(spans, "name"), [("job",)])

    def test_match_pairs_events_across_threads(self):
        spans = self.read_json_lines("--spans", "--match", "send,receive,id=key")
        matched = [span for span in spans if span["end_fields"] == {"key": 9}]
        self.assertEqual(select_columns(matched, "tid", "duration_ns"), [(80, 3500)])

    def test_thread_states_are_clipped_to_the_time_range(self):
        begin, end = (f"{EPOCH // 10**9}.{time:09}" for time in (1500, 5500))
        states = self.read_json_lines("--thread-states", "--begin", begin, "--end", end)
        states = [state for state in states if state["tid"] == 70]
        self.assertEqual(
            select_columns(states, "state", "begin", "duration_ns", "cpu", "waker_tid"),
            [
                ("running", EPOCH + 1500, 500, 0, None),
                ("blocked", EPOCH + 2000, 2000, None, 80),
                ("runnable", EPOCH + 4000, 1000, None, None),
                ("running", EPOCH + 5000, 500, 0, None),
            ],
        )

    def test_idle_threads_have_no_states(self):
        self.trace = build_kernel_trace().write_trace(self, "kernel")
        names = {state["name"] for state in self.read_json_lines("--thread-states")}
        self.assertEqual(names - {None}, {"nginx", "redis"})

    def test_csv_agrees_with_json_lines(self):
        for option in "--spans", "--thread-states":
            with self.subTest(option):
                expected = [
                    {name: format_csv_cell(value) for name, value in record.items()}
                    for record in self.read_json_lines(option)
                ]
                self.assertEqual(
                    list(map(decode_json_columns, self.read_csv_rows(option))),
                    list(map(decode_json_columns, expected)),
                )

    def test_csv_escapes_formulas(self):
        self.trace = build_scheduler_trace('=A1,"x"').write_trace(self, "formula")
        (row,) = self.read_csv_rows("--spans", "--span", "job")
        self.assertEqual(row["thread_name"], '\'=A1,"x"')

    def test_sqlite_agrees_with_json_lines(self):
        for option, table in ("--spans", "spans"), ("--thread-states", "thread_states"):
            with self.subTest(option):
                path = self.directory / f"{table}.db"
                self.export_records("-o", "sqlite", "-w", path, option)
                with contextlib.closing(sqlite3.connect(path)) as database:
                    database.row_factory = sqlite3.Row
                    rows = database.execute(f"SELECT * FROM {table}").fetchall()
                self.assertEqual(
                    [decode_json_columns(dict(row)) for row in rows], self.read_json_lines(option)
                )

    def test_invalid_options_are_usage_errors(self):
        cases = [
            (["--kind", "user"], "--kind needs --spans"),
            (["--spans", "--thread-states"], "--spans can't be combined"),
            (["--thread-states", "--span", "read"], "--span can't be combined"),
            (["--spans", "--match", "send,receive"], "--match takes"),
        ]
        for arguments, message in cases:
            with self.subTest(arguments):
                result = run_program(self.trace, "-o", "jsonl", *arguments)
                self.assertEqual((result.returncode, result.stdout), (2, ""))
                self.assertIn(message, result.stderr)

    def test_write_failure_is_reported(self):
        with open("/dev/full", "w") as output:
            result = run_program(self.trace, "-o", "csv", "--spans", stdout=output)
        self.assertEqual(result.returncode, 1)
        self.assertIn("No space left", result.stderr)
