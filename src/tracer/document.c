/* Parses YAML files to nodes with libyaml, and maps error positions back to files. */
#include "tracer/document.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_WORK_COUNT = 4'000'000;
constexpr unsigned MAX_DEPTH = 64;
constexpr size_t MAX_TEXT_SIZE = 16 << 20; /* of all files together */

struct parse_state {
    struct ctk_document *document;
    CTK_VECTOR(size_t) line_starts;
    struct ctk_map anchors;
    yaml_mark_t last_mark; /* the last argument of get_mark_position; `index` is its result */
};

void ctk_consume_expansion_budget(struct ctk_document *document, size_t position, unsigned depth)
{
    if (depth > MAX_DEPTH)
        ctk_fail_invalid(&document->builder, position,
                         "the node refers to itself, or exceeds the nesting limit of %u",
                         MAX_DEPTH);
    if (++document->work_count > MAX_WORK_COUNT)
        ctk_fail_unsupported(&document->builder, position,
                             "the configuration expands to more than the limit of %s",
                             ctk_format_quantity(MAX_WORK_COUNT, "node").text);
}

struct ctk_node *ctk_new_node(struct ctk_document *document, enum ctk_node_kind kind,
                              size_t position)
{
    struct ctk_node *node = CTK_MUST_NEW(&document->builder.scratch, struct ctk_node, 1);
    *node = (struct ctk_node){.kind = kind, .position = position, .text = ""};
    return node;
}

void ctk_add_entry(struct ctk_document *document, struct ctk_node *node,
                   struct ctk_node_entry entry)
{
    const struct ctk_jump_allocator *allocator = &document->builder.scratch;
    ctk_consume_expansion_budget(document, entry.value->position, 0);
    if (entry.key &&
        ctk_map_must_insert_string(&node->by_key, allocator, entry.key->text, entry.value))
        ctk_fail_invalid(&document->builder, entry.key->position, "`%s` is given twice",
                         entry.key->text);
    CTK_MUST_PUSH(allocator, node->entries, entry);
}

/* Converts a libyaml mark, which counts characters, to a byte offset in the document's text. The
 * scan resumes at the previous mark, so that a long line is scanned once. */
static size_t get_mark_position(struct parse_state *state, yaml_mark_t mark)
{
    const char *text = state->document->text.items;
    yaml_mark_t *last = &state->last_mark;
    if (mark.line != last->line || mark.column < last->column) {
        size_t line = CTK_MIN(mark.line, state->line_starts.count - 1);
        *last = (yaml_mark_t){.index = state->line_starts.items[line], .line = mark.line};
    }
    for (; last->column < mark.column && text[last->index] != '\n'; last->column++)
        for (last->index++; (text[last->index] & 0xc0) == 0x80;)
            last->index++;
    return last->index;
}

static yaml_event_type_t read_next_event(struct parse_state *state)
{
    struct ctk_document *document = state->document;
    const yaml_parser_t *parser = &document->parser;
    yaml_event_delete(&document->event);
    if (yaml_parser_parse(&document->parser, &document->event))
        return document->event.type;
    if (parser->error == YAML_MEMORY_ERROR)
        ctk_jump_out_of_memory(&document->builder.scratch);
    ctk_fail_invalid(&document->builder,
                     parser->error == YAML_READER_ERROR
                         ? state->line_starts.items[0] + parser->problem_offset
                         : get_mark_position(state, parser->problem_mark),
                     "this is not YAML: %s%s%s", parser->problem, parser->context ? " " : "",
                     parser->context ? parser->context : "");
}

static const struct ctk_node *parse_node(struct parse_state *state, unsigned depth);

/* Implements YAML's `<<` key: adds the entries of `other` whose keys `node` lacks. */
static void merge_mapping(struct ctk_document *document, struct ctk_node *node,
                          const struct ctk_node *other)
{
    CTK_EACH_ENTRY(entry, ctk_node_expect_mapping(document, other, nullptr))
    {
        if (!ctk_map_find_string(&node->by_key, entry->key->text))
            ctk_add_entry(document, node, *entry);
    }
}

