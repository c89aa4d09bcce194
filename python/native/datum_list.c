/* Converts Python values to the flat ctk_datum list of the writer. This file checks types and
 * names; the library checks ranges and lengths. */
#include "writer.h"

static const char *const scope_names[] = {[CTK_PACKET_CONTEXT] = "packet",
                                          [CTK_COMMON_CONTEXT] = "context",
                                          [CTK_SPECIFIC_CONTEXT] = "specific_context",
                                          [CTK_PAYLOAD] = "fields"};

void clear_datum_list(struct datum_list *data)
{
    PyList_SetSlice(data->owners, 0, PY_SSIZE_T_MAX, nullptr);
    data->count = 0;
}

static bool add_datum(struct datum_list *data, ctk_datum datum)
{
    if (data->count == data->capacity) {
        size_t capacity = 2 * data->capacity + 16;
        ctk_datum *items = PyMem_Realloc(data->items, capacity * sizeof *items);
        if (!items)
            return PyErr_NoMemory();
        data->items = items;
        data->capacity = capacity;
    }
    data->items[data->count++] = datum;
    return true;
}

/* `name` is that of the nearest enclosing member, for error messages. */
static bool add_value(struct datum_list *data, const ctk_field *field, PyObject *value,
                      const char *name);

static bool raise_type_error(const char *name, const char *expected_type, PyObject *value)
{
    return PyErr_Format(PyExc_TypeError, "`%s` takes %s, not %.60R", name, expected_type, value);
}

/* Steals the reference to `text`, which is null if its constructor failed. */
static bool add_digits(struct datum_list *data, PyObject *text)
{
    const char *digits =
        append_stolen(data->owners, text) ? PyUnicode_AsUTF8AndSize(text, nullptr) : nullptr;
    return digits && add_datum(data, ctk_number_digits(digits));
}

static bool add_integer(struct datum_list *data, PyObject *value, const char *name)
{
    if (!PyIndex_Check(value))
        return raise_type_error(name, "an integer", value);
    PyObject *number = PyNumber_Index(value);
    if (!number)
        return false;
    int overflow;
    long long narrow = PyLong_AsLongLongAndOverflow(number, &overflow);
    ctk_datum datum = overflow     ? ctk_unsigned(PyLong_AsUnsignedLongLong(number))
                      : narrow < 0 ? ctk_signed(narrow)
                                   : ctk_unsigned((uint64_t)narrow);
    bool is_wide = overflow && PyErr_Occurred();
    if (is_wide)
        PyErr_Clear();
    bool is_added =
        is_wide ? add_digits(data, PyNumber_ToBase(number, 16)) : add_datum(data, datum);
    Py_DECREF(number);
    return is_added;
}

static bool add_float(struct datum_list *data, const ctk_field *field, PyObject *value,
                      const char *name)
{
    if (!PyNumber_Check(value))
        return raise_type_error(name, "a number", value);
    /* An int or a Decimal can be more precise than a double. */
    if (ctk_field_may_be_wide(field) && !PyFloat_Check(value))
        return add_digits(data, PyObject_Str(value));
    double number = PyFloat_AsDouble(value);
    return !PyErr_Occurred() && add_datum(data, ctk_double(number));
}

/* Returns `value` as the bytes object of a string or blob `field`. */
static PyObject *encode_bytes(const ctk_field *field, PyObject *value, const char *name)
{
    static const char *const codecs[] = {[CTK_UTF8] = "utf-8",
                                         [CTK_UTF16_BE] = "utf-16-be",
                                         [CTK_UTF16_LE] = "utf-16-le",
                                         [CTK_UTF32_BE] = "utf-32-be",
                                         [CTK_UTF32_LE] = "utf-32-le"};
    bool is_string = ctk_field_kind(field) == CTK_STRING;
    bool is_text = is_string && PyUnicode_Check(value);
    if (!is_text && !PyBytes_Check(value) && !PyByteArray_Check(value) &&
        !PyMemoryView_Check(value)) {
        raise_type_error(name, is_string ? "a string" : "bytes", value);
        return nullptr;
    }
    return is_text ? PyUnicode_AsEncodedString(value, codecs[ctk_field_encoding(field)], nullptr)
                   : PyBytes_FromObject(value);
}

