#include "output/analysis/latency_summary.h"

#include "storage/storage.h"
#include "text/unicode.h"
#include "write/json_data.h"

#include <stdlib.h>
#include <strings.h>

constexpr size_t MAX_FILE_SIZE = (size_t)1 << 30;

#define SAVE_HINT "save one with `ctfkit analyze latency TRACE --json`"

const struct ctk_report_column ctk_metric_columns[] = {
    {"count", "count", CTK_REPORT_COUNT},
    {"incomplete_count", "incomplete", CTK_REPORT_COUNT},
    {"total_ns", "total", CTK_REPORT_DURATION},
    {"self_ns", "self", CTK_REPORT_DURATION},
    {"min_ns", "min", CTK_REPORT_DURATION},
    {"mean_ns", "mean", CTK_REPORT_DURATION},
    {"p50_ns", "p50", CTK_REPORT_DURATION},
    {"p90_ns", "p90", CTK_REPORT_DURATION},
    {"p99_ns", "p99", CTK_REPORT_DURATION},
    {"max_ns", "max", CTK_REPORT_DURATION},
    {}};

/* The source is `analysis`, or else `content`. */
struct builder {
    const struct ctk_latency *analysis;
    const char *path;
    ctk_bytes content;
    ctk_span_filter filter;
    const char *const *by;

    ctk_latency_summary *summary;
    struct ctk_jump_allocator allocator, temporary_allocator;
    struct ctk_arena temporary_arena;
    struct ctk_sink sink;
    ctk_error *error;
};

[[noreturn]] static void fail_content(struct builder *builder, const char *cause)
{
    ctk_fail(builder->error, CTK_ERR_UNSUPPORTED,
             "%s: not the result of a latency analysis: %s; " SAVE_HINT, builder->path, cause);
    longjmp(*builder->allocator.target, CTK_ERR_UNSUPPORTED);
}

[[noreturn]] static void fail_member(struct builder *builder, const char *key)
{
    fail_content(builder, ctk_must_format(&builder->temporary_allocator,
                                          "a group's `%s` is missing or invalid", key));
}

/* Returns a copy of the content of the sink, and empties the sink. */
static const char *take_text(struct builder *builder, const struct ctk_jump_allocator *allocator)
{
    if (ctk_sink_has_failed(&builder->sink))
        ctk_jump_out_of_memory(allocator);
    ctk_bytes content = ctk_sink_get_content(&builder->sink);
    builder->sink.out = builder->sink.buffer.data;
    return ctk_must_copy(allocator, content.data, content.size);
}

static const struct ctk_json *parse_json(struct builder *builder, ctk_bytes text)
{
    struct ctk_json_parse_error error;
    const struct ctk_json *root =
        ctk_json_parse(&builder->temporary_allocator, text.data, 0, text.size, &error);
    if (root)
        return root;
    size_t line_number = 1;
    for (size_t i = 0; i < CTK_MIN(error.position, text.size); i++)
        line_number += text.data[i] == '\n';
    fail_content(builder, text.size ? ctk_must_format(&builder->temporary_allocator, "line %zu: %s",
                                                      line_number, error.message)
                                    : "the file is empty");
}

static void write_compact_json(struct ctk_json_writer *writer, const char *key,
                               const struct ctk_json *value)
{
    bool is_object = value->type == CTK_JSON_OBJECT;
    if (value->type == CTK_JSON_STRING) {
        ctk_json_begin_string(writer, key);
        ctk_json_append_string(writer, (ctk_bytes){value->text, value->size});
        ctk_json_end_string(writer);
    } else if (is_object || value->type == CTK_JSON_ARRAY) {
        (is_object ? ctk_json_begin_object : ctk_json_begin_array)(writer, key);
        for (const struct ctk_json *child = value->first; child; child = child->next)
            write_compact_json(writer, child->key, child);
        (is_object ? ctk_json_end_object : ctk_json_end_array)(writer);
    } else {
        ctk_json_write_raw(writer, key, value->text);
    }
}

/* Sets the name and the subgroup of `group` from the members of `object`. */
static void read_identity(struct builder *builder, const struct ctk_json *object,
                          struct ctk_group_summary *group)
{
    const struct ctk_json *name = ctk_json_get_member(object, "name");
    const struct ctk_json *subgroup = ctk_json_get_member(object, "by");
    if (!name || name->type != CTK_JSON_STRING)
        fail_member(builder, "name");
    if (subgroup && subgroup->type != CTK_JSON_OBJECT)
        fail_member(builder, "by");
    group->name = ctk_must_copy_string(&builder->allocator, name->text);
    if (subgroup) {
        write_compact_json(&(struct ctk_json_writer){.sink = &builder->sink}, nullptr, subgroup);
        group->subgroup = take_text(builder, &builder->allocator);
    }
    if (builder->summary->grouping_fields)
        return;
    for (const struct ctk_json *field = subgroup ? subgroup->first : nullptr; field;
         field = field->next)
        ctk_sink_format(&builder->sink, "%s%s", field->key, field->next ? "," : "");
    builder->summary->grouping_fields = take_text(builder, &builder->allocator);
}

