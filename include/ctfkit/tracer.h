/* Generating a C tracer and its metadata from a barectf 3 configuration. */
#ifndef CTFKIT_TRACER_H
#define CTFKIT_TRACER_H

#include <ctfkit/common.h>

typedef struct ctk_tracer ctk_tracer;

typedef struct ctk_tracer_options {
    size_t size;          /* sizeof this struct, as the caller compiled it */
    unsigned ctf_version; /* of the metadata: 0 or 1 for CTF 1.8, or 2 */
    const char *prefix;   /* of identifiers and file names; null: from the configuration */
    /* Directories to search first for included files, null-terminated; null: none. */
    const char *const *include_directories;
    bool ignore_missing_includes; /* skip an included file that is not found, instead of failing */
} ctk_tracer_options;

typedef enum ctk_tracer_file_kind {
    CTK_TRACER_METADATA,
    CTK_TRACER_HEADER,
    CTK_TRACER_SOURCE,
} ctk_tracer_file_kind;

typedef struct ctk_tracer_file {
    ctk_tracer_file_kind kind;
    const char *name; /* without a directory */
    const char *text; /* the content, null-terminated */
    size_t size;      /* of `text` in bytes, without the terminator */
} ctk_tracer_file;

/* Generates the files for the YAML configuration at `path`, in memory only. Returns a handle to
 * release with ctk_tracer_free, or null:
 * - CTK_ERR_ARGUMENT: `ctf_version` is invalid, or `prefix` is not a C identifier.
 * - CTK_ERR_SYSTEM: the configuration cannot be read.
 * - CTK_ERR_METADATA, CTK_ERR_UNSUPPORTED: it is malformed, or unsupported. */
CTK_API ctk_tracer *ctk_tracer_generate(const char *path, const ctk_tracer_options *options,
                                        ctk_error *error);
/* Returns the generated file at `index`, or null if `index` is out of range. `tracer` owns it. */
CTK_API const ctk_tracer_file *ctk_tracer_file_at(const ctk_tracer *tracer, size_t index);
/* Frees `tracer`, which may be null, and its files. */
CTK_API void ctk_tracer_free(ctk_tracer *tracer);

#endif
