/* Events and their field values. Values are decoded on demand from the packet's bytes, so unused
 * fields cost nothing. Events, values and ctk_bytes are valid as long as their batch, and any
 * number of threads may read them. Members named `private_*` are internal. */
#ifndef CTFKIT_EVENT_H
#define CTFKIT_EVENT_H

#include <ctfkit/schema.h>

typedef struct ctk_packet ctk_packet;

typedef struct ctk_event {
    int64_t timestamp; /* nanoseconds from the origin; CTK_NO_TIME if the stream has no clock */
    uint64_t cycles;   /* the raw value of the clock */
    const ctk_event_class *event_class;
    const ctk_packet *packet;
    uint32_t private_frame, private_start;
} ctk_event;

/* A borrowed byte range, which is not null-terminated. */
typedef struct ctk_bytes {
    const char *data;
    size_t size;
} ctk_bytes;

typedef struct ctk_value {
    const ctk_field *field; /* null: the value is absent, and reads as zero or empty */
    const uint8_t *private_data;
    const uint32_t *private_frame;
    uint32_t private_offset;
} ctk_value;

/* Returns the path of the file that contains `event`. The reader owns it. */
CTK_API const char *ctk_event_path(const ctk_event *event);
/* Returns the schema that describes `event`. The reader owns it. */
CTK_API const ctk_schema *ctk_event_schema(const ctk_event *event);

/* Returns the index of the segment of `event` within its stream, from 0. A segment is a part of a
 * stream with a continuous clock: a restart or a clock step starts the next one. */
CTK_API uint32_t ctk_event_segment(const ctk_event *event);

/* Returns the value of `field` in `event` or its packet. The value is absent if `field` is null, or
 * belongs to another class, the event header, an unselected option, or an array element. */
CTK_API ctk_value ctk_event_value(const ctk_event *event, const ctk_field *field);

/* Each returns the value of `field` in `event`. They are equivalent to ctk_event_value followed by
 * ctk_value_unsigned, ctk_value_signed, ctk_value_double or ctk_value_bytes, but faster. */
CTK_API uint64_t ctk_event_unsigned(const ctk_event *event, const ctk_field *field);
CTK_API int64_t ctk_event_signed(const ctk_event *event, const ctk_field *field);
CTK_API double ctk_event_double(const ctk_event *event, const ctk_field *field);
CTK_API ctk_bytes ctk_event_bytes(const ctk_event *event, const ctk_field *field);

/* Each returns `value`, an integer, boolean, bit array or bit map, converted as C converts
 * integers; 0 for other kinds. A wide value is first clamped to 64 bits of its own signedness, and
 * sets errno to ERANGE. */
CTK_API uint64_t ctk_value_unsigned(const ctk_value *value);
CTK_API int64_t ctk_value_signed(const ctk_value *value);
/* Returns the double nearest to `value`, which may be any number; 0 for other kinds. */
CTK_API double ctk_value_double(const ctk_value *value);

/* Returns whether `value` is an integer that needs more than 64 bits, or a 128-bit float. */
CTK_API bool ctk_value_is_wide(const ctk_value *value);
/* Writes the number `value` to `bytes`, least significant byte first: in two's complement if it is
 * signed, and in IEEE 754 if it is a float. `bytes` must hold CTK_MAX_NUMBER_SIZE bytes. Returns
 * the number of bytes written; 0 for other kinds. */
CTK_API size_t ctk_value_bits(const ctk_value *value, uint8_t *bytes);
/* Writes the number `value` to `text` in decimal, null-terminated. A float has the fewest digits
 * that round-trip. `text` must hold CTK_NUMBER_TEXT_SIZE bytes. Returns the length; 0 for other
 * kinds. */
CTK_API size_t ctk_value_digits(const ctk_value *value, char *text);

/* Returns the bytes of `value`: a blob, or a string in its field's encoding and without its
 * terminator. The result is empty for other kinds. */
CTK_API ctk_bytes ctk_value_bytes(const ctk_value *value);
/* Converts `text` from `encoding` to UTF-8, with U+FFFD for invalid sequences. `out` must hold
 * CTK_UTF8_ROOM(text.size) bytes. Returns the size of the result, which is not null-terminated. */
CTK_API size_t ctk_to_utf8(char *out, ctk_bytes text, ctk_encoding encoding);
#define CTK_UTF8_ROOM(size) (3 * (size) + 4)

/* Returns the number of children of `value`: its members or elements, 1 for a variant, 0 or 1 for
 * an optional, and 0 for other kinds. */
CTK_API size_t ctk_value_count(const ctk_value *value);
/* Returns the child of `value` at `index`, in constant time. The result is absent if `index` is not
 * less than ctk_value_count(value). */
CTK_API ctk_value ctk_value_child(const ctk_value *value, size_t index);

/* Reads the integer `field` from each element of `array`, starting at index `first`, as
 * ctk_value_unsigned would. `field` must be the element, or be nested in it through structures
 * only. Stores at most `capacity` integers in `values` and returns their count; 0 for any other
 * `field`. */
CTK_API size_t ctk_value_integers(const ctk_value *array, const ctk_field *field, size_t first,
                                  uint64_t *values, size_t capacity);

/* Finds the mappings that contain the integer `value`, or the flags that are set in the bit map
 * `value`. Stores the first `capacity` of them in `labels`, as ascending indices for
 * ctk_field_label. Returns the number stored. */
CTK_API size_t ctk_value_labels(const ctk_value *value, uint32_t *labels, size_t capacity);

#endif
