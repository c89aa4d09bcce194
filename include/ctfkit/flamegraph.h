/* Self time by call stack, as folded stacks or a flame graph. See docs/flame-graphs.md. */
#ifndef CTFKIT_FLAMEGRAPH_H
#define CTFKIT_FLAMEGRAPH_H

#include <ctfkit/analysis.h>

/* The part of a span's self time that is counted. */
typedef enum ctk_flame_time {
    CTK_FLAME_WALL_CLOCK,
    CTK_FLAME_ON_CPU,  /* while its thread was running */
    CTK_FLAME_OFF_CPU, /* while its thread was runnable or blocked */
} ctk_flame_time;

/* Zero is the default of every option. */
typedef struct ctk_flame_options {
    size_t size; /* sizeof this struct, as the caller compiled it */
    ctk_flame_time time;
    const ctk_model_options *model; /* may be null */
} ctk_flame_options;

/* Both read all events of `reader`, and write to `descriptor` the self time of the complete spans
 * that nest on a thread and whose begin events are selected. `options` and `listener` may be null.
 * They fail with CTK_ERR_ARGUMENT for an invalid option, rule or profile; with CTK_ERR_UNSUPPORTED,
 * in a message that names the events to enable, if the trace has no such spans, or lacks the
 * context switches that `time` needs; and otherwise as reading and writing do. */

/* Writes sorted lines of the form `thread;frame;frame NANOSECONDS`. */
CTK_API ctk_status ctk_write_folded(ctk_reader *reader, int descriptor,
                                    const ctk_flame_options *options, const ctk_listener *listener,
                                    ctk_error *error);
/* Writes a self-contained, interactive SVG document. */
CTK_API ctk_status ctk_write_flamegraph(ctk_reader *reader, int descriptor,
                                        const ctk_flame_options *options,
                                        const ctk_listener *listener, ctk_error *error);

#endif
