/* The merge is a tournament among the next events of all streams, in a loser tree.
 *
 * Keys. A key has an event's time in its high bits and the stream's index in its low bits. A match
 * is therefore one minimum and one maximum, without a branch, and equal times go to the lower
 * index, in the order of source/streams.c. Times count from a base and saturate. When the winner's
 * time is saturated, the tree is rebuilt with a later base.
 *
 * Tree. Each inner node has the key that lost its match, and node 0 has the winner. After the
 * winner's event is delivered, only the matches on the path from its leaf are replayed. A stream
 * that keeps winning instead delivers a whole run of events, up to the second smallest key.
 *
 * Inputs. Each stream has a current chunk, and a pool thread prefetches the next. The inner loop
 * (merge_events) runs until the winner reaches its `stop`, where a diagnostic, a discontinuity or
 * the end of the chunk needs advance_input. Windows start small and grow, so a stream whose time
 * has not come holds little memory.
 *
 * Lifetimes. A batch points into chunks. A finished chunk is therefore retired to the current
 * store, and is reused only after that store has been released. */
#include "read/merge.h"

#include <stdlib.h>

enum {
    FIRST_WINDOW_SIZE = 512, /* all that a stream reads before the merge reaches its time */
    WINDOW_GROWTH_FACTOR = 8,
    MIN_WINDOW_SIZE = 4 << 10,
    DEFAULT_WINDOW_SIZE = 64 << 10,
    MAX_STREAMS_WITH_DOUBLE_WINDOW = 2,  /* larger windows fit the cache, and wake fewer threads */
    WINDOW_BUDGET = 2 << 20,             /* bytes, shared by the active streams */
    MIN_THREADED_WINDOW_SIZE = 16 << 10, /* a smaller one is framed sooner than a thread wakes */
    MAX_RETIRED_SIZE = 1 << 20,          /* bytes that one batch keeps alive */
    MAX_DIAGNOSTICS_PER_BATCH = 1024,
    MAX_FREE_CHUNK_COUNT = 16,
    MIN_WINS_FOR_RUN = 8, /* consecutive wins, after which a stream delivers whole runs */
};

/* The key of a stream that has no event to deliver. It loses every match. */
constexpr uint64_t END_KEY = UINT64_MAX;

struct merge_input {
    struct ctk_task task; /* fills `prefetched` */
    struct ctk_cursor cursor;
    struct ctk_chunk *current, *prefetched;
    size_t window_size; /* of `prefetched` */
    size_t next_diagnostic, next_discontinuity;
    struct ctk_discontinuity order; /* the latest that the merge has passed */
    bool is_active;                 /* the merge has passed its first chunk, and it has not ended */
    bool is_submitted;              /* `task` is in the pool */
};

/* The part of an input that the inner loop reads. It is separate so that the heads of many streams
 * fit the cache. `next` is null if the stream has ended or is starved. */
struct merge_head {
    const ctk_event *next, *stop;
    uint64_t following_key; /* of the event after `next`; computed ahead, off the critical path */
};

/* How times become keys. They count from `base`, and saturate at `max_distance`. */
struct key_encoding {
    int64_t base;
    uint64_t max_distance;
    unsigned index_bits;
    int64_t granularity_mask; /* the low bits of a time, which are ignored */
};

struct ctk_merge {
    struct ctk_pool *pool;
    struct merge_input *inputs;
    struct merge_head *heads;
    size_t count, active_count;
    /* The loser tree. The leaf of stream `i` is node `1 << index_bits | i`; leaves are not
     * stored. */
    uint64_t *tree;
    struct key_encoding encoding;
    int64_t requested_granularity_mask;
    struct ctk_chunk *free_chunks;
    size_t free_chunk_count;
    uint32_t restart_count; /* streams that have restarted more often wait */
    /* The kinds whose first anomaly a live merge has reported before its end. */
    bool has_reported[CTK_ANOMALY_KIND_COUNT];
    struct ctk_anomalies anomalies;
    uint64_t progress;
    bool has_segments, is_started, is_finished;
    ctk_status status; /* the first failure */

    bool is_live, is_paused;
    int64_t watermark;
    struct ctk_chunk_callback chunk_callback;
    bool (*should_stop)(void *context);
    void *stop_context;
};

