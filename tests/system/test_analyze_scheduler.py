"""Compares the analyses of simulated kernel traces with the simulator's true values."""

import json
import math
import os
import unittest
from collections import Counter, defaultdict
from pathlib import Path

from scheduler_simulator import Simulator
from support import ROOT, TraceTestCase, run_program
from trace_builder import EPOCH

CORPUS = Path(os.environ.get("CTFKIT_CORPUS", ROOT.parent / "shared/corpus"))
SEEDS = range(3)
KNOWN_STATE_KEYS = ("running_ns", "runnable_ns", "blocked_ns")
STATE_KEYS = (*KNOWN_STATE_KEYS, "unknown_ns")
THREAD_KEYS = (*STATE_KEYS, "switch_count", "preemption_count")
ALL_ROWS = ("--top", 100_000)


def format_time(time):
    return f"{(EPOCH + time) // 10**9}.{(EPOCH + time) % 10**9:09}"


def sum_intervals(simulator, begin=0, end=math.inf, segment=None):
    """Returns the true totals by (name, tid) and by CPU, clipped to `begin` and `end`."""
    threads, cpus = defaultdict(Counter), defaultdict(Counter)
    for thread in simulator.threads:
        for interval in thread.intervals if segment in (None, thread.segment) else ():
            duration = min(interval.end, end) - max(interval.begin, begin)
            if duration < 0:
                continue
            if interval.state == "running":
                cpus[interval.cpu]["busy_ns" if thread.tid else "idle_ns"] += duration
            if thread.tid:
                totals = threads[thread.name, thread.tid]
                totals[f"{interval.state}_ns"] += duration
                totals["switch_count"] += interval.state == "running"
                totals["preemption_count"] += interval.is_preempted
    return threads, cpus


def select_counts(row, keys):
    return Counter({key: row[key] for key in keys})


class SimulatorTestCase(TraceTestCase):
    def run_analysis(self, *arguments):
        result = run_program("analyze", *arguments, "--json", *ALL_ROWS)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def assert_cpu_times(self, simulator, arguments, **selection):
        report = self.run_analysis("cpu", *arguments)
        threads, cpus = sum_intervals(simulator, **selection)
        self.assertEqual(report["gap_count"], 0)
        self.assertEqual(len(report["threads"]), len(threads))
        for row in report["threads"]:
            self.assertEqual(select_counts(row, THREAD_KEYS), threads[row["name"], row["tid"]], row)
        self.assertEqual(
            {row["cpu"]: select_counts(row, ("busy_ns", "idle_ns")) for row in report["cpus"]}, cpus
        )

    def assert_latencies(self, simulator, arguments, is_selected=lambda event: True):
        report = self.run_analysis("latency", *arguments)
        spans = [span for span in simulator.spans if is_selected(span.begin)]
        groups = defaultdict(list)
        for span in spans:
            groups[span.kind, span.name].append(span)
        self.assertTrue(groups)
        self.assertCountEqual([(row["kind"], row["name"]) for row in report["groups"]], groups)
        for row in report["groups"]:
            group = groups[row["kind"], row["name"]]
            complete = [span for span in group if span.duration]
            durations = sorted(span.duration for span in complete)
            expected = {
                "count": len(complete),
                "incomplete_count": len(group) - len(complete),
                "total_ns": sum(durations),
                "self_ns": sum(span.duration - span.child_duration for span in complete),
            }
            if durations:
                expected |= {"min_ns": durations[0], "max_ns": durations[-1]}
                self.assertAlmostEqual(row["mean_ns"], sum(durations) / len(durations), delta=1)
                for percent in (50, 90, 99):
                    value = durations[math.ceil(percent * len(durations) / 100) - 1]
                    self.assertAlmostEqual(row[f"p{percent}_ns"], value, delta=value / 100, msg=row)
            self.assertEqual({key: row[key] for key in expected}, expected, row)
        self.assertCountEqual(
            [
                (row["kind"], row["name"], row["tid"] or 0, row["begin"], row["duration_ns"])
                for row in report["slowest"]
            ],
            [
                (span.kind, span.name, span.tid, EPOCH + span.begin.time, span.duration)
                for span in spans
                if span.duration
            ],
        )


