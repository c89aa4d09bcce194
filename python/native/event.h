/* Event objects, and the iterator that creates them from the batches of a reader. */
#ifndef CTFKIT_EVENT_OBJECT_H
#define CTFKIT_EVENT_OBJECT_H

#include "value_buffer.h"

/* event.c */
extern PyType_Spec event_spec;
/* Returns the tuple that all events of one class share: their name, their trace, and the indices of
 * their members. */
PyObject *create_layout(const ctk_reader *reader, const ctk_event *event,
                        const struct member_list *members);
/* Returns an Event with a copy of `record`, which serialize_event wrote. */
PyObject *create_event(const ctk_event *event, PyObject *layout, PyObject *stream,
                       ctk_bytes record);

/* event_iterator.c */
struct event_iterator;
/* Borrows `reader`. Returns null, without an exception, if an allocation fails. */
struct event_iterator *create_event_iterator(ctk_reader *reader);
void destroy_event_iterator(struct event_iterator *iterator);
/* Returns a list of the next events, which may be empty, or None at the end. */
PyObject *read_event_list(struct event_iterator *iterator, const ctk_listener *listener);
/* Discards a bounded number of batches, reporting their diagnostics. Returns False at the end. */
PyObject *skip_event_batches(struct event_iterator *iterator, const ctk_listener *listener);

#endif
