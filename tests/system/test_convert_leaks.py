"""A converted trace contains no input bytes other than the selected field values."""

import struct

from ctf2 import format_single_event_metadata, make_fixed_length, make_object
from support import PACKETIZED, TYPES, TraceTestCase, encode_event, encode_packet, run_program

CHARACTER = "typealias integer { size = 8; encoding = UTF8; } := char_t;"
UNPACKETIZED_PRELUDE = TYPES + CHARACTER + "trace { major = 1; minor = 8; byte_order = le; };"


class Leaks(TraceTestCase):
    def convert_trace(self, trace, *options):
        """Returns the bytes of the converted streams, whose text must equal the selection's."""
        output_directory = self.directory / f"out{len(list(self.directory.iterdir()))}"
        result = run_program(trace, *options, "-o", "ctf", "-w", output_directory, "--single-trace")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(run_program(output_directory).stdout, run_program(trace, *options).stdout)
        self.losses = run_program("check", output_directory).stdout
        return b"".join(path.read_bytes() for path in output_directory.glob("s*"))

    def test_drops_bytes_after_string_terminator(self):
        text = b"ls\0word=hunter2\0"
        for members, prefix in (
            ("char_t text[16];", b""),
            ("uint8_t length; char_t text[length];", b"\x10"),
            ("struct { char_t text[16]; } items[1];", b""),
            ("enum : uint8_t { a } tag; variant <tag> { char_t a[16]; } v;", b"\0"),
        ):
            metadata = (
                UNPACKETIZED_PRELUDE + f"event {{ name = e; fields := struct {{ {members} }}; }};"
            )
            data = self.convert_trace(self.write_trace(metadata, s=prefix + text))
            self.assertIn(b"ls\0", data)
            self.assertNotIn(b"hunter2", data, members)

    def test_drops_utf16_code_units_after_terminator(self):
        metadata = format_single_event_metadata(
            {"text": make_object("static-length-string", length=12, encoding="utf-16le")}
        )
        data = self.convert_trace(self.write_trace(metadata, s="ls\0key".encode("utf-16le")))
        self.assertNotIn("key".encode("utf-16le"), data)

    def test_clears_padding_bits_between_fields(self):
        metadata = format_single_event_metadata(
            {"a": make_fixed_length(length=3, alignment=1), "b": make_fixed_length(alignment=8)}
        )
        self.assertTrue(
            self.convert_trace(self.write_trace(metadata, s=b"\xfd\x07")).endswith(b"\x05\x07")
        )

    def test_drops_context_of_excluded_packet(self):
        metadata = PACKETIZED.replace(
            "uint32_t events_discarded;", "uint32_t events_discarded; char_t user[8];"
        ).replace("trace {", CHARACTER + "trace {")

        def make_packet(user, numbers, sequence, discarded):
            body = struct.pack("8s", user) + b"".join(map(encode_event, numbers))
            times = 1000 * (sequence + 1), 1000 * (sequence + 1)
            return encode_packet([], sequence, 0, discarded, times, body)

        stream = [
            make_packet(b"secret", [1], 0, 2),
            make_packet(b"public", [2], 1, 2),
            make_packet(b"secret", [], 2, 2),
            make_packet(b"secret", [4], 3, 5),
        ]
        trace = self.write_trace(metadata, s=stream)
        for options in ["--where", 'user == "public"'], ["--where", "n == 99"]:
            self.assertNotIn(b"secret", self.convert_trace(trace, *options), options)
            self.assertIn("dropped 5 events", self.losses)
        self.assertNotIn(b"secret", self.convert_trace(trace, "-t", "1500ns,3500ns"))
