/* The group formatter of `stats --by`. A group's key is the JSON of its value, and its annotation
 * gives the text form of that value. */
#ifndef CTK_OUTPUT_REPORT_GROUP_FORMAT_H
#define CTK_OUTPUT_REPORT_GROUP_FORMAT_H

#include "analysis/group_by.h"

/* Returns a formatter for the field of `lookup`, or null if memory runs out. */
struct ctk_group_formatter *ctk_create_group_formatter(const ctk_lookup *lookup);
/* For `names`, a comma-separated list of field paths and derived fields. Adds the latter to
 * `reader`. The key of several fields is a JSON array. Returns null on failure. */
struct ctk_group_formatter *ctk_create_list_formatter(ctk_reader *reader, const char *names,
                                                      ctk_error *error);
/* `base` may be null. */
void ctk_destroy_group_formatter(struct ctk_group_formatter *base);

/* Returns the text form of the group's value, with control characters not yet escaped. It may be
 * allocated from `arena`. Returns null if memory runs out. */
const char *ctk_get_group_text(const struct ctk_value_group *group, struct ctk_arena *arena);

#endif
