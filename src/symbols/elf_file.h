/* An ELF file. Its path may come from a trace, so it is untrusted and may name any type of file. */
#ifndef CTK_SYMBOLS_ELF_FILE_H
#define CTK_SYMBOLS_ELF_FILE_H

#include "symbols/elfutils.h"
#include "symbols/regions.h"

#include <ctfkit/event.h>

/* A zeroed file is closed. */
struct ctk_elf_file {
    Elf *elf;
    int descriptor; /* -1 after ctk_elf_release_descriptor */
    const char *path;
    Dwarf *dwarf; /* null unless ctk_elf_read_dwarf has succeeded */
};

struct ctk_elf_symbol {
    const char *name;
    bool is_function;
    bool is_dynamic; /* from .dynsym, which a stripped file retains */
};

/* The result of ctk_elf_open for a regular file of another format. */
extern const char ctk_not_elf_cause[];

/* Returns null on success, or else the cause of the failure. `path` must outlive the file. */
const char *ctk_elf_open(struct ctk_elf_file *file, const char *path);
/* Closes the descriptor. The data that has been read remains valid. */
void ctk_elf_release_descriptor(struct ctk_elf_file *file);
void ctk_elf_close(struct ctk_elf_file *file);

/* Returns an empty result if the file is closed or has no build id. */
ctk_bytes ctk_elf_get_build_id(const struct ctk_elf_file *file);
bool ctk_elf_has_build_id(const struct ctk_elf_file *file, ctk_bytes build_id);
/* `checksum` is the CRC-32 of the entire file, as in a debug link. */
bool ctk_elf_has_checksum(const struct ctk_elf_file *file, uint32_t checksum);
/* On 32-bit Arm, bit 0 of a code address selects the Thumb instruction set. */
bool ctk_elf_is_arm(const struct ctk_elf_file *file);
/* Sets `file->dwarf`. Returns false if the file is closed or has no DWARF. */
bool ctk_elf_read_dwarf(struct ctk_elf_file *file);

/* These two add to `regions`, and return false if memory runs out. */

/* Adds the functions and objects of the table of type SHT_SYMTAB or SHT_DYNSYM, if there is one.
 * Each item is a struct ctk_elf_symbol. */
[[nodiscard]] bool ctk_elf_add_symbols(const struct ctk_elf_file *file, unsigned table_type,
                                       ctk_region_index *regions, struct ctk_arena *arena);
/* Adds the sections that occupy memory at run time. Each item is null. */
[[nodiscard]] bool ctk_elf_add_sections(const struct ctk_elf_file *file, ctk_region_index *regions,
                                        struct ctk_arena *arena);

#endif
