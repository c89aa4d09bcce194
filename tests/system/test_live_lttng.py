"""LTTng live, against the real daemons, and against a mock relay."""

import socket
import struct
import threading
import time
from contextlib import suppress
from pathlib import Path

from live_support import RANGE_WARNING, LiveTestCase
from support import BUILD, PACKETIZED, encode_event, encode_packet, run_program, wait_until

# isort: split
# From bench/, which `support` adds to the module search path.
import lttng

SHOP = BUILD / "bench/shop"


def sort_lines(text):
    """Sorts the lines, since events with equal timestamps are unordered across streams."""
    return sorted(text.splitlines())


class Daemons(LiveTestCase):
    def start_session(self, events, channel_flags=""):
        self.lttng = self.enterContext(lttng.Lttng())
        url = self.lttng.create_live_session("s", 50_000)
        self.lttng.enable_events(events, channel_flags)
        self.lttng("start")
        wait_until(lambda: url in run_program(url.partition("/host")[0]).stdout)
        return url

    def read_recorded_text(self):
        return run_program(self.lttng.home / "trace", "--no-delta").stdout

    def test_live_output_matches_recording_as_metadata_grows(self):
        url = self.start_session("shop:log")
        viewer = self.start_viewer(url, "--no-delta")
        self.lttng.run_program(SHOP, 2000)
        viewer.wait_until(lambda: "shop:log" in viewer.output)
        relay = url.partition("/host")[0]
        self.assertEqual(
            run_program(relay).stdout,
            run_program("-i", "lttng-live", relay, program="babeltrace2").stdout,
        )
        self.assert_events(url, [], 1, "another viewer")
        self.assert_events(url + "x", [], 1, "no such session")
        self.lttng("enable-event -u -c channel shop:*")
        self.lttng.run_program(SHOP, 20_000)
        viewer.wait_until(lambda: viewer.output.count("\n") > 20_000)
        self.lttng("destroy")
        self.assertEqual((viewer.wait(60), viewer.error_output), (0, ""))
        self.assertEqual(sort_lines(viewer.output), sort_lines(self.read_recorded_text()))
        times = [line[:20] for line in viewer.output.splitlines()]
        self.assertEqual(times, [line[:20] for line in self.read_recorded_text().splitlines()])

    def test_records_each_process_as_separate_trace(self):
        url, out = self.start_session("shop:*", "--buffers-pid"), self.directory / "out"
        viewer = self.start_viewer(url, "-o", "ctf", "-w", out)
        for count in 1, 2, 3:
            # The relay drops the streams of a process that exits before a viewer has requested them.
            with self.lttng.start_program(SHOP, 1000):
                viewer.wait_until(
                    lambda count=count: run_program(out).stdout.count("\n") == 1000 * count
                )
        self.lttng("destroy")
        self.assertEqual((viewer.wait(60), viewer.error_output), (0, ""))
        self.assertEqual(len(list(out.glob("*/s-*/ust/pid/shop-*/metadata"))), 3)
        for program in BUILD / "ctfkit", "babeltrace2":
            text = run_program(out, "--no-delta", program=program).stdout
            self.assertEqual(sort_lines(text), sort_lines(self.read_recorded_text()))

    def count_open_metadata_files(self):
        count = 0
        for link in Path(f"/proc/{self.lttng.relay.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                count += link.readlink().name == "metadata"
        return count

    def test_relay_closes_files_of_exited_processes(self):
        viewer = self.start_viewer(self.start_session("shop:*", "--buffers-pid"))
        for count in 1, 2, 3:
            with self.lttng.start_program(SHOP, 100):
                viewer.wait_until(lambda count=count: viewer.output.count("\n") == 100 * count)
        wait_until(lambda: self.count_open_metadata_files() == 0)
        self.lttng("destroy")
        self.assertEqual((viewer.wait(60), viewer.error_output), (0, ""))

    def test_reports_lost_relay_connection_after_events(self):
        viewer = self.start_viewer(self.start_session("shop:*"))
        self.lttng.run_program(SHOP, 100)
        viewer.wait_until(lambda: viewer.output.count("\n") == 100)
        self.lttng.relay.kill()
        self.assertEqual(viewer.wait(60), 3)
        self.assertIn("/s: stopped early: the relay has gone", viewer.error_output)


LIST_SESSIONS, ATTACH, NEXT_INDEX, GET_PACKET, GET_METADATA, NEW_STREAMS = range(2, 8)
OK, RETRY, FAILED = 1, 2, 3
INDEX_HUP, INDEX_FAILED = 3, 4
NO_METADATA, METADATA_ERROR = struct.pack(">QI", 0, RETRY), struct.pack(">QI", 0, FAILED)
NO_STREAMS, STREAMS_ERROR, STREAMS_HUP = (struct.pack(">II", status, 0) for status in (1, 3, 4))


def encode_stream_info(number, is_metadata, name, trace_id=1):
    return struct.pack(">QQI4096s255s", number, trace_id, is_metadata, b"place", name)


def encode_index_reply(status, size=256, class_id=0):
    return struct.pack(">7QII", 0, 8 * size, 0, 0, 0, 0, class_id, status, 0)


def make_session_list(*session_ids):
    return struct.pack(">I", len(session_ids)) + b"".join(
        struct.pack(">QIII64s255s", session_id, 1000, 0, 2, b"h", b"s")
        for session_id in session_ids
    )


def make_metadata_replies(text):
    return [struct.pack(">QI", len(text), OK) + text.encode(), NO_METADATA]


def make_packet_reply(data, status=OK):
    return struct.pack(">III", status, len(data), 0) + data


class MockRelay(LiveTestCase):
    """Each command has a list of replies, whose last is repeated.

    A reply is bytes or a function of the request's payload. A key may also be a command with the
    session or stream id of the request. `self.requests` records those pairs.
    """

    def make_default_replies(self):
        session = struct.pack(">IQIII64s255s", 1, 1, 1000, 0, 2, b"h", b"s")
        metadata = struct.pack(">QI", len(PACKETIZED), 1) + PACKETIZED.encode()
        return {
            1: [struct.pack(">QIII", 1, 2, 13, 1)],
            2: [session],
            3: [
                struct.pack(">II", 1, 2)
                + encode_stream_info(1, 1, b"metadata")
                + encode_stream_info(2, 0, b"../\x1b[2J")
            ],
            4: [encode_index_reply(1), encode_index_reply(3)],
            5: [struct.pack(">III", 1, 256, 0) + encode_packet([1, 2])],
            6: [metadata, struct.pack(">QI", 0, 2)],
            7: [struct.pack(">II", 4, 0)],
            8: [struct.pack(">I", 1)],
        }

    def start_relay(self, replies):
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))

        self.requests = []

        def serve_requests():
            with server.accept()[0] as viewer, suppress(ConnectionError):
                while header := viewer.recv(16, socket.MSG_WAITALL):
                    size, command, _ = struct.unpack(">QII", header)
                    payload = viewer.recv(size, socket.MSG_WAITALL) if size else b""
                    key = command, int.from_bytes(payload[:8])
                    self.requests.append(key)
                    queue = replies.get(key) or replies[command]
                    reply = queue.pop(0) if len(queue) > 1 else queue[0]
                    viewer.sendall(reply(payload) if callable(reply) else reply)

        threading.Thread(target=serve_requests, daemon=True).start()
        return f"net://127.0.0.1:{server.getsockname()[1]}/host/h/s"

    def test_sanitizes_path_names_from_relay(self):
        self.assert_events(self.start_relay(self.make_default_replies()), [1, 2])
        run_program(
            self.start_relay(self.make_default_replies()), "-o", "ctf", "-w", self.directory / "out"
        )
        self.assert_events(self.directory / "out/place", [1, 2])

    def test_parses_variable_length_names_of_protocol_2_15(self):
        for size, numbers in (1, [1, 2]), (2**31, []):
            session = struct.pack(">IQ6I", 1, 1, 1000, 0, 2, 1, size, 1) + b"hs"
            url = self.start_relay(
                self.make_default_replies() | {1: [struct.pack(">QIII", 1, 2, 15, 1)], 2: [session]}
            )
            self.assert_events(
                url, numbers, int(not numbers), "" if numbers else "the size of a name"
            )

    def test_packet_waits_for_stream_block(self):
        for cut in 0, 100, PACKETIZED.index("clock {"), PACKETIZED.index("stream {"):
            first, rest = map(make_metadata_replies, (PACKETIZED[:cut], PACKETIZED[cut:]))
            replies = {
                GET_METADATA: [*first, *[NO_METADATA] * 6, *rest, METADATA_ERROR],
                NEW_STREAMS: [lambda _: NO_STREAMS if len(self.requests) < 60 else STREAMS_HUP],
            }
            self.assert_events(self.start_relay(self.make_default_replies() | replies), [1, 2])

    def test_packet_of_new_channel_waits_for_stream_block(self):
        header = PACKETIZED.replace("stream_instance_id", "stream_id")
        header, _, block = header.partition("stream {")
        first, second = (
            f"stream {{ id = {n};" + block.replace("event { ", f"event {{ stream_id = {n}; ")
            for n in (0, 1)
        )
        data = encode_packet([1, 2], stream=1, size=1 << 16)
        metadata = [*make_metadata_replies(header + first), *[NO_METADATA] * 6]
        replies = {
            NEXT_INDEX: [encode_index_reply(OK, len(data), class_id=1), encode_index_reply(RETRY)],
            GET_PACKET: [make_packet_reply(data)],
            GET_METADATA: metadata + make_metadata_replies(second),
            NEW_STREAMS: [NO_STREAMS],
        }
        self.assert_events(
            [self.start_relay(self.make_default_replies() | replies), "--limit", 2], [1, 2]
        )

    def test_event_waits_for_event_block(self):
        block = "event { id = 9; name = e; fields := struct { uint32_t n; uint8_t v[3]; }; };"
        metadata = [*make_metadata_replies(PACKETIZED), *[NO_METADATA] * 3]
        replies = {
            NEXT_INDEX: [encode_index_reply(OK), encode_index_reply(RETRY)],
            GET_PACKET: [
                make_packet_reply(
                    encode_packet([1, 2], body=encode_event(1) + encode_event(2, class_id=9))
                )
            ],
            GET_METADATA: metadata + make_metadata_replies(block),
            NEW_STREAMS: [NO_STREAMS],
        }
        self.assert_events(
            [self.start_relay(self.make_default_replies() | replies), "--limit", 2], [1, 2]
        )

    def test_reports_packets_without_metadata_and_continues(self):
        streams = [encode_stream_info(n, n % 2, b"name", (n + 1) // 2) for n in range(1, 5)]
        for metadata, cause in (
            ([METADATA_ERROR], "the relay sent no metadata"),
            ([struct.pack(">QI", 4, FAILED) + b"junk"], "the relay sent no metadata"),
            (make_metadata_replies(PACKETIZED[:100]), ".*place/metadata:"),
        ):
            replies = {
                ATTACH: [struct.pack(">II", OK, 4) + b"".join(streams)],
                (NEXT_INDEX, 4): [encode_index_reply(OK), encode_index_reply(INDEX_HUP)],
                (GET_METADATA, 3): metadata,
            }
            url = self.start_relay(self.make_default_replies() | replies)
            self.assert_events(url, [1, 2], 3, f"skipped 256 bytes of packet data: {cause}")

    def test_requests_metadata_after_hangup_until_relay_releases_it(self):
        metadata = [*make_metadata_replies(PACKETIZED), *[NO_METADATA] * 3, METADATA_ERROR]
        replies = self.make_default_replies() | {GET_METADATA: metadata, NEW_STREAMS: [NO_STREAMS]}
        viewer = self.start_viewer(self.start_relay(replies))
        viewer.wait_until(lambda: self.requests.count((GET_METADATA, 1)) == 6)
        poll_count = self.requests.count((NEW_STREAMS, 1))
        viewer.wait_until(lambda: self.requests.count((NEW_STREAMS, 1)) > poll_count + 2)
        self.assert_viewer_result(viewer, [1, 2], interrupt=True)
        self.assertEqual(self.requests.count((GET_METADATA, 1)), 6)

    def test_new_streams_error_ends_session_only_if_unlisted(self):
        listed, unlisted = make_session_list(1), make_session_list()
        announcement = (
            struct.pack(">II", OK, 2)
            + encode_stream_info(1, 1, b"metadata")
            + encode_stream_info(2, 0, b"s")
        )
        for replies, status, message in (
            ({LIST_SESSIONS: [listed, unlisted], NEW_STREAMS: [STREAMS_ERROR]}, 0, ""),
            (
                {ATTACH: [NO_STREAMS], NEW_STREAMS: [STREAMS_ERROR, announcement, STREAMS_HUP]},
                0,
                r"\A.*retrying: the relay failed to open new streams\n\Z",
            ),
            ({NEW_STREAMS: [STREAMS_ERROR, STREAMS_HUP]}, 3, "some streams are missing"),
        ):
            self.assert_events(
                self.start_relay(self.make_default_replies() | replies), [1, 2], status, message
            )

    def test_skips_packet_that_relay_cannot_send(self):
        first, last = (
            make_packet_reply(encode_packet([1])),
            make_packet_reply(encode_packet([3], 1)),
        )
        partial = make_packet_reply(encode_packet([2], 1)[:100])
        for status, numbers, cause in (FAILED, [1, 3], "failed to read"), (4, [1], "file ends"):
            replies = {
                NEXT_INDEX: [encode_index_reply(OK)] * 3 + [encode_index_reply(INDEX_HUP)],
                GET_PACKET: [first, partial, make_packet_reply(b"", status), last],
            }
            message = rf"\A.*skipped 256 bytes of packet data: .*{cause}.*\n(.*damage.*\n)?\Z"
            self.assert_events(
                self.start_relay(self.make_default_replies() | replies), numbers, 3, message
            )

    def test_index_error_ends_only_its_stream(self):
        streams = (
            encode_stream_info(1, 1, b"metadata")
            + encode_stream_info(3, 0, b"bad")
            + encode_stream_info(2, 0, b"good")
        )
        replies = {
            ATTACH: [struct.pack(">II", OK, 3) + streams],
            (NEXT_INDEX, 3): [encode_index_reply(INDEX_FAILED)],
        }
        self.assert_events(
            self.start_relay(self.make_default_replies() | replies),
            [1, 2],
            3,
            "bad: .*read its index",
        )

    def test_reads_packet_over_256_mib(self):
        size = (256 << 20) + 4096
        prefix = encode_packet([1, 2], size=256)
        prefix = prefix[:24] + struct.pack("<I", 8 * size) + prefix[28:]

        def send_block(payload):
            _, offset, length = struct.unpack(">QQI", payload)
            return make_packet_reply(prefix[offset:].ljust(length, b"\0"))

        replies = {
            NEXT_INDEX: [encode_index_reply(OK, size), encode_index_reply(INDEX_HUP)],
            GET_PACKET: [send_block],
        }
        self.assert_events(self.start_relay(self.make_default_replies() | replies), [1, 2])

    def test_reads_later_enabled_domain_from_start(self):
        def handle_attach(payload):
            seek_modes.append(int.from_bytes(payload[16:]))
            return self.make_default_replies()[ATTACH][0]

        seek_modes = []
        replies = {
            LIST_SESSIONS: [make_session_list(1), make_session_list(1), make_session_list(2, 1)],
            (ATTACH, 1): [NO_STREAMS],
            (ATTACH, 2): [handle_attach],
            (NEW_STREAMS, 1): [lambda _: STREAMS_HUP if seek_modes else NO_STREAMS],
        }
        self.assert_events(self.start_relay(self.make_default_replies() | replies), [1, 2])
        self.assertEqual(seek_modes, [1])

    def test_does_not_attach_later_session_with_same_name(self):
        lists = [make_session_list(1), *[make_session_list(2)] * 3]
        replies = {
            LIST_SESSIONS: lists,
            NEW_STREAMS: [lambda _: STREAMS_HUP if len(lists) == 1 else NO_STREAMS],
        }
        self.assert_events(self.start_relay(self.make_default_replies() | replies), [1, 2])
        self.assertNotIn((ATTACH, 2), self.requests)

    def test_beacon_ends_time_range(self):
        beacon = struct.pack(">7QII", 0, 0, 0, 0, 20_000, 0, 0, 5, 0)
        url = self.start_relay(self.make_default_replies() | {4: [encode_index_reply(1), beacon]})
        self.assert_events([url, "-e", "0.000010"], [1, 2], 0, RANGE_WARNING)

    def test_sigint_times_out_on_stalled_relay(self):
        indexes = [encode_index_reply(1), encode_index_reply(2), encode_index_reply(2), b"", b""]
        viewer = self.start_viewer(self.start_relay(self.make_default_replies() | {4: indexes}))
        viewer.wait_until(lambda: len(indexes) == 1)
        start = time.monotonic()
        self.assert_viewer_result(
            viewer, [1, 2], 3, "stopped early: the relay doesn't answer", True
        )
        self.assertLess(time.monotonic() - start, 5)

    def test_rejects_invalid_lengths_and_statuses_in_replies(self):
        for command, replies, numbers, message in (
            (1, [b"HTTP/1.1 400 Bad Request\r\n"], [], "the protocol's version is"),
            (2, [b"\xff" * 4], [], "the length of a list is 4294967295"),
            (3, [b"\0\0\0\1\xff\xff\xff\xff"], [], "the length of a list"),
            (
                4,
                [encode_index_reply(1), encode_index_reply(1, 2**60)],
                [1, 2],
                "the size of a packet is",
            ),
            (
                4,
                [encode_index_reply(1), encode_index_reply(77)],
                [1, 2],
                "the status of an index is 77",
            ),
            (5, [struct.pack(">III", 1, 2**31, 0)], [], "the size of a packet is 2147483648"),
            (6, [struct.pack(">QI", 2**63, 1)], [], "the size of the metadata is"),
        ):
            url = self.start_relay(self.make_default_replies() | {command: replies})
            self.assert_events(url, numbers, 3 if numbers else 1, f"makes no sense: {message}")
