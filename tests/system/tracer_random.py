"""Random barectf configurations, each with calls of its tracing functions."""

import random

import tracer_support as tracer


class RandomTracer:
    def __init__(self, seed, byte_order="le"):
        self.rng = rng = random.Random(seed)
        clock = rng.choice([None, "uint32_t", "uint64_t"])
        common, extra = (
            self.generate_members(rng.choice([0, 0, 2])),
            self.generate_members(rng.choice([0, 2])),
        )
        scopes = {
            f"{rng.choice('eEzA')}{i}": (
                self.generate_members(rng.choice([0, 0, 2])),
                self.generate_members(i),
            )
            for i in range(6)
        }
        packet = {
            "total-size-field-type": self.generate_feature(32),
            "content-size-field-type": self.generate_unsigned_type(rng.randint(15, 32)),
            "discarded-event-records-counter-snapshot-field-type": self.generate_feature(9, False),
            "sequence-number-field-type": self.generate_feature(9, False),
        }
        header = {"type-id-field-type": self.generate_feature(3)}
        if clock:
            header["timestamp-field-type"] = self.generate_feature(12, False)
            packet["beginning-timestamp-field-type"] = self.generate_feature(16)
            packet["end-timestamp-field-type"] = self.generate_feature(16)
        stream = {
            "$features": {"packet": packet, "event-record": header},
            "packet-context-field-type-extra-members": tracer.make_structure(**extra)["members"],
            "event-record-common-context-field-type": self.generate_scope(common),
        }
        events = {
            name: {
                "specific-context-field-type": self.generate_scope(context),
                "payload-field-type": self.generate_scope(payload),
            }
            for name, (context, payload) in scopes.items()
        }
        trace = {
            "native-byte-order": byte_order,
            "uuid": rng.choice([None, "79e49040-21b5-42d4-a873-677261696e65"]),
            "$features": {"data-stream-type-id-field-type": self.generate_feature(1, False)},
        }
        self.configuration = tracer.format_configuration(
            events, stream, trace, {"$c-type": clock} if clock else None
        )
        calls = ["open_packet(NULL);"]
        for name in rng.choices(list(scopes), k=80):
            calls.append(
                f"barectf_trace_{name}(ctx{self.generate_arguments(common, *scopes[name])});"
            )
        self.event_count = len(calls) - 1
        self.program_arguments = "\n".join(calls), 1024, clock, self.generate_arguments(extra)

    def generate_unsigned_type(self, size):
        alignment = self.rng.choice([None, None, 1, 2, 8, 16, 32, 64])
        return {"class": "uint", "size": size, "alignment": alignment}

    def generate_feature(self, min_size, *others):
        return self.rng.choice(
            [True, self.generate_unsigned_type(self.rng.randint(min_size, 64)), *others]
        )

    def generate_element_type(self, depth=0):
        rng = self.rng
        field_type = rng.choice(["integer"] * 4 + ["enumeration", "real", "string", "array"])
        if field_type == "array" and depth < 2:
            inner = self.generate_element_type(depth + 1)
            return {
                "class": "static-array",
                "length": rng.randint(0, 3),
                "element-field-type": inner,
            }
        if field_type == "string":
            return {"class": "string"}
        if field_type == "real":
            # barectf turns a real with any other alignment into an integer.
            size = rng.choice([32, 64])
            return {"class": "real", "size": size, "alignment": size}
        number = self.generate_unsigned_type(
            rng.choice([8, 16, 32, 64, rng.randint(2, 64), rng.randint(2, 9)])
        )
        if field_type == "enumeration":
            return {**number, "class": "uenum", "mappings": {"A": [0], "b c": [[1, 2], 3]}}
        base = rng.choice([None, "hex", "bin"])
        return {**number, "class": rng.choice(["uint", "sint"]), "preferred-display-base": base}

    def generate_members(self, count):
        def generate_member():
            if self.rng.random() < 0.2:
                return {
                    "class": "dynamic-array",
                    "element-field-type": self.generate_element_type(1),
                }
            return self.generate_element_type()

        return {f"m{i}": generate_member() for i in range(count)}

    def generate_scope(self, members):
        alignment = self.rng.choice([None, None, 8, 128])
        return (
            {**tracer.make_structure(**members), "minimum-alignment": alignment}
            if members
            else None
        )

    def generate_value(self, field_type, length=None):
        """Returns the C type of `field_type`, and a random literal of that type."""
        rng = self.rng
        if "element-field-type" in field_type:
            element = field_type["element-field-type"]
            items = [
                self.generate_value(element)[1] for _ in range(field_type.get("length", length))
            ]
            return tracer.format_c_array(self.generate_value(element)[0], items)
        if field_type["class"] == "string":
            return "const char *", tracer.format_c_string("é" + "x" * rng.randint(0, 9))
        if field_type["class"] == "real":
            return "float" if field_type["size"] == 32 else "double", str(
                rng.randint(-999, 999) / 8
            )
        c_type = tracer.get_c_integer_type(field_type["size"], field_type["class"] == "sint")
        return c_type, f"({c_type}){rng.getrandbits(64)}U"

    def generate_arguments(self, *scopes):
        text = ""
        for field_type in (field_type for members in scopes for field_type in members.values()):
            length = self.rng.randint(0, 4)
            text += f", {length}" if field_type["class"] == "dynamic-array" else ""
            text += f", {self.generate_value(field_type, length)[1]}"
        return text
