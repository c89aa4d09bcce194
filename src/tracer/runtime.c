/* Generates the part of PREFIX.c that all streams share. */
#include "tracer/code.h"

static const char runtime_template[] = {
#embed "templates/runtime.c.in" suffix(, )
    0};

const struct ctk_accessor ctk_accessors[] = {
    {"uint32_t ", "packet_size", "8 * ctx->size"},
    {"int ", "packet_is_full", "$is_full(ctx)"},
    {"int ", "packet_is_empty", "ctx->offset <= ctx->content_start"},
    {"int ", "packet_is_open", "ctx->is_open"},
    {"uint8_t *", "packet_buf", "ctx->buffer"},
    {"uint8_t *", "packet_buf_addr", "ctx->buffer"},
    {"uint32_t ", "packet_buf_size", "ctx->size"},
    {"uint32_t ", "packet_sequence_number", "ctx->sequence_number"},
    {"uint32_t ", "packet_events_discarded", "ctx->discarded_count"},
    {"uint32_t ", "discarded_event_records_count", "ctx->discarded_count"},
    {"int ", "is_in_tracing_section", "ctx->in_tracing_section"},
    {"volatile const int *", "is_in_tracing_section_ptr", "&ctx->in_tracing_section"},
    {"int ", "is_tracing_enabled", "!(ctx->disable_flags[0] & ^TRACING_DISABLED)"},
    {},
};

void ctk_write_runtime(struct ctk_code *code)
{
    ctk_code_append_verbatim(code, "\n");
    ctk_code_append_template(code, runtime_template);
    for (const struct ctk_accessor *accessor = ctk_accessors; accessor->name; accessor++) {
        ctk_code_append_line(code, "\n%s$%s(const void *vctx)\n{", accessor->type, accessor->name);
        ctk_code_append_line(code, "const struct $ctx *const ctx = (const struct $ctx *)vctx;");
        ctk_code_append_line(code, "return %s;", accessor->value);
        ctk_code_append_line(code, "}");
    }
}
