/* The schema compiler of the table formats. Event classes with the same name and the same columns
 * share a table. Each shown member of a scope becomes a column, and a compound member becomes a
 * JSON column. */
#include "output/record.h"
#include "output/table/table.h"

/* Returns the first shown member at or after `*index`, and advances `*index` past it. Returns null
 * if there is none, or if `root` is null. */
static const struct ctk_field *get_next_member(const struct ctk_field *root, size_t *index)
{
    while (root && *index < ctk_get_child_count(root)) {
        const struct ctk_field *member = &root->children[(*index)++];
        if (ctk_field_is_shown(member))
            return member;
    }
    return nullptr;
}

/* Compares only shown members: the widths of the others, such as packet sizes, differ between the
 * 32-bit and 64-bit processes of one tracing session. */
static bool have_same_members(const struct ctk_field *a, const struct ctk_field *b)
{
    for (size_t i = 0, j = 0;;) {
        const struct ctk_field *first = get_next_member(a, &i), *second = get_next_member(b, &j);
        if (!first || !second)
            return first == second;
        if (strcmp(ctk_field_name(first), ctk_field_name(second)) != 0 ||
            !ctk_are_field_types_equal(first, second))
            return false;
    }
}

static bool have_same_columns(const ctk_event_class *a, const ctk_event_class *b)
{
    for (size_t i = CTK_RECORD_SCOPE_COUNT; i--;)
        if (!have_same_members(ctk_event_class_scope(a, ctk_record_scopes[i].scope),
                               ctk_event_class_scope(b, ctk_record_scopes[i].scope)))
            return false;
    return ctk_needs_cycles(a) == ctk_needs_cycles(b);
}

static struct ctk_table *find_or_add_table(struct ctk_tables *tables,
                                           const ctk_event_class *event_class)
{
    const char *name = ctk_event_class_name(event_class);
    struct ctk_table *last = nullptr, *table = ctk_map_find_string(&tables->by_name, name);
    for (; table; last = table, table = table->next_with_same_name)
        if (have_same_columns(table->event_class, event_class))
            return table;
    table = CTK_MUST_NEW(&tables->allocator, struct ctk_table, 1);
    table->event_class = event_class;
    if (last)
        last->next_with_same_name = table;
    else
        ctk_map_must_insert_string(&tables->by_name, &tables->allocator, name, table);
    CTK_MUST_PUSH(&tables->allocator, tables->list, table);
    return table;
}

static void assign_tables(struct ctk_tables *tables)
{
    const struct ctk_trace_set *trace_set = tables->trace_set;
    size_t first_new_index = tables->list.count;
    for (size_t i = tables->by_class.count; i < trace_set->event_classes.count; i++) {
        const ctk_event_class *event_class = trace_set->event_classes.items[i];
        CTK_MUST_PUSH(&tables->allocator, tables->by_class, find_or_add_table(tables, event_class));
        tables->by_class.items[i]->is_selected |= ctk_reader_selects(tables->reader, event_class);
    }
    /* Suffixes are assigned in a second pass, so that no suffixed name displaces the name of
     * another event class. */
    for (int allows_suffix = 0; allows_suffix <= 1; allows_suffix++) {
        for (size_t i = first_new_index; i < tables->list.count; i++) {
            struct ctk_table *table = tables->list.items[i];
            if (table->name)
                continue;
            const char *name = tables->format->escape_table_name(
                &tables->allocator, ctk_event_class_name(table->event_class));
            if (allows_suffix)
                table->name = ctk_claim_unique_name(&tables->names, name);
            else if (ctk_claim_name(&tables->names, name))
                table->name = name;
        }
    }
}

ctk_status ctk_tables_add_classes(struct ctk_format *pipeline_format, ctk_error *error)
{
    struct ctk_tables *tables = ctk_get_tables(pipeline_format);
    if (setjmp(tables->error_jump))
        return ctk_fail_memory(error);
    assign_tables(tables);
    return CTK_OK;
}

static enum ctk_column_type get_column_type(const struct ctk_field *field)
{
    if (field->is_non_native && field->kind != CTK_BOOLEAN)
        return CTK_COLUMN_NON_NATIVE;
    switch ((ctk_kind)field->kind) {
    case CTK_UNSIGNED:
    case CTK_BIT_ARRAY:
    case CTK_BIT_MAP:
        return CTK_COLUMN_UNSIGNED;
    case CTK_SIGNED:
        return CTK_COLUMN_SIGNED;
    case CTK_BOOLEAN:
        return CTK_COLUMN_BOOLEAN;
    case CTK_FLOAT:
        return CTK_COLUMN_FLOAT;
    case CTK_STRING:
        return ctk_field_encoding(field) == CTK_UTF8 ? CTK_COLUMN_STRING
                                                     : CTK_COLUMN_UTF16_OR_UTF32;
    case CTK_BLOB:
        return CTK_COLUMN_BLOB;
    default:
        return CTK_COLUMN_JSON;
    }
}

/* Adds the columns of the scope `root`, or one JSON column if the total would exceed `max_columns`.
 */
