"""ctfkit import, and the example that makes a kernel trace from a log."""

import json
import random
import subprocess
import sys

import ctf2
from random_schema import generate_random_trace
from support import BUILD, PACKETIZED, ROOT, TIMEOUT_SECONDS, TYPES, TraceTestCase, run_program

TICK = '{"timestamp":5,"name":"tick","fields":{"n":1}}\n'


class Import(TraceTestCase):
    def import_records(self, records, metadata=PACKETIZED, name="out", *flags):
        source = self.write_trace(metadata, "source")
        path = self.directory / "events.jsonl"
        path.write_bytes(records.encode() if isinstance(records, str) else records)
        output = self.directory / name
        return run_program("import", path, "--metadata", source / "metadata", "-w", output, *flags)

    def test_round_trips_random_traces_through_json_lines(self):
        rng = random.Random(5)
        for number in range(60):
            metadata, stream, lines = generate_random_trace(rng)
            records = run_program(self.write_trace(metadata, s=stream), "-o", "jsonl").stdout
            version = rng.choice(["1.8", "2"])
            result = self.import_records(records, metadata, str(number), "--ctf-version", version)
            self.assertEqual(result.stderr, "", metadata)
            text = run_program(self.directory / str(number), "--clock-cycles", "--no-delta").stdout
            self.assertEqual(text.splitlines(), lines, metadata)

    def test_accepts_bom_crlf_blank_lines_and_any_key_order(self):
        second = ' { "fields": {"text": "\\u00e9", "n": 2.0}, "name": "note", "timestamp": 6 }'
        self.import_records(f"\ufeff{TICK}\n \n{second}".replace("\n", "\r\n"))
        self.assertIn('text = "é"', self.assert_events(self.directory / "out", [1, 2]).stdout)

    def test_rejects_unpaired_surrogate_with_column(self):
        prefix = '{"timestamp":6,"name":"note","fields":{"n":2,"text":"'
        for before, surrogate, after in [
            ("", r"\ud83d", "abc"),
            ("", r"\ud83d", r"\u2026"),
            ("a", r"\uD83D", ""),
            (r"\\", r"\ude00", "x"),
            ("", r"\ud83d", r"\ud83d\ude00"),
            (r"\ud83d\ude00", r"\ude00", ""),
            ("", r"\ud83d", r"\\ude00"),
        ]:
            result = self.import_records(TICK + prefix + before + surrogate + after + '"}}\n')
            column = len(prefix + before) + 1
            self.assertIn(f":2: column {column}: `{surrogate}` is an unpaired", result.stderr)
            self.assertNotEqual(result.returncode, 0)
            self.assertFalse((self.directory / "out").exists())
        self.import_records(prefix + r"\ud83d\ude00 \\ud83d" + '"}}')
        record = json.loads(run_program(self.directory / "out", "-o", "jsonl").stdout)
        self.assertEqual(record["fields"]["text"], "😀 \\ud83d")

    def test_rejects_utf8_encoded_surrogate_for_utf16_field(self):
        metadata = ctf2.format_single_event_metadata(
            {"s": ctf2.make_object("null-terminated-string", encoding="utf-16le")}
        )
        result = self.import_records(b'{"name":"e","fields":{"s":"\xed\xa0\xbd"}}', metadata)
        self.assertIn("fields.s: the string is invalid UTF-8", result.stderr)

    def test_rejects_null_character_in_name(self):
        for name in "tick", "n":
            result = self.import_records(TICK.replace(f'"{name}"', f'"{name}\\u0000x"'))
            self.assertRegex(result.stderr, ":1: .*null character")

    def test_unpaired_surrogate_in_metadata_preserves_next_character(self):
        metadata = ctf2.format_single_event_metadata(
            {"a\ud83d\u2026\ude00\ud83db": ctf2.make_fixed_length()}
        )
        result = run_program(self.write_trace(metadata, s=b"\1"), "-o", "jsonl")
        self.assertIn("is an unpaired surrogate", result.stderr)
        record = json.loads(result.stdout)
        self.assertEqual(record["fields"], {"a\ufffd\u2026\ufffd\ufffdb": 1})

    def test_preserves_wide_integers_in_packet_context(self):
        size = ctf2.make_fixed_length(length=32, roles=["packet-total-length"])
        context = ctf2.make_structure(
            {"size": size, "tag": ctf2.make_object("variable-length-unsigned-integer")}
        )
        metadata = ctf2.format_fragments(
            ctf2.make_object("preamble", version=2),
            ctf2.make_object("data-stream-class", packet_context_field_class=context),
            ctf2.make_object(
                "event-record-class",
                name="e",
                payload_field_class=ctf2.make_structure({"n": ctf2.make_fixed_length()}),
            ),
        )
        tags = [11, 11, 22, 2**70, 2**70 + 1]
        records = [{"name": "e", "packet": {"tag": tag}, "fields": {"n": 1}} for tag in tags]
        self.import_records("\n".join(map(json.dumps, records)), metadata)
        lines = run_program(self.directory / "out", "-o", "jsonl").stdout.splitlines()
        self.assertEqual([json.loads(line)["packet"]["tag"] for line in lines], tags)

    def test_reads_standard_input_by_default(self):
        metadata, out = self.write_trace() / "metadata", self.directory / "out"
        run_program("import", "--metadata", metadata, "-w", out, input=TICK)
        self.assert_events(out, [1])

    def test_error_names_line_field_and_expected_value(self):
        def format_record(name, **fields):
            return json.dumps({"timestamp": 6, "name": name, "fields": {"n": 1, **fields}})

        for line, message in {
            format_record("note"): "fields.text: it is missing",
            format_record("tick", n=2**32): r"n: 4294967296 is outside the range 0 to 4294967295",
            format_record("tick", n=-1): r"n: -1 is outside the range",
            format_record("tick", n=1.5): r"fields.n: expected an integer.*, not 1.5",
            format_record("tick", n="1"): r'fields.n: expected an integer.*, not "1"',
            format_record("note", txet=""): "no field `txet`; did you mean `text`",
            format_record("tock"): "no event `tock`; did you mean `tick`",
            format_record("list", size=2, v=[1]): "v: its length is 2, not 1",
            format_record("pick", tag="a", v={"b": 1}): r"v: its selector chooses option 0 \(`a`\)",
            TICK.replace('"timestamp":5,', ""): "timestamp: it is missing",
            TICK.replace("5", "-5"): "timestamp: the metadata's clock can't show -5",
            TICK[:-3]: "the line ends within a record",
            "[1]": "expected one JSON object",
            "[\n": "not an array",
            TICK.replace("\n", "\r") * 2: "lines that end in LF or CRLF",
            format_record("tick", n=float("nan")): "NaN and Infinity need quotes",
            format_record("tick", n=-float("inf")): "NaN and Infinity need quotes",
        }.items():
            result = self.import_records(f"{TICK}\n{line}")
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, rf"events.jsonl:3: .*{message}")
            self.assertEqual(
                sorted(p.name for p in self.directory.iterdir()), ["events.jsonl", "source"]
            )

    def test_accepts_out_of_order_records_with_warning(self):
        result = self.import_records(TICK + TICK.replace("5", "2").replace("1", "2"))
        self.assertRegex(result.stderr, r"events.jsonl:2:1: warning: time steps back")
        self.assert_events(self.directory / "out", [1, 2], message="steps back")
        self.assertNotIn(
            "ends before it begins", run_program("check", self.directory / "out").stdout
        )

    def test_writes_valid_packet_times_with_narrow_or_sizeless_context(self):
        records = "".join(TICK.replace("5", str(40_000 * i)) for i in range(9))
        narrow = PACKETIZED.replace("size = 64; map", "size = 16; map")
        sizeless = PACKETIZED.replace("uint32_t packet_size; uint32_t content_size;", "")
        for name, metadata in {"narrow": narrow, "sizeless": sizeless}.items():
            self.assertEqual(self.import_records(records, metadata, name).stderr, "")
            self.assertIn("\n0 violations", run_program("check", self.directory / name).stdout)
            self.assertIn("0.000320000]", run_program(self.directory / name).stdout)

    def test_rejects_padding_that_would_decode_as_event(self):
        three_bit_metadata = ctf2.format_single_event_metadata(
            {"n": ctf2.make_fixed_length(length=3)}
        )
        result = self.import_records('{"name":"e","fields":{"n":5}}', three_bit_metadata)
        self.assertRegex(result.stderr, "the last byte would read as an event")

    def test_resolves_duplicate_event_names_by_fields(self):
        metadata = (
            TYPES + "trace { byte_order = le; packet.header := struct { uint8_t stream_id; }; };"
        ) + "".join(
            f"stream {{ id = {i}; }}; event {{ name = e; stream_id = {i}; fields := struct {{ uint8_t {name}; }}; }};"
            for i, name in enumerate("an")
        )
        self.import_records(
            '{"name":"e","fields":{"a":1}}\n{"name":"e","fields":{"n":2}}', metadata
        )
        self.assertEqual(run_program(self.directory / "out").stdout, "e: { a = 1 }\ne: { n = 2 }\n")

    def test_rejects_stream_name_outside_output_directory(self):
        result = self.import_records(TICK.replace("{", '{"stream":"../x",', 1))
        self.assertIn("`../x` can't be the name of a data stream file", result.stderr)

    def test_preserves_existing_trace(self):
        self.import_records(TICK)
        self.assertIn("out0`", self.import_records(TICK.replace("1", "2")).stdout)
        self.assert_events(self.directory / "out", [1])

    def test_writes_lttng_compact_event_headers(self):
        fields = {"prev_comm": "a", "prev_tid": 1, "prev_prio": 2, "prev_state": 0}
        fields |= {"next_comm": "b", "next_tid": 3, "next_prio": -4}
        record = {"name": "sched_switch", "packet": {"cpu_id": 1}, "fields": fields}
        cycles = [1, 2**26, 2**27 + 5, 2**40]
        records = "\n".join(json.dumps(record | {"cycles": cycle_count}) for cycle_count in cycles)
        metadata = (ROOT / "bench/metadata/kernel.tsdl").read_text()
        metadata = metadata.replace("$uuid", "6a7715d0-b502-4c65-8678-6777ac7f755a")
        self.assertEqual(self.import_records(records, metadata).stderr, "")
        text = run_program(self.directory / "out", "--clock-cycles", program="babeltrace2").stdout
        self.assertEqual([int(line[1:21]) for line in text.splitlines()], cycles)


class Example(TraceTestCase):
    def test_rtos_example_output_is_readable_by_lttng_tools(self):
        log, trace = self.directory / "log", self.directory / "trace"
        script = ROOT / "examples/rtos/make_log.py"
        log.write_bytes(subprocess.check_output([sys.executable, script], timeout=TIMEOUT_SECONDS))
        self.assertEqual(run_program(log, trace, program=BUILD / "log_to_ctf").returncode, 0)
        text = run_program(trace).stdout
        self.assertEqual(text.count("sched_switch"), 1500)
        for peer in "babeltrace", "babeltrace2":
            lines = run_program(trace, "--no-delta", program=peer).stdout.splitlines()
            self.assertCountEqual(lines, run_program(trace, "--no-delta").stdout.splitlines())
        usage = run_program(trace, "--no-progress", program="lttng-cputop").stdout
        self.assertRegex(usage, r"40\.\d+ %\s+control \(2\)")
