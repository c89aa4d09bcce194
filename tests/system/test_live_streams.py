"""One stream with --metadata: a file, a pipe, a serial device, TCP and UDP."""

import json
import os
import random
import re
import socket
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import tracer_support
from live_support import RANGE_WARNING, LiveTestCase
from support import (
    PACKET_SIZE,
    PACKETIZED,
    TIMEOUT_SECONDS,
    UNPACKETIZED,
    Process,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    parse_event_numbers,
    patch_bytes,
    run_program,
    wait_until,
)

# isort: split
# From bench/, which `support` adds to the module search path.
import lttng

OTHER_UUID = PACKETIZED.replace("00010203-", "ffffffff-")
UUID_WARNING = r"\A.*no packet has the metadata's UUID.*\n\Z"
UUID_ERROR = "UUID 00010203-.* UUID ffffffff-.*--ignore-uuid"


class StreamTestCase(LiveTestCase):
    def make_metadata_flags(self, metadata=PACKETIZED):
        return "--metadata", self.write_trace(metadata, "described") / "metadata"


class Pipes(StreamTestCase):
    def test_reads_any_file_as_one_stream_with_metadata_option(self):
        ring = encode_packets(4)
        dump = self.directory / "memory.bin"
        dump.write_bytes(b"".join(ring[2:] + ring[:2]))
        self.assert_events([dump, *self.make_metadata_flags()], range(1, 33))
        with dump.open() as redirected:
            self.assert_events(["-", *self.make_metadata_flags()], range(1, 33), stdin=redirected)
        self.assertEqual(run_program("check", dump, *self.make_metadata_flags()).returncode, 0)
        self.assertIn(
            "magic", run_program("inspect", dump, *self.make_metadata_flags(), "--at", "0").stdout
        )
        self.assert_events(dump, [], 1, "one stream needs --metadata FILE")

    def test_delivers_packet_when_complete(self):
        first, second = encode_packets(2)
        viewer = self.start_viewer("-", *self.make_metadata_flags())
        viewer.stdin.write(first + second[:100])
        viewer.wait_for_events(range(1, 9))
        viewer.stdin.write(second[100:])
        viewer.wait_for_events(range(1, 17))
        self.assert_viewer_result(viewer, range(1, 17))

    def test_delivers_unpacketized_event_when_complete(self):
        viewer = self.start_viewer("-", *self.make_metadata_flags(UNPACKETIZED))
        for number in range(1, 6):
            data = encode_unpacketized_stream([number])
            viewer.write_and_wait(data[:6])
            viewer.stdin.write(data[6:])
            viewer.wait_for_events(range(1, number + 1))
        self.assert_viewer_result(viewer, range(1, 6))

    def test_output_is_independent_of_write_boundaries(self):
        rng, complete = random.Random(8), b"".join(encode_packets(30))
        unpacketized = encode_unpacketized_stream(range(1, 600))
        for metadata, data in (
            (PACKETIZED, complete),
            (PACKETIZED, complete[700:]),
            (PACKETIZED, complete[:-200]),
            (PACKETIZED, complete + bytes(1000)),
            (PACKETIZED, complete[:512] + b"boot: ok\r\n" * 90 + complete[512:] + b"bye"),
            (PACKETIZED, complete[:700] + complete[740:]),
            (PACKETIZED, patch_bytes(complete, PACKET_SIZE + 24, b"\0\0\0\x70")),
            (PACKETIZED, patch_bytes(complete, PACKET_SIZE + 56, b"\x63")),
            (UNPACKETIZED, unpacketized),
            (UNPACKETIZED, unpacketized[3:]),
            (UNPACKETIZED, unpacketized[:-2]),
            (UNPACKETIZED, unpacketized[:3000] + unpacketized[3007:]),
        ):
            expected = run_program(self.write_trace(metadata, s=data))
            viewer = self.start_viewer("-", *self.make_metadata_flags(metadata))
            while data:
                size = rng.choice([1, 7, 60, 300])
                viewer.stdin.write(data[:size])
                data = data[size:]
                # The pause is the input: it separates the writes. Waiting for each read could exceed
                # the 15 ms after which an event is delivered.
                time.sleep(0.0001)
            self.assertEqual(viewer.wait_for_exit(), expected.returncode, viewer.error_output)
            self.assertEqual(viewer.output, expected.stdout, viewer.error_output)

    def test_rejects_pipe_whose_packets_all_have_another_uuid(self):
        data = b"".join(encode_packets(30))
        open_pipe, closed_pipe = (
            self.start_viewer("-", *self.make_metadata_flags(OTHER_UUID)) for _ in range(2)
        )
        open_pipe.stdin.write(data)
        closed_pipe.stdin.write(data)
        closed_pipe.stdin.close()
        for viewer in (
            open_pipe,
            closed_pipe,
            self.start_viewer(self.write_trace(OTHER_UUID, s=data), "--follow"),
        ):
            viewer.wait(30)
            self.assert_viewer_result(viewer, [], 1, UUID_ERROR)

    def test_ignore_uuid_reads_mismatched_packets_with_warning(self):
        data = b"".join(encode_packets(30))
        piped = self.start_viewer("-", *self.make_metadata_flags(OTHER_UUID), "--ignore-uuid")
        piped.stdin.write(data)
        followed = self.start_viewer(
            self.write_trace(OTHER_UUID, s=data), "--follow", "--ignore-uuid"
        )
        for viewer in piped, followed:
            viewer.wait_for_events(range(1, 241))
            self.assert_viewer_result(viewer, range(1, 241), 0, UUID_WARNING, True)

    def test_skips_packets_with_another_uuid_among_matching_ones(self):
        viewer = self.start_viewer("-", *self.make_metadata_flags())
        for n in range(4):
            viewer.write_and_wait(
                patch_bytes(encode_packet([n], n), 4, b"\0" if n % 2 else b"\xff")
            )
        self.assert_viewer_result(viewer, [1, 3], 3, "is not the metadata's")

    def test_reports_garbage_before_input_ends(self):
        for metadata in PACKETIZED, UNPACKETIZED:
            viewer = self.start_viewer("-", *self.make_metadata_flags(metadata))
            viewer.stdin.write(b"\xf0\x9c" * 20_000)
            viewer.wait_until(lambda viewer=viewer: "skipped" in viewer.error_output)
            self.assert_viewer_result(viewer, [], 3, "standard input: byte 0: ")

    def test_sigint_prints_summary_and_exits_cleanly(self):
        viewer = self.start_viewer(
            "stats", "-", *self.make_metadata_flags(), "--json", "--by", "text"
        )
        viewer.stdin.write(b"".join(encode_packets(3))[:-200])
        self.assert_viewer_result(viewer, [], interrupt=True)
        self.assertEqual(json.loads(viewer.output)["events"], 16)

    def test_selection_filters_live_input_and_ends_reading(self):
        for flags, numbers in {
            "--where n>5 --event tick --limit 2": [8, 12],
            "-b start+2us -e start+9us": range(3, 11),
            "-b 0.000020 -e 0.000021": [20, 21],
        }.items():
            viewer = self.start_viewer("-", *self.make_metadata_flags(), *flags.split())
            viewer.stdin.write(b"".join(encode_packets(4)))
            viewer.wait(30)
            self.assert_viewer_result(
                viewer, numbers, message=RANGE_WARNING if " -e " in flags else ""
            )
        self.assert_viewer_result(
            self.start_viewer("-", *self.make_metadata_flags(), "-b", "end-1s"), [], 2, "no end"
        )
        self.assert_viewer_result(
            self.start_viewer("-", *self.make_metadata_flags(), "--event", "tock"),
            [],
            2,
            "mean `tick`",
        )
        self.assert_viewer_result(
            self.start_viewer("check", "-", *self.make_metadata_flags()), [], 1, "needs files"
        )

    def test_reads_piped_capture_past_range_for_clock_restarts(self):
        first_boot = [encode_packet([n], n, size=1 << 16) for n in range(1, 200)]
        data = b"".join([*first_boot, encode_packet([1, 2, 3], 200)])
        viewer = self.start_viewer("-", *self.make_metadata_flags(), "-e", "0.000002")
        viewer.write_and_wait(data[: 4 << 16])
        viewer.wait_for_events([1, 2])
        with viewer.stdin, open(viewer.stdin.fileno(), "wb", closefd=False) as pipe:
            pipe.write(data[4 << 16 :])
        self.assertEqual(viewer.wait(30), 0)
        self.assertEqual(parse_event_numbers(viewer.output), [1, 2, 1, 2])
        self.assertNotIn("stopped reading", viewer.error_output)

    def test_does_not_warn_if_pipe_closes_after_range(self):
        viewer = self.start_viewer("-", *self.make_metadata_flags(), "-e", "0.000002")
        viewer.stdin.write(b"".join(encode_packets(4)))
        self.assert_viewer_result(viewer, [1, 2])

    def test_time_range_ends_reading_of_continuous_input(self):
        viewer, sequence = (
            self.start_viewer("-", *self.make_metadata_flags(), "-e", "0.000002"),
            count(1),
        )

        def send_packet():
            number = next(sequence)
            with suppress(BrokenPipeError):
                viewer.stdin.write(encode_packet([number], number))
            return viewer.poll() is not None

        wait_until(send_packet)
        self.assert_viewer_result(viewer, [1, 2], 0, RANGE_WARNING)

    def test_corrupt_timestamp_does_not_end_time_range(self):
        viewer = self.start_viewer("-", *self.make_metadata_flags(), "-e", "0.000010")
        viewer.stdin.write(encode_packet([1, 2], body=encode_event(1) + encode_event(2, 2**40)))
        viewer.wait_for_events([1])
        viewer.stdin.write(encode_packet([3, 11], 1))
        viewer.wait(30)
        self.assertEqual(parse_event_numbers(viewer.output), [1, 3])

    def test_every_format_matches_file_input(self):
        data = b"".join(encode_packets(40))
        trace = self.write_trace(stream=data)
        for flags in "jsonl", "csv --event note", "trace-event":
            viewer = self.start_viewer("-", *self.make_metadata_flags(), "-o", *flags.split())
            viewer.stdin.write(data)
            self.assertEqual(viewer.wait_for_exit(), 0, viewer.error_output)
            expected = run_program(trace, "-o", *flags.split()).stdout
            self.assertEqual(viewer.output.splitlines(), expected.splitlines())

    def test_merges_streams_in_one_pipe(self):
        odd, even = encode_packets(3, 1, 2), encode_packets(3, 2, 2, stream=1)
        viewer = self.start_viewer("-", *self.make_metadata_flags())
        viewer.stdin.write(b"".join([odd[0], even[0], odd[1], odd[2], even[1], even[2]]))
        self.assert_viewer_result(viewer, range(1, 49))

    def test_applies_backpressure_to_faster_pipe(self):
        ahead = self.directory / "ahead"
        os.mkfifo(ahead)
        viewer = self.start_viewer("-", ahead, *self.make_metadata_flags())
        with ahead.open("wb") as pipe, ThreadPoolExecutor() as pool:
            viewer.stdin.write(encode_packet([1]))
            data = b"".join(encode_packet([n], n, 1, size=1 << 20) for n in range(100, 130))
            writing = pool.submit(pipe.write, data)
            for n in range(2, 20):
                viewer.write_and_wait(encode_packet([n], n - 1))
                viewer.wait_until(lambda n=n: n - 1 in parse_event_numbers(viewer.output))
            viewer.stdin.close()
            writing.result(TIMEOUT_SECONDS)
        self.assert_viewer_result(viewer, [*range(1, 20), *range(100, 130)])

    def test_recording_is_valid_after_sigint_or_sigkill(self):
        for metadata, data in (
            (PACKETIZED, b"".join(encode_packets(3))),
            (UNPACKETIZED, encode_unpacketized_stream(range(1, 25))),
        ):
            for is_killed in False, True:
                out = self.directory / f"out{len(data)}{is_killed}"
                viewer = self.start_viewer(
                    "-", *self.make_metadata_flags(metadata), "-o", "ctf", "-w", out
                )
                viewer.stdin.write(data + data[:3])
                viewer.wait_until(
                    lambda out=out: len(parse_event_numbers(run_program(out).stdout)) == 24
                )
                if is_killed:
                    viewer.kill()
                else:
                    self.assert_viewer_result(viewer, [], interrupt=True)
                self.assert_events(out, range(1, 25))
                self.assertEqual(run_program("check", out).returncode, 0)

    def test_text_output_file_is_visible_during_writing(self):
        out = self.directory / "log"
        viewer = self.start_viewer("-", *self.make_metadata_flags(), "-w", out)
        viewer.stdin.write(encode_packet([1, 2]))
        viewer.wait_until(lambda: out.exists() and parse_event_numbers(out.read_text()) == [1, 2])


