"""-o ctf: conversion, trimming and repair."""

import json
import os
import random
import re
import resource
import signal
import struct
import sys

from ctf2 import (
    format_fragments,
    format_single_event_metadata,
    make_fixed_length,
    make_location,
    make_object,
    make_structure,
)
from random_schema import generate_random_trace
from support import (
    CTFKIT,
    PACKET_SIZE,
    PACKETIZED,
    ROOT,
    TYPES,
    UNPACKETIZED,
    Process,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    patch_bytes,
    run_program,
    wait_until,
)

CYCLE_FLAGS = ["--clock-cycles", "--no-delta"]


def make_metadata_with_environment(**entries):
    lines = "".join(f"{name} = {json.dumps(value)}; " for name, value in entries.items())
    return f"{PACKETIZED} env {{ {lines} }};"


class ConversionTestCase(TraceTestCase):
    def convert_trace(self, *arguments, status=0, output_name="out"):
        """Returns the path of the last trace that the conversion wrote."""
        result = run_program(*arguments, "-o", "ctf", "-w", self.directory / output_name)
        self.assertEqual(result.returncode, status, result.stderr)
        return self.directory / re.findall("`(.*)`", result.stdout)[-1]

    def convert_and_get_path(self, *arguments):
        return str(self.convert_trace(*arguments).relative_to(self.directory / "out"))

    def run_babeltrace(self, *arguments):
        result = run_program(*arguments, program="babeltrace2")
        self.assertEqual(result.returncode, 0, result.stderr)
        return result


