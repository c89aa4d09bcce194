/* The traces of a group are archives of one recording, and each repeats the metadata as far as it
 * had grown. The one with the most classes is the reference: its translation is the output schema,
 * and the classes of the others must equal its classes of the same ids. */
#include "write/output_trace.h"

#include "base/io.h"
#include "schema/coding.h"
#include "schema/counter.h"
#include "source/segment_file.h"
#include "write/output_clock.h"
#include "write/trace_path.h"
#include "write/translate.h"

#include <libgen.h>
#include <stdlib.h>

static constexpr size_t PACKET_SIZE = 1 << 20;
/* Smaller, because a reader keeps one decoded packet of each stream in memory. */
static constexpr size_t CODED_PACKET_SIZE = 256 << 10;

ctk_status ctk_check_destination(const struct ctk_destination *destination)
{
    const struct ctk_source *source = &destination->trace_set->source;
    size_t count = 0;
    for (size_t i = 0; destination->options.single_trace && i < source->traces.count; i++)
        count += source->traces.items[i].group == i;
    return count > 1 ? ctk_fail(destination->error, CTK_ERR_ARGUMENT,
                                "the input is %zu traces, which can't share one directory", count)
                     : CTK_OK;
}

static struct ctk_schema *get_current_schema(const struct ctk_output_trace *output)
{
    return output->schemas.items[output->schemas.count - 1];
}

static const struct ctk_event_class *find_matching_class(const struct ctk_schema *schema,
                                                         const struct ctk_event_class *event_class)
{
    return ctk_find_event_class(ctk_find_stream_class(schema, event_class->stream_class->id),
                                event_class->id);
}

/* Whether `reference` has an equal class for each class of `schema`. */
static bool is_schema_subset(const struct ctk_schema *schema, const struct ctk_schema *reference)
{
    for (size_t i = 0; i < schema->stream_classes.count; i++) {
        const struct ctk_stream_class *a = schema->stream_classes.items[i];
        const struct ctk_stream_class *b = ctk_find_stream_class(reference, a->id);
        if (!b || !ctk_are_field_types_equal(a->packet_context, b->packet_context) ||
            !ctk_are_field_types_equal(a->common_context, b->common_context))
            return false;
    }
    for (size_t i = 0; i < schema->event_classes.count; i++) {
        const struct ctk_event_class *a = schema->event_classes.items[i];
        const struct ctk_event_class *b = find_matching_class(reference, a);
        if (!b || strcmp(ctk_event_class_name(a), ctk_event_class_name(b)) != 0 ||
            !ctk_are_field_types_equal(a->specific_context, b->specific_context) ||
            !ctk_are_field_types_equal(a->payload, b->payload))
            return false;
    }
    return true;
}

/* Fills in `destination->classes` for the event classes of `trace`. */
static ctk_status map_classes(struct ctk_output_trace *output, const struct ctk_trace *trace)
{
    struct ctk_destination *destination = output->destination;
    const struct ctk_schema *schema = trace->schema;
    if (!is_schema_subset(schema, output->reference_trace->schema))
        return ctk_fail(destination->error, CTK_ERR_UNSUPPORTED,
                        "%s and %s are one recording but have different classes; convert "
                        "them one at a time",
                        trace->path, output->reference_trace->path);
    if (!CTK_RESERVE(nullptr, destination->classes, destination->trace_set->event_classes.count))
        return ctk_fail_memory(destination->error);
    for (size_t i = 0; i < schema->event_classes.count; i++) {
        const struct ctk_event_class *source = schema->event_classes.items[i];
        if (!ctk_compile_class_copy(&destination->classes.items[source->index], &output->arena,
                                    source,
                                    find_matching_class(get_current_schema(output), source)))
            return ctk_fail_memory(destination->error);
    }
    return CTK_OK;
}

/* Inputs with one UUID but different clock offsets or frequencies become separate traces. Those
 * need different UUIDs, or they would be read back as one group. Returns false if memory runs
 * out. */
