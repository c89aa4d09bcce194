#include "stream/unwrap.h"

#include "base/bits.h"
#include "schema/clock.h"

/* The odds that a backward reading needs, which stand for how much rarer its cause is than an idle
 * period. */
enum {
    RESTART_ODDS = 16,
    POSSIBLE_RESTART_ODDS = 4,              /* enough for a warning */
    REORDER_ODDS_AFTER_LONG_STEPS = 65'536, /* in a stream that has had such idle periods */
    LONG_STEP_RESTART_FACTOR = 16,          /* on restart odds, if the step has a precedent */
    COUNTER_ODDS = 64,
};

enum { MIN_STEPS_BEFORE_RESTART = 2, MIN_COUNTER_BITS = 8 };

static uint64_t reduce_value(uint64_t value, uint64_t max_value)
{
    return max_value & (max_value + 1) ? value % (max_value + 1) : value & max_value;
}

uint64_t ctk_get_forward_step(uint64_t previous, uint64_t value, uint64_t max_value)
{
    previous = reduce_value(previous, max_value);
    value = reduce_value(value, max_value);
    return value - previous + (value < previous ? max_value + 1 : 0);
}

/* One timestamp, relative to the one before it. */
struct step {
    uint64_t previous_value, value; /* both reduced */
    uint64_t forward, backward;     /* their sum is the wrap period */
};

static bool is_backward_in_packet(const struct ctk_unwrap_context *context, struct step step)
{
    uint64_t cycles = context->previous + step.forward;
    /* Some tracers end a packet slightly before its last event, so the overshoot must be larger
     * than the step back. */
    bool overshoots = cycles > context->packet_end && cycles - context->packet_end > step.backward;
    return step.backward < step.forward && step.backward <= context->previous &&
           (overshoots || step.backward <= context->max_backward_step);
}

static bool is_restart(const struct ctk_unwrap_context *context, struct step step, uint64_t odds)
{
    if (ctk_has_precedent(context->history, step.forward))
        odds *= LONG_STEP_RESTART_FACTOR;
    if (step.value >= step.previous_value / 2 ||
        context->history.step_count < MIN_STEPS_BEFORE_RESTART ||
        step.forward / 2 <= context->history.max_step || step.forward / odds <= step.value)
        return false;
    if (context->may_restart)
        return true;
    /* A counter that is narrower than the field returns to 0 anywhere. */
    struct ctk_wrap_counter counter = ctk_infer_wrap_counter(step.previous_value, step.value,
                                                             context->history, context->frequency);
    return counter.bits || counter.period_ns;
}

static struct ctk_unwrap_result guess_step(const struct ctk_unwrap_context *context,
                                           struct step step)
{
    struct ctk_unwrap_result forward = {context->previous + step.forward, step.forward};
    struct ctk_unwrap_result reorder = {context->previous - step.backward, step.forward,
                                        CTK_GUESSED_BACKWARD};
    struct ctk_unwrap_result restart = {step.value, step.forward, CTK_GUESSED_BACKWARD};
    if (is_restart(context, step, RESTART_ODDS))
        return restart;

    bool has_precedent = ctk_has_precedent(context->history, step.forward);
    bool may_reorder = step.backward <= context->previous &&
                       step.backward - 1 <= context->max_value / CTK_REORDER_FRACTION;
    if (may_reorder &&
        (!has_precedent || step.backward <= step.forward / REORDER_ODDS_AFTER_LONG_STEPS))
        return reorder;

    bool is_long = step.value < step.previous_value && step.backward < step.forward / 3;
    if (!may_reorder && (has_precedent || !is_long) &&
        !is_restart(context, step, POSSIBLE_RESTART_ODDS))
        return forward;
    if (context->preference == CTK_CLOCK_STEP_BACKWARD) {
        bool is_step_back =
            may_reorder || !context->may_restart || step.value >= step.previous_value / 2;
        struct ctk_unwrap_result backward = is_step_back ? reorder : restart;
        backward.guess = CTK_GUESSED_NOTHING;
        return backward;
    }
    forward.guess = CTK_GUESSED_FORWARD;
    return forward;
}

struct ctk_unwrap_result ctk_unwrap_timestamp(const struct ctk_unwrap_context *context,
                                              uint64_t value)
{
    uint64_t max_value = context->max_value;
    uint64_t forward = ctk_get_forward_step(context->previous, value, max_value);
    struct step step = {reduce_value(context->previous, max_value), reduce_value(value, max_value),
                        forward, max_value - forward + 1};
    struct ctk_unwrap_result result = {context->previous + forward, forward};
    if (context->preference == CTK_CLOCK_STEP_FORWARD || max_value < CTK_MIN_AMBIGUOUS_MAX_VALUE)
        return result;
    if (!context->has_packet_end)
        return guess_step(context, step);
    if (is_backward_in_packet(context, step))
        result.cycles = context->previous - step.backward;
    return result;
}

/* Returns the period, in nanoseconds, of a 32-, 24- or 16-bit counter that runs at a whole number
 * of MHz and wraps after `min_cycles` to `max_cycles` of the trace's clock; or 0. */
static uint64_t infer_scaled_period(uint64_t min_cycles, uint64_t max_cycles, uint64_t frequency)
{
    double min_ns = (double)min_cycles * CTK_NS_PER_SECOND / (double)frequency;
    double max_ns = (double)max_cycles * CTK_NS_PER_SECOND / (double)frequency;
    for (unsigned bits = 32; bits >= 16; bits -= 8) {
        uint64_t period_at_1_mhz = UINT64_C(1000) << bits;
        double megahertz = (double)period_at_1_mhz / min_ns;
        /* The periods of adjacent frequencies differ by about `min_ns / megahertz`. */
        if (megahertz < 1 || megahertz > CTK_NS_PER_SECOND ||
            (max_ns - min_ns) * (double)COUNTER_ODDS * megahertz > min_ns)
            continue;
        uint64_t divisor = (uint64_t)megahertz;
        uint64_t period_ns = (period_at_1_mhz + divisor / 2) / divisor;
        if ((double)period_ns <= max_ns)
            return period_ns;
    }
    return 0;
}

struct ctk_wrap_counter ctk_infer_wrap_counter(uint64_t previous, uint64_t value,
                                               struct ctk_step_history history, uint64_t frequency)
{
    unsigned bits = 64 - (unsigned)__builtin_clzll(previous | 1);
    if (value >= previous || bits < MIN_COUNTER_BITS || bits == 64 ||
        history.max_step > UINT64_MAX / 4)
        return (struct ctk_wrap_counter){};
    uint64_t max_step = 2 * history.max_step;
    uint64_t step = (value - previous) & ctk_make_mask(bits);
    if (step <= ctk_make_mask(bits) / COUNTER_ODDS && (step <= max_step || !history.step_count))
        return (struct ctk_wrap_counter){.bits = bits};
    if (value >= max_step)
        return (struct ctk_wrap_counter){};
    return (struct ctk_wrap_counter){
        .period_ns = infer_scaled_period(previous + 1, previous - value + max_step, frequency)};
}
