"""Input over a limit is rejected in bounded time and memory. Large valid input is read."""

import resource
import unittest

from ctf2 import format_single_event_metadata, make_fixed_length, make_location, make_object
from support import SANITIZED, TYPES, TraceTestCase

TRACE = TYPES + "trace { major = 1; minor = 8; byte_order = le; };\n"
# Sanitizers need more CPU time, and terabytes of address space.
RESOURCE_LIMITS = [] if SANITIZED else [(resource.RLIMIT_AS, 1 << 30), (resource.RLIMIT_CPU, 5)]


def format_metadata(members, before=""):
    return f"{TRACE}{before} event {{ name = e; fields := struct {{ {members} }}; }};"


class Limits(TraceTestCase):
    def assert_rejected(self, metadata, cause):
        self.assert_events(self.write_trace(metadata), [], 1, cause, limits=RESOURCE_LIMITS)

    def test_rejects_nesting_over_limit(self):
        self.assert_rejected(
            format_metadata("struct { " * 100_000), "nest deeper than the limit of 128"
        )
        self.assert_rejected(format_metadata("uint8_t a" + "[1]" * 100_000 + ";"), "nest deeper")
        chain = "".join(f"struct s{i + 1} {{ struct s{i} a; }};" for i in range(999))
        self.assert_rejected(TRACE + "struct s0 { };" + chain, "nest deeper")
        self.assert_rejected('\x1e{"a":' + "[" * 100_000, "nest deeper")

    def test_rejects_exponential_type_expansion(self):
        chain = "".join(f"struct s{i + 1} {{ struct s{i} a, b; }};" for i in range(90))
        self.assert_rejected(
            format_metadata("struct s90 x;", "struct s0 { uint8_t a; };" + chain),
            "limit of 4,000,000 fields",
        )

    def test_rejects_too_many_empty_elements(self):
        self.assert_rejected(
            format_metadata("struct { } a[1000000][1000000];"), "limit of 1,000,000 empty values"
        )

    def test_rejects_oversized_metadata(self):
        trace = self.write_trace()
        with open(trace / "metadata", "wb") as file:
            file.truncate(1 << 33)
        self.assert_events(trace, [], 1, "limit of 128 MiB", limits=RESOURCE_LIMITS)

    def test_rejects_oversized_event(self):
        trace = self.write_trace(format_metadata("uint32_t n; uint8_t a[n];"))
        with open(trace / "s", "wb") as file:
            file.write(b"\0\0\0\x20")
            file.truncate(4 + (1 << 29))
        self.assert_events(trace, [], 3, "limit on the size of an event", limits=RESOURCE_LIMITS)

    @unittest.skipIf(SANITIZED, "sanitizers need terabytes of addresses")
    def test_filter_reports_allocation_failure(self):
        text = make_object(
            "dynamic-length-string", encoding="utf-16le", length_field_location=make_location("n")
        )
        size = 60 << 20
        stream = size.to_bytes(4, "little") + b"a" * size
        trace = self.write_trace(
            format_single_event_metadata({"n": make_fixed_length(length=32), "s": text}), s=stream
        )
        # The limit fits the event, but not its UTF-8 copy as well.
        limits = [(resource.RLIMIT_AS, 150 << 20)]
        self.assert_events([trace, "-j1", "-o", "dummy"], [], limits=limits)
        filtered = [trace, "-j1", "-o", "dummy", "--where", "s != ''"]
        self.assert_events(filtered, [], 1, "out of memory", limits=limits)

    def test_reads_100000_event_classes(self):
        classes = "".join(
            f"event {{ id = {i}; name = e{i}; fields := struct {{ uint8_t n; }}; }};"
            for i in range(100_000)
        )
        metadata = TRACE + "stream { event.header := struct { uint32_t id; }; };" + classes
        self.assert_events(
            self.write_trace(metadata, s=b"\x9f\x86\x01\0\x07"), [7], limits=RESOURCE_LIMITS
        )

    def test_reads_many_labels_and_members(self):
        labels = ",".join(f"l{i}" for i in range(100_000))
        members = "".join(f"uint8_t _m{i}; uint8_t s{i}[m{i}];" for i in range(50_000))
        metadata = format_metadata(f"uint8_t n; enum : uint32_t {{ {labels} }} l; {members}")
        result = self.assert_events(
            self.write_trace(metadata, s=b"\x07\x9f\x86\x01\0" + bytes(49_999) + b"\1\2"),
            [7],
            limits=RESOURCE_LIMITS,
        )
        self.assertIn('"l99999"', result.stdout)