static bool make_identity_unique(struct ctk_schema *schema, struct ctk_arena *arena,
                                 size_t group_ordinal)
{
    for (size_t i = 0; i < sizeof(uint32_t); i++)
        schema->uuid[CTK_UUID_SIZE - 1 - i] ^= (uint8_t)(group_ordinal >> 8 * i);
    if (!group_ordinal || !schema->identity.uid)
        return true;
    schema->identity.uid = ctk_arena_format(arena, "%s-%zu", schema->identity.uid, group_ordinal);
    return schema->identity.uid != nullptr;
}

/* Returns false if an offset overflows. */
static bool set_clocks(const struct ctk_output_trace *output, struct ctk_schema *schema)
{
    const struct ctk_trace_set *trace_set = output->destination->trace_set;
    size_t schema_count = output->schemas.count;
    for (size_t i = 0; i < schema->clocks.count; i++) {
        struct ctk_clock_class *clock = schema->clocks.items[i];
        /* Packets have been written with the clocks of the previous schema. */
        const struct ctk_clock_class *previous =
            schema_count > 1
                ? ctk_map_find_string(&output->schemas.items[schema_count - 2]->clocks_by_id,
                                      clock->id)
                : nullptr;
        /* Traces that were correlated by force must still be correlated when they are read back. */
        clock->is_unix_epoch |= trace_set->options.force_correlate;
        if (previous)
            *clock = *previous;
        else if (!ctk_set_output_clock(clock, &trace_set->source, output->reference_trace->group))
            return false;
    }
    return true;
}

/* Translates the schema of `reference`, and maps the group's traces with an index below `count` to
 * it. */
static ctk_status set_reference_trace(struct ctk_output_trace *output,
                                      const struct ctk_trace *reference, size_t count)
{
    const struct ctk_destination *destination = output->destination;
    const struct ctk_trace_set *trace_set = destination->trace_set;
    const ctk_convert_options *options = &destination->options;
    const struct ctk_trace *traces = trace_set->source.traces.items;
    ctk_error *error = destination->error;
    const struct ctk_trace *copy = ctk_arena_copy(&output->arena, reference, sizeof *reference);
    if (!copy || !CTK_RESERVE(&output->arena, output->schemas, output->schemas.count + 1))
        return ctk_fail_memory(error);
    output->reference_trace = copy;
    struct ctk_translation translation = {
        .version = options->version ? options->version : reference->schema->version,
        .order = options->byte_order,
        .coding = options->coding,
        .may_grow = ctk_may_metadata_grow(trace_set),
        .variable_bits = destination->variable_bits,
    };
    struct ctk_schema *schema = ctk_translate_schema(reference->schema, translation, error);
    if (!schema)
        return error->status;
    output->schemas.items[output->schemas.count++] = schema;
    if (!ctk_remove_counter_widths(schema, &output->arena) ||
        !make_identity_unique(schema, &output->arena, traces[reference->group].group_ordinal))
        return ctk_fail_memory(error);
    if (!set_clocks(output, schema))
        return ctk_fail(error, CTK_ERR_ARGUMENT, "the clock offset is too large");
    for (size_t i = reference->group; i < count; i++)
        if (traces[i].group == reference->group && map_classes(output, &traces[i]) != CTK_OK)
            return error->status;
    return CTK_OK;
}

static bool has_more_classes(const struct ctk_trace *trace, const struct ctk_trace *other)
{
    const struct ctk_schema *a = trace->schema, *b = other->schema;
    return a->event_classes.count + a->stream_classes.count >
           b->event_classes.count + b->stream_classes.count;
}

