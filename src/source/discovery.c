/* Finds the trace directories at or below each input, and reports what cannot be read as a trace.
 *
 * The search is depth-first, in strverscmp order. A directory with a `metadata` file is a trace,
 * and its other regular files are the streams. Traces below it are not read, as CTF2-FS-1.0
 * requires, but get a warning. The exception is a directory whose `metadata` is unrelated or has no
 * streams beside it (is_tree_root). Directories are identified by inode, so each is visited once
 * despite symbolic links and repeated inputs.
 *
 * A path that cannot be read is skipped with a diagnostic. Running out of memory or descriptors
 * sets `has_failed` instead, which ends the search. */
#include "source/file_signature.h"
#include "source/source.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdckdint.h>
#include <strings.h>

struct directory {
    const char *path;
    ctk_directory_entries entries;
    const struct ctk_directory_entry *metadata; /* or null */
};

struct directory_state {
    uint64_t inode[2]; /* the key in `states` */
    bool is_visited;   /* by visit_directory */
    bool has_traces;   /* in it or below it */
    bool is_searched;  /* by find_ignored_traces */
};

/* A trace below a trace directory, which CTF2-FS-1.0 requires a consumer to ignore. */
struct ignored_trace {
    const char *path, *parent_path;
    const struct directory_state *state;
};

struct discovery {
    struct ctk_source *source;
    ctk_error *error;
    struct ctk_arena scratch;
    struct ctk_map states; /* keys: inode; values: struct directory_state */
    CTK_VECTOR(struct ignored_trace) ignored_traces;
    size_t input_length; /* of the path of the current input */
    size_t trace_count;  /* nonzero once the current input has a trace, new or known */
    int64_t offset_ns;   /* of the current input */
    bool has_failed;     /* `error` is set, and the search stops */
};

/* Fails the search if `error_number` is a lack of resources, which is no defect of `path`. Returns
 * `has_failed`. */
static bool fail_if_exhausted(struct discovery *discovery, const char *path, int error_number)
{
    if (discovery->has_failed)
        return true;
    errno = error_number;
    if (error_number == ENOMEM)
        ctk_fail_memory(discovery->error);
    else if (error_number == EMFILE || error_number == ENFILE)
        ctk_fail_system(discovery->error, path);
    else
        return false;
    discovery->has_failed = true;
    return true;
}

/* Fails the search unless `is_allocated`, which it returns. */
static bool check_allocation(struct discovery *discovery, bool is_allocated)
{
    if (!is_allocated)
        fail_if_exhausted(discovery, "", ENOMEM);
    return is_allocated;
}

/* Copies `path` to the arena of the source. If memory runs out, this and the next two functions
 * fail the search and return null. */
static char *copy_path(struct discovery *discovery, const char *path)
{
    char *copy = ctk_arena_copy(&discovery->source->arena, path, strlen(path));
    return check_allocation(discovery, copy) ? copy : nullptr;
}

static const char *join_path(struct discovery *discovery, struct ctk_arena *arena,
                             const char *directory, const char *name)
{
    const char *separator = directory[strlen(directory) - 1] == '/' ? "" : "/";
    const char *path = ctk_arena_format(arena, "%s%s%s", directory, separator, name);
    return check_allocation(discovery, path) ? path : nullptr;
}

static struct directory_state *get_state(struct discovery *discovery,
                                         const struct ctk_file_status *status)
{
    const uint64_t *inode = status->version.inode;
    struct directory_state *state = ctk_map_find(&discovery->states, inode, sizeof state->inode);
    if (state)
        return state;
    state = CTK_NEW(&discovery->scratch, struct directory_state, 1);
    if (!check_allocation(discovery, state))
        return nullptr;
    memcpy(state->inode, inode, sizeof state->inode);
    bool is_inserted = ctk_map_insert(&discovery->states, &discovery->scratch, state->inode,
                                      sizeof state->inode, state, nullptr);
    return check_allocation(discovery, is_inserted) ? state : nullptr;
}

static bool is_visible_entry(const char *name, bool)
{
    /* LTTng keeps a trace in .tmp_old_chunk while it is being rotated. */
    return *name != '.' || strcmp(name, ".tmp_old_chunk") == 0;
}

/* Omits the stream files, which saves a system call for each. */
static bool may_be_metadata_or_directory(const char *name, bool is_known_regular)
{
    return is_known_regular ? strcmp(name, "metadata") == 0 : is_visible_entry(name, false);
}

