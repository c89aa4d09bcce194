"""Random sequences of events that contradict each other still give consistent reports."""

import itertools
import json
import random

from support import TraceTestCase, run_program
from trace_builder import TraceBuilder

CLASSES = {
    "sched_switch": "prev_tid prev_state next_tid next_comm$",
    "thread_switched_in": "thread_id name$",
    "thread_switched_out": "",
    "sched_waking": "tid",
    "sched_wakeup": "tid",
    "sched_process_fork": "child_tid child_pid",
    "sched_process_exec": "tid old_tid",
    "sched_process_exit": "tid",
    "sched_process_free": "tid",
    "lttng_statedump_process_state": "tid pid vtid file_table_address",
    "lttng_statedump_file_descriptor": "file_table_address fd filename$",
    "syscall_entry_read": "fd",
    "syscall_exit_read": "ret",
    "syscall_entry_openat": "dfd filename$",
    "syscall_exit_openat": "ret",
    "irq_softirq_entry": "vec",
    "irq_softirq_exit": "vec",
    "net_dev_queue": "skbaddr name$",
    "net_if_receive_skb": "skbaddr name$",
    "block_rq_issue": "dev sector nr_sector",
    "block_rq_complete": "dev sector",
    "job_begin": "id",
    "job_end": "id",
    "lttng_ust_libc:realloc": "in_ptr size ptr",
    "lttng_ust_libc:free": "ptr",
    "ros2:callback_start": "callback",
    "ros2:callback_end": "callback",
    "ros2:rclcpp_timer_callback_added": "timer_handle callback",
}
TRACE_COUNT, EVENT_COUNT = 6, 3000


def build_random_trace(rng):
    context = rng.choice(["", "vtid vpid", "tid"])
    builder = TraceBuilder(CLASSES, context)
    time = 10**9
    for _ in range(EVENT_COUNT):
        name = rng.choice([*CLASSES, *["sched_switch"] * 4])
        values = [
            rng.choice(["lo", "idle", "/a", ""])
            if field.endswith("$")
            else rng.choice([0, 1, 16, 64] if field == "prev_state" else range(5))
            for field in f"{context} {CLASSES[name]}".split()
        ]
        steps = [rng.randrange(100), -rng.randrange(50), -(time // 3), 10**6 - time]
        time = max(time + rng.choices(steps, [1000, 10, 1, 1])[0], 0)
        builder.add_event(time, name, *values, cpu=rng.randrange(3))
    return builder


class RandomEvents(TraceTestCase):
    def read_json(self, *arguments):
        result = run_program(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def assert_slices_are_nested(self, records):
        begin_times = {}
        for record in (record for record in records if record["ph"] != "M"):
            self.assertGreaterEqual(min(record["ts"], record.get("dur", 0)), 0)
            stack = begin_times.setdefault((record["pid"], record["tid"]), [])
            if record["ph"] == "B":
                stack.append(record["ts"])
            elif record["ph"] == "E":
                stack.pop()
        self.assertFalse(any(begin_times.values()))

    def test_reports_are_consistent(self):
        for seed in range(TRACE_COUNT):
            with self.subTest(seed=seed):
                trace = build_random_trace(random.Random(seed)).write_trace(self, f"trace{seed}")
                report = self.read_json("analyze", trace, "--by", "@tid,id", "--json")
                self.assertEqual(
                    sum(thread["running_ns"] for thread in report["cpu"]["threads"]),
                    sum(cpu["busy_ns"] for cpu in report["cpu"]["cpus"]),
                )
                for group in report["latency"]["groups"]:
                    self.assertLessEqual(group["self_ns"], group["total_ns"])
                for process in report["heap"]["processes"]:
                    self.assertLessEqual(process["outstanding_bytes"], process["peak_bytes"])
                path = self.read_json("analyze", "critical-path", trace, "--tid", 2, "--json")[
                    "path"
                ]
                for step, following in itertools.pairwise(path):
                    self.assertEqual(step["begin"] + step["duration_ns"], following["begin"])
                for selection in [], ["--where", "@tid in (1, 2)"]:
                    timeline = self.read_json(trace, "-o", "trace-event", *selection)
                    self.assert_slices_are_nested(timeline["traceEvents"])
