/* ctfkit.Event: a single allocation that ends with the event's serialized record. */
#include "event.h"

#include <stddef.h>

/* Indices into a layout tuple. From MEMBERS on, each item is a dict from names to member
 * indices. */
enum { NAME, TRACE, MEMBERS, FIRST_SCOPE };
static constexpr int LAYOUT_SIZE = FIRST_SCOPE + SCOPE_COUNT;

struct event {
    PyVarObject head;
    int64_t timestamp;
    uint64_t cycles;
    PyObject *layout, *stream;
    char record[];
};

static PyObject *index_members(const struct member_list *members, size_t first, size_t end)
{
    PyObject *dict = PyDict_New();
    for (size_t i = first; dict && i < end; i++) {
        PyObject *name = create_str(ctk_field_name(members->items[i].field));
        if (name)
            PyUnicode_InternInPlace(&name);
        dict = keep_if(dict, set_item_stolen(dict, name, name ? PyLong_FromSize_t(i) : nullptr));
    }
    return dict;
}

PyObject *create_layout(const ctk_reader *reader, const ctk_event *event,
                        const struct member_list *members)
{
    PyObject *layout = PyTuple_New(LAYOUT_SIZE);
    for (Py_ssize_t i = 0; layout && i < LAYOUT_SIZE; i++) {
        const size_t *ends = members->scope_ends;
        /* Among members with the same name the last wins, which is that of the innermost scope. */
        PyObject *item =
            i == NAME      ? create_str(ctk_event_class_name(event->event_class))
            : i == TRACE   ? PyUnicode_DecodeFSDefault(ctk_trace_name(reader, event))
            : i == MEMBERS ? index_members(members, 0, members->count)
                           : index_members(members, i > FIRST_SCOPE ? ends[i - FIRST_SCOPE - 1] : 0,
                                           ends[i - FIRST_SCOPE]);
        layout = keep_if(layout, item && PyTuple_SetItem(layout, i, item) == 0);
    }
    return layout;
}

PyObject *create_event(const ctk_event *event, PyObject *layout, PyObject *stream, ctk_bytes record)
{
    struct event *self = PyObject_NewVar(struct event, event_type, (Py_ssize_t)record.size);
    if (!self)
        return nullptr;
    self->timestamp = event->timestamp;
    self->cycles = event->cycles;
    self->layout = Py_NewRef(layout);
    self->stream = Py_NewRef(stream);
    memcpy(self->record, record.data, record.size);
    return (PyObject *)self;
}

static void destroy_event(struct event *self)
{
    Py_DECREF(self->layout);
    Py_DECREF(self->stream);
    free_object(self);
}

static PyObject *get_member_indices(PyObject *self)
{
    return PyTuple_GetItem(((struct event *)self)->layout, MEMBERS);
}

static PyObject *get_value(PyObject *self, PyObject *index)
{
    return deserialize_member(((struct event *)self)->record, PyLong_AsSize_t(index));
}

/* If `name` is missing, returns `fallback`, or raises KeyError if that is null. */
static PyObject *find_value(PyObject *self, PyObject *name, PyObject *fallback)
{
    PyObject *index = PyDict_GetItemWithError(get_member_indices(self), name);
    if (index)
        return get_value(self, index);
    if (PyErr_Occurred())
        return nullptr;
    return fallback ? Py_NewRef(fallback) : PyObject_GetItem(get_member_indices(self), name);
}

static PyObject *get_item(PyObject *self, PyObject *name)
{
    return find_value(self, name, nullptr);
}

static PyObject *get_item_or_default(PyObject *self, PyObject *arguments)
{
    PyObject *name, *fallback = Py_None;
    return PyArg_UnpackTuple(arguments, "get", 1, 2, &name, &fallback)
               ? find_value(self, name, fallback)
               : nullptr;
}

static int has_member(PyObject *self, PyObject *name)
{
    return PyDict_Contains(get_member_indices(self), name);
}

static PyObject *get_keys(PyObject *self, PyObject *)
{
    return PyDict_Keys(get_member_indices(self));
}

