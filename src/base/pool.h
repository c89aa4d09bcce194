/* A thread pool with a FIFO queue. A thread that waits for a task runs queued tasks meanwhile, so N
 * jobs need only N - 1 workers, which start on demand. A pool of one job has no worker, and runs
 * each task when it is waited for. */
#ifndef CTK_BASE_POOL_H
#define CTK_BASE_POOL_H

#include <stddef.h>

/* Embed it as the first member of the task's data. A zeroed task is idle. The caller sets `run`;
 * the other members belong to the pool. */
struct ctk_task {
    void (*run)(struct ctk_task *task);
    struct ctk_task *previous, *next;
    enum { CTK_TASK_IDLE, CTK_TASK_QUEUED, CTK_TASK_RUNNING } state;
};

struct ctk_pool;

/* A `job_count` of 0 means one job for each processor in the affinity mask. Returns null if memory
 * runs out. */
struct ctk_pool *ctk_pool_create(unsigned job_count);
/* All tasks must be idle. `pool` may be null. */
void ctk_pool_destroy(struct ctk_pool *pool);
unsigned ctk_pool_get_job_count(const struct ctk_pool *pool);

/* `task` must be idle, and must stay valid until it is idle again. */
void ctk_pool_submit(struct ctk_pool *pool, struct ctk_task *task);
/* For a task that takes less time than waking a thread. No worker is woken until several tasks are
 * queued. */
void ctk_pool_submit_small(struct ctk_pool *pool, struct ctk_task *task);
/* Both return once `task` is idle. ctk_pool_cancel does not run a task that has not started. */
void ctk_pool_wait(struct ctk_pool *pool, struct ctk_task *task);
void ctk_pool_cancel(struct ctk_pool *pool, struct ctk_task *task);

/* Calls `run` for each index below `count`, in parallel, and returns when all are done. */
void ctk_pool_for_each(struct ctk_pool *pool, size_t count,
                       void (*run)(void *context, size_t index), void *context);

#endif