/* Fills in `directory` from its path. Returns 0 or an errno value. */
static int list_directory(struct discovery *discovery, struct directory *directory,
                          ctk_entry_filter *is_selected)
{
    int error_number = ctk_storage_list_directory(directory->path, is_selected, &discovery->scratch,
                                                  &directory->entries);
    for (size_t i = 0; i < directory->entries.count; i++) {
        const struct ctk_directory_entry *entry = &directory->entries.items[i];
        if (strcmp(entry->name, "metadata") == 0 && !entry->error_number &&
            entry->status.type != CTK_FILE_DIRECTORY)
            directory->metadata = entry;
    }
    return error_number;
}

/* Returns "symbolic link to TARGET: ", or "" if `path` is not a link or memory runs out. */
static const char *describe_link(struct discovery *discovery, const char *path)
{
    char target[PATH_MAX];
    if (!ctk_storage_read_link(path, target))
        return "";
    const char *description =
        ctk_arena_format(&discovery->scratch, "symbolic link to %s: ", target);
    return check_allocation(discovery, description) ? description : "";
}

/* If memory runs out, the search fails and the result has an empty path. */
static ctk_notice make_corruption_diagnostic(struct discovery *discovery, const char *path)
{
    const char *copy = copy_path(discovery, path);
    return (ctk_notice){CTK_CORRUPTION, .path = copy ? copy : "", .offset = CTK_NO_OFFSET};
}

static void report_unreadable_path(struct discovery *discovery, const char *path, int error_number)
{
    if (!fail_if_exhausted(discovery, path, error_number))
        ctk_add_diagnostic(&discovery->source->diagnostics,
                           make_corruption_diagnostic(discovery, path), "%s%s; skipped",
                           describe_link(discovery, path), strerror(error_number));
}

/* Returns `fallback` if `entry` is a regular file that cannot be read, and a zeroed signature if it
 * is not a regular file. */
static struct ctk_file_signature read_signature(struct discovery *discovery,
                                                const struct directory *directory,
                                                const struct ctk_directory_entry *entry,
                                                struct ctk_file_signature fallback)
{
    struct ctk_file_signature signature = {};
    if (entry->status.type != CTK_FILE_REGULAR || discovery->has_failed)
        return signature;
    const char *path = join_path(discovery, &discovery->scratch, directory->path, entry->name);
    if (!path || ctk_read_file_signature(path, entry->status.version.size, &signature))
        return signature;
    fail_if_exhausted(discovery, path, errno);
    return fallback;
}

/* Reports a directory without `metadata` if there is evidence that its files are a trace. */
static void report_orphan_streams(struct discovery *discovery, const struct directory *directory)
{
    const char *stream_name = nullptr, *metadata_name = nullptr;
    bool has_stream_candidate = false, has_case_variant = false;
    for (size_t i = 0; i < directory->entries.count; i++) {
        const struct ctk_directory_entry *entry = &directory->entries.items[i];
        bool is_case_variant = strcasecmp(entry->name, "metadata") == 0;
        if (stream_name && strncasecmp(entry->name, "metadata", strlen("metadata")) != 0)
            continue;
        struct ctk_file_signature signature = read_signature(
            discovery, directory, entry, (struct ctk_file_signature){.may_be_metadata = true});
        /* Python packages have a METADATA file too, so the name alone is insufficient. */
        if (is_case_variant ? signature.may_be_metadata : signature.has_metadata_signature) {
            metadata_name = has_case_variant ? metadata_name : entry->name;
            has_case_variant |= is_case_variant;
        } else if (signature.has_packet_magic && !stream_name) {
            stream_name = entry->name;
        } else {
            has_stream_candidate |= signature.may_be_stream;
        }
    }
    struct ctk_diagnostics *diagnostics = &discovery->source->diagnostics;
    if (metadata_name && (has_case_variant || stream_name || has_stream_candidate))
        ctk_add_diagnostic(
            diagnostics, make_corruption_diagnostic(discovery, directory->path),
            "skipped this trace: no file is named `metadata`; rename `%s` if it is the "
            "metadata",
            metadata_name);
    else if (stream_name)
        ctk_add_diagnostic(
            diagnostics, make_corruption_diagnostic(discovery, directory->path),
            "skipped data streams without a `metadata` file, such as `%s`; add that file, "
            "or give the streams as inputs with --metadata FILE",
            stream_name);
}

/* The file belongs to the trace that is appended next. `path` is not copied. Returns false if
 * memory runs out. */
