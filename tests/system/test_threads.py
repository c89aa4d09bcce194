"""The threaded paths give the same bytes for any number of jobs."""

import random
import shutil

from support import (
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    parse_event_numbers,
    patch_bytes,
    run_program,
)


def encode_corrupt_stream(seed, size, text_size=0):
    """Has irregular timestamps and frequent corruption, so recovery depends on read window boundaries."""
    rng, stream, time = random.Random(seed), bytearray(), 0
    while len(stream) < size:
        time += rng.choice([1, 50, 300]) if rng.randrange(30) else 100_000
        stream += (
            encode_event(len(stream), time, unpacketized=True, class_id=2)[:-1]
            + b"x" * text_size
            + b"\0"
        )
        if not rng.randrange(60):
            stream += rng.randbytes(rng.randrange(1, 30))
    return bytes(stream)


class Threads(TraceTestCase):
    def run_and_collect(self, *arguments):
        """Returns the status, standard error, standard output, and the files written to `out`."""
        result = run_program(*arguments, cwd=self.directory)
        out = self.directory / "out"
        files = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
        shutil.rmtree(out, ignore_errors=True)
        return result.returncode, result.stderr, result.stdout, files

    def assert_independent_of_jobs(self, status, *arguments):
        single_threaded, *others = (
            self.run_and_collect(*arguments, "--jobs", jobs) for jobs in (1, 2, 7)
        )
        self.assertEqual(single_threaded[0], status, single_threaded[1])
        for other in others:
            self.assertEqual(other[:2], single_threaded[:2])
            self.assertTrue(other == single_threaded)

    def test_output_is_independent_of_job_count(self):
        damaged = patch_bytes(
            b"".join(encode_packets(12_000, 3, 3, stream=2)), 2_000_000, b"\xee" * 300
        )
        trace = self.write_trace(
            a=encode_packets(12_000, 1, 3), b=encode_packets(3000, 2, 3, stream=1), c=damaged
        )
        option_sets = ["-o", "trace-event"], ["-o", "html"], ["--where", 'text ~ "*3" || n < 900']
        for command in [], ["check"], ["-b", "0.1", "-e", "0.2"], *option_sets:
            self.assert_independent_of_jobs(3, *command, trace)

    def test_single_stream_conversion_is_independent_of_job_count(self):
        trace = self.write_trace(s=encode_packets(6000))
        for flags in [], ["-b", "0.01", "-e", "0.04"], ["--limit", 30_000]:
            self.assert_independent_of_jobs(0, trace, *flags, "-o", "ctf", "-w", "out")
        run_program(trace, "-o", "ctf", "-w", self.directory / "out", "--jobs", 7)
        self.assertTrue(
            parse_event_numbers(run_program(self.directory / "out").stdout)
            == list(range(1, 48_001))
        )

    def test_single_stream_repair_is_independent_of_job_count(self):
        trace = self.write_trace(UNPACKETIZED, s=encode_corrupt_stream(1, 1_500_000))
        self.assert_independent_of_jobs(3, trace, "-o", "ctf", "-w", "out")

    def test_repair_is_independent_of_previous_stream(self):
        streams = {
            f"s{i:02}": encode_corrupt_stream(i, 70_000, 0 if i % 3 else 400) for i in range(24)
        }
        trace = self.write_trace(UNPACKETIZED, **streams)
        self.assert_independent_of_jobs(3, trace, "-o", "ctf", "-w", "out")
        self.assert_independent_of_jobs(3, "check", trace)

    def test_merge_of_corrupt_streams_is_independent_of_job_count(self):
        streams = {f"s{i}": encode_corrupt_stream(i, 30_000 + 1000 * i, 40) for i in range(90)}
        self.assert_independent_of_jobs(3, self.write_trace(UNPACKETIZED, **streams), "-o", "dummy")

    def test_conversion_diagnostic_order_is_independent_of_job_count(self):
        streams = {f"s{i}": encode_packet([1], stream=i, discarded=1 + i) for i in range(6)}
        trace = self.write_trace(
            **streams, t=patch_bytes(encode_packet([1], stream=6), 24, bytes(4))
        )
        self.assert_independent_of_jobs(3, trace, "-o", "ctf", "-w", "out")
