"""Traces with every field class, and readers for the JSON Lines, CSV and SQLite outputs."""

import contextlib
import csv
import io
import json
import math
import sqlite3
import struct

from ctf2 import format_fragments, make_fixed_length, make_structure
from support import TraceTestCase, run_program


def make_payload_location(name):
    return {"origin": "event-record-payload", "path": [name]}


def make_optional(selector, field_class):
    return {
        "type": "optional",
        "selector-field-location": make_payload_location(selector),
        "field-class": field_class,
    }


def format_metadata(classes, context=None):
    """`classes` has (name, members) pairs. Each event starts with its class index in two bytes."""
    identifier = make_fixed_length("unsigned-integer", 16, roles=["event-record-class-id"])
    stream = {
        "type": "data-stream-class",
        "event-record-header-field-class": make_structure({"id": identifier}),
        "event-record-common-context-field-class": make_structure(context or {}),
    }
    events = [
        {
            "type": "event-record-class",
            "id": i,
            "name": name,
            "payload-field-class": make_structure(members),
        }
        for i, (name, members) in enumerate(classes)
    ]
    return format_fragments({"type": "preamble", "version": 2}, stream, *events)


def format_compact_json(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def quote_identifier(name):
    return '"' + name.replace('"', '""') + '"'


BYTE, STRING = make_fixed_length("unsigned-integer"), {"type": "null-terminated-string"}
UTF16 = {**STRING, "encoding": "utf-16le"}
FLOAT, DOUBLE = (
    make_fixed_length("floating-point-number", 32),
    make_fixed_length("floating-point-number", 64),
)
LABELLED = make_fixed_length("unsigned-integer", mappings={"a": [[1, 2]], 'b"': [[2, 3]]})
MANY_LABELS = [f"l{i}" for i in range(70)]
VARIANT = {
    "type": "variant",
    "selector-field-location": make_payload_location("byte"),
    "options": [
        {"name": "named", "selector-field-ranges": [[0, 0]], "field-class": BYTE},
        {"selector-field-ranges": [[1, 255]], "field-class": STRING},
    ],
}
INVALID_UTF8, UNPAIRED_SURROGATE = (
    {"text": "a\ufffd", "hex": "61ff"},
    {"text": "\ufffd", "hex": "00d8"},
)

# Name: class, bytes, and the value in JSON, CSV and SQLite.
EVERY_CLASS = {
    "byte": (BYTE, b"\7", 7, "7", 7),
    "great": (
        make_fixed_length("unsigned-integer", 64),
        b"\xff" * 8,
        2**64 - 1,
        *[str(2**64 - 1)] * 2,
    ),
    "fits": (
        make_fixed_length("unsigned-integer", 64),
        b"\xff" * 7 + b"\x7f",
        2**63 - 1,
        str(2**63 - 1),
        2**63 - 1,
    ),
    "least": (
        make_fixed_length("signed-integer", 64),
        bytes(7) + b"\x80",
        -(2**63),
        str(-(2**63)),
        -(2**63),
    ),
    "varying": ({"type": "variable-length-signed-integer"}, b"\x7e", -2, "-2", -2),
    "yes": (make_fixed_length("boolean"), b"\2", True, "true", 1),
    "no": (make_fixed_length("boolean"), b"\0", False, "false", 0),
    "bits": (make_fixed_length("bit-array"), b"\5", 5, "5", 5),
    "map": (
        make_fixed_length("bit-map", flags={"r": [[0, 0]], "w": [[1, 1]], "x": [[2, 2]]}),
        b"\5",
        {"value": 5, "flags": ["r", "x"]},
        "5",
        5,
    ),
    "one": (LABELLED, b"\1", {"value": 1, "labels": ["a"]}, "1", 1),
    "two": (LABELLED, b"\2", {"value": 2, "labels": ["a", 'b"']}, "2", 2),
    "none": (LABELLED, b"\4", {"value": 4, "labels": []}, "4", 4),
    "many": (
        make_fixed_length("unsigned-integer", mappings={label: [[0, 9]] for label in MANY_LABELS}),
        b"\1",
        {"value": 1, "labels": MANY_LABELS},
        "1",
        1,
    ),
    "narrow": (FLOAT, struct.pack("<f", 0.1), 0.1, "0.1", 0.10000000149011612),
    "wide": (DOUBLE, struct.pack("<d", 1 / 3), 1 / 3, repr(1 / 3), 1 / 3),
    "nan": (DOUBLE, struct.pack("<d", math.nan), "NaN", "NaN", None),
    "low": (FLOAT, struct.pack("<f", -math.inf), "-Infinity", "-Infinity", -math.inf),
    "padded": ({"type": "static-length-string", "length": 4}, b"ab\0\xff", "ab", "ab", "ab"),
    "broken": (STRING, b"a\xff\0", INVALID_UTF8, format_compact_json(INVALID_UTF8), b"a\xff"),
    "utf16": (UTF16, "é😀\0".encode("utf-16le"), "é😀", "é😀", "é😀"),
    "lone": (
        UTF16,
        b"\0\xd8\0\0",
        UNPAIRED_SURROGATE,
        format_compact_json(UNPAIRED_SURROGATE),
        b"\0\xd8",
    ),
    "utf32": ({**STRING, "encoding": "utf-32be"}, "=1\0".encode("utf-32be"), "=1", "'=1", "=1"),
    "blob": ({"type": "static-length-blob", "length": 2}, b"\0\xab", "00ab", "00ab", b"\0\xab"),
    "empty": ({"type": "static-length-blob", "length": 0}, b"", "", "", b""),
    "pair": (
        make_structure({"a": BYTE, "b": STRING}),
        b"\1x\0",
        {"a": 1, "b": "x"},
        *['{"a":1,"b":"x"}'] * 2,
    ),
    "list": (
        {"type": "static-length-array", "length": 2, "element-field-class": BYTE},
        b"\1\2",
        [1, 2],
        *["[1,2]"] * 2,
    ),
    "choice": (VARIANT, b"v\0", {"1": "v"}, *['{"1":"v"}'] * 2),
    "present": (make_optional("yes", BYTE), b"\3", 3, "3", 3),
    "absent": (make_optional("no", LABELLED), b"", None, "", None),
    "nested": (
        make_optional("yes", make_optional("no", BYTE)),
        b"",
        {"0": None},
        *['{"0":null}'] * 2,
    ),
}

FORMULAS = ["=1+1", "+1", "-1", "@a", "\t=1", "\r=1", " =1", "'=1", '{"text":"","hex":""}']
TEXTS = ["", "'a", 'q"q', "a,b", "a;=1", "a\r\nb", "\\", "\x1b[2J\x7f\x9b", "é" * 50, "x" * 70000]


class ExportTestCase(TraceTestCase):
    def export_trace(self, trace, *arguments, status=0, **options):
        result = run_program(trace, "-o", *arguments, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def read_json_lines(self, trace, *arguments, **options):
        text = self.export_trace(trace, "jsonl", *arguments, **options).stdout
        self.assertNotRegex(text, "[\0-\t\v-\x1f\x7f-\x9f\ud800-\udfff]")
        return [json.loads(line, parse_constant=self.fail) for line in text.split("\n")[:-1]]

    def read_csv_tables(self, trace, *arguments, **options):
        """Returns the rows of each CSV file, keyed on the file's stem."""
        directory, tables = self.directory / "csv", {}
        self.export_trace(trace, "csv", "-w", directory, *arguments, **options)
        for path in directory.iterdir():
            text = io.StringIO(path.read_bytes().decode(), newline="")
            tables[path.name.removesuffix(".csv")] = list(csv.DictReader(text, strict=True))
            path.unlink()
        return tables

    def read_sqlite_tables(self, trace, *arguments, **options):
        """Returns the rows of each event table. Sets `losses` and `columns` to ctfkit's own tables."""
        path = self.directory / "events.db"
        self.export_trace(trace, "sqlite", "-w", path, *arguments, **options)
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.row_factory = sqlite3.Row
            self.assertEqual(database.execute("PRAGMA integrity_check").fetchone()[0], "ok")
            tables = {
                name: list(map(dict, database.execute(f"SELECT * FROM {quote_identifier(name)}")))
                for (name,) in database.execute("SELECT name FROM sqlite_master").fetchall()
            }
        self.losses, self.columns = tables.pop("ctfkit_losses"), tables.pop("ctfkit_columns")
        return tables

    def write_string_trace(self, texts):
        stream = [b"\0\0" + text.encode() + b"\0" for text in texts]
        return self.write_trace(format_metadata([("e", {"s": STRING})]), s=stream)
