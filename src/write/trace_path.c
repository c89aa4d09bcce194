#include "write/trace_path.h"

#include <string.h>

/* Leaves space for a numeric suffix. */
static constexpr size_t MAX_COMPONENT_SIZE = NAME_MAX - 16;

bool ctk_is_stream_name(const char *name)
{
    return *name && *name != '.' && !strchr(name, '/') && strcmp(name, "metadata") != 0 &&
           strcmp(name, "index") != 0;
}

/* Copies `name` without empty components. Control characters and leading dots become underscores:
 * `.` and `..` would leave the directory, and readers skip hidden names. */
static void sanitize_path(char path[PATH_MAX], const char *name)
{
    char *out = path;
    while (*(name += strspn(name, "/")) && out - path < PATH_MAX / 2) {
        size_t size = strcspn(name, "/"), dot_count = strspn(name, ".");
        out = out > path ? stpcpy(out, "/") : out;
        for (size_t i = 0; i < CTK_MIN(size, MAX_COMPONENT_SIZE); i++)
            *out++ = (char)(i < dot_count || (uint8_t)name[i] < ' ' ? '_' : name[i]);
        name += size;
    }
    *out = 0;
}

/* Replaces each `{name}` in `pattern` by that environment entry of `schema`. Returns false if an
 * entry is missing. */
static bool expand_pattern(char path[PATH_MAX], const char *pattern,
                           const struct ctk_schema *schema)
{
    size_t size = 0;
    for (; *pattern; pattern++) {
        char name[32] = "";
        size_t length = *pattern == '{' ? strcspn(pattern, "}") : 0;
        const char *value = length
                                ? ctk_schema_getenv(schema, memcpy(name, pattern + 1, length - 1))
                                : (char[]){*pattern, 0};
        if (!value)
            return false;
        for (size_t i = 0; value[i] && i < MAX_COMPONENT_SIZE; i++)
            path[size++] = (char)(length && value[i] == '/' ? '_' : value[i]);
        pattern += length;
    }
    path[size] = 0;
    return true;
}

static bool has_environment_entry(const struct ctk_schema *schema, const char *name,
                                  const char *value)
{
    const char *actual = ctk_schema_getenv(schema, name);
    return actual && strcmp(actual, value) == 0;
}

#define SESSION_PATTERN "{hostname}/{trace_name}-{trace_creation_datetime}/"

/* Returns null for other tracers. LTTng has written all these entries since version 2.11. */
static const char *get_lttng_pattern(const struct ctk_schema *schema)
{
    if (has_environment_entry(schema, "tracer_name", "lttng-modules"))
        return SESSION_PATTERN "kernel";
    if (!has_environment_entry(schema, "tracer_name", "lttng-ust"))
        return nullptr;
    return has_environment_entry(schema, "tracer_buffering_scheme", "uid")
               ? SESSION_PATTERN "ust/uid/{tracer_buffering_id}/{architecture_bit_width}-bit"
               : SESSION_PATTERN "ust/pid/{procname}-{vpid}-{vpid_datetime}";
}

void ctk_format_trace_path(char path[PATH_MAX], const struct ctk_schema *schema, const char *name)
{
    char expanded[PATH_MAX];
    const char *pattern = get_lttng_pattern(schema);
    sanitize_path(path, pattern && expand_pattern(expanded, pattern, schema) ? expanded : name);
    if (!*path)
        sanitize_path(path, "trace");
}
