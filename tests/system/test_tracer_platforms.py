"""The platforms, the example firmware and the tutorial."""

import errno
import socket

import tracer_support as tracer
from support import BUILD, CTFKIT, ENVIRONMENT, ROOT, TraceTestCase, parse_event_numbers
from tracer_support import format_configuration, make_structure

EVENTS = {"tick": make_structure(n="uint32")}
NUMBERED = {"$features": {"packet": {"sequence-number-field-type": True}}}


class Platforms(TraceTestCase):
    def build_platform_program(self, header, body, definitions="", macros="", stream=NUMBERED):
        self.output = tracer.generate_tracer(
            self.directory, format_configuration(EVENTS, stream, clock={})
        )
        text = tracer.PLATFORM_PROGRAM % (
            f'{macros}\n#include "ctfkit_{header}.h"',
            definitions,
            body,
        )
        return tracer.build_program(self.directory, text, tracer.CHECKED_FLAGS)

    def test_file_platform_writes_all_events_or_returns_errno(self):
        body = """struct ctfkit_file file;
            ctfkit_context *trace = ctfkit_file_open(&file, argument, memory, 256, callbacks);
            if (trace)
                ticks(trace, 0, 100);
            printf("%d", trace ? ctfkit_file_close(&file) : errno);"""
        extra = {"packet-context-field-type-extra-members": [{"node": "uint8"}]}
        macros = "#define CTFKIT_OPEN_PACKET(context) barectf_default_open_packet(context, 9)"
        program = self.build_platform_program("file", body, macros=macros, stream=extra)
        self.assertEqual(tracer.run_command(program, self.output / "stream"), "0")
        self.assertIn("node = 9", self.assert_events(self.output, range(100)).stdout)
        self.assertEqual(int(tracer.run_command(program, "/dev/full")), errno.ENOSPC)
        self.assertEqual(int(tracer.run_command(program, self.directory / "no/file")), errno.ENOENT)

    def test_ring_buffer_is_readable_after_any_event(self):
        body = """struct ctfkit_ring ring;
            ticks(ctfkit_ring_start(&ring, memory, 256, 4, callbacks), 0, (uint32_t)atoi(argument));
            FILE *dump = fopen("trace/stream", "wb");
            fwrite(memory, 256, 4, dump);
            fclose(dump);"""
        # With the default context a packet holds nine events. With `exact`, ten fill it exactly.
        exact = {"packet-context-field-type-extra-members": [{"spare": "uint32"}]}
        macros = "#define CTFKIT_OPEN_PACKET(context) barectf_default_open_packet(context, 0)"
        for events_per_packet, parts in (9, {}), (10, {"stream": exact, "macros": macros}):
            program = self.build_platform_program("ring", body, **parts)
            for count in (
                1,
                events_per_packet,
                events_per_packet + 1,
                4 * events_per_packet,
                4 * events_per_packet + 1,
                6 * events_per_packet,
                1003,
            ):
                with self.subTest(each=events_per_packet, count=count):
                    tracer.run_command(program, count, cwd=self.directory)
                    first = max((count - 1) // events_per_packet - 3, 0) * events_per_packet
                    self.assert_events(self.output, range(first, count))

    def test_full_sink_discards_and_counts_events(self):
        definitions = """static FILE *wire;
            static int is_ready = 1;
            static void put(struct ctfkit_sink *sink, const uint8_t *bytes, uint32_t size)
            { (void)sink; fwrite(bytes, 1, size, wire); }
            static int has_room(struct ctfkit_sink *sink, uint32_t size)
            { (void)sink; assert(size == 256); return is_ready; }"""
        body = """struct ctfkit_sink sink = {.write = put, .has_room = has_room};
            ctfkit_context *trace = ctfkit_sink_start(&sink, memory, 256, callbacks);
            wire = fopen(argument, "wb");
            ticks(trace, 0, 9);
            is_ready = 0;
            ticks(trace, 9, 20);
            is_ready = 1;
            ticks(trace, 20, 25);
            barectf_flush(trace);
            fclose(wire);"""
        tracer.run_command(
            self.build_platform_program("sink", body, definitions), self.directory / "trace/stream"
        )
        self.assert_events(self.output, [*range(9), *range(20, 25)], message="11 events")

    def test_udp_sends_one_packet_per_datagram_and_loss_is_detected(self):
        body = """struct sockaddr_in to = {.sin_family = AF_INET};
            to.sin_port = htons((uint16_t)atoi(argument));
            to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
            struct ctfkit_udp udp;
            ticks(ctfkit_udp_open(&udp, (struct sockaddr *)&to, sizeof to, memory, 256, callbacks),
                  0, 20);
            ctfkit_udp_close(&udp);
            assert(!udp.unsent_packets);"""
        program = self.build_platform_program("udp", body, "#include <netinet/in.h>")
        with socket.socket(type=socket.SOCK_DGRAM) as receiver:
            receiver.bind(("127.0.0.1", 0))
            receiver.settimeout(10)
            tracer.run_command(program, receiver.getsockname()[1])
            datagrams = [receiver.recv(4096) for _ in range(3)]
        self.assertEqual(list(map(len, datagrams)), [256] * 3)
        (self.output / "stream").write_bytes(b"".join(datagrams))
        self.assert_events(self.output, range(20))
        (self.output / "stream").write_bytes(datagrams[0] + datagrams[2])
        self.assert_events(self.output, [*range(9), 18, 19], message="1 packet")


class Examples(TraceTestCase):
    @tracer.requires_programs("arm-none-eabi-gcc", "qemu-system-arm")
    def test_cortex_m_firmware_traces_to_uart_and_ring_buffer(self):
        firmware = ROOT / "examples/firmware"
        tracer.run_command(
            "make", "-C", firmware, "run", f"CTFKIT={CTFKIT}", f"OUT={self.directory}"
        )
        uart = self.assert_events(self.directory / "uart", range(1, 201)).stdout
        self.assertIn('boot: { version = "1.0" }', uart)
        self.assertIn("{ n = 200, millivolts = -2350 }", uart)
        self.assertEqual(
            parse_event_numbers(tracer.run_command("babeltrace2", self.directory / "uart")),
            parse_event_numbers(uart),
        )
        self.assert_events(self.directory / "ring", range(133, 201))

    def test_tutorial_prints_documented_output(self):
        def read_first_block(language):
            return tracer.read_code_blocks("firmware.md", language)[0]

        checkout = self.directory / "checkout"
        checkout.mkdir()
        (checkout / "build").symlink_to(BUILD)
        (checkout / "platforms").symlink_to(ROOT / "platforms")
        (self.directory / "config.yaml").write_text(read_first_block("yaml"))
        (self.directory / "main.c").write_text(read_first_block("c"))
        environment = {**ENVIRONMENT, "CTFKIT": str(checkout)}
        printed = tracer.run_command(
            "sh", "-ec", read_first_block("sh"), cwd=self.directory, env=environment
        )
        self.assertEqual(printed, read_first_block("text"))
