"""Invalid metadata: ctfkit reads it where the layout is certain, and `check` reports it."""

import json

from ctf2 import (
    format_fragments,
    format_single_event_metadata,
    make_fixed_length,
    make_location,
    make_object,
    make_structure,
)
from support import (
    PACKETIZED,
    TYPES,
    UNPACKETIZED,
    TraceTestCase,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    run_program,
)

PRELUDE = TYPES + "trace { major = 1; minor = 8; byte_order = le; };\n"
PREAMBLE = make_object("preamble", version=2)


def make_tsdl(members, before="", after=""):
    return f"{PRELUDE}{before}\nevent {{ name = e; fields := struct {{ {members} }}; }};\n{after}"


def make_event_class(**properties):
    payload = make_structure({"a": make_fixed_length()})
    return make_object("event-record-class", name="e", payload_field_class=payload, **properties)


class MetadataTestCase(TraceTestCase):
    def assert_violation(self, trace, message):
        result = run_program("check", trace)
        self.assertNotEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, f"(violation|damage): .*{message}")

    def assert_reads_with_warning(self, metadata, data, fields, message):
        trace = self.write_trace(metadata, stream=data)
        result = run_program(trace, "-o", "jsonl")
        self.assertEqual(result.returncode, 0, result.stderr)
        record = json.loads(result.stdout, object_pairs_hook=list)
        self.assertEqual(dict(record)["fields"], list(fields.items()))
        self.assertRegex(result.stderr, f"warning: .*{message}")
        self.assert_violation(trace, message)
        return dict(record)

    def assert_rejected(self, metadata, message):
        self.assert_events(self.write_trace(metadata, stream=bytes(range(1, 9))), [], 1, message)


class RepeatedDeclarations(MetadataTestCase):
    def test_deduplicates_metadata_written_twice(self):
        self.assert_events(
            self.write_trace(PACKETIZED * 2, stream=encode_packets(1)),
            range(1, 9),
            0,
            "identical second",
        )
        alias = make_object("field-class-alias", name="u8", field_class=make_fixed_length())
        clock = make_object("clock-class", id="c", frequency=1000)
        metadata = format_fragments(
            PREAMBLE,
            alias,
            make_object("trace-class"),
            clock,
            make_object("data-stream-class"),
            make_event_class(),
        )
        self.assert_reads_with_warning(metadata * 2, b"\7", {"a": 7}, "identical second")

    def test_ambiguous_event_id_is_corruption_only_where_used(self):
        for second in (
            "name = other; fields := struct { uint32_t n; };",
            "name = tick; fields := struct { uint16_t n; uint16_t m; };",
            "name = tick; fields := struct { integer { size = 32; byte_order = be; } n; };",
        ):
            with self.subTest(second):
                metadata = f"{PACKETIZED} event {{ id = 1; {second} }};"
                intact = encode_packet([1, 2, 3])
                trace = self.write_trace(metadata, stream=intact)
                self.assert_events(trace, [1, 2, 3], 0, "warning: .*both have id 1")
                self.assert_violation(trace, "both have id 1")
                trace = self.write_trace(
                    metadata, stream=[intact, encode_packet([4], 1), encode_packet([5], 2)]
                )
                self.assert_events(trace, [1, 2, 3, 5], 3, "no event class has id 1")

    def test_ambiguous_id_does_not_fall_back_to_only_other_class(self):
        classes = "event { id = 7; name = x; }; event { id = 7; name = y; };"
        metadata = UNPACKETIZED.partition("event {")[0] + classes
        metadata += "event { id = 1; name = tick; fields := struct { uint32_t n; }; };"
        trace = self.write_trace(
            metadata,
            stream=encode_unpacketized_stream([4]) + encode_event(5, unpacketized=True, class_id=7),
        )
        self.assertEqual(run_program(trace).returncode, 3)
        self.assert_rejected(
            make_tsdl("uint8_t a;", after="event { name = f; };"), "already has id"
        )

    def test_ambiguous_stream_class_id_is_corruption_only_where_used(self):
        metadata = (
            TYPES
            + """
            trace { major = 1; minor = 8; byte_order = le;
                packet.header := struct { uint8_t stream_id; }; };
            stream { id = 0; }; stream { id = 1; };
            stream { id = 1; event.context := struct { uint8_t c; }; };
            event { name = e; stream_id = 0; fields := struct { uint8_t n; }; };
            event { name = f; stream_id = 1; fields := struct { uint8_t n; }; };"""
        )
        self.assert_events(self.write_trace(metadata, a=b"\0\5"), [5], 0, "stream class 1 already")
        self.assert_events(
            self.write_trace(metadata, b=b"\1\6\7"), [5], 3, "no stream class has id 1"
        )

    def test_rejects_conflicting_type_only_where_used(self):
        conflict = "typealias integer { size = 16; } := uint8_t;"
        self.assert_reads_with_warning(
            make_tsdl("uint8_t a;", after=conflict), b"\1", {"a": 1}, "different declaration"
        )
        self.assert_rejected(make_tsdl("uint8_t a;", before=conflict), "`uint8_t` is ambiguous")

    def test_rejects_conflicting_clocks_traces_attributes_and_options(self):
        for metadata in (
            make_tsdl("uint8_t a;", "clock { name = c; freq = 1; }; clock { name = c; };"),
            make_tsdl("uint8_t a;", "trace { major = 1; minor = 8; byte_order = be; };"),
            make_tsdl("integer { size = 8; size = 16; } a;"),
            make_tsdl("enum : uint8_t { x = 1 } t; variant <t> { uint8_t x; uint16_t x; } v;"),
        ):
            with self.subTest(metadata):
                self.assert_rejected(metadata, "different")

    def test_ignores_identical_duplicate_attribute(self):
        metadata = make_tsdl("integer { size = 8; size = 8; } a;")
        self.assert_reads_with_warning(metadata, b"\1", {"a": 1}, "second declaration of `size`")


