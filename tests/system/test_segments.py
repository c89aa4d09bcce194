"""Restarts, clock steps, wraps and rings: times, segments, and selections of them."""

import json
import random
import re
import tempfile
from pathlib import Path

from random_timeline import MILLISECOND, ORIGIN_SECONDS, SECOND, generate_trace
from support import (
    PACKETIZED,
    SANITIZED,
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    parse_event_numbers,
    run_program,
)

WITHOUT_SEQUENCE = PACKETIZED.replace("packet_seq_num", "spare")
NARROW_EVENTS = PACKETIZED.replace(
    "time_t timestamp;", "integer { size = 32; map = clock.c.value; } timestamp;"
)
UNPACKETIZED_64_BIT = UNPACKETIZED.replace("uint32_t timestamp", "uint64_t timestamp")
ONE_LINE = r"\A[^\n]*%s[^\n]*\n\Z"


def parse_events(text):
    """Returns the time and `n` of each line that --clock-seconds prints."""
    matches = re.findall(r"(?m)^\[(\d+)\.(\d{9})].*\{ n = (\d+)", text)
    return [(int(seconds + fraction), int(number)) for seconds, fraction, number in matches]


def format_time(nanoseconds):
    return f"{nanoseconds // SECOND}.{nanoseconds % SECOND:09}"


def encode_events(times, unpacketized=False):
    return b"".join(
        encode_event(n, time, unpacketized, class_id=1) for n, time in enumerate(times, 1)
    )


