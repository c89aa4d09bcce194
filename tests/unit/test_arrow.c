#include "fixture.h"

#define TWO_CLASSES                                                                                \
    TSDL_PRELUDE "stream { event.header := struct { u8 id; }; };"                                  \
                 "event { id = 0; name = a; fields := struct { u16 n; }; };"                       \
                 "event { id = 1; name = b; fields := struct { string s; }; };"

static struct ArrowArrayStream open_arrow_stream(ctk_reader *reader, const char *table,
                                                 const char *column, size_t rows)
{
    ctk_arrow_options options = {sizeof options, table, (const char *[]){column, nullptr}, rows};
    struct ArrowArrayStream stream;
    ctk_error error;
    assert_int_equal(ctk_arrow_stream(reader, &options, nullptr, &stream, &error), CTK_OK);
    return stream;
}

static struct ArrowArray read_single_batch(const char *metadata, const char *hex,
                                           const char *column)
{
    struct ArrowArrayStream stream =
        open_arrow_stream(open_trace(metadata, hex), nullptr, column, 0);
    struct ArrowArray batch;
    assert_int_equal(stream.get_next(&stream, &batch), 0);
    stream.release(&stream);
    return batch;
}

TEST(test_stream_yields_bounded_batches_then_end_marker)
{
    ctk_reader *reader = open_trace(TWO_CLASSES, "00 0100 01 7800 00 0200 00 0300");
    struct ArrowArrayStream stream = open_arrow_stream(reader, "a", "n", 2);
    struct ArrowSchema schema;
    assert_int_equal(stream.get_schema(&stream, &schema), 0);
    assert_int_equal(schema.n_children, 1);
    assert_string_equal(schema.children[0]->name, "n");
    assert_string_equal(schema.children[0]->format, "S");
    schema.release(&schema);

    struct ArrowArray batch;
    for (uint16_t first = 1; first <= 3; first += 2) {
        assert_int_equal(stream.get_next(&stream, &batch), 0);
        assert_int_equal(batch.length, first == 1 ? 2 : 1);
        assert_int_equal(*(const uint16_t *)batch.children[0]->buffers[1], first);
        batch.release(&batch);
    }
    assert_int_equal(stream.get_next(&stream, &batch), 0);
    assert_true(!batch.release && !stream.get_last_error(&stream));
    stream.release(&stream);
}

TEST(test_stream_rejects_multiple_tables)
{
    struct ArrowArrayStream stream;
    ctk_error error;
    assert_int_equal(
        ctk_arrow_stream(open_trace(TWO_CLASSES, ""), nullptr, nullptr, &stream, &error),
        CTK_ERR_ARGUMENT);
    assert_contains(error.message, "2 tables");
    assert_true(!stream.release);
}

TEST(test_rejects_live_input)
{
    open_trace(TWO_CLASSES, "00 0100");
    ctk_error error;
    ctk_reader *reader = ctk_reader_open(
        ".", &(ctk_reader_options){sizeof(ctk_reader_options), .follow = true}, &error);
    assert_non_null(reader);
    assert_null(ctk_arrow_open(reader, nullptr, nullptr, &error));
    assert_contains(error.message, "not live input");
    ctk_reader_close(reader);
}

TEST(test_single_pass_fills_every_table)
{
    ctk_error error;
    ctk_arrow *arrow = ctk_arrow_open(open_trace(TWO_CLASSES, "00 0100 01 7800 00 0200"), nullptr,
                                      nullptr, &error);
    int64_t rows[2] = {};
    size_t table;
    for (struct ArrowArray batch; ctk_arrow_next(arrow, &table, &batch, &error);) {
        rows[table] += batch.length;
        batch.release(&batch);
    }
    assert_int_equal(error.status, CTK_OK);
    assert_string_equal(ctk_arrow_table_name(arrow, 1), "b");
    assert_true(rows[0] == 2 && rows[1] == 1);
    ctk_arrow_close(arrow);
}

TEST(test_replaces_invalid_utf8)
{
    struct ArrowArray batch = read_single_batch(TSDL_EVENT("string s;"), "61ff00 c3a900", "s");
    assert_memory_equal(batch.children[0]->buffers[1], ((int32_t[]){0, 4, 6}), 12);
    assert_memory_equal(batch.children[0]->buffers[2], "a\xef\xbf\xbd\xc3\xa9", 6);
    batch.release(&batch);
}

TEST(test_child_of_shared_batch_outlives_batch)
{
    struct ArrowArray batch = read_single_batch(TSDL_EVENT("u8 n; u8 v[n];"), "02 0708", "v"), copy;
    assert_true(ctk_arrow_share_batch(&batch, &copy));
    struct ArrowArray list = *copy.children[0];
    copy.children[0]->release = nullptr;
    copy.release(&copy);
    batch.release(&batch);
    assert_memory_equal(list.children[0]->buffers[1], "\7\10", 2);
    list.release(&list);
}

TEST(test_timestamps_are_null_without_clock)
{
    struct ArrowArray batch = read_single_batch(TSDL_EVENT("u8 n;"), "01 02 03", "timestamp");
    assert_int_equal(batch.children[0]->null_count, 3);
    assert_int_equal(*(const uint8_t *)batch.children[0]->buffers[0] & 7, 0);
    batch.release(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_stream_yields_bounded_batches_then_end_marker),
        cmocka_unit_test(test_stream_rejects_multiple_tables),
        cmocka_unit_test(test_rejects_live_input),
        cmocka_unit_test(test_single_pass_fills_every_table),
        cmocka_unit_test(test_replaces_invalid_utf8),
        cmocka_unit_test(test_child_of_shared_batch_outlives_batch),
        cmocka_unit_test(test_timestamps_are_null_without_clock),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
