/* Timestamp anomalies. One cause tends to produce many of them, so each kind is counted and then
 * reported once, with the position and the values of its first occurrence. */
#ifndef CTK_STREAM_ANOMALY_H
#define CTK_STREAM_ANOMALY_H

#include "base/error.h"
#include "stream/unwrap.h"

enum ctk_anomaly_kind {
    /* Kinds that start a segment. */
    CTK_ANOMALY_CLOCK_STEP,       /* time steps back, and continues from there */
    CTK_ANOMALY_GUESSED_RESTART,  /* the same, where a wrap is possible too */
    CTK_ANOMALY_SEQUENCE_RESTART, /* packet sequence numbers restart, but time continues */
    CTK_ANOMALY_SEGMENT_FILE,     /* the stream continues in the file of a later segment */

    CTK_ANOMALY_OUT_OF_ORDER,
    CTK_ANOMALY_GUESSED_STEP_BACK,
    CTK_ANOMALY_GUESSED_WRAP,
    CTK_ANOMALY_ASSUMED_COUNTER, /* a 64-bit timestamp is read as a 32-bit counter */
    CTK_ANOMALY_VALUE_TOO_LARGE, /* for the caller's `clock_bits` or `clock_period` */
    CTK_ANOMALY_OUTSIDE_PACKET,
    CTK_ANOMALY_BACKWARD_PACKET,
    CTK_ANOMALY_TIME_OVERFLOW,
    CTK_ANOMALY_LATE_EVENT,
    CTK_ANOMALY_KIND_COUNT,
};

#define CTK_SEGMENT_ANOMALY_KIND_COUNT CTK_ANOMALY_OUT_OF_ORDER

/* All members but `count` describe the first occurrence. */
struct ctk_anomaly_counter {
    uint64_t count;
    const char *path;
    uint64_t offset;
    uint64_t backward_ns, forward_ns; /* the size of a step, in each of its two readings */
    struct ctk_wrap_counter
        wrap_counter; /* whose wrap would explain the step; zeroed if none does */
};

struct ctk_anomalies {
    struct ctk_anomaly_counter counters[CTK_ANOMALY_KIND_COUNT];
};

/* Adds `occurrences`, which must be later than those that `anomalies` has. */
void ctk_count_anomaly(struct ctk_anomalies *anomalies, enum ctk_anomaly_kind kind,
                       const struct ctk_anomaly_counter *occurrences);

/* Adds one diagnostic for `occurrences`, unless their count is 0. */
void ctk_report_anomaly(enum ctk_anomaly_kind kind, const struct ctk_anomaly_counter *occurrences,
                        struct ctk_diagnostics *diagnostics);
void ctk_report_anomalies(const struct ctk_anomalies *anomalies,
                          struct ctk_diagnostics *diagnostics);

#endif
