/* The YAML of a configuration, as a tree of nodes with source positions. Nodes live in the
 * builder's scratch arena. On invalid input or lack of memory, these functions jump to the
 * builder's `error_jump`. */
#ifndef CTK_TRACER_DOCUMENT_H
#define CTK_TRACER_DOCUMENT_H

#include "schema/builder.h"

#include <ctfkit/tracer.h>
#include <yaml.h>

enum ctk_node_kind : uint8_t { CTK_SCALAR, CTK_SEQUENCE, CTK_MAPPING };

struct ctk_node_entry {
    const struct ctk_node *key; /* null in a sequence */
    const struct ctk_node *value;
};

struct ctk_node {
    enum ctk_node_kind kind;
    size_t position;
    const char *text; /* empty unless it is a scalar */
    bool is_plain;    /* YAML's plain style: unquoted, so it may be a number, a boolean or null */
    CTK_VECTOR(struct ctk_node_entry) entries;
    struct ctk_map by_key; /* from a key's text to its value node */
};

typedef CTK_VECTOR(const struct ctk_node *) ctk_nodes;

#define CTK_EACH_ENTRY(entry, node)                                                                \
    for (const struct ctk_node_entry *(entry) = (node)->entries.count ? (node)->entries.items      \
                                                                      : nullptr;                   \
         (entry); (entry) = ctk_get_next_entry(node, entry))

static inline const struct ctk_node_entry *ctk_get_next_entry(const struct ctk_node *node,
                                                              const struct ctk_node_entry *entry)
{
    return entry + 1 < node->entries.items + node->entries.count ? entry + 1 : nullptr;
}

struct ctk_document_file {
    const char *path;
    unsigned lines_before;
};

/* All files are concatenated in `text`, so that one byte offset identifies a position in any of
 * them. */
struct ctk_document {
    struct ctk_builder builder;
    ctk_tracer_options options;
    CTK_VECTOR(char) text;
    CTK_VECTOR(struct ctk_document_file) files;
    unsigned line_count;
    size_t work_count; /* see ctk_consume_expansion_budget */

    /* Resources that an error jump would leak. ctk_close_document releases them. */
    struct ctk_arena arena; /* for file paths, which are needed after the scratch arena is freed */
    yaml_parser_t parser;
    yaml_event_t event;
    FILE *file;
};

/* document.c. Returns the root mapping of `text`. `path` is used only in messages. */
const struct ctk_node *ctk_parse_yaml(struct ctk_document *document, const char *path,
                                      const char *text);
/* Returns the root mapping of the file at `path`, or null if that does not exist. */
const struct ctk_node *ctk_load_yaml(struct ctk_document *document, const char *path);
struct ctk_node *ctk_new_node(struct ctk_document *document, enum ctk_node_kind kind,
                              size_t position);
void ctk_add_entry(struct ctk_document *document, struct ctk_node *node,
                   struct ctk_node_entry entry);
/* Aliases and inclusions can expand a small text without bound. Counts one unit of work, and
 * fails at `position` if the total or `depth` exceeds its limit. */
void ctk_consume_expansion_budget(struct ctk_document *document, size_t position, unsigned depth);
/* Releases the document's resources. If `has_failed`, rewrites the error's location as a file
 * path and a line within that file. */
void ctk_close_document(struct ctk_document *document, bool has_failed);

/* properties.c. The ctk_node_expect functions fail if `node` is of another kind. */
/* Returns the value of `key`, or null if it is absent, is YAML's null, or `object` is null. */
const struct ctk_node *ctk_get_property(const struct ctk_node *object, const char *key);
/* Like ctk_get_property, but fails instead of returning null. */
const struct ctk_node *ctk_require_property(struct ctk_document *document,
                                            const struct ctk_node *object, const char *key);
/* These two return an empty collection for a null `node`. `keys` is a null-terminated list of
 * the allowed keys, or null to allow any. */
const struct ctk_node *ctk_node_expect_mapping(struct ctk_document *document,
                                               const struct ctk_node *node,
                                               const char *const *keys);
const struct ctk_node *ctk_node_expect_sequence(struct ctk_document *document,
                                                const struct ctk_node *node);
const char *ctk_node_expect_string(struct ctk_document *document, const struct ctk_node *node);
const char *ctk_node_expect_identifier(struct ctk_document *document, const struct ctk_node *node);
struct ctk_integer ctk_node_expect_integer(struct ctk_document *document,
                                           const struct ctk_node *node);
uint64_t ctk_node_expect_unsigned(struct ctk_document *document, const struct ctk_node *node,
                                  uint64_t min_value, uint64_t max_value);
/* Returns `default_value` if `node` is null. */
bool ctk_node_expect_boolean(struct ctk_document *document, const struct ctk_node *node,
                             bool default_value);
/* Returns the index of the node's text in the null-terminated list `keywords`. */
unsigned ctk_node_expect_keyword(struct ctk_document *document, const struct ctk_node *node,
                                 const char *const *keywords);
/* Returns the value of the key `name` in `mapping`. If it is absent, fails with a message in
 * which `noun` names the kind of entry. */
const struct ctk_node *ctk_resolve_name_node(struct ctk_document *document,
                                             const struct ctk_node *mapping,
                                             const struct ctk_node *name, const char *noun);
bool ctk_is_boolean_node(const struct ctk_node *node);
bool ctk_is_integer_node(const struct ctk_node *node);
bool ctk_is_identifier(const char *text);

#define CTK_WORDS(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* patch.c: merges `count` (at least 1) `layers` as `$include` and `$inherit` do. Later layers
 * take precedence. */
const struct ctk_node *ctk_merge_layers(struct ctk_document *document,
                                        const struct ctk_node *const *layers, size_t count);

/* includes.c: returns `trace` with every `$include` replaced by the content of its files. */
const struct ctk_node *ctk_expand_includes(struct ctk_document *document,
                                           const struct ctk_node *trace);

#endif
