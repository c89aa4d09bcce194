"""The language of --where, with Python's own comparisons as the reference."""

import fnmatch
import json
import math
import operator
import random
import struct

from ctf2 import format_single_event_metadata, make_fixed_length, make_structure
from support import ROOT, TraceTestCase, run_program
from table_support import (
    BYTE,
    DOUBLE,
    FLOAT,
    STRING,
    UTF16,
    format_metadata,
    make_optional,
    make_payload_location,
)

# Adjacent values that would compare equal after a conversion to double or to int64_t.
BOUNDARY_VALUES = [0, 1, 2, 3, 255, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 1]
UNSIGNED = BOUNDARY_VALUES
SIGNED = [-(2**63), -(2**63) + 1, -(2**53) - 1, -2, -1, *BOUNDARY_VALUES[:8]]
REALS = [-0.0, 0.1, 0.5, -0.5, -1.0, 2.0, 2.5, 2.0**53, 2.0**63, -(2.0**63), 2.0**64, -1e30]
REALS += [math.inf, -math.inf]
WORDS = ["", "a", "ab", "abc", "b", "nginx", "nginx: worker", "é", "éa", "*", "[", 'q"\\', "a\nb"]
GLOBS = ["*", "a*", "*b*", "?", "??", "?a", "[a-c]*", "[!a]*", "nginx*", "*x*r", "[*]", "[", "a?b"]
LABELS = {"low": (0, 1), "mid": (1, 2), "high": (200, 255)}
OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ENUMERATION = make_fixed_length(
    "unsigned-integer", mappings={k: [list(values)] for k, values in LABELS.items()}
)


class Labelled(int):
    @property
    def labels(self):
        return [name for name, (lower, upper) in LABELS.items() if lower <= self <= upper]


def make_sequence(element):
    location = make_payload_location("size")
    return {
        "type": "dynamic-length-array",
        "length-field-location": location,
        "element-field-class": element,
    }


CHOICE = {
    "type": "variant",
    "selector-field-location": make_payload_location("size"),
    "options": [
        {"name": "small", "selector-field-ranges": [[0, 1]], "field-class": BYTE},
        {"name": "word", "selector-field-ranges": [[2, 255]], "field-class": STRING},
    ],
}
UINT64, INT64 = make_fixed_length("unsigned-integer", 64), make_fixed_length("signed-integer", 64)
CONTEXT = {"serial": make_fixed_length("unsigned-integer", 16), "u": BYTE, "name": STRING}
CLASSES = [
    ("numbers", {"u": UINT64, "s": INT64, "d": DOUBLE, "f": FLOAT, "state": ENUMERATION}),
    ("swapped", {"s": DOUBLE, "d": STRING, "text": UTF16, "odd name": BYTE}),
    (
        "nested",
        {
            "size": BYTE,
            "yes": make_fixed_length("boolean"),
            "pair": make_structure({"s": INT64, "text": STRING}),
            "items": make_sequence(UINT64),
            "rows": make_sequence(make_structure({"text": STRING, "state": ENUMERATION})),
            "choice": CHOICE,
            "maybe": make_optional("yes", INT64),
        },
    ),
]
NUMBER_PATHS = """u s d f state context.u fields.u `odd_name` size yes pair.s items[0] items[2]
    rows[1].state choice choice.small maybe""".split()
NUMBER_PATHS = [path.replace("_", " ") for path in NUMBER_PATHS]
STRING_PATHS = "name d text pair.text rows[0].text rows[2].text choice choice.word".split()
LABEL_PATHS = ["state", "rows[0].state"]


