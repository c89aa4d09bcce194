#include "write/output_clock.h"

static bool is_whole_cycle_count(int64_t nanoseconds, uint64_t frequency)
{
    uint64_t fraction = (uint64_t)(nanoseconds % CTK_NS_PER_SECOND + CTK_NS_PER_SECOND);
    return fraction * (frequency % CTK_NS_PER_SECOND) % CTK_NS_PER_SECOND == 0;
}

bool ctk_set_output_clock(struct ctk_clock_class *clock, const struct ctk_source *source,
                          size_t group)
{
    int64_t offset_ns = source->traces.items[group].offset_ns;
    int64_t min_origin = ctk_cycles_to_time(clock, 0, offset_ns);
    bool keeps_cycles = is_whole_cycle_count(offset_ns, clock->frequency);
    for (size_t i = group; i < source->traces.count; i++) {
        const struct ctk_trace *trace = &source->traces.items[i];
        const struct ctk_clock_class *other =
            trace->group == group ? ctk_map_find_string(&trace->schema->clocks_by_id, clock->id)
                                  : nullptr;
        if (!other || ctk_are_cycles_equivalent(other, 0, clock))
            continue;
        keeps_cycles = false;
        min_origin = CTK_MIN(min_origin, ctk_cycles_to_time(other, 0, offset_ns));
    }
    if (keeps_cycles)
        return ctk_shift_clock(clock, offset_ns);
    clock->has_precision &= clock->frequency == CTK_NS_PER_SECOND;
    clock->has_accuracy &= clock->frequency == CTK_NS_PER_SECOND;
    clock->frequency = CTK_NS_PER_SECOND;
    clock->offset_seconds = 0;
    clock->offset_cycles = 0;
    return min_origin > CTK_TIME_MIN && min_origin < CTK_TIME_MAX &&
           ctk_shift_clock(clock, min_origin);
}

bool ctk_are_cycles_equivalent(const struct ctk_clock_class *input, int64_t offset_ns,
                               const struct ctk_clock_class *output)
{
    struct ctk_clock_class shifted = *input;
    return input->frequency == output->frequency &&
           is_whole_cycle_count(offset_ns, input->frequency) &&
           (!offset_ns || ctk_shift_clock(&shifted, offset_ns)) &&
           shifted.offset_seconds == output->offset_seconds &&
           shifted.offset_cycles == output->offset_cycles;
}
