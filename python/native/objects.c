/* Reference-counting and conversion helpers, and the handle guard. */
#include "native.h"

PyObject *create_str(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *create_time(int64_t time)
{
    return time == CTK_NO_TIME ? Py_NewRef(Py_None) : PyLong_FromLongLong(time);
}

bool append_stolen(PyObject *list, PyObject *item)
{
    bool is_stored = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_stored;
}

bool set_item_stolen(PyObject *dict, PyObject *key, PyObject *value)
{
    bool is_stored = key && value && PyDict_SetItem(dict, key, value) == 0;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return is_stored;
}

PyObject *keep_if(PyObject *object, bool is_valid)
{
    if (is_valid)
        return object;
    Py_XDECREF(object);
    return nullptr;
}

bool borrow_strings(PyObject *tuple, const char ***strings)
{
    *strings = nullptr;
    Py_ssize_t count = tuple == Py_None ? -1 : PyTuple_Size(tuple);
    if (count < 0)
        return tuple == Py_None;
    *strings = PyMem_Calloc((size_t)count + 1, sizeof **strings);
    if (!*strings)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "y", &(*strings)[i]))
            return false;
    return true;
}

bool guard_enter(struct handle_guard *guard, const char *object_name)
{
    if (guard->is_closed)
        return PyErr_Format(PyExc_ValueError, "the %s is closed", object_name);
    if (guard->process != process_id)
        return PyErr_Format(PyExc_RuntimeError, "the %s belongs to the parent process",
                            object_name);
    if (guard->is_busy)
        return PyErr_Format(PyExc_RuntimeError, "the %s is in use by another call", object_name);
    return guard->is_busy = true;
}

bool guard_must_close(const struct handle_guard *guard)
{
    return guard->is_closed && !guard->is_busy && guard->process == process_id;
}
