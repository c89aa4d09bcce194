/* Self time by stack of the spans that nest on a thread.
 *
 * A span that is incomplete or not selected adds no time, but is still a frame of the stacks within
 * it. The root of a stack is the name that its thread has when the innermost span ends.
 *
 * The engine knows the state of an interval only when the interval ends. For on-CPU and off-CPU
 * time, self time is therefore pending until then, and is then either added or discarded. */
#ifndef CTK_ANALYSIS_CALL_TREE_H
#define CTK_ANALYSIS_CALL_TREE_H

#include "analysis/engine/engine.h"

#include <ctfkit/flamegraph.h>

/* One for each distinct stack. */
struct ctk_call_node {
    struct ctk_call_key {
        struct ctk_call_node *parent;     /* null for the root of the tree */
        const struct ctk_span_type *type; /* null for that root, and for a thread name */
    } key;
    const char *name;
    size_t index;   /* in `nodes` */
    uint32_t depth; /* 0 for the root of the tree, and 1 for a thread name */
    uint64_t self_duration;
    uint64_t total_duration; /* with its descendants; set by ctk_finish_call_tree */
};

/* The nodes are in the engine's arena. */
struct ctk_call_tree {
    struct ctk_observer observer;
    ctk_flame_time time;
    bool has_spans; /* whether or not they add time */
    struct ctk_call_node root;
    CTK_VECTOR(struct ctk_call_node *) nodes; /* each after its parent, so `root` is the first */
    struct ctk_map nodes_by_key, nodes_by_thread_name;
};

/* `tree` must be zeroed. */
void ctk_start_call_tree(struct ctk_call_tree *tree, struct ctk_engine *engine,
                         ctk_flame_time time);
void ctk_finish_call_tree(struct ctk_call_tree *tree);
/* Call it before the engine is destroyed. `tree` may be zeroed. */
void ctk_free_call_tree(struct ctk_call_tree *tree);

/* Returns the sum, or UINT64_MAX if it overflows. */
static inline uint64_t ctk_add_saturating(uint64_t a, uint64_t b)
{
    return a + CTK_MIN(b, UINT64_MAX - a);
}

#endif
