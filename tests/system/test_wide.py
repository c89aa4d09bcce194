"""Integers over 64 bits, and 16-bit and 128-bit floats, in every command."""

import csv
import json
import operator
import random
import sqlite3
import struct
from contextlib import closing
from decimal import Decimal, localcontext

import wide
from ctf2 import (
    format_fragments,
    format_single_event_metadata,
    make_fixed_length,
    make_location,
    make_object,
    make_structure,
)
from support import TraceTestCase, run_program
from wide import SIGNED, UNSIGNED, encode_leb128, encode_rows, make_float


class Wide(TraceTestCase):
    def write_rows(self, members, rows, name="trace"):
        return self.write_trace(
            format_single_event_metadata(members), name, s=encode_rows(members, rows)
        )

    def get_output(self, *arguments):
        result = run_program(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def read_fields(self, *arguments):
        lines = self.get_output(*arguments, "-o", "jsonl").splitlines()
        return [json.loads(line, parse_float=Decimal)["fields"] for line in lines]

    def generate_traces(self, count):
        rng = random.Random(9)
        for number in range(count):
            members, rows = wide.generate_rows(rng)
            records = [wide.get_expected_fields(members, row) for row in rows]
            yield self.write_rows(members, rows, str(number)), records

    def import_values(self, members, texts):
        """Imports an event with each of `texts` as `n`. Returns the process result and the output path."""
        records = "".join(f'{{"name":"e","fields":{{"n":{text}}}}}\n' for text in texts)
        source = self.write_trace(format_single_event_metadata(members))
        out = self.directory / f"out{len(list(self.directory.iterdir()))}"
        return run_program(
            "import", "--metadata", source / "metadata", "-w", out, input=records
        ), out

    def test_reads_and_converts_random_traces_exactly(self):
        for number, (trace, records) in enumerate(self.generate_traces(20)):
            self.assertEqual(self.read_fields(trace), records)
            out = self.directory / f"out{number}"
            flags = "--ctf-version", ("1.8", "2")[number % 2], "--byte-order"
            self.get_output(trace, "-o", "ctf", "-w", out, *flags, ("le", "be")[number // 2 % 2])
            self.assertEqual(self.read_fields(out), records)

    def test_conversion_preserves_nan_payload(self):
        fraction_bit_counts = {16: 10, 32: 23, 64: 52, 128: 112}
        columns = []
        for length, fraction_bit_count in fraction_bit_counts.items():
            infinity = (1 << length - 1) - (1 << fraction_bit_count)
            quiet, sign = 1 << fraction_bit_count - 1, 1 << length - 1
            columns.append([infinity | bits for bits in (1, quiet >> 1 | 1, quiet | 5, sign | 3)])
        rows = list(zip(*columns, strict=True))
        members = {f"f{length}": make_float(length) for length in fraction_bit_counts}
        trace = self.write_rows(members, rows)
        for version in "1.8", "2":
            for flag, order in ("le", "little"), ("be", "big"):
                out = self.directory / f"out-{version}-{flag}"
                flags = "--ctf-version", version, "--byte-order", flag
                self.get_output(trace, "-o", "ctf", "-w", out, *flags)
                stream = next(out.rglob("s")).read_bytes()
                for row in rows:
                    pairs = zip(row, fraction_bit_counts, strict=True)
                    expected = b"".join(bits.to_bytes(length // 8, order) for bits, length in pairs)
                    self.assertIn(expected, stream)

    def test_import_reproduces_original_bytes(self):
        for number, (trace, _) in enumerate(self.generate_traces(20)):
            out, records = self.directory / f"out{number}", self.get_output(trace, "-o", "jsonl")
            result = run_program(
                "import", "--metadata", trace / "metadata", "-w", out, input=records
            )
            self.assertEqual(result.stderr, "")
            self.assertEqual((out / "s").read_bytes(), (trace / "s").read_bytes())

    def test_tables_preserve_every_digit(self):
        for trace, records in self.generate_traces(6):
            rows = list(csv.DictReader(self.get_output(trace, "-o", "csv").splitlines()))
            self.get_output(trace, "-o", "sqlite", "-w", self.directory / "db")
            with closing(sqlite3.connect(self.directory / "db")) as database:
                cells = database.execute(f"SELECT {','.join(records[0])} FROM e").fetchall()
            for record, row, stored in zip(records, rows, cells, strict=True):
                for (name, value), cell in zip(record.items(), stored, strict=True):
                    self.assertEqual(type(value)(row[name]), value)
                    if cell is None:
                        self.assertEqual(value, "NaN")
                    elif isinstance(cell, float):
                        self.assertEqual(
                            (cell,), struct.unpack("e", struct.pack("e", float(value)))
                        )
                    else:
                        self.assertEqual(type(value)(cell), value)
                        fits = isinstance(value, int) and -(2**63) <= value < 2**63
                        self.assertEqual(isinstance(cell, int), fits)

    def test_formats_every_16_bit_float(self):
        trace = self.write_trace(
            format_single_event_metadata({"n": make_float(16)}),
            s=struct.pack("<65536H", *range(65536)),
        )
        fields, lines = self.read_fields(trace), self.get_output(trace).splitlines()
        for bits in range(0x7C01):
            data = struct.pack("<H", bits)
            self.assertEqual(struct.pack("<e", float(fields[bits]["n"])), data)
            self.assertEqual(lines[bits], f"e: {{ n = {struct.unpack('<e', data)[0]:g} }}")
        for bits in {*range(40), *range(0, 65536, 1024), *range(0, 65536, 61)}:
            self.assertEqual(fields[bits]["n"], wide.get_shortest_decimal(bits, 16))

    def test_formats_128_bit_floats_with_shortest_digits(self):
        rng = random.Random(1)
        values = [16383 + power << 112 for power in range(-150, 150)]
        values += [rng.randrange(16200 << 112, 16600 << 112) for _ in range(700)]
        trace = self.write_rows({"n": make_float(128)}, [[bits] for bits in values])
        self.assertEqual(
            self.read_fields(trace),
            [{"n": wide.get_shortest_decimal(bits, 128)} for bits in values],
        )

    def test_import_rounds_ties_to_even_using_all_digits(self):
        for length in 16, 128:
            unit = 1 << wide.FORMATS[length][1]
            texts, expected_bits = ["1e-99999999999999999999", "0e9999"], [0, 0]
            for bits in 0, 1, unit - 1, 2 * unit - 1, 2 * unit, (1 << length - 2) + 1:
                tie = (wide.get_magnitude(bits, length) + wide.get_magnitude(bits + 1, length)) / 2
                with localcontext(prec=12000):
                    exact = Decimal(tie.numerator) / tie.denominator
                    texts += [exact.next_minus(), exact, exact.next_plus()]
                expected_bits += [bits, bits + bits % 2, bits + 1]
            result, out = self.import_values({"n": make_float(length)}, texts)
            self.assertEqual(result.stderr, "")
            (stream,) = (path for path in out.iterdir() if path.name != "metadata")
            self.assertEqual(
                stream.read_bytes(), encode_rows({"n": make_float(length)}, zip(expected_bits))
            )

    def test_import_rejects_out_of_range_values(self):
        for field_class, text, message in [
            (make_fixed_length(length=72), 2**72, "doesn't fit 72 bits"),
            (make_fixed_length(length=72), -1, "without a sign"),
            (make_fixed_length("signed-integer", 72), 2**71, "doesn't fit 72 bits"),
            (make_fixed_length(length=72), 1.5, "expected an integer"),
            (SIGNED, 2**4095, "doesn't fit 4,096 bits"),
            (UNSIGNED, 2**4096, "expected an integer of up to 4,096 bits"),
            (make_float(16), 65520, "doesn't fit 16 bits"),
            (make_float(128), "1.2e4932", "doesn't fit 128 bits"),
            (make_float(128), "1e99999999999999999999", "doesn't fit 128 bits"),
        ]:
            result, _ = self.import_values({"n": field_class}, [text])
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(message, result.stderr)

    def test_prints_inspects_and_translates_wide_tsdl_fields(self):
        trace, third = self.write_trace(wide.TSDL, s=wide.TSDL_STREAM), "0." + "3" * 34
        line = (
            'e: { n = ( "two" : container = 2 ), list = [ [0] = 0xFFFFFFFFFFFFFFFFE, '
            f"[1] = 0x10000000000000000 ], half = 0.333252, quad = {third} }}\n"
        )
        self.assertEqual(self.get_output(trace), line)
        self.assertRegex(
            self.get_output("inspect", trace, "--packet", 0), f"(?s)= {2**64}\n.*quad = {third}\n"
        )
        metadata = self.get_output(trace, "-o", "ctf-metadata", "--ctf-version", "2")
        self.assertEqual(
            self.get_output(self.write_trace(metadata, "other", s=wide.TSDL_STREAM)), line
        )

    def test_prints_binary_octal_and_hexadecimal(self):
        members = {
            f"b{base}": make_fixed_length(length=4096, preferred_display_base=base)
            for base in (2, 8)
        }
        members["v"] = {**UNSIGNED, "preferred-display-base": 16}
        value = 3**2500
        self.assertEqual(
            self.get_output(self.write_rows(members, [[value] * 3])),
            f"e: {{ b2 = 0b{value:04096b}, b8 = 0{value:o}, v = 0x{value:X} }}\n",
        )

    def test_labels_flags_and_booleans_use_all_bits(self):
        rows = [[2**64 + 1, 2**70, 2**70, 2**64], [2**63, 1, 0, 2**64 - 1], [-1, 2, 1, 0]]
        trace = self.write_rows(wide.LABELLED, rows)
        self.get_output(trace, "-o", "ctf", "-w", self.directory / "out", "--byte-order", "be")
        for path in trace, self.directory / "out":
            self.assertEqual(
                [
                    (
                        entry["tag"]["labels"],
                        entry["map"]["flags"],
                        entry["truth"],
                        entry["varying"]["labels"],
                    )
                    for entry in self.read_fields(path)
                ],
                [([], ["high"], True, []), (["top"], ["low"], False, ["all"])]
                + [(["small"], [], True, ["all"])],
            )
        self.assertIn(f"( <unknown> : container = {2**64} )", self.get_output(trace))
        self.assertIn(str(2**64 + 1), self.get_output("stats", trace, "--by", "tag"))

    def test_where_compares_exactly(self):
        values = [-(2**100), -(2**63) - 1, -1, 0, 2**63 - 1, 2**63, 2**64, 2**100, 2**100 + 1]
        members = {
            "a": make_fixed_length("signed-integer", 104),
            "b": SIGNED,
            "small": make_fixed_length(),
        }
        trace = self.write_rows(members, [[value, value, 0] for value in values])
        for name, literal in zip(
            "ababab", [0, 2**63 - 1, -(2**63) - 1, 2**100, 2.0**100, -0.5], strict=True
        ):
            for sign, predicate in ("<", operator.lt), ("==", operator.eq):
                selected = self.read_fields(trace, "--where", f"{name} {sign} {literal}")
                self.assertEqual(
                    [entry["a"] for entry in selected], [v for v in values if predicate(v, literal)]
                )
        for where in "a == b", f"small < {2**64:#x}":
            self.assertEqual(len(self.read_fields(trace, "--where", where)), len(values))

        one = 16383 << 112
        rows = [[one, 0x3C00], [one + 1, 0x3C00], [32767 << 112 | 1, 0x7C00]]
        trace = self.write_rows({"q": make_float(128), "h": make_float(16)}, rows, "floats")
        for where, count in {
            "q == h": 1,
            "q > 1": 1,
            "q != 1": 2,
            f"q == {wide.get_shortest_decimal(one + 1, 128)}": 1,
            "h < 1.5": 2,
            "h == inf": 1,
        }.items():
            self.assertEqual(len(self.read_fields(trace, "--where", where)), count, where)

    def test_slice_pairing_uses_all_bits(self):
        names, payload = ["lock", "unlock"], make_structure({"key": make_fixed_length(length=128)})
        header = make_structure({"id": make_fixed_length(roles=["event-record-class-id"])})
        metadata = format_fragments(
            make_object("preamble", version=2),
            make_object("data-stream-class", event_record_header_field_class=header),
            *(
                make_object("event-record-class", id=i, name=name, payload_field_class=payload)
                for i, name in enumerate(names)
            ),
        )
        events = [(0, 2**100), (1, 2**101), (1, 2**100)]
        trace = self.write_trace(
            metadata, s=[bytes([i]) + n.to_bytes(16, "little") for i, n in events]
        )
        text = self.get_output(trace, "-o", "trace-event", "--pair", "lock,unlock,key")
        records = [entry for entry in json.loads(text)["traceEvents"] if entry["ph"] != "M"]
        self.assertEqual([entry["ph"] for entry in records], ["B", "i", "E"])
        self.assertEqual((records[0]["name"], records[0]["args"]["key"]), (str(2**100), 2**100))

    def test_wide_length_or_selector_must_fit_64_bits(self):
        byte = {"selector-field-ranges": [[1, 1]], "field-class": make_fixed_length()}
        variant = make_object("variant", selector_field_location=make_location("n"), options=[byte])
        for field_class in make_fixed_length(length=72), UNSIGNED:
            for members in wide.make_blob_members(field_class), {"n": field_class, "data": variant}:
                stream = [encode_rows({"n": field_class}, [[n]]) + b"x" for n in (1, 2**64 + 1)]
                message = "the length or selector of .*data.* needs more than 64 bits"
                self.assert_events(
                    self.write_trace(format_single_event_metadata(members), s=stream),
                    [1],
                    3,
                    message,
                )

    def test_environment_integers_over_64_bits_become_tsdl_strings(self):
        environment = {"least": -(2**63), "most": 2**64 - 1, "wide": 2**64}
        metadata = format_fragments(
            make_object("preamble", version=2), make_object("trace-class", environment=environment)
        )
        text = self.get_output(
            self.write_trace(metadata), "-o", "ctf-metadata", "--ctf-version", "1.8"
        )
        for line in f"least = {-(2**63)};", f"most = {2**64 - 1};", f'wide = "{2**64}";':
            self.assertIn(line, text)
        self.assertEqual(run_program("check", self.write_trace(text, "again")).returncode, 0)

    def test_rejects_widths_and_values_over_limits(self):
        padded = encode_leb128(5, padding=700)
        trace = self.write_trace(
            format_single_event_metadata({"n": UNSIGNED}), s=[padded, encode_leb128(2**4096)]
        )
        self.assert_events(trace, [5], 3, "n of `e` needs more than 4,096 bits")
        self.assert_events(
            self.write_trace(format_single_event_metadata({"n": make_fixed_length(length=4097)})),
            [],
            1,
            "limit of 4,096 bits",
        )
        self.assert_events(
            self.write_trace(format_single_event_metadata({"n": make_float(256)})),
            [],
            1,
            "16, 32, 64 or 128 bits",
        )
        for labels in f"two = {2**64}", f"two = {2**64 - 1}, next":
            self.assert_events(
                self.write_trace(wide.TSDL.replace("two = 2", labels)), [], 1, "more than 64"
            )
        for field_class, status, message in [
            (make_fixed_length(length=72), 1, "id has a role in the format"),
            (UNSIGNED, 3, "id needs more than 64 bits"),
        ]:
            header = make_structure({"id": {**field_class, "roles": ["event-record-class-id"]}})
            stream_class = make_object("data-stream-class", event_record_header_field_class=header)
            metadata = format_fragments(
                make_object("preamble", version=2), stream_class, make_object("event-record-class")
            )
            self.assert_events(
                self.write_trace(metadata, s=encode_leb128(2**64)), [], status, message
            )
