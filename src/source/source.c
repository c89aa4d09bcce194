/* Opens traces in these stages:
 *
 *   1. Discover the trace directories and their files (discovery.c).
 *   2. Parse the metadata of each trace, in parallel.
 *   3. Group the traces that share streams (trace_group.c).
 *   4. Index the packets of each file, in parallel (index.c).
 *   5. Drop unusable files and copies, and assemble the packet ranges into streams (streams.c).
 *   6. Verify the key of encrypted traces (content.c). */
#include "source/source.h"

#include "metadata/metadata.h"
#include "source/clock_offsets.h"
#include "source/content.h"
#include "source/file_copies.h"
#include "source/segment_file.h"
#include "storage/descriptor_budget.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct metadata_result {
    struct ctk_diagnostics diagnostics;
    ctk_error error;
};

/* Shared by the parallel tasks, each of which writes only the element of its trace or file. */
struct open_state {
    struct ctk_source *source;
    struct metadata_result *metadata_results; /* one for each trace */
    ctk_packet_ranges *file_ranges;           /* one for each file */
    atomic_bool out_of_memory;
};

struct trace_files {
    const struct ctk_source *source;
    size_t trace_index;
};

/* For metadata that declares no byte order. `streams` is a struct trace_files. */
static enum ctk_byte_order find_byte_order(const void *streams)
{
    const struct trace_files *files = streams;
    enum ctk_byte_order order = 0;
    for (size_t i = 0; !order && i < files->source->files.count; i++)
        if (files->source->files.items[i].trace_index == files->trace_index)
            order = ctk_file_find_byte_order(&files->source->files.items[i]);
    return order;
}

static void load_schema(void *context, size_t index)
{
    struct open_state *state = context;
    struct ctk_trace *trace = &state->source->traces.items[index];
    struct metadata_result *result = &state->metadata_results[index];
    struct ctk_metadata_buffer text;
    if (ctk_read_metadata(trace->metadata_path, &text, &result->diagnostics, &result->error) ==
        CTK_OK) {
        text.find_byte_order = find_byte_order;
        text.streams = &(struct trace_files){state->source, index};
        trace->schema = ctk_parse_metadata(trace->metadata_path, &text, ctk_compile_layout,
                                           &result->diagnostics, &result->error);
    }
    free(text.data);
}

/* Skips each trace whose metadata failed, with a diagnostic. Fails only if all of them did, or if
 * memory or descriptors ran out. */
static ctk_status collect_schemas(struct open_state *state, ctk_error *error)
{
    struct ctk_source *source = state->source;
    size_t loaded_count = 0;
    for (size_t i = 0; i < source->traces.count; i++) {
        const struct ctk_trace *trace = &source->traces.items[i];
        const struct metadata_result *result = &state->metadata_results[i];
        if (result->error.status == CTK_ERR_MEMORY)
            return ctk_fail_memory(error);
        if (result->error.system_error == EMFILE || result->error.system_error == ENFILE) {
            *error = result->error;
            return error->status;
        }
        loaded_count += trace->schema != nullptr;
        if (trace->schema)
            ctk_diagnostics_append(&source->diagnostics, &result->diagnostics);
        else
            ctk_add_diagnostic(&source->diagnostics,
                               (ctk_notice){CTK_CORRUPTION, trace->path, CTK_NO_OFFSET},
                               "skipped this trace: %s", result->error.message);
    }
    if (loaded_count)
        return CTK_OK;
    *error = state->metadata_results[0].error;
    return error->status;
}

static bool group_traces(struct ctk_source *source)
{
    for (size_t i = 0; i < source->traces.count; i++)
        if (!ctk_assign_trace_group(source, &source->traces.items[i]))
            return false;
    return true;
}

