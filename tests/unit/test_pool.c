#include "base/compiler.h"
#include "base/pool.h"
#include "fixture.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

constexpr time_t TIMEOUT_SECONDS = 60;
static const unsigned job_counts[] = {1, 2, 8};

struct test_task {
    struct ctk_task task;
    unsigned run_count;
    pthread_t thread;
    sigset_t blocked_signals;
    sem_t *started, *released; /* if set, the task posts `started` and waits for `released` */
};

static bool wait_for_semaphore(sem_t *semaphore)
{
    struct timespec deadline = {.tv_sec = time(nullptr) + TIMEOUT_SECONDS};
    return sem_timedwait(semaphore, &deadline) == 0;
}

static void run_test_task(struct ctk_task *base)
{
    struct test_task *task = (struct test_task *)base;
    task->thread = pthread_self();
    pthread_sigmask(SIG_BLOCK, nullptr, &task->blocked_signals);
    if (task->started) {
        sem_post(task->started);
        if (!wait_for_semaphore(task->released))
            return;
    }
    task->run_count++;
}

TEST(test_runs_each_task_once_per_submission)
{
    for (size_t i = 0; i < CTK_COUNT(job_counts); i++) {
        struct ctk_pool *pool = ctk_pool_create(job_counts[i]);
        struct test_task tasks[100] = {};
        for (unsigned round = 1; round <= 20; round++) {
            for (size_t j = 0; j < CTK_COUNT(tasks); j++) {
                tasks[j].task.run = run_test_task;
                (round % 2 ? ctk_pool_submit : ctk_pool_submit_small)(pool, &tasks[j].task);
            }
            for (size_t j = CTK_COUNT(tasks); j--;) {
                ctk_pool_wait(pool, &tasks[j].task);
                assert_int_equal(tasks[j].run_count, round);
            }
        }
        ctk_pool_destroy(pool);
    }
}

TEST(test_runs_task_on_waiting_thread_with_one_job)
{
    struct ctk_pool *pool = ctk_pool_create(1);
    struct test_task task = {.task.run = run_test_task};
    ctk_pool_submit(pool, &task.task);
    assert_int_equal(task.run_count, 0);
    ctk_pool_wait(pool, &task.task);
    assert_true(pthread_equal(task.thread, pthread_self()));
    ctk_pool_destroy(pool);
}

TEST(test_cancels_queued_task_and_waits_for_running_task)
{
    sem_t started, released;
    sem_init(&started, 0, 0);
    sem_init(&released, 0, 0);
    struct ctk_pool *pool = ctk_pool_create(2);
    struct test_task running = {
        .task.run = run_test_task, .started = &started, .released = &released};
    struct test_task queued = {.task.run = run_test_task};
    ctk_pool_submit(pool, &running.task);
    assert_true(wait_for_semaphore(&started));
    ctk_pool_submit(pool, &queued.task);
    ctk_pool_cancel(pool, &queued.task);
    sem_post(&released);
    ctk_pool_cancel(pool, &running.task);
    assert_int_equal(running.run_count, 1);
    assert_false(pthread_equal(running.thread, pthread_self()));
    assert_true(sigismember(&running.blocked_signals, SIGINT));
    ctk_pool_wait(pool, &queued.task);
    ctk_pool_destroy(pool);
    assert_int_equal(queued.run_count, 0);
    sem_destroy(&started);
    sem_destroy(&released);
}

static void count_call(void *call_counts, size_t index)
{
    ((atomic_uint *)call_counts)[index]++;
}

TEST(test_visits_each_index_once)
{
    static const size_t index_counts[] = {0, 1, 3, 1000};
    for (size_t i = 0; i < CTK_COUNT(job_counts); i++) {
        struct ctk_pool *pool = ctk_pool_create(job_counts[i]);
        for (size_t j = 0; j < CTK_COUNT(index_counts); j++) {
            atomic_uint call_counts[1001] = {};
            ctk_pool_for_each(pool, index_counts[j], count_call, call_counts);
            for (size_t index = 0; index < CTK_COUNT(call_counts); index++)
                assert_int_equal(call_counts[index], index < index_counts[j]);
        }
        ctk_pool_destroy(pool);
    }
}

TEST(test_limits_job_count)
{
    struct ctk_pool *automatic = ctk_pool_create(0), *oversized = ctk_pool_create(100000);
    assert_in_range(ctk_pool_get_job_count(automatic), 1, 64);
    assert_int_equal(ctk_pool_get_job_count(oversized), 64);
    ctk_pool_destroy(automatic);
    ctk_pool_destroy(oversized);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_runs_each_task_once_per_submission),
        cmocka_unit_test(test_runs_task_on_waiting_thread_with_one_job),
        cmocka_unit_test(test_cancels_queued_task_and_waits_for_running_task),
        cmocka_unit_test(test_visits_each_index_once),
        cmocka_unit_test(test_limits_job_count),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
