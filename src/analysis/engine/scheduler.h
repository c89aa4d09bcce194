/* Thread states, from context switches and wake-ups.
 *
 * A thread is running from a switch in to the next switch out, interrupts included. It is then
 * runnable if it was preempted, and otherwise blocked until a wake-up makes it runnable. An
 * interval is reported when it ends, and is unknown if the events contradict it.
 *
 * The waker is the thread that recorded the wake-up, unless that was in an interrupt. The kernel
 * delivers a loopback packet in an interrupt too, so such a packet is traced back to its sender. */
#ifndef CTK_ANALYSIS_ENGINE_SCHEDULER_H
#define CTK_ANALYSIS_ENGINE_SCHEDULER_H

#include "analysis/engine/engine.h"

/* Starts the lifetime of a thread that has just been created. */
void ctk_start_thread(struct ctk_engine *engine, struct ctk_thread *thread);
/* Ends the current interval of `thread` at `time`, after which its state is unknown. */
void ctk_set_state_unknown(struct ctk_engine *engine, struct ctk_thread *thread, int64_t time);
/* Makes the state of `thread` unknown since the start of its current interval. */
void ctk_discard_state(struct ctk_engine *engine, struct ctk_thread *thread);
/* Call it when an interrupt on `cpu` begins or ends. */
void ctk_clear_cause(struct ctk_engine *engine, struct ctk_cpu *cpu);

void ctk_apply_switch(struct ctk_engine *engine, const struct ctk_action *action,
                      const ctk_event *event);
void ctk_apply_switch_out(struct ctk_engine *engine, const struct ctk_action *action,
                          const ctk_event *event);
void ctk_apply_wakeup(struct ctk_engine *engine, const struct ctk_action *action,
                      const ctk_event *event);
void ctk_apply_cause(struct ctk_engine *engine, const struct ctk_action *action,
                     const ctk_event *event);
void ctk_apply_loopback_send(struct ctk_engine *engine, const struct ctk_action *action,
                             const ctk_event *event);
void ctk_apply_loopback_receive(struct ctk_engine *engine, const struct ctk_action *action,
                                const ctk_event *event);

#endif
