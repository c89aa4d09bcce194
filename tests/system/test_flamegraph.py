"""The folded and flamegraph formats."""

import json
from xml.etree import ElementTree

from support import TraceTestCase, run_program
from trace_builder import SPECIAL_CHARACTERS, TraceBuilder

SVG = "{http://www.w3.org/2000/svg}"
PAIR = ["--pair", "enter,leave"]
PROFILE = {"spans": [{"begin": "enter", "end": "leave", "key": "name", "label": "name"}]}
CLASSES = {
    "sched_switch": "prev_tid prev_state next_comm$ next_tid",
    "sched_wakeup": "tid",
    "syscall_entry_read": "fd",
    "syscall_exit_read": "ret",
    "enter": "name$",
    "leave": "name$",
}


def parse_frames(document):
    """Returns the attributes of each frame of a flame graph, by its tooltip."""
    frames = ElementTree.fromstring(document).find(f"{SVG}svg")
    return {frame.findtext(f"{SVG}title"): frame.attrib for frame in frames}


class FlameGraph(TraceTestCase):
    def write_events(self, *events):
        builder = TraceBuilder(CLASSES)
        for event in events:
            builder.add_event(*event)
        return builder.write_trace(self)

    def write_request_trace(self):
        return self.write_events(
            (0, "sched_switch", 0, 0, "server", 7),
            (100, "enter", "request"),
            (110, "syscall_entry_read", 3),
            (130, "sched_switch", 7, 1, "swapper/0", 0),
            (430, "sched_wakeup", 7),
            (470, "sched_switch", 0, 0, "server", 7),
            (475, "syscall_exit_read", 1),
            (500, "enter", "parse"),
            (520, "sched_switch", 7, 0, "swapper/0", 0),
            (570, "sched_switch", 0, 0, "server", 7),
            (580, "leave", "parse"),
            (600, "leave", "request"),
        )

    def write_profile(self):
        profile = self.directory / "profile.json"
        profile.write_text(json.dumps(PROFILE))
        return profile

    def export_trace(self, trace, *options, output_format="folded"):
        profile = self.write_profile()
        result = run_program(trace, "-o", output_format, "--profile", profile, *options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def test_sums_wall_clock_on_cpu_and_off_cpu_time(self):
        trace = self.write_request_trace()
        for options, expected in [
            ([], "server;request 55\nserver;request;parse 80\nserver;request;read 365\n"),
            (["--on-cpu"], "server;request 55\nserver;request;parse 30\nserver;request;read 25\n"),
            (["--off-cpu"], "server;request;parse 50\nserver;request;read 340\n"),
        ]:
            with self.subTest(options=options):
                self.assertEqual(self.export_trace(trace, *options), expected)

    def test_pair_option_defines_frames(self):
        profile = self.write_profile()
        result = run_program(
            self.write_request_trace(), "-o", "folded", "--profile", profile, *PAIR
        )
        self.assertEqual(result.returncode, 0)
        self.assertEqual(
            result.stdout, "server;enter 55\nserver;enter;enter 80\nserver;enter;read 365\n"
        )
        self.assertRegex(
            result.stderr, r"\A.*`enter` and `leave` .* an earlier rule pairs them\n\Z"
        )

    def test_unselected_span_is_a_frame_without_time(self):
        output = self.export_trace(self.write_request_trace(), "--event", "syscall_*", "--off-cpu")
        self.assertEqual(output, "server;request;read 340\n")

    def test_incomplete_span_is_a_frame_without_time(self):
        events = [(0, "sched_switch", 0, 0, "server", 7), (1, "enter", "main")]
        for i in range(1, 301):
            events += [(10 * i, "enter", f"f{i % 3}"), (10 * i + 1 + i % 3, "leave", f"f{i % 3}")]
        trace = self.write_events(*events)
        expected = "server;main;f0 100\nserver;main;f1 200\nserver;main;f2 300\n"
        self.assertEqual(self.export_trace(trace), expected)
        self.assertEqual(self.export_trace(trace, "--on-cpu"), expected)

    def test_interval_with_missing_switch_is_neither_on_cpu_nor_off_cpu(self):
        trace = self.write_events(
            (0, "sched_switch", 0, 0, "server", 7),
            (10, "enter", "request"),
            (30, "leave", "request"),
            (50, "sched_switch", 8, 1, "swapper/0", 0),
        )
        self.assertEqual(self.export_trace(trace), "server;request 20\n")
        self.assertEqual(self.export_trace(trace, "--on-cpu"), "")
        document = self.export_trace(trace, "--off-cpu", output_format="flamegraph")
        self.assertEqual(parse_frames(document), {})

    def test_merges_equal_thread_names_and_span_names(self):
        trace = self.write_events(
            (0, "sched_switch", 0, 0, "worker", 7),
            (10, "enter", "read"),
            (30, "leave", "read"),
            (50, "sched_switch", 7, 1, "worker", 8),
            (60, "syscall_entry_read", 3),
            (63, "syscall_exit_read", 1),
        )
        self.assertEqual(self.export_trace(trace), "worker;read 23\n")

    def test_escapes_names(self):
        name = b"a;b\n\x01\xff\xef\xbf\xbf]]>&"
        trace = self.write_events(
            (0, "sched_switch", 0, 0, "x;y", 7),
            (10, "enter", name),
            (20, "leave", name),
            (30, "enter", SPECIAL_CHARACTERS),
            (40, "leave", SPECIAL_CHARACTERS),
        )
        _, line, end = self.export_trace(trace).split("\n")
        self.assertEqual((line, end), (r"x\x3by;a\x3bb\n\x01\xff\xef\xbf\xbf]]>& 10", ""))
        tooltips = list(parse_frames(self.export_trace(trace, output_format="flamegraph")))
        self.assertTrue(tooltips[2].startswith('</script><img src=x onerror="'), tooltips)
        self.assertEqual(tooltips[3], r"a;b\n\x01\xff\xef\xbf\xbf]]>& (10 ns, 50.00%)")

    def test_frames_have_tooltips_and_proportional_widths(self):
        document = self.export_trace(self.write_request_trace(), output_format="flamegraph")
        self.assertEqual(
            {
                tooltip: (frame["class"], frame["x"], frame["width"], frame["y"])
                for tooltip, frame in parse_frames(document).items()
            },
            {
                "all (500 ns, 100.00%)": ("thread", "0.0000%", "100.0000%", "118"),
                "server (500 ns, 100.00%)": ("thread", "0.0000%", "100.0000%", "100"),
                "request (500 ns, 100.00%)": ("user", "0.0000%", "100.0000%", "82"),
                "parse (80 ns, 16.00%)": ("user", "0.0000%", "16.0000%", "64"),
                "read (365 ns, 73.00%)": ("syscall", "16.0000%", "73.0000%", "64"),
            },
        )

    def test_omits_narrowest_frames(self):
        events = []
        for i in range(20_003):
            events += [(10 * i, "enter", f"f{i}"), (10 * i + (1 if i < 5 else 2), "leave", f"f{i}")]
        document = self.export_trace(self.write_events(*events), output_format="flamegraph")
        durations = [int(frame["data-duration"]) for frame in parse_frames(document).values()]
        self.assertEqual((len(durations), min(durations)), (20_000, 2))
        self.assertIn("(5 narrow frames omitted)", document)

    def test_reports_missing_events_and_invalid_options(self):
        trace = self.write_events((10, "enter", "request"), (30, "leave", "request"))
        for options, status, message in [
            ([], 1, "no spans that nest on a thread.*--pair"),
            ([*PAIR, "--on-cpu"], 1, r"no context switches.*sched_\*"),
            ([*PAIR, "--off-cpu"], 1, r"no context switches.*sched_\*"),
            (["--on-cpu", "--off-cpu"], 2, "mutually exclusive"),
            (["--pair", "enter"], 2, "--pair takes"),
        ]:
            with self.subTest(options=options):
                result = run_program(trace, "-o", "folded", *options)
                self.assertEqual((result.returncode, result.stdout), (status, ""))
                self.assertRegex(result.stderr, message)
