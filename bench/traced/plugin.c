/* Built twice, with a different NAME, so that two libraries are loaded at the same address. */
#include <lttng/tracef.h>

void visit(void);

static __attribute__((noinline)) void NAME(void)
{
    lttng_ust_tracef("plugin");
}

void visit(void)
{
    NAME();
}
