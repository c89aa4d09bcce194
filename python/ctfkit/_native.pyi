from collections.abc import Iterator
from typing import Any, TypeAlias, final

VERSION: str

# Name, kind, bits, labels and children.
RawField: TypeAlias = tuple[str, int, int, list[str], list[RawField]]
# Name, id, log level, the index of its trace, and the members of four scopes.
RawEventClass: TypeAlias = tuple[str, int, int, int, list[list[RawField]]]
# Kind, path, offset, message, count, begin and end.
RawDiagnostic: TypeAlias = tuple[int, str, int | None, str, int, int | None, int | None]
Names: TypeAlias = tuple[bytes, ...] | None

@final
class Event:
    @property
    def name(self) -> str: ...
    @property
    def timestamp(self) -> int | None: ...
    @property
    def cycles(self) -> int | None: ...
    @property
    def trace(self) -> str: ...
    @property
    def stream(self) -> str: ...
    @property
    def packet(self) -> dict[str, Any]: ...
    @property
    def context(self) -> dict[str, Any]: ...
    @property
    def specific_context(self) -> dict[str, Any]: ...
    @property
    def fields(self) -> dict[str, Any]: ...
    def get(self, name: str, default: Any = None, /) -> Any: ...
    def keys(self) -> list[str]: ...
    def __getitem__(self, name: str, /) -> Any: ...
    def __contains__(self, name: str, /) -> bool: ...
    def __iter__(self) -> Iterator[str]: ...

@final
class Reader:
    def __new__(
        cls,
        paths: tuple[bytes, ...],
        jobs: int,
        clock_offset: int,
        clock_bits: int,
        clock_period: int,
        clock_step: int,
        force_correlate: bool,
        stream_intersection: bool,
        ignore_uuid: bool,
        keep_fill: bool,
        key_file: bytes,
        /,
    ) -> Reader: ...
    def close(self) -> None: ...
    def select(
        self,
        events: Names,
        excluded: Names,
        streams: Names,
        where: str | None,
        segment: int,
        derived: str | None,
        /,
    ) -> None:
        """Ends the pass and replaces the selection. A negative `segment` selects all segments."""
    def seek(self, begin: int, end: int, /) -> None:
        """Ends the pass, and rewinds to the inclusive range from `begin` to `end`."""
    def get_time_range(self) -> tuple[int | None, int | None]: ...
    def split(self, part_size: int, /) -> list[int]: ...
    def open_output(self, directory: bytes, /) -> tuple[object, str]: ...
    def get_environments(self) -> list[dict[str, int | str]]: ...
    def get_event_classes(self) -> list[RawEventClass]: ...
    def read_events(self) -> list[Event] | None: ...
    def skip_events(self) -> bool:
        """Discards some events, collecting their diagnostics. Returns False at the end."""
    def start_tables(
        self,
        table: str | None,
        columns: Names,
        row_count: int,
        names_files: bool = False,
        variable_integers_as_text: bool = False,
        /,
    ) -> list[str]: ...
    def get_table_schema(self, table: int, /) -> object: ...
    def read_record_batch(self) -> tuple[int, int, object] | None:
        """Returns a table index, a row count and a batch capsule, or None at the end.

        A row count of 0 is a pause, which lets Python handle signals.
        """
    def read_span_table(
        self,
        exports_thread_states: bool,
        kind_mask: int,
        min_duration: int,
        name_globs: Names,
        profile_paths: Names,
        pair_rules: tuple[tuple[str, str, str | None], ...],
        match_rules: tuple[tuple[str, str, str, str | None], ...],
        /,
    ) -> tuple[object, list[object], int]:
        """Runs a whole pass. Returns a schema capsule, the batch capsules and the row count."""
    def drain_diagnostics(self) -> list[RawDiagnostic]: ...
    def get_progress(self) -> tuple[int, int]: ...

@final
class Writer:
    def __new__(
        cls, path: bytes, schema: bytes | tuple[Any, ...], version: int, packet_size: int, /
    ) -> Writer: ...
    def append(
        self,
        stream: str,
        name: str,
        cycles: int,
        packet: dict[str, Any] | None,
        context: dict[str, Any] | None,
        specific_context: dict[str, Any] | None,
        fields: dict[str, Any] | None,
        /,
    ) -> None: ...
    def discard(self, stream: str, count: int, /) -> None: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...

def import_lines(
    chunks: Iterator[bytes],
    name: bytes,
    schema: bytes | tuple[Any, ...],
    path: bytes,
    version: int,
    /,
) -> str: ...
def close_output(output: object, should_publish: bool, /) -> None: ...
def export_schema(schema: object, /) -> object: ...
def export_stream(schema: object, batches: tuple[object, ...] | Iterator[object], /) -> object: ...
def get_column_names(schema: object, /) -> list[str]: ...
def wait_for_foreign_threads() -> None:
    """Blocks other libraries' threads from entering Python, and waits for those inside."""
