"""Generates random CTF 1.8 traces with an independent encoder, and their expected text."""

import struct

WORDS = ["a", "two words", 'quo"te', "tab\there", "caf\u00e9", "x" * 40]


class BitWriter:
    def __init__(self, big_endian):
        self.big_endian = big_endian
        self.bits = []

    def pad_to_alignment(self, alignment):
        self.bits += [0] * (-len(self.bits) % alignment)

    def write_bits(self, value, length):
        order = range(length)
        self.bits += [value >> i & 1 for i in (reversed(order) if self.big_endian else order)]

    def to_bytes(self):
        self.pad_to_alignment(8)
        step = 1 if self.big_endian else -1
        groups = (self.bits[i : i + 8][::step] for i in range(0, len(self.bits), 8))
        return bytes(int("".join(map(str, group)), 2) for group in groups)


class FieldType:
    """`encode_value` appends a random value to a BitWriter, and returns its expected text."""

    alignment = 1
    suffix = ""

    def __init__(self, rng):
        self.rng = rng


class Integer(FieldType):
    def __init__(self, rng, size=None, signed=None):
        super().__init__(rng)
        self.size = size or rng.choice([1, 3, 8, 13, 16, 32, 57, 63, 64])
        self.alignment = rng.choice([1, 1, 2, 8, 8, 32, 64])
        self.signed = rng.random() < 0.4 if signed is None else signed
        self.tsdl = f"integer {{ size = {self.size}; align = {self.alignment}; signed = {int(self.signed)}; }}"

    def encode_value(self, writer, value=None):
        if value is None:
            value = self.rng.getrandbits(self.rng.randint(1, self.size))
        writer.pad_to_alignment(self.alignment)
        writer.write_bits(value, self.size)
        return str(value - (value >> self.size - 1 << self.size if self.signed else 0))


class Float(FieldType):
    def __init__(self, rng):
        super().__init__(rng)
        self.code, exponent, mantissa = rng.choice([("f", 8, 24), ("d", 11, 53)])
        self.alignment = rng.choice([8, 32])
        self.tsdl = f"floating_point {{ exp_dig = {exponent}; mant_dig = {mantissa}; align = {self.alignment}; }}"

    def encode_value(self, writer):
        raw = struct.pack(f">{self.code}", self.rng.uniform(-9, 9) * 10 ** self.rng.randint(-8, 8))
        writer.pad_to_alignment(self.alignment)
        writer.write_bits(int.from_bytes(raw), 8 * len(raw))
        return f"{struct.unpack(f'>{self.code}', raw)[0]:g}"


class String(FieldType):
    alignment = 8
    tsdl = "string"

    def encode_value(self, writer):
        word = self.rng.choice(WORDS)
        writer.pad_to_alignment(8)
        for byte in word.encode() + b"\0":
            writer.write_bits(byte, 8)
        return '"' + word.replace('"', '\\"').replace("\t", "\\t") + '"'


def format_declaration(name, field_type):
    return f"{field_type.tsdl} {name}{field_type.suffix}; "


def format_list(opening, items, closing):
    return f"{opening} {', '.join(items)} {closing}" if items else f"{opening} {closing}"


class Array(FieldType):
    def __init__(self, rng, element, length):
        super().__init__(rng)
        self.element, self.length = element, length
        self.alignment = element.alignment
        self.tsdl, self.suffix = element.tsdl, f"[{length}]{element.suffix}"

    def encode_value(self, writer, length=None):
        writer.pad_to_alignment(self.alignment)
        count = self.length if length is None else length
        return format_list(
            "[", [f"[{i}] = {self.element.encode_value(writer)}" for i in range(count)], "]"
        )


class Structure(FieldType):
    def __init__(self, rng, members):
        super().__init__(rng)
        self.members = members
        self.alignment = max([1] + [field_type.alignment for field_type in members.values()])
        self.tsdl = (
            f"struct {{ {''.join(format_declaration(*member) for member in members.items())}}}"
        )

    def encode_value(self, writer):
        writer.pad_to_alignment(self.alignment)
        return self.format_members(
            [field_type.encode_value(writer) for field_type in self.members.values()]
        )

    def format_members(self, texts):
        return format_list(
            "{", [f"{name} = {text}" for name, text in zip(self.members, texts, strict=True)], "}"
        )


