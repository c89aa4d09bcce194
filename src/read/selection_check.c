#include "read/selection_check.h"

#include "text/glob.h"
#include "text/suggest.h"

enum candidate_kind { FIELD_NAMES, LABELS };

bool ctk_match_stream(const char *glob, const struct ctk_stream *stream)
{
    const struct ctk_file *file = stream->ranges->file;
    return ctk_match_name_or_glob(glob, strchr(glob, '/') ? file->path : file->name);
}

static ctk_status check_event_glob(const struct ctk_trace_set *trace_set, const char *glob,
                                   ctk_error *error)
{
    struct ctk_suggestion suggestion = {.name = glob};
    for (size_t i = 0; i < trace_set->event_classes.count; i++) {
        const char *name = ctk_event_class_name(trace_set->event_classes.items[i]);
        if (ctk_match_name_or_glob(glob, name))
            return CTK_OK;
        ctk_suggestion_add_candidate(&suggestion, name);
    }
    return ctk_fail(error, CTK_ERR_ARGUMENT, "no event is named `%s`%s", glob, suggestion.text);
}

static ctk_status check_stream_glob(const struct ctk_source *source, const char *glob,
                                    ctk_error *error)
{
    struct ctk_suggestion suggestion = {.name = glob};
    for (size_t i = 0; i < source->streams.count; i++) {
        if (ctk_match_stream(glob, &source->streams.items[i]))
            return CTK_OK;
        ctk_suggestion_add_candidate(&suggestion, source->streams.items[i].ranges->file->name);
    }
    return ctk_fail(error, CTK_ERR_ARGUMENT, "no stream is named `%s`%s", glob, suggestion.text);
}

static void add_candidates(struct ctk_suggestion *suggestion, const struct ctk_field *field,
                           enum candidate_kind kind)
{
    const struct ctk_mappings *mappings = field->field_class->mappings;
    if (mappings && kind == LABELS)
        ctk_suggestion_add_keys(suggestion, &mappings->by_name);
    for (size_t i = 0; i < ctk_get_child_count(field); i++) {
        if (kind == FIELD_NAMES)
            ctk_suggestion_add_candidate(suggestion, ctk_field_name(&field->children[i]));
        add_candidates(suggestion, &field->children[i], kind);
    }
}

static struct ctk_suggestion find_similar_name(const struct ctk_trace_set *trace_set,
                                               const char *name, enum candidate_kind kind)
{
    struct ctk_suggestion suggestion = {.name = name};
    for (size_t i = 0; i < trace_set->event_classes.count; i++)
        for (ctk_scope scope = CTK_PACKET_CONTEXT; scope <= CTK_PAYLOAD; scope++) {
            const ctk_field *root = ctk_event_class_scope(trace_set->event_classes.items[i], scope);
            if (root && scope != CTK_EVENT_HEADER)
                add_candidates(&suggestion, root, kind);
        }
    return suggestion;
}

static ctk_status fail_missing_field(const struct ctk_trace_set *trace_set, const char *path,
                                     bool is_right_operand, ctk_error *error)
{
    const char *dot = strrchr(path, '.'), *name = dot ? dot + 1 : path;
    struct ctk_suggestion suggestion = find_similar_name(trace_set, name, FIELD_NAMES);
    const char *hint = suggestion.text;
    if (!*hint && is_right_operand)
        hint = "; a string or a label needs quotes";
    else if (!suggestion.distance && strstr(hint, name))
        hint = ""; /* the same name, in a class that is not selected */
    return ctk_fail(error, CTK_ERR_ARGUMENT, "--where: no selected event has a field `%s`%s", path,
                    hint);
}

static ctk_status check_comparison(const struct ctk_trace_set *trace_set,
                                   const struct ctk_operand *left, const struct ctk_operand *right,
                                   ctk_error *error)
{
    if (!left->is_found)
        return fail_missing_field(trace_set, left->text, false, error);
    if (right->kind == CTK_OPERAND_FIELD && !right->is_found)
        return fail_missing_field(trace_set, right->text, true, error);
    if (!left->is_comparable && right->kind == CTK_OPERAND_TEXT)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "--where: `%s` is %s, which can't be %s a string",
                        left->text, left->type_description,
                        left->has_labels ? "ordered by" : "compared with");
    if (!left->is_comparable)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "--where: `%s` is %s, which can't be compared with `%s`", left->text,
                        left->type_description, right->text);
    if (!left->has_matching_label)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "--where: `%s` has no label `%s`%s", left->text,
                        right->text, find_similar_name(trace_set, right->text, LABELS).text);
    return CTK_OK;
}

static ctk_status check_expression(const struct ctk_trace_set *trace_set,
                                   const struct ctk_expression *expression, ctk_error *error)
{
    for (size_t i = 0; i < expression->terms.count; i++)
        if (check_expression(trace_set, expression->terms.items[i], error) != CTK_OK)
            return error->status;
    return expression->kind < CTK_EXPRESSION_COMPARISON
               ? CTK_OK
               : check_comparison(trace_set, &expression->left, &expression->right, error);
}

ctk_status ctk_check_selection(const struct ctk_trace_set *trace_set,
                               const ctk_selection *selection, const struct ctk_expression *where,
                               ctk_error *error)
{
    for (const char *const *glob = selection->events; *glob; glob++)
        if (check_event_glob(trace_set, *glob, error) != CTK_OK)
            return error->status;
    if (where && check_expression(trace_set, where, error) != CTK_OK)
        return error->status;
    /* A live stream may appear at any time. */
    for (const char *const *glob = selection->streams; *glob && !trace_set->live; glob++)
        if (check_stream_glob(&trace_set->source, *glob, error) != CTK_OK)
            return error->status;
    return CTK_OK;
}