static void prepare_destination(struct ctk_destination *destination)
{
    if (destination->is_prepared)
        return;
    destination->is_prepared = true;
    ctk_clean_destination(destination->path);
    /* With `single_trace`, the trace becomes a numbered sibling of `path` if that exists, so only
     * the parent's permissions are certain to protect it. */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", destination->path);
    ctk_init_access(&destination->access, destination->options.single_trace ? dirname(path) : path);
    if (destination->options.coding.key)
        destination->access.level = CTK_ACCESS_OWNER;
}

static const struct ctk_read_access *update_access(struct ctk_destination *destination)
{
    ctk_add_reader_access(&destination->access, destination->reader, &destination->input_position);
    return &destination->access;
}

static void set_writer_mode(struct ctk_output_trace *output)
{
    /* Later files get the group and ACL that the metadata file got. */
    char path[PATH_MAX];
    ctk_join_path(path, output->staging.final_path, "metadata");
    ctk_writer_set_denied_mode(output->writer, ctk_get_denied_mode(&output->staging.access, path));
}

ctk_status ctk_update_output_trace_access(struct ctk_output_trace *output)
{
    struct ctk_staged_trace *staging = &output->staging;
    if (!output->is_published || update_access(output->destination)->level == staging->access.level)
        return CTK_OK;
    staging->access = output->destination->access;
    set_writer_mode(output);
    if (!staging->is_inside_final_path)
        ctk_restrict_file(&staging->access, staging->final_path);
    return ctk_restrict_entries(&staging->access, staging->final_path)
               ? CTK_OK
               : ctk_fail_system(output->destination->error, staging->final_path);
}

static ctk_status start_writing(struct ctk_output_trace *output, size_t group)
{
    const struct ctk_destination *destination = output->destination;
    const struct ctk_source *source = &destination->trace_set->source;
    const struct ctk_trace *traces = source->traces.items, *reference = &traces[group];
    ctk_error *error = destination->error;
    for (size_t i = group; i < source->traces.count; i++)
        reference = traces[i].group == group && has_more_classes(&traces[i], reference) ? &traces[i]
                                                                                        : reference;
    char relative_path[PATH_MAX];
    ctk_format_trace_path(relative_path, reference->schema, traces[group].name);
    if (set_reference_trace(output, reference, source->traces.count) != CTK_OK ||
        ctk_stage_trace(&output->staging, destination->path,
                        destination->options.single_trace ? nullptr : relative_path,
                        error) != CTK_OK)
        return error->status;
    output->is_staged = true;
    const ctk_coding *coding = &destination->options.coding;
    ctk_writer_options options = {
        .size = sizeof options,
        .packet_size = ctk_get_coding_roles(coding) ? CODED_PACKET_SIZE : PACKET_SIZE,
        .coding = *coding,
        .jobs = ctk_pool_get_job_count(destination->trace_set->pool),
    };
    output->writer =
        ctk_writer_open(output->staging.path, get_current_schema(output), &options, error);
    return output->writer ? CTK_OK : error->status;
}

struct ctk_output_trace *ctk_open_output_trace(struct ctk_destination *destination, size_t group)
{
    struct ctk_output_trace *output = calloc(1, sizeof *output);
    if (!output) {
        ctk_fail_memory(destination->error);
        return nullptr;
    }
    output->destination = destination;

    prepare_destination(destination);
    ctk_status status = start_writing(output, group);
    if (status == CTK_OK)
        return output;
    ctk_close_output_trace(output, status);
    return nullptr;
}

ctk_status ctk_extend_output_trace(struct ctk_output_trace *output, const struct ctk_trace *trace)
{
    const struct ctk_destination *destination = output->destination;
    if (ctk_update_output_trace_access(output) != CTK_OK)
        return destination->error->status;

    if (!has_more_classes(trace, output->reference_trace))
        return map_classes(output, trace);
    size_t count = (size_t)(trace - destination->trace_set->source.traces.items) + 1;
    return set_reference_trace(output, trace, count) == CTK_OK
               ? ctk_writer_extend_schema(output->writer, get_current_schema(output),
                                          destination->error)
               : destination->error->status;
}

