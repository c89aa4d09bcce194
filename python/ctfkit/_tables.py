"""Objects of the Arrow PyCapsule interface, which need no Arrow library."""

from __future__ import annotations

import atexit
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ctfkit import _native

atexit.register(_native.wait_for_foreign_threads)


class _TableBase:
    def __init__(self, name: str, schema: object) -> None:
        self.name = name
        self._schema = schema

    @property
    def column_names(self) -> list[str]:
        """The requested columns; by default `timestamp`, `stream`, and one for each field."""
        return _native.get_column_names(self._schema)

    def __arrow_c_schema__(self) -> object:
        return _native.export_schema(self._schema)


class Table(_TableBase):
    """Events of one class in memory, in time order. It stays valid after its trace is closed.

    Pass it, any number of times, to `pyarrow.table`, `polars.DataFrame`,
    `pandas.DataFrame.from_arrow` or a DuckDB query.
    """

    def __init__(
        self, name: str, schema: object, batches: Iterable[object], row_count: int
    ) -> None:
        super().__init__(name, schema)
        self._batches = tuple(batches)
        self._row_count = row_count

    def __len__(self) -> int:
        return self._row_count

    def __repr__(self) -> str:
        return f"<Table {self.name!r}: {self._row_count:,} rows of {self.column_names}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.export_stream(self._schema, self._batches)

    def to_pandas(self) -> Any:
        """Returns a `pandas.DataFrame` with Arrow types, so that nullable integers stay exact.

        Raises:
            ImportError: pandas or pyarrow is not installed.
        """
        import pandas
        import pyarrow

        return pyarrow.table(self).to_pandas(types_mapper=pandas.ArrowDtype)


class TableStream(_TableBase):
    """Events of one class, read as they are consumed, for traces larger than memory.

    Pass it to a DuckDB query or to `pyarrow.RecordBatchReader.from_stream` while its trace is
    open. Each use reads from the start.
    """

    def __init__(self, name: str, schema: object, read: Callable[[], Iterator[Table]]) -> None:
        super().__init__(name, schema)
        self._read = read

    def __repr__(self) -> str:
        return f"<TableStream {self.name!r} of {self.column_names}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = (batch for part in self._read() for batch in part._batches)
        return _native.export_stream(self._schema, batches)


def concatenate_tables(parts: list[Table]) -> Table:
    batches = (batch for part in parts for batch in part._batches)
    return Table(parts[0].name, parts[0]._schema, batches, sum(map(len, parts)))
