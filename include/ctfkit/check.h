/* Validation of traces. */
#ifndef CTFKIT_CHECK_H
#define CTFKIT_CHECK_H

#include <ctfkit/reader.h>
#include <stdio.h>

typedef struct ctk_totals {
    uint64_t traces, streams, packets, events;
    uint64_t skipped_bytes, discarded_events, lost_packets;
    uint64_t violations; /* notices with `violation` set, which include all damage */
} ctk_totals;

/* Decodes every packet and event of `reader`, passes each notice to `listener`, stream by stream,
 * and stores the counts in `totals`. `listener` may be null. The streams are not merged, so the
 * speed scales with the reader's jobs, and the clocks need not be correlated.
 *
 * Returns CTK_OK even if the trace has violations. Fails with CTK_ERR_ARGUMENT if the input is
 * live, CTK_ERR_MEMORY, or CTK_ERR_SYSTEM if file descriptors run out. */
CTK_API ctk_status ctk_check(ctk_reader *reader, const ctk_listener *listener, ctk_totals *totals,
                             ctk_error *error);

/* Opens `inputs` with `options` as ctk_reader_open_all does, validates them as ctk_check does, and
 * writes the JSON object of `ctfkit check --json` to `out`. `listener` may be null. It receives
 * each notice before that is written, and a final progress report, with `bytes_done` equal to
 * `bytes_total`, before the end of the object is written.
 *
 * Fails as those two functions do; the object then has the member "error" instead of "summary".
 * `totals` is valid only on success. The caller flushes `out` and checks it for write errors. */
CTK_API ctk_status ctk_write_check_json(const char *const *inputs, size_t input_count,
                                        const ctk_reader_options *options, FILE *out,
                                        const ctk_listener *listener, ctk_totals *totals,
                                        ctk_error *error);

/* Returns the severity that `ctfkit check` gives `notice`, as a static string: "damage",
 * "violation" or "note". */
CTK_API const char *ctk_notice_get_severity(const ctk_notice *notice);

#endif