class MemberNames(MetadataTestCase):
    def test_renames_duplicate_members(self):
        self.assert_reads_with_warning(
            make_tsdl("uint8_t _a; uint8_t _a; uint8_t a_2; uint8_t _a;"),
            b"\1\2\3\4",
            {"a": 1, "a_3": 2, "a_2": 3, "a_4": 4},
            "already a member named `_a`; this one is renamed `a_3`",
        )
        self.assertEqual(run_program(self.directory, "--where", "a_4 == 4").stdout.count("\n"), 1)

    def test_renames_many_duplicate_ctf2_members(self):
        metadata = format_single_event_metadata(
            {f"x{i:02}": make_fixed_length() for i in range(40)}
        )
        for i in range(40):
            metadata = metadata.replace(f"x{i:02}", "a")
        fields = {"a": 0} | {f"a_{i + 1}": i for i in range(1, 40)}
        self.assert_reads_with_warning(metadata, bytes(range(40)), fields, "already a member")

    def test_rejects_reference_that_follows_duplicate_member(self):
        self.assert_reads_with_warning(
            make_tsdl("uint8_t n; uint8_t v[n]; uint8_t n;"),
            b"\1\2\3",
            {"n": 1, "v": [2], "n_2": 3},
            "already a member",
        )
        self.assert_rejected(make_tsdl("uint8_t n; uint8_t n; uint8_t v[n];"), "is ambiguous")
        blob = make_object("dynamic-length-blob", length_field_location=make_location("n"))
        metadata = format_single_event_metadata(
            {"n": make_fixed_length(), "m": make_fixed_length(), "v": blob}
        ).replace('"m"', '"n"')
        self.assert_rejected(metadata, "is ambiguous")

    def test_rejects_duplicate_member_with_role(self):
        stream = "stream { event.header := struct { uint8_t id; uint8_t id; }; };"
        self.assert_rejected(make_tsdl("uint8_t a;", stream), "two members named `id`")

    def test_accepts_keyword_as_member_name_and_reference(self):
        for keyword in ("stream", "event", "string", "align", "long", "signed", "const", "integer"):
            with self.subTest(keyword):
                self.assert_reads_with_warning(
                    make_tsdl(f"uint8_t {keyword}; uint8_t v[{keyword}];"),
                    b"\1\2",
                    {keyword: 1, "v": [2]},
                    f"`{keyword}` is a keyword; write `_{keyword}`",
                )
                self.assert_reads_with_warning(
                    make_tsdl(f"struct {{ }} {keyword}; uint8_t a;"),
                    b"\1",
                    {keyword: [], "a": 1},
                    "is a keyword",
                )

    def test_last_word_of_type_name_is_not_a_member_name(self):
        alias = "typealias uint8_t := unsigned; typealias uint16_t := unsigned int;"
        trace = self.write_trace(make_tsdl("unsigned int :16; uint8_t n;", alias), stream=b"\0\0\5")
        self.assert_events(trace, [5])


