#!/usr/bin/python3
"""Usage: tracer_cases.py CASES_DIRECTORY

Replays each of barectf's tracing cases under CASES_DIRECTORY through ctfkit's tracer. The values
are read from the expected stream with Babeltrace's Python module, which only Debian's Python has."""

import shutil
import sys
import tempfile
from pathlib import Path

import bt2
import tracer_support as tracer


def get_c_type(field_class):
    if isinstance(field_class, bt2._ArrayFieldClassConst):
        return tracer.format_c_array(get_c_type(field_class.element_field_class), [])[0]
    if isinstance(field_class, bt2._IntegerFieldClassConst):
        signed = isinstance(field_class, bt2._SignedIntegerFieldClassConst)
        return tracer.get_c_integer_type(field_class.field_value_range, signed)
    if isinstance(field_class, bt2._RealFieldClassConst):
        return "float" if "Single" in type(field_class).__name__ else "double"
    return "const char *"


def format_literal(field):
    if isinstance(field, bt2._ArrayFieldConst):
        element = get_c_type(field.cls.element_field_class)
        return tracer.format_c_array(element, [format_literal(item) for item in field])[1]
    if isinstance(field, bt2._IntegerFieldConst):
        return f"({get_c_type(field.cls)}){int(field) % 2**64}U"
    if isinstance(field, bt2._RealFieldConst):
        return float(field).hex()
    return tracer.format_c_string(str(field))


def format_arguments(*scopes):
    return "".join(
        f", {format_literal(field)}" for scope in scopes if scope for field in scope.values()
    )


def make_replay_program(trace):
    """Returns a C program that writes the same packets and events as `trace` has."""
    lines, packet_count, context = [], 0, ""
    for message in bt2.TraceCollectionMessageIterator(str(trace)):
        if isinstance(message, bt2._PacketBeginningMessageConst):
            packet_count += 1
            context = format_arguments(message.packet.context_field)
            lines.append("open_packet(NULL);")
        elif isinstance(message, bt2._PacketEndMessageConst):
            lines.append("if (barectf_packet_is_open(ctx)) close_packet(NULL);")
        elif isinstance(message, bt2._EventMessageConst):
            event = message.event
            scopes = event.common_context_field, event.specific_context_field, event.payload_field
            lines.append(f"barectf_trace_{event.name}(ctx{format_arguments(*scopes)});")
    clock = "uint64_t" if "\nclock {" in (trace / "metadata").read_text() else None
    size = (trace / "stream").stat().st_size // packet_count
    return tracer.format_program("\n".join(lines), size, clock, context)


def check_case(case, directory):
    expected = directory / "expected"
    expected.mkdir()
    for name in "metadata", "stream":
        shutil.copy(case / f"expected-{name}", expected / name)
    source = case / "config.yaml"
    if "\nversion:" in source.read_text():
        # The conversion that ctfkit's error message for a version 2 configuration recommends.
        source = tracer.run_command("barectf", "show-effective-configuration", source)
    trace = tracer.generate_tracer(directory, source, "--include-dir", case)
    stream = tracer.record_stream(directory, make_replay_program(expected))
    actual, reference = (
        tracer.run_command("babeltrace2", "-f", "loglevel", path) for path in (trace, expected)
    )
    if actual != reference:
        raise AssertionError(f"the events differ:\n{actual}{reference}")
    if stream != (expected / "stream").read_bytes():
        raise AssertionError("the bytes differ")


def main(cases_directory):
    cases = sorted(path.parent for path in Path(cases_directory).resolve().rglob("config.yaml"))
    failure_count = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as directory:
            try:
                check_case(case, Path(directory))
            except AssertionError as error:
                failure_count += 1
                print(f"{case}: {error}")
    print(f"{len(cases) - failure_count} of {len(cases)} cases pass")
    return 1 if failure_count or not cases else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
