/* Parses and validates profiles.
 *
 * The name __TIME__ in this comment makes ccache 4.7 notice changes to the files of #embed. */
#include "analysis/engine/profile.h"

#include "base/error.h"
#include "storage/storage.h"
#include "text/glob.h"
#include "text/suggest.h"

#include <stdlib.h>

constexpr size_t MAX_PROFILE_SIZE = 16 << 20;

/* In order of precedence. */
static const char *const built_in_profiles[] = {
    (const char[]){
#embed "../profiles/lttng-kernel.json" suffix(, 0)
    },
    (const char[]){
#embed "../profiles/perf.json" suffix(, 0)
    },
    (const char[]){
#embed "../profiles/lttng-ust.json" suffix(, 0)
    },
    (const char[]){
#embed "../profiles/ros2.json" suffix(, 0)
    },
    (const char[]){
#embed "../profiles/zephyr.json" suffix(, 0)
    },
    (const char[]){
#embed "../profiles/generic.json" suffix(, 0)
    },
};

static const char *const action_names[CTK_ACTION_KIND_COUNT + 1] = {
    [CTK_ACTION_CONTEXT] = "context",
    [CTK_ACTION_SWITCH] = "switch",
    [CTK_ACTION_SWITCH_OUT] = "switch_out",
    [CTK_ACTION_WAKING] = "waking",
    [CTK_ACTION_WAKEUP] = "wakeup",
    [CTK_ACTION_FORK] = "fork",
    [CTK_ACTION_EXEC] = "exec",
    [CTK_ACTION_EXIT] = "exit",
    [CTK_ACTION_REAP] = "reap",
    [CTK_ACTION_THREAD] = "thread",
    [CTK_ACTION_HANDLE] = "handle",
    [CTK_ACTION_CAUSE] = "cause",
    [CTK_ACTION_LOOPBACK_SEND] = "loopback_send",
    [CTK_ACTION_LOOPBACK_RECEIVE] = "loopback_receive",
    [CTK_ACTION_OPEN] = "open",
    [CTK_ACTION_CLOSE] = "close",
    [CTK_ACTION_DUPLICATE] = "duplicate",
    [CTK_ACTION_TRANSFER] = "transfer",
    [CTK_ACTION_SYNC] = "sync",
    [CTK_ACTION_RETURN] = "return",
    [CTK_ACTION_DESCRIPTOR] = "descriptor",
    [CTK_ACTION_DISK_REQUEST] = "disk_request",
    [CTK_ACTION_ALLOCATE] = "allocate",
    [CTK_ACTION_FREE] = "free",
    [CTK_ACTION_PUBLISH] = "publish",
    [CTK_ACTION_SEND_MESSAGE] = "send_message",
    [CTK_ACTION_TAKE_MESSAGE] = "take_message",
};

static const char *const parameter_names[CTK_PARAMETER_KIND_COUNT + 1] = {
    [CTK_PARAMETER_TID] = "tid",
    [CTK_PARAMETER_PID] = "pid",
    [CTK_PARAMETER_INNER_TID] = "inner_tid",
    [CTK_PARAMETER_INNER_PID] = "inner_pid",
    [CTK_PARAMETER_PREVIOUS_TID] = "previous_tid",
    [CTK_PARAMETER_PREVIOUS_STATE] = "previous_state",
    [CTK_PARAMETER_INTERRUPT_FLAGS] = "interrupt_flags",
    [CTK_PARAMETER_CPU] = "cpu",
    [CTK_PARAMETER_TIME] = "time",
    [CTK_PARAMETER_HANDLE] = "handle",
    [CTK_PARAMETER_PARENT] = "parent",
    [CTK_PARAMETER_ADDRESS] = "address",
    [CTK_PARAMETER_OLD_ADDRESS] = "old_address",
    [CTK_PARAMETER_CALLER] = "caller",
    [CTK_PARAMETER_SIZE] = "size",
    [CTK_PARAMETER_COUNT] = "count",
    [CTK_PARAMETER_FD] = "fd",
    [CTK_PARAMETER_READ_FD] = "read_fd",
    [CTK_PARAMETER_WRITE_FD] = "write_fd",
    [CTK_PARAMETER_FILE_TABLE] = "file_table",
    [CTK_PARAMETER_RESULT] = "result",
    [CTK_PARAMETER_WRITE_FLAGS] = "write_flags",
    [CTK_PARAMETER_NAME] = "name",
    [CTK_PARAMETER_PREVIOUS_NAME] = "previous_name",
    [CTK_PARAMETER_PATH] = "path",
    [CTK_PARAMETER_TOPIC] = "topic",
    [CTK_PARAMETER_NODE] = "node",
    [CTK_PARAMETER_NAMESPACE] = "namespace",
};

