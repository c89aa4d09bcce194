"""A terminating signal removes unfinished output."""

import os
import signal
import struct
import subprocess
import time

from output_support import OutputTestCase
from support import CTFKIT, TYPES, Process, encode_packet, encode_packets


class Signals(OutputTestCase):
    def assert_signal_removes_output(self, process, signal_number):
        process.send_signal(signal_number)
        self.assertEqual(process.wait(30), -signal_number)
        remaining = [
            path
            for path in self.output_directory.rglob("*")
            if path.is_file() or path.name[0] == "."
        ]
        self.assertEqual(remaining, [])

    def test_signal_removes_unfinished_conversion_or_export(self):
        trace = self.write_trace(s=encode_packet([1], discarded=1))
        for flags in ["ctf"], ["ctf", "--single-trace"], ["csv"], ["jsonl"], ["sqlite"]:
            for signal_number in signal.SIGINT, signal.SIGTERM:
                with self.subTest(flags=flags, signal=signal_number):
                    process = self.start_blocked_process(trace, "-o", *flags, "-w", "".join(flags))
                    self.assert_signal_removes_output(process, signal_number)

    def test_commits_all_output_files_despite_signal(self):
        count = 1000
        classes = "".join(
            f"event {{ id = {i}; name = e{i}; fields := struct {{ uint8_t n; }}; }};"
            for i in range(count)
        )
        metadata = f"""{TYPES} trace {{ major = 1; minor = 8; byte_order = le; }};
            stream {{ event.header := struct {{ uint16_t id; }}; }}; {classes}"""
        trace = self.write_trace(
            metadata, **{f"s{i}": struct.pack("<HB", i, 7) for i in range(count)}
        )
        for flags, file_count in (["csv"], count), (["ctf", "--single-trace"], count + 1):
            out = self.output_directory / flags[0]
            out.mkdir()
            command = [CTFKIT, trace, "-o", *flags, "-w", out]
            with Process(command, stdout=subprocess.DEVNULL) as process:
                # No pause between polls: the signal must arrive while the files are being moved.
                while process.poll() is None and not any(out.glob("[!.]*")):
                    pass
                process.terminate()
            self.assertEqual(len(os.listdir(out)), file_count)

    def test_signal_removes_output_of_blocked_import(self):
        process = self.start_blocked_process(
            "import", "--metadata", self.write_trace() / "metadata", "-w", "new"
        )
        self.assert_signal_removes_output(process, signal.SIGTERM)

    def test_second_signal_aborts_live_input(self):
        trace = self.write_trace(s=encode_packet([1], discarded=1))
        process = self.start_blocked_process("--follow", trace, "-o", "html", "-w", "page")
        process.terminate()
        time.sleep(1)  # The pause is the input: closer signals would count as one.
        self.assert_signal_removes_output(process, signal.SIGTERM)

    def test_live_input_coalesces_immediately_repeated_signal(self):
        process = self.start_blocked_process(
            "--follow", self.write_trace(s=encode_packets(1)), "-o", "html", "-w", "page"
        )
        process.terminate()
        time.sleep(0.0001)  # The pause is the input: the kernel would merge pending signals.
        process.terminate()
        self.assertEqual((process.wait(30), os.listdir(self.output_directory)), (0, ["page"]))