static ctk_status finish_staging(struct ctk_output_trace *output, ctk_status status)
{
    const struct ctk_destination *destination = output->destination;
    output->is_staged = false;
    output->staging.access = *update_access(output->destination);
    status = ctk_finish_staged_trace(&output->staging, status, destination->error);
    if (status == CTK_OK && destination->options.created)
        destination->options.created(destination->listener ? destination->listener->context
                                                           : nullptr,
                                     output->staging.final_path);
    return status;
}

ctk_status ctk_publish_output_trace(struct ctk_output_trace *output)
{
    ctk_error *error = output->destination->error;
    if (finish_staging(output, CTK_OK) != CTK_OK)
        return error->status;
    output->is_published = true;
    set_writer_mode(output);
    return ctk_writer_set_path(output->writer, output->staging.final_path, error);
}

ctk_status ctk_close_output_trace(struct ctk_output_trace *output, ctk_status status)
{
    ctk_error ignored_error;
    if (status == CTK_OK)
        status = ctk_update_output_trace_access(output);
    ctk_status close_status = ctk_writer_close(
        output->writer, status == CTK_OK ? output->destination->error : &ignored_error);
    status = status == CTK_OK ? close_status : status;
    if (output->is_staged)
        status = finish_staging(output, status);
    for (size_t i = 0; i < output->schemas.count; i++)
        ctk_schema_free(output->schemas.items[i]);
    ctk_arena_free(&output->arena);
    free(output);
    return status;
}

/* Returns `file_name` without its segment suffix, numbered if it is in use or is not a valid stream
 * name. Returns null if memory runs out. */
static const char *allocate_stream_name(struct ctk_output_trace *output, const char *file_name)
{
    struct ctk_arena *arena = &output->arena;
    size_t base_length;
    ctk_parse_segment_file_name(file_name, &base_length);
    const char *base_name = ctk_arena_copy(arena, file_name, base_length), *name = base_name;
    for (unsigned number = 1;
         name && (!ctk_is_stream_name(name) || ctk_map_find_string(&output->stream_names, name));
         number++)
        name = ctk_arena_format(arena, "%.200s-%u", base_name + strspn(base_name, "."), number);
    return name && ctk_map_insert_string(&output->stream_names, arena, name, name, nullptr)
               ? name
               : nullptr;
}

/* Stores the input stream's id, or an unused one if it has none or its id is in use in its class.
 * Returns false if memory runs out. */
static bool allocate_stream_id(struct ctk_output_trace *output,
                               const struct ctk_packet_range *first_range, uint64_t *id)
{
    uint64_t key[] = {first_range->stream_class->id, first_range->has_stream_id
                                                         ? first_range->stream_id
                                                         : output->next_stream_id++};
    while (ctk_map_find(&output->stream_ids, key, sizeof key))
        key[1] = output->next_stream_id++;
    *id = key[1];
    const void *key_copy = ctk_arena_copy(&output->arena, key, sizeof key);
    return key_copy && ctk_map_insert(&output->stream_ids, &output->arena, key_copy, sizeof key,
                                      key_copy, nullptr);
}

struct ctk_stream_copy ctk_start_stream_copy(struct ctk_output_trace *output,
                                             const struct ctk_packet_range *first_range)
{
    const struct ctk_destination *destination = output->destination;
    struct ctk_stream_copy copy = {
        .options = &destination->options,
        .classes = destination->classes.items,
        .writer = output->writer,
        .name = allocate_stream_name(output, first_range->file->name),
        .offset_ns = first_range->file->timing.offset_ns,
    };
    if (copy.name && allocate_stream_id(output, first_range, &copy.id))
        copy.stream = ctk_writer_add_stream_with_id(
            output->writer, copy.name, first_range->stream_class->id, &copy.id, destination->error);
    else
        ctk_fail_memory(destination->error);
    return copy;
}
