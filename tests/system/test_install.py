"""After each installation method, ctfkit runs and programs build against it."""

import os
import re
import tempfile
import unittest
from pathlib import Path

from support import BUILD, ENVIRONMENT, ROOT, SANITIZED, run_program

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def get_output(program, *arguments, **variables):
    result = run_program(*arguments, program=program, env={**ENVIRONMENT, **variables}, timeout=600)
    if result.returncode:
        raise AssertionError(f"{program} {arguments}: {result.stdout}{result.stderr}")
    return result.stdout


class Installation:
    """Tests for every installation method. `install_project` returns the prefix."""

    @classmethod
    def setUpClass(cls):
        if SANITIZED:
            raise unittest.SkipTest("a sanitizer's build isn't for installing")
        cls.directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        # The installation must be relocatable.
        cls.prefix = cls.install_project().rename(cls.directory / "moved")
        (cls.library,) = cls.prefix.rglob("libctfkit.so")
        cls.examples = cls.prefix / "share/doc/ctfkit/examples"

    def run_pkg_config(self, *arguments):
        directory = self.library.parent / "pkgconfig"
        return get_output("pkg-config", *arguments, "ctfkit", PKG_CONFIG_PATH=directory).split()

    def assert_example_output(self, program, **variables):
        total = get_output(program, self.examples / "trace", "response", "bytes", **variables)
        self.assertEqual(total, "5950\n")

    def test_installed_program_prints_trace(self):
        text = get_output(self.prefix / "bin/ctfkit", self.examples / "trace")
        self.assertEqual(len(text.splitlines()), 6)
        self.assertIn("shop response: { cpu_id = 0 }, { bytes = 5120, load = 0.25 }", text)

    def test_installed_manual_has_no_dead_links(self):
        links = [
            page.parent / target
            for page in self.examples.parent.rglob("*.md")
            for target in re.findall(r"]\((?!https?:)([^)#]+)", page.read_text())
        ]
        self.assertIn("writer.h", [link.name for link in links])
        self.assertEqual([link for link in links if not link.exists()], [])

    def test_example_builds_with_pkg_config(self):
        program = self.directory / "sum"
        command = ["cc", self.examples / "sum.c", "-o", program]
        get_output(*command, *self.run_pkg_config("--cflags", "--libs"))
        self.assert_example_output(program, LD_LIBRARY_PATH=self.library.parent)

        # Linking the whole archive requires the libraries of every feature to be listed.
        whole_archive = ["-Wl,--whole-archive", "-l:libctfkit.a", "-Wl,--no-whole-archive"]
        flags = self.run_pkg_config("--cflags", "--libs", "--static")
        flags.remove("-lctfkit")
        get_output(*command, *whole_archive, *flags)
        self.assert_example_output(program)

    def test_example_builds_with_find_package(self):
        build = self.directory / "example"
        get_output("cmake", "-S", self.examples, "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        get_output("cmake", "--build", build)
        self.assert_example_output(build / "sum")
        self.assert_example_output(build / "sum_static")


class BuildTreeInstallation(Installation, unittest.TestCase):
    @classmethod
    def install_project(cls):
        get_output("cmake", "--install", BUILD, "--prefix", cls.directory / "prefix")
        return cls.directory / "prefix"

    def list_headers(self):
        headers = sorted((self.prefix / "include/ctfkit").iterdir())
        self.assertIn("ctfkit.h", [header.name for header in headers])
        return headers

    def test_each_header_compiles_standalone(self):
        flags = [*WARNINGS, "-fsyntax-only", *self.run_pkg_config("--cflags")]
        get_output("cc", "-std=c11", *flags, "-x", "c", *self.list_headers())
        get_output("c++", "-std=c++11", *flags, "-x", "c++", *self.list_headers())

    def test_exported_symbols_match_headers(self):
        text = "".join(header.read_text() for header in self.list_headers())
        declared = re.findall(r"(?m)^CTK_API[^;(]*?(\w+)\(", text)
        symbols = get_output("nm", "--dynamic", "--defined-only", self.library)
        exported = re.findall(r"(?m) [^A] (\S+)$", symbols)
        self.assertCountEqual(
            [re.sub(r"@@CTFKIT_[\d.]+$", "@version", name) for name in exported],
            [f"{name}@version" for name in declared],
            "see packaging/libctfkit.map",
        )

    def test_versions_of_program_pkg_config_and_pyproject_match(self):
        (version,) = self.run_pkg_config("--modversion")
        self.assertEqual(get_output(self.prefix / "bin/ctfkit", "-V"), f"ctfkit {version}\n")
        self.assertIn(f'\nversion = "{version}"\n', (ROOT / "pyproject.toml").read_text())

    def test_installs_platforms_man_pages_and_completions(self):
        (platforms,) = self.run_pkg_config("--variable=platformsdir")
        self.assertCountEqual(os.listdir(platforms), os.listdir(ROOT / "platforms"))
        for path in ("man/man1/ctfkit.1", "bash-completion/*/ctfkit", "zsh/site-functions/_ctfkit"):
            self.assertTrue(list((self.prefix / "share").glob(path)), path)


class DebianPackageInstallation(Installation, unittest.TestCase):
    @classmethod
    def install_project(cls):
        get_output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.directory)
        (cls.package,) = cls.directory.glob("*.deb")
        get_output("dpkg-deb", "--extract", cls.package, cls.directory / "root")
        return cls.directory / "root/usr"

    def test_package_declares_dependencies_and_uses_debian_layout(self):
        self.assertIn("libyajl2", get_output("dpkg-deb", "--field", self.package, "Depends"))
        for path in ("man/man1/ctfkit.1.gz", "zsh/vendor-completions/_ctfkit"):
            self.assertTrue((self.prefix / "share" / path).exists(), path)


@unittest.skipUnless((ROOT / ".git").exists(), "this is not a git checkout")
class GitCloneInstallation(Installation, unittest.TestCase):
    """Builds the last commit with a static program, and without optimization to save time."""

    @classmethod
    def install_project(cls):
        source, build, prefix = (cls.directory / name for name in ("source", "build", "prefix"))
        get_output("git", "clone", "--depth=1", ROOT.as_uri(), source)
        settings = ["-DCMAKE_BUILD_TYPE=None", "-DCTFKIT_STATIC=ON", "-DCTFKIT_WERROR=ON"]
        get_output("cmake", "-S", source, "-B", build, f"--install-prefix={prefix}", *settings)
        get_output("cmake", "--build", build, "--target", "install", "--parallel", os.cpu_count())
        get_output("rm", "-rf", source, build)
        return prefix

    def test_static_program_has_no_dynamic_section(self):
        self.assertIn("no dynamic section", get_output("readelf", "-d", self.prefix / "bin/ctfkit"))
