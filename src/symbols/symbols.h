/* The symbolizer finds the fields that hold addresses, and resolves each address against the
 * binaries that its process had mapped at the time of the event.
 *
 * One thread uses a symbolizer. Other threads may read the address fields and the symbol
 * information that it has returned. */
#ifndef CTK_SYMBOLS_SYMBOLS_H
#define CTK_SYMBOLS_SYMBOLS_H

#include "base/error.h"
#include "symbols/symbol_info.h"

#include <ctfkit/symbols.h>

struct ctk_binary_cache;
struct ctk_symbolizer;

/* Copies `options`. Returns null on failure: CTK_ERR_UNSUPPORTED if libdw cannot be loaded,
 * CTK_ERR_SYSTEM if the firmware is not a readable ELF file or output of nm, or CTK_ERR_MEMORY. */
struct ctk_symbolizer *ctk_symbolizer_open(const ctk_symbol_options *options, ctk_error *error);
/* `symbolizer` may be null. */
void ctk_symbolizer_close(struct ctk_symbolizer *symbolizer);
const struct ctk_binary_cache *ctk_symbolizer_get_binaries(const struct ctk_symbolizer *symbolizer);
/* Discards the mappings of all processes, for an iteration that starts again. */
void ctk_symbolizer_reset_processes(struct ctk_symbolizer *symbolizer);

struct ctk_class_symbols {
    const struct ctk_address_fields *address_fields; /* null if the class has none */
    bool is_mapping_class;                           /* its events change a process's mappings */
};

/* Call it for the classes in the order of their indices. Returns false if memory runs out. */
[[nodiscard]] bool ctk_symbolizer_add_class(struct ctk_symbolizer *symbolizer,
                                            const struct ctk_event_class *event_class,
                                            struct ctk_class_symbols *class_symbols);

struct ctk_symbolizer_input {
    const ctk_event *event;
    size_t trace_group; /* distinguishes processes that have the same id */
    bool is_selected;   /* if false, the event only updates the mappings */
};

/* Processes `inputs`, which are in time order. Appends the symbol information of the selected
 * events to `symbol_infos`, and warnings to `diagnostics`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_symbolizer_process_events(struct ctk_symbolizer *symbolizer,
                                                 const struct ctk_symbolizer_input *inputs,
                                                 size_t input_count,
                                                 ctk_symbol_info_vector *symbol_infos,
                                                 struct ctk_diagnostics *diagnostics);

#endif
