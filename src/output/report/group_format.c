#include "output/report/group_format.h"

#include "base/sink.h"
#include "output/json_value.h"
#include "read/reader.h"
#include "text/digits.h"

#include <stdlib.h>

/* The first byte of an annotation. Only TEXT_EXPLICIT is followed by a null-terminated string. */
enum text_source : char { TEXT_EQUALS_JSON, TEXT_INSIDE_QUOTES, TEXT_EXPLICIT };

/* One field of a list. */
struct key_field {
    struct formatter *formatter; /* null for a derived field */
    size_t derived_index;        /* in the reader's derived fields */
    /* For the latest event; only one of the two is set. */
    ctk_value value;
    ctk_derived_value derived_value;
};

struct formatter {
    struct ctk_group_formatter base;
    struct ctk_program_cache programs;
    size_t class_count; /* that `programs` has capacity for */
    const ctk_lookup *lookup;
    struct ctk_sink sink; /* the latest key */
    /* A list of fields has these instead of `lookup` and `programs`. */
    CTK_VECTOR(struct key_field) fields;
    const struct ctk_batch_store *store;
};

static void compile_field(struct ctk_assembler *assembler, const ctk_event *event)
{
    const struct formatter *formatter =
        (const void *)((const char *)assembler->cache - offsetof(struct formatter, programs));
    ctk_emit_json_field(assembler, ctk_lookup_field(formatter->lookup, event));
}

/* Returns false if memory runs out. */
static CTK_NOINLINE bool grow_programs(struct formatter *formatter, size_t class_count)
{
    if (!ctk_program_cache_grow(&formatter->programs, class_count))
        return false;
    formatter->class_count = class_count;
    return true;
}

static ctk_bytes format_key(struct ctk_group_formatter *base, const ctk_event *event,
                            const ctk_value *value)
{
    struct formatter *formatter = (struct formatter *)base;
    size_t class_index = event->event_class->index;
    if (CTK_UNLIKELY(class_index >= formatter->class_count) &&
        !grow_programs(formatter, class_index + 1))
        return (ctk_bytes){};
    struct ctk_buffer *buffer = &formatter->sink.buffer;
    const struct ctk_program *program = ctk_get_program(&formatter->programs, event);
    char *end = program ? ctk_run_json_program(buffer, buffer->data, program, value) : nullptr;
    if (!end)
        return (ctk_bytes){};
    *end = 0;
    formatter->sink.out = end + 1;
    return (ctk_bytes){buffer->data, (size_t)(end - buffer->data)};
}

static void write_byte(struct ctk_sink *sink, char byte)
{
    if (ctk_sink_reserve(sink, 1))
        *sink->out++ = byte;
}

/* `json_size` is that of the string's JSON, with the quotes. */
static void annotate_string(struct ctk_sink *sink, ctk_bytes text, size_t json_size)
{
    if (!text.size) {
        write_byte(sink, TEXT_EQUALS_JSON);
    } else if (json_size == text.size + 2) {
        /* Every escape sequence is longer than its character, so the JSON has none. */
        write_byte(sink, TEXT_INSIDE_QUOTES);
    } else {
        write_byte(sink, TEXT_EXPLICIT);
        ctk_sink_write_bytes(sink, text);
        write_byte(sink, 0);
    }
}

/* The text has the forms "label (12)", "0x1F" and "12". A value with several labels keeps its JSON.
 */
static void annotate_integer(struct ctk_sink *sink, const ctk_value *value)
{
    const struct ctk_field_class *field_class = value->field->field_class;
    uint32_t labels[2];
    size_t label_count = ctk_value_labels(value, labels, CTK_COUNT(labels));
    bool is_hexadecimal = field_class->kind != CTK_SIGNED && field_class->display_base == 16;
    if (label_count > 1 || (!field_class->mappings && !is_hexadecimal)) {
        write_byte(sink, TEXT_EQUALS_JSON);
        return;
    }
    write_byte(sink, TEXT_EXPLICIT);
    if (label_count)
        ctk_sink_format(sink, "%s (", ctk_field_label(value->field, *labels));
    uint64_t bits = ctk_value_unsigned(value);
    if (field_class->kind == CTK_SIGNED)
        ctk_sink_format(sink, "%" PRId64, (int64_t)bits);
    else
        ctk_sink_format(sink, is_hexadecimal ? "0x%" PRIX64 : "%" PRIu64, bits);
    if (label_count)
        write_byte(sink, ')');
    write_byte(sink, 0);
}

