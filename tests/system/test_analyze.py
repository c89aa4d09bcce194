"""Tests each analysis and the options of `ctfkit analyze` on small traces."""

import json

from support import TraceTestCase, run_program
from trace_builder import EPOCH, SPECIAL_CHARACTERS, TraceBuilder

KERNEL_CLASSES = {
    "sched_switch": "prev_tid prev_state next_comm$ next_tid",
    "sched_waking": "tid",
    "sched_process_fork": "child_comm$ child_tid child_pid",
    "lttng_statedump_process_state": "tid pid vtid name$",
    "lttng_statedump_file_descriptor": "pid fd filename$",
    "lttng_statedump_block_device": "dev diskname$",
    "irq_handler_entry": "irq name$",
    "irq_handler_exit": "irq",
    "irq_softirq_entry": "vec",
    "irq_softirq_exit": "vec",
    "net_dev_queue": "skbaddr name$",
    "net_if_receive_skb": "skbaddr name$",
    "block_rq_issue": "dev sector nr_sector rwbs",
    "block_rq_complete": "dev sector",
    "syscall_entry_openat": "dfd filename$",
    "syscall_entry_dup": "fildes",
    "syscall_entry_pipe": "flags",
    **{f"syscall_entry_{name}": "fd" for name in ("read", "write", "close", "fsync", "futex")},
    **{
        f"syscall_exit_{name}": "ret"
        for name in ("openat", "dup", "read", "write", "close", "fsync", "futex")
    },
    "syscall_exit_pipe": "ret read_fd write_fd",
}
BLOCKED = 1
AT_FDCWD = 2**64 - 100
ENOENT_RESULT = 2**64 - 2


def add_events(builder, events, cpu=0):
    for event in events:
        builder.add_event(*event, cpu=cpu)
    return builder


def build_kernel_trace(*cpu_events):
    builder = TraceBuilder(KERNEL_CLASSES)
    builder.metadata = builder.metadata.replace(
        "uint64_t read_fd; uint64_t write_fd;", "uint64_t fildes[2];"
    )
    for cpu, events in enumerate(cpu_events):
        add_events(builder, events, cpu)
    return builder


def select_columns(rows, keys):
    return [tuple(row[key] for key in keys.split()) for row in rows]


class AnalyzeTestCase(TraceTestCase):
    def run_analysis(self, *arguments):
        result = run_program("analyze", *arguments, "--json")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return json.loads(result.stdout)

    def assert_error(self, arguments, status, message):
        with self.subTest(arguments=arguments):
            result = run_program("analyze", *arguments)
            self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
            self.assertIn(message, result.stderr)


