"""Parquet export: a file for each table, in one pass and bounded memory."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from ctfkit import Table, Trace, _native
from ctfkit._arguments import Names, Progress

__all__ = ["write_parquet"]


class ReopenableFile(io.RawIOBase):
    """An append-only file that reopens on demand, since tables can outnumber descriptors."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file: io.BufferedWriter | None = None

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.file = self.file or self.path.open("ab")
        return self.file.write(data)

    def close_descriptor(self) -> None:
        file, self.file = self.file, None
        if file:
            file.close()


def require_nonexistent(path: Path) -> Path:
    if os.path.lexists(path):
        raise FileExistsError(
            f"{path}: this exists, and won't be overwritten; remove it or choose another directory"
        )
    return path


def add_default_encodings(columns: list[str], options: dict[str, Any]) -> dict[str, Any]:
    """Returns `options` with default column encodings, unless they specify any.

    Otherwise pyarrow spends half its time on dictionaries of timestamps and addresses, which do not
    repeat.
    """
    if "use_dictionary" in options or "column_encoding" in options:
        return options
    return {
        "column_encoding": {"timestamp": "DELTA_BINARY_PACKED"},
        "use_dictionary": [name for name in columns if name != "timestamp"],
        "dictionary_pagesize_limit": 32 << 10,
        **options,
    }


def write_files(
    parts: Iterator[Table], paths: dict[str, Path], options: dict[str, Any]
) -> list[str]:
    """Writes each of `parts` as a row group. Returns the sorted names of the tables written."""
    outputs: dict[str, tuple[ReopenableFile, Any]] = {}
    with contextlib.ExitStack() as stack:
        for part in parts:
            table = pyarrow.table(part)
            if part.name not in outputs:
                file = ReopenableFile(paths[part.name])
                stack.callback(file.close_descriptor)
                writer_options = add_default_encodings(table.column_names, options)
                writer = pyarrow.parquet.ParquetWriter(file, table.schema, **writer_options)
                outputs[part.name] = file, stack.enter_context(writer)
            file, writer = outputs[part.name]
            writer.write_table(table)
            file.close_descriptor()
    return sorted(outputs)


@contextlib.contextmanager
def stage_files(trace: Trace, target: Path) -> Iterator[Path]:
    """Yields a private directory, whose files move to `target` unless the block raises."""
    with trace._borrow_reader() as reader:
        output, staging = reader.open_output(os.fsencode(target.absolute()))
    is_complete = False
    try:
        yield Path(staging)
        is_complete = True
    finally:
        _native.close_output(output, is_complete)


def write_parquet(
    trace: Trace,
    directory: str | os.PathLike[str],
    *,
    columns: Names = None,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Path]:
    """Writes `TABLE.parquet` for each class that has events.

    The files appear only when all are complete, and are no more readable than the trace's files.

    Args:
        trace: The events to write.
        directory: The output directory, which is created if it is missing.
        columns, progress: As for `Trace.batches`.
        options: Passed to `pyarrow.parquet.ParquetWriter`, such as `compression`.

    Returns:
        The path of each file, by table name.

    Raises:
        FileExistsError: The file of a table exists. This is checked before any event is read.
        ValueError: `directory` is a trace, or a column is unknown.
        OSError: A file cannot be written.
    """
    target = Path(directory)
    if (target / "metadata").exists():
        raise ValueError(f"{target}: this is a trace, where new files would pass for streams")
    paths = {name: target / f"{stem}.parquet" for name, stem in trace._get_file_stems().items()}
    for path in paths.values():
        require_nonexistent(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with stage_files(trace, target) as staging:
        staged = {name: staging / path.name for name, path in paths.items()}
        names = write_files(trace.batches(columns=columns, progress=progress), staged, options)
    return {name: paths[name] for name in names}
