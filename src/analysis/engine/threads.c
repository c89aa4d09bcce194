#include "analysis/engine/threads.h"

#include "analysis/engine/scheduler.h"
#include "analysis/engine/spans.h"

#include <stdlib.h>

/* The maximum of Linux's NR_CPUS. All larger CPU numbers count as this one. */
constexpr uint64_t MAX_CPU_NUMBER = 8192;
/* Spreads the hosts over the cache, because their threads have similar ids. */
constexpr uint64_t HOST_STRIDE = 1597;

struct ctk_host *ctk_find_or_add_host(struct ctk_engine *engine, const ctk_schema *schema)
{
    const char *name = ctk_schema_getenv(schema, "hostname");
    name = name ? name : ctk_schema_getenv(schema, "host");
    /* A trace group without a host name is a host of its own. */
    struct ctk_host *host = name ? ctk_map_find_string(&engine->hosts_by_name, name) : nullptr;
    if (host || !(host = CTK_ENGINE_NEW(engine, struct ctk_host)))
        return host;
    *host = (struct ctk_host){.name = name ? name : "", .index = engine->hosts.count};
    engine->out_of_memory |= !CTK_TRY_PUSH(&engine->arena, engine->hosts, host) ||
                             (name && !ctk_map_insert_string(&engine->hosts_by_name, &engine->arena,
                                                             name, host, nullptr));
    return engine->out_of_memory ? nullptr : host;
}

static CTK_NOINLINE struct ctk_cpu *add_cpu(struct ctk_engine *engine, struct ctk_host *host,
                                            size_t number)
{
    struct ctk_cpu *cpu = CTK_ENGINE_NEW(engine, struct ctk_cpu);
    if (!cpu || !CTK_RESERVE(&engine->arena, host->cpus, number + 1)) {
        engine->out_of_memory = true;
        return nullptr;
    }
    while (host->cpus.count <= number)
        host->cpus.items[host->cpus.count++] = nullptr;
    *cpu = (struct ctk_cpu){.host = host, .number = number};
    return host->cpus.items[number] = cpu;
}

bool ctk_update_stream_cpu(struct ctk_engine *engine, const ctk_event *event)
{
    struct ctk_host *host = engine->stream->domain->host;
    size_t number = (size_t)CTK_MIN(CTK_READ_INTEGER(&engine->event_class->context, event, CPU),
                                    MAX_CPU_NUMBER);
    struct ctk_cpu *cpu = number < host->cpus.count ? host->cpus.items[number] : nullptr;
    cpu = cpu ? cpu : add_cpu(engine, host, number);
    engine->stream->cpu = cpu ? cpu : engine->stream->cpu;
    return cpu != nullptr;
}

static struct ctk_thread **get_cache_slot(struct ctk_engine *engine,
                                          const struct ctk_thread_key *key)
{
    /* The ids of an RTOS are aligned addresses, so their higher bits count too. */
    uint64_t hash = key->tid + (key->tid >> 12) + HOST_STRIDE * key->host_index;
    return &engine->thread_cache[hash % CTK_THREAD_CACHE_SIZE];
}

CTK_INLINE struct ctk_thread *find_by_key(struct ctk_engine *engine, struct ctk_thread_key key)
{
    struct ctk_thread **slot = get_cache_slot(engine, &key);
    if (CTK_UNLIKELY(!*slot || memcmp(&(*slot)->key, &key, sizeof key) != 0))
        *slot = ctk_map_find(&engine->threads_by_key, &key, sizeof key);
    return *slot;
}

static struct ctk_thread_key make_key(const struct ctk_engine *engine, uint64_t tid)
{
    return (struct ctk_thread_key){.host_index = engine->cpu->host->index, .tid = tid};
}

struct ctk_thread *ctk_find_thread(struct ctk_engine *engine, uint64_t tid)
{
    return find_by_key(engine, make_key(engine, tid));
}

struct ctk_thread *ctk_add_unlisted_thread(struct ctk_engine *engine, enum ctk_thread_kind kind)
{
    struct ctk_thread *thread = malloc(sizeof *thread);
    engine->out_of_memory |= !thread;
    if (!thread)
        return nullptr;
    /* The first reference is released when it ends. */
    *thread = (struct ctk_thread){.key = make_key(engine, 0),
                                  .host = engine->cpu->host,
                                  .serial = engine->thread_count++,
                                  .kind = kind,
                                  .state_begin = CTK_NO_TIME,
                                  .reference_count = 1,
                                  .previous = engine->last_thread};
    *(engine->last_thread ? &engine->last_thread->next : &engine->first_thread) = thread;
    return engine->last_thread = thread;
}

