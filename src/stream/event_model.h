/* A statistical model of a stream's events, for streams without timestamps.
 *
 * Without times, bytes that are framed from a wrong offset often decode as well as the right ones.
 * They differ in their values: most bytes of an event take few values for a given class and
 * position, and a class follows few others. The model records which values it has seen, and scores
 * an event by the log-likelihood ratio, in bits, of that distribution (Witten-Bell smoothed) to the
 * distribution of the stream's bytes at any position. */
#ifndef CTK_STREAM_EVENT_MODEL_H
#define CTK_STREAM_EVENT_MODEL_H

#include "decode/framer.h"

struct ctk_event_model;

/* One event as the model sees it. */
struct ctk_event_sample {
    const struct ctk_event_class *event_class;
    const struct ctk_event_class *previous_class; /* null if unknown */
    const uint8_t *bytes;
    size_t size;
};

struct ctk_event_score {
    float total;   /* positive if the event is like the known ones */
    float penalty; /* what its values that are new have subtracted */
};

/* Returns null if memory ran out. */
struct ctk_event_model *ctk_create_event_model(void);
void ctk_destroy_event_model(struct ctk_event_model *model);

/* Returns false if memory ran out. */
[[nodiscard]] bool ctk_learn_event(struct ctk_event_model *model, struct ctk_event_sample sample);
uint64_t ctk_count_learned_events(const struct ctk_event_model *model);

/* A quick test: whether the model has seen each value of the sample at its position. */
bool ctk_is_event_familiar(const struct ctk_event_model *model, struct ctk_event_sample sample);
struct ctk_event_score ctk_score_event(const struct ctk_event_model *model,
                                       struct ctk_event_sample sample);

#endif
