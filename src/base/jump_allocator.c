#include "base/jump_allocator.h"

#include <ctfkit/common.h>

void ctk_jump_out_of_memory(const struct ctk_jump_allocator *allocator)
{
    longjmp(*allocator->target, CTK_ERR_MEMORY);
}

char *ctk_must_format(const struct ctk_jump_allocator *allocator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = ctk_arena_vformat(allocator->arena, format, arguments);
    va_end(arguments);
    if (!text)
        ctk_jump_out_of_memory(allocator);
    return text;
}
