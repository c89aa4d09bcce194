/* The input source for an LTTng live session. The relay has one session for each tracing domain of
 * the user's session. It only answers requests, so it is polled, at an interval that doubles while
 * no data arrives. Functions that return bool return false on failure, after filling in
 * `viewer.relay.error`. */
#include "base/io.h"
#include "live/relay_trace.h"

#include <unistd.h>

static constexpr int64_t MIN_POLL_INTERVAL_MS = 5;
static constexpr int64_t MAX_POLL_INTERVAL_MS = 100;
static constexpr int64_t MAX_LIVE_TIMER_MS = 60000;

struct session {
    uint64_t id;
    enum { DISCOVERED, ATTACHED, ENDED } state;
    bool is_listed;              /* in the relay's latest list, which omits closed sessions */
    bool has_persistent_streams; /* it is known not to have per-process buffers */
    bool is_failing; /* the relay has failed to open its new streams, and has not recovered */
    CTK_VECTOR(struct ctk_relay_trace *) active_traces;
};

struct relay_input {
    struct ctk_input_source base;
    struct ctk_relay_viewer viewer;
    int64_t poll_interval_ms, next_poll_ms, next_listing_ms;
    CTK_VECTOR(struct session) sessions;
    struct ctk_map traces_by_id;
    CTK_VECTOR(struct ctk_relay_trace *) traces;
};

/* Returns null if memory runs out. */
static struct ctk_relay_trace *find_or_add_trace(struct relay_input *input, uint64_t id)
{
    struct ctk_arena *arena = &input->viewer.live->source->arena;
    struct ctk_relay_trace *trace = ctk_map_find(&input->traces_by_id, &id, sizeof id);
    if (trace)
        return trace;
    trace = CTK_NEW(arena, struct ctk_relay_trace, 1);
    if (!trace || !CTK_TRY_PUSH(arena, input->traces, trace))
        return nullptr;
    trace->id = id;
    return ctk_map_insert(&input->traces_by_id, arena, &trace->id, sizeof id, trace, nullptr)
               ? trace
               : nullptr;
}

static bool receive_streams(struct relay_input *input, struct session *session, size_t count)
{
    struct ctk_arena *arena = &input->viewer.live->source->arena;
    for (struct ctk_relay_stream stream; count--;) {
        if (!ctk_relay_receive_stream(&input->viewer.relay, &stream))
            return false;
        struct ctk_relay_trace *trace = find_or_add_trace(input, stream.trace_id);
        if (!trace || (!trace->is_active && !CTK_TRY_PUSH(arena, session->active_traces, trace)))
            return !ctk_fail_memory(input->viewer.relay.error);
        if (!ctk_add_relay_stream(&input->viewer, trace, &stream))
            return false;
        session->has_persistent_streams |= !strstr(stream.path, "ust/pid/");
    }
    return true;
}

static struct session *find_session(const struct relay_input *input, uint64_t id)
{
    for (size_t i = 0; i < input->sessions.count; i++)
        if (input->sessions.items[i].id == id)
            return &input->sessions.items[i];
    return nullptr;
}

/* Updates `is_listed`, and appends the unknown sessions that match the URL. They are ignored if no
 * known session is listed, because the user has then created another session with the same name. */
static bool list_sessions(struct relay_input *input)
{
    struct ctk_relay *relay = &input->viewer.relay;
    struct ctk_live *live = input->viewer.live;
    size_t known_count = input->sessions.count;
    bool is_same_session = !known_count;
    for (size_t i = 0; i < known_count; i++)
        input->sessions.items[i].is_listed = false;
    uint32_t count;
    if (!ctk_relay_list_sessions(relay, &count))
        return false;
    for (struct ctk_relay_session listed; count--;) {
        char path[sizeof listed.host + sizeof listed.name + sizeof "/host//"];
        if (!ctk_relay_receive_session(relay, &listed))
            return false;
        snprintf(path, sizeof path, "/host/%s/%s", listed.host, listed.name);
        if (strcmp(path, relay->url_path) != 0)
            continue;
        struct session *session = find_session(input, listed.id);
        if (session)
            is_same_session = session->is_listed = true;
        else if (!CTK_TRY_PUSH(&live->source->arena, input->sessions,
                               (struct session){.id = listed.id, .is_listed = true}))
            return !ctk_fail_memory(relay->error);
        /* An idle stream sends a beacon once in each period of the live timer. */
        live->idle_timeout_ms =
            CTK_MAX(live->idle_timeout_ms, 3 * CTK_MIN(listed.timer_us / 1000, MAX_LIVE_TIMER_MS));
    }
    input->sessions.count = is_same_session ? input->sessions.count : known_count;
    input->next_listing_ms = ctk_get_monotonic_ms() + MAX_POLL_INTERVAL_MS;
    return true;
}

static void report_session(const struct relay_input *input, ctk_notice_kind kind,
                           const char *effect, const char *cause)
{
    ctk_add_diagnostic(&input->viewer.live->source->diagnostics,
                       (ctk_notice){kind, .path = input->viewer.relay.url, .offset = CTK_NO_OFFSET},
                       "%s: %s", effect, cause);
}

/* If `is_late`, the session was created after the viewer attached, so it is read from its start. */
static bool attach_session(struct relay_input *input, struct session *session, bool is_late)
{
    struct ctk_relay *relay = &input->viewer.relay;
    uint32_t stream_count;
    const char *reason;
    if (!ctk_relay_attach(relay, session->id, is_late, &stream_count, &reason))
        return false;
    session->state = reason ? ENDED : ATTACHED;
    if (reason && !is_late)
        return !ctk_fail(relay->error, CTK_ERR_NO_TRACE, "%s: %s", relay->url, reason);
    if (reason)
        report_session(input, CTK_NOTICE_DAMAGE, "skipped a newly enabled tracing domain", reason);
    return receive_streams(input, session, stream_count);
}

