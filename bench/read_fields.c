/* Reads every field of every event through the public API, in time order.
 *
 *     read_fields [-j1] TRACE */
#include <ctfkit/ctfkit.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An event class's fields, grouped by the function that reads them. Each list is null-terminated.
 */
enum { INTEGERS, FLOATS, BYTES, COLUMNS, COMPOUNDS, LIST_COUNT };
struct members {
    const ctk_field **lists[LIST_COUNT];
};

static uint64_t digest_bytes(ctk_bytes bytes)
{
    return bytes.size + (bytes.size ? (uint8_t)bytes.data[0] : 0);
}

static int classify_field(const ctk_field *field)
{
    ctk_kind kind = ctk_field_kind(field);
    return kind < CTK_FLOAT    ? INTEGERS
           : kind == CTK_FLOAT ? FLOATS
           : kind <= CTK_BLOB  ? BYTES
                               : COMPOUNDS;
}

static bool is_all_integers(const ctk_field *field)
{
    if (ctk_field_kind(field) != CTK_STRUCTURE)
        return classify_field(field) == INTEGERS;
    size_t i = 0;
    while (ctk_field_child(field, i) && is_all_integers(ctk_field_child(field, i)))
        i++;
    return !ctk_field_child(field, i);
}

static uint64_t digest_columns(const ctk_value *array, const ctk_field *field)
{
    enum { CAPACITY = 256 };
    uint64_t sum = 0, values[CAPACITY];
    if (ctk_field_kind(field) == CTK_STRUCTURE) {
        for (size_t i = 0; ctk_field_child(field, i); i++)
            sum += digest_columns(array, ctk_field_child(field, i));
        return sum;
    }
    for (size_t first = 0, count = CAPACITY; count == CAPACITY; first += count) {
        count = ctk_value_integers(array, field, first, values, CAPACITY);
        for (size_t i = 0; i < count; i++)
            sum += values[i];
    }
    return sum;
}

static uint64_t digest_children(const ctk_value *value)
{
    uint64_t sum = 0;
    for (size_t i = 0, count = ctk_value_count(value); i < count; i++) {
        ctk_value child = ctk_value_child(value, i);
        int list = classify_field(child.field);
        sum += list == INTEGERS ? ctk_value_unsigned(&child)
               : list == FLOATS ? ctk_value_double(&child) > 1
               : list == BYTES  ? digest_bytes(ctk_value_bytes(&child))
                                : digest_children(&child);
    }
    return sum;
}

static uint64_t digest_event(const ctk_event *event, const struct members *members)
{
    uint64_t sum = (uint64_t)event->timestamp;
    for (const ctk_field **field = members->lists[INTEGERS]; *field; field++)
        sum += ctk_event_unsigned(event, *field);
    for (const ctk_field **field = members->lists[FLOATS]; *field; field++)
        sum += ctk_event_double(event, *field) > 1;
    for (const ctk_field **field = members->lists[BYTES]; *field; field++)
        sum += digest_bytes(ctk_event_bytes(event, *field));
    for (const ctk_field **field = members->lists[COLUMNS]; *field; field++) {
        ctk_value array = ctk_event_value(event, *field);
        sum += digest_columns(&array, ctk_field_child(*field, 0));
    }
    for (const ctk_field **field = members->lists[COMPOUNDS]; *field; field++) {
        ctk_value value = ctk_event_value(event, *field);
        sum += digest_children(&value);
    }
    return sum;
}

/* Finds the fields at or below `field` that belong in `list`, and stores them from index `count`
 * unless `fields` is null. Returns the new count. */
static size_t collect_fields(const ctk_field *field, int list, const ctk_field **fields,
                             size_t count)
{
    if (ctk_field_kind(field) == CTK_STRUCTURE) {
        for (size_t i = 0; ctk_field_child(field, i); i++)
            count = collect_fields(ctk_field_child(field, i), list, fields, count);
        return count;
    }
    bool has_columns =
        ctk_field_kind(field) == CTK_ARRAY && is_all_integers(ctk_field_child(field, 0));
    if (list != (has_columns ? COLUMNS : classify_field(field)))
        return count;
    if (fields)
        fields[count] = field;
    return count + 1;
}

static size_t find_members(const ctk_event_class *event_class, int list, const ctk_field **fields)
{
    size_t count = 0;
    for (ctk_scope scope = CTK_COMMON_CONTEXT; scope <= CTK_PAYLOAD; scope++)
        if (ctk_event_class_scope(event_class, scope))
            count = collect_fields(ctk_event_class_scope(event_class, scope), list, fields, count);
    return count;
}

static const struct members *get_members(struct members *members_by_class,
                                         const ctk_event_class *event_class)
{
    struct members *members = &members_by_class[ctk_event_class_index(event_class)];
    for (int list = 0; !members->lists[COMPOUNDS]; list++) {
        members->lists[list] =
            calloc(find_members(event_class, list, nullptr) + 1, sizeof(ctk_field *));
        if (!members->lists[list])
            abort();
        find_members(event_class, list, members->lists[list]);
    }
    return members;
}

int main(int argc, char **argv)
{
    ctk_error error = {.message = "usage: read_fields [-j1] TRACE"};
    ctk_reader_options options = {.size = sizeof options,
                                  .jobs = argc == 3 && strcmp(argv[1], "-j1") == 0};
    ctk_reader *reader =
        argc == 2 + (int)options.jobs ? ctk_reader_open(argv[argc - 1], &options, &error) : nullptr;
    if (!reader) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    size_t class_count = ctk_reader_event_class_count(reader);
    struct members *members_by_class = calloc(class_count + 1, sizeof *members_by_class);
    if (!members_by_class)
        abort();
    uint64_t event_count = 0, digest = 0;
    for (ctk_batch batch; ctk_reader_next(reader, &batch, &error); event_count += batch.count)
        for (size_t i = 0; i < batch.count; i++)
            digest += digest_event(batch.events[i],
                                   get_members(members_by_class, batch.events[i]->event_class));
    printf("%" PRIu64 " events, digest %016" PRIx64 "\n", event_count, digest);
    for (size_t i = 0; i < class_count; i++)
        for (int list = 0; list < LIST_COUNT; list++)
            free(members_by_class[i].lists[list]);
    free(members_by_class);
    ctk_reader_close(reader);
    return error.status != CTK_OK;
}
