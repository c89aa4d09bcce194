#include "analysis/ros2.h"

#include "analysis/engine/handles.h"

constexpr size_t MESSAGE_TABLE_SIZE = 1 << 16;

struct ctk_sent_message {
    uint64_t source_timestamp;
    int64_t publish_time;
};

static void add_entity(struct ctk_engine *engine, ctk_ros2_entities *list,
                       struct ctk_ros2_entity *entity)
{
    entity->index = list->count;
    CTK_ENGINE_PUSH(engine, *list, entity);
}

static void add_callback(struct ctk_observer *observer, const struct ctk_span_end *end)
{
    struct ctk_ros2 *analysis = (struct ctk_ros2 *)observer;
    struct ctk_engine *engine = observer->engine;
    const struct ctk_span *span = end->span;
    analysis->has_callbacks |= span->type->kind == CTK_SPAN_CALLBACK;
    if (span->type->kind != CTK_SPAN_CALLBACK || !span->is_selected)
        return;
    struct ctk_handle_key key = {span->thread->host->index, span->thread->pid, span->key.values[0]};
    bool is_new;
    struct ctk_ros2_entity *callback = ctk_find_or_add_entry(
        engine, &analysis->callbacks_by_key, &key, sizeof key, sizeof *callback, &is_new);
    if (is_new) {
        callback->names = ctk_resolve_handle(engine, span->thread, key.value);
        callback->names.name = span->type->name;
        callback->host = span->thread->host;
        add_entity(engine, &analysis->callbacks, callback);
    }
    if (callback && end->is_complete)
        engine->out_of_memory |=
            !ctk_add_duration(&callback->durations, &engine->arena, ctk_get_span_duration(end));
    else if (callback)
        callback->incomplete_count++;
}

/* Returns null if memory runs out. */
static struct ctk_sent_message *get_message_slot(struct ctk_ros2 *analysis,
                                                 uint64_t source_timestamp)
{
    if (!analysis->messages)
        analysis->messages = ctk_engine_allocate(analysis->observer.engine, MESSAGE_TABLE_SIZE,
                                                 sizeof *analysis->messages);
    size_t index =
        ctk_compute_fingerprint(&source_timestamp, sizeof source_timestamp) % MESSAGE_TABLE_SIZE;
    return analysis->messages ? &analysis->messages[index] : nullptr;
}

/* Returns null if memory runs out. */
static struct ctk_ros2_entity *find_or_add_topic(struct ctk_ros2 *analysis, const char *name)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_ros2_entity *topic = ctk_map_find_string(&analysis->topics_by_name, name);
    if (topic || !(topic = CTK_ENGINE_NEW(engine, struct ctk_ros2_entity)))
        return topic;
    topic->names.topic = name;
    add_entity(engine, &analysis->topics, topic);
    engine->out_of_memory |=
        !ctk_map_insert_string(&analysis->topics_by_name, &engine->arena, name, topic, nullptr);
    return topic;
}

static void take_message(struct ctk_ros2 *analysis, const struct ctk_action *action,
                         const ctk_event *event)
{
    struct ctk_engine *engine = analysis->observer.engine;
    uint64_t source_timestamp = CTK_READ_INTEGER(action, event, TIME);
    const char *name =
        ctk_resolve_handle(engine, engine->thread, CTK_READ_INTEGER(action, event, HANDLE)).topic;
    const struct ctk_sent_message *message = get_message_slot(analysis, source_timestamp);
    struct ctk_ros2_entity *topic = name && message ? find_or_add_topic(analysis, name) : nullptr;
    if (!topic)
        return;
    int64_t publish_time = message->source_timestamp == source_timestamp
                               ? message->publish_time
                               : (int64_t)source_timestamp;
    if (!source_timestamp || publish_time > engine->time)
        topic->incomplete_count++;
    else
        engine->out_of_memory |= !ctk_add_duration(&topic->durations, &engine->arena,
                                                   (uint64_t)engine->time - (uint64_t)publish_time);
}

static void apply_action(struct ctk_observer *observer, const struct ctk_action *action,
                         const ctk_event *event)
{
    struct ctk_ros2 *analysis = (struct ctk_ros2 *)observer;
    struct ctk_engine *engine = observer->engine;
    /* The time at which the thread began to publish its current message, or CTK_NO_TIME. */
    int64_t *publish_time = engine->thread->user_data[observer->index];
    if (action->kind == CTK_ACTION_TAKE_MESSAGE) {
        if (engine->is_selected)
            take_message(analysis, action, event);
    } else if (action->kind == CTK_ACTION_PUBLISH) {
        if (!publish_time && !(publish_time = CTK_ENGINE_NEW(engine, int64_t)))
            return;
        *publish_time = engine->time;
        engine->thread->user_data[observer->index] = publish_time;
    } else if (publish_time && *publish_time != CTK_NO_TIME) {
        uint64_t source_timestamp = CTK_READ_INTEGER(action, event, TIME);
        struct ctk_sent_message *message = get_message_slot(analysis, source_timestamp);
        if (message)
            *message = (struct ctk_sent_message){source_timestamp, *publish_time};
        *publish_time = CTK_NO_TIME;
    }
}

void ctk_start_ros2(struct ctk_ros2 *analysis, struct ctk_engine *engine)
{
    analysis->observer = (struct ctk_observer){
        .on_span_end = add_callback,
        .on_action = apply_action,
        .action_mask =
            CTK_ACTION_BIT(PUBLISH) | CTK_ACTION_BIT(SEND_MESSAGE) | CTK_ACTION_BIT(TAKE_MESSAGE),
    };
    ctk_add_observer(engine, &analysis->observer);
}

static int compare_entities(const void *left, const void *right)
{
    const struct ctk_ros2_entity *a = *(struct ctk_ros2_entity *const *)left;
    const struct ctk_ros2_entity *b = *(struct ctk_ros2_entity *const *)right;
    int order = CTK_COMPARE(b->durations.total, a->durations.total);
    return order ? order : CTK_COMPARE(a->index, b->index);
}

void ctk_finish_ros2(struct ctk_ros2 *analysis)
{
    CTK_SORT(analysis->callbacks, compare_entities);
    CTK_SORT(analysis->topics, compare_entities);
}
