/* A JSON tree that preserves the source position of each value and the digits of each number. */
#ifndef CTK_JSON_JSON_H
#define CTK_JSON_JSON_H

#include "base/jump_allocator.h"

#include <stdint.h>
#include <stdio.h>

enum ctk_json_type {
    CTK_JSON_NULL,
    CTK_JSON_BOOLEAN,
    CTK_JSON_NUMBER,
    CTK_JSON_STRING,
    CTK_JSON_ARRAY,
    CTK_JSON_OBJECT,
};

struct ctk_json {
    enum ctk_json_type type;
    uint32_t position;      /* byte offset in the source; for an object member, of its key */
    const char *key;        /* null unless the parent is an object */
    const char *text;       /* the decoded string, or the source text of another scalar */
    size_t size;            /* the size of `text` in bytes, or the number of children */
    struct ctk_json *first; /* the first child */
    union {
        struct ctk_json *last;
        const char *text_end; /* of a deferred array, whose source starts at `text` */
    };
    struct ctk_json *next; /* the next sibling */
};

struct ctk_json_parse_error {
    size_t position;
    bool is_truncated; /* the source ends within the value */
    /* The value is well-formed, but the tree differs from it at `position`: an unpaired surrogate
     * is U+FFFD, and a key ends at a null character. `message` describes the first difference. */
    bool is_lossy;
    char message[128];
};

/* Parses the one value in text[begin, end). Returns null and fills in `error` if it is malformed.
 */
struct ctk_json *ctk_json_parse(const struct ctk_jump_allocator *allocator, const char *text,
                                size_t begin, size_t end, struct ctk_json_parse_error *error);
/* As ctk_json_parse, in bounded memory: large arrays are only validated and counted. Such a
 * deferred array has a `size` but no `first`, and points into `text`. */
struct ctk_json *ctk_json_parse_lazily(const struct ctk_jump_allocator *allocator, const char *text,
                                       size_t begin, size_t end,
                                       struct ctk_json_parse_error *error);

static inline bool ctk_json_is_deferred(const struct ctk_json *array)
{
    return array->size && !array->first;
}

typedef bool ctk_json_visitor(void *context, const struct ctk_json *element);

/* Parses each element of the deferred `array` lazily, and calls `visit` with it. The element is
 * allocated from `element_allocator`, whose arena `visit` may reset. Returns false as soon as
 * `visit` does. */
bool ctk_json_visit_elements(const struct ctk_jump_allocator *allocator,
                             const struct ctk_jump_allocator *element_allocator,
                             const struct ctk_json *array, ctk_json_visitor *visit, void *context);

/* Returns null if `object` is null, is not an object, or has no member `key`. */
const struct ctk_json *ctk_json_get_member(const struct ctk_json *object, const char *key);
/* Returns a deep copy, or null if `value` is null. */
struct ctk_json *ctk_json_copy(const struct ctk_jump_allocator *allocator,
                               const struct ctk_json *value);

/* Returns a new value, and appends it to `parent` unless that is null. Does not copy `key` or
 * `text`. */
struct ctk_json *ctk_json_add_value(const struct ctk_jump_allocator *allocator,
                                    struct ctk_json *parent, const char *key,
                                    enum ctk_json_type type, const char *text);
/* Prints `value` with indentation. Invalid UTF-8 becomes U+FFFD. Returns false if memory runs out;
 * a write error sets the error indicator of `out`. */
[[nodiscard]] bool ctk_json_print(const struct ctk_json *value, FILE *out);

#endif
