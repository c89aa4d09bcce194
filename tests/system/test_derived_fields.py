"""Derived fields, `in` and bit tests in --where; --with; and stats --by."""

import contextlib
import json
import sqlite3

from support import TraceTestCase, run_program
from trace_builder import TraceBuilder


class DerivedFields(TraceTestCase):
    def setUp(self):
        super().setUp()
        builder = TraceBuilder(
            {
                "sched_switch": "next_comm$ next_tid",
                "lttng_statedump_process_state": "tid pid",
                "call": "n flags owner",
            }
        )
        builder.add_event(0, "call", 0, 0, 70)
        builder.add_event(1, "lttng_statedump_process_state", 70, 7)
        builder.add_event(2, "sched_switch", "nginx", 70)
        builder.add_event(3, "sched_switch", "redis", 80, cpu=1)
        builder.add_event(4, "call", 1, 0b101, 70)
        builder.add_event(5, "call", 2, 0b110, 70, cpu=1)
        builder.add_event(6, "sched_switch", "swapper/0", 0)
        builder.add_event(7, "sched_switch", "nginx", 70, cpu=1)
        builder.add_event(8, "call", 3, 0b001, 80)
        builder.add_event(9, "call", 4, 2**63, 70, cpu=1)
        self.trace = builder.write_trace(self)

    def read_numbers(self, *arguments):
        result = run_program(*arguments, "-o", "jsonl")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        events = map(json.loads, result.stdout.splitlines())
        return [event["fields"]["n"] for event in events if event["name"] == "call"]

    def test_selects_by_expression(self):
        for expression, expected in {
            "@tid == 70": [1, 4],
            "@tid != 70": [2, 3],
            "!(@tid == 70)": [0, 2, 3],
            "@pid == 7 && @cpu == 1": [4],
            "owner == @tid": [1, 4],
            "@comm ~ 'r*'": [2],
            "@comm in ('redis', 'swapper/0')": [2, 3],
            "@host == 'alpha' && @event == 'call' && @segment == 0": [0, 1, 2, 3, 4],
            "n in (1, 3)": [1, 3],
            "n in [4]": [4],
            "flags & 4": [1, 2],
            "flags & 3 == 1": [1, 3],
            "(flags & 3) != 1 && n > 0": [2, 4],
            "flags & 0x8000000000000000": [4],
        }.items():
            self.assertEqual(
                self.read_numbers(self.trace, "--where", expression), expected, expression
            )

    def test_other_selections_do_not_hide_the_switches(self):
        for options, expected in (
            (["--event", "call"], [1, 4]),
            (["-b", "start+9ns"], [4]),
            (["--event", "call", "--limit", 1], [1]),
        ):
            self.assertEqual(
                self.read_numbers(self.trace, "--where", "@tid == 70", *options), expected
            )

    def test_conversion_keeps_the_same_events(self):
        output = self.directory / "converted"
        run_program(self.trace, "--where", "@tid == 70", "-o", "ctf", "-w", output)
        self.assertEqual(self.read_numbers(output), [1, 4])

    def test_rejects_invalid_expressions(self):
        for expression, message in {
            "@thread == 1": "no derived field `@thread`",
            "@tid == 'a'": "`@tid` is a number",
            "next_comm & 1": "no integer for `&`",
            "n & 1.5": "a whole number",
            "n in 1": "a list",
            "n in (1, 2": "end of the list",
        }.items():
            result = run_program(self.trace, "--where", expression)
            self.assertEqual(result.returncode, 2, expression)
            self.assertIn(message, result.stderr)

    def read_output(self, *arguments):
        result = run_program(*arguments)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def read_derived_values(self, *arguments):
        lines = self.read_output(*arguments, "-o", "jsonl").splitlines()
        return [json.loads(line)["derived"] for line in lines]

    def test_jsonl_has_the_known_values(self):
        nginx = {"tid": 70, "pid": 7, "comm": "nginx"}
        options = [self.trace, "--event", "call", "--with", "tid,@pid", "--with", "comm,tid"]
        self.assertEqual(
            self.read_derived_values(*options),
            [{}, nginx, {"tid": 80, "comm": "redis"}, {"tid": 0, "comm": "swapper/0"}, nginx],
        )
        for selection, expected in (
            (["--where", "@tid == 70"], [nginx, nginx]),
            (["--where", "n == 4"], [nginx]),
            (["-b", "start+4ns", "--limit", 1], [nginx]),
        ):
            self.assertEqual(self.read_derived_values(*options, *selection), expected)

    def test_text_ends_with_a_group(self):
        options = [self.trace, "--event", "call"]
        lines = self.read_output(*options).splitlines()
        self.assertEqual(
            self.read_output(*options, "--with", "comm,tid").splitlines()[:2],
            [lines[0] + ", { }", lines[1] + ', { @comm = "nginx", @tid = 70 }'],
        )

    def test_names_are_escaped_and_outlive_renaming(self):
        builder = TraceBuilder({"sched_switch": "next_comm$ next_tid", "call": "n"})
        names = [f'"\x1b{index}' for index in range(3000)]
        for index, name in enumerate(names):
            builder.add_event(2 * index, "sched_switch", name, 70)
            builder.add_event(2 * index + 1, "call", index)
        options = [builder.write_trace(self, "renamed"), "--event", "call", "--with", "comm"]
        self.assertEqual(
            self.read_derived_values(*options, "--jobs", 4), [{"comm": name} for name in names]
        )
        self.assertIn(r'{ @comm = "\"\e2999" }', self.read_output(*options))

    def test_rejects_invalid_lists_and_formats(self):
        for arguments, message in (
            (["--with", "tid,thread"], "no derived field `@thread`"),
            (["--with", "tid,"], "no derived field `@`"),
            (["--with", "tid", "-o", "dummy"], "--with doesn't go with -o dummy"),
            (["stats", "--by", "n,@thread"], "no derived field `@thread`"),
            (["stats", "--by", "n,"], "empty name"),
        ):
            result = run_program(*arguments, self.trace)
            self.assertEqual(result.returncode, 2, arguments)
            self.assertIn(message, result.stderr)

    def test_stats_groups_by_several_fields(self):
        for options, expected, missing_count in (
            (["--by", "@tid"], [(70, 2), (0, 1), (80, 1)], 1),
            (["--by", "owner,@pid"], [([70, 7], 2)], 3),
            (["--by", "@host", "--by", "owner"], [(["alpha", 70], 4), (["alpha", 80], 1)], 0),
        ):
            output = self.read_output("stats", self.trace, "--event", "call", "--json", *options)
            groups = json.loads(output)["by"]
            self.assertEqual([(row["value"], row["events"]) for row in groups["values"]], expected)
            self.assertEqual(groups["events_without_field"], missing_count)
        output = self.read_output("stats", self.trace, "--by", "@comm,owner")
        self.assertRegex(output, r"\n +2 .* nginx, 70\n")

    def test_csv_has_final_columns(self):
        options = [self.trace, "--event", "call", "--with", "tid,comm", "-o", "csv"]
        lines = self.read_output(*options).splitlines()
        self.assertEqual(
            [line.split(",")[-3:] for line in lines[:3]],
            [["owner", "@tid", "@comm"], ["70", "", ""], ["70", "70", "nginx"]],
        )
        self.read_output(*options, "-w", self.directory / "tables")
        self.assertEqual((self.directory / "tables/call.csv").read_text().splitlines(), lines)

    def test_sqlite_has_final_columns(self):
        path = self.directory / "events.db"
        self.read_output(self.trace, "--with", "tid,comm", "-o", "sqlite", "-w", path)
        with contextlib.closing(sqlite3.connect(path)) as database:
            rows = database.execute('SELECT n, "@tid", "@comm" FROM call LIMIT 3').fetchall()
        self.assertEqual(rows, [(0, None, None), (1, 70, "nginx"), (2, 80, "redis")])