class UndeclaredAndLateDeclarations(MetadataTestCase):
    def test_undeclared_tsdl_clock_counts_nanoseconds(self):
        stream = """clock { name = monotonic; freq = 1000; };
            stream { event.header := struct {
                integer { size = 8; map = clock.monotonc.value; } timestamp; }; };"""
        record = self.assert_reads_with_warning(
            make_tsdl("uint8_t a;", stream), b"\5\1", {"a": 1}, "did you mean `monotonic`"
        )
        self.assertEqual(record["timestamp"], 5)

    def test_accepts_undeclared_or_late_ctf2_clock(self):
        header = make_structure({"t": make_fixed_length(roles=["default-clock-timestamp"])})
        stream_class = make_object(
            "data-stream-class", default_clock_class_id="c", event_record_header_field_class=header
        )
        metadata = format_fragments(PREAMBLE, stream_class, make_event_class())
        late = format_fragments(make_object("clock-class", id="c", frequency=1000))
        for text, message, timestamp in (
            (metadata, "`c` is not declared", 5),
            (metadata + late, "`c` is used before its declaration", 5_000_000),
        ):
            record = self.assert_reads_with_warning(text, b"\5\1", {"a": 1}, message)
            self.assertEqual(record["timestamp"], timestamp)

    def test_resolves_length_in_later_env_block(self):
        metadata = make_tsdl("uint8_t v[env.n];", "env { m = 1; };", "env { n = 2; };")
        for text in (metadata, metadata + "event { name = cut"):
            self.assert_reads_with_warning(text, b"\1\2", {"v": [1, 2]}, "before its declaration")
        self.assert_rejected(metadata + "env { n = 1; };", "`env.n` is ambiguous")
        self.assert_rejected(make_tsdl("uint8_t v[env.n];"), "not an unsigned integer")

    def test_accepts_ctf2_fragments_as_json_array(self):
        metadata = json.dumps(
            [PREAMBLE, make_object("data-stream-class"), make_event_class()], indent=1
        )
        self.assert_reads_with_warning(metadata, b"\1", {"a": 1}, "JSON array")


