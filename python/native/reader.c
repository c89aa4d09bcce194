/* ctfkit._native.Reader: a ctk_reader and its current pass, which is either an event iterator or an
 * Arrow pass. */
#include "event.h"

struct reader {
    PyObject head;
    struct handle_guard guard;
    ctk_reader *reader;
    struct event_iterator *iterator;
    ctk_arrow *arrow;
    PyObject *diagnostics; /* list of tuples, for drain_diagnostics */
    uint64_t bytes_done, bytes_total;
    unsigned stop_poll_count; /* calls of should_stop */
};

static void on_diagnostic(void *context, const ctk_notice *notice)
{
    if (notice->kind == CTK_NOTICE_REMARK)
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    /* An exception stays set on this thread until end_call detects it. */
    if (!PyErr_Occurred())
        append_stolen(((struct reader *)context)->diagnostics,
                      Py_BuildValue("iNNNKNN", notice->kind,
                                    PyUnicode_DecodeFSDefault(notice->path ? notice->path : ""),
                                    notice->offset == CTK_NO_OFFSET
                                        ? Py_NewRef(Py_None)
                                        : PyLong_FromUnsignedLongLong(notice->offset),
                                    create_str(notice->message), (unsigned long long)notice->count,
                                    create_time(notice->begin), create_time(notice->end)));
    PyGILState_Release(state);
}

static void on_progress(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
    ((struct reader *)context)->bytes_done = bytes_done;
    ((struct reader *)context)->bytes_total = bytes_total;
}

/* Cancels on KeyboardInterrupt, or after close() on another thread. Acquiring the GIL can block, so
 * most calls skip the check. */
static bool should_stop(void *context)
{
    constexpr unsigned POLLS_PER_SIGNAL_CHECK = 256;
    struct reader *self = context;
    if (++self->stop_poll_count % POLLS_PER_SIGNAL_CHECK)
        return false;
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && self->guard.is_closed)
        guard_enter(&self->guard, "trace");
    bool has_raised = PyErr_Occurred();
    PyGILState_Release(state);
    return has_raised;
}

static ctk_listener create_listener(struct reader *self)
{
    return (ctk_listener){on_diagnostic, on_progress, self};
}

static void end_pass(struct reader *self)
{
    destroy_event_iterator(self->iterator);
    ctk_arrow_close(self->arrow);
    self->iterator = nullptr;
    self->arrow = nullptr;
}

static void close_if_requested(struct reader *self)
{
    if (!guard_must_close(&self->guard))
        return;
    end_pass(self);
    ctk_reader_close(self->reader);
    self->reader = nullptr;
}

/* Every method that uses the handles runs between begin_call and end_call. */
static struct reader *begin_call(PyObject *object)
{
    struct reader *self = (struct reader *)object;
    return guard_enter(&self->guard, "trace") ? self : nullptr;
}

static PyObject *end_call(struct reader *self, PyObject *result)
{
    self->guard.is_busy = false;
    close_if_requested(self);
    return keep_if(result, !PyErr_Occurred());
}

static PyObject *create_reader(PyTypeObject *type, PyObject *arguments, PyObject *)
{
    PyObject *paths;
    unsigned jobs, clock_bits, clock_step;
    long long clock_offset, clock_period;
    int force_correlate, stream_intersection, ignore_uuid, keep_fill;
    const char **strings = nullptr, *key_path;
    struct reader *self =
        PyArg_ParseTuple(arguments, "O!ILILIppppy", &PyTuple_Type, &paths, &jobs, &clock_offset,
                         &clock_bits, &clock_period, &clock_step, &force_correlate,
                         &stream_intersection, &ignore_uuid, &keep_fill, &key_path) &&
                borrow_strings(paths, &strings)
            ? (struct reader *)PyType_GenericAlloc(type, 0)
            : nullptr;
    if (self && (self->diagnostics = PyList_New(0))) {
        ctk_key key;
        ctk_reader_options options = {.size = sizeof options,
                                      .jobs = jobs,
                                      .clock_offset = clock_offset,
                                      .force_correlate = force_correlate,
                                      .stream_intersection = stream_intersection,
                                      .clock_bits = clock_bits,
                                      .should_stop = should_stop,
                                      .context = self,
                                      .key = *key_path ? &key : nullptr,
                                      .clock_period = clock_period,
                                      .clock_step = clock_step,
                                      .keep_fill = keep_fill,
                                      .ignore_uuid = ignore_uuid};
        size_t count = (size_t)PyTuple_Size(paths);
        ctk_error error;
        self->guard.process = process_id;
        if (!options.key || ctk_read_key(key_path, &key, &error) == CTK_OK)
            WITHOUT_GIL(self->reader = ctk_reader_open_all(strings, count, &options, &error));
        explicit_bzero(&key, sizeof key);
        if (!self->reader)
            raise_error(&error);
        else if (ctk_reader_is_live(self->reader))
            PyErr_SetString(PyExc_ValueError,
                            "live input can't be read here; record it with `ctfkit -o ctf`");
    }
    PyMem_Free(strings);
    return keep_if((PyObject *)self, !PyErr_Occurred());
}