static bool fetch_new_streams(struct relay_input *input, size_t session_index)
{
    static const char cause[] = "the relay failed to open new streams";
    struct ctk_relay_reply reply;
    if (!ctk_relay_request_new_streams(&input->viewer.relay,
                                       input->sessions.items[session_index].id, &reply))
        return false;
    /* The relay has one status for an internal error and for a session that it has destroyed. */
    bool has_failed = reply.status == CTK_RELAY_FAILED;
    if (has_failed && !list_sessions(input))
        return false;
    struct session *session = &input->sessions.items[session_index];
    if (reply.status == CTK_RELAY_ENDED || (has_failed && !session->is_listed)) {
        session->state = ENDED;
    } else if (reply.status != CTK_RELAY_RETRY) {
        if (has_failed && !session->is_failing)
            report_session(input, CTK_NOTICE_WARNING, "retrying", cause);
        session->is_failing = has_failed;
    }
    if (session->is_failing && (session->state == ENDED || input->viewer.live->is_stopping))
        report_session(input, CTK_NOTICE_DAMAGE, "some streams are missing", cause);
    return receive_streams(input, session, reply.count);
}

static bool poll_session(struct relay_input *input, size_t index)
{
    if (input->sessions.items[index].state == DISCOVERED)
        return attach_session(input, &input->sessions.items[index], true);
    return input->sessions.items[index].state != ATTACHED || fetch_new_streams(input, index);
}

static bool poll_traces(struct relay_input *input, struct session *session)
{
    size_t active_count = 0;
    for (size_t i = 0; i < session->active_traces.count; i++) {
        struct ctk_relay_trace *trace = session->active_traces.items[i];
        if (!ctk_poll_relay_trace(&input->viewer, trace, session->state == ENDED))
            return false;
        if (trace->is_active)
            session->active_traces.items[active_count++] = trace;
    }
    session->active_traces.count = active_count;
    return true;
}

static ctk_status poll_relay(struct ctk_input_source *base, struct ctk_live *live, ctk_error *error)
{
    struct relay_input *input = (struct relay_input *)base;
    if (ctk_get_monotonic_ms() < base->next_poll_ms && !live->is_stopping)
        return CTK_OK;
    input->viewer.relay.error = error;
    input->viewer.has_new_data = false;
    if ((ctk_get_monotonic_ms() >= input->next_listing_ms || live->is_stopping) &&
        !list_sessions(input))
        return error->status;
    bool is_due = ctk_get_monotonic_ms() >= input->next_poll_ms || live->is_stopping;
    bool has_ended = true, may_have_transient_streams = false;
    for (size_t i = 0; i < input->sessions.count; i++) {
        if (!poll_session(input, i) || (is_due && !poll_traces(input, &input->sessions.items[i])))
            return error->status;
        const struct session *session = &input->sessions.items[i];
        has_ended &= session->state == ENDED && !session->active_traces.count;
        may_have_transient_streams |=
            session->state == ATTACHED && !session->has_persistent_streams;
    }
    if (is_due) {
        input->poll_interval_ms =
            input->viewer.has_new_data
                ? 0
                : CTK_MIN(CTK_MAX(2 * input->poll_interval_ms, MIN_POLL_INTERVAL_MS),
                          MAX_POLL_INTERVAL_MS);
        input->next_poll_ms = ctk_get_monotonic_ms() + input->poll_interval_ms;
    }
    /* With per-process buffers, the relay forgets the streams of a process that exits before the
     * viewer has asked for new streams. */
    base->next_poll_ms =
        may_have_transient_streams
            ? CTK_MIN(input->next_poll_ms, ctk_get_monotonic_ms() + MIN_POLL_INTERVAL_MS)
            : input->next_poll_ms;
    base->has_ended = has_ended;
    return CTK_OK;
}

static void close_relay_input(struct ctk_input_source *base)
{
    const struct relay_input *input = (struct relay_input *)base;
    for (size_t i = 0; i < input->traces.count; i++)
        ctk_free_relay_metadata(input->traces.items[i]);
    if (input->viewer.relay.descriptor >= 0)
        close(input->viewer.relay.descriptor);
}

ctk_status ctk_open_relay_input(struct ctk_live *live, const char *url, ctk_error *error)
{
    struct relay_input *input =
        ctk_add_input_source(live, sizeof *input,
                             (struct ctk_input_source){
                                 .poll = poll_relay, .close = close_relay_input, .descriptor = -1});
    if (!input)
        return ctk_fail_memory(error);
    struct ctk_relay *relay = &input->viewer.relay;
    input->viewer = (struct ctk_relay_viewer){
        .relay = {.descriptor = -1, .cancel_fd = live->cancel_fd, .error = error},
        .live = live,
        .offset_ns = live->offset_ns,
    };
    relay->url = ctk_arena_format(&live->source->arena, "%s", url);
    if (!relay->url)
        return ctk_fail_memory(error);
    live->can_metadata_grow = true;
    if (!ctk_relay_connect(relay) || !list_sessions(input))
        return error->status;
    if (!input->sessions.count)
        return ctk_fail(error, CTK_ERR_NO_TRACE,
                        "%s: the relay has no such session; `ctfkit %.*s` lists those that it has",
                        relay->url, (int)(relay->url_path - relay->url), relay->url);
    bool is_attached = ctk_relay_create_viewer_session(relay);
    for (size_t i = 0; is_attached && i < input->sessions.count; i++)
        is_attached = attach_session(input, &input->sessions.items[i], false);
    return is_attached ? CTK_OK : error->status;
}
