/* The viewer's side of LTTng's live reading protocol. Every size and count from the relay is
 * checked against a limit before it is used. */
#ifndef CTK_LIVE_RELAY_H
#define CTK_LIVE_RELAY_H

#include <ctfkit/common.h>

/* Every function returns false on failure, after filling in `error`. */
struct ctk_relay {
    int descriptor;
    int cancel_fd; /* readable once a stop has been requested, or -1 */
    const char *url;
    const char *url_path;   /* the part of `url` after the port */
    uint32_t minor_version; /* the negotiated protocol version */
    ctk_error *error;
};

/* Flags of index and packet replies: what the viewer has to fetch. */
enum { CTK_RELAY_NEW_METADATA = 1, CTK_RELAY_NEW_STREAMS = 2 };

/* CTK_RELAY_FAILED applies to one request; the connection remains usable. */
enum ctk_relay_status {
    CTK_RELAY_READY,
    CTK_RELAY_RETRY,
    CTK_RELAY_INACTIVE,
    CTK_RELAY_ENDED,
    CTK_RELAY_FAILED,
};

/* The reply to a request for streams, packet bytes or metadata. */
struct ctk_relay_reply {
    enum ctk_relay_status status;
    uint32_t flags;
    size_t count; /* of the streams or bytes that follow */
};

struct ctk_relay_session {
    uint64_t id;
    uint32_t timer_us; /* between flushes; 0 if the session is not live */
    uint32_t client_count, stream_count;
    char host[64 + 1], name[255 + 1];
};

struct ctk_relay_stream {
    uint64_t id, trace_id;
    bool is_metadata;
    char path[4096], name[255];
};

struct ctk_relay_index {
    enum ctk_relay_status status;
    uint32_t flags;
    uint64_t offset, size; /* bytes */
    uint64_t end_cycles;   /* cycles, up to which an inactive stream has no events */
    uint64_t stream_class_id;
};

/* Requires `cancel_fd`, `url` and `error` to be set. Even after a failure, the caller closes
 * `descriptor` unless it is -1. */
bool ctk_relay_connect(struct ctk_relay *relay);

/* A request for a list yields its count. The caller must then receive that many items. */
bool ctk_relay_list_sessions(struct ctk_relay *relay, uint32_t *count);
bool ctk_relay_receive_session(struct ctk_relay *relay, struct ctk_relay_session *session);
/* Must precede the first ctk_relay_attach. */
bool ctk_relay_create_viewer_session(struct ctk_relay *relay);
/* Sets `*reason` to why the relay rejected the request, or to null if the viewer is attached. */
bool ctk_relay_attach(struct ctk_relay *relay, uint64_t session_id, bool is_from_start,
                      uint32_t *stream_count, const char **reason);
/* CTK_RELAY_FAILED means either an unknown session or an internal error of the relay. */
bool ctk_relay_request_new_streams(struct ctk_relay *relay, uint64_t session_id,
                                   struct ctk_relay_reply *reply);
bool ctk_relay_receive_stream(struct ctk_relay *relay, struct ctk_relay_stream *stream);

bool ctk_relay_request_index(struct ctk_relay *relay, uint64_t stream_id,
                             struct ctk_relay_index *index);
/* After either of these requests, the caller must receive `reply->count` bytes, which is at most
 * `max_size`. */
bool ctk_relay_request_packet(struct ctk_relay *relay, uint64_t stream_id, uint64_t offset,
                              size_t max_size, struct ctk_relay_reply *reply);
/* CTK_RELAY_FAILED means either a released metadata stream or an I/O error of the relay. In the
 * latter case invalid bytes may follow. */
bool ctk_relay_request_metadata(struct ctk_relay *relay, uint64_t stream_id, size_t max_size,
                                struct ctk_relay_reply *reply);
bool ctk_relay_receive(struct ctk_relay *relay, void *bytes, size_t size);

#endif
