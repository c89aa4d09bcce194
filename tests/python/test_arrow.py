"""Arrow tables, as read by pyarrow, pandas, Polars and DuckDB."""

import gc
import random
import struct
import sys

import ctfkit
import duckdb
import pandas
import polars
import pyarrow
from agreement import check_tables, check_trace, read_records, write_all_classes_trace
from ctf2 import (
    format_single_event_metadata,
    make_fixed_length,
    make_location,
    make_object,
    make_structure,
)
from random_schema import generate_random_trace
from support import PACKETIZED, ROOT, UNPACKETIZED, TraceTestCase, encode_packets, run_program
from table_support import format_metadata
from trace_builder import TraceBuilder

EXAMPLE = ROOT / "examples/trace"
BYTE, STRING = make_fixed_length(), make_object("null-terminated-string")


def make_optional(selector, content):
    return make_object(
        "optional", selector_field_location=make_location(selector), field_class=content
    )


def make_array(element, length=None, by=None):
    if by:
        return make_object(
            "dynamic-length-array",
            element_field_class=element,
            length_field_location=make_location(by),
        )
    return make_object("static-length-array", element_field_class=element, length=length)


def make_variant(selector, **options):
    entries = [
        {"name": name, "selector-field-ranges": [[i, i]], "field-class": field_class}
        for i, (name, field_class) in enumerate(options.items())
    ]
    return make_object("variant", selector_field_location=make_location(selector), options=entries)