class Versions(ConversionTestCase):
    def test_round_trips_random_traces_across_versions_and_byte_orders(self):
        rng = random.Random(4)
        for _ in range(40):
            metadata, stream, lines = generate_random_trace(rng)
            trace = self.write_trace(metadata, s=stream)
            for version in "1.8", "2", "2", "1.8":
                order = rng.choice(["le", "be"])
                trace = self.convert_trace(trace, "--ctf-version", version, "--byte-order", order)
                self.assertEqual(
                    run_program(trace, *CYCLE_FLAGS).stdout.splitlines(), lines, metadata
                )

    def test_default_version_matches_input(self):
        first = self.convert_trace(self.write_trace(s=encode_packets(2)))
        second = self.convert_trace(self.convert_trace(first, "--ctf-version", "2"))
        self.assertRegex((first / "metadata").read_text(), r"\A/\* CTF 1.8")
        self.assertRegex((second / "metadata").read_text(), r"\A\x1e")

    def test_translates_ctf2_only_classes_with_comment(self):
        byte, text = make_fixed_length(), make_object("null-terminated-string", encoding="utf-16le")
        options = [
            {"name": "low one", "selector-field-ranges": [[0, 99]], "field-class": byte},
            {"selector-field-ranges": [[100, 999]], "field-class": make_fixed_length(length=16)},
        ]
        members = {
            "b": make_fixed_length("boolean", 32),
            "bits": make_fixed_length("bit-array", 16),
            "o": make_object(
                "optional", selector_field_location=make_location("b"), field_class=byte
            ),
            "blob": make_object("static-length-blob", length=2),
            "map": make_fixed_length("bit-map", flags={"a": [[0, 0]]}),
            "n": make_object("variable-length-unsigned-integer"),
            "text": text,
            "v": make_object(
                "variant", selector_field_location=make_location("n"), options=options
            ),
            "my field": byte,
            "struct": byte,
        }
        data = bytes.fromhex("00010000 3412 07 aabb 01 ac02 e9000000 0201 05 06")
        trace = self.convert_trace(
            self.write_trace(format_single_event_metadata(members), s=data), "--ctf-version", "1.8"
        )
        expected = (
            'e: { b = 1, bits = 0x1234, o_tag = ( "content" : container = 1 ), o = { 7 }, '
            'blob = [ [0] = 0xAA, [1] = 0xBB ], map = 0x1, n = 300, text = "é", '
            'v_tag = ( "option_1" : container = 1 ), v = { 258 }, my_field = 5, struct = 6 }\n'
        )
        self.assertEqual(run_program(trace).stdout, expected)
        self.assertEqual(self.run_babeltrace(trace).stdout, expected)
        metadata = (trace / "metadata").read_text()
        self.assertRegex(metadata, r"from a boolean. \*/\s*integer { size = 8;[^}]*} b;")
        self.assertRegex(metadata, r"from a bit array. \*/\s*integer { size = 16;[^}]*} bits;")
        self.assertRegex(metadata, r"from an optional. \*/\s*variant <o_tag> {\s*struct {\s*} none")
        for original in "a blob", "a bit map", "a variable-length integer", "a UTF-16 string":
            self.assertIn(f"/* Translated from {original}.", metadata)

    def test_adds_tag_for_selectors_that_babeltrace_cannot_resolve(self):
        other_scope = """stream { event.context := struct { enum : uint8_t { a, b } t; }; };
            event { name = e; fields := struct {
                variant <stream.event.context.t> { uint8_t a; string b; } v; }; };"""
        colliding_labels = """event { name = e; fields := struct {
            enum : uint8_t { "_a", "a" } t; variant <t> { uint8_t _a; string a; } v; }; };"""
        for events in other_scope, colliding_labels:
            metadata = TYPES + "trace { major = 1; minor = 8; byte_order = le; };" + events
            trace = self.convert_trace(self.write_trace(metadata, s=b"\0\7"))
            self.assertRegex(self.run_babeltrace(trace).stdout, r"v_tag = .* v = { 7 }")

    def test_clock_mapped_payload_field_does_not_update_clock(self):
        mapped = "integer { size = 8; map = clock.c.value; } m; "
        metadata = PACKETIZED.replace(
            "tick; fields := struct { ", "tick; fields := struct { " + mapped
        )
        body = b"".join(encode_event(n, class_id=1) + b"\0" for n in (1, 2))
        trace = self.convert_trace(self.write_trace(metadata, s=encode_packet([1, 2], body=body)))
        self.assertEqual(self.run_babeltrace(trace).stdout, run_program(trace).stdout)

    def test_preserves_attributes(self):
        def make_attributes(number):
            return {"attributes": {"org.example": {"n": [number, 2**70, None]}}}

        payload = make_structure(
            {"n": make_fixed_length(**make_attributes(1))}, **make_attributes(2)
        )
        payload["member-classes"][0] |= make_attributes(3)
        metadata = format_fragments(
            make_object("preamble", version=2, **make_attributes(4)),
            make_object("trace-class", **make_attributes(5)),
            make_object("clock-class", id="c", frequency=1, **make_attributes(6)),
            make_object("data-stream-class", **make_attributes(7)),
            make_object("event-record-class", payload_field_class=payload, **make_attributes(8)),
        )
        text = (self.convert_trace(self.write_trace(metadata, s=b"\1")) / "metadata").read_text()
        matches = re.findall(rf'"n":\[(\d),{2**70},null', "".join(text.split()))
        self.assertEqual(sorted(matches), list("12345678"))

    def test_writes_bit_or_byte_alignment_in_native_byte_order(self):
        members = {
            "a": make_fixed_length(length=3, alignment=64, **{"byte-order": "big-endian"}),
            "b": make_fixed_length(length=32, alignment=32, **{"byte-order": "big-endian"}),
        }
        trace = self.convert_trace(
            self.write_trace(format_single_event_metadata(members), s=b"\x20\0\0\0\1\2\3\4")
        )
        payload = json.loads((trace / "metadata").read_text().split("\x1e")[-1])
        fields = [
            member["field-class"] for member in payload["payload-field-class"]["member-classes"]
        ]
        self.assertEqual([field.get("alignment", 1) for field in fields], [1, 8])
        self.assertEqual({field["byte-order"] for field in fields}, {f"{sys.byteorder}-endian"})
        self.assertTrue((trace / "s").read_bytes().endswith(struct.pack("=I", 0x01020304)))

    def test_output_is_indexed_and_smaller_than_babeltrace_output(self):
        last = encode_packet(range(401, 451), 50, size=1024)
        source = self.write_trace(s=[*encode_packets(50), last])
        actual = self.convert_trace(source)
        self.run_babeltrace(source, "-o", "ctf", "-w", self.directory / "theirs")
        (reference,) = (self.directory / "theirs").rglob("s")
        self.assertLess((actual / "s").stat().st_size, 0.8 * reference.stat().st_size)
        index = (actual / "index/s.idx").read_bytes()
        self.assertEqual(struct.unpack(">4I", index[:16]), (0xC1F1DCC1, 1, 1, 72))
        entries = list(struct.iter_unpack(">9Q", index[16:]))
        self.assertEqual([entry[3] for entry in entries], list(range(1000, 409000, 8000)))
        self.assertEqual(entries[-1][0] + entries[-1][1] // 8, (actual / "s").stat().st_size)
        self.assertEqual(self.run_babeltrace(actual).stdout, run_program(source).stdout)

    def test_translated_metadata_describes_original_streams(self):
        trace = self.write_trace(s=encode_packets(2))
        expected = run_program(trace).stdout
        for version in "2", "1.8":
            text = run_program(trace, "-o", "ctf-metadata", "--ctf-version", version).stdout
            self.assertEqual(text.startswith("\x1e"), version == "2")
            self.assertEqual(run_program(self.write_trace(text)).stdout, expected)
        variable_length = self.write_trace(
            format_single_event_metadata({"n": make_object("variable-length-signed-integer")}),
            "varying",
        )
        result = run_program(variable_length, "-o", "ctf-metadata", "--ctf-version", "1.8")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, r"can't describe .*\.n of e: its length varies; `-o ctf`")


