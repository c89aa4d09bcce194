#include "output/json_symbols.h"

#include "output/json_value.h"

char *ctk_put_json_debug_info(struct ctk_format_job *job, char *out,
                              const struct ctk_address_fields *addresses)
{
    struct ctk_buffer *buffer = &job->buffer;
    out--; /* overwrite the closing brace */
    if (out[-1] != '{')
        *out++ = ',';
    out = CTK_PUT(out, "\"" CTK_DEBUG_INFO_NAME "\":");
    for (size_t i = 0; out && i < addresses->count; i++) {
        const struct ctk_symbol_info *symbol_info = *job->symbol_infos++;
        const char *name = ctk_field_name(addresses->items[i].field);
        *out++ = i ? ',' : '{';
        out = ctk_put_json_string(buffer, out, (ctk_bytes){name, strlen(name)});
        for (size_t part = 0; out && part < CTK_SYMBOL_PART_COUNT; part++) {
            out = stpcpy(part ? CTK_PUT(out, ",\"") : CTK_PUT(out, ":{\""),
                         CTK_SYMBOL_PART_NAMES[part]);
            out = ctk_put_json_string(buffer, CTK_PUT(out, "\":"), symbol_info->parts[part]);
        }
        out = out ? CTK_PUT(out, "}") : nullptr;
    }
    return out ? ctk_buffer_reserve(buffer, CTK_PUT(out, "}}"), CTK_OPERATION_RESERVE) : nullptr;
}
