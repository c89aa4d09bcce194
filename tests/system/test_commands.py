"""The command line and the example program."""

import json
import os
import pty
import subprocess
import tempfile
from pathlib import Path

from support import (
    BUILD,
    CTFKIT,
    ENVIRONMENT,
    PACKETIZED,
    ROOT,
    TIMEOUT_SECONDS,
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    patch_bytes,
    run_program,
)


def run_on_terminal(*arguments):
    parent, child = pty.openpty()
    environment = {**ENVIRONMENT, "TERM": "xterm"}
    subprocess.run(
        [CTFKIT, *arguments],
        stdout=child,
        stderr=child,
        env=environment,
        check=False,
        timeout=TIMEOUT_SECONDS,
    )
    output = os.read(parent, 1 << 16)
    os.close(child)
    os.close(parent)
    return output


class Help(TraceTestCase):
    def test_help_command_equals_help_flag(self):
        for command in [], ["convert"], ["check"], ["generate"]:
            result = run_program("help", *command)
            self.assertEqual(
                (result.returncode, result.stdout), (0, run_program(*command, "-h").stdout)
            )
        self.assert_events(["help", "chek"], [], 2, "there is no command `chek`")

    def test_reads_trace_directory_named_help(self):
        self.write_trace(name="help", s=encode_packet([1]))
        for arguments in ["./help"], ["convert", "help"]:
            self.assert_events(arguments, [1], cwd=self.directory)
        self.assert_events(["help", "-o", "jsonl"], [], 2, r"write \./help", cwd=self.directory)

    def test_rejects_value_for_boolean_option(self):
        for option in "--help", "--no-delta", "--debug-info":
            self.assert_events([f"{option}=1"], [], 2, f"{option} takes no value")


class Convert(TraceTestCase):
    def test_usage_errors_exit_with_status_2(self):
        trace = self.write_trace()
        invalid_arguments = [
            [],
            [trace, "--nope"],
            [trace, "-o", "xml"],
            [trace, "-b", "soon"],
            [trace, "-j", "0"],
            [trace, "-b"],
            [trace, "-w", ""],
            [trace, "-b", "2", "-e", "1"],
            [trace, "-b", "2023-02-31 10:00"],
            ["check", trace, "-w", "x"],
        ]
        for arguments in invalid_arguments:
            self.assert_events(arguments, [], 2, r"\Actfkit: [^\n]+\n\Z")

    def test_writes_output_file_but_rejects_input_path(self):
        trace, output = self.write_trace(s=encode_packets(1)), self.directory / "out"
        self.assert_events([trace, "-w", output], [])
        self.assertEqual(output.read_text(), run_program(trace).stdout)
        for name in "s", "metadata":
            self.assert_events([trace, "-w", trace / name], [], 1, "part of the input")
        self.assert_events(trace, range(1, 9))

    def test_replaces_file_under_dev_but_appends_to_open_descriptor(self):
        trace = self.write_trace(s=encode_packets(1))
        output = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")), "out")
        output.write_text("old")
        self.assert_events([trace, "-w", output], [])
        self.assertEqual(output.read_text(), run_program(trace).stdout)
        with output.open("a") as file:
            for name in "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
                run_program(trace, "-w", name, stdout=file)
        self.assertEqual(output.read_text(), 4 * run_program(trace).stdout)

    def test_saves_unparsable_metadata_but_rejects_input_path(self):
        trace = self.write_trace("trace {", s=encode_packets(1))
        command = [trace, "-o", "ctf-metadata", "-w"]
        self.assert_events([*command, self.directory / "out"], [])
        self.assert_events([*command, trace / "s"], [], 1, "part of the input")
        self.assertEqual([(trace / "s").read_bytes()], encode_packets(1))

    def test_translates_metadata_of_encrypted_trace(self):
        encrypted, key_flags = self.directory / "secret", ["--key-file", self.directory / "key"]
        key_flags[1].write_bytes(bytes(range(32)))
        run_program(
            self.write_trace(s=encode_packets(1)),
            "-o",
            "ctf",
            "--single-trace",
            "-w",
            encrypted,
            *key_flags,
        )
        result = self.assert_events(
            [encrypted, "-o", "ctf-metadata", "--ctf-version", "2", *key_flags], []
        )
        self.assertIn('"encryption_scheme"', result.stdout)

    def test_last_value_of_repeated_option_wins(self):
        self.assert_events(
            [self.write_trace(s=encode_packets(1)), "--limit", "1", "--limit", "2"], [1, 2]
        )

    def test_prints_metadata(self):
        self.assertEqual(
            run_program(self.write_trace(), "-o", "ctf-metadata").stdout, PACKETIZED + "\n"
        )

    def test_dummy_output_reports_corruption_and_prints_no_events(self):
        self.assert_events(
            [self.write_trace(s=encode_packets(1)[0][:100]), "-o", "dummy"], [], 3, "the file ends"
        )

    def test_uses_color_only_on_terminal(self):
        trace = self.write_trace(s=encode_packet([4]))
        self.assertIn(b"\x1b[36mn\x1b[0m = \x1b[1m4\x1b[0m", run_on_terminal(trace))
        self.assertNotIn("\x1b", run_program(trace).stdout)

    def test_escapes_control_bytes_on_terminal(self):
        metadata = (
            UNPACKETIZED.replace("= note", '= "no\\x1bte"')
            + 'env { hostname = "a\\x07\\u009b"; }; /* \x1b[2J */'
        )
        stream = encode_event(1, unpacketized=True)[:9] + b"\x1b[2J \x9b \xc2\x9b \xc3\xa9\0"
        trace = self.write_trace(metadata, **{"s\x1b": stream + b"\x02"})
        for arguments in [], ["-o", "ctf-metadata"], ["check"], ["inspect", "--packet=0"]:
            output = run_on_terminal(*arguments, trace, *([] if arguments else ["--color=never"]))
            self.assertNotRegex(output.decode(), "[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]")
            self.assertIn(b"\\e", output)

    def test_aggregates_repeated_diagnostics(self):
        stream = [
            patch_bytes(item, 0, b"\0") if i % 2 else item
            for i, item in enumerate(encode_packets(1001))
        ]
        lines = run_program(self.write_trace(s=stream)).stderr.splitlines()
        self.assertEqual(
            lines[1:],
            [
                "ctfkit: the same in 499 more places",
                "ctfkit: in all, 128,000 bytes were skipped in 500 places",
            ],
        )


