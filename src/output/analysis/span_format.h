/* The fields of spans as JSON: those of their events, and those by which `--by` groups them. */
#ifndef CTK_OUTPUT_ANALYSIS_SPAN_FORMAT_H
#define CTK_OUTPUT_ANALYSIS_SPAN_FORMAT_H

#include "analysis/engine/engine.h"

struct ctk_span_formatter;

/* `by` is null, or a null-terminated list of field paths and derived fields. Returns null on
 * failure, which is CTK_ERR_ARGUMENT if no event has one of those fields. */
struct ctk_span_formatter *ctk_create_span_formatter(ctk_reader *reader, const char *const *by,
                                                     ctk_error *error);
/* `formatter` may be null. */
void ctk_destroy_span_formatter(struct ctk_span_formatter *formatter);

/* The result of each of these is valid until the next call, and has a null `data` if memory ran
 * out.
 */

/* Returns the payload of an event as a null-terminated JSON object. */
ctk_bytes ctk_format_payload(struct ctk_span_formatter *formatter, const ctk_event *event);
ctk_bytes ctk_format_saved_payload(struct ctk_span_formatter *formatter,
                                   const struct ctk_saved_event *saved);

/* Returns the values of the `by` fields in two null-terminated forms: a list for text, and then a
 * JSON object. A field is read from the begin event, or else from the end. `context` is the
 * formatter. */
ctk_bytes ctk_format_subgroup(void *context, const struct ctk_span_end *end);

#endif
