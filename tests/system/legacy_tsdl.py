"""Encodes traces in the pre-1.7 TSDL dialect. As a script, it writes fuzzer seeds."""

import struct
import sys
from pathlib import Path

UUID = bytes(range(16))
CONTEXT = """uint64_t timestamp_begin; uint64_t timestamp_end; uint32_t checksum;
    uint32_t stream_packet_count; uint32_t events_discarded; uint16_t content_size;
    uint16_t packet_size; uint8_t stream_packet_count_bits; uint8_t checksum;"""
PRELUDE = """
trace { major = 1; minor = 6; uuid = "00010203-0405-0607-0809-0a0b0c0d0e0f"; word_size = 32; };
typedef integer { size = 32; signed = true; } : int;
typedef integer { size = 16; } : unsigned short;
"""
HEADER = """struct few {
    enum <uint5_t> { compact = 0 ... 30, extended = 31 } id;
    variant <id> { struct { uint27_t timestamp; } compact;
                   struct { uint32_t id; uint64_t timestamp; } extended; } v; };"""


def format_metadata(fields="uint8_t n;", types="", stream="", event=""):
    return f"""{PRELUDE}{types}
stream {{ id = 7; packet {{ context = struct {{ {CONTEXT} }}; }}; event {{ {stream} }} }};
event {{ name = e; id = 1; stream = 7; {event} fields = struct {{ {fields} }}; }};
"""


def encode_header(order="<", stream=7):
    return struct.pack(order + "I16sI", 0xC1FC1FC1, UUID, stream)


def encode_packet(body, order="<", times=(0, 9), count=0, bits=32, discarded=0, crc=0):
    """The events start at byte 58, and 3 bytes of padding follow them."""
    size = 58 + len(body)
    values = (*times, crc, count, discarded, size, size + 3, bits, 3 if crc else 0)
    context = struct.pack(order + "QQIIIHHBB", *values)
    return encode_header(order) + context + body + b"\xee" * 3


def packetize_metadata(text, order="<", size_format=""):
    """Splits `text` into 37-byte strings, two per packet. With `size_format`, a struct format
    character, the packets have size fields."""
    strings = [text[offset : offset + 37].encode() + b"\0" for offset in range(0, len(text), 37)]
    result = b""
    for offset in range(0, len(strings), 2):
        body = b"".join(strings[offset : offset + 2])
        size = 24 + 2 * struct.calcsize(size_format) + len(body)
        sizes = struct.pack(order + 2 * size_format, size, size + 2) if size_format else b""
        result += encode_header(order, 0) + sizes + body + (b"\xee\xee" if sizes else b"\0\0")
    return result


if __name__ == "__main__":
    TEXT = format_metadata(
        "enum <8> { a, b } t; variant <t> { int a[uint8_t]; string b; } v; int m[2][int], c:3;",
        HEADER + "typedef uint8_t : struct s *;",
        "header = few; header_alignment = 16;",
    )
    for number, (order, size_format) in enumerate([("<", ""), (">", "I"), ("<", "H")]):
        data = b"".join(encode_packet(b"\1" + bytes(14), order, count=i, bits=2) for i in (3, 1))
        for kind, text in enumerate([TEXT.encode(), packetize_metadata(TEXT, order, size_format)]):
            Path(sys.argv[1], f"legacy-{number}-{kind}").write_bytes(text + b"\n%%\n" + data)
