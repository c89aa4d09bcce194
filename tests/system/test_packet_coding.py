"""Packet codecs. `EncodedPacket` and `write_external_trace` follow docs/coding.md, and use only
external tools."""

import gzip
import itertools
import json
import random
import re
import struct
import subprocess
import zlib

import tracer_support as tracer
from random_schema import generate_random_trace
from support import (
    PACKETIZED,
    TIMEOUT_SECONDS,
    Process,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    patch_bytes,
    run_program,
)

KEY = bytes(range(200, 232))
COMPRESSORS = ["none", "bzip2", "gzip", "xz", "zstd"]
CHECKSUMS = ["none", "md5", "sha1", "crc32"]
DECRYPT = """import sys
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
key, preamble, payload = map(bytes.fromhex, sys.argv[1:])
sys.stdout.buffer.write(AESGCM(key).decrypt(payload[:12], payload[12:], preamble))"""


class EncodedPacket:
    """A parsed packet that ctfkit wrote from PACKETIZED with compression, encryption and checksum."""

    FORMAT = "<I16sIQ6Q3B2Q"
    NAMES = "magic uuid stream_class stream begin end content total sequence discarded"
    NAMES += " compression encryption scheme checksum decoded"
    SIZE = struct.calcsize(FORMAT)

    def __init__(self, data):
        vars(self).update(
            zip(self.NAMES.split(), struct.unpack_from(self.FORMAT, data), strict=True)
        )
        self.prefix, self.payload = data[: self.SIZE], data[self.SIZE : self.content // 8]


def split_packets(data):
    """Yields the packets of `data`. With any codec, the packet size is at byte 56."""
    while data:
        size = struct.unpack_from("<Q", data, 56)[0] // 8
        yield data[:size]
        data = data[size:]


class CodecTestCase(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.key = self.directory / "key"
        self.key.write_bytes(KEY)
        self.key_flags = ["--key-file", self.key]

    def convert_trace(self, source, *flags, status=0):
        result = run_program(
            source, "-o", "ctf", "-w", self.directory / "out", "--byte-order", "le", *flags
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return self.directory / re.findall("`(.*)`", result.stdout)[-1]


class RoundTrips(CodecTestCase):
    def test_round_trips_every_codec_combination(self):
        rng = random.Random(9)
        for compression, checksum, key_flags in itertools.product(
            COMPRESSORS, CHECKSUMS, [[], self.key_flags]
        ):
            metadata, stream, lines = generate_random_trace(rng)
            flags = ["--compress", compression, "--checksum", checksum, *key_flags]
            flags += ["--ctf-version", rng.choice(["1.8", "2"])]
            flags += ["--byte-order", rng.choice(["le", "be"])]
            encoded = self.convert_trace(self.write_trace(metadata, s=stream), *flags)
            text = run_program(encoded, "--clock-cycles", "--no-delta", *key_flags)
            self.assertEqual((text.stderr, text.stdout.splitlines()), ("", lines), flags)

    def test_encoded_packets_support_seeking_losses_and_threads(self):
        body = b"".join(map(encode_event, range(3000, 40_000)))
        large = encode_packet(range(3000, 40_000), 301, discarded=2, body=body, size=1 << 20)
        source = self.write_trace(
            a=[*encode_packets(300), large], b=encode_packets(50, 50_000, stream=1)
        )
        encoded = self.convert_trace(
            source, "--compress", "zstd", "--checksum", "crc32", "--jobs", "3"
        )
        for flags in ["--jobs", "1"], ["--jobs", "4"], ["-b", "0.002", "-e", "0.03"]:
            self.assertEqual(
                run_program(encoded, *flags).stdout, run_program(source, *flags).stdout
            )
        self.assertRegex(
            run_program("check", encoded).stdout, "dropped 2 events and 1 packet\n0 violations"
        )
        self.assertIn("n ", run_program("inspect", encoded / "b", "--record", "9").stdout)
        with Process(["cat", encoded / "b"], stdout=subprocess.PIPE) as cat:
            piped = run_program("-", "--metadata", encoded / "metadata", stdin=cat.stdout)
        self.assertEqual(piped.stdout, run_program(source, "--stream", "b").stdout)

    def test_conversion_removes_codecs_but_decrypts_only_with_flag(self):
        source = self.write_trace(s=encode_packets(3))
        encoded = self.convert_trace(
            source, "--compress", "xz:1", "--checksum", "md5", *self.key_flags
        )
        self.assert_events(
            [encoded, "-o", "ctf", "-w", self.directory / "x"], [], 1, "is encrypted"
        )
        self.assertNotIn(
            b"text ", (self.convert_trace(encoded, *self.key_flags) / "s").read_bytes()
        )
        plaintext = self.convert_trace(encoded, *self.key_flags, "--decrypt")
        self.assertNotIn("scheme", (plaintext / "metadata").read_text())
        self.assertEqual(
            run_program(plaintext, program="babeltrace2").stdout, run_program(source).stdout
        )

    def test_ctf2_codec_fields_require_extension_declaration(self):
        encoded = self.convert_trace(
            self.write_trace(s=encode_packets(1)), "--checksum", "crc32", "--ctf-version", "2"
        )
        _, preamble, *rest = (encoded / "metadata").read_text().split("\x1e")
        self.assertEqual(json.loads(preamble)["extensions"], {"ctfkit": {"packet-coding": {}}})
        self.assertNotIn("checksum", run_program(encoded).stdout)
        without_extension = json.dumps(json.loads(preamble) | {"extensions": {}})
        (encoded / "metadata").write_text("\x1e".join(["", without_extension, *rest]))
        self.assertIn("checksum_scheme = 3", run_program(encoded).stdout)
        self.assertIn(
            "checksum_scheme_2 = 3",
            run_program(self.convert_trace(encoded, "--ctf-version", "1.8")).stdout,
        )


class ExternalTools(CodecTestCase):
    def test_external_tools_verify_decrypt_and_decompress_payload(self):
        def run_tool(*command, data=b""):
            return subprocess.check_output(command, input=data, timeout=TIMEOUT_SECONDS)

        source = self.write_trace(s=encode_packets(1))
        plaintext = (self.convert_trace(source) / "s").read_bytes()[80:]
        for compression, checksum in zip(COMPRESSORS[1:], CHECKSUMS[1:] * 2, strict=False):
            flags = "--compress", compression, "--checksum", checksum, *self.key_flags
            parsed = EncodedPacket((self.convert_trace(source, *flags) / "s").read_bytes())
            schemes = COMPRESSORS.index(compression), 1, CHECKSUMS.index(checksum)
            self.assertEqual((parsed.compression, parsed.encryption, parsed.scheme), schemes)
            if checksum == "crc32":
                self.assertEqual(
                    parsed.checksum, struct.unpack("<I", gzip.compress(parsed.payload)[-8:-4])[0]
                )
            else:
                self.assertEqual(
                    b"%016x" % parsed.checksum, run_tool(f"{checksum}sum", data=parsed.payload)[:16]
                )
            signed = patch_bytes(parsed.prefix, parsed.SIZE - 16, bytes(8))
            # Only Debian's interpreter has the `cryptography` package.
            compressed = run_tool(
                "/usr/bin/python3", "-c", DECRYPT, KEY.hex(), signed.hex(), parsed.payload.hex()
            )
            self.assertEqual(run_tool(compression, "-d", data=compressed), plaintext)
            self.assertEqual(parsed.decoded, 8 * (parsed.SIZE + len(plaintext)))

    def write_external_trace(self, *payloads):
        """Writes a packet for each (scheme, data), with padding and only CTF 1.8's codec fields."""
        fields = (
            "uint32_t checksum; uint8_t compression_scheme, encryption_scheme, checksum_scheme;"
        )
        metadata = PACKETIZED.replace("events_discarded;", "events_discarded; " + fields)
        stream = [
            encode_packet(
                [1, 99],
                i,
                body=struct.pack("<I3B", zlib.crc32(data), scheme, 0, 3) + data,
                size=len(data) + 99,
            )
            for i, (scheme, data) in enumerate(payloads)
        ]
        return self.write_trace(metadata, s=stream)

    def test_reads_payloads_from_external_compressors(self):
        payloads = [(0, encode_event(1))] + [
            (
                scheme,
                subprocess.check_output(
                    [COMPRESSORS[scheme]],
                    input=encode_event(1 + scheme) * 3000,
                    timeout=TIMEOUT_SECONDS,
                ),
            )
            for scheme in range(1, 5)
        ]
        self.assert_events(self.write_external_trace(*payloads), [1] + sorted([2, 3, 4, 5] * 3000))

    def test_rejects_oversized_truncated_or_trailing_compressed_data(self):
        oversized = subprocess.check_output(
            "head -c 300M /dev/zero | zstd", shell=True, timeout=TIMEOUT_SECONDS
        )
        for scheme, data, message in (
            (4, oversized, "than the limit"),
            (2, gzip.compress(encode_event(1)) * 2, "corrupt"),
            (2, gzip.compress(encode_event(1))[:-9], "end too early"),
            (9, b"", "unknown scheme"),
        ):
            self.assert_events(
                self.write_external_trace((scheme, data), (0, encode_event(2))), [2], 3, message
            )


class DecodeErrors(CodecTestCase):
    def test_corrupt_byte_skips_only_its_packet(self):
        source = self.write_trace(s=encode_packets(3))
        for flags, offset, message in (
            (["--checksum", "sha1"], -3, "fails its checksum"),
            (["--compress", "zstd"], -9, "corrupt"),
            (self.key_flags, -20, "fails authentication"),
            (self.key_flags, 40, "fails authentication"),
            (self.key_flags, 80, "isn't encrypted"),
        ):
            encoded = self.convert_trace(source, *flags)
            first, second, third = split_packets((encoded / "s").read_bytes())
            second = patch_bytes(second, offset, bytes([second[offset] ^ 1]))
            (encoded / "s").write_bytes(first + second + third)
            arguments = [encoded, *(flags if flags is self.key_flags else [])]
            line = rf"\A[^\n]*byte {len(first)}: [^\n]*{message}[^\n]*\n\Z"
            self.assert_events(arguments, [*range(1, 9), *range(17, 25)], 3, line)

    def test_truncated_packet_decompresses_partially_unless_checksummed(self):
        body = b"".join(map(encode_event, range(1, 5000)))
        source = self.write_trace(s=encode_packet(range(1, 5000), body=body, size=1 << 17))
        for flags, min_event_count in (["--checksum", "crc32"], 0), ([], 2000):
            encoded = self.convert_trace(source, "--compress", "gzip", *flags)
            (encoded / "s").write_bytes((encoded / "s").read_bytes()[:-3000])
            result = run_program(encoded)
            self.assertEqual(result.returncode, 3)
            self.assertTrue(run_program(source).stdout.startswith(result.stdout))
            self.assertTrue(min_event_count <= result.stdout.count("\n") <= 3 * min_event_count)

    def test_reports_wrong_or_missing_key_in_one_line(self):
        source = self.write_trace(s=encode_packets(30))
        encoded = self.convert_trace(source, *self.key_flags)
        self.assert_events(
            encoded, [], 1, r"\A[^\n]*the trace is encrypted; give --key-file FILE\n\Z"
        )
        self.assert_events([source, *self.key_flags], [], 3, "isn't encrypted")
        self.key.write_bytes(f"\ufeff{KEY.hex().upper()}\r\n".encode())
        self.assert_events([encoded, *self.key_flags], range(1, 241))
        self.assert_events([encoded, *self.key_flags, "-w", self.key], [], 1, "this is the key")
        self.key.write_bytes(KEY[::-1])
        self.assert_events([encoded, *self.key_flags], [], 1, r"\A[^\n]*the key is wrong[^\n]*\n\Z")
        for invalid_key in "hunter2\n", "a" * 32, KEY.hex() + "00":
            self.key.write_text(invalid_key)
            self.assert_events([encoded, *self.key_flags], [], 1, "a key is 32 random bytes")

    def test_nonces_are_unique_and_output_omits_key(self):
        source = self.write_trace(s=encode_packets(20))
        traces = [self.convert_trace(source, *self.key_flags) for _ in range(2)]
        nonces = {
            item[89:101] for trace in traces for item in split_packets((trace / "s").read_bytes())
        }
        self.assertEqual(len(nonces), 40)
        for path in (traces[0] / name for name in ("metadata", "s", "index/s.idx")):
            self.assertNotIn(KEY[:8], path.read_bytes())

    def test_generated_tracer_writes_crc32(self):
        body = "for (uint8_t n = 0; n < 30; n++) barectf_default_trace_tick(ctx, n);"
        tick = tracer.make_structure(n={"class": "uint", "size": 5})
        for version, order in ("1.8", "le"), ("2", "be"):
            stream, kind = {"$features": {"packet": {"crc32": True}}}, {"native-byte-order": order}
            source = tracer.format_configuration({"tick": tick}, stream, kind)
            trace = tracer.generate_tracer(self.directory, source, "--ctf-version", version)
            opening = "barectf_default_open_packet(ctx);"
            data = tracer.record_stream(
                self.directory, tracer.format_program(opening + body, 128), tracer.CHECKED_FLAGS
            )
            self.assert_events(trace, range(30))
            (trace / "stream").write_bytes(patch_bytes(data, 128 + 60, b"\x55"))
            self.assert_events(
                trace, [*range(9), *range(18, 30)], 3, "byte 128: .* fails its checksum"
            )
