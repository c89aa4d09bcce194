"""The options that select events, in every output format."""

import json
import signal

from output_support import parse_report_data
from support import (
    CTFKIT,
    PACKETIZED,
    ROOT,
    UNPACKETIZED,
    Process,
    TraceTestCase,
    encode_packets,
    encode_unpacketized_stream,
    parse_event_numbers,
    run_program,
    wait_until,
)
from table_support import BYTE, EVERY_CLASS, FORMULAS, TEXTS, ExportTestCase, format_metadata
from trace_builder import TraceBuilder, encode_lossy_stream

ALL = range(1, 2401)
CLASS_NAMES = ["tick", "note", "list", "pick"]


def write_three_streams(case):
    """Event `n` is at `n` microseconds, in stream `(n - 1) % 3`, of class `CLASS_NAMES[n % 4]`."""
    return case.write_trace(
        **{f"s{i}": encode_packets(100, first=1 + i, step=3, stream=i) for i in range(3)}
    )


class Options(TraceTestCase):
    def test_selects_and_excludes_events_by_name(self):
        trace = write_three_streams(self)
        self.assert_events([trace, "--event", "note"], ALL[::4])
        self.assert_events([trace, "--event=?ick", "--event=list"], [n for n in ALL if n % 4 != 1])
        self.assert_events(
            [trace, "--event=?ick", "--exclude-event=p*", "--exclude-event=x"], ALL[3::4]
        )
        self.assert_events([trace, "--event", "nite"], [], 2, "no event is named `nite`; .* `note`")
        self.assert_events(
            [trace, "--event", "tick", "--where", "size"], [], 2, "no selected event has"
        )

    def test_name_with_glob_characters_matches_literally(self):
        trace = self.write_trace(
            format_metadata([("a[0]", {"n": BYTE}), ("b", {"n": BYTE})]), s=b"\0\0\1\1\0\2"
        )
        self.assert_events([trace, "--event", "a[0]"], [1])

    def test_selects_streams_by_name_or_path(self):
        trace = write_three_streams(self)
        self.assert_events([trace, "--stream", "s1"], ALL[1::3])
        self.assert_events([trace, "--stream", "*/trace/s[01]"], [n for n in ALL if n % 3])
        self.assert_events([trace, "--stream", "s3"], [], 2, "no stream is named `s3`")
        streams = json.loads(run_program("stats", trace, "--json", "--stream", "s2").stdout)[
            "streams"
        ]
        self.assertEqual([stream["path"] for stream in streams], [str(trace / "s2")])

    def test_level_filter_includes_events_without_level(self):
        text = PACKETIZED
        for name, level in {"tick": 3, "note": 6, "list": 13}.items():
            text = text.replace(f"name = {name};", f"name = {name}; loglevel = {level};")
        trace = self.write_trace(text, s=encode_packets(1))
        self.assert_events([trace, "--level", "critical"], [3, 7])
        self.assert_events([trace, "--level", "error"], [3, 4, 7, 8])
        self.assert_events([trace, "--level", "12"], [1, 3, 4, 5, 7, 8])
        self.assert_events([trace, "--level", "debug"], range(1, 9))
        self.assert_events([trace, "--level", "loud"], [], 2, "it takes emergency")

    def test_limit_counts_selected_events(self):
        trace = write_three_streams(self)
        self.assert_events([trace, "--limit", 1500], ALL[:1500])
        self.assert_events(
            [trace, "--limit", 3, "--event", "tick", "-b", "0.001"], [1000, 1004, 1008]
        )
        self.assert_events([trace, "--limit", 0], [])
        self.assert_events([trace, "--limit", -1], [], 2, "whole number")

    def test_reports_losses_regardless_of_filter(self):
        trace = self.write_trace(s=encode_lossy_stream())
        self.assert_events([trace, "--where", "n > 1000"], [], 3, "(?s)7 events.*1 packet.*skipped")

    def test_accepts_absolute_and_relative_time_forms(self):
        trace = ROOT / "examples/trace"
        for begin, end in [
            ("2027-01-02T10:00:00.002Z", "2027-01-02T10:00:00.003Z"),
            ("2027-01-02T11:30:00.002+01:30", "2027-01-02T02:00:00.003-0800"),
            ("20270102T100000.002Z", "10:00:00.003"),
            ("start+2ms", "start+2900us"),
            ("end-0.001", "end-100000ns"),
        ]:
            lines = run_program(
                trace, "--clock-seconds", "-b", begin, "-e", end
            ).stdout.splitlines()
            self.assertEqual([line[12:21] for line in lines], ["002400730", "002930115"], begin)
        for invalid_time in ["2027-02-31", "start5", "end-2days", "10:00 tomorrow"]:
            self.assert_events([trace, "-b", invalid_time], [], 2, "is not a time")
        self.assert_events([trace, "-t", "end,start"], [], 2, "ends .start. before it begins")

    def test_finds_end_time_of_unpacketized_stream(self):
        self.assert_events(
            [self.write_trace(UNPACKETIZED, s=encode_unpacketized_stream(ALL)), "-b", "end-2us"],
            ALL[-3:],
        )

    def test_range_outside_trace_reports_trace_range(self):
        actual_range = (
            r"runs from \[2027-01-02 10:00:00.000120400\] to \[2027-01-02 10:00:00.003150480\]"
        )
        for bound in ["--begin=2030-01-01", "--end=5", "--begin=start+1h"]:
            self.assert_events([ROOT / "examples/trace", bound], [], 0, actual_range)

    def test_shift_aligns_firmware_and_linux_traces(self):
        host = TraceBuilder({"irq": "n"})
        for number in (100, 200):
            host.add_event(10 * number + 500, "irq", number)
        linux, firmware = (
            host.write_trace(self),
            self.write_trace(UNPACKETIZED, "firmware", s=encode_unpacketized_stream([1, 2, 3])),
        )
        for shift in ["=1790000000", "/=2026-09-21T14:13:20Z"]:
            self.assert_events(
                [linux, firmware, "--shift", f"{firmware}{shift}"], [1, 100, 2, 200, 3]
            )
        self.assert_events(
            [linux, firmware, "--shift", f"{linux}=-1790000000.000001"], [100, 1, 200, 2, 3]
        )
        self.assert_events([linux, "--shift", f"{firmware}=1"], [], 2, "an input as it was typed")

        inputs, copy = [linux, firmware, "--shift", f"{firmware}=1790000000"], self.directory / "c"
        self.assertEqual(run_program(*inputs, "-o", "ctf", "-w", copy).returncode, 0)
        self.assert_events([copy], [1, 100, 2, 200, 3])


