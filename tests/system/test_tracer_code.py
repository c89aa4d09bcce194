"""The run-time behavior of generated tracers, under sanitizers, and their build requirements."""

import re
import string

import tracer_support as tracer
from support import CTFKIT, ROOT, TraceTestCase, run_program
from tracer_nested import NestedTracer
from tracer_random import RandomTracer
from tracer_support import SEED_COUNT, format_configuration, make_structure

EVENTS = {
    "tick": make_structure(n="uint32"),
    "note": make_structure(n="uint32", text="string"),
    "list": make_structure(
        n="uint32", items={"class": "dynamic-array", "element-field-type": "uint64"}
    ),
}
COMPACT = {"$features": {"event-record": {"compact-header": True}}}


class TracerTestCase(TraceTestCase):
    def record_trace(self, body, source=None, flags=(), **parts):
        self.output = tracer.generate_tracer(self.directory, source or format_configuration(EVENTS))
        program = tracer.format_program(body, **parts)
        return tracer.record_stream(self.directory, program, [*tracer.CHECKED_FLAGS, *flags])

    def read_values(self, key):
        return [event[key] for event in tracer.read_events(self.output)]


class EdgeCases(TracerTestCase):
    def test_buffer_smaller_than_packet_header_discards_all_events(self):
        body = """open_packet(NULL);
            barectf_trace_tick(ctx, 1);
            barectf_trace_tick(ctx, 2);
            barectf_flush(ctx);
            assert(barectf_discarded_event_records_count(ctx) == 2);"""
        self.assertEqual(self.record_trace(body, size=20), b"")

    def test_writes_null_strings_and_empty_null_arrays(self):
        texts = {"class": "static-array", "length": 2, "element-field-type": "string"}
        body = """barectf_trace_note(ctx, 1, NULL);
            barectf_trace_list(ctx, 2, 0, NULL);
            barectf_trace_pair(ctx, (const char *[]){"a", NULL});"""
        self.record_trace(
            body, format_configuration({**EVENTS, "pair": make_structure(texts=texts)})
        )
        self.assertEqual(
            self.read_values("fields"),
            [
                {"n": 1, "text": "(null)"},
                {"n": 2, "_items_len": 0, "items": []},
                {"texts": ["a", "(null)"]},
            ],
        )

    def test_discards_oversized_event_without_packet_switch(self):
        # The last two sizes wrap around 32 bits, as bits or as bytes.
        stream = self.record_trace("""static char text[300];
            const uint64_t item = 0;
            barectf_trace_tick(ctx, 1);
            barectf_trace_note(ctx, 2, memset(text, 'x', sizeof text - 1));
            barectf_trace_list(ctx, 3, 1U << 26, &item);
            barectf_trace_list(ctx, 4, 1U << 29, &item);
            barectf_trace_tick(ctx, 5);""")
        self.assertEqual(len(stream), 256)
        self.assert_events(self.output, [1, 5], message="3 events")

    def test_recomputes_event_size_after_packet_switch(self):
        # After `fill`, `wide` needs no padding. At the start of a packet it needs 20 bytes.
        wide = {"class": "uint", "size": 32, "alignment": 256}
        filler = {"class": "static-array", "length": 44, "element-field-type": "uint8"}
        source = format_configuration(
            {"fill": make_structure(m=filler), "wide": make_structure(n=wide, text="string")}
        )
        body = """char text[70] = "";
            for (uint32_t n = 0; n < 69; n++) {
                barectf_trace_fill(ctx, (uint8_t *)text);
                barectf_trace_wide(ctx, n, text);
                text[n] = 'x';
            }"""
        self.record_trace(body, source, size=110)
        texts = [fields["text"] for fields in self.read_values("fields") if "text" in fields]
        self.assertEqual(texts, ["x" * n for n in range(110 - 64 - 4)])

    def test_does_not_overrun_smaller_buffer_after_switch(self):
        shrink = """static uint8_t small[64];
            static void shrink(void) { barectf_packet_set_buf(ctx, small, sizeof small); }"""
        body = """static char text[150];
            on_close = shrink;
            barectf_trace_note(ctx, 1, memset(text, 'x', sizeof text - 1));
            barectf_trace_note(ctx, 2, text);
            barectf_trace_tick(ctx, 3);"""
        self.record_trace(body, definitions=shrink)
        self.assert_events(self.output, [1, 3], message="1 event")

    def test_clears_padding(self):
        body = 'for (uint32_t n = 0; n < 40; n++) barectf_trace_note(ctx, n, "ab");'
        self.assertEqual(self.record_trace(body, fill=0xFF), self.record_trace(body, fill=0))

    def test_extends_narrow_counter(self):
        source = format_configuration(EVENTS, clock={"$c-type": "uint16_t", "$counter-size": 12})
        body = "for (uint32_t n = 0; n < 30; n++) { now = 4000 * n; barectf_trace_tick(ctx, n); }"
        self.record_trace(body, source, clock="uint16_t")
        self.assertEqual(self.read_values("timestamp"), [4000 * n for n in range(30)])

    def test_records_events_discarded_by_full_backend(self):
        self.record_trace("""barectf_trace_tick(ctx, 1);
            barectf_flush(ctx);
            is_full = 1;
            barectf_trace_tick(ctx, 2);
            barectf_trace_tick(ctx, 3);
            barectf_flush(ctx);
            is_full = 0;
            barectf_flush(ctx);""")
        self.assert_events(self.output, [1], message="2 events")
        self.assertIn("discarded 2 events", run_program(self.output, program="babeltrace2").stderr)

    def test_limits_packet_to_range_of_size_fields(self):
        sizes = dict.fromkeys(["total-size-field-type", "content-size-field-type"], "uint16")
        body = "for (uint32_t n = 0; n < 1000; n++) barectf_trace_tick(ctx, n);"
        self.record_trace(
            body, format_configuration(EVENTS, {"$features": {"packet": sizes}}), size=10000
        )
        self.assert_events(self.output, range(1000))

    def test_accepts_keywords_as_field_and_clock_names(self):
        names = ["int", "struct", "event", "class", "at", "size"]
        source = format_configuration(
            {"int": make_structure(**dict.fromkeys(names, "uint8"))},
            clock={},
            environment={"int": 1},
        )
        self.record_trace("barectf_trace_int(ctx, 0, 1, 2, 3, 4, 5);", source, clock="uint32_t")
        self.assertEqual(self.read_values("fields"), [{name: i for i, name in enumerate(names)}])
        self.assertEqual(
            tracer.run_command(CTFKIT, self.output), tracer.run_command("babeltrace2", self.output)
        )


