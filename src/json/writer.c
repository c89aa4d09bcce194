/* The writer needs no stack: a comma precedes a value exactly if the previous token ended a value.
 * Separators are written with the token that follows them, so no output is ever removed. */
#include "json/writer.h"

#include "text/digits.h"
#include "text/shortest.h"

#include <math.h>

/* Bytes to reserve for a number or a keyword, with quotes. */
constexpr size_t SCALAR_RESERVE = CTK_SHORTEST_BUFFER_SIZE + 2;

static void write_byte(struct ctk_sink *sink, char byte)
{
    if (ctk_sink_reserve(sink, 1))
        *sink->out++ = byte;
}

static void write_line_break(struct ctk_json_writer *writer)
{
    struct ctk_sink *sink = writer->sink;
    size_t indent_size = (size_t)writer->depth * writer->indent_width;
    writer->needs_line_break = false;
    if (!ctk_sink_reserve(sink, 1 + indent_size))
        return;
    *sink->out++ = '\n';
    memset(sink->out, ' ', indent_size);
    sink->out += indent_size;
}

/* Writes the separators and the key that precede a value. */
static void begin_value(struct ctk_json_writer *writer, const char *key)
{
    struct ctk_sink *sink = writer->sink;
    if (writer->needs_comma)
        write_byte(sink, ',');
    if (writer->needs_line_break)
        write_line_break(writer);
    else if (writer->needs_comma && writer->has_spaces)
        write_byte(sink, ' ');
    writer->needs_comma = true;
    if (!key)
        return;
    write_byte(sink, '"');
    ctk_json_append_string(writer, (ctk_bytes){key, strlen(key)});
    write_byte(sink, '"');
    write_byte(sink, ':');
    if (writer->has_spaces)
        write_byte(sink, ' ');
}

/* Also reserves SCALAR_RESERVE bytes. Returns false if the sink has failed. */
static bool begin_scalar(struct ctk_json_writer *writer, const char *key)
{
    begin_value(writer, key);
    return ctk_sink_reserve(writer->sink, SCALAR_RESERVE);
}

static void begin_container(struct ctk_json_writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    write_byte(writer->sink, bracket);
    writer->depth++;
    writer->needs_comma = false;
}

static void end_container(struct ctk_json_writer *writer, char bracket)
{
    writer->depth--;
    if (writer->needs_line_break)
        write_line_break(writer);
    write_byte(writer->sink, bracket);
    writer->needs_comma = true;
}

void ctk_json_begin_object(struct ctk_json_writer *writer, const char *key)
{
    begin_container(writer, key, '{');
}

void ctk_json_end_object(struct ctk_json_writer *writer)
{
    end_container(writer, '}');
}

void ctk_json_begin_array(struct ctk_json_writer *writer, const char *key)
{
    begin_container(writer, key, '[');
}

void ctk_json_end_array(struct ctk_json_writer *writer)
{
    end_container(writer, ']');
}

void ctk_json_write_null(struct ctk_json_writer *writer, const char *key)
{
    ctk_json_write_raw(writer, key, "null");
}

void ctk_json_write_boolean(struct ctk_json_writer *writer, const char *key, bool value)
{
    ctk_json_write_raw(writer, key, value ? "true" : "false");
}

void ctk_json_write_unsigned(struct ctk_json_writer *writer, const char *key, uint64_t value)
{
    if (begin_scalar(writer, key))
        writer->sink->out = ctk_put_unsigned(writer->sink->out, value);
}

void ctk_json_write_signed(struct ctk_json_writer *writer, const char *key, int64_t value)
{
    if (begin_scalar(writer, key))
        writer->sink->out = ctk_put_signed(writer->sink->out, value);
}

void ctk_json_write_double(struct ctk_json_writer *writer, const char *key, double value)
{
    if (!begin_scalar(writer, key))
        return;
    char *out = writer->sink->out;
    if (!isfinite(value))
        *out++ = '"';
    out = ctk_put_shortest_double(out, value);
    if (!isfinite(value))
        *out++ = '"';
    writer->sink->out = out;
}

void ctk_json_write_string(struct ctk_json_writer *writer, const char *key, const char *text)
{
    if (!text) {
        ctk_json_write_null(writer, key);
        return;
    }
    ctk_json_begin_string(writer, key);
    ctk_json_append_string(writer, (ctk_bytes){text, strlen(text)});
    ctk_json_end_string(writer);
}

void ctk_json_write_raw(struct ctk_json_writer *writer, const char *key, const char *json)
{
    begin_value(writer, key);
    ctk_sink_write_bytes(writer->sink, (ctk_bytes){json, strlen(json)});
}

void ctk_json_begin_string(struct ctk_json_writer *writer, const char *key)
{
    begin_value(writer, key);
    write_byte(writer->sink, '"');
}

void ctk_json_append_string(struct ctk_json_writer *writer, ctk_bytes text)
{
    struct ctk_sink *sink = writer->sink;
    while (text.size) {
        /* Chunks bound the worst-case reservation for a long string. */
        ctk_bytes chunk = ctk_split_text_chunk(&text, CTK_UTF8);
        if (!ctk_sink_reserve(sink, CTK_JSON_MAX_EXPANSION * chunk.size))
            return;
        sink->out = ctk_json_escape_text(sink->out, chunk, writer->escape_mode);
    }
}

void ctk_json_end_string(struct ctk_json_writer *writer)
{
    write_byte(writer->sink, '"');
}
