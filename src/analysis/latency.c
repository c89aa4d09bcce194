#include "analysis/latency.h"

#include "text/glob.h"

#include <stdlib.h>

/* The `user_data` of a type that the filter excludes. */
static char excluded_type;

bool ctk_match_span_type(const ctk_span_filter *filter, const struct ctk_span_type *type)
{
    if (filter->kind_mask && !(filter->kind_mask >> type->kind & 1))
        return false;
    const char *const *glob = filter->name_globs;
    if (!glob || !*glob)
        return true;
    while (*glob && !ctk_match_name_or_glob(*glob, type->name))
        glob++;
    return *glob != nullptr;
}

/* Both return null if memory runs out. */

static struct ctk_latency_group *create_group(struct ctk_engine *engine,
                                              const struct ctk_span_type *type)
{
    struct ctk_latency_group *group = CTK_ENGINE_NEW(engine, struct ctk_latency_group);
    if (group)
        group->type = type;
    return group;
}

static struct ctk_latency_group *find_or_add_subgroup(struct ctk_latency *analysis,
                                                      const struct ctk_span_end *end)
{
    struct ctk_engine *engine = analysis->observer.engine;
    const uintptr_t type = (uintptr_t)end->span->type;
    ctk_bytes subgroup = analysis->get_subgroup(analysis->subgroup_context, end);
    size_t key_size = sizeof type + subgroup.size;
    if (!subgroup.data || !CTK_RESERVE(&engine->arena, analysis->subgroup_key, key_size)) {
        engine->out_of_memory = true;
        return nullptr;
    }
    char *key = analysis->subgroup_key.items;
    memcpy(mempcpy(key, &type, sizeof type), subgroup.data, subgroup.size);
    struct ctk_latency_group *group = ctk_map_find(&analysis->subgroups, key, key_size);
    if (group || !(group = create_group(engine, end->span->type)))
        return group;
    const char *stored_key = ctk_engine_copy_string(engine, (ctk_bytes){key, key_size});
    if (engine->out_of_memory || !ctk_map_insert(&analysis->subgroups, &engine->arena, stored_key,
                                                 key_size, group, nullptr)) {
        engine->out_of_memory = true;
        return nullptr;
    }
    group->subgroup = stored_key + sizeof type;
    return group;
}

static int compare_spans(const void *left, const void *right)
{
    const struct ctk_retained_span *a = left, *b = right;
    int order = CTK_COMPARE(b->duration, a->duration);
    return order ? order : CTK_COMPARE(a->sequence_number, b->sequence_number);
}

static void truncate_slowest(struct ctk_latency *analysis, size_t count)
{
    while (analysis->slowest.count > count) {
        struct ctk_retained_span *span = &analysis->slowest.items[--analysis->slowest.count];
        ctk_free_saved_event(&span->begin_event);
        ctk_free_saved_event(&span->end_event);
    }
}

/* Candidates accumulate up to twice the number that is needed, so each costs logarithmic time. */
static CTK_NOINLINE void retain_span(struct ctk_latency *analysis, const struct ctk_span_end *end)
{
    struct ctk_engine *engine = analysis->observer.engine;
    const struct ctk_span *span = end->span;
    bool moves_between_threads = span->type->kind == CTK_SPAN_USER;
    struct ctk_retained_span retained = {
        .type = span->type,
        .thread = ctk_get_thread_identity(span->thread),
        .last_thread_serial = (moves_between_threads ? engine->thread : span->thread)->serial,
        .segment = span->cpu->host->segment,
        .begin = span->begin,
        .duration = ctk_get_span_duration(end),
        .sequence_number = analysis->span_count,
    };
    if (!CTK_TRY_PUSH(nullptr, analysis->slowest, retained)) {
        engine->out_of_memory = true;
        return;
    }
    struct ctk_retained_span *copy = &analysis->slowest.items[analysis->slowest.count - 1];
    engine->out_of_memory |=
        !ctk_copy_saved_event(&copy->begin_event, &span->begin_event) ||
        !ctk_save_event(&copy->end_event, end->event, engine->event_class->has_element_tables);
    if (analysis->slowest.count / 2 < analysis->slowest_count)
        return;
    CTK_SORT(analysis->slowest, compare_spans);
    truncate_slowest(analysis, analysis->slowest_count);
    analysis->min_slow_duration = analysis->slowest.items[analysis->slowest_count - 1].duration + 1;
}

static void add_span(struct ctk_observer *observer, const struct ctk_span_end *end)
{
    struct ctk_latency *analysis = (struct ctk_latency *)observer;
    struct ctk_engine *engine = observer->engine;
    struct ctk_span_type *type = end->span->type;
    if (CTK_UNLIKELY(!type->user_data))
        type->user_data = ctk_match_span_type(&analysis->filter, type)
                              ? (void *)create_group(engine, type)
                              : &excluded_type;
    uint64_t duration = ctk_get_span_duration(end);
    if (!end->span->is_selected || type->user_data == &excluded_type ||
        duration < (uint64_t)analysis->filter.min_duration)
        return;
    struct ctk_latency_group *group =
        analysis->get_subgroup ? find_or_add_subgroup(analysis, end) : type->user_data;
    if (CTK_UNLIKELY(!group))
        return;
    if (CTK_UNLIKELY(!group->durations.count && !group->incomplete_count)) {
        group->index = analysis->groups.count;
        CTK_ENGINE_PUSH(engine, analysis->groups, group);
    }
    if (!end->is_complete) {
        group->incomplete_count++;
        return;
    }
    analysis->span_count++;
    group->self_duration += ctk_get_self_duration(end);
    engine->out_of_memory |= !ctk_add_duration(&group->durations, &engine->arena, duration);
    if (CTK_UNLIKELY(duration >= analysis->min_slow_duration))
        retain_span(analysis, end);
}

void ctk_start_latency(struct ctk_latency *analysis, struct ctk_engine *engine)
{
    analysis->observer = (struct ctk_observer){.on_span_end = add_span, .needs_saved_events = true};
    ctk_add_observer(engine, &analysis->observer);
}

static int compare_groups(const void *left, const void *right)
{
    const struct ctk_latency_group *a = *(struct ctk_latency_group *const *)left;
    const struct ctk_latency_group *b = *(struct ctk_latency_group *const *)right;
    int order = CTK_COMPARE(b->durations.total, a->durations.total);
    return order ? order : CTK_COMPARE(a->index, b->index);
}

void ctk_finish_latency(struct ctk_latency *analysis)
{
    CTK_SORT(analysis->groups, compare_groups);
    CTK_SORT(analysis->slowest, compare_spans);
    truncate_slowest(analysis, analysis->slowest_count);
}

void ctk_free_latency(struct ctk_latency *analysis)
{
    truncate_slowest(analysis, 0);
    free(analysis->slowest.items);
}