class Sequence(Structure):
    def __init__(self, rng, element):
        super().__init__(
            rng, {"size": Integer(rng, 3, False), "items": Array(rng, element, "size")}
        )

    def encode_value(self, writer):
        writer.pad_to_alignment(self.alignment)
        length = self.rng.randint(0, 3)
        return self.format_members(
            [
                self.members["size"].encode_value(writer, length),
                self.members["items"].encode_value(writer, length),
            ]
        )


class Variant(Structure):
    def __init__(self, rng, options):
        self.options, self.tag = options, Integer(rng, 2, False)
        tag, variant = FieldType(rng), FieldType(rng)
        tag.alignment, tag.tsdl = self.tag.alignment, f"enum : {self.tag.tsdl} {{ o0, o1, o2 }}"
        variant.tsdl = f"variant <tag> {{ {''.join(format_declaration(f'o{i}', field_type) for i, field_type in enumerate(options))}}}"
        super().__init__(rng, {"tag": tag, "value": variant})

    def encode_value(self, writer):
        option_index = self.rng.randrange(3)
        tag = f'( "o{option_index}" : container = {self.tag.encode_value(writer, option_index)} )'
        return self.format_members(
            [tag, f"{{ {self.options[option_index].encode_value(writer)} }}"]
        )


def generate_structure(rng, depth):
    return Structure(rng, {f"m{i}": generate_type(rng, depth) for i in range(rng.randint(1, 4))})


def generate_type(rng, depth):
    def generate_inner_type():
        return generate_type(rng, depth - 1)

    generators = [lambda: Integer(rng)] * 3 + [lambda: Float(rng), lambda: String(rng)]
    if depth:
        generators += [
            lambda: generate_structure(rng, depth - 1),
            lambda: Array(rng, generate_inner_type(), rng.randint(0, 3)),
            lambda: Sequence(rng, generate_inner_type()),
            lambda: Variant(rng, [generate_inner_type() for _ in range(3)]),
        ]
    return rng.choice(generators)()


def generate_random_trace(rng, event_count=30):
    """Returns the metadata, one packet, and the lines that `--clock-cycles --no-delta` prints."""
    writer = BitWriter(big_endian=rng.random() < 0.5)
    identifier, timestamp = (
        Integer(rng, rng.choice([2, 8]), False),
        Integer(rng, rng.choice([7, 32, 64]), False),
    )
    header = Structure(rng, {"id": identifier, "timestamp": timestamp})
    context = generate_structure(rng, 1)
    payloads = [generate_structure(rng, 3) for _ in range(3)]
    metadata = f"""/* CTF 1.8 */
        trace {{ major = 1; minor = 8; byte_order = {"be" if writer.big_endian else "le"}; }};
        typealias integer {{ size = 64; }} := wide;
        stream {{
            packet.context := struct {{ wide content_size, packet_size, timestamp_begin, timestamp_end; }};
            event.header := {header.tsdl}; event.context := {context.tsdl}; }};
    """ + "".join(
        f"event {{ id = {i}; name = e{i}; fields := {field_type.tsdl}; }};\n"
        for i, field_type in enumerate(payloads)
    )

    writer.write_bits(0, 256)
    clock, lines = 0, []
    for _ in range(event_count):
        index, clock = rng.randrange(3), clock + rng.randrange(100)
        writer.pad_to_alignment(header.alignment)
        identifier.encode_value(writer, index)
        timestamp.encode_value(writer, clock % 2**timestamp.size)
        lines.append(
            f"[{clock:020}] e{index}: {context.encode_value(writer)}, {payloads[index].encode_value(writer)}"
        )
    content, data = len(writer.bits), writer.to_bytes()
    packet_prefix = struct.pack(
        ">4Q" if writer.big_endian else "<4Q", content, 8 * len(data), 0, clock
    )
    return metadata, packet_prefix + data[32:], lines
