"""File layouts of traces, and quirks of real tracers."""

import struct

from support import (
    PACKETIZED,
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    run_program,
)


def packetize_metadata(text, order, long_header=False):
    def encode_metadata_packet(part):
        size = 44 if long_header else 37
        bits = 8 * (size + len(part))
        version = (2, 0) if text[0] == 0x1E else (1, 8)
        header = struct.pack(f"{order}I20xII3x2B", 0x75D11D57, bits, bits + 64, *version)
        return (
            header
            + (struct.pack(f"{order}3xI", 8 * size) if long_header else b"")
            + part
            + bytes(8)
        )

    return b"".join(encode_metadata_packet(text[i : i + 50]) for i in range(0, len(text), 50))


class Layouts(TraceTestCase):
    def test_merges_streams_in_time_order(self):
        files = {f"s{i}": encode_packets(40, 1 + i, 5, stream=i) for i in range(5)}
        self.assert_events(self.write_trace(**files), range(1, 1601))

    def test_reads_stream_split_over_unordered_files(self):
        stream = encode_packets(6)
        self.assert_events(
            self.write_trace(a=stream[4:], b=stream[:2], c=stream[2:4]), range(1, 49)
        )

    def test_reads_multiple_streams_from_one_file(self):
        odd, even = encode_packets(30, 1, 2, stream=0), encode_packets(30, 2, 2, stream=1)
        self.assert_events(self.write_trace(both=odd[:29] + even + odd[29:]), range(1, 481))

    def test_merges_single_packet_of_another_stream_in_file(self):
        stream = encode_packets(200, 10)
        stream.insert(37, encode_packet([1, 2], stream=1))
        self.assert_events(self.write_trace(both=stream), [1, 2, *range(10, 1610)])

    def test_ignores_subdirectories_and_dot_files(self):
        trace = self.write_trace(s=encode_packets(1), **{".hidden": b"\x01\x02"})
        self.write_trace(name="trace/inner", s=encode_packets(1, 100))
        self.assert_events(trace, range(1, 9), message="inner: warning")

    def test_reads_each_trace_of_tree_once(self):
        self.write_trace(name="a/x", s=encode_packets(2, 1, 2))
        inner = self.write_trace(name="b", s=encode_packets(2, 2, 2, stream=1))
        (self.directory / "a/loop").symlink_to(self.directory)
        self.assert_events([self.directory, inner / "metadata"], range(1, 33))

    def test_loss_counters_continue_across_rotated_archives(self):
        self.write_trace(name="1", s=encode_packet([1], 0, discarded=5))
        self.write_trace(name="2", s=encode_packet([2], 1, discarded=5))
        result = self.assert_events(self.directory, [1, 2], message="discarded 5 events")
        self.assertEqual(result.stderr.count("\n"), 1)

    def test_deduplicates_packets_of_overlapping_snapshots(self):
        stream = encode_packets(9)
        self.write_trace(name="1", s=stream[:6])
        self.write_trace(name="2", s=stream[3:])
        self.assert_events(self.directory, range(1, 73))

    def test_reads_distinct_traces_with_same_uuid(self):
        self.write_trace(name="1", s=encode_packets(3, 1, 2))
        self.write_trace(name="2", s=encode_packets(3, 2, 2))
        self.assert_events(self.directory, range(1, 49))

    def test_reads_packetized_metadata_in_both_byte_orders(self):
        for order in "<>":
            self.assert_events(
                self.write_trace(
                    packetize_metadata(PACKETIZED.encode(), order), s=encode_packets(1)
                ),
                range(1, 9),
            )

    def test_reads_packetized_ctf2_metadata_with_both_header_sizes(self):
        text = (
            b'\x1e{"type":"preamble","version":2}\x1e{"type":"data-stream-class"}'
            b'\x1e{"type":"event-record-class","payload-field-class":{"type":"structure",'
            b'"member-classes":[{"name":"n","field-class":{"type":"variable-length-unsigned-integer"}}]}}'
        )
        for long_header in False, True:
            self.assert_events(
                self.write_trace(packetize_metadata(text, ">", long_header), s=b"\x05\x81\x01"),
                [5, 129],
            )

    def test_warns_of_old_version_number(self):
        trace = self.write_trace(
            UNPACKETIZED.replace("minor = 8", "minor = 3"), s=encode_unpacketized_stream([1])
        )
        self.assert_events(trace, [1], message="warning: the trace says version 1.3")
        self.assertEqual(run_program("check", trace).returncode, 3)

    def test_tolerates_wrong_packet_times_and_reports_them_in_check(self):
        trace = self.write_trace(
            s=[encode_packet([1, 2], 0, times=(1500, 1600)), encode_packet([3], 1, times=(3000, 0))]
        )
        self.assert_events(trace, [1, 2, 3])
        findings = run_program("check", trace).stdout
        self.assertIn(
            "violation: an event lies outside the time range of its packet (2 times", findings
        )
        self.assertIn("violation: a packet ends before it begins", findings)

    def test_reads_event_larger_than_read_window(self):
        huge = encode_event(2, class_id=2)[:13] + b"x" * 3_000_000 + b"\0"
        stream = encode_packet(
            [1, 3], body=encode_event(1) + huge + encode_event(3), size=3_000_200
        )
        result = self.assert_events(self.write_trace(s=stream), [1, 2, 3])
        self.assertIn('"' + "x" * 3_000_000 + '"', result.stdout)

    def test_merges_timestamps_centuries_apart(self):
        times = [1, 2**40, 2**62, 2**63 - 9]
        files = {
            f"s{i}": encode_packet(
                [0],
                stream=i,
                times=(0, 2**63),
                body=b"".join(encode_event(5 * k + i, time + i) for k, time in enumerate(times)),
            )
            for i in range(5)
        }
        self.assert_events(self.write_trace(**files), range(20))
