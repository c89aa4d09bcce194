"""--follow: reading traces while they are written."""

import json
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

from live_support import RANGE_WARNING, LiveTestCase
from support import (
    CTFKIT,
    ENVIRONMENT,
    PACKET_PREFIX_SIZE,
    PACKETIZED,
    UNPACKETIZED,
    encode_event,
    encode_packet,
    encode_packets,
    encode_unpacketized_stream,
    parse_event_numbers,
    patch_bytes,
    run_program,
)

LATER_EVENT_CLASS = (
    "event { id = 9; name = later; fields := struct { uint32_t n; uint8_t more[3]; }; };"
)
LTTNG = PACKETIZED + 'env { tracer_name = "lttng-ust"; };'
# The pause is the input: it exceeds the 2 s timeouts for a preallocated packet and an unknown id.
LONG_PAUSE_SECONDS = 3


def append_to_file(path, data):
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def overwrite_file(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def encode_later_packet(number, sequence):
    return encode_packet([number], sequence, body=encode_event(number, class_id=9))


class Follow(LiveTestCase):
    def test_waits_for_partly_written_packet(self):
        data = b"".join(encode_packets(3))
        trace = self.write_trace(s=data[:300])
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events(range(1, 9))
        append_to_file(trace / "s", data[300:-10])
        viewer.wait_for_events(range(1, 17))
        self.assert_viewer_result(viewer, range(1, 17), interrupt=True)

    def test_waits_for_partly_written_packet_in_preallocated_file(self):
        data = b"".join(encode_packets(3))
        for fill in b"\0", b"\xff":
            trace = self.write_trace(name=fill.hex(), s=fill * len(data))
            viewer = self.start_viewer(trace, "--follow")
            for end in 100, 270, 400, 690, len(data):
                overwrite_file(trace / "s", 0, data[:end])
                viewer.wait_for_polls()
            self.assert_viewer_result(viewer, range(1, 25), interrupt=True)

    def test_tolerates_long_writer_pause_in_preallocated_packet(self):
        data, viewers = b"".join(encode_packets(2)), {}
        for fill in b"\0", b"\xff":
            for end in 312, 330, 400:
                trace = self.write_trace(name=f"{fill.hex()}{end}", s=data[:end].ljust(1000, fill))
                viewers[trace] = self.start_viewer(trace, "--follow")
        time.sleep(LONG_PAUSE_SECONDS)
        for trace, viewer in viewers.items():
            self.assertEqual(parse_event_numbers(viewer.output), list(range(1, 9)), trace.name)
            overwrite_file(trace / "s", 0, data + encode_packet([18], 2))
        for viewer in viewers.values():
            viewer.wait_for_events([*range(1, 17), 18])
            self.assert_viewer_result(viewer, [*range(1, 17), 18], interrupt=True)

    def test_withholds_partly_written_event_during_long_pause(self):
        numbers = range(0x0A0A0A01, 0x0A0A0A07)
        body = b"".join(encode_event(n, n & 0xFF, class_id=1) for n in numbers)
        data = encode_packet(numbers, times=(0, 9), body=body)
        unpacketized_data = b"".join(
            encode_event(n, n & 0xFF, unpacketized=True, class_id=1) for n in numbers
        )
        end, viewers = PACKET_PREFIX_SIZE + len(body), {}
        for name, metadata, complete, initial in (
            ("zeros", PACKETIZED, data, data[: end - 1].ljust(1000, b"\0")),
            ("ones", PACKETIZED, data, data[: end - 3].ljust(1000, b"\xff")),
            ("exact_size", PACKETIZED, data, data[: end - 2].ljust(len(data), b"\0")),
            (
                "no_packets",
                UNPACKETIZED,
                unpacketized_data,
                unpacketized_data[:-2].ljust(1000, b"\0"),
            ),
            ("no_packets_yet", UNPACKETIZED, unpacketized_data, bytes(1000)),
        ):
            trace = self.write_trace(metadata, name, s=initial)
            viewers[trace / "s"] = self.start_viewer(trace, "--follow"), complete
        time.sleep(LONG_PAUSE_SECONDS)
        for path, (_, complete) in viewers.items():
            overwrite_file(path, 0, complete)
        for viewer, _ in viewers.values():
            viewer.wait_for_events(numbers)
            self.assert_viewer_result(viewer, numbers, interrupt=True)

    def test_sigint_does_not_deliver_partly_written_event(self):
        numbers = range(0x0A0A0A01, 0x0A0A0A07)
        body = b"".join(encode_event(n, n & 0xFF, class_id=1) for n in numbers)
        data = encode_packet(numbers, times=(1, 9), body=body)
        for missing_size, message in (2, "partly written"), (15, ""):
            initial = data[: PACKET_PREFIX_SIZE + len(body) - missing_size].ljust(1000, b"\0")
            viewer = self.start_viewer(
                self.write_trace(name=str(missing_size), s=initial), "--follow"
            )
            self.assert_viewer_result(viewer, [], 0, message, interrupt=True)

    def test_delivers_complete_packet_with_trailing_zeros(self):
        metadata = PACKETIZED + LATER_EVENT_CLASS.replace("[3]", "[103]")
        data = encode_packet(
            [1, 2], body=encode_event(1) + encode_event(2, class_id=9) + bytes(100)
        )
        appended = self.start_viewer(self.write_trace(metadata, "appended", s=data), "--follow")
        preallocated = self.start_viewer(
            self.write_trace(metadata, s=[data, bytes(1000)]), "--follow"
        )
        appended.wait_for_events([1, 2])
        self.assert_viewer_result(preallocated, [1, 2], interrupt=True)

    def test_torn_packet_does_not_block_next_file(self):
        torn = encode_packet([1, 4], body=encode_event(1) + bytes(100))
        viewer = self.start_viewer(
            self.write_trace(s_0=[torn, bytes(1000)], s_1=encode_packet([5], 1)), "--follow"
        )
        viewer.wait_for_events([1, 5])

    def test_delivers_last_packet_of_preallocated_file_in_order(self):
        first, *rest = encode_packets(3)
        trace = self.write_trace(
            s_0=[first, bytes(1000)], s_1=rest, t=encode_packet([30], stream=1)
        )
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events([*range(1, 25), 30])

    def test_follows_unpacketized_file(self):
        data = encode_unpacketized_stream(range(1, 20))
        path = self.write_trace(UNPACKETIZED, s=data[:20]) / "s"
        viewer = self.start_viewer(path, "--follow", "--metadata", path.parent / "metadata")
        viewer.wait_for_events([1])
        append_to_file(path, data[20:])
        viewer.wait_for_events(range(1, 20))
        self.assert_viewer_result(viewer, range(1, 20), interrupt=True)

    def test_discovers_new_traces_files_and_archives(self):
        root = self.directory / "session"
        (root / "archives").mkdir(parents=True)
        viewer = self.start_viewer(root, "--follow")
        stream = [encode_packet([n], n - 1, discarded=0) for n in range(1, 7)]
        chunk = self.write_trace(name="session/current", s_9=stream[:1], s_0=stream[1:2])
        viewer.wait_for_events([1, 2])
        append_to_file(chunk / "s_1", stream[2])
        (chunk / "s_9").unlink()
        viewer.wait_for_events([1, 2, 3])
        append_to_file(chunk / "s_1", stream[3])
        chunk.rename(root / "archives/first")
        self.write_trace(name="session/current", s_0=stream[4:])
        viewer.wait_for_events(range(1, 7))
        self.assert_viewer_result(viewer, range(1, 7), interrupt=True)

    def test_accepts_metadata_appended_after_packet_that_needs_it(self):
        trace, out = self.write_trace(s=encode_packet([1])), self.directory / "out"
        viewers = [
            self.start_viewer(trace, "--follow", *flags)
            for flags in (
                [],
                ["--event", "later", "--where", "n > 2"],
                ["-o", "ctf", "-w", out],
                ["-o", "jsonl"],
                ["-o", "trace-event"],
                ["-o", "sqlite", "-w", self.directory / "db"],
                ["-o", "csv", "--event", "later"],
            )
        ]
        text, selected, _, records, timeline, _, table = viewers
        text.wait_for_events([1])
        append_to_file(trace / "s", encode_later_packet(2, 1))
        append_to_file(trace / "metadata", LATER_EVENT_CLASS[:30])
        for viewer in viewers:
            viewer.wait_for_polls()
        append_to_file(trace / "metadata", LATER_EVENT_CLASS[30:])
        append_to_file(trace / "s", encode_later_packet(3, 2))
        text.wait_for_events([1, 2, 3])
        for viewer in viewers:
            self.assertEqual(viewer.wait_for_exit(interrupt=True), 0, viewer.error_output)
        self.assert_viewer_result(selected, [3], message="so far, no event is named `later`")
        self.assertEqual(run_program(out).stdout, text.output)
        self.assertEqual(records.output, run_program(trace, "-o", "jsonl").stdout)
        self.assertRegex(table.output, r"\Atimestamp,trace,stream,n,more\n2000,.*\n3000,.*\n\Z")
        self.assertEqual(
            json.loads(timeline.output), json.loads(run_program(trace, "-o", "trace-event").stdout)
        )
        with closing(sqlite3.connect(self.directory / "db")) as database:
            self.assertEqual(database.execute("SELECT n FROM later").fetchall(), [(2,), (3,)])

    def test_touched_or_archived_metadata_does_not_grow_memory(self):
        metadata = PACKETIZED + "".join(
            LATER_EVENT_CLASS.replace("9", str(n)) for n in range(10, 2000)
        )
        trace = self.write_trace(metadata, "session/1", s=encode_packet([1]))
        # ASan's quarantine would retain freed memory.
        with mock.patch.dict(ENVIRONMENT, ASAN_OPTIONS="exitcode=99:quarantine_size_mb=0"):
            viewer, sizes = self.start_viewer(trace.parent, "--follow"), []
        for n in range(2, 14):
            (trace / "metadata").touch()
            self.write_trace(metadata, f"session/{n}", s=encode_packet([n], n - 1))
            viewer.wait_for_events(range(1, n + 1))
            status = Path(f"/proc/{viewer.pid}/status").read_text()
            sizes.append(int(status.partition("VmRSS:")[2].split()[0]))
        self.assertLess(sizes[-1] - sizes[2], 2000, "KiB")
        self.assert_viewer_result(viewer, range(1, 14), interrupt=True)

    def test_applies_regenerated_clock_offset_to_later_packets(self):
        trace = self.write_trace(s=encode_packet([1]))
        viewer = self.start_viewer(trace, "--follow", "--clock-seconds")
        viewer.wait_for_events([1])
        regenerated = PACKETIZED.replace("absolute = true;", "absolute = true; offset_s = 7;")
        for n, text in (2, regenerated), (3, regenerated + LATER_EVENT_CLASS):
            (trace / "metadata").write_text(text)
            append_to_file(trace / "s", encode_packet([n], n - 1))
            viewer.wait_for_events(range(1, n + 1))
        self.assert_viewer_result(viewer, [1, 2, 3], interrupt=True)
        self.assertRegex(viewer.output, r"\[0.000001000\].*\n\[7.000002000\].*\n\[7.000003000\]")

    def test_identical_metadata_without_uuid_gives_separate_traces(self):
        for n in 1, 2:
            self.write_trace(UNPACKETIZED, f"session/{n}", s=encode_unpacketized_stream([n]))
        root, out = self.directory / "session", self.directory / "out"
        viewer = self.start_viewer(root, "--follow", "-o", "ctf", "-w", out)
        self.assert_viewer_result(viewer, [], interrupt=True)
        self.assertEqual(len(list(out.glob("**/metadata"))), 2)

    def test_waits_for_metadata_with_stream_class(self):
        cut = PACKETIZED.index("clock {")
        trace = self.write_trace(
            PACKETIZED[:cut] + LATER_EVENT_CLASS + "clock {", s=encode_packet([1])
        )
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_until(lambda: "waiting for more metadata" in viewer.error_output)
        append_to_file(trace / "metadata", PACKETIZED[cut + len("clock {") :])
        viewer.wait_for_events([1])
        self.assert_viewer_result(viewer, [1], 0, "describe a stream", interrupt=True)

    def test_continues_in_file_replaced_by_longer_copy(self):
        for metadata, data in (
            (PACKETIZED, encode_packet([1]) + encode_packet([2], 1)),
            (UNPACKETIZED, encode_event(1, unpacketized=True) + encode_event(5, unpacketized=True)),
        ):
            trace = self.write_trace(metadata, str(len(data)), s=data[: len(data) // 2])
            viewer = self.start_viewer(trace, "--follow")
            viewer.wait_for_events([1])
            (trace / ".copy").write_bytes(data)
            (trace / ".copy").rename(trace / "s")
            viewer.wait_for_events(parse_event_numbers(run_program(trace).stdout))

    def test_does_not_reread_earlier_file_of_stream(self):
        trace = self.write_trace(s_0=encode_packet([1]), s_1=encode_packet([2], 1))
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events([1, 2])
        append_to_file(trace / "s_1", encode_packet([3], 2))
        viewer.wait_for_events([1, 2, 3])
        append_to_file(trace / "s_0", encode_packet([4], 3))
        viewer.wait_for_events([1, 2, 3, 4])

    def test_rereads_overwritten_file_from_start(self):
        trace = self.write_trace(s=encode_packet([1]))
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events([1])
        overwrite_file(trace / "s", 0, encode_packet([2], 1) + encode_packet([3], 2))
        viewer.wait_for_events([1, 2, 3])
        self.assert_viewer_result(viewer, [1, 2, 3], 0, "overwritten", interrupt=True)

    def test_waits_for_lttng_metadata_without_timeout(self):
        trace = self.write_trace(
            LTTNG, s_0=encode_later_packet(1, 0), s_1=encode_later_packet(2, 1)
        )
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_until(lambda: "this stream waits" in viewer.error_output)
        (trace / "s_0").unlink()
        append_to_file(trace / "metadata", LATER_EVENT_CLASS)
        viewer.wait_for_events([1, 2])
        self.assertEqual(viewer.wait_for_exit(interrupt=True), 0)

    def test_corrupt_event_id_does_not_block_lttng_stream(self):
        stream = encode_packets(20)
        for index, event_id in (1, 99), (2, 5), (7, 99):
            stream[index] = patch_bytes(stream[index], PACKET_PREFIX_SIZE, bytes([event_id]))
        trace = self.write_trace(LTTNG, s=stream)
        expected = run_program(trace)
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events(parse_event_numbers(expected.stdout))
        self.assertEqual(
            (viewer.wait_for_exit(interrupt=True), viewer.output), (3, expected.stdout)
        )
        self.assertEqual(viewer.error_output.count("skipped 200 bytes to the next packet"), 3)

    def test_reads_deferred_packet_when_lttng_declares_its_id(self):
        first = encode_packet(
            [1, 3], body=encode_event(1) + encode_event(2, class_id=9) + encode_event(3)
        )
        trace, output = (
            self.write_trace(LTTNG, s=[first, encode_packet([4], 1)]),
            self.directory / "out",
        )
        viewer = self.start_viewer(trace, "--follow")
        recorder = self.start_viewer(trace, "--follow", "-o", "ctf", "-w", output)
        viewer.wait_for_events([1, 4])
        recorder.wait_until(lambda: "continuing with the next packet" in recorder.error_output)
        append_to_file(trace / "metadata", LATER_EVENT_CLASS)
        viewer.wait_for_events([1, 4, 2, 3])
        append_to_file(trace / "s", encode_packet([5], 2))
        viewer.wait_for_events([1, 4, 2, 3, 5])
        self.assert_viewer_result(viewer, [1, 4, 2, 3, 5], 0, "after later ones", interrupt=True)
        self.assertEqual(recorder.wait_for_exit(interrupt=True), 0)
        recorded = run_program(output)
        self.assertEqual((recorded.returncode, recorded.stdout), (0, run_program(trace).stdout))

    def test_each_unknown_id_has_separate_timeout(self):
        corrupt = patch_bytes(encode_packet([1]), PACKET_PREFIX_SIZE, b"\x63")
        trace = self.write_trace(s=[corrupt, encode_packet([2], 1)])
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events([2])
        append_to_file(
            trace / "s",
            encode_packet([3, 4], 2, body=encode_event(3) + encode_event(4, class_id=9)),
        )
        viewer.wait_for_events([2, 3])
        append_to_file(trace / "metadata", LATER_EVENT_CLASS)
        viewer.wait_for_events([2, 3, 4])

    def test_recording_ends_when_all_streams_pass_range(self):
        trace, out = (
            self.write_trace(a=encode_packet([1, 20]), b=encode_packet([2], stream=1)),
            self.directory / "out",
        )
        viewer = self.start_viewer(trace, "--follow", "-e", "0.000010", "-o", "ctf", "-w", out)
        append_to_file(trace / "b", encode_packet([3, 21], 1, 1))
        viewer.wait(30)
        self.assert_viewer_result(viewer, [], 0, RANGE_WARNING)
        self.assert_events(out, [1, 2, 3])

    def test_recording_with_limit_has_earliest_events(self):
        trace = self.write_trace(a=encode_packets(400, 1, 2), b=encode_packets(400, 2, 2, stream=1))
        for limit in 1, 4, 16, 5001:
            out = self.directory / f"out{limit}"
            self.assert_events([trace, "--follow", "--limit", limit, "-o", "ctf", "-w", out], [])
            self.assert_events(out, range(1, limit + 1))

    def test_recording_below_limit_has_all_events(self):
        trace, out = (
            self.write_trace(a=encode_packet([1, 3]), b=encode_packet([2], stream=1)),
            self.directory / "out",
        )
        viewer = self.start_viewer(trace, "--follow", "--limit", 9, "-o", "ctf", "-w", out)
        viewer.wait_until(lambda: parse_event_numbers(run_program(out).stdout) == [1, 2, 3])
        append_to_file(trace / "b", encode_packet([4], 1, 1))
        self.assert_viewer_result(viewer, [], interrupt=True)
        self.assert_events(out, [1, 2, 3, 4])

    def test_reads_temporary_chunk_during_lttng_rotation(self):
        self.write_trace(name="session/.tmp_old_chunk", s=encode_packet([1]))
        self.write_trace(name="session/new", s=encode_packet([2], 1))
        self.start_viewer(self.directory / "session", "--follow").wait_for_events([1, 2])

    def test_packet_recorded_in_parts_has_disjoint_time_ranges(self):
        body = encode_event(1) + encode_event(2, class_id=9) + encode_event(3)
        trace, out = self.write_trace(s=encode_packet([1, 3], body=body)), self.directory / "out"
        viewer = self.start_viewer(trace, "--follow", "-o", "ctf", "-w", out)
        append_to_file(trace / "metadata", LATER_EVENT_CLASS)
        viewer.wait_until(lambda: parse_event_numbers(run_program(out).stdout) == [1, 2, 3])
        self.assert_events(out, [1, 2, 3], program="babeltrace2")

    def test_raises_soft_limit_on_open_files(self):
        trace = self.write_trace(**{f"s_{n}": encode_packet([n], n) for n in range(1, 51)})
        command = ["-c", 'ulimit -Sn 32; exec "$@"', "-", CTFKIT, trace, "--follow", "--limit", 50]
        self.assert_events(command, range(1, 51), program="sh")

    def follow_many_streams(self):
        """Follow 100 streams with at most 32 open files. Stream n starts with event n."""
        files = {f"s_{n}": encode_packet([n], stream=n) for n in range(1, 101)}
        trace = self.write_trace(name="session/current", **files)
        viewer = self.start_viewer(trace.parent, "--follow", max_open_files=32)
        viewer.wait_for_events(range(1, 101))
        return trace, viewer

    def test_follows_more_files_than_hard_limit_through_rotation(self):
        trace, viewer = self.follow_many_streams()
        viewer.send_signal(signal.SIGSTOP)
        for n in range(1, 101):
            append_to_file(trace / f"s_{n}", encode_packet([100 + n], 1, n))
        trace.rename(trace.parent / "archive")
        files = {f"s_{n}": encode_packet([200 + n], 2, n) for n in range(1, 101)}
        self.write_trace(name="session/current", **files)
        viewer.send_signal(signal.SIGCONT)
        viewer.wait_for_events(range(1, 301))
        self.assert_viewer_result(viewer, range(1, 301), interrupt=True)

    def test_reads_backlog_of_closed_files_after_rotation(self):
        files = {f"s_{n}": encode_packets(40, n, 100, n) for n in range(100)}
        trace = self.write_trace(name="session/current", **files)
        viewer = self.start_viewer(
            trace.parent, "--follow", "--limit", 32_000, max_open_files=32, stdout=subprocess.PIPE
        )
        first_line = viewer.stdout.readline()
        trace.rename(trace.parent / "archive")
        self.write_trace(name="session/current", **dict.fromkeys(files, bytes(10_240)))
        text = (first_line + viewer.stdout.read()).decode()
        self.assertEqual((viewer.wait(30), viewer.error_output), (0, ""))
        self.assertEqual(parse_event_numbers(text), list(range(32_000)))

    def test_continues_in_closed_file_replaced_by_longer_copy(self):
        trace, viewer = self.follow_many_streams()
        shutil.copy(trace / "s_100", trace / ".copy")
        append_to_file(trace / ".copy", encode_packet([101], 1, 100))
        (trace / ".copy").rename(trace / "s_100")
        viewer.wait_for_events(range(1, 102))
        self.assert_viewer_result(viewer, range(1, 102), interrupt=True)

    def test_reports_deletion_of_closed_file(self):
        trace, viewer = self.follow_many_streams()
        (trace / "s_100").unlink()
        append_to_file(trace / "new", encode_packet([101], stream=101))
        viewer.wait_for_events(range(1, 102))
        viewer.wait_until(lambda: viewer.error_output)
        self.assert_viewer_result(
            viewer, range(1, 102), 0, r"\A.*s_100: .*was deleted.*\n\Z", interrupt=True
        )

    def test_warns_once_of_non_stream_file(self):
        trace = self.write_trace(s=encode_packet([1]), README=b"Some notes, in words.\n" * 9)
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events([1])
        append_to_file(trace / "README", "More notes.\n")
        self.assert_viewer_result(
            viewer, [1], 0, r"\A.*README: warning: not a data stream.*\n\Z", interrupt=True
        )

    def test_accepts_metadata_created_after_streams(self):
        root = self.directory / "session"
        for name in "early", "never":
            (self.write_trace(name=f"session/{name}", s=encode_packet([1])) / "metadata").unlink()
        viewer = self.start_viewer(root, "--follow")
        viewer.wait_for_polls()
        self.write_trace(name="session/early")
        viewer.wait_for_events([1])
        self.assert_viewer_result(viewer, [1], 3, r"\A(.*never.*metadata.*\n)+\Z", interrupt=True)

    def test_unreadable_entry_warns_then_fails_at_exit(self):
        trace = self.write_trace(s=encode_packet([1]))
        (trace / "link").symlink_to("absent")
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_until(lambda: "link: " in viewer.error_output)
        self.assert_viewer_result(
            viewer, [1], 3, r"\A.*link: warning: .*\n.*link: ", interrupt=True
        )

    def test_uuid_mismatch_does_not_stop_other_traces(self):
        self.write_trace(
            PACKETIZED.replace("00010203-", "ffffffff-"), "session/a", s=encode_packet([9])
        )
        trace = self.write_trace(name="session/b", s=encode_packet([1]))
        viewer = self.start_viewer(trace.parent, "--follow")
        viewer.wait_for_events([1])
        append_to_file(trace / "s", encode_packet([2], 1))
        viewer.wait_for_events([1, 2])
        self.assert_viewer_result(
            viewer, [1, 2], 3, "a/s: .*00010203-.*ffffffff-.*--ignore-uuid", True
        )

    def test_reports_unknown_id_as_corruption_after_timeout(self):
        viewer = self.start_viewer(
            self.write_trace(s=[encode_later_packet(1, 0), encode_packet([2], 1)]), "--follow"
        )
        viewer.wait_for_events([2])
        self.assert_viewer_result(viewer, [2], 3, "no event class has id 9", interrupt=True)

    def test_idle_stream_delays_merge_briefly_and_late_events_are_counted(self):
        trace = self.write_trace(a=encode_packet([1]), b=encode_packet([2], stream=1))
        viewer = self.start_viewer(trace, "--follow")
        viewer.wait_for_events([1, 2])
        append_to_file(trace / "a", encode_packet([4], 1))
        viewer.wait_for_polls(2)
        append_to_file(trace / "b", encode_packet([3], 1, 1))
        viewer.wait_for_events([1, 2, 3, 4])
        append_to_file(trace / "b", encode_packet([9], 2, 1))
        viewer.wait_for_events([1, 2, 3, 4, 9])
        append_to_file(trace / "a", encode_packet([5, 6], 2))
        viewer.wait_for_events([1, 2, 3, 4, 9, 5, 6])
        self.assert_viewer_result(
            viewer, [1, 2, 3, 4, 9, 5, 6], 0, r"after later ones.*\(2 times", True
        )

    def test_follows_recording_but_rejects_output_inside_input(self):
        trace, out = self.write_trace(s=encode_packet([1])), self.directory / "out"
        out.mkdir()
        self.start_viewer(trace, "--follow", "-o", "ctf", "-w", out)
        viewer = self.start_viewer(out, "--follow")
        viewer.wait_for_events([1])
        append_to_file(trace / "metadata", LATER_EVENT_CLASS)
        append_to_file(trace / "s", encode_later_packet(2, 1))
        viewer.wait_for_events([1, 2])
        for flags in ["-o", "ctf", "-w", trace / "a/b"], ["-w", trace / "log"]:
            self.assert_events([trace, "--follow", *flags], [], 1, "followed|part of the input")

    def test_reports_missing_input_and_invalid_metadata(self):
        self.assert_events([self.directory / "absent", "--follow"], [], 1, "No such file")
        self.assert_viewer_result(
            self.start_viewer(self.directory, "--follow"), [], 1, "no trace came", True
        )
        viewer = self.start_viewer(
            self.write_trace(PACKETIZED + "junk;", s=encode_packet([1])), "--follow"
        )
        viewer.wait_until(lambda: "waiting for more metadata" in viewer.error_output)
        self.assertEqual(
            (viewer.wait_for_exit(interrupt=True), parse_event_numbers(viewer.output)), (1, [])
        )
