/* libdw and libelf are loaded with dlopen on first use, so they add no startup time to other
 * commands. libdwfl, the part that can contact a debuginfod server, is not used. */
#ifndef CTK_SYMBOLS_ELFUTILS_H
#define CTK_SYMBOLS_ELFUTILS_H

#include "base/error.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>

#define CTK_ELFUTILS_FUNCTIONS(X)                                                                  \
    X(dwarf_attr)                                                                                  \
    X(dwarf_attr_integrate)                                                                        \
    X(dwarf_begin_elf)                                                                             \
    X(dwarf_child)                                                                                 \
    X(dwarf_diename)                                                                               \
    X(dwarf_end)                                                                                   \
    X(dwarf_filesrc)                                                                               \
    X(dwarf_formstring)                                                                            \
    X(dwarf_formudata)                                                                             \
    X(dwarf_getsrc_die)                                                                            \
    X(dwarf_getsrcfiles)                                                                           \
    X(dwarf_haspc)                                                                                 \
    X(dwarf_lineaddr)                                                                              \
    X(dwarf_lineno)                                                                                \
    X(dwarf_linesrc)                                                                               \
    X(dwarf_lowpc)                                                                                 \
    X(dwarf_nextcu)                                                                                \
    X(dwarf_offdie)                                                                                \
    X(dwarf_ranges)                                                                                \
    X(dwarf_setalt)                                                                                \
    X(dwarf_siblingof)                                                                             \
    X(dwarf_tag)                                                                                   \
    X(dwelf_dwarf_gnu_debugaltlink)                                                                \
    X(dwelf_elf_gnu_build_id)                                                                      \
    X(dwelf_elf_gnu_debuglink)                                                                     \
    X(elf_begin)                                                                                   \
    X(elf_cntl)                                                                                    \
    X(elf_end)                                                                                     \
    X(elf_getdata)                                                                                 \
    X(elf_nextscn)                                                                                 \
    X(elf_strptr)                                                                                  \
    X(elf_version)                                                                                 \
    X(gelf_getehdr)                                                                                \
    X(gelf_getshdr)                                                                                \
    X(gelf_getsym)

/* Valid once ctk_load_elfutils has succeeded. */
extern struct ctk_elfutils {
#define CTK_DECLARE_POINTER(name) typeof(name) *(name);
    CTK_ELFUTILS_FUNCTIONS(CTK_DECLARE_POINTER)
} ctk_elfutils;

/* Thread-safe. Fails with CTK_ERR_UNSUPPORTED if the library or a function is missing. */
ctk_status ctk_load_elfutils(ctk_error *error);

#endif