def make_packets(seconds, first_number=1, sequences=None):
    """Returns a packet of four events for each of `seconds`, which is the packet's begin time."""
    stream = []
    for index, second in enumerate(seconds):
        times = [second * SECOND + i * SECOND // 4 for i in range(4)]
        body = b"".join(
            encode_event(first_number + 4 * index + i, time, class_id=1)
            for i, time in enumerate(times)
        )
        sequence = sequences[index] if sequences else second
        stream.append(encode_packet([], sequence, times=(times[0], times[-1]), body=body))
    return stream


class SegmentTestCase(TraceTestCase):
    def read_events(self, *arguments, **options):
        result = run_program(*arguments, "--clock-seconds", **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return parse_events(result.stdout)

    def assert_times(self, arguments, times, message=r"\A\Z"):
        result = run_program(*arguments, "--clock-seconds")
        self.assertEqual([time for time, _ in parse_events(result.stdout)], times, result.stderr)
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, message)
        return result.stderr

    def convert_trace(self, *arguments):
        output_directory = Path(tempfile.mkdtemp(dir=self.directory))
        result = run_program(*arguments, "-o", "ctf", "-w", output_directory)
        self.assertEqual(result.returncode, 0, result.stderr)
        return output_directory

    def read_stats(self, *arguments):
        return json.loads(run_program("stats", *arguments, "--json").stdout)


class RandomTraces(SegmentTestCase):
    def generate_inputs(self, count):
        """Yields each trace's arguments, its streams, and the time of cycle 0."""
        rng = random.Random(14)
        for index in range(count // 4 if SANITIZED else count):
            metadata, streams = generate_trace(rng)
            files = {f"s{i}": stream.data for i, stream in enumerate(streams)}
            trace = self.write_trace(metadata, f"trace{index}", **files)
            shift = rng.choice([0, rng.randrange(100 * SECOND)])
            arguments = [trace, "--shift", f"{trace}={shift}ns"] if shift else [trace]
            yield rng, arguments, streams, ORIGIN_SECONDS * SECOND + shift
            for name in files:
                (trace / name).unlink()

    def choose_range(self, rng, events):
        begin = rng.choice(events)[0] + rng.choice([-1, 0, 1])
        return begin, begin + rng.choice([0, 30 * MILLISECOND, 2 * SECOND, 999 * SECOND])

    def test_times_segments_and_losses_match_generated_values(self):
        for _, arguments, streams, origin in self.generate_inputs(60):
            events = self.read_events(*arguments)
            for stream in streams:
                expected = [(origin + event.cycles, event.number) for event in stream.events]
                numbers = {number for _, number in expected}
                self.assertEqual([event for event in events if event[1] in numbers], expected)
            stats = self.read_stats(*arguments)
            segments = [event.segment for stream in streams for event in stream.events]
            self.assertEqual(
                [segment["events"] for segment in stats["segments"]],
                [segments.count(index) for index in range(max(segments) + 1)],
            )
            self.assertEqual(
                (stats["lost_packets"]["count"], stats["discarded_events"]["count"]),
                (
                    sum(stream.lost_packet_count for stream in streams),
                    sum(stream.discarded_event_count for stream in streams),
                ),
            )
            first, last = min(events), max(events)
            self.assertEqual((stats["begin"], stats["end"]), (first[0], last[0]))
            self.assertEqual(self.read_events(*arguments, "-e", "start"), [first])
            self.assertEqual(self.read_events(*arguments, "-b", "end"), [last])

    def test_selection_equals_filtered_full_output(self):
        for rng, arguments, streams, _ in self.generate_inputs(60):
            events = self.read_events(*arguments)
            for _ in range(5):
                begin, end = self.choose_range(rng, events)
                selected = self.read_events(
                    *arguments, "-b", format_time(begin), "-e", format_time(end)
                )
                self.assertEqual(selected, [event for event in events if begin <= event[0] <= end])
            number = rng.choice(events)[1]
            self.assertEqual(
                self.read_events(*arguments, "--where", f"n > {number}"),
                [event for event in events if event[1] > number],
            )
            segment = rng.choice(streams[0].events).segment
            numbers = {
                e.number for stream in streams for e in stream.events if e.segment == segment
            }
            selected = self.read_events(*arguments, "--segment", segment)
            self.assertEqual(sorted(selected), sorted(e for e in events if e[1] in numbers))

    def test_conversion_equals_filtered_full_output(self):
        for rng, arguments, streams, _ in self.generate_inputs(40):
            events = self.read_events(*arguments)
            version = rng.choice(["1.8", "2"])
            copy = self.convert_trace(*arguments, "--ctf-version", version)
            self.assertEqual(self.read_events(copy), events)
            stats, copy_stats = self.read_stats(*arguments), self.read_stats(copy)
            for key in "lost_packets", "discarded_events":
                self.assertEqual(copy_stats[key]["count"], stats[key]["count"])
            self.assertEqual(
                [(segment["index"], segment["events"]) for segment in copy_stats["segments"]],
                [(segment["index"], segment["events"]) for segment in stats["segments"]],
            )
            begin, end = self.choose_range(rng, events)
            bounds = "-b", format_time(begin), "-e", format_time(end)
            expected = [event for event in events if begin <= event[0] <= end]
            self.assertEqual(self.read_events(copy, *bounds), expected)
            part = self.read_events(self.convert_trace(*arguments, *bounds))
            # A trimmed trace may lack the events that order the streams across a clock step.
            self.assertEqual(
                *((part, expected) if len(streams) == 1 else map(sorted, (part, expected)))
            )

    def test_pipe_output_equals_file_output(self):
        for _, (trace, *_), streams, _ in self.generate_inputs(24):
            options = ["--metadata", trace / "metadata", "--clock-seconds"]
            from_file = run_program(trace / "s0", *options)
            # A pipe cannot be rotated.
            if streams[0].is_rotated:
                continue
            script = f'cat {trace}/s0 | "$0" - "$@"'
            from_pipe = run_program("-c", script, from_file.args[0], *options, program="sh")
            self.assertEqual(from_pipe.stdout, from_file.stdout)


class Restarts(SegmentTestCase):
    def test_restart_after_late_capture_preserves_file_order(self):
        for metadata in PACKETIZED, WITHOUT_SEQUENCE:
            trace = self.write_trace(metadata, s=make_packets([*range(500, 505), *range(3)]))
            self.assert_events(
                trace, range(1, 33), message=ONE_LINE % "byte 1280: .*a new segment starts"
            )

    def test_restart_resets_loss_counters(self):
        metadata = PACKETIZED.replace(
            "uint32_t packet_seq_num; uint32_t events_discarded;",
            "uint8_t packet_seq_num; uint8_t a[3]; uint8_t events_discarded; uint8_t b[3];",
        )
        stream = [
            encode_packet([500], 0),
            encode_packet([501], 1, discarded=9),
            encode_packet([1], 0, discarded=2),
        ]
        stats = self.read_stats(self.write_trace(metadata, s=stream))
        self.assertEqual(stats["lost_packets"]["count"], 0)
        self.assertEqual([loss["count"] for loss in stats["losses"]], [9, 2])

    def test_sequence_restart_with_continuous_clock_starts_segment(self):
        trace = self.write_trace(s=make_packets(range(5), sequences=[0, 1, 2, 0, 1]))
        self.assert_events(trace, range(1, 21), message=ONE_LINE % "sequence numbers restart")
        self.assert_events([trace, "--segment", 1], range(13, 21))

    def test_does_not_interleave_segments_of_multiple_streams(self):
        first = [encode_packet([101, 103], 0), encode_packet([1, 3], 0)]
        second = [encode_packet([102, 900], 0, stream=1), encode_packet([2, 4], 0, stream=1)]
        expected = [101, 102, 103, 900, 1, 2, 3, 4]
        self.assert_events(
            self.write_trace(a=first, b=second), expected, message=ONE_LINE % "2 times in all"
        )

    def test_converted_segments_are_valid_and_readable_by_babeltrace(self):
        trace = self.write_trace(
            s=make_packets([500, 501, 490, 491, 0, 1], sequences=[7, 8, 9, 10, 0, 1])
        )
        copy = self.convert_trace(trace, "--single-trace")
        names = sorted(path.name for path in copy.glob("s*"))
        self.assertEqual(names, ["s", "s.segment-1", "s.segment-2"])
        self.assert_events(copy, range(1, 25), message=ONE_LINE % "2 times in all")
        self.assertEqual(run_program("check", copy).returncode, 0)
        peer = run_program(copy, program="babeltrace2")
        self.assertEqual(
            (peer.stderr, sorted(parse_event_numbers(peer.stdout))), ("", list(range(1, 25)))
        )
        self.assert_events(self.convert_trace(copy, "--segment", 1), range(9, 17))

    def test_single_corrupt_timestamp_starts_no_segment(self):
        for times in [5000, 6000, 2**50, 8000, 9000], [5000, 6000, 0, 8000, 9000]:
            trace = self.write_trace(
                s=encode_packet([], times=(5000, 9000), body=encode_events(times))
            )
            self.assertEqual(len(self.read_stats(trace)["segments"]), 1)
        stream = [
            encode_packet([5, 6], 0),
            encode_packet([7, 8], 0, times=(0, 8000)),
            encode_packet([9], 0),
        ]
        self.assert_events(self.write_trace(WITHOUT_SEQUENCE, s=stream), range(5, 10))

    def test_stats_lists_segments_and_start_is_relative_to_selected_segment(self):
        trace = self.write_trace(s=make_packets([500, 501, 0]))
        text = run_program("stats", trace, "--clock-seconds").stdout
        self.assertRegex(text, r" 8 .* 0  500.000000000 to 501.750000000\n +4 .* 1  0.000000000 to")
        self.assert_events([trace, "--segment", 0, "-e", "start+300ms"], [1, 2])
        self.assert_events(
            [trace, "--segment", 2], [], 2, "no stream has segment 2; .* the last is 1"
        )


class Rings(SegmentTestCase):
    def test_rotates_ring_buffer_with_corrupt_packet_at_wrap_point(self):
        for metadata in PACKETIZED, WITHOUT_SEQUENCE:
            stream = make_packets(range(10, 20))
            stream[6] = b"\x55" * len(stream[6])
            trace = self.write_trace(metadata, s=stream[6:] + stream[:6])
            self.assert_events(trace, [*range(1, 25), *range(29, 41)], 3, "skipped 256 bytes")

    def test_one_packet_gap_at_wrap_point_is_a_restart(self):
        trace = self.write_trace(WITHOUT_SEQUENCE, s=make_packets([4, 5, 6, 0, 1, 2]))
        self.assert_events(trace, range(1, 25), message="a new segment starts")

    def test_packets_that_overlap_at_wrap_point_are_a_restart(self):
        first_boot = make_packets([3, 4, 5])
        second_boot = make_packets([0, 1, 2], first_number=13)
        last_times = (3 * SECOND - 1000, 3 * SECOND + MILLISECOND)
        second_boot.append(encode_packet([], times=last_times, body=b""))
        trace = self.write_trace(WITHOUT_SEQUENCE, s=first_boot + second_boot)
        self.assert_events(trace, range(1, 25), message="a new segment starts")


class Wraps(SegmentTestCase):
    def test_small_backward_step_is_not_a_wrap(self):
        times = [100_000, 200_000, 199_000, 300_000]
        trace = self.write_trace(UNPACKETIZED, s=encode_events(times, unpacketized=True))
        self.assert_times([trace], times, ONE_LINE % "--clock-step forward")
        wrapped = [*times[:2], times[2] + 2**32, times[3] + 2**32]
        self.assert_times([trace, "--clock-step", "forward"], wrapped)

    def test_backward_step_across_wrap_is_not_another_wrap(self):
        times = [2**32 - 900, 2**32 - 500, 2**32 + 20, 2**32 - 30, 2**32 + 400]
        self.assert_times(
            [self.write_trace(UNPACKETIZED, s=encode_events(times, unpacketized=True))],
            times,
            "steps back",
        )

    def test_ambiguous_step_suggests_clock_step_option(self):
        times = [SECOND, SECOND + 1000, SECOND + 2000, SECOND // 2, SECOND // 2 + 1000]
        trace = self.write_trace(UNPACKETIZED, s=encode_events(times, unpacketized=True))
        wrapped = [*times[:3], times[3] + 2**32, times[4] + 2**32]
        self.assert_times([trace], wrapped, ONE_LINE % "--clock-step backward")
        self.assert_times([trace, "--clock-step", "backward"], times, "a new segment starts")

    def test_restart_after_long_steps_is_not_a_wrap(self):
        times = [MILLISECOND + i * SECOND // 10 for i in range(30)] * 2
        trace = self.write_trace(UNPACKETIZED, s=encode_events(times, unpacketized=True))
        self.assert_times([trace], times, ONE_LINE % "--clock-step forward")

    def test_backward_option_keeps_earlier_wraps(self):
        times = [SECOND * i for i in range(1, 9)]
        times += [times[-1] - MILLISECOND * i for i in (10, 9)]
        trace = self.write_trace(UNPACKETIZED, s=encode_events(times, unpacketized=True))
        self.assert_times([trace, "--clock-step", "backward"], times, "steps back")

    def test_packet_that_ends_before_it_begins_has_a_backward_step(self):
        times = [MILLISECOND * i for i in (10_000, 10_001, 9_500, 9_501)]
        stream = encode_packet(
            [], times=(times[0], times[-1]), body=encode_events(times, unpacketized=True)
        )
        trace = self.write_trace(NARROW_EVENTS, s=stream)
        for options in [], ["--clock-step", "backward"]:
            self.assert_times([trace, *options], times, "steps back by 0.501 s")

    def test_packet_times_disambiguate_wraps(self):
        near_wrap = 2**32 - 1000
        for times, message in (
            ([5000, 6000, 6000 + near_wrap, 7000 + near_wrap], r"\A\Z"),
            ([5000, SECOND, SECOND - 10**8, SECOND + 5], "steps back"),
            # The packet's time range allows a forward wrap at either step, but not at both.
            ([5000, 6000, 5990, 5990 + near_wrap, 2**32 + 3 * SECOND, 2**33 + 99], "steps back"),
        ):
            stream = encode_packet(
                [], times=(5000, times[-1]), body=encode_events(times, unpacketized=True)
            )
            self.assert_times([self.write_trace(NARROW_EVENTS, s=stream)], times, message)

    def test_suggested_clock_option_gives_correct_times(self):
        for period, option in (2**24, "--clock-bits"), (2**32 * 1000 // 64, "--clock-period"):
            step = period // 100_000
            times = [period + step * i for i in range(-4, 4)]
            trace = self.write_trace(
                UNPACKETIZED_64_BIT, s=encode_events([time % period for time in times])
            )
            message = self.assert_times([trace], [time % period for time in times], option)
            self.assert_times([trace, *re.search(r"(--clock-\S+) (\S+)", message).groups()], times)

    def test_restart_suggests_no_clock_option(self):
        times = [70_000_000 + 9000 * i for i in range(5)] + [2_000_000, 2_009_000]
        message = self.assert_times(
            [self.write_trace(UNPACKETIZED_64_BIT, s=encode_events(times))], times, "back"
        )
        self.assertNotIn("--clock", message)

    def test_reports_timestamps_over_clock_bits(self):
        trace = self.write_trace(UNPACKETIZED_64_BIT, s=encode_events([2**33, 2**33 + 1]))
        self.assert_events([trace, "--clock-bits", 32], [1, 2], message="exceeds the range")

    def test_applies_clock_period_shorter_than_field_range(self):
        times = [SECOND * i // 3 for i in range(12)]
        trace = self.write_trace(
            UNPACKETIZED, s=encode_events([time % SECOND for time in times], unpacketized=True)
        )
        self.assert_times([trace, "--clock-period", "1s"], times)


class Ranges(SegmentTestCase):
    def test_start_and_end_use_event_times_not_packet_times(self):
        trace = self.write_trace(s=encode_packet([1000, 1001, 1002], times=(0, 3600 * SECOND)))
        self.assert_events([trace, "-e", "start+1500ns"], [1000, 1001])
        self.assert_events([trace, "-b", "end-1500ns"], [1001, 1002])

    def test_intersection_includes_event_after_packet_end_time(self):
        trace = self.write_trace(s=encode_packet([1, 2, 3], times=(1000, 2500)))
        self.assert_events([trace, "--stream-intersection"], [1, 2, 3])

    def test_ignores_packet_times_unrelated_to_events(self):
        stream = [
            encode_packet([i + 1], i, times=(10**12 + i,) * 2, size=16384) for i in range(600)
        ]
        self.assert_events([self.write_trace(s=stream), "-t", "300us,301us"], [300, 301])

    def test_does_not_report_corruption_outside_range(self):
        stream = make_packets(range(9))
        stream[2] = b"\x55" * len(stream[2])
        trace = self.write_trace(s=stream)
        self.assert_events([trace, "-t", "5s,5.3s"], [21, 22])
        self.assert_events([trace, "-t", "2s,3s"], [13], 3, "skipped 256 bytes")


class InputClocks(SegmentTestCase):
    def write_archive(self, name, offset_seconds, seconds):
        metadata = PACKETIZED.replace("name = c;", f"name = c; offset_s = {offset_seconds};")
        return self.write_trace(metadata, name, s=make_packets(seconds, 1 + 4 * seconds[0]))

    def read_first_seconds(self, *arguments):
        return [time // SECOND for time, _ in self.read_events(*arguments)[::4]]

    def test_each_archive_uses_own_offset_in_any_argument_order(self):
        before = self.write_archive("before", 0, [0, 1, 2])
        after = self.write_archive("after", ORIGIN_SECONDS, [2, 3])
        for inputs in (before, after), (after, before):
            expected = [0, 1, ORIGIN_SECONDS + 2, ORIGIN_SECONDS + 3]
            self.assertEqual(self.read_first_seconds(*inputs), expected)

    def test_small_offset_change_preserves_monotonic_time(self):
        before, after = self.write_archive("a", 100, [0, 1]), self.write_archive("b", 90, [2, 3])
        for inputs in (before, after), (after, before):
            self.assertEqual(self.read_first_seconds(*inputs), [100, 101, 102, 103])

    def test_shift_applies_to_input_that_continues_stream(self):
        before, after = self.write_archive("a", 0, [0, 1]), self.write_archive("b", 0, [2, 3])
        arguments = before, after, "--shift", f"{after}=100s"
        self.assertEqual(self.read_first_seconds(*arguments), [0, 1, 102, 103])
        self.assertEqual(parse_event_numbers(run_program(*arguments).stdout), list(range(1, 17)))

    def test_conversion_preserves_clock_of_each_input(self):
        first = self.write_archive("first", 100, [0, 1])
        next_day = self.write_archive("next_day", 86_500, [2, 3])
        copy = self.write_archive("copy", 100, [0, 1])
        slow_metadata = (first / "metadata").read_text().replace("1000000000", "32768")
        slow = self.write_trace(slow_metadata, "slow", s=encode_packet([1, 2]))
        for arguments in (
            [first, next_day],
            [next_day, first],
            [first, copy, "--shift", f"{copy}=100s"],
            [first, slow],
            [slow, "--shift", f"{slow}=0.1s"],
        ):
            converted = self.convert_trace(*arguments)
            self.assertEqual(self.read_events(converted), self.read_events(*arguments), arguments)
