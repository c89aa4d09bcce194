/* The input source for --follow: traces on disk that are being written.
 *
 * Each poll scans the input for traces, which unlike inotify works on any file system. It then
 * reloads changed metadata, opens a channel for each new stream file, and updates the sizes of all
 * channels. Files are identified by inode, because a rotation renames them, and by their first
 * bytes, because inodes are reused. Files stay open while half of the descriptor limit is free; the
 * others are opened for each read. */
#include "base/io.h"
#include "live/live.h"
#include "storage/descriptor_budget.h"
#include "storage/storage.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

static constexpr int64_t MIN_SCAN_INTERVAL_MS = 100;
/* The minimum pause after a scan, as a multiple of the scan's duration. */
static constexpr int64_t SCAN_PAUSE_FACTOR = 50;
/* How long a scan's diagnostic must persist before it is reported. */
static constexpr int64_t DIAGNOSTIC_DELAY_MS = 2000;
/* The number of leading bytes that identify a file's content. */
static constexpr size_t PREFIX_SIZE = 256;

/* A metadata file or stream file that a scan has found. Setting `version.size` to 0 makes the next
 * scan treat it as changed. */
struct entry {
    struct ctk_file_version version;
    struct ctk_channel *channel; /* kept after it ends if the file may grow again */
    struct ctk_packet_sort_key first_packet_key;
    uint8_t prefix[PREFIX_SIZE];
    bool has_schema, was_unlinked, is_reported;
    uint64_t scan_number; /* of the latest scan that found it */
    size_t trace_index;   /* of a metadata file, if `has_schema` */
};

struct ctk_follow_input {
    struct ctk_input_source base;
    struct ctk_arena *arena; /* of the source */
    const char *path, *metadata;
    struct ctk_timing timing;
    struct ctk_source scan; /* the result of the latest scan */
    int64_t scan_duration_ms;
    struct ctk_map entries;                    /* by device and inode */
    CTK_VECTOR(struct entry *) active_entries; /* whose channels have not ended */
    uint64_t scan_number;
    struct ctk_map diagnostic_deadlines; /* by path; CTK_NEVER once reported */
};

/* Returns null if memory runs out. */
static struct entry *find_or_add_entry(struct ctk_follow_input *input,
                                       const struct ctk_file_version *version)
{
    struct entry *entry = ctk_map_find(&input->entries, version->inode, sizeof version->inode);
    if (entry)
        return entry;
    entry = CTK_NEW(input->arena, struct entry, 1);
    if (!entry)
        return nullptr;
    memcpy(entry->version.inode, version->inode, sizeof version->inode);
    return ctk_map_insert(&input->entries, input->arena, entry->version.inode,
                          sizeof version->inode, entry, nullptr)
               ? entry
               : nullptr;
}

static bool has_inode(const struct ctk_file *file, const struct ctk_file_status *status)
{
    return ctk_is_same_inode(&file->version, &status->version);
}

/* Returns false if the file has no descriptor and is no longer at its path. */
static bool get_file_status(const struct ctk_file *file, struct ctk_file_status *status)
{
    return file->descriptor >= 0
               ? ctk_storage_get_open_status(file->descriptor, status)
               : ctk_storage_get_status(file->path, status) && has_inode(file, status);
}

/* Stores `descriptor`, which may be -1, in `file` and returns true. Closes it instead if it refers
 * to another inode or if descriptors are scarce. */
static bool retain_descriptor(struct ctk_file *file, int descriptor)
{
    struct ctk_file_status status;
    bool is_retained = ctk_storage_can_retain_descriptor(descriptor) &&
                       ctk_storage_get_open_status(descriptor, &status) && has_inode(file, &status);
    if (!is_retained)
        ctk_storage_close(&descriptor);
    file->descriptor = descriptor;
    return is_retained;
}

/* Stores `version` in `entry`, and returns whether it differs from the previous one. */
static bool update_version(struct entry *entry, const struct ctk_file_version *version)
{
    bool is_same = memcmp(&entry->version, version, sizeof *version) == 0;
    entry->version = *version;
    return !is_same;
}

/* Adds `diagnostic` with a copy of its path, which belongs to a scan. Returns false if memory runs
 * out. */
static bool report_scanned_path(const struct ctk_live *live, ctk_notice diagnostic,
                                const char *message)
{
    diagnostic.path = ctk_arena_format(&live->source->arena, "%s", diagnostic.path);
    if (!diagnostic.path)
        return false;
    ctk_add_diagnostic(&live->source->diagnostics, diagnostic, "%s", message);
    return true;
}