class Devices(StreamTestCase):
    def test_serial_device_passes_all_byte_values(self):
        controller, device = os.openpty()
        self.addCleanup(os.close, device)
        viewer = self.start_viewer(
            os.ttyname(device), *self.make_metadata_flags(UNPACKETIZED), "--baud", "115200"
        )
        self.assertEqual(termios.tcgetattr(device)[4], termios.B115200)
        os.write(controller, encode_unpacketized_stream(range(1, 300))[2:])
        viewer.wait_until(lambda: parse_event_numbers(viewer.output)[-1:] == [299])
        os.close(controller)
        viewer.wait(30)
        self.assert_viewer_result(viewer, range(2, 300), 3, "byte 0: .*skipped")

    def test_rejects_nonstandard_baud_rate(self):
        controller, device = os.openpty()
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, device)
        self.assert_events(
            [os.ttyname(device), *self.make_metadata_flags(), "--baud", "1234"], [], 1, "standard"
        )

    def test_reads_tcp_until_connection_closes(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
            viewer = self.start_viewer(url, *self.make_metadata_flags())
            with server.accept()[0] as connection:
                connection.sendall(b"".join(encode_packets(2)))
                viewer.wait_for_events(range(1, 17))
            viewer.wait(30)
            self.assert_viewer_result(viewer, range(1, 17))

    def test_rejects_incomplete_address(self):
        for url in "udp://:9", "udp://127.0.0.1", "tcp://127.0.0.1:99999", "tcp://[::1]:1/x":
            self.assert_events([url, *self.make_metadata_flags()], [], 1, "expected (udp|tcp)://")
        self.assert_events("udp://127.0.0.1:9", [], 1, "needs --metadata")


class Datagrams(StreamTestCase):
    def start_udp_viewer(self, *arguments):
        port = lttng.find_free_port(socket.SOCK_DGRAM)
        viewer = self.start_viewer(f"udp://127.0.0.1:{port}", *arguments)
        wait_until(lambda: lttng.is_bound(port, "udp"))
        sender = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        sender.connect(("127.0.0.1", port))

        def send_datagram(datagram):
            sender.send(datagram)
            # Wait until the receive queue is empty, so that the kernel drops no datagram.
            empty_queue = re.compile(rf" 0100007F:{port:04X} \S+ \S+ 0+:0+ ")
            while not empty_queue.search(Path("/proc/net/udp").read_text()):
                self.assertIsNone(viewer.poll())

        return viewer, send_datagram

    def test_reorders_and_deduplicates_datagrams_of_generated_tracer(self):
        features = {"packet": {"sequence-number-field-type": "uint8"}}
        tick = tracer_support.make_structure(n="uint32")
        source = tracer_support.format_configuration(
            {"tick": tick}, {"$features": features}, clock={}
        )
        trace = tracer_support.generate_tracer(self.directory, source)
        body = """struct sockaddr_in to = {.sin_family = AF_INET};
            to.sin_port = htons((uint16_t)atoi(argument));
            to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
            struct ctfkit_udp udp;
            ctfkit_udp_open(&udp, (struct sockaddr *)&to, sizeof to, memory, 256, callbacks);
            for (uint32_t n = 0; getchar() != EOF; n += 5) {
                ticks(&udp.sink.context, n, n + 5);
                barectf_flush(&udp.sink.context);
            }
            ctfkit_udp_close(&udp);"""
        text = tracer_support.PLATFORM_PROGRAM % (
            '#include "ctfkit_udp.h"',
            "#include <netinet/in.h>",
            body,
        )
        program = tracer_support.build_program(self.directory, text)
        viewer, send_datagram = self.start_udp_viewer("--metadata", trace / "metadata")
        proxy = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        proxy.bind(("127.0.0.1", 0))
        proxy.settimeout(30)
        command = [program, str(proxy.getsockname()[1])]
        controller = self.enterContext(Process(command, stdin=subprocess.PIPE, bufsize=0))

        rng, dropped = random.Random(9), {40, 255, 256, 511}
        for first in range(0, 600, 20):
            controller.stdin.write(bytes(20))
            burst = [(first + i, proxy.recv(256)) for i in range(20)]
            burst += rng.sample(burst, 3)
            rng.shuffle(burst)
            for number, datagram in burst:
                if number not in dropped:
                    send_datagram(datagram)
        numbers = [n for n in range(3000) if n // 5 not in dropped]
        viewer.wait_for_events(numbers)
        self.assert_viewer_result(
            viewer, numbers, 0, "in all, 4 packets were lost .* 3 places", True
        )

    def test_accepts_datagram_without_padding_and_drops_invalid_ones(self):
        viewer, send_datagram = self.start_udp_viewer(*self.make_metadata_flags())
        first, second, third = encode_packets(3)
        for datagram in first[:200], b"hello" * 20, second[:90], third:
            send_datagram(datagram)
        numbers = [*range(1, 9), *range(17, 25)]
        viewer.wait_for_events(numbers)
        self.assert_viewer_result(
            viewer, numbers, 3, "(?s)magic.*dropped 100 bytes.*larger than its data", True
        )

    def test_reports_late_packet_and_follows_restart(self):
        viewer, send_datagram = self.start_udp_viewer(*self.make_metadata_flags())
        send_datagram(encode_packet([1], 0))
        send_datagram(encode_packet([3], 2))
        viewer.wait_for_events([1, 3])
        send_datagram(encode_packet([2], 1))
        send_datagram(encode_packet([4], 0))
        viewer.wait_for_events([1, 3, 4])
        self.assert_viewer_result(viewer, [1, 3, 4], 0, "(?s)lost 1 packet.*too late", True)

    def test_rejects_datagrams_that_all_have_another_uuid(self):
        viewer, send_datagram = self.start_udp_viewer(*self.make_metadata_flags(OTHER_UUID))
        send_datagram(encode_packet([1]))
        viewer.wait(30)
        self.assert_viewer_result(viewer, [], 1, UUID_ERROR)

    def test_ignore_uuid_reads_mismatched_datagrams_with_warning(self):
        viewer, send_datagram = self.start_udp_viewer(
            *self.make_metadata_flags(OTHER_UUID), "--ignore-uuid"
        )
        for n in 1, 2:
            send_datagram(encode_packet([n], n))
            viewer.wait_for_events(range(1, n + 1))
        self.assert_viewer_result(viewer, [1, 2], 0, UUID_WARNING, True)

    def start_viewer_with_400_packets(self):
        viewer, send_datagram = self.start_udp_viewer(*self.make_metadata_flags())
        for n in range(400):
            send_datagram(encode_packet([n], n))
        viewer.wait_for_events(range(400))
        return viewer, send_datagram

    def test_old_duplicate_is_not_a_restart(self):
        viewer, send_datagram = self.start_viewer_with_400_packets()
        send_datagram(encode_packet([20], 20))
        time.sleep(0.4)  # The pause is the input: it exceeds the 200 ms reordering timeout.
        for n in 400, 30, 31, 401:
            send_datagram(encode_packet([n], n))
        self.assert_viewer_result(
            viewer, range(402), 0, r"\A.*came again.*\n.*in 2 more places\n\Z", True
        )

    def test_detects_restart_after_400_packets_without_further_input(self):
        for sequences in [0], [1, 0, 2], range(100):
            viewer, send_datagram = self.start_viewer_with_400_packets()
            for n in sequences:
                send_datagram(encode_packet([500 + n], n))
            viewer.wait_for_events([*range(400), *range(500, 500 + len(sequences))])
