/* Conversion of UUIDs to and from their canonical text form. */
#ifndef CTK_SCHEMA_UUID_H
#define CTK_SCHEMA_UUID_H

#include <stdint.h>

#define CTK_UUID_SIZE 16
#define CTK_UUID_TEXT_SIZE 37

void ctk_format_uuid(char text[CTK_UUID_TEXT_SIZE], const uint8_t uuid[CTK_UUID_SIZE]);
/* Returns false if `text` is malformed, in which case `uuid` may be partly written. */
bool ctk_parse_uuid(const char *text, uint8_t uuid[CTK_UUID_SIZE]);

#endif