static bool add_bytes(struct datum_list *data, const ctk_field *field, PyObject *value,
                      const char *name)
{
    PyObject *bytes = encode_bytes(field, value, name);
    return append_stolen(data->owners, bytes) &&
           add_datum(data, ctk_sized(PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)));
}

static bool add_array(struct datum_list *data, const ctk_field *field, PyObject *value,
                      const char *name)
{
    if (!PySequence_Check(value) || PyUnicode_Check(value))
        return raise_type_error(name, "a sequence", value);
    /* The library accepts all elements of a byte array in one datum. */
    if ((PyBytes_Check(value) || PyByteArray_Check(value)) && PySequence_Size(value) > 0 &&
        ctk_field_kind(ctk_field_child(field, 0)) < CTK_FLOAT)
        return add_datum(data, ctk_items((size_t)PySequence_Size(value))) &&
               add_bytes(data, field, value, name);
    PyObject *items = PySequence_Tuple(value);
    Py_ssize_t count = items ? PyTuple_Size(items) : 0;
    bool is_added = items && add_datum(data, ctk_items((size_t)count));
    for (Py_ssize_t i = 0; is_added && i < count; i++)
        is_added = add_value(data, ctk_field_child(field, 0), PyTuple_GetItem(items, i), name);
    Py_XDECREF(items);
    return is_added;
}

/* A conversion can run Python code that mutates the dict, so this holds a reference to `value`. */
static bool add_borrowed(struct datum_list *data, const ctk_field *field, PyObject *value,
                         const char *name)
{
    Py_INCREF(value);
    bool is_added = add_value(data, field, value, name);
    Py_DECREF(value);
    return is_added;
}

/* Returns the shown child of `parent` whose name is `key`, and stores its `*index`. An unnamed
 * child matches its index in decimal. Raises ValueError if there is none. */
static const ctk_field *find_child(const ctk_field *parent, PyObject *key, size_t *index,
                                   const char *name)
{
    const char *key_text = PyUnicode_Check(key) ? PyUnicode_AsUTF8AndSize(key, nullptr) : nullptr;
    const ctk_field *child;
    for (*index = 0; key_text && parent && (child = ctk_field_child(parent, *index)); ++*index) {
        char digits[24];
        snprintf(digits, sizeof digits, "%zu", *index);
        const char *child_name = ctk_field_name(child);
        if (ctk_field_is_shown(child) && strcmp(*child_name ? child_name : digits, key_text) == 0)
            return child;
    }
    PyErr_Clear();
    PyErr_Format(PyExc_ValueError, "`%s` has no %R", name, key);
    return nullptr;
}

/* The length of a string or blob is in encoded bytes, which can differ from len(value). */
static Py_ssize_t get_field_length(const ctk_field *field, PyObject *value)
{
    if (ctk_field_kind(field) != CTK_STRING && ctk_field_kind(field) != CTK_BLOB)
        return PySequence_Check(value) ? PySequence_Size(value) : 0;
    PyObject *bytes = encode_bytes(field, value, ctk_field_name(field));
    Py_ssize_t size = bytes ? PyBytes_Size(bytes) : 0;
    Py_XDECREF(bytes);
    return size;
}

/* Handles the member `name` that `dict` lacks. If it is `_X_length`, as LTTng names lengths,
 * appends the length of `dict["X"]`. Otherwise raises ValueError. */
