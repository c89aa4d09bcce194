/* Queries about the files that a reader has as input, which outputs must not replace or expose. */
#include "read/input_files.h"

#include "base/io.h"
#include "base/output.h"
#include "live/live.h"
#include "read/iterator_state.h"
#include "read/reader.h"
#include "storage/storage.h"

#include <libgen.h>

#ifdef CTK_WITH_LIBDW
#include "symbols/binary.h"
#include "symbols/symbols.h"
#endif

typedef void path_visitor(void *context, const char *path);

/* Skips the URLs of network input, and maps the name that messages give standard input. */
static void visit_live_path(const char *path, path_visitor *visit, void *context)
{
    if (strcmp(path, "standard input") == 0)
        visit(context, ctk_get_input_path("-"));
    else if (!strstr(path, "://") || ctk_storage_get_status(path, &(struct ctk_file_status){}))
        visit(context, path);
}

/* Visits the metadata and the other files of each trace, including those that are skipped. */
static void visit_trace_files(const ctk_reader *reader, struct ctk_input_position *position,
                              path_visitor *visit, void *context)
{
    const struct ctk_source *source = &ctk_get_trace_set(reader)->source;
    const struct ctk_live *live = ctk_get_trace_set(reader)->live;
    while (position->trace_count < source->traces.count)
        visit_live_path(source->traces.items[position->trace_count++].metadata_path, visit,
                        context);
    while (position->file_count < source->files.count)
        visit(context, source->files.items[position->file_count++].path);
    while (live && position->channel_count < live->channels.count)
        visit_live_path(live->channels.items[position->channel_count++]->file.path, visit, context);
}

#ifdef CTK_WITH_LIBDW

static const struct ctk_binary_cache *get_binaries(const ctk_reader *reader)
{
    const struct ctk_symbolizer *symbolizer = ctk_get_iterator(reader)->symbolization.symbolizer;
    return symbolizer ? ctk_symbolizer_get_binaries(symbolizer) : nullptr;
}

/* Visits the ELF and debug files that have been opened so far. */
static void visit_elf_files(const ctk_reader *reader, path_visitor *visit, void *context)
{
    const struct ctk_binary_cache *binaries = get_binaries(reader);
    for (size_t i = 0; binaries && i < binaries->binaries.count; i++) {
        const struct ctk_binary *binary = binaries->binaries.items[i];
        const char *const paths[] = {binary->file.path, binary->debug_file.path,
                                     binary->supplementary_file.path};
        for (size_t j = 0; j < CTK_COUNT(paths); j++)
            if (paths[j])
                visit(context, paths[j]);
    }
}

/* Whether the events determine which ELF files are opened. */
static bool opens_elf_files_on_demand(const ctk_reader *reader)
{
    return get_binaries(reader) && !get_binaries(reader)->options.firmware;
}

#else

static void visit_elf_files(const ctk_reader *, path_visitor *, void *)
{
}

static bool opens_elf_files_on_demand(const ctk_reader *)
{
    return false;
}

#endif

static bool is_elf_file(const char *path)
{
    char magic[4] = {};
    return ctk_storage_read_prefix(path, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, "\177ELF", sizeof magic) == 0;
}

struct file_search {
    struct ctk_file_status target;
    bool is_found;
};

static void compare_file(void *context, const char *path)
{
    struct file_search *search = context;
    struct ctk_file_status status;
    search->is_found |= ctk_storage_get_status(path, &status) &&
                        ctk_is_same_inode(&status.version, &search->target.version);
}

/* Whether `path` is in a directory that was skipped, such as one of streams without metadata. */
static bool is_in_skipped_directory(const ctk_reader *reader, const char *path)
{
    char real_path[PATH_MAX];
    const char *directory = ctk_storage_resolve_path(path, real_path) ? dirname(real_path) : "";
    const struct ctk_diagnostics *diagnostics = &ctk_get_trace_set(reader)->source.diagnostics;
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        const ctk_notice *diagnostic = &diagnostics->list.items[i];
        if (diagnostic->kind == CTK_NOTICE_DAMAGE && diagnostic->path &&
            ctk_is_same_file(diagnostic->path, directory))
            return true;
    }
    return false;
}

bool ctk_reader_uses_file(const ctk_reader *reader, const char *path)
{
    struct file_search search = {};
    if (reader && ctk_is_path_followed(ctk_get_trace_set(reader), path))
        return true;
    if (!reader || !ctk_storage_get_status(path, &search.target) ||
        search.target.type != CTK_FILE_REGULAR)
        return false;
    visit_trace_files(reader, &(struct ctk_input_position){}, compare_file, &search);
    visit_elf_files(reader, compare_file, &search);
    return search.is_found || is_in_skipped_directory(reader, path) ||
           (opens_elf_files_on_demand(reader) && is_elf_file(path));
}

static void add_access(void *access, const char *path)
{
    ctk_add_input_access(access, path);
}

void ctk_add_reader_access(struct ctk_read_access *access, const ctk_reader *reader,
                           struct ctk_input_position *position)
{
    if (ctk_get_trace_set(reader)->options.key)
        access->level = CTK_ACCESS_OWNER;
    visit_trace_files(reader, position, add_access, access);
    visit_elf_files(reader, add_access, access);
}

ctk_status ctk_output_add_reader(ctk_output *output, const ctk_reader *reader, ctk_error *error)
{
    char metadata_path[PATH_MAX];
    if (output->is_directory && !ctk_join_path(metadata_path, output->path, "metadata"))
        return ctk_fail_system(error, output->given_path);
    /* A file that has been published is no input, although it may lie among them. */
    bool is_published = !output->is_staged && *output->staged_path;
    if (!is_published &&
        ctk_reader_uses_file(reader, output->is_directory ? metadata_path : output->path))
        return ctk_fail_output_is_input(output, error);
    ctk_add_reader_access(&output->access, reader, &(struct ctk_input_position){});
    const struct ctk_live *live = ctk_get_trace_set(reader)->live;
    output->has_open_input |=
        (live && live->followed_paths.count) || opens_elf_files_on_demand(reader);
    return CTK_OK;
}
