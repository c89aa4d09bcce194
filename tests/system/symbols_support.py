"""Encodes LTTng-UST traces with given addresses, and inspects binaries with binutils."""

import re
import struct
import subprocess

from support import TIMEOUT_SECONDS, TYPES

UST_METADATA = (
    TYPES
    + """
trace { major = 1; minor = 8; byte_order = le; };
env { domain = "ust"; tracer_name = "lttng-ust"; tracer_major = 2; tracer_minor = 13; };
clock { name = c; absolute = true; freq = 1000000000; };
typealias integer { size = 64; map = clock.c.value; } := time_t;
stream {
    packet.context := struct {
        uint32_t packet_size; uint32_t content_size; time_t timestamp_begin; time_t timestamp_end; };
    event.header := struct { uint8_t id; time_t timestamp; };
    event.context := struct { integer { size = 32; signed = true; } _vpid; uint64_t _ip; }; };
event { id = 0; name = "app:hit"; fields := struct { uint32_t n; }; };
event { id = 1; name = "lttng_ust_statedump:start"; fields := struct { }; };
event { id = 2; name = "lttng_ust_statedump:bin_info"; fields := struct {
    uint64_t _baddr; uint64_t _memsz; string _path; uint8_t _is_pic; }; };
event { id = 3; name = "lttng_ust_statedump:build_id"; fields := struct {
    uint64_t _baddr; uint8_t _size; uint8_t _build_id[_size]; }; };
event { id = 4; name = "lttng_ust_lib:unload"; fields := struct { uint64_t _baddr; }; };
"""
)
BASE_ADDRESS = 0x7F0000000000


def make_hit_event(offset, n=0, process=1, base=BASE_ADDRESS):
    return 0, process, base + offset, struct.pack("<I", n)


def make_statedump_event(process=1):
    return 1, process, 0, b""


def make_load_event(path, process=1, base=BASE_ADDRESS, size=1 << 24):
    return 2, process, 0, struct.pack("<QQ", base, size) + bytes(path) + b"\0\1"


def make_build_id_event(data, process=1):
    return 3, process, 0, struct.pack("<QB", BASE_ADDRESS, len(data)) + data


def make_unload_event(process=1):
    return 4, process, 0, struct.pack("<Q", BASE_ADDRESS)


def encode_ust_packet(events, first=1, step=1):
    """The events are `step` seconds apart, from second `first`."""
    body = b"".join(
        struct.pack("<BQiQ", class_id, (first + step * index) * 10**9, process, ip) + payload
        for index, (class_id, process, ip, payload) in enumerate(events)
    )
    bits, last = 8 * (24 + len(body)), first + step * (len(events) - 1)
    return struct.pack("<IIQQ", bits, bits, first * 10**9, last * 10**9) + body


def run_tool(*command, **options):
    return subprocess.check_output(
        list(map(str, command)), text=True, timeout=TIMEOUT_SECONDS, **options
    )


def read_symbols(binary, prefix=""):
    """Returns a dictionary from symbol name to address and size."""
    rows = (line.split() for line in run_tool(prefix + "nm", "-S", binary).splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


def read_build_id(binary):
    return re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", binary))[1]
