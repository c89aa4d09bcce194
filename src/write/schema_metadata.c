/* The public conversions between a schema and its metadata. */
#include "layout/layout.h"
#include "metadata/emit.h"
#include "metadata/metadata.h"
#include "storage/storage.h"

#include <ctfkit/writer.h>
#include <stdlib.h>

ctk_schema *ctk_schema_load(const char *metadata_path, ctk_error *error)
{
    struct ctk_diagnostics diagnostics = {};
    struct ctk_metadata_buffer text;
    struct ctk_schema *schema =
        ctk_read_metadata(metadata_path, &text, &diagnostics, error) == CTK_OK
            ? ctk_parse_metadata(metadata_path, &text, ctk_compile_layout, &diagnostics, error)
            : nullptr;
    free(text.data);
    ctk_diagnostics_free(&diagnostics);
    if (!schema)
        return nullptr;
    char real_path[PATH_MAX];
    const char *path =
        ctk_storage_resolve_path(metadata_path, real_path) ? real_path : metadata_path;

    schema->metadata_path = ctk_arena_copy(&schema->arena, path, strlen(path));
    if (schema->is_incomplete)
        ctk_fail(error, CTK_ERR_METADATA, "%s: the metadata ends in the middle of a declaration",
                 metadata_path);
    else if (!schema->metadata_path)
        ctk_fail_memory(error);
    else
        return schema;
    ctk_schema_free(schema);
    return nullptr;
}

char *ctk_schema_metadata(const ctk_schema *schema, unsigned version, size_t *size,
                          ctk_error *error)
{
    if (version != 1 && version != 2) {
        ctk_fail(error, CTK_ERR_ARGUMENT, "the version must be 1, for CTF 1.8, or 2, not %u",
                 version);
        return nullptr;
    }
    if (schema->is_legacy) {
        ctk_fail(
            error, CTK_ERR_UNSUPPORTED,
            "CTF %s can't describe the packets of the pre-1.7 proposal, whose sizes count bytes",
            version == 1 ? "1.8" : "2");
        return nullptr;
    }
    char *text = nullptr;
    FILE *out = open_memstream(&text, size);
    ctk_status status =
        !out ? CTK_ERR_MEMORY : (version == 1 ? ctk_emit_tsdl : ctk_emit_ctf2)(schema, out, error);
    bool has_failed = !out || ferror(out);
    if ((out && fclose(out) != 0) || has_failed)
        status = ctk_fail_memory(error);
    if (status == CTK_OK)
        return text;
    free(text);
    return nullptr;
}
