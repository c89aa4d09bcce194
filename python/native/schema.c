/* The schemas of a reader as tuples, which python/ctfkit/_schema.py converts to named tuples. */
#include "value_buffer.h"

static PyObject *describe_environment(const ctk_schema *schema)
{
    PyObject *dict = PyDict_New();
    const ctk_environment_entry *entry;
    for (size_t i = 0; dict && (entry = ctk_schema_environment(schema, i)); i++)
        dict = keep_if(dict, set_item_stolen(dict, create_str(entry->name),
                                             entry->is_integer
                                                 ? PyLong_FromString(entry->value, nullptr, 10)
                                                 : create_str(entry->value)));
    return dict;
}

PyObject *describe_environments(const ctk_reader *reader)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && ctk_reader_schema(reader, i); i++)
        list =
            keep_if(list, append_stolen(list, describe_environment(ctk_reader_schema(reader, i))));
    return list;
}

static PyObject *describe_labels(const ctk_field *field)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && ctk_field_label(field, i); i++)
        list = keep_if(list, append_stolen(list, create_str(ctk_field_label(field, i))));
    return list;
}

/* `parent` may be null. */
static PyObject *describe_children(const ctk_field *parent)
{
    PyObject *list = PyList_New(0);
    const ctk_field *field;
    for (size_t i = 0; list && parent && (field = ctk_field_child(parent, i)); i++)
        if (ctk_field_kind(parent) != CTK_STRUCTURE || ctk_field_is_shown(field))
            list = keep_if(
                list, append_stolen(
                          list, Py_BuildValue("NiINN", create_str(ctk_field_name(field)),
                                              ctk_field_kind(field), ctk_field_bits(field),
                                              describe_labels(field), describe_children(field))));
    return list;
}

static PyObject *describe_event_class(const ctk_event_class *event_class, size_t trace_index)
{
    PyObject *scopes = PyList_New(0);
    for (size_t i = 0; scopes && i < SCOPE_COUNT; i++)
        scopes = keep_if(scopes, append_stolen(scopes, describe_children(ctk_event_class_scope(
                                                           event_class, data_scopes[i]))));
    return scopes ? Py_BuildValue("NKinN", create_str(ctk_event_class_name(event_class)),
                                  (unsigned long long)ctk_event_class_id(event_class),
                                  ctk_event_class_log_level(event_class), (Py_ssize_t)trace_index,
                                  scopes)
                  : nullptr;
}

PyObject *describe_event_classes(const ctk_reader *reader)
{
    PyObject *list = PyList_New(0);
    const ctk_schema *schema;
    const ctk_event_class *event_class;
    for (size_t i = 0; (schema = ctk_reader_schema(reader, i)); i++)
        for (size_t j = 0; list && (event_class = ctk_schema_event_class(schema, j)); j++)
            if (ctk_reader_selects(reader, event_class))
                list = keep_if(list, append_stolen(list, describe_event_class(event_class, i)));
    return list;
}
