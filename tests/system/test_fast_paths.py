"""Caches, batched writes and word-at-a-time scans give the same output as the generic paths."""

import csv
import io
import json
import os
import random
import resource
import struct

from ctf2 import format_single_event_metadata, make_fixed_length, make_object
from support import (
    TYPES,
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    parse_event_numbers,
    run_program,
)

CYCLE_FLAGS = ["--clock-cycles", "--no-delta"]


def format_metadata(fields):
    return f"""{TYPES}
        trace {{ major = 1; minor = 8; byte_order = le; }}; clock {{ name = c; }};
        stream {{
            event.header := struct {{ integer {{ size = 32; map = clock.c.value; }} timestamp; }};
            event.context := struct {{ {fields} }}; }};
        event {{ name = e; fields := struct {{ uint8_t n; }}; }};"""


def encode_events(contexts, first=0, step=1):
    return [struct.pack("<I", first + step * i) + item + b"\7" for i, item in enumerate(contexts)]


class ContextCache(TraceTestCase):
    def assert_contexts(self, inputs, texts):
        result = run_program(*inputs, *CYCLE_FLAGS, "--clock-force-correlate")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        for line, text in zip(result.stdout.splitlines(), texts, strict=True):
            self.assertEqual(line.split(" e: ")[1], f"{{ {text} }}, {{ n = 7 }}")

    def test_detects_change_in_any_byte(self):
        """The larger sizes exceed the cache's limit on text, and then its limit on context bytes."""
        for size in 2, 9, 24, 64, 65:
            zeros = bytes(size)
            changed = [zeros[:i] + b"\xc8" + zeros[i + 1 :] for i in range(size)]
            contexts = [item for modified in changed for item in (zeros, zeros, modified, modified)]
            metadata = format_metadata("".join(f"uint8_t c{i};" for i in range(size)))
            texts = [", ".join(f"c{i} = {c}" for i, c in enumerate(item)) for item in contexts]
            trace = self.write_trace(
                metadata, s=encode_events(contexts, 0, 2), t=encode_events(contexts, 1, 2)
            )
            self.assert_contexts([trace], [text for text in texts for _ in "st"])

    def test_detects_change_in_final_partial_byte(self):
        metadata = format_metadata("uint8_t a; integer { size = 3; } b;")
        trace = self.write_trace(metadata, s=encode_events(bytes([1, b]) for b in (2, 2, 5)))
        self.assert_contexts([trace], ["a = 1, b = 2", "a = 1, b = 2", "a = 1, b = 5"])

    def test_detects_change_after_string(self):
        metadata = format_metadata("uint8_t a; string b; uint8_t c;")
        trace = self.write_trace(metadata, s=encode_events([b"\1x\0\2", b"\1x\0\3"]))
        self.assert_contexts([trace], ['a = 1, b = "x", c = 2', 'a = 1, b = "x", c = 3'])

    def test_does_not_share_entries_between_stream_classes(self):
        """There are more streams than cache entries, so some streams share an entry."""
        count = 1100
        traces = [
            self.write_trace(
                format_metadata(f"uint8_t a; uint8_t {name};"),
                name,
                **{f"s{i}": encode_events([b"\1\2"], first + 2 * i) for i in range(count)},
            )
            for first, name in enumerate("bc")
        ]
        self.assert_contexts(traces, ["a = 1, b = 2", "a = 1, c = 2"] * count)