void ctk_inherit_trace_settings(struct ctk_source *source, struct ctk_file *file)
{
    const struct ctk_trace *trace = &source->traces.items[file->trace_index];
    file->schema = trace->schema;
    file->group = trace->group;
    file->exhaustion_errno = &source->exhaustion_errno;
    bool can_be_encrypted =
        trace->schema && trace->schema->coding_roles & CTK_ROLE(ENCRYPTION_SCHEME);
    file->key = can_be_encrypted || !source->accepts_plaintext ? source->key : nullptr;
    file->timing = source->timing;
    file->timing.offset_ns = trace->offset_ns;
}

static struct ctk_error_description describe_uuid_mismatch(const struct ctk_file *file,
                                                           const uint8_t *packet_uuid)
{
    char actual[CTK_UUID_TEXT_SIZE], expected[CTK_UUID_TEXT_SIZE];
    ctk_format_uuid(actual, packet_uuid);
    ctk_format_uuid(expected, file->schema->uuid);
    struct ctk_error_description description;
    snprintf(description.text, sizeof description.text,
             "the packets have UUID %s, but the metadata has UUID %s; if the metadata "
             "does describe them, give --ignore-uuid",
             actual, expected);
    return description;
}

ctk_status ctk_fail_uuid_mismatch(const struct ctk_file *file, const uint8_t *packet_uuid,
                                  ctk_error *error)
{
    return ctk_fail(error, CTK_ERR_METADATA, "%s: %s", file->path,
                    describe_uuid_mismatch(file, packet_uuid).text);
}

void ctk_warn_uuid_mismatch(struct ctk_source *source, const struct ctk_file *file)
{
    ctk_add_diagnostic(
        &source->diagnostics, (ctk_notice){CTK_WARNED_VIOLATION, file->path, CTK_NO_OFFSET},
        "no packet has the metadata's UUID; if the metadata is another trace's, the events "
        "will be wrong");
}

static void index_file(void *context, size_t index)
{
    struct open_state *state = context;
    struct ctk_file *file = &state->source->files.items[index];
    ctk_inherit_trace_settings(state->source, file);
    if (!file->schema || !file->size)
        return;
    /* If this fails, each read opens the file again and reports the error. */
    file->descriptor = ctk_storage_open_regular(file->path);
    ctk_file_classify_content(file);
    /* A file that was given explicitly as a stream is one, whatever its content. */
    if (state->source->metadata) {
        file->may_be_non_stream = false;
        file->foreign_format = nullptr;
    }
    if (!file->foreign_format && !ctk_index_file(file, &state->file_ranges[index]))
        state->out_of_memory = true;
    ctk_detect_segment_file(file, &state->file_ranges[index]);
    if (index >= state->source->descriptor_count)
        ctk_storage_close(&file->descriptor);
}

static void read_packet_uuid(const struct ctk_packet_range *range, uint8_t uuid[CTK_UUID_SIZE])
{
    struct ctk_packet_iterator iterator = {};
    ctk_packet_iterator_probe(&iterator, range->file, range->last_packet_offset);
    memcpy(uuid, iterator.prefix.roles.uuid, CTK_UUID_SIZE);
    ctk_packet_iterator_free(&iterator);
}

/* Reports the files of a foreign format or with a UUID mismatch, and removes their ranges. Fails if
 * a UUID mismatch leaves no stream to read. */
static ctk_status report_unusable_files(struct open_state *state, ctk_error *error)
{
    struct ctk_source *source = state->source;
    ctk_status status = CTK_OK;
    bool has_stream = false;
    for (size_t i = 0; i < source->files.count; i++) {
        const struct ctk_file *file = &source->files.items[i];
        ctk_packet_ranges *ranges = &state->file_ranges[i];
        if (file->foreign_format) {
            ctk_add_diagnostic(&source->diagnostics,
                               (ctk_notice){CTK_WARNED_VIOLATION, file->path, CTK_NO_OFFSET},
                               "not a data stream but %s; skipped", file->foreign_format);
        } else if (file->has_uuid_mismatch && source->ignores_uuid) {
            ctk_warn_uuid_mismatch(source, file);
        } else if (file->has_uuid_mismatch) {
            uint8_t packet_uuid[CTK_UUID_SIZE];
            read_packet_uuid(ranges->items, packet_uuid);
            ranges->count = 0;
            status = status == CTK_OK ? ctk_fail_uuid_mismatch(file, packet_uuid, error) : status;
            ctk_add_diagnostic(
                &source->diagnostics,
                (ctk_notice){CTK_CORRUPTION, file->path, CTK_NO_OFFSET, .count = file->size},
                "skipped this file: %s", describe_uuid_mismatch(file, packet_uuid).text);
        }
        has_stream |= ranges->count && ranges->items->stream_class;
    }
    return has_stream ? CTK_OK : status;
}

