/* Builds JSON trees from the callbacks of yajl. No other file uses yajl.
 *
 * A lazy parse counts nodes. Past MAX_LAZY_NODES it discards the elements of the outermost open
 * array, and records only their count and source range. ctk_json_visit_elements later parses that
 * range, one element at a time. */
#include "json/json.h"

#include <ctfkit/common.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* One nesting level of field classes uses up to three levels of JSON. */
constexpr size_t MAX_DEPTH = 3 * CTK_MAX_NESTING + 16;

/* The number of nodes that a lazy parse creates before it defers arrays. */
constexpr size_t MAX_LAZY_NODES = 1 << 16;

constexpr size_t UNICODE_ESCAPE_SIZE = sizeof "\\uXXXX" - 1;

struct open_container {
    struct ctk_json *value;
    size_t position; /* of the opening bracket */
};

struct parser {
    const struct ctk_jump_allocator *allocator; /* for the nodes */
    const char *text;
    size_t begin, end;
    struct ctk_json_parse_error *error;
    size_t max_node_count;
    ctk_json_visitor *visit; /* if set, the text is an array, and each element is a root */
    void *visit_context;

    yajl_handle handle;
    size_t token_end;
    const char *key;
    size_t key_position;
    struct ctk_json *root;
    size_t node_count;
    size_t depth, root_depth;
    size_t deferred_depth; /* the depth of the open deferred array's elements, or 0 */
    struct open_container *open_containers; /* a stack of `depth` entries */
};

/* Returns the start of the current token, and advances `token_end` past it. yajl reports only where
 * a token ends, so the start is found by skipping the separators after the previous token. */
static size_t advance_token(struct parser *parser)
{
    size_t position = parser->token_end;
    for (char byte;
         (byte = parser->text[position]) == ',' || byte == ':' || (byte > 0 && byte <= ' ');)
        position++;
    parser->token_end = parser->begin + yajl_get_bytes_consumed(parser->handle);
    return position;
}

static struct ctk_json *append_child(struct ctk_json *parent, struct ctk_json *value)
{
    if (parent) {
        *(parent->last ? &parent->last->next : &parent->first) = value;
        parent->last = value;
        parent->size++;
    }
    return value;
}

struct ctk_json *ctk_json_add_value(const struct ctk_jump_allocator *allocator,
                                    struct ctk_json *parent, const char *key,
                                    enum ctk_json_type type, const char *text)
{
    struct ctk_json *value = CTK_MUST_NEW(allocator, struct ctk_json, 1);
    *value = (struct ctk_json){.type = type, .key = key, .text = text, .size = strlen(text)};
    return append_child(parent, value);
}

/* Discards the elements of the outermost open array, if there is one. */
static void defer_array(struct parser *parser)
{
    for (size_t i = parser->root_depth; i < parser->depth && !parser->deferred_depth; i++) {
        struct ctk_json *container = parser->open_containers[i].value;
        if (container->type == CTK_JSON_ARRAY) {
            container->first = nullptr;
            container->text = parser->text + parser->open_containers[i].position;
            parser->deferred_depth = i + 1;
        }
    }
}

/* Returns null within a deferred array. */
static struct ctk_json *add_node(struct parser *parser, enum ctk_json_type type, const void *text,
                                 size_t size, size_t position)
{
    const char *key = parser->key;
    parser->key = nullptr;
    if (++parser->node_count > parser->max_node_count)
        defer_array(parser);
    if (parser->deferred_depth) {
        parser->open_containers[parser->deferred_depth - 1].value->size +=
            parser->depth == parser->deferred_depth;
        return nullptr;
    }
    struct ctk_json *value = CTK_MUST_NEW(parser->allocator, struct ctk_json, 1);
    *value = (struct ctk_json){.type = type,
                               .position = (uint32_t)(key ? parser->key_position : position),
                               .key = key,
                               .text = text ? ctk_must_copy(parser->allocator, text, size) : "",
                               .size = size};
    return parser->depth > parser->root_depth
               ? append_child(parser->open_containers[parser->depth - 1].value, value)
               : (parser->root = value);
}

/* Passes a complete root to the visitor, if there is one. Returns false to stop parsing. */
static bool finish_value(struct parser *parser)
{
    if (!parser->visit || parser->depth != parser->root_depth)
        return true;
    parser->node_count = 0;
    return parser->visit(parser->visit_context, parser->root);
}

static bool add_scalar(struct parser *parser, enum ctk_json_type type, const void *text,
                       size_t size)
{
    add_node(parser, type, text, size, advance_token(parser));
    return finish_value(parser);
}

static int on_null(void *parser)
{
    return add_scalar(parser, CTK_JSON_NULL, "null", 4);
}

