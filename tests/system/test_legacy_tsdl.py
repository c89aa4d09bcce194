"""The pre-1.7 TSDL dialect and its packets. No input comes from ctfkit's encoder."""

import gzip
import json
import random
import re
import shutil
import struct
import subprocess
import unittest
import zlib

from legacy_tsdl import HEADER, PRELUDE, encode_packet, format_metadata, packetize_metadata
from support import TIMEOUT_SECONDS, TYPES, TraceTestCase, patch_bytes, run_program

STANDARD = TYPES + "trace { major = 1; minor = 8; byte_order = le; };\n"
BOTH_ORDERS = "<>"


class LegacyTsdlTestCase(TraceTestCase):
    def read_records(self, path):
        """Returns the JSON records of `path`, which must pass `check` and `inspect`."""
        for command in "check", "inspect":
            result = run_program(command, path)
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return [json.loads(line) for line in run_program(path, "-o", "jsonl").stdout.splitlines()]

    def read_fields(self, declarations, body, order="<", **parts):
        path = self.write_trace(
            format_metadata(declarations, **parts), data=encode_packet(body, order)
        )
        (record,) = self.read_records(path)
        return record["fields"]


class Types(LegacyTsdlTestCase):
    def test_magic_number_determines_byte_order(self):
        types = """typedef floating_point { exp_dig = 8; mant_dig = 24; } float;
            typedef integer { size = 16; byte_order = network; } port;
            typedef string { encoding = ASCII; } text;"""
        for order in BOTH_ORDERS:
            body = struct.pack(order + "if", -5, 0.5) + b"\x01\x02hi\0"
            self.assertEqual(
                self.read_fields("int i; float f; port p; text t;", body, order, types=types),
                {"i": -5, "f": 0.5, "p": 258, "t": "hi"},
            )

    def test_parses_enumeration_with_container_type_or_size(self):
        fields = self.read_fields(
            'enum level a; enum <int> { "far off" = -9 ... -2, next } b; enum <3> { x, y } c;',
            struct.pack("<HiB", 21, -1, 1),
            types="enum <16> level { low, high = 20, higher, };",
        )
        self.assertEqual([f["labels"] for f in fields.values()], [["higher"], ["next"], ["y"]])

    def test_sequence_has_inline_length_prefix(self):
        fields = self.read_fields(
            "list a; uint8_t b[int]; uint8_t b_length; uint8_t c[2][uint8_t];",
            struct.pack(">HHHiBBBBB", 2, 300, 400, 1, 5, 6, 0, 1, 8),
            ">",
            types="typedef uint16_t list[unsigned short];",
        )
        rows = [{"length": 0, "value": []}, {"length": 1, "value": [8]}]
        self.assertEqual(
            fields,
            {"a_length": 2, "a": [300, 400], "b_length_2": 1, "b": [5], "b_length": 6, "c": rows},
        )

    def test_field_name_takes_precedence_over_type_name(self):
        fields = self.read_fields(
            "uint8_t a[size];",
            b"\1\x09",
            types="typedef uint32_t size;",
            stream="context = struct { uint8_t size; };",
        )
        self.assertEqual(fields, {"a": [9]})

    def test_reports_negative_length_as_corruption(self):
        path = self.write_trace(format_metadata("uint8_t a[int];"), data=encode_packet(b"\xff" * 9))
        self.assert_events(path, [], 3, "the end of the packet")

    def test_parses_typedef_name_with_prefix_or_postfix(self):
        types = "typedef integer { size = 16; } : struct node *; typedef uint8_t : pair[2];"
        fields = self.read_fields("struct node *p; pair q;", b"\1\1\2\3", types=types)
        self.assertEqual(fields, {"p": 257, "q": [2, 3]})

    def test_named_variant_in_sequence_uses_one_tag(self):
        fields = self.read_fields(
            "enum <uint2_t> { a, b } t; variant v <t> items[uint8_t];",
            b"\1\2\1\x05\0",
            types="variant v { int a; uint8_t b[uint8_t]; };",
        )
        self.assertRegex(json.dumps(fields["items"]), r'"value": \[5\].*"value": \[\]')

    def test_variant_uses_tag_from_scope_of_typedef(self):
        fields = self.read_fields(
            """enum <8> { a, b } t; typedef variant <t> { uint8_t a; uint16_t b; } either;
            struct { enum <8> { a, b } t; either v; } rows[1];""",
            b"\1\0\x00\x02",
        )
        self.assertIn("512", json.dumps(fields["rows"][0]["v"]))

    def test_payload_is_aligned_without_trailing_padding(self):
        text = format_metadata("uint8_t a; integer { size = 32; align = 32; } b; uint8_t n;")
        body = struct.pack("<2xB3xIB3xB3xIB", 1, 2, 3, 4, 5, 6)
        records = self.read_records(self.write_trace(text, data=encode_packet(body)))
        self.assertEqual([list(r["fields"].values()) for r in records], [[1, 2, 3], [4, 5, 6]])

    @unittest.skipUnless(shutil.which("gcc"), "needs GCC")
    def test_bit_field_layout_matches_gcc(self):
        rng = random.Random(1)
        members, values = "", {}
        for i in range(200):
            unit, is_signed = rng.choice([8, 16, 32, 64]), rng.random() < 0.5
            width = rng.randint(1, unit) if i % 7 else unit
            members += f"{'us'[is_signed]}{unit} m{i}" + (f":{width};" if i % 7 else ";")
            members += rng.choice(["", "", "", f"u{unit} :0;", f"u{unit} :{width};"])
            values[f"m{i}"] = rng.getrandbits(width) - (is_signed << width - 1)
        types = c_types = ""
        for unit in 8, 16, 32, 64:
            for sign, prefix in enumerate(["u", ""]):
                name = f"{'us'[sign]}{unit}"
                types += f"typedef integer {{ size={unit}; align={unit}; signed={sign}; }} {name};"
                c_types += f"typedef {prefix}int{unit}_t {name};"
        program = self.directory / "layout"
        for order, endian in zip(BOTH_ORDERS, ["little", "big"], strict=True):
            source = f"""#include <stddef.h>\n#include <stdint.h>\n#include <stdio.h>\n{c_types}
                struct __attribute__((scalar_storage_order("{endian}-endian"))) s {{
                    {members} char end; }} s = {{ {", ".join(f"{v}ull" for v in values.values())} }};
                int main(void) {{ fwrite(&s, 1, offsetof(struct s, end), stdout); }}"""
            subprocess.run(
                ["gcc", "-w", "-xc", "-", "-o", program],
                input=source.encode(),
                check=True,
                timeout=TIMEOUT_SECONDS,
            )
            body = bytes(6) + subprocess.check_output([program], timeout=TIMEOUT_SECONDS)
            self.assertEqual(self.read_fields(members, body, order, types=types), values)


