"""Reads a trace in one of several ways, for python_package.py and shapes.py.

Usage: python_readers.py bt2|events|tables|batches TRACE FIELD LIMIT time|digest

FIELD is a member of the packet context, or `all` for every member of the common context and the
payload; timestamps and names are read too. It stops after LIMIT events, and prints how many it read
and the seconds from opening, or else a digest of the values. Batches are only timed, and whole.
"""

import hashlib
import importlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

Row = tuple[int | None, str, list[Any]]


def read_bt2_rows(bt2: Any, path: str, field: str) -> Iterator[Row]:
    # Keyed on the exact type, because isinstance is slow on bt2's abstract classes.
    converters: dict[type, Callable[[Any], Any]] = {}

    def convert_field(value: Any) -> Any:
        if type(value) not in converters:
            kinds = {
                bt2._IntegerFieldConst: int,
                bt2._RealFieldConst: float,
                bt2._StringFieldConst: str,
            }
            converters[type(value)] = next(
                (kind for base, kind in kinds.items() if isinstance(value, base)),
                lambda array: list(map(convert_field, array)),
            )
        return converters[type(value)](value)

    for message in bt2.TraceCollectionMessageIterator(path):
        if type(message) is bt2._EventMessageConst:
            event = message.event
            if field == "all":
                scopes = event.common_context_field, event.payload_field
                values = [
                    convert_field(v)
                    for scope in scopes
                    if scope is not None
                    for v in scope.values()
                ]
            else:
                values = [int(event.packet.context_field[field])]
            yield message.default_clock_snapshot.ns_from_origin, event.name, values


def read_event_rows(ctfkit: Any, path: str, field: str) -> Iterator[Row]:
    for event in ctfkit.open(path):
        values = (
            [*event.context.values(), *event.fields.values()] if field == "all" else [event[field]]
        )
        yield event.timestamp, event.name, values


def read_tables(ctfkit: Any, path: str, field: str) -> Any:
    with ctfkit.open(path) as trace:
        return trace.tables(columns=None if field == "all" else ["timestamp", field])


def read_table_rows(ctfkit: Any, path: str, field: str, limit: int) -> Iterator[Row]:
    import pyarrow

    rows = []
    for name, table in read_tables(ctfkit, path, field).items():
        table = pyarrow.table(table).slice(0, limit)
        skipped = (
            ("timestamp", "stream", "cpu_id", "verb_label") if field == "all" else ("timestamp",)
        )
        values = table.select([item for item in table.column_names if item not in skipped])
        for timestamp, row in zip(
            table[0].cast("int64").to_pylist(), values.to_pylist(), strict=True
        ):
            rows.append((timestamp, name, list(row.values())))
    yield from sorted(rows, key=lambda row: row[0])


def compute_digest(rows: list[Row]) -> str:
    """Hashes `rows`. Events with equal timestamps are unordered, so those of the last timestamp,
    which the limit may have truncated, are excluded."""
    lines = sorted(f"{row[:2]} {[str(v) for v in row[2]]}" for row in rows if row[0] != rows[-1][0])
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def main() -> None:
    method, path, field, count, mode = sys.argv[1:]
    limit = int(count)
    module = importlib.import_module("bt2" if method == "bt2" else "ctfkit")
    start = time.perf_counter()
    if method == "tables":
        rows = read_table_rows(module, path, field, limit)
    else:
        rows = (read_bt2_rows if method == "bt2" else read_event_rows)(module, path, field)
    if mode == "digest":
        print(compute_digest(list(itertools.islice(rows, limit))))
    elif method == "batches":
        batches = module.open(path).batches()
        print(sum(map(len, batches)), time.perf_counter() - start)
    elif method == "tables":
        tables = read_tables(module, path, field)
        print(sum(map(len, tables.values())), time.perf_counter() - start)
    else:
        print(sum(1 for _ in itertools.islice(rows, limit)), time.perf_counter() - start)


if __name__ == "__main__":
    main()
