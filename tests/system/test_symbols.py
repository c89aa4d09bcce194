"""--debug-info on LTTng recordings, compared with Babeltrace, and on synthetic traces."""

import json
import os
import re
import shutil
from contextlib import ExitStack

from live_support import LiveTestCase
from support import ROOT, TraceTestCase, run_program, wait_until
from symbols_support import (
    BASE_ADDRESS,
    UST_METADATA,
    encode_ust_packet,
    make_build_id_event,
    make_hit_event,
    make_load_event,
    make_statedump_event,
    make_unload_event,
    read_build_id,
    read_symbols,
    run_tool,
)

# isort: split
# From bench/, which `support` adds to the module search path.
import lttng

from symbols import (
    CALL_SYMBOLS_PATTERN,
    FUNCTION_TRACING_LIBRARY,
    compile_traced,
    enable_addresses,
    record_trace,
)

SOURCE = """int pick(int n) { return n + 1; }
__attribute__((visibility("hidden"))) int other(int n) { return n + 2; }
"""


def parse_function_names(text, event):
    return re.findall(rf' {event}: .*?func = "(\w*)', text)


def read_records(*arguments):
    return [json.loads(line) for line in run_program(*arguments, "-o", "jsonl").stdout.splitlines()]


class Recordings(LiveTestCase):
    @classmethod
    def setUpClass(cls):
        daemon = cls.daemon = cls.enterClassContext(lttng.Lttng())
        home = daemon.home
        cls.programs = [
            compile_traced("program.c", home / name, *flags.split())
            for name, flags in {
                "optimized": "-g -O2",
                "fixed": "-gdwarf-4 -no-pie -finstrument-functions",
                "undescribed": "-O1",
                "stripped": "-s",
            }.items()
        ]
        plugins = [
            compile_traced(
                "plugin.c", home / f"{name}.so", "-g", "-shared", "-fPIC", f"-DNAME={name}"
            )
            for name in ("first", "second")
        ]
        runs = [[program, "400", plugins[0]] for program in cls.programs]
        cls.tracepoint_trace = record_trace(daemon, "plain", *runs, preload="liblttng-ust-dl.so")
        cls.plugin_trace = record_trace(
            daemon, "turns", [cls.programs[0], "1", *plugins], preload="liblttng-ust-dl.so"
        )
        cls.function_trace = record_trace(
            daemon, "calls", [cls.programs[1], "1"], preload=FUNCTION_TRACING_LIBRARY
        )

    def test_output_matches_babeltrace(self):
        for flags in ["--debug-info", "--debug-info-full-path -n all", "--debug-info -n none"]:
            reference = run_program(
                self.tracepoint_trace, *flags.split(), "--no-delta", program="babeltrace2"
            )
            actual = run_program(self.tracepoint_trace, *flags.split(), "--no-delta", "-j", 3)
            self.assertEqual(actual.stderr, "")
            self.assertRegex(actual.stdout, r'"work\+0x\w+", .*program.c:20"')
            self.assertEqual(
                sorted(actual.stdout.splitlines()), sorted(reference.stdout.splitlines())
            )

    def test_symbolizes_every_address_like_babeltrace(self):
        for program in self.programs[0], self.programs[2]:
            symbols = read_symbols(program)
            address_ranges = [
                symbols[name] for name in symbols if re.search("^(work|main)|_init$", name)
            ]
            hits = [
                make_hit_event(begin + step)
                for begin, size in address_ranges
                for step in range(size)
            ]
            trace = self.write_trace(
                UST_METADATA,
                s=encode_ust_packet([make_statedump_event(), make_load_event(program), *hits]),
            )
            self.assertGreater(len(hits), 300)
            self.assertEqual(
                run_program(trace, "--debug-info").stdout.splitlines(),
                run_program(trace, "--debug-info", program="babeltrace2").stdout.splitlines(),
            )

    def test_distinguishes_libraries_loaded_at_same_address(self):
        text = run_program(self.plugin_trace, "--debug-info", "--where", 'msg == "plugin"').stdout
        self.assertEqual(parse_function_names(text, "lttng_ust_tracef:event"), ["first", "second"])

    def test_does_not_symbolize_rebuilt_library(self):
        root = self.directory / str(self.daemon.home)[1:]
        root.mkdir(parents=True)
        for name in "first.so", "second.so":
            shutil.copy(self.daemon.home / "second.so", root / name)
        flags = ["--debug-info-target-prefix", self.directory, "--where", 'msg == "plugin"']
        result = run_program(self.plugin_trace, *flags)
        self.assertEqual(
            parse_function_names(result.stdout, "lttng_ust_tracef:event"), ["", "second"]
        )
        self.assertIn('bin = "first.so+0x', result.stdout)
        self.assertRegex(result.stderr, r"\A.*first.so.*build id.*\n\Z")

    def test_selection_does_not_change_symbols(self):
        complete = read_records(self.tracepoint_trace, "--debug-info")
        time = complete[-100]["timestamp"]
        begin, stream = f"{time // 10**9}.{time % 10**9:09}", complete[-1]["stream"]
        for flags, predicate in [
            (["--event", "*tracef*"], lambda record: "tracef" in record["name"]),
            (["--event", "*:bin_info"], lambda record: "bin_info" in record["name"]),
            (["--where", "is_pic == 0"], lambda record: record["fields"].get("is_pic") == 0),
            (["-b", begin], lambda record: record["timestamp"] >= time),
            (["--stream", stream], lambda record: record["stream"] == stream),
        ]:
            selected = list(filter(predicate, complete))
            self.assertTrue(selected)
            self.assertEqual(
                read_records(self.tracepoint_trace, "--debug-info", *flags), selected, flags
            )
            self.assertEqual(
                read_records(self.tracepoint_trace, "--debug-info", *flags, "--limit", 2),
                selected[:2],
            )

    def test_appends_call_symbols_to_babeltrace_output(self):
        text = run_program(self.function_trace, "--debug-info").stdout
        self.assertEqual(
            CALL_SYMBOLS_PATTERN.sub(b"", text.encode()).decode(),
            run_program(self.function_trace, "--debug-info", program="babeltrace2").stdout,
        )
        self.assertRegex(
            text,
            r'\}, \{ addr = \{ bin = "fixed@0x\w+", func = "work\+0", src = "program.c:18" \}, '
            r'call_site = \{ bin = "fixed@0x\w+", func = "main\+0x\w+", src = "program.c:26" \} \}\n',
        )

    def test_names_slices_after_functions(self):
        events = json.loads(
            run_program(self.function_trace, "--debug-info", "-o", "trace-event").stdout
        )
        begins = [event for event in events["traceEvents"] if event["ph"] == "B"]
        names = [event["name"] for event in begins if "addr" in event["args"]]
        self.assertEqual(names, ["main", "work", "inlined", "innermost"])
        self.assertEqual(begins[-3]["args"]["debug_info"]["call_site"]["src"], "program.c:26")

    def test_live_lttng_symbols_match_recording(self):
        with ExitStack() as stack:
            url = self.daemon.create_live_session("live", 20_000)
            stack.callback(self.daemon, "destroy")
            enable_addresses(self.daemon)
            wait_until(lambda: url in run_program(url.partition("/host")[0]).stdout)
            flags = ["--debug-info", "--no-delta", "--event", "*tracef*"]
            viewer = self.start_viewer(url, *flags)
            self.daemon.run_program(self.programs[0], 5)
            viewer.wait_until(lambda: viewer.output.count("\n") == 15)
        self.assertEqual(viewer.wait(60), 0)
        self.assertEqual(viewer.output, run_program(self.daemon.home / "trace", *flags).stdout)
        self.assertEqual(parse_function_names(viewer.output, "lttng_ust_tracef:event")[0], "work")


