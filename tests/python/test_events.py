"""The Python API: opening, selection, iteration, diagnostics and misuse."""

import _thread
import os
import pickle
import resource
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import ctfkit
from support import (
    PACKETIZED,
    ROOT,
    UNPACKETIZED,
    TraceTestCase,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    patch_bytes,
    run_program,
)

EXAMPLE = ROOT / "examples/trace"


def get_event_numbers(events):
    return [event["n"] for event in events]


class Events(TraceTestCase):
    def test_event_stays_valid_after_close(self):
        with ctfkit.open(EXAMPLE) as trace:
            event = list(trace)[1]
        self.assertEqual(
            (event.name, event.timestamp, event.cycles, event.stream, event.trace),
            ("request", 1798884000000455020, 455020, "cpu1", str(EXAMPLE)),
        )
        self.assertEqual(dict(event), {"cpu_id": 1, "verb": 1, "path": "/cart/42"})
        self.assertEqual((event.packet, event.context), ({"cpu_id": 1}, {}))
        self.assertEqual((event.get("bytes"), event.get("bytes", 7)), (None, 7))
        self.assertEqual(("path" in event, "bytes" in event), (True, False))
        self.assertRaisesRegex(KeyError, "bytes", lambda: event["bytes"])
        self.assertIn("<'PUT': 1>", repr(event))
        self.assertEqual(pickle.loads(pickle.dumps(event.fields))["verb"].label, "PUT")

    def test_payload_member_shadows_context_member(self):
        text = UNPACKETIZED.replace("}; };", "}; event.context := struct { uint8_t n; }; };", 1)
        (event,) = ctfkit.open(self.write_trace(text, stream=b"\1\0\0\0\0" + b"\7" + b"\5\0\0\0"))
        self.assertEqual((event["n"], event.context), (5, {"n": 7}))

    def test_exposes_schema_and_environment(self):
        with ctfkit.open(EXAMPLE, events="req*") as trace:
            (request,) = trace.schema
            self.assertEqual(trace.environment, {"hostname": "shop"})
            self.assertEqual(trace.table_names, ["request"])
        self.assertEqual(request.fields[0], ("verb", "unsigned", 8, ("GET", "PUT"), ()))
        self.assertEqual([field.name for field in request.packet], ["cpu_id"])

    def test_environment_has_entries_common_to_all_traces(self):
        paths = [
            self.write_trace(UNPACKETIZED + f'env {{ a = "x"; pid = {n}; }};', f"t{n}")
            for n in (-1, 2)
        ]
        with ctfkit.open(paths) as trace:
            self.assertEqual(trace.environment, {"a": "x"})
            self.assertEqual([item["pid"] for item in trace.environments], [-1, 2])

    def test_applies_selection_options(self):
        path = self.write_trace(
            a=encode_packets(4, step=2), b=encode_packets(4, first=2, step=2, stream=1)
        )
        epoch = datetime(1970, 1, 1)
        east = timezone(timedelta(hours=1))
        for options, expected in [
            ({"begin": 3000, "end": 5000}, [3, 4, 5]),
            ({"begin": epoch + timedelta(microseconds=63)}, [63, 64]),
            ({"end": datetime(1970, 1, 1, 1, 0, 0, 2, east)}, [1, 2]),
            ({"end": timedelta(microseconds=1)}, [1, 2]),
            ({"begin": timedelta(microseconds=-1)}, [63, 64]),
            ({"begin": -(10**30), "end": 2000}, [1, 2]),
            ({"events": "tick", "where": "n < 10"}, [4, 8]),
            ({"exclude": ["*ick"], "end": 6000}, [1, 2, 5, 6]),
            ({"streams": "b", "end": 6000}, [2, 4, 6]),
            ({"clock_offset": 1000, "end": 3000}, [1, 2]),
        ]:
            with self.subTest(options), ctfkit.open(path, **options) as trace:
                self.assertEqual(get_event_numbers(trace), expected)
                self.assertEqual(sum(map(len, trace.tables().values())), len(expected))

    def test_encrypted_trace_requires_key(self):
        key, encrypted = self.directory / "key", self.directory / "sealed"
        key.write_bytes(bytes(range(32)))
        run_program(
            self.write_trace(stream=encode_packets(2)),
            "-o",
            "ctf",
            "--key-file",
            key,
            "-w",
            encrypted,
        )
        with ctfkit.open(encrypted, key_file=key) as trace:
            self.assertEqual(get_event_numbers(trace), list(range(1, 17)))
        self.assertRaisesRegex(ctfkit.Error, "key", ctfkit.open, encrypted)

    def test_invalid_arguments_raise_specific_errors(self):
        broken = self.write_trace(PACKETIZED + "event { oops };")
        for path, options, error_type, message in [
            (self.directory / "none", {}, FileNotFoundError, "none"),
            (broken, {}, ctfkit.Error, r"metadata:\d+"),
            ("", {}, ValueError, "no path"),
            ("a\0b", {}, ValueError, "null"),
            (EXAMPLE, {"events": "reqest"}, ValueError, "did you mean `request`"),
            (EXAMPLE, {"events": []}, ValueError, "empty"),
            (EXAMPLE, {"where": "bytes >"}, ValueError, "where"),
            (EXAMPLE, {"begin": 1.5}, TypeError, "nanoseconds"),
            (EXAMPLE, {"begin": 2, "end": 1}, ValueError, "before it begins"),
            (EXAMPLE, {"jobs": -1}, ValueError, "jobs"),
            (EXAMPLE, {"on_damage": "stop"}, ValueError, "on_damage"),
        ]:
            with self.subTest(path=path, **options):
                self.assertRaisesRegex(error_type, message, ctfkit.open, path, **options)

    def test_split_ranges_cover_every_event_once(self):
        path = self.write_trace(
            a=encode_packets(900, step=2), b=encode_packets(900, first=2, step=2, stream=1)
        )
        ranges = ctfkit.open(path, begin=100_000).split(64 << 10)
        parts = [
            get_event_numbers(ctfkit.open(path, begin=begin, end=end)) for begin, end in ranges
        ]
        self.assertEqual(sum(parts, []), list(range(100, 14401)))
        self.assertIn(len(parts), (7, 8))

    def test_stream_without_packet_times_splits_into_one_range(self):
        path = self.write_trace(UNPACKETIZED, stream=encode_unpacketized_stream(range(1, 2000)))
        self.assertEqual(len(ctfkit.open(path).split(100)), 1)


