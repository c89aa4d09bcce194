#include "fixture.h"

TEST(test_rejects_conflicting_duplicate_property)
{
    assert_contains(
        get_open_error(CTF2_EVENT("{'name':'a','field-class':'u8','name':'b'}")).message,
        "`name` is given twice, with different values");
}

TEST(test_warns_of_misspelled_property_with_suggestion)
{
    ctk_reader *reader =
        open_trace(CTF2_EVENT("{'name':'a','field-class':'u8','atributes':{}}"), "01");
    ctk_batch batch;
    assert_true(ctk_reader_next(reader, &batch, &(ctk_error){}));
    assert_int_equal(batch.notice_count, 1);
    assert_string_equal(batch.notices[0].message,
                        "ignoring unknown property `atributes`; did you mean `attributes`?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rejects_conflicting_duplicate_property),
        cmocka_unit_test(test_warns_of_misspelled_property_with_suggestion),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
