"""Events of many megabytes: their output is exact, and memory doesn't grow with its size."""

import contextlib
import csv
import json
import resource
import sqlite3
import struct
import subprocess

from ctf2 import (
    format_fragments,
    format_single_event_metadata,
    make_fixed_length,
    make_location,
    make_object,
    make_structure,
)
from support import SANITIZED, TraceTestCase, run_program

BYTE, LENGTH = make_fixed_length(), make_fixed_length(length=32)
STRING = make_object("null-terminated-string")
# Sanitizers reserve terabytes of address space.
MEMORY_LIMITS = [] if SANITIZED else [(resource.RLIMIT_AS, 192 << 20)]


def make_sequence(element):
    return make_object(
        "dynamic-length-array",
        length_field_location=make_location("n"),
        element_field_class=element,
    )


def format_array(items):
    return "[" + ",".join(f" [{index}] = {item}" for index, item in enumerate(items)) + " ]"


class LargeEventTestCase(TraceTestCase):
    def get_output(self, *arguments, **options):
        result = run_program(*arguments, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def assert_same(self, actual, expected):
        """assertEqual would take minutes to describe a difference."""
        self.assertTrue(actual == expected, f"{str(actual)[:200]} != {str(expected)[:200]}")

    def read_fields(self, trace, *flags):
        lines = self.get_output(trace, "-o", "jsonl", *flags).splitlines()
        return [json.loads(line)["fields"] for line in lines]

    def import_records(self, metadata, records, **options):
        source = self.write_trace(metadata, "source")
        output = self.directory / "imported"
        lines = "".join(json.dumps({"name": "e", **record}) + "\n" for record in records)
        arguments = "import", "--metadata", source / "metadata", "-w", output
        return run_program(*arguments, input=lines, **options), output


class Output(LargeEventTestCase):
    def test_preserves_order_of_large_and_small_events(self):
        arrays = [b"\1"] * 3000 + [bytes(range(250)) * 10_000] + [b"\2"] * 3000
        stream = [struct.pack("<I", len(array)) + array for array in arrays]
        trace = self.write_trace(
            format_single_event_metadata({"n": LENGTH, "a": make_sequence(BYTE)}), s=stream
        )
        text = "".join(
            f"e: {{ n = {len(array)}, a = {format_array(array)} }}\n" for array in arrays
        )
        fields = [{"n": len(array), "a": list(array)} for array in arrays]
        for jobs in "-j1", "-j4":
            self.assert_same(self.get_output(trace, jobs), text)
            self.assert_same(self.read_fields(trace, jobs), fields)
            records = json.loads(self.get_output(trace, jobs, "-o", "trace-event"))["traceEvents"]
            self.assert_same([item["args"] for item in records if item["name"] == "e"], fields)

    def test_exports_large_table_cells(self):
        arrays = [[1], [200] * 1_000_000, [2]]
        stream = [struct.pack("<I", len(array)) + bytes(array) for array in arrays]
        members = {"n": LENGTH, "a": make_sequence(make_structure({"x": BYTE}))}
        trace = self.write_trace(format_single_event_metadata(members), s=stream)
        expected = ["[" + ",".join(f'{{"x":{x}}}' for x in array) + "]" for array in arrays]
        self.addCleanup(csv.field_size_limit, csv.field_size_limit(1 << 30))
        self.get_output(trace, "-o", "csv", "-w", self.directory / "tables")
        for text in (self.directory / "tables/e.csv").read_text(), self.get_output(trace, "-ocsv"):
            self.assert_same([row["a"] for row in csv.DictReader(text.splitlines())], expected)
        self.get_output(trace, "-o", "sqlite", "-w", self.directory / "db")
        with contextlib.closing(sqlite3.connect(self.directory / "db")) as database:
            self.assert_same([row[0] for row in database.execute("SELECT a FROM e")], expected)

    def test_splits_long_strings_only_at_character_boundaries(self):
        # The period of 11 bytes puts each kind of character on a chunk boundary.
        text = 'a"é€😀' * 900_000
        invalid = text.encode() + b"\xff"
        members = {
            "s": STRING,
            "w": {**STRING, "encoding": "utf-16be"},
            "i": STRING,
            "b": make_object("static-length-blob", length=len(invalid)),
        }
        strings = [text.encode(), (text + "\0").encode("utf-16be"), invalid]
        stream = [strings[0] + b"\0", strings[1], invalid + b"\0", invalid]
        trace = self.write_trace(format_single_event_metadata(members), s=stream)
        invalid_json = {"text": text + "\ufffd", "hex": invalid.hex()}
        expected = {"s": text, "w": text, "i": invalid_json, "b": invalid.hex()}
        self.assert_same(self.read_fields(trace), [expected])
        self.addCleanup(csv.field_size_limit, csv.field_size_limit(1 << 30))
        (row,) = csv.DictReader(self.get_output(trace, "-o", "csv").splitlines())
        self.assert_same(
            {name: row[name] for name in "swb"} | {"i": json.loads(row["i"])}, expected
        )
        escaped = text.replace('"', '\\"')
        self.assert_same(
            self.get_output(trace),
            f'e: {{ s = "{escaped}", w = "{escaped}", i = "{escaped}\udcff", '
            f"b = {{ {invalid.hex(' ')} }} }}\n",
        )

    def test_repeats_large_packet_context_for_each_event(self):
        text = "\1" * 2_200_000
        metadata = format_fragments(
            make_object("preamble", version=2),
            make_object(
                "data-stream-class", packet_context_field_class=make_structure({"s": STRING})
            ),
            make_object(
                "event-record-class", name="e", payload_field_class=make_structure({"n": BYTE})
            ),
        )
        trace = self.write_trace(metadata, s=text.encode() + b"\0\1\2\3")
        lines = self.get_output(trace, "-o", "jsonl").splitlines()
        self.assert_same([json.loads(line)["packet"]["s"] for line in lines], [text] * 3)
        self.assert_same(
            [line.count("\\x01") for line in self.get_output(trace).splitlines()], [len(text)] * 3
        )

    def test_reports_write_error_within_event(self):
        trace = self.write_trace(
            format_single_event_metadata({"s": STRING}), s=b"a" * (20 << 20) + b"\0"
        )
        with open("/dev/full", "w") as full:
            result = run_program(trace, stdout=full)
        self.assertEqual(result.returncode, 1)
        self.assertIn("No space left", result.stderr)


class Encoding(LargeEventTestCase):
    def test_round_trips_nested_arrays_through_import_and_conversion(self):
        row = make_structure(
            {"n": LENGTH, "s": STRING, "a": make_sequence(make_fixed_length(length=16))}
        )
        metadata = format_single_event_metadata(
            {"n": LENGTH, "rows": make_sequence(row), "last": STRING}
        )
        counts = [2, 70_000, 0, *[1] * 30_000, 70_000]
        rows = [{"n": n, "s": f'"{n}]', "a": [i % 60_000 for i in range(n)]} for n in counts]
        fields = [{"n": len(part), "rows": part, "last": "z"} for part in (rows[:1], rows, [])]
        result, trace = self.import_records(metadata, [{"fields": item} for item in fields])
        self.assertEqual(result.stderr, "")
        self.assert_same(self.read_fields(trace), fields)
        converted = self.directory / "converted"
        self.get_output(trace, "-o", "ctf", "-w", converted, "--byte-order", "be")
        self.assert_same(self.read_fields(converted), fields)

    def test_reports_line_of_invalid_element_in_long_array(self):
        metadata = format_single_event_metadata({"n": LENGTH, "a": make_sequence(BYTE)})
        for element, message in (256, "256 is outside"), ("x", "expected an integer"):
            fields = {"n": 100_001, "a": [0] * 100_000 + [element]}
            result, trace = self.import_records(metadata, [{"fields": fields}])
            self.assertRegex(result.stderr, f":1: .*{message}")
            self.assertFalse(trace.exists())

    def test_imports_long_array_in_packet_context(self):
        context = make_structure({"n": LENGTH, "a": make_sequence(STRING)})
        metadata = format_fragments(
            make_object("preamble", version=2),
            make_object("data-stream-class", packet_context_field_class=context),
            make_object(
                "event-record-class", name="e", payload_field_class=make_structure({"x": BYTE})
            ),
        )
        packet = {"n": 70_000, "a": [str(index) for index in range(70_000)]}
        result, trace = self.import_records(metadata, [{"packet": packet, "fields": {"x": 1}}] * 2)
        self.assertEqual(result.stderr, "")
        lines = self.get_output(trace, "-o", "jsonl").splitlines()
        self.assert_same([json.loads(line)["packet"] for line in lines], [packet] * 2)


class Memory(LargeEventTestCase):
    def test_output_memory_is_bounded_by_event_size(self):
        size = 24 << 20
        array = make_sequence(make_structure({"a_long_member_name": make_fixed_length(length=16)}))
        for name, field_class, stream in [
            ("array", array, struct.pack("<I", size // 2) + b"\1" * size),
            ("string", STRING, bytes(4) + b"\1" * 2 * size + b"\0"),
        ]:
            trace = self.write_trace(
                format_single_event_metadata({"n": LENGTH, "a": field_class}), name, s=stream
            )
            options = {"limits": MEMORY_LIMITS, "stdout": subprocess.DEVNULL}
            for output_format in "text", "jsonl", "csv", "trace-event":
                self.get_output(trace, "-j1", "-o", output_format, **options)
            flags = "-w", self.directory / f"{name}-converted", "--byte-order", "be"
            self.get_output(trace, "-j1", "-o", "ctf", *flags, **options)

    def test_import_memory_is_bounded_by_line_size(self):
        metadata = format_single_event_metadata({"n": LENGTH, "a": make_sequence(BYTE)})
        fields = {"n": 5_000_000, "a": [1] * 5_000_000}
        result, trace = self.import_records(metadata, [{"fields": fields}], limits=MEMORY_LIMITS)
        self.assertEqual(result.stderr, "")
        self.assert_same(self.read_fields(trace), [fields])
