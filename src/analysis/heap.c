#include "analysis/heap.h"

#include <stdckdint.h>

struct ctk_allocation {
    struct ctk_id_pair key; /* the index of the process, and the address */
    uint64_t size;
    union {
        struct ctk_heap_usage *call_site;
        struct ctk_allocation *next_free;
    };
};

static struct ctk_heap_key make_process_key(const struct ctk_engine *engine)
{
    const struct ctk_host *host = engine->cpu->host;
    return (struct ctk_heap_key){host->index, engine->thread->pid, host->restart_count};
}

/* Returns null if memory runs out. */
static struct ctk_heap_usage *find_or_add_usage(struct ctk_engine *engine, struct ctk_map *map,
                                                ctk_heap_usages *list, struct ctk_heap_key key)
{
    bool is_new;
    struct ctk_heap_usage *usage =
        ctk_find_or_add_entry(engine, map, &key, sizeof key, sizeof *usage, &is_new);
    if (is_new) {
        usage->index = list->count;
        usage->domain = engine->stream->domain;
        CTK_ENGINE_PUSH(engine, *list, usage);
    }
    return usage;
}

static void release_allocation(struct ctk_heap *analysis, uint64_t address)
{
    struct ctk_heap_key process_key = make_process_key(analysis->observer.engine);
    struct ctk_heap_usage *process =
        ctk_map_find(&analysis->processes_by_key, &process_key, sizeof process_key);
    struct ctk_id_pair key = {process ? process->index : 0, address};
    struct ctk_allocation *allocation =
        process ? ctk_map_remove(&analysis->allocations, &key, sizeof key) : nullptr;
    if (!allocation)
        return;
    for (struct ctk_heap_usage *usage = allocation->call_site; usage; usage = usage->process) {
        usage->outstanding_bytes -= allocation->size;
        usage->outstanding_count--;
    }
    allocation->next_free = analysis->free_allocations;
    analysis->free_allocations = allocation;
}

/* Returns null if memory runs out. */
static struct ctk_heap_usage *
find_call_site(struct ctk_heap *analysis, const struct ctk_action *action, const ctk_event *event)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_heap_key key = make_process_key(engine);
    struct ctk_heap_usage *process =
        find_or_add_usage(engine, &analysis->processes_by_key, &analysis->processes, key);
    key.caller = CTK_READ_INTEGER(action, event, CALLER);
    struct ctk_heap_usage *call_site =
        process
            ? find_or_add_usage(engine, &analysis->call_sites_by_key, &analysis->call_sites, key)
            : nullptr;
    if (!call_site)
        return nullptr;
    if (!process->allocation_count || engine->thread->key.tid == key.pid)
        process->thread = ctk_get_thread_identity(engine->thread);
    if (!call_site->process)
        call_site->symbol =
            ctk_find_symbol_info(engine, event, action->fields[CTK_PARAMETER_CALLER]);
    call_site->process = process;
    return call_site;
}

static void add_allocation(struct ctk_heap *analysis, struct ctk_heap_usage *call_site,
                           uint64_t address, uint64_t size)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_allocation *allocation = analysis->free_allocations;
    analysis->free_allocations = allocation ? allocation->next_free : nullptr;
    if (!allocation && !(allocation = CTK_ENGINE_NEW(engine, struct ctk_allocation)))
        return;
    *allocation = (struct ctk_allocation){
        .key = {call_site->process->index, address}, .size = size, .call_site = call_site};
    engine->out_of_memory |= !ctk_map_insert(&analysis->allocations, nullptr, &allocation->key,
                                             sizeof allocation->key, allocation, nullptr);
    for (struct ctk_heap_usage *usage = call_site; usage; usage = usage->process) {
        usage->allocated_bytes += size;
        usage->allocation_count++;
        usage->outstanding_bytes += size;
        usage->outstanding_count++;
        usage->peak_bytes = CTK_MAX(usage->peak_bytes, usage->outstanding_bytes);
    }
}

static void apply_action(struct ctk_observer *observer, const struct ctk_action *action,
                         const ctk_event *event)
{
    struct ctk_heap *analysis = (struct ctk_heap *)observer;
    uint64_t address = CTK_READ_INTEGER(action, event, ADDRESS);
    /* If an allocation has an address that is outstanding, the release of that one is missing. */
    if (address)
        release_allocation(analysis, address);
    if (action->kind == CTK_ACTION_FREE)
        return;
    uint64_t size = CTK_READ_INTEGER(action, event, SIZE);
    if (action->fields[CTK_PARAMETER_COUNT] &&
        ckd_mul(&size, size, CTK_READ_INTEGER(action, event, COUNT)))
        return;
    /* A reallocation that fails keeps its block, and one to size 0 frees it. */
    uint64_t old_address = CTK_READ_INTEGER(action, event, OLD_ADDRESS);
    if (old_address && (address || !size))
        release_allocation(analysis, old_address);
    struct ctk_heap_usage *call_site = address && observer->engine->is_selected
                                           ? find_call_site(analysis, action, event)
                                           : nullptr;
    if (call_site)
        add_allocation(analysis, call_site, address, size);
}

void ctk_start_heap(struct ctk_heap *analysis, struct ctk_engine *engine)
{
    analysis->observer = (struct ctk_observer){
        .on_action = apply_action, .action_mask = CTK_ACTION_BIT(ALLOCATE) | CTK_ACTION_BIT(FREE)};
    ctk_add_observer(engine, &analysis->observer);
}

static int compare_usages(const void *left, const void *right)
{
    const struct ctk_heap_usage *a = *(struct ctk_heap_usage *const *)left;
    const struct ctk_heap_usage *b = *(struct ctk_heap_usage *const *)right;
    int order = CTK_COMPARE(b->outstanding_bytes, a->outstanding_bytes);
    order = order ? order : CTK_COMPARE(b->peak_bytes, a->peak_bytes);
    return order ? order : CTK_COMPARE(a->index, b->index);
}

void ctk_finish_heap(struct ctk_heap *analysis)
{
    CTK_SORT(analysis->processes, compare_usages);
    CTK_SORT(analysis->call_sites, compare_usages);
}

void ctk_free_heap(struct ctk_heap *analysis)
{
    ctk_map_free(&analysis->allocations);
}