class BatchedWrites(TraceTestCase):
    def test_index_locates_small_and_large_packets(self):
        rng, stream, first = random.Random(1), [], 1
        for sequence in range(3000):
            numbers = range(first, first + (3000 if sequence % 900 == 299 else rng.randint(1, 9)))
            size = 56 + sum(len(encode_event(number)) for number in numbers)
            stream.append(encode_packet(numbers, sequence, size=size))
            first = numbers.stop
        trace = self.write_trace(s=stream)
        for jobs in 1, 3:
            out = self.directory / f"out{jobs}"
            run_program(trace, "-o", "ctf", "--single-trace", "-w", out, "--jobs", jobs)
            self.assertTrue(parse_event_numbers(run_program(out).stdout) == list(range(1, first)))
            data, index = (out / "s").read_bytes(), (out / "index/s.idx").read_bytes()
            entries, end = list(struct.iter_unpack(">9Q", index[16:])), 0
            self.assertTrue([entry[8] for entry in entries] == list(range(len(stream))))
            for offset, bits, _, begin, *_ in entries:
                self.assertEqual(offset, end)
                end += bits // 8
                self.assertTrue(data.startswith(struct.pack("=I", 0xC1FC1FC1), offset))
                self.assertIn(struct.pack("=Q", begin), data[offset:end])
            self.assertEqual(end, len(data))

    def test_write_failure_within_stream_removes_output(self):
        trace, out = self.write_trace(s=encode_packets(8000)), self.directory / "out"
        for jobs in 1, 3:
            limits = [(resource.RLIMIT_FSIZE, 400_000)]
            result = run_program(trace, "-o", "ctf", "-w", out, "--jobs", jobs, limits=limits)
            self.assertEqual((result.returncode, os.listdir(out)), (1, []))
            self.assertRegex(result.stderr, r"\A.*File too large\n\Z")


class Strings(TraceTestCase):
    def format_strings(self, texts, *flags, encoding="utf-8"):
        metadata = format_single_event_metadata(
            {"s": make_object("null-terminated-string", encoding=encoding)}
        )
        stream = [(text + "\0").encode(encoding, "surrogatepass") for text in texts]
        result = run_program(self.write_trace(metadata, s=stream), *flags)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_csv_doubles_quotes_at_any_offset(self):
        rng = random.Random(1)
        texts = ["".join(rng.choices('ab"', k=size)) for size in range(1, 70) for _ in range(5)]
        texts.append('"' * 99)
        _, *rows = csv.reader(io.StringIO(self.format_strings(texts, "-o", "csv")), strict=True)
        for row, text in zip(rows, texts, strict=True):
            self.assertEqual(row[-1], text)

    def test_text_escapes_only_required_characters(self):
        escapes = {"\x01": r"\x01", "\x1f": r"\x1f", "\x7f": r"\x7f", "\n": r"\n"}
        escapes |= {item: "\\" + item for item in "\"'?\\"}
        escapes |= {item: item for item in " >@~¿ÿ"}
        cases = [("x" * offset, item) for offset in (0, 15, 16) for item in escapes]
        lines = self.format_strings([prefix + item for prefix, item in cases]).splitlines()
        self.assertEqual(
            lines, [f'e: {{ s = "{prefix}{escapes[item]}" }}' for prefix, item in cases]
        )

    def test_detects_unpaired_surrogate_at_any_offset(self):
        for encoding in "utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be":
            texts = ["x" * offset + item + "x" * 9 for offset in range(17) for item in "\ud800😀"]
            lines = self.format_strings(texts, "-o", "jsonl", encoding=encoding).splitlines()
            for text, line in zip(texts, lines, strict=True):
                value = json.loads(line)["fields"]["s"]
                self.assertEqual(value == text, "😀" in text, encoding)
                self.assertEqual(isinstance(value, dict), "\ud800" in text, encoding)


class Integers(TraceTestCase):
    def test_negative_hexadecimal_sign_extends_top_digit(self):
        members = {
            kind: make_fixed_length(f"{kind}-integer", 5, alignment=8, preferred_display_base=16)
            for kind in ("signed", "unsigned")
        }
        members["last"] = make_fixed_length(alignment=8)
        result = run_program(
            self.write_trace(format_single_event_metadata(members), s=b"\x1e\x1e\0")
        )
        self.assertEqual(result.stdout, "e: { signed = 0xFE, unsigned = 0x1E, last = 0 }\n")


class Merging(TraceTestCase):
    def test_merges_alternating_bursts_in_order(self):
        rng, streams, first = random.Random(1), {name: [] for name in "abc"}, 1
        for _ in range(300):
            numbers = range(first, first + rng.randint(1, 30))
            streams[rng.choice("abc")].append(encode_unpacketized_stream(numbers))
            first = numbers.stop
        self.assertTrue(
            parse_event_numbers(run_program(self.write_trace(UNPACKETIZED, **streams)).stdout)
            == [*range(1, first)]
        )
