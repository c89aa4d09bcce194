/* The module ctfkit._native, and its errors. python/ctfkit/_native.pyi describes it. */
#include "event.h"
#include "writer.h"

#include <pthread.h>

PyTypeObject *event_type;
pid_t process_id;
PyObject *labelled_factory, *decimal_factory;
static PyObject *trace_error;

PyObject *raise_error(const ctk_error *error)
{
    if (PyErr_Occurred())
        return nullptr;
    if (error->status == CTK_ERR_MEMORY)
        return PyErr_NoMemory();
    PyObject *message =
        PyUnicode_FromFormat("%s%s%s", error->message, *error->excerpt ? "\n" : "", error->excerpt);
    PyObject *exception =
        !message ? nullptr
        : error->status == CTK_ERR_SYSTEM || error->status == CTK_ERR_CANCELLED
            ? PyObject_CallFunction(PyExc_OSError, "iO", error->system_error, message)
            : PyObject_CallFunction(
                  error->status == CTK_ERR_ARGUMENT ? PyExc_ValueError : trace_error, "O", message);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(message);
    Py_XDECREF(exception);
    return nullptr;
}

void free_object(void *object)
{
    PyObject *type = (PyObject *)Py_TYPE((PyObject *)object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *import_from(const char *module_name, const char *name)
{
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *object = module ? PyObject_GetAttrString(module, name) : nullptr;
    Py_XDECREF(module);
    return object;
}

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    return (PyTypeObject *)keep_if(type,
                                   type && PyModule_AddType(module, (PyTypeObject *)type) == 0);
}

static void reset_process_state(void)
{
    process_id = getpid();
    reset_foreign_thread_count();
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {
        {"export_schema", export_schema, METH_O, nullptr},
        {"export_stream", export_stream, METH_VARARGS, nullptr},
        {"get_column_names", get_column_names, METH_O, nullptr},
        {"close_output", close_output, METH_VARARGS, nullptr},
        {"import_lines", import_lines, METH_VARARGS, nullptr},
        {"wait_for_foreign_threads", wait_for_foreign_threads, METH_NOARGS, nullptr},
        {},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ctfkit._native", nullptr, -1,
                                     functions};
    reset_process_state();
    if (pthread_atfork(nullptr, nullptr, reset_process_state) != 0)
        return PyErr_NoMemory();
    trace_error = import_from("ctfkit._diagnostics", "Error");
    labelled_factory = trace_error ? import_from("ctfkit._values", "make_labelled") : nullptr;
    decimal_factory = labelled_factory ? import_from("ctfkit._values", "make_decimal") : nullptr;
    PyObject *module = decimal_factory ? PyModule_Create(&definition) : nullptr;
    event_type = module ? add_type(module, &event_spec) : nullptr;
    return keep_if(module, event_type && add_type(module, &reader_spec) &&
                               add_type(module, &writer_spec) &&
                               PyModule_AddStringConstant(module, "VERSION", CTK_VERSION) == 0);
}
