/* Resolves field locations to the fields that hold lengths and selectors.
 *
 * A search starts at the location's origin and follows one path element for each structure. At an
 * array, optional or variant that contains the referring field, it continues in the child that
 * contains it. At any other optional or variant, it continues in every child, so a location can
 * have several targets, of which at most one exists in an event. Each target must precede the
 * referring field. */
#include "schema/builder.h"
#include "text/suggest.h"

#include <stdio.h>
#include <string.h>

constexpr size_t MAX_PATH_LENGTH = (size_t)2 * CTK_MAX_NESTING;

struct search {
    struct ctk_builder *builder;
    struct ctk_field *field; /* the field that has `location` */
    const struct ctk_location *location;
    CTK_VECTOR(const struct ctk_field *) targets;
};

/* A path through a variant visits every option, and a variant that is selected by name copies the
 * ranges of its labels. Both count toward the builder's limit. */
static void consume_budget(const struct search *search, size_t step_count)
{
    ctk_consume_budget(search->builder, step_count, search->field->field_class->position,
                       "resolving field locations");
}

[[noreturn]] static void fail_location(const struct search *search, const char *reason)
{
    char path[256] = "";
    for (size_t i = 0, size = 0; i < search->location->path.count && size < sizeof path; i++) {
        const char *name = search->location->path.items[i];
        size += (size_t)snprintf(path + size, sizeof path - size, "%s%s", i ? "." : "",
                                 name ? name : "(parent)");
    }
    const struct ctk_field *field = search->field;
    ctk_fail_invalid(search->builder, field->field_class->position, "`%s`, the %s of %s, %s", path,
                     field->kind >= CTK_OPTIONAL ? "selector" : "length",
                     ctk_get_field_path(field).text, reason);
}

/* Fails because `name` doesn't exist. Suggests a member of `structure`, or with
 * `includes_ancestors` also of its ancestors. */
[[noreturn]] static void fail_unknown_name(const struct search *search,
                                           const struct ctk_field *structure, const char *name,
                                           bool includes_ancestors)
{
    struct ctk_suggestion suggestion = {.name = name};
    for (; name && structure; structure = includes_ancestors ? structure->parent : nullptr)
        for (size_t i = 0; i < ctk_get_child_count(structure); i++)
            if (&structure->children[i] != search->field)
                ctk_suggestion_add_candidate(&suggestion, ctk_field_name(&structure->children[i]));
    fail_location(search,
                  ctk_must_format(&search->builder->scratch, "doesn't exist%s", suggestion.text));
}

/* Returns the child of `ancestor` whose subtree contains `field`, or null. */
static const struct ctk_field *find_child_containing(const struct ctk_field *ancestor,
                                                     const struct ctk_field *field)
{
    while (field && field->parent != ancestor)
        field = field->parent;
    return field;
}

static const struct ctk_field *get_enclosing_structure(const struct ctk_field *field)
{
    do
        field = field->parent;
    while (field && field->kind != CTK_STRUCTURE);
    return field;
}

/* Follows the path from its element `path_index`, starting at the field `current`. */
static void follow_path(struct search *search, const struct ctk_field *current, size_t path_index)
{
    consume_budget(search, 1);
    const struct ctk_field *inner = find_child_containing(current, search->field);
    if (current == search->field)
        fail_location(search, "leads to the field itself");
    if (current->kind >= CTK_ARRAY) {
        if (inner)
            follow_path(search, inner, path_index);
        else if (current->kind == CTK_ARRAY)
            fail_location(search, "is an array, or inside one that is not being decoded");
        for (size_t i = 0; !inner && i < ctk_get_child_count(current); i++)
            follow_path(search, &current->children[i], path_index);
        return;
    }
    if (path_index == search->location->path.count) {
        CTK_MUST_PUSH(&search->builder->scratch, search->targets, current);
        return;
    }
    const char *name = search->location->path.items[path_index];
    if (current->kind != CTK_STRUCTURE)
        fail_location(search, "leads through a field that is not a structure");
    const struct ctk_field *next =
        name ? ctk_find_child(current, name) : get_enclosing_structure(current);
    if (!next)
        fail_unknown_name(search, current, name, false);
    if (name && inner && next > inner)
        fail_location(search, "comes after it");
    uint32_t duplicate_position = name ? ctk_get_member(next)->duplicate_position : 0;
    if (duplicate_position && (!inner || duplicate_position < ctk_get_member(inner)->position))
        fail_location(search, "is ambiguous: several members have that name");
    follow_path(search, next, path_index + 1);
}

/* Returns the structure at which a TSDL relative path starts: the innermost one with an earlier
 * member `path[0]`, or else the latest earlier scope with it, or else the innermost one in which
 * that member contains or follows the field. Returns null if there is none. */
static const struct ctk_field *find_lookup_structure(const struct search *search,
                                                     struct ctk_field *const *scopes)
{
    const char *name = search->location->path.items[0];
    uint32_t declared_at = search->location->declared_at;
    const struct ctk_field *field = search->field, *fallback = nullptr;
    for (const struct ctk_field *current = field; current->parent; current = current->parent) {
        const struct ctk_field *parent = current->parent;
        const struct ctk_field *found =
            parent->kind == CTK_STRUCTURE ? ctk_find_child(parent, name) : nullptr;
        if (found && found >= current && !fallback)
            fallback = parent;
        if (found && found < current &&
            (!declared_at || ctk_find_member(parent->field_class, name)->position == declared_at))
            return parent;
    }
    for (unsigned scope = field->scope; scope--;)
        if (ctk_find_child(scopes[scope], name))
            return scopes[scope];
    return fallback;
}

