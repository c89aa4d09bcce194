/* ctfkit._native.Writer: a ctk_writer, with its schema and streams. */
#include "writer.h"

static const char stream_capsule[] = "ctfkit.stream", class_capsule[] = "ctfkit.event_class";

struct writer {
    PyObject head;
    struct handle_guard guard;
    ctk_schema *schema;
    ctk_writer *writer;
    PyObject *classes, *streams; /* dicts from names to capsules, filled on first use */
    struct datum_list data;
};

static PyObject *create_writer(PyTypeObject *type, PyObject *arguments, PyObject *)
{
    const char *path;
    PyObject *description;
    ctk_writer_options options = {sizeof options};
    Py_ssize_t packet_size;
    struct writer *self =
        PyArg_ParseTuple(arguments, "yOIn", &path, &description, &options.version, &packet_size)
            ? (struct writer *)PyType_GenericAlloc(type, 0)
            : nullptr;
    if (!self)
        return nullptr;
    self->guard.process = process_id;
    if ((self->classes = PyDict_New()) && (self->streams = PyDict_New()) &&
        (self->data.owners = PyList_New(0)) && (self->schema = make_schema(description))) {
        ctk_error error;
        options.packet_size = (size_t)packet_size;
        WITHOUT_GIL(self->writer = ctk_writer_open(path, self->schema, &options, &error));
        if (!self->writer)
            raise_error(&error);
    }
    return keep_if((PyObject *)self, self->writer);
}

static ctk_status close_if_requested(struct writer *self, ctk_error *error)
{
    if (!guard_must_close(&self->guard))
        return CTK_OK;
    ctk_status status = self->writer ? ctk_writer_close(self->writer, error) : CTK_OK;
    ctk_schema_free(self->schema);
    self->writer = nullptr;
    self->schema = nullptr;
    return status;
}

static PyObject *end_call(struct writer *self, bool is_done)
{
    ctk_error error;
    clear_datum_list(&self->data);
    self->guard.is_busy = false;
    if (close_if_requested(self, &error) != CTK_OK && is_done)
        return raise_error(&error);
    return is_done ? Py_NewRef(Py_None) : nullptr;
}

static PyObject *close_writer(PyObject *object, PyObject *)
{
    struct writer *self = (struct writer *)object;
    ctk_error error;
    self->guard.is_closed = true;
    return close_if_requested(self, &error) == CTK_OK ? Py_NewRef(Py_None) : raise_error(&error);
}

static void destroy_writer(struct writer *self)
{
    ctk_error error;
    self->guard.is_closed = true;
    if (close_if_requested(self, &error) != CTK_OK)
        PySys_FormatStderr("ctfkit: a writer that was never closed failed: %s\n", error.message);
    PyMem_Free(self->data.items);
    Py_XDECREF(self->data.owners);
    Py_XDECREF(self->classes);
    Py_XDECREF(self->streams);
    free_object(self);
}

static void *find_cached(PyObject *dict, PyObject *name, const char *capsule_name)
{
    PyObject *capsule = PyDict_GetItem(dict, name);
    return capsule ? PyCapsule_GetPointer(capsule, capsule_name) : nullptr;
}

static void *add_to_cache(PyObject *dict, PyObject *name, const char *capsule_name,
                          const void *pointer)
{
    return set_item_stolen(dict, Py_NewRef(name),
                           PyCapsule_New((void *)pointer, capsule_name, nullptr))
               ? (void *)pointer
               : nullptr;
}

static const ctk_event_class *find_class(struct writer *self, PyObject *name)
{
    const ctk_event_class *event_class = find_cached(self->classes, name, class_capsule);
    const char *text;
    if (event_class || !PyArg_Parse(name, "s", &text))
        return event_class;
    event_class = ctk_schema_find_event_class(self->schema, text);
    if (event_class)
        return add_to_cache(self->classes, name, class_capsule, event_class);
    PyErr_Format(PyExc_ValueError, "the schema has no event %R", name);
    return nullptr;
}

/* Creates a missing stream for the stream class of `event_class`, or raises ValueError if that is
 * null. */
