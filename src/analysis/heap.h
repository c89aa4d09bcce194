/* The peak and the outstanding allocations of each process and call site. Only selected allocations
 * count, but every release does. */
#ifndef CTK_ANALYSIS_HEAP_H
#define CTK_ANALYSIS_HEAP_H

#include "analysis/engine/engine.h"

struct ctk_heap_usage {
    struct ctk_heap_key {
        uint64_t host_index, pid, restart_count;
        uint64_t caller; /* the address of a call site; 0 for a process */
    } key;
    size_t index; /* in order of first allocation */
    uint64_t allocated_bytes, allocation_count, outstanding_bytes, outstanding_count, peak_bytes;
    struct ctk_heap_usage *process;       /* for a call site */
    const struct ctk_symbol_info *symbol; /* for a call site; or null */
    struct ctk_thread_identity thread;    /* for a process: its main thread, or else its first */
    const struct ctk_loss_domain *domain; /* if it has gaps, some releases may be missing */
};

typedef CTK_VECTOR(struct ctk_heap_usage *) ctk_heap_usages;

/* Zero it, and call ctk_start_heap. Once finished, its lists are by descending outstanding bytes.
 */
struct ctk_heap {
    struct ctk_observer observer;
    ctk_heap_usages processes, call_sites;
    struct ctk_map processes_by_key, call_sites_by_key;
    struct ctk_map allocations; /* the outstanding ones; on the heap */
    struct ctk_allocation *free_allocations;
};

void ctk_start_heap(struct ctk_heap *analysis, struct ctk_engine *engine);
void ctk_finish_heap(struct ctk_heap *analysis);
void ctk_free_heap(struct ctk_heap *analysis);

#endif
