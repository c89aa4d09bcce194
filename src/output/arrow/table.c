/* Compiles tables and event classes to Arrow columns and bindings. Static functions jump if memory
 * runs out; each external function sets the target. */
#include "output/arrow/table.h"

#include "text/suggest.h"

static void add_column(struct ctk_arrow_catalog *catalog, struct ctk_arrow_table *table,
                       size_t index)
{
    const struct ctk_jump_allocator *allocator = &catalog->tables.allocator;
    CTK_MUST_PUSH(allocator, table->column_indices, index);
    ctk_arrow_add_child(allocator, &table->root, 0,
                        ctk_arrow_describe_column(allocator, &table->model->columns.items[index]));
    if (catalog->variable_integers_as_text)
        ctk_arrow_use_digits(&table->root.children.items[table->root.children.count - 1]);
}

static void add_default_columns(struct ctk_arrow_catalog *catalog, struct ctk_arrow_table *table)
{
    if (table->column_indices.count)
        return;
    ctk_name_columns(&catalog->tables, table->model);
    for (size_t i = 0; i < table->model->columns.count; i++)
        add_column(catalog, table, i);
}

/* Adds the column `name` to each table that has one. */
static ctk_status select_column(struct ctk_arrow_catalog *catalog, const char *name,
                                ctk_error *error)
{
    struct ctk_suggestion suggestion = {.name = name};
    bool is_found = false;
    for (size_t i = 0; i < catalog->list.count; i++) {
        struct ctk_arrow_table *table = catalog->list.items[i];
        if (!table->model->columns.count)
            ctk_name_columns(&catalog->tables, table->model);
        for (size_t j = 0; j < table->model->columns.count; j++) {
            const char *candidate = table->model->columns.items[j].name;
            if (strcmp(candidate, name) == 0) {
                add_column(catalog, table, j);
                is_found = true;
            } else if (!is_found) {
                ctk_suggestion_add_candidate(&suggestion, candidate);
            }
        }
    }
    return is_found || !catalog->list.count
               ? CTK_OK
               : ctk_fail(error, CTK_ERR_ARGUMENT, "no selected table has a column `%s`%s", name,
                          suggestion.text);
}

/* Adds the columns in `names`, and deselects the tables that have none of them. */
static ctk_status select_columns(struct ctk_arrow_catalog *catalog, const char *const *names,
                                 ctk_error *error)
{
    struct ctk_map selected_names = {};
    if (!*names)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "the list of columns is empty");
    for (; *names; names++) {
        if (ctk_map_must_insert_string(&selected_names, &catalog->tables.allocator, *names,
                                       catalog))
            return ctk_fail(error, CTK_ERR_ARGUMENT, "column `%s` is listed twice", *names);
        if (select_column(catalog, *names, error) != CTK_OK)
            return error->status;
    }
    size_t selected_count = 0;
    for (size_t i = 0; i < catalog->list.count; i++)
        if (catalog->list.items[i]->column_indices.count)
            catalog->list.items[selected_count++] = catalog->list.items[i];
    catalog->list.count = selected_count;
    return CTK_OK;
}

static ctk_status select_tables(struct ctk_arrow_catalog *catalog, const ctk_arrow_options *options,
                                ctk_error *error)
{
    struct ctk_tables *tables = &catalog->tables;
    const struct ctk_jump_allocator *allocator = &tables->allocator;
    struct ctk_suggestion suggestion = {.name = options->table};
    catalog->variable_integers_as_text = options->variable_integers_as_text;
    for (size_t i = 0; i < tables->list.count; i++) {
        struct ctk_table *model = tables->list.items[i];
        /* A table that is selected by name is exported even if none of its events are selected. */
        if (options->table ? strcmp(options->table, model->name) == 0 : model->is_selected) {
            struct ctk_arrow_table table = {
                .model = model, .root = {.kind = CTK_ARROW_STRUCTURE, .name = "", .format = "+s"}};
            CTK_MUST_PUSH(allocator, catalog->list, ctk_must_copy(allocator, &table, sizeof table));
        } else if (options->table) {
            ctk_suggestion_add_candidate(&suggestion, model->name);
        }
    }
    if (options->table && !catalog->list.count)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "no table is named `%s`%s", options->table,
                        suggestion.text);
    if (options->columns && select_columns(catalog, options->columns, error) != CTK_OK)
        return error->status;
    for (size_t i = 0; i < catalog->list.count; i++) {
        struct ctk_arrow_table *table = catalog->list.items[i];
        table->index = i;
        ctk_map_must_insert_string(&catalog->by_name, allocator, table->model->name, table);
    }
    catalog->by_class =
        CTK_MUST_NEW(allocator, struct ctk_arrow_binding *, tables->trace_set->event_classes.count);
    return CTK_OK;
}

static bool have_same_layout(const struct ctk_arrow_binding *a, const struct ctk_arrow_binding *b)
{
    for (size_t i = 0; i < a->table->column_indices.count; i++)
        if (a->members[i] && !ctk_has_same_layout(a->members[i], b->members[i]))
            return false;
    return true;
}

static struct ctk_arrow_binding *bind_class(struct ctk_arrow_catalog *catalog,
                                            const ctk_event_class *event_class)
{
    struct ctk_tables *tables = &catalog->tables;
    struct ctk_arrow_binding **entry = &catalog->by_class[event_class->index];
    struct ctk_arrow_table *table =
        ctk_map_find_string(&catalog->by_name, tables->by_class.items[event_class->index]->name);
    if (!table)
        return *entry = &catalog->excluded;
    add_default_columns(catalog, table);
    ctk_columns columns = ctk_list_columns(tables, &tables->allocator, event_class);
    struct ctk_arrow_binding binding = {
        .table = table,
        .members =
            CTK_MUST_NEW(&tables->allocator, const struct ctk_field *, table->column_indices.count),
        .next = table->bindings};
    for (size_t i = 0; i < table->column_indices.count; i++)
        binding.members[i] = columns.items[table->column_indices.items[i]].member;
    for (struct ctk_arrow_binding *other = table->bindings; other; other = other->next)
        if (have_same_layout(&binding, other))
            return *entry = other;
    return *entry = table->bindings = ctk_must_copy(&tables->allocator, &binding, sizeof binding);
}

ctk_status ctk_arrow_select_tables(struct ctk_arrow_catalog *catalog,
                                   const ctk_arrow_options *options, ctk_error *error)
{
    if (setjmp(catalog->tables.error_jump))
        return ctk_fail_memory(error);
    return select_tables(catalog, options, error);
}

bool ctk_arrow_add_default_columns(struct ctk_arrow_catalog *catalog, struct ctk_arrow_table *table)
{
    if (setjmp(catalog->tables.error_jump))
        return false;
    add_default_columns(catalog, table);
    return true;
}

struct ctk_arrow_binding *ctk_arrow_bind_class(struct ctk_arrow_catalog *catalog,
                                               const ctk_event_class *event_class)
{
    if (setjmp(catalog->tables.error_jump))
        return nullptr;
    return bind_class(catalog, event_class);
}
