"""A later run removes the staging directories that SIGKILL left, and no other files."""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor

from output_support import OUTPUTS, OutputTestCase, find_staging_directories
from support import PACKETIZED, encode_packet, encode_packets

NAMES = ["jsonl", "sqlite", "tables", "traces", "single"]


class AbandonedOutput(OutputTestCase):
    def setUp(self):
        super().setUp()
        metadata = PACKETIZED + 'env { hostname = "host"; };'
        self.lossy_trace = self.write_trace(
            metadata, "lossy/a/b", s=encode_packet([1], discarded=1)
        ).parents[1]
        self.source = self.write_trace(s=encode_packets(1))

    def abandon_output(self, *arguments):
        process = self.start_blocked_process(*arguments)
        process.kill()
        process.wait()
        (staging,) = find_staging_directories(self.output_directory)
        return staging

    def test_same_command_removes_staging_directory(self):
        for name in NAMES:
            with self.subTest(name):
                self.abandon_output(self.lossy_trace, *OUTPUTS[name], "-w", name)
                self.write_output(name, self.lossy_trace, *OUTPUTS[name])
                self.assertEqual(find_staging_directories(self.output_directory), [])

    def test_any_output_to_same_directory_removes_staging_directory(self):
        for name in "text", "tables", "traces", "single":
            with self.subTest(name):
                self.abandon_output(self.lossy_trace, "-o", "ctf", "-w", ".")
                self.write_output("." if name == "tables" else name, self.source, *OUTPUTS[name])
                self.assertEqual(find_staging_directories(self.output_directory), [])

    def test_import_reuses_directory_that_holds_only_abandoned_staging(self):
        (self.output_directory / "new").mkdir()
        arguments = ["import", "--metadata", self.source / "metadata"]
        self.abandon_output(*arguments, "-w", "new")
        self.assertEqual(os.listdir(self.write_output("new", *arguments, input="")), ["metadata"])

    def test_preserves_staging_directories_of_running_processes(self):
        for name in NAMES:
            self.start_blocked_process(self.lossy_trace, *OUTPUTS[name], "-w", name)
        running = find_staging_directories(self.output_directory)
        for name in NAMES:
            self.write_output(name, self.source, *OUTPUTS[name])
        self.assertEqual(sorted(find_staging_directories(self.output_directory)), sorted(running))

    def test_concurrent_runs_all_succeed(self):
        with ThreadPoolExecutor(8) as pool:
            outputs = list(
                pool.map(lambda number: self.write_output(f"{number}", self.source), range(200))
            )
        self.assertEqual(sorted(self.output_directory.iterdir()), sorted(outputs))

    def test_preserves_similar_names_and_symlink_targets(self):
        staging = self.abandon_output(self.lossy_trace, "-w", "text")
        target = self.write_trace(name="target", lock=b"")
        (staging / "link").symlink_to(target)
        (self.output_directory / ".ctfkit-staging-linked").symlink_to(target)
        (self.output_directory / ".ctfkit-staging-a.file").touch()
        self.write_trace(name="out/.ctfkit-backup", lock=b"")
        self.write_trace(name="out/.ctfkit-staging-nolock")
        self.write_trace(name="out/.ctfkit-staging-filled", lock=b"text")
        expected = {path for path in self.directory.rglob("*") if not path.is_relative_to(staging)}
        expected.add(self.write_output("text", self.source))
        self.assertEqual(set(self.directory.rglob("*")), expected)

    @unittest.skipIf(os.geteuid(), "only root can give files to another user")
    def test_preserves_staging_directory_of_another_user(self):
        staging = self.abandon_output(self.lossy_trace, "-w", "text")
        os.chown(staging, 54321, -1)
        self.write_output("text", self.source)
        self.assertEqual(find_staging_directories(self.output_directory), [staging])
