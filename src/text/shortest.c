/* Raffaello Giulietti's Schubfach algorithm. The interval of real numbers that round to a float is
 * scaled by a power of ten, so that it contains at least one integer and at most one multiple of
 * ten. The result is that multiple if it exists, and otherwise the nearest integer. */
#include "text/shortest.h"

#include "text/digits.h"

#include <pthread.h>
#include <stdatomic.h>

static constexpr int MIN_POWER = -292;
static constexpr int MAX_POWER = 324;
static constexpr int MAX_EXACT_POWER = 55; /* 5^55 fits in 128 bits */
static constexpr int LIMB_COUNT = 40;

struct uint128 {
    uint64_t high, low;
};

struct decimal {
    uint64_t digits;
    int exponent;
};

/* The leading 128 bits of each power of ten, rounded up. */
static struct uint128 powers[MAX_POWER - MIN_POWER + 1];
static atomic_bool has_powers;

static void store_power(int power, const uint32_t limbs[LIMB_COUNT])
{
    int top = LIMB_COUNT - 1;
    while (!limbs[top])
        top--;
    int shift = __builtin_clz(limbs[top]);
    uint64_t parts[4];
    for (int i = 0; i < 4; i++)
        parts[i] = ((uint64_t)limbs[top - i] << 32 | limbs[top - i - 1]) << shift >> 32;
    bool is_truncated = power < 0 || power > MAX_EXACT_POWER;
    powers[power - MIN_POWER] =
        (struct uint128){parts[0] << 32 | parts[1], (parts[2] << 32 | parts[3]) + is_truncated};
}

/* Computes powers of five, which have the same leading bits as those of ten. Both series keep at
 * least four limbs below the leading one, which store_power reads. */
static void init_powers(void)
{
    uint32_t product[LIMB_COUNT] = {[4] = 1}, quotient[LIMB_COUNT] = {[LIMB_COUNT - 1] = 1};
    for (int power = 0; power <= MAX_POWER; power++) {
        store_power(power, product);
        uint64_t carry = 0;
        for (int i = 0; i < LIMB_COUNT; i++, carry >>= 32) {
            carry += (uint64_t)product[i] * 5;
            product[i] = (uint32_t)carry;
        }
    }
    for (int power = -1; power >= MIN_POWER; power--) {
        uint64_t remainder = 0;
        for (int i = LIMB_COUNT - 1; i >= 0; i--, remainder %= 5) {
            remainder = remainder << 32 | quotient[i];
            quotient[i] = (uint32_t)(remainder / 5);
        }
        store_power(power, quotient);
    }
    atomic_store_explicit(&has_powers, true, memory_order_release);
}

CTK_INLINE struct uint128 get_power_of_ten(int power)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (CTK_UNLIKELY(!atomic_load_explicit(&has_powers, memory_order_acquire)))
        pthread_once(&once, init_powers);
    return powers[power - MIN_POWER];
}

CTK_INLINE struct uint128 multiply_full(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (struct uint128){(uint64_t)(product >> 64), (uint64_t)product};
#else
    uint64_t first = (a >> 32) * (uint32_t)b + ((uint64_t)(uint32_t)a * (uint32_t)b >> 32);
    uint64_t second = (b >> 32) * (uint32_t)a + (uint32_t)first;
    return (struct uint128){(a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), a * b};
#endif
}

/* Returns the top 64 bits of the product, made odd if they are inexact, so that comparisons with
 * the result are exact. */
CTK_INLINE uint64_t multiply_round_to_odd(struct uint128 power, uint64_t value)
{
    struct uint128 product = multiply_full(power.high, value);
    uint64_t fraction = product.low + multiply_full(power.low, value).high;
    return (product.high + (fraction < product.low)) | (fraction > 1);
}

/* Converts `significand` * 2^`exponent`. `is_asymmetric` is set at a power of two, where the next
 * lower float is nearer than the next higher one. */
