#include "fixture.h"
#include "json/writer.h"

#include <math.h>

/* Compares the content of `sink` with `expected`, and frees the sink. */
static void assert_sink_content(struct ctk_sink *sink, const char *expected)
{
    ctk_sink_write_bytes(sink, (ctk_bytes){"", 1});
    assert_false(ctk_sink_has_failed(sink));
    assert_string_equal(sink->buffer.data, expected);
    ctk_sink_free(sink);
}

static void assert_escaped(enum ctk_json_escape_mode mode, const char *expected)
{
    static const char text[] = "a\"\\\n\0\x1b\x7f\xc2\x85<\xc3\xa9\xff";
    char escaped[CTK_JSON_MAX_EXPANSION * sizeof text];
    *ctk_json_escape_text(escaped, (ctk_bytes){text, sizeof text - 1}, mode) = 0;
    assert_string_equal(escaped, expected);
}

TEST(test_escapes_controls_and_invalid_bytes_in_each_mode)
{
    assert_escaped(CTK_JSON_ESCAPE_DEFAULT,
                   "a\\\"\\\\\\n\\u0000\\u001b\\u007f\\u0085<\xc3\xa9\xef\xbf\xbd");
    assert_escaped(CTK_JSON_ESCAPE_HTML_SCRIPT,
                   "a\\\"\\\\\\n\\u0000\\u001b\\u007f\\u0085\\u003c\xc3\xa9\xef\xbf\xbd");
    assert_escaped(CTK_JSON_ESCAPE_METADATA,
                   "a\\\"\\\\\\u000a\\u0000\\u001b\x7f\xc2\x85<\xc3\xa9\\ufffd");
    assert_escaped(CTK_JSON_ESCAPE_LOSSLESS,
                   "a\\\"\\\\\\u000a\\u0000\\u001b\\u007f\\u0085<\xc3\xa9\\udcff");
}

TEST(test_vectorized_escaper_matches_scalar_escaper_for_each_byte_and_offset)
{
    constexpr size_t text_size = 40;
    for (size_t offset = 0; offset < text_size; offset++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            char text[text_size + CTK_BUFFER_PADDING];
            char expected[CTK_JSON_MAX_EXPANSION * sizeof text], actual[sizeof expected];
            memset(text, 'x', sizeof text);
            text[offset] = (char)byte;
            char *end = actual;
            bool is_valid = ctk_json_try_escape_padded(&end, (ctk_bytes){text, text_size});
            assert_int_equal(is_valid, byte < 0x80);
            if (!is_valid)
                continue;
            *end = 0;
            *ctk_json_escape_text(expected, (ctk_bytes){text, strnlen(text, text_size)},
                                  CTK_JSON_ESCAPE_DEFAULT) = 0;
            assert_string_equal(actual, expected);
        }
    }
}

TEST(test_writes_each_value_type_with_separators)
{
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_json_writer writer = {.sink = &sink};
    ctk_json_begin_object(&writer, nullptr);
    ctk_json_begin_array(&writer, "empty");
    ctk_json_end_array(&writer);
    ctk_json_begin_array(&writer, "a\"b");
    ctk_json_write_unsigned(&writer, nullptr, UINT64_MAX);
    ctk_json_write_signed(&writer, nullptr, INT64_MIN);
    ctk_json_write_double(&writer, nullptr, 0.1);
    ctk_json_write_double(&writer, nullptr, -INFINITY);
    ctk_json_write_boolean(&writer, nullptr, true);
    ctk_json_write_string(&writer, nullptr, nullptr);
    ctk_json_end_array(&writer);
    ctk_json_write_raw(&writer, "raw", "{\"x\":1}");
    ctk_json_write_string(&writer, "", "");
    ctk_json_end_object(&writer);
    assert_sink_content(&sink, "{\"empty\":[],\"a\\\"b\":[18446744073709551615,"
                               "-9223372036854775808,0.1,\"-Infinity\",true,null],"
                               "\"raw\":{\"x\":1},\"\":\"\"}");
}

TEST(test_indents_after_line_breaks)
{
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_json_writer writer = {.sink = &sink, .has_spaces = true, .indent_width = 2};
    ctk_json_begin_object(&writer, nullptr);
    ctk_json_break_line(&writer);
    ctk_json_begin_array(&writer, "a");
    ctk_json_write_unsigned(&writer, nullptr, 1);
    ctk_json_write_unsigned(&writer, nullptr, 2);
    ctk_json_end_array(&writer);
    ctk_json_break_line(&writer);
    ctk_json_write_null(&writer, "b");
    ctk_json_break_line(&writer);
    ctk_json_end_object(&writer);
    assert_sink_content(&sink, "{\n  \"a\": [1, 2],\n  \"b\": null\n}");
}

TEST(test_ignores_writes_after_sink_failure)
{
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_json_writer writer = {.sink = &sink};
    assert_false(ctk_sink_reserve(&sink, SIZE_MAX));
    ctk_json_begin_object(&writer, nullptr);
    ctk_json_break_line(&writer);
    ctk_json_write_string(&writer, "a", "b");
    ctk_json_write_double(&writer, "c", 1);
    ctk_json_end_object(&writer);
    assert_true(ctk_sink_has_failed(&sink));
    ctk_sink_free(&sink);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_escapes_controls_and_invalid_bytes_in_each_mode),
        cmocka_unit_test(test_vectorized_escaper_matches_scalar_escaper_for_each_byte_and_offset),
        cmocka_unit_test(test_writes_each_value_type_with_separators),
        cmocka_unit_test(test_indents_after_line_breaks),
        cmocka_unit_test(test_ignores_writes_after_sink_failure),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
