"""Unpacketized streams: trailing padding, resynchronization without timestamps, and diagnostics."""

import random
import resource
import statistics
import struct
import subprocess

from support import (
    CTFKIT,
    TYPES,
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_unpacketized_stream,
    parse_event_numbers,
    run_program,
)

PRELUDE = TYPES + "trace { major = 1; minor = 8; byte_order = le; };"
WITH_ID_ZERO = UNPACKETIZED + "event { id = 0; name = zero; fields := struct { uint32_t n; }; };"
# Like Zephyr's instrumentation: no timestamp in the header, ids 0 and 1, and many zero bytes.
CALLS = PRELUDE + "".join(
    [
        "stream { event.header := struct { uint8_t id; }; };",
        *(
            f"""event {{ id = {index}; name = {name}; fields := struct {{ uint32_t callee;
            uint64_t time; uint32_t thread; integer {{ size = 8; encoding = ASCII; }} name[16]; }}; }};"""
            for index, name in enumerate(["enter", "leave"])
        ),
    ]
)
CALL_SIZE = 33


def encode_calls(rng, count):
    return b"".join(
        struct.pack(
            "<BIQI16s",
            rng.randrange(2),
            0x08001000 + 4 * rng.randrange(300),
            7_000_000 + 48_000 * index + rng.randrange(900),
            0x20001950,
            b"main",
        )
        for index in range(count)
    )


class TrailingPadding(TraceTestCase):
    def read_from_pipe(self, trace):
        command = [CTFKIT, "-", "--metadata", trace / "metadata"]
        data = (trace / "s").read_bytes()
        result = subprocess.run(command, input=data, capture_output=True, check=True, timeout=60)
        return parse_event_numbers(result.stdout.decode())

    def test_skips_trailing_padding_of_any_length_in_file_and_pipe(self):
        for padding in bytes(9), bytes(63), bytes(100_001), b"\xff" * 100_001:
            trace = self.write_trace(
                WITH_ID_ZERO, s=encode_unpacketized_stream(range(1, 100)) + padding
            )
            self.assert_events(trace, range(1, 100), message=r"\A(.*--keep-fill\n)?\Z")
            self.assertEqual(self.read_from_pipe(trace), list(range(1, 100)))

    def test_short_zero_run_without_timestamps_is_events_unless_trimmed(self):
        metadata = PRELUDE + "event { name = sample; fields := struct { uint8_t n; }; };"
        trace = self.write_trace(metadata, s=b"\7\0\0")
        self.assert_events(trace, [7, 0, 0])
        self.assert_events([trace, "--trim-fill"], [7])
        self.assert_events(
            self.write_trace(metadata, s=b"\7" + bytes(64)), [7], message="--keep-fill"
        )

    def test_reads_all_zero_stream_as_events(self):
        metadata = PRELUDE + "event { name = sample; fields := struct { uint8_t n; }; };"
        self.assert_events(
            self.write_trace(metadata, s=bytes(9000)), [0] * 9000, message="--trim-fill"
        )


