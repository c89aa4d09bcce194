"""Runs LTTng's daemons in a temporary home directory, on loopback only. The tests use this too."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from processes import TIMEOUT_SECONDS, Process, wait_until

NOBODY = 65534


def find_free_port(kind: socket.SocketKind = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_bound(port: int, protocol: str = "tcp") -> bool:
    return f" 0100007F:{port:04X} " in Path("/proc/net", protocol).read_text()


class Lttng(ExitStack):
    """A private session daemon. Root's daemon would be system-wide, so root runs it as `nobody`."""

    def __enter__(self) -> Self:
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        variables = {"LTTNG_HOME": str(self.home), "LTTNG_UST_ALLOW_BLOCKING": "1"}
        self.options: dict[str, Any] = {"env": {**os.environ, **variables}, "cwd": self.home}
        if os.geteuid() == 0:
            os.chown(self.home, NOBODY, NOBODY)
            self.options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        self.start_daemon("lttng-sessiond", "--no-kernel", "--quiet")
        wait_until(lambda: not self("list", check=False))
        return self

    def __call__(self, line: str, check: bool = True) -> int:
        command = ["lttng", "--no-sessiond", "--quiet", *line.split()]
        return subprocess.run(
            command, check=check, timeout=TIMEOUT_SECONDS, **self.options
        ).returncode

    def start_daemon(self, *command: str) -> Process:
        daemon = self.enter_context(Process(command, **self.options))
        self.callback(daemon.terminate)
        return daemon

    def start_program(self, program: Path, *arguments: object) -> Process:
        """Starts a copy of `program` that the daemon's user can read, with a pipe as its input."""
        copy = self.home / program.name
        if not copy.exists():
            shutil.copy(program, copy)
        command = [str(copy), *map(str, arguments)]
        return Process(command, stdin=subprocess.PIPE, **self.options)

    def run_program(self, program: Path, *arguments: object) -> None:
        with self.start_program(program, *arguments) as process:
            process.communicate()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, program)

    def create_live_session(self, name: str, timer: int) -> str:
        """Starts a relay that stores below `home / "trace"`. Returns the session's URL."""
        control, data, live = (find_free_port() for _ in range(3))
        ports = {"control": control, "data": data, "live": live}
        addresses = [f"--{kind}-port=tcp://127.0.0.1:{port}" for kind, port in ports.items()]
        self.relay = self.start_daemon("lttng-relayd", *addresses, f"--output={self.home}/trace")
        wait_until(lambda: all(map(is_bound, ports.values())))
        self(f"create {name} --live={timer} --set-url=net://127.0.0.1:{control}:{data}")
        return f"net://127.0.0.1:{live}/host/{socket.gethostname()}/{name}"

    def enable_events(self, events: str, channel_flags: str = "") -> None:
        self(f"enable-channel -u --blocking-timeout=inf {channel_flags} channel")
        self("add-context -u -t vpid -t vtid -t procname")
        self(f"enable-event -u -c channel {events}")
