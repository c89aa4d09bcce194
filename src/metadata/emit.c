/* Validates emitted metadata. A schema may contain violations that the parsers tolerated, so the
 * text is parsed again, and is written only if it has none. */
#include "metadata/emit.h"

#include "metadata/metadata.h"

#include <stdlib.h>

static void skip_layout(struct ctk_builder *)
{
}

static ctk_status validate_text(const char *bytes, size_t size, const char *language,
                                ctk_error *error)
{
    struct ctk_diagnostics diagnostics = {};
    struct ctk_metadata_buffer text;
    ctk_error cause = {};
    struct ctk_schema *schema =
        ctk_copy_metadata("output", bytes, size, &text, &diagnostics, &cause) == CTK_OK
            ? ctk_parse_metadata("output", &text, skip_layout, &diagnostics, &cause)
            : nullptr;
    const char *violation = schema ? nullptr : cause.message;
    for (size_t i = 0; !violation && i < diagnostics.list.count; i++)
        violation =
            diagnostics.list.items[i].violation ? diagnostics.list.items[i].message : nullptr;
    ctk_status status =
        !violation ? CTK_OK
        : cause.status == CTK_ERR_MEMORY
            ? ctk_fail_memory(error)
            : ctk_fail(error, CTK_ERR_UNSUPPORTED, "valid %s can't describe these streams: %s",
                       language, violation);
    ctk_schema_free(schema);
    free(text.data);
    ctk_diagnostics_free(&diagnostics);
    return status;
}

/* Without a total size, a CTF 1.8 packet extends to the end of its file, and a CTF 2 packet ends
 * with its content. */
static bool has_version_dependent_sizes(const struct ctk_schema *schema)
{
    for (size_t i = 0; i < schema->stream_classes.count; i++) {
        unsigned roles = ctk_get_scope_roles(schema->stream_classes.items[i]->packet_context);
        if (roles & CTK_ROLE(CONTENT_LENGTH) && !(roles & CTK_ROLE(TOTAL_LENGTH)))
            return true;
    }
    return false;
}

static ctk_status emit_metadata(const struct ctk_schema *schema, unsigned version, FILE *out,
                                ctk_error *error)
{
    const char *language = version == 1 ? "CTF 1.8" : "CTF 2";
    if (version != schema->version && has_version_dependent_sizes(schema))
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "%s can't describe packet-context: with a content size and no total size, "
                        "its packets would end elsewhere",
                        language);
    char *text = nullptr;
    size_t size = 0;
    FILE *buffer = open_memstream(&text, &size);
    if (!buffer)
        return ctk_fail_memory(error);
    ctk_status status = (version == 1 ? ctk_print_tsdl : ctk_print_ctf2)(schema, buffer, error);
    bool has_failed = ferror(buffer);
    if (fclose(buffer) != 0 || has_failed)
        status = ctk_fail_memory(error);
    if (status == CTK_OK)
        status = validate_text(text, size, language, error);
    if (status == CTK_OK)
        fwrite(text, 1, size, out);
    free(text);
    return status;
}

ctk_status ctk_emit_tsdl(const struct ctk_schema *schema, FILE *out, ctk_error *error)
{
    return emit_metadata(schema, 1, out, error);
}

ctk_status ctk_emit_ctf2(const struct ctk_schema *schema, FILE *out, ctk_error *error)
{
    return emit_metadata(schema, 2, out, error);
}