static void add_analyzed_group(struct builder *builder, struct ctk_latency_group *source)
{
    struct ctk_group_summary group = {
        .kind = source->type->kind,
        .metrics = {ctk_make_number_cell(source->durations.count),
                    ctk_make_number_cell(source->incomplete_count),
                    ctk_make_number_cell(source->durations.total),
                    ctk_make_number_cell(source->self_duration),
                    CTK_DISTRIBUTION_CELLS(&source->durations)},
    };
    /* The round trip through JSON replaces invalid UTF-8 exactly as in a saved file. */
    struct ctk_json_writer writer = {.sink = &builder->sink};
    ctk_json_begin_object(&writer, nullptr);
    ctk_json_write_string(&writer, "name", source->type->name);
    if (source->subgroup)
        ctk_json_write_raw(&writer, "by", source->subgroup + strlen(source->subgroup) + 1);
    ctk_json_end_object(&writer);
    const char *text = take_text(builder, &builder->temporary_allocator);
    read_identity(builder, parse_json(builder, (ctk_bytes){text, strlen(text)}), &group);
    CTK_MUST_PUSH(&builder->allocator, builder->summary->groups, group);
    ctk_arena_reset(&builder->temporary_arena);
}

/* The result is absent unless the member `key` is an unsigned integer. */
static struct ctk_report_cell read_number(const struct ctk_json *object, const char *key)
{
    const struct ctk_json *value = ctk_json_get_member(object, key);
    struct ctk_integer integer;
    return value && ctk_parse_json_integer(value, &integer) && !integer.is_negative
               ? ctk_make_number_cell(integer.bits)
               : (struct ctk_report_cell){};
}

static ctk_span_kind read_kind(struct builder *builder, const struct ctk_json *object)
{
    const struct ctk_json *name = ctk_json_get_member(object, "kind");
    bool is_string = name && name->type == CTK_JSON_STRING;
    for (unsigned kind = 0; is_string && kind < CTK_SPAN_KIND_COUNT; kind++)
        if (strcmp(name->text, ctk_get_span_kind_name((ctk_span_kind)kind)) == 0)
            return (ctk_span_kind)kind;
    fail_member(builder, "kind");
}

static void add_saved_group(struct builder *builder, const struct ctk_json *object)
{
    struct ctk_group_summary group = {.kind = read_kind(builder, object)};
    read_identity(builder, object, &group);
    for (size_t i = 0; i < CTK_METRIC_COUNT; i++) {
        group.metrics[i] = read_number(object, ctk_metric_columns[i].key);
        if (!group.metrics[i].has_number &&
            (i < CTK_METRIC_MIN || group.metrics[CTK_METRIC_SPAN_COUNT].number))
            fail_member(builder, ctk_metric_columns[i].key);
    }
    size_t name_size = strlen(group.name) + 1;
    struct ctk_span_type *type =
        ctk_must_allocate(&builder->temporary_allocator, 1, sizeof *type + name_size);
    type->kind = group.kind;
    memcpy(type->name, group.name, name_size);
    if (ctk_match_span_type(&builder->filter, type))
        CTK_MUST_PUSH(&builder->allocator, builder->summary->groups, group);
}

