/* A cache of executables and shared libraries, and the symbolization of addresses within one. */
#ifndef CTK_SYMBOLS_BINARY_H
#define CTK_SYMBOLS_BINARY_H

#include "base/map.h"
#include "symbols/elf_file.h"
#include "symbols/symbol_info.h"

#include <ctfkit/symbols.h>

/* A binary as a trace describes it. It is hashed and compared as bytes, so its strings are interned
 * and its flags are wide enough to leave no padding. */
struct ctk_binary_identity {
    const ctk_bytes *path;
    const ctk_bytes *build_id, *debug_link; /* null if unknown */
    uint64_t debug_link_checksum;
    uint32_t is_relocated;       /* its addresses are relative to its load address */
    uint32_t is_from_state_dump; /* Babeltrace checks the build id only of such a binary */
};

struct ctk_binary {
    struct ctk_binary_identity identity;
    const char *path;       /* on this host, with the target prefix */
    const char *load_error; /* why it has no symbols; null if it has, or once that is reported */
    struct ctk_elf_file file, debug_file, supplementary_file;
    bool is_found, is_arm;
    ctk_region_index sections, symbols, compilation_units;
    struct ctk_map symbol_infos[2]; /* by address; index 1 has the return addresses */
};

/* Set `options` and zero the rest. */
struct ctk_binary_cache {
    ctk_symbol_options options;
    struct ctk_arena arena;
    struct ctk_map interned_bytes, binaries_by_identity;
    CTK_VECTOR(struct ctk_binary *) binaries; /* to close; includes those that failed to load */
};

/* For an address that no binary contains. */
extern const struct ctk_symbol_info ctk_empty_symbol_info;

/* Returns the unique null-terminated copy of `bytes`, or null if memory runs out. */
const ctk_bytes *ctk_intern_bytes(struct ctk_binary_cache *cache, ctk_bytes bytes);
/* Loads the binary's files on first use. A missing or invalid file sets `load_error`. Returns null
 * if memory runs out. */
struct ctk_binary *ctk_get_binary(struct ctk_binary_cache *cache,
                                  const struct ctk_binary_identity *identity);
/* `address` is a link-time address. Returns null if memory runs out. */
const struct ctk_symbol_info *ctk_symbolize_in_binary(struct ctk_binary_cache *cache,
                                                      struct ctk_binary *binary, uint64_t address,
                                                      bool is_return);
void ctk_binary_cache_free(struct ctk_binary_cache *cache);

#endif
