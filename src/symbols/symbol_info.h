/* The results of symbolization, as the outputs use them. */
#ifndef CTK_SYMBOLS_SYMBOL_INFO_H
#define CTK_SYMBOLS_SYMBOL_INFO_H

#include "base/memory.h"

#include <ctfkit/event.h>

enum ctk_symbol_part {
    CTK_SYMBOL_PART_BINARY,   /* "shop+0x14a5" */
    CTK_SYMBOL_PART_FUNCTION, /* "work+0x25" */
    CTK_SYMBOL_PART_SOURCE,   /* "shop.c:20" */
    CTK_SYMBOL_PART_COUNT
};

/* The names of the parts, and of the structure that contains them, are Babeltrace's. */
#define CTK_SYMBOL_PART_NAMES ((const char *const[]){"bin", "func", "src"})
#define CTK_DEBUG_INFO_NAME "debug_info"

/* A symbolized address. It is immutable, and lives as long as the symbolizer. */
struct ctk_symbol_info {
    /* Empty if unknown. Each is followed by CTK_BUFFER_PADDING readable bytes. */
    ctk_bytes parts[CTK_SYMBOL_PART_COUNT];
    size_t function_name_size; /* the size of the function part without its offset */
    bool is_omitted_by_babeltrace[CTK_SYMBOL_PART_COUNT];
    struct ctk_binary *binary; /* null if no binary contains the address */
};

typedef CTK_VECTOR(const struct ctk_symbol_info *) ctk_symbol_info_vector; /* on the heap */

/* The fields of one class that hold addresses. An event has a ctk_symbol_info for each, in order.
 */
struct ctk_address_fields {
    const struct ctk_address_field {
        const ctk_field *field;
        bool is_return; /* it holds a return address */
    } *items;
    size_t count;
    /* The first is LTTng's context field `ip`, the only one that Babeltrace symbolizes. */
    bool starts_with_ip;
};

#endif
