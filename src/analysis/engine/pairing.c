/* For each rule in order, and each event name that matches the rule's begin pattern, the text that
 * the wildcards captured is substituted into the end pattern. If an event has the resulting name,
 * the two are paired. The first rule that pairs a name determines its role. */
#include "analysis/engine/pairing.h"

#include "read/reader.h"

constexpr size_t MAX_WILDCARDS = 4;

static size_t count_wildcards(const char *pattern)
{
    size_t count = 0;
    for (; *pattern; pattern++)
        count += *pattern == '*';
    return count;
}

/* Stores in `captures` the shortest text that each wildcard can match. */
static bool match_pattern(const char *pattern, const char *name, ctk_bytes *captures)
{
    for (; *pattern != '*'; pattern++, name++)
        if (*pattern != *name || !*name)
            return *pattern == *name;
    pattern++;
    for (const char *end = name;; end++) {
        /* Only a position with the pattern's next character can continue the match. */
        if (*pattern != '*' && !(end = strchr(end, *pattern)))
            return false;
        *captures = (ctk_bytes){name, (size_t)(end - name)};
        if (match_pattern(pattern, end, captures + 1))
            return true;
        if (!*end)
            return false;
    }
}

/* Returns null if memory runs out. */
static const char *substitute_captures(struct ctk_arena *arena, const char *pattern,
                                       const ctk_bytes captures[static MAX_WILDCARDS])
{
    size_t size = strlen(pattern) + 1;
    for (size_t i = 0; i < MAX_WILDCARDS; i++)
        size += captures[i].size;
    char *text = CTK_NEW(arena, char, size);
    for (char *out = text; text && *pattern; pattern++) {
        if (*pattern == '*') {
            out = mempcpy(out, captures->data, captures->size);
            captures++;
        } else {
            *out++ = *pattern;
        }
    }
    return text;
}

/* Joins the captures with underscores. A rule without wildcards gives the common start of both
 * names, up to a separator: "app:job" for "app:job_queued" and "app:job_done". Returns null if
 * memory runs out. */
static const char *make_span_name(struct ctk_arena *arena, const struct ctk_span_rule *rule,
                                  const char *begin_name,
                                  const ctk_bytes captures[static MAX_WILDCARDS])
{
    static const char *const patterns[MAX_WILDCARDS] = {"*", "*_*", "*_*_*", "*_*_*_*"};
    size_t wildcard_count = count_wildcards(rule->begin), stem_size = 0;
    if (wildcard_count && captures->size)
        return substitute_captures(arena, patterns[wildcard_count - 1], captures);
    for (size_t i = 0; begin_name[i] && begin_name[i] == rule->end[i]; i++)
        stem_size = begin_name[i] == '_' ? i : stem_size;
    return stem_size ? ctk_arena_copy(arena, begin_name, stem_size) : begin_name;
}

/* Returns false if memory runs out. */
static bool set_begin_names(struct ctk_arena *arena, struct ctk_pairing *begin,
                            const char *begin_name, const ctk_bytes captures[static MAX_WILDCARDS])
{
    const struct ctk_span_rule *rule = begin->rule;
    begin->name = make_span_name(arena, rule, begin_name, captures);
    if (rule->title)
        begin->title = substitute_captures(arena, rule->title, captures);
    else
        begin->title = captures->size && !rule->title_field ? begin->name : begin_name;
    return begin->name && begin->title;
}

/* Sets `*has_paired` if the rule pairs any names. Returns false if memory runs out. */
static bool apply_rule(struct ctk_pairing_table *table, const struct ctk_trace_set *trace_set,
                       const struct ctk_span_rule *rule, bool *has_paired)
{
    for (size_t i = 0; i < trace_set->event_classes.count; i++) {
        const char *begin_name = ctk_event_class_name(trace_set->event_classes.items[i]);
        ctk_bytes captures[MAX_WILDCARDS] = {};
        if (!match_pattern(rule->begin, begin_name, captures))
            continue;
        const char *end_name = substitute_captures(table->arena, rule->end, captures);
        if (!end_name)
            return false;
        struct ctk_pairing *begin = ctk_map_find_string(&table->pairings_by_name, begin_name);
        struct ctk_pairing *end = ctk_map_find_string(&table->pairings_by_name, end_name);
        if (!end || end == begin || begin->role == CTK_SPAN_END || end->role == CTK_SPAN_BEGIN)
            continue;
        *has_paired = true;
        if (begin->role == CTK_SPAN_NONE) {
            *begin = (struct ctk_pairing){.role = CTK_SPAN_BEGIN,
                                          .rule = rule,
                                          .group = end->role == CTK_SPAN_END ? end->group : begin};
            if (!set_begin_names(table->arena, begin, begin_name, captures))
                return false;
        }
        if (end->role == CTK_SPAN_NONE)
            *end = (struct ctk_pairing){
                .role = CTK_SPAN_END, .rule = begin->rule, .group = begin->group};
    }
    return true;
}

