/* Converts nodes to typed values. Plain scalars are interpreted according to YAML 1.1, as in
 * barectf. */
#include "text/suggest.h"
#include "tracer/document.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_one_of(const struct ctk_node *node, const char *const *keywords)
{
    return node->is_plain && ctk_find_name_index(keywords, node->text) >= 0;
}

static bool is_null(const struct ctk_node *node)
{
    return !node || is_one_of(node, CTK_WORDS("", "~", "null", "Null", "NULL"));
}

static bool is_true(const struct ctk_node *node)
{
    return is_one_of(node,
                     CTK_WORDS("true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"));
}

bool ctk_is_boolean_node(const struct ctk_node *node)
{
    return is_true(node) || is_one_of(node, CTK_WORDS("false", "False", "FALSE", "no", "No", "NO",
                                                      "off", "Off", "OFF"));
}

[[noreturn]] static void fail_unexpected_node(struct ctk_document *document,
                                              const struct ctk_node *node, const char *expected)
{
    if (node->kind == CTK_SCALAR)
        ctk_fail_invalid(&document->builder, node->position, "expected %s, not %s`%s`", expected,
                         node->is_plain ? "" : "the quoted text ", node->text);
    ctk_fail_invalid(&document->builder, node->position, "expected %s, not a %s", expected,
                     node->kind == CTK_MAPPING ? "mapping" : "sequence");
}

const struct ctk_node *ctk_get_property(const struct ctk_node *object, const char *key)
{
    const struct ctk_node *value = object ? ctk_map_find_string(&object->by_key, key) : nullptr;
    return is_null(value) ? nullptr : value;
}

const struct ctk_node *ctk_require_property(struct ctk_document *document,
                                            const struct ctk_node *object, const char *key)
{
    const struct ctk_node *value = ctk_get_property(object, key);
    if (!value)
        ctk_fail_invalid(&document->builder, object->position, "this needs the property `%s`", key);
    return value;
}

static const struct ctk_node *expect_collection(struct ctk_document *document,
                                                const struct ctk_node *node,
                                                enum ctk_node_kind kind)
{
    if (is_null(node))
        return ctk_new_node(document, kind, node ? node->position : 0);
    if (node->kind != kind)
        fail_unexpected_node(document, node, kind == CTK_MAPPING ? "a mapping" : "a sequence");
    return node;
}

const struct ctk_node *ctk_node_expect_mapping(struct ctk_document *document,
                                               const struct ctk_node *node, const char *const *keys)
{
    node = expect_collection(document, node, CTK_MAPPING);
    CTK_EACH_ENTRY(entry, node)
    {
        const char *key = entry->key->text;
        if (keys && ctk_find_name_index(keys, key) < 0)
            ctk_fail_invalid(&document->builder, entry->key->position, "unknown property `%s`%s",
                             key, ctk_suggest_name(key, keys).text);
    }
    return node;
}

const struct ctk_node *ctk_node_expect_sequence(struct ctk_document *document,
                                                const struct ctk_node *node)
{
    return expect_collection(document, node, CTK_SEQUENCE);
}

const char *ctk_node_expect_string(struct ctk_document *document, const struct ctk_node *node)
{
    if (node->kind != CTK_SCALAR)
        fail_unexpected_node(document, node, "text");
    return node->text;
}

bool ctk_is_identifier(const char *text)
{
    return *text && !strchr(DIGITS, *text) &&
           !text[strspn(text, DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")];
}

const char *ctk_node_expect_identifier(struct ctk_document *document, const struct ctk_node *node)
{
    if (!ctk_is_identifier(node->text))
        fail_unexpected_node(document, node, "a C identifier");
    return node->text;
}

/* Accepts a sign, the prefixes 0x, 0b, 0o and 0, and underscores between digits. Returns false
 * for other text, and for a value that exceeds 64 bits. */
static bool parse_integer(const struct ctk_node *node, struct ctk_integer *value)
{
    const char *cursor = node->text + (*node->text == '-' || *node->text == '+');
    if (!node->is_plain || !strspn(cursor, DIGITS))
        return false;
    int base = *cursor != '0' ? 10 : cursor[1] == 'x' ? 16 : cursor[1] == 'b' ? 2 : 8;
    char digits[80];
    size_t count = 0;
    for (cursor += *cursor == '0' && cursor[1] && strchr("xbo", cursor[1]) ? 2 : 0; *cursor;
         cursor++) {
        if (count == sizeof digits - 1 || !strchr(DIGITS "abcdefABCDEF_", *cursor))
            return false;
        if (*cursor != '_')
            digits[count++] = *cursor;
    }
    digits[count] = 0;
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, base);
    value->is_negative = *node->text == '-' && magnitude;
    value->bits = value->is_negative ? -magnitude : magnitude;
    return count && !*end && !errno && (!value->is_negative || magnitude <= CTK_SIGN_BIAS);
}

bool ctk_is_integer_node(const struct ctk_node *node)
{
    struct ctk_integer value;
    return parse_integer(node, &value);
}

struct ctk_integer ctk_node_expect_integer(struct ctk_document *document,
                                           const struct ctk_node *node)
{
    struct ctk_integer value;
    if (!parse_integer(node, &value))
        fail_unexpected_node(document, node, "an integer of at most 64 bits");
    return value;
}

uint64_t ctk_node_expect_unsigned(struct ctk_document *document, const struct ctk_node *node,
                                  uint64_t min_value, uint64_t max_value)
{
    struct ctk_integer value;
    if (!parse_integer(node, &value) || value.is_negative || value.bits < min_value ||
        value.bits > max_value)
        fail_unexpected_node(document, node,
                             ctk_must_format(&document->builder.scratch,
                                             "an integer from %" PRIu64 " to %" PRIu64, min_value,
                                             max_value));
    return value.bits;
}

bool ctk_node_expect_boolean(struct ctk_document *document, const struct ctk_node *node,
                             bool default_value)
{
    if (node && !ctk_is_boolean_node(node))
        fail_unexpected_node(document, node, "`true` or `false`");
    return node ? is_true(node) : default_value;
}

unsigned ctk_node_expect_keyword(struct ctk_document *document, const struct ctk_node *node,
                                 const char *const *keywords)
{
    int index = ctk_find_name_index(keywords, ctk_node_expect_string(document, node));
    if (index >= 0)
        return (unsigned)index;
    struct ctk_suggestion suggestion = ctk_suggest_name(node->text, keywords);
    const char *hint = suggestion.text;
    for (size_t i = 0; !*suggestion.text && keywords[i]; i++)
        hint = ctk_must_format(&document->builder.scratch, "%s%s %s", hint, i ? "," : "; it can be",
                               keywords[i]);
    ctk_fail_invalid(&document->builder, node->position, "unknown value `%s`%s", node->text, hint);
}

const struct ctk_node *ctk_resolve_name_node(struct ctk_document *document,
                                             const struct ctk_node *mapping,
                                             const struct ctk_node *name, const char *noun)
{
    const struct ctk_node *found =
        ctk_map_find_string(&mapping->by_key, ctk_node_expect_string(document, name));
    if (found)
        return found;
    struct ctk_suggestion suggestion = {.name = name->text};
    ctk_suggestion_add_keys(&suggestion, &mapping->by_key);
    ctk_fail_invalid(&document->builder, name->position, "there is no %s `%s`%s", noun, name->text,
                     suggestion.text);
}
