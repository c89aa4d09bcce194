#include "analysis/engine/saved_event.h"

#include "decode/framer.h"
#include "layout/layout.h"

#include <stdlib.h>

static bool is_table_array(const ctk_field *field)
{
    return field->kind == CTK_ARRAY && field->children->table_depth != field->table_depth;
}

static bool has_table_array(const ctk_field *field)
{
    bool is_found = is_table_array(field);
    for (size_t i = 0; !is_found && i < ctk_get_child_count(field); i++)
        is_found = has_table_array(&field->children[i]);
    return is_found;
}

bool ctk_has_element_tables(const ctk_event_class *event_class)
{
    for (ctk_scope scope = CTK_COMMON_CONTEXT; scope <= CTK_PAYLOAD; scope++) {
        const ctk_field *root = ctk_event_class_scope(event_class, scope);
        if (root && has_table_array(root))
            return true;
    }
    return false;
}

/* Returns the greater of `end` and the end of the last element table within `value`. */
static const uint32_t *find_slot_end(const ctk_value *value, const uint32_t *end)
{
    if (!value->field || !has_table_array(value->field))
        return end;
    for (size_t i = 0, count = ctk_value_count(value); i < count; i++) {
        ctk_value child = ctk_value_child(value, i);
        if (is_table_array(value->field))
            end = CTK_MAX(end, child.private_frame + value->field->stride);
        end = find_slot_end(&child, end);
    }
    return end;
}

static bool resize_buffer(struct ctk_saved_event *saved, size_t size)
{
    saved->event_class = nullptr;
    saved->size = size;
    if (CTK_LIKELY(size + CTK_BUFFER_PADDING <= saved->capacity))
        return true;
    free(saved->buffer);
    saved->buffer = calloc(2 * size + CTK_BUFFER_PADDING, 1);
    saved->capacity = saved->buffer ? 2 * size + CTK_BUFFER_PADDING : 0;
    return saved->buffer != nullptr;
}

bool ctk_save_event(struct ctk_saved_event *saved, const ctk_event *event, bool has_element_tables)
{
    const uint32_t *slots = event->packet->slots + event->private_frame;
    const uint32_t *slot_end = slots + event->event_class->program->slot_count;
    for (ctk_scope scope = CTK_COMMON_CONTEXT; has_element_tables && scope <= CTK_PAYLOAD;
         scope++) {
        ctk_value root =
            ctk_read_event_field(event, ctk_event_class_scope(event->event_class, scope));
        slot_end = find_slot_end(&root, slot_end);
    }
    saved->slot_count = (uint32_t)(slot_end - slots);
    saved->first_byte = event->private_start / 8;
    size_t slots_size = saved->slot_count * sizeof *slots;
    size_t data_size = (ctk_get_event_end(event) + 7) / 8 - saved->first_byte;
    if (!resize_buffer(saved, slots_size + data_size))
        return false;
    memcpy(saved->buffer, slots, slots_size);
    memcpy(saved->buffer + saved->slot_count, event->packet->data + saved->first_byte, data_size);
    saved->event_class = event->event_class;
    return true;
}

bool ctk_copy_saved_event(struct ctk_saved_event *copy, const struct ctk_saved_event *original)
{
    copy->event_class = nullptr;
    if (!original->event_class)
        return true;
    if (!resize_buffer(copy, original->size))
        return false;
    memcpy(copy->buffer, original->buffer, original->size);
    copy->first_byte = original->first_byte;
    copy->slot_count = original->slot_count;
    copy->event_class = original->event_class;
    return true;
}

void ctk_free_saved_event(struct ctk_saved_event *saved)
{
    free(saved->buffer);
    *saved = (struct ctk_saved_event){};
}

ctk_event ctk_restore_event(const struct ctk_saved_event *saved, struct ctk_packet *packet)
{
    /* The slots still count from the start of the original window, so `data` is biased by the
     * event's offset there. Only addresses within the copy are ever read. */
    uintptr_t data = (uintptr_t)(saved->buffer + saved->slot_count) - saved->first_byte;
    *packet =
        (struct ctk_packet){.data = (const uint8_t *)data, // NOLINT(performance-no-int-to-ptr)
                            .slots = saved->buffer};
    return (ctk_event){.timestamp = CTK_NO_TIME,
                       .event_class = saved->event_class,
                       .packet = packet,
                       .private_start = 8 * saved->first_byte};
}
