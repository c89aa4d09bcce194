"""Tracer configurations: options, includes and error messages."""

import json
import resource

import tracer_support as tracer
from support import CTFKIT, TraceTestCase, run_program
from tracer_support import format_configuration, make_structure

EVENTS = {"tick": make_structure(n="uint32")}
MINIMAL = """\
trace:
  type:
    $include: [stdint.yaml]
    native-byte-order: le
    data-stream-types:
      default:
        event-record-types:
          tick:
            payload-field-type:
              class: structure
              members:
                - n: uint32
"""


class GeneratorTestCase(TraceTestCase):
    def run_generator(self, text, *options):
        (self.directory / "config.yaml").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return run_program("generate", *options, "config.yaml", cwd=self.directory)

    def generate_files(self, text, *options):
        result = self.run_generator(text, *options)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))
        paths = (
            entry
            for entry in self.directory.rglob("*")
            if entry.is_file() and entry.suffix != ".yaml"
        )
        return {str(path.relative_to(self.directory)): path.read_text() for path in paths}

    def generate_fragments(self, kind, text, *options):
        metadata = self.generate_files(text, "--ctf-version", "2", *options)["metadata"]
        return [
            entry for entry in map(json.loads, metadata.split("\x1e")[1:]) if entry["type"] == kind
        ]

    def assert_rejected(self, text, message, *options, status=1):
        result = self.run_generator(text, *options)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertRegex(result.stderr, message)
        self.assertFalse((self.directory / "metadata").exists())


def format_variant_configuration(label, ranges):
    """Returns a configuration with a variant whose only option is `label`."""
    selector = {"class": "uenum", "size": 32, "mappings": {label: ranges}}
    variant = {"class": "variant", "selector": "tag", "options": [{label: "uint8"}]}
    return format_configuration({"e": make_structure(tag=selector, v=variant)})


class Output(GeneratorTestCase):
    def test_flags_set_directories_and_prefix(self):
        files = self.generate_files(
            MINIMAL, "-c", "c", "--headers-dir=h", "-m", "m", "--prefix", "my_app__"
        )
        self.assertEqual(
            set(files), {"c/my_app.c", "h/my_app.h", "h/my_app-bitfield.h", "m/metadata"}
        )
        self.assertIn("void my_app__default_trace_tick(", files["h/my_app.h"])
        self.assertNotIn("barectf", "".join(files.values()).lower())

    def test_documented_configuration_generates_documented_function(self):
        (text,), (function,) = (
            tracer.read_code_blocks("tracer-configuration.md", entry) for entry in ("yaml", "c")
        )
        self.assertIn(function, self.generate_files(text)["acme-trace.h"])

    def test_output_is_reproducible_with_automatic_uuid(self):
        text = format_configuration(EVENTS, trace={"uuid": "auto"})
        first = self.generate_files(text)
        self.assertEqual(self.generate_files(text), first)
        self.assertNotEqual(self.generate_files(text + "# another")["metadata"], first["metadata"])

    def test_accepts_crlf_bom_and_utf16(self):
        expected = self.generate_files(MINIMAL)
        for encoding in "utf-8-sig", "utf-16":
            self.assertEqual(
                self.generate_files(MINIMAL.replace("\n", "\r\n").encode(encoding)), expected
            )

    def test_escapes_special_characters(self):
        text = 'é "; */ \\ %s $@^ ??/\n#error'
        events = {"e": make_structure(n={"class": "uenum", "size": 8, "mappings": {text: [1]}})}
        prefix = {"identifier": "barectf_", "file-name": "a $@^%s"}
        source = format_configuration(
            events,
            clock={"description": text},
            environment={"note": text},
            options={"prefix": prefix},
        )
        self.generate_files(source)
        tracer.run_command(
            "gcc", *tracer.WARNING_FLAGS, "-c", "a $@^%s.c", "-o", "/dev/null", cwd=self.directory
        )
        self.generate_files(source, "-m", "trace")
        metadata = tracer.run_command(
            CTFKIT, self.directory / "trace", "-o", "ctf-metadata", "--ctf-version", "2"
        )
        fragment = {entry["type"]: entry for entry in map(json.loads, metadata.split("\x1e")[1:])}
        self.assertEqual(fragment["trace-class"]["environment"]["note"], text)
        self.assertEqual(fragment["clock-class"]["description"], text)
        (member,) = fragment["event-record-class"]["payload-field-class"]["member-classes"]
        self.assertEqual(list(member["field-class"]["mappings"]), [text])

    def test_writes_clocks_log_levels_and_environment_to_metadata(self):
        clock = {
            "frequency": 32768,
            "offset": {"seconds": -5, "cycles": 3},
            "precision": 2,
            "origin-is-unix-epoch": True,
        }
        text = format_configuration(
            {"e": {"log-level": "LOUD"}},
            trace={"$log-level-aliases": {"LOUD": 3}},
            clock=clock,
            environment={"build": -7, "board": "7", "ctfkit_clock_bits_default": 32},
        )
        (fragment,) = self.generate_fragments("clock-class", text)
        self.assertEqual(
            [fragment[key] for key in ("frequency", "offset-from-origin", "precision", "origin")],
            [32768, clock["offset"], 2, "unix-epoch"],
        )
        self.assertEqual(
            self.generate_fragments("trace-class", text)[0]["environment"],
            {
                "domain": "bare",
                "tracer_name": "ctfkit",
                "build": -7,
                "board": "7",
                "ctfkit_clock_bits_default": 32,
            },
        )
        self.assertIn("loglevel = 3;", self.generate_files(text)["metadata"])

    @tracer.release_only
    def test_label_with_many_ranges_uses_bounded_memory(self):
        (self.directory / "config.yaml").write_text(
            format_variant_configuration("a", list(range(0, 12000, 2)))
        )
        limits = [(resource.RLIMIT_AS, 256 << 20)]
        result = run_program("generate", "config.yaml", cwd=self.directory, limits=limits)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual((self.directory / "barectf.c").read_text().count(" 11998U)"), 2)

    def test_ctf2_omits_unnamed_log_levels(self):
        text = format_configuration({f"e{n}": {"log-level": n} for n in (14, 15, 17, 2**31 - 1)})
        self.assertEqual(
            [
                entry.get("attributes")
                for entry in self.generate_fragments("event-record-class", text)
            ],
            [{"babeltrace.org,2020": {"log-level": "debug"}}, None, None, None],
        )
        self.assertIn("loglevel = 17;", self.generate_files(text)["metadata"])


