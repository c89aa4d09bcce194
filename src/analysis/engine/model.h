/* What the engine knows of the traced systems, and the records that it gives to observers. */
#ifndef CTK_ANALYSIS_ENGINE_MODEL_H
#define CTK_ANALYSIS_ENGINE_MODEL_H

#include "analysis/engine/profile.h"
#include "analysis/engine/saved_event.h"

constexpr size_t CTK_MAX_OBSERVERS = 6;

/* Null-terminated; a longer name is truncated. */
struct ctk_thread_name {
    char text[48];
};

/* The streams of one trace group. A loss in one of them may hide the events of any thread. */
struct ctk_loss_domain {
    struct ctk_host *host;
    uint64_t gap_count;      /* periods in which a stream has lost data, so far */
    uint32_t open_gap_count; /* those that have not ended */
    int64_t last_time;       /* of its events in this segment, or CTK_NO_TIME */
};

/* One for each kind and name. */
struct ctk_span_type {
    void *user_data; /* for the one observer that groups spans by type */
    ctk_span_kind kind;
    char name[];
};

/* A begin and an end match if they have the same group and, where both have them, the same values.
 */
struct ctk_span_key {
    const struct ctk_pairing *group;
    uint64_t values[CTK_MAX_SPAN_KEYS];
    uint64_t has_values; /* 0 or 1; as wide as the others, so that a key can be hashed as bytes */
};

struct ctk_span {
    struct ctk_span_type *type;
    const struct ctk_span_rule *rule; /* null for a wake-up */
    struct ctk_span_key key;
    struct ctk_thread *thread; /* that began it; for a wake-up, the one that was woken */
    const struct ctk_cpu *cpu; /* on which it began */
    int64_t begin;
    uint64_t child_duration; /* of the spans that are nested directly within it */
    const struct ctk_loss_domain *domain;
    uint64_t gap_count;                 /* of `domain` at the begin; UINT64_MAX if a gap was open */
    bool is_selected;                   /* its begin event is */
    uint32_t depth;                     /* the number of spans that enclose it */
    struct ctk_saved_event begin_event; /* if it is selected and the engine saves events */
    void *user_data;
};

/* The items past `count` are zeroed, or keep the buffers of their saved events. */
struct ctk_span_stack {
    struct ctk_span *spans; /* on the heap */
    uint32_t count, capacity;
    uint64_t overflow_count; /* begins beyond the maximum depth whose ends have not been seen */
};

struct ctk_span_end {
    const struct ctk_engine *engine;
    const struct ctk_span *span;
    const ctk_event *event; /* null if the end is missing */
    int64_t time;           /* not before the begin */
    bool is_complete;       /* both ends were seen, and no data between them was lost */
};

static inline uint64_t ctk_get_span_duration(const struct ctk_span_end *end)
{
    return (uint64_t)end->time - (uint64_t)end->span->begin;
}

static inline uint64_t ctk_get_self_duration(const struct ctk_span_end *end)
{
    uint64_t duration = ctk_get_span_duration(end);
    return duration - CTK_MIN(duration, end->span->child_duration);
}

enum ctk_thread_state : uint8_t {
    CTK_STATE_UNKNOWN,
    CTK_STATE_RUNNING,
    CTK_STATE_RUNNABLE,
    CTK_STATE_BLOCKED,
    CTK_STATE_COUNT,
};

/* What woke a thread. Both members are null if that is unknown. */
struct ctk_waker {
    struct ctk_thread *thread; /* null if it was an interrupt */
    const char *reason;        /* such as "disk", "timer", "loopback" or an interrupt's name */
};

/* A time in which a thread had one state. A thread's intervals cover its lifetime, without gaps. */
struct ctk_state_interval {
    struct ctk_thread *thread;
    enum ctk_thread_state state;
    int64_t begin, end;
    struct ctk_cpu *cpu;    /* for CTK_STATE_RUNNING */
    struct ctk_waker waker; /* for CTK_STATE_BLOCKED */
    bool is_preempted;      /* for CTK_STATE_RUNNABLE: it was switched out, rather than woken */
    uint32_t segment;
};

