#include "symbols/nm_file.h"

#include "storage/storage.h"
#include "symbols/demangle.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_FILE_SIZE = 256 << 20;
/* Bounds a symbol that precedes a gap, such as that between flash memory and RAM. */
constexpr uint64_t MAX_INFERRED_SIZE = 64 << 10;
constexpr size_t DIGIT_COUNT_32_BIT = 8;
constexpr size_t DIGIT_COUNT_64_BIT = 16;

struct nm_symbol {
    struct ctk_elf_symbol symbol;
    uint64_t address, size; /* `size` is 0 if the line has none */
    size_t line_number;
    unsigned alias_rank; /* of the symbols at one address, that with the lowest is used */
};

struct nm_parser {
    struct ctk_arena *arena;
    CTK_VECTOR(struct nm_symbol) symbols;
    size_t line_number;
    bool has_sizes, is_64_bit;
};

/* Parses a number of 2 to 16 hexadecimal digits and the spaces after it, and advances `*text`. One
 * digit is a symbol type, such as `b`. Returns the digit count, or 0 if there is no such number. */
static size_t parse_number(char **text, uint64_t *value)
{
    size_t digit_count = strspn(*text, "0123456789abcdefABCDEF");
    if (digit_count < 2 || digit_count > DIGIT_COUNT_64_BIT || (*text)[digit_count] != ' ')
        return 0;
    *value = strtoull(*text, text, 16);
    *text += strspn(*text, " ");
    return digit_count;
}

/* Returns CTK_ERR_ARGUMENT if `line` is invalid, or CTK_ERR_MEMORY. */
static ctk_status parse_line(struct nm_parser *parser, char *line)
{
    line += strspn(line, " \t");
    line[strcspn(line, "\t\r")] = '\0'; /* nm -l appends a tab and a source location */
    if (!*line)
        return CTK_OK;
    struct nm_symbol entry = {.line_number = parser->line_number};
    size_t digit_count = parse_number(&line, &entry.address);
    parser->has_sizes |= parse_number(&line, &entry.size) > 0;
    char type = *line;
    if (!type || line[1] != ' ')
        return CTK_ERR_ARGUMENT;
    if (!digit_count) /* only an undefined symbol has no address */
        return strchr("Uvw", type) ? CTK_OK : CTK_ERR_ARGUMENT;
    parser->is_64_bit |= digit_count > DIGIT_COUNT_32_BIT;
    const char *name = line + 2;
    bool is_function = strchr("TtWwi", type) != nullptr;
    /* Arm's and RISC-V's mapping symbols, such as `$t`, mark the instruction set. */
    if ((!is_function && !strchr("BbDdGgRrSsVvu", type)) || !*name || *name == '$')
        return CTK_OK;
    char *name_copy = ctk_arena_copy(parser->arena, name, strlen(name));
    if (!name_copy)
        return CTK_ERR_MEMORY;
    ctk_strip_signature(name_copy); /* from nm -C */
    entry.symbol = (struct ctk_elf_symbol){.name = name_copy, .is_function = is_function};
    /* Labels from a linker script have no size, and usually begin with an underscore. */
    bool is_reserved = *name == '_' && !ctk_is_mangled(name), is_weak = strchr("VvWw", type);
    entry.alias_rank = (entry.size ? 0U : 4U) + (is_reserved ? 2U : 0U) + is_weak;
    return CTK_TRY_PUSH(parser->arena, parser->symbols, entry) ? CTK_OK : CTK_ERR_MEMORY;
}

/* `text` has `size` bytes and a null terminator. Fails like parse_line. */
static ctk_status parse_text(struct nm_parser *parser, char *text, size_t size)
{
    static const char utf8_bom[] = "\xef\xbb\xbf";
    char *end = text + size;
    if (strncmp(text, utf8_bom, strlen(utf8_bom)) == 0)
        text += strlen(utf8_bom);
    ctk_status status = CTK_OK;
    while (text < end && status == CTK_OK) {
        parser->line_number++;
        char *line_end = text + strcspn(text, "\n");
        if (line_end < end && !*line_end)
            return CTK_ERR_ARGUMENT;
        *line_end = '\0';
        status = parse_line(parser, text);
        text = line_end + 1;
    }
    return status;
}

