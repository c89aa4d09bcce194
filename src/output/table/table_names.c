#include "output/table/table_names.h"

#include "output/program.h"
#include "text/digits.h"
#include "text/unicode.h"

/* Short enough to stay within NAME_MAX with a suffix and an extension. */
constexpr ptrdiff_t MAX_STEM_SIZE = 220;

/* Adds `name` and returns null. If the set already has it, returns its suffix counter. */
static size_t *insert_name(struct ctk_name_set *names, const char *name)
{
    char *lowercase = ctk_must_copy_string(names->allocator, name);
    for (char *next = lowercase; *next; next++)
        if (*next >= 'A' && *next <= 'Z')
            *next += 'a' - 'A';
    size_t *suffix = ctk_must_copy(names->allocator, &(size_t){1}, sizeof *suffix);
    return ctk_map_must_insert_string(&names->suffixes, names->allocator, lowercase, suffix);
}

bool ctk_claim_name(struct ctk_name_set *names, const char *name)
{
    return !insert_name(names, name);
}

const char *ctk_claim_unique_name(struct ctk_name_set *names, const char *name)
{
    size_t *suffix = insert_name(names, name);
    while (suffix) {
        const char *candidate = ctk_must_format(names->allocator, "%s_%zu", name, ++*suffix);
        if (ctk_claim_name(names, candidate))
            return candidate;
    }
    return name;
}

const char *ctk_make_utf8_name(const struct ctk_jump_allocator *allocator, const char *name)
{
    bool is_valid = ctk_is_valid_text((ctk_bytes){name, strlen(name)}, CTK_UTF8);
    const char *utf8_name = is_valid ? name : ctk_arena_copy_printable(allocator->arena, name);
    if (!utf8_name)
        ctk_jump_out_of_memory(allocator);
    return utf8_name;
}

const char *ctk_make_file_stem(const struct ctk_jump_allocator *allocator, const char *name)
{
    char *stem = CTK_MUST_NEW(allocator, char, MAX_STEM_SIZE + sizeof "%xx" + 1), *out = stem;
    for (const char *next = name, *end = next + strlen(next);
         next < end && out - stem < MAX_STEM_SIZE;) {
        size_t size = ctk_get_printable_size(next, (size_t)(end - next));
        bool is_safe = size && !strchr(next == name ? "/\\%.-" : "/\\%", *next);
        out = is_safe ? mempcpy(out, next, size)
                      : ctk_put_hex_bytes(CTK_PUT(out, "%"), (ctk_bytes){next, 1});
        next += is_safe ? size : 1;
    }
    return *stem ? stem : "_";
}
