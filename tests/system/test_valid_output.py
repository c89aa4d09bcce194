"""Whatever ctfkit reads, the traces and metadata that it writes pass `check`.

CTFKIT_BABELTRACE_2_1 names Babeltrace 2.1, which must then read them too.
"""

import json
import os
import random
import re
import shutil
import struct

from ctf2 import format_fragments, make_fixed_length, make_location, make_object, make_structure
from random_schema import generate_random_trace
from support import TYPES, TraceTestCase, run_program

BABELTRACE = os.environ.get("CTFKIT_BABELTRACE_2_1")
SEED_COUNT = int(os.environ.get("CTFKIT_OUTPUT_SEEDS", "20"))
MAGIC = bytes.fromhex("c11ffcc1")


def add_unused_event(declarations):
    return lambda text: (
        text + f"event {{ id = 3; name = x; fields := struct {{ {declarations} }}; }};\n"
    )


# Each makes the generated metadata invalid or atypical, and preserves the layout of its events.
TSDL_MUTATIONS = [
    lambda text: text.replace(" m1;", " m2;").replace(" m3;", " m2;"),
    lambda text: re.sub(r"\bm0\b", "stream", text),
    lambda text: (
        re.sub(r"\bm0\b", "_m0", text).replace(" tag;", " _tag;").replace("<tag>", "<_tag>")
    ),
    lambda text: text.replace("[2]", "[env.two]") + "env { two = 2; two = 2; };",
    lambda text: text.replace(" m1;", " m1;;"),
    lambda text: text.replace("o2 }", "o2, none = -1 }"),
    lambda text: text.replace("{ o0,", "{ o0 = -5 ... 0,"),
    lambda text: text.replace("/* CTF 1.8 */", ""),
    lambda text: text.replace("major = 1;", ""),
    lambda text: text.replace("size = 64; } := wide", "size = 64; signed = true; } := wide"),
    lambda text: text.replace("} timestamp;", "map = clock.undeclared.value; } timestamp;"),
    lambda text: text + "event { id = 9; name = p; }; event { id = 9; name = q; };",
    lambda text: text + text,
    add_unused_event("enum : uint8_t { none = -1 } a;"),
    add_unused_event("enum : int8_t { big = 0xffffffffffffffff, zero = 0 } a;"),
    add_unused_event("enum : uint8_t { a = 0 ... 1, b = 1 } t; variant <t> { uint8_t a, b; } v;"),
    add_unused_event("enum : uint8_t { a } t; variant <t> { uint8_t b; } v;"),
    add_unused_event("uint8_t _Bool; uint8_t _a; uint8_t a; uint8_t __a; uint8_t v[_a];"),
]


def make_tsdl(header):
    return f"""{TYPES}
        trace {{ major = 1; minor = 8; byte_order = le; packet.header := struct {{ {header} }}; }};
        event {{ name = e; fields := struct {{ uint8_t a; }}; }};"""


def make_ctf2(members=None, header=None, **stream_properties):
    trace_class = (
        [make_object("trace-class", packet_header_field_class=make_structure(header))]
        if header
        else []
    )
    payload = make_structure(members or {"a": make_fixed_length()})
    return format_fragments(
        make_object("preamble", version=2),
        *trace_class,
        make_object("data-stream-class", **stream_properties),
        make_object("event-record-class", payload_field_class=payload),
    )


UUID_FIELD = make_object("static-length-blob", length=16, roles=["metadata-stream-uuid"])
MAGIC_FIELD = make_fixed_length(length=32, roles=["packet-magic-number"])
# Babeltrace 2.1 aborts on a valid trace that has a clock but no packet timestamps.
CLOCK_SCOPES = {
    "packet_context_field_class": make_structure(
        {
            "begin": make_fixed_length(length=64, roles=["default-clock-timestamp"]),
            "end": make_fixed_length(length=64, roles=["packet-end-default-clock-timestamp"]),
            "size": make_fixed_length(roles=["packet-total-length"]),
        }
    ),
    "event_record_header_field_class": make_structure(
        {"t": make_fixed_length(roles=["default-clock-timestamp"])}
    ),
}
CLOCK_STREAM = struct.pack("<QQBBB", 1, 3, 8 * 19, 2, 7)
SIGNED_ID = """stream { event.header := struct {
    enum : integer { size = 8; signed = true; } { a = -1 ... 0 } id; variant <id> { uint8_t a; } v; }; };"""
NEGATIVE_OPTION = {"selector-field-ranges": [[-1, 1]], "field-class": make_fixed_length()}
HEADER_CASES = {
    "signed event id": (make_tsdl("") + SIGNED_ID, b"\0va"),
    "negative selector range": (
        make_ctf2(
            {
                "t": make_fixed_length(),
                "v": make_object(
                    "variant", selector_field_location=make_location("t"), options=[NEGATIVE_OPTION]
                ),
            }
        ),
        b"\1v",
    ),
    "TSDL UUID without a trace UUID": (make_tsdl("uint8_t uuid[16];"), bytes(range(17))),
    "TSDL magic after another member": (
        make_tsdl("uint8_t x; uint32_t magic;"),
        b"x" + MAGIC + b"a",
    ),
    "TSDL magic of 16 bits": (make_tsdl("uint16_t magic;"), b"xya"),
    "UUID without a preamble UUID": (make_ctf2(header={"u": UUID_FIELD}), bytes(range(17))),
    "magic after another member": (
        make_ctf2(header={"x": make_fixed_length(), "m": MAGIC_FIELD}),
        b"x" + MAGIC + b"a",
    ),
    "timestamp without a clock": (
        make_ctf2(**CLOCK_SCOPES),
        CLOCK_STREAM,
    ),
    "undeclared clock": (
        make_ctf2(**CLOCK_SCOPES, default_clock_class_id="c"),
        CLOCK_STREAM,
    ),
    "role in a payload": (make_ctf2({"a": make_fixed_length(roles=["data-stream-id"])}), b"a"),
    "negative label": (
        make_ctf2({"a": make_fixed_length(mappings={"none": [[-1, -1]], "b": [[-1, 5]]})}),
        b"\1",
    ),
    "repeated member": (
        make_ctf2({"a": make_fixed_length(), "b": make_fixed_length()}).replace('"b"', '"a"'),
        b"ab",
    ),
    "no data stream class": (format_fragments(make_object("preamble", version=2)), b""),
}


