"""Wide numbers in events, in tables and through the writer."""

import random
import struct
from decimal import Decimal

import ctfkit
import pyarrow
import wide
from ctf2 import format_single_event_metadata
from support import TraceTestCase


def normalize_value(value, field_class):
    """Converts `value` to a form that is equal only for the same value of `field_class`."""
    if "floating" not in field_class["type"]:
        return int(value)
    if Decimal(value).is_nan():
        return None
    return struct.pack("e", float(value)) if field_class["length"] == 16 else Decimal(value)


class WideValues(TraceTestCase):
    def test_events_and_tables_are_exact(self):
        rng = random.Random(3)
        for _ in range(10):
            members, rows = wide.generate_rows(rng)
            path = self.write_trace(
                format_single_event_metadata(members), s=wide.encode_rows(members, rows)
            )
            with ctfkit.open(path, variable_integers_as_text=True) as trace:
                events, table = list(trace), pyarrow.table(trace.table("e"))
            table.validate(full=True)
            for row, event, cells in zip(rows, events, table.to_pylist(), strict=True):
                for name, value in wide.get_expected_fields(members, row).items():
                    expected = normalize_value(value, members[name])
                    self.assertEqual(normalize_value(event[name], members[name]), expected)
                    self.assertEqual(normalize_value(cells[name], members[name]), expected)

    def test_typed_column_rejects_wider_value(self):
        path = self.write_trace(
            format_single_event_metadata({"n": wide.UNSIGNED}),
            s=map(wide.encode_leb128, [2**64 - 1, 2**64]),
        )
        with ctfkit.open(path, where=f"n < {2**64}") as trace:
            self.assertEqual(pyarrow.table(trace.table("e"))["n"].to_pylist(), [2**64 - 1])
        message = "n of `e` needs more .* `variable_integers_as_text`"
        with ctfkit.open(path) as trace, self.assertRaisesRegex(ctfkit.Error, message):
            trace.table("e")

    def test_wide_values_round_trip_through_writer(self):
        types = {"a": "u256", "b": "i65", "c": "f128", "d": "f128", "e": "f16"}
        tenth = Decimal("0.1000000000000000000000000000001")
        fields = {"a": 3**160, "b": -(2**64), "c": tenth, "d": 0.25, "e": -1.5}
        with ctfkit.Writer(self.directory / "out", {"wide": types}) as writer:
            writer.write("wide", 1, fields)
        with ctfkit.open(self.directory / "out") as trace:
            self.assertEqual([event.fields for event in trace], [fields])
