/* GIL access for threads that Python did not start. Python terminates a thread that acquires the
 * GIL during finalization, and Arrow's thread pool then waits for that thread forever. A query with
 * LIMIT leaves such a thread reading ahead, so the atexit handler drains these threads first. */
#include "native.h"

#include <stdatomic.h>
#include <time.h>

static atomic_bool is_exiting;
static atomic_uint foreign_thread_count;

bool enter_python(PyGILState_STATE *state)
{
    foreign_thread_count++;
    if (is_exiting) {
        foreign_thread_count--;
        return false;
    }
    *state = PyGILState_Ensure();
    return true;
}

void leave_python(PyGILState_STATE state)
{
    PyGILState_Release(state);
    foreign_thread_count--;
}

PyObject *wait_for_foreign_threads(PyObject *, PyObject *)
{
    is_exiting = true;
    while (foreign_thread_count && PyErr_CheckSignals() == 0)
        WITHOUT_GIL(nanosleep(&(struct timespec){.tv_nsec = 1000000}, nullptr));
    return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
}

void reset_foreign_thread_count(void)
{
    foreign_thread_count = 0;
}
