/* Turns events into Trace Event records. The type and the track of a record depend on earlier
 * events, so the builder runs on one thread, in order. It leaves a binary record list in each job,
 * which any thread can then format. */
#ifndef CTK_OUTPUT_TIMELINE_RECORD_BUILDER_H
#define CTK_OUTPUT_TIMELINE_RECORD_BUILDER_H

#include "analysis/engine/engine.h"
#include "output/pipeline.h"
#include "output/timeline/tracks.h"

/* What is resolved once for each event class. */
struct ctk_record_class {
    /* The JSON that starts a record, from the preceding comma to the end of the name. The second is
     * for a begin or an end, and lacks the name if that depends on `label`. */
    struct ctk_literal instant_prefix, span_prefix;
    const ctk_field *label;         /* the field that names its slices; or null */
    const char *const *label_names; /* by the value of that field; each may be null */
    size_t label_name_count;
    bool is_address; /* its slices are function calls */
};

/* Each record of a kind up to CTK_RECORD_SKIPPED corresponds to the next event of the job. */
enum ctk_record_kind {
    CTK_RECORD_INSTANT,
    CTK_RECORD_BEGIN,
    CTK_RECORD_END,
    CTK_RECORD_SKIPPED,     /* the event is not selected */
    CTK_RECORD_BARE_END,    /* ends a span whose end event is not selected */
    CTK_RECORD_UNFINISHED,  /* ends a span that is incomplete */
    CTK_RECORD_SCHED_SLICE, /* followed by a struct ctk_sched_slice */
    CTK_RECORD_LOSS,        /* followed by an int64_t: the end time of the loss, or CTK_NO_TIME */
    CTK_RECORD_TERMINATOR,  /* ends the list */
};

struct ctk_record {
    enum ctk_record_kind kind;
    uint32_t pid, tid;
    int64_t time; /* in nanoseconds from the builder's origin */
    union {
        const struct ctk_record_class *record_class; /* for an event */
        const ctk_notice *loss;
    };
};

struct ctk_sched_slice {
    int64_t duration;
    uint64_t thread_id;
    struct ctk_thread_name thread_name;
};

/* The `user_data` of a CPU. */
struct ctk_cpu_slices {
    struct ctk_track *track; /* null until it has a slice */
    bool is_selected;        /* the switch that began its current slice is */
};

struct ctk_record_builder {
    struct ctk_observer observer;
    struct ctk_engine *engine;
    const ctk_event *event; /* the current one */
    bool has_event_record;  /* for that event */
    bool has_too_many_threads;
    int64_t first_time;             /* of the first selected event, or CTK_NO_TIME */
    int64_t origin;                 /* from which the times of the current segment count */
    int64_t current_time, max_time; /* relative to `origin` */
    uint64_t segment_change_count;  /* of the engine, when `origin` was set */
    uint64_t unfinished_count;      /* user spans without an end */
    struct ctk_tracks tracks;
    CTK_VECTOR(struct ctk_track *) stream_tracks;        /* by stream; null until it has an event */
    CTK_VECTOR(const struct ctk_record_class *) classes; /* by index; null until the first event */
    struct ctk_sink prefix_sink;
    struct ctk_buffer *record_list;
    char *out; /* the end of `record_list` */
};

/* The rules of `options` must outlive the builder, which must not be moved. Fails as
 * ctk_create_engine does. Call ctk_record_builder_free afterwards, even on failure. */
ctk_status ctk_record_builder_init(struct ctk_record_builder *builder, ctk_reader *reader,
                                   const ctk_model_options *options, const ctk_listener *listener,
                                   ctk_error *error);
void ctk_record_builder_free(struct ctk_record_builder *builder);

/* Adds the reader's new event classes and streams. Fails as ctk_update_engine does. */
ctk_status ctk_update_record_builder(struct ctk_record_builder *builder, ctk_error *error);

/* These two store a record list in `job->scratch_buffer`, and return false if memory runs out. */

/* The records for the job's events and for the losses of `store`, their batch. */
[[nodiscard]] bool ctk_build_job_records(struct ctk_record_builder *builder,
                                         struct ctk_format_job *job,
                                         const struct ctk_batch_store *store);
/* The records that end the scheduling slices and spans that are open after the last event. */
[[nodiscard]] bool ctk_build_final_records(struct ctk_record_builder *builder,
                                           struct ctk_format_job *job);

#endif
