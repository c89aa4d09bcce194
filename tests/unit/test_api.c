#include "fixture.h"

#define TWO_CLASSES                                                                                \
    TSDL_PRELUDE "env { board = \"m4\"; rev = -3; };"                                              \
                 "stream { packet.context := struct { u8 cpu; }; event.header := struct { u8 id; " \
                 "u8 timestamp; };"                                                                \
                 "         event.context := struct { u8 task; }; };"                               \
                 "event { id = 0; name = a; loglevel = 4; fields := struct {"                      \
                 "    integer { size = 8; signed = 1; } n; enum : u8 { x = 0, y = 0 ... 1 } t;"    \
                 "    variant <t> { string x; u8 y; } v; struct { string s; } rows[2]; }; };"      \
                 "event { id = 1; name = b; fields := struct { u8 n; }; };"

#define EVENTS "07  00 01 09 fe 00 686900 6100 626300  01 02 09 05  01 03 09 06"

static const ctk_field *find_field(const ctk_event *event, const char *path)
{
    return ctk_event_class_find(event->event_class, path);
}

TEST(test_enumerates_schema)
{
    const ctk_schema *schema = ctk_reader_schema(open_trace(TWO_CLASSES, ""), 0);
    assert_int_equal(ctk_schema_version(schema), 1);
    assert_string_equal(ctk_schema_getenv(schema, "rev"), "-3");
    assert_false(ctk_schema_environment(schema, 0)->is_integer);
    assert_null(ctk_schema_event_class(schema, 2));
    const ctk_event_class *event_class = ctk_schema_event_class(schema, 0);
    assert_int_equal(ctk_event_class_log_level(event_class), 4);
    const ctk_field *tag = ctk_field_child(ctk_event_class_scope(event_class, CTK_PAYLOAD), 1);
    assert_string_equal(ctk_field_name(tag), "t");
    assert_int_equal(ctk_field_bits(tag), 8);
    assert_string_equal(ctk_field_label(tag, 1), "y");
}

TEST(test_reads_fields_of_every_scope)
{
    const ctk_event *event = read_first_event(open_trace(TWO_CLASSES, EVENTS));
    assert_int_equal(event->timestamp, 1);
    assert_int_equal(ctk_event_unsigned(event, find_field(event, "cpu")), 7);
    assert_int_equal(ctk_event_unsigned(event, find_field(event, "task")), 9);
    assert_int_equal(ctk_event_signed(event, find_field(event, "n")), -2);
    assert_true(ctk_event_double(event, find_field(event, "n")) == -2);
    assert_int_equal(ctk_event_bytes(event, find_field(event, "v.x")).size, 2);
}

TEST(test_absent_field_has_no_value)
{
    ctk_reader *reader = open_trace(TWO_CLASSES, EVENTS);
    const ctk_event *event = read_first_event(reader);
    const ctk_field *other =
        ctk_event_class_find(ctk_schema_event_class(ctk_reader_schema(reader, 0), 1), "n");
    assert_null(ctk_event_value(event, other).field);
    assert_null(ctk_event_value(event, find_field(event, "v.y")).field);
    assert_null(ctk_event_value(event, ctk_field_child(find_field(event, "rows"), 0)).field);
    assert_int_equal(ctk_event_unsigned(event, nullptr), 0);
}

TEST(test_indexes_variable_size_elements)
{
    const ctk_event *event = read_first_event(open_trace(TWO_CLASSES, EVENTS));
    ctk_value rows = ctk_event_value(event, find_field(event, "rows")),
              row = ctk_value_child(&rows, 1);
    ctk_value text = ctk_value_child(&row, 0);
    assert_int_equal(ctk_value_count(&rows), 2);
    assert_memory_equal(ctk_value_bytes(&text).data, "bc", 2);
    assert_null(ctk_value_child(&rows, 2).field);
}

