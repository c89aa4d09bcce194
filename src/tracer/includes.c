/* Expands `$include`. A relative name is searched in the include directories, the working
 * directory, the standard files, and the directory of the root file, in that order. */
#include "text/suggest.h"
#include "tracer/document.h"

#include <string.h>

/* Equivalents of the files that barectf provides. `uuid: auto` hashes the text of every included
 * file, so any edit to these, even of a comment, changes the UUID of existing configurations. */
static const char stdint_yaml[] = {
#embed "standard_includes/stdint.yaml" suffix(, )
    0};

static const char stdreal_yaml[] = {
#embed "standard_includes/stdreal.yaml" suffix(, )
    0};

static const char stdmisc_yaml[] = {
#embed "standard_includes/stdmisc.yaml" suffix(, )
    0};

static const char log_levels_yaml[] = {
#embed "standard_includes/lttng-ust-log-levels.yaml" suffix(, )
    0};

static const char *const standard_names[] = {"stdint.yaml", "stdreal.yaml", "stdmisc.yaml",
                                             "lttng-ust-log-levels.yaml", nullptr};
static const char *const standard_texts[] = {stdint_yaml, stdreal_yaml, stdmisc_yaml,
                                             log_levels_yaml};

/* The kinds of object that allow `$include`. */
enum object_kind { TRACE, TRACE_TYPE, CLOCK_TYPE, STREAM_TYPE, EVENT_TYPE };

/* Property `key` of an `outer` object holds an `inner` object, or a mapping of them if
 * `is_collection`. */
static const struct nesting {
    enum object_kind outer, inner;
    const char *key;
    bool is_collection;
} nestings[] = {
    {TRACE, TRACE_TYPE, "type", false},
    {TRACE_TYPE, CLOCK_TYPE, "clock-types", true},
    {TRACE_TYPE, STREAM_TYPE, "data-stream-types", true},
    {STREAM_TYPE, EVENT_TYPE, "event-record-types", true},
};

static const struct ctk_node *load_from_directory(struct ctk_document *document,
                                                  const char *directory, size_t size,
                                                  const char *name)
{
    return ctk_load_yaml(document, ctk_must_format(&document->builder.scratch, "%.*s/%s", (int)size,
                                                   directory, name));
}

static const struct ctk_node *load_included_file(struct ctk_document *document,
                                                 const struct ctk_node *reference)
{
    const char *name = ctk_node_expect_string(document, reference);
    const char *const *directories = document->options.include_directories;
    const struct ctk_node *root = nullptr;
    for (size_t i = 0; !root && *name != '/' && directories && directories[i]; i++)
        root = load_from_directory(document, directories[i], strlen(directories[i]), name);
    if (!root)
        root = ctk_load_yaml(document, name);
    int standard_index = ctk_find_name_index(standard_names, name);
    if (!root && standard_index >= 0)
        root = ctk_parse_yaml(document, name, standard_texts[standard_index]);
    const char *root_path = document->files.items[0].path, *slash = strrchr(root_path, '/');
    if (!root && slash && *name != '/')
        root = load_from_directory(document, root_path, (size_t)(slash - root_path), name);
    if (!root && !document->options.ignore_missing_includes)
        ctk_fail_invalid(&document->builder, reference->position,
                         "`%s` is in none of the include directories%s", name,
                         ctk_suggest_name(name, standard_names).text);
    return root;
}

static const struct ctk_node *expand_object(struct ctk_document *document,
                                            const struct ctk_node *node, enum object_kind kind,
                                            unsigned depth);

static const struct ctk_node *expand_property(struct ctk_document *document,
                                              const struct ctk_node_entry *property,
                                              enum object_kind kind, unsigned depth)
{
    for (size_t i = 0; i < CTK_COUNT(nestings); i++) {
        const struct nesting *nesting = &nestings[i];
        if (nesting->outer != kind || strcmp(nesting->key, property->key->text) != 0 ||
            property->value->kind != CTK_MAPPING)
            continue;
        if (!nesting->is_collection)
            return expand_object(document, property->value, nesting->inner, depth);
        struct ctk_node *expanded = ctk_new_node(document, CTK_MAPPING, property->value->position);
        CTK_EACH_ENTRY(entry, property->value)
        {
            const struct ctk_node *value =
                expand_object(document, entry->value, nesting->inner, depth);
            ctk_add_entry(document, expanded, (struct ctk_node_entry){entry->key, value});
        }
        return expanded;
    }
    return property->value;
}

static const struct ctk_node *expand_object(struct ctk_document *document,
                                            const struct ctk_node *node, enum object_kind kind,
                                            unsigned depth)
{
    if (node->kind != CTK_MAPPING)
        return node;
    const struct ctk_node *names = ctk_get_property(node, "$include");
    const struct ctk_jump_allocator *allocator = &document->builder.scratch;
    ctk_nodes layers = {};
    bool is_list = names && names->kind == CTK_SEQUENCE;
    for (size_t i = 0; i < (is_list ? names->entries.count : names != nullptr); i++) {
        const struct ctk_node *name = is_list ? names->entries.items[i].value : names;
        ctk_consume_expansion_budget(document, name->position, depth);
        const struct ctk_node *included = load_included_file(document, name);
        if (included)
            CTK_MUST_PUSH(allocator, layers, expand_object(document, included, kind, depth + 1));
    }
    struct ctk_node *own_layer = ctk_new_node(document, CTK_MAPPING, node->position);
    CTK_EACH_ENTRY(entry, node)
    {
        const struct ctk_node *value = expand_property(document, entry, kind, depth);
        if (strcmp(entry->key->text, "$include") != 0)
            ctk_add_entry(document, own_layer, (struct ctk_node_entry){entry->key, value});
    }
    CTK_MUST_PUSH(allocator, layers, own_layer);
    return ctk_merge_layers(document, layers.items, layers.count);
}

const struct ctk_node *ctk_expand_includes(struct ctk_document *document,
                                           const struct ctk_node *trace)
{
    return expand_object(document, trace, TRACE, 0);
}
