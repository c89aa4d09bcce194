"""Generates tracers, and builds and runs programs that call them."""

import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from support import CTFKIT, ENVIRONMENT, ROOT, SANITIZED, TIMEOUT_SECONDS

SEED_COUNT = int(os.environ.get("CTFKIT_TRACER_SEEDS", "4"))
TAG = "--- !<tag:barectf.org,2020/3/config>\n"
WARNING_FLAGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZER_FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CHECKED_FLAGS = ["-std=c99", *WARNING_FLAGS, *SANITIZER_FLAGS]

# A platform that uses only barectf's API. Its clock increments at each read.
PROGRAM = """
#include "barectf.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct barectf_default_ctx context, *const ctx = &context;
static FILE *file;
static int is_full;
static void (*on_close)(void);

#ifdef CLOCK
static uint64_t now;
static CLOCK read_clock(void *data) { (void)data; return (CLOCK)now++; }
#endif
static int is_backend_full(void *data) { (void)data; return is_full; }
static void open_packet(void *data) { (void)data; barectf_default_open_packet(ctx%(context)s); }
static void close_packet(void *data)
{
    (void)data;
    barectf_default_close_packet(ctx);
    fwrite(barectf_packet_buf_addr(ctx), 1, barectf_packet_buf_size(ctx), file);
    memset(barectf_packet_buf_addr(ctx), FILL, barectf_packet_buf_size(ctx));
    if (on_close)
        on_close();
}
%(definitions)s
int main(int count, char **words)
{
    struct barectf_platform_callbacks callbacks;
    uint8_t *buffer = (uint8_t *)memset(malloc(%(size)d), FILL, %(size)d);
    file = fopen(words[count - 1], "wb");
#ifdef CLOCK
    callbacks.default_clock_get_value = read_clock;
#endif
    callbacks.is_backend_full = is_backend_full;
    callbacks.open_packet = open_packet;
    callbacks.close_packet = close_packet;
    barectf_init(ctx, buffer, %(size)d, callbacks, NULL);
    %(body)s
    if (barectf_packet_is_open(ctx))
        close_packet(NULL);
    free(buffer);
    return fclose(file);
}
"""

# A program for the headers of platforms/. The placeholders are includes, definitions and the body.
PLATFORM_PROGRAM = """
#include "barectf.h"
%s
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

static uint32_t now;
static uint32_t read_clock(void *platform) { (void)platform; return now++; }
static const ctfkit_callbacks callbacks = {.default_clock_get_value = read_clock};
/* At an odd address, for UBSan to see any unaligned access. */
static union { uint64_t alignment; uint8_t bytes[1 + 4 * 256]; } storage;
static uint8_t *const memory = storage.bytes + 1;

static void ticks(ctfkit_context *trace, uint32_t first, uint32_t end)
{
    while (first < end)
        CTFKIT_STREAM(trace_tick)(trace, first++);
}
%s
int main(int count, char **words)
{
    const char *argument = words[count - 1];
    %s
    return 0;
}
"""


def requires_programs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return unittest.skipIf(missing, f"not installed: {', '.join(missing)}")


release_only = unittest.skipIf(SANITIZED, "sanitizers add no coverage to this test")


def run_command(*command, env=ENVIRONMENT, **options):
    """Returns the standard output of `command`. Raises AssertionError unless its status is 0."""
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        encoding="utf-8",
        env=env,
        timeout=TIMEOUT_SECONDS,
        check=False,
        **options,
    )
    if result.returncode:
        raise AssertionError(f"{command}: status {result.returncode}\n{result.stderr}")
    return result.stdout


def read_events(trace):
    return [json.loads(line) for line in run_command(CTFKIT, trace, "-o", "jsonl").splitlines()]


def read_code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def make_structure(**members):
    entries = [{name: {"field-type": field_type}} for name, field_type in members.items()]
    return {"class": "structure", "members": entries}


def format_configuration(events, stream=(), trace=(), clock=None, options=None, environment=None):
    """Returns a configuration with one stream type. `events` maps each name to a payload type or
    to a complete event record type."""
    stream = {
        "$is-default": True,
        "event-record-types": {
            name: {"payload-field-type": event} if "class" in event else event
            for name, event in events.items()
        },
        **dict(stream),
    }
    field_type = {
        "$include": ["stdint.yaml", "stdreal.yaml", "stdmisc.yaml"],
        "native-byte-order": "le",
        "data-stream-types": {"default": stream},
        **dict(trace),
    }
    if clock is not None:
        field_type["clock-types"] = {"default": clock}
        stream["$default-clock-type-name"] = "default"
    root = {"trace": {"type": field_type, "environment": environment}}
    return TAG + json.dumps({"options": {"code-generation": options or {}}, **root}, indent=1)


def generate_tracer(directory, source, *options, generator=CTFKIT):
    """`source` is a path or text. Returns the trace's directory, which has the metadata."""
    trace = directory / "trace"
    trace.mkdir(parents=True, exist_ok=True)
    if not isinstance(source, Path):
        (directory / "config.yaml").write_text(source)
        source = directory / "config.yaml"
    run_command(generator, "generate", "--metadata-dir", trace, *options, source, cwd=directory)
    return trace


def format_program(body, size=256, clock=None, context="", definitions="", fill=0xEE):
    """Returns a C program. The platform sets the buffer to the byte `fill` before each packet."""
    macros = f"#define FILL {fill}\n" + (f"#define CLOCK {clock}\n" if clock else "")
    parts = {"body": body, "size": size, "context": context, "definitions": definitions}
    return macros + PROGRAM % parts


def build_program(directory, text, flags=(), compiler="gcc"):
    (directory / "main.c").write_text(text)
    sources = ["-I", ROOT / "platforms", "main.c", "barectf.c"]
    run_command(compiler, *flags, *sources, "-o", "main", cwd=directory)
    return directory / "main"


def record_stream(directory, text, flags=(), compiler="gcc", emulator=()):
    """Builds and runs a program, and returns the stream that it writes."""
    stream = directory / "trace" / "stream"
    run_command(*emulator, build_program(directory, text, flags, compiler), stream, cwd=directory)
    return stream.read_bytes()


def format_c_string(text):
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def get_c_integer_type(bits, signed):
    width = next(width for width in (8, 16, 32, 64) if bits <= width)
    return f"{'' if signed else 'u'}int{width}_t"


def format_c_array(element_type, items):
    """Returns the C type of an array and a literal, with one zero element if `items` is empty."""
    return f"{element_type} const *", f"({element_type} const[]){{{', '.join(items) or 0}}}"
