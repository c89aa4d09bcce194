"""Constructors for CTF 2 metadata."""

import json


def make_fixed_length(kind="unsigned-integer", length=8, **properties):
    order = {"byte-order": "little-endian"}
    return make_object(f"fixed-length-{kind}", length=length, **{**order, **properties})


def make_object(kind, **properties):
    return {"type": kind, **{key.replace("_", "-"): value for key, value in properties.items()}}


def make_location(*path):
    return {"path": list(path)}


def make_structure(members, **properties):
    classes = [{"name": name, "field-class": kind} for name, kind in members.items()]
    return make_object("structure", member_classes=classes, **properties)


def format_fragments(*objects):
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in objects)


def format_single_event_metadata(members, **properties):
    """Returns metadata without headers, whose only event class `e` has the payload `members`."""
    event = make_object(
        "event-record-class", name="e", payload_field_class=make_structure(members), **properties
    )
    return format_fragments(
        make_object("preamble", version=2), make_object("data-stream-class"), event
    )
