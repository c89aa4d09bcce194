/* Spans and thread states as capsules of Arrow record batches. */
#include "native.h"

struct batch_list {
    PyObject *capsules;
    long long row_count;
};

/* Called without the GIL. An exception stays set on this thread, and stops the pass. */
static bool append_batch(void *context, struct ArrowArray *batch)
{
    struct batch_list *list = context;
    PyGILState_STATE state = PyGILState_Ensure();
    struct ArrowArray *content;
    PyObject *capsule = PyErr_Occurred() ? nullptr : create_batch_capsule(&content);
    list->row_count += batch->length;
    if (capsule)
        *content = *batch;
    else
        batch->release(batch);
    bool is_appended = append_stolen(list->capsules, capsule);
    PyGILState_Release(state);
    return is_appended;
}

static PyObject *run_pass(ctk_reader *reader, const ctk_span_options *options,
                          const ctk_listener *listener)
{
    struct ArrowSchema *schema;
    PyObject *capsule = create_schema_capsule(&schema), *result = nullptr;
    struct batch_list list = {.capsules = capsule ? PyList_New(0) : nullptr};
    if (list.capsules) {
        ctk_error error;
        ctk_status status;
        WITHOUT_GIL(status = ctk_read_span_batches(reader, options, schema, append_batch, &list,
                                                   listener, &error));
        if (status != CTK_OK)
            raise_error(&error);
        else if (!PyErr_Occurred())
            result = Py_BuildValue("OOL", capsule, list.capsules, list.row_count);
    }
    Py_XDECREF(capsule);
    Py_XDECREF(list.capsules);
    return result;
}

/* Stores in `model` rules that borrow the strings of the tuples `pairs` and `matches`. Release both
 * arrays with PyMem_Free, even on failure. */
static bool borrow_rules(PyObject *pairs, PyObject *matches, ctk_model_options *model)
{
    model->pair_rule_count = (size_t)PyTuple_Size(pairs);
    model->match_rule_count = (size_t)PyTuple_Size(matches);
    ctk_pair_rule *pair_rules = PyMem_Calloc(model->pair_rule_count, sizeof *pair_rules);
    ctk_match_rule *match_rules = PyMem_Calloc(model->match_rule_count, sizeof *match_rules);
    model->pair_rules = pair_rules;
    model->match_rules = match_rules;
    if (!pair_rules || !match_rules) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < model->pair_rule_count; i++) {
        ctk_pair_rule *rule = &pair_rules[i];
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, (Py_ssize_t)i), "ssz", &rule->begin,
                              &rule->end, &rule->field))
            return false;
    }
    for (size_t i = 0; i < model->match_rule_count; i++) {
        ctk_match_rule *rule = &match_rules[i];
        if (!PyArg_ParseTuple(PyTuple_GetItem(matches, (Py_ssize_t)i), "sssz", &rule->begin,
                              &rule->end, &rule->field, &rule->end_field))
            return false;
    }
    return true;
}

PyObject *collect_span_batches(ctk_reader *reader, PyObject *arguments,
                               const ctk_listener *listener)
{
    ctk_model_options model = {.size = sizeof model};
    ctk_span_filter filter = {.size = sizeof filter};
    int exports_thread_states;
    long long min_duration;
    PyObject *names, *profiles, *pairs, *matches, *result = nullptr;
    const char **name_globs = nullptr, **profile_paths = nullptr;
    if (PyArg_ParseTuple(arguments, "pILOOO!O!", &exports_thread_states, &filter.kind_mask,
                         &min_duration, &names, &profiles, &PyTuple_Type, &pairs, &PyTuple_Type,
                         &matches) &&
        borrow_strings(names, &name_globs) && borrow_strings(profiles, &profile_paths) &&
        borrow_rules(pairs, matches, &model)) {
        filter.min_duration = min_duration;
        filter.name_globs = name_globs;
        model.profile_paths = profile_paths;
        ctk_span_options options = {.size = sizeof options,
                                    .model = &model,
                                    .filter = &filter,
                                    .exports_thread_states = exports_thread_states};
        result = run_pass(reader, &options, listener);
    }
    PyMem_Free(name_globs);
    PyMem_Free(profile_paths);
    PyMem_Free((void *)model.pair_rules);
    PyMem_Free((void *)model.match_rules);
    return result;
}
