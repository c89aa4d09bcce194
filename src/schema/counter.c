#include "schema/counter.h"

#include <stdlib.h>
#include <string.h>

/* Returns the name of the clock that the entry is about, or null. */
static const char *get_clock_name(const ctk_environment_entry *entry)
{
    constexpr size_t prefix_length = sizeof CTK_COUNTER_BITS_PREFIX - 1;
    return entry->is_integer && strncmp(entry->name, CTK_COUNTER_BITS_PREFIX, prefix_length) == 0
               ? entry->name + prefix_length
               : nullptr;
}

struct ctk_counter_width ctk_get_counter_width(const struct ctk_stream_class *stream_class)
{
    const struct ctk_schema *schema = stream_class->schema;
    if (!stream_class->clock)
        return (struct ctk_counter_width){};
    for (size_t i = 0; i < schema->environment.count; i++) {
        const char *clock_name = get_clock_name(&schema->environment.items[i]);
        if (!clock_name || strcmp(clock_name, stream_class->clock->id) != 0)
            continue;
        unsigned long bits = strtoul(schema->environment.items[i].value, nullptr, 10);
        return bits && bits < 64 ? (struct ctk_counter_width){(unsigned)bits, true}
                                 : (struct ctk_counter_width){};
    }
    /* In a barectf configuration, a clock has the C type uint32_t by default. */
    const char *tracer = ctk_schema_getenv(schema, "tracer_name");
    bool is_generated = tracer && (strcmp(tracer, "barectf") == 0 || strcmp(tracer, "ctfkit") == 0);
    return (struct ctk_counter_width){is_generated ? 32 : 0};
}

bool ctk_remove_counter_widths(struct ctk_schema *schema, struct ctk_arena *arena)
{
    auto entries = schema->environment;
    schema->environment = (typeof(entries)){};
    for (size_t i = 0; i < entries.count; i++)
        if (!get_clock_name(&entries.items[i]) &&
            !CTK_TRY_PUSH(arena, schema->environment, entries.items[i]))
            return false;
    return true;
}
