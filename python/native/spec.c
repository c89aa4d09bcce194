/* Builds a schema from the tuples that python/ctfkit/_spec.py creates. The ctk_*_spec structs
 * borrow their strings from those tuples, which are immutable. */
#include "writer.h"

/* Returns a zeroed array with an item for each of the `*count` items of `tuple`, plus a terminator.
 * The list `blocks` owns it. */
static void *allocate_items(PyObject *blocks, PyObject *tuple, size_t item_size, Py_ssize_t *count)
{
    *count = PyTuple_Size(tuple);
    Py_ssize_t size = (*count + 1) * (Py_ssize_t)item_size;
    PyObject *block = *count < 0 ? nullptr : PyByteArray_FromStringAndSize(nullptr, size);
    char *bytes = block ? PyByteArray_AsString(block) : nullptr;
    return append_stolen(blocks, block) && bytes ? memset(bytes, 0, (size_t)size) : nullptr;
}

static const ctk_label_spec *make_labels(PyObject *blocks, PyObject *tuple)
{
    Py_ssize_t count;
    ctk_label_spec *labels = allocate_items(blocks, tuple, sizeof *labels, &count);
    for (Py_ssize_t i = 0; labels && i < count; i++) {
        unsigned long long lower, upper;
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "(sKK)", &labels[i].name, &lower, &upper))
            return nullptr;
        labels[i].lower = (int64_t)lower;
        labels[i].upper = (int64_t)upper;
    }
    return labels;
}

/* Leaves `*result` unchanged if `tuple` is None. */
static bool make_fields(PyObject *blocks, PyObject *tuple, const ctk_field_spec **result)
{
    if (tuple == Py_None)
        return true;
    Py_ssize_t count;
    ctk_field_spec *fields = allocate_items(blocks, tuple, sizeof *fields, &count);
    for (Py_ssize_t i = 0; fields && i < count; i++) {
        ctk_field_spec *field = &fields[i];
        PyObject *children, *labels;
        int kind;
        Py_ssize_t length;
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "(sinzOOI)", &field->name, &kind, &length,
                         &field->by, &children, &labels, &field->base) ||
            !make_fields(blocks, children, &field->children) ||
            !(field->labels = make_labels(blocks, labels)))
            return false;
        field->kind = (ctk_kind)kind;
        field->length = (uint64_t)length;
    }
    return (*result = fields) != nullptr;
}

static const ctk_event_spec *make_events(PyObject *blocks, PyObject *tuple)
{
    Py_ssize_t count;
    ctk_event_spec *events = allocate_items(blocks, tuple, sizeof *events, &count);
    for (Py_ssize_t i = 0; events && i < count; i++) {
        PyObject *payload;
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "(sO)", &events[i].name, &payload) ||
            !make_fields(blocks, payload, &events[i].payload))
            return nullptr;
    }
    return events;
}

static const ctk_environment_entry *make_environment(PyObject *blocks, PyObject *tuple)
{
    Py_ssize_t count;
    ctk_environment_entry *entries = allocate_items(blocks, tuple, sizeof *entries, &count);
    for (Py_ssize_t i = 0; entries && i < count; i++) {
        int is_integer;
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "(ssp)", &entries[i].name, &entries[i].value,
                         &is_integer))
            return nullptr;
        entries[i].is_integer = is_integer;
    }
    return entries;
}

static ctk_schema *build_schema(PyObject *blocks, PyObject *description)
{
    ctk_schema_spec spec = {sizeof spec};
    PyObject *events, *packet, *context, *environment;
    long long frequency, offset_seconds;
    if (!PyArg_Parse(description, "(OOOOLL)", &events, &packet, &context, &environment, &frequency,
                     &offset_seconds) ||
        !(spec.events = make_events(blocks, events)) ||
        !make_fields(blocks, packet, &spec.packet_context) ||
        !make_fields(blocks, context, &spec.common_context) ||
        !(spec.environment = make_environment(blocks, environment)))
        return nullptr;
    spec.frequency = (uint64_t)frequency;
    spec.offset_seconds = offset_seconds;
    ctk_error error;
    ctk_schema *schema = ctk_schema_build(&spec, &error);
    if (!schema)
        raise_error(&error);
    return schema;
}

ctk_schema *make_schema(PyObject *description)
{
    ctk_schema *schema = nullptr;
    const char *path;
    if (!PyBytes_Check(description)) {
        PyObject *blocks = PyList_New(0);
        schema = blocks ? build_schema(blocks, description) : nullptr;
        Py_XDECREF(blocks);
    } else if (PyArg_Parse(description, "y", &path)) {
        ctk_error error;
        WITHOUT_GIL(schema = ctk_schema_load(path, &error));
        if (!schema)
            raise_error(&error);
    }
    return schema;
}