CTK_INLINE uint64_t make_key(struct key_encoding encoding, int64_t time, size_t index)
{
    uint64_t distance = (uint64_t)CTK_MAX(time | encoding.granularity_mask, encoding.base) -
                        (uint64_t)encoding.base;
    return CTK_MIN(distance, encoding.max_distance) << encoding.index_bits | index;
}

CTK_INLINE void update_following_key(struct merge_head *head, struct key_encoding encoding,
                                     size_t index)
{
    /* At the stop, this reads the same event again. That key is not used. */
    head->following_key =
        make_key(encoding, head->next[head->next + 1 < head->stop].timestamp, index);
}

/* Returns the time by which the next event of a stream is ordered. */
static int64_t get_order_time(const struct ctk_merge *merge, size_t index)
{
    return CTK_MAX(merge->heads[index].next->timestamp, merge->inputs[index].order.min_order_time);
}

static bool has_ready_event(const struct ctk_merge *merge, size_t index)
{
    return merge->heads[index].next &&
           merge->inputs[index].order.restart_count <= merge->restart_count;
}

/* Returns the key of the next event of stream `index`, or END_KEY, and computes the following
 * key. */
static uint64_t load_head_key(struct ctk_merge *merge, size_t index)
{
    if (!has_ready_event(merge, index))
        return END_KEY;
    update_following_key(&merge->heads[index], merge->encoding, index);
    return make_key(merge->encoding, get_order_time(merge, index), index);
}

static void destroy_chunk(struct ctk_chunk *chunk)
{
    if (chunk)
        ctk_chunk_free(chunk);
    free(chunk);
}

/* Puts `chunk` on the free list, or frees it if that list is full or the chunk is unusually
 * large. */
static void recycle_chunk(struct ctk_merge *merge, struct ctk_chunk *chunk)
{
    size_t capacity = chunk->window.bytes.capacity;
    if (!merge || merge->free_chunk_count == MAX_FREE_CHUNK_COUNT ||
        capacity > 4 * (size_t)DEFAULT_WINDOW_SIZE) {
        destroy_chunk(chunk);
        return;
    }
    chunk->next = merge->free_chunks;
    merge->free_chunks = chunk;
    merge->free_chunk_count++;
}

static void fill_prefetched_chunk(struct ctk_task *task)
{
    struct merge_input *input = (struct merge_input *)task;
    ctk_cursor_fill(&input->cursor, input->prefetched, input->window_size);
}

/* Sets the size of the next window. It must not depend on the number of threads, because window
 * boundaries can affect what is recovered from corruption. */
static void update_window_size(struct merge_input *input, size_t active_count)
{
    /* Sizes are powers of two, so that a reused chunk seldom has to grow. */
    size_t max_size = active_count <= MAX_STREAMS_WITH_DOUBLE_WINDOW
                          ? 2 * (size_t)DEFAULT_WINDOW_SIZE
                          : DEFAULT_WINDOW_SIZE;
    while (max_size > MIN_WINDOW_SIZE && max_size * active_count > WINDOW_BUDGET)
        max_size /= 2;
    input->window_size = CTK_MIN(input->window_size * WINDOW_GROWTH_FACTOR, max_size);
}

static bool acquire_chunk(struct ctk_merge *merge, struct merge_input *input)
{
    input->prefetched =
        merge->free_chunks ? merge->free_chunks : calloc(1, sizeof *input->prefetched);
    if (merge->free_chunks) {
        merge->free_chunks = merge->free_chunks->next;
        merge->free_chunk_count--;
    }
    return input->prefetched != nullptr;
}

static void retire_chunk(struct ctk_merge *merge, struct merge_input *input,
                         struct ctk_batch_store *store)
{
    struct ctk_chunk *chunk = input->current;
    merge->progress += chunk->progress;
    input->current = nullptr;
    input->next_diagnostic = input->next_discontinuity = 0;
    /* No batch points into a chunk without events, so it can be used again at once. */
    if (!chunk->events.count) {
        recycle_chunk(merge, chunk);
        return;
    }
    store->retired_bytes += chunk->window.bytes.count;
    /* A filter leaves so few events in a chunk that one batch would hold many. */
    if (input->cursor.predicates)
        store->retired_bytes += chunk->events.capacity * sizeof(ctk_event);
    chunk->next = store->retired;
    store->retired = chunk;
}

