"""For the same program, ctfkit's and barectf's tracers must write the same events and bytes."""

import re
import unittest

import tracer_support as tracer
from support import CTFKIT, ROOT, TraceTestCase
from tracer_random import RandomTracer
from tracer_support import SEED_COUNT

CASES = ROOT.parent / "shared" / "barectf-cases"


@tracer.requires_programs("barectf")
class Barectf(TraceTestCase):
    def record_trace(self, sample, name, generator, **options):
        directory = self.directory / name
        trace = tracer.generate_tracer(directory, sample.configuration, generator=generator)
        # barectf does not clear padding, whereas ctfkit's tracer must.
        text = tracer.format_program(
            *sample.program_arguments, fill=0xEE if generator == CTFKIT else 0
        )
        return trace, tracer.record_stream(directory, text, **options)

    def assert_same_traces(self, sample, actual, reference):
        events = tracer.run_command(CTFKIT, actual[0])
        self.assertEqual(events.count("\n"), sample.event_count)
        self.assertEqual(events, tracer.run_command(CTFKIT, reference[0]))
        self.assertEqual(actual[1], reference[1])

    def test_random_configurations_write_identical_streams(self):
        for seed in range(SEED_COUNT):
            with self.subTest(seed=seed):
                sample = RandomTracer(seed)
                flags = (
                    ["-std=c99", *tracer.WARNING_FLAGS, "-O2"] if seed % 2 else tracer.CHECKED_FLAGS
                )
                actual = self.record_trace(sample, "ours", CTFKIT, flags=flags)
                self.assert_same_traces(
                    sample, actual, self.record_trace(sample, "theirs", "barectf")
                )

    @tracer.release_only
    @tracer.requires_programs("powerpc-linux-gnu-gcc", "qemu-ppc")
    def test_big_endian_streams_are_identical_on_either_architecture(self):
        target = {
            "compiler": "powerpc-linux-gnu-gcc",
            "emulator": ["qemu-ppc"],
            "flags": ["-static"],
        }
        for seed in range(SEED_COUNT // 3):
            with self.subTest(seed=seed):
                sample = RandomTracer(1000 + seed, "be")
                reference = self.record_trace(sample, "theirs", "barectf", **target)
                self.assert_same_traces(
                    sample, self.record_trace(sample, "ours", CTFKIT, **target), reference
                )
                self.assert_same_traces(
                    sample, self.record_trace(sample, "host", CTFKIT), reference
                )

    def test_standard_includes_and_header_options_match_barectf(self):
        numbers = [f"{kind}{size}" for kind in ("uint", "sint", "int") for size in (8, 16, 32, 64)]
        names = [
            p + n
            for p in ("", "byte-packed-", "bit-packed-")
            for n in [*numbers, "float", "double"]
        ]
        names += ["byte", "word", "dword", "qword", "str", "string"]
        levels = "ALERT CRIT ERR WARNING NOTICE INFO DEBUG".split()
        levels += [
            f"DEBUG_{entry}" for entry in "SYSTEM PROGRAM PROCESS MODULE UNIT FUNCTION LINE".split()
        ]
        events = {level: {"log-level": level} for level in levels}
        events["all"] = tracer.make_structure(**{f"m{i}": name for i, name in enumerate(names)})
        includes = ["stdint.yaml", "stdreal.yaml", "stdmisc.yaml", "lttng-ust-log-levels.yaml"]
        header = dict.fromkeys(
            ["identifier-prefix-definition", "default-data-stream-type-name-definition"], True
        )
        text = tracer.format_configuration(
            events, trace={"$include": includes}, options={"header": header}
        )

        def describe_output(generator):
            trace = tracer.generate_tracer(self.directory, text, generator=generator)
            metadata = tracer.run_command(CTFKIT, trace, "-o", "ctf-metadata", "--ctf-version", "2")
            macros = tracer.run_command(
                "gcc", "-dM", "-E", self.directory / "barectf.h"
            ).splitlines()
            return (
                [part for part in metadata.split("\x1e") if '"event-record-class"' in part],
                {line for line in macros if re.match(r"#define (_BARECTF_\w\w|barectf_)", line)},
            )

        actual = describe_output(CTFKIT)
        self.assertEqual(len(actual[0]), len(events))
        self.assertEqual(actual, describe_output("barectf"))

    @tracer.release_only
    @unittest.skipUnless(CASES.is_dir(), "barectf's cases are not beside the checkout")
    def test_passes_barectf_tracing_cases(self):
        report = tracer.run_command(
            "/usr/bin/python3", "-B", ROOT / "tests/system/tracer_cases.py", CASES
        )
        self.assertRegex(report, r"^(\d+) of \1 cases pass")
