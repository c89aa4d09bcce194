/* Lists the live sessions of a relay, as the user created them. */
#include "base/error.h"
#include "live/endpoint.h"
#include "live/relay.h"

#include <ctfkit/reader.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef CTK_VECTOR(struct ctk_relay_session) session_list;

/* The relay has one session for each tracing domain of a user's session. Merges `domain` into the
 * session with its host and name. Returns false if memory runs out. */
static bool add_domain(session_list *sessions, const struct ctk_relay_session *domain)
{
    for (size_t i = 0; i < sessions->count; i++) {
        struct ctk_relay_session *session = &sessions->items[i];
        if (strcmp(session->host, domain->host) != 0 || strcmp(session->name, domain->name) != 0)
            continue;
        session->stream_count += domain->stream_count;
        session->client_count = CTK_MAX(session->client_count, domain->client_count);
        return true;
    }
    return CTK_TRY_PUSH(nullptr, *sessions, *domain);
}

ctk_status ctk_list_live_sessions(const char *url,
                                  void (*found)(void *context, const ctk_live_session *session),
                                  void *context, ctk_error *error)
{
    if (ctk_get_url_scheme(url) != CTK_RELAY)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: expected net://HOST[:PORT]", url);
    struct ctk_relay relay = {.cancel_fd = -1, .url = url, .error = error};
    session_list sessions = {};
    uint32_t count = 0;
    bool is_successful = ctk_relay_connect(&relay) && ctk_relay_list_sessions(&relay, &count);
    for (struct ctk_relay_session domain; is_successful && count--;)
        is_successful = ctk_relay_receive_session(&relay, &domain) &&
                        (add_domain(&sessions, &domain) || !ctk_fail_memory(error));
    for (size_t i = 0; is_successful && i < sessions.count; i++) {
        const struct ctk_relay_session *session = &sessions.items[i];
        found(context, &(ctk_live_session){session->host, session->name, session->timer_us,
                                           session->stream_count, session->client_count});
    }
    free(sessions.items);
    if (relay.descriptor >= 0)
        close(relay.descriptor);
    return is_successful ? CTK_OK : error->status;
}