class CriticalPathTest(AnalyzeTestCase):
    def write_mutex_chain(self):
        """`client` waits for `server`, which waits for `holder`."""
        return build_kernel_trace(
            [
                (0, "sched_switch", 0, 0, "client", 10),
                (100, "syscall_entry_futex", 1),
                (200, "sched_switch", 10, BLOCKED, "server", 20),
                (300, "syscall_entry_futex", 2),
                (400, "sched_switch", 20, BLOCKED, "holder", 30),
                (5000, "sched_waking", 20),
                (5100, "sched_switch", 30, 0, "server", 20),
                (5200, "syscall_exit_futex", 0),
                (5500, "sched_waking", 10),
                (5700, "sched_switch", 20, 0, "client", 10),
                (6000, "syscall_exit_futex", 0),
            ]
        ).write_trace(self)

    def assert_path(self, report, begin, steps):
        """Checks the `steps`, and that they are contiguous from `begin` and fill the span."""
        self.assertEqual(select_columns(report["path"], "tid state duration_ns waiters"), steps)
        time = EPOCH + begin
        for step in report["path"]:
            self.assertEqual(step["begin"], time)
            time += step["duration_ns"]
        total = time - EPOCH - begin
        self.assertEqual(sum(cause["duration_ns"] for cause in report["causes"]), total)
        if report["span"]:
            self.assertEqual(report["span"]["duration_ns"], total)

    def test_mutex_chain(self):
        report = self.run_analysis("critical-path", self.write_mutex_chain())
        steps = [
            (10, "running", 100, []),
            (20, "running", 100, [10]),
            (20, "running", 100, [10]),
            (30, "running", 4600, [10, 20]),
            (20, "runnable", 100, [10]),
            (20, "running", 100, [10]),
            (20, "running", 300, [10]),
            (10, "runnable", 200, []),
            (10, "running", 300, []),
        ]
        self.assert_path(report, 100, steps)
        self.assertEqual(
            report["summary"],
            "client (10) waited in futex for server (20) [90%], "
            "which waited in futex for holder (30) [78%], which was running [78%]",
        )

    def test_tid_follows_thread_in_time_range(self):
        arguments = "--tid", 20, "-b", "start+1000ns", "-e", "start+5150ns"
        report = self.run_analysis("critical-path", self.write_mutex_chain(), *arguments)
        steps = [(30, "running", 4000, [20]), (20, "runnable", 100, []), (20, "running", 50, [])]
        self.assert_path(report, 1000, steps)

    def test_unknown_tid_and_empty_selection(self):
        arguments = ["critical-path", self.write_mutex_chain()]
        self.assert_error([*arguments, "--tid", 99], 2, "thread 99 has no scheduling events")
        self.assert_error([*arguments, "--span", "read"], 2, "no complete span is selected")

    def test_loopback_follows_sender(self):
        trace = build_kernel_trace(
            [
                (0, "sched_switch", 0, 0, "client", 10),
                (100, "syscall_entry_read", 3),
                (200, "sched_switch", 10, BLOCKED, "unrelated", 30),
                (3100, "irq_softirq_entry", 3),
                (3200, "net_if_receive_skb", 0xABC0, "lo"),
                (3300, "sched_waking", 10),
                (3400, "irq_softirq_exit", 3),
                (3500, "sched_switch", 30, 0, "client", 10),
                (3600, "syscall_exit_read", 1),
            ],
            [(50, "sched_switch", 0, 0, "server", 20), (3000, "net_dev_queue", 0xABC0, "lo")],
        ).write_trace(self)
        steps = [
            (10, "running", 100, []),
            (20, "running", 3100, [10]),
            (10, "runnable", 200, []),
            (10, "running", 100, []),
        ]
        self.assert_path(self.run_analysis("critical-path", trace), 100, steps)

    def test_disk_interrupt_is_not_attributed_to_interrupted_thread(self):
        trace = build_kernel_trace(
            [
                (0, "lttng_statedump_block_device", 8 << 20, "sda"),
                (10, "sched_switch", 0, 0, "database", 10),
                (100, "syscall_entry_read", 3),
                (150, "block_rq_issue", 8 << 20, 64, 8, 0),
                (200, "sched_switch", 10, BLOCKED, "unrelated", 30),
                (9000, "irq_handler_entry", 14, "ahci"),
                (9100, "block_rq_complete", 8 << 20, 64),
                (9200, "sched_waking", 10),
                (9300, "irq_handler_exit", 14),
                (9400, "sched_switch", 30, 0, "database", 10),
                (9500, "syscall_exit_read", 4096),
            ]
        ).write_trace(self)
        report = self.run_analysis("critical-path", trace)
        states = ("running", 100), ("blocked", 9000), ("runnable", 200), ("running", 100)
        self.assert_path(report, 100, [(10, *state, []) for state in states])
        self.assertEqual(select_columns(report["causes"], "syscall reason")[0], ("read", "disk"))
        disks = self.run_analysis("io", trace)["disks"]
        self.assertEqual(select_columns(disks, "name read_bytes total_ns"), [("sda", 4096, 8950)])


