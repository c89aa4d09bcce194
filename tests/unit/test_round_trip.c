/* Writes random values of random schemas, and reads them back, also after a conversion. */
#include "base/bits.h"
#include "base/memory.h"
#include "fixture.h"
#include "random.h"

enum { CLASS_COUNT = 3, EVENT_COUNT = 40, MAX_MEMBERS = 5, MAX_DATA = 1 << 16 };

static uint64_t rng;
static struct ctk_arena arena;
static ctk_error error;
static ctk_datum data[MAX_DATA];
static size_t data_count;

static ctk_field_spec *generate_members(unsigned version, unsigned depth);

static ctk_field_spec generate_number(unsigned version)
{
    static const unsigned lengths[] = {1, 3, 8, 8, 13, 16, 32, 32, 57, 63, 64};
    ctk_kind kind = (ctk_kind)get_random_below(&rng, CTK_BIT_MAP);
    bool is_variable_length = version == 2 && kind <= CTK_SIGNED && !get_random_below(&rng, 4);
    return (ctk_field_spec){"", kind, is_variable_length ? 0 : RANDOM_ITEM(&rng, lengths)};
}

/* Each dynamic length and variant selector is the `key` member of the enclosing structure. */
static ctk_field_spec generate_field(unsigned version, unsigned depth)
{
    const char *key = get_random_below(&rng, 2) ? "key" : nullptr;
    unsigned choice = get_random_below(&rng, depth ? 11 : 7);
    ctk_field_spec *children = CTK_NEW(&arena, ctk_field_spec, 4);
    for (size_t i = 0; choice >= 8 && i < 3; i++) {
        children[i] = generate_field(version, depth - 1);
        children[i].name = (const char *[]){"a", "b", "c"}[i];
    }
    switch (choice) {
    case 4:
        return (ctk_field_spec){"", CTK_FLOAT, 32U << get_random_below(&rng, 2)};
    case 5:
        return (ctk_field_spec){"", CTK_STRING, get_random_below(&rng, 2) * 6, key};
    case 6:
        return (ctk_field_spec){"", version == 2 ? CTK_BLOB : CTK_STRING, 3, key};
    case 7:
        return (ctk_field_spec){"", CTK_STRUCTURE,
                                .children = generate_members(version, depth - 1)};
    case 8:
        return (ctk_field_spec){"", CTK_ARRAY, get_random_below(&rng, 3), key, children};
    case 9:
        return (ctk_field_spec){"", CTK_VARIANT, 0, "key", children};
    case 10:
        return version == 2 ? (ctk_field_spec){"", CTK_OPTIONAL, 0, "flag", children} : *children;
    default:
        return generate_number(version);
    }
}

static ctk_field_spec *generate_members(unsigned version, unsigned depth)
{
    static const ctk_label_spec labels[] = {{"a", 0, 0}, {"b", 1, 1}, {"c", 2, 2}, {}};
    ctk_field_spec *members = CTK_NEW(&arena, ctk_field_spec, MAX_MEMBERS + 3);
    members[0] =
        (ctk_field_spec){"key", CTK_UNSIGNED, 2U << get_random_below(&rng, 4), .labels = labels};
    members[1] = (ctk_field_spec){"flag", CTK_BOOLEAN, 1U << 3 * get_random_below(&rng, 2)};
    for (size_t i = 2, end = 3 + get_random_below(&rng, MAX_MEMBERS); i < end; i++) {
        members[i] = generate_field(version, depth);
        members[i].name = ctk_arena_format(&arena, "m%zu", i);
    }
    return members;
}

static void add_datum(ctk_datum datum)
{
    assert_in_range(data_count, 0, MAX_DATA - 1);
    data[data_count++] = datum;
}

static void add_members(const ctk_field_spec *members);

static void add_value(const ctk_field_spec *field, unsigned key, bool flag)
{
    size_t length = field->by ? key : (size_t)field->length;
    unsigned bits = 1 + get_random_below(&rng, length ? (uint32_t)length : 64);
    uint64_t number = get_random_bits(&rng);
    if (field->kind == CTK_SIGNED)
        add_datum(ctk_signed((int64_t)number >> (64 - bits)));
    else if (field->kind < CTK_FLOAT)
        add_datum(ctk_unsigned(number & ctk_make_mask(field->kind == CTK_BOOLEAN ? 1 : bits)));
    else if (field->kind == CTK_FLOAT)
        add_datum(ctk_double(length == 32 ? (float)((double)(int64_t)number / 7)
                                          : (double)(int64_t)number / 7));
    else if (field->kind <= CTK_BLOB)
        add_datum(ctk_sized(&"the quick brown fox"[number % 9],
                            field->kind == CTK_BLOB
                                ? length
                                : (size_t)number % (1 + (length || field->by ? length : 9))));
    else if (field->kind == CTK_STRUCTURE)
        add_members(field->children);
    else if (field->kind == CTK_VARIANT)
        add_datum(ctk_option(key)), add_value(&field->children[key], key, flag);
    else
        add_datum(ctk_items(length = field->kind == CTK_ARRAY ? length : flag));
    for (size_t i = 0; (field->kind == CTK_ARRAY || field->kind == CTK_OPTIONAL) && i < length; i++)
        add_value(field->children, key, flag);
}

