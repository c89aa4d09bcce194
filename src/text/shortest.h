/* Formats a float with the fewest digits that parse back to it, and the nearest among those. */
#ifndef CTK_TEXT_SHORTEST_H
#define CTK_TEXT_SHORTEST_H

#include <stdint.h>

/* The text has at most 24 bytes, but this many may be overwritten. */
#define CTK_SHORTEST_BUFFER_SIZE 48

/* Each writes text such as "0.1", "-3.0", "1e+16", "2.5e-7", "NaN", "Infinity" or "-Infinity", and
 * returns its end. */
char *ctk_put_shortest_double(char *out, double value);
char *ctk_put_shortest_float(char *out, float value);
char *ctk_put_shortest_binary16(char *out, uint16_t bits);

/* Writes the up to 40 decimal digits in [`digits`, `end`) times 10^`exponent` in the same format.
 * Both `digits` and `out` must be buffers of this size. */
#define CTK_LONG_DECIMAL_BUFFER_SIZE 96
char *ctk_put_long_decimal(char *out, char *digits, char *end, int exponent);

#endif