class Diagnostics(TraceTestCase):
    def write_corrupt_trace(self):
        first, second, third = encode_packets(3)
        return self.write_trace(stream=[first, patch_bytes(second, 56, b"\x63"), third])

    def test_corruption_warns_once_at_caller_line(self):
        with (
            ctfkit.open(self.write_corrupt_trace()) as trace,
            warnings.catch_warnings(record=True) as recorded,
        ):
            warnings.simplefilter("always")
            self.assertEqual(get_event_numbers(trace), [*range(1, 9), *range(17, 25)])
            trace.tables()
        self.assertEqual(
            [(w.category, w.filename) for w in recorded], [(ctfkit.DamageWarning, __file__)]
        )
        (damage,) = trace.damage
        self.assertEqual((damage.offset, str(damage)), (312, str(recorded[0].message)))

    def test_tables_warn_of_corruption(self):
        self.assertWarnsRegex(
            ctfkit.DamageWarning, "id 99", ctfkit.open(self.write_corrupt_trace()).tables
        )

    def test_on_damage_raise_applies_to_every_pass(self):
        with ctfkit.open(self.write_corrupt_trace(), on_damage="raise") as trace:
            self.assertRaisesRegex(ctfkit.DamageError, "byte 312", list, trace)
            self.assertRaisesRegex(ctfkit.DamageError, "byte 312", trace.tables)
            self.assertEqual(len(trace.damage), 1)

    def test_reading_damage_property_does_not_suppress_later_error(self):
        self.write_trace(name="all/sound", stream=encode_packets(1))
        self.write_trace(PACKETIZED + "event { oops };", "all/broken")
        with ctfkit.open(self.directory / "all", on_damage="raise") as trace:
            self.assertEqual(len(trace.damage), 1)
            self.assertRaisesRegex(ctfkit.DamageError, "broken", list, trace)

    def test_on_damage_ignore_suppresses_warnings(self):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            self.assertEqual(
                len(list(ctfkit.open(self.write_corrupt_trace(), on_damage="ignore"))), 16
            )

    def test_lists_all_losses_and_warns_of_first_ten(self):
        path = self.write_trace(
            stream=[encode_packet([n + 1], n, discarded=3 * n) for n in range(30)]
        )
        with ctfkit.open(path) as trace, warnings.catch_warnings(record=True) as recorded:
            warnings.simplefilter("always")
            loss = trace.losses[0]
            self.assertEqual(len(list(trace)), 30)
        self.assertEqual((loss.kind, loss.amount, loss.begin), ("discarded_events", 3, 1000))
        self.assertEqual((len(trace.losses), len(recorded)), (29, 10))
        self.assertIn("Trace.losses", str(recorded[-1].message))