static void add_members(const ctk_field_spec *members)
{
    unsigned key = get_random_below(&rng, 3), flag = get_random_below(&rng, 2);
    add_datum(ctk_unsigned(key));
    add_datum(ctk_unsigned(flag));
    for (members += 2; members->name; members++)
        add_value(members, key, flag);
}

static const ctk_datum *assert_value_equal(const ctk_value *value, const ctk_datum *datum)
{
    ctk_kind kind = ctk_field_kind(value->field);
    if (kind <= CTK_FLOAT) {
        assert_int_equal(kind == CTK_FLOAT ? ctk_double(ctk_value_double(value)).bits
                                           : ctk_value_unsigned(value),
                         datum->bits);
    } else if (kind <= CTK_BLOB) {
        assert_int_equal(ctk_value_bytes(value).size, datum->bits);
        assert_memory_equal(ctk_value_bytes(value).data, datum->bytes, (size_t)datum->bits);
    } else if (kind == CTK_VARIANT) {
        assert_ptr_equal(ctk_value_child(value, 0).field,
                         ctk_field_child(value->field, (size_t)datum->bits));
    } else if (kind != CTK_STRUCTURE) {
        assert_int_equal(ctk_value_count(value), datum->bits);
    }
    datum += kind != CTK_STRUCTURE;
    for (size_t i = 0; kind > CTK_BLOB && i < ctk_value_count(value); i++) {
        ctk_value child = ctk_value_child(value, i);
        datum = assert_value_equal(&child, datum);
    }
    return datum;
}

static void assert_trace_equal(const char *path, const uint64_t *times)
{
    ctk_reader *reader = reopen_trace(path);
    const ctk_datum *datum = data;
    for (ctk_batch batch; ctk_reader_next(reader, &batch, &error);) {
        for (size_t i = 0; i < batch.notice_count; i++)
            assert_false(batch.notices[i].violation);
        for (size_t i = 0; i < batch.count; i++) {
            const ctk_event *event = batch.events[i];
            assert_int_equal(event->cycles, *times++);
            for (ctk_scope scope = CTK_COMMON_CONTEXT; scope <= CTK_PAYLOAD; scope++) {
                ctk_value value =
                    ctk_event_value(event, ctk_event_class_scope(event->event_class, scope));
                datum = assert_value_equal(&value, datum);
            }
        }
    }
    assert_ptr_equal(datum, data + data_count);
}

static void write_and_read(unsigned version)
{
    ctk_event_spec events[CLASS_COUNT + 1] = {};
    for (size_t i = 0; i < CLASS_COUNT; i++)
        events[i] =
            (ctk_event_spec){"e", generate_members(version, 3), generate_members(version, 0)};
    ctk_schema_spec spec = {sizeof spec, events, .common_context = generate_members(version, 1),
                            .byte_order = (ctk_order)get_random_below(&rng, 3)};
    ctk_schema *schema = ctk_schema_build(&spec, &error);
    ctk_writer_options options = {sizeof options, version, 64U << get_random_below(&rng, 8)};
    empty_trace_directory();
    ctk_writer *writer = schema ? ctk_writer_open("a", schema, &options, &error) : nullptr;
    ctk_stream_writer *stream = writer ? ctk_writer_add_stream(writer, "s", 0, &error) : nullptr;
    assert_string_equal(stream ? "" : error.message, "");
    uint64_t times[EVENT_COUNT], now = 0;
    data_count = 0;
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        size_t first = data_count, index = get_random_below(&rng, CLASS_COUNT);
        add_members(spec.common_context);
        add_members(events[index].context);
        add_members(events[index].payload);
        times[i] = now += get_random_bits(&rng) >> (24 + get_random_below(&rng, 40));
        ctk_status status = ctk_stream_append(stream, ctk_schema_event_class(schema, index), now,
                                              data + first, data_count - first, &error);
        assert_string_equal(status ? error.message : "", "");
    }
    assert_int_equal(ctk_writer_close(writer, &error), CTK_OK);
    ctk_schema_free(schema);
    assert_trace_equal("a", times);

    ctk_convert_options conversion = {sizeof conversion, 2, (ctk_order)get_random_below(&rng, 3)};
    assert_int_equal(ctk_convert(reopen_trace("a"), "b", &conversion, nullptr, &error), CTK_OK);
    assert_trace_equal("b", times);
    ctk_arena_free(&arena);
}

TEST(test_random_events_round_trip_in_both_versions)
{
    for (unsigned round = 0; round < 400; round++)
        write_and_read(1 + round % 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_events_round_trip_in_both_versions),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