#define PARAMETER_BIT(name) (UINT32_C(1) << CTK_PARAMETER_##name)

/* A rule must name these fields, and applies only to the classes that have them. */
static const uint32_t required_parameters[CTK_ACTION_KIND_COUNT] = {
    [CTK_ACTION_SWITCH] = PARAMETER_BIT(TID),
    [CTK_ACTION_WAKING] = PARAMETER_BIT(TID),
    [CTK_ACTION_WAKEUP] = PARAMETER_BIT(TID),
    [CTK_ACTION_FORK] = PARAMETER_BIT(TID),
    [CTK_ACTION_EXEC] = PARAMETER_BIT(TID),
    [CTK_ACTION_EXIT] = PARAMETER_BIT(TID),
    [CTK_ACTION_REAP] = PARAMETER_BIT(TID),
    [CTK_ACTION_THREAD] = PARAMETER_BIT(TID),
    [CTK_ACTION_HANDLE] = PARAMETER_BIT(HANDLE),
    [CTK_ACTION_LOOPBACK_SEND] = PARAMETER_BIT(ADDRESS),
    [CTK_ACTION_LOOPBACK_RECEIVE] = PARAMETER_BIT(ADDRESS),
    [CTK_ACTION_CLOSE] = PARAMETER_BIT(FD),
    [CTK_ACTION_DUPLICATE] = PARAMETER_BIT(FD),
    [CTK_ACTION_SYNC] = PARAMETER_BIT(FD),
    [CTK_ACTION_RETURN] = PARAMETER_BIT(RESULT),
    [CTK_ACTION_DESCRIPTOR] = PARAMETER_BIT(FD) | PARAMETER_BIT(PATH),
    [CTK_ACTION_DISK_REQUEST] = PARAMETER_BIT(HANDLE) | PARAMETER_BIT(COUNT),
    [CTK_ACTION_ALLOCATE] = PARAMETER_BIT(ADDRESS) | PARAMETER_BIT(SIZE),
    [CTK_ACTION_FREE] = PARAMETER_BIT(ADDRESS),
    [CTK_ACTION_SEND_MESSAGE] = PARAMETER_BIT(TIME),
    [CTK_ACTION_TAKE_MESSAGE] = PARAMETER_BIT(HANDLE) | PARAMETER_BIT(TIME),
};

static const char *const span_kind_names[CTK_SPAN_KIND_COUNT + 1] = {
    [CTK_SPAN_SYSCALL] = "syscall",   [CTK_SPAN_IRQ] = "irq",     [CTK_SPAN_SOFTIRQ] = "softirq",
    [CTK_SPAN_WAKEUP] = "wakeup",     [CTK_SPAN_BLOCK] = "block", [CTK_SPAN_FUNCTION] = "function",
    [CTK_SPAN_CALLBACK] = "callback", [CTK_SPAN_USER] = "user",
};

const char *ctk_get_span_kind_name(ctk_span_kind kind)
{
    return kind < CTK_SPAN_KIND_COUNT ? span_kind_names[kind] : nullptr;
}

bool ctk_match_glob_list(const struct ctk_json *globs, const char *name)
{
    for (auto glob = ctk_get_first_item(globs); glob; glob = ctk_get_next_item(globs, glob))
        if (ctk_match_name_or_glob(glob->text, name))
            return true;
    return false;
}

struct parser {
    struct ctk_profile_set *profiles;
    struct ctk_jump_allocator allocator;
    const char *path, *text; /* of the current profile; `path` is null for a built-in one */
    ctk_error *error;
};