static bool append_file(struct discovery *discovery, const char *path,
                        const struct ctk_file_status *status)
{
    struct ctk_source *source = discovery->source;
    const char *slash = strrchr(path, '/');
    struct ctk_file file = {.path = path,
                            .name = slash ? slash + 1 : path,
                            .version = status->version,
                            .index = source->files.count,
                            .trace_index = source->traces.count,
                            .size = status->version.size,
                            .descriptor = -1};
    return check_allocation(discovery, CTK_TRY_PUSH(&source->arena, source->files, file));
}

/* Returns false if memory runs out. */
static bool append_trace(struct discovery *discovery, struct ctk_trace trace)
{
    struct ctk_source *source = discovery->source;
    trace.offset_ns = discovery->offset_ns;
    discovery->trace_count++;
    return check_allocation(discovery, CTK_TRY_PUSH(&source->arena, source->traces, trace));
}

static void add_trace_directory(struct discovery *discovery, const struct directory *directory)
{
    struct ctk_arena *arena = &discovery->source->arena;
    const char *path = copy_path(discovery, directory->path);
    const char *metadata_path = join_path(discovery, arena, directory->path, "metadata");
    if (!path || !metadata_path)
        return;
    for (size_t i = 0; i < directory->entries.count; i++) {
        const struct ctk_directory_entry *entry = &directory->entries.items[i];
        if (entry->status.type != CTK_FILE_REGULAR || entry == directory->metadata)
            continue;
        const char *file_path = join_path(discovery, arena, path, entry->name);
        if (!file_path || !append_file(discovery, file_path, &entry->status))
            return;
    }
    const char *suffix = path + discovery->input_length;
    append_trace(discovery, (struct ctk_trace){.path = path,
                                               .metadata_path = metadata_path,
                                               .relative_path = suffix + strspn(suffix, "/")});
}

static bool has_metadata_content(struct discovery *discovery, const struct directory *directory)
{
    return read_signature(discovery, directory, directory->metadata,
                          (struct ctk_file_signature){.may_be_metadata = true})
        .may_be_metadata;
}

/* Records the traces below `directory`, which is the trace directory `trace_path` or is inside it.
 * Does not recurse through symbolic links, which can lead to the whole file system. */
static void find_ignored_traces(struct discovery *discovery, const struct directory *directory,
                                const char *trace_path)
{
    for (size_t i = 0; i < directory->entries.count && !discovery->has_failed; i++) {
        const struct ctk_directory_entry *entry = &directory->entries.items[i];
        if (entry->status.type != CTK_FILE_DIRECTORY)
            continue;
        struct directory_state *state = get_state(discovery, &entry->status);
        if (!state || state->is_searched)
            continue;
        struct directory child = {
            .path = join_path(discovery, &discovery->scratch, directory->path, entry->name)};
        if (!child.path)
            return;
        fail_if_exhausted(discovery, child.path,
                          list_directory(discovery, &child, may_be_metadata_or_directory));
        bool is_trace = child.metadata && has_metadata_content(discovery, &child);
        state->is_searched = is_trace || !entry->is_link;
        struct ignored_trace trace = {
            .path = child.path, .parent_path = trace_path, .state = state};
        if (is_trace)
            check_allocation(discovery,
                             CTK_TRY_PUSH(&discovery->scratch, discovery->ignored_traces, trace));
        if (!entry->is_link)
            find_ignored_traces(discovery, &child, trace_path);
    }
}

/* Runs after all inputs have been searched, because a later input can name an ignored trace. */
static void report_ignored_traces(struct discovery *discovery)
{
    for (size_t i = 0; i < discovery->ignored_traces.count; i++) {
        const struct ignored_trace *trace = &discovery->ignored_traces.items[i];
        if (trace->state->is_visited)
            continue;
        const char *path = copy_path(discovery, trace->path);
        if (!path)
            return;
        ctk_add_diagnostic(
            &discovery->source->diagnostics,
            (ctk_notice){.kind = CTK_NOTICE_WARNING, .path = path, .offset = CTK_NO_OFFSET},
            "this trace is not read, because it is inside the trace directory %s; give "
            "it as an input to read it",
            trace->parent_path);
    }
}

/* Whether `directory` has a non-empty regular file other than `metadata`. With `requires_stream`,
 * its content must be that of a possible stream, so text does not count. */
static bool has_data_file(struct discovery *discovery, const struct directory *directory,
                          bool requires_stream)
{
    for (size_t i = 0; i < directory->entries.count; i++) {
        const struct ctk_directory_entry *entry = &directory->entries.items[i];
        if (entry != directory->metadata && entry->status.type == CTK_FILE_REGULAR &&
            entry->status.version.size &&
            (!requires_stream || read_signature(discovery, directory, entry,
                                                (struct ctk_file_signature){.may_be_stream = true})
                                     .may_be_stream))
            return true;
    }
    return false;
}