TEST(test_reads_integer_member_of_all_elements)
{
    const ctk_event *event = read_first_event(open_trace(
        TSDL_EVENT("struct { u8 a; struct { integer { size = 8; signed = 1; } b; } in; } fixed[3];"
                   "struct { string s; u16 n; u8 inner[1]; } rows[2]; u8 bare[2];"),
        "01 ff 02 fe 03 fd  6100 0101 07 00 0202 08  05 06"));
    ctk_value fixed = ctk_event_value(event, find_field(event, "fixed")),
              rows = ctk_event_value(event, find_field(event, "rows")),
              scalars = ctk_event_value(event, find_field(event, "bare"));
    const ctk_field *pair = ctk_field_child(fixed.field, 0), *row = ctk_field_child(rows.field, 0);
    const ctk_field *b = ctk_field_child(ctk_field_child(pair, 1), 0);
    uint64_t values[4];
    assert_int_equal(ctk_value_integers(&fixed, b, 1, values, 4), 2);
    assert_memory_equal(values, ((int64_t[]){-2, -3}), 2 * sizeof *values);
    assert_int_equal(ctk_value_integers(&rows, ctk_field_child(row, 1), 0, values, 4), 2);
    assert_memory_equal(values, ((int64_t[]){0x101, 0x202}), 2 * sizeof *values);
    assert_int_equal(ctk_value_integers(&scalars, ctk_field_child(scalars.field, 0), 0, values, 1),
                     1);
    assert_int_equal(values[0], 5);

    const ctk_field *others[] = {nullptr, b, ctk_field_child(row, 0),
                                 ctk_field_child(ctk_field_child(row, 2), 0)};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_int_equal(ctk_value_integers(&rows, others[i], 0, values, 4), 0);
    assert_int_equal(ctk_value_integers(&fixed, b, 4, values, 4), 0);
}

TEST(test_returns_overlapping_labels_in_declaration_order)
{
    const ctk_event *event = read_first_event(open_trace(TWO_CLASSES, EVENTS));
    ctk_value tag = ctk_event_value(event, find_field(event, "t"));
    uint32_t labels[3];
    assert_int_equal(ctk_value_labels(&tag, labels, 3), 2);
    assert_memory_equal(labels, ((uint32_t[]){0, 1}), 2 * sizeof *labels);
}

TEST(test_seeks_backward)
{
    ctk_error error;
    ctk_reader *reader = open_trace(TWO_CLASSES, EVENTS);
    int64_t begin, end;
    assert_int_equal(ctk_reader_time_range(reader, &begin, &end, &error), CTK_OK);
    assert_int_equal(begin, 1);
    assert_int_equal(end, 3);
    for (int64_t time = 3; time > 0; time--) {
        assert_int_equal(ctk_reader_seek(reader, time, CTK_TIME_MAX, &error), CTK_OK);
        assert_int_equal(read_first_event(reader)->timestamp, time);
    }
}

TEST(test_failed_lookup_suggests_name)
{
    ctk_error error;
    assert_null(ctk_reader_lookup(open_trace(TWO_CLASSES, ""), "*", "tsak", &error));
    assert_string_equal(error.message, "no event has a field `tsak`; did you mean `task`?");
}

static size_t count_events(ctk_reader *reader)
{
    ctk_error error;
    size_t count = 0;
    for (ctk_batch batch; ctk_reader_next(reader, &batch, &error);)
        count += batch.count;
    return count;
}

TEST(test_selection_restarts_reading_and_invalid_one_has_no_effect)
{
    ctk_reader *reader = open_trace(TWO_CLASSES, EVENTS);
    ctk_error error;
    assert_int_equal(count_events(reader), 3);
    ctk_selection selection = {sizeof selection, .where = "n < 6"};
    assert_int_equal(ctk_reader_select(reader, &selection, &error), CTK_OK);
    selection.where = "m < 6";
    assert_int_equal(ctk_reader_select(reader, &selection, &error), CTK_ERR_ARGUMENT);
    assert_int_equal(count_events(reader), 2);
    assert_int_equal(ctk_reader_select(reader, nullptr, &error), CTK_OK);
    assert_int_equal(count_events(reader), 3);
}

TEST(test_corruption_diagnostic_has_event_index_and_offset)
{
    ctk_error error;
    ctk_batch batch;
    assert_true(ctk_reader_next(open_trace(TWO_CLASSES, EVENTS " 01 04"), &batch, &error));
    assert_int_equal(batch.notice_count, 1);
    assert_int_equal(batch.notices->kind, CTK_NOTICE_DAMAGE);
    assert_int_equal(batch.notices->index, 3);
    assert_int_equal(batch.notices->offset, 22);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_enumerates_schema),
        cmocka_unit_test(test_reads_fields_of_every_scope),
        cmocka_unit_test(test_absent_field_has_no_value),
        cmocka_unit_test(test_indexes_variable_size_elements),
        cmocka_unit_test(test_reads_integer_member_of_all_elements),
        cmocka_unit_test(test_returns_overlapping_labels_in_declaration_order),
        cmocka_unit_test(test_seeks_backward),
        cmocka_unit_test(test_failed_lookup_suggests_name),
        cmocka_unit_test(test_selection_restarts_reading_and_invalid_one_has_no_effect),
        cmocka_unit_test(test_corruption_diagnostic_has_event_index_and_offset),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