class InputOutputTest(AnalyzeTestCase):
    def setUp(self):
        super().setUp()
        self.builder, self.time = build_kernel_trace(), 0
        self.add_event("lttng_statedump_process_state", 10, 10, 10, "parent")
        self.add_event("lttng_statedump_file_descriptor", 10, 1, "/var/log/out")
        self.add_event("sched_switch", 0, 0, "parent", 10)

    def add_event(self, name, *values):
        self.time += 100
        self.builder.add_event(self.time, name, *values)

    def add_syscall(self, name, arguments, *results):
        self.add_event(f"syscall_entry_{name}", *arguments)
        self.add_event(f"syscall_exit_{name}", *results)

    def assert_files(self, expected):
        report = self.run_analysis("io", self.builder.write_trace(self))
        rows = select_columns(report["files"], "path read_bytes written_bytes sync_count total_ns")
        self.assertCountEqual(rows, expected)
        return report

    def test_state_dump_names_descriptor(self):
        self.add_syscall("write", [1], 12)
        self.add_syscall("fsync", [1], 0)
        self.assert_files([("/var/log/out", 0, 12, 1, 200)])

    def test_open_dup_and_close(self):
        self.add_syscall("openat", [AT_FDCWD, "/a"], 3)
        self.add_syscall("dup", [3], 4)
        self.add_syscall("close", [3], 0)
        self.add_syscall("openat", [AT_FDCWD, "/missing"], ENOENT_RESULT)
        self.add_syscall("openat", [AT_FDCWD, "/b"], 3)
        self.add_syscall("read", [4], 100)
        self.add_syscall("read", [3], 7)
        self.add_syscall("read", [3], ENOENT_RESULT)
        self.assert_files([("/a", 100, 0, 0, 100), ("/b", 7, 0, 0, 200)])

    def test_fork_copies_descriptors(self):
        self.add_syscall("pipe", [0], 0, 5, 6)
        self.add_syscall("openat", [AT_FDCWD, "/a"], 3)
        self.add_event("sched_process_fork", "child", 11, 11)
        self.add_syscall("close", [3], 0)
        self.add_syscall("openat", [AT_FDCWD, "/b"], 3)
        self.add_syscall("write", [3], 1)
        self.add_syscall("write", [6], 20)
        self.add_event("sched_switch", 10, 0, "child", 11)
        self.add_syscall("read", [3], 300)
        self.add_syscall("read", [5], 20)
        report = self.assert_files(
            [("/a", 300, 0, 0, 100), ("/b", 0, 1, 0, 100), ("(pipe)", 20, 20, 0, 200)]
        )
        self.assertCountEqual(
            select_columns(report["processes"], "name pid read_bytes written_bytes"),
            [("parent", 10, 0, 21), ("child", 11, 320, 0)],
        )