enum ctk_thread_kind : uint8_t {
    CTK_REAL_THREAD,
    CTK_IDLE_THREAD,   /* Linux has one for each CPU, all with id 0 */
    CTK_STREAM_THREAD, /* stands for the events of a stream whose thread is unknown or idle */
};

struct ctk_thread {
    /* Its key in the thread table. `distinct_pid` is 0, unless another process has the same tid. */
    struct ctk_thread_key {
        uint64_t host_index, tid, distinct_pid;
    } key;
    struct ctk_host *host;
    uint64_t pid;       /* 0 if unknown */
    uint64_t inner_tid; /* in its PID namespace; 0 if that is the host's, or unknown */
    uint64_t serial;    /* dense and unique, since tids are reused */
    enum ctk_thread_kind kind;
    bool has_exited, has_ended;
    bool has_scheduler_name; /* which is more recent than the names in contexts */
    size_t stream_index;     /* for CTK_STREAM_THREAD */
    struct ctk_thread_name name;
    struct ctk_span_stack spans;

    enum ctk_thread_state state;
    bool is_preempted;
    bool awaits_state;   /* it was switched out with no reason, which its next event will show */
    int64_t state_begin; /* CTK_NO_TIME until a scheduling event names it */
    struct ctk_cpu *cpu; /* while it is running */
    size_t known_index;  /* 1 plus its index in `host->known_threads`, or 0 */
    struct ctk_waker early_waker; /* of a wake-up that began before it was switched out */
    int64_t early_wakeup_time;
    struct ctk_span wakeup_span; /* open if its `type` is set */
    struct ctk_span_type *wakeup_type;

    size_t reference_count;
    struct ctk_thread *previous, *next; /* in the engine's list of all threads */
    void *user_data[CTK_MAX_OBSERVERS]; /* by observer */
};

/* What a report shows of a thread. It outlives the thread. */
struct ctk_thread_identity {
    const struct ctk_host *host;
    uint64_t serial, tid, pid; /* the ids are 0 if unknown */
    struct ctk_thread_name name;
};

static inline struct ctk_thread_identity ctk_get_thread_identity(const struct ctk_thread *thread)
{
    return (struct ctk_thread_identity){thread->host, thread->serial, thread->key.tid, thread->pid,
                                        thread->name};
}

struct ctk_cpu {
    struct ctk_host *host;
    uint64_t number;
    struct ctk_thread *thread;      /* that is running; null if unknown */
    struct ctk_thread *idle_thread; /* null until it has run */
    struct ctk_span_stack interrupts;
    struct ctk_waker cause; /* of wake-ups, until the current interrupt ends */
    void *user_data[CTK_MAX_OBSERVERS];
};

/* Traces with the same host name share their CPUs and threads. */
struct ctk_host {
    const char *name; /* empty if the trace's environment has none */
    size_t index;
    CTK_VECTOR(struct ctk_cpu *) cpus;             /* by number; null for one without events */
    CTK_VECTOR(struct ctk_thread *) known_threads; /* those whose state a loss would invalidate */
    const struct ctk_loss_domain *scheduler;       /* that has its switches; or null */
    bool has_wakeups;
    uint32_t segment, restart_count;
};

/* Orders CPUs by host and number. */
static inline int ctk_compare_cpus(const struct ctk_cpu *a, const struct ctk_cpu *b)
{
    int order = CTK_COMPARE(a->host->index, b->host->index);
    return order ? order : CTK_COMPARE(a->number, b->number);
}

/* A map key: an id, and the index of the host or process within which it is unique. */
struct ctk_id_pair {
    uint64_t owner_index, id;
};

/* An object that events refer to by an integer, such as a ROS 2 subscription or a disk. */
struct ctk_handle {
    struct ctk_handle_key {
        uint64_t host_index, pid, value;
    } key;
    uint64_t parent;                 /* another handle of its process, or 0 */
    const char *name, *topic, *node; /* each may be null */
    struct ctk_span_type *span_type; /* caches the type that has its name */
};

#endif
