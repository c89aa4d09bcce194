#include "text/suggest.h"

#include "base/compiler.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static constexpr size_t MAX_NAME_LENGTH = 64;

/* Counts insertions, deletions, substitutions and transpositions of adjacent characters. A change
 * of case costs nothing. */
static size_t compute_edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t cost[MAX_NAME_LENGTH + 1][MAX_NAME_LENGTH + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;
            if (i && j) {
                size_t substitution_cost = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
                best = CTK_MIN(cost[i - 1][j], cost[i][j - 1]) + 1U;
                best = CTK_MIN(best, cost[i - 1][j - 1] + substitution_cost);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = CTK_MIN(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_size][b_size];
}

void ctk_suggestion_add_candidate(struct ctk_suggestion *suggestion, const char *candidate)
{
    size_t size = strlen(suggestion->name), candidate_size = strlen(candidate);
    size_t max_distance = CTK_MIN((size + 2) / 4, 3);
    if (size > MAX_NAME_LENGTH || candidate_size > CTK_MIN(size + max_distance, MAX_NAME_LENGTH) ||
        size > candidate_size + max_distance)
        return;
    size_t distance = compute_edit_distance(suggestion->name, size, candidate, candidate_size);
    if (distance > max_distance || (*suggestion->text && distance >= suggestion->distance))
        return;
    suggestion->distance = distance;
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean `%s`?", candidate);
}

void ctk_suggestion_add_keys(struct ctk_suggestion *suggestion, const struct ctk_map *map)
{
    /* The order of the entries depends on the hash seed, so strcmp breaks ties. */
    const char *best_key = nullptr;
    size_t best_distance = SIZE_MAX;
    for (size_t i = 0; i < map->capacity; i++) {
        const char *key = map->entries[i].key;
        struct ctk_suggestion match = {.name = suggestion->name};
        if (key)
            ctk_suggestion_add_candidate(&match, key);
        if (!*match.text || match.distance > best_distance)
            continue;
        if (!best_key || match.distance < best_distance || strcmp(key, best_key) < 0) {
            best_key = key;
            best_distance = match.distance;
        }
    }
    if (best_key)
        ctk_suggestion_add_candidate(suggestion, best_key);
}

struct ctk_suggestion ctk_suggest_name(const char *name, const char *const *candidates)
{
    struct ctk_suggestion suggestion = {.name = name};
    for (; *candidates; candidates++)
        ctk_suggestion_add_candidate(&suggestion, *candidates);
    return suggestion;
}