class Binaries(LiveTestCase):
    def setUp(self):
        super().setUp()
        self.binary = self.compile_library("lib.so")
        self.pick_address = read_symbols(self.binary)["pick"][0]
        self.expected_symbol = ["pick+0", "lib.c:1"]

    def compile_library(self, name, source=SOURCE):
        (self.directory / "lib.c").write_text(source)
        flags = ["-g", "-shared", "-fPIC", "-Wl,--build-id"]
        run_tool("gcc", *flags, "lib.c", "-o", name, cwd=self.directory)
        return self.directory / name

    def make_events(self, path=None):
        build_id = bytes.fromhex(read_build_id(self.binary))
        return [
            make_statedump_event(),
            make_load_event(path or self.binary),
            make_build_id_event(build_id),
            make_hit_event(self.pick_address),
        ]

    def symbolize_last_event(self, events, *flags, message=""):
        """Returns the function and the source line of the last of `events`."""
        trace = self.write_trace(UST_METADATA, s=encode_ust_packet(events))
        result = run_program(trace, "--debug-info", *flags, "-o", "jsonl", timeout=20)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stderr, rf"\A.*{message}.*\n\Z" if message else r"\A\Z")
        symbol_info = json.loads(result.stdout.splitlines()[-1])["debug_info"]["ip"]
        return [symbol_info["func"], symbol_info["src"]]

    def extract_debug_file(self, debug_file):
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        run_tool("objcopy", "--only-keep-debug", self.binary, debug_file)
        run_tool("strip", self.binary)

    def test_finds_debug_file_by_build_id_without_binary(self):
        events, build_id = self.make_events(), read_build_id(self.binary)
        self.extract_debug_file(
            self.directory / f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        )
        self.assertEqual(self.symbolize_last_event(events), ["pick+0", ""])
        for _ in range(2):
            flags = ["--debug-info-dir", self.directory / "debug"]
            self.assertEqual(self.symbolize_last_event(events, *flags), self.expected_symbol)
            self.binary.unlink(missing_ok=True)

    def test_follows_debug_link_only_if_checksum_matches(self):
        debug_file, root = self.directory / "lib.debug", self.directory / "debug"
        self.extract_debug_file(debug_file)
        run_tool("objcopy", f"--add-gnu-debuglink={debug_file}", self.binary)
        for directory in self.directory, self.directory / ".debug", root / str(self.directory)[1:]:
            directory.mkdir(parents=True, exist_ok=True)
            debug_file = debug_file.rename(directory / debug_file.name)
            self.assertEqual(
                self.symbolize_last_event(self.make_events(), "--debug-info-dir", root),
                self.expected_symbol,
            )
        debug_file.write_bytes(debug_file.read_bytes() + b"\0")
        self.assertEqual(
            self.symbolize_last_event(self.make_events(), "--debug-info-dir", root), ["pick+0", ""]
        )

    def test_reads_dwz_supplement_unless_it_is_a_fifo(self):
        source = "#include <stdio.h>\nint pick(FILE *file) { return !file; }"
        files = [self.compile_library(name, source) for name in ("lib.so", "twin.so")]
        shared = self.directory / "shared.debug"
        run_tool("dwz", "-m", shared, "-M", shared.name, *files)
        self.assertEqual(self.symbolize_last_event(self.make_events()), ["pick+0", "lib.c:2"])
        shared.unlink()
        os.mkfifo(shared)
        self.assertEqual(self.symbolize_last_event(self.make_events()), ["pick+0", ""])

    def test_resolves_paths_under_target_prefix(self):
        events = self.make_events(b"/lib.so")
        self.assertEqual(
            self.symbolize_last_event(events, "--debug-info-target-prefix", self.directory),
            self.expected_symbol,
        )

    def test_warns_once_of_unusable_binary(self):
        os.mkfifo(self.directory / "pipe")
        self.compile_library("rebuilt.so", SOURCE + "int more;")
        for name, message in [
            ("gone", "No such file"),
            ("pipe", "not a regular file"),
            (".", "not a regular file"),
            ("lib.c", "not an ELF file"),
            ("rebuilt.so", "build id is not the one that was traced"),
        ]:
            events = self.make_events(self.directory / name) + [
                make_hit_event(self.pick_address + 1)
            ]
            self.assertEqual(self.symbolize_last_event(events * 2, message=message), ["", ""])

    def test_missing_binary_output_matches_babeltrace(self):
        events = self.make_events(self.directory / "gone")
        trace = self.write_trace(
            UST_METADATA,
            s=encode_ust_packet([*events, make_statedump_event(), events[1], events[3]]),
        )
        text = run_program(trace, "--debug-info").stdout
        self.assertEqual(text.count('bin = "gone+'), 1)
        self.assertEqual(text, run_program(trace, "--debug-info", program="babeltrace2").stdout)

    def test_tolerates_corrupt_binary(self):
        events, data = self.make_events(), self.binary.read_bytes()
        trace = self.write_trace(UST_METADATA, s=encode_ust_packet(events))
        for offset in range(data.index(b"GCC: "), len(data), 149):
            self.binary.write_bytes(data[:offset] + b"\xff\x7f\x01" + data[offset + 3 :])
            result = run_program(trace, "--debug-info")
            self.assertEqual((result.returncode, result.stdout.count("\n")), (0, 4), offset)

    def test_escapes_special_characters_in_names(self):
        special_path = self.directory / os.fsdecode(b'a"\x1b[2J\n\xff.so')
        shutil.copy(self.binary, special_path)
        trace = self.write_trace(UST_METADATA, s=encode_ust_packet(self.make_events(special_path)))
        self.assertIn(r'bin = "a\"\e[2J\n', run_program(trace, "--debug-info").stdout)
        symbol_info = read_records(trace, "--debug-info")[-1]["debug_info"]["ip"]
        self.assertEqual(symbol_info["bin"], f'a"\x1b[2J\n\ufffd.so+{self.pick_address:#x}')

    def test_tracks_mapping_changes_per_process(self):
        other_library = self.compile_library("twin.so", SOURCE.replace("pick", "twin"))
        for change, names in [
            (make_unload_event(), ["", ""]),
            (make_statedump_event(), ["", ""]),
            (make_load_event(other_library), ["twin+0", "lib.c:1"]),
            (make_load_event(other_library, base=BASE_ADDRESS + (1 << 23)), ["", ""]),
            (make_load_event(other_library, base=BASE_ADDRESS + (1 << 24)), self.expected_symbol),
            (make_load_event(other_library, base=2**64 - 1), self.expected_symbol),
            (make_load_event(other_library, process=2), self.expected_symbol),
        ]:
            self.assertEqual(
                self.symbolize_last_event(
                    [*self.make_events(), change, make_hit_event(self.pick_address)]
                ),
                names,
                change,
            )

    def test_warns_of_missing_state_dump_or_context(self):
        self.symbolize_last_event(
            [make_hit_event(1), make_hit_event(2, process=2)], message="no state dump"
        )
        result = run_program(ROOT / "examples/trace", "--debug-info")
        self.assertEqual(result.stdout, run_program(ROOT / "examples/trace").stdout)
        self.assertIn("context fields `ip` and `vpid`", result.stderr)

    def test_uses_state_dump_of_unselected_stream(self):
        hits = [
            encode_ust_packet([make_hit_event(self.pick_address, n)], 10 * n) for n in range(1, 5)
        ]
        trace = self.write_trace(
            UST_METADATA, dump=encode_ust_packet(self.make_events()), hits=hits
        )
        flags = ["--debug-info", "--stream", "hits", "-b", "20.0", "--limit", 2]
        text = self.assert_events([trace, *flags], [2, 3]).stdout
        self.assertEqual(parse_function_names(text, "app:hit"), ["pick"] * 2)
        viewer = self.start_viewer(trace, *flags, "--follow")
        self.assert_viewer_result(viewer, [2, 3])
        self.assertEqual(viewer.output, text)

    def test_imports_symbolized_records(self):
        trace, copy = (
            self.write_trace(UST_METADATA, s=encode_ust_packet(self.make_events())),
            self.directory / "copy",
        )
        records = run_program(trace, "--debug-info", "-o", "jsonl").stdout
        result = run_program("import", "--metadata", trace / "metadata", "-w", copy, input=records)
        self.assertEqual(result.stderr, "")
        self.assertEqual(
            run_program(copy, "--debug-info").stdout, run_program(trace, "--debug-info").stdout
        )


class UnsupportedFormats(TraceTestCase):
    def test_rejects_debug_info_for_formats_without_symbols(self):
        for name in "csv", "sqlite", "html", "ctf", "ctf-metadata":
            arguments = [ROOT / "examples/trace", "--debug-info", "-o", name]
            self.assert_events(arguments, [], 2, f"--debug-info doesn't go with -o {name}")
