/* The binaries that a traced process has mapped, from LTTng-UST's state dump and loader events. */
#ifndef CTK_SYMBOLS_PROCESS_H
#define CTK_SYMBOLS_PROCESS_H

#include "symbols/binary.h"

enum ctk_mapping_change {
    CTK_MAPPING_NONE,
    CTK_MAPPING_RESET,
    CTK_MAPPING_STATE_DUMP, /* reports a binary that was loaded earlier */
    CTK_MAPPING_LOAD,
    CTK_MAPPING_UNLOAD,
    CTK_MAPPING_SET_BUILD_ID,
    CTK_MAPPING_SET_DEBUG_LINK,
};

struct ctk_binary_mapping {
    uint64_t base_address, size;
    struct ctk_binary_identity identity;
};

/* A zeroed address space is empty. */
struct ctk_address_space {
    CTK_VECTOR(struct ctk_binary_mapping) mappings; /* sorted and disjoint */
};

enum ctk_mapping_change ctk_get_mapping_change(const ctk_event_class *event_class);
/* `change` is that of the class of `event`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_apply_mapping_change(struct ctk_address_space *space,
                                            struct ctk_binary_cache *cache,
                                            enum ctk_mapping_change change, const ctk_event *event);
/* Returns &ctk_empty_symbol_info if `address` is not mapped, or null if memory runs out. */
const struct ctk_symbol_info *ctk_symbolize_in_process(const struct ctk_address_space *space,
                                                       struct ctk_binary_cache *cache,
                                                       uint64_t address, bool is_return);

#endif