def encode_random_value(rng, field_class, path, values):
    """Returns the bytes of a random value, and stores it and its parts in `values` by path."""
    if field_class["type"] == "structure":
        return b"".join(
            encode_random_value(
                rng, member["field-class"], f"{path}.{member['name']}".lstrip("."), values
            )
            for member in field_class["member-classes"]
        )
    if field_class["type"] == "dynamic-length-array":
        element = field_class["element-field-class"]
        return b"".join(
            encode_random_value(rng, element, f"{path}[{i}]", values) for i in range(values["size"])
        )
    if field_class["type"] == "optional":
        return (
            encode_random_value(rng, field_class["field-class"], path, values)
            if values["yes"]
            else b""
        )
    if field_class is CHOICE:
        option = field_class["options"][values["size"] > 1]
        data = encode_random_value(rng, option["field-class"], path, values)
        values[f"{path}.{option['name']}"] = values[path]
        return data
    if field_class in (STRING, UTF16):
        values[path] = rng.choice(WORDS)
        return f"{values[path]}\0".encode(field_class.get("encoding", "utf-8"))
    code, choices = next(
        (code, choices)
        for candidate, code, choices in [
            (UINT64, "<Q", UNSIGNED),
            (INT64, "<q", SIGNED),
            (DOUBLE, "<d", [*REALS, math.nan]),
            (FLOAT, "<f", [*REALS, math.nan]),
            (make_fixed_length("boolean"), "?", [0, 1]),
            (ENUMERATION, "B", [0, 1, 2, 3, 255]),
            (BYTE, "B", range(4)),
        ]
        if candidate == field_class
    )
    data = struct.pack(code, rng.choice(choices))
    (value,) = struct.unpack(code, data)
    values[path] = Labelled(value) if field_class is ENUMERATION else value
    return data


def generate_event(rng, serial):
    index, context, fields = rng.randrange(len(CLASSES)), {}, {}
    data = struct.pack("<HH", index, serial)
    data += encode_random_value(rng, make_structure({"u": BYTE, "name": STRING}), "", context)
    data += encode_random_value(rng, make_structure(CLASSES[index][1]), "", fields)
    values = context | fields | {f"context.{path}": value for path, value in context.items()}
    return data, values | {f"fields.{path}": value for path, value in fields.items()}


def compare_values(operator_text, left, right):
    is_comparable = None not in (left, right) and isinstance(left, str) == isinstance(right, str)
    return is_comparable and OPERATORS[operator_text](left, right)


def generate_comparison(rng):
    """Returns the text of a comparison, and the equivalent predicate on an event's values."""
    form, operator_text = rng.randrange(7), rng.choice(list(OPERATORS))
    is_text = rng.random() < 0.3
    paths = STRING_PATHS if is_text else NUMBER_PATHS
    path, literal = (
        rng.choice(paths),
        rng.choice(WORDS if is_text else BOUNDARY_VALUES + SIGNED + REALS),
    )
    literal_text = json.dumps(literal, ensure_ascii=False) if is_text else repr(literal)

    def get_value(values, name):
        return values.get(name.strip("`"))

    if form == 0:
        other = rng.choice([name for name in paths if name not in ("d", "choice")])
        # The operands must be comparable in some class, and every class has the context.
        path = "name" if is_text else "context.u"
        path, other = rng.choice([(path, other), (other, path), ("u", "s"), ("s", "f")])
        return f"{path} {operator_text} {other}", lambda values: compare_values(
            operator_text, get_value(values, path), get_value(values, other)
        )
    if form == 1:
        return f"{literal_text}{operator_text}{path}", lambda values: compare_values(
            operator_text, literal, get_value(values, path)
        )
    if form == 2:
        path, glob, should_match = (
            rng.choice(STRING_PATHS),
            rng.choice(GLOBS),
            rng.random() < 0.7,
        )
        return (
            f"{path} {'~' if should_match else '!~'} '{glob}'",
            lambda values: (
                isinstance(values.get(path), str)
                and fnmatch.fnmatchcase(values[path], glob) == should_match
            ),
        )
    if form == 3:
        path, operator_text = rng.choice(LABEL_PATHS), rng.choice(["==", "!=", "~", "!~"])
        label = rng.choice(["*i*", "l??"] if "~" in operator_text else list(LABELS))
        return (
            f'{path} {operator_text} "{label}"',
            lambda values: (
                path in values
                and bool(fnmatch.filter(values[path].labels, label)) != ("!" in operator_text)
            ),
        )
    if form == 4 and not is_text:
        return path, lambda values: compare_values("!=", get_value(values, path), 0)
    return f"{path} {operator_text} {literal_text}", lambda values: compare_values(
        operator_text, get_value(values, path), literal
    )