class Validation(MetadataTestCase):
    def test_reports_empty_declaration(self):
        for metadata in (
            make_tsdl("uint8_t n;;"),
            make_tsdl("uint8_t n;", ";"),
            make_tsdl("uint8_t n;", "stream { id = 0;; };"),
        ):
            trace = self.write_trace(metadata, stream=b"\1")
            self.assert_events(trace, [1])
            self.assert_violation(trace, "empty declaration")

    def test_ctf2_data_without_class_id_requires_class_0(self):
        for metadata in (
            format_fragments(PREAMBLE, make_object("data-stream-class"), make_event_class(id=5)),
            format_fragments(
                PREAMBLE,
                make_object("data-stream-class", id=5),
                make_event_class(data_stream_class_id=5),
            ),
        ):
            self.assertEqual(
                run_program("check", self.write_trace(metadata, stream=b"")).returncode, 0
            )
            trace = self.write_trace(metadata, stream=b"\1")
            self.assertEqual(run_program(trace).stdout, "e: { a = 1 }\n")
            self.assert_violation(trace, "no class id")

    def test_string_ending_within_code_unit_requires_terminator(self):
        for encoding, size in (("utf-16le", 5), ("utf-32be", 10)):
            for string in (
                make_object("static-length-string", length=size, encoding=encoding),
                make_object(
                    "dynamic-length-string",
                    length_field_location=make_location("size"),
                    encoding=encoding,
                ),
            ):
                strings = make_object("static-length-array", length=1, element_field_class=string)
                metadata = format_single_event_metadata(
                    {"size": make_fixed_length(), "s": strings, "last": make_fixed_length()}
                )

                def make_trace(text, metadata=metadata, encoding=encoding, size=size):
                    return self.write_trace(
                        metadata, stream=bytes([size, *text.encode(encoding)[:size], 9])
                    )

                with self.subTest(string):
                    self.assert_violation(make_trace("abc"), "ends within a code unit")
                    trace, output = make_trace("a\0c"), self.directory / f"{string['type']}{size}"
                    self.assertEqual(run_program("check", trace).returncode, 0)
                    run_program(trace, "-o", "ctf", "--byte-order", "be", "-w", output)
                    self.assertIn('s = [ [0] = "a" ], last = 9', run_program(output).stdout)

    def test_tsdl_packet_without_packet_size_is_padded_to_end_of_file(self):
        stream = "stream { packet.context := struct { uint32_t content_size; }; };"
        tsdl, events = make_tsdl("uint8_t n;", stream), b"\x30\0\0\0\1\2"
        header = "le; packet.header := struct { uint32_t magic; }; }"
        for metadata, content in (
            (tsdl, events),
            (tsdl.replace("le; }", header), b"\xc1\x1f\xfc\xc1\x50" + events[1:]),
        ):
            for padding in (b"\x55" * 10, b"\0" * 99, b"xy"):
                trace = self.write_trace(metadata, stream=content + padding)
                self.assert_events(trace, [1, 2])
                self.assertEqual(run_program("check", trace).returncode, 0)
            self.assert_events(self.write_trace(metadata, stream=content * 2), [1, 2, 1, 2])

    def test_ctf2_requires_data_stream_class(self):
        self.assert_violation(self.write_trace(format_fragments(PREAMBLE)), "no data stream class")

    def test_ctf2_packet_without_total_length_must_end_on_byte_boundary(self):
        context = make_structure({"size": make_fixed_length(roles=["packet-content-length"])})
        metadata = format_fragments(
            PREAMBLE,
            make_object("data-stream-class", packet_context_field_class=context),
            make_object(
                "event-record-class",
                payload_field_class=make_structure({"n": make_fixed_length(length=4)}),
            ),
        )
        self.assert_events(self.write_trace(metadata, stream=b"\x10\x21"), [1, 2])
        self.assert_violation(self.write_trace(metadata, stream=b"\x0c\x01"), "total 12")
        arguments = ["--metadata", self.directory / "trace/metadata", "-w", self.directory / "out"]
        result = run_program("import", *arguments, input='{"name":"<unknown>","fields":{"n":1}}')
        self.assertIn("needs a total size", result.stderr)

    def test_reports_magic_member_of_wrong_size(self):
        def make_trace(size):
            header = f"packet.header := struct {{ integer {{ size = {size}; }} magic; }};"
            metadata = make_tsdl("uint8_t n;").replace("le; }", f"le; {header} }}")
            return self.write_trace(metadata, stream=bytes(size // 8) + b"\1")

        self.assert_violation(make_trace(16), "`magic` has 16 bits")
        result = run_program("check", make_trace(64))
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stdout, "note: `magic` .* validated")
