/* The analysis engine turns events into thread states and spans, and gives those to observers.
 *
 * It sees every event in merged order, whatever the reader's selection is, so that a selection
 * changes no duration. A class is compiled from the profiles at its first event. Each event is then
 * attributed to a CPU and a thread (threads.h), may begin or end a span (spans.h), and has its
 * actions applied (scheduler.h, handles.h). What a loss or a restart could have changed becomes
 * unknown (losses.h).
 *
 * Memory is proportional to the live threads and the open spans. An allocation failure sets
 * `out_of_memory`, after which the records are incomplete but safe to use. */
#ifndef CTK_ANALYSIS_ENGINE_ENGINE_H
#define CTK_ANALYSIS_ENGINE_ENGINE_H

#include "analysis/engine/compiled_class.h"
#include "read/reader.h"

/* An analysis embeds this as its first member. Any callback may be null. The arguments of a
 * callback are valid only during the call; ctk_retain_thread extends the lifetime of a thread. */
struct ctk_observer {
    void (*on_interval)(struct ctk_observer *observer, const struct ctk_state_interval *interval);
    void (*on_span_begin)(struct ctk_observer *observer, struct ctk_span *span);
    void (*on_span_end)(struct ctk_observer *observer, const struct ctk_span_end *end);
    /* Called after the engine has applied the action. */
    void (*on_action)(struct ctk_observer *observer, const struct ctk_action *action,
                      const ctk_event *event);
    /* Called when a thread exits, its host restarts, or the trace ends. */
    void (*on_thread_end)(struct ctk_observer *observer, struct ctk_thread *thread);
    uint32_t action_mask; /* bit `1 << kind` for each action that `on_action` receives */
    bool needs_saved_events;

    /* Set by ctk_add_observer. */
    struct ctk_engine *engine;
    size_t index; /* into the `user_data` of threads and CPUs */
};

struct ctk_engine_stream {
    uint64_t packet_key; /* of its last event; 0 forces the checks for a new packet */
    uint32_t segment;
    bool loses_at_packet_end; /* data is missing after the last event of the current packet */
    bool has_pending_loss;    /* the same, for the next packet */
    bool is_in_gap;
    struct ctk_loss_domain *domain; /* null until its first event */
    struct ctk_cpu *cpu;            /* of its last event */
    struct ctk_thread *pseudo_thread;
};

constexpr size_t CTK_THREAD_CACHE_SIZE = 4096;
constexpr size_t CTK_LOOPBACK_TABLE_SIZE = 256;

struct ctk_engine {
    /* The current event. */
    int64_t time;
    struct ctk_engine_stream *stream;
    struct ctk_cpu *cpu;
    struct ctk_thread *thread;
    const struct ctk_compiled_class *event_class;
    bool is_selected;
    const struct ctk_symbol_info *const *symbol_infos; /* of its address fields; or null */

    ctk_reader *reader;
    const ctk_listener *listener;
    bool defers_selection; /* the reader delivers events that are not selected */
    bool tests_selection;  /* so does its own filter, for an engine that computes derived fields */
    bool needs_derived_values;
    bool saves_events, out_of_memory;
    bool is_stopped;       /* an observer sets it to end ctk_run_engine after the current batch */
    bool needs_clock;      /* the first invented time sets `is_stopped` */
    uint32_t action_mask;  /* the actions that are compiled */
    uint32_t seen_actions; /* those of them that the classes of the events so far have */
    struct ctk_observer *observers[CTK_MAX_OBSERVERS];
    size_t observer_count;
    struct ctk_arena arena;
    struct ctk_profile_set profiles;
    struct ctk_pairing_table pairings;
    CTK_VECTOR(struct ctk_compiled_class *) classes; /* by index; null until the first event */
    CTK_VECTOR(struct ctk_engine_stream) streams;

    CTK_VECTOR(struct ctk_host *) hosts;
    struct ctk_map hosts_by_name;
    CTK_VECTOR(struct ctk_loss_domain *) domains; /* by trace group; null without events */
    struct ctk_map threads_by_key;                /* the live ones; on the heap */
    struct ctk_thread *first_thread, *last_thread;
    uint64_t thread_count;                                  /* that there have been */
    struct ctk_thread *thread_cache[CTK_THREAD_CACHE_SIZE]; /* direct-mapped, by tid */
    struct ctk_loopback_packet {
        uint64_t address;
        struct ctk_thread *sender;
    } loopback_packets[CTK_LOOPBACK_TABLE_SIZE]; /* direct-mapped, by address */
    struct ctk_map span_types, span_types_by_label, handles;
    struct ctk_map keyed_spans; /* the open ones; on the heap */
    struct ctk_keyed_span *oldest_keyed_span, *newest_keyed_span;