/* Records a failure if `chunk` is null or could not be filled. */
static void record_chunk_failure(struct ctk_merge *merge, const struct ctk_chunk *chunk)
{
    if (merge->status == CTK_OK && (!chunk || chunk->out_of_memory))
        merge->status = CTK_ERR_MEMORY;
}

/* Returns false if the merge has failed. */
static bool read_chunk(struct ctk_merge *merge, struct merge_input *input)
{
    /* Size the first window of a stream as if all streams were active, since they may be soon. */
    size_t active_count = input->is_active ? merge->active_count : merge->count;
    merge->active_count += !input->is_active;
    input->is_active = true;
    if (input->is_submitted)
        ctk_pool_wait(merge->pool, &input->task);
    else if (acquire_chunk(merge, input))
        fill_prefetched_chunk(&input->task);
    input->current = input->prefetched;
    input->prefetched = nullptr;
    record_chunk_failure(merge, input->current);
    if (merge->chunk_callback.on_chunk && merge->status == CTK_OK)
        merge->chunk_callback.on_chunk(merge->chunk_callback.context, input->current,
                                       &input->cursor);
    update_window_size(input, active_count);
    /* Live input changes between fills, so nothing may be reading it then. */
    input->is_submitted = merge->status == CTK_OK && !merge->is_live && !input->current->is_last &&
                          ctk_pool_get_job_count(merge->pool) > 1 && acquire_chunk(merge, input);
    if (input->is_submitted && input->window_size < MIN_THREADED_WINDOW_SIZE)
        ctk_pool_submit_small(merge->pool, &input->task);
    else if (input->is_submitted)
        ctk_pool_submit(merge->pool, &input->task);
    return merge->status == CTK_OK;
}

/* Live input may never end, so the first anomaly of each kind is reported when it is read. */
static void report_new_anomalies(struct ctk_merge *merge, const struct merge_input *input,
                                 struct ctk_batch_store *store)
{
    struct ctk_anomalies anomalies = {};
    ctk_cursor_add_anomalies(&input->cursor, &anomalies);
    size_t first = store->diagnostics.list.count;
    for (enum ctk_anomaly_kind kind = 0; kind < CTK_ANOMALY_KIND_COUNT; kind++) {
        if (merge->has_reported[kind] || !anomalies.counters[kind].count)
            continue;
        merge->has_reported[kind] = true;
        anomalies.counters[kind].count = 1;
        ctk_report_anomaly(kind, &anomalies.counters[kind], &store->diagnostics);
    }
    for (size_t i = first; i < store->diagnostics.list.count; i++)
        store->diagnostics.list.items[i].index = store->count;
}

/* Retires the current chunk and reads the next. Returns false if the stream has ended or is
 * starved, or if the merge has failed. */
static bool advance_chunk(struct ctk_merge *merge, struct merge_input *input,
                          struct ctk_batch_store *store)
{
    bool is_last = input->current->is_last;
    if (merge->should_stop && !input->current->events.count && merge->status == CTK_OK &&
        merge->should_stop(merge->stop_context))
        merge->status = CTK_ERR_CANCELLED;
    retire_chunk(merge, input, store);
    if (merge->is_live)
        report_new_anomalies(merge, input, store);
    if (!is_last)
        return read_chunk(merge, input);
    merge->active_count -= input->is_active;
    input->is_active = false;
    merge->is_paused = merge->is_live;
    if (!merge->is_live) {
        ctk_cursor_add_anomalies(&input->cursor, &merge->anomalies);
        ctk_cursor_free(&input->cursor);
    }
    return false;
}

/* Applies the discontinuities up to the event at `event_index`. Returns the event index of the next
 * one, or the number of events. */
static size_t pass_discontinuities(struct merge_input *input, size_t event_index)
{
    const struct ctk_chunk *chunk = input->current;
    for (; input->next_discontinuity < chunk->discontinuities.count; input->next_discontinuity++) {
        const struct ctk_discontinuity *next =
            &chunk->discontinuities.items[input->next_discontinuity];
        if (next->event_index > event_index)
            return CTK_MIN(next->event_index, chunk->events.count);
        input->order = *next;
    }
    return chunk->events.count;
}