/* Whether `directory`, which has a `metadata` file, is the root of a tree of traces and not a trace
 * directory. */
static bool is_tree_root(struct discovery *discovery, const struct directory *directory)
{
    bool has_subdirectory = false;
    for (size_t i = 0; i < directory->entries.count; i++)
        has_subdirectory |= directory->entries.items[i].status.type == CTK_FILE_DIRECTORY;
    return has_subdirectory && (!has_data_file(discovery, directory, true) ||
                                !has_metadata_content(discovery, directory));
}

static int visit_directory(struct discovery *discovery, const char *path,
                           const struct ctk_file_status *status, bool is_single_trace);

static void visit_subdirectories(struct discovery *discovery, const struct directory *directory)
{
    for (size_t i = 0; i < directory->entries.count && !discovery->has_failed; i++) {
        const struct ctk_directory_entry *entry = &directory->entries.items[i];
        if (entry->status.type != CTK_FILE_DIRECTORY)
            continue;
        const char *path = join_path(discovery, &discovery->scratch, directory->path, entry->name);
        if (!path)
            return;
        int error_number = visit_directory(discovery, path, &entry->status, false);
        if (error_number)
            report_unreadable_path(discovery, path, error_number);
    }
}

/* Returns 0, or an errno value if the directory cannot be listed or searched. `is_single_trace` is
 * set if the input named the `metadata` file, which rules out a tree root. */
static int visit_directory(struct discovery *discovery, const char *path,
                           const struct ctk_file_status *status, bool is_single_trace)
{
    struct directory_state *state = get_state(discovery, status);
    if (!state)
        return ENOMEM;
    if (state->is_visited) {
        discovery->trace_count += state->has_traces;
        return 0;
    }
    state->is_visited = true;
    struct directory directory = {.path = path};
    int error_number = list_directory(discovery, &directory, is_visible_entry);
    if (error_number)
        return error_number;
    for (size_t i = 0; i < directory.entries.count; i++) {
        const struct ctk_directory_entry *entry = &directory.entries.items[i];
        if (!entry->error_number)
            continue;
        const char *entry_path = join_path(discovery, &discovery->scratch, path, entry->name);
        if (!entry_path)
            return ENOMEM;
        report_unreadable_path(discovery, entry_path, entry->error_number);
    }
    size_t old_trace_count = discovery->trace_count;
    if (!directory.metadata) {
        report_orphan_streams(discovery, &directory);
        visit_subdirectories(discovery, &directory);
    } else if (!is_single_trace && is_tree_root(discovery, &directory)) {
        visit_subdirectories(discovery, &directory);
        /* If the files of the root itself may be streams, or nothing is below it, the metadata
         * parser decides and reports any failure. */
        if (discovery->trace_count == old_trace_count ||
            has_data_file(discovery, &directory, !has_metadata_content(discovery, &directory)))
            add_trace_directory(discovery, &directory);
    } else {
        add_trace_directory(discovery, &directory);
        find_ignored_traces(discovery, &directory, path);
    }
    state->has_traces = discovery->trace_count > old_trace_count;
    return 0;
}