static bool add_implicit_length(struct datum_list *data, const ctk_field *structure, PyObject *dict,
                                const char *name)
{
    static const char suffix[] = "_length";
    Py_ssize_t size = (Py_ssize_t)strlen(name) - (Py_ssize_t)sizeof suffix;
    bool is_length = size > 0 && *name == '_' && strcmp(name + 1 + size, suffix) == 0;
    PyObject *key = is_length ? PyUnicode_FromStringAndSize(name + 1, size) : nullptr;
    PyObject *items = key ? Py_XNewRef(PyDict_GetItem(dict, key)) : nullptr;
    const ctk_field *field = items ? find_child(structure, key, &(size_t){}, name) : nullptr;
    Py_ssize_t count = field ? get_field_length(field, items) : 0;
    if (!items && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "`%V` is missing", key, name);
    Py_XDECREF(key);
    Py_XDECREF(items);
    return !PyErr_Occurred() && add_datum(data, ctk_unsigned((uint64_t)count));
}

/* `structure` is null for a scope that the class lacks. */
static bool add_structure(struct datum_list *data, const ctk_field *structure, PyObject *dict,
                          const char *name)
{
    if (!PyDict_Check(dict))
        return raise_type_error(name, "a dict", dict);
    Py_ssize_t used_count = 0;
    const ctk_field *member;
    for (size_t i = 0; structure && (member = ctk_field_child(structure, i)); i++) {
        const char *child_name = ctk_field_name(member);
        bool is_shown = ctk_field_is_shown(member);
        PyObject *value = is_shown ? PyDict_GetItemString(dict, child_name) : nullptr;
        used_count += value != nullptr;
        /* The library fills in the packet context's members that are not shown. In other scopes
         * they are padding, which needs a zero. */
        if (value      ? !add_borrowed(data, member, value, child_name)
            : is_shown ? !add_implicit_length(data, structure, dict, child_name)
                       : data->scope != CTK_PACKET_CONTEXT && !add_datum(data, ctk_unsigned(0)))
            return false;
    }
    PyObject *key;
    size_t index;
    for (Py_ssize_t position = 0;
         used_count < PyDict_Size(dict) && PyDict_Next(dict, &position, &key, nullptr);)
        if (!find_child(structure, key, &index, name))
            return false;
    return true;
}

/* A variant's option, or an optional within an optional. */
static bool add_option(struct datum_list *data, const ctk_field *field, PyObject *dict,
                       const char *name)
{
    PyObject *key, *value;
    if (!PyDict_Check(dict) || PyDict_Size(dict) != 1 ||
        !PyDict_Next(dict, &(Py_ssize_t){}, &key, &value))
        return raise_type_error(name, "a dict of one option", dict);
    size_t index;
    const ctk_field *option = find_child(field, key, &index, name);
    return option &&
           (ctk_field_kind(field) == CTK_OPTIONAL || add_datum(data, ctk_option(index))) &&
           add_borrowed(data, option, value, name);
}

static bool add_value(struct datum_list *data, const ctk_field *field, PyObject *value,
                      const char *name)
{
    const ctk_field *content = ctk_field_child(field, 0);
    switch (ctk_field_kind(field)) {
    case CTK_FLOAT:
        return add_float(data, field, value, name);
    case CTK_STRING:
    case CTK_BLOB:
        return add_bytes(data, field, value, name);
    case CTK_STRUCTURE:
        return add_structure(data, field, value, name);
    case CTK_ARRAY:
        return add_array(data, field, value, name);
    case CTK_VARIANT:
        return add_option(data, field, value, name);
    case CTK_OPTIONAL:
        return add_datum(data, ctk_items(value != Py_None)) &&
               (value == Py_None ||
                (ctk_field_kind(content) == CTK_OPTIONAL ? add_option(data, field, value, name)
                                                         : add_value(data, content, value, name)));
    default:
        return add_integer(data, value, name);
    }
}

bool add_scope(struct datum_list *data, const ctk_event_class *event_class, ctk_scope scope,
               PyObject *values)
{
    const ctk_field *root = ctk_event_class_scope(event_class, scope);
    if (!root && values == Py_None)
        return true;
    PyObject *dict = values == Py_None ? PyDict_New() : Py_NewRef(values);
    data->scope = scope;
    bool is_added = dict && add_structure(data, root, dict, scope_names[scope]);
    Py_XDECREF(dict);
    return is_added;
}
