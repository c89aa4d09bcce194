/* A direct-mapped cache of (process, address) precedes the lookup in the process's mappings and in
 * the binary. Any change of mappings invalidates the entire cache, by incrementing `generation`. */
#include "symbols/symbols.h"

#include "decode/value.h"
#include "symbols/process.h"
#include "text/glob.h"

#include <stdlib.h>

constexpr unsigned CACHE_INDEX_BITS = 12;

struct class_info {
    struct ctk_address_fields address_fields;
    enum ctk_mapping_change mapping_change;
    const ctk_field *process_id; /* if null, `default_process_id` applies */
    uint64_t default_process_id; /* from the trace's environment */
    bool lacks_process_id;
};

struct process_key {
    uint64_t trace_group, process_id;
};

/* It has no padding, so it can be compared as bytes. */
struct cache_key {
    struct process_key process;
    uint64_t address;
    uint64_t tag; /* the generation, plus 1 for a return address */
};

struct cache_entry {
    struct cache_key key;
    const struct ctk_symbol_info *symbol_info;
};

struct ctk_symbolizer {
    struct ctk_binary_cache binaries; /* its arena has all allocations of the symbolizer */
    struct ctk_binary *firmware;      /* if not null, it replaces the mappings of all processes */
    CTK_VECTOR(struct class_info *) classes; /* by index */
    struct ctk_map address_spaces;           /* by struct process_key */
    struct ctk_map reported_warnings;
    uint64_t generation; /* even and nonzero */
    struct cache_entry cache[1 << CACHE_INDEX_BITS];
};

typedef CTK_VECTOR(struct ctk_address_field) address_field_vector;

/* Replaces `*text` by a copy, or by `fallback` if it is null. Returns false if memory runs out. */
static bool copy_option(struct ctk_arena *arena, const char **text, const char *fallback)
{
    if (!*text) {
        *text = fallback;
        return true;
    }
    *text = ctk_arena_copy(arena, *text, strlen(*text));
    return *text != nullptr;
}

/* Replaces the caller's strings by copies, and applies defaults. Returns false if memory runs out.
 */
static bool resolve_options(struct ctk_arena *arena, ctk_symbol_options *options)
{
    size_t field_count = 0;
    while (options->fields && options->fields[field_count])
        field_count++;
    const char **fields = CTK_NEW(arena, const char *, field_count + 1);
    if (!fields)
        return false;
    for (size_t i = 0; i < field_count; i++) {
        fields[i] = options->fields[i];
        if (!copy_option(arena, &fields[i], nullptr))
            return false;
    }
    options->fields = fields;
    if (options->firmware)
        options->target_prefix = nullptr;
    return copy_option(arena, &options->debug_directory, "/usr/lib/debug") &&
           copy_option(arena, &options->target_prefix, "") &&
           copy_option(arena, &options->firmware, nullptr);
}

static ctk_status load_firmware(struct ctk_symbolizer *symbolizer, const char *path,
                                ctk_error *error)
{
    struct ctk_binary_identity identity = {
        .path = ctk_intern_bytes(&symbolizer->binaries, (ctk_bytes){path, strlen(path)})};
    symbolizer->firmware =
        identity.path ? ctk_get_binary(&symbolizer->binaries, &identity) : nullptr;
    if (!symbolizer->firmware)
        return ctk_fail_memory(error);
    const char *load_error = symbolizer->firmware->load_error;
    return load_error ? ctk_fail(error, CTK_ERR_SYSTEM, "%s: %s", path, load_error) : CTK_OK;
}

struct ctk_symbolizer *ctk_symbolizer_open(const ctk_symbol_options *options, ctk_error *error)
{
    if (ctk_load_elfutils(error) != CTK_OK)
        return nullptr;
    struct ctk_symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (!symbolizer) {
        ctk_fail_memory(error);
        return nullptr;
    }
    ctk_symbolizer_reset_processes(symbolizer);
    ctk_symbol_options *resolved = &symbolizer->binaries.options;
    ctk_copy_options(resolved, sizeof *resolved, options);
    if (!resolve_options(&symbolizer->binaries.arena, resolved))
        ctk_fail_memory(error);
    else if (!resolved->firmware || load_firmware(symbolizer, resolved->firmware, error) == CTK_OK)
        return symbolizer;
    ctk_symbolizer_close(symbolizer);
    return nullptr;
}

void ctk_symbolizer_close(struct ctk_symbolizer *symbolizer)
{
    if (symbolizer)
        ctk_binary_cache_free(&symbolizer->binaries);
    free(symbolizer);
}

const struct ctk_binary_cache *ctk_symbolizer_get_binaries(const struct ctk_symbolizer *symbolizer)
{
    return &symbolizer->binaries;
}

void ctk_symbolizer_reset_processes(struct ctk_symbolizer *symbolizer)
{
    symbolizer->address_spaces = (struct ctk_map){};
    symbolizer->generation += 2;
}

