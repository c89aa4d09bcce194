#include "output/text/time_text.h"

#include <time.h>

/* Writes a date or a time of day. Each field is followed by the corresponding separator. */
static char *put_three_fields(char *out, const int fields[3], unsigned first_width,
                              const char *separators)
{
    for (size_t i = 0; i < 3; i++) {
        out = ctk_put_padded_decimal(out, (uint64_t)fields[i], i ? 2 : first_width);
        *out++ = separators[i];
    }
    return out;
}

void ctk_update_second_cache(struct ctk_second_cache *cache, int64_t time, ctk_time_format format,
                             bool utc)
{
    time_t seconds = (time_t)(time / CTK_NS_PER_SECOND);
    struct tm calendar;
    char *out = cache->text;
    if (format >= CTK_TIME_SECONDS || !(utc ? gmtime_r : localtime_r)(&seconds, &calendar)) {
        out = ctk_put_unsigned(out, (uint64_t)(time / CTK_NS_PER_SECOND));
        *out++ = '.';
    } else {
        if (format == CTK_TIME_DATE)
            out = put_three_fields(
                out, (int[]){calendar.tm_year + 1900, calendar.tm_mon + 1, calendar.tm_mday}, 4,
                "-- ");
        out = put_three_fields(out, (int[]){calendar.tm_hour, calendar.tm_min, calendar.tm_sec}, 2,
                               "::.");
    }
    cache->begin = (uint64_t)(time - time % CTK_NS_PER_SECOND);
    cache->length = CTK_NS_PER_SECOND;
    cache->size = (size_t)(out - cache->text);
}

void ctk_format_time(char text[CTK_TIME_TEXT_SIZE], int64_t time, ctk_time_format format, bool utc)
{
    *ctk_put_time(text, &(struct ctk_second_cache){}, time, format, utc) = 0;
}
