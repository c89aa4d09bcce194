/* Converts the batches of a reader to lists of Event objects. Reading and serialization run without
 * the GIL; only the creation of the objects holds it. */
#include "event.h"

static constexpr size_t MAX_EVENTS = 1024; /* in one list */
/* A list also ends at this many serialized bytes, since a small event can expand greatly. */
static constexpr size_t BUFFER_SIZE_THRESHOLD = 4 << 20;
/* Python checks for signals between two calls of skip_event_batches. */
static constexpr int BATCHES_PER_SKIP = 256;
static constexpr size_t STREAM_CACHE_SIZE = 251;

struct cached_class {
    struct member_list *members;
    PyObject *layout;
};

struct event_iterator {
    ctk_reader *reader;
    ctk_batch batch; /* the events that have not been returned yet */
    struct value_buffer buffer;
    size_t record_ends[MAX_EVENTS]; /* offsets in `buffer` */
    struct cached_stream {
        const char *name;
        PyObject *object;
    } streams[STREAM_CACHE_SIZE]; /* direct-mapped, keyed by the address of `name` */
    size_t class_count;
    struct cached_class classes[];
};

struct event_iterator *create_event_iterator(ctk_reader *reader)
{
    size_t count = ctk_reader_event_class_count(reader);
    struct event_iterator *iterator =
        calloc(1, sizeof *iterator + count * sizeof *iterator->classes);
    if (iterator) {
        iterator->reader = reader;
        iterator->class_count = count;
    }
    return iterator;
}

void destroy_event_iterator(struct event_iterator *iterator)
{
    if (!iterator)
        return;
    for (size_t i = 0; i < iterator->class_count; i++) {
        free(iterator->classes[i].members);
        Py_XDECREF(iterator->classes[i].layout);
    }
    for (size_t i = 0; i < STREAM_CACHE_SIZE; i++)
        Py_XDECREF(iterator->streams[i].object);
    free(iterator->buffer.data);
    free(iterator);
}

static bool read_batch(struct event_iterator *iterator, const ctk_listener *listener,
                       ctk_error *error)
{
    bool has_batch = ctk_reader_next(iterator->reader, &iterator->batch, error);
    for (size_t i = 0; i < iterator->batch.notice_count; i++)
        listener->notice(listener->context, &iterator->batch.notices[i]);
    return has_batch;
}

static size_t serialize_events(struct event_iterator *iterator)
{
    struct value_buffer *buffer = &iterator->buffer;
    size_t count = 0;
    buffer->size = 0;
    while (count < iterator->batch.count && count < MAX_EVENTS &&
           buffer->size < BUFFER_SIZE_THRESHOLD && !buffer->out_of_memory) {
        const ctk_event *event = iterator->batch.events[count];
        struct cached_class *cached = &iterator->classes[ctk_event_class_index(event->event_class)];
        cached->members = cached->members ? cached->members : list_members(event->event_class);
        if (cached->members)
            serialize_event(buffer, event, cached->members);
        buffer->out_of_memory |= !cached->members;
        iterator->record_ends[count++] = buffer->size;
    }
    return count;
}

static PyObject *create_event_at(struct event_iterator *iterator, size_t index)
{
    const ctk_event *event = iterator->batch.events[index];
    struct cached_class *cached = &iterator->classes[ctk_event_class_index(event->event_class)];
    cached->layout =
        cached->layout ? cached->layout : create_layout(iterator->reader, event, cached->members);
    if (!cached->layout)
        return nullptr;
    const char *name = ctk_stream_name(iterator->reader, event);
    struct cached_stream *stream = &iterator->streams[(uintptr_t)name % STREAM_CACHE_SIZE];
    if (stream->name != name) {
        PyObject *object = PyUnicode_DecodeFSDefault(name);
        if (!object)
            return nullptr;
        Py_XDECREF(stream->object);
        *stream = (struct cached_stream){name, object};
    }
    size_t start = index ? iterator->record_ends[index - 1] : 0;
    return create_event(
        event, cached->layout, stream->object,
        (ctk_bytes){iterator->buffer.data + start, iterator->record_ends[index] - start});
}

PyObject *read_event_list(struct event_iterator *iterator, const ctk_listener *listener)
{
    ctk_error error;
    bool has_batch;
    size_t count;
    WITHOUT_GIL(has_batch = iterator->batch.count || read_batch(iterator, listener, &error);
                count = serialize_events(iterator));
    if (PyErr_Occurred())
        return nullptr;
    if (!has_batch)
        return error.status == CTK_OK ? Py_NewRef(Py_None) : raise_error(&error);
    PyObject *list =
        iterator->buffer.out_of_memory ? PyErr_NoMemory() : PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *event = create_event_at(iterator, i);
        list = keep_if(list, event && PyList_SetItem(list, (Py_ssize_t)i, event) == 0);
    }
    iterator->batch.events += count;
    iterator->batch.count -= count;
    return list;
}

static bool skip_batches(struct event_iterator *iterator, const ctk_listener *listener,
                         ctk_error *error)
{
    bool has_more = true;
    for (int i = 0; has_more && i < BATCHES_PER_SKIP; i++)
        has_more = read_batch(iterator, listener, error);
    iterator->batch.count = 0;
    return has_more;
}

PyObject *skip_event_batches(struct event_iterator *iterator, const ctk_listener *listener)
{
    ctk_error error;
    bool has_more;
    WITHOUT_GIL(has_more = skip_batches(iterator, listener, &error));
    return error.status == CTK_OK ? PyBool_FromLong(has_more) : raise_error(&error);
}