static void parse_mapping(struct parse_state *state, struct ctk_node *node, unsigned depth)
{
    struct ctk_document *document = state->document;
    const struct ctk_node *merged = nullptr;
    while (read_next_event(state) != YAML_MAPPING_END_EVENT) {
        const struct ctk_node *key = parse_node(state, depth + 1);
        ctk_node_expect_string(document, key);
        read_next_event(state);
        const struct ctk_node *value = parse_node(state, depth + 1);
        if (key->is_plain && strcmp(key->text, "<<") == 0)
            merged = value;
        else
            ctk_add_entry(document, node, (struct ctk_node_entry){key, value});
    }
    if (!merged || merged->kind != CTK_SEQUENCE) {
        merge_mapping(document, node, merged);
        return;
    }
    CTK_EACH_ENTRY(entry, merged)
    {
        merge_mapping(document, node, entry->value);
    }
}

/* Parses the node that starts with the current event. */
static const struct ctk_node *parse_node(struct parse_state *state, unsigned depth)
{
    struct ctk_document *document = state->document;
    const struct ctk_jump_allocator *allocator = &document->builder.scratch;
    const yaml_event_t *event = &document->event;
    size_t position = get_mark_position(state, event->start_mark);
    ctk_consume_expansion_budget(document, position, depth);
    if (event->type == YAML_ALIAS_EVENT) {
        const char *name = (const char *)event->data.alias.anchor;
        const struct ctk_node *const *binding = ctk_map_find_string(&state->anchors, name);
        if (!binding)
            ctk_fail_invalid(&document->builder, position,
                             "alias `%s` has no complete anchor before it", name);
        return *binding;
    }
    /* `anchor` is the first member of the scalar, sequence and mapping event data. */
    const char *anchor = (const char *)event->data.scalar.anchor;
    anchor = anchor ? ctk_must_copy_string(allocator, anchor) : nullptr;
    struct ctk_node *node = ctk_new_node(document, CTK_SCALAR, position);
    if (event->type == YAML_SCALAR_EVENT) {
        node->text = ctk_must_copy(allocator, event->data.scalar.value, event->data.scalar.length);
        node->is_plain = event->data.scalar.plain_implicit;
        if (strlen(node->text) != event->data.scalar.length)
            ctk_fail_invalid(&document->builder, position,
                             "a scalar can't contain a null character");
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        node->kind = CTK_SEQUENCE;
        while (read_next_event(state) != YAML_SEQUENCE_END_EVENT)
            ctk_add_entry(document, node,
                          (struct ctk_node_entry){nullptr, parse_node(state, depth + 1)});
    } else {
        node->kind = CTK_MAPPING;
        parse_mapping(state, node, depth);
    }
    if (anchor) {
        const struct ctk_node **new_binding = CTK_MUST_NEW(allocator, const struct ctk_node *, 1);
        const struct ctk_node **existing_binding =
            ctk_map_must_insert_string(&state->anchors, allocator, anchor, new_binding);
        *(existing_binding ? existing_binding : new_binding) = node;
    }
    return node;
}

static void append_text(struct ctk_document *document, const char *text, size_t size)
{
    CTK_MUST_RESERVE(&document->builder.scratch, document->text, document->text.count + size + 1);
    memcpy(document->text.items + document->text.count, text, size);
    document->text.count += size;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the capacity includes the terminator
    document->text.items[document->text.count] = 0;
    document->builder.text = document->text.items;
    document->builder.size = document->text.count;
}

