#include "symbols/dwarf.h"

#include <dwarf.h>

struct compilation_unit {
    Dwarf_Die die;
    ctk_region_index functions; /* each item is a Dwarf_Die */
    bool is_indexed;
    uint64_t min_line_address; /* below it, the line table includes discarded functions */
};

/* Adds the address ranges of `die`, with `item`. Returns false if memory runs out.
 *
 * A linker relocates discarded functions to address 0, where they overlap the real code and line
 * table rows of a firmware. So a function range that starts at 0 is skipped; a real function at
 * that address is found through the symbol table. */
static bool add_ranges(ctk_region_index *regions, struct ctk_arena *arena,
                       struct compilation_unit *unit, Dwarf_Die *die, void *item)
{
    Dwarf_Addr base, begin, end;
    for (ptrdiff_t offset = 0;
         (offset = ctk_elfutils.dwarf_ranges(die, offset, &base, &begin, &end)) > 0;) {
        if (!begin && item != unit)
            unit->min_line_address = CTK_MAX(unit->min_line_address, end);
        else if (!ctk_add_region(regions, arena, begin, end, item))
            return false;
    }
    return true;
}

/* Reading .debug_aranges would be faster, but Clang does not emit it. */
bool ctk_index_compilation_units(Dwarf *dwarf, ctk_region_index *units, struct ctk_arena *arena)
{
    size_t header_size;
    for (Dwarf_Off offset = 0, next_offset;
         ctk_elfutils.dwarf_nextcu(dwarf, offset, &next_offset, &header_size, nullptr, nullptr,
                                   nullptr) == 0;
         offset = next_offset) {
        struct compilation_unit *unit = CTK_NEW(arena, struct compilation_unit, 1);
        if (!unit || (ctk_elfutils.dwarf_offdie(dwarf, offset + header_size, &unit->die) &&
                      !add_ranges(units, arena, unit, &unit->die, unit)))
            return false;
    }
    ctk_sort_regions(units);
    return true;
}

/* Returns false if memory runs out. */
static bool index_functions(struct compilation_unit *unit, struct ctk_arena *arena)
{
    unit->functions.count = 0; /* an earlier call may have failed */
    Dwarf_Die die;
    for (int status = ctk_elfutils.dwarf_child(&unit->die, &die); status == 0;
         status = ctk_elfutils.dwarf_siblingof(&die, &die)) {
        if (ctk_elfutils.dwarf_tag(&die) != DW_TAG_subprogram)
            continue;
        Dwarf_Die *copy = ctk_arena_copy(arena, &die, sizeof die);
        if (!copy || !add_ranges(&unit->functions, arena, unit, &die, copy))
            return false;
    }
    ctk_sort_regions(&unit->functions);
    unit->is_indexed = true;
    return true;
}

static bool read_unsigned_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word *value)
{
    return ctk_elfutils.dwarf_formudata(ctk_elfutils.dwarf_attr(die, name, &(Dwarf_Attribute){}),
                                        value) == 0;
}

/* Follows the references from `function` to its declaration. Returns null if there is no name. */
static const char *read_linkage_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    /* The second is the attribute's predecessor before DWARF 4. */
    return ctk_elfutils.dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute) ||
                   ctk_elfutils.dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute)
               ? ctk_elfutils.dwarf_formstring(&attribute)
               : nullptr;
}

/* Descends through the lexical blocks that contain `address` to the outermost inlined call. If
 * there is one, sets the path and line of `location` to its call site. */
static void find_inlined_call(struct compilation_unit *unit, Dwarf_Die *function, uint64_t address,
                              struct ctk_source_location *location)
{
    Dwarf_Die die;
    int status = ctk_elfutils.dwarf_child(function, &die);
    bool has_few_children = status != 0; /* see is_line_omitted_by_babeltrace */
    while (status == 0) {
        if (ctk_elfutils.dwarf_haspc(&die, address) != 1) {
            status = ctk_elfutils.dwarf_siblingof(&die, &die);
        } else if (ctk_elfutils.dwarf_tag(&die) != DW_TAG_inlined_subroutine) {
            status = ctk_elfutils.dwarf_child(&die, &die);
            has_few_children =
                status != 0 || ctk_elfutils.dwarf_siblingof(&die, &(Dwarf_Die){}) != 0;
        } else {
            break;
        }
    }
    location->is_line_omitted_by_babeltrace = status != 0 && has_few_children;
    Dwarf_Word file_index;
    Dwarf_Files *files;
    if (status == 0 && read_unsigned_attribute(&die, DW_AT_call_file, &file_index) &&
        read_unsigned_attribute(&die, DW_AT_call_line, &location->line) &&
        ctk_elfutils.dwarf_getsrcfiles(&unit->die, &files, nullptr) == 0)
        location->path = ctk_elfutils.dwarf_filesrc(files, file_index, nullptr, nullptr);
}

static void find_line(struct compilation_unit *unit, uint64_t address,
                      struct ctk_source_location *location)
{
    Dwarf_Line *row = ctk_elfutils.dwarf_getsrc_die(&unit->die, address);
    Dwarf_Addr row_address;
    int line;
    if (!row || ctk_elfutils.dwarf_lineaddr(row, &row_address) != 0 ||
        ctk_elfutils.dwarf_lineno(row, &line) != 0)
        return;
    location->path = ctk_elfutils.dwarf_linesrc(row, nullptr, nullptr);
    location->line = (unsigned)line;
    location->is_line_omitted_by_babeltrace |= row_address != address;
}

bool ctk_find_source_location(const ctk_region_index *units, uint64_t address,
                              struct ctk_arena *arena, struct ctk_source_location *location)
{
    *location = (struct ctk_source_location){};
    const struct ctk_region *unit_region = ctk_find_region(units, address);
    if (!unit_region)
        return true;
    struct compilation_unit *unit = unit_region->item;
    if (!unit->is_indexed && !index_functions(unit, arena))
        return false;
    const struct ctk_region *function = ctk_find_region(&unit->functions, address);
    if (function) {
        /* A function with several ranges has no DW_AT_low_pc; each range has an ELF symbol. */
        if (ctk_elfutils.dwarf_lowpc(function->item, &location->function_address) == 0) {
            location->function_name = ctk_elfutils.dwarf_diename(function->item);
            location->linkage_name = read_linkage_name(function->item);
        }
        find_inlined_call(unit, function->item, address, location);
    }
    if (!location->path && address >= unit->min_line_address)
        find_line(unit, address, location);
    location->is_line_omitted_by_babeltrace |= !function;
    return true;
}
