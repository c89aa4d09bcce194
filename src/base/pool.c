#include "base/pool.h"

#include "base/compiler.h"
#include "base/io.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

static constexpr unsigned MAX_JOB_COUNT = 64;
static constexpr size_t SMALL_TASK_WAKE_THRESHOLD = 32;

struct ctk_pool {
    pthread_mutex_t lock; /* guards the other members, and the state and links of tasks */
    pthread_cond_t task_queued, task_finished;
    struct ctk_task queue; /* the sentinel of a circular list */
    unsigned job_count, thread_count, idle_count;
    size_t queued_count;
    bool is_closing;
    pthread_t threads[MAX_JOB_COUNT];
};

static void unlink_task(struct ctk_pool *pool, struct ctk_task *task)
{
    pool->queued_count--;
    task->previous->next = task->next;
    task->next->previous = task->previous;
}

/* The lock is held on entry and on return. Not inlined, so that a profile separates the parallel
 * work, which is inside this function, from the serial work. */
static CTK_NOINLINE void run_task(struct ctk_pool *pool, struct ctk_task *task)
{
    unlink_task(pool, task);
    task->state = CTK_TASK_RUNNING;
    pthread_mutex_unlock(&pool->lock);
    task->run(task);
    pthread_mutex_lock(&pool->lock);
    task->state = CTK_TASK_IDLE;
    pthread_cond_broadcast(&pool->task_finished);
}

static void *run_worker(void *argument)
{
    struct ctk_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) {
        if (pool->queue.next != &pool->queue) {
            run_task(pool, pool->queue.next);
        } else {
            pool->idle_count++;
            pthread_cond_wait(&pool->task_queued, &pool->lock);
            pool->idle_count--;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return nullptr;
}

struct ctk_pool *ctk_pool_create(unsigned job_count)
{
    struct ctk_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return nullptr;
    cpu_set_t processors;
    if (!job_count)
        job_count = sched_getaffinity(0, sizeof processors, &processors) == 0
                        ? (unsigned)CPU_COUNT(&processors)
                        : MAX_JOB_COUNT;
    pool->job_count = CTK_MIN(job_count, MAX_JOB_COUNT);
    pool->queue.previous = pool->queue.next = &pool->queue;
    pthread_mutex_init(&pool->lock, nullptr);
    pthread_cond_init(&pool->task_queued, nullptr);
    pthread_cond_init(&pool->task_finished, nullptr);
    return pool;
}

void ctk_pool_destroy(struct ctk_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->task_queued);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], nullptr);
    pthread_cond_destroy(&pool->task_queued);
    pthread_cond_destroy(&pool->task_finished);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

unsigned ctk_pool_get_job_count(const struct ctk_pool *pool)
{
    return pool->job_count;
}

/* Failure is harmless, because the waiting thread then runs the tasks. */
static void add_thread(struct ctk_pool *pool)
{
    /* The worker inherits a full mask, so that the application's threads receive all signals. */
    sigset_t previous_mask = ctk_block_signals();
    if (pthread_create(&pool->threads[pool->thread_count], nullptr, run_worker, pool) == 0)
        pool->thread_count++;
    ctk_restore_signals(&previous_mask);
}

/* Wakes or starts a worker if at least `wake_threshold` tasks are then queued. */
static void enqueue_task(struct ctk_pool *pool, struct ctk_task *task, size_t wake_threshold)
{
    pthread_mutex_lock(&pool->lock);
    task->state = CTK_TASK_QUEUED;
    task->previous = pool->queue.previous;
    task->next = &pool->queue;
    task->previous->next = task->next->previous = task;
    bool needs_thread = ++pool->queued_count >= wake_threshold;
    bool should_wake = needs_thread && pool->idle_count > 0;
    if (needs_thread && !should_wake && pool->thread_count + 1 < pool->job_count)
        add_thread(pool);
    pthread_mutex_unlock(&pool->lock);
    if (should_wake)
        pthread_cond_signal(&pool->task_queued);
}

void ctk_pool_submit(struct ctk_pool *pool, struct ctk_task *task)
{
    enqueue_task(pool, task, 1);
}

void ctk_pool_submit_small(struct ctk_pool *pool, struct ctk_task *task)
{
    enqueue_task(pool, task, SMALL_TASK_WAKE_THRESHOLD);
}

void ctk_pool_wait(struct ctk_pool *pool, struct ctk_task *task)
{
    pthread_mutex_lock(&pool->lock);
    while (task->state != CTK_TASK_IDLE) {
        if (task->state == CTK_TASK_QUEUED)
            run_task(pool, task);
        else if (pool->queue.next != &pool->queue)
            run_task(pool, pool->queue.next);
        else
            pthread_cond_wait(&pool->task_finished, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
}

void ctk_pool_cancel(struct ctk_pool *pool, struct ctk_task *task)
{
    pthread_mutex_lock(&pool->lock);
    if (task->state == CTK_TASK_QUEUED) {
        unlink_task(pool, task);
        task->state = CTK_TASK_IDLE;
    }
    while (task->state != CTK_TASK_IDLE)
        pthread_cond_wait(&pool->task_finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

struct loop {
    atomic_size_t next_index;
    size_t count;
    void (*run)(void *context, size_t index);
    void *context;
};

struct loop_task {
    struct ctk_task task;
    struct loop *loop;
};

static void run_loop(struct ctk_task *task)
{
    struct loop *loop = ((struct loop_task *)task)->loop;
    for (size_t index = loop->next_index++; index < loop->count; index = loop->next_index++)
        loop->run(loop->context, index);
}

void ctk_pool_for_each(struct ctk_pool *pool, size_t count,
                       void (*run)(void *context, size_t index), void *context)
{
    struct loop loop = {.count = count, .run = run, .context = context};
    struct loop_task tasks[MAX_JOB_COUNT];
    size_t task_count = CTK_MIN(count, pool->job_count);
    for (size_t i = 0; i < task_count; i++) {
        tasks[i] = (struct loop_task){{.run = run_loop}, &loop};
        ctk_pool_submit(pool, &tasks[i].task);
    }
    while (task_count)
        ctk_pool_wait(pool, &tasks[--task_count].task);
}
