#include "fixture.h"

#define MEMBER(name, field_class) "{'name':'" name "','field-class':" field_class "}"
#define NUMBER(type, rest) "{'type':'fixed-length-" type "'," rest "}"

TEST(test_decodes_unaligned_64_bit_numbers_in_both_byte_orders)
{
    assert_string_equal(
        decode_to_text(
            TSDL_EVENT("integer { size = 4; } a; integer { size = 64; align = 1; base = x; } b;"
                       "integer { size = 4; } c;"),
            "f1 de bc 9a 78 56 34 12 28"),
        "e: { a = 1, b = 0x8123456789ABCDEF, c = 2 }\n");
    assert_string_equal(
        decode_to_text(TSDL_EVENT("integer { size = 4; byte_order = be; } a;"
                                  "integer { size = 60; byte_order = be; signed = 1; } b;"),
                       "1f ff ff ff ff ff ff fe"),
        "e: { a = 1, b = -2 }\n");
}

TEST(test_decodes_reversed_bit_order)
{
    assert_string_equal(
        decode_to_text(CTF2_EVENT(MEMBER("a", NUMBER("unsigned-integer",
                                                     "'length':16,'byte-order':'little-endian',"
                                                     "'bit-order':'last-to-first'"))),
                       "01 00"),
        "e: { a = 32768 }\n");
}

TEST(test_decodes_extreme_variable_length_integers)
{
    assert_string_equal(
        decode_to_text(
            CTF2_EVENT(MEMBER("u", "{'type':'variable-length-unsigned-integer'}") "," MEMBER(
                "s", "{'type':'variable-length-signed-integer'}")),
            "ffffffffffffffffff01 8080808080808080807f  00 7e"),
        "e: { u = 18446744073709551615, s = -9223372036854775808 }\ne: { u = 0, s = -2 }\n");
}

TEST(test_converts_utf16_and_replaces_unpaired_surrogate)
{
    assert_string_equal(
        decode_to_text(
            CTF2_EVENT(MEMBER("s", "{'type':'null-terminated-string','encoding':'utf-16be'}")),
            "0061 0062 0063 0064 0065 0066 0067 6100 00e9 d83d de00 d800 000a 0000"),
        "e: { s = \"abcdefg\u6100\u00e9\U0001f600\ufffd\\n\" }\n");
}

TEST(test_resolves_length_in_any_variant_option)
{
    assert_string_equal(
        decode_to_text(
            CTF2_EVENT(MEMBER("t", "'u8'") "," MEMBER(
                "n",
                "{'type':'variant','selector-field-location':{'path':['t']},'options':["
                "{'selector-field-ranges':[[0,0]],'field-class':'u8'},"
                "{'selector-field-ranges':[[200,255]],'field-class':{'type':'variable-length-"
                "unsigned-integer'}}]}") "," MEMBER("b", "{'type':'dynamic-length-blob','length-"
                                                         "field-location':{'path':['n']}}")),
            "00 01 aa  c8 8200 bb cc"),
        "e: { t = 0, n = { 1 }, b = { aa } }\ne: { t = 200, n = { 2 }, b = { bb cc } }\n");
}

TEST(test_decodes_header_with_variable_padding)
{
    assert_string_equal(
        decode_to_text(
            TSDL_PRELUDE
            "stream { event.header := struct { enum : u8 { near = 0 ... 9 } id; variant <id> {"
            "struct { integer { size = 16; align = 16; } timestamp; } near; } v; }; };"
            "event { id = 1; name = e; fields := struct { u8 x; }; };",
            "01 ee 0500 07  01 0600 08"),
        "[0.000000005] e: { x = 7 }\n[0.000000006] e: { x = 8 }\n");
}

TEST(test_decodes_large_event_id)
{
    assert_string_equal(
        decode_to_text(TSDL_PRELUDE
                       "stream { event.header := struct { u32 id; }; };"
                       "event { id = 1; name = a; }; event { id = 0xdeadbeef; name = b; };",
                       "efbeadde 01000000"),
        "b: \na: \n");
}

TEST(test_error_names_exact_field_within_fixed_size_run)
{
    assert_contains(
        get_first_corruption(TSDL_EVENT("u8 a; struct { u16 b; u32 c; } s; u8 d;"), "01 0200 0300"),
        "event-record-payload.s.c of `e` runs past the end of the file");
}

TEST(test_length_past_end_of_data_is_corruption)
{
    assert_contains(get_first_corruption(TSDL_EVENT("u32 n; string items[n];"), "ffffffff 6100"),
                    "payload.items of `e` runs past");
}

TEST(test_selector_without_option_is_corruption)
{
    assert_contains(
        get_first_corruption(TSDL_EVENT("enum : u8 { a, b } t; variant <t> { u8 a; } v;"), "01 05"),
        "payload.v of `e` has no option for 1");
}

TEST(test_limits_empty_elements)
{
    assert_contains(get_first_corruption(TSDL_EVENT("u32 n; struct { } items[n];"), "01000001"),
                    "passes the limit");
}

TEST(test_rejects_unknown_extension)
{
    ctk_error error =
        get_open_error("\x1e{'type':'preamble','version':2,'extensions':{'acme':{'zip':1}}}");
    assert_int_equal(error.status, CTK_ERR_UNSUPPORTED);
    assert_contains(error.message, "the extension `zip` of `acme`");
}

TEST(test_reports_trailing_comma_in_json)
{
    assert_contains(get_open_error("\x1e{'type':'preamble','version':2,\n}").message,
                    "metadata:2:1: JSON allows no comma before a closing bracket");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_decodes_unaligned_64_bit_numbers_in_both_byte_orders),
        cmocka_unit_test(test_decodes_reversed_bit_order),
        cmocka_unit_test(test_decodes_extreme_variable_length_integers),
        cmocka_unit_test(test_converts_utf16_and_replaces_unpaired_surrogate),
        cmocka_unit_test(test_resolves_length_in_any_variant_option),
        cmocka_unit_test(test_decodes_header_with_variable_padding),
        cmocka_unit_test(test_decodes_large_event_id),
        cmocka_unit_test(test_error_names_exact_field_within_fixed_size_run),
        cmocka_unit_test(test_length_past_end_of_data_is_corruption),
        cmocka_unit_test(test_selector_without_option_is_corruption),
        cmocka_unit_test(test_limits_empty_elements),
        cmocka_unit_test(test_rejects_unknown_extension),
        cmocka_unit_test(test_reports_trailing_comma_in_json),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
