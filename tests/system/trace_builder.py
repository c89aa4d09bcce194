"""Builds traces with per-CPU streams, for the tests of summaries and timelines."""

import struct

from support import PACKET_SIZE, TYPES, encode_packet, patch_bytes

EPOCH = 1_790_000_000 * 10**9
SPECIAL_CHARACTERS = '</script><img src=x onerror="document.title=1">"\\\x1b[2J\u202e'


class TraceBuilder:
    """Makes a stream for each CPU. `classes` has the fields of each name: integers, or strings
    where they end in `$`. Every event also has the fields of `context`."""

    def __init__(self, classes, context="", hostname="alpha"):
        self.ids = {name: number for number, name in enumerate(classes)}
        self.files = {}
        self.metadata = (
            TYPES
            + f"""
trace {{ major = 1; minor = 8; byte_order = le; }};
env {{ hostname = {self.quote_string(hostname)}; tracer_major = 2; }};
clock {{ name = c; absolute = true; offset_s = {EPOCH // 10**9}; }};
typealias integer {{ size = 64; map = clock.c.value; }} := time_t;
stream {{
    packet.context := struct {{ uint32_t cpu_id; }};
    event.header := struct {{ uint16_t id; time_t timestamp; }};
    event.context := {self.format_structure(context)}; }};
"""
            + "".join(
                f"event {{ id = {number}; name = {self.quote_string(name)};"
                f" fields := {self.format_structure(classes[name])}; }};\n"
                for name, number in self.ids.items()
            )
        )

    @staticmethod
    def quote_string(text):
        return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'

    @staticmethod
    def format_structure(fields):
        members = (
            f"string {name[:-1]};" if name.endswith("$") else f"uint64_t {name};"
            for name in fields.split()
        )
        return f"struct {{ {' '.join(members)} }}"

    def add_event(self, time, name, *values, cpu=0):
        parts = self.files.setdefault(f"cpu{cpu}", [struct.pack("<I", cpu)])
        parts.append(struct.pack("<HQ", self.ids[name], time))
        for value in values:
            value = value.encode() if isinstance(value, str) else value
            parts.append(value + b"\0" if isinstance(value, bytes) else struct.pack("<Q", value))

    def write_trace(self, case, name="trace"):
        return case.write_trace(self.metadata, name, **self.files)


def build_kernel_trace():
    builder = TraceBuilder(
        {
            "sched_switch": "next_comm$ next_tid",
            "syscall_entry_read": "fd",
            "syscall_exit_read": "ret",
            "sched_process_exit": "tid",
        }
    )
    builder.add_event(0, "sched_switch", "nginx", 70)
    builder.add_event(1000, "syscall_entry_read", 3)
    builder.add_event(2000, "sched_switch", "swapper/0", 0)
    builder.add_event(3000, "sched_process_exit", 9)
    builder.add_event(5000, "sched_switch", "nginx", 70, cpu=1)
    builder.add_event(6000, "syscall_exit_read", 512, cpu=1)
    builder.add_event(7000, "sched_switch", "redis", 80, cpu=1)
    builder.add_event(10000, "sched_process_exit", 80, cpu=1)
    return builder


def encode_lossy_stream():
    """Returns a stream with seven discarded events, a lost packet and a corrupt packet."""
    stream = [
        encode_packet(range(1, 9), 0),
        encode_packet(range(9, 17), 1, discarded=7),
        encode_packet(range(25, 33), 3, discarded=7),
        encode_packet(range(33, 41), 4, discarded=7),
        encode_packet(range(41, 49), 5, discarded=7),
    ]
    return patch_bytes(b"".join(stream), 3 * PACKET_SIZE, b"junk")
