"""Builds the wheel and installs it in an empty virtual environment."""

import os
import sys
import venv

from support import ROOT, TraceTestCase, run_program

SCRIPT = """
import ctfkit, importlib.metadata, importlib.resources
assert importlib.metadata.version("ctfkit") == ctfkit.__version__
assert (importlib.resources.files("ctfkit") / "py.typed").is_file()
assert (importlib.resources.files("ctfkit") / "_native.pyi").is_file()
with ctfkit.Writer("trace", {"e": {"n": int}}) as writer:
    writer.write("e", 1, {"n": 7})
with ctfkit.open("trace") as trace:
    print([event["n"] for event in trace], len(trace.table("e")))
"""


class Wheel(TraceTestCase):
    def run_python(self, program, *arguments, status=0):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        result = run_program(
            *arguments, program=program, env=environment, cwd=self.directory, timeout=600
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def test_wheel_works_outside_checkout(self):
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
        self.run_python(*pip, "wheel", "--no-index", "--no-build-isolation", ROOT)
        (wheel,) = self.directory.glob("ctfkit-*-cp310-abi3-*.whl")
        venv.create(self.directory / "clean", symlinks=True)
        clean = self.directory / "clean/bin/python"
        self.run_python(*pip, "--python", clean, "install", "--no-index", wheel)
        self.assertEqual(self.run_python(clean, "-c", SCRIPT).stdout, "[7] 1\n")
        failure = self.run_python(clean, "-m", "ctfkit", "parquet", "trace", "out", status=1)
        self.assertIn("needs pyarrow", failure.stderr)
