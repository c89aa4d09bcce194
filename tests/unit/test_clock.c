#include "fixture.h"
#include "random.h"
#include "schema/clock.h"

TEST(test_rounds_times_down_exactly)
{
    struct ctk_clock_class clock = {
        .frequency = 2100000000, .offset_seconds = 1679921155, .offset_cycles = 1697611796};
    assert_int_equal(ctk_cycles_to_time(&clock, 51418644181234, 0), 1679945640877044300);
    clock = (struct ctk_clock_class){.frequency = 3, .offset_seconds = -1};
    assert_int_equal(ctk_cycles_to_time(&clock, 2, 5), -333333329);
}

TEST(test_converts_frequency_above_18_gigahertz_exactly)
{
    struct ctk_clock_class clock = {.frequency = UINT64_MAX};
    assert_int_equal(ctk_cycles_to_time(&clock, UINT64_MAX - 1, 0), 999999999);
    assert_int_equal(ctk_cycles_to_time(&clock, UINT64_MAX / 5, 0), 200000000);
}

TEST(test_clamps_out_of_range_time)
{
    struct ctk_clock_class clock = {.frequency = 1};
    assert_int_equal(ctk_cycles_to_time(&clock, UINT64_MAX, 0), CTK_TIME_MAX);
    clock.offset_seconds = INT64_MIN;
    assert_int_equal(ctk_cycles_to_time(&clock, 0, 0), CTK_TIME_MIN);
}

TEST(test_clock_segment_matches_exact_conversion)
{
    uint64_t rng = 1;
    for (int i = 0; i < 100000; i++) {
        struct ctk_clock_class clock = {.frequency = 1 + (get_random_bits(&rng) >> (30 + i % 34)),
                                        .offset_seconds = (int32_t)get_random_bits(&rng)};
        clock.offset_cycles = get_random_bits(&rng) % clock.frequency;
        uint64_t cycles = get_random_bits(&rng) % (clock.frequency * (i % 2 ? 1 : 1000000));
        struct ctk_clock_segment segment = ctk_get_clock_segment(&clock, cycles, -7);
        uint64_t min_elapsed = cycles - segment.first_cycle;
        assert_in_range(min_elapsed, 0, segment.cycle_count - 1);
        uint64_t elapsed =
            min_elapsed + get_random_bits(&rng) % (segment.cycle_count - min_elapsed);
        assert_int_equal(segment.first_time +
                             (int64_t)(elapsed * CTK_NS_PER_SECOND / clock.frequency),
                         ctk_cycles_to_time(&clock, segment.first_cycle + elapsed, -7));
    }
}

TEST(test_unwraps_narrow_timestamp)
{
    assert_string_equal(
        decode_to_text(TSDL_PRELUDE
                       "stream { event.header := struct { u8 timestamp; }; }; event { name = e; };",
                       "fe 01 01"),
        "[0.000000254] e: \n[0.000000257] e: \n[0.000000257] e: \n");
}

TEST(test_negative_offset_borrows_second)
{
    assert_string_equal(
        decode_to_text(TSDL_PRELUDE
                       "clock { name = c; freq = 10; offset_s = 5; offset = -13; };"
                       "stream { event.header := struct { u8 timestamp; }; }; event { name = e; };",
                       "01"),
        "[3.800000000] e: \n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rounds_times_down_exactly),
        cmocka_unit_test(test_converts_frequency_above_18_gigahertz_exactly),
        cmocka_unit_test(test_clamps_out_of_range_time),
        cmocka_unit_test(test_clock_segment_matches_exact_conversion),
        cmocka_unit_test(test_unwraps_narrow_timestamp),
        cmocka_unit_test(test_negative_offset_borrows_second),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
