"""The C API's outputs follow the permissions of their inputs."""

import ctypes
import os
import unittest

from output_support import OutputTestCase, get_modes
from support import BUILD, SANITIZED, encode_packets


@unittest.skipIf(SANITIZED, "Python can't load a sanitized library")
class Library(OutputTestCase):
    def test_private_trace_gives_private_outputs(self):
        library, error = ctypes.CDLL(BUILD / "libctfkit.so"), ctypes.create_string_buffer(4096)
        library.ctk_reader_open.restype = ctypes.c_void_p
        source = self.write_trace(s=encode_packets(1))
        source.chmod(0o700)
        (self.output_directory / "empty.db").touch()
        for name, function, *options in [
            ("traces", library.ctk_convert, None),
            ("tables", library.ctk_write_csv_directory),
            ("new.db", library.ctk_write_sqlite),
            ("empty.db", library.ctk_write_sqlite),
        ]:
            reader = ctypes.c_void_p(library.ctk_reader_open(os.fsencode(source), None, error))
            self.addCleanup(library.ctk_reader_close, reader)
            output = self.output_directory / name
            self.assertEqual(function(reader, os.fsencode(output), *options, None, error), 0)
            self.assertEqual(get_modes(output), {0o600}, name)