class Misuse(TraceTestCase):
    COUNT = 16000

    def setUp(self):
        super().setUp()
        self.path = self.write_trace(stream=encode_packets(self.COUNT // 8))
        self.open_trace = self.enterContext(ctfkit.open(self.path, jobs=2))

    def test_use_after_close_raises(self):
        events = iter(self.open_trace)
        next(events)
        self.open_trace.close()
        for call in (lambda: list(events), lambda: list(self.open_trace), self.open_trace.tables):
            self.assertRaisesRegex(ValueError, "closed", call)

    def test_close_releases_file_descriptors(self):
        self.open_trace.close()
        before = len(os.listdir("/proc/self/fd"))
        with ctfkit.open(self.path) as trace:
            unfinished = [iter(trace), trace.batches(rows=1), iter(trace)]
            list(map(next, unfinished))
        self.assertEqual(len(os.listdir("/proc/self/fd")), before)

    def test_iterators_are_independent(self):
        pairs = zip(self.open_trace, self.open_trace, strict=True)
        self.assertEqual(sum(a["n"] == b["n"] for a, b in pairs), self.COUNT)

    def test_threads_share_trace(self):
        def count_events(index):
            return (
                sum(map(len, self.open_trace.tables().values()))
                if index % 2
                else len(list(self.open_trace))
            )

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(count_events, range(40))), [self.COUNT] * 40)

    def test_close_stops_iteration_in_other_threads(self):
        def read_all(trace, started):
            while True:
                started.set()
                trace.tables()
                list(trace)

        with ThreadPoolExecutor(2) as pool:
            for _ in range(30):
                trace, started = ctfkit.open(self.path), threading.Event()
                readers = [pool.submit(read_all, trace, started) for _ in range(2)]
                self.assertTrue(started.wait(60))
                trace.close()
                for reader in readers:
                    self.assertRaisesRegex(ValueError, "closed", reader.result, 60)

    def test_forked_child_reads_independently(self):
        events = iter(self.open_trace)
        next(events)
        self.open_trace.tables()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
        if not child:
            signal.alarm(60)
            try:
                is_complete = len(list(self.open_trace)) == self.COUNT
                self.assertRaisesRegex(RuntimeError, "parent", list, events)
                self.open_trace.close()
                os._exit(0 if is_complete else 1)
            finally:
                os._exit(2)
        self.assertEqual(os.waitpid(child, 0)[1], 0)

    def test_keyboard_interrupt_ends_long_call_and_trace_stays_usable(self):
        """The table has no rows, so Python code runs only in the library's progress callbacks."""
        path = self.write_trace(UNPACKETIZED, "long", stream=b"\1\0\0\0\0\0\0\0\0" * 2_000_000)
        recorded = []

        def interrupt_main_thread(result, total):
            recorded.append(result / total)
            _thread.interrupt_main()

        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with ctfkit.open(path) as trace:
            self.assertRaises(
                KeyboardInterrupt, trace.table, "note", progress=interrupt_main_thread
            )
            self.assertLess(max(recorded), 0.2)
            self.assertEqual(len(trace.table("tick", columns="n")), 2_000_000)

    def test_signal_interrupts_pass_that_selects_no_events(self):
        """Reading all 1,000 hard links would take minutes."""
        path = self.write_trace(UNPACKETIZED, "long", stream=(b"\1" + bytes(8)) * 4_000_000)
        for number in range(1000):
            os.link(path / "stream", self.write_trace(UNPACKETIZED, f"links/{number}") / "stream")
        self.addCleanup(signal.signal, signal.SIGALRM, signal.getsignal(signal.SIGALRM))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with ctfkit.open(self.directory / "links", where="n == 1", force_correlate=True) as trace:
            for read_all in (trace.tables, lambda: list(trace), lambda: trace.losses):
                start = time.monotonic()
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                self.assertRaises(KeyboardInterrupt, read_all)
                self.assertLess(time.monotonic() - start, 10)
            # The delay is the input: the trace is closed during the pass.
            threading.Timer(0.1, trace.close).start()
            self.assertRaisesRegex(ValueError, "closed", trace.tables)

    def test_open_traces_share_descriptor_limit(self):
        path = self.write_trace(
            name="many", **{f"s{i}": encode_packets(1, 1 + i, 64, i) for i in range(64)}
        )
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
        traces = [self.enterContext(ctfkit.open(path, on_damage="raise")) for _ in range(8)]
        self.assertEqual([sum(1 for _ in trace) for trace in traces], [512] * 8)

    def test_applies_segment_clock_fill_and_uuid_options(self):
        def read_numbers(path, **options):
            with warnings.catch_warnings(action="ignore"), ctfkit.open(path, **options) as trace:
                return [(event["n"], event.timestamp) for event in trace]

        path = self.write_trace(UNPACKETIZED, "wrapped", s=encode_unpacketized_stream([7, 8, 9, 1]))
        self.assertEqual(read_numbers(path, segment=1), [(1, 1000)])
        self.assertEqual(read_numbers(path, clock_step="forward")[-1], (1, 2**32 + 1000))
        self.assertEqual(read_numbers(path, clock_period=10_000)[-1], (1, 11_000))
        self.assertRaisesRegex(ValueError, "clock_step", ctfkit.open, path, clock_step="up")
        metadata = (
            UNPACKETIZED + "event { id = 0; name = zero; fields := struct { uint32_t n; }; };"
        )
        path = self.write_trace(metadata, "filled", s=encode_unpacketized_stream([1]) + bytes(90))
        self.assertEqual(
            [len(read_numbers(path, keep_fill=keep)) for keep in (False, True)], [1, 11]
        )
        path = self.write_trace(
            PACKETIZED.replace("00010203-", "ffffffff-"), "other", s=encode_packets(1)
        )
        self.assertRaisesRegex(ctfkit.Error, "UUID", ctfkit.open, path)
        self.assertEqual(len(read_numbers(path, ignore_uuid=True)), 8)

    def test_tolerates_change_of_working_directory(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.directory)
        with ctfkit.open("trace") as trace:
            os.chdir("/")
            self.assertEqual(len(list(zip(trace, trace, strict=True))), self.COUNT)

    def test_event_cannot_be_instantiated(self):
        self.assertRaises(TypeError, ctfkit.Event)