static bool assemble_streams(struct open_state *state)
{
    struct ctk_source *source = state->source;
    ctk_packet_ranges all_ranges = {};
    bool has_memory = ctk_drop_file_copies(source, state->file_ranges);
    for (size_t i = 0; i < source->files.count; i++)
        for (size_t j = 0; has_memory && j < state->file_ranges[i].count; j++)
            has_memory = CTK_TRY_PUSH(nullptr, all_ranges, state->file_ranges[i].items[j]);
    has_memory = has_memory && ctk_reconcile_clock_offsets(source, &all_ranges) &&
                 ctk_assemble_streams(source, &all_ranges);
    free(all_ranges.items);
    return has_memory;
}

static ctk_status index_files(struct open_state *state, struct ctk_pool *pool, ctk_error *error)
{
    struct ctk_source *source = state->source;
    state->file_ranges = CTK_NEW(&source->arena, ctk_packet_ranges, source->files.count);
    if (!state->file_ranges)
        return ctk_fail_memory(error);
    ctk_pool_for_each(pool, source->files.count, index_file, state);
    ctk_status status = state->out_of_memory ? ctk_fail_reading(source, error)
                                             : report_unusable_files(state, error);
    if (status == CTK_OK && (!assemble_streams(state) || source->diagnostics.out_of_memory))
        status = ctk_fail_reading(source, error);
    for (size_t i = 0; i < source->files.count; i++)
        free(state->file_ranges[i].items);
    return status;
}

ctk_status ctk_fail_reading(const struct ctk_source *source, ctk_error *error)
{
    errno = source->exhaustion_errno;
    return errno ? ctk_fail_system(error, "opening a data stream file") : ctk_fail_memory(error);
}

ctk_status ctk_source_open(struct ctk_source *source, const char *const *paths, size_t path_count,
                           struct ctk_pool *pool, ctk_error *error)
{
    if (!path_count)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "no input was given");
    ctk_status status = ctk_discover_traces(source, paths, path_count, error);
    if (status != CTK_OK)
        return status;
    struct open_state state = {.source = source,
                               .metadata_results =
                                   calloc(source->traces.count, sizeof *state.metadata_results)};
    if (!state.metadata_results)
        return ctk_fail_memory(error);
    source->descriptor_count = ctk_storage_reserve_descriptors(source->files.count);
    ctk_pool_for_each(pool, source->traces.count, load_schema, &state);
    status = collect_schemas(&state, error);
    for (size_t i = 0; i < source->traces.count; i++)
        ctk_diagnostics_free(&state.metadata_results[i].diagnostics);
    free(state.metadata_results);
    if (status == CTK_OK)
        status = group_traces(source) ? index_files(&state, pool, error) : ctk_fail_memory(error);
    if (status == CTK_OK)
        status = ctk_verify_key(source, error);
    /* A read that failed for lack of descriptors may have caused its file to be misclassified. */
    return source->exhaustion_errno ? ctk_fail_reading(source, error) : status;
}

void ctk_source_free(struct ctk_source *source)
{
    for (size_t i = 0; i < source->files.count; i++)
        ctk_storage_close(&source->files.items[i].descriptor);
    for (size_t i = 0; i < source->traces.count; i++)
        if (!source->traces.items[i].borrows_schema)
            ctk_schema_free(source->traces.items[i].schema);
    ctk_storage_release_descriptors(source->descriptor_count);
    ctk_diagnostics_free(&source->diagnostics);
    ctk_arena_free(&source->arena);
}
