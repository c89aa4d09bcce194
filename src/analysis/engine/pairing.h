/* Decides by name which events begin and end spans. */
#ifndef CTK_ANALYSIS_ENGINE_PAIRING_H
#define CTK_ANALYSIS_ENGINE_PAIRING_H

#include "analysis/engine/profile.h"

enum ctk_span_role { CTK_SPAN_NONE, CTK_SPAN_BEGIN, CTK_SPAN_END };

/* Applies to all event classes with one name. */
struct ctk_pairing {
    enum ctk_span_role role;
    const struct ctk_span_rule *rule;
    const struct ctk_pairing *group; /* any end of a group matches any begin of that group */
    const char *name, *title;        /* for CTK_SPAN_BEGIN: in reports, and in timelines */
};

/* Set the first two members, and zero the map. */
struct ctk_pairing_table {
    struct ctk_arena *arena;
    const struct ctk_profile_set *profiles;
    struct ctk_map pairings_by_name;
};

/* Adds a pairing for each new event name of `reader`. Call it again when live input adds classes.
 * Fails with CTK_ERR_MEMORY, or with CTK_ERR_ARGUMENT if a rule is malformed, or if a required one
 * pairs no events or names an unknown field. */
ctk_status ctk_update_pairings(struct ctk_pairing_table *table, ctk_reader *reader,
                               ctk_error *error);

/* `event_class` must have existed at the last ctk_update_pairings. */
const struct ctk_pairing *ctk_get_pairing(const struct ctk_pairing_table *table,
                                          const ctk_event_class *event_class);

#endif
