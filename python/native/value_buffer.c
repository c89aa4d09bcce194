#include "value_buffer.h"

#include <endian.h>

/* A serialized value is a one-byte tag, an unaligned 64-bit word, and a body. The word of a scalar
 * is its value, and it has no body. Otherwise the word is a count N, and the body is as listed. */
enum tag {
    TAG_NONE,
    TAG_UNSIGNED,
    TAG_SIGNED,
    TAG_BOOLEAN,
    TAG_FLOAT,
    TAG_TEXT,         /* N bytes of UTF-8 */
    TAG_BYTES,        /* N bytes */
    TAG_WIDE_INTEGER, /* N bytes of decimal text, including a null terminator */
    TAG_WIDE_FLOAT,   /* as for TAG_WIDE_INTEGER */
    TAG_LIST,         /* N values */
    TAG_NUMBER_LIST,  /* a tag, a width in bytes, N numbers of that width, and 8 bytes of padding */
    TAG_DICT,         /* N pairs of values */
    TAG_LABELLED,     /* a number and N labels */
};

static constexpr size_t HEADER_SIZE = 1 + sizeof(uint64_t);
static constexpr size_t INLINE_LABEL_COUNT = 16;

const ctk_scope data_scopes[] = {CTK_PACKET_CONTEXT, CTK_COMMON_CONTEXT, CTK_SPECIFIC_CONTEXT,
                                 CTK_PAYLOAD};

/* Whether each value of `field` is a number of up to 64 bits without labels. */
static bool is_unlabelled_number(const ctk_field *field)
{
    return ctk_field_kind(field) <= CTK_FLOAT && !ctk_field_label(field, 0) &&
           !ctk_field_may_be_wide(field);
}

/* Returns the number of shown members, and stores them in `members` unless it is null. */
static size_t find_members(const ctk_event_class *event_class, struct member_list *members)
{
    size_t count = 0;
    for (size_t i = 0; i < SCOPE_COUNT; i++) {
        const ctk_field *scope = ctk_event_class_scope(event_class, data_scopes[i]), *field;
        for (size_t j = 0; scope && (field = ctk_field_child(scope, j)); j++) {
            if (members && ctk_field_is_shown(field))
                members->items[count] = (struct member){field, ctk_field_kind(field),
                                                        ctk_field_kind(field) < CTK_FLOAT &&
                                                            is_unlabelled_number(field)};
            count += ctk_field_is_shown(field);
        }
        if (members)
            members->scope_ends[i] = count;
    }
    return count;
}

struct member_list *list_members(const ctk_event_class *event_class)
{
    struct member_list *members =
        malloc(sizeof *members + find_members(event_class, nullptr) * sizeof *members->items);
    if (members)
        members->count = find_members(event_class, members);
    return members;
}

static bool grow_buffer(struct value_buffer *buffer, size_t size)
{
    /* A record's offsets have 32 bits. */
    size_t capacity = 2 * buffer->size + size;
    char *data = buffer->size + size <= INT32_MAX ? realloc(buffer->data, capacity) : nullptr;
    if (data)
        *buffer = (struct value_buffer){data, buffer->size, capacity, buffer->out_of_memory};
    buffer->out_of_memory |= !data;
    return data != nullptr;
}

static inline bool reserve_bytes(struct value_buffer *buffer, size_t size)
{
    return size <= buffer->capacity - buffer->size || grow_buffer(buffer, size);
}

static inline void put_header(struct value_buffer *buffer, enum tag tag, uint64_t word)
{
    if (!reserve_bytes(buffer, HEADER_SIZE))
        return;
    char *out = buffer->data + buffer->size;
    buffer->size += HEADER_SIZE;
    *out = (char)tag;
    memcpy(out + 1, &word, sizeof word);
}

static void put_text(struct value_buffer *buffer, ctk_bytes text, ctk_encoding encoding)
{
    if (!reserve_bytes(buffer, HEADER_SIZE + CTK_UTF8_ROOM(text.size)))
        return;
    size_t size = ctk_to_utf8(buffer->data + buffer->size + HEADER_SIZE, text, encoding);
    put_header(buffer, TAG_TEXT, size);
    buffer->size += size;
}

static void put_name(struct value_buffer *buffer, const char *name)
{
    put_text(buffer, (ctk_bytes){name, strlen(name)}, CTK_UTF8);
}

static void put_blob(struct value_buffer *buffer, ctk_bytes bytes)
{
    put_header(buffer, TAG_BYTES, bytes.size);
    if (!reserve_bytes(buffer, bytes.size))
        return;
    memcpy(buffer->data + buffer->size, bytes.data, bytes.size);
    buffer->size += bytes.size;
}

static enum tag get_number_tag(ctk_kind kind)
{
    return kind == CTK_SIGNED    ? TAG_SIGNED
           : kind == CTK_BOOLEAN ? TAG_BOOLEAN
           : kind == CTK_FLOAT   ? TAG_FLOAT
                                 : TAG_UNSIGNED;
}

static void put_integer(struct value_buffer *buffer, ctk_kind kind, uint64_t bits)
{
    put_header(buffer, get_number_tag(kind), bits);
}

