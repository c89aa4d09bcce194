/* The function name of an address comes from DWARF, or else from the ELF symbol table. The source
 * location comes only from DWARF. */
#include "symbols/binary.h"

#include "symbols/debug_files.h"
#include "symbols/demangle.h"
#include "symbols/dwarf.h"
#include "symbols/nm_file.h"

#include <string.h>

static const char empty_text[CTK_BUFFER_PADDING];
const struct ctk_symbol_info ctk_empty_symbol_info = {
    .parts = {{empty_text}, {empty_text}, {empty_text}}};

const ctk_bytes *ctk_intern_bytes(struct ctk_binary_cache *cache, ctk_bytes bytes)
{
    bytes.data = bytes.size ? bytes.data : "";
    ctk_bytes *interned = ctk_map_find(&cache->interned_bytes, bytes.data, bytes.size);
    if (interned)
        return interned;
    struct ctk_arena *arena = &cache->arena;
    interned = CTK_NEW(arena, ctk_bytes, 1);
    const char *copy = ctk_arena_copy(arena, bytes.data, bytes.size);
    if (!interned || !copy)
        return nullptr;
    *interned = (ctk_bytes){copy, bytes.size};
    return ctk_map_insert(&cache->interned_bytes, arena, copy, bytes.size, interned, nullptr)
               ? interned
               : nullptr;
}

/* Returns false if memory runs out. */
static bool open_main_file(struct ctk_binary_cache *cache, struct ctk_binary *binary)
{
    const struct ctk_binary_identity *identity = &binary->identity;
    const char *cause = ctk_elf_open(&binary->file, binary->path);
    if (cause == ctk_not_elf_cause && cache->options.firmware)
        return ctk_load_nm_file(binary, &cache->arena);
    if (!cause && identity->build_id && !ctk_elf_has_build_id(&binary->file, *identity->build_id)) {
        cause = "its build id is not the one that was traced";
        ctk_elf_close(&binary->file);
    }
    /* A mapping such as "[vdso]" has no file, which is not an error. */
    if (!cause || (*identity->path->data == '[' && !cache->options.firmware))
        return true;
    binary->load_error = ctk_arena_copy(&cache->arena, cause, strlen(cause));
    return binary->load_error != nullptr;
}

/* A debug file is sufficient if the binary itself is missing. Returns false if memory runs out. */
static bool index_binary(struct ctk_binary_cache *cache, struct ctk_binary *binary)
{
    if (binary->is_found) /* the output of nm, which is already indexed */
        return true;
    struct ctk_arena *arena = &cache->arena;
    Dwarf *dwarf;
    if (!ctk_open_dwarf(cache, binary, &dwarf) ||
        (dwarf && !ctk_index_compilation_units(dwarf, &binary->compilation_units, arena)))
        return false;
    const struct ctk_elf_file *file = binary->file.elf ? &binary->file : &binary->debug_file;
    binary->is_found = file->elf != nullptr;
    if (!binary->is_found)
        return true;
    binary->load_error = nullptr;
    binary->is_arm = ctk_elf_is_arm(file);
    ctk_region_index *symbols = &binary->symbols;
    if (!ctk_elf_add_sections(file, &binary->sections, arena) ||
        !ctk_elf_add_symbols(file, SHT_SYMTAB, symbols, arena) ||
        (!symbols->count &&
         !ctk_elf_add_symbols(&binary->debug_file, SHT_SYMTAB, symbols, arena)) ||
        (!symbols->count && !ctk_elf_add_symbols(file, SHT_DYNSYM, symbols, arena)))
        return false;
    ctk_sort_regions(&binary->sections);
    ctk_sort_regions(symbols);
    return true;
}

static void visit_files(struct ctk_binary *binary, void (*visit)(struct ctk_elf_file *))
{
    visit(&binary->file);
    visit(&binary->debug_file);
    visit(&binary->supplementary_file);
}

struct ctk_binary *ctk_get_binary(struct ctk_binary_cache *cache,
                                  const struct ctk_binary_identity *identity)
{
    struct ctk_binary *binary =
        ctk_map_find(&cache->binaries_by_identity, identity, sizeof *identity);
    if (binary)
        return binary;
    struct ctk_arena *arena = &cache->arena;
    binary = CTK_NEW(arena, struct ctk_binary, 1);
    if (!binary)
        return nullptr;
    memcpy(&binary->identity, identity, sizeof *identity);
    const char *path = identity->path->data, *prefix = cache->options.target_prefix;
    binary->path =
        ctk_arena_format(arena, "%s%s%s", prefix, *prefix && *path != '/' ? "/" : "", path);
    if (!binary->path || !CTK_TRY_PUSH(arena, cache->binaries, binary))
        return nullptr;
    /* It is inserted last, so that no lookup finds a partly loaded binary. */
    bool is_loaded = open_main_file(cache, binary) && index_binary(cache, binary) &&
                     ctk_map_insert(&cache->binaries_by_identity, arena, &binary->identity,
                                    sizeof *identity, binary, nullptr);
    visit_files(binary, ctk_elf_release_descriptor);
    return is_loaded ? binary : nullptr;
}