static ctk_bytes annotate_key(struct ctk_group_formatter *base, const ctk_value *value)
{
    struct ctk_sink *sink = &((struct formatter *)base)->sink;
    const struct ctk_field_class *field_class = value->field->field_class;
    if (field_class->kind == CTK_STRING && field_class->encoding == CTK_UTF8)
        annotate_string(sink, ctk_value_bytes(value), ctk_sink_get_content(sink).size - 1);
    else if (ctk_is_integer(field_class) && !ctk_value_is_wide(value))
        annotate_integer(sink, value);
    else
        write_byte(sink, TEXT_EQUALS_JSON);
    return ctk_sink_has_failed(sink) ? (ctk_bytes){} : ctk_sink_get_content(sink);
}

struct ctk_group_formatter *ctk_create_group_formatter(const ctk_lookup *lookup)
{
    struct formatter *formatter = malloc(sizeof *formatter);
    if (!formatter)
        return nullptr;
    *formatter = (struct formatter){.base = {format_key, annotate_key},
                                    .programs = {.compile = compile_field},
                                    .lookup = lookup,
                                    .sink = ctk_sink_open()};
    if (ctk_program_cache_init(&formatter->programs, 0) && !ctk_sink_has_failed(&formatter->sink))
        return &formatter->base;
    ctk_destroy_group_formatter(&formatter->base);
    return nullptr;
}

static ctk_bytes format_derived_key(struct ctk_sink *sink, ctk_derived_value value)
{
    if (!ctk_sink_reserve(sink, CTK_OPERATION_RESERVE))
        return (ctk_bytes){};
    char *end = value.text ? ctk_put_json_string(&sink->buffer, sink->out,
                                                 (ctk_bytes){value.text, strlen(value.text)})
                           : ctk_put_unsigned(sink->out, value.number);
    if (!end)
        return (ctk_bytes){};
    sink->out = end;
    return ctk_sink_get_content(sink);
}

static ctk_bytes format_list_key(struct ctk_group_formatter *base, const ctk_event *event,
                                 size_t event_index)
{
    struct formatter *list = (struct formatter *)base;
    struct ctk_sink *sink = &list->sink;
    bool is_array = list->fields.count > 1;
    sink->out = sink->buffer.data;
    for (size_t i = 0; i < list->fields.count; i++) {
        struct key_field *field = &list->fields.items[i];
        if (field->formatter)
            field->value =
                ctk_event_value(event, ctk_lookup_field(field->formatter->lookup, event));
        else
            field->derived_value =
                ctk_get_derived_values(list->store, event_index)[field->derived_index];
        if (!field->value.field && !field->derived_value.is_known)
            return (ctk_bytes){"", 0};
        if (is_array)
            write_byte(sink, i ? ',' : '[');
        ctk_bytes key = field->formatter ? format_key(&field->formatter->base, event, &field->value)
                                         : format_derived_key(sink, field->derived_value);
        if (!key.data)
            return key;
        if (field->formatter)
            ctk_sink_write_bytes(sink, key);
    }
    if (is_array)
        write_byte(sink, ']');
    write_byte(sink, 0);
    if (ctk_sink_has_failed(sink))
        return (ctk_bytes){};
    return (ctk_bytes){sink->buffer.data, ctk_sink_get_content(sink).size - 1};
}