/* Parses the metadata of `trace` if it has changed. Stores its entry in `*result`, or null if the
 * file has disappeared. Metadata that fails to parse may be partly written, so that counts as
 * corruption only in the last poll. Returns false if memory runs out. */
static bool load_metadata(struct ctk_follow_input *input, struct ctk_live *live,
                          const struct ctk_trace *trace, const struct entry **result)
{
    struct ctk_file_status status;
    *result = nullptr;
    if (!ctk_storage_get_status(trace->metadata_path, &status))
        return true;
    struct entry *entry = find_or_add_entry(input, &status.version);
    if (!entry)
        return false;
    *result = entry;
    if (!update_version(entry, &status.version) && (entry->has_schema || !live->is_stopping))
        return true;
    struct ctk_metadata_buffer text;
    ctk_error error;
    if (ctk_read_metadata(trace->metadata_path, &text, &input->scan.diagnostics, &error) ==
            CTK_OK &&
        ctk_add_live_trace(live, *trace, &text, entry->has_schema, &entry->trace_index, &error)) {
        entry->has_schema = true;
        return true;
    }
    if (error.status == CTK_ERR_MEMORY)
        return false;
    if (!live->is_stopping && (!status.version.size || entry->has_schema))
        return true;
    const char *trace_path = ctk_arena_format(input->arena, "%s", trace->path);
    if (!trace_path)
        return false;
    ctk_add_diagnostic(&live->source->diagnostics,
                       (ctk_notice){live->is_stopping ? CTK_NOTICE_DAMAGE : CTK_NOTICE_WARNING,
                                    .path = trace_path, .offset = CTK_NO_OFFSET},
                       "%s: %s",
                       live->is_stopping ? "skipped this trace" : "waiting for more metadata",
                       error.message);
    return true;
}

/* Whether `file`, of `size` bytes, starts with the bytes that the entry's channel has routed. Only
 * the first PREFIX_SIZE bytes are compared. */
static bool is_continuation(const struct entry *entry, const struct ctk_file *file, uint64_t size)
{
    uint8_t prefix[PREFIX_SIZE];
    size_t known_size = (size_t)CTK_MIN(entry->channel->routed_size, PREFIX_SIZE);
    return size >= entry->channel->routed_size &&
           ctk_file_read(file, prefix, known_size, 0) == (ssize_t)known_size &&
           memcmp(prefix, entry->prefix, known_size) == 0;
}

/* Marks the known files of `scan` as found, and updates the paths of renamed files that have no
 * descriptor. Returns false if memory runs out. */
static bool locate_files(struct ctk_follow_input *input, const struct ctk_source *scan)
{
    for (size_t i = 0; i < scan->files.count; i++) {
        const struct ctk_file *found = &scan->files.items[i];
        struct entry *entry =
            ctk_map_find(&input->entries, found->version.inode, sizeof found->version.inode);
        if (!entry || !entry->channel)
            continue;
        struct ctk_file *file = &entry->channel->file;
        struct ctk_file_status status;
        if (file->descriptor < 0 && strcmp(file->path, found->path) != 0 &&
            !get_file_status(file, &status)) {
            /* A new file can have the inode of a deleted one. */
            if (!is_continuation(entry, found, found->size))
                continue;
            const char *new_path = ctk_arena_format(input->arena, "%s", found->path);
            if (!new_path)
                return false;
            file->path = new_path;
        }
        entry->scan_number = input->scan_number;
    }
    return true;
}

/* Returns -1, with errno, unless the file at `file->path` has the inode of `file`. */
static int open_same_inode(const struct ctk_file *file)
{
    struct ctk_file_status status;
    int descriptor = ctk_storage_open(file->path);
    if (descriptor < 0 ||
        (ctk_storage_get_open_status(descriptor, &status) && has_inode(file, &status)))
        return descriptor;
    ctk_storage_close(&descriptor);
    errno = ENOENT;
    return -1;
}

/* Implements `ctk_file.reopen`. A file can be renamed or replaced between two scans, while a cursor
 * is reading it. */