class Formats(ExportTestCase):
    def test_every_format_selects_same_events(self):
        trace = write_three_streams(self)
        for number, (options, selected) in enumerate(
            [
                (["--event=note"], ALL[::4]),
                (["--exclude-event=note", "--stream=s0"], [n for n in ALL[::3] if n % 4 != 1]),
                (["--where", 'text ~ "*3" || n > 2390'], sorted({*ALL[16::28], *ALL[2390:]})),
                (["--where=v[1] == 400", "--limit=50", "-b", "start+1ms"], ALL[1001::4][:50]),
                (["--limit=2001"], ALL[:2001]),
                (["-t", "end-9us,end-5us"], ALL[-10:-5]),
                (["--where=n == 0"], []),
            ]
        ):
            with self.subTest(options):
                self.assert_formats_select(
                    trace, options, list(selected), self.directory / str(number)
                )

    def assert_formats_select(self, trace, options, selected, copy):
        self.assert_events([trace, *options], selected)
        self.assertEqual(
            [line["fields"]["n"] for line in self.read_json_lines(trace, *options)], selected
        )
        for tables in (
            self.read_csv_tables(trace, *options),
            self.read_sqlite_tables(trace, *options),
        ):
            self.assertEqual(sorted(int(row["n"]) for t in tables.values() for row in t), selected)
        records = json.loads(self.export_trace(trace, "trace-event", *options).stdout)[
            "traceEvents"
        ]
        self.assertEqual([item["args"]["n"] for item in records if item["ph"] == "i"], selected)

        counts = {name: sum(n % 4 == i for n in selected) for i, name in enumerate(CLASS_NAMES)}
        stats = json.loads(run_program("stats", "--json", trace, *options).stdout)
        for summary in (
            stats,
            parse_report_data(self.export_trace(trace, "html", *options).stdout),
        ):
            classes = {item["name"]: item["events"] for item in summary["classes"]}
            self.assertEqual(dict.fromkeys(CLASS_NAMES, 0) | classes, counts)
        self.assertEqual(stats["end"], 1000 * selected[-1] if selected else None)

        self.export_trace(trace, "ctf", "-w", copy, *options)
        self.assertEqual(
            self.assert_events([copy], selected).stdout, run_program(trace, *options).stdout
        )
        self.assertEqual(run_program("check", copy).returncode, 0)
        reference = run_program(copy, program="babeltrace2")
        self.assertEqual((parse_event_numbers(reference.stdout), reference.stderr), (selected, ""))

    def test_single_selected_class_gives_single_csv_table(self):
        trace = self.write_trace(s=encode_packets(1))
        for options in (["--event", "note"], ["--where", 'text ~ "*"']):
            table = self.export_trace(trace, "csv", *options).stdout
            self.assertEqual(table, "timestamp,stream,n,text\n1000,s,1,text 1\n5000,s,5,text 5\n")

    def test_json_lines_round_trip_through_import(self):
        field_classes = {name: entry[0] for name, entry in EVERY_CLASS.items()}
        data = [b"\0\0", *(entry[1] for entry in EVERY_CLASS.values())]
        every_class = self.write_trace(format_metadata([("e", field_classes)]), "every", s=data)
        for i, trace in enumerate(
            [every_class, self.write_string_trace(FORMULAS + TEXTS), ROOT / "examples/trace"]
        ):
            lines, copy = self.export_trace(trace, "jsonl").stdout, self.directory / str(i)
            result = run_program(
                "import", "--metadata", trace / "metadata", "-w", copy, input=lines
            )
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(self.export_trace(copy, "jsonl").stdout, lines)

    def test_sigterm_removes_unfinished_export(self):
        trace = self.write_trace(UNPACKETIZED, s=encode_unpacketized_stream([1]) * 4_000_000)
        with Process([CTFKIT, trace, "-o", "sqlite", "-w", self.directory / "d"]) as process:
            wait_until(
                lambda: (
                    process.poll() is not None
                    or any(path.stat().st_size for path in self.directory.glob(".ctfkit-*"))
                )
            )
            process.terminate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assertEqual(list(self.directory.iterdir()), [trace])
