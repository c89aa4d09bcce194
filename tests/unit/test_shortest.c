#include "fixture.h"
#include "random.h"
#include "text/shortest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ITERATION_COUNT = 100000 };

static const char *format_shortest(double value, bool is_binary32)
{
    static char text[CTK_SHORTEST_BUFFER_SIZE];
    *(is_binary32 ? ctk_put_shortest_float(text, (float)value)
                  : ctk_put_shortest_double(text, value)) = 0;
    return text;
}

static bool is_round_trip(const char *text, double value, bool is_binary32)
{
    return (is_binary32 ? strtof(text, nullptr) : strtod(text, nullptr)) == value;
}

static int count_significant_digits(const char *text)
{
    int count = 0, significant = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        if (*text > '0')
            significant = count;
    }
    return significant;
}

static void assert_shortest(double value, bool is_binary32)
{
    if (!isfinite(value) || value == 0)
        return;
    const char *actual = format_shortest(value, is_binary32);
    int count = count_significant_digits(actual);
    char shorter[64], nearest[64];
    snprintf(shorter, sizeof shorter, "%.*e", count - 2, value);
    snprintf(nearest, sizeof nearest, "%.*e", count - 1, value);
    if (!is_round_trip(actual, value, is_binary32) ||
        (count > 1 && is_round_trip(shorter, value, is_binary32)) ||
        (is_round_trip(nearest, value, is_binary32) &&
         strtold(nearest, nullptr) != strtold(actual, nullptr)))
        fail_msg("%a became %s", value, actual);
}

TEST(test_random_values_have_shortest_and_nearest_digits)
{
    uint64_t rng = 1;
    for (int i = 0; i < ITERATION_COUNT; i++) {
        double binary64;
        float binary32;
        memcpy(&binary64, &(uint64_t){get_random_bits(&rng)}, sizeof binary64);
        memcpy(&binary32, &binary64, sizeof binary32);
        assert_shortest(binary64, false);
        assert_shortest(binary32, true);
    }
}

TEST(test_short_decimals_stay_short)
{
    uint64_t rng = 2;
    for (int i = 0; i < ITERATION_COUNT; i++) {
        char text[32];
        snprintf(text, sizeof text, "%ue%d", get_random_below(&rng, 100000), i % 70 - 40);
        assert_shortest(strtod(text, nullptr), false);
        assert_shortest(strtof(text, nullptr), true);
    }
}

TEST(test_powers_of_two_and_adjacent_values_round_trip)
{
    for (int exponent = -1074; exponent < 1024; exponent++) {
        double binary64 = ldexp(1, exponent);
        float binary32 = ldexpf(1, exponent);
        assert_shortest(binary64, false);
        assert_shortest(nextafter(binary64, 0), false);
        assert_shortest(nextafter(binary64, INFINITY), false);
        assert_shortest(binary32, true);
        assert_shortest(nextafterf(binary32, 0), true);
        assert_shortest(nextafterf(binary32, INFINITY), true);
    }
}

TEST(test_output_is_distinct_from_integer_syntax)
{
    assert_string_equal(format_shortest(-0.0, false), "-0.0");
    assert_string_equal(format_shortest(1e15, false), "1000000000000000.0");
    assert_string_equal(format_shortest(1e16, false), "1e+16");
    assert_string_equal(format_shortest(0.0001, false), "0.0001");
    assert_string_equal(format_shortest(-0.000025, false), "-2.5e-5");
    assert_string_equal(format_shortest(0.1, true), "0.1");
    assert_string_equal(format_shortest(-NAN, true), "NaN");
    assert_string_equal(format_shortest(-INFINITY, false), "-Infinity");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_values_have_shortest_and_nearest_digits),
        cmocka_unit_test(test_short_decimals_stay_short),
        cmocka_unit_test(test_powers_of_two_and_adjacent_values_round_trip),
        cmocka_unit_test(test_output_is_distinct_from_integer_syntax),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
