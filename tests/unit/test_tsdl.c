#include "fixture.h"

TEST(test_overflowing_bit_field_starts_next_unit)
{
    assert_string_equal(
        decode_to_text(TSDL_EVENT("u16 a:12; u16 b:5; u16 :2; u16 c:1; u16 :0; u8 d;"),
                       "ff0f 9100 07"),
        "e: { a = 4095, b = 17, c = 1, d = 7 }\n");
}

TEST(test_typedef_resolves_length_at_declaration)
{
    assert_string_equal(
        decode_to_text(TSDL_EVENT("u8 n; typedef u8 list[n]; struct { u8 n; list items; } inner;"),
                       "01 02 09"),
        "e: { n = 1, inner = { n = 2, items = [ [0] = 9 ] } }\n");
}

TEST(test_resolves_length_in_earlier_scope_or_environment)
{
    assert_string_equal(
        decode_to_text(TSDL_PRELUDE
                       "env { one = 1; }; stream { event.header := struct { u8 n; }; };"
                       "event { name = e; fields := struct { u8 a[n]; u8 b[env.one]; }; };",
                       "01 05 06 00 07"),
        "e: { a = [ [0] = 5 ], b = [ [0] = 6 ] }\ne: { a = [ ], b = [ [0] = 7 ] }\n");
}

TEST(test_strips_one_underscore_unless_names_collide)
{
    assert_string_equal(
        decode_to_text(TSDL_EVENT("u8 _event; u8 __b; u8 c; u8 _c;"), "01 02 03 04"),
        "e: { event = 1, _b = 2, c = 3, _c = 4 }\n");
}

TEST(test_parses_multi_word_and_pointer_type_names)
{
    assert_string_equal(
        decode_to_text(TSDL_PRELUDE
                       "typealias u16 := unsigned long; typealias u8 := unsigned long *;"
                       "event { name = e; fields := struct { const unsigned long a, *b; }; };",
                       "0100 02"),
        "e: { a = 1, b = 2 }\n");
}

TEST(test_error_has_position_caret_and_suggestion)
{
    ctk_error error = get_open_error(TSDL_PRELUDE "struct s {\n\tu33 x; };");
    assert_int_equal(error.status, CTK_ERR_METADATA);
    assert_string_equal(error.message, "metadata:3:2: unknown type `u33`; did you mean `u32`?");
    assert_string_equal(error.excerpt, " u33 x; };\n ^");
}

TEST(test_suggests_misspelled_attributes_fields_and_blocks)
{
    assert_contains(get_open_error(TSDL_EVENT("integer { szie = 8; } a;")).message,
                    "did you mean `size`?");
    assert_contains(get_open_error(TSDL_EVENT("u8 count; u8 a[cuont];")).message,
                    "did you mean `count`?");
    assert_contains(get_open_error(TSDL_PRELUDE "evnet { };").message, "did you mean `event`?");
}

TEST(test_reports_typographic_quote)
{
    assert_contains(get_open_error(TSDL_PRELUDE "event { name = \u201ce\u201d; };").message,
                    "U+201C");
}

TEST(test_missing_brace_is_not_reported_as_truncation)
{
    assert_contains(
        get_open_error(TSDL_PRELUDE
                       "event { name = a; fields := struct { u8 x; ; event { name = b; };")
            .message,
        "the keyword `event`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_overflowing_bit_field_starts_next_unit),
        cmocka_unit_test(test_typedef_resolves_length_at_declaration),
        cmocka_unit_test(test_resolves_length_in_earlier_scope_or_environment),
        cmocka_unit_test(test_strips_one_underscore_unless_names_collide),
        cmocka_unit_test(test_parses_multi_word_and_pointer_type_names),
        cmocka_unit_test(test_error_has_position_caret_and_suggestion),
        cmocka_unit_test(test_suggests_misspelled_attributes_fields_and_blocks),
        cmocka_unit_test(test_reports_typographic_quote),
        cmocka_unit_test(test_missing_brace_is_not_reported_as_truncation),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