class UserSpaceTest(AnalyzeTestCase):
    def test_heap(self):
        classes = {
            "malloc": "size ptr",
            "calloc": "nmemb size ptr",
            "realloc": "in_ptr size ptr",
            "free": "ptr",
        }
        builder = TraceBuilder(
            {f"lttng_ust_libc:{name}": fields for name, fields in classes.items()}, "vpid vtid ip"
        )
        calls = [
            ("malloc", 7, 0xA, 100, 0x1000),
            ("calloc", 7, 0xB, 4, 50, 0x2000),
            ("realloc", 7, 0xC, 0x1000, 400, 0x3000),
            ("malloc", 8, 0xA, 5, 0x2000),
            ("free", 7, 0xD, 0x3000),
            ("free", 7, 0xD, 0x9000),
            # A failed realloc keeps the old block.
            ("realloc", 7, 0xC, 0x2000, 2**40, 0),
        ]
        for time, (name, pid, *values) in enumerate(calls):
            builder.add_event(time, f"lttng_ust_libc:{name}", pid, pid, *values)
        report = self.run_analysis("heap", builder.write_trace(self))
        keys = "pid outstanding_bytes outstanding_count peak_bytes allocated_bytes"
        self.assertEqual(
            select_columns(report["processes"], keys), [(7, 200, 1, 600, 700), (8, 5, 1, 5, 5)]
        )
        self.assertCountEqual(
            select_columns(report["call_sites"], "pid call_site outstanding_bytes"),
            [(7, "0xB", 200), (8, "0xA", 5), (7, "0xA", 0), (7, "0xC", 0)],
        )

    def test_ros2(self):
        classes = {
            "rcl_node_init": "node_handle node_name$ namespace$",
            "rcl_subscription_init": (
                "subscription_handle node_handle rmw_subscription_handle topic_name$"
            ),
            "rclcpp_subscription_init": "subscription_handle subscription",
            "rclcpp_subscription_callback_added": "subscription callback",
            "rclcpp_callback_register": "callback symbol$",
            "rcl_publish": "message",
            "rmw_publish": "timestamp",
            "rmw_take": "rmw_subscription_handle source_timestamp taken",
            "callback_start": "callback",
            "callback_end": "callback",
        }
        builder = TraceBuilder(
            {f"ros2:{name}": fields for name, fields in classes.items()}, "vpid vtid"
        )
        for time, name, pid, *values in [
            (1, "rcl_node_init", 7, 1, "listener", "/robot"),
            (2, "rcl_subscription_init", 7, 2, 1, 3, "/scan"),
            (3, "rclcpp_subscription_init", 7, 2, 4),
            (4, "rclcpp_subscription_callback_added", 7, 4, 5),
            (5, "rclcpp_callback_register", 7, 5, "on_scan"),
            (100, "rcl_publish", 8, 9),
            (110, "rmw_publish", 8, 12345),
            (300, "rmw_take", 7, 3, 12345, 0),
            (400, "rmw_take", 7, 3, 12345, 1),
            (500, "callback_start", 7, 5),
            (1200, "callback_end", 7, 5),
            (1300, "callback_start", 7, 5),
        ]:
            builder.add_event(time, f"ros2:{name}", pid, pid, *values)
        report = self.run_analysis("ros2", builder.write_trace(self))
        self.assertEqual(
            select_columns(
                report["callbacks"], "node topic symbol count incomplete_count total_ns"
            ),
            [("/robot/listener", "/scan", "on_scan", 1, 1, 700)],
        )
        self.assertEqual(
            select_columns(report["topics"], "topic count total_ns"), [("/scan", 1, 300)]
        )


class ThreadIdentityTest(AnalyzeTestCase):
    def test_pid_namespaces_with_equal_inner_ids(self):
        build_kernel_trace(
            *(
                [
                    (0, "lttng_statedump_process_state", tid, tid, 1, name),
                    (10, "sched_switch", 0, 0, name, tid),
                    (2000, "sched_switch", tid, BLOCKED, "swapper", 0),
                ]
                for tid, name in ((500, "first"), (600, "second"))
            )
        ).write_trace(self, "session/kernel")
        builder = TraceBuilder({"app:job_begin": "id", "app:job_end": "id"}, "vpid vtid")
        for cpu, begin, end in ((0, 100, 500), (1, 200, 900)):
            events = [(begin, "app:job_begin", 1, 1, cpu), (end, "app:job_end", 1, 1, cpu)]
            add_events(builder, events, cpu)
        builder.write_trace(self, "session/ust")
        report = self.run_analysis("latency", self.directory / "session")
        self.assertEqual(
            select_columns(report["slowest"], "tid thread_name duration_ns"),
            [(600, "second", 700), (500, "first", 400)],
        )

    def test_perf_raw_syscalls(self):
        builder = TraceBuilder(
            {
                "raw_syscalls:sys_enter": "perf_tid perf_pid id",
                "raw_syscalls:sys_exit": "perf_tid perf_pid id ret",
            }
        )
        builder.metadata = builder.metadata.replace("env {", 'env { machine = "x86_64";')
        events = [
            (100, "raw_syscalls:sys_enter", 11, 10, 0),
            (200, "raw_syscalls:sys_enter", 12, 10, 1),
            (900, "raw_syscalls:sys_exit", 11, 10, 0, 5),
            (950, "raw_syscalls:sys_exit", 12, 10, 1, 5),
        ]
        report = self.run_analysis("latency", add_events(builder, events).write_trace(self))
        self.assertEqual(
            select_columns(report["slowest"], "kind name tid pid duration_ns"),
            [("syscall", "read", 11, 10, 800), ("syscall", "write", 12, 10, 750)],
        )

    def test_control_characters_are_escaped(self):
        name = 'a\x1b[2J\n\x07"\\\u202e'
        trace = build_kernel_trace(
            [
                (0, "lttng_statedump_process_state", 10, 10, 10, name),
                (1, "sched_switch", 0, 0, name, 10),
                (10, "syscall_entry_openat", AT_FDCWD, SPECIAL_CHARACTERS),
                (900, "syscall_exit_openat", 3),
                (910, "syscall_entry_read", 3),
                (920, "irq_handler_entry", 14, name),
                (930, "irq_handler_exit", 14),
                (940, "syscall_exit_read", 1),
            ]
        ).write_trace(self)
        for arguments in (
            [],
            ["cpu"],
            ["latency", "--histogram", "--by", "@comm,filename"],
            ["critical-path"],
            ["io"],
        ):
            with self.subTest(arguments=arguments):
                result = run_program("analyze", *arguments, trace)
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertIn("[2J", result.stdout)
                self.assertNotRegex(result.stdout, "[\x00-\x09\x0b-\x1f]|\\[2J\n")
        self.assertEqual(self.run_analysis("cpu", trace)["threads"][0]["name"], name)
        self.assertEqual(self.run_analysis("io", trace)["files"][0]["path"], SPECIAL_CHARACTERS)


