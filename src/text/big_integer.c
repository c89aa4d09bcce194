/* Schoolbook arithmetic on 32-bit limbs. A conversion between binary and decimal multiplies by
 * powers of 2 and of 5 (scale_limbs), and records whether the result was truncated, which suffices
 * to round it correctly. */
#include "text/big_integer.h"

#include "text/digits.h"
#include "text/shortest.h"

#include <limits.h>
#include <math.h>

static constexpr uint32_t BILLION = 1000000000;
static constexpr int MAX_LIMB_POWER_OF_FIVE = 13;
/* No midpoint between two binary128 values has more significant decimal digits. */
static constexpr int MAX_SIGNIFICANT_DIGITS = 11600;
/* These exceed the magnitude of the exponent of any supported float. */
static constexpr int DECIMAL_EXPONENT_BOUND = 5000;
static constexpr int BINARY_EXPONENT_BOUND = 20000;

void ctk_bits_extend(struct ctk_bits *bits, unsigned length, bool is_signed)
{
    uint8_t sign = is_signed && ctk_bits_get(bits, length - 1, 1) ? 0xff : 0;
    ctk_bits_set(bits, length, 8, sign);
    memset(bits->bytes + length / 8 + 1, sign, sizeof bits->bytes - length / 8 - 1);
}

void ctk_bits_load_word(struct ctk_bits *bits, uint64_t word, bool is_negative)
{
    memset(bits->bytes, is_negative ? 0xff : 0, sizeof bits->bytes);
    ctk_store_le64(bits->bytes, word);
}

unsigned ctk_bits_get_min_length(const struct ctk_bits *bits, bool is_signed)
{
    uint64_t sign = -(uint64_t)ctk_bits_is_negative(bits);
    if (sign && !is_signed)
        return UINT_MAX;
    for (unsigned end = sizeof bits->bytes; end; end -= 8) {
        uint64_t word = ctk_load_le64(bits->bytes + end - 8) ^ sign;
        if (word)
            return 8 * end - (unsigned)__builtin_clzll(word) + is_signed;
    }
    return 1;
}

static void negate_bits(struct ctk_bits *bits)
{
    for (unsigned i = 0, carry = 1; i < sizeof bits->bytes; i++, carry >>= 8) {
        carry += bits->bytes[i] ^ 0xffU;
        bits->bytes[i] = (uint8_t)carry;
    }
}

static void trim_limbs(struct ctk_wide *number)
{
    while (number->limb_count && !number->limbs[number->limb_count - 1])
        number->limb_count--;
}

static int get_bit_length(const struct ctk_wide *number)
{
    return number->limb_count
               ? 32 * (int)number->limb_count - __builtin_clz(number->limbs[number->limb_count - 1])
               : 0;
}

static void init_zero(struct ctk_wide *number, bool is_negative)
{
    number->category = CTK_FINITE;
    number->is_negative = is_negative;
    number->exponent = 0;
    number->limb_count = number->limbs[0] = 0;
}

/* Sets the limbs to limbs * `factor` + `carry`. */
static void multiply_add(struct ctk_wide *number, uint32_t factor, uint64_t carry)
{
    for (unsigned i = 0; i < number->limb_count; i++, carry >>= 32) {
        carry += (uint64_t)number->limbs[i] * factor;
        number->limbs[i] = (uint32_t)carry;
    }
    if (carry)
        number->limbs[number->limb_count++] = (uint32_t)carry;
}

/* `number` must be nonzero. */
static void decrement_limbs(struct ctk_wide *number)
{
    for (unsigned i = 0; i < number->limb_count && !number->limbs[i]--;)
        i++;
    trim_limbs(number);
}

/* Returns the remainder. */
static uint32_t divide_limbs(struct ctk_wide *number, uint32_t divisor)
{
    uint64_t remainder = 0;
    for (unsigned i = number->limb_count; i--; remainder %= divisor) {
        remainder = remainder << 32 | number->limbs[i];
        number->limbs[i] = (uint32_t)(remainder / divisor);
    }
    trim_limbs(number);
    return (uint32_t)remainder;
}

/* Returns 5^`exponent`, or the largest power of five that fits in a limb if that is smaller. */
static uint32_t get_limb_power_of_five(int exponent)
{
    uint32_t power = 1;
    for (int i = 0; i < CTK_MIN(exponent, MAX_LIMB_POWER_OF_FIVE); i++)
        power *= 5;
    return power;
}

/* Multiplies the limbs by 2^`power_of_two` * 5^`power_of_five`, rounding toward zero. Returns
 * whether the result is inexact. */
