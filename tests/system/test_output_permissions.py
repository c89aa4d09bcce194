"""An output is no more readable than its inputs, and replaces none of them."""

import itertools
import os
import struct
import unittest

import symbols_support
import tracer_support as tracer
from output_support import (
    FILE_OUTPUTS,
    OUTPUTS,
    OutputTestCase,
    find_staging_directories,
    get_mode,
    get_modes,
)
from support import PACKETIZED, encode_packet, encode_packets, parse_event_numbers, run_program

OTHER_ID = 54321
requires_root = unittest.skipIf(os.geteuid(), "only root can give files to any group")


def set_acl(path, kind, group, user, others):
    """Gives the owner all permissions, and the user OTHER_ID the permissions `user`."""
    entries = [
        (1, 7, 0),
        (2, user, OTHER_ID),
        (4, group, 0),
        (16, group | user, 0),
        (32, others, 0),
    ]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", value)
    except OSError as error:
        raise unittest.SkipTest(f"no ACLs here: {error}") from error


class PermissionTestCase(OutputTestCase):
    def setUp(self):
        super().setUp()
        self.source = self.write_trace(
            name="session/ust/trace", s=encode_packet(range(1, 99), size=4096)
        )
        self.numbers = itertools.count()

    def assert_modes(self, expected, *options, names=OUTPUTS):
        number = next(self.numbers)
        for name in names:
            with self.subTest(output=name, check=number):
                output = self.write_output(
                    f"{number}-{name}", self.source, *options, *OUTPUTS[name]
                )
                self.assertEqual(get_modes(output), {expected})