class Features(TracerTestCase):
    def test_nested_fields_round_trip_in_both_versions(self):
        for seed in range(SEED_COUNT):
            with self.subTest(seed=seed):
                sample = NestedTracer(seed)
                self.record_trace(
                    sample.calls,
                    sample.configuration,
                    ["-Os" if seed % 2 else "-O0"],
                    size=2048,
                    clock="uint32_t",
                )
                self.assertEqual(self.read_values("fields"), sample.get_expected_values(version=1))
                tracer.run_command(CTFKIT, "check", self.output)
                tracer.generate_tracer(self.directory, sample.configuration, "--ctf-version", "2")
                self.assertEqual(self.read_values("fields"), sample.get_expected_values(version=2))
                tracer.run_command(CTFKIT, "check", self.output)

    def test_variants_match_babeltrace_and_invalid_selector_is_discarded(self):
        body = """barectf_default_trace_received(ctx, 1, 0, true, NULL);
            barectf_default_trace_received(ctx, 2, 10, true, "lost");
            barectf_default_trace_received(ctx, 3, 9, false, "hello");"""
        source = tracer.read_code_blocks("tracer-configuration.md", "yaml")[0]
        source = re.sub(
            "timer|radio",
            "default",
            source.replace("acme-trace", "barectf").replace("acme", "barectf"),
        )
        self.record_trace(body, source, clock="uint32_t")
        text = tracer.run_command("babeltrace2", self.output)
        self.assertRegex(text, r'(?s)channel = 1.*"true".*\n.*channel = 3.*"hello"')
        self.assertEqual(self.assert_events(self.output, [], message="1 event").stdout, text)

    def test_optimized_copy_preserves_strings_of_every_length(self):
        letters = string.ascii_letters
        body = "".join(f'barectf_trace_note(ctx, 0, "{letters[:n]}");' for n in range(40))
        self.record_trace(body, flags=["-O2"])
        self.assertEqual(
            [entry["text"] for entry in self.read_values("fields")],
            [letters[:n] for n in range(40)],
        )

    def test_explicit_ids_keep_old_captures_readable(self):
        events = {"tick": {"id": 0, "payload-field-type": EVENTS["tick"]}}
        self.record_trace("barectf_trace_tick(ctx, 7);", format_configuration(events))
        tracer.generate_tracer(
            self.directory, format_configuration({**events, "added": EVENTS["note"]})
        )
        self.assertEqual(self.read_values("name"), ["tick"])

    def test_disables_events_at_run_time(self):
        self.record_trace("""barectf_enable_event(ctx, barectf_default_event_tick, 0);
            barectf_enable_event(ctx, 1000, 0);
            barectf_trace_tick(ctx, 1);
            barectf_trace_note(ctx, 2, "");
            barectf_enable_tracing(ctx, 0);
            assert(!barectf_is_tracing_enabled(ctx));
            barectf_trace_note(ctx, 3, "");
            barectf_enable_tracing(ctx, 1);
            assert(barectf_is_tracing_enabled(ctx));
            barectf_trace_tick(ctx, 4);
            barectf_enable_event(ctx, barectf_default_event_tick, 1);
            barectf_trace_tick(ctx, 5);""")
        self.assert_events(self.output, [2, 5])

    def test_disables_events_at_compile_time(self):
        self.record_trace(
            'barectf_trace_tick(ctx, 1); barectf_trace_note(ctx, 2, "");',
            flags=["-O1", "-Dbarectf_default_omit_note"],
        )
        self.assert_events(self.output, [1])
        self.assertNotIn("trace_note", tracer.run_command("nm", self.directory / "main"))

    def test_compact_header_extends_for_long_gaps_and_large_ids(self):
        events = {"tick": make_structure(n="uint8"), "rare": {"id": 31}}
        source = format_configuration(events, COMPACT, clock={"$c-type": "uint64_t"})
        times = [5, 2**27 + 4, 2**28 + 4, 2**28 + 9, 2**40]
        body = "".join(f"now = {time}; barectf_trace_tick(ctx, 1);" for time in times)
        stream = self.record_trace(body + "barectf_trace_rare(ctx);", source, clock="uint64_t")
        self.assertEqual(self.read_values("timestamp"), [*times, 2**40 + 1])
        self.assertEqual(int.from_bytes(stream[20:28], "little") / 8, 52 + 3 * 4 + 3 * 13 + 5)
        self.assertEqual(
            tracer.run_command(CTFKIT, self.output), tracer.run_command("babeltrace2", self.output)
        )

    def test_flush_sends_packet_only_with_new_data(self):
        stream = self.record_trace("""barectf_flush(ctx);
            open_packet(NULL);
            barectf_flush(ctx);
            assert(ftell(file) == 0);
            barectf_trace_tick(ctx, 1);
            barectf_flush(ctx);
            barectf_flush(ctx);
            assert(ftell(file) == 256);
            barectf_trace_tick(ctx, 2);""")
        self.assertEqual(len(stream), 512)
        self.assert_events(self.output, [1, 2])

    def test_discards_event_traced_from_callback(self):
        reentrant_callback = (
            "static void meddle(void) { barectf_trace_tick(ctx, 99); on_close = NULL; }"
        )
        body = "on_close = meddle; for (uint32_t n = 0; n < 30; n++) barectf_trace_tick(ctx, n);"
        self.record_trace(body, definitions=reentrant_callback)
        self.assert_events(self.output, range(30), message="1 event")

    @tracer.release_only
    def test_lock_hooks_let_threads_share_context(self):
        (self.directory / "hooks.h").write_text("""#include <pthread.h>
            extern pthread_mutex_t mutex;
            #define BARECTF_LOCK(context) (pthread_mutex_lock(&mutex), (uintptr_t)&mutex)
            #define BARECTF_UNLOCK(context, key) pthread_mutex_unlock((pthread_mutex_t *)(key))
            """)
        work = """pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
            static void *work(void *first) {
                for (uint32_t n = *(uint32_t *)first; n < 20000; n += 2) {
                    barectf_trace_tick(ctx, n);
                    if (n % 100 == 0)
                        barectf_flush(ctx);
                }
                return NULL;
            }"""
        body = """pthread_t thread;
            uint32_t firsts[] = {0, 1};
            pthread_create(&thread, NULL, work, &firsts[0]);
            work(&firsts[1]);
            pthread_join(thread, NULL);"""
        flags = ["-fno-sanitize=all", "-fsanitize=thread", '-DBARECTF_CONFIG_HEADER="hooks.h"']
        self.record_trace(body, flags=flags, definitions=work)
        self.assertEqual(
            sorted(entry["n"] for entry in self.read_values("fields")), list(range(20000))
        )

    def test_supports_two_stream_types(self):
        streams = {
            name: {"event-record-types": {"tick": {"payload-field-type": EVENTS["tick"]}}}
            for name in ("default", "other")
        }
        body = """struct barectf_other_ctx other;
            uint8_t packet[64];
            FILE *second = fopen("trace/second", "wb");
            barectf_init(&other, packet, sizeof packet, callbacks, NULL);
            barectf_other_open_packet(&other);
            barectf_other_trace_tick(&other, 2);
            barectf_other_close_packet(&other);
            fwrite(packet, 1, sizeof packet, second);
            fclose(second);
            barectf_default_trace_tick(ctx, 1);"""
        self.record_trace(body, format_configuration({}, trace={"data-stream-types": streams}))
        self.assert_events(self.output, [1, 2])