static bool scale_limbs(struct ctk_wide *number, int power_of_two, int power_of_five)
{
    uint32_t discarded_bits = 0, *limbs = number->limbs;
    for (int remaining_power = power_of_five; remaining_power > 0;
         remaining_power -= MAX_LIMB_POWER_OF_FIVE)
        multiply_add(number, get_limb_power_of_five(remaining_power), 0);
    if (power_of_two > 0 && number->limb_count) {
        size_t limb_shift = (size_t)power_of_two / 32;
        memmove(limbs + limb_shift, limbs, number->limb_count * sizeof *limbs);
        memset(limbs, 0, limb_shift * sizeof *limbs);
        number->limb_count += (unsigned)limb_shift;
        multiply_add(number, 1U << power_of_two % 32, 0);
    }
    for (int remaining_power = -power_of_five; remaining_power > 0;
         remaining_power -= MAX_LIMB_POWER_OF_FIVE)
        discarded_bits |= divide_limbs(number, get_limb_power_of_five(remaining_power));
    if (power_of_two < 0) {
        unsigned limb_shift = CTK_MIN((unsigned)-power_of_two / 32, number->limb_count);
        for (unsigned i = 0; i < limb_shift; i++)
            discarded_bits |= limbs[i];
        number->limb_count -= limb_shift;
        memmove(limbs, limbs + limb_shift, number->limb_count * sizeof *limbs);
        discarded_bits |= divide_limbs(number, 1U << -power_of_two % 32);
    }
    return discarded_bits;
}

static bool is_odd(const struct ctk_wide *number)
{
    return number->limb_count && number->limbs[0] & 1;
}

static int compare_limbs(const struct ctk_wide *a, const struct ctk_wide *b)
{
    int order = CTK_COMPARE(a->limb_count, b->limb_count);
    for (unsigned i = a->limb_count; !order && i--;)
        order = CTK_COMPARE(a->limbs[i], b->limbs[i]);
    return order;
}

static void load_limbs(struct ctk_wide *number, const struct ctk_bits *bits, unsigned length)
{
    for (unsigned position = 0; position < length; position += 32)
        number->limbs[number->limb_count++] =
            (uint32_t)ctk_bits_get(bits, position, CTK_MIN(length - position, 32));
    trim_limbs(number);
}

static void store_limbs(const struct ctk_wide *number, struct ctk_bits *bits)
{
    ctk_bits_load_word(bits, 0, false);
    for (unsigned i = 0; i < number->limb_count; i++)
        ctk_bits_set(bits, 32 * i, 32, number->limbs[i]);
}

void ctk_wide_load_integer(struct ctk_wide *number, const struct ctk_bits *bits)
{
    struct ctk_bits magnitude = *bits;
    init_zero(number, ctk_bits_is_negative(bits));
    if (number->is_negative)
        negate_bits(&magnitude);
    load_limbs(number, &magnitude, ctk_bits_get_min_length(&magnitude, false));
}

struct float_format {
    unsigned fraction_bits, exponent_bits;
    int max_biased_exponent; /* that of infinity and NaN */
    int min_exponent;        /* of the least significant bit of a subnormal */
};

static struct float_format get_float_format(unsigned length)
{
    unsigned exponent_bits = ctk_get_exponent_bits(length),
             fraction_bits = length - 1 - exponent_bits;
    int max_biased_exponent = (1 << exponent_bits) - 1;
    return (struct float_format){fraction_bits, exponent_bits, max_biased_exponent,
                                 1 - max_biased_exponent / 2 - (int)fraction_bits};
}

void ctk_wide_load_float(struct ctk_wide *number, const struct ctk_bits *bits, unsigned length)
{
    struct float_format format = get_float_format(length);
    int biased_exponent = (int)ctk_bits_get(bits, format.fraction_bits, format.exponent_bits);
    struct ctk_bits significand = *bits;
    ctk_bits_set(&significand, format.fraction_bits, 1,
                 biased_exponent && biased_exponent < format.max_biased_exponent);
    init_zero(number, ctk_bits_get(bits, length - 1, 1));
    load_limbs(number, &significand, format.fraction_bits + 1);
    number->exponent = format.min_exponent + CTK_MAX(biased_exponent, 1) - 1;
    if (biased_exponent == format.max_biased_exponent)
        number->category = number->limb_count ? CTK_NAN : CTK_INFINITE;
}

