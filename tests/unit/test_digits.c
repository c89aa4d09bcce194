#include "fixture.h"
#include "random.h"
#include "text/digits.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { ITERATION_COUNT = 200000 };

static void assert_like_printf(double value)
{
    char actual[64], expected[64];
    *ctk_put_general_float(actual, value) = 0;
    snprintf(expected, sizeof expected, "%g", value);
    assert_string_equal(actual, expected);
}

TEST(test_integers_of_every_length_match_printf)
{
    uint64_t rng = 1;
    for (int i = 0; i < ITERATION_COUNT; i++) {
        uint64_t value = get_random_bits(&rng) >> i % 64;
        int64_t negative = (int64_t)(value | (i % 2 ? ~ctk_make_mask((unsigned)(64 - i % 64)) : 0));
        char actual[128], expected[128], *out = ctk_put_unsigned(actual, value);
        out = ctk_put_hexadecimal(ctk_put_signed(out, negative), value);
        *ctk_put_nine_digits(out, (uint32_t)(value % 1000000000)) = 0;
        snprintf(expected, sizeof expected, "%" PRIu64 "%" PRId64 "%" PRIX64 "%09" PRIu64, value,
                 negative, value, value % 1000000000);
        assert_string_equal(actual, expected);
    }
}

TEST(test_random_doubles_match_printf)
{
    uint64_t rng = 2;
    for (int i = 0; i < ITERATION_COUNT; i++) {
        double value;
        memcpy(&value, &(uint64_t){get_random_bits(&rng)}, sizeof value);
        assert_like_printf(value);
    }
}

TEST(test_ties_and_adjacent_values_match_printf)
{
    uint64_t rng = 3;
    for (int i = 0; i < ITERATION_COUNT; i++) {
        char text[32];
        snprintf(text, sizeof text, "%u5e%d",
                 i % 9 ? 100000 + get_random_below(&rng, 900000) : 999999, i % 70 - 40);
        double value = strtod(text, nullptr);
        assert_like_printf(value);
        assert_like_printf(nextafter(value, 0));
        assert_like_printf(get_random_below(&rng, 1 << 24) / 16.0);
    }
}

TEST(test_special_values_and_powers_of_ten_match_printf)
{
    const double values[] = {0, -0.0, INFINITY, -INFINITY, NAN, 5e-324, 1.7976931348623157e308};
    for (size_t i = 0; i < CTK_COUNT(values); i++)
        assert_like_printf(values[i]);
    for (int exponent = -308; exponent <= 308; exponent++) {
        assert_like_printf(pow(10, exponent));
        assert_like_printf(nextafter(pow(10, exponent), 0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_integers_of_every_length_match_printf),
        cmocka_unit_test(test_random_doubles_match_printf),
        cmocka_unit_test(test_ties_and_adjacent_values_match_printf),
        cmocka_unit_test(test_special_values_and_powers_of_ten_match_printf),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