static void find_targets(struct search *search, struct ctk_field *const *scopes)
{
    const struct ctk_location *location = search->location;
    if (location->path.count > MAX_PATH_LENGTH)
        fail_location(search, "has too many names");
    if (location->origin == CTK_FROM_SCOPE && location->scope > search->field->scope)
        fail_location(search, "is in a later scope");
    const struct ctk_field *origin = location->origin == CTK_FROM_SCOPE ? scopes[location->scope]
                                     : location->origin == CTK_FROM_PARENT
                                         ? get_enclosing_structure(search->field)
                                         : find_lookup_structure(search, scopes);
    if (!origin)
        fail_unknown_name(search, search->field->parent, location->path.items[0], true);
    follow_path(search, origin, 0);
    if (!search->targets.count)
        fail_location(search, "leads to no field");
    for (size_t i = 1; i < search->targets.count; i++)
        if (search->targets.items[i]->kind != search->targets.items[0]->kind)
            fail_location(search, "may be fields of different kinds");
}

/* In TSDL, the selector's label selects the option with the same name. */
static const ctk_range_set *get_label_ranges(const struct search *search,
                                             const struct ctk_member *option)
{
    const struct ctk_mappings *mappings = search->targets.items[0]->field_class->mappings;
    if (!mappings || search->targets.count > 1)
        fail_location(search, "is not an enumeration");
    const struct ctk_mapping *mapping =
        ctk_map_find_string(&mappings->by_name, option->source_name);
    const char *unescaped = option->source_name + (option->source_name[0] == '_');
    if (!mapping && ctk_find_member(search->field->field_class, unescaped) == option)
        mapping = ctk_map_find_string(&mappings->by_name, unescaped);
    return mapping ? &mapping->ranges : &option->ranges;
}

static void index_selection(const struct search *search)
{
    struct ctk_builder *builder = search->builder;
    const struct ctk_field_class *field_class = search->field->field_class;
    ctk_kind selector_kind = search->targets.items[0]->kind;
    struct ctk_range_index *index = CTK_MUST_NEW(&builder->allocator, struct ctk_range_index, 1);
    index->bias = selector_kind == CTK_SIGNED ? CTK_SIGN_BIAS : 0;

    bool is_boolean_selector = field_class->kind == CTK_OPTIONAL && selector_kind == CTK_BOOLEAN;
    if (!is_boolean_selector && selector_kind != CTK_UNSIGNED && selector_kind != CTK_SIGNED)
        fail_location(search, "is not an integer");
    struct ctk_range nonzero = {{1, false}, {UINT64_MAX, false}};
    const ctk_range_set true_ranges = {&nonzero, 1, 1};
    for (size_t i = 0; i < field_class->members.count; i++) {
        const struct ctk_member *option = &field_class->members.items[i];
        const ctk_range_set *ranges = is_boolean_selector ? &true_ranges : &option->ranges;
        if (!ranges->count && field_class->kind == CTK_OPTIONAL)
            fail_location(search, "is an integer, so the optional needs `selector-field-ranges`");
        if (!ranges->count)
            ranges = get_label_ranges(search, option);
        consume_budget(search, ranges->count);
        for (size_t j = 0; selector_kind == CTK_UNSIGNED && j < option->ranges.count; j++)
            if (option->ranges.items[j].lower.is_negative)
                ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, field_class->position,
                                      "%s has a negative range, but its selector is unsigned",
                                      ctk_get_field_path(search->field).text);
        ctk_range_index_add(index, &builder->allocator, ranges, (uint32_t)i);
    }
    ctk_range_index_finish(index, &builder->allocator);
    if (index->has_overlaps && builder->schema->version > 1)
        ctk_fail_invalid(builder, field_class->position, "the ranges of two options overlap");
    if (!index->ranges.count)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, field_class->position,
                              "no value of its selector chooses an option of %s",
                              ctk_get_field_path(search->field).text);
    search->field->selection = index;
}

void ctk_resolve_locations(struct ctk_builder *builder, struct ctk_field *const *scopes,
                           struct ctk_field *field)
{
    const struct ctk_field_class *field_class = field->field_class;
    if (field_class->is_fixed)
        return;
    if (field_class->location) {
        struct search search = {
            .builder = builder, .field = field, .location = field_class->location};
        find_targets(&search, scopes);
        if (field->kind >= CTK_OPTIONAL)
            index_selection(&search);
        else if (search.targets.items[0]->kind != CTK_UNSIGNED)
            fail_location(&search, "is not an unsigned integer");
        ctk_scope target_scope = search.targets.items[0]->scope;
        scopes[target_scope]->is_referenced_later |= target_scope != field->scope;
        if (builder->requires_explicit_scopes && target_scope != field->scope &&
            search.location->origin == CTK_FROM_NEAREST)
            ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, field_class->position,
                                  "`%s` is in the %s, so CTF 1.8 needs its whole path",
                                  search.location->path.items[0], ctk_scope_names[target_scope]);
        field->target_count = (uint32_t)search.targets.count;
        field->targets = ctk_must_copy(&builder->allocator, search.targets.items,
                                       search.targets.count * sizeof *field->targets);
    } else if (field->kind == CTK_VARIANT) {
        ctk_fail_invalid(builder, field_class->position, "variant %s has no tag",
                         ctk_get_field_path(field).text);
    }
    for (size_t i = 0; i < ctk_get_child_count(field); i++)
        ctk_resolve_locations(builder, scopes, &field->children[i]);
}
