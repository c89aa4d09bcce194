"""Usage: yaml_seeds.py OUTPUT_DIRECTORY

Writes tracer configurations as seeds for the `yaml` fuzz target."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))

import tracer_support as tracer
from tracer_nested import NestedTracer
from tracer_random import RandomTracer

# Covers the features that the random configurations lack.
HANDWRITTEN = """trace:
  environment: {a: -0x10, b: text}
  type:
    $include: [stdint.yaml, part.yaml]
    trace-byte-order: be
    uuid: auto
    $features: {uuid-field-type: {class: static-array, length: 16, element-field-type: uint8}}
    clock-types:
      c: {offset: {seconds: -1, cycles: 5}, precision: 1, description: "\\x41", $c-type: long}
    data-stream-types:
      s: &s
        $default-clock-type-name: c
        $features: {packet: {crc32: yes}}
        event-record-types:
          e: {id: 3, log-level: LOUD, payload-field-type: {$inherit: t, members: [a: int8]}}
          f: {log-level: 14}
      t: {<<: *s, $is-default: true}
%%
$log-level-aliases: {LOUD: 1}
$field-type-aliases: {t: {class: struct, members: [a: uint8, _b: byte]}}
"""


def minify_configuration(text):
    """Removes nulls, quotes and indentation, so that `text` fits the fuzzer's maximum input size."""

    def drop_nulls(pairs):
        return {key: value for key, value in pairs if value is not None}

    tree = json.loads(text.removeprefix(tracer.TAG), object_pairs_hook=drop_nulls)
    return json.dumps(tree).replace('"', "")


seeds = [HANDWRITTEN, *tracer.read_code_blocks("tracer-configuration.md", "yaml")]
seeds += [
    minify_configuration(kind(i).configuration)
    for kind in (RandomTracer, NestedTracer)
    for i in range(3)
]
for number, seed in enumerate(seeds):
    Path(sys.argv[1], f"seed{number}").write_text(seed)