/* Returns the text form of `key`, which is followed by its annotation. */
static ctk_bytes get_key_text(const char *key)
{
    size_t json_size = strlen(key);
    const char *annotation = key + json_size + 1;
    if (*annotation == TEXT_INSIDE_QUOTES)
        return (ctk_bytes){key + 1, json_size - 2};
    return *annotation == TEXT_EXPLICIT ? (ctk_bytes){annotation + 1, strlen(annotation + 1)}
                                        : (ctk_bytes){key, json_size};
}

static ctk_bytes annotate_list_key(struct ctk_group_formatter *base, const ctk_value *)
{
    struct formatter *list = (struct formatter *)base;
    struct ctk_sink *sink = &list->sink;
    write_byte(sink, TEXT_EXPLICIT);
    for (size_t i = 0; i < list->fields.count; i++) {
        const struct key_field *field = &list->fields.items[i];
        if (i)
            ctk_sink_format(sink, ", ");
        if (field->formatter) {
            ctk_bytes key = annotate_key(&field->formatter->base, &field->value);
            if (!key.data)
                return key;
            ctk_sink_write_bytes(sink, get_key_text(key.data));
        } else if (field->derived_value.text) {
            ctk_sink_format(sink, "%s", field->derived_value.text);
        } else {
            ctk_sink_format(sink, "%" PRIu64, field->derived_value.number);
        }
    }
    write_byte(sink, 0);
    return ctk_sink_has_failed(sink) ? (ctk_bytes){} : ctk_sink_get_content(sink);
}

static ctk_status add_key_field(struct formatter *list, ctk_reader *reader, const char *name,
                                ctk_error *error)
{
    if (!*name)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "the list of fields has an empty name");
    if (!CTK_TRY_PUSH(nullptr, list->fields, (struct key_field){}))
        return ctk_fail_memory(error);
    struct key_field *field = &list->fields.items[list->fields.count - 1];
    if (*name == '@') {
        if (ctk_reader_add_derived_fields(reader, name, error) != CTK_OK)
            return error->status;
        struct ctk_derived_fields fields =
            ctk_iterator_get_derived_fields(ctk_get_iterator(reader));
        field->derived_index = ctk_find_derived_index(&fields, ctk_find_derived_field(name, error));
        return CTK_OK;
    }
    const ctk_lookup *lookup = ctk_reader_lookup(reader, "*", name, error);
    if (!lookup)
        return error->status;
    field->formatter = (struct formatter *)ctk_create_group_formatter(lookup);
    return field->formatter ? CTK_OK : ctk_fail_memory(error);
}

struct ctk_group_formatter *ctk_create_list_formatter(ctk_reader *reader, const char *names,
                                                      ctk_error *error)
{
    struct formatter *list = (struct formatter *)ctk_create_group_formatter(nullptr);
    if (!list) {
        ctk_fail_memory(error);
        return nullptr;
    }
    list->base = (struct ctk_group_formatter){.annotate_key = annotate_list_key,
                                              .format_event_key = format_list_key};
    list->store = ctk_get_reader_batch(reader);
    ctk_status status;
    do {
        names += strspn(names, " ");
        size_t size = strcspn(names, ",");
        char *name = strndup(names, size);
        status = name ? add_key_field(list, reader, name, error) : ctk_fail_memory(error);
        free(name);
        names += size;
    } while (status == CTK_OK && *names++);
    if (status == CTK_OK)
        return &list->base;
    ctk_destroy_group_formatter(&list->base);
    return nullptr;
}

void ctk_destroy_group_formatter(struct ctk_group_formatter *base)
{
    struct formatter *formatter = (struct formatter *)base;
    if (!formatter)
        return;
    for (size_t i = 0; i < formatter->fields.count; i++)
        ctk_destroy_group_formatter(
            (struct ctk_group_formatter *)formatter->fields.items[i].formatter);
    free(formatter->fields.items);
    ctk_program_cache_free(&formatter->programs);
    ctk_sink_free(&formatter->sink);
    free(formatter);
}

const char *ctk_get_group_text(const struct ctk_value_group *group, struct ctk_arena *arena)
{
    ctk_bytes text = get_key_text(group->key);
    return text.data[text.size] ? ctk_arena_copy(arena, text.data, text.size) : text.data;
}
