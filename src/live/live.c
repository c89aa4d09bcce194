/* Opens the input sources of a live reader, polls them in turn, and waits for them. */
#include "live/live.h"

#include "base/io.h"
#include "live/endpoint.h"
#include "storage/storage.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static constexpr size_t MAX_INPUT_COUNT = 64;

bool ctk_is_live(const char *input, const ctk_reader_options *options)
{
    struct ctk_file_status status;
    if (options->follow || ctk_get_url_scheme(input) != CTK_NO_SCHEME)
        return true;
    return options->metadata && ctk_storage_get_status(ctk_get_input_path(input), &status) &&
           status.type == CTK_FILE_SPECIAL;
}

static ctk_status open_input(struct ctk_live *live, const char *input,
                             const ctk_reader_options *options, ctk_error *error)
{
    enum ctk_scheme scheme = ctk_get_url_scheme(input);
    ctk_reader_options unfollowed_options = {.metadata = options->metadata};
    if (scheme == CTK_RELAY)
        return ctk_open_relay_input(live, input, error);
    if (!ctk_is_live(input, &unfollowed_options))
        return options->follow ? ctk_open_follow_input(live, input, options, error)
                               : ctk_fail(error, CTK_ERR_ARGUMENT,
                                          "%s: beside a live input, this needs --follow", input);
    if (!options->metadata)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: a stream needs --metadata FILE", input);
    return (scheme == CTK_UDP ? ctk_open_datagram_input : ctk_open_byte_input)(live, input, options,
                                                                               error);
}

ctk_status ctk_live_open(struct ctk_live *live, const char *const *inputs, size_t count,
                         const ctk_reader_options *options, ctk_error *error)
{
    if (count > MAX_INPUT_COUNT)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "at most %zu inputs can be live, not %zu",
                        MAX_INPUT_COUNT, count);
    live->idle_timeout_ms = CTK_DEFAULT_IDLE_TIMEOUT_MS;
    live->first_input = ctk_arena_format(&live->source->arena, "%s", inputs[0]);
    if (!live->first_input)
        return ctk_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        if (ctk_get_input_clock_offset(live->source, inputs[i], i, &live->offset_ns, error) !=
                CTK_OK ||
            open_input(live, inputs[i], options, error) != CTK_OK)
            return error->status;
    return error->status = CTK_OK;
}

void ctk_live_free(struct ctk_live *live)
{
    for (size_t i = 0; i < live->inputs.count; i++) {
        struct ctk_input_source *input = live->inputs.items[i];
        if (input->close)
            input->close(input);
        if (input->descriptor >= 0)
            close(input->descriptor);
    }
    for (size_t i = 0; i < live->channels.count; i++)
        ctk_close_channel(live->channels.items[i]);
    free(live->schema_key.items);
    ctk_packet_iterator_free(&live->packet_iterator);
}

static ctk_status poll_and_route(struct ctk_live *live, ctk_error *error)
{
    ctk_status status = CTK_OK;
    for (size_t i = 0; status == CTK_OK && i < live->inputs.count; i++) {
        struct ctk_input_source *input = live->inputs.items[i];
        status = input->has_ended ? CTK_OK : input->poll(input, live, error);
    }
    live->is_stopping |= status != CTK_OK;
    /* Packets that arrived before a failure are still routed. */
    live->next_routing_ms = CTK_NEVER;
    for (size_t i = 0; i < live->channels.count; i++)
        if (!ctk_route_channel(live, live->channels.items[i]))
            return ctk_fail_memory(error);
    if (live->packet_iterator.out_of_memory)
        return ctk_fail_memory(error);
    return status == CTK_OK ? ctk_report_uuid_mismatches(live, error) : status;
}

ctk_status ctk_live_poll(struct ctk_live *live, ctk_error *error)
{
    error->status = poll_and_route(live, error);
    live->is_stopping |= error->status != CTK_OK;
    return error->status;
}

bool ctk_live_has_ended(const struct ctk_live *live)
{
    size_t ended_count = 0;
    while (ended_count < live->inputs.count && live->inputs.items[ended_count]->has_ended)
        ended_count++;
    return live->is_stopping || ended_count == live->inputs.count;
}

bool ctk_live_wait(struct ctk_live *live, int64_t deadline_ms)
{
    struct pollfd descriptors[MAX_INPUT_COUNT + 1] = {{.fd = live->cancel_fd, .events = POLLIN}};
    nfds_t count = 1;
    deadline_ms = CTK_MIN(deadline_ms, live->next_routing_ms);
    for (size_t i = 0; i < live->inputs.count; i++) {
        const struct ctk_input_source *input = live->inputs.items[i];
        if (input->has_ended || input->is_paused)
            continue;
        descriptors[count++] = (struct pollfd){.fd = input->descriptor, .events = POLLIN};
        deadline_ms = CTK_MIN(deadline_ms, input->next_poll_ms);
    }
    int64_t timeout_ms = deadline_ms - ctk_get_monotonic_ms();
    return poll(descriptors, count, deadline_ms == CTK_NEVER ? -1 : (int)CTK_MAX(timeout_ms, 0)) >=
           0;
}

const char *ctk_skip_path_prefix(const char *message, const char *path)
{
    size_t size = strlen(path);
    return strncmp(message, path, size) == 0 && message[size] == ':' ? message + size + 2 : message;
}

void *ctk_add_input_source(struct ctk_live *live, size_t size, struct ctk_input_source base)
{
    struct ctk_arena *arena = &live->source->arena;
    struct ctk_input_source *input = ctk_arena_allocate(arena, 1, size);
    if (!input || !CTK_TRY_PUSH(arena, live->inputs, input))
        return nullptr;
    *input = base;
    return input;
}
