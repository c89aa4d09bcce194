#include "analysis/call_tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* An open span, at the same index as in the span stack of its thread. */
struct frame {
    struct ctk_call_node *node; /* null until it, or a span within it, adds time */
    uint64_t duration;          /* self time in the matching intervals that have ended */
    uint64_t pending_duration;  /* self time in the current interval */
};

/* The self time that ended spans have in the current interval of their thread. */
struct pending_time {
    struct ctk_call_node *node;
    uint64_t duration;
};

/* The `user_data` of a thread; on the heap. */
struct thread_stack {
    CTK_VECTOR(struct frame) frames;
    CTK_VECTOR(struct pending_time) pending_times;
    int64_t time;                      /* up to which time has been attributed to frames */
    struct ctk_call_node *thread_node; /* of `thread_name`; null until it is needed */
    struct ctk_thread_name thread_name;
};

static bool nests_on_thread(const struct ctk_span *span)
{
    return span->rule && span->rule->matching == CTK_NEST_ON_THREAD;
}

static void link_node(struct ctk_call_tree *tree, struct ctk_call_node *node, const char *name)
{
    node->name = name;
    node->index = tree->nodes.count;
    node->depth = node->key.parent ? node->key.parent->depth + 1 : 0;
    CTK_ENGINE_PUSH(tree->observer.engine, tree->nodes, node);
}

/* The next two functions return null if memory runs out. */

static struct ctk_call_node *find_or_add_thread_node(struct ctk_call_tree *tree,
                                                     const struct ctk_thread *thread)
{
    struct ctk_engine *engine = tree->observer.engine;
    struct ctk_thread_name name = thread->name;
    if (!*name.text && thread->key.tid)
        snprintf(name.text, sizeof name.text, "thread %" PRIu64, thread->key.tid);
    else if (!*name.text)
        name = (struct ctk_thread_name){"unknown thread"};
    struct ctk_call_node *node = ctk_map_find_string(&tree->nodes_by_thread_name, name.text);
    if (node || !(node = CTK_ENGINE_NEW(engine, struct ctk_call_node)))
        return node;
    node->key.parent = &tree->root;
    link_node(tree, node,
              ctk_engine_copy_string(engine, (ctk_bytes){name.text, strlen(name.text)}));
    engine->out_of_memory |= !ctk_map_insert_string(&tree->nodes_by_thread_name, &engine->arena,
                                                    node->name, node, nullptr);
    return node;
}

/* Returns the node of the innermost frame of `stack`, which is that of `thread`. */
static struct ctk_call_node *resolve_stack(struct ctk_call_tree *tree, struct thread_stack *stack,
                                           const struct ctk_thread *thread)
{
    struct frame *frames = stack->frames.items;
    if (!stack->thread_node || strcmp(stack->thread_name.text, thread->name.text) != 0) {
        stack->thread_name = thread->name;
        stack->thread_node = find_or_add_thread_node(tree, thread);
        for (size_t i = 0; i < stack->frames.count; i++)
            frames[i].node = nullptr;
    }
    size_t depth = stack->frames.count;
    while (depth && !frames[depth - 1].node)
        depth--;
    struct ctk_call_node *node = depth ? frames[depth - 1].node : stack->thread_node;
    for (; node && depth < stack->frames.count; depth++) {
        struct ctk_call_key key = {node, thread->spans.spans[depth].type};
        bool is_new;
        node = frames[depth].node = ctk_find_or_add_entry(
            tree->observer.engine, &tree->nodes_by_key, &key, sizeof key, sizeof *node, &is_new);
        if (node && is_new)
            link_node(tree, node, key.type->name);
    }
    return node;
}

/* Gives the innermost frame the part of the thread's current interval that precedes `time`. */
static void advance_time(struct thread_stack *stack, const struct ctk_thread *thread, int64_t time)
{
    int64_t begin = CTK_MAX(stack->time, thread->state_begin);
    if (stack->frames.count && thread->state_begin != CTK_NO_TIME && time > begin)
        stack->frames.items[stack->frames.count - 1].pending_duration +=
            (uint64_t)time - (uint64_t)begin;
    stack->time = CTK_MAX(stack->time, time);
}

static int compare_pending_times(const void *left, const void *right)
{
    const struct pending_time *a = left, *b = right;
    return CTK_COMPARE(a->node->index, b->node->index);
}

/* A full vector is first reduced to one item for each node, so its size does not follow the number
 * of spans. Returns false if memory runs out. */
static bool add_pending_time(struct thread_stack *stack, struct pending_time time)
{
    auto times = &stack->pending_times;
    if (times->count && times->count == times->capacity) {
        CTK_SORT(*times, compare_pending_times);
        size_t last = 0;
        for (size_t i = 1; i < times->count; i++)
            if (times->items[i].node == times->items[last].node)
                times->items[last].duration += times->items[i].duration;
            else
                times->items[++last] = times->items[i];
        times->count = last + 1;
        if (!CTK_RESERVE(nullptr, *times, 2 * times->count))
            return false;
    }
    return CTK_TRY_PUSH(nullptr, *times, time);
}

