/* Compiles a selection into a predicate for each event class and a flag for each stream. Live input
 * adds classes and streams, so the compilation can continue where it stopped. */
#include "base/jump_allocator.h"
#include "filter/predicate.h"
#include "read/iterator_state.h"
#include "read/selection_check.h"
#include "text/glob.h"

#include <stdlib.h>

struct ctk_compiled_selection {
    struct ctk_arena arena; /* owns all that the other members point to */
    ctk_selection options;  /* its glob lists are copies, and never null */
    struct ctk_expression *where;
    CTK_VECTOR(const struct ctk_predicate *) predicates; /* by class */
    CTK_VECTOR(bool) is_stream_selected;                 /* empty if no stream is named */
    bool excludes_events;
};

static bool match_any_glob(const char *const *globs, const char *name)
{
    while (*globs && !ctk_match_name_or_glob(*globs, name))
        globs++;
    return *globs != nullptr;
}

static const struct ctk_predicate *compile_class(const struct ctk_jump_allocator *allocator,
                                                 const struct ctk_compiled_selection *selection,
                                                 const struct ctk_event_class *event_class)
{
    const ctk_selection *options = &selection->options;
    const char *name = ctk_event_class_name(event_class);
    if ((*options->events && !match_any_glob(options->events, name)) ||
        match_any_glob(options->excluded_events, name) ||
        (options->has_log_level && event_class->log_level > options->log_level))
        return &ctk_false_predicate;
    return selection->where ? ctk_compile_predicate(allocator, selection->where, event_class)
                            : &ctk_true_predicate;
}

static const char *const *copy_globs(const struct ctk_jump_allocator *allocator,
                                     const char *const *globs)
{
    CTK_VECTOR(const char *) copies = {};
    for (; globs && *globs; globs++)
        CTK_MUST_PUSH(allocator, copies, ctk_must_copy_string(allocator, *globs));
    CTK_MUST_PUSH(allocator, copies, nullptr);
    return copies.items;
}

static void parse_options(const struct ctk_jump_allocator *allocator,
                          struct ctk_compiled_selection *selection, ctk_error *error)
{
    ctk_selection *options = &selection->options;
    options->events = copy_globs(allocator, options->events);
    options->excluded_events = copy_globs(allocator, options->excluded_events);
    options->streams = copy_globs(allocator, options->streams);
    if (options->where)
        selection->where = ctk_parse_expression(allocator, options->where, error);
}

static void compile_new_items(const struct ctk_jump_allocator *allocator,
                              struct ctk_compiled_selection *selection,
                              const struct ctk_trace_set *trace_set)
{
    for (size_t i = selection->predicates.count; i < trace_set->event_classes.count; i++) {
        const struct ctk_predicate *predicate =
            compile_class(allocator, selection, trace_set->event_classes.items[i]);
        CTK_MUST_PUSH(allocator, selection->predicates, predicate);
        selection->excludes_events |= predicate != &ctk_true_predicate;
    }
    if (!*selection->options.streams)
        return;
    for (size_t i = selection->is_stream_selected.count; i < trace_set->source.streams.count; i++) {
        const char *const *glob = selection->options.streams;
        while (*glob && !ctk_match_stream(*glob, &trace_set->source.streams.items[i]))
            glob++;
        CTK_MUST_PUSH(allocator, selection->is_stream_selected, *glob != nullptr);
    }
}

/* Compiles the classes and streams that `selection` lacks. If `is_new`, it parses the options
 * first. */
static ctk_status compile_selection(struct ctk_compiled_selection *selection,
                                    const struct ctk_trace_set *trace_set, bool is_new,
                                    ctk_error *error)
{
    jmp_buf error_jump;
    const struct ctk_jump_allocator allocator = {&selection->arena, &error_jump};
    switch (setjmp(error_jump)) {
    case CTK_OK:
        if (is_new)
            parse_options(&allocator, selection, error);
        compile_new_items(&allocator, selection, trace_set);
        return CTK_OK;
    case CTK_ERR_MEMORY:
        return ctk_fail_memory(error);
    default:
        return error->status;
    }
}

/* A name that matches nothing is only a warning while the metadata may still declare it. */
static ctk_status check_names(struct ctk_iterator *iterator,
                              const struct ctk_compiled_selection *selection, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = iterator->trace_set;
    ctk_status status =
        ctk_check_selection(trace_set, &selection->options, selection->where, error);
    if (status == CTK_OK || !ctk_may_metadata_grow(trace_set))
        return status;
    if (trace_set->source.traces.count)
        ctk_add_diagnostic(&iterator->diagnostics,
                           (ctk_notice){CTK_NOTICE_WARNING,
                                        .path = trace_set->source.traces.items->path,
                                        .offset = CTK_NO_OFFSET},
                           "so far, %s", error->message);
    return CTK_OK;
}

/* The tables move when they grow. */
static void update_iterator_tables(struct ctk_iterator *iterator)
{
    const struct ctk_compiled_selection *selection = iterator->selection;
    iterator->is_stream_selected = selection->is_stream_selected.items;
    iterator->predicates = selection->excludes_events ? selection->predicates.items : nullptr;
}

void ctk_free_selection(struct ctk_compiled_selection *selection)
{
    if (selection)
        ctk_arena_free(&selection->arena);
    free(selection);
}

static ctk_status replace_selection(struct ctk_iterator *iterator, const ctk_selection *selection,
                                    ctk_error *error)
{
    ctk_selection options = {};
    ctk_copy_options(&options, sizeof options, selection);
    if (ctk_require_unstarted(iterator, error) != CTK_OK ||
        (options.has_segment &&
         ctk_require_segment(iterator->trace_set, options.segment, error) != CTK_OK))
        return error->status;
    struct ctk_compiled_selection *compiled = malloc(sizeof *compiled);
    if (!compiled)
        return ctk_fail_memory(error);
    *compiled = (struct ctk_compiled_selection){.options = options};
    if (compile_selection(compiled, iterator->trace_set, true, error) != CTK_OK ||
        check_names(iterator, compiled, error) != CTK_OK) {
        ctk_free_selection(compiled);
        return error->status;
    }
    ctk_iterator_rewind(iterator);
    ctk_free_selection(iterator->selection);
    iterator->selection = compiled;
    iterator->limit = options.has_limit ? options.limit : UINT64_MAX;
    iterator->has_segment = options.has_segment;
    iterator->segment = options.segment;
    update_iterator_tables(iterator);
    return CTK_OK;
}

ctk_status ctk_iterator_select(struct ctk_iterator *iterator, const ctk_selection *selection,
                               struct ctk_batch_filter *derived_filter, ctk_error *error)
{
    ctk_status status = replace_selection(iterator, selection, error);
    if (status == CTK_OK) {
        const struct ctk_expression *where = iterator->selection->where;
        free(iterator->derived_filter);
        iterator->derived_filter =
            where && ctk_uses_derived_fields(where) ? derived_filter : nullptr;
    }
    if (iterator->derived_filter != derived_filter)
        free(derived_filter);
    return status;
}

ctk_status ctk_extend_selection(struct ctk_iterator *iterator, ctk_error *error)
{
    if (!iterator->selection)
        return CTK_OK;
    ctk_status status = compile_selection(iterator->selection, iterator->trace_set, false, error);
    update_iterator_tables(iterator);
    return status;
}

bool ctk_iterator_selects_class(const struct ctk_iterator *iterator,
                                const ctk_event_class *event_class)
{
    return !iterator->predicates ||
           iterator->predicates[event_class->index] != &ctk_false_predicate;
}