static void insert_thread(struct ctk_engine *engine, struct ctk_thread *thread)
{
    engine->out_of_memory |= !ctk_map_insert(&engine->threads_by_key, nullptr, &thread->key,
                                             sizeof thread->key, thread, nullptr);
}

static void remove_thread(struct ctk_engine *engine, const struct ctk_thread *thread)
{
    *get_cache_slot(engine, &thread->key) = nullptr;
    ctk_map_remove(&engine->threads_by_key, &thread->key, sizeof thread->key);
}

CTK_INLINE struct ctk_thread *find_or_add_by_key(struct ctk_engine *engine,
                                                 struct ctk_thread_key key)
{
    struct ctk_thread *thread = find_by_key(engine, key);
    if (CTK_UNLIKELY(!thread) && (thread = ctk_add_unlisted_thread(engine, CTK_REAL_THREAD))) {
        thread->key = key;
        insert_thread(engine, thread);
    }
    return thread;
}

struct ctk_thread *ctk_find_or_add_thread(struct ctk_engine *engine, uint64_t tid)
{
    return find_or_add_by_key(engine, make_key(engine, tid));
}

static struct ctk_thread *get_pseudo_thread(struct ctk_engine *engine, const ctk_event *event)
{
    struct ctk_engine_stream *stream = engine->stream;
    if (!stream->pseudo_thread &&
        (stream->pseudo_thread = ctk_add_unlisted_thread(engine, CTK_STREAM_THREAD)))
        stream->pseudo_thread->stream_index = event->packet->stream_index;
    return stream->pseudo_thread;
}

/* perf gives -1 as the ids of a thread that has been released. */
static uint64_t read_id(const ctk_event *event, const ctk_field *field)
{
    uint64_t id = ctk_read_integer_field(event, field);
    return id == UINT64_MAX || id == UINT32_MAX ? 0 : id;
}

/* Returns the thread whose ids within its PID namespace are `tid` and `pid`. */
static struct ctk_thread *resolve_inner_ids(struct ctk_engine *engine, uint64_t tid, uint64_t pid)
{
    struct ctk_thread *running = engine->cpu->thread;
    if (running && running->inner_tid == tid)
        return running;
    struct ctk_thread_key key = make_key(engine, tid);
    struct ctk_thread *thread = find_or_add_by_key(engine, key);
    if (thread && pid && (thread->inner_tid || (thread->pid && thread->pid != pid))) {
        key.distinct_pid = pid;
        thread = find_or_add_by_key(engine, key);
    }
    if (thread && pid)
        thread->pid = pid;
    return thread;
}

struct ctk_thread *ctk_resolve_event_thread(struct ctk_engine *engine, const ctk_event *event)
{
    const struct ctk_compiled_class *compiled = engine->event_class;
    const ctk_field *const *fields = compiled->context.fields;
    const ctk_field *tid_field = fields[CTK_PARAMETER_TID];
    const ctk_field *pid_field = fields[tid_field ? CTK_PARAMETER_PID : CTK_PARAMETER_INNER_PID];
    uint64_t tid = read_id(event, tid_field ? tid_field : fields[CTK_PARAMETER_INNER_TID]);
    uint64_t pid = pid_field ? read_id(event, pid_field) : compiled->default_pid;
    struct ctk_thread *thread = engine->cpu->thread;
    if (!tid && thread && thread->kind == CTK_REAL_THREAD)
        return thread;
    if (!tid) {
        if ((thread = get_pseudo_thread(engine, event)))
            thread->pid = pid;
    } else if (!tid_field) {
        thread = resolve_inner_ids(engine, tid, pid);
    } else if ((thread = ctk_find_or_add_thread(engine, tid)) && pid) {
        thread->pid = pid;
    }
    if (thread && !thread->has_scheduler_name)
        ctk_read_thread_name(thread, event, fields[CTK_PARAMETER_NAME]);
    return thread;
}

