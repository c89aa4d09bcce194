/* The search for the DWARF of a binary. */
#ifndef CTK_SYMBOLS_DEBUG_FILES_H
#define CTK_SYMBOLS_DEBUG_FILES_H

#include "symbols/binary.h"

/* Opens the `debug_file` and the `supplementary_file` of `binary` where it needs them. Sets
 * `*dwarf` to its DWARF, or to null if there is none. Returns false if memory runs out. */
[[nodiscard]] bool ctk_open_dwarf(struct ctk_binary_cache *cache, struct ctk_binary *binary,
                                  Dwarf **dwarf);

#endif
