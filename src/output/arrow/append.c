/* Appends rows to columns. Each loop covers many rows of one field, so the dispatch on the type
 * runs once and the field's offset stays in registers.
 *
 * The store_ functions fill in the last `count` rows, which the caller has added. Each function
 * that returns bool returns false on failure; ctk_arrow_appender records the cause. */
#include "output/arrow/column.h"

#include <stdlib.h>

/* The number of array elements that are appended to the child column in one call. */
constexpr size_t ELEMENT_GROUP_SIZE = 64;

static CTK_NOINLINE bool grow_bytes(struct ctk_arrow_appender *appender, ctk_arrow_bytes *bytes,
                                    size_t min_capacity)
{
    size_t old_capacity = bytes->capacity;
    if (!CTK_RESERVE(nullptr, *bytes, min_capacity))
        return false;
    appender->allocated_size += bytes->capacity - old_capacity;
    return true;
}

/* Ensures a capacity of `size` bytes plus CTK_BUFFER_PADDING, which vector stores may overwrite. */
CTK_INLINE bool reserve_bytes(struct ctk_arrow_appender *appender, ctk_arrow_bytes *bytes,
                              size_t size)
{
    return CTK_LIKELY(size + CTK_BUFFER_PADDING <= bytes->capacity) ||
           grow_bytes(appender, bytes, size + CTK_BUFFER_PADDING);
}

CTK_INLINE void add_rows(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                         size_t count)
{
    column->length += count;
    appender->appended_size += count;
}

/* Adds `count` rows to a column with a nonzero `width`. Returns their uninitialized values, or null
 * if memory runs out. */
CTK_INLINE void *add_values(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                            size_t count)
{
    size_t offset = column->length * column->width, size = count * column->width;
    if (!reserve_bytes(appender, &column->values, offset + size))
        return nullptr;
    add_rows(appender, column, count);
    appender->appended_size += size;
    return column->values.items + offset;
}

/* Marks `count` rows from `first_row` as null, and the rows since the previous null as valid. */
static bool mark_null(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                      size_t first_row, size_t count)
{
    ctk_arrow_bytes *validity = &column->validity;
    if (!reserve_bytes(appender, validity, first_row + count))
        return false;
    memset(validity->items + validity->count, true, first_row - validity->count);
    memset(validity->items + first_row, false, count);
    validity->count = first_row + count;
    column->null_count += count;
    return true;
}

/* Arrow's offsets have 31 bits. A record batch is exported at a much smaller size, so only very
 * large events can overflow them. */
static bool check_offset(struct ctk_arrow_appender *appender, size_t offset)
{
    if (CTK_LIKELY(offset <= INT32_MAX))
        return true;
    appender->has_offset_overflow = true;
    return false;
}

static bool commit_text(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                        size_t text_size)
{
    if (!check_offset(appender, text_size))
        return false;
    appender->appended_size += text_size - column->text.count;
    column->text.count = text_size;
    return true;
}

static bool append_nulls(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                         size_t count)
{
    if (!mark_null(appender, column, column->length, count))
        return false;
    if (!column->width) {
        add_rows(appender, column, count);
        for (size_t i = 0; i < column->children.count; i++)
            if (!append_nulls(appender, &column->children.items[i], count))
                return false;
        return true;
    }
    void *values = add_values(appender, column, count);
    if (!values)
        return false;
    if (column->kind < CTK_ARROW_TRACE) {
        memset(values, 0, count * column->width);
        return true;
    }
    size_t end =
        column->kind == CTK_ARROW_LIST ? column->children.items->length : column->text.count;
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)values)[i] = (uint32_t)end;
    return true;
}

/* `width` is a compile-time constant. A float is copied as its bit pattern. */
CTK_INLINE void store_numbers_of_width(void *values, size_t width, const struct ctk_field *field,
                                       const ctk_value *bases, size_t count)
{
    const struct ctk_field_offset field_offset = field->offset;
    uint64_t mask = field->kind == CTK_SIGNED ? UINT64_MAX : UINT64_MAX >> field_offset.shift;
    for (size_t i = 0; i < count; i++) {
        ctk_value value = ctk_read_descendant(&bases[i], field);
        uint64_t bits = (uint64_t)((int64_t)ctk_read_left_aligned_at(&value, &field_offset) >>
                                   field_offset.shift) &
                        mask;
        if (width == 1)
            ((uint8_t *)values)[i] = (uint8_t)bits;
        else if (width == 2)
            ((uint16_t *)values)[i] = (uint16_t)bits;
        else if (width == 4)
            ((uint32_t *)values)[i] = (uint32_t)bits;
        else
            ((uint64_t *)values)[i] = bits;
    }
}

