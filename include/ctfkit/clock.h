/* Conversion of raw clock values to the times that a reader uses. */
#ifndef CTFKIT_CLOCK_H
#define CTFKIT_CLOCK_H

#include <ctfkit/reader.h>

typedef enum ctk_clock_unit {
    CTK_CLOCK_CYCLES,      /* as in ctk_event.cycles */
    CTK_CLOCK_NANOSECONDS, /* since cycle 0: for a monotonic clock, since boot */
} ctk_clock_unit;

/* Returns the `*count` distinct times, in ascending order, at which the clocks of the streams that
 * `reader` selects have `value`, given in `unit`. Clock offsets apply. `*count` is 0 if no selected
 * stream has a clock. Release the array with free(). Returns null only with CTK_ERR_MEMORY. */
CTK_API int64_t *ctk_reader_convert_clock_value(const ctk_reader *reader, uint64_t value,
                                                ctk_clock_unit unit, size_t *count,
                                                ctk_error *error);

#endif
