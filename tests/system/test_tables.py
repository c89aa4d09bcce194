"""JSON Lines, CSV and SQLite, each read back by Python's own reader."""

import contextlib
import json
import math
import os
import pty
import random
import re
import resource
import sqlite3
import struct

from ctf2 import make_fixed_length
from random_schema import generate_random_trace
from support import ROOT, encode_packet, encode_packets, patch_bytes, run_program
from table_support import (
    BYTE,
    EVERY_CLASS,
    FLOAT,
    FORMULAS,
    MANY_LABELS,
    STRING,
    TEXTS,
    ExportTestCase,
    format_compact_json,
    format_metadata,
    make_optional,
)


class Values(ExportTestCase):
    def test_exports_every_field_class(self):
        field_classes, data, in_json, in_csv, in_sql = (
            dict(zip(EVERY_CLASS, column, strict=True))
            for column in zip(*EVERY_CLASS.values(), strict=True)
        )
        trace = self.write_trace(
            format_metadata([("e", field_classes)]), s=[b"\0\0", *data.values()]
        )
        line = {"timestamp": None, "name": "e", "stream": "s", "packet": {}, "context": {}}
        self.assertEqual(
            format_compact_json(self.read_json_lines(trace)),
            format_compact_json([{**line, "fields": in_json}]),
        )
        derived_columns = {"stream": "s", "map_flags": "r|x", "one_label": "a", "two_label": 'a|b"'}
        derived_columns["many_label"] = "|".join(MANY_LABELS)
        nulls = ["timestamp", "none_label", "absent_label"]
        self.assertEqual(
            self.read_csv_tables(trace),
            {"e": [in_csv | derived_columns | dict.fromkeys(nulls, "")]},
        )
        self.assertEqual(
            self.read_sqlite_tables(trace), {"e": [in_sql | derived_columns | dict.fromkeys(nulls)]}
        )

    def test_escapes_special_characters_and_formulas(self):
        texts = FORMULAS + TEXTS
        trace = self.write_string_trace(texts)
        self.assertEqual([line["fields"]["s"] for line in self.read_json_lines(trace)], texts)
        self.assertEqual([row["s"] for row in self.read_sqlite_tables(trace)["e"]], texts)
        escaped = ["'" + text for text in FORMULAS] + TEXTS
        self.assertEqual([row["s"] for row in self.read_csv_tables(trace)["e"]], escaped)

    def test_round_trips_random_bytes(self):
        rng = random.Random(1)
        fragments = [b"abcde", b'"', b",", b"\1", b"\n", "é".encode(), "😀".encode()] * 9 + [
            b"\xc3"
        ]
        raw = [b"a" + b"".join(rng.choices(fragments, k=rng.randrange(30))) for _ in range(3000)]
        trace = self.write_trace(
            format_metadata([("e", {"s": STRING})]), s=[b"\0\0%s\0" % item for item in raw]
        )
        cells = [row["s"] for row in self.read_csv_tables(trace)["e"]]
        for values in (
            [line["fields"]["s"] for line in self.read_json_lines(trace)],
            [json.loads(cell) if cell[0] == "{" else cell for cell in cells],
        ):
            decoded = [
                bytes.fromhex(v["hex"]) if isinstance(v, dict) else v.encode() for v in values
            ]
            self.assertEqual(decoded, raw)
        values = [row["s"] for row in self.read_sqlite_tables(trace)["e"]]
        self.assertEqual([v if isinstance(v, bytes) else v.encode() for v in values], raw)

    def test_escapes_control_bytes_on_terminal(self):
        actual, reference = pty.openpty()
        with open(actual, "rb", buffering=0) as terminal:
            self.export_trace(self.write_string_trace(["\x1b[2J\x9b"]), "csv", stdout=reference)
            os.close(reference)
            output = terminal.readline() + terminal.readline()
        self.assertIn(rb'"\e[2J\xc2\x9b"', output)