static void put_number(struct value_buffer *buffer, ctk_kind kind, const ctk_value *value)
{
    if (!ctk_value_is_wide(value)) {
        if (kind == CTK_FLOAT)
            put_header(buffer, TAG_FLOAT, ctk_double(ctk_value_double(value)).bits);
        else
            put_integer(buffer, kind, ctk_value_unsigned(value));
    } else if (reserve_bytes(buffer, HEADER_SIZE + CTK_NUMBER_TEXT_SIZE)) {
        size_t size = ctk_value_digits(value, buffer->data + buffer->size + HEADER_SIZE) + 1;
        put_header(buffer, kind == CTK_FLOAT ? TAG_WIDE_FLOAT : TAG_WIDE_INTEGER, size);
        buffer->size += size;
    }
}

static void put_labelled(struct value_buffer *buffer, const ctk_value *value)
{
    uint32_t inline_labels[INLINE_LABEL_COUNT], *labels = inline_labels;
    size_t capacity = INLINE_LABEL_COUNT, count;
    while (labels && (count = ctk_value_labels(value, labels, capacity)) == capacity) {
        if (labels != inline_labels)
            free(labels);
        capacity *= INLINE_LABEL_COUNT;
        labels = calloc(capacity, sizeof *labels);
    }
    buffer->out_of_memory |= !labels;
    if (!labels)
        return;
    put_header(buffer, TAG_LABELLED, count);
    put_number(buffer, ctk_field_kind(value->field), value);
    for (size_t i = 0; i < count; i++)
        put_name(buffer, ctk_field_label(value->field, labels[i]));
    if (labels != inline_labels)
        free(labels);
}

/* Integers are little-endian, in as many bytes as their field needs. */
static void put_number_list(struct value_buffer *buffer, const ctk_value *array,
                            const ctk_field *element)
{
    ctk_kind kind = ctk_field_kind(element);
    size_t count = ctk_value_count(array);
    size_t width = kind == CTK_FLOAT ? sizeof(double) : (ctk_field_bits(element) + 7) / 8;
    put_header(buffer, TAG_NUMBER_LIST, count);
    /* Each number is stored and loaded as a 64-bit word, so the last one needs padding. */
    size_t size = 2 + count * width + sizeof(uint64_t);
    buffer->out_of_memory |= count > INT32_MAX / width;
    if (buffer->out_of_memory || !reserve_bytes(buffer, size))
        return;
    char *out = buffer->data + buffer->size;
    buffer->size += size;
    *out++ = (char)get_number_tag(kind);
    *out++ = (char)width;
    for (size_t i = 0; i < count; i++, out += width) {
        ctk_value value = ctk_value_child(array, i);
        uint64_t word = htole64(kind == CTK_FLOAT ? ctk_double(ctk_value_double(&value)).bits
                                                  : ctk_value_unsigned(&value));
        memcpy(out, &word, sizeof word);
    }
}

static void put_value(struct value_buffer *buffer, const ctk_value *value);

static void put_structure(struct value_buffer *buffer, const ctk_value *value)
{
    size_t count = ctk_value_count(value), shown_count = 0;
    for (size_t i = 0; i < count; i++)
        shown_count += ctk_field_is_shown(ctk_field_child(value->field, i));
    put_header(buffer, TAG_DICT, shown_count);
    for (size_t i = 0; i < count; i++) {
        ctk_value member = ctk_value_child(value, i);
        if (!ctk_field_is_shown(member.field))
            continue;
        put_name(buffer, ctk_field_name(member.field));
        put_value(buffer, &member);
    }
}

/* As in JSON Lines, an option is a dict with its name, or else its index, as the only key. The
 * content of an optional is not wrapped, unless it is an optional too. */
static void put_option(struct value_buffer *buffer, const ctk_value *value)
{
    ctk_value option = ctk_value_child(value, 0);
    if (!option.field) {
        put_header(buffer, TAG_NONE, 0);
        return;
    }
    if (ctk_field_kind(value->field) == CTK_VARIANT ||
        ctk_field_kind(option.field) == CTK_OPTIONAL) {
        const char *name = ctk_field_name(option.field);
        char digits[24];
        if (!*name) {
            size_t index = 0;
            while (ctk_field_child(value->field, index) != option.field)
                index++;
            snprintf(digits, sizeof digits, "%zu", index);
        }
        put_header(buffer, TAG_DICT, 1);
        put_name(buffer, *name ? name : digits);
    }
    put_value(buffer, &option);
}

