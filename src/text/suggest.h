/* Suggests the closest known name for a misspelt one. */
#ifndef CTK_TEXT_SUGGEST_H
#define CTK_TEXT_SUGGEST_H

#include "base/map.h"

/* Set `name` and zero the other members, add the candidates, and append `text` to the error
 * message. */
struct ctk_suggestion {
    const char *name;
    size_t distance; /* the edit distance of the best candidate so far */
    char text[96];   /* "; did you mean `size`?", or empty */
};

void ctk_suggestion_add_candidate(struct ctk_suggestion *suggestion, const char *candidate);
/* Adds the keys of `map`, which must be null-terminated strings. */
void ctk_suggestion_add_keys(struct ctk_suggestion *suggestion, const struct ctk_map *map);
/* Returns the suggestion for `name` from the null-terminated array `candidates`. */
struct ctk_suggestion ctk_suggest_name(const char *name, const char *const *candidates);

#endif
