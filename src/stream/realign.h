/* Finding the events again in a stream with neither packet sizes nor timestamps.
 *
 * Candidate offsets are tried a window at a time. One is accepted if its events score well under
 * the model of the intact part. If the model is inconclusive, an offset is accepted only where all
 * long trials of the window agree on the event boundaries, or where just one has varying classes: a
 * wrong offset that keeps decoding takes a constant byte for the id. Otherwise nothing is accepted.
 */
#ifndef CTK_STREAM_REALIGN_H
#define CTK_STREAM_REALIGN_H

#include "stream/event_model.h"
#include "stream/trial.h"

/* The number of consecutive events by which an alignment is judged. */
#define CTK_SCORED_EVENT_COUNT 8

/* Returns the first offset from `begin` on, and before `end`, from which events continue; or
 * CTK_NO_OFFSET. With `requires_score`, only the model can accept an offset. */
uint64_t ctk_find_alignment(struct ctk_scanner *scanner, const struct ctk_event_model *model,
                            uint64_t begin, uint64_t end, bool requires_score);

/* Whether the trial has enough changes of class to show that its ids are real. */
bool ctk_has_class_changes(const struct ctk_trial *trial);

/* Whether framing from `offset` fails anywhere before the end of the file's data. */
bool ctk_has_decode_error_ahead(struct ctk_scanner *scanner, uint64_t offset);

#endif