class Permissions(PermissionTestCase):
    def test_umask_determines_mode_for_public_inputs(self):
        self.assert_modes(0o644)
        os.umask(0o027)
        self.assert_modes(0o640)

    def test_each_trace_file_restricts_mode(self):
        (self.source / "notes.txt").write_text("This file is skipped.\n")
        for name in "metadata", "s", "notes.txt":
            for mode, expected in (0o600, 0o600), (0o440, 0o640), (0o604, 0o600):
                (self.source / name).chmod(mode)
                self.assert_modes(expected)
            (self.source / name).chmod(0o644)

    def test_each_parent_directory_restricts_mode(self):
        for directory in self.source, self.source.parents[1]:
            for mode, expected in (0o770, 0o640), (0o744, 0o600), (0o711, 0o644):
                directory.chmod(mode)
                self.assert_modes(expected)

    def test_directory_shared_with_output_does_not_restrict_mode(self):
        self.source.parents[1].chmod(0o700)
        self.output_directory = self.source.parents[1]
        self.assert_modes(0o644)

    def test_symlink_target_restricts_mode(self):
        private = self.directory / "private"
        private.mkdir(0o700)
        (self.source / "s").symlink_to((self.source / "s").rename(private / "s"))
        self.assert_modes(0o600)

    def test_least_readable_trace_determines_mode(self):
        other = self.write_trace(PACKETIZED.replace("00010203-", "ff010203-"), name="other")
        other.chmod(0o700)
        self.assert_modes(0o600, other, names=["text", "tables", "traces"])

    def test_restricts_created_intermediate_directories(self):
        self.write_trace(PACKETIZED + 'env { hostname = "host"; };', name="session/ust/trace")
        (self.source / "s").chmod(0o600)
        output = self.write_output("traces", self.source.parents[1], "-o", "ctf")
        self.assertTrue((output / "host/ust/trace/index/s.idx").exists())
        self.assertEqual(get_modes(output), {0o600})

    def test_preserves_mode_of_existing_directory(self):
        (self.source / "s").chmod(0o600)
        for name in "tables", "single":
            (self.output_directory / name).mkdir()
            output = self.write_output(name, self.source, *OUTPUTS[name])
            self.assertEqual(get_mode(output), 0o755)
            self.assertEqual(set().union(*map(get_modes, output.iterdir())), {0o600})

    def test_key_file_restricts_output_to_owner(self):
        key = self.directory / "key"
        key.write_text("0123456789abcdef" * 4)
        key.chmod(0o600)
        self.source = self.write_output(
            "encrypted", self.source, *OUTPUTS["single"], "--key-file", key
        )
        self.assertEqual(get_modes(self.source), {0o600})
        for path in self.source, *self.source.rglob("*"):
            path.chmod(0o755)
        self.assert_modes(0o600, "--key-file", key, names=["jsonl", "sqlite", "tables", "traces"])
        self.assert_modes(0o600, "--key-file", key, "--decrypt", names=["single"])

    def test_replaced_file_gets_stricter_of_both_modes(self):
        for old, stream, expected in (
            (0o666, 0o600, 0o600),
            (0o600, 0o644, 0o600),
            (0o664, 0o644, 0o664),
        ):
            (self.source / "s").chmod(stream)
            for name, options in FILE_OUTPUTS.items():
                (self.output_directory / name).touch()
                (self.output_directory / name).chmod(old)
                self.assertEqual(get_mode(self.write_output(name, self.source, *options)), expected)

    @requires_root
    def test_grants_group_access_only_to_group_of_inputs(self):
        os.chown(self.source, -1, OTHER_ID)
        self.source.chmod(0o770)
        self.assert_modes(0o600)
        os.chown(self.output_directory, -1, OTHER_ID)
        self.output_directory.chmod(0o2755)
        self.assert_modes(0o640)
        (self.source / "s").chmod(0o640)
        self.assert_modes(0o600)

    @requires_root
    def test_preserves_group_of_replaced_file(self):
        old = self.output_directory / "text"
        old.touch(0o640)
        os.chown(old, -1, OTHER_ID)
        self.write_output("text", self.source)
        self.assertEqual((get_mode(old), old.stat().st_gid), (0o640, OTHER_ID))

    def test_acl_that_excludes_user_restricts_mode(self):
        set_acl(self.source / "s", "access", group=4, user=0, others=4)
        self.assert_modes(0o600)

    def test_default_acl_grants_no_access(self):
        set_acl(self.output_directory, "default", group=5, user=5, others=5)
        (self.source / "s").chmod(0o640)
        self.assert_modes(0o600)

    def test_redirected_file_restricts_mode_but_pipe_does_not(self):
        stream, arguments = self.source / "s", ["--metadata", self.source / "metadata", "-"]
        stream.chmod(0o600)
        with stream.open("rb") as file:
            self.assertEqual(get_mode(self.write_output("file", *arguments, stdin=file)), 0o600)
        self.assertEqual(get_mode(self.write_output("pipe", *arguments, input="")), 0o644)

    def test_import_mode_follows_records_and_metadata(self):
        records, metadata = (
            self.write_output("records", self.source, "-o", "jsonl"),
            self.source / "metadata",
        )
        arguments = ["import", "--metadata", metadata]
        self.assertEqual(get_modes(self.write_output("public", *arguments, records)), {0o644})
        records.chmod(0o640)
        self.assertEqual(get_modes(self.write_output("named", *arguments, records)), {0o640})
        with records.open() as file:
            self.assertEqual(
                get_modes(self.write_output("redirected", *arguments, stdin=file)), {0o640}
            )
        metadata.chmod(0o600)
        self.assertEqual(
            get_modes(self.write_output("piped", *arguments, input=records.read_text())), {0o600}
        )

    def test_generated_tracer_mode_follows_configuration(self):
        configuration = self.directory / "config.yaml"
        configuration.write_text(
            tracer.format_configuration({"tick": tracer.make_structure(n="uint8")})
        )
        configuration.chmod(0o640)
        self.assertEqual(
            run_program("generate", configuration, cwd=self.output_directory).returncode, 0
        )
        self.assertEqual(set(map(get_mode, self.output_directory.iterdir())), {0o640})

    def test_staging_directories_are_private(self):
        source = self.write_trace(s=encode_packet([1], discarded=1))
        for name in "jsonl", "sqlite", "tables", "traces":
            self.start_blocked_process(source, *OUTPUTS[name], "-w", name)
        self.assertEqual(
            list(map(get_mode, find_staging_directories(self.output_directory))), [0o700] * 4
        )


