#include "schema/clock.h"

#include <stdckdint.h>
#include <string.h>

static bool are_strings_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* An identity without a `uid` matches no other. */
static bool is_same_identity(const struct ctk_identity *a, const struct ctk_identity *b)
{
    return a->uid && are_strings_equal(a->uid, b->uid) && are_strings_equal(a->name, b->name) &&
           are_strings_equal(a->name_space, b->name_space);
}

bool ctk_can_correlate_clocks(const struct ctk_clock_class *a, const struct ctk_clock_class *b)
{
    return a == b || (a->is_unix_epoch && b->is_unix_epoch) ||
           is_same_identity(&a->origin, &b->origin) || is_same_identity(&a->identity, &b->identity);
}

/* Adds `addend` to `*sum` modulo `modulus`, and returns the carry. Both must be below `modulus`. */
static unsigned add_modulo(uint64_t *sum, uint64_t addend, uint64_t modulus)
{
    bool carry = *sum >= modulus - addend;
    *sum += carry ? addend - modulus : addend;
    return carry;
}

/* Returns cycles * 10^9 / frequency. Requires cycles < frequency. */
static uint64_t convert_cycles_to_nanoseconds(uint64_t cycles, uint64_t frequency)
{
    if (frequency <= UINT64_MAX / CTK_NS_PER_SECOND)
        return cycles * CTK_NS_PER_SECOND / frequency;
    /* Above 18 GHz the product needs up to 94 bits, so multiply and reduce one bit of 10^9 at a
     * time. */
    uint64_t quotient = 0, remainder = 0;
    for (int bit = 29; bit >= 0; bit--) {
        quotient = quotient * 2 + add_modulo(&remainder, remainder, frequency);
        if (CTK_NS_PER_SECOND >> bit & 1)
            quotient += add_modulo(&remainder, cycles, frequency);
    }
    return quotient;
}

int64_t ctk_cycles_to_time(const struct ctk_clock_class *clock, uint64_t cycles, int64_t shift)
{
    uint64_t subsecond_cycles = cycles % clock->frequency;
    uint64_t whole_seconds = cycles / clock->frequency;
    whole_seconds += add_modulo(&subsecond_cycles, clock->offset_cycles, clock->frequency);
    int64_t fraction = (int64_t)convert_cycles_to_nanoseconds(subsecond_cycles, clock->frequency) +
                       shift % CTK_NS_PER_SECOND;
    int64_t seconds, time;
    if (ckd_add(&seconds, clock->offset_seconds, whole_seconds))
        return CTK_TIME_MAX;
    bool is_before_origin = seconds < 0;
    if (ckd_add(&seconds, seconds, shift / CTK_NS_PER_SECOND))
        return is_before_origin ? CTK_TIME_MIN : CTK_TIME_MAX;
    if (ckd_mul(&time, seconds, CTK_NS_PER_SECOND) || ckd_add(&time, time, fraction))
        return seconds < 0 ? CTK_TIME_MIN : CTK_TIME_MAX;
    return CTK_MAX(CTK_TIME_MIN, CTK_MIN(time, CTK_TIME_MAX));
}

struct ctk_clock_segment ctk_get_clock_segment(const struct ctk_clock_class *clock, uint64_t cycles,
                                               int64_t shift)
{
    struct ctk_clock_segment empty_segment = {};
    if (clock->frequency > UINT64_MAX / CTK_NS_PER_SECOND)
        return empty_segment;
    /* A segment starts on a whole second, where the time is exact. In the clock's first second,
     * `first_cycle` may precede cycle 0; the unsigned wraparound cancels in later subtractions. */
    uint64_t subsecond_cycles =
        (cycles % clock->frequency + clock->offset_cycles) % clock->frequency;
    uint64_t count = UINT64_MAX / CTK_NS_PER_SECOND;
    int64_t time = ctk_cycles_to_time(clock, cycles, shift);
    int64_t max_duration = (int64_t)CTK_MIN(UINT64_MAX / clock->frequency, INT64_MAX / 4);
    count = CTK_MIN(count, (uint64_t)max_duration / CTK_NS_PER_SECOND * clock->frequency);
    if (time <= CTK_TIME_MIN + CTK_NS_PER_SECOND || time >= CTK_TIME_MAX - max_duration ||
        cycles > UINT64_MAX - count)
        return empty_segment;
    return (struct ctk_clock_segment){
        .first_cycle = cycles - subsecond_cycles,
        .cycle_count = count,
        .first_time =
            time - (int64_t)convert_cycles_to_nanoseconds(subsecond_cycles, clock->frequency),
    };
}

uint64_t ctk_time_to_cycles(const struct ctk_clock_class *clock, int64_t time)
{
    int64_t origin = ctk_cycles_to_time(clock, 0, 0);
    if (time <= origin || clock->frequency == CTK_NS_PER_SECOND)
        return time <= origin ? 0 : (uint64_t)time - (uint64_t)origin;
    uint64_t low = 0, high = UINT64_MAX;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(ctk_cycles_to_time(clock, middle, 0) < time ? &low : &high) = middle;
    }
    return high;
}

bool ctk_shift_clock(struct ctk_clock_class *clock, int64_t shift)
{
    int64_t seconds = shift / CTK_NS_PER_SECOND - (shift % CTK_NS_PER_SECOND < 0);
    uint64_t cycles =
        ctk_time_to_cycles(&(struct ctk_clock_class){.frequency = clock->frequency},
                           (shift % CTK_NS_PER_SECOND + CTK_NS_PER_SECOND) % CTK_NS_PER_SECOND);
    seconds += (int64_t)(cycles / clock->frequency) +
               add_modulo(&clock->offset_cycles, cycles % clock->frequency, clock->frequency);
    return !ckd_add(&clock->offset_seconds, clock->offset_seconds, seconds);
}