[[noreturn]] CTK_PRINTF(3) static void fail_at(const struct parser *parser, size_t position,
                                               const char *format, ...)
{
    unsigned line = 1;
    for (size_t i = 0; i < position; i++)
        line += parser->text[i] == '\n';
    va_list arguments;
    va_start(arguments, format);
    const char *message = ctk_arena_vformat(parser->allocator.arena, format, arguments);
    va_end(arguments);
    if (!message)
        ctk_jump_out_of_memory(&parser->allocator);
    ctk_fail(parser->error, CTK_ERR_ARGUMENT, "%s:%u: %s",
             parser->path ? parser->path : "built-in profile", line, message);
    longjmp(*parser->allocator.target, CTK_ERR_ARGUMENT);
}

/* Returns the index of `name` in the null-terminated `names`. `noun` says what those are. */
static unsigned parse_name(const struct parser *parser, const struct ctk_json *value,
                           const char *name, const char *const *names, const char *noun)
{
    int index = ctk_find_name_index(names, name);
    if (index >= 0)
        return (unsigned)index;
    struct ctk_suggestion suggestion = {.name = name};
    for (; *names; names++)
        ctk_suggestion_add_candidate(&suggestion, *names);
    fail_at(parser, value->position, "unknown %s `%s`%s", noun, name, suggestion.text);
}

/* Fails unless `value` is an object whose keys are distinct and among `keys`. */
static void check_object(const struct parser *parser, const struct ctk_json *value,
                         const char *const *keys, const char *noun)
{
    if (value->type != CTK_JSON_OBJECT)
        fail_at(parser, value->position, "expected an object");
    uint64_t seen_keys = 0;
    for (const struct ctk_json *member = value->first; member; member = member->next) {
        uint64_t bit = UINT64_C(1) << parse_name(parser, member, member->key, keys, noun);
        if (seen_keys & bit)
            fail_at(parser, member->position, "`%s` occurs twice", member->key);
        seen_keys |= bit;
    }
}

/* Returns the member `key`, or null if it is absent. */
static const struct ctk_json *get_member(const struct parser *parser, const struct ctk_json *object,
                                         const char *key, enum ctk_json_type type)
{
    static const char *const type_names[] = {[CTK_JSON_BOOLEAN] = "true or false",
                                             [CTK_JSON_STRING] = "a string",
                                             [CTK_JSON_ARRAY] = "an array",
                                             [CTK_JSON_OBJECT] = "an object"};
    const struct ctk_json *member = ctk_json_get_member(object, key);
    if (member && member->type != type)
        fail_at(parser, member->position, "`%s` must be %s", key, type_names[type]);
    return member;
}

static const char *get_string(const struct parser *parser, const struct ctk_json *object,
                              const char *key)
{
    const struct ctk_json *member = get_member(parser, object, key, CTK_JSON_STRING);
    return member ? member->text : nullptr;
}

static const struct ctk_json *get_list(const struct parser *parser, const struct ctk_json *object,
                                       const char *key)
{
    const struct ctk_json *list = ctk_json_get_member(object, key);
    for (auto item = ctk_get_first_item(list); item; item = ctk_get_next_item(list, item))
        if (item->type != CTK_JSON_STRING)
            fail_at(parser, item->position, "`%s` must be a string or an array of strings", key);
    return list;
}

static void require_member(const struct parser *parser, const struct ctk_json *object,
                           const char *key)
{
    if (!ctk_json_get_member(object, key))
        fail_at(parser, object->position, "`%s` is missing", key);
}

/* Returns the index in `names` of the string `key`, or `default_index` if that is absent. */
static unsigned get_choice(const struct parser *parser, const struct ctk_json *object,
                           const char *key, const char *const *names, unsigned default_index)
{
    const struct ctk_json *member = get_member(parser, object, key, CTK_JSON_STRING);
    return member ? parse_name(parser, member, member->text, names, key) : default_index;
}

