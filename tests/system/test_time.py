"""Seeking, clocks, discarded events and lost packets."""

import random

from ctf2 import format_fragments, make_fixed_length, make_object, make_structure
from support import (
    ENVIRONMENT,
    PACKETIZED,
    TYPES,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    run_program,
)


def format_event_time(number):
    return f"0.{1000 * number:09}"


class Seeking(TraceTestCase):
    def test_random_ranges_select_exactly_their_events(self):
        rng = random.Random(1)
        uneven = [
            encode_packet(range(3 + 24 * i, 27 + 24 * i, 3), i, 2, size=256 + 64 * (i % 3))
            for i in range(900)
        ]
        trace = self.write_trace(
            a=encode_packets(900, 1, 3), b=encode_packets(900, 2, 3, stream=1), c=uneven
        )
        for _ in range(25):
            begin = rng.randint(1, 21600)
            end = min(begin + rng.choice([0, 5, 300]), 21600)
            self.assert_events(
                [trace, "-b", format_event_time(begin), "-e", format_event_time(end)],
                range(begin, end + 1),
            )

    def test_seek_tolerates_wrong_packet_times(self):
        for error in -30_000, 30_000:
            stream = [
                encode_packet(
                    range(100 + 8 * i, 108 + 8 * i), i, times=(100_000 + 8000 * i + error,) * 2
                )
                for i in range(200)
            ]
            self.assert_events(
                [
                    self.write_trace(s=stream),
                    "-t",
                    f"[{format_event_time(400)},{format_event_time(420)}]",
                ],
                range(400, 421),
            )

    def test_range_matches_again_after_backward_step(self):
        trace = self.write_trace(s=[encode_packet([5, 6, 9], 0), encode_packet([5, 7], 1)])
        self.assert_events(
            [trace, "-t", f"{format_event_time(5)},{format_event_time(7)}"],
            [5, 6, 5, 7],
            message="steps back",
        )

    def test_time_of_day_uses_local_zone_and_trace_date(self):
        trace = self.write_trace(
            PACKETIZED.replace("name = c;", "name = c; offset_s = 1700000000;"), s=encode_packets(1)
        )
        local = {**ENVIRONMENT, "TZ": "XXX-2"}
        self.assert_events([trace, "-b", "00:13:20.000007"], [7, 8], env=local)
        self.assert_events(
            [trace, "-e", "2023-11-14 22:13:20.000002", "--clock-gmt"], [1, 2], env=local
        )

    def test_selects_stream_intersection(self):
        trace = self.write_trace(a=encode_packet([1, 4, 6]), b=encode_packet([3, 5, 9], stream=1))
        self.assert_events([trace, "--stream-intersection"], [3, 4, 5, 6])

    def test_rejects_time_range_without_clock(self):
        metadata = (
            TYPES
            + "trace { major = 1; minor = 8; byte_order = le; }; event { fields := struct { uint8_t n; }; };"
        )
        self.assert_events([self.write_trace(metadata, s=b"\1"), "-b", "1"], [], 1, "has no clock")


class Clocks(TraceTestCase):
    def test_timestamp_width_is_unaffected_by_byte_order_change(self):
        tag, time = (
            make_fixed_length(**{"byte-order": "big-endian"}),
            make_fixed_length(roles=["default-clock-timestamp"]),
        )
        header = make_structure({"tag": tag, "time": time})
        metadata = format_fragments(
            make_object("preamble", version=2),
            make_object("clock-class", id="c", frequency=1000),
            make_object(
                "data-stream-class",
                default_clock_class_id="c",
                event_record_header_field_class=header,
            ),
            make_object("event-record-class", name="e"),
        )
        text = run_program(
            self.write_trace(metadata, s=b"\1\xf0\1\x10"), "--clock-cycles", "--no-delta"
        ).stdout
        self.assertEqual([int(line[1:21]) for line in text.splitlines()], [0xF0, 0x110])

    def test_error_names_both_uncorrelated_clocks(self):
        self.write_trace(name="a", s=encode_packets(1))
        other = (
            PACKETIZED.replace("absolute = true;", "")
            .replace("name = c", "name = d")
            .replace("clock.c", "clock.d")
        )
        self.write_trace(
            other.replace('uuid = "00010203-0405-0607-0809-0a0b0c0d0e0f";', ""),
            name="b",
            s=encode_packets(1, 9),
        )
        self.assert_events(
            self.directory,
            [],
            1,
            r"\A[^\n]*`c` of [^\n]*`d` of [^\n]*--clock-force-correlate[^\n]*\n\Z",
        )
        self.assert_events([self.directory, "--clock-force-correlate"], range(1, 17))

    def test_prints_backward_step_as_negative_delta_and_warns_once(self):
        trace = self.write_trace(
            s=encode_packet([1, 9], body=b"".join(map(encode_event, [5, 3, 8, 7])))
        )
        result = self.assert_events(
            trace, [5, 3, 8, 7], message=r"\A[^\n]*steps back \(2 times[^\n]*\n\Z"
        )
        self.assertIn("(-0.000002000)", result.stdout)

    def test_clock_bits_unwraps_64_bit_field(self):
        body = encode_event(1, 65000) + encode_event(2, 100)
        trace = self.write_trace(s=encode_packet([1], times=(65000, 100), body=body))
        result = self.assert_events([trace, "--clock-bits", 16, "--clock-seconds"], [1, 2])
        self.assertIn("[0.000065636]", result.stdout)

    def test_sums_offsets_and_prints_negative_time(self):
        result = run_program(
            self.write_trace(s=encode_packet([1])), "--clock-offset=-2", "--clock-offset-ns=5"
        )
        self.assertTrue(result.stdout.startswith("[-1.999998995]"), result.stdout)


class Losses(TraceTestCase):
    def test_reports_discarded_events_with_time_range(self):
        trace = self.write_trace(
            s=[encode_packet([1, 2], 0), encode_packet([5, 6], 1, discarded=2)]
        )
        message = r"discarded 2 events between \[0.000002000\] and \[0.000006000\]"
        self.assert_events([trace, "--clock-seconds"], [1, 2, 5, 6], message=message)

    def test_reports_lost_packets_with_time_range(self):
        trace = self.write_trace(s=[encode_packet([1, 2], 0), encode_packet([7, 8], 4)])
        message = r"lost 3 packets between \[0.000002000\] and \[0.000007000\]"
        self.assert_events([trace, "--clock-seconds"], [1, 2, 7, 8], message=message)

    def test_seek_reports_only_losses_in_range(self):
        stream = [
            encode_packet([i + 1], i, discarded=10 * (i > 20) + 3 * (i > 70)) for i in range(100)
        ]
        message = r"\A[^\n]*discarded 3 events[^\n]*\n\Z"
        self.assert_events(
            [self.write_trace(s=stream), "-b", format_event_time(60)],
            range(60, 101),
            message=message,
        )
