#include "symbols/process.h"

#include "decode/value.h"

/* The default of Linux's vm.max_map_count. It bounds the cost of an insertion. */
constexpr size_t MAX_MAPPING_COUNT = 65530;

enum ctk_mapping_change ctk_get_mapping_change(const ctk_event_class *event_class)
{
    /* dlclose is absent, because it only decrements a reference count. */
    static const struct {
        const char *event_name;
        enum ctk_mapping_change change;
    } changes[] = {
        {"lttng_ust_statedump:start", CTK_MAPPING_RESET},
        {"lttng_ust_statedump:bin_info", CTK_MAPPING_STATE_DUMP},
        {"lttng_ust_statedump:build_id", CTK_MAPPING_SET_BUILD_ID},
        {"lttng_ust_statedump:debug_link", CTK_MAPPING_SET_DEBUG_LINK},
        {"lttng_ust_lib:load", CTK_MAPPING_LOAD},
        {"lttng_ust_lib:build_id", CTK_MAPPING_SET_BUILD_ID},
        {"lttng_ust_lib:debug_link", CTK_MAPPING_SET_DEBUG_LINK},
        {"lttng_ust_lib:unload", CTK_MAPPING_UNLOAD},
        {"lttng_ust_dl:dlopen", CTK_MAPPING_LOAD},
        {"lttng_ust_dl:dlmopen", CTK_MAPPING_LOAD},
        {"lttng_ust_dl:build_id", CTK_MAPPING_SET_BUILD_ID},
        {"lttng_ust_dl:debug_link", CTK_MAPPING_SET_DEBUG_LINK},
    };
    for (size_t i = 0; i < CTK_COUNT(changes); i++)
        if (strcmp(changes[i].event_name, ctk_event_class_name(event_class)) == 0)
            return changes[i].change;
    return CTK_MAPPING_NONE;
}

static ctk_value read_payload_member(const ctk_event *event, const char *name)
{
    return ctk_event_value(event, ctk_find_child(event->event_class->payload, name));
}

static uint64_t read_unsigned_member(const ctk_event *event, const char *name, uint64_t fallback)
{
    ctk_value value = read_payload_member(event, name);
    return value.field ? ctk_value_unsigned(&value) : fallback;
}

/* Interns a member that is a string, a blob or a byte array, of which 256 elements count. Sets
 * `*result` to null if it is empty or missing. Returns false if memory runs out. */
static bool intern_member(struct ctk_binary_cache *cache, const ctk_event *event, const char *name,
                          const ctk_bytes **result)
{
    ctk_value value = read_payload_member(event, name);
    ctk_bytes bytes = ctk_value_bytes(&value);
    char elements[256];
    if (value.field && value.field->kind == CTK_ARRAY) {
        bytes = (ctk_bytes){elements, CTK_MIN(ctk_value_count(&value), sizeof elements)};
        for (size_t i = 0; i < bytes.size; i++) {
            ctk_value element = ctk_value_child(&value, i);
            elements[i] = (char)ctk_value_unsigned(&element);
        }
    }
    *result = bytes.size ? ctk_intern_bytes(cache, bytes) : nullptr;
    return *result || !bytes.size;
}

/* Returns the index of the first mapping that ends after `address`, or the number of mappings. */
static size_t find_lower_bound(const struct ctk_address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->mappings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct ctk_binary_mapping *mapping = &space->mappings.items[middle];
        if (mapping->base_address + mapping->size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the mapping that contains `address`, or null. */
static struct ctk_binary_mapping *find_mapping(const struct ctk_address_space *space,
                                               uint64_t address)
{
    size_t index = find_lower_bound(space, address);
    return index < space->mappings.count && space->mappings.items[index].base_address <= address
               ? &space->mappings.items[index]
               : nullptr;
}

/* Moves the mappings from index `from` onward to index `to`, and adjusts the count. */
static void move_mappings(struct ctk_address_space *space, size_t from, size_t to)
{
    struct ctk_binary_mapping *items = space->mappings.items;
    memmove(items + to, items + from, (space->mappings.count - from) * sizeof *items);
    space->mappings.count += to - from;
}

/* The new mapping replaces those that it overlaps, because their unloading may not have been
 * traced. `existing` is the mapping with the same base address, or null. Returns false if memory
 * runs out. */
static bool add_mapping(struct ctk_address_space *space, struct ctk_binary_cache *cache,
                        const ctk_event *event, bool is_from_state_dump, uint64_t base_address,
                        const struct ctk_binary_mapping *existing)
{
    struct ctk_binary_mapping mapping = {
        .base_address = base_address,
        .size = read_unsigned_member(event, "memsz", 0),
        .identity = {.is_relocated = read_unsigned_member(event, "is_pic", 1) != 0,
                     .is_from_state_dump = is_from_state_dump},
    };
    if (!intern_member(cache, event, "path", &mapping.identity.path))
        return false;
    uint64_t end_address = base_address + mapping.size;
    bool is_duplicate = existing && existing->identity.path == mapping.identity.path;
    if (is_duplicate || !mapping.identity.path || end_address <= base_address ||
        space->mappings.count == MAX_MAPPING_COUNT)
        return true;
    if (!CTK_RESERVE(&cache->arena, space->mappings, space->mappings.count + 1))
        return false;
    size_t index = find_lower_bound(space, base_address), overlap_end = index;
    while (overlap_end < space->mappings.count &&
           space->mappings.items[overlap_end].base_address < end_address)
        overlap_end++;
    move_mappings(space, overlap_end, index + 1);
    space->mappings.items[index] = mapping;
    return true;
}

bool ctk_apply_mapping_change(struct ctk_address_space *space, struct ctk_binary_cache *cache,
                              enum ctk_mapping_change change, const ctk_event *event)
{
    if (change == CTK_MAPPING_RESET) {
        space->mappings.count = 0;
        return true;
    }
    uint64_t base_address = read_unsigned_member(event, "baddr", 0);
    struct ctk_binary_mapping *mapping = find_mapping(space, base_address);
    if (mapping && mapping->base_address != base_address)
        mapping = nullptr;
    if (change == CTK_MAPPING_STATE_DUMP || change == CTK_MAPPING_LOAD)
        return add_mapping(space, cache, event, change == CTK_MAPPING_STATE_DUMP, base_address,
                           mapping);
    if (!mapping)
        return true;
    if (change == CTK_MAPPING_SET_BUILD_ID)
        return intern_member(cache, event, "build_id", &mapping->identity.build_id);
    if (change == CTK_MAPPING_SET_DEBUG_LINK) {
        mapping->identity.debug_link_checksum = read_unsigned_member(event, "crc", 0);
        return intern_member(cache, event, "filename", &mapping->identity.debug_link);
    }
    if (change == CTK_MAPPING_UNLOAD) {
        size_t index = (size_t)(mapping - space->mappings.items);
        move_mappings(space, index + 1, index);
    }
    return true;
}

const struct ctk_symbol_info *ctk_symbolize_in_process(const struct ctk_address_space *space,
                                                       struct ctk_binary_cache *cache,
                                                       uint64_t address, bool is_return)
{
    const struct ctk_binary_mapping *mapping = find_mapping(space, address);
    if (!mapping)
        return &ctk_empty_symbol_info;
    struct ctk_binary *binary = ctk_get_binary(cache, &mapping->identity);
    uint64_t load_bias = mapping->identity.is_relocated ? mapping->base_address : 0;
    return binary ? ctk_symbolize_in_binary(cache, binary, address - load_bias, is_return)
                  : nullptr;
}