def format_as_text(value):
    """Formats a value of random_schema.py as Babeltrace does, with "float" for each float."""
    if isinstance(value, list):
        items = ",".join(f" [{i}] = {format_as_text(item)}" for i, item in enumerate(value))
        return f"[{items} ]"
    if not isinstance(value, dict):
        return "float" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    if "labels" in value:
        return f'( "{value["labels"][0]}" : container = {value["value"]} )'
    members = [
        re.sub(r"^o\d = ", "", f"{name} = {format_as_text(members_or_value)}")
        for name, members_or_value in value.items()
    ]
    return f"{{ {', '.join(members)} }}"


def find_floats(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [item for part in parts for item in find_floats(part)]
    return [value] if isinstance(value, float) else []


class Queries(ExportTestCase):
    def open_database(self, members, rows):
        trace = self.write_trace(
            format_metadata([("e", members)]), s=[b"\0\0" + row for row in rows]
        )
        path = self.directory / "queries.db"
        self.assertEqual(run_program(trace, "-o", "sqlite", "-w", path).stderr, "")
        self.connection = self.enterContext(contextlib.closing(sqlite3.connect(path)))
        self.assertEqual(self.run_query("PRAGMA integrity_check"), ["ok"])

    def run_query(self, sql, *parameters):
        return [row[0] for row in self.connection.execute(sql, parameters)]

    def test_unsigned_values_sort_compare_and_join_exactly(self):
        for bit_count, digit_count in (64, 20), (72, 22), (128, 39):
            values = [2**bit_count - 1, 7, 2**63 + 5, 10**19, 2**63 - 1, 10**19 - 1, 2**63 + 6]
            values += [2**bit_count - 2, 2**bit_count // 11]
            rows = [value.to_bytes(bit_count // 8, "little") for value in values]
            self.open_database({"u": make_fixed_length("unsigned-integer", bit_count)}, rows)
            ordered = self.run_query("SELECT u FROM e ORDER BY u")
            self.assertEqual(list(map(int, ordered)), sorted(values))
            self.assertEqual(self.run_query("SELECT max(u) FROM e"), [str(max(values))])
            self.assertEqual(
                self.run_query("SELECT count(*) FROM e JOIN e b USING (u)"), [len(values)]
            )
            for rank, value in enumerate(sorted(values)):
                literal = f"'{value:0{digit_count}}'" if value >> 63 else value
                counts = [f"SELECT sum(u {operator} {literal}) FROM e" for operator in "<="]
                self.assertEqual(list(map(self.run_query, counts)), [[rank], [1]])

    def test_max_ignores_nan_and_zero_preserves_sign(self):
        for code, bit_count in ("e", 16), ("f", 32), ("d", 64):
            rows = [struct.pack(f"<{code}", value) for value in (math.nan, -0.0, 1, -math.inf, 0)]
            self.open_database({"f": make_fixed_length("floating-point-number", bit_count)}, rows)
            self.assertEqual(self.run_query("SELECT max(f) FROM e"), [1.0])
            self.assertEqual(self.run_query("SELECT sum(f > 100) FROM e"), [0])
            self.assertEqual(self.run_query("SELECT type FROM pragma_table_info('e')")[-1], "REAL")
            self.connection.execute("VACUUM")
            self.assertEqual(str(self.run_query("SELECT f FROM e")), "[None, -0.0, 1.0, -inf, 0.0]")

    def test_distinguishes_nan_from_absent_optional(self):
        members = {"has": make_fixed_length("boolean"), "f": make_optional("has", FLOAT)}
        self.open_database(
            members, [b"\0", struct.pack("<Bf", 1, math.nan), struct.pack("<Bf", 1, 2)]
        )
        self.assertEqual(self.run_query("SELECT f FROM e"), [None, None, 2.0])
        self.assertEqual(self.run_query("SELECT f_is_nan FROM e"), [None, 1, 0])


class Agreement(ExportTestCase):
    def assert_text_matches(self, text, line):
        actual = f"[{line['timestamp']:020}] {line['name']}: "
        actual += f"{format_as_text(line['context'])}, {format_as_text(line['fields'])}"
        match = re.fullmatch(re.escape(actual).replace("float", "([-+.e0-9]+)"), text)
        self.assertTrue(match, f"{actual}\n{text}")
        for printed, exact in zip(match.groups(), find_floats(line), strict=True):
            self.assertTrue(math.isclose(float(printed), exact, rel_tol=1e-5), text)

    def test_random_schemas_match_encoder_and_babeltrace(self):
        rng, compared_count = random.Random(3), 0
        for _ in range(30):
            text, stream, encoded = generate_random_trace(rng)
            trace = self.write_trace(text, s=stream)
            reference = run_program(trace, "--clock-cycles", "--no-delta", program="babeltrace2")
            # Babeltrace rejects some valid nestings of sequences and variants.
            compared_count += not reference.returncode
            expected = encoded if reference.returncode else reference.stdout.splitlines()
            lines, files, tables = (
                self.read_json_lines(trace),
                self.read_csv_tables(trace),
                self.read_sqlite_tables(trace),
            )
            for text, line in zip(expected, lines, strict=True):
                self.assert_text_matches(text, line)
                self.assert_row_matches(line, files[line["name"]].pop(0))
                self.assert_row_matches(line, tables[line["name"]].pop(0))
        self.assertGreater(compared_count, 15)

    def assert_row_matches(self, line, row):
        values = {"timestamp": line["timestamp"], "stream": line["stream"], **line["fields"]}
        for name, value in line["context"].items():
            values[f"context.{name}" if name in values else name] = value
        self.assertEqual(row.keys(), values.keys())
        for name, value in values.items():
            if isinstance(row[name], float):
                self.assertIn(row[name], [value, *struct.unpack("f", struct.pack("f", value))])
            else:
                is_json = isinstance(row[name], str) and not isinstance(value, str)
                self.assertEqual(json.loads(row[name]) if is_json else row[name], value)

    def test_output_is_independent_of_job_count(self):
        streams = {f"s{i}": encode_packets(400, first=1 + i, step=3, stream=i) for i in range(3)}
        trace = self.write_trace(**streams)
        for read_tables in (self.read_json_lines, self.read_csv_tables, self.read_sqlite_tables):
            self.assertEqual(read_tables(trace, "--jobs", 1), read_tables(trace, "--jobs", 4))
        ticks = [(row["n"], row["stream"]) for row in self.read_sqlite_tables(trace)["tick"]]
        self.assertEqual(ticks, [(n, f"s{(n - 1) % 3}") for n in range(4, 9601, 4)])

    def test_rows_have_context_of_their_packet(self):
        lines = self.read_json_lines(ROOT / "examples/trace")
        for tables in (
            self.read_csv_tables(ROOT / "examples/trace"),
            self.read_sqlite_tables(ROOT / "examples/trace"),
        ):
            for line in lines:
                row = tables[line["name"]].pop(0)
                self.assertEqual(f"cpu{row['cpu_id']}", line["stream"])
                self.assertEqual(int(row["cpu_id"]), line["packet"]["cpu_id"])


class Names(ExportTestCase):
    def write_one_event_per_class(self, classes, context=None):
        """Writes one event per class. Each field is a byte, with values from 1 in each event."""
        stream = [
            struct.pack("<H", i)
            + bytes(1 + n % 255 for n in range(len(members_or_value) + len(context or {})))
            for i, (_, members_or_value) in enumerate(classes)
        ]
        return self.write_trace(format_metadata(classes, context), s=stream)

    def test_creates_one_table_per_name_and_payload_type(self):
        x, y = {"x": BYTE}, {"y": BYTE}
        trace = self.write_one_event_per_class([("a", x), ("a", y), ("a", x), ("A", x), ("a_2", x)])
        for tables in (self.read_csv_tables(trace), self.read_sqlite_tables(trace)):
            sizes = {name: len(rows) for name, rows in tables.items()}
            self.assertEqual(sizes, {"a": 2, "a_3": 1, "A_4": 1, "a_2": 1})
        self.assertEqual(
            [line.get("id") for line in self.read_json_lines(trace)], [0, 1, 2, None, None]
        )

    def test_escapes_event_names_in_file_and_table_names(self):
        stems = {
            "../up": "%2e.%2fup",
            "-rf": "%2drf",
            "a\nb%": "a%0ab%25",
            'x"); DROP TABLE y; --': 'x"); DROP TABLE y; --',
            "n" * 300: "n" * 220,
            "n" * 301: "n" * 220 + "_2",
        }
        reserved = ["sqlite_master", "ctfkit_losses"]
        trace = self.write_one_event_per_class(
            [(name, {"x": BYTE}) for name in [*stems, *reserved]]
        )
        self.assertEqual(self.read_csv_tables(trace).keys(), {*stems.values(), *reserved})
        self.assertEqual(
            self.read_sqlite_tables(trace).keys(), {*stems, *(f"_{name}" for name in reserved)}
        )
        self.assertEqual({row["event"] for row in self.columns}, {*stems, *reserved})

    def test_renames_colliding_columns(self):
        payload = dict.fromkeys(["timestamp", "stream", "x", "X", '=a"b'], BYTE)
        trace = self.write_one_event_per_class([("e", payload)], context={"x": BYTE})
        row = {"timestamp": None, "stream_2": "s", "context.x": 1, "fields.timestamp": 2}
        row |= {"stream": 3, "x": 4, "fields.X": 5, '=a"b': 6}
        self.assertEqual(self.read_sqlite_tables(trace), {"e": [row]})
        self.assertEqual([row["field"] for row in self.columns], [None, None, "x", *payload])
        self.assertEqual(list(self.read_csv_tables(trace)["e"][0]), [*list(row)[:-1], "'=a\"b"])

    def test_stores_fields_as_json_over_sqlite_column_limit(self):
        trace = self.write_one_event_per_class([("e", {f"f{i}": BYTE for i in range(2500)})])
        (row,) = self.read_sqlite_tables(trace)["e"]
        self.assertEqual(json.loads(row["fields"]), self.read_json_lines(trace)[0]["fields"])
        self.assertEqual(len(self.read_csv_tables(trace)["e"][0]), 2502)

    def test_exports_2000_classes_with_16_descriptors(self):
        classes, text = [(f"e{i}", {"s": STRING}) for i in range(2000)], "x" * 2000
        stream = [struct.pack("<H", i % 2000) + b"%s%d\0" % (text.encode(), i) for i in range(6000)]
        trace = self.write_trace(format_metadata(classes), s=stream)
        expected = {f"e{i}": [f"{text}{n}" for n in range(i, 6000, 2000)] for i in range(2000)}
        for read_tables in (self.read_csv_tables, self.read_sqlite_tables):
            tables = read_tables(trace, limits=[(resource.RLIMIT_NOFILE, 16)])
            self.assertTrue({name: [r["s"] for r in tables[name]] for name in tables} == expected)

    def test_adds_trace_and_cycles_columns_when_needed(self):
        text = (
            "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };"
            "clock { name = c; freq = 1000; absolute = true; };"
            "stream { event.header := struct {"
            " integer { size = 8; map = clock.c.value; } timestamp; }; };"
            "event { name = e; context := struct { integer { size = 8; } c; }; };"
        )
        first, second = (
            self.write_trace(text, "all/a", s=b"\1\7"),
            self.write_trace(text, "all/b", s=b"\2\7"),
        )
        rows = [
            {"timestamp": 10**6 * cycles, "cycles": cycles, "trace": str(path), "stream": "s"}
            for cycles, path in [(1, first), (2, second)]
        ]
        rest = {
            "name": "e",
            "packet": {},
            "context": {},
            "specific_context": {"c": 7},
            "fields": {},
        }
        self.assertEqual(self.read_json_lines(first.parent), [row | rest for row in rows])
        self.assertEqual(
            self.read_sqlite_tables(first.parent), {"e": [row | {"c": 7} for row in rows]}
        )


class Files(ExportTestCase):
    def test_writes_single_table_to_standard_output_or_file(self):
        trace, path = self.write_string_trace(["a", ""]), self.directory / "one.csv"
        self.export_trace(trace, "csv", "-w", path)
        self.assertEqual(path.read_bytes(), b'timestamp,stream,s\r\n,s,a\r\n,s,""\r\n')
        self.assertEqual(self.export_trace(trace, "csv").stdout, path.read_text())

    def test_multiple_tables_require_directory_or_selection(self):
        trace = self.write_trace(s=encode_packets(1))
        result = self.export_trace(trace, "csv", status=2)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, "4 tables.*--event.*-w")
        self.assertIn("needs -w", self.export_trace(trace, "sqlite", status=2).stderr)

    def test_reports_losses_in_every_format(self):
        damaged = patch_bytes(encode_packet(range(17, 25), 3, discarded=5), 56, b"\x1e")
        stream = [encode_packet(range(1, 9)), encode_packet(range(9, 17), 2, discarded=5), damaged]
        trace = self.write_trace(s=stream)
        expected = run_program(trace).stderr
        for output in (["jsonl"], ["csv", "-w", self.directory / "out"]):
            self.assertEqual(self.export_trace(trace, *output, status=3).stderr, expected)
        self.read_sqlite_tables(trace, status=3)
        losses = {row["kind"]: row for row in self.losses}
        self.assertEqual(losses["discarded_events"]["count"], 5)
        self.assertEqual(losses["lost_packets"]["begin_time"], 8000)
        self.assertEqual(losses["damage"]["byte"], 512 + 56)
        self.assertEqual(losses["damage"]["file"], str(trace / "s"))

    def test_write_failure_removes_new_files_and_preserves_old(self):
        trace, old = self.write_trace(s=encode_packets(2000)), self.directory / "old"
        old.write_text("mine")
        for output_format, path in [
            ("jsonl", old),
            ("sqlite", old),
            ("csv", self.directory / "new"),
        ]:
            limits = [(resource.RLIMIT_FSIZE, 70000)]
            result = self.export_trace(trace, output_format, "-w", path, status=1, limits=limits)
            self.assertRegex(result.stderr, "too large|I/O error")
            self.assertEqual(set(self.directory.iterdir()), {trace, old})
            self.assertEqual(old.read_text(), "mine")

    def test_does_not_replace_input_or_unrelated_files(self):
        trace, existing_file = self.write_trace(s=encode_packets(1)), self.directory / "tick.csv"
        for output_format, path in [
            ("jsonl", trace / "s"),
            ("sqlite", trace / "metadata"),
            ("csv", trace),
        ]:
            self.assertIn(
                "the input", self.export_trace(trace, output_format, "-w", path, status=1).stderr
            )
        existing_file.write_text("mine")
        self.assertIn(
            "tick.csv", self.export_trace(trace, "csv", "-w", self.directory, status=1).stderr
        )
        self.assertEqual(set(self.directory.iterdir()), {trace, existing_file})
        existing_file = existing_file.rename(self.directory / "other.csv")
        self.export_trace(trace, "csv", "-w", self.directory)
        self.assertEqual(existing_file.read_text(), "mine")

    def test_does_not_replace_database_with_journal(self):
        trace, path = self.write_trace(s=encode_packets(1)), self.directory / "open.db"
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine (a)")
            self.assertIn("in use", self.export_trace(trace, "sqlite", "-w", path, status=1).stderr)
