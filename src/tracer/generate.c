/* The public API of the generator: reads a configuration, compiles its layout, and generates the
 * metadata and the three C files in memory. */
#include "metadata/emit.h"
#include "tracer/code.h"

#include <stdlib.h>

constexpr size_t FILE_COUNT = 4; /* the metadata, then the C files */

struct ctk_tracer {
    struct ctk_schema *schema; /* the C files are in its arena */
    char *metadata;
    ctk_tracer_file files[FILE_COUNT];
};

struct generator {
    struct ctk_configuration configuration;
    struct ctk_tracer *tracer;
};
static_assert(offsetof(struct generator, configuration.document.builder) == 0,
              "build_tracer casts the builder to its generator");

static void build_tracer(struct ctk_builder *builder)
{
    static const struct {
        ctk_tracer_file_kind kind;
        const char *suffix;
        void (*write)(struct ctk_code *);
    } c_files[FILE_COUNT - 1] = {{CTK_TRACER_HEADER, ".h", ctk_write_header},
                                 {CTK_TRACER_HEADER, "-bitfield.h", ctk_write_support},
                                 {CTK_TRACER_SOURCE, ".c", ctk_write_source}};
    struct generator *generator = (struct generator *)builder;
    struct ctk_configuration *configuration = &generator->configuration;
    builder->schema->version = CTK_MAX(configuration->document.options.ctf_version, 1);
    ctk_read_configuration(configuration);
    ctk_compile_layout(builder);
    for (size_t i = 0; i < FILE_COUNT - 1; i++) {
        struct ctk_code code = {configuration};
        c_files[i].write(&code);
        generator->tracer->files[i + 1] = (ctk_tracer_file){
            c_files[i].kind,
            ctk_must_format(&builder->allocator, "%s%s", configuration->file_prefix,
                            c_files[i].suffix),
            ctk_must_copy(&builder->allocator, code.text.items, code.text.count), code.text.count};
    }
}

static ctk_status write_metadata(struct ctk_tracer *tracer, ctk_error *error)
{
    size_t size;
    FILE *out = open_memstream(&tracer->metadata, &size);
    if (!out)
        return ctk_fail_memory(error);
    ctk_status status =
        (tracer->schema->version < 2 ? ctk_emit_tsdl : ctk_emit_ctf2)(tracer->schema, out, error);
    bool has_failed = ferror(out);
    if (fclose(out) != 0 || has_failed)
        return ctk_fail_memory(error);
    tracer->files[0] = (ctk_tracer_file){CTK_TRACER_METADATA, "metadata", tracer->metadata, size};
    return status;
}

static ctk_status check_options(const ctk_tracer_options *options, ctk_error *error)
{
    if (options->ctf_version > 2)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "ctf_version must be 1 or 2, not %u",
                        options->ctf_version);
    if (options->prefix && !ctk_is_identifier(options->prefix))
        return ctk_fail(error, CTK_ERR_ARGUMENT, "the prefix `%s` is not a C identifier",
                        options->prefix);
    return CTK_OK;
}

ctk_tracer *ctk_tracer_generate(const char *path, const ctk_tracer_options *options,
                                ctk_error *error)
{
    struct ctk_diagnostics diagnostics = {};
    struct generator generator = {
        .configuration = {.document.builder =
                              {.path = "", .text = "", .diagnostics = &diagnostics, .error = error},
                          .path = path}};
    struct ctk_document *document = &generator.configuration.document;
    ctk_copy_options(&document->options, sizeof document->options, options);
    if (check_options(&document->options, error) != CTK_OK)
        return nullptr;
    ctk_tracer *tracer = generator.tracer = calloc(1, sizeof *tracer);
    if (!tracer) {
        ctk_fail_memory(error);
        return nullptr;
    }
    tracer->schema = ctk_build_schema(&document->builder, build_tracer);
    ctk_close_document(document, !tracer->schema);
    ctk_diagnostics_free(&diagnostics);
    if (tracer->schema && write_metadata(tracer, error) == CTK_OK)
        return tracer;
    ctk_tracer_free(tracer);
    return nullptr;
}

const ctk_tracer_file *ctk_tracer_file_at(const ctk_tracer *tracer, size_t index)
{
    return index < FILE_COUNT ? &tracer->files[index] : nullptr;
}

void ctk_tracer_free(ctk_tracer *tracer)
{
    if (!tracer)
        return;
    ctk_schema_free(tracer->schema);
    free(tracer->metadata);
    free(tracer);
}
