/* The size of an event, as the aggregations count it. */
#ifndef CTK_ANALYSIS_EVENT_SIZE_H
#define CTK_ANALYSIS_EVENT_SIZE_H

#include "decode/framer.h"

/* Includes the event header. */
CTK_INLINE uint32_t ctk_get_event_bit_count(const ctk_event *event)
{
    return ctk_get_event_end(event) - event->private_start;
}

#endif
