/* A traced program with events in a plain function, inlined functions and plugins. */
#include <dlfcn.h>
#include <lttng/tracef.h>
#include <stdlib.h>

static inline __attribute__((always_inline)) void innermost(long n)
{
    lttng_ust_tracef("innermost %ld", n);
}

static inline __attribute__((always_inline)) void inlined(long n)
{
    lttng_ust_tracef("inlined %ld", n);
    innermost(n);
}

static __attribute__((noinline)) void work(long n)
{
    lttng_ust_tracef("work %ld", n);
    inlined(n);
}

int main(int argc, char **argv)
{
    for (long n = 0, round_count = strtol(argv[1], NULL, 10); n < round_count; n++)
        work(n);
    for (int i = 2; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        void (*visit)(void);
        *(void **)&visit = dlsym(plugin, "visit");
        visit();
        dlclose(plugin);
    }
    return 0;
}