/* Parses the document's text from offset `start` to its end as the file `path`. */
static const struct ctk_node *parse_file(struct ctk_document *document, const char *path,
                                         size_t start)
{
    const struct ctk_jump_allocator *allocator = &document->builder.scratch;
    size_t size = document->text.count - start;
    append_text(document, "\n", 1);
    struct ctk_jump_allocator path_allocator = {&document->arena, &document->builder.error_jump};
    struct ctk_document_file file = {ctk_must_copy_string(&path_allocator, path),
                                     document->line_count};
    CTK_MUST_PUSH(&path_allocator, document->files, file);
    struct parse_state state = {.document = document, .last_mark.index = start};
    CTK_MUST_PUSH(allocator, state.line_starts, start);
    for (size_t offset = start + 1; offset < document->text.count; offset++)
        if (document->text.items[offset - 1] == '\n')
            CTK_MUST_PUSH(allocator, state.line_starts, offset);
    document->line_count += (unsigned)state.line_starts.count;
    yaml_parser_delete(&document->parser);
    if (!yaml_parser_initialize(&document->parser))
        ctk_jump_out_of_memory(&document->builder.scratch);
    yaml_parser_set_input_string(&document->parser, (uint8_t *)document->text.items + start, size);
    read_next_event(&state);
    if (read_next_event(&state) == YAML_STREAM_END_EVENT)
        return ctk_new_node(document, CTK_MAPPING, start);
    read_next_event(&state);
    const struct ctk_node *root = parse_node(&state, 0);
    read_next_event(&state);
    if (read_next_event(&state) != YAML_STREAM_END_EVENT)
        ctk_fail_invalid(&document->builder, get_mark_position(&state, document->event.start_mark),
                         "a file can hold only one YAML document");
    return ctk_node_expect_mapping(document, root, nullptr);
}

const struct ctk_node *ctk_parse_yaml(struct ctk_document *document, const char *path,
                                      const char *text)
{
    size_t start = document->text.count;
    append_text(document, text, strlen(text));
    return parse_file(document, path, start);
}

const struct ctk_node *ctk_load_yaml(struct ctk_document *document, const char *path)
{
    struct ctk_builder *builder = &document->builder;
    size_t start = document->text.count;
    document->file = fopen(path, "rbe");
    if (!document->file && (errno == ENOENT || errno == ENOTDIR))
        return nullptr;
    while (document->file && !feof(document->file) && !ferror(document->file)) {
        char block[4096];
        append_text(document, block, fread(block, 1, sizeof block, document->file));
        if (document->text.count > MAX_TEXT_SIZE)
            longjmp(builder->error_jump,
                    (int)ctk_fail(builder->error, CTK_ERR_UNSUPPORTED,
                                  "%s: the configuration is larger than the limit of %s", path,
                                  ctk_format_quantity(MAX_TEXT_SIZE, "byte").text));
    }
    if (!document->file || ferror(document->file))
        longjmp(builder->error_jump, (int)ctk_fail_system(builder->error, path));
    fclose(document->file);
    document->file = nullptr;
    return parse_file(document, path, start);
}

/* The builder's path is empty, so a message with a position starts with ":LINE:", where LINE
 * counts through all files. */
static void rewrite_error_location(const struct ctk_document *document, ctk_error *error)
{
    ctk_error original = *error;
    char *rest;
    if (original.message[0] != ':' || !document->files.count)
        return;
    unsigned long line = strtoul(original.message + 1, &rest, 10);
    const struct ctk_document_file *file = document->files.items + document->files.count - 1;
    while (file > document->files.items && file->lines_before >= line)
        file--;
    ctk_fail(error, original.status, "%s:%lu%s", file->path, line - file->lines_before, rest);
    memcpy(error->excerpt, original.excerpt, sizeof error->excerpt);
}

void ctk_close_document(struct ctk_document *document, bool has_failed)
{
    if (has_failed)
        rewrite_error_location(document, document->builder.error);
    if (document->file)
        fclose(document->file);
    yaml_event_delete(&document->event);
    yaml_parser_delete(&document->parser);
    ctk_arena_free(&document->arena);
}