class LosslessTest(SimulatorTestCase):
    def test_results_equal_true_values(self):
        for seed in SEEDS:
            simulator = Simulator(seed, segment_count=1 + seed % 2)
            trace = simulator.write_trace(self, f"trace{seed}")
            for job_count in (1, 3):
                with self.subTest(seed=seed, job_count=job_count):
                    self.assert_cpu_times(simulator, [trace, "--jobs", job_count])
                    self.assert_latencies(simulator, [trace, "--jobs", job_count])

    def test_states_add_up_to_lifetime(self):
        simulator = Simulator(3)
        lifetimes = {
            thread.name: thread.intervals[-1].end - thread.intervals[0].begin
            for thread in simulator.threads
            if thread.tid
        }
        rows = self.run_analysis("cpu", simulator.write_trace(self))["threads"]
        self.assertLess(len({row["tid"] for row in rows}), len(rows), "no tid is reused")
        self.assertEqual(
            {row["name"]: select_counts(row, STATE_KEYS).total() for row in rows}, lifetimes
        )

    def test_event_selection_chooses_spans_by_begin_event(self):
        simulator = Simulator(4)
        trace = simulator.write_trace(self)
        for option, value, is_selected in (
            ("--event", "syscall_*", lambda event: event.name.startswith("syscall_")),
            ("--event", "syscall_entry_read", lambda event: event.name == "syscall_entry_read"),
            ("--event", "sched_waking", lambda event: event.name == "sched_waking"),
            ("--event", "irq_softirq_entry", lambda event: event.name == "irq_softirq_entry"),
            ("--where", "fd == 3", lambda event: "syscall" in event.name and event.values == (3,)),
            ("--stream", "channel0_1", lambda event: event.cpu == 1),
        ):
            for job_count in (1, 3):
                with self.subTest(option=option, value=value, job_count=job_count):
                    arguments = [trace, option, value, "--jobs", job_count]
                    self.assert_latencies(simulator, arguments, is_selected)
                    self.assert_cpu_times(simulator, arguments)

    def test_time_range_clips_states_but_not_spans(self):
        for segment_count in (1, 2):
            simulator = Simulator(5, segment_count=segment_count)
            trace = simulator.write_trace(self, f"trace{segment_count}")
            # Both bounds are the times of begin events, since the range includes its bounds.
            begin, end = (simulator.spans[index].begin.time for index in (150, 400))
            for job_count in (1, 3):
                with self.subTest(segment_count=segment_count, job_count=job_count):
                    arguments = [trace, "-b", format_time(begin), "-e", format_time(end)]
                    arguments += ["--jobs", job_count]
                    self.assert_cpu_times(simulator, arguments, begin=begin, end=end)
                    self.assert_latencies(
                        simulator, arguments, lambda event, b=begin, e=end: b <= event.time <= e
                    )

    def test_segment_selects_one_boot(self):
        simulator = Simulator(6, step_count=600, segment_count=3)
        trace = simulator.write_trace(self)
        for segment in range(3):
            with self.subTest(segment=segment):
                arguments = [trace, "--segment", segment]
                self.assert_cpu_times(simulator, arguments, segment=segment)
                self.assert_latencies(
                    simulator, arguments, lambda event, index=segment: event.segment == index
                )


class LossTest(SimulatorTestCase):
    def generate_traces(self):
        for seed in SEEDS:
            simulator = Simulator(seed, segment_count=1 + seed % 2)
            for loss in ("events", "packets"):
                yield simulator, simulator.write_trace(self, f"{loss}{seed}", loss)

    def test_known_times_do_not_exceed_true_times(self):
        for simulator, trace in self.generate_traces():
            with self.subTest(trace=trace.name):
                report = self.run_analysis("cpu", trace)
                threads, cpus = sum_intervals(simulator)
                self.assertGreater(report["gap_count"], 0)
                # A loss can hide the reuse of a tid, so times are compared by tid.
                true_times, known_times = Counter(), Counter()
                for key in KNOWN_STATE_KEYS:
                    for (_, tid), totals in threads.items():
                        true_times[tid, key] += totals[key]
                    for row in report["threads"]:
                        known_times[row["tid"], key] += row[key]
                self.assertEqual(known_times - true_times, Counter())
                self.assertGreater(known_times.total(), true_times.total() / 4)
                for row in report["cpus"]:
                    self.assertLessEqual(select_counts(row, cpus[row["cpu"]]), cpus[row["cpu"]])

    def assert_complete_spans_are_true(self, *kinds):
        for simulator, trace in self.generate_traces():
            with self.subTest(trace=trace.name):
                rows = self.run_analysis("latency", trace, "--kind", ",".join(kinds))["slowest"]
                true_spans = {
                    (span.kind, span.name, EPOCH + span.begin.time, span.duration)
                    for span in simulator.spans
                    if span.kind in kinds
                }
                reported = {
                    (row["kind"], row["name"], row["begin"], row["duration_ns"]) for row in rows
                }
                self.assertEqual(reported - true_spans, set())
                self.assertGreater(len(reported), len(true_spans) / 4)

    def test_complete_syscalls_and_interrupts_are_true_spans(self):
        self.assert_complete_spans_are_true("syscall", "irq", "softirq")

    def test_complete_wakeups_are_true_spans(self):
        self.assert_complete_spans_are_true("wakeup")


