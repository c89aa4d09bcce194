/* Calls that a program may repeat without bound retain no memory. */
#include "fixture.h"

#include <malloc.h>

#define METADATA                                                                                   \
    TSDL_PRELUDE "stream { event.header := struct { u8 timestamp; }; };"                           \
                 "event { name = e; fields := struct { u8 n; }; };"

enum { WARM_UP_CALLS = 100, MEASURED_CALLS = 5000, MAX_GROWTH = 16 << 10 };

/* Always 0 where the allocator has no statistics. */
static size_t get_allocated_size(void)
{
#ifdef __GLIBC__
    struct mallinfo2 statistics = mallinfo2();
    return statistics.uordblks + statistics.hblkhd;
#else
    return 0;
#endif
}

static void assert_no_growth(void (*call)(ctk_reader *reader))
{
    ctk_reader *reader = open_trace(METADATA, "01 05  02 06");
    for (size_t i = 0; i < WARM_UP_CALLS; i++)
        call(reader);
    size_t initial_size = get_allocated_size();
    if (!initial_size)
        skip();
    for (size_t i = 0; i < MEASURED_CALLS; i++)
        call(reader);
    assert_in_range(get_allocated_size(), 0, initial_size + MAX_GROWTH);
}

static void look_up_fields(ctk_reader *reader)
{
    ctk_error error = {};
    assert_non_null(ctk_reader_lookup(reader, "e", "n", &error));
    assert_null(ctk_reader_lookup(reader, "e", "absent", &error));
}

static void seek_and_read(ctk_reader *reader)
{
    ctk_error error = {};
    assert_int_equal(ctk_reader_seek(reader, 2, CTK_TIME_MAX, &error), CTK_OK);
    assert_int_equal(read_first_event(reader)->timestamp, 2);
}

static void select_and_read(ctk_reader *reader)
{
    ctk_error error = {};
    ctk_selection valid = {sizeof valid, .where = "n == 6"};
    ctk_selection invalid = {sizeof invalid, .where = "n == 6 &&"};
    assert_int_equal(ctk_reader_select(reader, &valid, &error), CTK_OK);
    assert_int_equal(ctk_reader_select(reader, &invalid, &(ctk_error){}), CTK_ERR_ARGUMENT);
    assert_int_equal(read_first_event(reader)->timestamp, 2);
}

TEST(test_selections_retain_no_memory)
{
    assert_no_growth(select_and_read);
}

TEST(test_lookups_retain_no_memory)
{
    assert_no_growth(look_up_fields);
}

TEST(test_seeks_retain_no_memory)
{
    assert_no_growth(seek_and_read);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_selections_retain_no_memory),
        cmocka_unit_test(test_lookups_retain_no_memory),
        cmocka_unit_test(test_seeks_retain_no_memory),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
