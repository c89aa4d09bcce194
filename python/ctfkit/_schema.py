"""The event classes and fields of a trace's metadata."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

if TYPE_CHECKING:
    from ctfkit._native import RawEventClass, RawField

Kind = Literal[
    "unsigned",
    "signed",
    "boolean",
    "bit_array",
    "bit_map",
    "float",
    "string",
    "blob",
    "structure",
    "array",
    "optional",
    "variant",
]
# In the order of ctk_kind.
KINDS: tuple[Kind, ...] = get_args(Kind)


class Field(NamedTuple):
    """A member of a scope or a structure, an option, an array element or an optional's content."""

    name: str
    kind: Kind
    bits: int | None
    """The length of a number; 64 if it is variable, and None for other kinds."""
    labels: tuple[str, ...]
    children: tuple[Field, ...]


class EventClass(NamedTuple):
    """An event class, with the members of each of its scopes."""

    name: str
    id: int
    log_level: int | None
    """From 0, emergency, to 14, debug."""
    trace: int
    """An index into `Trace.environments`."""
    packet: tuple[Field, ...]
    context: tuple[Field, ...]
    specific_context: tuple[Field, ...]
    fields: tuple[Field, ...]


def make_fields(raw: list[RawField]) -> tuple[Field, ...]:
    return tuple(
        Field(name, KINDS[kind], bits or None, tuple(labels), make_fields(children))
        for name, kind, bits, labels, children in raw
    )


def make_event_class(raw: RawEventClass) -> EventClass:
    name, class_id, level, trace, scopes = raw
    return EventClass(
        name, class_id, None if level < 0 else level, trace, *map(make_fields, scopes)
    )