static ctk_status check_wildcards(const struct ctk_span_rule *rule, ctk_error *error)
{
    size_t begin_count = count_wildcards(rule->begin);
    if (begin_count > MAX_WILDCARDS)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "the begin pattern `%s` has %zu wildcards; the maximum is %zu", rule->begin,
                        begin_count, MAX_WILDCARDS);
    const char *const patterns[] = {rule->end, rule->title ? rule->title : ""};
    for (size_t i = 0; i < CTK_COUNT(patterns); i++)
        if (count_wildcards(patterns[i]) > begin_count)
            return ctk_fail(error, CTK_ERR_ARGUMENT,
                            "the %s pattern `%s` has more wildcards (%zu) than the begin pattern "
                            "`%s` (%zu)",
                            i ? "title" : "end", patterns[i], count_wildcards(patterns[i]),
                            rule->begin, begin_count);
    return CTK_OK;
}

/* The lookups only validate the names of the fields. */
static ctk_status check_required_rule(const struct ctk_span_rule *rule, bool has_paired,
                                      ctk_reader *reader, ctk_error *error)
{
    if (!has_paired && !ctk_may_metadata_grow(ctk_get_trace_set(reader)))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "no two events are named `%s` and `%s`; `ctfkit stats` lists the names",
                        rule->begin, rule->end);
    if (*rule->keys && !ctk_reader_lookup(reader, rule->begin, *rule->keys, error))
        return error->status;
    if (rule->matching == CTK_MATCH_BY_KEY &&
        !ctk_reader_lookup(reader, rule->end, *rule->end_keys, error))
        return error->status;
    return CTK_OK;
}

/* Returns false if memory runs out. */
static bool add_new_names(struct ctk_pairing_table *table, const struct ctk_trace_set *trace_set)
{
    for (size_t i = 0; i < trace_set->event_classes.count; i++) {
        const char *name = ctk_event_class_name(trace_set->event_classes.items[i]);
        if (ctk_map_find_string(&table->pairings_by_name, name))
            continue;
        struct ctk_pairing *pairing = CTK_NEW(table->arena, struct ctk_pairing, 1);
        if (!pairing ||
            !ctk_map_insert_string(&table->pairings_by_name, table->arena, name, pairing, nullptr))
            return false;
    }
    return true;
}

ctk_status ctk_update_pairings(struct ctk_pairing_table *table, ctk_reader *reader,
                               ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    size_t old_name_count = table->pairings_by_name.count;
    if (!add_new_names(table, trace_set))
        return ctk_fail_memory(error);
    if (old_name_count && old_name_count == table->pairings_by_name.count)
        return CTK_OK;
    for (size_t i = 0; i < table->profiles->span_rules.count; i++) {
        const struct ctk_span_rule *rule = &table->profiles->span_rules.items[i];
        bool has_paired = false;
        if (check_wildcards(rule, error) != CTK_OK)
            return error->status;
        if (!apply_rule(table, trace_set, rule, &has_paired))
            return ctk_fail_memory(error);
        if (rule->is_required && check_required_rule(rule, has_paired, reader, error) != CTK_OK)
            return error->status;
    }
    return CTK_OK;
}

const struct ctk_pairing *ctk_get_pairing(const struct ctk_pairing_table *table,
                                          const ctk_event_class *event_class)
{
    return ctk_map_find_string(&table->pairings_by_name, ctk_event_class_name(event_class));
}
