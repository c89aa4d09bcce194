"""The trace-event format, read back by Python's json."""

import json
from decimal import Decimal

from support import (
    PACKET_SIZE,
    TYPES,
    TraceTestCase,
    encode_packets,
    run_program,
)
from trace_builder import (
    EPOCH,
    SPECIAL_CHARACTERS,
    TraceBuilder,
    build_kernel_trace,
    encode_lossy_stream,
)


class Timeline:
    """Parses trace-event JSON as a viewer does. A slice is (process, thread, name, begin, end)."""

    def __init__(self, text):
        self.document = json.loads(text, parse_float=Decimal)
        self.records = self.document["traceEvents"]
        self.slices, self.instants, self.arguments = [], [], {}
        names = {
            (record["pid"], record["tid"] if record["name"] == "thread_name" else None): name
            for record in self.records
            if record["ph"] == "M" and (name := record["args"].get("name"))
        }
        stacks = {}
        for record in (record for record in self.records if record["ph"] != "M"):
            track = record["pid"], record["tid"]
            track_names = names.get((track[0], None)), names.get(track)
            time = int(1000 * record["ts"])
            if record["ph"] == "B":
                stacks.setdefault(track, []).append((record["name"], time, record["args"]))
            elif record["ph"] == "E":
                name, begin, arguments = stacks[track].pop()
                self.slices.append((*track_names, name, begin, time))
                self.arguments[name] = arguments | record["args"]
            elif record["ph"] == "X":
                self.slices.append(
                    (*track_names, record["name"], time, time + int(1000 * record["dur"]))
                )
            else:
                self.instants.append((*track_names, record["name"], time))
                self.arguments[record["name"]] = record["args"]
        assert not any(stacks.values()), "a slice is left open"

    def get_intervals(self):
        return [interval[2:] for interval in self.slices]