static const struct ctk_json *parse_condition(const struct parser *parser,
                                              const struct ctk_json *rule)
{
    const struct ctk_json *object = get_member(parser, rule, "if", CTK_JSON_OBJECT);
    if (object && (object->size != 1 || (object->first->type != CTK_JSON_NUMBER &&
                                         object->first->type != CTK_JSON_STRING)))
        fail_at(parser, object->position, "`if` must have one field, with a number or a string");
    return object ? object->first : nullptr;
}

static void parse_event_rule(const struct parser *parser, const struct ctk_json *object)
{
    static const char *const keys[] = {"event", "action", "fields",    "if",
                                       "idle",  "text",   "host_wide", nullptr};
    check_object(parser, object, keys, "key");
    require_member(parser, object, "event");
    require_member(parser, object, "action");
    const struct ctk_json *host_wide = get_member(parser, object, "host_wide", CTK_JSON_BOOLEAN);
    struct ctk_event_rule rule = {
        .action = (enum ctk_action_kind)get_choice(parser, object, "action", action_names, 0),
        .event_globs = get_list(parser, object, "event"),
        .condition = parse_condition(parser, object),
        .idle_names = get_list(parser, object, "idle"),
        .text = get_string(parser, object, "text"),
        .path = parser->path,
        .is_host_wide = host_wide && strcmp(host_wide->text, "true") == 0,
    };
    rule.required_parameters = required_parameters[rule.action];
    const struct ctk_json *fields = get_member(parser, object, "fields", CTK_JSON_OBJECT);
    if (fields)
        check_object(parser, fields, parameter_names, "parameter");
    for (unsigned i = 0; i < CTK_PARAMETER_KIND_COUNT; i++) {
        rule.field_paths[i] = get_list(parser, fields, parameter_names[i]);
        if (!rule.field_paths[i] && rule.required_parameters >> i & 1)
            fail_at(parser, object->position, "the action `%s` needs `%s` in `fields`",
                    action_names[rule.action], parameter_names[i]);
    }
    CTK_MUST_PUSH(&parser->allocator, parser->profiles->event_rules, rule);
}

/* Stores the field paths of the list `key` in `paths`, and returns their number. */
static size_t parse_keys(const struct parser *parser, const struct ctk_json *rule, const char *key,
                         const char *paths[static CTK_MAX_SPAN_KEYS])
{
    const struct ctk_json *list = get_list(parser, rule, key);
    size_t count = 0;
    for (auto item = ctk_get_first_item(list); item; item = ctk_get_next_item(list, item)) {
        if (count == CTK_MAX_SPAN_KEYS)
            fail_at(parser, item->position, "`%s` has more than %zu fields", key,
                    CTK_MAX_SPAN_KEYS);
        paths[count++] = item->text;
    }
    return count;
}

static void parse_span_rule(const struct parser *parser, const struct ctk_json *object)
{
    static const char *const keys[] = {"begin", "end",    "kind",  "matching", "key",   "end_key",
                                       "label", "format", "names", "title",    "cause", nullptr};
    static const char *const matchings[] = {"thread", "cpu", "key", nullptr};
    static const char *const formats[] = {"number", "address", "handle", "device", nullptr};
    check_object(parser, object, keys, "key");
    require_member(parser, object, "begin");
    require_member(parser, object, "end");
    struct ctk_span_rule rule = {
        .begin = get_string(parser, object, "begin"),
        .end = get_string(parser, object, "end"),
        .kind = get_choice(parser, object, "kind", span_kind_names, CTK_SPAN_USER),
        .matching = get_choice(parser, object, "matching", matchings, CTK_NEST_ON_THREAD),
        .label = get_string(parser, object, "label"),
        .label_format = get_choice(parser, object, "format", formats, CTK_LABEL_NUMBER),
        .label_names = ctk_json_get_member(object, "names"),
        .title = get_string(parser, object, "title"),
        .cause = get_string(parser, object, "cause"),
        .path = parser->path,
    };
    rule.title_field = rule.title ? nullptr : rule.label;
    size_t key_count = parse_keys(parser, object, "key", rule.keys);
    size_t end_key_count = parse_keys(parser, object, "end_key", rule.end_keys);
    if (end_key_count && end_key_count != key_count)
        fail_at(parser, object->position, "`key` has %zu fields, but `end_key` has %zu", key_count,
                end_key_count);
    if (!end_key_count)
        memcpy((void *)rule.end_keys, (const void *)rule.keys, sizeof rule.keys);
    if (rule.matching == CTK_MATCH_BY_KEY)
        require_member(parser, object, "key");
    CTK_MUST_PUSH(&parser->allocator, parser->profiles->span_rules, rule);
}