class Losses(ConversionTestCase):
    def write_lossy_trace(self):
        return self.write_trace(
            s=[
                encode_packet([1, 2]),
                encode_packet([3, 4], 1, discarded=7),
                encode_packet([9], 5, discarded=7),
            ]
        )

    def get_loss_warnings(self, trace):
        return re.findall(
            r"discarded \d+ \w+ between \S+ and \S+", self.run_babeltrace(trace).stderr
        )

    def test_preserves_loss_counts_and_time_ranges(self):
        source = self.write_lossy_trace()
        self.assertEqual(len(self.get_loss_warnings(source)), 2)
        self.assertEqual(
            self.get_loss_warnings(self.convert_trace(source)), self.get_loss_warnings(source)
        )

    def test_ignores_discarded_events_or_packets_on_request(self):
        events, packets = self.get_loss_warnings(source := self.write_lossy_trace())
        for flag, remaining in ("events", packets), ("packets", events):
            trace = self.convert_trace(source, f"--ignore-discarded-{flag}")
            self.assertEqual(self.get_loss_warnings(trace), [remaining])

    def test_records_loss_of_unknown_size_as_one_event(self):
        trace = self.convert_trace(
            self.write_trace(s=encode_packet([1, 2], sequence=9, discarded=500))
        )
        self.assert_events(trace, [1, 2], message="discarded 1 event")

    def test_preserves_losses_without_timestamps(self):
        without_timestamps = re.sub(r"time_t (timestamp\w*)", r"uint64_t my_\1", PACKETIZED)
        trace = self.convert_trace(
            self.write_trace(
                without_timestamps, s=[encode_packet([1]), encode_packet([2], 1, discarded=3)]
            )
        )
        self.assert_events(trace, [1, 2], message="discarded 3 events")

    def test_trimming_preserves_losses_within_range(self):
        source = self.write_lossy_trace()
        trace = self.convert_trace(source, "-b", "0.000002", "-e", "0.000003")
        self.assert_events(trace, [2, 3], message=r"\A[^\n]*discarded 7 events[^\n]*\n\Z")
        self.assertEqual(self.run_babeltrace(trace).stdout, run_program(trace).stdout)
        self.assert_events(self.convert_trace(source, "-e", "0.000001"), [1])

    def test_trimming_preserves_loss_that_covers_range(self):
        trace = self.convert_trace(self.write_lossy_trace(), "-b", "0.000006", "-e", "0.000007")
        self.assert_events(trace, [], message="lost 3 packets")

    def test_records_corruption_as_loss_despite_ignore_flags(self):
        flags = "--ignore-discarded-events", "--ignore-discarded-packets"
        with_garbage = self.write_trace(s=[encode_packet([1]), b"noise", encode_packet([2], 5)])
        self.assert_events(
            self.convert_trace(with_garbage, *flags, status=3), [1, 2], message="discarded 1 event"
        )
        unreadable = self.write_trace(s=encode_packet([1]), t=bytes(range(256)))
        self.assert_events(
            self.convert_trace(unreadable, status=3), [1], message="discarded 1 event"
        )

    def test_preserves_events_with_wrong_packet_timestamps(self):
        body = b"".join(map(encode_event, range(1, 101))) + encode_event(101, class_id=99)
        for times in (2**40, 2**41), (1000, 2**64 - 1):
            source = self.write_trace(s=encode_packet([], body=body, times=times, size=4096))
            self.assert_events(source, range(1, 101), 3, "id 99")
            text = self.run_babeltrace(self.convert_trace(source, status=3)).stdout
            self.assertEqual(text, run_program(source).stdout)

    def test_repairs_corrupt_packetized_trace(self):
        complete = b"".join(encode_packets(4))
        for data, numbers in (
            (complete[: 3 * PACKET_SIZE + 100], range(1, 27)),
            (patch_bytes(complete, PACKET_SIZE, b"junk"), [*range(1, 9), *range(17, 33)]),
            (b"noise" + complete, range(1, 33)),
        ):
            trace = self.convert_trace(self.write_trace(s=data), status=3)
            self.assert_events(trace, numbers, message="the tracer (discarded|lost) 1 ")
            self.assertEqual(run_program("check", trace).returncode, 0)
            self.assertEqual(self.run_babeltrace(trace).stdout, run_program(trace).stdout)

    def test_repairs_corrupt_unpacketized_stream(self):
        source = self.write_trace(
            UNPACKETIZED,
            s=encode_unpacketized_stream(range(1, 100))
            + encode_unpacketized_stream(range(100, 200))[3:],
        )
        trace = self.convert_trace(source, status=3)
        self.assertEqual(run_program(trace).stdout, run_program(source).stdout)
        self.assertEqual(run_program(trace).returncode, 0)
        self.assertIn("discarded 1 event", run_program(trace).stderr)

    def test_preserves_decreasing_timestamps(self):
        body = encode_event(1, 5000) + encode_event(2, 300) + encode_event(3, 2**40)
        source = self.write_trace(s=encode_packet([], body=body, times=(5000, 2**40)))
        self.assertEqual(
            run_program(self.convert_trace(source), *CYCLE_FLAGS).stdout,
            run_program(source, *CYCLE_FLAGS).stdout,
        )


