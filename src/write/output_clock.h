/* The clocks of a converted trace. Every event keeps its exact time. It also keeps its cycle count,
 * unless no single clock of the input's frequency can produce those times: if the traces of the
 * group have different offsets, or the added offset is not a whole number of cycles. The output
 * clock then counts nanoseconds. */
#ifndef CTK_WRITE_OUTPUT_CLOCK_H
#define CTK_WRITE_OUTPUT_CLOCK_H

#include "source/source.h"

/* Adjusts `clock`, a copy of a clock of the traces of `group`, to cover all those traces and their
 * `offset_ns`. Returns false if its offset overflows. */
[[nodiscard]] bool ctk_set_output_clock(struct ctk_clock_class *clock,
                                        const struct ctk_source *source, size_t group);

/* Whether a cycle count denotes the same time in `output` as in `input` plus `offset_ns`. */
bool ctk_are_cycles_equivalent(const struct ctk_clock_class *input, int64_t offset_ns,
                               const struct ctk_clock_class *output);

#endif
