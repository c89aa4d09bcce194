"""Trace discovery in a directory tree, and the diagnostics for skipped directories."""

import json
import os
import shutil
import struct

from support import (
    CTFKIT,
    ENVIRONMENT,
    PACKETIZED,
    UNPACKETIZED,
    TraceTestCase,
    encode_packets,
    encode_unpacketized_stream,
    run_program,
)

FIRST, BOTH = range(1, 9), range(1, 17)
UNPRIVILEGED_ID = 65534
# A limit on descriptors would fail the first directory, since only one is open at a time.
FAILING_OPENDIR = """
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
DIR *opendir(const char *path)
{
    errno = ERROR_NUMBER;
    return strstr(path, "/b/ust") ? NULL : fdopendir(open(path, O_RDONLY));
}
"""


class TreeTestCase(TraceTestCase):
    def setUp(self):
        super().setUp()
        self.tree = self.directory / "tree"
        self.write_trace(name="tree/a/ust", stream=encode_packets(1))

    def add_second_trace(self, name="tree/b/ust"):
        return self.write_trace(name=name, stream=encode_packets(1, 9, stream=1))

    def assert_skipped(self, path, cause, **options):
        """Checks that `path` is reported with status 3 while another trace is readable, and in the
        fatal error otherwise."""
        message = f"{path}: .*{cause}"
        result = self.assert_events(self.tree, FIRST, 3, message, **options)
        self.assertEqual(result.stderr.count("\n"), 1, result.stderr)
        result = run_program("check", self.tree, **options)
        self.assertEqual(result.returncode, 3)
        self.assertRegex(result.stdout, message)
        shutil.rmtree(self.tree / "a")
        self.assert_events(self.tree, [], 1, f"no trace here.*{message}", **options)


class SkippedTraces(TreeTestCase):
    def test_reports_streams_without_metadata(self):
        trace = self.add_second_trace()
        (trace / "metadata").unlink()
        self.assert_skipped(trace, "without a `metadata` file, such as `stream`")

    def test_reports_big_endian_streams_without_metadata(self):
        (self.tree / "stream").write_bytes(struct.pack(">I", 0xC1FC1FC1) + bytes(60))
        self.assert_skipped(self.tree, "without a `metadata` file")

    def test_reports_upper_case_metadata_file_without_signature(self):
        trace = self.write_trace(
            UNPACKETIZED.replace("/* CTF 1.8 */", ""),
            "tree/b",
            stream=encode_unpacketized_stream([9]),
        )
        (trace / "metadata").rename(trace / "METADATA")
        self.assert_skipped(trace, "rename `METADATA`")

    def test_reports_misnamed_metadata_beside_unpacketized_streams(self):
        trace = self.write_trace(UNPACKETIZED, "tree/b", stream=encode_unpacketized_stream([9]))
        (trace / "metadata").rename(trace / "board.tsdl")
        self.assert_skipped(trace, "rename `board.tsdl`")

    def test_reports_dangling_symlink(self):
        (self.tree / "b").symlink_to("unmounted")
        self.assert_events(self.tree / "b", [], 1, "symbolic link to unmounted: No such file")
        self.assert_skipped(self.tree / "b", "symbolic link to unmounted: No such file")

    def test_reports_symlink_loop(self):
        (self.tree / "b").symlink_to("b")
        self.assert_skipped(self.tree / "b", "symbolic link to b")

    def test_reports_dangling_metadata_symlink(self):
        trace = self.add_second_trace()
        (trace / "metadata").unlink()
        (trace / "metadata").symlink_to("unmounted")
        self.assert_events(
            self.tree, FIRST, 3, "(?s)metadata: symbolic link to unmounted.*`stream`"
        )

    def test_reports_unsearchable_directory(self):
        parent = self.add_second_trace().parent
        options = {}
        if os.geteuid() == 0:
            # Permissions don't apply to root, and the build may be private to it.
            self.directory.chmod(0o755)
            program = shutil.copy(CTFKIT, self.directory)
            options = {"program": program, "user": UNPRIVILEGED_ID, "group": UNPRIVILEGED_ID}
        parent.chmod(0o644)
        self.addCleanup(parent.chmod, 0o755)
        self.assert_events(parent, [], 1, "Permission denied", **options)
        self.assert_skipped(parent, "Permission denied", **options)

    def test_error_lists_first_skipped_paths_and_counts_rest(self):
        shutil.rmtree(self.tree / "a")
        for number in range(50):
            (self.tree / f"link{number}").symlink_to("unmounted")
        self.assert_events(self.tree, [], 1, "link0.*47 other paths")

    def test_ignores_non_stream_files_outside_traces(self):
        for name, content in {
            "README": b"Recorded on Monday.\n",
            "docs/example.tsdl": PACKETIZED.encode(),
            "docs/guide.txt": b"See the example.\n",
            "build/main.o": b"\x7fELF\2\1\1" + bytes(100),
            "build/empty": b"",
            "index/stream.idx": struct.pack(">4I", 0xC1F1DCC1, 1, 1, 72),
            "tool.dist-info/METADATA": b"Metadata-Version: 2.1\nName: tool\n",
        }.items():
            (self.tree / name).parent.mkdir(exist_ok=True)
            (self.tree / name).write_bytes(content)
        os.mkfifo(self.tree / "build/fifo")
        self.assert_events(self.tree, FIRST)

    def test_descriptor_exhaustion_is_fatal(self):
        self.add_second_trace()
        library = self.directory / "failing_opendir.so"
        for error_name in "EMFILE", "ENFILE":
            flags = ["-shared", "-fPIC", f"-DERROR_NUMBER={error_name}", "-o", library]
            result = run_program(*flags, "-x", "c", "-", program="cc", input=FAILING_OPENDIR)
            self.assertEqual(result.returncode, 0, result.stderr)
            environment = {**ENVIRONMENT, "LD_PRELOAD": str(library)}
            environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
            self.assert_events(self.tree, [], 1, "b/ust: Too many open files", env=environment)


