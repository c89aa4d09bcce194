/* Display names of C++ symbols. The C++ runtime library is loaded with dlopen for the first mangled
 * name, so it is neither a link dependency nor a startup cost. */
#ifndef CTK_SYMBOLS_DEMANGLE_H
#define CTK_SYMBOLS_DEMANGLE_H

#include "base/memory.h"

#include <string.h>

static inline bool ctk_is_mangled(const char *name)
{
    return name && strncmp(name, "_Z", 2) == 0;
}

/* Removes the return type, parameter list and qualifiers from the demangled `signature`, in place.
 * Text that is not a function signature, or that has no unambiguous split, is unchanged. */
void ctk_strip_signature(char *signature);
/* Returns the qualified name that `mangled_name` encodes, allocated in `arena`. Returns `fallback`
 * if the name is invalid or no demangler is installed, and null if memory runs out. Thread-safe. */
const char *ctk_demangle_name(struct ctk_arena *arena, const char *mangled_name,
                              const char *fallback);

#endif
