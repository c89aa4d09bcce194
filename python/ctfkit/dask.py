"""A table as a Dask DataFrame, whose partitions are time ranges of the trace."""

from typing import Any

import dask.dataframe
import dask.utils

import ctfkit
from ctfkit._arguments import Paths, make_absolute_paths

__all__ = ["read_ctf"]


def read_ctf(
    paths: Paths,
    event: str,
    *,
    columns: list[str] | None = None,
    partition_size: int | str = "128 MiB",
    **options: Any,
) -> Any:
    """Plans a Dask DataFrame from packet headers, without reading events.

    Args:
        paths: As for `ctfkit.open`. Every worker must see the same files at the same paths.
        event: The name of the table.
        columns: The columns to read; None reads all. Dask also prunes unused columns.
        partition_size: The approximate number of trace bytes in each partition.
        options: Passed to `ctfkit.open`, such as `begin`, `end` and `where`.

    Returns:
        A `dask.dataframe.DataFrame` whose partitions are ascending time ranges. Each event is in
            exactly one partition.

    Raises:
        ValueError: `event` or a column is unknown.
        OSError, ctfkit.Error: As for `ctfkit.open`.
    """
    paths = make_absolute_paths(paths)
    with ctfkit.open(paths, **options) as trace:
        meta = trace._create_empty_table(event, columns).to_pandas()
        ranges = trace.split(dask.utils.parse_bytes(partition_size))
    # Dask runs partitions in parallel, so each uses one thread by default.
    options = {"jobs": 1, **options}
    return dask.dataframe.from_map(
        read_partition,
        ranges,
        args=[paths, event, list(meta.columns), options],
        meta=meta,
        label="read-ctf",
        enforce_metadata=False,
    )


def read_partition(
    bounds: tuple[int, int],
    paths: Paths,
    event: str,
    all_columns: list[str],
    options: dict[str, Any],
    columns: list[str] | None = None,
) -> Any:
    """Reads the events within `bounds`. Dask sets `columns`, to [] if it only counts rows."""
    selected_columns = all_columns if columns is None else list(columns)
    with ctfkit.open(paths, **{**options, "begin": bounds[0], "end": bounds[1]}) as trace:
        return trace.table(event, columns=selected_columns or all_columns[0]).to_pandas()[
            selected_columns
        ]