bool ctk_wide_round_to_float(struct ctk_wide *number, struct ctk_bits *bits, unsigned length)
{
    struct float_format format = get_float_format(length);
    int biased_exponent = number->category == CTK_FINITE ? 0 : format.max_biased_exponent;
    if (!biased_exponent && number->limb_count) {
        int ulp_exponent =
            CTK_MAX(number->exponent + get_bit_length(number) - 1 - (int)format.fraction_bits,
                    format.min_exponent);
        bool is_inexact = scale_limbs(number, number->exponent - ulp_exponent + 1, 0),
             has_round_bit = divide_limbs(number, 2);
        multiply_add(number, 1, has_round_bit && (is_inexact || is_odd(number)));
        store_limbs(number, bits);
        /* The leading significand bit adds 1 to the exponent, or 2 if rounding has carried. */
        biased_exponent =
            ulp_exponent - format.min_exponent + (int)ctk_bits_get(bits, format.fraction_bits, 2);
    }
    if (!number->limb_count || biased_exponent >= format.max_biased_exponent)
        ctk_bits_load_word(bits, 0, false);
    if (number->category == CTK_NAN)
        ctk_bits_set(bits, format.fraction_bits - 1, 1, 1);
    ctk_bits_set(bits, format.fraction_bits, format.exponent_bits,
                 (uint64_t)CTK_MIN(biased_exponent, format.max_biased_exponent));
    ctk_bits_set(bits, length - 1, 1, number->is_negative);
    return number->category != CTK_FINITE || biased_exponent < format.max_biased_exponent;
}

/* Returns a key that orders numbers, and is equal for those with the same sign and binary
 * exponent. */
static int get_magnitude_rank(const struct ctk_wide *number)
{
    int rank = number->category == CTK_INFINITE ? INT_MAX
               : number->limb_count
                   ? BINARY_EXPONENT_BOUND + number->exponent + get_bit_length(number)
                   : 0;
    return number->is_negative ? -rank : rank;
}

int ctk_wide_compare(struct ctk_wide *a, struct ctk_wide *b)
{
    int order = CTK_COMPARE(get_magnitude_rank(a), get_magnitude_rank(b));
    if (order || !a->limb_count)
        return order;
    scale_limbs(a, CTK_MAX(a->exponent - b->exponent, 0), 0);
    scale_limbs(b, CTK_MAX(b->exponent - a->exponent, 0), 0);
    return a->is_negative ? compare_limbs(b, a) : compare_limbs(a, b);
}

/* Returns 16 if `character` is not a hexadecimal digit. */
static unsigned get_digit_value(char character)
{
    unsigned decimal = (unsigned)character - '0', letter = (unsigned)(character | 0x20) - 'a';
    return decimal < 10 ? decimal : letter < 6 ? letter + 10 : 16;
}

static bool accept_character(const char **text, const char *end, char expected)
{
    bool is_match = *text < end && **text == expected;
    *text += is_match;
    return is_match;
}

bool ctk_parse_wide_integer(struct ctk_bits *bits, const char *text, size_t size)
{
    const char *end = text + size;
    struct ctk_wide number;
    init_zero(&number, accept_character(&text, end, '-'));
    unsigned base = end - text > 2 && text[0] == '0' && (text[1] | 0x20) == 'x' ? 16 : 10;
    const char *first = text += base == 16 ? 2 : 0;
    for (; text < end && get_digit_value(*text) < base; text++) {
        multiply_add(&number, base, get_digit_value(*text));
        if (get_bit_length(&number) > (int)CTK_MAX_NUMBER_BITS)
            return false;
    }
    bool has_digits = text > first;
    /* Spreadsheets and data frames write 5 as 5.0. */
    for (bool has_more = accept_character(&text, end, '.'); has_more;)
        has_more = accept_character(&text, end, '0');
    store_limbs(&number, bits);
    if (number.is_negative)
        negate_bits(bits);
    return has_digits && text == end;
}

/* Parses the text after an `e`, and adds it to `*power`. Returns false if it is not an integer. */
static bool parse_exponent(const char *text, const char *end, int64_t *power)
{
    bool is_negative = !accept_character(&text, end, '+') && accept_character(&text, end, '-');
    const char *first = text;
    int64_t magnitude = 0;
    for (; text < end && get_digit_value(*text) < 10; text++)
        magnitude = CTK_MIN(10 * magnitude + get_digit_value(*text), INT64_MAX / 16);
    *power += is_negative ? -magnitude : magnitude;
    return text > first && text == end;
}

