/* Hosts, CPUs and threads, and the attribution of events to them.
 *
 * An event belongs to the thread that its context names; otherwise to the one that is running on
 * its CPU; otherwise to the pseudo-thread of its stream. A context may have only the id within a
 * PID namespace, so it is first compared with that id of the running thread.
 *
 * A thread is freed once it has ended and nothing retains it. */
#ifndef CTK_ANALYSIS_ENGINE_THREADS_H
#define CTK_ANALYSIS_ENGINE_THREADS_H

#include "analysis/engine/engine.h"

/* The functions that return a pointer return null if memory runs out. */

struct ctk_host *ctk_find_or_add_host(struct ctk_engine *engine, const ctk_schema *schema);

/* Sets the CPU of the current stream from `event`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_update_stream_cpu(struct ctk_engine *engine, const ctk_event *event);

/* Returns the live thread with this id on the current host, or null if there is none. */
struct ctk_thread *ctk_find_thread(struct ctk_engine *engine, uint64_t tid);
struct ctk_thread *ctk_find_or_add_thread(struct ctk_engine *engine, uint64_t tid);
/* Returns a new thread of the current host that is not in the thread table. */
struct ctk_thread *ctk_add_unlisted_thread(struct ctk_engine *engine, enum ctk_thread_kind kind);

/* The slow path of ctk_get_event_thread. */
struct ctk_thread *ctk_resolve_event_thread(struct ctk_engine *engine, const ctk_event *event);

CTK_INLINE struct ctk_thread *ctk_get_event_thread(struct ctk_engine *engine,
                                                   const ctk_event *event)
{
    struct ctk_thread *running = engine->cpu->thread;
    if (!engine->event_class->has_thread_id && running && running->kind == CTK_REAL_THREAD)
        return running;
    return ctk_resolve_event_thread(engine, event);
}

/* Sets the name of `thread` from the string `field`, unless that is null. */
CTK_INLINE void ctk_read_thread_name(struct ctk_thread *thread, const ctk_event *event,
                                     const ctk_field *field)
{
    if (!field)
        return;
    ctk_value value = ctk_read_field(event, field);
    ctk_bytes bytes = ctk_read_raw_bytes(&value);
    /* A copy of constant size is faster than one of `bytes.size`. */
    static_assert(sizeof thread->name <= CTK_BUFFER_PADDING, "the copy stays within the padding");
    memcpy(thread->name.text, bytes.data, sizeof thread->name);
    thread->name.text[CTK_MIN(bytes.size, sizeof thread->name - 1)] = 0;
}

/* Closes the state and the spans of `thread` at `time`, and removes it from the thread table. */
void ctk_end_thread(struct ctk_engine *engine, struct ctk_thread *thread, int64_t time);

/* `thread` may be null in these three. */
static inline struct ctk_thread *ctk_retain_thread(struct ctk_thread *thread)
{
    if (thread)
        thread->reference_count++;
    return thread;
}

void ctk_free_thread(struct ctk_engine *engine, struct ctk_thread *thread);

static inline void ctk_release_thread(struct ctk_engine *engine, struct ctk_thread *thread)
{
    if (thread && CTK_UNLIKELY(!--thread->reference_count))
        ctk_free_thread(engine, thread);
}

/* Frees all threads, retained or not. */
void ctk_free_threads(struct ctk_engine *engine);

void ctk_apply_fork(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event);
void ctk_apply_exec(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event);
void ctk_apply_exit(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event);
void ctk_apply_reap(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event);
void ctk_apply_thread_description(struct ctk_engine *engine, const struct ctk_action *action,
                                  const ctk_event *event);

#endif
