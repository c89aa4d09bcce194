#include "symbols/elf_file.h"

#include "storage/storage.h"

#include <errno.h>
#include <string.h>

constexpr uint32_t CRC32_POLYNOMIAL = 0xedb88320; /* bit-reversed */

const char ctk_not_elf_cause[] = "not an ELF file";

/* Returns null if a file with `status` may be an ELF file, or else the cause. If `has_status` is
 * false, errno has the cause. */
static const char *validate_status(bool has_status, const struct ctk_file_status *status)
{
    if (!has_status)
        return strerror(errno);
    if (status->type != CTK_FILE_REGULAR)
        return "not a regular file";
    /* This also excludes the files of /proc, which report a size of 0 and may block. */
    return status->version.size < sizeof(Elf32_Ehdr) ? ctk_not_elf_cause : nullptr;
}

const char *ctk_elf_open(struct ctk_elf_file *file, const char *path)
{
    /* Opening a device can have side effects, so the status is validated first. It is validated
     * again afterwards, because the path may have been replaced in between. */
    struct ctk_file_status status;
    const char *cause = validate_status(ctk_storage_get_status(path, &status), &status);
    if (cause)
        return cause;
    int descriptor = ctk_storage_open(path);
    cause = validate_status(descriptor >= 0 && ctk_storage_get_open_status(descriptor, &status),
                            &status);
    /* The file is not mapped, because rebuilding it meanwhile would raise SIGBUS. */
    Elf *elf = cause ? nullptr : ctk_elfutils.elf_begin(descriptor, ELF_C_READ, nullptr);
    if (elf && ctk_elfutils.gelf_getehdr(elf, &(GElf_Ehdr){})) {
        *file = (struct ctk_elf_file){.elf = elf, .descriptor = descriptor, .path = path};
        return nullptr;
    }
    ctk_elfutils.elf_end(elf);
    ctk_storage_close(&descriptor);
    return cause ? cause : ctk_not_elf_cause;
}

void ctk_elf_release_descriptor(struct ctk_elf_file *file)
{
    if (!file->elf || file->descriptor < 0)
        return;
    ctk_elfutils.elf_cntl(file->elf, ELF_C_FDDONE);
    ctk_storage_close(&file->descriptor);
}

void ctk_elf_close(struct ctk_elf_file *file)
{
    ctk_elf_release_descriptor(file);
    ctk_elfutils.dwarf_end(file->dwarf);
    ctk_elfutils.elf_end(file->elf);
    *file = (struct ctk_elf_file){};
}

ctk_bytes ctk_elf_get_build_id(const struct ctk_elf_file *file)
{
    const void *build_id = nullptr;
    ssize_t size = file->elf ? ctk_elfutils.dwelf_elf_gnu_build_id(file->elf, &build_id) : 0;
    return (ctk_bytes){build_id, size > 0 ? (size_t)size : 0};
}

bool ctk_elf_has_build_id(const struct ctk_elf_file *file, ctk_bytes build_id)
{
    ctk_bytes actual = ctk_elf_get_build_id(file);
    return build_id.size && actual.size == build_id.size &&
           memcmp(actual.data, build_id.data, build_id.size) == 0;
}

bool ctk_elf_has_checksum(const struct ctk_elf_file *file, uint32_t checksum)
{
    uint32_t table[256], crc = UINT32_MAX;
    for (uint32_t i = 0; i < CTK_COUNT(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? CRC32_POLYNOMIAL : 0);
    }
    const struct ctk_storage_file input = {.path = file->path, .descriptor = file->descriptor};
    uint8_t bytes[16 << 10];
    uint64_t offset = 0;
    for (ssize_t size; (size = ctk_storage_read(&input, bytes, sizeof bytes, offset)) > 0;
         offset += (uint64_t)size)
        for (ssize_t i = 0; i < size; i++)
            crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
    return ~crc == checksum;
}

bool ctk_elf_is_arm(const struct ctk_elf_file *file)
{
    GElf_Ehdr header;
    return ctk_elfutils.gelf_getehdr(file->elf, &header) && header.e_machine == EM_ARM;
}

bool ctk_elf_read_dwarf(struct ctk_elf_file *file)
{
    if (file->elf)
        file->dwarf = ctk_elfutils.dwarf_begin_elf(file->elf, DWARF_C_READ, nullptr);
    return file->dwarf != nullptr;
}

/* Advances `*section`, which is null at first. Returns false after the last section. */
static bool read_next_section(const struct ctk_elf_file *file, Elf_Scn **section, GElf_Shdr *header)
{
    *section = ctk_elfutils.elf_nextscn(file->elf, *section);
    return *section && ctk_elfutils.gelf_getshdr(*section, header);
}

bool ctk_elf_add_symbols(const struct ctk_elf_file *file, unsigned table_type,
                         ctk_region_index *regions, struct ctk_arena *arena)
{
    GElf_Shdr header;
    Elf_Scn *section = nullptr;
    do
        if (!read_next_section(file, &section, &header))
            return true;
    while (header.sh_type != table_type);
    Elf_Data *table = ctk_elfutils.elf_getdata(section, nullptr);
    uint64_t thumb_bit = ctk_elf_is_arm(file);
    GElf_Sym entry;
    for (int i = 0; ctk_elfutils.gelf_getsym(table, i, &entry); i++) {
        bool is_function = GELF_ST_TYPE(entry.st_info) == STT_FUNC;
        const char *name = ctk_elfutils.elf_strptr(file->elf, header.sh_link, entry.st_name);
        if (!name || entry.st_shndx == SHN_UNDEF ||
            (!is_function && GELF_ST_TYPE(entry.st_info) != STT_OBJECT))
            continue;
        struct ctk_elf_symbol *symbol = CTK_NEW(arena, struct ctk_elf_symbol, 1);
        if (!symbol)
            return false;
        *symbol = (struct ctk_elf_symbol){
            .name = name, .is_function = is_function, .is_dynamic = table_type == SHT_DYNSYM};
        uint64_t begin = is_function ? entry.st_value & ~thumb_bit : entry.st_value;
        /* A symbol from assembly code often has size 0; it then covers its first byte. */
        if (!ctk_add_region(regions, arena, begin, begin + CTK_MAX(entry.st_size, 1), symbol))
            return false;
    }
    return true;
}

bool ctk_elf_add_sections(const struct ctk_elf_file *file, ctk_region_index *regions,
                          struct ctk_arena *arena)
{
    GElf_Shdr header;
    for (Elf_Scn *section = nullptr; read_next_section(file, &section, &header);)
        if (header.sh_flags & SHF_ALLOC &&
            !ctk_add_region(regions, arena, header.sh_addr, header.sh_addr + header.sh_size,
                            nullptr))
            return false;
    return true;
}