static void put_value(struct value_buffer *buffer, const ctk_value *value)
{
    ctk_kind kind = ctk_field_kind(value->field);
    switch (kind) {
    case CTK_STRING:
        put_text(buffer, ctk_value_bytes(value), ctk_field_encoding(value->field));
        break;
    case CTK_BLOB:
        put_blob(buffer, ctk_value_bytes(value));
        break;
    case CTK_STRUCTURE:
        put_structure(buffer, value);
        break;
    case CTK_ARRAY:
        if (is_unlabelled_number(ctk_field_child(value->field, 0))) {
            put_number_list(buffer, value, ctk_field_child(value->field, 0));
            break;
        }
        put_header(buffer, TAG_LIST, ctk_value_count(value));
        for (size_t i = 0, count = ctk_value_count(value); i < count && !buffer->out_of_memory;
             i++) {
            ctk_value element = ctk_value_child(value, i);
            put_value(buffer, &element);
        }
        break;
    case CTK_OPTIONAL:
    case CTK_VARIANT:
        put_option(buffer, value);
        break;
    default:
        if (ctk_field_label(value->field, 0))
            put_labelled(buffer, value);
        else
            put_number(buffer, kind, value);
    }
}

void serialize_event(struct value_buffer *buffer, const ctk_event *event,
                     const struct member_list *members)
{
    size_t start = buffer->size;
    if (!reserve_bytes(buffer, members->count * sizeof(uint32_t) + 1))
        return;
    buffer->size += members->count * sizeof(uint32_t);
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        uint32_t offset = (uint32_t)(buffer->size - start);
        memcpy(buffer->data + start + i * sizeof offset, &offset, sizeof offset);
        if (member->is_unlabelled_integer) {
            put_integer(buffer, member->kind, ctk_event_unsigned(event, member->field));
        } else {
            ctk_value value = ctk_event_value(event, member->field);
            put_value(buffer, &value);
        }
    }
}

/* The read_ functions advance `*cursor` past the value. */
static PyObject *read_value(const char **cursor);

static PyObject *read_list(const char **cursor, Py_ssize_t count)
{
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *item = read_value(cursor);
        list = keep_if(list, item && PyList_SetItem(list, i, item) == 0);
    }
    return list;
}

static inline PyObject *make_number(enum tag tag, uint64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    return tag == TAG_UNSIGNED ? PyLong_FromUnsignedLongLong(bits)
           : tag == TAG_SIGNED ? PyLong_FromLongLong((int64_t)bits)
           : tag == TAG_FLOAT  ? PyFloat_FromDouble(real)
                               : PyBool_FromLong(bits != 0);
}

static PyObject *read_number_list(const char **cursor, Py_ssize_t count)
{
    enum tag tag = (enum tag)(*cursor)[0];
    unsigned width = (uint8_t)(*cursor)[1], shift = 64 - 8 * width;
    const char *number = *cursor + 2;
    *cursor = number + count * width + sizeof(uint64_t);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++, number += width) {
        uint64_t word;
        memcpy(&word, number, sizeof word);
        word = le64toh(word) << shift;
        PyObject *item = make_number(tag, tag == TAG_SIGNED ? (uint64_t)((int64_t)word >> shift)
                                                            : word >> shift);
        list = keep_if(list, item && PyList_SetItem(list, i, item) == 0);
    }
    return list;
}

static PyObject *read_dict(const char **cursor, Py_ssize_t count)
{
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < count; i++) {
        PyObject *key = read_value(cursor);
        dict = keep_if(dict, set_item_stolen(dict, key, key ? read_value(cursor) : nullptr));
    }
    return dict;
}

static PyObject *read_labelled(const char **cursor, Py_ssize_t count)
{
    PyObject *parts = read_list(cursor, 1 + count),
             *arguments = parts ? PyList_AsTuple(parts) : nullptr;
    PyObject *labelled = arguments ? PyObject_CallObject(labelled_factory, arguments) : nullptr;
    Py_XDECREF(parts);
    Py_XDECREF(arguments);
    return labelled;
}

static PyObject *read_value(const char **cursor)
{
    enum tag tag = (enum tag)(*cursor)[0];
    uint64_t word;
    memcpy(&word, *cursor + 1, sizeof word);
    const char *content = *cursor += HEADER_SIZE;
    Py_ssize_t count = (Py_ssize_t)word;
    switch (tag) {
    case TAG_UNSIGNED:
    case TAG_SIGNED:
    case TAG_BOOLEAN:
    case TAG_FLOAT:
        return make_number(tag, word);
    case TAG_WIDE_INTEGER:
    case TAG_WIDE_FLOAT:
        *cursor += count;
        return tag == TAG_WIDE_INTEGER ? PyLong_FromString(content, nullptr, 10)
                                       : PyObject_CallFunction(decimal_factory, "s", content);
    case TAG_TEXT:
    case TAG_BYTES:
        *cursor += count;
        return (tag == TAG_TEXT ? PyUnicode_FromStringAndSize : PyBytes_FromStringAndSize)(content,
                                                                                           count);
    case TAG_LIST:
        return read_list(cursor, count);
    case TAG_NUMBER_LIST:
        return read_number_list(cursor, count);
    case TAG_DICT:
        return read_dict(cursor, count);
    case TAG_LABELLED:
        return read_labelled(cursor, count);
    default:
        return Py_NewRef(Py_None);
    }
}

PyObject *deserialize_member(const char *record, size_t member_index)
{
    uint32_t offset;
    memcpy(&offset, record + member_index * sizeof offset, sizeof offset);
    return read_value(&(const char *){record + offset});
}
