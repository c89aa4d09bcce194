/* A ctk_output for a directory, in a capsule. The thread that opens it must close it, once. */
#include "native.h"

static const char capsule_name[] = "ctfkit.output";

PyObject *open_output_directory(const ctk_reader *reader, const char *path)
{
    ctk_error error;
    ctk_output *output;
    bool is_open;
    WITHOUT_GIL(output = ctk_output_open_directory(path, &error);
                is_open = output && ctk_output_add_reader(output, reader, &error) == CTK_OK);
    PyObject *result =
        is_open ? Py_BuildValue("NN", PyCapsule_New(output, capsule_name, nullptr),
                                PyUnicode_DecodeFSDefault(ctk_output_get_staged_path(output)))
                : raise_error(&error);
    if (!result)
        ctk_output_close(output);
    return result;
}

PyObject *close_output(PyObject *, PyObject *arguments)
{
    PyObject *capsule;
    int should_publish;
    ctk_output *output = PyArg_ParseTuple(arguments, "Op", &capsule, &should_publish)
                             ? PyCapsule_GetPointer(capsule, capsule_name)
                             : nullptr;
    /* Clearing the capsule's name makes a second call raise ValueError. */
    if (!output || PyCapsule_SetName(capsule, nullptr) != 0)
        return nullptr;
    ctk_error error;
    ctk_status status;
    WITHOUT_GIL(status = should_publish ? ctk_output_finish(output, &error) : CTK_OK;
                ctk_output_close(output));
    return status == CTK_OK ? Py_NewRef(Py_None) : raise_error(&error);
}
