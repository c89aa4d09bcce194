"""Non-stream files, copies and foreign streams in a trace directory, and descriptor limits."""

import resource
import struct
import subprocess

from support import (
    CTFKIT,
    PACKETIZED,
    TYPES,
    UNPACKETIZED,
    TraceTestCase,
    encode_packets,
    encode_unpacketized_stream,
    patch_bytes,
    run_program,
)

# Metadata under which any bytes decode as events.
PERMISSIVE = (
    TYPES
    + """trace { major = 1; minor = 8; byte_order = le; };
event { name = sample; fields := struct { uint8_t n; }; };"""
)
FOREIGN_FILES = {
    "Thumbs.db": bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504),
    "desktop.ini": b"[.ShellClassInfo]\r\n",
    "notes": "\ufeffRecorded on Monday".encode("utf-16-le"),
    "firmware": b"\x7fELF\1\1\1" + bytes(200),
    "scope.png": b"\x89PNG\r\n\x1a\n" + bytes(40),
    "board.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(40),
    "screen.bmp": b"BM" + bytes(60),
    "report.pdf": b"%PDF-1.7\n\xe2\xe3\0",
}


class ForeignFiles(TraceTestCase):
    def test_reports_and_skips_each_non_stream_file(self):
        for metadata, stream in (
            (PACKETIZED, encode_packets(1)),
            (UNPACKETIZED, encode_unpacketized_stream(range(1, 9))),
            (PERMISSIVE, bytes(range(1, 9))),
        ):
            trace = self.write_trace(metadata, s=stream, **FOREIGN_FILES)
            result = self.assert_events(trace, range(1, 9), message="not a data stream")
            for name in FOREIGN_FILES:
                self.assertIn(f"{name}: warning: not a data stream", result.stderr)

    def test_fails_if_trace_has_only_non_stream_files(self):
        self.assert_events(
            self.write_trace(**FOREIGN_FILES), [], 3, "none of the files is a data stream"
        )

    def test_explicit_metadata_disables_file_type_detection(self):
        trace = self.write_trace(PERMISSIVE, s=b"\x7fELF")
        self.assert_events([trace / "s", "--metadata", trace / "metadata"], b"\x7fELF")


class Copies(TraceTestCase):
    def test_reads_equal_streams_of_two_traces(self):
        metadata = PACKETIZED.replace("stream_instance_id", "spare")
        traces = [self.write_trace(metadata, name, s=encode_packets(1)) for name in "ab"]
        self.assert_events(traces, sorted([*range(1, 9)] * 2))

    def test_reads_identical_copies_once(self):
        for metadata, stream in (
            (PACKETIZED, encode_packets(1)),
            (UNPACKETIZED, encode_unpacketized_stream(range(1, 9))),
        ):
            trace = self.write_trace(
                metadata, **{"s": stream, "Copy of s": stream, "s.bak": stream}
            )
            result = self.assert_events(
                trace, range(1, 9), message="s.bak: warning: .* copy of .*/s;"
            )
            self.assertIn("Copy of s: warning", result.stderr)

    def test_reads_both_files_that_differ_only_in_middle(self):
        stream = bytes([1] * 1000)
        trace = self.write_trace(PERMISSIVE, a=stream, b=patch_bytes(stream, 500, b"\2"))
        self.assert_events(trace, stream + patch_bytes(stream, 500, b"\2"))


class Uuids(TraceTestCase):
    OTHER = PACKETIZED.replace("00010203-", "ffffffff-")
    MESSAGE = "UUID 00010203-0405-.* UUID ffffffff-0405-.*--ignore-uuid"

    def test_rejects_metadata_with_another_uuid(self):
        trace = self.write_trace(self.OTHER, s=encode_packets(2))
        for command in [], ["stats"], ["-o", "ctf", "-w", self.directory / "out"]:
            self.assert_events([*command, trace], [], 1, self.MESSAGE)
        self.assertFalse((self.directory / "out").exists())
        self.assert_events(
            [trace, "--ignore-uuid"], range(1, 17), message="no packet has the metadata's"
        )

    def test_skips_single_file_with_another_uuid(self):
        matching_packet = patch_bytes(encode_packets(1, 9, stream=1)[0], 4, b"\xff" * 4)
        self.assert_events(
            self.write_trace(self.OTHER, a=encode_packets(1), b=matching_packet),
            range(9, 17),
            3,
            self.MESSAGE,
        )


class Descriptors(TraceTestCase):
    def test_descriptor_exhaustion_is_failure_not_corruption(self):
        trace = self.write_trace(
            **{f"s{i}": encode_packets(2, 1 + i, 40, stream=i) for i in range(40)}
        )
        statuses = set()
        for limit in range(4, 9):
            result = run_program(trace, "-j4", limits=[(resource.RLIMIT_NOFILE, limit)])
            self.assertNotIn("skipped", result.stderr)
            if result.returncode:
                self.assertIn("Too many open files", result.stderr)
            else:
                self.assertEqual(len(result.stdout.splitlines()), 640)
            statuses.add(result.returncode)
        self.assertEqual(statuses, {0, 1})


class PaddedPacket(TraceTestCase):
    def test_pipe_yields_only_packet_content(self):
        metadata = PERMISSIVE.replace(
            "event {", "stream { packet.context := struct { uint32_t content_size; }; }; event {"
        )
        data = struct.pack("<I", 48) + b"\1\2" + b"\x55" * 10
        trace = self.write_trace(metadata, s=data)
        command = [CTFKIT, "-", "--metadata", trace / "metadata"]
        piped = subprocess.run(command, input=data, capture_output=True, check=True, timeout=60)
        self.assertEqual(piped.stdout.decode(), self.assert_events(trace, [1, 2]).stdout)