class OptionTest(AnalyzeTestCase):
    MATCH = ("--match", "request,reply,id=request_id")

    def setUp(self):
        super().setUp()
        builder = TraceBuilder({"request": "id method$", "reply": "request_id"}, "tid")
        events = [
            (0, "request", 1, 7, "GET"),
            (100, "request", 2, 8, "PUT"),
            (200, "reply", 1, 8),
            (1000, "reply", 2, 7),
            (2000, "request", 1, 9, "GET"),
            (2070, "reply", 1, 9),
            (3000, "request", 1, 10, "GET"),
        ]
        self.trace = add_events(builder, events).write_trace(self)

    def run_latency(self, *arguments):
        return self.run_analysis("latency", self.trace, *arguments)

    def write_profile(self, text):
        path = self.directory / "profile.json"
        path.write_text(text)
        return path

    def test_match_pairs_by_key_across_threads(self):
        report = self.run_latency(*self.MATCH)
        self.assertEqual(select_columns(report["groups"], "count incomplete_count"), [(3, 1)])
        self.assertEqual(
            select_columns(report["slowest"], "duration_ns tid end_fields"),
            [(1000, 1, {"request_id": 7}), (100, 2, {"request_id": 8}), (70, 1, {"request_id": 9})],
        )

    def test_pair_nests_within_thread(self):
        rows = self.run_latency("--pair", "request,reply")["slowest"]
        self.assertEqual(select_columns(rows, "duration_ns tid"), [(900, 2), (200, 1), (70, 1)])

    def test_min_duration_and_top(self):
        for option, value, durations in (
            ("--min-duration", "100ns", [(1000,), (100,)]),
            ("--top", 1, [(1000,)]),
        ):
            rows = self.run_latency(*self.MATCH, option, value)["slowest"]
            self.assertEqual(select_columns(rows, "duration_ns"), durations)

    def test_by_groups_spans(self):
        rows = self.run_latency(*self.MATCH, "--by", "method,@tid")["groups"]
        self.assertEqual(
            select_columns(rows, "by count total_ns"),
            [({"method": "GET", "@tid": 1}, 2, 1070), ({"method": "PUT", "@tid": 2}, 1, 100)],
        )

    def test_histogram_has_power_of_two_bins(self):
        (group,) = self.run_latency(*self.MATCH, "--histogram")["groups"]
        self.assertEqual(
            select_columns(group["histogram"], "min_ns count"),
            [(64, 2), (128, 0), (256, 0), (512, 1)],
        )

    def test_timer_handlers_are_interrupts(self):
        for prefix in ("timer_", "timer:", ""):
            begin, end = f"{prefix}hrtimer_expire_entry", f"{prefix}hrtimer_expire_exit"
            builder = TraceBuilder({begin: "hrtimer", end: "hrtimer"})
            builder.add_event(10, begin, 1)
            builder.add_event(35, end, 1)
            rows = self.run_analysis("latency", builder.write_trace(self))["groups"]
            self.assertEqual(select_columns(rows, "kind total_ns"), [("irq", 25)])

    def test_profile_defines_spans(self):
        rule = {"begin": "request", "end": "reply", "matching": "key", "label": "method"}
        rule |= {"key": "id", "end_key": "request_id"}
        rows = self.run_latency("--profile", self.write_profile(json.dumps({"spans": [rule]})))
        self.assertEqual(
            select_columns(rows["groups"], "name count total_ns"),
            [("GET", 2, 1070), ("PUT", 1, 100)],
        )

    def test_profile_names_that_the_trace_lacks_give_warnings(self):
        span = {"begin": "request", "end": "reply", "matching": "key"}
        span |= {"key": "id", "end_key": "request_id"}
        context = {"event": "request", "action": "context", "fields": {"name": "method"}}
        unpaired = "pairs no events: the trace lacks them, or an earlier rule pairs them"
        for span_change, event_change, expected in (
            ({}, {}, None),
            ({"end": "Reply"}, {}, f"the rule for `request` and `Reply` {unpaired}"),
            ({"key": "ID"}, {}, "the event `request` has no integer or string field `ID`"),
            ({"end_key": "x"}, {}, "the event `reply` has no integer or string field `x`"),
            ({"label": "x"}, {}, "the event `request` has no integer or string field `x`"),
            ({}, {"event": "requests"}, "the trace has no event `requests`"),
            ({}, {"fields": {"name": "id"}}, "the event `request` has no string field `id`"),
            ({}, {"if": {"x": 1}}, "the event `request` has no integer or string field `x`"),
        ):
            profile = {"spans": [span | span_change], "events": [context | event_change]}
            path = self.write_profile(json.dumps(profile))
            result = run_program(self.trace, "-o", "trace-event", "--profile", path)
            self.assertEqual(
                result.stderr, f"ctfkit: {path}: warning: {expected}\n" if expected else ""
            )

    def test_invalid_profile(self):
        for text, message in (
            ("{", "profile.json:1: "),
            ("[]", "profile.json:1: expected an object"),
            ('{\n"span": []}', "profile.json:2: unknown key `span`"),
            ('{"spans": [{"begin": "a"}]}', "`end` is missing"),
            ('{"events": [{"event": "a", "action": "swich"}]}', "unknown action `swich`"),
            ('{"events": [{"event": "a", "action": "switch"}]}', "needs `tid` in `fields`"),
            ("{}\0", "null bytes"),
        ):
            self.assert_error([self.trace, "--profile", self.write_profile(text)], 2, message)

    def test_missing_events_are_named(self):
        for arguments, message in (
            ([], "--pair or --match"),
            (["cpu"], "lttng enable-event -k 'sched_*'"),
            (["latency"], "no spans"),
            (["critical-path"], "no context switches"),
            (["io"], "no reads, writes or disk requests"),
            (["heap"], "no allocations"),
            (["ros2"], "no ROS 2 callbacks"),
        ):
            self.assert_error([*arguments, self.trace], 1, message)

    def test_usage_errors(self):
        self.assert_error(["cpu"], 2, "`analyze cpu` needs an input")
        for analysis, options, message in (
            ("latncy", [], "`latncy` is neither an input nor an analysis"),
            ("cpu", ["--histogram"], "--histogram does not apply to `analyze cpu`"),
            ("latency", ["--tid", 1], "--tid does not apply to `analyze latency`"),
            ("critical-path", ["--tid", 1, "--span", "a"], "excludes --span"),
            ("latency", ["--pair", "request"], "--pair takes BEGIN,END[,FIELD]"),
            ("latency", ["--match", "request,reply"], "--match takes BEGIN,END,FIELD"),
            ("latency", ["--match", "request,reply,missing"], "missing"),
            ("latency", [*self.MATCH, "--by", "missing"], "missing"),
            ("latency", ["--kind", "disk"], "--kind"),
            ("latency", ["--top", 0], "--top"),
            ("latency", ["--min-duration", "long"], "--min-duration takes a duration"),
        ):
            self.assert_error([analysis, self.trace, *options], 2, message)
