"""Random tracer configurations with features that barectf lacks, with calls and expected values."""

import random
from dataclasses import dataclass

import tracer_support as tracer


@dataclass
class Boolean:
    value: bool


def convert_to_json(value, version):
    if isinstance(value, Boolean):
        labelled = {"value": int(value.value), "labels": [str(value.value).lower()]}
        return value.value if version == 2 else labelled
    if isinstance(value, dict):
        return {name: convert_to_json(member, version) for name, member in value.items()}
    return [convert_to_json(item, version) for item in value] if isinstance(value, list) else value


class NestedTracer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.has_bit_fields = seed % 3 != 0
        payloads = {f"e{i}": self.generate_structure_type(0) for i in range(5)}
        events = {
            name: {"id": rng.choice([i, 40 + i]), "payload-field-type": payload}
            for i, (name, payload) in enumerate(payloads.items())
        }
        stream = {"$features": {"event-record": {"compact-header": rng.random() < 0.5}}}
        order = {"native-byte-order": rng.choice(["le", "be"])}
        self.configuration = tracer.format_configuration(events, stream, order, clock={})
        self.calls, self.values = "", []
        for name in rng.choices(list(payloads), k=40):
            arguments, value = self.generate_value(payloads[name])
            self.calls += f"barectf_trace_{name}({', '.join(['ctx', *arguments])});\n"
            self.values.append(value)

    def get_expected_values(self, version):
        return convert_to_json(self.values, version)

    def generate_number_type(self, field_type, min_size=1):
        rng = self.rng
        size = rng.randint(min_size, 64) if self.has_bit_fields else 8 * rng.randint(1, 8)
        return {
            "class": field_type,
            "size": size,
            "alignment": rng.choice([None, None, 1, 8, 16, 64]),
        }

    def generate_member_type(self, depth):
        field_type = self.rng.choice(["uint", "uint", "bool", "string", "array", "structure"])
        if field_type == "structure" and depth < 3:
            return self.generate_structure_type(depth + 1)
        if field_type == "array":
            element = self.generate_number_type(self.rng.choice(["uint", "bool"]))
            return {"class": "static-array", "length": 2, "element-field-type": element}
        return (
            {"class": field_type}
            if field_type == "string"
            else self.generate_number_type("bool" if field_type == "bool" else "uint")
        )

    def generate_structure_type(self, depth):
        members = {}
        for i in range(self.rng.randint(0 if depth else 2, 3)):
            choice = self.rng.random()
            if choice < 0.3 and depth < 3:
                members[f"tag{i}"] = {
                    **self.generate_number_type("uenum", 2),
                    "mappings": {"a": [0], "b": [[1, 2]]},
                }
                options = tracer.make_structure(
                    a=self.generate_member_type(depth + 1), b=self.generate_member_type(depth + 1)
                )
                members[f"m{i}"] = {
                    "class": "variant",
                    "selector": f"tag{i}",
                    "options": options["members"],
                }
            elif choice < 0.45:
                members[f"m{i}"] = {
                    "class": "dynamic-array",
                    "element-field-type": self.generate_number_type("uint"),
                }
            else:
                members[f"m{i}"] = self.generate_member_type(depth)
        return tracer.make_structure(**members)

    def generate_member_values(self, entries):
        arguments, values = [], {}
        for name, member in (item for entry in entries for item in entry.items()):
            field_type = member["field-type"]
            member_arguments, value = self.generate_value(field_type)
            if field_type["class"] == "dynamic-array":
                values[f"_{name}_len"] = len(value)
                member_arguments = [str(len(value)), *member_arguments]
            elif field_type["class"] == "variant":
                (label,) = values[field_type["selector"]]["labels"]
                value = {label: value[label]}
            arguments += member_arguments
            values[name] = value
        return arguments, values

    def generate_value(self, field_type):
        """Returns the C arguments for a random value of `field_type`, and its expected JSON value."""
        rng = self.rng
        if field_type["class"] in ("structure", "variant"):
            return self.generate_member_values(field_type.get("members", field_type.get("options")))
        if element := field_type.get("element-field-type"):
            items = [
                self.generate_value(element)
                for _ in range(field_type.get("length", rng.randint(0, 3)))
            ]
            c_type = (
                "bool"
                if element["class"] == "bool"
                else tracer.get_c_integer_type(element["size"], False)
            )
            literal = tracer.format_c_array(c_type, [arguments[0] for arguments, _ in items])[1]
            return [literal], [value for _, value in items]
        if field_type["class"] == "string":
            text = "x" * rng.randint(0, 5)
            return [tracer.format_c_string(text)], text
        if field_type["class"] == "bool":
            bit = rng.getrandbits(1)
            return [str(bit)], Boolean(bool(bit))
        if field_type["class"] == "uenum":
            tag = rng.randint(0, 2)
            return [str(tag)], {"value": tag, "labels": ["b" if tag else "a"]}
        number = rng.getrandbits(field_type["size"])
        return [f"{number}U"], number
