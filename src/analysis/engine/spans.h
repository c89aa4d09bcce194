/* Matches begin and end events.
 *
 * Most spans nest, on a thread or, for interrupts, on a CPU. An end closes the innermost span that
 * it matches, and the spans within that one are then incomplete. A system call also closes an
 * earlier one that is still open. Other spans are matched by a key, in any order.
 *
 * A span is incomplete too if its trace group lost data meanwhile, since its true end may be among
 * that. The exception is a thread that is known to have run all the time on a CPU without a loss.
 */
#ifndef CTK_ANALYSIS_ENGINE_SPANS_H
#define CTK_ANALYSIS_ENGINE_SPANS_H

#include "analysis/engine/engine.h"

/* Beyond these limits, a begin opens no span, and the oldest keyed span becomes incomplete. */
constexpr uint32_t CTK_MAX_SPAN_DEPTH = 1024;
constexpr size_t CTK_MAX_KEYED_SPANS = 1'000'000;

/* Both apply the current event. */
void ctk_begin_span(struct ctk_engine *engine, struct ctk_compiled_class *compiled,
                    const ctk_event *event);
void ctk_end_span(struct ctk_engine *engine, const ctk_event *event);

void ctk_begin_wakeup_span(struct ctk_engine *engine, struct ctk_thread *thread,
                           const ctk_event *event);
/* Does nothing if the span is not open. Without an `event` it is incomplete. */
void ctk_end_wakeup_span(struct ctk_engine *engine, struct ctk_thread *thread,
                         const ctk_event *event, int64_t time);

/* These end open spans as incomplete. */
void ctk_close_thread_spans(struct ctk_engine *engine, struct ctk_thread *thread, int64_t time);
void ctk_close_interrupts(struct ctk_engine *engine, struct ctk_cpu *cpu, int64_t time);
/* Closes the keyed spans that began on `host`, at the last time of their trace groups. */
void ctk_close_keyed_spans(struct ctk_engine *engine, const struct ctk_host *host);

void ctk_free_span_stack(struct ctk_span_stack *stack);
/* Frees the keyed spans and those of the CPUs. */
void ctk_free_spans(struct ctk_engine *engine);

#endif
