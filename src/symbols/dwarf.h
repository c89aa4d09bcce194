/* Lookup of the function and the source line of an address in DWARF. */
#ifndef CTK_SYMBOLS_DWARF_H
#define CTK_SYMBOLS_DWARF_H

#include "symbols/elfutils.h"
#include "symbols/regions.h"

/* Each string is null if unknown. All belong to the Dwarf object. */
struct ctk_source_location {
    const char *function_name; /* without its class or namespace */
    const char *linkage_name;
    uint64_t function_address;
    const char *path;
    uint64_t line;
    /* Babeltrace gives a line only for inlined code and for the first instruction of a line table
     * row. For the latter, it gives none in a function whose DIE has no children, or in a lexical
     * block whose DIE has fewer than two. */
    bool is_line_omitted_by_babeltrace;
};

/* Fills and sorts `units`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_index_compilation_units(Dwarf *dwarf, ctk_region_index *units,
                                               struct ctk_arena *arena);
/* Inlined code is attributed to its call site in the enclosing function. A unit's functions are
 * indexed in `arena` on first use. Returns false if memory runs out. */
[[nodiscard]] bool ctk_find_source_location(const ctk_region_index *units, uint64_t address,
                                            struct ctk_arena *arena,
                                            struct ctk_source_location *location);

#endif
