"""Upper bounds on the instructions per event of the hot paths. Callgrind's counts do not depend
on machine load. Each bound is about 10% above the count with GCC 16."""

import platform
import re
import unittest

from support import BUILD, CTFKIT, SANITIZED, TraceTestCase, run_program

# isort: split
# From bench/, which `support` adds to the module search path.
from workloads import WorkloadCache

EVENT_COUNT = 40_000
IS_RELEASE = "CMAKE_BUILD_TYPE:STRING=Release\n" in (BUILD / "CMakeCache.txt").read_text()


@unittest.skipIf(SANITIZED or not IS_RELEASE, "the ceilings are for a release build")
@unittest.skipIf(platform.machine() != "x86_64", "the ceilings are for x86-64")
class Instructions(TraceTestCase):
    def count_instructions(self, *command):
        output = f"--callgrind-out-file={self.directory}/counts"
        result = run_program(
            "--tool=callgrind", output, *command, program="valgrind", cwd=self.directory
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return int(re.search(r"Collected : (\d+)", result.stderr)[1])

    def assert_instructions_per_event(self, max_count, get_workload, *command):
        """Subtracts the counts for two trace lengths, which excludes start-up."""
        workloads = WorkloadCache(BUILD, self.directory)
        short, long = (
            self.count_instructions(*command, get_workload(workloads, n * EVENT_COUNT))
            for n in (1, 2)
        )
        self.assertLessEqual((long - short) / EVENT_COUNT, max_count)

    def test_check_is_within_instruction_budget(self):
        self.assert_instructions_per_event(
            165, WorkloadCache.get_kernel_trace, CTFKIT, "check", "-j1"
        )

    def test_check_of_bit_fields_is_within_instruction_budget(self):
        self.assert_instructions_per_event(
            212, WorkloadCache.get_firmware_trace, CTFKIT, "check", "-j1"
        )

    def test_text_output_is_within_instruction_budget(self):
        self.assert_instructions_per_event(720, WorkloadCache.get_kernel_trace, CTFKIT, "-j1")

    def test_json_lines_output_is_within_instruction_budget(self):
        self.assert_instructions_per_event(
            910, WorkloadCache.get_kernel_trace, CTFKIT, "-j1", "-o", "jsonl"
        )

    def test_filter_is_within_instruction_budget(self):
        self.assert_instructions_per_event(
            197, WorkloadCache.get_kernel_trace, CTFKIT, "-j1", "--where", "ret == 7"
        )

    def test_conversion_is_within_instruction_budget(self):
        self.assert_instructions_per_event(
            530, WorkloadCache.get_kernel_trace, CTFKIT, "-j1", "-o", "ctf", "-w", "converted"
        )

    def test_c_api_field_access_is_within_instruction_budget(self):
        self.assert_instructions_per_event(
            515, WorkloadCache.get_kernel_trace, BUILD / "bench/read_fields", "-j1"
        )