static ctk_stream_writer *find_stream(struct writer *self, PyObject *name,
                                      const ctk_event_class *event_class)
{
    ctk_stream_writer *stream = find_cached(self->streams, name, stream_capsule);
    const char *text;
    if (stream || !PyArg_Parse(name, "s", &text))
        return stream;
    if (!event_class) {
        PyErr_Format(PyExc_ValueError, "no event has been written to stream %R", name);
        return nullptr;
    }
    ctk_error error;
    stream = ctk_writer_add_stream(self->writer, text, ctk_event_class_stream_class_id(event_class),
                                   &error);
    return stream ? add_to_cache(self->streams, name, stream_capsule, stream) : raise_error(&error);
}

static bool check_status(ctk_status status, const ctk_error *error)
{
    return status == CTK_OK || raise_error(error);
}

/* Holds the GIL, because appending an event is faster than releasing it. */
static PyObject *append_event(PyObject *object, PyObject *arguments)
{
    struct writer *self = (struct writer *)object;
    PyObject *stream_name, *name, *time, *packet, *context, *specific_context, *fields;
    if (!PyArg_ParseTuple(arguments, "UUO!OOOO", &stream_name, &name, &PyLong_Type, &time, &packet,
                          &context, &specific_context, &fields))
        return nullptr;
    uint64_t cycles = PyLong_AsUnsignedLongLong(time);
    if (PyErr_Occurred())
        return PyErr_Format(PyExc_ValueError,
                            "`time` is a clock value, which must be from 0 to 2**64 - 1");
    if (!guard_enter(&self->guard, "writer"))
        return nullptr;
    struct datum_list *data = &self->data;
    const ctk_event_class *event_class = find_class(self, name);
    bool has_packet = packet != Py_None;
    if (!event_class || (has_packet && !add_scope(data, event_class, CTK_PACKET_CONTEXT, packet)))
        return end_call(self, false);
    size_t packet_datum_count = data->count;
    ctk_stream_writer *stream;
    ctk_error error;
    return end_call(
        self,
        add_scope(data, event_class, CTK_COMMON_CONTEXT, context) &&
            add_scope(data, event_class, CTK_SPECIFIC_CONTEXT, specific_context) &&
            add_scope(data, event_class, CTK_PAYLOAD, fields) &&
            (stream = find_stream(self, stream_name, event_class)) &&
            (!has_packet ||
             check_status(ctk_stream_set_context(stream, data->items, packet_datum_count, &error),
                          &error)) &&
            check_status(ctk_stream_append(stream, event_class, cycles,
                                           data->items ? data->items + packet_datum_count : nullptr,
                                           data->count - packet_datum_count, &error),
                         &error));
}

static PyObject *discard_events(PyObject *object, PyObject *arguments)
{
    struct writer *self = (struct writer *)object;
    PyObject *name;
    long long count;
    if (!PyArg_ParseTuple(arguments, "UL", &name, &count) || !guard_enter(&self->guard, "writer"))
        return nullptr;
    ctk_stream_writer *stream = find_stream(self, name, nullptr);
    ctk_error error;
    return end_call(
        self,
        stream && check_status(ctk_stream_discard_events(stream, (uint64_t)count, &error), &error));
}

static PyObject *flush_writer(PyObject *object, PyObject *)
{
    struct writer *self = (struct writer *)object;
    if (!guard_enter(&self->guard, "writer"))
        return nullptr;
    ctk_error error;
    ctk_status status = CTK_OK;
    PyObject *capsule;
    for (Py_ssize_t position = 0;
         status == CTK_OK && PyDict_Next(self->streams, &position, nullptr, &capsule);) {
        ctk_stream_writer *stream = PyCapsule_GetPointer(capsule, stream_capsule);
        WITHOUT_GIL(status = ctk_stream_flush(stream, &error));
    }
    return end_call(self, check_status(status, &error));
}

static PyMethodDef methods[] = {
    {"append", append_event, METH_VARARGS, nullptr},
    {"discard", discard_events, METH_VARARGS, nullptr},
    {"flush", flush_writer, METH_NOARGS, nullptr},
    {"close", close_writer, METH_NOARGS, nullptr},
    {},
};

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, create_writer),
    SLOT(Py_tp_dealloc, destroy_writer),
    SLOT(Py_tp_methods, methods),
    {},
};

PyType_Spec writer_spec = {"ctfkit._native.Writer", sizeof(struct writer), 0, IMMUTABLE_TYPE_FLAGS,
                           slots};
