"""Schema definitions for writing a trace."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Union

from ctfkit._arguments import require_at_least
from ctfkit._schema import KINDS, Kind


class FieldSpec(NamedTuple):
    """The type of a field that no shorthand of `Schema` can express."""

    kind: Kind
    length: int = 0
    """Bits of a number, bytes of a string or blob, or elements of an array. With 0, an integer has
    variable length and a string ends with a null."""
    by: str | None = None
    """The name of an earlier member that holds the length or the selector. A variant selects the
    option whose name is the selector's label; an optional needs a boolean."""
    content: FieldType | None = None
    """The element of an array, the content of an optional, or a dict of members or options."""
    labels: Mapping[str, int | tuple[int, int]] | None = None
    """The value or inclusive range of each label; bit indices for the flags of a bit map."""
    base: int = 10
    """The display base of an integer: 2, 8, 10 or 16."""


FieldType = Union[str, type, FieldSpec, list["FieldType"], "Members"]
Members = Mapping[str, FieldType]


class Schema(NamedTuple):
    """The events that a `Writer` can write.

    The type of a field is `int`, `float`, `bool`, `str` or `bytes`; a number with its bits, such as
    `"u8"`, `"i32"` or `"f32"`; an `enum.IntEnum`; `[element]` for a list; a dict for a structure;
    or a `FieldSpec`.
    """

    events: Mapping[str, Members]
    """The payload members of each event class, by class name."""
    context: Members | None = None
    """The members of the common context, which every event has."""
    packet: Members | None = None
    """The members of the packet context, such as `cpu_id`."""
    environment: Mapping[str, int | str] | None = None
    frequency: int = 10**9
    """The clock frequency, in Hz."""
    offset_seconds: int = 0
    """The time from the Unix epoch to clock value 0."""


BUILT_IN_SPECS: dict[type, FieldSpec] = {
    int: FieldSpec("signed", 64),
    float: FieldSpec("float", 64),
    bool: FieldSpec("boolean", 8),
    str: FieldSpec("string"),
}
KINDS_BY_PREFIX: dict[str, Kind] = {"u": "unsigned", "i": "signed", "f": "float"}


def resolve_field_spec(name: str, field_type: FieldType | None) -> FieldSpec:
    if isinstance(field_type, FieldSpec) and field_type.kind in KINDS:
        return field_type
    if isinstance(field_type, Mapping):
        return FieldSpec("structure", content=field_type)
    if isinstance(field_type, str) and re.fullmatch("[uif][1-9][0-9]*", field_type):
        return FieldSpec(KINDS_BY_PREFIX[field_type[0]], int(field_type[1:]))
    if isinstance(field_type, type) and field_type in BUILT_IN_SPECS:
        return BUILT_IN_SPECS[field_type]
    if isinstance(field_type, type) and issubclass(field_type, enum.IntEnum):
        labels = {member.name: member.value for member in field_type}
        bits = 32 if all(-(2**31) <= value < 2**31 for value in labels.values()) else 64
        return FieldSpec("signed", bits, labels=labels)
    raise TypeError(f"field `{name}` can't have the type {field_type!r}; see help(ctfkit.Schema)")


def serialize_label(
    name: str, spec: FieldSpec, values: int | tuple[int, int]
) -> tuple[str, int, int]:
    lower, upper = values if isinstance(values, tuple) else (values, values)
    minimum = -(2**63) if spec.kind == "signed" else 0
    if not minimum <= lower <= upper < minimum + 2**64:
        raise ValueError(
            f"label `{name}`: {values} is not a value or an ascending range "
            f"from {minimum} to {minimum + 2**64 - 1}"
        )
    return name, lower, upper


def serialize_field(name: str, field_type: FieldType | None) -> tuple[Any, ...]:
    spec = resolve_field_spec(name, field_type)
    children = None
    if spec.kind in ("array", "optional"):
        children = (serialize_field(name, spec.content),)
    elif spec.kind in ("structure", "variant"):
        if not isinstance(spec.content, Mapping):
            raise TypeError(f"the content of `{name}` must be a dict, not {spec.content!r}")
        children = serialize_members(spec.content)
    labels = tuple(
        serialize_label(label, spec, values) for label, values in (spec.labels or {}).items()
    )
    length = require_at_least(0, spec.length, f"the length of `{name}`")
    return name, KINDS.index(spec.kind), length, spec.by, children, labels, spec.base


def add_length_members(members: Members) -> Iterator[tuple[str, FieldType]]:
    """Yields `members`, with a `_NAME_length` member before each list or `bytes` member."""
    for name, field_type in members.items():
        length = f"_{name}_length"
        if field_type is bytes:
            yield from ((length, "u32"), (name, FieldSpec("blob", by=length)))
        elif isinstance(field_type, list) and len(field_type) == 1:
            yield from (
                (length, "u32"),
                (name, FieldSpec("array", by=length, content=field_type[0])),
            )
        else:
            yield name, field_type


def serialize_members(members: Members | None) -> tuple[Any, ...] | None:
    return (
        None
        if members is None
        else tuple(serialize_field(*item) for item in add_length_members(members))
    )


def serialize_schema(schema: Schema) -> tuple[Any, ...]:
    """Returns `schema` as the nested tuples that python/native/spec.c parses."""
    environment = tuple(
        (name, f"{value:d}" if isinstance(value, int) else value, isinstance(value, int))
        for name, value in (schema.environment or {}).items()
    )
    return (
        tuple((name, serialize_members(members)) for name, members in schema.events.items()),
        serialize_members(schema.packet),
        serialize_members(schema.context),
        environment,
        require_at_least(1, schema.frequency, "frequency"),
        schema.offset_seconds,
    )