/* Windows PowerShell redirects output as UTF-16 with a byte order mark. Replaces such a `*text`,
 * which is on the heap, by UTF-8. Returns false if memory runs out. */
static bool convert_utf16(char **text, size_t *size)
{
    bool is_big_endian = strncmp(*text, "\xfe\xff", 2) == 0;
    if (!is_big_endian && strncmp(*text, "\xff\xfe", 2) != 0)
        return true;
    char *converted = calloc(2 * *size + 5, 1); /* includes a null terminator */
    if (!converted)
        return false;
    char *end = ctk_convert_to_utf8(converted, (ctk_bytes){*text, *size},
                                    is_big_endian ? CTK_UTF16_BE : CTK_UTF16_LE);
    *end = '\0';
    free(*text);
    *text = converted;
    *size = (size_t)(end - converted);
    return true;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct nm_symbol *a = left, *b = right;
    if (a->address != b->address)
        return CTK_COMPARE(a->address, b->address);
    return a->alias_rank != b->alias_rank ? CTK_COMPARE(a->alias_rank, b->alias_rank)
                                          : CTK_COMPARE(a->line_number, b->line_number);
}

/* Returns false if memory runs out. */
static bool index_symbols(struct nm_parser *parser, struct ctk_binary *binary)
{
    /* nm does not print the architecture, so any 32-bit code address may have a Thumb bit. */
    binary->is_arm = !parser->is_64_bit;
    struct nm_symbol *symbols = parser->symbols.items;
    size_t symbol_count = parser->symbols.count;
    for (size_t i = 0; i < symbol_count; i++)
        if (binary->is_arm && symbols[i].symbol.is_function)
            symbols[i].address &= ~UINT64_C(1);
    CTK_SORT(parser->symbols, compare_symbols);
    for (size_t i = 0, next_index = 0; i < symbol_count; i = next_index) {
        struct nm_symbol *entry = &symbols[i];
        while (next_index < symbol_count && symbols[next_index].address == entry->address)
            next_index++;
        uint64_t thumb_bit = binary->is_arm && entry->symbol.is_function;
        uint64_t size = CTK_MAX(entry->size, 1 + thumb_bit);
        if (!parser->has_sizes)
            size = next_index < symbol_count
                       ? CTK_MIN(symbols[next_index].address - entry->address, MAX_INFERRED_SIZE)
                       : MAX_INFERRED_SIZE;
        uint64_t begin = entry->address, end = begin + size;
        /* A return address after the last instruction exceeds `end` by the Thumb bit. */
        if (!ctk_add_region(&binary->symbols, parser->arena, begin, end, &entry->symbol) ||
            !ctk_add_region(&binary->sections, parser->arena, begin, end + thumb_bit, nullptr))
            return false;
    }
    ctk_sort_regions(&binary->sections);
    ctk_sort_regions(&binary->symbols);
    return true;
}

bool ctk_load_nm_file(struct ctk_binary *binary, struct ctk_arena *arena)
{
    char *text;
    size_t size;
    ctk_error error;
    ctk_status status = ctk_storage_read_file(binary->path, MAX_FILE_SIZE, &text, &size, &error);
    if (status == CTK_ERR_MEMORY)
        return false;
    const char *cause = error.message;
    if (status == CTK_OK) {
        struct nm_parser parser = {.arena = arena};
        status = convert_utf16(&text, &size) ? parse_text(&parser, text, size) : CTK_ERR_MEMORY;
        free(text);
        if (status == CTK_ERR_MEMORY)
            return false;
        if (status == CTK_OK && parser.symbols.count) {
            binary->file.path = binary->path; /* an input, which no output may overwrite */
            binary->is_found = true;
            binary->load_error = nullptr;
            return index_symbols(&parser, binary);
        }
        cause = status == CTK_OK ? "it defines no function or variable"
                                 : ctk_arena_format(arena,
                                                    "line %zu does not have the format "
                                                    "`ADDRESS [SIZE] TYPE NAME`",
                                                    parser.line_number);
    }
    binary->load_error =
        cause ? ctk_arena_format(arena, "not an ELF file or the output of nm: %s", cause) : nullptr;
    return binary->load_error != nullptr;
}
