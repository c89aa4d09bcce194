"""A generated tracer's clock wraps at the width of its C type, and its traces need no option."""

import json

from support import TraceTestCase, run_program
from tracer_support import (
    CHECKED_FLAGS,
    format_configuration,
    format_program,
    generate_tracer,
    make_structure,
    record_stream,
)


class NarrowClocks(TraceTestCase):
    def record_times(self, c_type, boots, stream=()):
        """Records an event at each time of each boot, and returns the trace."""
        source = format_configuration(
            {"tick": make_structure(n="uint32")}, stream, clock={"$c-type": c_type}
        )
        trace = generate_tracer(self.directory, source)
        data = b""
        for times in boots:
            body = "".join(f"now = {time}u; barectf_default_trace_tick(ctx, 0);" for time in times)
            data += record_stream(self.directory, format_program(body, clock=c_type), CHECKED_FLAGS)
        (trace / "stream").write_bytes(data)
        return trace

    def read_times(self, trace):
        result = run_program(trace, "-o", "jsonl")
        return [json.loads(line)["timestamp"] for line in result.stdout.splitlines()], result.stderr

    def test_unwraps_narrow_clock(self):
        for c_type, step in ("uint32_t", 90_000_000), ("uint32_t", 3 * 10**9), ("uint16_t", 999):
            times = [step * index for index in range(1, 150)]
            trace = self.record_times(c_type, [times])
            self.assertEqual(self.read_times(trace), (times, ""), c_type)
            self.assertEqual(run_program("check", trace).returncode, 0)
            copy = self.directory / f"copy{step}"
            run_program(trace, "--where", "n == 0", "-b", f"{times[70]}ns", "-o", "ctf", "-w", copy)
            self.assertEqual(self.read_times(copy), (times[70:], ""))

    def test_unwraps_packets_that_last_longer_than_the_counter_period(self):
        times = [10**9 * index for index in range(1, 60)]
        features = {"$features": {"event-record": {"timestamp-field-type": "uint32"}}}
        trace = self.record_times("uint32_t", [times], features)
        self.assertEqual(self.read_times(trace), (times, ""))

    def test_rotates_ring_buffer_that_contains_a_wrap(self):
        times = [50_000_000 * index for index in range(1, 111)]
        trace = self.record_times("uint32_t", [times])
        data = (trace / "stream").read_bytes()
        packets = [data[offset : offset + 256] for offset in range(0, len(data), 256)]
        (trace / "stream").write_bytes(b"".join(packets[-2:] + packets[-6:-2]))
        actual, message = self.read_times(trace)
        self.assertEqual((actual, message), (times[-len(actual) :], ""))
        self.assertLess(actual[0], 2**32)

    def test_restart_is_not_a_wrap(self):
        first = [10**7 * index for index in range(1, 600)]
        second = [10**7 * index for index in range(1, 40)]
        times, message = self.read_times(self.record_times("uint32_t", [first, second]))
        self.assertEqual(times, first + second)
        self.assertRegex(message, r"\A.*restart.*\n\Z")