static PyObject *close_reader(PyObject *object, PyObject *)
{
    struct reader *self = (struct reader *)object;
    self->guard.is_closed = true;
    close_if_requested(self);
    Py_RETURN_NONE;
}

static void destroy_reader(struct reader *self)
{
    self->guard.is_closed = true;
    close_if_requested(self);
    Py_XDECREF(self->diagnostics);
    free_object(self);
}

static PyObject *select_events(PyObject *object, PyObject *arguments)
{
    PyObject *events, *excluded, *streams, *result = nullptr;
    const char **lists[3] = {}, *derived_names;
    ctk_selection selection = {sizeof selection};
    long long segment;
    struct reader *self = PyArg_ParseTuple(arguments, "OOOzLz", &events, &excluded, &streams,
                                           &selection.where, &segment, &derived_names)
                              ? begin_call(object)
                              : nullptr;
    if (!self)
        return nullptr;
    if (borrow_strings(events, &lists[0]) && borrow_strings(excluded, &lists[1]) &&
        borrow_strings(streams, &lists[2])) {
        selection.events = lists[0];
        selection.excluded_events = lists[1];
        selection.streams = lists[2];
        selection.has_segment = segment >= 0;
        selection.segment = segment < UINT32_MAX ? (uint32_t)segment : UINT32_MAX;
        end_pass(self);
        ctk_error error;
        ctk_status status;
        WITHOUT_GIL(status = ctk_reader_select(self->reader, &selection, &error));
        if (status == CTK_OK && derived_names)
            status = ctk_reader_add_derived_fields(self->reader, derived_names, &error);
        result = status == CTK_OK ? Py_NewRef(Py_None) : raise_error(&error);
    }
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        PyMem_Free(lists[i]);
    return end_call(self, result);
}

static PyObject *seek_reader(PyObject *object, PyObject *arguments)
{
    long long begin, end;
    struct reader *self =
        PyArg_ParseTuple(arguments, "LL", &begin, &end) ? begin_call(object) : nullptr;
    if (!self)
        return nullptr;
    end_pass(self);
    ctk_error error;
    return end_call(self, ctk_reader_seek(self->reader, begin, end, &error) == CTK_OK
                              ? Py_NewRef(Py_None)
                              : raise_error(&error));
}

static PyObject *get_time_range(PyObject *object, PyObject *)
{
    struct reader *self = begin_call(object);
    if (!self)
        return nullptr;
    int64_t begin, end;
    ctk_error error;
    ctk_status status;
    WITHOUT_GIL(status = ctk_reader_time_range(self->reader, &begin, &end, &error));
    return end_call(self, status == CTK_OK
                              ? Py_BuildValue("NN", create_time(begin), create_time(end))
                              : raise_error(&error));
}

static PyObject *split_reader(PyObject *object, PyObject *size)
{
    long long part_size;
    struct reader *self = PyArg_Parse(size, "L", &part_size) ? begin_call(object) : nullptr;
    if (!self)
        return nullptr;
    size_t count;
    int64_t *boundaries;
    ctk_error error;
    WITHOUT_GIL(boundaries = ctk_reader_split(self->reader, (uint64_t)part_size, &count, &error));
    PyObject *list = boundaries ? PyList_New(0) : raise_error(&error);
    for (size_t i = 0; boundaries && list && i < count; i++)
        list = keep_if(list, append_stolen(list, create_time(boundaries[i])));
    free(boundaries);
    return end_call(self, list);
}

static PyObject *open_output(PyObject *object, PyObject *argument)
{
    const char *path;
    struct reader *self = PyArg_Parse(argument, "y", &path) ? begin_call(object) : nullptr;
    return self ? end_call(self, open_output_directory(self->reader, path)) : nullptr;
}

static PyObject *get_environments(PyObject *object, PyObject *)
{
    struct reader *self = begin_call(object);
    return self ? end_call(self, describe_environments(self->reader)) : nullptr;
}

static PyObject *get_event_classes(PyObject *object, PyObject *)
{
    struct reader *self = begin_call(object);
    return self ? end_call(self, describe_event_classes(self->reader)) : nullptr;
}

static PyObject *call_iterator(PyObject *object,
                               PyObject *(*function)(struct event_iterator *, const ctk_listener *))
{
    struct reader *self = begin_call(object);
    if (!self)
        return nullptr;
    if (!self->iterator) {
        end_pass(self);
        self->iterator = create_event_iterator(self->reader);
    }
    ctk_listener listener = create_listener(self);
    return end_call(self, self->iterator ? function(self->iterator, &listener) : PyErr_NoMemory());
}

static PyObject *read_events(PyObject *object, PyObject *)
{
    return call_iterator(object, read_event_list);
}

static PyObject *skip_events(PyObject *object, PyObject *)
{
    return call_iterator(object, skip_event_batches);
}

