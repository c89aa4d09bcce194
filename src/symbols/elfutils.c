#include "symbols/elfutils.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct ctk_elfutils ctk_elfutils;
static char load_error[512]; /* empty unless loading has failed */

static bool resolve_function(void *library, const char *name, void *pointer)
{
    void *function = dlsym(library, name);
    memcpy(pointer, &function, sizeof function);
    return function != nullptr;
}

static void load_library(void)
{
    void *library = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL);
#define AND_RESOLVE(name) &&resolve_function(library, #name, &ctk_elfutils.name)
    if (library CTK_ELFUTILS_FUNCTIONS(AND_RESOLVE))
        ctk_elfutils.elf_version(EV_CURRENT);
    else
        snprintf(load_error, sizeof load_error, "%s", dlerror());
}

ctk_status ctk_load_elfutils(ctk_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return *load_error
               ? ctk_fail(error, CTK_ERR_UNSUPPORTED,
                          "symbolizing addresses needs libdw, from elfutils: %s", load_error)
               : CTK_OK;
}