@tracer.release_only
class Compilation(TraceTestCase):
    def compile_objects(self, compiler, *flags):
        for sample in RandomTracer(1), NestedTracer(1):
            tracer.generate_tracer(self.directory, sample.configuration)
            tracer.run_command(
                compiler, *flags, *tracer.WARNING_FLAGS, "-c", "barectf.c", cwd=self.directory
            )
            yield self.directory / "barectf.o"

    @tracer.requires_programs("g++")
    def test_compiles_as_cplusplus_with_c_linkage(self):
        for path in self.compile_objects("g++", "-std=c++11", "-O2"):
            self.assertIn(" T barectf_init\n", tracer.run_command("nm", path))

    @tracer.requires_programs("arm-none-eabi-gcc")
    def test_needs_only_three_libc_functions_and_no_static_data(self):
        for path in self.compile_objects(
            "arm-none-eabi-gcc", "-std=c99", "-Os", "-mcpu=cortex-m0", "-ffreestanding"
        ):
            symbols = tracer.run_command("arm-none-eabi-nm", path)
            # libgcc implements 64-bit shifts on this core.
            undefined_symbols = set(re.findall(r" U (?!__aeabi_l)(\w+)", symbols))
            self.assertLessEqual(undefined_symbols, {"memcpy", "memset", "strlen"})
            self.assertNotRegex(symbols, " [BbDd] ")

    @tracer.requires_programs("g++")
    def test_platforms_compile_as_cplusplus(self):
        tracer.generate_tracer(self.directory, format_configuration(EVENTS))
        headers = ["barectf.h", *sorted((ROOT / "platforms").glob("*.h"))]
        source = "".join(f'#include "{header}"\n' for header in headers)
        command = ["g++", *tracer.WARNING_FLAGS, "-fsyntax-only", "-xc++", "-"]
        self.assertEqual(tracer.run_command(*command, input=source, cwd=self.directory), "")
