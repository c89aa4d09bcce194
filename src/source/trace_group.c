/* Groups the traces that share their streams, such as the archives of one LTTng session.
 *
 * Traces are in one group if they have the same identity (UUID or CTF 2 identity), the same
 * caller's offset and the same clock frequency. The clock offsets in their metadata may differ,
 * because LTTng measures those again when it regenerates metadata; see clock_offsets.h. */
#include "source/source.h"

/* Keeps `group_identity` if the schema has none. Returns false if memory runs out. */
static bool set_group_identity(struct ctk_arena *arena, struct ctk_trace *trace)
{
    const struct ctk_schema *schema = trace->schema;
    if (!schema || (!schema->has_uuid && !schema->identity.uid))
        return true;
    const struct ctk_identity *identity = &schema->identity;
    if (identity->uid) {
        trace->group_identity = ctk_arena_format(arena, "%s\n%s\n%s", identity->uid,
                                                 identity->name ? identity->name : "",
                                                 identity->name_space ? identity->name_space : "");
    } else {
        char uuid[CTK_UUID_TEXT_SIZE];
        ctk_format_uuid(uuid, schema->uuid);
        trace->group_identity = ctk_arena_copy(arena, uuid, sizeof uuid);
    }
    return trace->group_identity != nullptr;
}

/* Returns null if memory runs out. */
static const char *format_group_key(struct ctk_arena *arena, const struct ctk_trace *trace)
{
    const struct ctk_schema *schema = trace->schema;
    uint64_t frequency = schema && schema->clocks.count ? schema->clocks.items[0]->frequency : 0;
    return ctk_arena_format(arena, "%" PRId64 " %" PRIu64 " %s", trace->offset_ns, frequency,
                            trace->group_identity);
}

/* Returns the value of `key`, after inserting `initial_value` if it is absent. Returns null if
 * memory runs out. */
static size_t *find_or_insert(struct ctk_map *map, struct ctk_arena *arena, const char *key,
                              size_t initial_value)
{
    size_t *value = ctk_map_find_string(map, key);
    if (value)
        return value;
    value = ctk_arena_copy(arena, &initial_value, sizeof initial_value);
    return value && ctk_map_insert_string(map, arena, key, value, nullptr) ? value : nullptr;
}

/* Sets `group`, and for a new group `group_ordinal`. Returns false if memory runs out. */
static bool find_or_create_group(struct ctk_source *source, struct ctk_trace *trace)
{
    struct ctk_arena *arena = &source->arena;
    size_t trace_index = (size_t)(trace - source->traces.items);
    trace->group = trace_index;
    if (!trace->group_identity)
        return true;
    const char *key = format_group_key(arena, trace);
    const size_t *group =
        key ? find_or_insert(&source->groups_by_key, arena, key, trace_index) : nullptr;
    if (!group)
        return false;
    trace->group = *group;
    if (*group != trace_index)
        return true;
    size_t *group_count = find_or_insert(&source->group_counts, arena, trace->group_identity, 0);
    if (!group_count)
        return false;
    trace->group_ordinal = (*group_count)++;
    return true;
}

/* Names the group as Babeltrace does: "HOSTNAME/RELATIVE_PATH", without the path if `trace` is in
 * another directory than `first`. Returns false if memory runs out. */
static bool set_group_name(struct ctk_arena *arena, struct ctk_trace *first,
                           const struct ctk_trace *trace)
{
    const char *hostname = first->schema ? ctk_schema_getenv(first->schema, "hostname") : nullptr;
    const char *path = strcmp(trace->path, first->path) == 0 ? first->relative_path : "";
    const char *name = ctk_arena_format(arena, "%s%s%s", hostname ? hostname : "",
                                        hostname && *path ? "/" : "", path);
    if (!name)
        return false;
    first->name = name;
    return true;
}

bool ctk_assign_trace_group(struct ctk_source *source, struct ctk_trace *trace)
{
    if (!set_group_identity(&source->arena, trace) || !find_or_create_group(source, trace))
        return false;
    struct ctk_trace *first = &source->traces.items[trace->group];
    if (trace->schema)
        trace->schema->first_in_group = first->schema;
    return set_group_name(&source->arena, first, trace);
}