class TraceEvent(TraceTestCase):
    def export_timeline(self, *arguments, status=0, message=r"\A\Z"):
        result = run_program(*arguments, "-o", "trace-event")
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertRegex(result.stderr, message)
        return Timeline(result.stdout.encode())

    def write_event_sequence(self, names):
        builder = TraceBuilder(dict.fromkeys(names, ""))
        for time, name in enumerate(names):
            builder.add_event(time, name)
        return builder.write_trace(self)

    def test_preserves_nanosecond_precision(self):
        builder = TraceBuilder({"tick": ""})
        for time in (5, 6, 1005, 86_400 * 10**9 + 12):
            builder.add_event(time, "tick")
        timeline = self.export_timeline(builder.write_trace(self))
        self.assertEqual(timeline.document["otherData"]["origin_ns"], str(EPOCH + 5))
        self.assertEqual([i[3] for i in timeline.instants], [0, 1, 1000, 86_400 * 10**9 + 7])

    def test_derives_processes_and_threads_from_context(self):
        builder = TraceBuilder({"job_begin": "id", "job_end": "id"}, "vpid vtid procname$ ip")
        builder.add_event(0, "job_begin", 10, 11, "worker", 7, 1)
        builder.add_event(1, "job_begin", 10, 10, "shop", 7, 2)
        builder.add_event(2, "job_end", 10, 11, "worker", 8, 1, cpu=1)
        builder.add_event(3, "job_end", 10, 10, "shop", 9, 2**64 - 1)
        timeline = self.export_timeline(builder.write_trace(self))
        self.assertEqual(
            timeline.slices, [("shop", "worker", "job", 0, 2), ("shop", "shop", "job", 1, 3)]
        )
        self.assertEqual(
            timeline.arguments["job"],
            {"id": 2, "context.ip": 7, "end": {"id": 2**64 - 1, "context.ip": 9}},
        )
        tracks = {(r["pid"], r["tid"]) for r in timeline.records if r["ph"] == "B"}
        self.assertEqual(tracks, {(10, 10), (10, 11)})

    def test_separates_threads_of_different_hosts(self):
        for host in ("alpha", "beta"):
            builder = TraceBuilder({"tick": ""}, "vpid vtid procname$", host)
            builder.add_event(0, "tick", 10, 10, "shop")
            builder.write_trace(self, host)
        track_names = [instant[:2] for instant in self.export_timeline(self.directory).instants]
        self.assertEqual(track_names, [("alpha: shop", "shop"), ("beta: shop (10)", "shop (10)")])

    def test_derives_cpu_tracks_and_threads_from_sched_switch(self):
        timeline = self.export_timeline(build_kernel_trace().write_trace(self))
        self.assertCountEqual(
            timeline.slices,
            [
                ("CPUs", "CPU 0", "nginx", 0, 2000),
                ("CPUs", "CPU 1", "nginx", 5000, 7000),
                ("CPUs", "CPU 1", "redis", 7000, 10000),
                ("Threads", "nginx", "syscall_read", 1000, 6000),
            ],
        )
        self.assertIn(("Streams", "cpu0", "sched_process_exit", 3000), timeline.instants)
        self.assertIn(("Threads", "redis", "sched_process_exit", 10000), timeline.instants)

    def test_threads_over_limit_use_stream_tracks(self):
        builder = TraceBuilder({"tick": ""}, "vtid procname$")
        for thread in range(1, 100_001):
            builder.add_event(thread, "tick", thread, f"t{thread}")
        for time, (thread, cpu) in enumerate([(200_000, 0), (200_000, 1), (7, 1), (200_000, 1)]):
            builder.add_event(200_000 + time, "tick", thread, f"t{thread}", cpu=cpu)
        timeline = self.export_timeline(builder.write_trace(self), message="too many threads")
        tracks = [instant[1] for instant in timeline.instants[-5:]]
        self.assertEqual(tracks, ["t100000", "cpu0", "cpu1", "t7", "cpu1"])

    def test_converts_zephyr_thread_and_isr_events(self):
        thread = "thread_id name$"
        builder = TraceBuilder(
            {"thread_switched_in": thread, "thread_switched_out": thread}
            | dict.fromkeys(["isr_enter", "isr_exit", "isr_exit_to_scheduler"], "")
        )
        builder.add_event(0, "thread_switched_in", 0x20000100, "main")
        for time, name in enumerate(["enter", "exit", "enter", "exit_to_scheduler"], 1):
            builder.add_event(time, f"isr_{name}")
        builder.add_event(5, "thread_switched_out", 0x20000100, "main")
        builder.add_event(6, "thread_switched_in", 0x20000200, "idle")
        builder.add_event(9, "thread_switched_out", 0x20000200, "idle")
        main = "Threads", "main (536871168)"
        self.assertEqual(
            self.export_timeline(builder.write_trace(self)).slices,
            [(*main, "isr", 1, 2), (*main, "isr", 3, 4), ("CPUs", "CPU 0", "main", 0, 5)],
        )

    def test_names_and_matches_functions_by_address(self):
        entry, leave = (f"lttng_ust_cyg_profile:func_{word}" for word in ("entry", "exit"))
        builder = TraceBuilder({entry: "addr", leave: "addr"})
        for time, event in enumerate([(entry, 0xA), (entry, 0xB), (leave, 0xC), (leave, 0xA)]):
            builder.add_event(time, *event)
        timeline = self.export_timeline(builder.write_trace(self))
        self.assertEqual(timeline.get_intervals(), [("0xB", 1, 3), ("0xA", 0, 3)])
        self.assertEqual(timeline.arguments["0xB"], {"addr": 0xB, "unfinished": True})
        self.assertEqual([instant[2:] for instant in timeline.instants], [(leave, 2)])

    def test_handles_unmatched_begin_and_end_events(self):
        timeline = self.export_timeline(
            self.write_event_sequence(["a_exit", "a_enter", "b_begin", "tick"])
        )
        self.assertEqual(timeline.get_intervals(), [("a", 1, 3)])
        self.assertEqual([i[2] for i in timeline.instants], ["a_exit", "b_begin", "tick"])

    def test_nesting_over_limit_stays_balanced(self):
        timeline = self.export_timeline(
            self.write_event_sequence(["a_begin"] * 1030 + ["a_end"] * 1030)
        )
        self.assertEqual(
            timeline.get_intervals(), [("a", i, 2059 - i) for i in reversed(range(250))]
        )
        self.assertEqual(len(timeline.instants), 2 * (1030 - 250))

    def test_pair_option_adds_rules(self):
        builder = TraceBuilder({"db_lock": "", "db_unlock": "", "open": "file$", "close": ""})
        for time, event in enumerate([["db_lock"], ["open", "a.txt"], ["close"], ["db_unlock"]]):
            builder.add_event(time, *event)
        trace = builder.write_trace(self)
        self.assertEqual(self.export_timeline(trace).slices, [])
        timeline = self.export_timeline(
            trace, "--pair", "*_lock,*_unlock", "--pair", "open,close,file"
        )
        self.assertEqual(timeline.get_intervals(), [("a.txt", 1, 2), ("db", 0, 3)])
        for rule, message in {
            "open": "--pair takes BEGIN,END",
            "open,*": "has more wildcards",
            "open,shut": "no two events are named `open` and `shut`",
            "open,close,fil": "did you mean `file`",
        }.items():
            result = run_program(
                trace, "-o", "trace-event", "--pair", rule, "-w", self.directory / "out"
            )
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(message, result.stderr)
            self.assertEqual(list(self.directory.iterdir()), [trace])

    def test_escapes_special_characters(self):
        builder = TraceBuilder({SPECIAL_CHARACTERS: "text$"}, "vpid vtid procname$")
        builder.add_event(0, SPECIAL_CHARACTERS, 1, 1, b'"\xff\n', SPECIAL_CHARACTERS)
        timeline = self.export_timeline(builder.write_trace(self))
        self.assertEqual(timeline.instants, [('"\ufffd\n', '"\ufffd\n', SPECIAL_CHARACTERS, 0)])
        self.assertEqual(timeline.arguments[SPECIAL_CHARACTERS], {"text": SPECIAL_CHARACTERS})

    def test_marks_losses(self):
        timeline = self.export_timeline(
            self.write_trace(stream=encode_lossy_stream()), status=3, message="discarded"
        )
        losses = [record for record in timeline.records if record.get("cat") == "loss"]
        self.assertEqual([loss["args"]["count"] for loss in losses], [7, 1, PACKET_SIZE])
        self.assertEqual([loss["ts"] for loss in losses], [7, 15, 31])
        self.assertEqual({loss["s"] for loss in losses}, {"g"})

    def test_writes_each_event_once_for_any_job_count(self):
        trace = self.write_trace(a=encode_packets(400, 1, 2, 0), b=encode_packets(400, 2, 2, 1))
        timeline = self.export_timeline(trace, "--jobs", 3)
        events = [record["args"] for record in timeline.records if record["ph"] == "i"]
        self.assertEqual([event["n"] for event in events], list(range(1, 6401)))
        self.assertEqual(events[1], {"n": 2, "size": 2, "v": [300, 400]})
        self.assertEqual(self.export_timeline(trace, "--jobs", 1).records, timeline.records)
        self.assertEqual(
            len(self.export_timeline(trace, "-b", "0.000003", "-e", "0.000005").instants), 3
        )
        self.assertEqual(self.export_timeline(trace, "-b", "5", message="^").instants, [])

    def test_writes_batch_larger_than_output_buffer(self):
        builder = TraceBuilder({"work_begin": "text$", "work_end": "", "sched_switch": "next_tid"})
        for i in range(100):
            builder.add_event(3 * i, "sched_switch", 1 + i)
            builder.add_event(3 * i + 1, "work_begin", "\1" * 20_000)
            builder.add_event(3 * i + 2, "work_end")
        slices = self.export_timeline(builder.write_trace(self)).slices
        self.assertEqual([s[3] for s in slices if s[2] == "work"], list(range(1, 300, 3)))
        self.assertEqual(len(slices), 200)

    def test_exit_syscall_ends_any_system_call_of_early_lttng(self):
        builder = TraceBuilder({"sys_read": "", "compat_sys_open": "", "exit_syscall": ""})
        for time, name in enumerate(
            ["sys_read", "exit_syscall", "compat_sys_open", "exit_syscall"]
        ):
            builder.add_event(time, name)
        slices = self.export_timeline(builder.write_trace(self)).slices
        self.assertEqual([item[2:] for item in slices], [("read", 0, 1), ("open", 2, 3)])

    def test_uses_payload_timestamp_without_clock(self):
        metadata = TYPES + "trace { major = 1; minor = 8; byte_order = le; };"
        metadata += "event { name = tick; fields := struct { uint8_t timestamp; }; };"
        timeline = self.export_timeline(
            self.write_trace(metadata, stream=b"\5\7\xff"), message="as nanoseconds"
        )
        self.assertEqual([instant[3] for instant in timeline.instants], [5, 7, 255])

    def test_preserves_order_of_events_without_timestamps(self):
        metadata = TYPES + "trace { major = 1; minor = 8; byte_order = le; };"
        metadata += "event { name = tick; fields := struct { uint8_t n; }; };"
        timeline = self.export_timeline(
            self.write_trace(metadata, stream=b"\1\2\3"), message="has no clock"
        )
        self.assertEqual([instant[3] for instant in timeline.instants], [0, 1000, 2000])
