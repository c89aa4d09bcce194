#include "analysis/engine/handles.h"

#include <stdio.h>

/* It also ends a cycle of parents. */
constexpr unsigned MAX_ANCESTOR_COUNT = 8;
constexpr unsigned MINOR_BITS = 20;

struct ctk_handle *ctk_find_handle(const struct ctk_engine *engine, const struct ctk_host *host,
                                   uint64_t pid, uint64_t value)
{
    struct ctk_handle_key key = {host->index, pid, value};
    struct ctk_handle *handle = ctk_map_find(&engine->handles, &key, sizeof key);
    key.pid = 0;
    return handle || !pid ? handle : ctk_map_find(&engine->handles, &key, sizeof key);
}

struct ctk_handle ctk_resolve_handle(const struct ctk_engine *engine,
                                     const struct ctk_thread *thread, uint64_t value)
{
    struct ctk_handle resolved = {};
    for (unsigned i = 0; i < MAX_ANCESTOR_COUNT && value; i++) {
        const struct ctk_handle *handle = ctk_find_handle(engine, thread->host, thread->pid, value);
        if (!handle)
            break;
        resolved.name = resolved.name ? resolved.name : handle->name;
        resolved.topic = resolved.topic ? resolved.topic : handle->topic;
        resolved.node = resolved.node ? resolved.node : handle->node;
        value = handle->parent;
    }
    return resolved;
}

struct ctk_quantity ctk_format_device(uint64_t device)
{
    struct ctk_quantity result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 ":%" PRIu64, device >> MINOR_BITS,
             device % (UINT64_C(1) << MINOR_BITS));
    return result;
}

/* Joins the namespace and the name with one slash. */
static const char *make_node_name(struct ctk_engine *engine, const struct ctk_action *action,
                                  const ctk_event *event)
{
    ctk_bytes prefix = CTK_READ_STRING(action, event, NAMESPACE);
    ctk_bytes node = CTK_READ_STRING(action, event, NODE);
    bool needs_slash = prefix.size && prefix.data[prefix.size - 1] != '/';
    const char *name = ctk_arena_format(&engine->arena, "%.*s%s%.*s", (int)prefix.size, prefix.data,
                                        needs_slash ? "/" : "", (int)node.size, node.data);
    engine->out_of_memory |= !name;
    return name;
}

void ctk_apply_handle_description(struct ctk_engine *engine, const struct ctk_action *action,
                                  const ctk_event *event)
{
    struct ctk_handle_key key = {engine->cpu->host->index,
                                 action->rule->is_host_wide ? 0 : engine->thread->pid,
                                 CTK_READ_INTEGER(action, event, HANDLE)};
    struct ctk_handle *handle = ctk_find_or_add_entry(engine, &engine->handles, &key, sizeof key,
                                                      sizeof *handle, &(bool){});
    if (!handle)
        return;
    if (action->fields[CTK_PARAMETER_PARENT])
        handle->parent = CTK_READ_INTEGER(action, event, PARENT);
    if (action->fields[CTK_PARAMETER_NAME]) {
        handle->name = ctk_engine_copy_string(engine, CTK_READ_STRING(action, event, NAME));
        handle->span_type = nullptr;
    }
    if (action->fields[CTK_PARAMETER_TOPIC])
        handle->topic = ctk_engine_copy_string(engine, CTK_READ_STRING(action, event, TOPIC));
    if (action->fields[CTK_PARAMETER_NODE])
        handle->node = make_node_name(engine, action, event);
}
