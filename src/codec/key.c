/* Reads a key file, which has either 32 raw bytes or 64 hexadecimal digits. */
#include "base/error.h"

#include <ctfkit/coding.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_ascii_text(char character)
{
    return (character >= ' ' && character <= '~') || character == '\n';
}

static bool parse_hex_key(const char *text, ctk_key *key)
{
    const char *whitespace = " \t\r\n";
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (size_t i = 0; i < sizeof key->bytes; i++, text += 2) {
        text += strspn(text, whitespace);
        if (!isxdigit((uint8_t)text[0]) || !isxdigit((uint8_t)text[1]))
            return false;
        key->bytes[i] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, nullptr, 16);
    }
    return !text[strspn(text, whitespace)];
}

ctk_status ctk_read_key(const char *path, ctk_key *key, ctk_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return ctk_fail_system(error, path);
    /* A stdio buffer would keep a copy of the key. */
    setvbuf(file, nullptr, _IONBF, 0);
    char text[256] = "";
    size_t size = fread(text, 1, sizeof text - 1, file), printable_count = 0;
    while (printable_count < size && is_ascii_text(text[printable_count]))
        printable_count++;
    /* 32 printable characters are a password or half of a hexadecimal key. Both are weak. */
    bool is_raw = size == sizeof key->bytes && printable_count < size;
    if (is_raw)
        memcpy(key->bytes, text, size);
    error->status = ferror(file) ? ctk_fail_system(error, path)
                    : is_raw || parse_hex_key(text, key)
                        ? CTK_OK
                        : ctk_fail(error, CTK_ERR_ARGUMENT,
                                   "%s: a key is 32 random bytes or 64 hexadecimal digits; `head "
                                   "-c 32 /dev/urandom` makes one",
                                   path);
    explicit_bzero(text, sizeof text);
    fclose(file);
    return error->status;
}
