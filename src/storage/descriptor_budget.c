#include "storage/descriptor_budget.h"

#include "base/compiler.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static constexpr size_t MAX_RESERVATION = 1024;
static constexpr size_t MAX_BUDGET = 1 << 20;
/* An estimate of the descriptors that the process has open for other purposes. */
static constexpr int OTHER_DESCRIPTOR_COUNT = 16;

static atomic_size_t reserved_count;

static rlim_t get_descriptor_limit(void)
{
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

/* In a process with threads, Linux takes milliseconds each time that it doubles the descriptor
 * table. Opening one high descriptor grows the table in a single step. */
static void grow_descriptor_table(size_t count)
{
    int low_descriptor = open("/", O_PATH | O_CLOEXEC);
    if (low_descriptor < 0)
        return;
    int high_descriptor =
        fcntl(low_descriptor, F_DUPFD_CLOEXEC, (int)count + OTHER_DESCRIPTOR_COUNT);
    close(low_descriptor);
    if (high_descriptor >= 0)
        close(high_descriptor);
}

size_t ctk_storage_reserve_descriptors(size_t requested_count)
{
    rlim_t limit = get_descriptor_limit();
    size_t budget = (size_t)CTK_MIN(limit / 4, MAX_BUDGET);
    size_t max_count = CTK_MIN(requested_count, MAX_RESERVATION);
    size_t old_count = reserved_count, count;
    do
        count = CTK_MIN(max_count, budget - CTK_MIN(budget, old_count));
    while (!atomic_compare_exchange_weak(&reserved_count, &old_count, old_count + count));
    grow_descriptor_table(old_count + count);
    return count;
}

void ctk_storage_release_descriptors(size_t count)
{
    reserved_count -= count;
}

bool ctk_storage_can_retain_descriptor(int descriptor)
{
    /* open() returns the lowest free descriptor, so all lower ones are in use. */
    return descriptor >= 0 && (rlim_t)descriptor < get_descriptor_limit() / 2;
}
