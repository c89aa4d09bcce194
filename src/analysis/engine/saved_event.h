/* A copy of an event that outlives its batch. It has the event's contexts and payload, but not its
 * packet's fields. */
#ifndef CTK_ANALYSIS_ENGINE_SAVED_EVENT_H
#define CTK_ANALYSIS_ENGINE_SAVED_EVENT_H

#include "decode/value.h"

/* A zeroed one is empty. Its buffer is reused by the next copy. */
struct ctk_saved_event {
    const ctk_event_class *event_class; /* null if it is empty */
    uint32_t first_byte;                /* of the event, in the data that its slots count from */
    uint32_t slot_count;
    size_t size; /* of the slots and the bytes that follow them in `buffer` */
    size_t capacity;
    uint32_t *buffer;
};

/* Whether some events of the class have array elements with slot tables of their own. */
bool ctk_has_element_tables(const ctk_event_class *event_class);

/* Both return false if memory runs out. `has_element_tables` is that of the event's class. */
[[nodiscard]] bool ctk_save_event(struct ctk_saved_event *saved, const ctk_event *event,
                                  bool has_element_tables);
[[nodiscard]] bool ctk_copy_saved_event(struct ctk_saved_event *copy,
                                        const struct ctk_saved_event *original);

void ctk_free_saved_event(struct ctk_saved_event *saved);

/* Returns an event that points into `saved`, which must not be empty, and to `packet`, which it
 * fills in. The event has no time. */
ctk_event ctk_restore_event(const struct ctk_saved_event *saved, struct ctk_packet *packet);

#endif