class Headers(LegacyTsdlTestCase):
    def test_decodes_5_bit_id_header_and_header_selected_context(self):
        text = format_metadata(
            types=HEADER,
            stream="header_alignment = 32; header = few; context = struct { uint8_t pid; };",
            event="""context = struct { variant <id> {
                struct { } compact; struct { uint1_t missing[1]; } extended; } v; };""",
        )
        starts = {"<": (5 << 5 | 1, 31), ">": (1 << 27 | 5, 31 << 3)}
        for order, (compact, extended) in starts.items():
            body = struct.pack(
                order + "2xIBB2xBIQBBB", compact, 40, 1, extended, 1, 2**40, 41, 255, 2
            )
            records = self.read_records(
                self.write_trace(text, data=encode_packet(body, order, (0, 2**40)))
            )
            self.assertEqual(
                [(r["timestamp"], r["context"]["pid"], r["fields"]["n"]) for r in records],
                [(5, 40, 1), (2**40, 41, 2)],
            )
            self.assertIn('"missing": [1]', json.dumps(records[1]["specific_context"]))

    def test_events_may_end_within_last_content_byte(self):
        path = self.write_trace(
            format_metadata("uint12_t n;"),
            data=[encode_packet(b"\1\0"), encode_packet(b"\2\0", count=1)],
        )
        self.assertEqual([r["fields"]["n"] for r in self.read_records(path)], [1, 2])

    def test_decodes_16_bit_id_header(self):
        stream = """header = struct { enum <uint16_t> { compact = 0 ... 65534, extended } id;
            variant <id> { struct { uint32_t timestamp; } compact;
                           struct { uint32_t id; uint64_t timestamp; } extended; } v; };"""
        body = struct.pack("<HIBHIQB", 1, 3, 1, 65535, 1, 8, 2)
        records = self.read_records(
            self.write_trace(format_metadata(stream=stream), data=encode_packet(body))
        )
        self.assertEqual([r["timestamp"] for r in records], [3, 8])

    def test_second_checksum_member_is_checksum_scheme(self):
        data = [
            encode_packet(bytes([n]), times=(n, n), count=n, crc=zlib.crc32(b"\1")) for n in (1, 2)
        ]
        self.assert_events(
            self.write_trace(format_metadata(), data=data), [1], 3, "(?i)checksum|CRC"
        )

    def test_compressed_packet_sizes_are_in_bytes(self):
        text = format_metadata().replace("uint8_t checksum;", "uint8_t compression_scheme;")
        data = patch_bytes(encode_packet(gzip.compress(b"\1\2")), 57, b"\2")
        self.assert_events(self.write_trace(text, data=data), [1, 2])

    def test_detects_byte_order_after_corruption(self):
        path = self.write_trace(
            format_metadata("int n;"), data=b"\1noise" + encode_packet(b"\0\0\0\5", ">")
        )
        self.assert_events(path, [5], 3, "magic number")

    def test_reads_metadata_as_strings_in_packets(self):
        text = format_metadata("int n;").replace(";", "; ")[:-3]
        for order in BOTH_ORDERS:
            for size_format in "", "H", "I":
                data = encode_packet(struct.pack(order + "i", 5), order)
                path = self.write_trace(packetize_metadata(text, order, size_format), data=data)
                self.assertEqual(self.read_records(path)[0]["fields"], {"n": 5})
                self.assertIn("word_size", run_program(path, "-o", "ctf-metadata").stdout)

    def test_reports_event_block_in_unclosed_stream_block(self):
        path = self.write_trace(STANDARD + "stream { id = 0; event { name = e; };")
        self.assertIn("this block is within a stream", run_program(path).stderr)