static int reopen_file(const struct ctk_file *file)
{
    constexpr int MAX_SCAN_COUNT = 2; /* a scan can miss a directory that is being renamed */
    struct ctk_follow_input *input = ctk_get_channel(file)->follow_input;
    int descriptor = open_same_inode(file);
    for (int i = 0; descriptor < 0 && errno == ENOENT && i < MAX_SCAN_COUNT; i++) {
        struct ctk_source scan = {.metadata = input->metadata};
        ctk_error error;
        ctk_discover_traces(&scan, &input->path, 1, &error);
        bool has_memory = locate_files(input, &scan);
        ctk_source_free(&scan);
        if (!has_memory) {
            errno = ENOMEM;
            return -1;
        }
        descriptor = open_same_inode(file);
    }
    if (descriptor >= 0 || errno != ENOENT)
        return descriptor;
    const struct entry *entry =
        ctk_map_find(&input->entries, file->version.inode, sizeof file->version.inode);
    /* The file may have been replaced by a longer copy. */
    struct ctk_file copy = {.path = file->path, .descriptor = -1};
    struct ctk_file_status status;
    if (entry->channel == ctk_get_channel(file) && ctk_storage_get_status(file->path, &status) &&
        is_continuation(entry, &copy, status.version.size))
        return ctk_storage_open(file->path);
    errno = ENOENT;
    return -1;
}

static bool is_unlinked(const struct ctk_follow_input *input, const struct entry *entry)
{
    struct ctk_file_status status;
    return get_file_status(&entry->channel->file, &status)
               ? status.is_unlinked
               : entry->scan_number != input->scan_number;
}

/* Tools such as rsync replace a file by a longer copy. If `file` is such a copy, moves the
 * original's channel to `entry`, passes it `file->descriptor`, and returns true. */
static bool replace_file(struct ctk_follow_input *input, const struct ctk_file *file,
                         struct entry *entry)
{
    for (size_t i = 0; i < input->active_entries.count; i++) {
        struct entry *previous = input->active_entries.items[i];
        struct ctk_file *replaced = &previous->channel->file;
        if (strcmp(replaced->path, file->path) != 0 || !is_unlinked(input, previous) ||
            !is_continuation(previous, file, file->size))
            continue;
        ctk_storage_close(&replaced->descriptor);
        replaced->version = file->version;
        retain_descriptor(replaced, file->descriptor);
        entry->channel = previous->channel;
        memcpy(entry->prefix, previous->prefix, PREFIX_SIZE);
        previous->channel = nullptr;
        input->active_entries.items[i] = entry;
        return true;
    }
    return false;
}

/* Gives `entry` a channel, which takes over `file->descriptor`. If the entry's previous channel has
 * ended, the new one continues at its offset. Returns false if memory runs out. */
static bool add_file_channel(struct ctk_follow_input *input, struct ctk_live *live,
                             const struct ctk_file *file, struct entry *entry)
{
    if (!CTK_RESERVE(input->arena, input->active_entries, input->active_entries.count + 1))
        return false;
    struct ctk_channel *channel = ctk_add_channel(live, file->path, file->name, file->descriptor);
    if (!channel)
        return false;
    channel->file.version = file->version;
    channel->file.reopen = reopen_file;
    channel->follow_input = input;
    channel->can_metadata_grow = true;
    retain_descriptor(&channel->file, file->descriptor);
    ctk_assign_channel(live, channel, file->trace_index);
    if (entry->channel) {
        channel->routed_size = channel->received_size = entry->channel->routed_size;
        channel->queue = entry->channel->queue;
        channel->file.has_uuid_mismatch = entry->channel->file.has_uuid_mismatch;
    }
    entry->channel = channel;
    input->active_entries.items[input->active_entries.count++] = entry;
    return true;
}

/* Starts following `file` once it has a first packet header to be sorted by, or certainly lacks
 * one. Until then, it is closed again and the result is CTK_OK. */
