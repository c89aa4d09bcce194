"""The dependency rules of the source tree, as docs/architecture.md states them."""

import re
import unittest

from support import ROOT

# A directory of src may include headers only from itself and from the directories before it.
LAYERS = """base storage text json schema metadata layout decode encode codec source live symbols
    filter stream read analysis write diagnose output tracer cli""".split()


def find_includes(layer):
    """Yields each source file of `layer` with each header that it includes, relative to src."""
    for path in sorted((ROOT / "src" / layer).rglob("*.[ch]")):
        for header in re.findall(r'(?m)^\s*#\s*include "([^"]+)"', path.read_text()):
            yield path.relative_to(ROOT), header if "/" in header else f"{layer}/{header}"


class Dependencies(unittest.TestCase):
    maxDiff = None

    def assert_includes_only(self, layer, allowed_layers):
        violations = [
            f"{path} includes {header}"
            for path, header in find_includes(layer)
            if header.partition("/")[0] not in allowed_layers
        ]
        self.assertEqual(violations, [])

    def test_every_source_directory_is_a_layer(self):
        directories = [path.name for path in (ROOT / "src").iterdir() if path.is_dir()]
        self.assertCountEqual(directories, LAYERS)

    def test_each_layer_includes_only_lower_layers(self):
        for index, layer in enumerate(LAYERS):
            with self.subTest(layer):
                self.assert_includes_only(layer, LAYERS[: index + 1])

    def test_cli_includes_no_internal_library_header(self):
        self.assert_includes_only("cli", ["cli"])

    def test_no_test_module_imports_another(self):
        importers = [
            path.name
            for path in (ROOT / "tests").rglob("*.py")
            if re.search(r"(?m)^\s*(from|import) test_", path.read_text())
        ]
        self.assertEqual(importers, [])