static bool has_archive_extension(const char *path)
{
    static const char *const patterns[] = {"*.tar", "*.tgz", "*.txz", "*.zip", "*.gz",
                                           "*.xz",  "*.bz2", "*.zst", "*.7z"};
    for (size_t i = 0; i < CTK_COUNT(patterns); i++)
        if (fnmatch(patterns[i], path, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

const char *ctk_get_input_path(const char *input)
{
    return strcmp(input, "-") == 0 ? "/dev/stdin" : input;
}

ctk_status ctk_get_input_clock_offset(const struct ctk_source *source, const char *input,
                                      size_t input_index, int64_t *offset_ns, ctk_error *error)
{
    int64_t input_offset_ns = source->input_offsets ? source->input_offsets[input_index] : 0;
    if (ckd_add(offset_ns, source->timing.offset_ns, input_offset_ns))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "%s: the clock offset is too large: %" PRId64 " ns + %" PRId64
                        " ns overflows 64 bits",
                        input, source->timing.offset_ns, input_offset_ns);
    return CTK_OK;
}

/* Adds an input that is one stream file. It becomes a trace of its own, because each input can have
 * its own clock offset. */
static ctk_status add_stream_file(struct discovery *discovery, const char *path,
                                  const struct ctk_file_status *status)
{
    struct ctk_source *source = discovery->source;
    if (status->type != CTK_FILE_REGULAR)
        return ctk_fail(discovery->error, CTK_ERR_ARGUMENT,
                        "%s: with --metadata, an input is one stream, not a directory", path);
    const char *metadata_path = copy_path(discovery, source->metadata);
    struct ctk_trace trace = {.path = path,
                              .metadata_path = metadata_path,
                              .relative_path = "",
                              .group_identity = metadata_path};
    return metadata_path && append_file(discovery, path, status) && append_trace(discovery, trace)
               ? CTK_OK
               : discovery->error->status;
}

/* The message includes the diagnostics from index `first_diagnostic` on, because no reader will
 * exist to deliver them. */
static ctk_status fail_no_trace(struct discovery *discovery, const char *input,
                                size_t first_diagnostic)
{
    constexpr size_t MAX_CAUSES = 3;
    const struct ctk_diagnostics *diagnostics = &discovery->source->diagnostics;
    size_t count = diagnostics->list.count - first_diagnostic;
    const char *causes = count ? "" : ": no file named `metadata` is in or below it";
    for (size_t i = 0; causes && i < CTK_MIN(count, MAX_CAUSES); i++) {
        const ctk_notice *diagnostic = &diagnostics->list.items[first_diagnostic + i];
        causes = ctk_arena_format(&discovery->scratch, "%s. %s: %s", causes, diagnostic->path,
                                  diagnostic->message);
    }
    if (causes && count > MAX_CAUSES)
        causes = ctk_arena_format(&discovery->scratch, "%s. Also skipped: %s", causes,
                                  ctk_format_quantity(count - MAX_CAUSES, "other path").text);
    if (!causes)
        return ctk_fail_memory(discovery->error);
    return ctk_fail(discovery->error, CTK_ERR_NO_TRACE, "%s: no trace here%s", input, causes);
}

static ctk_status fail_unreadable_input(struct discovery *discovery, const char *input,
                                        int error_number)
{
    const char *link = describe_link(discovery, input);
    check_allocation(discovery, error_number != ENOMEM);
    if (discovery->has_failed)
        return discovery->error->status;
    ctk_fail(discovery->error, CTK_ERR_SYSTEM, "%s: %s%s", input, link, strerror(error_number));
    discovery->error->system_error = error_number;
    return CTK_ERR_SYSTEM;
}

static ctk_status add_input(struct discovery *discovery, const char *input, size_t input_index)
{
    ctk_error *error = discovery->error;
    struct ctk_source *source = discovery->source;
    char *path = copy_path(discovery, ctk_get_input_path(input));
    if (!path)
        return error->status;
    struct ctk_file_status status;
    if (!ctk_storage_get_status(path, &status))
        return fail_unreadable_input(discovery, input, errno);
    if (ctk_get_input_clock_offset(source, input, input_index, &discovery->offset_ns, error) !=
        CTK_OK)
        return error->status;
    if (source->metadata)
        return add_stream_file(discovery, path, &status);
    bool is_file = status.type != CTK_FILE_DIRECTORY;
    if (is_file) {
        const char *slash = strrchr(input, '/');
        if (strcmp(slash ? slash + 1 : input, "metadata") != 0)
            return ctk_fail(error, CTK_ERR_NO_TRACE, "%s: %s", input,
                            has_archive_extension(input)
                                ? "this is an archive; unpack it first"
                                : "not a trace directory or its `metadata` file; one "
                                  "stream needs --metadata FILE");
        path = dirname(path);
        if (!ctk_storage_get_status(path, &status))
            return ctk_fail_system(error, path);
    }
    discovery->input_length = strlen(path);
    discovery->trace_count = 0;
    size_t first_diagnostic = source->diagnostics.list.count;
    int error_number = visit_directory(discovery, path, &status, is_file);
    if (error_number)
        return fail_unreadable_input(discovery, path, error_number);
    if (discovery->has_failed)
        return error->status;
    return discovery->trace_count ? CTK_OK : fail_no_trace(discovery, input, first_diagnostic);
}

ctk_status ctk_discover_traces(struct ctk_source *source, const char *const *paths,
                               size_t path_count, ctk_error *error)
{
    struct discovery discovery = {.source = source, .error = error};
    ctk_status status = CTK_OK;
    for (size_t i = 0; status == CTK_OK && i < path_count; i++)
        status = add_input(&discovery, paths[i], i);
    if (status == CTK_OK)
        report_ignored_traces(&discovery);
    ctk_arena_free(&discovery.scratch);
    return discovery.has_failed ? error->status : status;
}