static ctk_status open_stream_file(struct ctk_follow_input *input, struct ctk_live *live,
                                   struct ctk_file file, struct entry *entry, ctk_error *error)
{
    file.descriptor = ctk_storage_open(file.path);
    struct ctk_file_status status;
    if (file.descriptor < 0 || !ctk_storage_get_open_status(file.descriptor, &status)) {
        ctk_storage_close(&file.descriptor);
        entry->version.size = 0;
        bool can_retry = (errno == EMFILE || errno == ENFILE) && !live->is_stopping;
        return errno == ENOENT || can_retry ? CTK_OK : ctk_fail_system(error, file.path);
    }
    /* If the channel has ended, the changed file may be a new one that reuses the inode. */
    if (entry->channel && !is_continuation(entry, &file, file.size))
        entry->channel = nullptr;
    entry->was_unlinked = false;
    entry->scan_number = input->scan_number;
    ctk_inherit_trace_settings(live->source, &file);
    ctk_file_classify_content(&file);
    /* The sort key does not depend on the UUID, which routing validates. */
    file.has_uuid_mismatch = true;
    ctk_packet_iterator_clear_cache(&live->packet_iterator);
    bool is_valid = ctk_packet_iterator_probe(&live->packet_iterator, &file, 0);
    bool is_incomplete = !is_valid && ctk_is_overrun_error(&live->packet_iterator.decoder.error);
    entry->first_packet_key =
        is_valid ? ctk_get_packet_sort_key(&live->packet_iterator.prefix, file.timing)
                 : (struct ctk_packet_sort_key){CTK_NO_TIME, CTK_NO_TIME};
    ctk_packet_iterator_clear_cache(&live->packet_iterator);
    bool is_non_stream_file = file.may_be_non_stream && !input->metadata;
    bool has_memory =
        !is_non_stream_file || entry->is_reported ||
        report_scanned_path(live, (ctk_notice){CTK_WARNED_VIOLATION, file.path, CTK_NO_OFFSET},
                            "not a data stream; skipped");
    entry->is_reported = is_non_stream_file;
    if (!is_incomplete && !is_non_stream_file && has_inode(&file, &status)) {
        if (replace_file(input, &file, entry) || add_file_channel(input, live, &file, entry))
            return CTK_OK;
        has_memory = false;
    }
    ctk_storage_close(&file.descriptor);
    return has_memory ? CTK_OK : ctk_fail_memory(error);
}

static int compare_first_packets(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    int order = CTK_COMPARE(a->first_packet_key.begin, b->first_packet_key.begin);
    order = order ? order : CTK_COMPARE(a->first_packet_key.sequence, b->first_packet_key.sequence);
    return order ? order : strverscmp(a->channel->file.path, b->channel->file.path);
}

/* Assigns `channel` and all other channels of its trace to `trace_index`. Those include deleted
 * files, which no scan finds but which may be waiting for this metadata. */
static void switch_trace(struct ctk_live *live, struct ctk_channel *channel, size_t trace_index)
{
    size_t previous_index = channel->file.trace_index;
    for (size_t i = 0; i < live->channels.count; i++)
        if (live->channels.items[i]->file.schema &&
            live->channels.items[i]->file.trace_index == previous_index)
            ctk_assign_channel(live, live->channels.items[i], trace_index);
    ctk_assign_channel(live, channel, trace_index);
}

static ctk_status add_new_files(struct ctk_follow_input *input, struct ctk_live *live,
                                ctk_error *error)
{
    const struct ctk_source *scan = &input->scan;
    size_t old_count = input->active_entries.count, trace_index = SIZE_MAX;
    const struct entry *trace = nullptr;
    for (const struct ctk_file *file = scan->files.items;
         file < scan->files.items + scan->files.count; file++) {
        if (file->trace_index != trace_index &&
            !load_metadata(input, live, &scan->traces.items[file->trace_index], &trace))
            return ctk_fail_memory(error);
        trace_index = file->trace_index;
        if (!trace || !trace->has_schema || !file->size)
            continue;
        struct entry *entry = find_or_add_entry(input, &file->version);
        if (!entry)
            return ctk_fail_memory(error);
        /* The inode has been reused, and the previous file's channel has not ended yet. */
        if (entry->channel && !entry->channel->has_ended &&
            entry->scan_number != input->scan_number)
            continue;
        struct ctk_file described = *file;
        described.trace_index = trace->trace_index;
        if ((!entry->channel || entry->channel->has_ended) &&
            update_version(entry, &file->version) &&
            open_stream_file(input, live, described, entry, error) != CTK_OK)
            return error->status;
        if (entry->channel && entry->channel->file.trace_index != trace->trace_index)
            switch_trace(live, entry->channel, trace->trace_index);
    }
    /* Channels are routed in list order, so the new files of each stream must be in time order. */
    size_t count = input->active_entries.count - old_count;
    if (count > 1)
        ctk_sort(input->active_entries.items + old_count, count, sizeof(struct entry *),
                 compare_first_packets);
    for (size_t i = 1; i <= count; i++)
        live->channels.items[live->channels.count - i] =
            input->active_entries.items[input->active_entries.count - i]->channel;
    return CTK_OK;
}