static bool has_prefix(ctk_bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* Returns `text` as UTF-8 without a byte order mark. UTF-16, which Windows PowerShell's redirection
 * writes, is converted into `buffer`, which needs 2 * `text.size` + 4 bytes. */
static ctk_bytes decode_text(ctk_bytes text, char *buffer)
{
    bool is_little_endian = has_prefix(text, "\xFF\xFE");
    if (is_little_endian || has_prefix(text, "\xFE\xFF")) {
        char *end =
            ctk_convert_to_utf8(buffer, text, is_little_endian ? CTK_UTF16_LE : CTK_UTF16_BE);
        text = (ctk_bytes){buffer, (size_t)(end - buffer)};
    }
    return has_prefix(text, "\xEF\xBB\xBF") ? (ctk_bytes){text.data + 3, text.size - 3} : text;
}

static void check_grouping_fields(struct builder *builder)
{
    for (const char *const *field = builder->by; field && *field; field++)
        ctk_sink_format(&builder->sink, "%s%s", *field, field[1] ? "," : "");
    const char *expected = take_text(builder, &builder->temporary_allocator);
    const char *actual = builder->summary->grouping_fields;
    if (!*expected || !actual || strcmp(expected, actual) == 0)
        return;
    ctk_fail(builder->error, CTK_ERR_ARGUMENT, "%s: it was saved with%s --by%s%s, not with --by %s",
             builder->path, *actual ? "" : "out", *actual ? " " : "", actual, expected);
    longjmp(*builder->allocator.target, CTK_ERR_ARGUMENT);
}

static void add_saved_groups(struct builder *builder)
{
    char *buffer = ctk_must_allocate(&builder->temporary_allocator, builder->content.size + 2, 2);
    const struct ctk_json *root = parse_json(builder, decode_text(builder->content, buffer));
    const struct ctk_json *section = ctk_json_get_member(root, "latency");
    const struct ctk_json *groups = ctk_json_get_member(section ? section : root, "groups");
    if (!groups || groups->type != CTK_JSON_ARRAY)
        fail_content(builder, "it has no array `groups`");
    builder->summary->gap_count = read_number(root, "gap_count").number;
    for (const struct ctk_json *group = groups->first; group; group = group->next)
        add_saved_group(builder, group);
    check_grouping_fields(builder);
}

static CTK_NOINLINE void add_groups(struct builder *builder)
{
    if (!builder->analysis)
        add_saved_groups(builder);
    for (size_t i = 0; builder->analysis && i < builder->analysis->groups.count; i++)
        add_analyzed_group(builder, builder->analysis->groups.items[i]);
}

static CTK_NOINLINE ctk_status fill_summary(struct builder *builder, jmp_buf *error_jump)
{
    builder->allocator = (struct ctk_jump_allocator){&builder->summary->arena, error_jump};
    builder->temporary_allocator =
        (struct ctk_jump_allocator){&builder->temporary_arena, error_jump};
    switch (setjmp(*error_jump)) {
    case CTK_OK:
        add_groups(builder);
        return CTK_OK;
    case CTK_ERR_MEMORY:
        return ctk_fail_memory(builder->error);
    default:
        return builder->error->status;
    }
}

static ctk_latency_summary *build_summary(struct builder builder)
{
    jmp_buf error_jump;
    builder.summary = calloc(1, sizeof *builder.summary);
    builder.sink = ctk_sink_open();
    ctk_status status = builder.summary && !ctk_sink_has_failed(&builder.sink)
                            ? fill_summary(&builder, &error_jump)
                            : ctk_fail_memory(builder.error);
    ctk_sink_free(&builder.sink);
    ctk_arena_free(&builder.temporary_arena);
    if (status == CTK_OK)
        return builder.summary;
    ctk_free_latency_summary(builder.summary);
    return nullptr;
}

ctk_latency_summary *ctk_create_latency_summary(const struct ctk_latency *analysis,
                                                uint64_t gap_count, ctk_error *error)
{
    ctk_latency_summary *summary =
        build_summary((struct builder){.analysis = analysis, .path = "the trace", .error = error});
    if (summary)
        summary->gap_count = gap_count;
    return summary;
}

ctk_latency_summary *ctk_load_latency_summary(const char *path, const ctk_analysis_options *options,
                                              ctk_error *error)
{
    ctk_analysis_options settings = {};
    ctk_copy_options(&settings, sizeof settings, options);
    char *data;
    size_t size;
    if (ctk_storage_read_file(path, MAX_FILE_SIZE, &data, &size, error) != CTK_OK)
        return nullptr;
    struct builder builder = {
        .path = path, .content = {data, size}, .by = settings.by, .error = error};
    ctk_copy_options(&builder.filter, sizeof builder.filter, settings.spans);
    ctk_latency_summary *summary = build_summary(builder);
    free(data);
    return summary;
}

bool ctk_is_json_file(const char *path)
{
    struct ctk_file_status status;
    if (!ctk_storage_get_status(path, &status) || status.type != CTK_FILE_REGULAR)
        return false;
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".json") == 0)
        return true;
    /* Both end with a null byte. */
    char prefix[256] = {}, buffer[2 * sizeof prefix + 4] = {};
    ssize_t size = ctk_storage_read_prefix(path, prefix, sizeof prefix - 2);
    const char *text = decode_text((ctk_bytes){prefix, size < 0 ? 0 : (size_t)size}, buffer).data;
    static const char whitespace[] = " \t\r\n";
    text += strspn(text, whitespace);
    return *text == '{' && text[1 + strspn(text + 1, whitespace)] == '"';
}

void ctk_free_latency_summary(ctk_latency_summary *summary)
{
    if (summary)
        ctk_arena_free(&summary->arena);
    free(summary);
}
