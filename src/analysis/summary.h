/* The aggregations of `stats` and of the HTML report, computed in one pass over a reader's events.
 */
#ifndef CTK_ANALYSIS_SUMMARY_H
#define CTK_ANALYSIS_SUMMARY_H

#include "analysis/cpu_usage.h"
#include "analysis/group_by.h"
#include "read/reader.h"

/* The values of ctk_notice_kind below this one report a loss of data. */
constexpr size_t CTK_LOSS_KIND_COUNT = CTK_NOTICE_WARNING;

/* Counts the events of a stream, of all classes with one name, or of the entire input. Events
 * accumulate in an open bin, which is added to a histogram when an event falls outside it. */
struct ctk_event_counter {
    uint64_t event_count, bit_count;
    int64_t bin_begin, bin_end;         /* the inclusive bounds of the open bin */
    int64_t bin_min_time, bin_max_time; /* of its events; the latter is CTK_NO_TIME without any */
    uint64_t last_packet_key, packet_count; /* not for classes */
    int64_t first_time, last_time;          /* over closed bins; CTK_NO_TIME without any */
    uint64_t event_count_before_bin;
    const char *name;
    struct ctk_time_series series;
};

typedef CTK_VECTOR(struct ctk_event_counter *) ctk_event_counters;

/* Counts the events with one segment index, in all streams. */
struct ctk_segment_counter {
    uint64_t event_count, bit_count;
    int64_t first_time, last_time; /* the minimum and maximum; CTK_NO_TIME without timestamps */
};

/* Counts the diagnostics of one loss kind. */
struct ctk_loss_counter {
    uint64_t occurrence_count;
    uint64_t lost_count; /* bytes, events or packets, depending on the kind */
    struct ctk_time_series series;
};

/* Set the first two members and zero the rest. */
struct ctk_summary {
    /* Also compute the CPU usage, and the histograms of streams and classes. */
    bool has_timeline;
    struct ctk_group_by *group_by; /* receives every batch; may be null */

    const struct ctk_trace_set *trace_set;
    struct ctk_arena arena;
    bool has_clock; /* if false, each event's number replaces its time */
    bool has_dates; /* some clock's origin is the Unix epoch */
    struct ctk_event_counter total;
    ctk_event_counters streams;          /* the selected ones */
    ctk_event_counters streams_by_index; /* null for a stream that is not selected */
    ctk_event_counters classes; /* those with events; once finished, by descending event count */
    struct ctk_map classes_by_name;
    CTK_VECTOR(struct ctk_summary_class) classes_by_index;
    CTK_VECTOR(const struct ctk_trace *) traces;     /* one for each path, even if metadata grew */
    CTK_VECTOR(struct ctk_segment_counter) segments; /* by index; some may have no events */
    /* These are for a timeline. The engine needs the events in their exact order. */
    struct ctk_engine *engine;
    struct ctk_cpu_usage cpu_usage;
    size_t searched_class_count; /* for a context switch */
    bool has_switches;
    struct ctk_loss_counter losses[CTK_LOSS_KIND_COUNT];
    CTK_VECTOR(ctk_notice) first_losses;
    struct ctk_time_histogram total_histogram, stream_histogram, class_histogram, loss_histogram;
};

/* Reads the remaining events of `reader`, and passes diagnostics and progress to `listener`, which
 * may be null. Fails as ctk_reader_next does, or with CTK_ERR_MEMORY. Call ctk_summary_free
 * afterwards, even on failure. */
ctk_status ctk_compute_summary(struct ctk_summary *summary, ctk_reader *reader,
                               const ctk_listener *listener, ctk_error *error);
void ctk_summary_free(struct ctk_summary *summary);

/* Returns the nanoseconds from the first event to the last, or 0 without a clock. */
uint64_t ctk_summary_get_duration(const struct ctk_summary *summary);
/* Returns events per second over the entire duration, which must not be 0. */
double ctk_summary_get_rate(const struct ctk_summary *summary, uint64_t event_count);

#endif
