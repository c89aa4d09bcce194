"""The man pages and the completions agree with the program."""

import os
import pty
import re
import select

from support import BUILD, ENVIRONMENT, Process, TraceTestCase, run_program

SHARE = (BUILD / "packaging/manual/share").resolve()
COMMANDS = [
    "convert",
    *re.findall(r"(?m)^  (\w+) ", run_program("--help").stdout.split("Other comm")[1]),
]


def parse_options(text):
    return set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", text))


def get_help_options(command):
    return parse_options(run_program(command, "--help").stdout)


def get_man_page_path(command):
    return SHARE / "man/man1" / ("ctfkit.1" if command == "convert" else f"ctfkit-{command}.1")


def render_man_page(command):
    text = run_program(
        "-T", "ascii", "-O", "width=1000", get_man_page_path(command), program="mandoc"
    ).stdout
    return re.sub(".\b", "", text)


class ManPages(TraceTestCase):
    def test_man_pages_pass_lint_and_match_help_options(self):
        self.assertIn("generate", COMMANDS)
        for command in COMMANDS:
            with self.subTest(command):
                lint = run_program(
                    "-T", "lint", "-W", "warning", get_man_page_path(command), program="mandoc"
                )
                self.assertEqual((lint.returncode, lint.stdout), (0, ""))
                self.assertEqual(parse_options(render_man_page(command)), get_help_options(command))

    def test_man_page_examples_run(self):
        for command in COMMANDS:
            examples = re.findall(
                r"(?m)^ +(ctfkit .*)", render_man_page(command).split("EXAMPLES")[1]
            )
            self.assertTrue(examples, command)
            result = self.run_documented_script("\n".join(examples))
            self.assertEqual(result.returncode, 0, result.stderr)


class Shell:
    """Tests completion in a real shell on a terminal. `setup` binds Ctrl-T to print and clear the
    line."""

    def setUp(self):
        super().setUp()
        (self.directory / "some-trace").mkdir()
        (self.directory / "some-file").touch()
        self.terminal, other_end = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
        environment = {**ENVIRONMENT, "TERM": "dumb", "HOME": str(self.directory)}
        shell = Process(
            self.command, cwd=self.directory, env=environment, start_new_session=True, **streams
        )
        os.close(other_end)
        self.enterContext(shell)
        self.addCleanup(shell.kill)
        self.send_keys(f"{self.setup}; printf '<<%s>>' ready\n", "ready")

    def send_keys(self, keys, pattern="ctfkit.*?"):
        os.write(self.terminal, keys.encode())
        output = ""
        while not (match := re.search(f"<<({pattern})>>", output)):
            self.assertTrue(select.select([self.terminal], [], [], 30)[0], output)
            output += os.read(self.terminal, 4096).decode()
        return match[1]

    def complete_line(self, line):
        return self.send_keys(f"ctfkit {line}\t\x14").removeprefix("ctfkit ").rstrip(" /=")

    def test_completes_commands_values_and_paths(self):
        for typed, complete in {
            "insp": "inspect",
            "some-t": "some-trace",
            "--no-d": "--no-delta",
            "x -o sq": "x -o sqlite",
            "x --color=ne": "x --color=never",
            "convert x --compress zs": "convert x --compress zstd",
            "import --ctf-version 1": "import --ctf-version 1.8",
            "check --metadata some-f": "check --metadata some-file",
            "generate -c some": "generate -c some-trace",
            "check --no-d": "check --no-d",
            "x --limit some-f": "x --limit some-f",
        }.items():
            self.assertEqual(self.complete_line(typed), complete)

    def test_completes_every_option(self):
        for command in COMMANDS:
            options = get_help_options(command)
            for option in options:
                if sum(other.startswith(option[:-1]) for other in options) == 1:
                    line = f"{command} {option}"
                    self.assertEqual(self.complete_line(line[:-1]), line)


class Bash(Shell, TraceTestCase):
    command = ("bash", "--norc", "-i")
    setup = f""". '{SHARE}/bash-completion/completions/ctfkit'
        bind -x '"\\C-t": printf "<<%s>>" "$READLINE_LINE"; READLINE_LINE='"""


class Zsh(Shell, TraceTestCase):
    command = ("zsh", "-f", "-i")
    setup = f"""fpath+='{SHARE}/zsh/site-functions'; autoload compinit; compinit -u -D
        show() {{ printf '<<%s>>' "$BUFFER"; BUFFER= }}; zle -N show; bindkey '^T' show"""
