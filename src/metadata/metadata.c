/* Selects the parser by the first character. If parsing fails in a declaration that reaches the end
 * of the text, parses again without that declaration, which recovers truncated metadata. */
#include "metadata/metadata.h"

#include "metadata/duplicates.h"

#include <string.h>

const char *const ctk_log_level_names[] = {
    "emergency",      "alert",         "critical",     "error",
    "warning",        "notice",        "info",         "debug:system",
    "debug:program",  "debug:process", "debug:module", "debug:unit",
    "debug:function", "debug:line",    "debug",        nullptr,
};

const char *const ctk_tsdl_scope_names[] = {
    "trace.packet.header",  "stream.packet.context", "stream.event.header",
    "stream.event.context", "event.context",         "event.fields",
};

struct parse_job {
    struct ctk_builder builder;
    void (*finish)(struct ctk_builder *);
    const struct ctk_metadata_buffer *text;
    bool is_truncated;
};

static void parse_text(struct ctk_builder *builder)
{
    const struct parse_job *job = (struct parse_job *)builder;
    const char *null_byte = memchr(builder->text, 0, builder->size);
    if (null_byte)
        ctk_fail_invalid(builder, (size_t)(null_byte - builder->text),
                         "metadata text can't hold a null byte");
    char first = builder->text[strspn(builder->text, " \t\r\n")];
    if (first == '\x1e' || first == '{' || first == '[')
        ctk_parse_ctf2(builder);
    else
        ctk_parse_tsdl(builder, job->text);
    ctk_remove_ambiguous_classes(builder);
    builder->schema->is_incomplete = job->is_truncated;
    if (job->is_truncated)
        ctk_diagnose_metadata(
            builder, CTK_SERIOUS_VIOLATION, builder->size,
            "the metadata ends in the middle of this declaration, which is ignored");
    job->finish(builder);
}

struct ctk_schema *ctk_parse_metadata(const char *path, struct ctk_metadata_buffer *text,
                                      void (*finish)(struct ctk_builder *),
                                      struct ctk_diagnostics *diagnostics, ctk_error *error)
{
    if (!text->data[strspn(text->data, " \t\r\n")] && strlen(text->data) == text->size) {
        ctk_fail(error, CTK_ERR_METADATA, "%s: the metadata is empty", path);
        return nullptr;
    }
    const struct parse_job initial_job = {
        .builder = {path, text->data, text->size, diagnostics, error},
        .finish = finish,
        .text = text};
    struct parse_job job = initial_job;
    size_t diagnostic_count = diagnostics->list.count;
    struct ctk_schema *schema = ctk_build_schema(&job.builder, parse_text);
    size_t complete_size = job.builder.complete_size;
    if (schema || !complete_size)
        return schema;

    /* If the truncated text fails too, the first error is the one to report. */
    ctk_error second_error;
    diagnostics->list.count = diagnostic_count;
    text->data[complete_size] = 0;
    job = initial_job;
    job.builder.size = text->size = complete_size;
    job.builder.error = &second_error;
    job.is_truncated = true;
    return ctk_build_schema(&job.builder, parse_text);
}
