"""Opening a trace, and the passes over it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Literal, get_args

from ctfkit import _native, _spans, _times
from ctfkit._arguments import (
    Names,
    Paths,
    Progress,
    encode_names,
    encode_nonempty_names,
    make_absolute_paths,
    require_at_least,
)
from ctfkit._diagnostics import DiagnosticLog, Notice, NoticeKind, OnDamage
from ctfkit._native import Event
from ctfkit._schema import EventClass, make_event_class
from ctfkit._tables import Table, TableStream, concatenate_tables
from ctfkit._times import Time

# In the order of ctk_clock_step.
ClockStep = Literal["auto", "forward", "backward"]


def open(
    path: Paths,
    *,
    begin: Time | None = None,
    end: Time | None = None,
    events: Names = None,
    exclude: Names = None,
    streams: Names = None,
    where: str | None = None,
    segment: int | None = None,
    derived: Names = None,
    on_damage: OnDamage = "warn",
    jobs: int = 0,
    clock_offset: int = 0,
    clock_bits: int = 0,
    clock_period: int = 0,
    clock_step: ClockStep = "auto",
    force_correlate: bool = False,
    stream_intersection: bool = False,
    ignore_uuid: bool = False,
    keep_fill: bool = False,
    key_file: str | os.PathLike[str] | None = None,
    variable_integers_as_text: bool = False,
) -> Trace:
    """Opens traces as one sequence of events in time order.

    Args:
        path: A trace directory, a tree of them or a metadata file; or a list of these.
        begin, end: The inclusive bounds of the time range. Each is nanoseconds from the clock's
            origin; a datetime, in UTC unless it has a zone; or a timedelta from the start of the
            trace, or from its end if it is negative.
        events, exclude: Globs for the names of the events to keep, and to exclude.
        streams: Globs for the names of the stream files to read.
        where: An expression that events must satisfy, as for `ctfkit --where`.
        segment: The index of the segment to keep. A restart or a clock step starts a new segment.
        derived: Derived fields, such as "@tid", to add to each table as its last columns.
        on_damage: Whether corrupt data causes a `DamageWarning`, a `DamageError`, or neither.
        jobs: The thread count of each pass; 0 means one per processor.
        clock_offset: Nanoseconds to add to every time.
        clock_bits: The width of the timestamp counter, if it is narrower than its field.
        clock_period: The nanoseconds after which the timestamps of a scaled counter wrap to 0.
        clock_step: The interpretation of an ambiguous timestamp wrap, as for `ctfkit --clock-step`.
        force_correlate: Treats the origin of every clock as the Unix epoch.
        stream_intersection: Keeps only the time in which all streams of a trace are active.
        ignore_uuid: Reads files whose packets have a different UUID from the metadata.
        keep_fill: Decodes trailing 0x00 or 0xFF bytes as events, not as padding.
        key_file: The path of the key of an encrypted trace.
        variable_integers_as_text: Stores variable-length integers in tables as decimal strings,
            so that they can exceed 64 bits.

    Returns:
        A `Trace`, which is a context manager.

    Raises:
        OSError: A path can't be read.
        Error: There is no trace, its metadata is malformed or unsupported, the key is missing or
            wrong, or `begin` or `end` is set and a selected stream has no clock.
        ValueError: An option is out of range, the input is live, or the selection names an event,
            stream, field or segment that the trace lacks.
        TypeError: `begin` or `end` has an unsupported type.
    """
    paths = make_absolute_paths(path)
    clock_steps = get_args(ClockStep)
    if clock_step not in clock_steps:
        raise ValueError(f"clock_step must be one of {clock_steps}, not {clock_step!r}")
    clock = (
        clock_offset,
        require_at_least(0, clock_bits, "clock_bits"),
        require_at_least(0, clock_period, "clock_period"),
        clock_steps.index(clock_step),
    )
    flags = force_correlate, stream_intersection, ignore_uuid, keep_fill
    job_count = require_at_least(0, jobs, "jobs")
    segment_index = -1 if segment is None else require_at_least(0, segment, "segment")
    name_lists = (
        encode_nonempty_names(events, "events"),
        encode_names(exclude),
        encode_nonempty_names(streams, "streams"),
    )
    derived_names = b",".join(encode_names(derived) or ()).decode() or None
    (key,) = make_absolute_paths(key_file) if key_file else (b"",)

    def create_reader() -> _native.Reader:
        reader = _native.Reader(paths, job_count, *clock, *flags, key)
        reader.select(*name_lists, where, segment_index, derived_names)
        return reader

    return Trace(create_reader, begin, end, DiagnosticLog(on_damage), variable_integers_as_text)


class Trace:
    """The selected events of one or more traces, as returned by `ctfkit.open`.

    Each iteration, and each method that returns tables, is a pass from the start. Passes may
    overlap, in one thread or in several.

    A pass can raise:
        ValueError: The trace is closed.
        Error: The clocks of the streams cannot be correlated, or a value does not fit its column.
        DamageError: Data is corrupt, and `on_damage` is "raise".
        OSError: File descriptors are exhausted.
    """

    def __init__(
        self,
        create_reader: Callable[[], _native.Reader],
        begin: Time | None,
        end: Time | None,
        diagnostic_log: DiagnosticLog,
        variable_integers_as_text: bool,
    ) -> None:
        reader = create_reader()
        first = (
            _times.MIN_TIME if begin is None else _times.resolve_time(begin, reader.get_time_range)
        )
        last = _times.MAX_TIME if end is None else _times.resolve_time(end, reader.get_time_range)
        if first > last:
            raise ValueError(f"the range ends ({last}) before it begins ({first})")
        reader.seek(first, last)
        self._range = first, last
        self._create_reader = create_reader
        self._diagnostic_log = diagnostic_log
        self._variable_integers_as_text = variable_integers_as_text
        self._readers = {reader}
        # Keyed by process ID, because the threads of a reader do not survive a fork.
        self._idle_readers = {os.getpid(): reader}
        self._is_closed = False

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the files. Active passes raise ValueError; events and tables stay valid."""
        self._is_closed = True
        for reader in list(self._readers):
            reader.close()

    @contextmanager
    def _borrow_reader(self, may_reuse: bool = True) -> Iterator[_native.Reader]:
        """Yields a reader for exclusive use, positioned at the start of the range.

        Afterwards the reader is cached for the next pass if `may_reuse` is set, the block did not
        raise, and the cache is empty. Otherwise it is closed.
        """
        if self._is_closed:
            raise ValueError("the trace is closed")
        reader = self._idle_readers.pop(os.getpid(), None) or self._create_reader()
        self._readers.add(reader)
        is_cached = False
        try:
            if self._is_closed:
                reader.close()
            reader.seek(*self._range)
            yield reader
            is_cached = may_reuse and self._idle_readers.setdefault(os.getpid(), reader) is reader
        finally:
            if not is_cached:
                self._readers.discard(reader)
                reader.close()

    def _read_event_lists(self) -> Iterator[list[Event]]:
        with self._borrow_reader() as reader:
            while (events := reader.read_events()) is not None:
                self._diagnostic_log.report(reader.drain_diagnostics())
                yield events
            self._diagnostic_log.is_complete = True

    def __iter__(self) -> Iterator[Event]:
        return chain.from_iterable(self._read_event_lists())

    def batches(
        self,
        name: str | None = None,
        *,
        columns: Names = None,
        rows: int = 65536,
        progress: Progress | None = None,
    ) -> Iterator[Table]:
        """Reads tables one record batch at a time, in one pass and bounded memory.

        Args:
            name: The table to read; None reads all.
            columns: The columns to read; None reads all. A table with none of them is omitted.
            rows: The maximum row count of a batch.
            progress: Called periodically with the bytes read so far and the total bytes.

        Yields:
            A `Table` for each record batch.

        Raises:
            ValueError: `name` or a column is unknown, `columns` is empty, or `rows` is below 1.
        """
        column_names = encode_nonempty_names(columns, "columns")
        with self._borrow_reader() as reader:
            names = reader.start_tables(
                name,
                column_names,
                require_at_least(1, rows, "rows"),
                False,
                self._variable_integers_as_text,
            )
            schema = functools.cache(reader.get_table_schema)
            while True:
                batch = reader.read_record_batch()
                self._diagnostic_log.report(reader.drain_diagnostics())
                if batch is None:
                    break
                if progress:
                    progress(*reader.get_progress())
                index, count, capsule = batch
                if count:
                    yield Table(names[index], schema(index), [capsule], count)
            self._diagnostic_log.is_complete = True

    def tables(
        self, *, columns: Names = None, progress: Progress | None = None
    ) -> dict[str, Table]:
        """Returns a table for each class that has events, by name, all filled in one pass.

        `columns`, `progress` and the exceptions are as for `batches`.
        """
        parts: dict[str, list[Table]] = {}
        for part in self.batches(columns=columns, progress=progress):
            parts.setdefault(part.name, []).append(part)
        return {name: concatenate_tables(parts[name]) for name in sorted(parts)}

    def table(self, name: str, *, columns: Names = None, progress: Progress | None = None) -> Table:
        """Returns the table `name`, which is empty if its class has no events.

        `columns`, `progress` and the exceptions are as for `batches`.
        """
        column_names = columns if columns is None or isinstance(columns, str) else list(columns)
        parts = list(self.batches(name, columns=column_names, progress=progress))
        return concatenate_tables(parts) if parts else self._create_empty_table(name, column_names)

    def stream(self, name: str, *, columns: Names = None, rows: int = 65536) -> TableStream:
        """Returns the table `name` as a stream, which reads the trace as it is consumed.

        `columns`, `rows` and the exceptions are as for `batches`.
        """
        empty = self._create_empty_table(name, columns)
        read = functools.partial(
            self.batches, name, columns=empty.column_names, rows=require_at_least(1, rows, "rows")
        )
        return TableStream(name, empty._schema, read)

    def spans(
        self,
        *,
        kinds: Names = None,
        names: Names = None,
        min_duration: int = 0,
        pairs: Iterable[_spans.PairRule] = (),
        matches: Iterable[_spans.MatchRule] = (),
        profiles: Paths | None = None,
    ) -> Table:
        """Returns the spans whose begin events are selected, in the order in which they end.

        Args:
            kinds: The kinds to keep, such as "syscall" or "user"; None keeps all.
            names: Globs for the names of the spans to keep; None keeps all.
            min_duration: The minimum duration, in nanoseconds.
            pairs: `(begin, end[, field])` tuples, as for `ctfkit --pair`.
            matches: `(begin, end, field[, end_field])` tuples, as for `ctfkit --match`.
            profiles: The paths of profiles, as for `ctfkit --profile`.

        Raises:
            ValueError: A kind, rule or profile is invalid, or `min_duration` is negative.
            Error: A stream has no clock.
        """
        with self._borrow_reader() as reader:
            result = reader.read_span_table(
                False,
                _spans.make_kind_mask(kinds),
                require_at_least(0, min_duration, "min_duration"),
                encode_nonempty_names(names, "names"),
                _spans.encode_profile_paths(profiles),
                tuple(map(_spans.normalize_pair_rule, pairs)),
                tuple(map(_spans.normalize_match_rule, matches)),
            )
            self._finish_pass(reader)
        return Table("spans", *result)

    def thread_states(self, *, min_duration: int = 0, profiles: Paths | None = None) -> Table:
        """Returns the states of all threads but the idle ones, clipped to the range and segment.

        `min_duration`, `profiles` and the exceptions are as for `spans`.
        """
        require_at_least(0, min_duration, "min_duration")
        profile_paths = _spans.encode_profile_paths(profiles)
        with self._borrow_reader() as reader:
            result = reader.read_span_table(True, 0, min_duration, None, profile_paths, (), ())
            self._finish_pass(reader)
        return Table("thread_states", *result)

    def _finish_pass(self, reader: _native.Reader) -> None:
        self._diagnostic_log.report(reader.drain_diagnostics())
        self._diagnostic_log.is_complete = True

    def _create_empty_table(self, name: str, columns: Names) -> Table:
        column_names = encode_nonempty_names(columns, "columns")
        with self._borrow_reader() as reader:
            reader.start_tables(name, column_names, 0, False, self._variable_integers_as_text)
            return Table(name, reader.get_table_schema(0), [], 0)

    def split(self, size: int) -> list[tuple[int, int]]:
        """Partitions the selected time range, using only packet headers.

        Args:
            size: The approximate number of trace bytes in each partition.

        Returns:
            Inclusive `(begin, end)` pairs for `ctfkit.open`, which cover the range exactly once.

        Raises:
            ValueError: `size` is below 1.
        """
        with self._borrow_reader() as reader:
            boundaries = reader.split(require_at_least(1, size, "the size of a part"))
        first, last = self._range
        return list(
            zip(
                [first, *boundaries],
                [*(boundary - 1 for boundary in boundaries), last],
                strict=True,
            )
        )

    @functools.cached_property
    def time_range(self) -> tuple[int | None, int | None]:
        """The times of the earliest and the latest event, in nanoseconds; None without a clock.

        Of the selection, only `segment` applies.
        """
        with self._borrow_reader() as reader:
            return reader.get_time_range()

    @functools.cached_property
    def table_names(self) -> list[str]:
        """The table names of the selected classes, including those without events."""
        with self._borrow_reader() as reader:
            return reader.start_tables(None, None, 0)

    def _get_file_stems(self) -> dict[str, str]:
        """Returns, by table name, the file name stem that the CSV export uses."""
        with self._borrow_reader() as reader:
            stems = reader.start_tables(None, None, 0, True)
        return dict(zip(self.table_names, stems, strict=True))

    @functools.cached_property
    def schema(self) -> list[EventClass]:
        """The selected event classes."""
        with self._borrow_reader() as reader:
            return list(map(make_event_class, reader.get_event_classes()))

    @functools.cached_property
    def environments(self) -> list[dict[str, int | str]]:
        """The environment of each trace directory."""
        with self._borrow_reader() as reader:
            return reader.get_environments()

    @property
    def environment(self) -> dict[str, int | str]:
        """The environment entries that have the same value in all traces."""
        first, *others = self.environments
        return {
            name: value
            for name, value in first.items()
            if all(other.get(name) == value for other in others)
        }

    def _get_diagnostics(self, *kinds: NoticeKind) -> list[Notice]:
        if not self._diagnostic_log.is_complete:
            # A reader reports the diagnostics of opening only once, and a later pass must still
            # warn of them, so this reader is not reused.
            with self._borrow_reader(may_reuse=False) as reader:
                while reader.skip_events():
                    pass
                self._diagnostic_log.record(reader.drain_diagnostics())
            self._diagnostic_log.is_complete = True
        return self._diagnostic_log.get_by_kind(*kinds)

    @property
    def losses(self) -> list[Notice]:
        """The events and packets that the tracer discarded. Reads the trace if no pass has
        completed.
        """
        return self._get_diagnostics("discarded_events", "lost_packets")

    @property
    def damage(self) -> list[Notice]:
        """The corrupt data that was skipped. Reads the trace if no pass has completed."""
        return self._get_diagnostics("damage")

    @property
    def warnings(self) -> list[Notice]:
        """The other diagnostics. Reads the trace if no pass has completed."""
        return self._get_diagnostics("warning")
