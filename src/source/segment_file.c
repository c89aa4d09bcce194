#include "source/segment_file.h"

#include <stdlib.h>

uint32_t ctk_parse_segment_file_name(const char *name, size_t *base_length)
{
    constexpr size_t infix_length = sizeof CTK_SEGMENT_FILE_INFIX - 1;
    const char *infix = strrchr(name, '.');
    *base_length = strlen(name);
    if (!infix || infix == name || strncmp(infix, CTK_SEGMENT_FILE_INFIX, infix_length) != 0)
        return 0;
    char *end;
    unsigned long segment = strtoul(infix + infix_length, &end, 10);
    if (*end || !segment || segment > CTK_MAX_FILE_SEGMENT)
        return 0;
    *base_length = (size_t)(infix - name);
    return (uint32_t)segment;
}

void ctk_detect_segment_file(struct ctk_file *file, ctk_packet_ranges *ranges)
{
    uint32_t segment = ctk_parse_segment_file_name(file->name, &(size_t){});
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].stream_id >> CTK_SEGMENT_ID_SHIFT != segment)
            return;
    file->first_segment = segment;
    for (size_t i = 0; i < ranges->count; i++)
        ranges->items[i].stream_id &= ctk_make_mask(CTK_SEGMENT_ID_SHIFT);
}
