"""Differential tests against an independent encoder and against Babeltrace."""

import random

from random_schema import generate_random_trace
from support import ROOT, TraceTestCase, run_program

CYCLE_FLAGS = ["--clock-cycles", "--no-delta"]


class Peers(TraceTestCase):
    def test_decodes_random_schemas_to_encoded_values(self):
        rng = random.Random(1)
        for _ in range(200):
            metadata, stream, lines = generate_random_trace(rng)
            result = run_program(self.write_trace(metadata, s=stream), *CYCLE_FLAGS)
            self.assertEqual((result.stderr, result.stdout.splitlines()), ("", lines), metadata)

    def test_random_schema_output_matches_babeltrace(self):
        rng, compared_count = random.Random(2), 0
        for _ in range(40):
            metadata, stream, _ = generate_random_trace(rng)
            trace = self.write_trace(metadata, s=stream)
            reference = run_program(trace, *CYCLE_FLAGS, program="babeltrace2")
            # Babeltrace rejects some valid nestings of sequences and variants.
            if not reference.returncode:
                self.assertEqual(
                    run_program(trace, *CYCLE_FLAGS).stdout, reference.stdout, metadata
                )
                compared_count += 1
        self.assertGreater(compared_count, 20)

    def test_text_matches_babeltrace_for_each_flag(self):
        flags = [
            "",
            "--no-delta",
            "--clock-cycles",
            "--clock-date --clock-gmt",
            "--clock-seconds",
            "-i ctf -o text",
            "--clock-offset=-5 --clock-offset-ns=7",
            "-n all -f all",
            "-n none",
            "-n scope,header --no-delta",
            "-n payload -f trace",
            "-f loglevel,trace:hostname",
            "-b 10:00:00.000455020",
            "--stream-intersection",
            "--timerange 1798884000.000500000,1798884000.002930115",
            "--clock-force-correlate",
            "-o ctf-metadata",
            "-o dummy",
        ]
        for item in flags:
            arguments = [ROOT / "examples/trace", *item.split()]
            reference = run_program(*arguments, program="babeltrace2")
            self.assertEqual(reference.returncode, 0, reference.stderr)
            self.assertEqual(run_program(*arguments).stdout, reference.stdout, item)
