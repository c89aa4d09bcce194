/* The text output of nm in its default (BSD) format, as a substitute for a firmware's ELF file. */
#ifndef CTK_SYMBOLS_NM_FILE_H
#define CTK_SYMBOLS_NM_FILE_H

#include "symbols/binary.h"

/* Reads the symbols of `binary` from the regular file at its path. An unreadable or invalid file
 * sets `load_error`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_load_nm_file(struct ctk_binary *binary, struct ctk_arena *arena);

#endif
