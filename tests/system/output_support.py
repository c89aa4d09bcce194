"""Runs ctfkit with each output format, and examines the resulting files."""

import json
import os
import re
import signal
import stat
import subprocess

from live_support import LiveTestCase
from support import CTFKIT, Process, run_program, wait_until

FILE_OUTPUTS = {
    "text": ["-o", "text"],
    "jsonl": ["-o", "jsonl"],
    "table.csv": ["-o", "csv", "--event", "tick"],
    "sqlite": ["-o", "sqlite"],
    "html": ["-o", "html"],
    "trace-event": ["-o", "trace-event"],
    "metadata.tsdl": ["-o", "ctf-metadata"],
    "metadata.json": ["-o", "ctf-metadata", "--ctf-version", "2"],
}
DIRECTORY_OUTPUTS = {
    "tables": ["-o", "csv"],
    "traces": ["-o", "ctf"],
    "single": ["-o", "ctf", "--single-trace"],
}
OUTPUTS = FILE_OUTPUTS | DIRECTORY_OUTPUTS


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def get_modes(path):
    """Returns the set of modes at or below `path`, without the execute bits."""
    return {get_mode(entry) & 0o666 for entry in [path, *path.rglob("*")]}


def find_staging_directories(directory):
    return list(directory.rglob(".ctfkit-*"))


def parse_report_data(html):
    return json.loads(re.search(r'"application/json">(.*?)</script>', html, re.DOTALL)[1])


class OutputTestCase(LiveTestCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        self.output_directory = self.directory / "out"
        self.output_directory.mkdir()

    def write_output(self, name, *arguments, **options):
        result = run_program(*arguments, "-w", self.output_directory / name, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.output_directory / name

    def assert_input_not_replaced(self, path, *arguments):
        content = path.read_bytes()
        result = run_program(*arguments, "-w", path)
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertIn("this is part of the input", result.stderr)
        self.assertEqual(
            (path.read_bytes(), find_staging_directories(self.directory)), (content, [])
        )

    def start_blocked_process(self, *arguments):
        """Returns a process that has staged its output, and that blocks at its first warning."""
        read_end, write_end = os.pipe()
        self.addCleanup(os.close, read_end)
        self.addCleanup(os.close, write_end)
        os.set_blocking(write_end, False)
        os.write(write_end, bytes(1 << 20))
        os.set_blocking(write_end, True)
        old_count = len(find_staging_directories(self.output_directory))
        process = self.enterContext(
            Process(
                [CTFKIT, *arguments],
                stdin=subprocess.PIPE,
                stderr=write_end,
                cwd=self.output_directory,
                # A shell that starts the tests in the background has SIGINT ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        self.addCleanup(process.kill)
        wait_until(lambda: len(list(self.output_directory.rglob(".ctfkit-*/[ot]*"))) > old_count)
        return process
