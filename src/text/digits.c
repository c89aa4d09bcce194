#include "text/digits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ONES(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", p "8", p "9"
#define TENS(p)                                                                                    \
    ONES(p "0"), ONES(p "1"), ONES(p "2"), ONES(p "3"), ONES(p "4"), ONES(p "5"), ONES(p "6"),     \
        ONES(p "7"), ONES(p "8"), ONES(p "9")

const char ctk_digit_triples[1000][4] = {TENS("0"), TENS("1"), TENS("2"), TENS("3"), TENS("4"),
                                         TENS("5"), TENS("6"), TENS("7"), TENS("8"), TENS("9")};

char *ctk_put_bit_groups(char *out, uint64_t value, unsigned digit_bits, unsigned count)
{
    while (count--)
        *out++ = (char)('0' + (value >> count * digit_bits & ctk_make_mask(digit_bits)));
    return out;
}

char *ctk_put_padded_decimal(char *out, uint64_t value, unsigned width)
{
    char digits[32];
    size_t length = (size_t)(ctk_put_unsigned(digits, value) - digits);
    for (size_t i = length; i < width; i++)
        *out++ = '0';
    return mempcpy(out, digits, length);
}

/* digits * 10^(exponent - 5), with digits from 100000 to 999999. */
struct rounded_decimal {
    uint32_t digits;
    int exponent;
};

static struct rounded_decimal round_with_printf(double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.5e", value);
    const char *exponent = strchr(text, 'e');
    uint32_t fraction = (uint32_t)strtoul(exponent - 5, nullptr, 10);
    return (struct rounded_decimal){(uint32_t)(text[0] - '0') * 100000 + fraction,
                                    (int)strtol(exponent + 1, nullptr, 10)};
}

/* A double represents the powers of ten up to this one exactly, but not their reciprocals. */
static constexpr int MAX_EXACT_POWER = 22;
static const double power_table[2 * MAX_EXACT_POWER + 1] = {
    1e-22, 1e-21, 1e-20, 1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-11,
    1e-10, 1e-9,  1e-8,  1e-7,  1e-6,  1e-5,  1e-4,  1e-3,  1e-2,  1e-1,  1e0,   1e1,
    1e2,   1e3,   1e4,   1e5,   1e6,   1e7,   1e8,   1e9,   1e10,  1e11,  1e12,  1e13,
    1e14,  1e15,  1e16,  1e17,  1e18,  1e19,  1e20,  1e21,  1e22};
static const double *const powers_of_ten = power_table + MAX_EXACT_POWER;

/* Returns `value` * 10^`power`, with at most 32 rounding errors. */
static double scale_by_power_of_ten(double value, int power)
{
    for (; CTK_UNLIKELY(power > MAX_EXACT_POWER); power -= MAX_EXACT_POWER)
        value *= powers_of_ten[MAX_EXACT_POWER];
    for (; CTK_UNLIKELY(power < -MAX_EXACT_POWER); power += MAX_EXACT_POWER)
        value *= powers_of_ten[-MAX_EXACT_POWER];
    return value * powers_of_ten[power];
}

/* `value` must be positive and finite. Rounds to nearest with ties to even, as printf does. */
static struct rounded_decimal round_to_six_digits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (CTK_UNLIKELY(bits >> 52 == 0))
        return round_with_printf(value);
    /* 78913 / 2^18 approximates log10(2). The result is the decimal exponent, or one less. */
    int exponent = ((int)(bits >> 52) - 1023) * 78913 >> 18;
    double scaled = scale_by_power_of_ten(value, 5 - exponent);
    int is_underestimated = scaled >= 1e6;
    scaled *= powers_of_ten[-is_underestimated];
    exponent += is_underestimated;
    int power = 5 - exponent;
    uint32_t digits = (uint32_t)scaled;
    double midpoint_distance = scaled - digits - 0.5;
    if (CTK_UNLIKELY(fabs(midpoint_distance) < 1e-7)) {
        /* The rounding error of the scaling could decide this tie. A fused multiply-add gives the
         * exact sign. */
        if (abs(power) > MAX_EXACT_POWER)
            return round_with_printf(value);
        midpoint_distance = power >= 0 ? fma(value, powers_of_ten[power], -(digits + 0.5))
                                       : fma(-(digits + 0.5), powers_of_ten[-power], value);
        if (midpoint_distance == 0)
            midpoint_distance = digits & 1;
    }
    digits += midpoint_distance > 0;
    return digits == 1000000 ? (struct rounded_decimal){100000, exponent + 1}
                             : (struct rounded_decimal){digits, exponent};
}

char *ctk_put_general_float(char *out, double value)
{
    *out = '-';
    out += signbit(value) != 0;
    value = fabs(value);
    if (CTK_UNLIKELY(!(value > 0 && value < INFINITY)))
        return stpcpy(out, value == 0 ? "0" : isnan(value) ? "nan" : "inf");

    struct rounded_decimal number = round_to_six_digits(value);
    uint64_t digits = ctk_get_digit_triple(number.digits / 1000) |
                      ctk_get_digit_triple(number.digits % 1000) << 24;
    int significant_count = 8 - __builtin_clzll(digits ^ CTK_ASCII_ZEROS >> 16) / 8;
    if (number.exponent < 0 && number.exponent >= -4) {
        memcpy(out, "0.000", 6);
        out += 1 - number.exponent;
        ctk_store_le64(out, digits);
        return out + significant_count;
    }
    bool is_scientific = number.exponent < 0 || number.exponent > 5;
    int integer_digit_count = is_scientific ? 1 : number.exponent + 1;
    ctk_store_le64(out, digits);
    out[integer_digit_count] = '.';
    ctk_store_le64(out + integer_digit_count + 1, digits >> 8 * integer_digit_count);
    out += significant_count > integer_digit_count ? significant_count + 1 : integer_digit_count;
    if (!is_scientific)
        return out;
    *out++ = 'e';
    *out++ = number.exponent < 0 ? '-' : '+';
    unsigned magnitude = (unsigned)abs(number.exponent);
    *out = '0';
    return ctk_put_short_decimal(out + (magnitude < 10), magnitude);
}

char *ctk_put_hex_bytes(char *out, ctk_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        *out++ = "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4];
        *out++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
    return out;
}