void ctk_end_thread(struct ctk_engine *engine, struct ctk_thread *thread, int64_t time)
{
    ctk_close_thread_spans(engine, thread, time);
    ctk_set_state_unknown(engine, thread, time);
    thread->has_ended = true;
    CTK_NOTIFY(engine, on_thread_end, thread);
    if (find_by_key(engine, thread->key) == thread)
        remove_thread(engine, thread);
    if (thread->kind == CTK_STREAM_THREAD)
        engine->streams.items[thread->stream_index].pseudo_thread = nullptr;
    ctk_free_span_stack(&thread->spans);
    ctk_free_saved_event(&thread->wakeup_span.begin_event);
    ctk_release_thread(engine, thread);
}

void ctk_free_thread(struct ctk_engine *engine, struct ctk_thread *thread)
{
    *(thread->previous ? &thread->previous->next : &engine->first_thread) = thread->next;
    *(thread->next ? &thread->next->previous : &engine->last_thread) = thread->previous;
    ctk_free_span_stack(&thread->spans);
    ctk_free_saved_event(&thread->wakeup_span.begin_event);
    free(thread);
}

void ctk_free_threads(struct ctk_engine *engine)
{
    for (struct ctk_thread *thread = engine->first_thread, *next; thread; thread = next) {
        next = thread->next;
        ctk_free_thread(engine, thread);
    }
    ctk_map_free(&engine->threads_by_key);
}

static void describe_thread(struct ctk_thread *thread, const struct ctk_action *action,
                            const ctk_event *event)
{
    uint64_t pid = read_id(event, action->fields[CTK_PARAMETER_PID]);
    thread->pid = pid ? pid : thread->pid;
    /* A state dump lists the namespaces of a thread from the innermost one. */
    uint64_t inner_tid = CTK_READ_INTEGER(action, event, INNER_TID);
    if (!thread->inner_tid && inner_tid != thread->key.tid)
        thread->inner_tid = inner_tid;
    ctk_read_thread_name(thread, event, action->fields[CTK_PARAMETER_NAME]);
}

void ctk_apply_thread_description(struct ctk_engine *engine, const struct ctk_action *action,
                                  const ctk_event *event)
{
    uint64_t tid = CTK_READ_INTEGER(action, event, TID);
    struct ctk_thread *thread = tid ? ctk_find_or_add_thread(engine, tid) : nullptr;
    if (thread)
        describe_thread(thread, action, event);
}

void ctk_apply_fork(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event)
{
    uint64_t tid = CTK_READ_INTEGER(action, event, TID);
    struct ctk_thread *thread = ctk_find_thread(engine, tid);
    /* The id is reused, so the end of its previous thread was missed. */
    if (thread && thread->state_begin != CTK_NO_TIME) {
        ctk_discard_state(engine, thread);
        ctk_end_thread(engine, thread, engine->time);
    }
    thread = tid ? ctk_find_or_add_thread(engine, tid) : nullptr;
    if (!thread)
        return;
    describe_thread(thread, action, event);
    ctk_start_thread(engine, thread);
}

void ctk_apply_exec(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event)
{
    uint64_t tid = CTK_READ_INTEGER(action, event, TID);
    uint64_t old_tid = CTK_READ_INTEGER(action, event, PREVIOUS_TID);
    struct ctk_thread *thread = ctk_find_thread(engine, old_tid ? old_tid : tid);
    if (!thread || !tid)
        return;
    /* A thread other than the main one takes over the id of its process. */
    if (thread->key.tid != tid) {
        struct ctk_thread *leader = ctk_find_thread(engine, tid);
        if (leader)
            ctk_end_thread(engine, leader, engine->time);
        remove_thread(engine, thread);
        thread->key.tid = tid;
        insert_thread(engine, thread);
    }
    thread->pid = tid;
}

void ctk_apply_exit(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event)
{
    struct ctk_thread *thread = ctk_find_thread(engine, CTK_READ_INTEGER(action, event, TID));
    if (!thread)
        return;
    thread->has_exited = true;
    /* Otherwise it ends at its last switch, since it still runs for a while. */
    if (!thread->host->scheduler)
        ctk_end_thread(engine, thread, engine->time);
}

void ctk_apply_reap(struct ctk_engine *engine, const struct ctk_action *action,
                    const ctk_event *event)
{
    struct ctk_thread *thread = ctk_find_thread(engine, CTK_READ_INTEGER(action, event, TID));
    /* A thread is reaped some time after its end, by when its id may have been reused. */
    if (thread && thread->has_exited && thread->state != CTK_STATE_RUNNING)
        ctk_end_thread(engine, thread, engine->time);
}
