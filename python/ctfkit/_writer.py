"""Writing traces, event by event or from JSON Lines."""

from __future__ import annotations

import copy
import json
import operator
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, SupportsIndex

from ctfkit import _native
from ctfkit._arguments import PathName, make_absolute_paths, require_at_least
from ctfkit._spec import Members, Schema, serialize_schema

Version = Literal["1.8", "2", 2] | None
SchemaSource = Schema | Mapping[str, Members] | PathName
Values = dict[str, Any] | None


def serialize_schema_source(schema: SchemaSource) -> bytes | tuple[Any, ...]:
    if isinstance(schema, Mapping):
        schema = Schema(schema)
    return serialize_schema(schema) if isinstance(schema, Schema) else os.fsencode(schema)


def parse_version(version: Version) -> int:
    numbers = {"None": 0, "1.8": 1, "2": 2}
    if str(version) not in numbers:
        raise ValueError(f'the version is "1.8" or "2", not {version!r}')
    return numbers[str(version)]


class Writer:
    """Writes a trace directory. It is thread-safe, and a context manager.

    Args:
        path: The directory, which is created if it is missing.
        schema: A `Schema`, only its `events`, or the path of a metadata file.
        version: The CTF version; by default that of the metadata file, or else 2.
        packet_size: The target packet size in bytes; 0 means 256 KiB.

    Raises:
        OSError: The metadata file cannot be read, or `path` cannot be written.
        Error: `schema` is invalid, or `version` cannot describe it.
        TypeError: A field of `schema` has an unsupported type.
        ValueError: `path` already contains a trace, or an argument is out of range.
    """

    def __init__(
        self, path: PathName, schema: SchemaSource, *, version: Version = None, packet_size: int = 0
    ) -> None:
        self._writer = _native.Writer(
            make_absolute_paths(path)[0],
            serialize_schema_source(schema),
            parse_version(version),
            require_at_least(0, packet_size, "packet_size"),
        )
        self._packets: dict[str, Values] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(
        self,
        name: str,
        time: SupportsIndex,
        fields: Values = None,
        *,
        context: Values = None,
        specific_context: Values = None,
        packet: Values = None,
        stream: str = "stream",
    ) -> None:
        """Appends an event. The writer remains usable after a ValueError or a TypeError.

        Args:
            name: The name of the event class.
            time: The raw clock value, which should not decrease within a stream. With the default
                clock it is nanoseconds from the Unix epoch, as from `time.time_ns`.
            fields, context, specific_context: Values by name, of the types that `Event` returns.
            packet: The packet context, which applies until the stream receives another.
            stream: The name of the data stream file, which is created on first use.

        Raises:
            TypeError: A value has the wrong type.
            ValueError: A name is unknown, a value is missing or out of range, or the writer is
                closed.
            OSError: A write failed.
        """
        with self._lock:
            if packet is not None:
                if packet == self._packets.get(stream):
                    packet = None
                else:
                    # A rejected event may still have changed the packet context.
                    self._packets[stream] = None
            cycles = operator.index(time)
            self._writer.append(stream, name, cycles, packet, context, specific_context, fields)
            if packet is not None:
                self._packets[stream] = copy.deepcopy(packet)

    def discard_events(self, count: int, *, stream: str = "stream") -> None:
        """Records that `count` events were lost after the last event of `stream`.

        Raises:
            ValueError: `count` is below 1, `stream` has no event yet, or its packet context cannot
                represent the loss.
            OSError: A write failed.
        """
        with self._lock:
            self._writer.discard(stream, require_at_least(1, count, "count"))

    def flush(self) -> None:
        """Writes all buffered events, so that they survive a crash. Raises OSError on failure."""
        with self._lock:
            self._writer.flush()

    def close(self) -> None:
        """Flushes, and raises OSError if any write has failed."""
        with self._lock:
            self._writer.close()


def encode_bytes_as_hex(value: object) -> str:
    if not isinstance(value, bytes | bytearray):
        raise TypeError(f"a record can't hold {value!r}")
    return value.hex()


def read_chunks(source: PathName | Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    if isinstance(source, str | bytes | os.PathLike):
        with open(source, "rb") as file:
            yield from iter(lambda: file.read(1 << 16), b"")
    else:
        encode = json.JSONEncoder(default=encode_bytes_as_hex, allow_nan=False).encode
        yield from (f"{encode(record)}\n".encode() for record in source)


def import_records(
    source: PathName | Iterable[Mapping[str, Any]],
    schema: SchemaSource,
    path: PathName,
    *,
    version: Version = None,
) -> Path:
    """Creates a trace from JSON Lines records, like `ctfkit import`.

    The trace appears only when it is complete. If `path` exists and is not an empty directory, the
    name gets a numeric suffix.

    Args:
        source: The path of a JSON Lines file, or its records as dicts.
        schema, version: As for `Writer`.
        path: The trace directory to create.

    Returns:
        The path of the created trace.

    Raises:
        ValueError: A record does not match `schema`. The message has its line number.
        OSError: `source` cannot be read, or the trace cannot be written.
        Error, TypeError: As for `Writer`.
    """
    name = os.fsencode(source) if isinstance(source, str | bytes | os.PathLike) else b"records"
    arguments = (
        name,
        serialize_schema_source(schema),
        make_absolute_paths(path)[0],
        parse_version(version),
    )
    return Path(_native.import_lines(read_chunks(source), *arguments))