class Losses(LegacyTsdlTestCase):
    def test_packet_count_uses_only_significant_bits(self):
        counts = [0xA6, 0x07, 0x30, 0x03]
        data = [encode_packet(b"\1", times=(i, i), count=c, bits=3) for i, c in enumerate(counts)]
        self.assert_events(
            self.write_trace(format_metadata(), data=data), [1] * 4, 0, r"\A.*lost 2 packets.*\n\Z"
        )

    def test_ctf18_stream_packet_count_wraps_and_is_printed(self):
        text = """stream { packet.context := struct {
            uint8_t packet_size; uint8_t stream_packet_count; }; };
            event { name = e; fields := struct { uint8_t n; }; };"""
        data = [bytes([24, count, 1]) for count in (253, 254, 1, 2)]
        path = self.write_trace(STANDARD + text, data=data)
        result = self.assert_events(path, [1] * 4, 0, r"\A.*lost 2 packets.*\n\Z")
        self.assertIn("stream_packet_count = 254", result.stdout)


class Writing(LegacyTsdlTestCase):
    def test_conversion_preserves_values_and_loss_times(self):
        text = format_metadata(
            "uint8_t n; int v[uint8_t];", stream="header = struct { int8_t timestamp; };"
        )
        data = [
            encode_packet(
                struct.pack(">BBBi", t, t, 1, -t), ">", (t, t + 5), t // 10, discarded=lost
            )
            for t, lost in [(10, 0), (20, 4)]
        ]
        path = self.write_trace(text, data=data)
        loss = r"discarded 4 events between \[\S*015\] and \[\S*020\]"
        expected = self.assert_events(path, [10, 20], 0, loss).stdout
        for version in "1.8", "2":
            out = self.directory / version
            run_program(path, "-o", "ctf", "-w", out, "--ctf-version", version)
            self.assertEqual(self.assert_events(out, [10, 20], 0, loss).stdout, expected)
            self.assertEqual(run_program("check", out).returncode, 0)
        if shutil.which("babeltrace2"):
            peer = run_program(self.directory / "1.8", program="babeltrace2")
            self.assertEqual(peer.stdout, expected, peer.stderr)

    def test_rejects_metadata_translation_and_import(self):
        path, out = (
            self.write_trace(format_metadata(), data=encode_packet(b"\1")),
            self.directory / "out",
        )
        for version in "1.8", "2":
            for command in [
                [path, "-o", "ctf-metadata"],
                ["import", "--metadata", path / "metadata", "-w", out],
            ]:
                result = run_program(*command, "--ctf-version", version, input="")
                self.assertEqual(result.returncode, 1)
                self.assertIn("sizes count bytes", result.stderr)
                self.assertFalse(out.exists())


class Standard(LegacyTsdlTestCase):
    def test_reads_each_legacy_syntax_and_reports_violation(self):
        event = "event { name = e; fields := struct { uint8_t n; }; };"
        for syntax, text in {
            "enum <": STANDARD + "enum <8> e { a };" + event,
            "as a length": STANDARD + "typedef uint8_t s[uint8_t];" + event,
            "typedef": STANDARD + "typedef uint8_t : char;" + event,
            "before a type": STANDARD + event.replace(":=", "="),
            "within a stream": STANDARD + "stream { packet { }; };" + event,
            "stream =": STANDARD + event.replace("name", "stream = 0; name"),
            "word_size": STANDARD.replace("major", "word_size = 32; major") + event,
            "header_alignment": STANDARD + "stream { event.header_alignment = 8; };" + event,
            "whole path": STANDARD
            + event.replace("fields", "context := struct { uint8_t c; }; fields").replace(
                "n;", "n, a[c];"
            ),
        }.items():
            with self.subTest(syntax):
                path = self.write_trace(text, data=b"\0\0")
                self.assertRegex(run_program(path).stdout, "n = 0")
                result = run_program("check", path)
                self.assertEqual(result.returncode, 3)
                self.assertRegex(result.stdout, "violation.*" + re.escape(syntax))

    def test_single_indicator_does_not_select_legacy_dialect(self):
        self.assertIn("byte_order", run_program(self.write_trace("trace { };")).stderr)
        self.assertIn("byte_order", run_program(self.write_trace("/* CTF 1.8 */" + PRELUDE)).stderr)
