/* The search order is GDB's: the binary itself, then the debug file with its build id, then the
 * file that its debug link names. Each `try_` function returns whether it opened a matching file
 * that has DWARF. */
#include "symbols/debug_files.h"

#include <stdio.h>
#include <string.h>

constexpr size_t MAX_BUILD_ID_SIZE = 64;

struct search {
    struct ctk_arena *arena;
    const ctk_symbol_options *options;
    bool out_of_memory;
};

/* If memory runs out, sets `out_of_memory` and returns "", which names no file. */
static CTK_PRINTF(2) const char *format_path(struct search *search, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *path = ctk_arena_vformat(search->arena, format, arguments);
    va_end(arguments);
    search->out_of_memory |= !path;
    return path ? path : "";
}

static const char *get_directory(struct search *search, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? format_path(search, "%.*s", (int)(slash - path), path) : ".";
}

/* Closes `file` unless it matches and has DWARF. */
static bool try_read_dwarf(struct ctk_elf_file *file, bool is_match)
{
    if (is_match && ctk_elf_read_dwarf(file))
        return true;
    ctk_elf_close(file);
    return false;
}

static bool try_path(struct ctk_elf_file *file, const char *path, ctk_bytes build_id)
{
    return !ctk_elf_open(file, path) && try_read_dwarf(file, ctk_elf_has_build_id(file, build_id));
}

static bool try_build_id(struct search *search, struct ctk_elf_file *file, ctk_bytes build_id)
{
    char digits[2 * MAX_BUILD_ID_SIZE + 1];
    if (!build_id.size || build_id.size > MAX_BUILD_ID_SIZE)
        return false;
    for (size_t i = 0; i < build_id.size; i++)
        snprintf(digits + 2 * i, 3, "%02x", (uint8_t)build_id.data[i]);
    const char *path = format_path(search, "%s/.build-id/%.2s/%s.debug",
                                   search->options->debug_directory, digits, digits + 2);
    return try_path(file, path, build_id);
}

/* The trace's debug link takes precedence over the one in the binary. */
static bool try_debug_link(struct search *search, struct ctk_binary *binary)
{
    const struct ctk_binary_identity *identity = &binary->identity;
    GElf_Word checksum = (GElf_Word)identity->debug_link_checksum;
    const char *name = identity->debug_link ? identity->debug_link->data : nullptr;
    if (!name && binary->file.elf)
        name = ctk_elfutils.dwelf_elf_gnu_debuglink(binary->file.elf, &checksum);
    if (!name)
        return false;
    const char *host_directory = get_directory(search, binary->path);
    const char *target_directory = get_directory(search, identity->path->data);
    const char *debug_directory = search->options->debug_directory;
    const char *const paths[] = {
        format_path(search, "%s/%s", host_directory, name),
        format_path(search, "%s/.debug/%s", host_directory, name),
        format_path(search, "%s/%s/%s", debug_directory, host_directory, name),
        format_path(search, "%s/%s/%s", debug_directory, target_directory, name),
    };
    struct ctk_elf_file *file = &binary->debug_file;
    for (size_t i = 0; i < CTK_COUNT(paths) && !search->out_of_memory; i++)
        if (!ctk_elf_open(file, paths[i]) &&
            try_read_dwarf(file, ctk_elf_has_checksum(file, checksum)))
            return true;
    return false;
}

/* dwz moves the DWARF that several files share into a supplementary file. Unless one is attached,
 * libdw opens that path itself, whatever type of file it is. So this returns false, and the DWARF
 * is not used, if the supplementary file is missing or refers to a further one. */
static bool attach_supplementary_file(struct search *search, const struct ctk_elf_file *file,
                                      struct ctk_elf_file *supplementary_file)
{
    const char *path;
    const void *id_data;
    ssize_t id_size = ctk_elfutils.dwelf_dwarf_gnu_debugaltlink(file->dwarf, &path, &id_data);
    if (id_size <= 0)
        return id_size == 0;
    ctk_bytes build_id = {id_data, (size_t)id_size};
    const char *prefix =
        *path == '/' ? search->options->target_prefix : get_directory(search, file->path);
    if (!try_build_id(search, supplementary_file, build_id) &&
        !try_path(supplementary_file, format_path(search, "%s/%s", prefix, path), build_id))
        return false;
    ctk_elfutils.dwarf_setalt(file->dwarf, supplementary_file->dwarf);
    return ctk_elfutils.dwelf_dwarf_gnu_debugaltlink(supplementary_file->dwarf, &path, &id_data) ==
           0;
}

bool ctk_open_dwarf(struct ctk_binary_cache *cache, struct ctk_binary *binary, Dwarf **dwarf)
{
    struct search search = {.arena = &cache->arena, .options = &cache->options};
    const ctk_bytes *traced_id = binary->identity.build_id;
    ctk_bytes build_id = traced_id ? *traced_id : ctk_elf_get_build_id(&binary->file);
    struct ctk_elf_file *file =
        ctk_elf_read_dwarf(&binary->file) ? &binary->file : &binary->debug_file;
    bool is_found =
        file->dwarf || try_build_id(&search, file, build_id) || try_debug_link(&search, binary);
    *dwarf = is_found && attach_supplementary_file(&search, file, &binary->supplementary_file)
                 ? file->dwarf
                 : nullptr;
    return !search.out_of_memory;
}
