"""Trace.spans and Trace.thread_states."""

import json

import ctfkit
import pyarrow
from support import TraceTestCase, run_program
from trace_builder import EPOCH, TraceBuilder, build_kernel_trace


def convert_to_records(table):
    """Returns the rows of `table` in the form of the JSON Lines export."""
    table = pyarrow.table(table)
    table.validate(full=True)
    index = table.column_names.index("begin")
    rows = table.set_column(index, "begin", table["begin"].cast("int64")).to_pylist()
    return [
        {
            name: json.loads(value) if value and name.endswith("fields") else value
            for name, value in row.items()
        }
        for row in rows
    ]


class Spans(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.path = build_kernel_trace().write_trace(self)

    def test_tables_agree_with_json_lines(self):
        with ctfkit.open(self.path) as trace:
            for option, read in ("--spans", trace.spans), ("--thread-states", trace.thread_states):
                with self.subTest(option):
                    lines = run_program(self.path, "-o", "jsonl", option).stdout.splitlines()
                    self.assertTrue(lines)
                    self.assertEqual(convert_to_records(read()), list(map(json.loads, lines)))

    def test_selection_keeps_durations_in_every_pass(self):
        with ctfkit.open(self.path, events="syscall_entry_*", end=EPOCH + 1500) as trace:
            for _ in range(2):
                self.assertEqual([event.name for event in trace], ["syscall_entry_read"])
                (span,) = convert_to_records(trace.spans())
                self.assertEqual((span["tid"], span["duration_ns"]), (70, 5000))

    def test_filters(self):
        with ctfkit.open(self.path) as trace:
            self.assertEqual(len(trace.spans(kinds="syscall", names="r*", min_duration=5000)), 1)
            for options in {"kinds": ["user"]}, {"names": "write"}, {"min_duration": 5001}:
                self.assertEqual(pyarrow.table(trace.spans(**options)).shape, (0, 14))

    def test_rules_and_several_record_batches(self):
        span_count = 66000
        builder = TraceBuilder({"ask": "id", "reply": "key"})
        for index in range(span_count):
            builder.add_event(10 * index, "ask", index)
            builder.add_event(10 * index + 3, "reply", index)
        with ctfkit.open(builder.write_trace(self, "requests")) as trace:
            for rule in {"pairs": [("ask", "reply")]}, {"matches": [("ask", "reply", "id", "key")]}:
                table = pyarrow.table(trace.spans(**rule))
                self.assertEqual(table["duration_ns"].to_pylist(), [3] * span_count)
                self.assertEqual(json.loads(table["fields"][-1].as_py()), {"id": span_count - 1})

    def test_invalid_arguments_raise_value_error(self):
        cases = (
            {"kinds": "call"},
            {"pairs": ["ab"]},
            {"matches": [("a", "b")]},
            {"min_duration": -1},
        )
        with ctfkit.open(self.path) as trace:
            for options in cases:
                with self.subTest(options), self.assertRaises(ValueError):
                    trace.spans(**options)
