#include "schema/uuid.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static bool has_dash_before(size_t index)
{
    return index == 4 || index == 6 || index == 8 || index == 10;
}

void ctk_format_uuid(char text[CTK_UUID_TEXT_SIZE], const uint8_t uuid[CTK_UUID_SIZE])
{
    for (size_t i = 0; i < CTK_UUID_SIZE; i++)
        text += sprintf(text, has_dash_before(i) ? "-%02x" : "%02x", uuid[i]);
}

bool ctk_parse_uuid(const char *text, uint8_t uuid[CTK_UUID_SIZE])
{
    for (size_t i = 0; i < CTK_UUID_SIZE; i++, text += 2) {
        if (has_dash_before(i) && *text++ != '-')
            return false;
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        uuid[i] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, nullptr, 16);
    }
    return !*text;
}