class Check(TraceTestCase):
    def test_prints_summary_for_valid_trace(self):
        result = run_program(
            "check",
            self.write_trace(
                PACKETIZED.replace("\n", "\r\n"),
                s=[encode_packet([1, 2], 0), encode_packet([9], 3, discarded=4)],
            ),
        )
        self.assertEqual(result.returncode, 0)
        self.assertIn(
            "3 events in 2 packets, 1 stream, 1 trace\n0 bytes skipped; the tracer dropped 4 events and 2 packets\n",
            result.stdout,
        )

    def test_reports_violations_that_reader_tolerates(self):
        for metadata, tail in (PACKETIZED[13:], b""), (PACKETIZED, bytes(99)):
            result = run_program("check", self.write_trace(metadata, s=encode_packet([1]) + tail))
            self.assertEqual(result.returncode, 3)
            self.assertIn("violation: ", result.stdout)

    def test_json_report_has_findings_summary_and_error(self):
        trace = self.write_trace(
            name='a"\\b', s=patch_bytes(b"".join(encode_packets(3)), 256, b"\0")
        )
        report = json.loads(run_program("check", "--json", trace).stdout)
        (finding,) = report["findings"]
        self.assertEqual(
            (finding["severity"], finding["path"], finding["offset"]), ("damage", f"{trace}/s", 256)
        )
        self.assertEqual(
            (report["summary"]["events"], report["summary"]["skipped_bytes"]), (16, 256)
        )
        self.assertIn(
            "is empty",
            json.loads(run_program("check", "--json", self.write_trace("")).stdout)["error"],
        )

    def test_notes_timestamp_delta_close_to_wrap_period(self):
        result = run_program(
            "check", self.write_trace(UNPACKETIZED, s=encode_unpacketized_stream([1, 5, 4, 6]))
        )
        self.assertRegex(result.stdout, "byte 32: note: time steps back .*nearly a whole wrap")


class Inspect(TraceTestCase):
    def test_lists_packets(self):
        output = run_program("inspect", self.write_trace(s=encode_packets(2))).stdout
        self.assertIn(
            "packet 1 at byte 256: 256 bytes, 1552 bits of content, stream 0, sequence 1, begin 9000",
            output,
        )

    def test_finds_event_by_byte_offset_or_index(self):
        trace = self.write_trace(a=encode_packets(2), b=encode_packets(1, stream=1))
        for selector in "--at=320", "--record=8":
            output = run_program("inspect", trace / "a", selector).stdout
            self.assertIn("event 8 at byte 312: note", output)
            self.assertRegex(output, r"321\.0 +32 +09 00 00 00 +event-record-payload\.n = 9\n")
        self.assertIn("name one", run_program("inspect", trace, "--at=0").stderr)

    def test_shows_padding_and_failing_field(self):
        metadata = (
            UNPACKETIZED
            + "event { id = 9; name = odd; fields := struct { integer { size = 3; } a; uint16_t b[2]; }; };"
        )
        result = run_program(
            "inspect", self.write_trace(metadata, s=b"\x09\0\0\0\0\x05\x01\x00\x02"), "--packet=0"
        )
        self.assertEqual(result.returncode, 3)
        self.assertRegex(
            result.stdout,
            r"5\.3 +5 +05 +\(padding\)\n.*b\[0\] = 1\n +8\.0 .*b\[1\] = <decoding fails here>",
        )

    def test_shows_invalid_packet_header(self):
        output = run_program(
            "inspect", self.write_trace(s=patch_bytes(encode_packet([1]), 0, b"\xaa")), "--at=0"
        ).stdout
        self.assertRegex(
            output, "(?s)the magic number is 0xc1fc1faa.*aa 1f fc c1 +packet-header.magic"
        )


class Library(TraceTestCase):
    def test_example_program_sums_field(self):
        result = run_program(ROOT / "examples/trace", "response", "bytes", program=BUILD / "sum")
        self.assertEqual(result.stdout, "5950\n")
        result = run_program(ROOT / "examples/trace", "response", "byte", program=BUILD / "sum")
        self.assertIn("did you mean `bytes`?", result.stderr)