static void warn_about_file(const struct ctk_live *live, const struct ctk_channel *channel,
                            const char *message)
{
    ctk_add_diagnostic(
        &live->source->diagnostics,
        (ctk_notice){CTK_NOTICE_WARNING, .path = channel->file.path, .offset = CTK_NO_OFFSET}, "%s",
        message);
}

/* Sets `received_size` and `has_ended` of the entry's channel. */
static void update_file_size(const struct ctk_follow_input *input, const struct ctk_live *live,
                             struct entry *entry)
{
    struct ctk_channel *channel = entry->channel;
    struct ctk_file_status status;
    bool is_found = get_file_status(&channel->file, &status);
    /* A file counts as deleted only after two scans, because the second may find its
     * replacement. */
    bool was_unlinked = entry->was_unlinked;
    entry->was_unlinked = is_found ? status.is_unlinked : entry->scan_number != input->scan_number;
    bool is_deleted = was_unlinked && entry->was_unlinked;
    if (!is_found) {
        channel->has_ended = is_deleted;
        if (!is_deleted)
            return;
        entry->version.size = 0;
        warn_about_file(
            live, channel,
            "the file was deleted while the limit on open files kept it closed; packets "
            "that were written just before that are missing");
        return;
    }
    struct ctk_file_version version = status.version;
    bool is_changed = update_version(entry, &version);
    if (version.size < channel->received_size ||
        (is_changed && !is_continuation(entry, &channel->file, version.size))) {
        warn_about_file(live, channel, "the file has been overwritten; reading it from its start");
        channel->received_size = channel->routed_size;
        channel->has_ended = true;
        entry->version.size = 0;
        entry->channel = nullptr;
        return;
    }
    uint64_t size = ctk_find_written_size(channel, version.size);
    if (is_changed || !channel->routed_size || size != channel->received_size)
        ctk_file_read(&channel->file, entry->prefix, PREFIX_SIZE, 0);
    /* A preallocated file changes without growing. */
    channel->searched_size =
        is_changed && size == channel->received_size ? 0 : channel->searched_size;
    bool is_superseded = channel->queue && channel->queue->channel != channel && !is_changed &&
                         channel->routed_size == size;
    channel->has_ended = is_deleted || is_superseded || (live->is_stopping && size < version.size);
    channel->received_size = channel->has_ended ? version.size : size;
    entry->channel = is_deleted ? nullptr : channel;
}

/* This follows add_new_files: a file is complete once its successor exists, so its size must be
 * read after the successor has been found. */
static void update_file_sizes(struct ctk_follow_input *input, const struct ctk_live *live)
{
    size_t active_count = 0;
    bool has_free_descriptors = true;
    for (size_t i = 0; i < input->active_entries.count; i++) {
        struct entry *entry = input->active_entries.items[i];
        struct ctk_channel *channel = entry->channel;
        struct ctk_file *file = &channel->file;
        if (file->descriptor < 0 && has_free_descriptors &&
            entry->scan_number == input->scan_number)
            has_free_descriptors = retain_descriptor(file, ctk_storage_open(file->path));
        update_file_size(input, live, entry);
        if (!channel->has_ended)
            input->active_entries.items[active_count++] = entry;
    }
    input->active_entries.count = active_count;
}

/* Returns the time at which a diagnostic about `path` is due, or null if memory runs out. */
static int64_t *find_or_add_deadline(struct ctk_follow_input *input, const char *path)
{
    int64_t *deadline_ms = ctk_map_find_string(&input->diagnostic_deadlines, path);
    if (deadline_ms)
        return deadline_ms;
    deadline_ms = CTK_NEW(input->arena, int64_t, 1);
    const char *key = ctk_arena_format(input->arena, "%s", path);
    if (!deadline_ms || !key ||
        !ctk_map_insert_string(&input->diagnostic_deadlines, input->arena, key, deadline_ms,
                               nullptr))
        return nullptr;
    *deadline_ms = ctk_get_monotonic_ms() + DIAGNOSTIC_DELAY_MS;
    return deadline_ms;
}

/* A scan's diagnostic, such as one about streams without metadata, may be caused by a trace that is
 * being created. It is reported as a warning if it persists, and with its own kind only in the last
 * scan. Returns false if memory runs out. */
