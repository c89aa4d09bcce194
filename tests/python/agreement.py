"""Compares the Python package's tables and events with ctfkit's JSON Lines output."""

import json
import math
import re
import struct
import warnings
from collections import deque

import ctfkit
import pyarrow
from support import run_program
from table_support import EVERY_CLASS, format_metadata

SCOPES = ["packet", "context", "specific_context", "fields"]


def write_all_classes_trace(case, count, **extra_members):
    """Writes `count` events `e` with one member of every field class. `extra_members` must have
    a size of 0 bits."""
    members = {name: item[0] for name, item in EVERY_CLASS.items()}
    event = bytes(2) + b"".join(item[1] for item in EVERY_CLASS.values())
    return case.write_trace(format_metadata([("e", members | extra_members)]), stream=event * count)


def read_records(*arguments):
    result = run_program(*arguments, "-o", "jsonl")
    assert result.returncode in (0, 3), result.stderr
    return json.loads(f"[{result.stdout[:-1].replace(chr(10), ',')}]")


def get_labels(expected):
    """Returns the labels or flags if `expected` is an enumeration or a bit map in JSON, else None."""
    if isinstance(expected, dict) and set(expected) in ({"value", "labels"}, {"value", "flags"}):
        return expected.get("labels", expected.get("flags"))
    return None


def join_labels(labels):
    return "|".join(labels) if labels else None


def is_equal_value(expected, value):
    """Compares the JSON value `expected` with `value`, which is from a table or an event."""
    if type(value) is type(expected) and type(value) in (int, str, bool, type(None)):
        return value == expected
    if isinstance(value, ctfkit.Labelled):
        return (value, list(value.labels)) == (expected["value"], get_labels(expected))
    if isinstance(value, float):
        exact = float(expected)
        if math.isnan(exact) or value == exact:
            return math.isnan(exact) == math.isnan(value)
        return struct.unpack("f", struct.pack("f", exact)) == (value,)
    if isinstance(value, bytes):
        return value.hex() == expected
    if isinstance(value, list):
        return len(value) == len(expected) and all(map(is_equal_value, expected, value))
    if isinstance(value, dict):
        return are_equal_members(expected, value)
    if isinstance(value, str):
        return isinstance(expected, dict) and value == expected.get("text")
    return value is True and expected == {}


def are_equal_members(expected, value):
    if not isinstance(expected, dict) or (list(value) == ["0"] and list(expected) != ["0"]):
        return list(value) == ["0"] and is_equal_value(expected, value["0"])
    if get_labels(expected) is not None:
        return list(value.values()) == [expected["value"], join_labels(get_labels(expected))]
    # The options of a variant that aren't selected are null.
    return set(expected) <= set(value) and all(
        is_equal_value(expected[key], item) if key in expected else item is None
        for key, item in value.items()
    )


def is_equal_row(record, names, row):
    cells = [record[key] for key in ("timestamp", "cycles", "trace", "stream") if key in record]
    for scope in SCOPES:
        for member in record.get(scope, {}).values():
            labels, index = get_labels(member), len(cells)
            if labels is not None:
                cells += [member["value"], join_labels(labels)]
            elif member is None and names[index + 1 :][:1] == [f"{names[index]}_label"]:
                cells += [None, None]
            else:
                cells.append(member)
    return len(cells) == len(row) and (cells == list(row) or all(map(is_equal_value, cells, row)))


def read_rows(table):
    table = pyarrow.table(table)
    table.validate(full=True)
    columns = [table["timestamp"].cast("int64"), *table.columns[1:]]
    return table.column_names, deque(zip(*(item.to_pylist() for item in columns), strict=True))


def check_tables(tables, records):
    """Each record must be the next row of a table of its name, and no row may be left."""
    rows = {name: read_rows(table) for name, table in tables.items()}
    tables_by_event_name = {
        name: [rows[item] for item in rows if re.fullmatch(rf"{re.escape(name)}(_\d+)?", item)]
        for name in {record["name"] for record in records}
    }
    for record in records:
        for names, pending_rows in tables_by_event_name[record["name"]]:
            if pending_rows and is_equal_row(record, names, pending_rows[0]):
                pending_rows.popleft()
                break
        else:
            candidates = [
                (names, pending_rows[0])
                for names, pending_rows in tables_by_event_name[record["name"]]
                if pending_rows
            ]
            raise AssertionError(f"no row for {record!s:.800} among {candidates!s:.800}")
    assert not any(pending_rows for _, pending_rows in rows.values()), "rows are left over"


def check_events(events, records):
    for event, record in zip(events, records, strict=True):
        for key, expected in record.items():
            value = expected if key == "id" else getattr(event, key)
            assert is_equal_value(expected, value), (
                f"{key} of {event!r:.800} is not {expected!s:.800}"
            )


def check_trace(path):
    """Checks the tables and events of `path` against its JSON Lines. Returns the event count."""
    records = read_records(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ctfkit.TraceWarning)
        with ctfkit.open(path) as trace:
            check_tables(trace.tables(), records)
            check_events(trace, records)
    return len(records)