/* Moves stream `index` past its stop: delivers diagnostics and reads chunks until it has an event,
 * has no more data, or `store` has `diagnostic_limit` diagnostics. Only in the last case is `next`
 * still equal to `stop`. */
static CTK_NOINLINE void advance_input(struct ctk_merge *merge, size_t index,
                                       struct ctk_batch_store *store, size_t diagnostic_limit)
{
    struct merge_input *input = &merge->inputs[index];
    struct merge_head *head = &merge->heads[index];
    for (;;) {
        const struct ctk_chunk *chunk = input->current;
        const ctk_notice *diagnostics = chunk->diagnostics.list.items;
        size_t event_index = (size_t)(head->next - chunk->events.items),
               count = chunk->diagnostics.list.count;
        for (; input->next_diagnostic < count &&
               diagnostics[input->next_diagnostic].index == event_index;
             input->next_diagnostic++) {
            ctk_notice diagnostic = diagnostics[input->next_diagnostic];
            diagnostic.index = store->count;
            if (diagnostic.kind < CTK_NOTICE_WARNING)
                store->diagnostics.out_of_memory |= !CTK_TRY_PUSH(
                    nullptr, store->losses,
                    (struct ctk_stream_loss){diagnostic.kind, index, store->count,
                                             store->diagnostics.list.count, diagnostic.begin});
            ctk_add_diagnostic(&store->diagnostics, diagnostic, "%s", diagnostic.message);
        }
        size_t stop = pass_discontinuities(input, event_index);
        merge->has_segments |= input->order.segment > 0;
        if (input->next_diagnostic < count)
            stop = CTK_MIN(stop, diagnostics[input->next_diagnostic].index);
        head->stop = chunk->events.items + stop;
        if (head->next < head->stop || store->diagnostics.list.count >= diagnostic_limit)
            return;
        if (!advance_chunk(merge, input, store)) {
            *head = (struct merge_head){};
            return;
        }
        head->next = input->current->events.items;
    }
}

/* Replays the matches from `leaf` to the root with that leaf's new `key`. Returns the winner. */
CTK_INLINE uint64_t replay_path(uint64_t *tree, size_t leaf, uint64_t key)
{
    for (size_t node = leaf / 2; node; node /= 2) {
        uint64_t other = tree[node], min_key = CTK_MIN(other, key);
        tree[node] = other ^ key ^ min_key;
        key = min_key;
    }
    return key;
}

/* Returns the second smallest key, given the `leaf` of the winner. That key lost only to the
 * winner, so it is on the same path. */
static uint64_t find_second_key(const uint64_t *tree, size_t leaf)
{
    uint64_t min_key = END_KEY;
    for (size_t node = leaf / 2; node; node /= 2)
        min_key = CTK_MIN(min_key, tree[node]);
    return min_key;
}

/* Plays all matches below `node`, and returns their winner. */
static uint64_t build_subtree(struct ctk_merge *merge, size_t node)
{
    size_t leaf_count = (size_t)1 << merge->encoding.index_bits;
    if (node >= leaf_count)
        return load_head_key(merge, node - leaf_count);
    uint64_t left = build_subtree(merge, 2 * node), right = build_subtree(merge, 2 * node + 1);
    merge->tree[node] = CTK_MAX(left, right);
    return CTK_MIN(left, right);
}

/* Rebuilds the tree from the streams with the fewest restarts, and returns the winner. The base is
 * just before the earliest event, so that an event that steps back still wins. */
static uint64_t build_tree(struct ctk_merge *merge)
{
    merge->restart_count = UINT32_MAX;
    for (size_t i = 0; i < merge->count; i++)
        if (merge->heads[i].next)
            merge->restart_count =
                CTK_MIN(merge->restart_count, merge->inputs[i].order.restart_count);
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; i < merge->count; i++)
        if (has_ready_event(merge, i))
            earliest =
                CTK_MIN(earliest, get_order_time(merge, i) | merge->encoding.granularity_mask);
    merge->encoding.base = earliest - (earliest != CTK_NO_TIME);
    return build_subtree(merge, 1);
}