/* Ignores `field` unless it is an integer of at most 64 bits. Returns false if memory runs out. */
static bool add_address_field(struct ctk_arena *arena, address_field_vector *fields,
                              const ctk_field *field)
{
    static const char *const return_address_names[] = {"call_site", "caller",         "lr",
                                                       "ra",        "return_address", nullptr};
    if (!field || !ctk_is_narrow_integer(field->field_class))
        return true;
    /* The outputs use the names as keys, so they must be unique. */
    const char *name = ctk_field_name(field);
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(ctk_field_name(fields->items[i].field), name) == 0)
            return true;
    bool is_return = ctk_find_name_index(return_address_names, name) >= 0;
    return CTK_TRY_PUSH(arena, *fields, (struct ctk_address_field){field, is_return});
}

/* `names` is null-terminated. Returns false if memory runs out. */
static bool add_named_fields(struct ctk_arena *arena, address_field_vector *fields,
                             const ctk_event_class *event_class, const char *const *names)
{
    for (; *names; names++)
        if (!add_address_field(arena, fields, ctk_event_class_find(event_class, *names)))
            return false;
    return true;
}

/* Applies the conventions of LTTng-UST to `info` and `fields`. Returns false if memory runs out. */
static bool classify_lttng_class(struct ctk_arena *arena, const ctk_event_class *event_class,
                                 struct class_info *info, address_field_vector *fields)
{
    static const char *const call_field_names[] = {"addr", "call_site", nullptr};
    const struct ctk_stream_class *stream_class = event_class->stream_class;
    const ctk_field *vpid_field = ctk_find_child(stream_class->common_context, "vpid");
    const char *vpid_entry = ctk_schema_getenv(stream_class->schema, "vpid");
    if (vpid_field && ctk_is_narrow_integer(vpid_field->field_class))
        info->process_id = vpid_field;
    info->default_process_id = vpid_entry ? strtoull(vpid_entry, nullptr, 10) : 0;
    info->lacks_process_id = !info->process_id && !vpid_entry;
    if (!info->lacks_process_id)
        info->mapping_change = ctk_get_mapping_change(event_class);

    const char *domain = ctk_schema_getenv(stream_class->schema, "domain");
    if (info->process_id && domain && strcmp(domain, "ust") == 0 &&
        !add_address_field(arena, fields, ctk_find_child(stream_class->common_context, "ip")))
        return false;
    info->address_fields.starts_with_ip = fields->count > 0;
    bool is_call =
        ctk_match_name_or_glob("lttng_ust_cyg_profile*:func_*", ctk_event_class_name(event_class));
    return !is_call || add_named_fields(arena, fields, event_class, call_field_names);
}

bool ctk_symbolizer_add_class(struct ctk_symbolizer *symbolizer,
                              const struct ctk_event_class *event_class,
                              struct ctk_class_symbols *class_symbols)
{
    static const char *const firmware_field_names[] = {
        "ip", "pc", "addr", "callee", "call_site", "caller", "lr", "ra", "return_address", nullptr};
    struct ctk_arena *arena = &symbolizer->binaries.arena;
    struct class_info *info = CTK_NEW(arena, struct class_info, 1);
    if (!info)
        return false;
    address_field_vector fields = {};
    bool is_classified = symbolizer->firmware
                             ? add_named_fields(arena, &fields, event_class, firmware_field_names)
                             : classify_lttng_class(arena, event_class, info, &fields);
    if (!is_classified ||
        !add_named_fields(arena, &fields, event_class, symbolizer->binaries.options.fields) ||
        !CTK_TRY_PUSH(arena, symbolizer->classes, info))
        return false;
    info->address_fields.items = fields.items;
    info->address_fields.count = fields.count;
    *class_symbols =
        (struct ctk_class_symbols){.address_fields = fields.count ? &info->address_fields : nullptr,
                                   .is_mapping_class = info->mapping_change != CTK_MAPPING_NONE};
    return true;
}

/* Adds a warning, once for each `key`, which must outlive the symbolizer. Returns false if memory
 * runs out. */
static bool warn_once(struct ctk_symbolizer *symbolizer, struct ctk_diagnostics *diagnostics,
                      const char *key, const char *path, const char *cause)
{
    void *existing;
    if (!ctk_map_insert_string(&symbolizer->reported_warnings, &symbolizer->binaries.arena, key,
                               key, &existing))
        return false;
    if (!existing)
        ctk_add_diagnostic(
            diagnostics,
            (ctk_notice){.kind = CTK_NOTICE_WARNING, .path = path, .offset = CTK_NO_OFFSET},
            "cannot symbolize addresses: %s", cause);
    return true;
}