class NestedTraces(TreeTestCase):
    def test_finds_traces_below_metadata_without_streams(self):
        self.add_second_trace()
        for metadata in PACKETIZED, "host: shop\n", "":
            self.write_trace(metadata, "tree")
            self.assert_events(self.tree, BOTH)

    def test_finds_traces_below_metadata_with_only_text_files(self):
        self.write_trace(name="tree", README=b"Recorded on Monday.\n")
        self.assert_events(self.tree, FIRST, message="README")

    def test_reports_orphan_streams_below_streamless_metadata(self):
        self.write_trace(name="tree")
        (self.add_second_trace() / "metadata").unlink()
        self.assert_events(self.tree, FIRST, 3, "b/ust: skipped data streams")

    def test_finds_traces_below_invalid_trace(self):
        self.write_trace("garbage", "tree", stream=encode_packets(1, 9))
        self.assert_events(self.tree, FIRST, 3, "tree: skipped this trace")

    def test_warns_of_nested_trace_unless_it_is_an_input(self):
        self.add_second_trace("tree")
        self.assert_events(
            self.tree, range(9, 17), message="a/ust: warning: this trace is not read"
        )
        self.assert_events([self.tree, self.tree / "a"], BOTH)
        self.assert_events([self.tree / "a/ust", self.tree], BOTH)

    def test_metadata_file_as_input_selects_one_trace(self):
        self.write_trace(name="tree")
        self.assert_events(
            self.tree / "metadata", [], message="a/ust: warning: this trace is not read"
        )

    def test_ignores_non_trace_subdirectories_of_trace(self):
        self.write_trace("host: shop\n", "tree/a/ust/notes", stream=encode_packets(1, 9))
        (self.tree / "a/ust/parent").symlink_to("..")
        (self.tree / "a/ust/self").symlink_to(".")
        self.assert_events(self.tree, FIRST)


class PathsInJson(TraceTestCase):
    NAMES = 'a"b', "a\\nb", "a\nb\t\x1b\x7f\x85", "é€😀", os.fsdecode(b"a\xff\xc2\xe2\x82")

    def test_finding_has_exact_path(self):
        self.write_trace(stream=encode_packets(1))
        for name in self.NAMES:
            trace = self.write_trace("trace {", name)
            (finding,) = json.loads(run_program("check", "--json", self.directory).stdout)[
                "findings"
            ]
            self.assertEqual(finding["path"], str(trace))
            self.assertIn(f"{trace}/metadata:", finding["message"])
            shutil.rmtree(trace)

    def test_error_has_exact_path(self):
        for name in self.NAMES:
            trace = self.write_trace("trace {", name)
            output = run_program("check", "--json", trace).stdout
            self.assertIn(f"{trace}/metadata:", json.loads(output)["error"])
            self.assertTrue(output.replace("\n", "").isprintable())
