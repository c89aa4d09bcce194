/* Generates PREFIX.h: the tracer's API. */
#include "tracer/code.h"

static const char context_template[] = {
#embed "templates/context.h.in" suffix(, )
    0};

static void write_event_declaration(struct ctk_code *code, const struct ctk_event_class *event)
{
    const char *name = event->identity.name, *function = CTK_CODE_FORMAT(code, "trace_%s", name);
    struct ctk_parameters parameters = ctk_get_event_parameters(code, event);
    ctk_code_append_line(code, "\n#ifndef @_omit_%s", name);
    ctk_write_signature(code, "", function, &parameters, ";");
    ctk_code_append_line(code, "#else");
    ctk_write_signature(code, "static inline ", function, &parameters, "");
    ctk_code_append_line(code, "{");
    ctk_code_append_line(code, "(void)sctx;");
    for (size_t i = 0; i < parameters.list.count; i++)
        ctk_code_append_line(code, "(void)%s;", parameters.list.items[i].name);
    ctk_code_append_line(code, "}\n#endif");
    if (code->stream->is_default)
        ctk_code_append_line(code, "#define $%s @_%s", function, function);
}

static void write_stream_declarations(struct ctk_code *code)
{
    const struct ctk_tracer_stream *stream = code->stream;
    if (stream->is_default && code->configuration->defines_default_stream)
        ctk_code_append_line(code,
                             "\n#define _BARECTF_DEFAULT_DATA_STREAM_TYPE_NAME %s\n"
                             "#define _BARECTF_DEFAULT_STREAM %s",
                             stream->name, stream->name);
    ctk_code_append_template(code, "\nstruct @_ctx {\n    struct $ctx parent;\n};\n\n");
    ctk_code_append_line(code, "enum {");
    for (size_t i = 0; i < stream->events.count; i++)
        ctk_code_append_line(code, "@_event_%s%s", stream->events.items[i]->identity.name,
                             i + 1 < stream->events.count ? "," : "");
    ctk_code_append_line(code, "};\n");
    struct ctk_parameters parameters = {};
    ctk_add_parameters(code, &parameters, stream->stream_class->packet_context);
    ctk_write_signature(code, "", "open_packet", &parameters, ";");
    ctk_code_append_template(
        code, "void @_close_packet(struct @_ctx *sctx);\n"
              "/* Updates the packet context after every event, so a memory dump is readable. */\n"
              "void @_keep_packet_readable(struct @_ctx *sctx);\n");
    for (size_t i = 0; i < stream->events.count; i++)
        write_event_declaration(code, stream->events.items[i]);
}

void ctk_write_header(struct ctk_code *code)
{
    const struct ctk_configuration *configuration = code->configuration;
    ctk_code_append_template(code, CTK_GENERATED_NOTE "#ifndef ^TRACER_H\n#define ^TRACER_H\n\n");
    if (configuration->has_booleans)
        ctk_code_append_line(code, "#include <stdbool.h>");
    ctk_code_append_template(
        code, "#include <stdint.h>\n\n"
              "/* This header may define ^LOCK, ^UNLOCK and the `_omit_` macros. */\n"
              "#ifdef ^CONFIG_HEADER\n#include ^CONFIG_HEADER\n#endif\n\n"
              "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    if (configuration->defines_prefix)
        ctk_code_append_line(code,
                             "#define _BARECTF_IDENTIFIER_PREFIX $\n#define _BARECTF_PREFIX $");
    size_t max_event_count = 0;
    for (size_t i = 0; i < configuration->streams.count; i++)
        max_event_count = CTK_MAX(max_event_count, configuration->streams.items[i].events.count);
    ctk_code_append_line(code, "#define ^MAX_EVENT_TYPES %zu\n", max_event_count);
    ctk_code_append_template(code, "struct $platform_callbacks {\n");
    for (size_t i = 0; i < configuration->clocks.count; i++) {
        const struct ctk_tracer_clock *clock = &configuration->clocks.items[i];
        if (clock->is_used)
            ctk_code_append_line(code, "    %s (*%s_clock_get_value)(void *user_data);",
                                 clock->c_type, clock->clock_class->id);
    }
    ctk_code_append_verbatim(code, "    int (*is_backend_full)(void *user_data);\n"
                                   "    void (*open_packet)(void *user_data);\n"
                                   "    void (*close_packet)(void *user_data);\n"
                                   "};\n\n");
    ctk_code_append_template(code, context_template);
    ctk_code_append_verbatim(code, "\n");
    for (const struct ctk_accessor *accessor = ctk_accessors; accessor->name; accessor++)
        ctk_code_append_line(code, "%s$%s(const void *vctx);", accessor->type, accessor->name);
    for (size_t i = 0; i < configuration->streams.count; i++) {
        code->stream = &configuration->streams.items[i];
        write_stream_declarations(code);
    }
    ctk_code_append_template(code, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}