class LiveInput(PermissionTestCase):
    def test_output_file_is_private_until_following_ends(self):
        for name, mode in ("public", 0o644), ("private", 0o600):
            output = self.output_directory / name
            viewer = self.start_viewer("--follow", self.source, "-w", output)
            viewer.wait_until(lambda path=output: path.exists() and path.stat().st_size)
            self.assertEqual(get_mode(output), 0o600)
            if name == "private":
                self.add_private_stream()
                viewer.wait_until(lambda path=output: 200 in parse_event_numbers(path.read_text()))
            self.assertEqual((viewer.wait_for_exit(interrupt=True), get_mode(output)), (0, mode))

    def add_private_stream(self):
        (self.source / "t").touch(0o600)
        (self.source / "t").write_bytes(encode_packet(range(200, 299), stream=1, size=4096))

    def test_restricts_recording_before_adding_private_stream(self):
        output = self.output_directory / "recording"
        viewer = self.start_viewer("--follow", self.source, *OUTPUTS["single"], "-w", output)
        viewer.wait_until(lambda: (output / "s").exists() and (output / "s").stat().st_size)
        self.assertEqual(get_modes(output), {0o644})
        self.add_private_stream()
        viewer.wait_until((output / "t").exists)
        self.assertEqual(get_modes(output), {0o600})

    def test_recording_stays_private_when_metadata_grows(self):
        self.source.chmod(0o700)
        output = self.output_directory / "recording"
        viewer = self.start_viewer("--follow", self.source, *OUTPUTS["single"], "-w", output)
        viewer.wait_until((output / "s").exists)
        with (self.source / "metadata").open("a") as file:
            file.write("event { id = 9; name = added; fields := struct { uint32_t n; }; };\n")
        viewer.wait_until(lambda: "added" in (output / "metadata").read_text())
        self.assertEqual((viewer.wait_for_exit(interrupt=True), get_modes(output)), (0, {0o600}))


class Inputs(OutputTestCase):
    def test_does_not_replace_skipped_input_files(self):
        source = self.write_trace(
            name="tree/a", s=encode_packets(1), copy=encode_packets(1), empty=b"", notes=b"text\n"
        )
        orphan = self.write_trace(name="tree/b", s=encode_packets(1))
        (orphan / "metadata").unlink()
        for path in *source.iterdir(), orphan / "s":
            with self.subTest(path.name):
                self.assert_input_not_replaced(path, source.parent)

    def test_does_not_replace_metadata_of_live_input(self):
        source = self.write_trace(s=encode_packets(1))
        self.assert_input_not_replaced(
            source / "metadata", "--metadata", source / "metadata", "/dev/null"
        )


class ElfFiles(OutputTestCase):
    def setUp(self):
        super().setUp()
        (self.directory / "main.c").write_text("int main(void) { return 0; }\n")
        self.program, self.debug_file = self.directory / "main", self.directory / "main.debug"
        for command in (
            "gcc -g main.c -o main",
            "objcopy --only-keep-debug main main.debug",
            "objcopy --strip-debug --add-gnu-debuglink=main.debug main",
        ):
            symbols_support.run_tool(*command.split(), cwd=self.directory)
        offset = symbols_support.read_symbols(self.program)["main"][0]
        events = [
            symbols_support.make_statedump_event(),
            symbols_support.make_load_event(self.program),
            symbols_support.make_hit_event(offset),
        ]
        self.source = self.write_trace(
            symbols_support.UST_METADATA, s=symbols_support.encode_ust_packet(events)
        )
        self.options = ["--elf", self.program], ["--debug-info"]

    def test_does_not_replace_elf_files(self):
        for options, path in itertools.product(self.options, [self.program, self.debug_file]):
            with self.subTest(options=options, path=path):
                self.assert_input_not_replaced(path, self.source, *options)

    def test_elf_files_restrict_mode(self):
        for number, (options, path) in enumerate(
            itertools.product(self.options, [self.program, self.debug_file])
        ):
            with self.subTest(options=options, path=path):
                self.assertEqual(
                    get_mode(self.write_output(f"a{number}", self.source, *options)), 0o644
                )
                path.chmod(0o700)
                self.assertEqual(
                    get_mode(self.write_output(f"b{number}", self.source, *options)), 0o600
                )
                path.chmod(0o755)