static PyObject *iterate_keys(PyObject *self)
{
    return PyObject_GetIter(get_member_indices(self));
}

/* The closure of these getters points to an index into the layout. */
static PyObject *get_layout_item(PyObject *self, void *item)
{
    return Py_XNewRef(PyTuple_GetItem(((struct event *)self)->layout, *(int *)item));
}

static PyObject *get_scope(PyObject *self, void *item)
{
    PyObject *members = PyTuple_GetItem(((struct event *)self)->layout, *(int *)item);
    PyObject *dict = PyDict_New(), *name, *index;
    for (Py_ssize_t position = 0; dict && PyDict_Next(members, &position, &name, &index);)
        dict = keep_if(dict, set_item_stolen(dict, Py_NewRef(name), get_value(self, index)));
    return dict;
}

static PyObject *get_timestamp(PyObject *self, void *)
{
    return create_time(((struct event *)self)->timestamp);
}

static PyObject *get_cycles(PyObject *self, void *)
{
    const struct event *event = (struct event *)self;
    return event->timestamp == CTK_NO_TIME ? Py_NewRef(Py_None)
                                           : PyLong_FromUnsignedLongLong(event->cycles);
}

static PyObject *get_stream(PyObject *self, void *)
{
    return Py_NewRef(((struct event *)self)->stream);
}

static PyObject *format_repr(PyObject *self)
{
    const struct event *event = (struct event *)self;
    PyObject *fields = get_scope(self, &(int){LAYOUT_SIZE - 1});
    PyObject *time = fields ? create_time(event->timestamp) : nullptr;
    PyObject *text = time ? PyUnicode_FromFormat("<Event %R at %R: %R>",
                                                 PyTuple_GetItem(event->layout, NAME), time, fields)
                          : nullptr;
    Py_XDECREF(fields);
    Py_XDECREF(time);
    return text;
}

static PyGetSetDef attributes[] = {
    {"name", get_layout_item, nullptr, "The name of the event's class.", &(int){NAME}},
    {"timestamp", get_timestamp, nullptr,
     "Nanoseconds from the clock's origin; None without a clock."},
    {"cycles", get_cycles, nullptr, "The raw clock value; None without a clock."},
    {"trace", get_layout_item, nullptr, "The directory of the event's trace.", &(int){TRACE}},
    {"stream", get_stream, nullptr, "The base name of the first file of the event's stream."},
    {"packet", get_scope, nullptr, "A new dict of the packet context.", &(int){FIRST_SCOPE}},
    {"context", get_scope, nullptr, "A new dict of the common context.", &(int){FIRST_SCOPE + 1}},
    {"specific_context", get_scope, nullptr, "A new dict of the specific context.",
     &(int){FIRST_SCOPE + 2}},
    {"fields", get_scope, nullptr, "A new dict of the payload.", &(int){FIRST_SCOPE + 3}},
    {},
};

static PyMethodDef methods[] = {
    {"get", get_item_or_default, METH_VARARGS,
     "get($self, name, default=None, /)\n--\n\nReturn event[name], or `default` if it is missing."},
    {"keys", get_keys, METH_NOARGS, "keys($self, /)\n--\n\nReturn the list of member names."},
    {},
};

static PyType_Slot slots[] = {
    SLOT(Py_tp_doc, "One event, which stays valid after its trace is closed.\n\n"
                    "event[name] is a member of the payload, or else of the specific, common or\n"
                    "packet context. It raises KeyError if there is no such member."),
    SLOT(Py_tp_dealloc, destroy_event),
    SLOT(Py_tp_repr, format_repr),
    SLOT(Py_tp_iter, iterate_keys),
    SLOT(Py_mp_subscript, get_item),
    SLOT(Py_sq_contains, has_member),
    SLOT(Py_tp_getset, attributes),
    SLOT(Py_tp_methods, methods),
    {},
};

PyType_Spec event_spec = {"ctfkit.Event", offsetof(struct event, record), 1,
                          IMMUTABLE_TYPE_FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
