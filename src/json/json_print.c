/* JSON trees as indented text. yajl's generator is not used, because its nesting limit is lower
 * than that of field classes. */
#include "json/json.h"
#include "json/writer.h"

constexpr size_t FLUSH_THRESHOLD = 64 << 10;

static void flush_sink(struct ctk_sink *sink, FILE *out)
{
    if (ctk_sink_has_failed(sink))
        return;
    ctk_bytes content = ctk_sink_get_content(sink);
    fwrite(content.data, 1, content.size, out);
    sink->out = sink->buffer.data;
}

static void write_value(struct ctk_json_writer *writer, const char *key,
                        const struct ctk_json *value, FILE *out)
{
    if (value->type == CTK_JSON_STRING) {
        ctk_json_begin_string(writer, key);
        ctk_json_append_string(writer, (ctk_bytes){value->text, value->size});
        ctk_json_end_string(writer);
        return;
    }
    bool is_object = value->type == CTK_JSON_OBJECT;
    if (!is_object && value->type != CTK_JSON_ARRAY) {
        ctk_json_write_raw(writer, key, value->text);
        return;
    }
    bool is_multiline = value->first && (is_object || value->first->type == CTK_JSON_OBJECT);
    (is_object ? ctk_json_begin_object : ctk_json_begin_array)(writer, key);
    for (const struct ctk_json *child = value->first; child; child = child->next) {
        if (is_multiline)
            ctk_json_break_line(writer);
        write_value(writer, is_object ? child->key : nullptr, child, out);
        if (ctk_sink_get_content(writer->sink).size >= FLUSH_THRESHOLD)
            flush_sink(writer->sink, out);
    }
    if (is_multiline)
        ctk_json_break_line(writer);
    (is_object ? ctk_json_end_object : ctk_json_end_array)(writer);
}

bool ctk_json_print(const struct ctk_json *value, FILE *out)
{
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_json_writer writer = {
        .sink = &sink,
        .escape_mode = CTK_JSON_ESCAPE_METADATA,
        .has_spaces = true,
        .indent_width = 2,
    };
    write_value(&writer, nullptr, value, out);
    flush_sink(&sink, out);
    bool is_complete = !ctk_sink_has_failed(&sink);
    ctk_sink_free(&sink);
    return is_complete;
}