static int on_boolean(void *parser, int value)
{
    return add_scalar(parser, CTK_JSON_BOOLEAN, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *parser, const char *digits, size_t size)
{
    return add_scalar(parser, CTK_JSON_NUMBER, digits, size);
}

/* Records that the tree differs from the source at `position`. Returns true only for the first
 * difference, whose message the caller then writes. */
static bool record_loss(struct parser *parser, size_t position)
{
    if (parser->error->is_lossy)
        return false;
    parser->error->position = position;
    return parser->error->is_lossy = true;
}

enum surrogate { NOT_SURROGATE, HIGH_SURROGATE, LOW_SURROGATE };

/* `escape` points into a well-formed string token. */
static enum surrogate classify_escape(const char *escape)
{
    if (escape[0] != '\\' || escape[1] != 'u')
        return NOT_SURROGATE;
    unsigned long high_byte = strtoul((char[]){escape[2], escape[3], 0}, nullptr, 16);
    return high_byte < 0xd8 || high_byte > 0xdf ? NOT_SURROGATE
           : high_byte < 0xdc                   ? HIGH_SURROGATE
                                                : LOW_SURROGATE;
}

/* Corrects yajl's decoding of the string token at `position`. yajl combines a high surrogate with
 * any escape that follows it, turns it into `?` before other text, and encodes a low one as is. */
static void replace_unpaired_surrogates(struct parser *parser, size_t position,
                                        const unsigned char **text, size_t *size)
{
    size_t token_size = parser->token_end - position;
    if (token_size == *size + 2)
        return;
    const char *token = parser->text + position, *end = token + token_size;
    char *corrected = nullptr;
    for (const char *next = token; (next = memchr(next, '\\', (size_t)(end - next))); next += 2) {
        enum surrogate kind = classify_escape(next);
        if (kind == HIGH_SURROGATE &&
            classify_escape(next + UNICODE_ESCAPE_SIZE) == LOW_SURROGATE) {
            next += UNICODE_ESCAPE_SIZE;
        } else if (kind != NOT_SURROGATE) {
            if (record_loss(parser, (size_t)(next - parser->text)))
                snprintf(parser->error->message, sizeof parser->error->message,
                         "`%.6s` is an unpaired surrogate, which is not a character", next);
            corrected = corrected ? corrected : ctk_must_copy(parser->allocator, token, token_size);
            memcpy(corrected + (next - token), "\\ufffd", UNICODE_ESCAPE_SIZE);
        }
    }
    if (!corrected)
        return;
    const struct ctk_json *string = ctk_json_parse(parser->allocator, corrected, 0, token_size,
                                                   &(struct ctk_json_parse_error){});
    *text = (const unsigned char *)string->text;
    *size = string->size;
}

static int on_string(void *parser, const unsigned char *text, size_t size)
{
    size_t position = advance_token(parser);
    replace_unpaired_surrogates(parser, position, &text, &size);
    add_node(parser, CTK_JSON_STRING, text, size, position);
    return finish_value(parser);
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    struct parser *parser = context;
    size_t position = parser->key_position = advance_token(parser);
    replace_unpaired_surrogates(parser, position, &text, &size);
    bool has_escapes = parser->token_end - position != size + 2;
    if (has_escapes && memchr(text, 0, size) && record_loss(parser, position))
        strcpy(parser->error->message, "a key can't contain a null character");
    if (!parser->deferred_depth)
        parser->key = ctk_must_copy(parser->allocator, text, size);
    return true;
}

static int open_container(struct parser *parser, enum ctk_json_type type)
{
    if (parser->depth == MAX_DEPTH)
        return false;
    struct open_container container = {.position = advance_token(parser)};
    if (parser->depth >= parser->root_depth)
        container.value = add_node(parser, type, nullptr, 0, container.position);
    parser->open_containers[parser->depth++] = container;
    return true;
}

static int on_object(void *parser)
{
    return open_container(parser, CTK_JSON_OBJECT);
}

static int on_array(void *parser)
{
    return open_container(parser, CTK_JSON_ARRAY);
}

static int on_close(void *context)
{
    struct parser *parser = context;
    advance_token(parser);
    if (parser->depth-- == parser->deferred_depth) {
        parser->open_containers[parser->depth].value->text_end = parser->text + parser->token_end;
        parser->deferred_depth = 0;
    }
    return finish_value(parser);
}

/* yajl does not check its allocations, so they use the jump allocator; the arena releases them
 * after a jump. Each block is preceded by its size. */
static void *reallocate_block(void *allocator, void *old_block, size_t size)
{
    uint64_t *block = CTK_MUST_NEW(allocator, uint64_t, size / 8 + 2);
    block[0] = size;
    if (old_block)
        memcpy(block + 1, old_block, CTK_MIN(size, (size_t)((uint64_t *)old_block)[-1]));
    return block + 1;
}

static void *allocate_block(void *allocator, size_t size)
{
    return reallocate_block(allocator, nullptr, size);
}

static void ignore_free([[maybe_unused]] void *allocator, [[maybe_unused]] void *block)
{
}

static void format_error_message(struct parser *parser, yajl_status status,
                                 struct ctk_json_parse_error *error)
{
    if (status == yajl_status_client_canceled) {
        snprintf(error->message, sizeof error->message, "values nest deeper than the limit of %zu",
                 MAX_DEPTH);
        return;
    }
    /* yajl's message has the form "parse error: the cause.\n". */
    const char *message = (const char *)yajl_get_error(parser->handle, 0, nullptr, 0);
    const char *cause = strstr(message, ": ");
    cause = cause ? cause + 2 : message;
    snprintf(error->message, sizeof error->message, "%.*s", (int)strcspn(cause, ".\n"), cause);
}

/* yajl allocates from `allocator`. */
static bool run_parser(struct parser *parser, const struct ctk_jump_allocator *allocator)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    yajl_alloc_funcs allocators = {allocate_block, reallocate_block, ignore_free,
                                   (void *)allocator};
    struct ctk_json_parse_error *error = parser->error;
    parser->token_end = parser->begin;
    parser->handle = yajl_alloc(&callbacks, &allocators, parser);
    error->is_lossy = false;

    yajl_status status =
        yajl_parse(parser->handle, (const unsigned char *)parser->text + parser->begin,
                   parser->end - parser->begin);
    error->is_truncated = status == yajl_status_ok;
    size_t position = error->is_truncated ? parser->end : advance_token(parser);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser->handle);
    if (status == yajl_status_ok)
        return true;
    error->is_lossy = false;
    error->position = position;
    format_error_message(parser, status, error);
    return false;
}