static void store_numbers(void *values, size_t width, const struct ctk_field *field,
                          const ctk_value *bases, size_t count)
{
    if (width == 1)
        store_numbers_of_width(values, 1, field, bases, count);
    else if (width == 2)
        store_numbers_of_width(values, 2, field, bases, count);
    else if (width == 4)
        store_numbers_of_width(values, 4, field, bases, count);
    else
        store_numbers_of_width(values, 8, field, bases, count);
}

static CTK_NOINLINE bool store_non_native_number(struct ctk_arrow_appender *appender, void *values,
                                                 const struct ctk_field *field,
                                                 const ctk_value *bases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ctk_value value = ctk_read_descendant(&bases[i], field);
        if (ctk_value_is_wide(&value)) {
            appender->overflowed_field = field;
            return false;
        }
        if (field->kind == CTK_FLOAT)
            ((float *)values)[i] = (float)ctk_value_double(&value);
        else
            ((uint64_t *)values)[i] = ctk_read_integer(&value);
    }
    return true;
}

static CTK_NOINLINE bool store_digits(struct ctk_arrow_appender *appender,
                                      struct ctk_arrow_column *column, uint32_t *end_offsets,
                                      const struct ctk_field *field, const ctk_value *bases,
                                      size_t count)
{
    size_t text_size = column->text.count;
    for (size_t i = 0; i < count; i++) {
        ctk_value value = ctk_read_descendant(&bases[i], field);
        if (!reserve_bytes(appender, &column->text, text_size + CTK_NUMBER_TEXT_SIZE))
            return false;
        text_size += ctk_value_digits(&value, column->text.items + text_size);
        end_offsets[i] = (uint32_t)text_size;
    }
    return commit_text(appender, column, text_size);
}

/* Converts `text` to valid UTF-8 at `offset` in `column->text`. Returns the end of the output, or
 * null if memory runs out. */
static CTK_NOINLINE char *put_converted(struct ctk_arrow_appender *appender,
                                        struct ctk_arrow_column *column, size_t offset,
                                        ctk_bytes text, ctk_encoding encoding)
{
    if (!reserve_bytes(appender, &column->text, offset + CTK_UTF8_ROOM(text.size)))
        return nullptr;
    char *out = column->text.items + offset;
    return out + ctk_to_utf8(out, text, encoding);
}

/* As put_converted, at `*text_size`, which it advances. It is inline so that the caller's
 * `text_size` can stay in a register. */
CTK_INLINE bool append_converted(struct ctk_arrow_appender *appender,
                                 struct ctk_arrow_column *column, size_t *text_size, ctk_bytes text,
                                 ctk_encoding encoding)
{
    const char *end = put_converted(appender, column, *text_size, text, encoding);
    if (end)
        *text_size = (size_t)(end - column->text.items);
    return end != nullptr;
}

/* As append_converted, with a fast path for ASCII. Stops at the first null byte. `text` is followed
 * by CTK_BUFFER_PADDING readable bytes. */
CTK_INLINE bool append_utf8(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                            size_t *text_size, ctk_bytes text)
{
    if (!reserve_bytes(appender, &column->text, *text_size + text.size))
        return false;
    char *out = column->text.items + *text_size;
    for (size_t size = 0;;) {
        ctk_vector bytes = ctk_vector_load(text.data + size);
        memcpy(out + size, &bytes, sizeof bytes);
        size_t verbatim_size = ctk_vector_find_first((ctk_vector)(bytes == 0) | bytes);
        size += verbatim_size;
        if (size >= text.size) {
            *text_size += text.size;
            return true;
        }
        if (verbatim_size == sizeof bytes)
            continue;
        if (!text.data[size]) {
            *text_size += size;
            return true;
        }
        text.size = strnlen(text.data, text.size);
        return append_converted(appender, column, text_size, text, CTK_UTF8);
    }
}

static bool store_strings(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                          uint32_t *end_offsets, const struct ctk_field *field,
                          const ctk_value *bases, size_t count)
{
    ctk_encoding encoding = ctk_field_encoding(field);
    bool is_utf8 = column->kind == CTK_ARROW_STRING && encoding == CTK_UTF8;
    size_t text_size = column->text.count;
    /* The stores cannot alias a local copy, so its members are not reloaded for each row. */
    const struct ctk_field field_copy = *field;
    for (size_t i = 0; is_utf8 && i < count; i++) {
        ctk_value value = ctk_read_descendant(&bases[i], &field_copy);
        if (!append_utf8(appender, column, &text_size, ctk_read_raw_bytes(&value)))
            return false;
        end_offsets[i] = (uint32_t)text_size;
    }
    for (size_t i = 0; !is_utf8 && i < count; i++) {
        ctk_value value = ctk_read_descendant(&bases[i], field);
        ctk_bytes bytes = ctk_value_bytes(&value);
        if (column->kind == CTK_ARROW_STRING) {
            if (!append_converted(appender, column, &text_size, bytes, encoding))
                return false;
        } else {
            if (!reserve_bytes(appender, &column->text, text_size + bytes.size))
                return false;
            memcpy(column->text.items + text_size, bytes.data, bytes.size);
            text_size += bytes.size;
        }
        end_offsets[i] = (uint32_t)text_size;
    }
    return commit_text(appender, column, text_size);
}

