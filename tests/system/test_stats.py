"""ctfkit stats."""

import json
import os
import pty
from collections import Counter

from support import PACKET_SIZE, TYPES, TraceTestCase, encode_event, encode_packets, run_program
from trace_builder import (
    EPOCH,
    SPECIAL_CHARACTERS,
    TraceBuilder,
    build_kernel_trace,
    encode_lossy_stream,
)


class Stats(TraceTestCase):
    def read_text(self, *arguments, status=0):
        result = run_program("stats", *arguments)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout

    def read_summary(self, *arguments, status=0):
        return json.loads(self.read_text("--json", *arguments, status=status).encode())

    def test_reports_counts_bytes_and_rates(self):
        trace = self.write_trace(a=encode_packets(300, 1, 2, 0), b=encode_packets(300, 2, 2, 1))
        summary = self.read_summary(trace)
        numbers = range(1, 4801)
        self.assertEqual(
            [summary[key] for key in ("events", "bytes", "packets", "begin", "end")],
            [4800, sum(len(encode_event(number)) for number in numbers), 600, 1000, 4_800_000],
        )
        self.assertEqual(
            [(s["path"], s["events"], s["packets"]) for s in summary["streams"]],
            [(str(trace / name), 2400, 300) for name in "ab"],
        )
        classes = {entry.pop("name"): entry for entry in summary["classes"]}
        self.assertEqual(list(classes), ["list", "note", "pick", "tick"])
        self.assertAlmostEqual(classes["note"].pop("rate"), 1200 / 0.004799, places=3)
        self.assertEqual(
            classes["note"],
            {"events": 1200, "bytes": 1200 * len(encode_event(1)), "begin": 1000, "end": 4_797_000},
        )

    def test_prints_text_summary(self):
        trace = build_kernel_trace().write_trace(self)
        self.assertEqual(
            self.read_text(trace).replace(str(trace), "T"),
            """\
Events    8 (172 B) in 2 packets of 2 streams
Begin     2026-09-21 14:13:20.000000000
End       2026-09-21 14:13:20.000010000
Duration  0.000010000 s
Losses    none

Trace T (CTF 1.8)
  clock c: 1,000,000,000 Hz, from the Unix epoch
  hostname = alpha
  tracer_major = 2

       Events   Share       Bytes      Packets  Stream
            4   50.0%        88 B            1  T/cpu0
            4   50.0%        84 B            1  T/cpu1

       Events   Share       Bytes     Events/s  Class
            4   50.0%       100 B      400,000  sched_switch
            2   25.0%        36 B      200,000  sched_process_exit
            1   12.5%        18 B      100,000  syscall_entry_read
            1   12.5%        18 B      100,000  syscall_exit_read
""",
        )

    def test_reports_clocks_and_environment(self):
        (trace,) = self.read_summary(build_kernel_trace().write_trace(self))["traces"]
        self.assertEqual(trace["environment"], {"hostname": "alpha", "tracer_major": 2})
        (clock,) = trace["clocks"]
        self.assertEqual((clock["frequency"], clock["offset_seconds"]), (10**9, EPOCH // 10**9))

    def test_merges_classes_with_same_name(self):
        build_kernel_trace().write_trace(self, "one")
        build_kernel_trace().write_trace(self, "two")
        counts = [entry["events"] for entry in self.read_summary(self.directory)["classes"]]
        self.assertEqual(counts, [8, 4, 2, 2])

    def test_applies_time_range(self):
        trace = self.write_trace(stream=encode_packets(10))
        summary = self.read_summary(trace, "-b", "0.000010", "-e", "0.000019")
        self.assertEqual([summary[key] for key in ("events", "packets", "begin")], [10, 2, 10000])
        summary = self.read_summary(trace, "-b", "1")
        self.assertEqual([summary[key] for key in ("events", "begin", "rate")], [0, None, None])

    def test_reports_min_and_max_of_decreasing_timestamps(self):
        builder = TraceBuilder({"tick": ""})
        for time in [*range(50_000, 70_000), *range(100, 20_100)]:
            builder.add_event(time, "tick")
        summary = self.read_summary(builder.write_trace(self))
        self.assertEqual(
            [summary["events"], summary["begin"], summary["end"]],
            [40_000, EPOCH + 100, EPOCH + 69_999],
        )

    def test_omits_times_without_clock(self):
        metadata = TYPES + "trace { major = 1; minor = 8; byte_order = le; };"
        metadata += "event { name = tick; fields := struct { uint8_t n; }; };"
        trace = self.write_trace(metadata, stream=b"\1\2\3")
        summary = self.read_summary(trace)
        self.assertEqual([summary[key] for key in ("events", "end", "rate")], [3, None, None])
        self.assertNotIn("Duration", self.read_text(trace))

    def test_reports_losses(self):
        trace = self.write_trace(stream=encode_lossy_stream())
        summary = self.read_summary(trace, status=3)
        self.assertEqual(
            [summary[key] for key in ("discarded_events", "lost_packets", "skipped_bytes")],
            [{"count": count, "places": 1} for count in (7, 1, PACKET_SIZE)],
        )
        self.assertEqual(
            [loss["kind"] for loss in summary["losses"]],
            ["discarded-events", "lost-packets", "damage"],
        )
        self.assertIn(
            "7 events discarded by the tracer, in 1 place", self.read_text(trace, status=3)
        )

    def test_groups_by_field_value(self):
        trace = self.write_trace(stream=encode_packets(20))
        groups = self.read_summary(trace, "--by", "text")["by"]
        self.assertEqual(
            {entry["value"]: entry["events"] for entry in groups["values"]},
            Counter(f"text {number % 7}" for number in range(1, 161, 4)),
        )
        self.assertEqual(groups["events_without_field"], 120)
        self.assertEqual(self.read_summary(trace, "--by", "v.b")["by"]["values"][0]["value"], 70000)
        self.assertRegex(self.read_text(trace, "--by", "tag"), r"40 +25.0% .* b \(1\)\n")
        groups = self.read_summary(
            build_kernel_trace().write_trace(self, "kernel"), "--by", "cpu_id"
        )["by"]
        self.assertEqual([(v["value"], v["events"]) for v in groups["values"]], [(0, 4), (1, 4)])

    def test_groups_by_scoped_field(self):
        builder = TraceBuilder({"wake": "tid"}, context="tid")
        builder.add_event(0, "wake", 1, 2)
        for path, value in {"tid": 2, "context.tid": 1, "packet.cpu_id": 0}.items():
            groups = json.loads(
                run_program("stats", builder.write_trace(self), "--json", "--by", path).stdout
            )["by"]
            self.assertEqual([item["value"] for item in groups["values"]], [value])

    def test_rejects_unknown_group_field(self):
        result = run_program("stats", self.write_trace(stream=encode_packets(1)), "--by", "txt")
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn("did you mean `text`", result.stderr)

    def test_counts_values_that_first_occur_after_many_others(self):
        late_values = [10**6 + rank for rank in range(60) for _ in range(2 + rank)]
        numbers = [*range(120_000), *late_values]
        builder = TraceBuilder({"tick": "n"})
        for number in numbers:
            builder.add_event(1, "tick", number)
        trace = builder.write_trace(self)
        expected = sorted(Counter(numbers).items(), key=lambda item: (-item[1], str(item[0])))
        groups = self.read_summary(trace, "--by", "n")["by"]
        self.assertEqual(groups["events_past_limit"], 0)
        self.assertTrue([(item["value"], item["events"]) for item in groups["values"]] == expected)
        *rows, last_row = map(str.split, self.read_text(trace, "--by", "n").splitlines()[-51:])
        self.assertEqual([(int(row[-1]), int(row[0])) for row in rows], expected[:50])
        self.assertEqual(last_row[:4], ["and", "120,010", "more", "values;"])

    def test_counts_long_values_from_pipe(self):
        texts = [b"%d" % number * 100_000 for number in range(10, 110)] + [b"last"] * 2
        metadata = (
            TYPES + "trace { major = 1; minor = 8; byte_order = le; };"
            "event { name = note; fields := struct { string text; }; };"
        )
        stream = b"\0".join([*texts, b""]).decode()
        arguments = [
            "-",
            "--metadata",
            self.write_trace(metadata) / "metadata",
            "--by",
            "text",
            "--json",
        ]
        values = json.loads(run_program("stats", *arguments, input=stream).stdout)["by"]["values"]
        self.assertEqual((len(values), values[0]["value"], values[0]["events"]), (101, "last", 2))

    def test_escapes_special_characters(self):
        builder = TraceBuilder({SPECIAL_CHARACTERS: "text$"}, hostname=SPECIAL_CHARACTERS)
        builder.add_event(0, SPECIAL_CHARACTERS, SPECIAL_CHARACTERS)
        builder.add_event(1, SPECIAL_CHARACTERS, b"\x9b\xff")
        trace = builder.write_trace(self, "bell\a")
        text = self.read_text(trace, "--by", "text")
        self.assertEqual(text.count("[2J"), 3)
        self.assertNotRegex(text, "[\0-\t\v-\x1f\udc80-\udcff]")
        summary = self.read_summary(trace, "--by", "text")
        self.assertEqual(summary["classes"][0]["name"], SPECIAL_CHARACTERS)
        self.assertEqual(summary["by"]["values"][0]["value"], SPECIAL_CHARACTERS)

    def test_prints_sparkline_on_terminal(self):
        builder = TraceBuilder({"tick": ""})
        for time in [0] * 8 + [3250] * 4 + [6400]:
            builder.add_event(time, "tick")
        controller, device = pty.openpty()
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, device)
        run_program("stats", builder.write_trace(self), stdout=device)
        output = b""
        while b"Losses" not in output:
            output += os.read(controller, 4096)
        self.assertIn(f"Activity  █{' ' * 31}▄{' ' * 30}▁\r\n", output.decode())
