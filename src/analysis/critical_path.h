/* The critical path of a thread in a time range: what it did, and what it waited for.
 *
 * An observer records the state intervals and system calls of all threads that overlap the range.
 * The path is then the thread's own intervals, in which each one that another thread ended by a
 * wake-up is replaced by that thread's path over the same time. The leaves of the resulting tree
 * partition the range. */
#ifndef CTK_ANALYSIS_CRITICAL_PATH_H
#define CTK_ANALYSIS_CRITICAL_PATH_H

#include "analysis/engine/engine.h"

constexpr size_t CTK_MAX_PATH_RECORDS = 4'000'000;
constexpr size_t CTK_NO_PARENT_STEP = SIZE_MAX;

struct ctk_path_step {
    const struct ctk_thread *thread;
    enum ctk_thread_state state;
    const char *reason;  /* why it was blocked or runnable; or null */
    const char *syscall; /* that it was in; or null */
    int64_t begin;
    uint64_t duration;
    const struct ctk_thread *waker; /* if set, the following steps of greater depth replace it */
    unsigned depth;
    size_t parent_index; /* of the step that waits for this one */
};

/* Set `range` and `segment`, zero the rest, and call ctk_start_critical_path. */
struct ctk_critical_path {
    struct ctk_observer observer;
    struct ctk_time_range range;
    uint32_t segment; /* UINT32_MAX for any */

    CTK_VECTOR(struct ctk_thread_history *) histories;
    size_t record_count; /* recording stops once it exceeds CTK_MAX_PATH_RECORDS */
    CTK_VECTOR(struct ctk_path_step) steps; /* in depth-first order */
};

void ctk_start_critical_path(struct ctk_critical_path *analysis, struct ctk_engine *engine);

/* Returns the recorded thread with the given serial number, or else the first with the given id,
 * and stores the time that its records cover. Pass UINT64_MAX for the one that is not given.
 * Returns null if there is none. */
const struct ctk_thread *ctk_find_recorded_thread(const struct ctk_critical_path *analysis,
                                                  uint64_t serial, uint64_t tid,
                                                  struct ctk_time_range *lifetime);

/* Fills in `steps`, after the engine has finished. Returns false if memory runs out. */
[[nodiscard]] bool ctk_compute_critical_path(struct ctk_critical_path *analysis,
                                             const struct ctk_thread *thread,
                                             struct ctk_time_range range);

#endif
