"""Recovery from corrupt traces: the recovered events, the diagnostics and the exit status."""

import random
import resource
import struct
import subprocess

from support import (
    CTFKIT,
    PACKET_PREFIX_SIZE,
    PACKET_SIZE,
    PACKETIZED,
    UNPACKETIZED,
    Process,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    parse_event_numbers,
    patch_bytes,
    run_program,
)

NO_MAGIC = PACKETIZED.replace("uint32_t magic; uint8_t uuid[16];", "uint8_t spare[20];")


def find_complete_events(size, numbers, start=0, unpacketized=False):
    """Yields those of `numbers` whose events, encoded from offset `start`, end within `size` bytes."""
    for number in numbers:
        start += len(encode_event(number, unpacketized=unpacketized))
        if start <= size:
            yield number


class Packets(TraceTestCase):
    def test_truncated_file_yields_all_complete_events(self):
        stream = b"".join(encode_packets(2))
        for size in range(PACKET_SIZE + 1, 2 * PACKET_SIZE, 3):
            selected = [
                *range(1, 9),
                *find_complete_events(size, range(9, 17), PACKET_SIZE + PACKET_PREFIX_SIZE),
            ]
            self.assert_events(self.write_trace(s=stream[:size]), selected, 3, "s: byte 256: ")

    def test_trailing_padding_is_not_corruption(self):
        for fill in b"\0", b"\xff":
            for size in 1, 100_000:
                self.assert_events(
                    self.write_trace(s=[*encode_packets(3), fill * size]), range(1, 25)
                )

    def test_does_not_decode_padding_inside_packet_as_events(self):
        metadata = PACKETIZED + "event { id = 0; name = zero; };"
        stream = encode_packet(
            [1, 2], body=encode_event(1) + encode_event(2, class_id=1) + bytes(90)
        )
        result = self.assert_events(
            self.write_trace(metadata, s=stream), [1, 2], 3, "events turn into fill"
        )
        self.assertNotIn("zero", result.stdout)

    def test_invalid_header_skips_one_packet_of_one_stream(self):
        corruptions = [
            (0, b"\x00", "magic number"),
            (9, b"\xee", "UUID"),
            (28, b"\xff\xff", "impossible packet sizes"),
        ]
        for offset, value, cause in corruptions:
            corrupt = patch_bytes(b"".join(encode_packets(3, 1, 2)), PACKET_SIZE + offset, value)
            trace = self.write_trace(a=corrupt, b=encode_packets(3, 2, 2, stream=1))
            selected = [n for n in range(1, 49) if n % 2 == 0 or not 17 <= n < 33]
            self.assert_events(
                trace,
                selected,
                3,
                f"a: byte 256: .*{cause}.*; skipped 256 bytes to the next packet\n\\Z",
            )

    def test_wrong_packet_size_skips_no_packet(self):
        for metadata in PACKETIZED, NO_MAGIC:
            for size in 300, 3 * PACKET_SIZE, 1 << 28:
                corrupt = patch_bytes(
                    b"".join(encode_packets(7)), PACKET_SIZE + 24, struct.pack("<I", 8 * size)
                )
                self.assert_events(
                    self.write_trace(metadata, s=corrupt),
                    range(1, 57),
                    3,
                    "another packet starts after 256",
                )

    def test_invalid_event_skips_rest_of_packet(self):
        corruptions = [
            (encode_event(10, class_id=30), "no event class has id 30"),
            (
                patch_bytes(encode_event(10, class_id=3), 13, b"\xf0"),
                "payload.v of `list` runs past the end of the packet",
            ),
            (
                patch_bytes(encode_event(10, class_id=4), 13, b"\x09"),
                "payload.v of `pick` has no option for 9",
            ),
        ]
        for invalid_event, cause in corruptions:
            middle = encode_packet(
                [9, 11], 1, body=encode_event(9) + invalid_event + encode_event(11)
            )
            trace = self.write_trace(s=[encode_packet([1, 2], 0), middle, encode_packet([20], 2)])
            self.assert_events(
                trace,
                [1, 2, 9, 20],
                3,
                f"byte 332: .*{cause}.*; skipped 180 bytes to the next packet",
            )

    def test_skips_and_reports_console_text_between_packets(self):
        stream = encode_packets(4)
        for metadata in PACKETIZED, NO_MAGIC:
            trace = self.write_trace(
                metadata, s=[b"U-Boot 2024\r\n", *stream[:3], b"panic!\n", *stream[3:]]
            )
            self.assert_events(
                trace,
                range(1, 33),
                3,
                "(?s)byte 0: .*skipped 13 bytes.*byte 781: .*skipped 7 bytes",
            )

    def test_reads_rotated_ring_buffer_in_order(self):
        stream = encode_packets(50)
        by_time = PACKETIZED.replace("packet_seq_num", "spare")
        by_sequence = PACKETIZED.replace("time_t timestamp_begin", "uint64_t spare")
        for metadata in PACKETIZED, by_time, by_sequence:
            self.assert_events(
                self.write_trace(metadata, s=stream[31:] + stream[:31]), range(1, 401)
            )

    def test_does_not_decode_zeroed_region_as_events(self):
        metadata = PACKETIZED + "event { id = 0; name = zero; };"
        body = encode_event(1) + encode_event(2, class_id=1) + bytes(90) + encode_event(3)
        trace = self.write_trace(
            metadata, s=[encode_packet([1, 3], body=body), encode_packet([4], 1)]
        )
        self.assertNotIn("zero", self.assert_events(trace, [1, 2, 4], 3, "turn into fill").stdout)

    def test_drops_event_torn_by_erased_flash(self):
        torn = encode_packet([1, 2, 3])[
            : PACKET_PREFIX_SIZE + len(encode_event(1) + encode_event(2)) - 3
        ]
        self.assert_events(
            self.write_trace(s=torn.ljust(1024, b"\xff")), [1], 3, "no event class has id 255"
        )

    def test_wrong_size_that_ends_at_later_packet_skips_no_packet(self):
        stream = [
            patch_bytes(encode_packet([1], 0), 24, struct.pack("<I", 4096)),
            encode_packet([2], 1),
            encode_packet([3], 2, size=512),
        ]
        self.assert_events(self.write_trace(s=stream), [1, 2, 3], 3, "another packet starts")

    def test_reports_lost_packets_across_garbage(self):
        trace = self.write_trace(s=[encode_packet([1], 0), b"oops", encode_packet([9], 4)])
        self.assert_events(trace, [1, 9], 3, "the sequence lacks 3 packets between")

    def test_wrong_sequence_number_does_not_reorder_packets(self):
        trace = self.write_trace(
            s=[encode_packet([1], 900), encode_packet([2], 1), encode_packet([3], 2)]
        )
        self.assert_events(trace, [1, 2, 3])

    def test_orders_ring_buffer_by_8_bit_sequence_number(self):
        metadata = PACKETIZED.replace("time_t timestamp_begin", "uint64_t spare").replace(
            "uint32_t packet_seq_num;", "uint8_t packet_seq_num; uint8_t high[3];"
        )
        stream = encode_packets(200)
        self.assert_events(
            self.write_trace(metadata, s=stream[100:] + stream[:100]), range(1, 1601)
        )

    def test_deduplicates_packets_of_corrupt_snapshot(self):
        stream = encode_packets(9)
        self.write_trace(name="2", s=stream[3:])
        for first in b"".join(stream[:6]) + bytes(999), b"".join(stream[:6])[:-150]:
            self.write_trace(name="1", s=first)
            self.assert_events(self.directory, range(1, 73))

    def test_ignores_wrong_index_file(self):
        trace = self.write_trace(s=encode_packets(30))
        (trace / "index").mkdir()
        (trace / "index/s.idx").write_bytes(
            struct.pack(">4I7Q", 0xC1F1DCC1, 1, 0, 56, 9, 9, 9, 9, 9, 0, 0)
        )
        self.assert_events([trace, "-b", "0.0002"], range(200, 241))

    def test_recovers_all_intact_packets_after_random_corruption(self):
        rng = random.Random(7)
        for _ in range(150):
            stream = encode_packets(rng.choice([3, 9, 40]))
            intact_lines = run_program(self.write_trace(s=stream), "--no-delta").stdout.splitlines()
            data, touched = b"".join(stream), set()
            for _ in range(rng.randint(0, 3)):
                offset, garbage = (
                    rng.randrange(len(data) - 8),
                    rng.randbytes(rng.choice([1, 1, 8])),
                )
                data = patch_bytes(data, offset, garbage)
                touched |= {offset // PACKET_SIZE, (offset + len(garbage) - 1) // PACKET_SIZE}
            size = rng.choice([len(data), rng.randrange(len(data))])
            result = run_program(self.write_trace(s=data[:size]), "--no-delta")
            lines = result.stdout.splitlines()
            for index in set(range(size // PACKET_SIZE)) - touched:
                expected = intact_lines[8 * index : 8 * index + 8]
                self.assertIn(
                    "\n".join(expected), "\n".join(lines), (data[:size].hex(), result.stderr)
                )
            self.assertIn(result.returncode, [3] if size % PACKET_SIZE else [0, 3], result.stderr)


class StreamsWithoutPackets(TraceTestCase):
    def test_truncated_stream_yields_all_complete_events(self):
        stream = encode_unpacketized_stream(range(1, 41))
        for size in range(len(stream) - 8, len(stream)):
            self.assert_events(
                self.write_trace(UNPACKETIZED, s=stream[:size]),
                range(1, 40),
                3,
                "runs past the end of the file",
            )

    def test_resynchronizes_when_stream_starts_within_event(self):
        for missing in range(1, len(encode_event(1, unpacketized=True))):
            result = run_program(
                self.write_trace(
                    UNPACKETIZED, s=encode_unpacketized_stream(range(1, 200))[missing:]
                )
            )
            self.assertEqual(result.returncode, 3)
            self.assertRegex(result.stderr, "byte 0: .*skipped .* to byte")
            self.assertEqual(parse_event_numbers(result.stdout), list(range(2, 200)))

    def test_missing_bytes_drop_only_adjacent_events(self):
        before, after = (
            encode_unpacketized_stream(range(1, 101)),
            encode_unpacketized_stream(range(101, 200)),
        )
        trace = self.write_trace(UNPACKETIZED, s=before[:-3] + after[6:])
        self.assert_events(
            trace, [*range(1, 100), *range(102, 200)], 3, "where events frame cleanly again"
        )

    def test_frequent_unknown_ids_cause_no_false_event_or_wrap(self):
        stream = [
            encode_event(n, unpacketized=True, class_id=99 if n % 4 == 0 else None)
            for n in range(1, 400)
        ]
        result = run_program(self.write_trace(UNPACKETIZED, s=stream))
        self.assertLessEqual(
            set(parse_event_numbers(result.stdout)), {n for n in range(400) if n % 4}
        )
        self.assertIn("[00:00:00.000399000]", result.stdout)

    def test_resynchronizes_on_large_events(self):
        stream = [
            encode_event(n, unpacketized=True, class_id=2)[:9] + b"x" * 20_000 + b"\0"
            for n in range(1, 60)
        ]
        stream[40] = stream[40][3:]
        self.assert_events(
            self.write_trace(UNPACKETIZED, s=stream),
            [*range(1, 40), *range(42, 60)],
            3,
            "cleanly again",
        )

    def test_long_gaps_and_swapped_events_are_not_corruption(self):
        numbers = [*range(1, 50), 51, 50, *range(52, 99), 3_000_000, *range(4_295_070, 4_295_120)]
        self.assert_events(
            self.write_trace(UNPACKETIZED, s=encode_unpacketized_stream(numbers)),
            numbers,
            message=r"\A.*steps back by 0.000001 s.*\n\Z",
        )

    def test_reports_and_skips_unknown_id(self):
        stream = [
            encode_event(n, unpacketized=True, class_id=99 if n % 10 == 0 else None)
            for n in range(1, 100)
        ]
        message = "no event class has id 99 .the metadata may be older than the firmware"
        self.assert_events(
            self.write_trace(UNPACKETIZED, s=stream),
            [n for n in range(1, 100) if n % 10],
            3,
            message,
        )

    def test_undecodable_trailing_padding_is_not_corruption(self):
        for fill in b"\0", b"\xff":
            self.assert_events(
                self.write_trace(
                    UNPACKETIZED, s=encode_unpacketized_stream(range(1, 50)) + fill * 999
                ),
                range(1, 50),
            )

    def test_skips_decodable_trailing_padding_unless_keep_fill(self):
        metadata = (
            UNPACKETIZED + "event { id = 0; name = zero; fields := struct { uint32_t n; }; };"
        )
        trace = self.write_trace(metadata, s=encode_unpacketized_stream([1, 2]) + bytes(9 * 30))
        self.assert_events(trace, [1, 2], message=r"\A.*270 bytes.*--keep-fill\n\Z")
        self.assert_events([trace, "--trim-fill"], [1, 2])
        self.assert_events([trace, "--keep-fill"], [1, 2] + [0] * 30, message="steps back")

    def test_scans_garbage_in_linear_time(self):
        garbage = random.Random(3).randbytes(2_000_000)
        trace = self.write_trace(
            UNPACKETIZED,
            s=encode_unpacketized_stream(range(1, 60))
            + garbage
            + encode_unpacketized_stream(range(60, 120)),
        )
        self.assert_events(trace, [*range(1, 59), *range(60, 120)], 3, "skipped 2,000,0")


class Metadata(TraceTestCase):
    def test_tolerates_truncated_last_declaration(self):
        start = PACKETIZED.rindex("event {")
        for size in range(start + 1, len(PACKETIZED) - 1, 2):
            trace = self.write_trace(PACKETIZED[:size], s=encode_packet([1, 2]))
            self.assert_events(trace, [1, 2], message="ends in the middle of this declaration")
        self.assert_events(
            self.write_trace(PACKETIZED[: start + 30], s=encode_packet([1, 3])),
            [1],
            3,
            "metadata is cut short",
        )

    def test_accepts_bom_crlf_utf16_and_missing_declarations(self):
        text = PACKETIZED.encode()
        undeclared = b"".join(line for line in text.splitlines(True) if b":= uint" not in line)
        forms = [
            b"\xef\xbb\xbf" + text,
            text.replace(b"\n", b"\r\n"),
            text[13:],
            PACKETIZED.encode("utf-16"),
            undeclared,
        ]
        for form in forms:
            self.assert_events(self.write_trace(form, s=encode_packets(1)), range(1, 9))

    def test_invalid_trace_does_not_block_other_traces(self):
        self.write_trace("nonsense;", name="a")
        self.write_trace(name="b", s=encode_packets(1))
        self.assert_events(self.directory, range(1, 9), 3, "a: skipped this trace: .*`nonsense`")


class Files(TraceTestCase):
    def test_reports_and_skips_non_stream_files(self):
        non_stream_files = {
            "README": b"A capture.\n",
            "notes.txt": "caf\xe9 au lait\n".encode(),
            "metadata~": UNPACKETIZED.encode(),
        }
        for metadata, stream in (
            (PACKETIZED, encode_packets(1)),
            (UNPACKETIZED, encode_unpacketized_stream(range(1, 9))),
        ):
            result = self.assert_events(
                self.write_trace(metadata, s=stream, **non_stream_files),
                range(1, 9),
                message="not a data stream",
            )
            for name in non_stream_files:
                self.assertIn(name, result.stderr)
        self.assert_events(
            self.write_trace(name="text", **non_stream_files),
            [],
            3,
            "none of the files is a data stream",
        )

    def test_reads_2000_files_with_64_descriptors(self):
        trace = self.write_trace(
            **{f"s{i}": encode_packets(2, 1 + i, 2000, stream=i) for i in range(2000)}
        )
        self.assert_events(trace, range(1, 32001), limits=[(resource.RLIMIT_NOFILE, 64)])

    def test_file_that_shrinks_reads_as_truncated(self):
        huge = encode_packet(
            [1, 200_000], body=b"".join(map(encode_event, range(1, 200_001))), size=4_000_000
        )
        for stream in encode_packets(25_000), huge:
            trace = self.write_trace(s=stream)
            with Process(
                [CTFKIT, "-j2", trace], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            ) as process:
                first = process.stdout.readline()
                with open(trace / "s", "r+b") as file:
                    file.truncate(3_000_100)
                numbers = parse_event_numbers(first + process.stdout.read())
                self.assertIn("the end of the file", process.stderr.read())
            self.assertEqual(process.returncode, 3)
            self.assertEqual(numbers, list(range(1, len(numbers) + 1)))
            self.assertGreater(len(numbers), 93_000)

    def test_reports_missing_trace_in_one_line(self):
        archive = self.directory / "trace.tar.gz"
        archive.write_bytes(b"\x1f\x8b")
        causes = {
            self.write_trace(""): "the metadata is empty",
            self.directory / "none": "No such file",
            archive: "this is an archive",
        }
        for path, cause in causes.items():
            self.assert_events(path, [], 1, rf"\Actfkit: [^\n]*{cause}[^\n]*\n\Z")

    def test_reports_full_disk_in_one_line(self):
        trace = self.write_trace(s=encode_packets(1))
        for arguments in (
            [trace],
            ["check", trace],
            [trace, "-o", "ctf-metadata"],
            ["inspect", trace],
        ):
            with open("/dev/full", "w") as full:
                result = run_program(*arguments, stdout=full)
            self.assertEqual(
                (result.returncode, result.stderr),
                (1, "ctfkit: can't write the output: No space left on device\n"),
            )

    def test_closed_output_pipe_exits_without_message(self):
        with Process(
            [CTFKIT, self.write_trace(s=encode_packets(5000))],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            process.stdout.close()
            self.assertEqual((process.stderr.read(), process.wait()), (b"", 1))
