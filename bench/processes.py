"""Subprocesses with timeouts, and waiting for conditions. The tests use this too."""

import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

# Babeltrace needs minutes for the largest workloads.
TIMEOUT_SECONDS = 3600
WAIT_TIMEOUT_SECONDS = 30


def wait_until(condition: Callable[[], object]) -> None:
    """Polls `condition`. Raises TimeoutError if it is still false after WAIT_TIMEOUT_SECONDS."""
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} is still false after {WAIT_TIMEOUT_SECONDS} s")
        time.sleep(0.01)


class Process(subprocess.Popen[bytes]):
    """A subprocess that is killed after `timeout` seconds. Use it as a context manager.

    Unlike the timeout of Popen.wait, the timer also ends a blocked read from the process's pipes,
    and it does not poll, which would distort a measured time.
    """

    def __init__(
        self, command: Sequence[str | Path], timeout: float = TIMEOUT_SECONDS, **options: Any
    ) -> None:
        super().__init__(command, **options)
        self.watchdog = threading.Timer(timeout, self.kill)
        self.watchdog.daemon = True
        self.watchdog.start()

    def __exit__(self, *exception: Any) -> None:
        try:
            super().__exit__(*exception)
        finally:
            self.watchdog.cancel()

    def read_status_field(self, name: str) -> str:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return status.partition(f"\n{name}:")[2].split()[0]

    def is_waiting_for_input(self) -> bool:
        """Whether ctfkit has installed its signal handlers for live input, and is blocked."""
        caught_signals = int(self.read_status_field("SigCgt"), 16)
        has_handler = bool(caught_signals >> (signal.SIGTERM - 1) & 1)
        return has_handler and self.read_status_field("State") == "S"

    def count_context_switches(self) -> int:
        """Returns how often the main thread has blocked."""
        return int(self.read_status_field("voluntary_ctxt_switches"))