static void parse_profile(struct parser *parser, const char *path, const char *text, size_t size)
{
    static const char *const keys[] = {"description", "events", "spans", nullptr};
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    parser->path = path;
    parser->text = text;
    size_t begin = strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    struct ctk_json_parse_error parse_error;
    const struct ctk_json *root =
        ctk_json_parse(&parser->allocator, text, begin, size, &parse_error);
    if (!root && memchr(text, 0, size))
        fail_at(parser, 0, "the file has null bytes; save it as UTF-8");
    if (!root)
        fail_at(parser, parse_error.position, "%s", parse_error.message);
    check_object(parser, root, keys, "key");
    const struct ctk_json *events = get_member(parser, root, "events", CTK_JSON_ARRAY);
    for (const struct ctk_json *rule = events ? events->first : nullptr; rule; rule = rule->next)
        parse_event_rule(parser, rule);
    const struct ctk_json *spans = get_member(parser, root, "spans", CTK_JSON_ARRAY);
    for (const struct ctk_json *rule = spans ? spans->first : nullptr; rule; rule = rule->next)
        parse_span_rule(parser, rule);
}

static void parse_file(struct parser *parser, const char *path)
{
    char *data;
    size_t size;
    if (ctk_storage_read_file(path, MAX_PROFILE_SIZE, &data, &size, parser->error) != CTK_OK)
        longjmp(*parser->allocator.target, (int)parser->error->status);
    const char *text = ctk_arena_copy(parser->allocator.arena, data, size);
    free(data);
    if (!text)
        ctk_jump_out_of_memory(&parser->allocator);
    parse_profile(parser, path, text, size);
}

static void add_option_rules(const struct parser *parser, const ctk_model_options *options)
{
    for (size_t i = 0; i < options->match_rule_count; i++) {
        const ctk_match_rule *rule = &options->match_rules[i];
        CTK_MUST_PUSH(&parser->allocator, parser->profiles->span_rules,
                      (struct ctk_span_rule){
                          .begin = rule->begin,
                          .end = rule->end,
                          .kind = CTK_SPAN_USER,
                          .matching = CTK_MATCH_BY_KEY,
                          .keys = {rule->field},
                          .end_keys = {rule->end_field ? rule->end_field : rule->field},
                          .is_required = true,
                      });
    }
    for (size_t i = 0; i < options->pair_rule_count; i++) {
        const ctk_pair_rule *rule = &options->pair_rules[i];
        CTK_MUST_PUSH(&parser->allocator, parser->profiles->span_rules,
                      (struct ctk_span_rule){
                          .begin = rule->begin,
                          .end = rule->end,
                          .kind = CTK_SPAN_USER,
                          .keys = {rule->field},
                          .end_keys = {rule->field},
                          .title_field = rule->field,
                          .is_required = true,
                      });
    }
}

static CTK_NOINLINE void parse_profiles(struct parser *parser, const ctk_model_options *options)
{
    add_option_rules(parser, options);
    for (const char *const *path = options->profile_paths; path && *path; path++)
        parse_file(parser, *path);
    for (size_t i = 0; i < CTK_COUNT(built_in_profiles); i++)
        parse_profile(parser, nullptr, built_in_profiles[i], strlen(built_in_profiles[i]));
}

ctk_status ctk_load_profiles(struct ctk_profile_set *profiles, struct ctk_arena *arena,
                             const ctk_model_options *options, ctk_error *error)
{
    jmp_buf error_jump;
    struct parser parser = {
        .profiles = profiles, .allocator = {arena, &error_jump}, .error = error};
    switch (setjmp(error_jump)) {
    case CTK_OK:
        parse_profiles(&parser, options);
        return CTK_OK;
    case CTK_ERR_MEMORY:
        return ctk_fail_memory(error);
    default:
        return error->status;
    }
}
