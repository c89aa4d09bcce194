"""The forms of --begin, --end, --timerange and --shift, and which instant each denotes."""

import re
from datetime import datetime

from support import (
    ENVIRONMENT,
    PACKETIZED,
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_unpacketized_stream,
    run_program,
)

SECOND = 10**9
CENTRAL_EUROPE = {**ENVIRONMENT, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
UPTIME_SECONDS = 5000


class TimeTestCase(TraceTestCase):
    def make_trace(self, start, count=60, interval_seconds=60, frequency=SECOND, name="trace"):
        """Event n, from 0, is at `start` + n * `interval_seconds`. Each has its own packet."""
        offset = int(datetime.fromisoformat(start).timestamp()) - UPTIME_SECONDS
        metadata = PACKETIZED.replace(
            "freq = 1000000000;", f"freq = {frequency}; offset_s = {offset};"
        ).replace("00010203-", "00010203-" if name == "trace" else "ff010203-")
        stream = []
        for number in range(count):
            cycles = (UPTIME_SECONDS + number * interval_seconds) * frequency
            data = encode_packet(
                [], number, times=(cycles, cycles), body=encode_event(number, cycles)
            )
            stream.append(data if name == "trace" else data[:4] + b"\xff" + data[5:])
        return self.write_trace(metadata, name, stream=stream)


class PrintedForms(TimeTestCase):
    def setUp(self):
        super().setUp()
        self.path = self.make_trace("2027-01-02T23:30+01:00", frequency=32768)

    def test_time_printed_by_each_clock_option_selects_its_event(self):
        for option in "--no-delta", "--clock-date", "--clock-seconds", "--clock-cycles":
            for flags in [option], [option, "--clock-gmt"], [option, "--clock-offset=-1900000000"]:
                lines = run_program(self.path, *flags, env=CENTRAL_EUROPE).stdout.splitlines()
                begin, end = (re.match(r"\[.*?\]", lines[index])[0] for index in (20, 40))
                for bounds in (
                    [f"-b{begin}", f"-e{end}"],
                    [f"-b{begin[1:-1]}", f"-e{end[1:-1]}"],
                    [f"-t{begin},{end}"],
                    [f"-t[{begin}, {end}]"],
                    [f"-t[{begin[1:-1]},{end[1:-1]}]"],
                ):
                    with self.subTest(flags=flags, bounds=bounds):
                        self.assert_events(
                            [self.path, *flags, *bounds], range(20, 41), env=CENTRAL_EUROPE
                        )

    def test_times_printed_by_stats_select_their_events(self):
        text = run_program("stats", self.path).stdout
        self.assert_events([self.path, "-b", re.search(r"End +(.*)", text)[1]], [59])
        self.assert_events(
            [self.path, "-b", "start+" + re.search(r"Duration +(.*)", text)[1]], [59]
        )
        text = run_program("stats", self.path, "--json").stdout
        self.assert_events([self.path, "-e", re.search(r'"begin":(\d+)', text)[1]], [0])

    def test_parses_output_formats_of_date(self):
        for form in "-Ins", "-Iseconds", "-Iminutes", "--rfc-3339=ns", "-R", "-u", "+%c", "+%s.%N":
            begin, end = (
                run_program(form, "-d", time, program="date", env=CENTRAL_EUROPE).stdout.strip()
                for time in ("2027-01-02 23:50 +0100", "2027-01-03 00:10 +0100")
            )
            for bounds in ["-b", begin, "-e", end], ["-t", f"{begin},{end}"]:
                with self.subTest(bounds):
                    self.assert_events([self.path, *bounds], range(20, 41), env=CENTRAL_EUROPE)

    def test_parses_journalctl_and_locale_formats(self):
        for text, first in {
            "Jan 03 00:10:00": 40,
            "Jan  3 00:10:00.000001": 41,
            "2027-01-03T00:10:00+0100": 40,
            "2027-01-03T00:10:00.000001+01:00": 41,
            "2027-01-03T00:10:00,5+01:00": 41,
            "2027-01-03T00+01:00": 30,
            "Sun 2027-01-03 00:10:00 CET": 40,
            "Sun 2027-01-03 02:10:00 +03": 40,
            "1798931400.000001": 41,
            "[1798931400.000001]": 41,
            "[ 7400.000000]": 40,
            "[ 7400.000001]": 41,
            "Sun Jan  3 00:10:00 CET 2027": 40,
            "Sun Jan  3 12:10:00 AM CET 2027": 40,
            "Sat 02 Jan 2027 11:10:00 PM UTC": 40,
            "Sat  2 Jan 23:10:00 GMT 2027": 40,
        }.items():
            with self.subTest(text):
                self.assert_events([self.path, "-b", text], range(first, 60), env=CENTRAL_EUROPE)

    def test_rejects_invalid_time_with_cause(self):
        for text, cause in {
            "27-01-03": "four digits",
            "Feb 30 10:00": "no such day",
            "Feb 29 10:00 2027": "no such day",
            "Mon 2027-01-03 00:10:00": "weekday",
            "Sun 2027-01-03 00:10:00 IST": "UTC offset",
            "Sun 2027-01-03 00:10:00 CEST": "UTC offset",
            "1798931400000": "unless ns, us or ms",
            "99999999999999999999": "64 bits",
            "23:40-23:50": "write",
            "13:00 PM": "write",
            "[]": "write",
            "1" * 500: "write",
        }.items():
            with self.subTest(text):
                message = f"is not a time; .*{cause}"
                self.assert_events([self.path, "-b", text], [], 2, message, env=CENTRAL_EUROPE)
        self.assert_events([self.path, "-t", "23:40:00,5,soon"], [], 2, "`soon` is not a time")

    def test_notes_number_far_from_trace_range(self):
        for bound in "-b23.50", "-b20270103", "-b5s", "-e3000000000":
            self.assert_events(
                [self.path, bound], range(60), message="note: .* clock's origin; write"
            )
        self.assert_events([self.path, "-b", "0"], range(60))

    def test_cycles_of_two_clocks_select_widest_range(self):
        other = self.make_trace("2027-01-02T23:30:10+01:00", frequency=32768, name="other")
        cycles = f"{(UPTIME_SECONDS + 600) * 32768:020}"
        self.assert_events(
            [self.path, other, "-t", f"{cycles},{cycles}"], [10, 10], 0, "each of the"
        )


class Occurrences(TimeTestCase):
    def test_resolves_time_of_day_across_midnight(self):
        trace = self.make_trace("2027-01-02T23:30Z")
        self.assert_events([trace, "-b", "00:10"], range(40, 60))
        self.assert_events([trace, "-t", "23:50,00:10"], range(20, 41))
        self.assert_events([trace, "-t", "23:00,01:00"], range(60))
        self.assert_events([trace, "-b", "19:10-05:00"], range(40, 60))
        self.assert_events([trace, "-b", "01:00"], [], message="outside the trace")
        self.assert_events([trace, "-b", "11:00"], [], message="before the trace or after it")
        self.assert_events(
            [trace, "-b", "13:00"], range(60), message="before the trace or after it"
        )
        self.assert_events([trace, "-t", "23:50,23:40"], [], 2, "before it begins")

    def test_resolves_time_of_day_across_midnight_for_live_input(self):
        trace = self.make_trace("2027-01-02T23:30Z")
        for bound, numbers, message in [
            ("-t23:50,00:10", range(20, 41), ""),
            ("-t2027-01-02 23:50,1798935000", range(20, 41), ""),
            ("-b23.50", range(60), "clock's origin"),
            ("-b[ 7400.000000]", range(40, 60), ""),
        ]:
            arguments = ["-", "--metadata", trace / "metadata", bound]
            data = (trace / "stream").read_bytes().decode(errors="surrogateescape")
            self.assert_events(arguments, numbers, message=message, input=data)

    def test_single_day_trace_uses_its_date(self):
        trace = self.make_trace("2027-01-02T01:00Z")
        self.assert_events([trace, "-e", "23:59"], range(60))

    def test_multi_day_trace_uses_first_occurrence_with_note(self):
        trace = self.make_trace("2027-01-02T10:00Z", 72, 3600)
        note = "more than once.*using 2027-01-02 12:00:00.*`(2027-01-03 12:00:00[^`]*)`"
        result = self.assert_events([trace, "-b", "12:00"], range(2, 72), message=note)
        self.assert_events([trace, "-b", re.search(note, result.stderr)[1]], range(26, 72))
        self.assert_events([trace, "-t", "22:00,02:00"], range(12, 17), message="more than once")
        self.assert_events([trace, "-t", "2027-01-04 12:00,13:00"], [50, 51])
        self.assert_events([trace, "-b", "Sun 12:00"], range(26, 72))

    def test_first_minute_of_trace_counts_as_occurrence(self):
        trace = self.make_trace("2027-01-02T10:00:30Z", 30, 3600)
        self.assert_events([trace, "-b", "10:00"], range(30), message="more than once")

    def test_resolves_date_without_year_across_new_year(self):
        trace = self.make_trace("2026-12-31T23:30Z")
        self.assert_events([trace, "-t", "Dec 31 23:50:00,Jan 01 00:10:00"], range(20, 41))
        trace = self.make_trace("2027-01-01T00:00Z")
        self.assert_events([trace, "-b", "Dec 31 23:50:00"], range(60))
        self.assert_events(
            [trace, "-b", "Jul 20 00:00:00"], range(60), message="before the trace or"
        )

    def test_resolves_repeated_dst_hour_by_trace_or_zone(self):
        options = {"env": CENTRAL_EUROPE}
        for offset in "+02:00", "+01:00":
            trace = self.make_trace(f"2026-10-25T02:00{offset}", 50)
            for text in "02:30", "2026-10-25 02:30", "Oct 25 02:30:00":
                self.assert_events([trace, "-b", text], range(30, 50), **options)
        trace = self.make_trace("2026-10-25T02:00+02:00", 120)
        note = r"more than once.*\+0200.*\+0100"
        self.assert_events(
            [trace, "-b", "2026-10-25 02:30"], range(30, 120), message=note, **options
        )
        self.assert_events([trace, "-b", "Sun 2026-10-25 02:30:00 CEST"], range(30, 120), **options)
        self.assert_events([trace, "-b", "Sun 2026-10-25 02:30:00 CET"], range(90, 120), **options)

    def test_notes_skipped_dst_hour(self):
        trace = self.make_trace("2027-03-28T01:30+01:00")
        self.assert_events(
            [trace, "-b", "02:10"], range(40, 60), 0, "doesn't exist", env=CENTRAL_EUROPE
        )

    def test_notes_date_for_trace_without_epoch_clock(self):
        trace = self.write_trace(UNPACKETIZED, stream=encode_unpacketized_stream([1, 2, 3]))
        for text in "2027-01-02", "Jan 02 10:00:00":
            self.assert_events([trace, "-e", text], [1, 2, 3], message="the trace has none")
        self.assert_events([trace, "-b", "[    0.000002]"], [2, 3])


class Shifts(TimeTestCase):
    def run_shift(self, text):
        trace = self.write_trace(UNPACKETIZED, stream=encode_unpacketized_stream([0]))
        return run_program(
            trace, "--clock-seconds", "--shift", f"{trace}={text}", env=CENTRAL_EUROPE
        )

    def test_shift_accepts_printed_forms(self):
        for text in [
            "2027-01-03T00:10:00,000000000+01:00",
            "Sun Jan  3 00:10:00 CET 2027",
            "[2027-01-03 00:10:00.000000000]",
            "[1798931400.000000]",
        ]:
            result = self.run_shift(text)
            self.assertEqual((result.stdout[:22], result.stderr), ("[1798931400.000000000]", ""))

    def test_ambiguous_shift_gives_error_or_note(self):
        for text, status, message in [
            ("27-01-03", 2, "four digits"),
            ("Jan 03 00:10:00", 2, "with its year"),
            ("00:10", 2, "with its year"),
            ("2027-01-03 00:10 IST", 2, "UTC offset"),
            ("9999-01-01", 2, "292 years"),
            ("20270103", 0, "as seconds"),
            ("2026-10-25 02:30", 0, "occurs twice"),
            ("2027-03-28 02:30", 0, "doesn't exist"),
        ]:
            result = self.run_shift(text)
            self.assertEqual(result.returncode, status, text)
            self.assertIn(message, result.stderr)
