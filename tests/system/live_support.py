"""Runs ctfkit on live input, and observes its output while the input is open."""

import fcntl
import os
import resource
import signal
import subprocess
import termios

from support import CTFKIT, ENVIRONMENT, Process, TraceTestCase, parse_event_numbers, wait_until

RANGE_WARNING = r"\A.*stopped reading at the end of the time range.*\n\Z"


class Viewer(Process):
    """A running ctfkit whose standard output and standard error go to files in `directory`."""

    def __init__(self, directory, arguments, **options):
        self.output_paths = [directory / f".{id(self)}.{name}" for name in ("out", "err")]
        with self.output_paths[0].open("w") as out, self.output_paths[1].open("w") as err:
            options = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, **options}
            super().__init__([CTFKIT, *map(str, arguments)], bufsize=0, env=ENVIRONMENT, **options)

    @property
    def output(self):
        return self.output_paths[0].read_text()

    @property
    def error_output(self):
        return self.output_paths[1].read_text()

    def wait_until(self, condition):
        try:
            wait_until(lambda: condition() or self.poll() is not None)
        finally:
            assert condition(), f"status {self.poll()}\n{self.output[-900:]}\n{self.error_output}"

    def wait_for_events(self, numbers):
        self.wait_until(lambda: parse_event_numbers(self.output) == list(numbers))

    def wait_for_polls(self, count=3):
        """Wait until `--follow` has blocked `count` more times, and so has scanned its input."""
        expected = self.count_context_switches() + count
        self.wait_until(lambda: self.count_context_switches() >= expected)

    def write_and_wait(self, data):
        """Write `data` to standard input, and wait until the program has read all of it."""
        self.stdin.write(data)
        while any(fcntl.ioctl(self.stdin, termios.FIONREAD, bytes(4))):
            assert self.poll() is None, self.error_output
            os.sched_yield()

    def wait_for_exit(self, interrupt=False):
        if interrupt:
            self.send_signal(signal.SIGINT)
        elif self.stdin:
            self.stdin.close()
        return self.wait(60)


class LiveTestCase(TraceTestCase):
    def start_viewer(self, *arguments, max_open_files=None, **options):
        def prepare_process():
            # A shell that starts the tests in the background has SIGINT ignored.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if max_open_files:
                resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files, max_open_files))

        options["preexec_fn"] = prepare_process
        viewer = self.enterContext(Viewer(self.directory, arguments, **options))
        self.addCleanup(viewer.kill)
        wait_until(lambda: viewer.poll() is not None or viewer.is_waiting_for_input())
        return viewer

    def assert_viewer_result(self, viewer, numbers, status=0, message="", interrupt=False):
        self.assertEqual(viewer.wait_for_exit(interrupt), status, viewer.error_output)
        self.assertEqual(parse_event_numbers(viewer.output), list(numbers), viewer.error_output)
        self.assertRegex(viewer.error_output, message or r"\A\Z")
