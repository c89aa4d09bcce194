"""The build's checks of the compiler and CMake, and its registration of the tests."""

import json
import shutil

from support import BUILD, ENVIRONMENT, ROOT, TraceTestCase, run_program

REQUIREMENT = "ctfkit needs GCC 16 or Clang 22 (set CC to choose) and CMake 4.4, but"


class Quickstart(TraceTestCase):
    def setUp(self):
        """The directory is the whole PATH, so the script cannot install or build anything."""
        super().setUp()
        for name in "dirname", "sed", "sort":
            (self.directory / name).symlink_to(shutil.which(name))

    def write_program(self, name, script):
        (self.directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.directory / name).chmod(0o755)

    def write_toolchain(self, gcc_major, cmake_version):
        self.write_program(
            "cc",
            f'[ "$1" != -dumpversion ] || {{ echo {gcc_major}; exit; }}\n'
            f"PATH='{ENVIRONMENT['PATH']}' exec cc -undef -D__GNUC__={gcc_major} \"$@\"",
        )
        self.write_program("cmake", f"echo cmake version {cmake_version}")

    def assert_rejected(self, reason):
        result = run_program(program=ROOT / "scripts/quickstart", env={"PATH": str(self.directory)})
        self.assertEqual((result.returncode, result.stderr), (1, f"{REQUIREMENT} {reason}.\n"))

    def test_reports_missing_tools_in_one_line(self):
        self.assert_rejected("cc is missing and cmake is missing")

    def test_reports_old_compiler(self):
        self.write_toolchain(15, "4.10.0")
        self.assert_rejected("cc is version 15")

    def test_reports_old_cmake(self):
        self.write_toolchain(16, "4.3.9")
        self.assert_rejected("cmake is version 4.3.9")


class Registration(TraceTestCase):
    def test_every_test_has_timeout(self):
        # ctest writes its log in the test directory, so this keeps it out of the running build's.
        (self.directory / "CTestTestfile.cmake").write_text(f'subdirs("{BUILD.resolve()}")')
        listing = run_program("--test-dir", self.directory, "--show-only=json-v1", program="ctest")
        tests = json.loads(listing.stdout)["tests"]
        self.assertIn("corpus", [test["name"] for test in tests])
        for test in tests:
            self.assertIn("TIMEOUT", [entry["name"] for entry in test["properties"]], test["name"])

    def test_missing_corpus_is_reported_as_skipped(self):
        settings = ["-DCTFKIT_TESTS=ON", f"-DCTFKIT_CORPUS={self.directory}/missing"]
        result = run_program("-S", ROOT, "-B", self.directory, *settings, program="cmake")
        self.assertEqual(result.returncode, 0, result.stderr)
        result = run_program("--test-dir", self.directory, "-R", "^corpus", program="ctest")
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, r"corpus \(Skipped\)\n.*corpus_round_trip \(Skipped\)")