static const char *get_display_path(const struct ctk_binary_cache *cache, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && !cache->options.full_paths ? slash + 1 : path;
}

/* Returns false if `text` is null, which is a failed allocation. */
static bool set_part(struct ctk_symbol_info *info, enum ctk_symbol_part part, const char *text,
                     bool is_omitted_by_babeltrace)
{
    if (!text)
        return false;
    info->parts[part] = (ctk_bytes){text, strlen(text)};
    info->is_omitted_by_babeltrace[part] = is_omitted_by_babeltrace;
    return true;
}

/* Returns the qualified name of the function at `location`, or null if memory runs out. `symbol` is
 * the ELF symbol at the function's address, or null. */
static const char *qualify_function_name(struct ctk_arena *arena,
                                         const struct ctk_source_location *location,
                                         const struct ctk_elf_symbol *symbol)
{
    const char *linkage_name = location->linkage_name;
    /* GCC's DWARF has no linkage name for a function with internal linkage. */
    if (!linkage_name && symbol)
        linkage_name = symbol->name;
    if (!ctk_is_mangled(linkage_name))
        return location->function_name;
    /* As in C, the name from DWARF has no clone suffix, such as ".constprop.0". */
    linkage_name = ctk_arena_copy(arena, linkage_name, strcspn(linkage_name, "."));
    return linkage_name ? ctk_demangle_name(arena, linkage_name, location->function_name) : nullptr;
}

/* Sets the parts of `info`, whose `binary` is set. Returns false if memory runs out. */
static bool resolve_address(struct ctk_binary_cache *cache, struct ctk_symbol_info *info,
                            uint64_t address, bool is_return)
{
    struct ctk_arena *arena = &cache->arena;
    const struct ctk_binary *binary = info->binary;
    const struct ctk_region *region = ctk_find_region(&binary->symbols, address);
    bool is_data = region && !((const struct ctk_elf_symbol *)region->item)->is_function;
    if (binary->is_arm && !is_data)
        address &= ~UINT64_C(1); /* the Thumb bit */
    /* A return address may belong to the next line or function, so the call before it is used. */
    uint64_t lookup_address = address - (is_return && address);
    region = ctk_find_region(&binary->symbols, lookup_address);
    const struct ctk_elf_symbol *symbol = region ? region->item : nullptr;
    struct ctk_source_location location = {};
    if ((!symbol || symbol->is_function) &&
        !ctk_find_source_location(&binary->compilation_units, lookup_address, arena, &location))
        return false;

    const struct ctk_binary_identity *identity = &binary->identity;
    if (!set_part(info, CTK_SYMBOL_PART_BINARY,
                  ctk_arena_format(arena, "%s%c%#" PRIx64, get_display_path(cache, binary->path),
                                   identity->is_relocated ? '+' : '@', address),
                  !binary->is_found && identity->build_id && identity->is_from_state_dump))
        return false;
    if (location.function_name || symbol) {
        bool is_from_dwarf = location.function_name != nullptr;
        bool is_same_function = symbol && region->begin == location.function_address;
        const char *name =
            is_from_dwarf
                ? qualify_function_name(arena, &location, is_same_function ? symbol : nullptr)
                : ctk_demangle_name(arena, symbol->name, symbol->name);
        if (!name)
            return false;
        uint64_t offset = address - (is_from_dwarf ? location.function_address : region->begin);
        info->function_name_size = strlen(name);
        if (!set_part(info, CTK_SYMBOL_PART_FUNCTION,
                      ctk_arena_format(arena, "%s+%#" PRIx64, name, offset),
                      !is_from_dwarf && (symbol->is_dynamic || binary->compilation_units.count)))
            return false;
    }
    return !location.path ||
           set_part(info, CTK_SYMBOL_PART_SOURCE,
                    ctk_arena_format(arena, "%s:%" PRIu64, get_display_path(cache, location.path),
                                     location.line),
                    location.is_line_omitted_by_babeltrace);
}

const struct ctk_symbol_info *ctk_symbolize_in_binary(struct ctk_binary_cache *cache,
                                                      struct ctk_binary *binary, uint64_t address,
                                                      bool is_return)
{
    struct ctk_map *infos = &binary->symbol_infos[is_return];
    struct ctk_symbol_info *info = ctk_map_find(infos, &address, sizeof address);
    if (info)
        return info;
    struct ctk_arena *arena = &cache->arena;
    info = ctk_arena_copy(arena, &ctk_empty_symbol_info, sizeof *info);
    const void *key = ctk_arena_copy(arena, &address, sizeof address);
    if (!info || !key)
        return nullptr;
    info->binary = binary;
    return resolve_address(cache, info, address, is_return) &&
                   ctk_map_insert(infos, arena, key, sizeof address, info, nullptr)
               ? info
               : nullptr;
}

void ctk_binary_cache_free(struct ctk_binary_cache *cache)
{
    for (size_t i = 0; i < cache->binaries.count; i++)
        visit_files(cache->binaries.items[i], ctk_elf_close);
    ctk_arena_free(&cache->arena);
}
