"""The identifiers of members in the TSDL that ctfkit writes."""

import re

from ctf2 import format_fragments, make_fixed_length, make_object, make_structure
from support import TYPES, TraceTestCase, run_program

TSDL = (
    TYPES
    + """
trace { major = 1; minor = 8; byte_order = le; };
env { tracer_name = "%s"; };
stream {
    packet.context := struct { uint8_t cpu_id; };
    event.context := struct { uint8_t _vtid; uint8_t %s; }; };
event { name = e; fields := struct {
    uint8_t __msg_length; uint8_t _msg[__msg_length];
    enum : uint8_t { _a, _b } _tag; variant <_tag> { uint8_t _a; uint16_t _b; } _value;
    uint8_t _items[stream.event.context._vtid]; }; };
"""
)
STREAM = bytes([0, 1, 2, 1, 3, 0, 4, 5])
IDENTIFIERS = [
    " cpu_id;",
    " _vtid;",
    " __msg_length;",
    " _msg[__msg_length];",
    " _tag;",
    "variant <_tag>",
    " _a;",
    " _value;",
]
SCOPED_REFERENCE = " _items[stream.event.context._vtid];"


class MemberIdentifiers(TraceTestCase):
    def convert_trace(self, trace, version):
        output = self.directory / f"{trace.name}-{version}"
        result = run_program(
            trace, "-o", "ctf", "--ctf-version", version, "--single-trace", "-w", output
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(
            run_program(output).stdout.replace("items_length = 1, ", ""), run_program(trace).stdout
        )
        return output

    def assert_identifiers(self, metadata, expected):
        self.assertEqual([text for text in expected if text not in metadata], [], metadata)

    def test_every_writer_preserves_tsdl_identifiers(self):
        trace = self.write_trace(TSDL % ("firmware", "plain"), stream=STREAM)
        imported = self.directory / "imported"
        records = run_program(trace, "-o", "jsonl").stdout
        run_program("import", "--metadata", trace / "metadata", "-w", imported, input=records)
        for metadata in (
            (self.convert_trace(trace, "1.8") / "metadata").read_text(),
            run_program(trace, "-o", "ctf-metadata", "--ctf-version", "1.8").stdout,
            (imported / "metadata").read_text(),
        ):
            self.assert_identifiers(metadata, [*IDENTIFIERS, SCOPED_REFERENCE, " plain;"])

    def test_lttng_identifiers_round_trip_through_ctf2(self):
        ctf2 = self.convert_trace(self.write_trace(TSDL % ("lttng-ust", "_ip"), stream=STREAM), "2")
        self.assertIn('"vtid"', (ctf2 / "metadata").read_text())
        for metadata in (
            (self.convert_trace(ctf2, "1.8") / "metadata").read_text(),
            run_program(ctf2, "-o", "ctf-metadata", "--ctf-version", "1.8").stdout,
        ):
            self.assert_identifiers(metadata, [*IDENTIFIERS, " _ip;"])

    def test_escapes_ctf2_members_only_for_lttng_without_collisions(self):
        payload = make_structure({name: make_fixed_length() for name in ("a", "_b", "b", "Bool")})
        for tracer, expected in {
            "lttng-ust": ["_a", "__b", "b", "Bool"],
            "firmware": ["a", "__b", "b", "Bool"],
        }.items():
            metadata = format_fragments(
                make_object("preamble", version=2),
                make_object("trace-class", environment={"tracer_name": tracer}),
                make_object("data-stream-class"),
                make_object("event-record-class", name="e", payload_field_class=payload),
            )
            output = self.convert_trace(self.write_trace(metadata, tracer, stream=b"1234"), "1.8")
            fields = (output / "metadata").read_text().partition("fields :=")[2]
            self.assertEqual(re.findall(r"\} (\w+);", fields), expected)
