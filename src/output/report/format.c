#include "output/report/format.h"

#include <stdio.h>

struct ctk_quantity ctk_format_count(uint64_t count)
{
    struct ctk_quantity result = ctk_format_quantity(count, "");
    *strchr(result.text, ' ') = 0;
    return result;
}

struct ctk_quantity ctk_format_byte_count(uint64_t byte_count)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned unit = (63U - (unsigned)__builtin_clzll(byte_count | 1)) / 10;
    uint64_t tenths =
        (uint64_t)(10.0 * (double)byte_count / (double)(UINT64_C(1) << 10 * unit) + 0.5);
    struct ctk_quantity result;
    if (unit)
        snprintf(result.text, sizeof result.text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10,
                 tenths % 10, units[unit]);
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64 " B", byte_count);
    return result;
}