static bool store_labels(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                         uint32_t *end_offsets, const struct ctk_field *field,
                         const ctk_value *bases, size_t count)
{
    size_t text_size = column->text.count;
    for (size_t i = 0; i < count; i++) {
        ctk_value value = ctk_read_descendant(&bases[i], field);
        ctk_bytes labels;
        if (!ctk_join_labels(&appender->scratch_buffer, &value, &labels))
            return false;
        bool is_stored = labels.data ? append_utf8(appender, column, &text_size, labels)
                                     : mark_null(appender, column, column->length - count + i, 1);
        if (!is_stored)
            return false;
        end_offsets[i] = (uint32_t)text_size;
    }
    return commit_text(appender, column, text_size);
}

static CTK_NOINLINE bool store_lists(struct ctk_arrow_appender *appender,
                                     struct ctk_arrow_column *column, uint32_t *end_offsets,
                                     const struct ctk_field *field, const ctk_value *bases,
                                     size_t count)
{
    struct ctk_arrow_column *items = column->children.items;
    ctk_value elements[ELEMENT_GROUP_SIZE];
    size_t end = items->length, element_count = 0;
    for (size_t i = 0; i < count; i++) {
        ctk_value array = ctk_read_descendant(&bases[i], field);
        size_t length = ctk_read_length(&array);
        end += length;
        if (!check_offset(appender, end))
            return false;
        end_offsets[i] = (uint32_t)end;
        for (size_t j = 0; j < length; j++) {
            elements[element_count++] = ctk_read_element(&array, j);
            if (element_count < ELEMENT_GROUP_SIZE)
                continue;
            if (!ctk_arrow_append_field(appender, items, field->children, elements, element_count))
                return false;
            element_count = 0;
        }
    }
    return !element_count ||
           ctk_arrow_append_field(appender, items, field->children, elements, element_count);
}

/* Returns the number of leading `bases` in which `field` selects the same option, and stores its
 * index in `*option`. */
static size_t count_same_option(const struct ctk_field *field, const ctk_value *bases, size_t count,
                                size_t *option)
{
    size_t run_length = 0;
    for (; run_length < count; run_length++) {
        ctk_value value = ctk_read_descendant(&bases[run_length], field);
        if (run_length && ctk_read_option(&value) != *option)
            break;
        *option = ctk_read_option(&value);
    }
    return run_length;
}

static bool pad_with_nulls(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                           size_t length)
{
    return column->length >= length || append_nulls(appender, column, length - column->length);
}

static bool store_variants(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                           const struct ctk_field *field, const ctk_value *bases, size_t count)
{
    /* An option's column is padded with nulls only when it is next selected, so the cost of a row
     * does not depend on the number of options. */
    struct ctk_arrow_column *options = column->children.items;
    for (size_t offset = 0, run_length, option = 0; offset < count; offset += run_length) {
        run_length = count_same_option(field, bases + offset, count - offset, &option);
        size_t row = column->length - count + offset;
        if (!pad_with_nulls(appender, &options[option], row) ||
            !ctk_arrow_append_field(appender, &options[option], &field->children[option],
                                    bases + offset, run_length))
            return false;
    }
    for (size_t i = 0; i < column->children.count; i++)
        if (!pad_with_nulls(appender, &options[i], column->length))
            return false;
    return true;
}

static bool store_members(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                          const struct ctk_field *field, const ctk_value *bases, size_t count)
{
    for (size_t i = 0; i < column->children.count; i++) {
        struct ctk_arrow_column *child = &column->children.items[i];
        const struct ctk_field *child_field =
            column->kind == CTK_ARROW_GROUP ? field : &field->children[child->member_index];
        if (!ctk_arrow_append_field(appender, child, child_field, bases, count))
            return false;
    }
    return true;
}

