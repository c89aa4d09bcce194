"""Constraints that Trace Compass's reader puts on stream files and their indexes."""

import json
import random
import struct

from support import (
    PACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    parse_event_numbers,
    run_program,
)

HEADER_SIZE, CONTEXT_SIZE = 32, 48  # bytes, in a conversion of PACKETIZED
MIN_INDEXED_SIZE = HEADER_SIZE + 8 * CONTEXT_SIZE


def parse_packets(path):
    """Returns the begin time, end time, payload size and discarded count of each packet."""
    data, offset, result = path.read_bytes(), 0, []
    while offset < len(data):
        begin, end, content, total, _, discarded = struct.unpack_from(
            "=6Q", data, offset + HEADER_SIZE
        )
        result.append((begin, end, content // 8 - HEADER_SIZE - CONTEXT_SIZE, discarded))
        offset += total // 8
    return result


def get_losses(trace):
    losses = json.loads(run_program("stats", "--json", trace).stdout)["losses"]
    return [(loss["kind"], loss["count"], loss["begin"], loss["end"]) for loss in losses]


class ConversionTestCase(TraceTestCase):
    def convert_trace(self, source, *options, name="out"):
        output = self.directory / name
        result = run_program(source, "-o", "ctf", "--single-trace", "-w", output, *options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return output


class Index(ConversionTestCase):
    def test_index_requires_one_byte_per_context_bit_in_last_packet(self):
        for size in MIN_INDEXED_SIZE - 1, MIN_INDEXED_SIZE:
            text_size = size - HEADER_SIZE - CONTEXT_SIZE - 4 - 4 - 1
            body = struct.pack("<BQI", 2, 9000, 9) + b"x" * text_size + b"\0"
            stream = [encode_packet([1]), encode_packet([9], 1, body=body, size=1024)]
            output = self.convert_trace(self.write_trace(s=stream), name=f"out{size}")
            self.assertEqual(parse_packets(output / "s")[-1][2], size - HEADER_SIZE - CONTEXT_SIZE)
            self.assertEqual((output / "index").exists(), size == MIN_INDEXED_SIZE)

    def test_omits_index_only_for_stream_with_discarded_events(self):
        def make_stream(stream, discarded):
            return [
                encode_packet(
                    range(60 * i + 1, 60 * i + 61), i, stream, discarded * (i > 0), size=2048
                )
                for i in range(3)
            ]

        output = self.convert_trace(self.write_trace(a=make_stream(0, 0), b=make_stream(1, 5)))
        self.assertEqual([path.name for path in (output / "index").iterdir()], ["a.idx"])

    def test_omits_index_for_variable_size_or_padded_context(self):
        members = {
            "uint32_t m;": (bytes(4), True),
            "struct { uint16_t a; uint8_t b; } m[2];": (bytes(6), True),
            "string m;": (b"abc\0", False),
            "integer { size = 8; encoding = UTF8; } m[4];": (b"abc\0", False),
            "uint8_t k; uint8_t m[k];": (b"\1\2", False),
            "enum : uint8_t { a, b } t; variant <t> { uint8_t a; uint16_t b; } m;": (
                bytes(2),
                False,
            ),
            "integer { size = 3; align = 1; } m;": (bytes(1), False),
            "integer { size = 3; align = 1; } m; uint8_t n; integer { size = 5; align = 1; } o;": (
                bytes(3),
                False,
            ),
            "floating_point { exp_dig = 8; mant_dig = 24; align = 8; } m;": (bytes(4), False),
        }
        for number, (member, (value, has_index)) in enumerate(members.items()):
            with self.subTest(member):
                metadata = PACKETIZED.replace("events_discarded;", f"events_discarded; {member}")
                body = value + b"".join(map(encode_event, range(1, 101)))
                source = self.write_trace(metadata, s=encode_packet([1, 100], body=body, size=4096))
                output = self.convert_trace(source, name=f"out{number}")
                self.assert_events(output, range(1, 101))
                self.assertEqual((output / "index").exists(), has_index)

    def test_import_omits_index_for_small_last_packet(self):
        for count, has_index in (2, False), (100, True):
            source = self.write_trace(s=encode_packet(range(1, count + 1), size=4096))
            output, records = (
                self.directory / f"out{count}",
                run_program(source, "-o", "jsonl").stdout,
            )
            run_program("import", "--metadata", source / "metadata", "-w", output, input=records)
            self.assert_events(output, range(1, count + 1))
            self.assertEqual((output / "index").exists(), has_index)


class EmptyPackets(ConversionTestCase):
    def test_loss_in_empty_packet_ends_at_next_event(self):
        empty = encode_packet([], 1, discarded=7, times=(3000, 4000))
        output = self.convert_trace(
            self.write_trace(
                s=[encode_packet([1, 2]), empty, encode_packet([5, 6], 2, discarded=7)]
            )
        )
        self.assertEqual(get_losses(output), [("discarded-events", 7, 2000, 5000)])
        self.assertTrue(all(size for _, _, size, _ in parse_packets(output / "s")))

    def test_preserves_losses_and_times_of_trailing_empty_packets(self):
        stream = [encode_packet([1, 2])] + [
            encode_packet(
                [], sequence, discarded=discarded, times=(10_000 * sequence, 10_000 * sequence + 5)
            )
            for sequence, discarded in [(1, 0), (2, 0), (3, 4), (4, 4), (7, 4), (8, 6)]
        ]
        source = self.write_trace(s=stream)
        self.assertEqual(len(get_losses(source)), 3)
        self.assertEqual(get_losses(self.convert_trace(source)), get_losses(source))

    def test_writes_no_empty_packet_between_events(self):
        for seed in range(20):
            rng, stream, sequence, discarded = random.Random(seed), [], 0, 0
            for first in range(4, 124, 4):
                numbers = range(first, first + (rng.choice([0, 0, 1, 3]) if stream else 1))
                times = 1000 * first, 1000 * first + 3500
                stream.append(encode_packet(numbers, sequence, discarded=discarded, times=times))
                sequence += rng.choice([1, 1, 1, 3])
                discarded += rng.choice([0, 0, 5])
            source, options = self.write_trace(s=stream), ["--event", "tick"] * (seed % 2)
            output = self.convert_trace(source, *options, name=f"out{seed}")
            with self.subTest(seed=seed):
                self.assertEqual(
                    parse_event_numbers(run_program(output).stdout),
                    parse_event_numbers(run_program(source, *options).stdout),
                )
                is_empty = [not size for _, _, size, _ in parse_packets(output / "s")[1:]]
                self.assertEqual(is_empty, sorted(is_empty))
                self.assert_losses_are_covered(get_losses(source), get_losses(output))

    def assert_losses_are_covered(self, original, converted):
        for kind in "discarded-events", "lost-packets":
            before, after = (
                [loss for loss in side if loss[0] == kind] for side in (original, converted)
            )
            self.assertEqual(sum(loss[1] for loss in after), sum(loss[1] for loss in before))
            for _, _, begin, end in before:
                self.assertTrue(any(loss[2] <= begin and end <= loss[3] for loss in after))