static void read_first_chunk(void *context, size_t index)
{
    struct merge_input *input = &((struct ctk_merge *)context)->inputs[index];
    input->current = calloc(1, sizeof *input->current);
    if (!input->current)
        return;
    ctk_cursor_fill(&input->cursor, input->current, FIRST_WINDOW_SIZE);
}

static void start_merge(struct ctk_merge *merge, struct ctk_batch_store *store)
{
    merge->is_started = true;
    ctk_pool_for_each(merge->pool, merge->count, read_first_chunk, merge);
    for (size_t i = 0; i < merge->count && merge->status == CTK_OK; i++) {
        const struct ctk_chunk *chunk = merge->inputs[i].current;
        record_chunk_failure(merge, chunk);
        if (merge->status != CTK_OK)
            break;
        merge->heads[i].next = chunk->events.items;
        advance_input(merge, i, store, SIZE_MAX);
    }
    merge->tree[0] = merge->status != CTK_OK ? END_KEY : build_tree(merge);
}

/* The inner loop. It appends events until `store` has `capacity` of them, the winner reaches its
 * stop, or the winning key is saturated or past the watermark. Returns the new winner. At a stop it
 * returns the old key instead, so that the caller advances that stream. */
static uint64_t merge_events(struct ctk_merge *merge, struct ctk_batch_store *store,
                             size_t capacity, uint64_t winner_key)
{
    const ctk_event **out = store->events + store->count, **end = store->events + capacity;
    const struct key_encoding encoding = merge->encoding;
    uint64_t *tree = merge->tree, key_limit = encoding.max_distance << encoding.index_bits;
    uint64_t last_key = make_key(encoding, merge->watermark, 0);
    key_limit = last_key < key_limit ? last_key + (UINT64_C(1) << encoding.index_bits) : key_limit;
    struct merge_head *heads = merge->heads;
    size_t index_mask = ((size_t)1 << encoding.index_bits) - 1, win_count = 0;
    const size_t min_win_count = encoding.granularity_mask ? 1 : MIN_WINS_FOR_RUN;
    while (out < end && winner_key < key_limit) {
        size_t winner = (size_t)winner_key & index_mask, leaf = index_mask + 1 + winner;
        struct merge_head *head = &heads[winner];
        const ctk_event *next = head->next;
        uint64_t key = head->following_key;
        *out++ = next++;
        if (CTK_UNLIKELY(win_count >= min_win_count)) {
            uint64_t bound = CTK_MIN(find_second_key(tree, leaf), key_limit);
            const ctk_event *stop = next + CTK_MIN(head->stop - next, end - out);
            while (next < stop && make_key(encoding, next->timestamp, winner) < bound)
                *out++ = next++;
            key = make_key(encoding, next[-(next == head->stop)].timestamp, winner);
        }
        head->next = next;
        if (CTK_UNLIKELY(next == head->stop))
            break;
        __builtin_prefetch(next + 4);
        winner_key = replay_path(tree, leaf, key);
        update_following_key(head, encoding, winner);
        /* Reset to 0, without a branch, if the winner changes. */
        win_count = (win_count + 1) & -(size_t)((winner_key & index_mask) == winner);
    }
    store->count = (size_t)(out - store->events);
    return winner_key;
}

static bool is_within_watermark(const struct ctk_merge *merge, uint64_t winner_key)
{
    size_t winner = (size_t)winner_key & (((size_t)1 << merge->encoding.index_bits) - 1);
    const struct merge_head *head = &merge->heads[winner];
    return winner_key != END_KEY && !merge->is_paused &&
           (head->next == head->stop || get_order_time(merge, winner) <= merge->watermark);
}

static void report_anomalies(struct ctk_merge *merge, struct ctk_batch_store *store)
{
    size_t first = store->diagnostics.list.count;
    for (enum ctk_anomaly_kind kind = 0; kind < CTK_ANOMALY_KIND_COUNT; kind++)
        /* Skip a kind whose only occurrence has been reported. */
        if (merge->anomalies.counters[kind].count > (merge->has_reported[kind] ? 1 : 0))
            ctk_report_anomaly(kind, &merge->anomalies.counters[kind], &store->diagnostics);
    for (size_t i = first; i < store->diagnostics.list.count; i++)
        store->diagnostics.list.items[i].index = store->count;
    merge->is_finished = true;
}