bool ctk_parse_wide_real(struct ctk_wide *number, const char *text, size_t size)
{
    const char *end = text + size;
    init_zero(number, accept_character(&text, end, '-'));
    bool is_nan = end - text == 3 && memcmp(text, "NaN", 3) == 0;
    if (is_nan || (end - text == 8 && memcmp(text, "Infinity", 8) == 0)) {
        number->category = is_nan ? CTK_NAN : CTK_INFINITE;
        return true;
    }
    int64_t power = 0, digit_count = 0;
    bool has_decimal_point = false, has_digits = false, is_inexact = false;
    for (; text < end && (get_digit_value(*text) < 10 || (*text == '.' && !has_decimal_point));
         text++) {
        if (*text == '.') {
            has_decimal_point = true;
            continue;
        }
        has_digits = true;
        power += (digit_count == MAX_SIGNIFICANT_DIGITS) - has_decimal_point;
        if (digit_count == MAX_SIGNIFICANT_DIGITS) {
            is_inexact |= *text != '0';
        } else {
            multiply_add(number, 10, get_digit_value(*text));
            digit_count += number->limb_count > 0;
        }
    }
    if (!has_digits ||
        (text < end && ((*text | 0x20) != 'e' || !parse_exponent(text + 1, end, &power))))
        return false;
    int power_of_five = (int)CTK_MAX(CTK_MIN(power, DECIMAL_EXPONENT_BOUND - digit_count),
                                     -DECIMAL_EXPONENT_BOUND - digit_count);
    /* Keep about 128 bits, more than any significand has. The lowest is a sticky bit for all
     * discarded ones. */
    int power_of_two = 128 - get_bit_length(number) - (int)(power_of_five * (M_LN10 / M_LN2 - 1));
    if (scale_limbs(number, power_of_two, power_of_five) || is_inexact)
        number->limbs[0] |= 1;
    number->exponent = power_of_five - power_of_two;
    return true;
}

static char *put_limbs(char *out, struct ctk_wide *number)
{
    uint32_t groups[CTK_NUMBER_TEXT_SIZE / 9];
    size_t group_count = 0;
    do
        groups[group_count++] = divide_limbs(number, BILLION);
    while (number->limb_count);
    out = ctk_put_unsigned(out, groups[--group_count]);
    while (group_count)
        out = ctk_put_nine_digits(out, groups[--group_count]);
    return out;
}

char *ctk_put_wide_integer(char *out, const struct ctk_bits *bits)
{
    struct ctk_wide number;
    ctk_wide_load_integer(&number, bits);
    *out = '-';
    return put_limbs(out + number.is_negative, &number);
}

/* Replaces `number`, the value of the binary128 in `bits`, with the shortest digits that parse back
 * to it, and the nearest among those. Returns their decimal exponent. */
static int find_shortest_digits(struct ctk_wide *number, const struct ctk_bits *bits)
{
    /* The values in (`low`, `high`] round to `bits`. The initial unit is a quarter of an ULP. */
    struct ctk_wide low, high;
    ctk_wide_load_float(&low, bits, 128);
    ctk_wide_load_float(&high, bits, 128);
    bool excludes_bounds = is_odd(number);
    decrement_limbs(&low);
    bool is_asymmetric = get_bit_length(&low) < get_bit_length(number) &&
                         number->exponent > get_float_format(128).min_exponent;
    multiply_add(&low, 4, is_asymmetric ? 3 : 2);
    multiply_add(number, 4, 0);
    multiply_add(&high, 4, 2);

    int power = (int)floor((number->exponent - 2) * M_LN2 / M_LN10) - 1;
    int power_of_two = number->exponent - 2 - power;
    if (!scale_limbs(&low, power_of_two, -power) && !excludes_bounds)
        decrement_limbs(&low);
    if (!scale_limbs(&high, power_of_two, -power) && excludes_bounds)
        decrement_limbs(&high);
    bool is_inexact = scale_limbs(number, power_of_two, -power), is_below_interval = false;
    uint32_t dropped_digit = 0;
    for (;; power++) {
        divide_limbs(&low, 10);
        divide_limbs(&high, 10);
        if (!compare_limbs(&low, &high))
            break;
        is_inexact |= dropped_digit != 0;
        dropped_digit = divide_limbs(number, 10);
        is_below_interval = !compare_limbs(number, &low);
    }
    multiply_add(number, 1,
                 is_below_interval || dropped_digit + (is_inexact || is_odd(number)) > 5);
    return power;
}

char *ctk_put_shortest_binary128(char *out, const struct ctk_bits *bits)
{
    struct ctk_wide number;
    ctk_wide_load_float(&number, bits, 128);
    if (number.category != CTK_FINITE || !number.limb_count) {
        double magnitude = number.category == CTK_NAN        ? NAN
                           : number.category == CTK_INFINITE ? INFINITY
                                                             : 0;
        return ctk_put_shortest_double(out, number.is_negative ? -magnitude : magnitude);
    }
    char digits[CTK_LONG_DECIMAL_BUFFER_SIZE];
    int power = find_shortest_digits(&number, bits);
    *out = '-';
    return ctk_put_long_decimal(out + number.is_negative, digits, put_limbs(digits, &number),
                                power);
}