/* Returns false if memory runs out. */
static CTK_NOINLINE bool update_mappings(struct ctk_symbolizer *symbolizer, struct process_key key,
                                         enum ctk_mapping_change change, const ctk_event *event)
{
    struct ctk_arena *arena = &symbolizer->binaries.arena;
    struct ctk_address_space *space = ctk_map_find(&symbolizer->address_spaces, &key, sizeof key);
    if (!space) {
        space = CTK_NEW(arena, struct ctk_address_space, 1);
        const void *key_copy = ctk_arena_copy(arena, &key, sizeof key);
        if (!space || !key_copy ||
            !ctk_map_insert(&symbolizer->address_spaces, arena, key_copy, sizeof key, space,
                            nullptr))
            return false;
    }
    symbolizer->generation += 2;
    return ctk_apply_mapping_change(space, &symbolizer->binaries, change, event);
}

/* Returns null if memory runs out. */
static CTK_NOINLINE const struct ctk_symbol_info *
symbolize_uncached(struct ctk_symbolizer *symbolizer, const struct cache_key *key,
                   const ctk_event *event, struct ctk_diagnostics *diagnostics)
{
    struct ctk_binary_cache *binaries = &symbolizer->binaries;
    struct ctk_binary *firmware = symbolizer->firmware;
    bool is_return = key->tag & 1;
    if (firmware)
        return ctk_find_region(&firmware->sections, key->address - is_return)
                   ? ctk_symbolize_in_binary(binaries, firmware, key->address, is_return)
                   : &ctk_empty_symbol_info;
    const struct ctk_address_space *space =
        ctk_map_find(&symbolizer->address_spaces, &key->process, sizeof key->process);
    if (space)
        return ctk_symbolize_in_process(space, binaries, key->address, is_return);
    const char *cause =
        symbolizer->classes.items[event->event_class->index]->lacks_process_id
            ? "the events have no context field `vpid`"
            : "a process has no state dump; record the events `lttng_ust_statedump:*`";
    return warn_once(symbolizer, diagnostics, cause, event->packet->path, cause)
               ? &ctk_empty_symbol_info
               : nullptr;
}

/* Returns null if memory runs out. */
CTK_INLINE const struct ctk_symbol_info *symbolize_field(struct ctk_symbolizer *symbolizer,
                                                         struct process_key process,
                                                         struct ctk_address_field field,
                                                         const ctk_event *event,
                                                         struct ctk_diagnostics *diagnostics)
{
    ctk_value value = ctk_event_value(event, field.field);
    if (!value.field)
        return &ctk_empty_symbol_info;
    struct cache_key key = {.process = process,
                            .address = ctk_read_unsigned(&value),
                            .tag = symbolizer->generation | field.is_return};
    /* Fibonacci hashing. */
    uint64_t hash = (key.address ^ process.process_id << 20) * UINT64_C(0x9e3779b97f4a7c15);
    struct cache_entry *entry = &symbolizer->cache[hash >> (64 - CACHE_INDEX_BITS)];
    if (CTK_UNLIKELY(memcmp(&entry->key, &key, sizeof key) != 0)) {
        const struct ctk_symbol_info *info =
            symbolize_uncached(symbolizer, &key, event, diagnostics);
        if (!info)
            return nullptr;
        *entry = (struct cache_entry){key, info};
    }
    return entry->symbol_info;
}

bool ctk_symbolizer_process_events(struct ctk_symbolizer *symbolizer,
                                   const struct ctk_symbolizer_input *inputs, size_t input_count,
                                   ctk_symbol_info_vector *symbol_infos,
                                   struct ctk_diagnostics *diagnostics)
{
    for (const struct ctk_symbolizer_input *input = inputs; input < inputs + input_count; input++) {
        const ctk_event *event = input->event;
        const struct class_info *class_info = symbolizer->classes.items[event->event_class->index];
        struct process_key process = {input->trace_group, class_info->default_process_id};
        if (class_info->process_id)
            process.process_id = ctk_event_unsigned(event, class_info->process_id);
        if (CTK_UNLIKELY(class_info->mapping_change) &&
            !update_mappings(symbolizer, process, class_info->mapping_change, event))
            return false;
        for (size_t i = 0; input->is_selected && i < class_info->address_fields.count; i++) {
            const struct ctk_symbol_info *info = symbolize_field(
                symbolizer, process, class_info->address_fields.items[i], event, diagnostics);
            if (!info || !CTK_TRY_PUSH(nullptr, *symbol_infos, info))
                return false;
            /* A mapping event gives no warning, because a later one may still supply the build id
             * with which the binary's debug file is found. */
            struct ctk_binary *binary = info->binary;
            if (CTK_UNLIKELY(binary && binary->load_error && !class_info->mapping_change)) {
                if (!warn_once(symbolizer, diagnostics, binary->path, binary->path,
                               binary->load_error))
                    return false;
                binary->load_error = nullptr;
            }
        }
    }
    return true;
}