class Includes(GeneratorTestCase):
    def generate_members(self, text, *options):
        (event,) = self.generate_fragments("event-record-class", text, *options)
        return {
            entry["name"]: entry["field-class"]
            for entry in event["payload-field-class"]["member-classes"]
        }

    def test_object_overrides_included_properties(self):
        (self.directory / "base.yaml").write_text(
            "payload-field-type: {class: struct, members: [a: uint8, b: uint8]}"
        )
        event = {
            "$include": ["base.yaml"],
            "payload-field-type": {"members": [{"c": "uint32"}, {"a": "uint16"}]},
        }
        members = self.generate_members(format_configuration({"e": event}))
        self.assertEqual(
            [(name, entry["length"]) for name, entry in members.items()],
            [("a", 16), ("b", 8), ("c", 32)],
        )

    def test_inheritance_appends_to_lists_and_null_resets(self):
        aliases = {
            "derived": {"$inherit": "base", "alignment": None, "mappings": {"A": [2]}},
            "base": {
                "class": "uenum",
                "size": 8,
                "alignment": 64,
                "mappings": {"A": [0], "B": [5]},
            },
        }
        text = format_configuration(
            {"e": make_structure(n="derived")}, trace={"$field-type-aliases": aliases}
        )
        member = self.generate_members(text)["n"]
        self.assertEqual(member["alignment"], 8)
        self.assertEqual(member["mappings"], {"A": [[0, 0], [2, 2]], "B": [[5, 5]]})

    def test_null_between_includes_discards_first(self):
        contents = {
            "first": "{class: struct, members: [a: uint8]}",
            "reset": "null",
            "last": "{class: struct, members: [b: uint8]}",
        }
        for name, content in contents.items():
            (self.directory / f"{name}.yaml").write_text(f"payload-field-type: {content}")
        for names, expected in (["first", "last"], ["a", "b"]), (contents, ["b"]):
            event = {"$include": [f"{name}.yaml" for name in names]}
            self.assertEqual(
                list(self.generate_members(format_configuration({"e": event}))), expected
            )

    def test_rejects_duplicate_member_after_inheritance(self):
        payload = {"$inherit": "base", "members": [{"b": "uint8"}, {"b": "uint16"}]}
        aliases = {"$field-type-aliases": {"base": make_structure(a="uint8")}}
        self.assert_rejected(
            format_configuration({"e": make_structure(s=payload)}, trace=aliases), "`b`"
        )

    def test_searches_include_directories_first_and_in_order(self):
        for name, size in ("one", 1), ("two", 2), (".", 3):
            (self.directory / name).mkdir(exist_ok=True)
            (self.directory / name / "stdint.yaml").write_text(
                f"$field-type-aliases: {{uint32: {{class: uint, size: {size}}}}}"
            )
        self.assertEqual(
            self.generate_members(MINIMAL, "-I", "none", "-I", "two", "-I", "one")["n"]["length"], 2
        )
        self.assertEqual(self.generate_members(MINIMAL)["n"]["length"], 3)

    def test_missing_include_is_error_unless_ignored(self):
        text = MINIMAL.replace("[stdint.yaml]", "[stdint.yaml, stdmsc.yaml]")
        self.assert_rejected(
            text, "config.yaml:3:29: `stdmsc.yaml` is in none.*did you mean `stdmisc.yaml`"
        )
        self.assertIn("n", self.generate_members(text, "--ignore-include-not-found"))

    def test_error_names_included_file(self):
        (self.directory / "clock.yaml").write_text("# A clock.\nfrequency: fast\n")
        self.assert_rejected(
            format_configuration(EVENTS, clock={"$include": ["clock.yaml"]}),
            "clock.yaml:2:12: expected an integer",
        )

    def test_rejects_cycles_and_exponential_expansion(self):
        (self.directory / "loop.yaml").write_text("$include: [loop.yaml]")
        self.assert_rejected(
            format_configuration(EVENTS, clock={"$include": ["loop.yaml"]}), "refers to itself"
        )
        aliases = {"a": "b", "b": {"$inherit": "a"}}
        self.assert_rejected(
            format_configuration(
                {"e": make_structure(n="a")}, trace={"$field-type-aliases": aliases}
            ),
            "refers to itself",
        )
        aliases = {f"t{i}": make_structure(a=f"t{i + 1}", b=f"t{i + 1}") for i in range(40)} | {
            "t40": "uint8"
        }
        self.assert_rejected(
            format_configuration(
                {"e": make_structure(n="t0")}, trace={"$field-type-aliases": aliases}
            ),
            "limit",
        )