CTK_INLINE struct decimal convert_to_decimal(uint64_t significand, int exponent, bool is_asymmetric)
{
    /* The constants are log10(2), log10(4/3) and log2(10). */
    int power = (exponent * 1262611 - (is_asymmetric ? 524031 : 0)) >> 22;
    int shift = exponent + (-power * 1741647 >> 19) + 1;
    struct uint128 factor = get_power_of_ten(-power);
    /* The unit is a quarter of an ULP. A tie rounds to the even float, so the interval of an odd
     * one excludes its bounds. */
    uint64_t quarters = 4 * significand, is_odd = significand & 1;
    uint64_t lower =
        multiply_round_to_odd(factor, (quarters - 2 + is_asymmetric) << shift) + is_odd;
    uint64_t middle = multiply_round_to_odd(factor, quarters << shift);
    uint64_t upper = multiply_round_to_odd(factor, (quarters + 2) << shift) - is_odd;

    uint64_t units = middle / 4, tens = units / 10;
    bool contains_below = lower <= 40 * tens, contains_above = 40 * tens + 40 <= upper;
    if (tens && contains_below != contains_above)
        return (struct decimal){tens + contains_above, power + 1};
    contains_below = lower <= 4 * units;
    contains_above = 4 * units + 4 <= upper;
    bool is_above_nearer = middle + (units & 1) > 4 * units + 2;
    return (struct decimal){
        units + (contains_below != contains_above ? contains_above : is_above_nearer), power};
}

/* At most `max_fraction_digits` digits follow the first. It is a constant after inlining, which
 * makes the copies fast. */
CTK_INLINE char *put_digits(char *out, char *digits, char *end, int exponent,
                            size_t max_fraction_digits)
{
    int integer_digit_count = (int)(end - digits) + exponent;
    memset(end, '0', 24);
    while (end[-1] == '0')
        end--;
    int digit_count = (int)(end - digits);
    if (integer_digit_count > 0 && integer_digit_count <= 16) {
        memcpy(out, digits, 16);
        out[integer_digit_count] = '.';
        memcpy(out + integer_digit_count + 1, digits + integer_digit_count, max_fraction_digits);
        return out + 1 + CTK_MAX(digit_count, integer_digit_count + 1);
    }
    if (integer_digit_count <= 0 && integer_digit_count > -4) {
        memcpy(out, "0.000", 6);
        memcpy(out + 2 - integer_digit_count, digits, max_fraction_digits + 8);
        return out + 2 - integer_digit_count + digit_count;
    }
    out[0] = digits[0];
    out[1] = '.';
    memcpy(out + 2, digits + 1, max_fraction_digits);
    out += digit_count + (digit_count > 1);
    *out++ = 'e';
    *out = '+';
    return ctk_put_signed(out + (integer_digit_count > 0), integer_digit_count - 1);
}

static char *put_decimal(char *out, struct decimal number)
{
    char digits[CTK_SHORTEST_BUFFER_SIZE];
    return put_digits(out, digits, ctk_put_unsigned(digits, number.digits), number.exponent, 16);
}

char *ctk_put_long_decimal(char *out, char *digits, char *end, int exponent)
{
    return put_digits(out, digits, end, exponent, 40);
}

CTK_INLINE char *put_shortest(char *out, uint64_t bits, unsigned exponent_bits,
                              unsigned fraction_bits)
{
    uint64_t fraction = bits & ctk_make_mask(fraction_bits);
    int max_biased_exponent = (int)ctk_make_mask(exponent_bits),
        biased_exponent = (int)(bits >> fraction_bits) & max_biased_exponent;
    if (CTK_UNLIKELY(biased_exponent == max_biased_exponent && fraction))
        return stpcpy(out, "NaN");
    *out = '-';
    out += bits >> (exponent_bits + fraction_bits);
    if (CTK_UNLIKELY(biased_exponent == max_biased_exponent))
        return stpcpy(out, "Infinity");
    if (!biased_exponent && !fraction)
        return stpcpy(out, "0.0");
    return put_decimal(
        out, convert_to_decimal(fraction | (uint64_t)(biased_exponent != 0) << fraction_bits,
                                CTK_MAX(biased_exponent, 1) - max_biased_exponent / 2 -
                                    (int)fraction_bits,
                                !fraction && biased_exponent > 1));
}

char *ctk_put_shortest_double(char *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return put_shortest(out, bits, 11, 52);
}

char *ctk_put_shortest_float(char *out, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return put_shortest(out, bits, 8, 23);
}

char *ctk_put_shortest_binary16(char *out, uint16_t bits)
{
    return put_shortest(out, bits, 5, 10);
}
