/* Generates PREFIX-bitfield.h: the helpers that compute record sizes and store fields. */
#include "tracer/code.h"

static const char portability_template[] = {
#embed "templates/portability.h.in" suffix(, )
    0};

static const char support_template[] = {
#embed "templates/support.h.in" suffix(, )
    0};

static void write_put_function(struct ctk_code *code, unsigned bits)
{
    ctk_code_append_line(code, "\n^ALWAYS_INLINE void $put%u(uint8_t *out, uint%u_t value)\n{",
                         bits, bits);
    ctk_code_append_line(code, "$put_array(out, &value, 1, sizeof value);");
    ctk_code_append_line(code, "}");
}

/* The array size is a C99 static assertion on the size of `type`. It fails where `double` has 32
 * bits, as on AVR, so the caller emits that function only if a field needs it. */
static void write_float_bits_function(struct ctk_code *code, const char *type, unsigned bits)
{
    ctk_code_append_line(code, "\n^ALWAYS_INLINE uint%u_t $get_%s_bits(%s value)\n{", bits, type,
                         type);
    ctk_code_append_line(code, "uint%u_t bits = 0;", bits);
    ctk_code_append_line(
        code, "^MEMCPY(&bits, &value, sizeof(char[sizeof value == sizeof bits ? %u : -1]));",
        bits / 8);
    ctk_code_append_line(code, "return bits;");
    ctk_code_append_line(code, "}");
}

/* The generated CRC-32 processes four bits at a time, so its table has only 64 bytes. */
static void write_crc32_function(struct ctk_code *code)
{
    ctk_code_append_line(
        code, "\n^INLINE uint32_t $compute_crc32(const uint8_t *bytes, uint32_t size)\n{");
    ctk_code_append_line(code, "static const uint32_t table[16] = {");
    for (uint32_t row = 0; row < 16; row += 4) {
        uint32_t entries[4] = {row, row + 1, row + 2, row + 3};
        for (size_t i = 0; i < 16; i++)
            entries[i % 4] = entries[i % 4] >> 1 ^ (entries[i % 4] & 1 ? 0xedb88320 : 0);
        ctk_code_append_line(code, "0x%08xU, 0x%08xU, 0x%08xU, 0x%08xU,", entries[0], entries[1],
                             entries[2], entries[3]);
    }
    ctk_code_append_line(code, "};");
    ctk_code_append_line(code, "uint32_t crc = UINT32_MAX;");
    ctk_code_append_verbatim(code, "    while (size--) {\n"
                                   "        crc ^= *bytes++;\n"
                                   "        crc = table[crc & 15] ^ (crc >> 4);\n"
                                   "        crc = table[crc & 15] ^ (crc >> 4);\n"
                                   "    }\n");
    ctk_code_append_line(code, "return ~crc;");
    ctk_code_append_line(code, "}");
}

void ctk_write_support(struct ctk_code *code)
{
    ctk_code_append_template(code, CTK_GENERATED_NOTE
                             "/* Size and store helpers, private to the tracer's source file. */\n"
                             "#ifndef ^BITFIELD_H\n#define ^BITFIELD_H\n\n");
    ctk_code_append_template(code, portability_template);
    ctk_code_append_line(code,
                         "\n#define ^IS_BIG_ENDIAN %d /* of the trace, not the processor */\n",
                         code->configuration->byte_order == CTK_BIG_ENDIAN);
    ctk_code_append_template(code, support_template);
    for (unsigned bits = 8; bits <= 64; bits *= 2)
        write_put_function(code, bits);
    write_float_bits_function(code, "float", 32);
    if (code->configuration->has_doubles)
        write_float_bits_function(code, "double", 64);
    if (code->configuration->document.builder.schema->coding_roles)
        write_crc32_function(code);
    ctk_code_append_template(code, "\n#endif\n");
}