class Scaling(GeneratorTestCase):
    """A quadratic algorithm needs 15 s or more for each of these inputs."""

    def generate_in_cpu_limit(self, text):
        (self.directory / "config.yaml").write_text(text)
        limits = [(resource.RLIMIT_CPU, 5)]
        result = run_program("generate", "config.yaml", cwd=self.directory, limits=limits)
        self.assertEqual(result.returncode, 0, result.stderr[:300])
        return (self.directory / "metadata").read_text()

    @tracer.release_only
    def test_parses_many_labels_on_one_line_in_linear_time(self):
        labels = ", ".join(f"é{index}: [{index}]" for index in range(50_000))
        field_type = f"{{field-type: {{class: uenum, size: 32, mappings: {{{labels}}}}}}}"
        text = MINIMAL.replace("uint32", field_type)
        self.assertIn("49999", self.generate_in_cpu_limit(text))
        column = text.splitlines()[-1].index("[49999]") + 2
        result = self.run_generator(text.replace("[49999]", "[x]"))
        self.assertIn(f"config.yaml:12:{column}:", result.stderr[:300])

    @tracer.release_only
    def test_inherits_many_members_in_linear_time(self):
        base, derived = (
            make_structure(**{f"{prefix}{index}": "uint8" for index in range(40_000)})
            for prefix in "ab"
        )
        text = format_configuration(
            {"e": {**derived, "$inherit": "base"}}, trace={"$field-type-aliases": {"base": base}}
        )
        self.assertRegex(self.generate_in_cpu_limit(text), r"a39999;\s+integer [^\n]*b0;")

    def test_includes_many_files_in_linear_time(self):
        names = [f"event{index}.yaml" for index in range(3000)]
        for index, name in enumerate(names):
            (self.directory / name).write_text(f"event-record-types: {{e{index}: {{}}}}")
        text = MINIMAL.replace("default:\n", f"default:\n        $include: [{', '.join(names)}]\n")
        self.assertEqual(self.generate_in_cpu_limit(text).count("\nevent {"), 3001)