ctk_status ctk_merge_fill(struct ctk_merge *merge, struct ctk_batch_store *store, uint64_t limit)
{
    size_t capacity = (size_t)CTK_MIN(limit, CTK_BATCH_CAPACITY);
    if (!merge->is_started)
        start_merge(merge, store);
    size_t leaf_count = (size_t)1 << merge->encoding.index_bits;
    uint64_t winner_key = merge->tree[0];
    while (is_within_watermark(merge, winner_key) && merge->status == CTK_OK &&
           store->count < capacity && (!store->count || store->retired_bytes < MAX_RETIRED_SIZE)) {
        size_t winner = (size_t)winner_key & (leaf_count - 1);
        const struct merge_head *head = &merge->heads[winner];
        /* A stream at its stop has no event from which to make a new key. */
        bool changes_granularity =
            merge->encoding.granularity_mask != merge->requested_granularity_mask &&
            head->next < head->stop;
        if (changes_granularity ||
            winner_key >> merge->encoding.index_bits == merge->encoding.max_distance) {
            merge->encoding.granularity_mask = merge->requested_granularity_mask;
            winner_key = build_tree(merge);
        } else if (head->next < head->stop) {
            winner_key = merge_events(merge, store, capacity, winner_key);
        } else {
            advance_input(merge, winner, store, MAX_DIAGNOSTICS_PER_BATCH);
            if (head->next && head->next == head->stop)
                break;
            winner_key =
                replay_path(merge->tree, leaf_count + winner, load_head_key(merge, winner));
            /* Streams that wait at a restart continue once no other has an event. */
            winner_key = winner_key == END_KEY ? build_tree(merge) : winner_key;
        }
    }
    merge->tree[0] = winner_key;
    if (winner_key == END_KEY && !merge->is_finished && !merge->is_live)
        report_anomalies(merge, store);
    return merge->status == CTK_OK && store->diagnostics.out_of_memory ? CTK_ERR_MEMORY
                                                                       : merge->status;
}

void ctk_merge_set_time_granularity(struct ctk_merge *merge, unsigned bit_count)
{
    merge->requested_granularity_mask = (INT64_C(1) << bit_count) - 1;
}

void ctk_merge_set_stop_callback(struct ctk_merge *merge, bool (*should_stop)(void *),
                                 void *context)
{
    merge->should_stop = should_stop;
    merge->stop_context = context;
}

void ctk_merge_release(struct ctk_merge *merge, struct ctk_batch_store *store)
{
    while (store->retired) {
        struct ctk_chunk *chunk = store->retired;
        store->retired = chunk->next;
        recycle_chunk(merge, chunk);
    }
    store->count = store->retired_bytes = store->losses.count = 0;
    ctk_diagnostics_clear(&store->diagnostics);
}

void ctk_free_batch_store(struct ctk_batch_store *store)
{
    ctk_diagnostics_free(&store->diagnostics);
    free(store->losses.items);
    free((void *)store->symbol_infos.items);
    free(store->derived_values.items);
    ctk_arena_free(&store->derived_texts);
}

bool ctk_merge_has_segments(const struct ctk_merge *merge)
{
    return merge->has_segments;
}

uint64_t ctk_merge_get_progress(const struct ctk_merge *merge)
{
    return merge->progress;
}

/* Reserves `count` inputs. No task may be running. Returns false if memory ran out. */
static bool reserve_inputs(struct ctk_merge *merge, size_t count)
{
    size_t old_leaf_count = merge->tree ? (size_t)1 << merge->encoding.index_bits : 0,
           leaf_count = 1;
    unsigned index_bits = 0;
    for (; leaf_count < count; leaf_count *= 2)
        index_bits++;
    if (leaf_count == old_leaf_count)
        return true;
    struct merge_input *inputs = reallocarray(merge->inputs, leaf_count, sizeof *inputs);
    merge->inputs = inputs ? inputs : merge->inputs;
    struct merge_head *heads = reallocarray(merge->heads, leaf_count, sizeof *heads);
    merge->heads = heads ? heads : merge->heads;
    uint64_t *tree = reallocarray(merge->tree, leaf_count, sizeof *tree);
    merge->tree = tree ? tree : merge->tree;
    if (!inputs || !heads || !tree)
        return false;
    memset(heads + old_leaf_count, 0, (leaf_count - old_leaf_count) * sizeof *heads);
    merge->encoding.index_bits = index_bits;
    merge->encoding.max_distance = (END_KEY >> index_bits) - 1;
    tree[0] = END_KEY;
    return true;
}

