/* ctk_import from an iterator of bytes. An exception in the iterator, including KeyboardInterrupt,
 * becomes a read error, after which the library removes the staged trace. */
#include "writer.h"

struct input {
    PyObject *iterator, *chunk;
    Py_ssize_t chunk_offset;
    PyObject *created_path;
};

static ssize_t read_with_gil(struct input *input, char *buffer, size_t size)
{
    while (!PyErr_Occurred() && PyErr_CheckSignals() == 0) {
        Py_ssize_t remaining_size =
            input->chunk ? PyBytes_Size(input->chunk) - input->chunk_offset : 0;
        if (remaining_size > 0) {
            size = (size_t)remaining_size < size ? (size_t)remaining_size : size;
            memcpy(buffer, PyBytes_AsString(input->chunk) + input->chunk_offset, size);
            input->chunk_offset += (Py_ssize_t)size;
            return (ssize_t)size;
        }
        Py_XDECREF(input->chunk);
        input->chunk = remaining_size ? nullptr : PyIter_Next(input->iterator);
        input->chunk_offset = 0;
        if (!input->chunk && !PyErr_Occurred())
            return 0;
    }
    errno = EINTR;
    return -1;
}

static ssize_t read_input(void *input, char *buffer, size_t size)
{
    PyGILState_STATE state = PyGILState_Ensure();
    ssize_t count = read_with_gil(input, buffer, size);
    PyGILState_Release(state);
    return count;
}

static void on_trace_created(void *input, const char *path)
{
    PyGILState_STATE state = PyGILState_Ensure();
    ((struct input *)input)->created_path = PyUnicode_DecodeFSDefault(path);
    PyGILState_Release(state);
}

PyObject *import_lines(PyObject *, PyObject *arguments)
{
    struct input input = {};
    PyObject *chunks, *description;
    const char *name, *path;
    ctk_convert_options options = {sizeof options, .created = on_trace_created};
    if (!PyArg_ParseTuple(arguments, "OyOyI", &chunks, &name, &description, &path,
                          &options.version))
        return nullptr;
    input.iterator = PyObject_GetIter(chunks);
    ctk_schema *schema = input.iterator ? make_schema(description) : nullptr;
    FILE *file = schema ? fopencookie(&input, "r", (cookie_io_functions_t){read_input}) : nullptr;
    if (file) {
        ctk_error error;
        ctk_status status;
        WITHOUT_GIL(status = ctk_import(file, name, schema, path, &options,
                                        &(ctk_listener){.context = &input}, &error));
        fclose(file);
        if (status != CTK_OK)
            raise_error(&error);
    } else if (schema) {
        PyErr_NoMemory();
    }
    ctk_schema_free(schema);
    Py_XDECREF(input.iterator);
    Py_XDECREF(input.chunk);
    return keep_if(input.created_path, !PyErr_Occurred());
}
