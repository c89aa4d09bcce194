/* Accessors for what the reader, rather than the decoder, knows about an event. */
#include "decode/value.h"

uint32_t ctk_event_segment(const ctk_event *event)
{
    return event->packet->segment;
}
