/* The Arrow PyCapsule interface. The capsules that hold schemas and record batches stay in the
 * package. Each consumer receives a shared copy, so a table can be exported any number of times. */
#include "native.h"

#include <errno.h>

#define DEFINE_CAPSULE(kind, type, name)                                                           \
    static const char kind##_name[] = name;                                                        \
    static void destroy_##kind(PyObject *capsule)                                                  \
    {                                                                                              \
        struct type *content = PyCapsule_GetPointer(capsule, name);                                \
        if (content->release)                                                                      \
            content->release(content);                                                             \
        free(content);                                                                             \
    }                                                                                              \
    PyObject *create_##kind##_capsule(struct type **content)                                       \
    {                                                                                              \
        *content = calloc(1, sizeof **content);                                                    \
        PyObject *capsule =                                                                        \
            *content ? PyCapsule_New(*content, kind##_name, destroy_##kind) : PyErr_NoMemory();    \
        if (!capsule)                                                                              \
            free(*content);                                                                        \
        return capsule;                                                                            \
    }

static PyObject *create_stream_capsule(struct ArrowArrayStream **content);

DEFINE_CAPSULE(schema, ArrowSchema, "arrow_schema")
DEFINE_CAPSULE(batch, ArrowArray, "arrow_array")
DEFINE_CAPSULE(stream, ArrowArrayStream, "arrow_array_stream")

static bool share_schema(PyObject *capsule, struct ArrowSchema *copy)
{
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, schema_name);
    return schema && (ctk_arrow_share_schema(schema, copy) || PyErr_NoMemory());
}

static bool share_batch(PyObject *capsule, struct ArrowArray *copy)
{
    const struct ArrowArray *batch = PyCapsule_GetPointer(capsule, batch_name);
    return batch && (ctk_arrow_share_batch(batch, copy) || PyErr_NoMemory());
}

PyObject *export_schema(PyObject *, PyObject *capsule)
{
    struct ArrowSchema *copy;
    PyObject *exported = create_schema_capsule(&copy);
    return keep_if(exported, exported && share_schema(capsule, copy));
}

PyObject *get_column_names(PyObject *, PyObject *capsule)
{
    const struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, schema_name);
    PyObject *list = schema ? PyList_New(0) : nullptr;
    for (int64_t i = 0; list && i < schema->n_children; i++)
        list = keep_if(list, append_stolen(list, create_str(schema->children[i]->name)));
    return list;
}

/* The private data of an ArrowArrayStream. Batches in memory are consumed without the GIL, which
 * the consumer's threads may be unable to acquire. */
struct stream_state {
    struct ArrowSchema schema;
    PyObject *iterator; /* yields batch capsules; null if the batches are in memory */
    int error_number;
    char message[1024];
    size_t next_index, count;
    struct ArrowArray batches[];
};

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    const struct stream_state *state = stream->private_data;
    return ctk_arrow_share_schema(&state->schema, schema) ? 0 : ENOMEM;
}

/* Clears the current exception, and stores it as text: the C stream interface has nothing else. */
static void store_exception(struct stream_state *state)
{
    bool is_interrupt = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *text = PyObject_Repr(value);
    const char *message = text ? PyUnicode_AsUTF8AndSize(text, nullptr) : nullptr;
    ctk_printable(state->message, sizeof state->message, message ? message : "out of memory");
    state->error_number = EIO;
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    /* KeyboardInterrupt is raised again when the consumer returns. */
    if (is_interrupt)
        PyErr_SetInterrupt();
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct stream_state *state = stream->private_data;
    batch->release = nullptr;
    if (state->next_index < state->count)
        *batch = state->batches[state->next_index++];
    if (!state->iterator || state->error_number)
        return state->error_number;
    PyGILState_STATE gil_state;
    if (!enter_python(&gil_state)) {
        ctk_printable(state->message, sizeof state->message, "Python is exiting");
        return state->error_number = ECANCELED;
    }
    PyObject *capsule = PyIter_Next(state->iterator);
    if (capsule)
        share_batch(capsule, batch);
    Py_XDECREF(capsule);
    if (PyErr_Occurred())
        store_exception(state);
    leave_python(gil_state);
    return state->error_number;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const struct stream_state *state = stream->private_data;
    return state->error_number ? state->message : nullptr;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    struct stream_state *state = stream->private_data;
    PyGILState_STATE gil_state;
    if (state->iterator && enter_python(&gil_state)) {
        Py_DECREF(state->iterator);
        leave_python(gil_state);
    }
    for (size_t i = state->next_index; i < state->count; i++)
        state->batches[i].release(&state->batches[i]);
    if (state->schema.release)
        state->schema.release(&state->schema);
    free(state);
    stream->release = nullptr;
}

PyObject *export_stream(PyObject *, PyObject *arguments)
{
    PyObject *schema, *batches;
    struct ArrowArrayStream *stream;
    PyObject *capsule = PyArg_ParseTuple(arguments, "OO", &schema, &batches)
                            ? create_stream_capsule(&stream)
                            : nullptr;
    if (!capsule)
        return nullptr;
    size_t count = PyTuple_Check(batches) ? (size_t)PyTuple_Size(batches) : 0;
    struct stream_state *state = calloc(1, sizeof *state + count * sizeof *state->batches);
    if (!state)
        return keep_if(capsule, PyErr_NoMemory());
    *stream =
        (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, state};
    bool is_valid = share_schema(schema, &state->schema) &&
                    (PyTuple_Check(batches) || (state->iterator = PyObject_GetIter(batches)));
    while (is_valid && state->count < count) {
        is_valid = share_batch(PyTuple_GetItem(batches, (Py_ssize_t)state->count),
                               &state->batches[state->count]);
        state->count += is_valid;
    }
    return keep_if(capsule, is_valid);
}