class TraceEventTest(SimulatorTestCase):
    def read_slices(self, *arguments):
        """Returns the name, `ts` and duration of each slice, in nanoseconds."""
        result = run_program("-o", "trace-event", *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        document = json.loads(result.stdout)
        stacks, slices = defaultdict(list), []
        for record in document["traceEvents"] if isinstance(document, dict) else document:
            time = round(1000 * record.get("ts", 0))
            self.assertGreaterEqual(time, 0, record)
            stack = stacks[record.get("pid"), record.get("tid")]
            if record["ph"] == "B":
                stack.append((record["name"], time))
            elif record["ph"] == "E":
                name, begin = stack.pop()
                slices.append((name, begin, time - begin))
            elif record["ph"] == "X":
                slices.append((record["name"], time, round(1000 * record["dur"])))
        self.assertFalse(any(stacks.values()))
        return slices

    def test_no_negative_time_after_restart(self):
        simulator = Simulator(7, step_count=600, segment_count=2)
        for loss in (None, "events", "packets"):
            with self.subTest(loss=loss):
                slices = self.read_slices(simulator.write_trace(self, f"trace_{loss}", loss))
                self.assertGreater(len(slices), 200)
                self.assertEqual([item for item in slices if item[2] < 0], [])

    def test_event_selection_keeps_true_durations(self):
        simulator = Simulator(8, segment_count=2)
        slices = self.read_slices(simulator.write_trace(self), "--event", "syscall_*")
        spans = [span for span in simulator.spans if span.kind == "syscall"]
        expected = Counter(
            (f"syscall_{span.name}", span.duration) for span in spans if span.duration
        )
        actual = Counter((name, duration) for name, _, duration in slices)
        self.assertEqual(expected - actual, Counter())
        self.assertEqual(len(slices), len(spans))


@unittest.skipUnless((CORPUS / "MANIFEST.tsv").exists(), "the corpus is missing")
class CorpusTest(SimulatorTestCase):
    """Compares the analyses of recorded traces with a direct computation from their events."""

    TRACES = (
        "tracecompass/bug446190/trace",
        "tracecompass/uneven-streams/trace",
        "babeltrace/ctf1/succeed/lttng-tracefile-rotation/trace/kernel",
    )

    @staticmethod
    def compute_totals(events):
        """Returns the running time by tid, and the count and total time of each system call."""
        running_times, syscall_counts, syscall_times = Counter(), Counter(), Counter()
        last_switches, open_syscalls = {}, {}
        for event in events:
            name, time, cpu = event["name"], event["timestamp"], event["packet"]["cpu_id"]
            tid, switch_time = last_switches.get(cpu, (0, time))
            if name == "sched_switch":
                running_times[tid] += time - switch_time
                last_switches[cpu] = event["fields"]["next_tid"], time
            elif tid and name.startswith(("syscall_entry_", "sys_")):
                open_syscalls[tid] = name.removeprefix("syscall_entry_").removeprefix("sys_"), time
            elif tid in open_syscalls and name.startswith(("syscall_exit_", "exit_syscall")):
                syscall, begin = open_syscalls.pop(tid)
                if name in (f"syscall_exit_{syscall}", "exit_syscall"):
                    syscall_counts[syscall] += 1
                    syscall_times[syscall] += time - begin
        for tid, switch_time in last_switches.values():
            running_times[tid] += time - switch_time
        del running_times[0]
        return running_times, syscall_counts, syscall_times

    def test_totals_equal_direct_computation(self):
        for name in self.TRACES:
            with self.subTest(trace=name):
                trace = CORPUS / name
                lines = run_program("-o", "jsonl", trace).stdout.splitlines()
                expected = self.compute_totals(map(json.loads, lines))
                running_times, syscall_counts, syscall_times = Counter(), Counter(), Counter()
                for row in self.run_analysis("cpu", trace)["threads"]:
                    running_times[row["tid"]] += row["running_ns"]
                for row in self.run_analysis("latency", trace, "--kind", "syscall")["groups"]:
                    syscall_counts[row["name"].removeprefix("sys_")] += row["count"]
                    syscall_times[row["name"].removeprefix("sys_")] += row["total_ns"]
                self.assertTrue(running_times)
                self.assertEqual((running_times, syscall_counts, syscall_times), expected)