static struct ctk_json *parse_value(const struct ctk_jump_allocator *allocator, const char *text,
                                    size_t begin, size_t end, size_t max_node_count,
                                    struct ctk_json_parse_error *error)
{
    struct open_container open_containers[MAX_DEPTH];
    struct parser parser = {.allocator = allocator,
                            .text = text,
                            .begin = begin,
                            .end = end,
                            .error = error,
                            .max_node_count = max_node_count,
                            .open_containers = open_containers};
    return run_parser(&parser, allocator) ? parser.root : nullptr;
}

struct ctk_json *ctk_json_parse(const struct ctk_jump_allocator *allocator, const char *text,
                                size_t begin, size_t end, struct ctk_json_parse_error *error)
{
    return parse_value(allocator, text, begin, end, SIZE_MAX, error);
}

struct ctk_json *ctk_json_parse_lazily(const struct ctk_jump_allocator *allocator, const char *text,
                                       size_t begin, size_t end, struct ctk_json_parse_error *error)
{
    return parse_value(allocator, text, begin, end, MAX_LAZY_NODES, error);
}

bool ctk_json_visit_elements(const struct ctk_jump_allocator *allocator,
                             const struct ctk_jump_allocator *element_allocator,
                             const struct ctk_json *array, ctk_json_visitor *visit, void *context)
{
    struct open_container open_containers[MAX_DEPTH];
    struct parser parser = {.allocator = element_allocator,
                            .text = array->text,
                            .end = (size_t)(array->text_end - array->text),
                            .error = &(struct ctk_json_parse_error){},
                            .max_node_count = MAX_LAZY_NODES,
                            .visit = visit,
                            .visit_context = context,
                            .root_depth = 1,
                            .open_containers = open_containers};
    return run_parser(&parser, allocator);
}

const struct ctk_json *ctk_json_get_member(const struct ctk_json *object, const char *key)
{
    if (!object || object->type != CTK_JSON_OBJECT)
        return nullptr;
    const struct ctk_json *member = object->first;
    while (member && strcmp(member->key, key) != 0)
        member = member->next;
    return member;
}

struct ctk_json *ctk_json_copy(const struct ctk_jump_allocator *allocator,
                               const struct ctk_json *value)
{
    if (!value)
        return nullptr;
    struct ctk_json *copy = ctk_must_copy(allocator, value, sizeof *value), **tail = &copy->first;
    copy->next = nullptr;
    if (value->key)
        copy->key = ctk_must_copy_string(allocator, value->key);
    if (value->type < CTK_JSON_ARRAY)
        copy->text = ctk_must_copy(allocator, value->text, value->size);
    for (const struct ctk_json *child = value->first; child; child = child->next) {
        *tail = ctk_json_copy(allocator, child);
        tail = &(*tail)->next;
    }
    return copy;
}
