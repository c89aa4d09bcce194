"""`inspect` classifies corruption, trailing padding and non-stream files as the reader does."""

from support import (
    UNPACKETIZED,
    TraceTestCase,
    encode_packets,
    encode_unpacketized_stream,
    run_program,
)


class InspectDamage(TraceTestCase):
    def run_inspect(self, *arguments, status=0):
        result = run_program("inspect", *arguments)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def test_reports_skipped_trace(self):
        self.write_trace(name="a", stream=encode_packets(1))
        self.write_trace("garbage", "b", stream=encode_packets(1))
        self.assertIn("/b: skipped this trace", self.run_inspect(self.directory, status=3))

    def test_skips_text_file(self):
        trace = self.write_trace(stream=encode_packets(1), README=b"Recorded on Monday.\n" * 9)
        self.assertRegex(self.run_inspect(trace), "README: .*skipped")
        self.assertIn("event 0 at byte 56", self.run_inspect(trace, "--record=0"))
        self.assertIn("text instead of trace data", self.run_inspect(trace / "README", status=3))

    def test_reports_trailing_padding_after_packets(self):
        stream = self.write_trace(stream=[*encode_packets(2), bytes(1000)]) / "stream"
        self.assertIn("1,000 bytes of fill", self.run_inspect(stream, "--at=900"))
        self.assertIn("past its 1,512 bytes", self.run_inspect(stream, "--at=1512", status=1))

    def test_reports_trailing_padding_after_unpacketized_events(self):
        stream = (
            self.write_trace(
                UNPACKETIZED, stream=[encode_unpacketized_stream(range(1, 20)), b"\xff" * 300]
            )
            / "stream"
        )
        self.assertIn(
            "300 bytes of fill, which is not an event\n1 packet, 19", self.run_inspect(stream)
        )
        self.assertIn("300 bytes of fill", self.run_inspect(stream, "--at=400"))

    def test_reports_trailing_padding_that_decodes_as_events(self):
        metadata = UNPACKETIZED.replace("id = 1;", "id = 0;")
        trace = self.write_trace(metadata, stream=[encode_unpacketized_stream([1]), bytes(900)])
        self.assertIn("fill decodes as the last 100 events", self.run_inspect(trace))

    def test_shows_declared_size_of_truncated_packet(self):
        output = self.run_inspect(self.write_trace(stream=encode_packets(1)[0][:88]), status=3)
        self.assertIn("704 bits of content (1552 declared)", output)
        self.assertIn("runs past the end of the file", output)