static void push_frame(struct ctk_observer *observer, struct ctk_span *span)
{
    struct ctk_call_tree *tree = (struct ctk_call_tree *)observer;
    if (!nests_on_thread(span) || observer->engine->out_of_memory)
        return;
    tree->has_spans = true;
    void **user_data = &span->thread->user_data[observer->index];
    struct thread_stack *stack = *user_data;
    if (!stack && !(*user_data = stack = calloc(1, sizeof *stack))) {
        observer->engine->out_of_memory = true;
        return;
    }
    if (stack->frames.count)
        advance_time(stack, span->thread, span->begin);
    else
        stack->time = span->begin;
    observer->engine->out_of_memory |= !CTK_TRY_PUSH(nullptr, stack->frames, (struct frame){});
}

static void pop_frame(struct ctk_observer *observer, const struct ctk_span_end *end)
{
    struct ctk_call_tree *tree = (struct ctk_call_tree *)observer;
    /* After an allocation failure, the frames no longer correspond to the spans. */
    if (!nests_on_thread(end->span) || observer->engine->out_of_memory)
        return;
    const struct ctk_thread *thread = end->span->thread;
    struct thread_stack *stack = thread->user_data[observer->index];
    advance_time(stack, thread, end->time);
    struct frame frame = stack->frames.items[stack->frames.count - 1];
    if (tree->time == CTK_FLAME_WALL_CLOCK)
        frame = (struct frame){.duration = ctk_get_self_duration(end)};
    bool adds_time =
        end->is_complete && end->span->is_selected && (frame.duration || frame.pending_duration);
    struct ctk_call_node *node = adds_time ? resolve_stack(tree, stack, thread) : nullptr;
    stack->frames.count--;
    if (!node)
        return;
    node->self_duration = ctk_add_saturating(node->self_duration, frame.duration);
    if (frame.pending_duration)
        observer->engine->out_of_memory |=
            !add_pending_time(stack, (struct pending_time){node, frame.pending_duration});
}

static void commit_interval(struct ctk_observer *observer,
                            const struct ctk_state_interval *interval)
{
    const struct ctk_call_tree *tree = (struct ctk_call_tree *)observer;
    struct thread_stack *stack = interval->thread->user_data[observer->index];
    if (!stack)
        return;
    advance_time(stack, interval->thread, interval->end);
    bool is_matching = tree->time == CTK_FLAME_ON_CPU ? interval->state == CTK_STATE_RUNNING
                                                      : interval->state == CTK_STATE_RUNNABLE ||
                                                            interval->state == CTK_STATE_BLOCKED;
    for (size_t i = 0; i < stack->frames.count; i++) {
        struct frame *frame = &stack->frames.items[i];
        frame->duration += is_matching ? frame->pending_duration : 0;
        frame->pending_duration = 0;
    }
    for (size_t i = 0; is_matching && i < stack->pending_times.count; i++) {
        const struct pending_time *time = &stack->pending_times.items[i];
        time->node->self_duration = ctk_add_saturating(time->node->self_duration, time->duration);
    }
    stack->pending_times.count = 0;
}

static void free_thread_stack(struct ctk_observer *observer, struct ctk_thread *thread)
{
    struct thread_stack *stack = thread->user_data[observer->index];
    if (!stack)
        return;
    free(stack->frames.items);
    free(stack->pending_times.items);
    free(stack);
    thread->user_data[observer->index] = nullptr;
}

void ctk_start_call_tree(struct ctk_call_tree *tree, struct ctk_engine *engine, ctk_flame_time time)
{
    tree->observer = (struct ctk_observer){
        .on_interval = time == CTK_FLAME_WALL_CLOCK ? nullptr : commit_interval,
        .on_span_begin = push_frame,
        .on_span_end = pop_frame,
        .on_thread_end = free_thread_stack,
    };
    tree->time = time;
    ctk_add_observer(engine, &tree->observer);
    link_node(tree, &tree->root, "all");
}

void ctk_finish_call_tree(struct ctk_call_tree *tree)
{
    for (size_t i = tree->nodes.count; i--;) {
        struct ctk_call_node *node = tree->nodes.items[i], *parent = node->key.parent;
        node->total_duration = ctk_add_saturating(node->total_duration, node->self_duration);
        if (parent)
            parent->total_duration =
                ctk_add_saturating(parent->total_duration, node->total_duration);
    }
}

void ctk_free_call_tree(struct ctk_call_tree *tree)
{
    if (!tree->observer.engine)
        return;
    for (struct ctk_thread *thread = tree->observer.engine->first_thread; thread;
         thread = thread->next)
        free_thread_stack(&tree->observer, thread);
}