    uint64_t untimed_event_count;
    bool has_invented_times; /* some events have neither a clock nor a field with their time */
    bool has_unattributed_syscalls;
    uint64_t gap_count, segment_change_count;
};

/* Returns null on failure, which is as for ctk_load_profiles and ctk_update_pairings. `options` and
 * `listener` may be null, and must outlive the engine. */
struct ctk_engine *ctk_create_engine(ctk_reader *reader, const ctk_model_options *options,
                                     const ctk_listener *listener, ctk_error *error);
/* `engine` may be null. */
void ctk_destroy_engine(struct ctk_engine *engine);

/* Call it before the first event, at most CTK_MAX_OBSERVERS times. */
void ctk_add_observer(struct ctk_engine *engine, struct ctk_observer *observer);

/* Processes all events of the reader, reports its diagnostics to the listener, and finishes. */
ctk_status ctk_run_engine(struct ctk_engine *engine, ctk_error *error);

/* The following functions are for a caller that reads the batches itself. */

/* Makes the reader deliver every event until the engine is destroyed, unless reading has begun.
 * `is_selected` then tells them apart. */
void ctk_defer_selection(struct ctk_engine *engine);
/* Whether a profile gives the action to any event class. */
bool ctk_has_action(const struct ctk_engine *engine, enum ctk_action_kind kind);
/* Adds the classes and streams that are new. Call it before each batch. */
ctk_status ctk_update_engine(struct ctk_engine *engine, ctk_error *error);
/* Processes the losses and events of a batch. Alternatively, call the next two for each event. */
void ctk_process_batch(struct ctk_engine *engine, const struct ctk_batch_store *store);
/* Sets the current event, and applies it to the spans. Returns false if memory has run out. */
[[nodiscard]] bool ctk_enter_event(struct ctk_engine *engine, const ctk_event *event);
/* Then applies its actions, which may end the current thread. */
void ctk_apply_actions(struct ctk_engine *engine, const ctk_event *event);
/* Ends all intervals, spans and threads. */
void ctk_finish_engine(struct ctk_engine *engine);

/* Returns a derived field of what `thread` did on `cpu` in an event of `event_class`. */
struct ctk_derived_value ctk_get_derived_value(const struct ctk_engine *engine,
                                               enum ctk_derived_field field,
                                               const struct ctk_thread *thread,
                                               const struct ctk_cpu *cpu,
                                               const ctk_event_class *event_class);

/* Reports a warning to the listener. A null `path` stands for the first trace. */
void ctk_report_engine_warning(const struct ctk_engine *engine, const char *path,
                               const char *message);

#define CTK_MATCH_ADVICE                                                                           \
    "many spans have no end on their thread; if they end on another thread or out of order, pair " \
    "them with `ctfkit analyze latency --match BEGIN,END,FIELD`"

/* Returns the function name at the address in `field` of the current event; empty if unknown. */
ctk_bytes ctk_get_function_name(const struct ctk_engine *engine, const ctk_event *event,
                                const ctk_field *field);
/* Returns the symbol of that address, or null. */
const struct ctk_symbol_info *ctk_find_symbol_info(const struct ctk_engine *engine,
                                                   const ctk_event *event, const ctk_field *field);

/* Returns `count` zeroed items from the engine's arena, or null after setting `out_of_memory`. */
void *ctk_engine_allocate(struct ctk_engine *engine, size_t count, size_t size);
#define CTK_ENGINE_NEW(engine, type) ((type *)ctk_engine_allocate(engine, 1, sizeof(type)))
/* Appends to a vector in that arena, or sets `out_of_memory`. */
#define CTK_ENGINE_PUSH(engine, vector, ...)                                                       \
    ((engine)->out_of_memory |= !CTK_TRY_PUSH(&(engine)->arena, vector, __VA_ARGS__))
/* Returns a null-terminated copy in that arena, or "" after setting `out_of_memory`. */
const char *ctk_engine_copy_string(struct ctk_engine *engine, ctk_bytes text);

/* Returns the entry of `map` that starts with the `key_size` bytes of `key`. A new entry has `size`
 * bytes, is zeroed after the key, and sets `*is_new`. Returns null if memory runs out. The map and
 * its entries are in the engine's arena. */
void *ctk_find_or_add_entry(struct ctk_engine *engine, struct ctk_map *map, const void *key,
                            size_t key_size, size_t size, bool *is_new);

/* Calls `callback` of each observer that has it. */
#define CTK_NOTIFY(engine, callback, ...)                                                          \
    for (size_t observer_index = 0; observer_index < (engine)->observer_count; observer_index++)   \
        if ((engine)->observers[observer_index]->callback)                                         \
    (engine)->observers[observer_index]->callback((engine)->observers[observer_index], __VA_ARGS__)

#endif