static struct merge_input create_input(void)
{
    return (struct merge_input){.task.run = fill_prefetched_chunk,
                                .window_size = MIN_WINDOW_SIZE,
                                .order.min_order_time = CTK_NO_TIME};
}

struct ctk_merge *ctk_merge_create(size_t count, struct ctk_pool *pool)
{
    struct ctk_merge *merge = calloc(1, sizeof *merge);
    if (!merge || !reserve_inputs(merge, count)) {
        ctk_merge_destroy(merge);
        return nullptr;
    }
    merge->pool = pool;
    merge->watermark = INT64_MAX;
    for (; merge->count < count; merge->count++)
        merge->inputs[merge->count] = create_input();
    return merge;
}

void ctk_merge_destroy(struct ctk_merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->count; i++) {
        struct merge_input *input = &merge->inputs[i];
        if (input->is_submitted)
            ctk_pool_cancel(merge->pool, &input->task);
        ctk_cursor_free(&input->cursor);
        destroy_chunk(input->current);
        destroy_chunk(input->prefetched);
    }
    while (merge->free_chunks) {
        struct ctk_chunk *chunk = merge->free_chunks;
        merge->free_chunks = chunk->next;
        destroy_chunk(chunk);
    }
    free(merge->inputs);
    free(merge->heads);
    free(merge->tree);
    free(merge);
}

struct ctk_merge *ctk_merge_create_live(struct ctk_chunk_callback chunk_callback)
{
    struct ctk_merge *merge = ctk_merge_create(0, nullptr);
    if (merge) {
        merge->is_live = merge->is_started = true;
        merge->chunk_callback = chunk_callback;
    }
    return merge;
}

bool ctk_merge_add_stream(struct ctk_merge *merge, const struct ctk_cursor *cursor)
{
    if (!reserve_inputs(merge, merge->count + 1))
        return false;
    struct merge_input *input = &merge->inputs[merge->count];
    *input = create_input();
    input->cursor = *cursor;
    input->cursor.stream_index = merge->count++;
    return true;
}

struct ctk_cursor *ctk_merge_get_cursor(struct ctk_merge *merge, size_t index)
{
    return &merge->inputs[index].cursor;
}

bool ctk_merge_is_starved(const struct ctk_merge *merge, size_t index)
{
    return !merge->heads[index].next;
}

void ctk_merge_wake_stream(struct ctk_merge *merge, size_t index, struct ctk_batch_store *store)
{
    struct merge_input *input = &merge->inputs[index];
    if (input->current)
        input->current->is_last = false;
    else if (read_chunk(merge, input))
        merge->heads[index].next = input->current->events.items;
    if (merge->status == CTK_OK)
        advance_input(merge, index, store, SIZE_MAX);
}

void ctk_merge_resume(struct ctk_merge *merge, int64_t watermark)
{
    merge->watermark = watermark;
    merge->is_paused = false;
    merge->tree[0] = build_tree(merge);
}

bool ctk_merge_can_continue(const struct ctk_merge *merge)
{
    return merge->status != CTK_OK || is_within_watermark(merge, merge->tree[0]);
}

bool ctk_merge_is_empty(const struct ctk_merge *merge)
{
    return merge->tree[0] == END_KEY && merge->status == CTK_OK;
}

void ctk_merge_finish(struct ctk_merge *merge, struct ctk_anomaly_counter late_events,
                      struct ctk_batch_store *store)
{
    merge->anomalies.counters[CTK_ANOMALY_LATE_EVENT] = late_events;
    for (size_t i = 0; i < merge->count; i++)
        ctk_cursor_add_anomalies(&merge->inputs[i].cursor, &merge->anomalies);
    report_anomalies(merge, store);
}
