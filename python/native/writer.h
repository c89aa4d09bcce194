/* Declarations for writing traces. */
#ifndef CTFKIT_WRITER_OBJECT_H
#define CTFKIT_WRITER_OBJECT_H

#include "native.h"

/* spec.c */
/* Loads a schema if `description` is a path (bytes), and otherwise builds it from tuples. Release
 * it with ctk_schema_free. */
ctk_schema *make_schema(PyObject *description);

/* datum_list.c */
struct datum_list {
    ctk_datum *items; /* release it with PyMem_Free */
    size_t count, capacity;
    PyObject *owners; /* list of the objects that `items` point into */
    ctk_scope scope;
};
void clear_datum_list(struct datum_list *data);
/* Appends `values`, a dict or None, as the members of `scope` in `event_class`. */
bool add_scope(struct datum_list *data, const ctk_event_class *event_class, ctk_scope scope,
               PyObject *values);

/* writer.c */
extern PyType_Spec writer_spec;

/* import.c */
PyObject *import_lines(PyObject *module, PyObject *arguments);

#endif