def generate_expression(rng, depth):
    """Returns the text, the predicate, and whether an operand of `&&` would need parentheses."""
    form = rng.randrange(4) if depth else 0
    if form == 0:
        return *generate_comparison(rng), False
    terms = [generate_expression(rng, depth - 1) for _ in range(rng.randint(2, 3))]
    if form == 1:
        return f"!({terms[0][0]})", lambda values: not terms[0][1](values), False
    if form == 2:
        text = " && ".join(
            f"({text})" if needs_parentheses else text for text, _, needs_parentheses in terms
        )
        return text, lambda values: all(predicate(values) for _, predicate, _ in terms), False
    text = " || ".join(text for text, _, _ in terms)
    return text, lambda values: any(predicate(values) for _, predicate, _ in terms), True


class Language(TraceTestCase):
    def select_serials(self, trace, expression):
        result = run_program(trace, "-o", "jsonl", "--where", expression)
        self.assertEqual(result.returncode, 0, f"{expression}\n{result.stderr}")
        return [json.loads(line)["context"]["serial"] for line in result.stdout.split("\n")[:-1]]

    def write_string_trace(self, *texts):
        stream = [struct.pack("<HH", 0, i) + text + b"\0" for i, text in enumerate(texts)]
        return self.write_trace(
            format_metadata([("e", {"s": STRING})], {"serial": CONTEXT["serial"]}), s=stream
        )

    def test_random_expressions_match_python(self):
        rng = random.Random(6)
        stream, events = zip(*(generate_event(rng, i) for i in range(400)), strict=True)
        trace, selective_count = self.write_trace(format_metadata(CLASSES, CONTEXT), s=stream), 0
        for trial in range(600):
            text, predicate, _ = generate_expression(rng, trial % 3)
            expected = [i for i, values in enumerate(events) if predicate(values)]
            self.assertEqual(self.select_serials(trace, text), expected, text)
            selective_count += 0 < len(expected) < len(events)
        self.assertGreater(selective_count, 450)

    def test_backslash_escapes_wildcard(self):
        trace = self.write_string_trace(b"a*", b"ab", b"a\\", b"a]", b"a\xff")
        self.assertEqual(self.select_serials(trace, r's ~ "a\*"'), [0])
        self.assertEqual(self.select_serials(trace, r's ~ "a[]\\]"'), [2, 3])
        self.assertEqual(self.select_serials(trace, 's == "a*"'), [0])
        self.assertEqual(self.select_serials(trace, 's ~ "a[!\u00ff]"'), [0, 1, 2, 3, 4])

    def test_matches_value_with_300_labels(self):
        mappings = {f"label{i}": [[1, 1]] for i in range(300)}
        trace = self.write_trace(
            format_single_event_metadata({"n": make_fixed_length(mappings=mappings)}), s=b"\0\1"
        )
        self.assertEqual(run_program(trace, "--where", "n == 'label299'").stdout.count("\n"), 1)

    def test_glob_with_many_stars_avoids_exponential_time(self):
        self.assertEqual(
            self.select_serials(self.write_string_trace(b"a" * 5000), f's ~ "{"*a" * 40}b"'), []
        )

    def test_reports_syntax_and_type_errors(self):
        for expression, message in {
            "byte > 3": "no selected event has a field `byte`; did you mean `bytes`?",
            "packet.cpu_di": "did you mean `cpu_id`?",
            "path[0] == 1": "a field `path[0]`",
            "verb == GET": "a string or a label needs quotes",
            'verb == "GTE"': "no label `GTE`; did you mean `GET`?",
            'verb < "GET"': "is an enumeration, which can't be ordered by a string",
            "path == 3": "`path` is a string, which can't be compared with `3`",
            "path == cpu_id": "`path` is a string, which can't be compared with `cpu_id`",
            'bytes ~ "3*"': "`bytes` is a number, which can't be compared with a string",
            "path ~ /ca*": "column 8: expected a pattern in quotes\npath ~ /ca*\n       ^\n",
            "bytes > 3 and load": "column 11: expected an operator",
            "(bytes > 3": "expected `)`",
            'path == "/': "expected a closing quote",
            "bytes > 3k": "expected a number",
            f"bytes == {2**4096}": "expected a shorter whole number",
            "1 == 1": "expected a field",
            "": "expected a field",
            "(" * 5000: "expected less nesting",
        }.items():
            result = run_program(ROOT / "examples/trace", "--where", expression)
            self.assertEqual((result.returncode, result.stdout), (2, ""), expression)
            self.assertIn(message, result.stderr)
