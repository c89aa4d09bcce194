"""Random traces whose true times, segments and losses are known.

They have restarts, clock steps, out-of-order events, timestamps that wrap, lost packets, discarded
events and rotated rings. Each event has a unique field `n`.
"""

import itertools
import struct
from dataclasses import dataclass, field

from support import TYPES

SECOND = 10**9
MILLISECOND = 10**6
ORIGIN_SECONDS = 1_700_000_000


@dataclass
class Layout:
    has_packets: bool
    timestamp_bits: int
    has_sequence: bool
    packet_size: int


@dataclass
class Event:
    number: int
    cycles: int
    segment: int


@dataclass
class Packet:
    events: list
    begin: int
    end: int
    sequence: int
    discarded: int


@dataclass
class Stream:
    packets: list = field(default_factory=list)
    lost_packet_count: int = 0
    discarded_event_count: int = 0
    data: bytes = b""
    is_rotated: bool = False

    @property
    def events(self):
        return [event for packet in self.packets for event in packet.events]


def format_metadata(layout):
    context = """packet.context := struct {
        uint32_t packet_size; uint32_t content_size; wide_t timestamp_begin; wide_t timestamp_end;
        uint32_t {sequence}; uint32_t events_discarded; };""".replace(
        "{sequence}", "packet_seq_num" if layout.has_sequence else "spare"
    )
    header = "packet.header := struct { uint32_t magic; };"
    return f"""{TYPES}
    trace {{ major = 1; minor = 8; byte_order = le; {header * layout.has_packets} }};
    clock {{ name = c; absolute = true; offset_s = {ORIGIN_SECONDS}; }};
    typealias integer {{ size = 64; map = clock.c.value; }} := wide_t;
    stream {{ {context * layout.has_packets}
        event.header := struct {{ uint8_t id;
            integer {{ size = {layout.timestamp_bits}; map = clock.c.value; }} timestamp; }}; }};
    event {{ id = 1; name = tick; fields := struct {{ uint32_t n; }}; }};
    """


def encode_packet(layout, packet):
    timestamp_size = layout.timestamp_bits // 8
    body = b"".join(
        b"\1"
        + (event.cycles % 2**layout.timestamp_bits).to_bytes(timestamp_size, "little")
        + struct.pack("<I", event.number)
        for event in packet.events
    )
    if not layout.has_packets:
        return body
    sizes = 8 * layout.packet_size, 8 * (36 + len(body))
    counters = packet.sequence * layout.has_sequence, packet.discarded
    prefix = struct.pack("<3I2Q2I", 0xC1FC1FC1, *sizes, packet.begin, packet.end, *counters)
    return (prefix + body).ljust(layout.packet_size, b"\0")


def append_boot(rng, stream, layout, numbers, start_cycles, packet_count, allows_losses):
    """Appends the packets of one boot, which starts a segment unless it is the first."""
    segment = stream.packets[-1].events[-1].segment + 1 if stream.packets else 0
    cycles, sequence, discarded = start_cycles, start_cycles // SECOND, 0
    can_step = allows_losses and (layout.has_packets or layout.timestamp_bits == 64)
    for index in range(packet_count):
        if can_step and cycles > start_cycles + 3 * SECOND and rng.random() < 0.02:
            cycles -= rng.randrange(SECOND, SECOND * 3 // 2)
            segment += 1
        elif allows_losses and layout.has_packets and index and rng.random() < 0.05:
            lost_count, discarded_count = rng.randrange(3) * layout.has_sequence, rng.randrange(9)
            sequence += lost_count
            discarded += discarded_count
            stream.lost_packet_count += lost_count
            stream.discarded_event_count += discarded_count
        begin, events = cycles, []
        for event_index in range(rng.randint(6, 12)):
            is_late = event_index == 3 and rng.random() < 0.05
            cycles += 0 if is_late else rng.randrange(5 * MILLISECOND, 15 * MILLISECOND)
            events.append(Event(next(numbers), cycles - is_late * rng.randint(1, 5000), segment))
        stream.packets.append(Packet(events, begin, cycles, sequence, discarded))
        sequence += 1


def has_hidden_restart(stream):
    """Whether a restart comes so close to a wrap of 32 bits that it looks like an idle period."""
    return any(
        after.segment > before.segment and not 0.05 < before.cycles % 2**32 / 2**32 < 0.9
        for before, after in itertools.pairwise(stream.events)
    )


def generate_trace(rng):
    """Returns the metadata and the streams."""
    has_packets = rng.random() < 0.75
    layout = Layout(has_packets, rng.choice([32, 64]), rng.random() < 0.5, rng.choice([256, 16384]))
    is_ring = has_packets and rng.random() < 0.2
    boot_count = 1 if is_ring else rng.randint(1, 3)
    # A capture may start late, but only 64-bit times can show that.
    is_late = (has_packets or layout.timestamp_bits == 64) and rng.random() < 0.5
    numbers = itertools.count(1)
    streams = [Stream() for _ in range(rng.randint(1, 3))]
    for boot in range(boot_count):
        packet_count = rng.choice([9, 120, 300])
        start_cycles = 500 * SECOND if is_late and not boot else 0
        for stream in streams:
            start = start_cycles + rng.randrange(MILLISECOND)
            append_boot(rng, stream, layout, numbers, start, packet_count, not is_ring)
    if not has_packets and layout.timestamp_bits == 32 and any(map(has_hidden_restart, streams)):
        return generate_trace(rng)
    for stream in streams:
        packets = [encode_packet(layout, packet) for packet in stream.packets]
        rotation = rng.randrange(len(packets)) if is_ring else 0
        stream.is_rotated = rotation > 0
        stream.data = b"".join(packets[rotation:] + packets[:rotation])
    return format_metadata(layout), streams
