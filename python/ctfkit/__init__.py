"""Common Trace Format traces, 1.8 and 2, as events and as Arrow tables.

    with ctfkit.open("trace") as trace:
        for event in trace:
            print(event.timestamp, event.name, event.fields)
        frame = trace.table("sched_switch").to_pandas()

`ctfkit.parquet` and `ctfkit.dask` are imported separately, because they need other packages.
"""

from ctfkit._diagnostics import (
    DamageError,
    DamageWarning,
    Error,
    LossWarning,
    Notice,
    TraceWarning,
)
from ctfkit._native import VERSION, Event
from ctfkit._schema import EventClass, Field
from ctfkit._spec import FieldSpec, Schema
from ctfkit._tables import Table, TableStream
from ctfkit._trace import Trace, open
from ctfkit._values import Labelled
from ctfkit._writer import Writer, import_records

__version__ = VERSION
__all__ = [
    "DamageError",
    "DamageWarning",
    "Error",
    "Event",
    "EventClass",
    "Field",
    "FieldSpec",
    "Labelled",
    "LossWarning",
    "Notice",
    "Schema",
    "Table",
    "TableStream",
    "Trace",
    "TraceWarning",
    "Writer",
    "import_records",
    "open",
]
