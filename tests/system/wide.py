"""A reference encoder and formatter for wide numbers, written from the specifications.

As a script, it writes fuzzer seeds into a directory."""

import random
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from ctf2 import format_single_event_metadata, make_fixed_length, make_location, make_object

ORDERS = [
    {"byte-order": byte_order, "bit-order": bit_order}
    for byte_order in ("little-endian", "big-endian")
    for bit_order in ("first-to-last", "last-to-first")
]
UNSIGNED, SIGNED = (
    make_object("variable-length-unsigned-integer"),
    make_object("variable-length-signed-integer"),
)
FORMATS = {16: (5, 10), 128: (15, 112)}  # bits of the exponent and of the fraction


def make_float(length, **properties):
    return make_fixed_length("floating-point-number", length, **properties)


def encode_leb128(value, is_signed=False, padding=0):
    length = (~value if value < 0 else value).bit_length() + is_signed
    count = max(1, -(-length // 7)) + padding
    return bytes(value >> 7 * i & 127 | 128 * (i + 1 < count) for i in range(count))


def encode_rows(members, rows):
    """Encodes bit by bit, as in section 6.4.3 of CTF 2. A row has an integer for each member."""
    data, position = bytearray(), 0
    for row in rows:
        for field_class, value in zip(members.values(), row, strict=True):
            if "length" not in field_class:
                data += encode_leb128(value, field_class == SIGNED)
                position = 8 * len(data)
                continue
            is_big = field_class["byte-order"] == "big-endian"
            indices = range(field_class["length"])
            is_backwards = (
                field_class.get("bit-order", ORDERS[3 * is_big]["bit-order"]) == "last-to-first"
            )
            for index in reversed(indices) if is_backwards else indices:
                data += bytes(position % 8 == 0)
                data[-1] |= (value >> index & 1) << (7 - position % 8 if is_big else position % 8)
                position += 1
    return bytes(data)


def get_magnitude(bits, length):
    """Returns the absolute value of a float. Infinity maps to the power of two after the maximum."""
    exponent_bits, fraction_bits = FORMATS[length]
    biased, fraction = divmod(bits % 2 ** (length - 1), 2**fraction_bits)
    exponent = max(biased, 1) - 2 ** (exponent_bits - 1) + 1 - fraction_bits
    return (fraction + (biased > 0) * 2**fraction_bits) * Fraction(2) ** exponent


def get_shortest_decimal(bits, length):
    """Returns the nearest of the shortest decimals that round-trip, or the JSON string for a NaN
    or an infinity."""
    exponent_bits, fraction_bits = FORMATS[length]
    is_negative, rest = divmod(bits, 2 ** (length - 1))
    sign, infinity = "-" * is_negative, 2**exponent_bits - 1 << fraction_bits
    if rest >= infinity:
        return "NaN" if rest > infinity else sign + "Infinity"
    if not rest:
        return Decimal(sign + "0")
    size = get_magnitude(rest, length)
    low, high = ((size + get_magnitude(rest + step, length)) / 2 for step in (-1, 1))
    gap = high - low
    power = (gap.numerator.bit_length() - gap.denominator.bit_length()) * 30103 // 100000 + 2
    while True:
        unit = Fraction(10) ** power
        candidates = [
            digits
            for digits in (round(size / unit), size // unit, size // unit + 1)
            if low < digits * unit < high or (bits % 2 == 0 and digits * unit in (low, high))
        ]
        if candidates:
            return Decimal(f"{sign}{candidates[0]}e{power}")
        power -= 1


def generate_integer(rng, length, is_signed):
    size = rng.choice([length, length, rng.randint(1, length), min(length, 64), 65])
    size = min(size, length) - is_signed
    value = rng.choice([rng.getrandbits(size), 2**size - 1, 2**size // 2])
    return ~value if is_signed and rng.getrandbits(1) else value


def generate_float(rng, length):
    """Returns the bits of a float. Its only NaN is the default quiet one, since JSON has no other."""
    exponent_bits, fraction_bits = FORMATS[length]
    max_exponent = 2**exponent_bits - 1
    biased = rng.choice(
        [
            0,
            1,
            max_exponent - 1,
            max_exponent,
            rng.randrange(max_exponent),
            max_exponent // 2 + 3,
            max_exponent // 2 - 5,
        ]
    )
    fraction = rng.choice([0, 1, 2**fraction_bits - 1, rng.getrandbits(fraction_bits)])
    if biased == max_exponent and fraction:
        return 2 * max_exponent + 1 << fraction_bits - 1
    return (rng.getrandbits(1) << exponent_bits | biased) << fraction_bits | fraction


def generate_value(rng, field_class):
    if "floating" in field_class["type"]:
        return generate_float(rng, field_class["length"])
    length = field_class.get("length") or rng.choice([64, 65, 70, 200, 4096])
    return generate_integer(rng, length, "-signed" in field_class["type"])


def generate_rows(rng):
    """Returns the members of an event, most of them not byte-aligned, and eight rows of values."""
    orders = rng.choice([ORDERS[:2], ORDERS[2:]])
    members = {}
    for index in range(5):
        length = rng.choice([65, 72, 113, 128, 168, rng.randint(65, 400), 4096])
        order = rng.choice(orders)
        members[f"gap{index}"] = make_fixed_length(length=rng.randint(1, 7), **orders[0])
        members[f"n{index}"] = rng.choice(
            [
                make_fixed_length(field_class, length, **order)
                for field_class in ("unsigned-integer", "signed-integer", "bit-array")
            ]
            + [make_float(16, **order), make_float(128, **order)]
        )
    members.update(u=UNSIGNED, s=SIGNED)
    return members, [
        [generate_value(rng, field_class) for field_class in members.values()] for _ in range(8)
    ]


def get_expected_fields(members, row):
    """Returns the expected JSON fields of `row`, with floats from `get_shortest_decimal`."""
    return {
        name: get_shortest_decimal(value, field_class["length"])
        if "floating" in field_class["type"]
        else value
        for (name, field_class), value in zip(members.items(), row, strict=True)
    }


TSDL = """/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = be; };
event { name = e; fields := struct {
    enum : integer { size = 72; } { two = 2 } n;
    integer { size = 68; signed = true; base = 16; } list[n];
    floating_point { exp_dig = 5; mant_dig = 11; } half;
    floating_point { exp_dig = 15; mant_dig = 113; byte_order = le; } quad; }; };"""
TSDL_STREAM = bytes.fromhex(
    "000000000000000002 ffffffffffffffffe10000000000000000 3555" + "55" * 14 + "fd3f"
)
LABELLED = {
    "tag": make_fixed_length(
        "signed-integer", 72, mappings={"small": [[-5, 5]], "top": [[2**63, 2**64 - 1]]}
    ),
    "map": make_fixed_length("bit-map", 72, flags={"low": [[0, 0]], "high": [[64, 71]]}),
    "truth": make_fixed_length("boolean", 72),
    "varying": {**UNSIGNED, "mappings": {"all": [[0, 2**64 - 1]]}},
}


def make_blob_members(field_class):
    return {
        "n": field_class,
        "data": make_object("dynamic-length-blob", length_field_location=make_location("n")),
    }


if __name__ == "__main__":
    inputs = [
        (TSDL, TSDL_STREAM),
        (
            format_single_event_metadata(make_blob_members(UNSIGNED)),
            encode_leb128(1, padding=12) + b"x",
        ),
    ]
    inputs.append(
        (
            format_single_event_metadata(LABELLED),
            encode_rows(LABELLED, [[2**63, 2**70, 2**70, 2**70]]),
        )
    )
    for seed in range(20):
        members, rows = generate_rows(random.Random(seed))
        inputs.append((format_single_event_metadata(members), encode_rows(members, rows[:1])))
    for number, (text, data) in enumerate(inputs):
        Path(sys.argv[1], f"wide-{number}").write_bytes(text.encode() + b"\n%%\n" + data)