class WithoutTimestamps(TraceTestCase):
    def count_false_and_lost(self, corrupt_stream):
        """Returns the counts of false events and of lost events, for each of 40 corruptions."""
        rng = random.Random(2)
        data = encode_calls(rng, 400)
        intact_lines = set(run_program(self.write_trace(CALLS, s=data)).stdout.splitlines())
        false_counts, lost_counts = [], []
        for _ in range(40):
            corrupt = corrupt_stream(rng, data)
            lines = run_program(self.write_trace(CALLS, s=corrupt)).stdout.splitlines()
            false_counts.append(sum(line not in intact_lines for line in lines))
            lost_counts.append(len(corrupt) // CALL_SIZE - len(intact_lines.intersection(lines)))
        return false_counts, lost_counts

    def test_lost_or_inserted_bytes_affect_few_events(self):
        def lose_bytes(rng, data):
            offset = rng.randrange(len(data) - CALL_SIZE)
            return data[:offset] + data[offset + rng.choice([1, rng.randrange(1, CALL_SIZE)]) :]

        def insert_bytes(rng, data):
            offset = rng.randrange(len(data))
            return data[:offset] + rng.randbytes(rng.randrange(1, CALL_SIZE)) + data[offset:]

        def start_late(rng, data):
            return data[rng.randrange(1, CALL_SIZE) :]

        def lose_byte_before_fill(rng, data):
            return lose_bytes(rng, data) + bytes(1000)

        for corrupt_stream in lose_bytes, insert_bytes, start_late, lose_byte_before_fill:
            false_counts, lost_counts = self.count_false_and_lost(corrupt_stream)
            self.assertLessEqual(statistics.median(false_counts), 1, corrupt_stream.__name__)
            self.assertLessEqual(sorted(false_counts)[-3], 8, corrupt_stream.__name__)
            self.assertLessEqual(statistics.median(lost_counts), 40, corrupt_stream.__name__)

    def test_truncated_stream_yields_all_complete_events(self):
        counts = self.count_false_and_lost(lambda rng, data: data[: rng.randrange(len(data))])
        self.assertEqual(counts, ([0] * 40, [0] * 40))

    def test_change_in_value_distribution_is_not_corruption(self):
        rng = random.Random(3)
        unseen_events = b"".join(b"\1" + rng.randbytes(CALL_SIZE - 1) for _ in range(200))
        for tail, status in (b"", 0), (b"\1\2", 3):
            result = run_program(
                self.write_trace(CALLS, s=encode_calls(rng, 200) + unseen_events + tail)
            )
            self.assertEqual((result.stdout.count("callee = "), result.returncode), (400, status))

    def test_scans_unterminated_string_in_linear_time(self):
        metadata = PRELUDE + "event { name = log; fields := struct { string text; }; };"
        trace = self.write_trace(metadata, s=b"ok\0" * 10 + b"a" * (40 << 20))
        result = run_program(trace, limits=[(resource.RLIMIT_CPU, 10)])
        self.assertEqual((result.stdout.count('"ok"'), result.returncode), (10, 3))


class Messages(TraceTestCase):
    def test_single_unknown_id_does_not_suggest_outdated_metadata(self):
        events = [
            encode_event(n, unpacketized=True, class_id=99 if n == 50 else None)
            for n in range(1, 100)
        ]
        self.assertNotIn("older", run_program(self.write_trace(UNPACKETIZED, s=events)).stderr)
        stream = [
            encode_packet([1, 2], body=encode_event(1) + encode_event(2, class_id=99)),
            encode_packet([3], 1),
        ]
        self.assertNotIn(
            "older", self.assert_events(self.write_trace(s=stream), [1, 3], 3, "id 99").stderr
        )

    def test_recurring_unknown_id_suggests_outdated_metadata(self):
        stream = [
            encode_packet([n], n, body=encode_event(n) + encode_event(n, class_id=99))
            for n in (1, 2)
        ]
        self.assert_events(
            self.write_trace(s=stream), [1, 2], 3, "byte 330: .*metadata may be older"
        )

    def test_identifies_console_text_in_diagnostic(self):
        banner = b"*** Booting board ***\r\n"
        message = r'\A.*text instead of trace data \("\*\*\* Booting board \*\*\*"\).*\n\Z'
        self.assert_events(
            self.write_trace(UNPACKETIZED, s=banner + encode_unpacketized_stream(range(1, 60))),
            range(1, 60),
            3,
            message,
        )
        self.assert_events(
            self.write_trace(s=[encode_packet([1], 0), banner, encode_packet([2], 1)]),
            [1, 2],
            3,
            message,
        )

    def test_file_that_mismatches_metadata_yields_no_event(self):
        wider_ids = UNPACKETIZED.replace("uint8_t id;", "uint16_t id;")
        stream = b"\1\0" + b"".join(
            encode_event(n, 7777 * n, unpacketized=True, class_id=1) for n in range(1, 99)
        )
        message = "byte 0: nothing in the file fits the metadata"
        self.assert_events(self.write_trace(wider_ids, s=stream), [], 3, message)
        self.assert_events(self.write_trace(s=stream), [], 3, message)


class LostBytesThatDecode(TraceTestCase):
    def test_detects_misalignment_in_timestamped_stream_without_decode_error(self):
        for id_field, id_bytes in ("uint8_t id;", b"\0"), ("", b""):
            metadata = (
                TYPES
                + f"""trace {{ major = 1; minor = 8; byte_order = le; }}; clock {{ name = c; }};
                stream {{ event.header := struct {{
                    {id_field} integer {{ size = 32; map = clock.c.value; }} timestamp; }}; }};
                event {{ name = tick; fields := struct {{ uint32_t n; }}; }};"""
            )
            events = [id_bytes + struct.pack("<II", 100 * n, n) for n in range(1000)]
            events[500] = events[500][:-4] + events[500][-1:]
            trace = self.write_trace(metadata, s=events)
            self.assert_events(trace, [*range(500), *range(501, 1000)], 3, "bytes are missing")
