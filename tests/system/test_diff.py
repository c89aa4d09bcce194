"""ctfkit diff, and the conditions of --fail-if."""

import json

from support import TraceTestCase, run_program
from trace_builder import TraceBuilder

MS = 10**6


class Regressions(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.before = self.write_spans("before", request=[2, 4], query=[10], old=[1])
        self.after = self.write_spans("after", request=[3, 6], query=[5], added=[4])

    def write_spans(self, trace_name, label="é\x1b", **durations):
        """`durations` has the milliseconds of each span by name; None is a span without an end."""
        names = [f"app:{name}_{edge}" for name in durations for edge in ("begin", "end")]
        builder = TraceBuilder(dict.fromkeys(names, "label$"), context="vtid")
        time = 0
        for name, values in durations.items():
            for duration in values:
                builder.add_event(time, f"app:{name}_begin", 7, label)
                if duration is not None:
                    time += duration * MS
                    builder.add_event(time, f"app:{name}_end", 7, label)
        return builder.write_trace(self, trace_name)

    def run_checked(self, *arguments, status=0, message=""):
        result = run_program(*arguments)
        self.assertEqual(result.returncode, status, (arguments, result.stderr))
        self.assertRegex(result.stderr, message or r"\A\Z")
        return result

    def save_result(self, trace, *arguments):
        path = self.directory / f"{trace.name}.json"
        path.write_text(self.run_checked("analyze", *arguments, trace, "--json").stdout, "utf-8")
        return path

    def assert_violations(self, arguments, expected_names):
        for condition, expected in expected_names.items():
            with self.subTest(condition):
                result = run_program(*arguments, "--fail-if", condition)
                self.assertEqual(result.returncode, 4 if expected else 0, result.stderr)
                lines = result.stderr.splitlines()
                names = [line.split("app:")[1].split(":")[0] for line in lines]
                self.assertEqual(sorted(names), expected.split())

    def test_json_is_sorted_by_change_of_total(self):
        output = self.run_checked("diff", self.before, self.after, "--json", "--top", "1").stdout
        groups = json.loads(output)["groups"]
        self.assertEqual(
            [(group["name"], group["status"], group["total_change_ns"]) for group in groups],
            [
                ("app:query", "common", -5 * MS),
                ("app:added", "new", 4 * MS),
                ("app:request", "common", 3 * MS),
                ("app:old", "vanished", -MS),
            ],
        )
        self.assertEqual((groups[1]["before"], groups[3]["after"]), (None, None))
        self.assertEqual(groups[2]["before"]["mean_ns"], 3 * MS)
        self.assertEqual(groups[2]["after"]["max_ns"], 6 * MS)

    def test_text_marks_new_and_vanished_groups(self):
        output = self.run_checked("diff", self.before, self.after).stdout
        self.assertRegex(output, r"app:query +- +10.0 ms +5.00 ms +-5.00 ms +-50.0% +\+0.0%")
        self.assertRegex(output, r"app:added +new +- +4.00 ms +\+4.00 ms")
        self.assertRegex(output, r"app:old +vanished +1.00 ms +- +-1.00 ms")
        output = self.run_checked("diff", self.before, self.after, "--top", "1").stdout
        self.assertIn("(1 of 4)", output)

    def test_absolute_conditions(self):
        self.assert_violations(
            ["analyze", "latency", self.after, "--top", "1"],
            {
                "max > 5ms": "request",
                "max>=5ms": "query request",
                "  MAX  > =  5 ms ": "query request",
                "max > 0.006s": "",
                "min < 4000us": "request",
                "min <= 4000µs": "added request",
                "mean > 4.5ms": "query",
                "total > 8999999ns": "request",
                "self >= 9ms": "request",
                "p50 < 3.5ms": "request",
                "p90 > 5.5ms": "request",
                "p99_ns > 5.5ms": "request",
                "count < 2": "added query",
                "incomplete > 0": "",
            },
        )
        self.assert_violations(["analyze", self.after], {"max > 5ms": "request"})

    def test_change_conditions(self):
        self.assert_violations(
            ["diff", self.before, self.after, "--top", "1"],
            {
                "p99 > +10%": "request",
                "max > +50%": "",
                "max >= + 50 %": "request",
                "max > +1.999999ms": "request",
                "total < -5%": "query",
                "total < -5ms": "",
                "total <= -5ms": "query",
                "count > +0": "",
                "incomplete >= +10%": "",
                "max < 5ms": "added",
            },
        )

    def test_violation_lines_have_values(self):
        conditions = ["--fail-if", "max > +10%", "--fail-if", "count > 1", "--json"]
        result = self.run_checked(
            "diff", self.before, self.after, *conditions, status=4, message="holds"
        )
        self.assertEqual(len(json.loads(result.stdout)["groups"]), 4)
        self.assertEqual(
            result.stderr.splitlines(),
            [
                "ctfkit: `max > +10%` holds for user app:request: "
                "max is 6.00 ms, was 4.00 ms (+2.00 ms, +50.0%)",
                "ctfkit: `count > 1` holds for user app:request: count is 2",
            ],
        )

    def test_invalid_conditions(self):
        for condition, message in {
            "p95 > 1ms": "must start with count",
            "max": "quote the condition",
            "max >": "followed by a number",
            "max > 1234567890123456ns": "15 digits",
            "max > 5": "needs a unit",
            "max > 5 msec": "may follow the number",
            "count > 5ms": "no time unit",
            "max > 5%": "needs a sign",
            "max > +5%": "only `ctfkit diff`",
        }.items():
            self.run_checked(
                "analyze", self.after, "--fail-if", condition, status=2, message=message
            )
        self.run_checked(
            "analyze", "cpu", self.after, "--fail-if", "count>1", status=2, message="not apply"
        )

    def test_condition_without_groups_is_an_error(self):
        incomplete = self.write_spans("incomplete", request=[None])
        for *arguments, condition in [
            ("analyze", "latency", self.after, "--span", "missing", "count < 1"),
            ("analyze", incomplete, "max > 1ms"),
            ("diff", self.before, self.after, "--kind", "irq", "max > 1ms"),
            ("diff", self.before, self.after, "--span", "app:added", "max > +1%"),
            ("diff", self.before, self.save_result(incomplete), "max > +1%"),
        ]:
            self.run_checked(*arguments, "--fail-if", condition, status=2, message="no group")
        self.assert_violations(["diff", self.before, incomplete], {"incomplete > +900%": "request"})

    def test_saved_results_equal_traces(self):
        options = ["--json", "--span", "app:[rq]*", "--span", "app:r*", "--by", "label,@tid"]
        before, after = (
            self.write_spans(name, b"\xc3\xa9\xff\x1b", request=[duration], other=[1])
            for name, duration in (("first", 1), ("second", 2))
        )
        expected = self.run_checked("diff", before, after, *options).stdout
        self.assertEqual([group["status"] for group in json.loads(expected)["groups"]], ["common"])
        saved_after = self.save_result(after, "--by", "label,@tid")
        saved_before = self.save_result(before, "latency", "--by", "label,@tid")
        text = json.dumps(json.loads(saved_before.read_bytes()), indent=2)
        path = self.directory / "baseline"
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            path.write_text(text, encoding, newline="\r\n")
            for second in (after, saved_after):
                self.assertEqual(self.run_checked("diff", path, second, *options).stdout, expected)

    def test_control_characters_are_escaped(self):
        options = ["--by", "label", "--fail-if", "max > +1%"]
        result = self.run_checked("diff", self.before, self.after, *options, status=4, message="é")
        self.assertNotIn("\x1b", result.stdout + result.stderr)

    def test_options_apply_to_each_trace(self):
        options = ["--min-duration", "4ms", "--shift", f"{self.after}=1s"]
        self.assert_violations(
            ["diff", self.before, self.after, *options], {"total >= +2ms": "request", "count>1": ""}
        )

    def test_options_that_saved_results_cannot_honor(self):
        saved = self.save_result(self.before)
        for option in (["--min-duration", "1ms"], ["--where", "vtid == 7"], ["-b", "start+1ms"]):
            self.run_checked("diff", saved, saved, *option, status=2, message="only to a trace")
        self.run_checked("diff", saved, saved, "--by", "label", status=2, message="without --by")
        saved = self.save_result(self.before, "--by", "label")
        self.run_checked("diff", saved, self.after, status=2, message="first with --by label")
        self.run_checked("diff", saved, status=2, message="two inputs")

    def test_invalid_files(self):
        valid = self.save_result(self.before).read_text()
        for name, content, message in [
            ("empty.json", "", "empty.json: .*is empty"),
            ("truncated.json", valid[:-20], r"truncated.json: .*line \d"),
            ("cpu.json", '{"threads": []}', "no array `groups`"),
            ("array.json", "[1]", "no array `groups`"),
            ("element.json", '{"groups": [1]}', "`kind`"),
            ("negative.json", valid.replace('"max_ns":', '"max_ns":-'), "`max_ns`"),
            ("report.txt", "Spans\n", "analyze latency TRACE --json"),
        ]:
            path = self.directory / name
            path.write_text(content)
            self.run_checked("diff", path, self.after, status=1, message=message)
