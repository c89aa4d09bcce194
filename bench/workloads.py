"""Generates the traces that the benchmarks read."""

import shutil
import subprocess
import uuid
from collections.abc import Callable
from pathlib import Path
from string import Template

from lttng import Lttng
from processes import TIMEOUT_SECONDS

METADATA = Path(__file__).parent / "metadata"


class WorkloadCache:
    """Generates each workload once, and caches it in `directory` for later runs."""

    def __init__(self, build_directory: Path, directory: Path) -> None:
        self.build_directory = build_directory
        self.directory = directory

    def get_or_create(self, name: str, write_trace: Callable[[Path], None]) -> Path:
        path = self.directory / name
        if not path.exists():
            partial = self.directory / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            write_trace(partial)
            partial.rename(path)
        return path

    def synthesize_stream(self, file: Path, *arguments: object) -> None:
        with file.open("wb") as stream:
            command = list(map(str, [self.build_directory / "bench/synthesize", *arguments]))
            subprocess.run(command, stdout=stream, check=True, timeout=TIMEOUT_SECONDS)

    def write_kernel_trace(
        self,
        path: Path,
        event_count: int,
        stream_count: int,
        packet_size: int,
        number: int = 1,
        start: int = 0,
    ) -> None:
        path.mkdir(exist_ok=True)
        trace_uuid = uuid.UUID(bytes=number.to_bytes(16, "little"))
        template = Template((METADATA / "kernel.tsdl").read_text())
        (path / "metadata").write_text(
            template.substitute(uuid=trace_uuid, hostname=f"node{number}")
        )
        for cpu in range(stream_count):
            file = path / f"channel0_{cpu}"
            self.synthesize_stream(
                file, "kernel", event_count // stream_count, number, cpu, packet_size, start
            )

    def get_kernel_trace(
        self, event_count: int, stream_count: int = 8, packet_size: int = 256 << 10
    ) -> Path:
        return self.get_or_create(
            f"kernel-{event_count}-{stream_count}-{packet_size}",
            lambda path: self.write_kernel_trace(path, event_count, stream_count, packet_size),
        )

    def get_many_traces(self, event_count: int) -> Path:
        """250 traces of 4 streams. They start one after another, and about 50 run at any time."""

        def write_trace(path: Path) -> None:
            lifetime = event_count // 1000 * 10_000
            for number in range(1, 251):
                start = number * lifetime // 50
                self.write_kernel_trace(
                    path / f"node{number}", event_count // 250, 4, 16 << 10, number, start
                )

        return self.get_or_create(f"many-{event_count}", write_trace)

    def get_firmware_trace(self, event_count: int) -> Path:
        def write_trace(path: Path) -> None:
            shutil.copy(METADATA / "firmware.tsdl", path / "metadata")
            self.synthesize_stream(path / "stream", "firmware", event_count)

        return self.get_or_create(f"firmware-{event_count}", write_trace)

    def get_lttng_trace(self, event_count: int) -> Path:
        return self.get_or_create(
            f"lttng-{event_count}", lambda path: self.record_lttng_trace(path, event_count)
        )

    def record_lttng_trace(self, path: Path, event_count: int) -> None:
        with Lttng() as lttng:
            lttng(f"create ctfkit-bench --output={lttng.home}/trace")
            lttng.enable_events("shop:*")
            lttng("start")
            lttng.run_program(self.build_directory / "bench/shop", event_count)
            lttng("destroy")
            (metadata,) = (lttng.home / "trace").rglob("metadata")
            shutil.copytree(metadata.parent, path, dirs_exist_ok=True)

    def get_ctf2_copy(self, trace: Path) -> Path:
        def write_trace(path: Path) -> None:
            flags = ["-o", "ctf", "--ctf-version", "2"]
            subprocess.check_output(
                [self.build_directory / "ctfkit", trace, *flags, "-w", path],
                timeout=TIMEOUT_SECONDS,
            )

        return self.get_or_create(f"{trace.name}-ctf2", write_trace)