class Paths(ConversionTestCase):
    def test_preserves_trace_boundaries_and_file_names(self):
        self.write_trace(name="in/a", cpu0=encode_packets(1), cpu1=encode_packets(1, 9, stream=1))
        self.write_trace(UNPACKETIZED, "in/b", uart=encode_unpacketized_stream([1]))
        self.convert_trace(self.directory / "in")
        out = self.directory / "out"
        files = {str(path.relative_to(out)) for path in out.glob("*/*") if path.is_file()}
        self.assertEqual(files, {"a/metadata", "a/cpu0", "a/cpu1", "b/metadata", "b/uart"})

    def test_single_trace_writes_into_output_directory(self):
        self.assertEqual(
            self.convert_and_get_path(
                self.write_trace(name="in/a", s=encode_packets(1)), "--single-trace"
            ),
            ".",
        )
        self.write_trace(UNPACKETIZED, "in/b")
        result = run_program(
            self.directory / "in", "-o", "ctf", "--single-trace", "-w", self.directory / "x"
        )
        self.assertRegex(result.stderr, "2 traces, which can't share")

    def test_preserves_inode_and_mode_of_empty_output_directory(self):
        source, private = self.write_trace(s=encode_packets(1)), self.directory / "private"
        private.mkdir(0o700)
        before = private.stat()
        run_program(source, "-o", "ctf", "--single-trace", "-w", ".", cwd=private)
        self.assert_events(private, range(1, 9))
        self.assertEqual(sorted(os.listdir(private)), ["metadata", "s"])
        self.assertEqual(private.stat()[:2], before[:2])

    def test_converts_stream_whose_name_is_too_long_for_index(self):
        self.assert_events(
            self.convert_trace(self.write_trace(**{"s" * 255: encode_packets(1)})), range(1, 9)
        )

    def test_lttng_directory_layout_matches_babeltrace(self):
        creation_time = "20270102T030405+0000"
        session = {"hostname": "h", "trace_name": "s", "trace_creation_datetime": creation_time}
        session |= {"tracer_major": 2, "tracer_minor": 11}
        user = {"tracer_name": "lttng-ust", "domain": "ust", "tracer_buffering_id": 7}
        process = {"procname": "p", "vpid": 9, "vpid_datetime": creation_time}
        for relative_path, entries in {
            "kernel": {"tracer_name": "lttng-modules", "domain": "kernel"},
            "ust/uid/7/64-bit": user
            | {"tracer_buffering_scheme": "uid", "architecture_bit_width": 64},
            f"ust/pid/p-9-{creation_time}": user | process | {"tracer_buffering_scheme": "pid"},
        }.items():
            trace = self.write_trace(
                make_metadata_with_environment(**session, **entries), s=encode_packets(1)
            )
            self.assertEqual(
                self.convert_and_get_path(trace), f"h/s-{creation_time}/{relative_path}"
            )
            self.run_babeltrace(trace, "-o", "ctf", "-w", self.directory / "theirs")
            self.assertTrue(
                (self.directory / f"theirs/h/s-{creation_time}/{relative_path}/s").exists()
            )

    def test_sanitizes_names_that_would_escape_output_directory(self):
        for name, relative_path in {
            "board/": "board",
            "../../a/./b": "__/__/a/_/b",
            "/etc/x": "etc/x",
            ".hidden": "_hidden",
            "": "trace",
        }.items():
            self.assertEqual(
                self.convert_and_get_path(
                    self.write_trace(make_metadata_with_environment(hostname=name))
                ),
                relative_path,
            )
        session = {"hostname": "..", "trace_name": "../..", "trace_creation_datetime": "/"}
        trace = self.write_trace(
            make_metadata_with_environment(**session, tracer_name="lttng-modules")
        )
        self.assertEqual(self.convert_and_get_path(trace), "__/___..-_/kernel")
        (self.directory / "out/link").symlink_to(self.directory)
        self.assertEqual(
            self.convert_and_get_path(
                self.write_trace(make_metadata_with_environment(hostname="link/a"))
            ),
            "link-a",
        )

    def test_appends_number_to_existing_trace_name(self):
        relative_paths = [
            self.convert_and_get_path(self.write_trace(s=encode_packets(1, first)))
            for first in (1, 11, 21)
        ]
        self.assertEqual(relative_paths, ["trace", "trace0", "trace1"])
        self.assert_events(self.directory / "out/trace", range(1, 9))

    def test_write_failure_removes_output(self):
        limits = [(resource.RLIMIT_FSIZE, 8192)]
        out = self.directory / "out"
        result = run_program(
            self.write_trace(s=encode_packets(200)), "-o", "ctf", "-w", out, limits=limits
        )
        self.assertEqual((result.returncode, os.listdir(out)), (1, []))
        self.assertIn("File too large", result.stderr)

    def test_sigkill_leaves_no_partial_trace(self):
        # Standard error is a full pipe, so the conversion blocks at its first warning.
        read_end, write_end = os.pipe()
        os.set_blocking(write_end, False)
        os.write(write_end, bytes(1 << 20))
        os.set_blocking(write_end, True)
        out = self.directory / "out"
        command = [
            CTFKIT,
            self.write_trace(s=encode_packet([1], discarded=1)),
            "-o",
            "ctf",
            "-w",
            out,
        ]
        with Process(command, stderr=write_end) as process:
            wait_until(lambda: process.poll() is not None or any(out.glob(".*/trace/s")))
            process.kill()
        os.close(read_end)
        os.close(write_end)
        self.assertEqual(process.returncode, -signal.SIGKILL)
        self.assert_events(out, [], 1, "no trace here")
        self.assertEqual(
            self.convert_and_get_path(ROOT / "examples/trace", "--ctf-version", "2").count("/"), 0
        )