class Tables(TraceTestCase):
    def open_trace(self, *arguments, **options):
        return self.enterContext(ctfkit.open(*arguments, **options))

    def test_derived_fields_are_final_columns(self):
        builder = TraceBuilder({"sched_switch": "next_comm$ next_tid", "call": "n"})
        builder.add_event(0, "call", 0)
        expected = [{"@tid": None, "@comm": None}]
        for tid in range(1, 2000):
            builder.add_event(2 * tid, "sched_switch", f"worker{tid}", tid)
            builder.add_event(2 * tid + 1, "call", tid)
            expected.append({"@tid": tid, "@comm": f"worker{tid}"})
        path = builder.write_trace(self)
        table = pyarrow.table(self.open_trace(path, derived=["tid", "@comm"]).table("call"))
        table.validate(full=True)
        self.assertEqual(table.select(table.column_names[-2:]).to_pylist(), expected)
        with self.assertRaisesRegex(ValueError, "no derived field `@thread`"):
            ctfkit.open(path, derived="thread")

    def read_table(self, members, data):
        table = pyarrow.table(
            self.open_trace(
                self.write_trace(format_single_event_metadata(members), stream=data)
            ).table("e")
        )
        table.validate(full=True)
        return table

    def test_every_field_class_matches_json_lines(self):
        self.assertEqual(check_trace(write_all_classes_trace(self, 20)), 20)

    def test_maps_field_classes_to_arrow_types(self):
        schema = pyarrow.schema(self.open_trace(write_all_classes_trace(self, 20)).table("e"))
        expected = {
            "timestamp": "timestamp[ns]",
            "byte": "uint8",
            "great": "uint64",
            "varying": "int64",
            "yes": "bool",
            "map_flags": "string",
            "narrow": "float",
            "wide": "double",
            "utf16": "string",
            "blob": "binary",
            "pair": "struct<a: uint8, b: string>",
            "list": "list<item: uint8>",
            "choice": "struct<named: uint8, 1: string>",
            "absent": "uint8",
            "nested": "struct<0: uint8>",
        }
        self.assertEqual({name: str(schema.field(name).type) for name in expected}, expected)

    def test_rounds_integer_width_up_to_arrow_type(self):
        members = {f"i{bits}": make_fixed_length("signed-integer", bits) for bits in (3, 9, 17, 35)}
        table = self.read_table(members, b"\xff" * 8).select(members)
        self.assertEqual(list(map(str, table.schema.types)), ["int8", "int16", "int32", "int64"])
        self.assertEqual(table.to_pylist(), [dict.fromkeys(members, -1)])

    def test_column_names_match_csv(self):
        path = write_all_classes_trace(self, 20)
        header = run_program(path, "-o", "csv").stdout.splitlines()[0]
        self.assertEqual(self.open_trace(path).table("e").column_names, header.split(","))

    def test_nulls_are_in_correct_rows_at_every_depth(self):
        labelled = make_fixed_length(mappings={"one": [[1, 1]]})
        inner = make_structure(
            {
                "e": labelled,
                "s": STRING,
                "b": make_fixed_length("boolean"),
                "l": make_array(BYTE, 2),
            }
        )
        members = {
            "has": make_fixed_length("boolean"),
            "tag": BYTE,
            "maybe": make_optional("has", inner),
            "choice": make_variant(
                "tag", a=inner, b=make_structure({}), c=make_optional("has", BYTE)
            ),
        }
        rng, data = random.Random(1), b""
        for _ in range(3000):
            has, tag, byte = rng.randrange(2), rng.randrange(3), rng.randrange(2)
            body = bytes([byte, 65, 0, byte, 7, byte])
            data += bytes([has, tag]) + body * has + [body, b"", b"\5" * has][tag]
        self.assertEqual(
            check_trace(self.write_trace(format_single_event_metadata(members), stream=data)), 3000
        )

    def test_random_schemas_match_json_lines(self):
        for seed in range(60):
            with self.subTest(seed=seed):
                text, stream, lines = generate_random_trace(random.Random(seed))
                self.assertEqual(check_trace(self.write_trace(text, stream=stream)), len(lines))

    def test_classes_with_different_layouts_share_table_in_time_order(self):
        aligned = make_fixed_length(length=32, alignment=32)
        classes = [
            ("e", {"s": STRING, "n": field_class})
            for field_class in (make_fixed_length(length=32), aligned)
        ]
        classes.append(
            ("e", {"s": STRING, "n": make_fixed_length(length=32, byte_order="big-endian")})
        )
        data = b"\0\0ab\0\1\0\0\0" + b"\2\0\0\0\0\0\2" + b"\1\0\0\0c\0\0\0\3\0\0\0"
        path = self.write_trace(format_metadata(classes), stream=data + b"\0\0\0\4\0\0\0")
        tables = self.open_trace(path).tables()
        self.assertEqual(list(tables), ["e"])
        self.assertEqual(pyarrow.table(tables["e"])["n"].to_pylist(), [1, 2, 3, 4])

    def test_multiple_traces_add_trace_column(self):
        other = PACKETIZED.replace("uint32_t n; }; };", "uint16_t n, m; }; };", 1)
        self.write_trace(name="all/a", stream=encode_packets(5))
        self.write_trace(
            other.replace('uuid = "00010203-0405-0607-0809-0a0b0c0d0e0f";', ""),
            "all/b",
            stream=encode_packets(5),
        )
        self.assertEqual(check_trace(self.directory / "all"), 80)
        self.assertIn(
            "trace", self.open_trace(self.directory / "all").tables()["tick_2"].column_names
        )

    def test_record_batches_are_bounded_in_rows(self):
        path = self.write_trace(stream=encode_packets(400))
        parts = list(self.open_trace(path).batches(rows=300))
        self.assertEqual([len(part) for part in parts if part.name == "note"], [300, 300, 200])
        names = {part.name for part in parts}
        tables = {
            name: pyarrow.concat_tables(pyarrow.table(p) for p in parts if p.name == name)
            for name in names
        }
        check_tables(tables, read_records(path))

    def test_record_batches_are_bounded_in_bytes(self):
        """Each event has 4 bytes in the trace and about 4 MB in Arrow."""
        empty_string = make_object("static-length-string", length=0)
        members = {"n": make_fixed_length(length=32), "items": make_array(empty_string, by="n")}
        path = self.write_trace(
            format_single_event_metadata(members), stream=struct.pack("<I", 900_000) * 30
        )
        sizes = [pyarrow.table(part).nbytes for part in self.open_trace(path).batches()]
        self.assertGreater(sum(sizes), 100e6)
        self.assertLess(max(sizes), 40e6)

    def test_returns_only_requested_columns(self):
        trace = self.open_trace(EXAMPLE)
        table = pyarrow.table(trace.table("request", columns=iter(["path", "verb_label"])))
        self.assertEqual(table.to_pylist()[1], {"path": "/cart/42", "verb_label": "PUT"})
        self.assertEqual(list(trace.tables(columns="bytes")), ["response"])

    def test_rejects_invalid_names_and_arguments(self):
        trace = self.open_trace(EXAMPLE)
        for call, message in [
            (lambda: trace.table("reqest"), "did you mean `request`"),
            (lambda: trace.stream("request", columns=["pth"]), "did you mean `path`"),
            (lambda: trace.tables(columns=["path", "path"]), "twice"),
            (lambda: trace.tables(columns=[]), "empty"),
            (lambda: list(trace.batches(rows=0)), "at least 1"),
        ]:
            self.assertRaisesRegex(ValueError, message, call)
        self.assertEqual(len(trace.table("request")), 3)

    def test_class_without_events_has_empty_table(self):
        trace = self.open_trace(EXAMPLE, where="bytes > 1000000")
        self.assertEqual(trace.tables(), {})
        self.assertEqual(pyarrow.table(trace.table("response")).shape, (0, 5))

    def test_libraries_accept_table_after_trace_is_closed(self):
        with ctfkit.open(EXAMPLE) as trace:
            response = trace.tables()["response"]
        self.assertEqual(polars.DataFrame(response)["bytes"].sum(), 5950)
        self.assertEqual(response.to_pandas()["bytes"].sum(), 5950)
        if hasattr(pandas.DataFrame, "from_arrow"):
            self.assertEqual(pandas.DataFrame.from_arrow(response)["bytes"].sum(), 5950)
        self.assertEqual(duckdb.sql("SELECT sum(bytes) FROM response").fetchall(), [(5950,)])
        query = "SELECT max(timestamp)::VARCHAR FROM response"
        self.assertEqual(duckdb.sql(query).fetchall(), [("2027-01-02 10:00:00.00315048",)])

    def test_libraries_accept_every_type(self):
        every = self.open_trace(write_all_classes_trace(self, 20)).table("e")
        self.assertEqual(polars.DataFrame(every)["great"][0], 2**64 - 1)
        self.assertEqual(every.to_pandas()["great"][0], 2**64 - 1)
        self.assertEqual(len(duckdb.sql("SELECT * FROM every").fetchall()), 20)

    def test_column_outlives_table(self):
        column = pyarrow.table(ctfkit.open(EXAMPLE).table("request"))["path"]
        gc.collect()
        self.assertEqual(column.to_pylist(), ["/", "/cart/42", "/cart"])

    def test_stream_supports_self_join(self):
        ticks = self.open_trace(self.write_trace(stream=encode_packets(300))).stream(
            "tick", rows=50
        )
        query = "SELECT count(*) FROM ticks a JOIN ticks b ON a.n = b.n + 4"
        self.assertEqual(duckdb.sql(query).fetchall(), [(599,)])
        self.assertEqual(len(polars.DataFrame(ticks)), 600)

    def test_stream_fails_after_trace_is_closed(self):
        with ctfkit.open(self.write_trace(stream=encode_packets(300))) as trace:
            batches = pyarrow.RecordBatchReader.from_stream(trace.stream("tick", rows=50))
            first = batches.read_next_batch()
        self.assertRaisesRegex(OSError, "the trace is closed", batches.read_next_batch)
        self.assertEqual(first["n"][49].as_py(), 200)

    def test_interpreter_exits_during_query_read_ahead(self):
        path = self.write_trace(UNPACKETIZED, stream=(b"\1" + bytes(8)) * 3_000_000)
        script = """if True:
            import ctfkit, duckdb, sys
            ticks = ctfkit.open(sys.argv[1]).stream("tick", rows=100)
            print(duckdb.sql("SELECT n FROM ticks LIMIT 1").fetchall())"""
        result = run_program("-c", script, path, program=sys.executable, env=None, timeout=60)
        self.assertEqual((result.returncode, result.stdout), (0, "[(0,)]\n"), result.stderr)
