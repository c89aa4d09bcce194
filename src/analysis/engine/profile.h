/* A profile says what the events of one tracer mean. It is data: the trackers know no event name.
 * docs/profiles.md specifies the JSON format. */
#ifndef CTK_ANALYSIS_ENGINE_PROFILE_H
#define CTK_ANALYSIS_ENGINE_PROFILE_H

#include "json/json.h"

#include <ctfkit/analysis.h>

enum ctk_action_kind : uint8_t {
    /* The engine applies these. */
    CTK_ACTION_CONTEXT,
    CTK_ACTION_SWITCH,
    CTK_ACTION_SWITCH_OUT,
    CTK_ACTION_WAKING,
    CTK_ACTION_WAKEUP,
    CTK_ACTION_FORK,
    CTK_ACTION_EXEC,
    CTK_ACTION_EXIT,
    CTK_ACTION_REAP,
    CTK_ACTION_THREAD,
    CTK_ACTION_HANDLE,
    CTK_ACTION_CAUSE,
    CTK_ACTION_LOOPBACK_SEND,
    CTK_ACTION_LOOPBACK_RECEIVE,
    /* These are only passed to observers. */
    CTK_ACTION_OPEN,
    CTK_ACTION_CLOSE,
    CTK_ACTION_DUPLICATE,
    CTK_ACTION_TRANSFER,
    CTK_ACTION_SYNC,
    CTK_ACTION_RETURN,
    CTK_ACTION_DESCRIPTOR,
    CTK_ACTION_DISK_REQUEST,
    CTK_ACTION_ALLOCATE,
    CTK_ACTION_FREE,
    CTK_ACTION_PUBLISH,
    CTK_ACTION_SEND_MESSAGE,
    CTK_ACTION_TAKE_MESSAGE,
    CTK_ACTION_KIND_COUNT,
};

#define CTK_ACTION_BIT(name) (UINT32_C(1) << CTK_ACTION_##name)

constexpr enum ctk_action_kind CTK_FIRST_OBSERVER_ACTION = CTK_ACTION_OPEN;

/* The roles that a rule gives to the fields of an event. */
enum ctk_parameter {
    CTK_PARAMETER_TID,
    CTK_PARAMETER_PID,
    CTK_PARAMETER_INNER_TID, /* in the thread's own PID namespace */
    CTK_PARAMETER_INNER_PID,
    CTK_PARAMETER_PREVIOUS_TID,
    CTK_PARAMETER_PREVIOUS_STATE,
    CTK_PARAMETER_INTERRUPT_FLAGS,
    CTK_PARAMETER_CPU,
    CTK_PARAMETER_TIME,
    CTK_PARAMETER_HANDLE,
    CTK_PARAMETER_PARENT,
    CTK_PARAMETER_ADDRESS,
    CTK_PARAMETER_OLD_ADDRESS,
    CTK_PARAMETER_CALLER,
    CTK_PARAMETER_SIZE,
    CTK_PARAMETER_COUNT,
    CTK_PARAMETER_FD,
    CTK_PARAMETER_READ_FD,
    CTK_PARAMETER_WRITE_FD,
    CTK_PARAMETER_FILE_TABLE,
    CTK_PARAMETER_RESULT,
    CTK_PARAMETER_WRITE_FLAGS,
    /* The fields of the following are strings, and those of the others are integers. */
    CTK_PARAMETER_NAME,
    CTK_PARAMETER_PREVIOUS_NAME,
    CTK_PARAMETER_PATH,
    CTK_PARAMETER_TOPIC,
    CTK_PARAMETER_NODE,
    CTK_PARAMETER_NAMESPACE,
    CTK_PARAMETER_KIND_COUNT,
};

constexpr enum ctk_parameter CTK_FIRST_STRING_PARAMETER = CTK_PARAMETER_NAME;

/* Gives an action to the event classes whose names match. A `ctk_json` that is a "list" may also be
 * a single string; use ctk_get_first_item to iterate over either. */
struct ctk_event_rule {
    enum ctk_action_kind action;
    const struct ctk_json *event_globs; /* list */
    const struct ctk_json
        *field_paths[CTK_PARAMETER_KIND_COUNT]; /* lists of alternatives, or null */
    uint32_t required_parameters;               /* a bit for each */
    const struct ctk_json *condition;  /* a member: the field `key` must have its value; or null */
    const struct ctk_json *idle_names; /* list of globs for the names of idle threads; or null */
    const char *text;                  /* a cause, or a description of a file; or null */
    const char *path;                  /* of its profile; null for a built-in rule */
    bool is_host_wide;                 /* its handle belongs to no process */
};

/* How an end finds its begin. */
enum ctk_span_matching { CTK_NEST_ON_THREAD, CTK_NEST_ON_CPU, CTK_MATCH_BY_KEY };

/* How an integer label becomes the name of a span. */
enum ctk_label_format {
    CTK_LABEL_NUMBER,
    CTK_LABEL_ADDRESS, /* its symbol */
    CTK_LABEL_HANDLE,  /* the name that a `handle` action gave it */
    CTK_LABEL_DEVICE,  /* the same, or else the major and minor number of a Linux device */
};

constexpr size_t CTK_MAX_SPAN_KEYS = 2;

struct ctk_span_rule {
    const char *begin, *end; /* patterns, as in ctk_pair_rule */
    ctk_span_kind kind;
    enum ctk_span_matching matching;
    const char *keys[CTK_MAX_SPAN_KEYS], *end_keys[CTK_MAX_SPAN_KEYS]; /* fields, or null */
    const char *label; /* the field that names the span; or null */
    enum ctk_label_format label_format;
    const struct ctk_json *label_names; /* names by value, as the profile has them; or null */
    const char *title;                  /* pattern for the name in timelines; or null */
    const char *title_field;            /* the field that gives that name instead; or null */
    const char *cause;                  /* of the wake-ups within the span; or null */
    const char *path;                   /* of its profile; null unless it is from a file */
    bool is_required;                   /* from an option, so it must pair some events */
};

/* The rules of all profiles, in order of precedence. */
struct ctk_profile_set {
    CTK_VECTOR(struct ctk_event_rule) event_rules;
    CTK_VECTOR(struct ctk_span_rule) span_rules;
};

/* Fills in the zeroed `profiles` from `arena`: first the rules of `options`, then its profile
 * files, then the built-in profiles. The strings of `options` must outlive it. Fails with
 * CTK_ERR_ARGUMENT if a file is not a valid profile, and with CTK_ERR_SYSTEM if it cannot be read.
 */
ctk_status ctk_load_profiles(struct ctk_profile_set *profiles, struct ctk_arena *arena,
                             const ctk_model_options *options, ctk_error *error);

/* Returns the first string of a list, or null if there is none. */
static inline const struct ctk_json *ctk_get_first_item(const struct ctk_json *list)
{
    return list && list->type == CTK_JSON_ARRAY ? list->first : list;
}

static inline const struct ctk_json *ctk_get_next_item(const struct ctk_json *list,
                                                       const struct ctk_json *item)
{
    return item == list ? nullptr : item->next;
}

/* Whether any glob of the list `globs`, which may be null, matches `name`. */
bool ctk_match_glob_list(const struct ctk_json *globs, const char *name);

#endif
