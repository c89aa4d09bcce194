/* A streaming JSON writer. It inserts the separators, and appends to a sink, which records an
 * allocation failure; the caller checks the sink once, at the end. The sink may be flushed between
 * any two calls.
 *
 * Each function that starts a value takes the `key` of that value in the enclosing object, or null
 * for an array element or the root. The writer does not validate the nesting. */
#ifndef CTK_JSON_WRITER_H
#define CTK_JSON_WRITER_H

#include "base/sink.h"
#include "json/escape.h"

/* Set `sink` and any options, and zero the rest. The default is compact output. */
struct ctk_json_writer {
    struct ctk_sink *sink;
    enum ctk_json_escape_mode escape_mode;
    bool has_spaces;       /* write a space after each colon, and after each comma within a line */
    unsigned indent_width; /* spaces for each nesting level, after a line break */

    unsigned depth;
    bool needs_comma, needs_line_break;
};

/* Starts the next member, element or closing bracket on a new line, after any comma. */
static inline void ctk_json_break_line(struct ctk_json_writer *writer)
{
    writer->needs_line_break = true;
}

void ctk_json_begin_object(struct ctk_json_writer *writer, const char *key);
void ctk_json_end_object(struct ctk_json_writer *writer);
void ctk_json_begin_array(struct ctk_json_writer *writer, const char *key);
void ctk_json_end_array(struct ctk_json_writer *writer);

void ctk_json_write_null(struct ctk_json_writer *writer, const char *key);
void ctk_json_write_boolean(struct ctk_json_writer *writer, const char *key, bool value);
void ctk_json_write_unsigned(struct ctk_json_writer *writer, const char *key, uint64_t value);
void ctk_json_write_signed(struct ctk_json_writer *writer, const char *key, int64_t value);
/* Writes the shortest decimal that converts back to `value`. NaN and the infinities become the
 * strings "NaN", "Infinity" and "-Infinity". */
void ctk_json_write_double(struct ctk_json_writer *writer, const char *key, double value);
/* Writes null if `text` is null. */
void ctk_json_write_string(struct ctk_json_writer *writer, const char *key, const char *text);
/* Copies `json`, which must be one complete JSON value. */
void ctk_json_write_raw(struct ctk_json_writer *writer, const char *key, const char *json);

/* Writes a string in parts. Each part is escaped separately, so it must not end within a character.
 * Text that needs no escaping may also be written directly to the sink. */
void ctk_json_begin_string(struct ctk_json_writer *writer, const char *key);
void ctk_json_append_string(struct ctk_json_writer *writer, ctk_bytes text);
void ctk_json_end_string(struct ctk_json_writer *writer);

#endif
