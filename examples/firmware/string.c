/* The only C library functions that a tracer needs. Omit this file if your firmware links a
 * libc. */
#include <string.h>

void *memcpy(void *restrict destination, const void *restrict source, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)destination)[i] = ((const char *)source)[i];
    return destination;
}

void *memset(void *destination, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)destination)[i] = (char)byte;
    return destination;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}