class ValidOutput(TraceTestCase):
    def assert_valid(self, trace, event_count):
        result = run_program("check", "--json", trace)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertEqual(json.loads(result.stdout)["summary"]["events"], event_count)
        if BABELTRACE:
            result = run_program(trace, program=BABELTRACE)
            self.assertEqual(result.returncode, 0, result.stderr[:1000])

    def write_all_outputs(self, trace):
        """Yields each trace that a writer makes of `trace`. Only `-o ctf-metadata` may reject it."""
        records = run_program(trace, "-o", "jsonl").stdout
        for version in ("1.8", "2"):
            options = ["--ctf-version", version]
            output = trace.with_name(f"{trace.name}-ctf-{version}")
            result = run_program(trace, "-o", "ctf", "--single-trace", "-w", output, *options)
            self.assertEqual(result.returncode, 0, result.stderr)
            yield output

            output = trace.with_name(f"{trace.name}-metadata-{version}")
            result = run_program(trace, "-o", "ctf-metadata", *options)
            if result.returncode:
                self.assertIn("can't describe", result.stderr)
                continue
            shutil.copytree(trace, output)
            (output / "metadata").write_text(result.stdout)
            yield output

            output = trace.with_name(f"{trace.name}-import-{version}")
            arguments = ["import", "--metadata", trace / "metadata", "-w", output, *options]
            result = run_program(*arguments, input=records)
            self.assertEqual(result.returncode, 0, result.stderr)
            yield output

    def assert_outputs_are_valid(self, trace, event_count):
        for output in self.write_all_outputs(trace):
            with self.subTest(output.name):
                self.assert_valid(output, event_count)

    def test_outputs_are_valid_for_randomly_mutated_metadata(self):
        for seed in range(SEED_COUNT):
            rng = random.Random(seed)
            metadata, stream, lines = generate_random_trace(rng, event_count=5)
            indices = {seed % len(TSDL_MUTATIONS), *rng.sample(range(len(TSDL_MUTATIONS)), 3)}
            for index in sorted(indices):
                metadata = TSDL_MUTATIONS[index](metadata)
            with self.subTest(seed=seed, mutations=sorted(indices)):
                trace = self.write_trace(metadata, f"trace-{seed}", stream=stream)
                self.assert_outputs_are_valid(trace, len(lines))

    def test_outputs_are_valid_for_invalid_headers_and_roles(self):
        for name, (metadata, stream) in HEADER_CASES.items():
            with self.subTest(name):
                trace = self.write_trace(metadata, name, stream=stream)
                self.assert_outputs_are_valid(trace, 1 if stream else 0)

    def test_reports_dropped_label(self):
        metadata, stream = HEADER_CASES["negative label"]
        trace = self.write_trace(metadata, stream=stream)
        for options in (["-o", "ctf", "-w", self.directory / "output"], ["-o", "ctf-metadata"]):
            result = run_program(trace, *options, "--ctf-version", "2")
            self.assertRegex(result.stderr, "warning: label `none` .* ignored")

    def test_rejects_translation_that_would_change_packet_boundaries(self):
        context = make_structure({"size": make_fixed_length(roles=["packet-content-length"])})
        trace = self.write_trace(make_ctf2(packet_context_field_class=context), stream=b"\x10a")
        self.assert_events(
            [trace, "-o", "ctf-metadata", "--ctf-version", "1.8"], [], 1, "no total size"
        )


class TraceCompassSubset(TraceTestCase):
    """Trace Compass 11.3 rejects each of the valid forms that these tests rule out."""

    def translate_metadata(self, metadata, version):
        return run_program(
            self.write_trace(metadata), "-o", "ctf-metadata", "--ctf-version", version
        ).stdout

    def test_tsdl_has_no_empty_stream_block(self):
        text = self.translate_metadata(make_ctf2(), "1.8")
        self.assertIn("event {", text)
        self.assertNotIn("stream {", text)

    def test_ctf2_has_event_names_and_single_element_paths(self):
        blob = make_object("dynamic-length-blob", length_field_location=make_location("n"))
        text = self.translate_metadata(
            make_ctf2({"s": make_structure({"n": make_fixed_length(), "v": blob})}), "2"
        )
        event_class = json.loads(text.split("\x1e")[-1])
        self.assertEqual(event_class["name"], "<unknown>")
        self.assertRegex(json.dumps(event_class), r'"length-field-location": \{"path": \["n"\]\}')

    def test_ctf2_length_location_becomes_unqualified_name(self):
        blob = make_object("dynamic-length-blob", length_field_location=make_location("s", "n"))
        trace = self.write_trace(
            make_ctf2({"s": make_structure({"n": make_fixed_length()}), "v": blob}), stream=b"\1a"
        )
        output = self.directory / "output"
        run_program(trace, "-o", "ctf", "--ctf-version", "1.8", "--single-trace", "-w", output)
        self.assertIn(" v[v_length];", (output / "metadata").read_text())