class InvalidConfigurations(GeneratorTestCase):
    def test_error_has_position_source_line_and_suggestion(self):
        self.assertEqual(
            self.run_generator(MINIMAL.replace("members", "membres")).stderr,
            "ctfkit: config.yaml:11:15: unknown property `membres`; did you mean `members`?\n"
            "              membres:\n"
            "              ^\n",
        )

    def test_each_error_has_position_and_cause(self):
        for old, new, message in [
            (
                "uint32",
                "unit32",
                "12:22: there is no field type alias `unit32`; did you mean `uint32`",
            ),
            ("structure", "structur", "10:22: unknown value `structur`; did you mean `structure`"),
            ("order: le", "order: middle", "4:24: unknown value `middle`; it can be le, "),
            ("    native-byte-order: le\n", "", "3:5: this needs the property `native-byte-order`"),
            ("tick:", "my tick:", "8:11: expected a C identifier, not `my tick`"),
            (
                "tick:",
                "tick:\n            id: '7'",
                "9:17: expected an integer .*, not the quoted text `7`",
            ),
            ("- n: uint32", "n: uint32", "12:17: expected a sequence, not a mapping"),
            (
                "- n: uint32",
                "- n: uint32\n                - n: uint8",
                "13:19: there is already a member named `n`",
            ),
            (
                "order: le",
                "order: le\n    native-byte-order: be",
                "5:5: `native-byte-order` is given twice",
            ),
            ("    native", "\tnative", "4:1: this is not YAML"),
            (
                "trace:",
                "version: '2.2'\nmetadata:",
                "barectf 2 .*`barectf show-effective-configuration",
            ),
        ]:
            with self.subTest(new):
                self.assert_rejected(MINIMAL.replace(old, new), message)

    def test_rejects_invalid_field_types(self):
        for kind, message in [
            ({"class": "uint", "size": 65}, "an integer from 1 to 64"),
            ({"class": "uint", "size": 8, "alignment": 3}, "a power of two"),
            ({"class": "real", "size": 16}, "32 or 64 bits"),
            ({"class": "uenum", "size": 8, "mappings": {"A": [-1]}}, "can't have this value"),
            (
                {"class": "dynamic-array", "element-field-type": make_structure()},
                "can't hold structures",
            ),
            ({"class": "static-array", "length": 2**26, "element-field-type": "uint64"}, "limit"),
            (
                {"class": "variant", "selector": "x", "options": [{"a": "uint8"}]},
                "selector `x` must be",
            ),
        ]:
            with self.subTest(message):
                self.assert_rejected(
                    format_configuration({"e": make_structure(n=kind)}),
                    rf"config.yaml:\d+:\d+: .*{message}",
                )

    def test_keyword_as_option_name_requires_ctf2(self):
        text = format_variant_configuration("int", [0])
        self.assert_rejected(text, r"config.yaml:\d+:\d+: CTF 1.8 can't have an option named `int`")
        self.assertIn("p_v_int", self.generate_files(text, "--ctf-version", "2")["barectf.h"])

    def test_rejects_invalid_stream_types(self):
        def make_features(**group):
            return {"$features": {name.replace("_", "-"): entry for name, entry in group.items()}}

        for parts, message in [
            ({"events": {"a": {"id": 1}, "b": {"id": 1}}}, "id 1"),
            (
                {
                    "events": {"a": {"id": 256}},
                    "stream": make_features(event_record={"type-id-field-type": "uint8"}),
                },
                "at least 9 bits",
            ),
            (
                {"stream": make_features(packet={"total-size-field-type": False})},
                "can't be turned off",
            ),
            (
                {"stream": make_features(event_record={"timestamp-field-type": True})},
                "needs the stream's",
            ),
            ({"stream": {"$default-clock-type-name": "none"}}, "no clock type `none`"),
            ({"clock": {"$c-type": "int; int x"}}, "not the name of a C integer type"),
            (
                {"options": {"prefix": {"identifier": "a", "file-name": "../a"}}},
                "part of a file name",
            ),
        ]:
            with self.subTest(message):
                self.assert_rejected(
                    format_configuration(**{"events": EVENTS, **parts}),
                    rf"config.yaml:\d+:\d+: .*{message}",
                )

    def test_rejects_invalid_arguments_and_paths(self):
        self.assert_rejected(MINIMAL, "`a-b` is not a C identifier", "--prefix", "a-b", status=2)
        self.assert_rejected(MINIMAL, "config.yaml: Not a directory", "--code-dir", "config.yaml")
        self.assertIn("No such file", run_program("generate", self.directory / "none.yaml").stderr)