static void add_scope_columns(const struct ctk_jump_allocator *allocator, ctk_columns *columns,
                              const struct ctk_field *root, size_t max_columns,
                              bool stores_nan_as_null)
{
    size_t initial_count = columns->count, index = 0;
    for (const struct ctk_field *member; (member = get_next_member(root, &index));) {
        bool is_unwrapped = member->kind == CTK_OPTIONAL && member->children->kind != CTK_OPTIONAL;
        const struct ctk_field *field = is_unwrapped ? member->children : member;
        CTK_MUST_PUSH(allocator, *columns,
                      (struct ctk_column){get_column_type(field), member, field});
        if (field->field_class->mappings)
            CTK_MUST_PUSH(allocator, *columns,
                          (struct ctk_column){CTK_COLUMN_LABELS, member, field});
        if (stores_nan_as_null && is_unwrapped && field->kind == CTK_FLOAT &&
            !ctk_field_may_be_wide(field))
            CTK_MUST_PUSH(allocator, *columns,
                          (struct ctk_column){CTK_COLUMN_IS_NAN, member, field});
    }
    if (columns->count <= max_columns)
        return;
    columns->count = initial_count;
    CTK_MUST_PUSH(allocator, *columns, (struct ctk_column){CTK_COLUMN_JSON, root, root});
}

ctk_columns ctk_list_columns(const struct ctk_tables *tables,
                             const struct ctk_jump_allocator *allocator,
                             const ctk_event_class *event_class)
{
    ctk_columns columns = {};
    CTK_MUST_PUSH(allocator, columns, (struct ctk_column){.type = CTK_COLUMN_TIMESTAMP});
    if (ctk_needs_cycles(event_class))
        CTK_MUST_PUSH(allocator, columns, (struct ctk_column){.type = CTK_COLUMN_CYCLES});
    if (tables->has_multiple_traces)
        CTK_MUST_PUSH(allocator, columns, (struct ctk_column){.type = CTK_COLUMN_TRACE});
    CTK_MUST_PUSH(allocator, columns, (struct ctk_column){.type = CTK_COLUMN_STREAM});
    /* Each scope's limit reserves one column for each later scope. */
    for (size_t i = 0; i < CTK_RECORD_SCOPE_COUNT; i++)
        add_scope_columns(allocator, &columns,
                          ctk_event_class_scope(event_class, ctk_record_scopes[i].scope),
                          tables->format->max_columns - tables->derived_fields.count -
                              (CTK_RECORD_SCOPE_COUNT - 1 - i),
                          tables->format->stores_nan_as_null);
    for (size_t i = 0; i < tables->derived_fields.count; i++)
        CTK_MUST_PUSH(allocator, columns,
                      (struct ctk_column){.type = CTK_COLUMN_DERIVED,
                                          .derived_field = tables->derived_fields.items[i]});
    return columns;
}

static const char *get_preferred_name(const struct ctk_jump_allocator *allocator,
                                      const struct ctk_column *column)
{
    static const char *const builtin_names[] = {[CTK_COLUMN_TIMESTAMP] = "timestamp",
                                                [CTK_COLUMN_CYCLES] = "cycles",
                                                [CTK_COLUMN_TRACE] = "trace",
                                                [CTK_COLUMN_STREAM] = "stream"};
    if (column->type == CTK_COLUMN_DERIVED)
        return ctk_get_derived_name(column->derived_field);
    const struct ctk_field *member = column->member;
    if (member && !member->parent)
        return ctk_get_record_scope_name(member->scope);
    /* The previous column holds the number, and already has its name. */
    if (column->type == CTK_COLUMN_LABELS)
        return ctk_must_format(allocator, "%s_%s", column[-1].name,
                               column->field->kind == CTK_BIT_MAP ? "flags" : "label");
    if (column->type == CTK_COLUMN_IS_NAN)
        return ctk_must_format(allocator, "%s_is_nan", column[-1].name);
    return member ? ctk_make_utf8_name(allocator, ctk_field_name(member))
                  : builtin_names[column->type];
}

/* Columns claim their names in order of rank: the timestamp, then fields from the payload to the
 * packet context, then all other columns. */
constexpr int LAST_RANK = CTK_SCOPE_COUNT + 1;

static int get_naming_rank(const struct ctk_column *column)
{
    if (column->type == CTK_COLUMN_TIMESTAMP)
        return 0;
    return column->member && column->type != CTK_COLUMN_LABELS && column->type != CTK_COLUMN_IS_NAN
               ? CTK_SCOPE_COUNT - column->member->scope
               : LAST_RANK;
}

void ctk_name_columns(struct ctk_tables *tables, struct ctk_table *table)
{
    struct ctk_name_set names = {.allocator = &tables->allocator};
    ctk_columns columns = ctk_list_columns(tables, names.allocator, table->event_class);
    for (int rank = 0; rank <= LAST_RANK; rank++) {
        for (size_t i = 0; i < columns.count; i++) {
            struct ctk_column *column = &columns.items[i];
            if (get_naming_rank(column) != rank)
                continue;
            const char *name = get_preferred_name(names.allocator, column);
            if (rank == LAST_RANK || !column->member)
                name = ctk_claim_unique_name(&names, name);
            else if (!ctk_claim_name(&names, name))
                name = ctk_claim_unique_name(
                    &names,
                    ctk_must_format(names.allocator, "%s.%s",
                                    ctk_get_record_scope_name(column->member->scope), name));
            column->name = name;
        }
    }
    table->columns = columns;
}