static PyObject *start_tables(PyObject *object, PyObject *arguments)
{
    ctk_arrow_options options = {sizeof options, .pauses = true};
    PyObject *columns, *names = nullptr;
    Py_ssize_t row_count;
    int names_files = false, as_text = false;
    struct reader *self = PyArg_ParseTuple(arguments, "zOn|pp", &options.table, &columns,
                                           &row_count, &names_files, &as_text)
                              ? begin_call(object)
                              : nullptr;
    if (!self)
        return nullptr;
    const char **strings;
    if (borrow_strings(columns, &strings)) {
        options.columns = strings;
        options.names_files = names_files;
        options.variable_integers_as_text = as_text;
        options.batch_rows = (size_t)row_count;
        ctk_listener listener = create_listener(self);
        ctk_error error;
        end_pass(self);
        WITHOUT_GIL(self->arrow = ctk_arrow_open(self->reader, &options, &listener, &error));
        names = self->arrow ? PyList_New(0) : raise_error(&error);
    }
    PyMem_Free(strings);
    const char *name;
    for (size_t i = 0; names && (name = ctk_arrow_table_name(self->arrow, i)); i++)
        names = keep_if(names, append_stolen(names, create_str(name)));
    return end_call(self, names);
}

static struct reader *begin_table_call(PyObject *object)
{
    struct reader *self = begin_call(object);
    if (!self || self->arrow)
        return self;
    end_call(self, PyErr_Format(PyExc_RuntimeError, "start_tables() has not been called"));
    return nullptr;
}

static PyObject *get_table_schema(PyObject *object, PyObject *index)
{
    Py_ssize_t table;
    struct reader *self = PyArg_Parse(index, "n", &table) ? begin_table_call(object) : nullptr;
    if (!self)
        return nullptr;
    struct ArrowSchema *schema;
    PyObject *capsule = create_schema_capsule(&schema);
    ctk_error error;
    if (capsule && ctk_arrow_schema(self->arrow, (size_t)table, schema, &error) != CTK_OK)
        raise_error(&error);
    return end_call(self, capsule);
}

static PyObject *read_record_batch(PyObject *object, PyObject *)
{
    struct reader *self = begin_table_call(object);
    if (!self)
        return nullptr;
    struct ArrowArray *batch;
    PyObject *capsule = create_batch_capsule(&batch), *result = nullptr;
    if (capsule) {
        size_t table = 0;
        bool has_more;
        ctk_error error;
        WITHOUT_GIL(has_more = ctk_arrow_next(self->arrow, &table, batch, &error));
        long long row_count = batch->release ? batch->length : 0;
        result = has_more ? Py_BuildValue("nLO", (Py_ssize_t)table, row_count, capsule)
                 : error.status == CTK_OK ? Py_NewRef(Py_None)
                                          : raise_error(&error);
    }
    Py_XDECREF(capsule);
    return end_call(self, result);
}

static PyObject *read_span_table(PyObject *object, PyObject *arguments)
{
    struct reader *self = begin_call(object);
    if (!self)
        return nullptr;
    end_pass(self);
    ctk_listener listener = create_listener(self);
    return end_call(self, collect_span_batches(self->reader, arguments, &listener));
}

static PyObject *drain_diagnostics(PyObject *object, PyObject *)
{
    struct reader *self = (struct reader *)object;
    PyObject *empty = PyList_New(0), *drained = self->diagnostics;
    self->diagnostics = empty ? empty : drained;
    return empty ? drained : nullptr;
}

static PyObject *get_progress(PyObject *object, PyObject *)
{
    struct reader *self = begin_call(object);
    return self ? end_call(self, Py_BuildValue("KK", (unsigned long long)self->bytes_done,
                                               (unsigned long long)self->bytes_total))
                : nullptr;
}

static PyMethodDef methods[] = {
    {"close", close_reader, METH_NOARGS, nullptr},
    {"select", select_events, METH_VARARGS, nullptr},
    {"seek", seek_reader, METH_VARARGS, nullptr},
    {"get_time_range", get_time_range, METH_NOARGS, nullptr},
    {"split", split_reader, METH_O, nullptr},
    {"open_output", open_output, METH_O, nullptr},
    {"get_environments", get_environments, METH_NOARGS, nullptr},
    {"get_event_classes", get_event_classes, METH_NOARGS, nullptr},
    {"read_events", read_events, METH_NOARGS, nullptr},
    {"skip_events", skip_events, METH_NOARGS, nullptr},
    {"start_tables", start_tables, METH_VARARGS, nullptr},
    {"get_table_schema", get_table_schema, METH_O, nullptr},
    {"read_record_batch", read_record_batch, METH_NOARGS, nullptr},
    {"read_span_table", read_span_table, METH_VARARGS, nullptr},
    {"drain_diagnostics", drain_diagnostics, METH_NOARGS, nullptr},
    {"get_progress", get_progress, METH_NOARGS, nullptr},
    {},
};

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, create_reader),
    SLOT(Py_tp_dealloc, destroy_reader),
    SLOT(Py_tp_methods, methods),
    {},
};

PyType_Spec reader_spec = {"ctfkit._native.Reader", sizeof(struct reader), 0, IMMUTABLE_TYPE_FLAGS,
                           slots};
