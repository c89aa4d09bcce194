/* Symbolization of the code addresses in events; see docs/symbols.md. */
#ifndef CTFKIT_SYMBOLS_H
#define CTFKIT_SYMBOLS_H

#include <ctfkit/reader.h>

typedef struct ctk_symbol_options {
    size_t size; /* sizeof this struct, as the caller compiled it */
    /* Path of the ELF file, or the output of nm, that has all addresses; null: use the mappings
     * that LTTng-UST records for each process. */
    const char *firmware;
    const char *debug_directory; /* of separate debug files; null: /usr/lib/debug */
    const char *target_prefix;   /* root directory of the traced system's files; null: / */
    bool full_paths;             /* show paths of binaries and sources, not base names */
    const char *const *fields;   /* paths of more address fields, null-terminated; null: none */
} ctk_symbol_options;

/* Rewinds `reader` and enables symbolization: ctk_write_text, ctk_write_jsonl and
 * ctk_write_trace_event then show the binary, function and line of each address. Fails with:
 * - CTK_ERR_ARGUMENT: symbolization is already enabled, a live reader has started, or an entry of
 *   `fields` names no integer field of at most 64 bits.
 * - CTK_ERR_SYSTEM: `firmware` cannot be loaded.
 * - CTK_ERR_UNSUPPORTED: libdw is unavailable. */
CTK_API ctk_status ctk_reader_name_addresses(ctk_reader *reader, const ctk_symbol_options *options,
                                             ctk_error *error);

#endif