static bool append_present(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                           const struct ctk_field *field, const ctk_value *bases, size_t count)
{
    if (!column->width) {
        add_rows(appender, column, count);
        return column->kind == CTK_ARROW_VARIANT
                   ? store_variants(appender, column, field, bases, count)
                   : store_members(appender, column, field, bases, count);
    }
    void *values = add_values(appender, column, count);
    if (!values)
        return false;
    switch (column->kind) {
    case CTK_ARROW_NUMBER:
        store_numbers(values, column->width, field, bases, count);
        return true;
    case CTK_ARROW_NON_NATIVE:
        return store_non_native_number(appender, values, field, bases, count);
    case CTK_ARROW_DIGITS:
        return store_digits(appender, column, values, field, bases, count);
    case CTK_ARROW_BOOLEAN:
    case CTK_ARROW_PRESENCE:
        for (size_t i = 0; i < count; i++) {
            ctk_value value = ctk_read_descendant(&bases[i], field);
            ((bool *)values)[i] = column->kind == CTK_ARROW_PRESENCE || ctk_read_unsigned(&value);
        }
        return true;
    case CTK_ARROW_LABELS:
        return store_labels(appender, column, values, field, bases, count);
    case CTK_ARROW_STRING:
    case CTK_ARROW_BLOB:
        return store_strings(appender, column, values, field, bases, count);
    case CTK_ARROW_LIST:
        return store_lists(appender, column, values, field, bases, count);
    default:
        unreachable();
    }
}

bool ctk_arrow_append_field(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                            const struct ctk_field *field, const ctk_value *bases, size_t count)
{
    if (!column->is_optional)
        return append_present(appender, column, field, bases, count);
    for (size_t offset = 0, run_length, is_absent = 0; offset < count; offset += run_length) {
        run_length = count_same_option(field, bases + offset, count - offset, &is_absent);
        bool is_appended = is_absent ? append_nulls(appender, column, run_length)
                                     : append_present(appender, column, field->children,
                                                      bases + offset, run_length);
        if (!is_appended)
            return false;
    }
    return true;
}

static bool store_names(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                        uint32_t *end_offsets, const ctk_event *const *events, size_t count)
{
    const ctk_bytes *names =
        column->kind == CTK_ARROW_TRACE ? appender->trace_names : appender->stream_names;
    size_t text_size = column->text.count;
    for (size_t i = 0; i < count; i++) {
        ctk_bytes name = names[events[i]->packet->stream_index];
        if (!reserve_bytes(appender, &column->text, text_size + name.size))
            return false;
        char *out = column->text.items + text_size;
        for (size_t offset = 0; offset < name.size; offset += sizeof(ctk_vector))
            memcpy(out + offset, name.data + offset, sizeof(ctk_vector));
        text_size += name.size;
        end_offsets[i] = (uint32_t)text_size;
    }
    return commit_text(appender, column, text_size);
}

bool ctk_arrow_append_builtin(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                              const ctk_event *const *events, size_t count)
{
    void *values = add_values(appender, column, count);
    if (!values)
        return false;
    if (column->kind == CTK_ARROW_TIMESTAMP) {
        for (size_t i = 0; i < count; i++) {
            ((int64_t *)values)[i] = events[i]->timestamp;
            if (CTK_UNLIKELY(events[i]->timestamp == CTK_NO_TIME) &&
                !mark_null(appender, column, column->length - count + i, 1))
                return false;
        }
    } else if (column->kind == CTK_ARROW_CYCLES) {
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)values)[i] = events[i]->cycles;
    } else {
        return store_names(appender, column, values, events, count);
    }
    return true;
}

bool ctk_arrow_append_derived(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                              const struct ctk_batch_store *store, const size_t *event_indices,
                              size_t count)
{
    void *values = add_values(appender, column, count);
    if (!values)
        return false;
    size_t field_index = ctk_find_derived_index(&store->derived_fields, column->derived_field);
    size_t text_size = column->text.count;
    for (size_t i = 0; i < count; i++) {
        ctk_derived_value value = ctk_get_derived_values(store, event_indices[i])[field_index];
        if (!value.is_known && !mark_null(appender, column, column->length - count + i, 1))
            return false;
        if (value.text &&
            !append_utf8(appender, column, &text_size, (ctk_bytes){value.text, strlen(value.text)}))
            return false;
        if (column->kind == CTK_ARROW_STRING)
            ((uint32_t *)values)[i] = (uint32_t)text_size;
        else
            ((uint64_t *)values)[i] = value.number;
    }
    return commit_text(appender, column, text_size);
}

void ctk_arrow_clear_column(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                            bool retains_capacity)
{
    ctk_arrow_bytes *buffers[] = {&column->values, &column->text, &column->validity};
    for (size_t i = 0; i < CTK_COUNT(buffers); i++) {
        buffers[i]->count = 0;
        if (retains_capacity)
            continue;
        appender->allocated_size -= buffers[i]->capacity;
        free(buffers[i]->items);
        *buffers[i] = (ctk_arrow_bytes){};
    }
    column->length = column->null_count = 0;
    for (size_t i = 0; i < column->children.count; i++)
        ctk_arrow_clear_column(appender, &column->children.items[i], retains_capacity);
}
