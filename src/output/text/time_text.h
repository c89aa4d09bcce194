/* Times as text. */
#ifndef CTK_OUTPUT_TEXT_TIME_TEXT_H
#define CTK_OUTPUT_TEXT_TIME_TEXT_H

#include "schema/clock.h"
#include "text/digits.h"

#include <ctfkit/text.h>

/* The text of one second, up to and including the decimal point. Most events are in the same second
 * as the previous one. A zeroed cache is empty. */
struct ctk_second_cache {
    uint64_t begin, length; /* the cached interval, in nanoseconds */
    size_t size;
    char text[32];
};

/* Formats the second that contains `time`, which must not be negative. */
void ctk_update_second_cache(struct ctk_second_cache *cache, int64_t time, ctk_time_format format,
                             bool utc);

/* Writes seconds with nine decimals, such as "12.000000345". */
CTK_INLINE char *ctk_put_seconds(char *out, uint64_t nanoseconds)
{
    out = ctk_put_unsigned(out, nanoseconds / CTK_NS_PER_SECOND);
    *out++ = '.';
    return ctk_put_nine_digits(out, (uint32_t)(nanoseconds % CTK_NS_PER_SECOND));
}

/* Writes `time` and returns the end of the text. A negative `time` has no date, so it is written in
 * seconds. */
CTK_INLINE char *ctk_put_time(char *out, struct ctk_second_cache *cache, int64_t time,
                              ctk_time_format format, bool utc)
{
    if (CTK_UNLIKELY((uint64_t)time - cache->begin >= cache->length)) {
        if (time < 0) {
            *out = '-';
            return ctk_put_seconds(out + 1, -(uint64_t)time);
        }
        ctk_update_second_cache(cache, time, format, utc);
    }
    memcpy(out, cache->text, sizeof cache->text);
    return ctk_put_nine_digits(out + cache->size, (uint32_t)((uint64_t)time - cache->begin));
}

#endif
