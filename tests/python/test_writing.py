"""The writer and `import`, read back by the program."""

import array
import enum
from concurrent.futures import ThreadPoolExecutor

import ctfkit
from agreement import read_records
from ctfkit import FieldSpec
from support import ROOT, TraceTestCase, run_program
from table_support import EVERY_CLASS, format_metadata

EXAMPLE = ROOT / "examples/trace"
Verb = enum.IntEnum("Verb", {"GET": 0, "PUT": -1})
TICK = {"tick": {"n": "u8"}}


class Writing(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.path = self.directory / "out"

    def read_events(self):
        self.assertEqual(run_program("check", self.path).returncode, 0)
        return list(ctfkit.open(self.path))

    def test_numeric_arrays_preserve_extreme_values(self):
        values = {
            "u1": [1, 0, 1],
            "i3": [-4, 3],
            "u8": [0, 255],
            "i24": [-(2**23), 2**23 - 1],
            "i64": [-(2**63), -1],
            "u64": [2**64 - 1],
            "f16": [-0.5],
            "f32": [1.5, -2.0],
            "u16": [],
        }
        with ctfkit.Writer(self.path, {"e": {name: [name] for name in values}}) as writer:
            writer.write("e", 1, values)
        (event,) = self.read_events()
        self.assertEqual({name: event[name] for name in values}, values)

    def test_accepts_bytes_for_integer_array(self):
        with ctfkit.Writer(self.path, {"e": {"a": ["u16"], "b": ["i8"], "s": str}}) as writer:
            writer.write("e", 1, {"a": b"\0\xff", "b": bytearray(), "s": "x"})
            with self.assertRaisesRegex(ValueError, "200 is outside"):
                writer.write("e", 2, {"a": b"", "b": bytearray([1, 200]), "s": ""})
        (event,) = self.read_events()
        self.assertEqual([event[name] for name in "abs"], [[0, 255], [], "x"])

    def test_every_type_round_trips(self):
        types_and_values = {
            "int": (int, -(2**63)),
            "u64": ("u64", 2**64 - 1),
            "i5": ("i5", -16),
            "f32": ("f32", 0.5),
            "float": (float, 0.1),
            "bool": (bool, True),
            "str": (str, "é"),
            "bytes": (bytes, b"\0\xff"),
            "verb": (Verb, Verb.PUT),
            "list": ([{"a": "u8", "b": str}], [{"a": 1, "b": "x"}, {"a": 2, "b": ""}]),
            "pair": (FieldSpec("array", 2, content="u8"), [1, 2]),
            "mode": (FieldSpec("bit_map", 8, labels={"r": 0, "w": 1}), 3),
            "maybe": (FieldSpec("optional", by="bool", content=str), "yes"),
            "body": (
                FieldSpec("variant", by="verb", content={"GET": "u8", "PUT": str}),
                {"PUT": "p"},
            ),
        }
        values = {name: value for name, (_, value) in types_and_values.items()}
        schema = {"e": {name: kind for name, (kind, _) in types_and_values.items()}}
        with ctfkit.Writer(self.path, schema) as writer:
            writer.write("e", 5, values)
        (event,) = self.read_events()
        self.assertEqual(event.fields, {**values, "_bytes_length": 2, "_list_length": 2})
        self.assertEqual((event["verb"].label, event["mode"].labels), ("PUT", ("r", "w")))

    def test_implicit_length_counts_bytes(self):
        members = {"_text_length": "u8", "text": FieldSpec("string", by="_text_length")}
        words = array.array("H", [0x0101, 0x0202])
        with ctfkit.Writer(self.path, {"e": {**members, "blob": bytes}}) as writer:
            writer.write("e", 1, {"text": "héé", "blob": memoryview(words)})
        (event,) = self.read_events()
        self.assertEqual(list(event.fields.values()), [5, "héé", 4, b"\1\1\2\2"])

    def test_writes_contexts_streams_clock_and_version(self):
        schema = ctfkit.Schema(
            TICK, {"tid": "i32"}, {"cpu": "u8"}, {"host": "a", "pid": 7}, 1000, offset_seconds=10
        )
        packet = {"cpu": 0}
        with ctfkit.Writer(self.path, schema, version="1.8") as writer:
            for n, (stream, packet["cpu"]) in enumerate([("a", 0), ("b", 1), ("a", 0), ("a", 2)]):
                writer.write("tick", n, {"n": n}, context={"tid": -n}, packet=packet, stream=stream)
        actual = [(e.timestamp, e.stream, e["cpu"], e["tid"]) for e in self.read_events()]
        self.assertEqual(actual[1::2], [(10_001_000_000, "b", 1, -1), (10_003_000_000, "a", 2, -3)])
        self.assertEqual(ctfkit.open(self.path).environment, {"host": "a", "pid": 7})
        self.assertTrue((self.path / "metadata").read_text().startswith("/* CTF 1.8"))

    def test_rewrites_events_with_original_metadata(self):
        selected = {
            name: item for name, item in EVERY_CLASS.items() if name not in ("broken", "lone")
        }
        text = format_metadata([("e", {name: item[0] for name, item in selected.items()})])
        all_classes = self.write_trace(
            text, stream=bytes(2) + b"".join(item[1] for item in selected.values())
        )
        for original, output in (EXAMPLE, self.path), (all_classes, self.directory / "every"):
            with ctfkit.Writer(output, original / "metadata") as writer:
                for e in ctfkit.open(original):
                    writer.write(e.name, e.cycles or 0, e.fields, packet=e.packet, stream=e.stream)
            self.assertEqual(read_records(output), read_records(original))

    def test_writer_stays_usable_after_rejected_event(self):
        with ctfkit.Writer(self.path, TICK) as writer:
            writer.write("tick", 5, {"n": 1})
            for arguments, kind, message in [
                (("tock", 6, {"n": 1}), ValueError, "no event 'tock'"),
                (("tick", 6, {"n": 256}), ValueError, "256"),
                (("tick", 6, {"n": 2**64}), ValueError, "doesn't fit 8 bits"),
                (("tick", 6, {"n": "1"}), TypeError, "`n` takes an integer"),
                (("tick", 6), ValueError, "`n` is missing"),
                (("tick", 6, {"n": 1, "m": 2}), ValueError, "has no 'm'"),
                (("tick", 6, [1]), TypeError, "takes a dict"),
                (("tick", -1, {"n": 1}), ValueError, "from 0"),
                (("tick", 6.0, {"n": 1}), TypeError, "float"),
            ]:
                self.assertRaisesRegex(kind, message, writer.write, *arguments)
            self.assertRaises(ValueError, writer.write, "tick", 6, {"n": 1}, stream="../out")
            writer.write("tick", 7, {"n": 2})
        self.assertEqual([event["n"] for event in self.read_events()], [1, 2])
        self.assertRaisesRegex(ValueError, "closed", writer.write, "tick", 8, {"n": 3})

    def test_invalid_schema_creates_no_files(self):
        for kind, error in [("int", TypeError), ([], TypeError), ("u4097", ctfkit.Error)]:
            self.assertRaises(error, ctfkit.Writer, self.path, {"e": {"x": kind}})
        self.assertFalse(self.path.exists())

    def test_does_not_overwrite_trace(self):
        with ctfkit.Writer(self.path, TICK) as writer:
            writer.write("tick", 1, {"n": 1})
        self.assertRaises((OSError, ValueError), ctfkit.Writer, self.path, TICK)
        self.assertEqual(len(self.read_events()), 1)

    def test_flush_writes_discarded_event_count(self):
        writer = self.enterContext(ctfkit.Writer(self.path, TICK))
        writer.write("tick", 1, {"n": 1})
        writer.discard_events(9)
        writer.write("tick", 2, {"n": 2})
        writer.flush()
        self.assertEqual([loss.amount for loss in ctfkit.open(self.path).losses], [9])

    def test_unclosed_writer_flushes_on_destruction(self):
        ctfkit.Writer(self.path, TICK).write("tick", 1, {"n": 1})
        self.assertEqual(len(self.read_events()), 1)

    def test_threads_share_writer(self):
        def write_stream(stream):
            for n in range(2000):
                writer.write("tick", n, {"n": n % 256}, stream=stream)

        with (
            ctfkit.Writer(self.path, TICK, packet_size=512) as writer,
            ThreadPoolExecutor(4) as pool,
        ):
            list(pool.map(write_stream, "abcd"))
        self.assertEqual(len(self.read_events()), 8000)

    def test_import_accepts_file_or_dicts_and_replaces_nothing(self):
        records, lines = read_records(EXAMPLE), self.directory / "events.jsonl"
        run_program(EXAMPLE, "-o", "jsonl", "-w", lines)
        paths = [
            ctfkit.import_records(s, EXAMPLE / "metadata", self.path) for s in (lines, records)
        ]
        self.assertEqual(paths[0], self.path)
        self.assertNotEqual(paths[1], self.path)
        self.assertEqual(list(map(read_records, paths)), [records] * 2)

    def test_failed_or_interrupted_import_removes_output(self):
        valid_record = {"timestamp": 1, "name": "tick", "fields": {"n": 1}}

        def yield_then_interrupt():
            yield valid_record
            raise KeyboardInterrupt

        with self.assertRaisesRegex(ValueError, "records:2: .*tock"):
            ctfkit.import_records([valid_record, {**valid_record, "name": "tock"}], TICK, self.path)
        self.assertRaises(
            KeyboardInterrupt, ctfkit.import_records, yield_then_interrupt(), TICK, self.path
        )
        self.assertRaises(FileNotFoundError, ctfkit.import_records, "/none", TICK, self.path)
        self.assertEqual(list(self.directory.iterdir()), [])