static bool report_scan_diagnostics(struct ctk_follow_input *input, const struct ctk_live *live)
{
    for (size_t i = 0; i < input->scan.diagnostics.list.count; i++) {
        ctk_notice diagnostic = input->scan.diagnostics.list.items[i];
        int64_t *deadline_ms = find_or_add_deadline(input, diagnostic.path);
        if (!deadline_ms)
            return false;
        bool is_final = live->is_stopping &&
                        (diagnostic.kind == CTK_NOTICE_DAMAGE || *deadline_ms != CTK_NEVER);
        if (!is_final && ctk_get_monotonic_ms() < *deadline_ms)
            continue;
        *deadline_ms = CTK_NEVER;
        diagnostic.kind = is_final ? diagnostic.kind : CTK_NOTICE_WARNING;
        if (!report_scanned_path(live, diagnostic, diagnostic.message))
            return false;
    }
    return true;
}

static ctk_status poll_files(struct ctk_input_source *base, struct ctk_live *live, ctk_error *error)
{
    struct ctk_follow_input *input = (struct ctk_follow_input *)base;
    int64_t start_ms = ctk_get_monotonic_ms();
    if (start_ms < base->next_poll_ms && !live->is_stopping)
        return CTK_OK;
    ctk_source_free(&input->scan);
    input->scan = (struct ctk_source){.timing = input->timing, .metadata = input->metadata};
    /* Other failures are ignored: the trace may not exist yet, or may be in the middle of a
     * rename. */
    if (ctk_discover_traces(&input->scan, &input->path, 1, error) == CTK_ERR_MEMORY)
        return CTK_ERR_MEMORY;
    int64_t now_ms = ctk_get_monotonic_ms();
    /* Uses the shorter of two scans, because one may be slow only because the process was
     * suspended. */
    base->next_poll_ms =
        now_ms + CTK_MAX(MIN_SCAN_INTERVAL_MS,
                         SCAN_PAUSE_FACTOR * CTK_MIN(now_ms - start_ms, input->scan_duration_ms));
    input->scan_duration_ms = now_ms - start_ms;
    input->scan_number++;
    if (!report_scan_diagnostics(input, live) || !locate_files(input, &input->scan))
        return ctk_fail_memory(error);
    ctk_status status = add_new_files(input, live, error);
    update_file_sizes(input, live);
    return status;
}

static void close_follow_input(struct ctk_input_source *base)
{
    ctk_source_free(&((struct ctk_follow_input *)base)->scan);
}

ctk_status ctk_open_follow_input(struct ctk_live *live, const char *path,
                                 const ctk_reader_options *options, ctk_error *error)
{
    struct ctk_arena *arena = &live->source->arena;
    struct ctk_follow_input *input = ctk_add_input_source(
        live, sizeof *input,
        (struct ctk_input_source){
            .poll = poll_files, .close = close_follow_input, .descriptor = -1});
    if (!input)
        return ctk_fail_memory(error);
    input->arena = arena;
    input->path = ctk_arena_format(arena, "%s", path);
    input->metadata =
        options->metadata ? ctk_arena_format(arena, "%s", options->metadata) : nullptr;
    if (!input->path || (options->metadata && !input->metadata))
        return ctk_fail_memory(error);
    input->timing = live->source->timing;
    input->timing.offset_ns = live->offset_ns;
    input->scan.metadata = input->metadata;
    live->can_metadata_grow = true;
    char real_path[PATH_MAX];
    struct ctk_file_status status;
    if (!ctk_storage_resolve_path(ctk_get_input_path(path), real_path) ||
        !ctk_storage_get_status(real_path, &status))
        return ctk_fail_system(error, path);
    bool is_directory = status.type == CTK_FILE_DIRECTORY;
    ctk_status scan_status = ctk_discover_traces(&input->scan, &path, 1, error);
    if (scan_status != CTK_OK && (scan_status != CTK_ERR_NO_TRACE || !is_directory))
        return scan_status;
    /* Without --metadata, a file stands for the trace that contains it. */
    if (!input->metadata && !is_directory)
        *strrchr(real_path, '/') = 0;
    const char *followed_path = ctk_arena_format(arena, "%s", real_path);
    return followed_path && CTK_TRY_PUSH(arena, live->followed_paths, followed_path)
               ? CTK_OK
               : ctk_fail_memory(error);
}
