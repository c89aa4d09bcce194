/* Declarations that the extension's files share. The extension uses only Python's stable ABI and
 * ctfkit's public API. Unless a comment states otherwise, a function requires the GIL, returns a
 * new reference, and on failure returns null or false with an exception set. */
#ifndef CTFKIT_NATIVE_H
#define CTFKIT_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <ctfkit/ctfkit.h>

/* PyType_Slot stores functions as `void *`, which POSIX allows and ISO C does not. */
#define SLOT(name, value) {name, __extension__(void *)(value)}
#define IMMUTABLE_TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE)

/* Runs statements with the GIL released. */
#define WITHOUT_GIL(...)                                                                           \
    do {                                                                                           \
        PyThreadState *saved = PyEval_SaveThread();                                                \
        __VA_ARGS__;                                                                               \
        PyEval_RestoreThread(saved);                                                               \
    } while (0)

/* module.c */
extern PyTypeObject *event_type;
extern pid_t process_id;           /* cached result of getpid() */
extern PyObject *labelled_factory; /* ctfkit._values.make_labelled */
extern PyObject *decimal_factory;  /* ctfkit._values.make_decimal */
/* Raises `error`, unless a callback has already raised an exception. Always returns null. */
PyObject *raise_error(const ctk_error *error);
/* Frees an instance of a heap type and releases the type, as the last step of tp_dealloc. */
void free_object(void *object);

/* objects.c */
/* Decodes `text` as UTF-8, with backslash escapes for invalid bytes. */
PyObject *create_str(const char *text);
/* Returns `time` as an int, or None for CTK_NO_TIME. */
PyObject *create_time(int64_t time);
/* Both steal the references to `item`, `key` and `value`, even on failure. A null one, from a
 * failed constructor, makes them return false. */
bool append_stolen(PyObject *list, PyObject *item);
bool set_item_stolen(PyObject *dict, PyObject *key, PyObject *value);
/* Returns `object` if `is_valid`. Otherwise releases it and returns null. `object` may be null. */
PyObject *keep_if(PyObject *object, bool is_valid);
/* Stores in `*strings` a null-terminated array that borrows the bytes objects of `tuple`, or null
 * for None. Release the array with PyMem_Free, even on failure. */
bool borrow_strings(PyObject *tuple, const char ***strings);

/* Restricts a library handle to one call at a time. The GIL protects the members. */
struct handle_guard {
    bool is_busy;
    bool is_closed; /* if `is_busy` too, the active call closes the handle when it returns */
    pid_t process;  /* the owner; a forked child shares its files but lacks its threads */
};
/* Sets `is_busy`. Raises ValueError if the handle is closed, and RuntimeError if it is busy or
 * belongs to another process. `object_name` is for the message. */
bool guard_enter(struct handle_guard *guard, const char *object_name);
/* Returns whether closing was requested, no call is active, and this process owns the handle. */
bool guard_must_close(const struct handle_guard *guard);

/* foreign_threads.c */
/* Acquires the GIL on any thread. Returns false, without an exception, once Python is exiting. */
bool enter_python(PyGILState_STATE *state);
void leave_python(PyGILState_STATE state);
/* The atexit handler: makes enter_python fail, and waits for the threads that have entered. */
PyObject *wait_for_foreign_threads(PyObject *module, PyObject *arguments);
/* For the child of a fork, which has no other threads. */
void reset_foreign_thread_count(void);

/* output.c */
/* Returns a tuple: a capsule for close_output, and the staging directory to write to. */
PyObject *open_output_directory(const ctk_reader *reader, const char *path);
PyObject *close_output(PyObject *module, PyObject *arguments);

/* reader.c */
extern PyType_Spec reader_spec;

/* schema.c: these return a list with an item for each trace, or each selected event class. */
PyObject *describe_environments(const ctk_reader *reader);
PyObject *describe_event_classes(const ctk_reader *reader);

/* spans.c */
/* Runs a pass with the `arguments` of Reader.read_span_table. Returns a tuple: a schema capsule, a
 * list of batch capsules, and the row count. */
PyObject *collect_span_batches(ctk_reader *reader, PyObject *arguments,
                               const ctk_listener *listener);

/* arrow.c */
/* Both return a capsule of the Arrow PyCapsule interface, and point their argument at its zeroed
 * structure, which the caller fills in. */
PyObject *create_schema_capsule(struct ArrowSchema **schema);
PyObject *create_batch_capsule(struct ArrowArray **batch);
PyObject *export_schema(PyObject *module, PyObject *capsule);
PyObject *export_stream(PyObject *module, PyObject *arguments);
PyObject *get_column_names(PyObject *module, PyObject *capsule);

#endif
