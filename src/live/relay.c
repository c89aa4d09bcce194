/* Messages are packed big-endian integers. A `layout` string has one digit for each integer: its
 * size in bytes. A request starts with a 16-byte header: payload size (8), command (4) and version
 * (4). */
#include "live/relay.h"

#include "base/bits.h"
#include "base/error.h"
#include "live/endpoint.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

enum command {
    CONNECT = 1,
    LIST_SESSIONS,
    ATTACH,
    NEXT_INDEX,
    PACKET,
    METADATA,
    NEW_STREAMS,
    CREATE_VIEWER_SESSION,
};

enum {
    MAJOR_VERSION = 2,
    MINOR_VERSION = 15, /* the first with CTF 2 */
    STATUS_OK = 1,      /* the status of any command that succeeds */
    MAX_LIST_COUNT = 100000,
    CANCEL_TIMEOUT_MS = 1000, /* replaces the network timeout once a stop has been requested */
};

/* LTTng sends a packet to the relay in one message, whose size field has 32 bits. */
static constexpr uint64_t MAX_PACKET_SIZE = UINT32_MAX;

static bool send_request(struct ctk_relay *relay, enum command command, const char *layout,
                         const uint64_t *numbers)
{
    enum { HEADER_SIZE = 16 };
    uint8_t message[64] = {[11] = (uint8_t)command}, *out = message + HEADER_SIZE;
    for (; *layout; layout++, numbers++)
        for (int byte = *layout - '0'; byte--;)
            *out++ = (uint8_t)(*numbers >> 8 * byte);
    size_t size = (size_t)(out - message);
    message[7] = (uint8_t)(size - HEADER_SIZE);
    ssize_t sent_size;
    do
        sent_size = send(relay->descriptor, message, size, MSG_NOSIGNAL);
    while (sent_size < 0 && errno == EINTR);
    /* The relay sends a reply in parts, and delays each until the previous one is acknowledged. */
    setsockopt(relay->descriptor, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    return sent_size == (ssize_t)size ||
           !ctk_fail(relay->error, CTK_ERR_SYSTEM, "%s: the relay has gone", relay->url);
}

/* Returns false on a timeout. After a stop request, a responsive relay still has time to send its
 * last packets. */
static bool await_reply(const struct ctk_relay *relay)
{
    struct pollfd descriptors[] = {{.fd = relay->descriptor, .events = POLLIN},
                                   {.fd = relay->cancel_fd, .events = POLLIN}};
    int count = poll(descriptors, CTK_COUNT(descriptors), CTK_NETWORK_TIMEOUT_MS);
    if (count > 0 && !descriptors->revents)
        count = poll(descriptors, 1, CANCEL_TIMEOUT_MS);
    return count > 0 || (count < 0 && errno == EINTR);
}

bool ctk_relay_receive(struct ctk_relay *relay, void *bytes, size_t size)
{
    for (size_t received_size = 0; received_size < size;) {
        ssize_t count = recv(relay->descriptor, (char *)bytes + received_size, size - received_size,
                             MSG_DONTWAIT);
        bool would_block = count < 0 && errno == EAGAIN;
        if (count > 0)
            received_size += (size_t)count;
        else if (!would_block || !await_reply(relay))
            return !ctk_fail(relay->error, CTK_ERR_SYSTEM, "%s: the relay %s", relay->url,
                             would_block ? "doesn't answer" : "has gone");
    }
    return true;
}

static bool receive_numbers(struct ctk_relay *relay, const char *layout, uint64_t *numbers)
{
    uint8_t message[64], *next = message;
    size_t size = 0;
    for (const char *digit = layout; *digit; digit++)
        size += (size_t)(*digit - '0');
    if (!ctk_relay_receive(relay, message, size))
        return false;
    for (; *layout; next += *layout++ - '0')
        *numbers++ = ctk_load_bytes(next, (size_t)(*layout - '0'), true);
    return true;
}

static bool receive_text(struct ctk_relay *relay, char *text, size_t size)
{
    bool is_received = ctk_relay_receive(relay, text, size);
    text[size - 1] = 0;
    return is_received;
}

static bool check_reply(const struct ctk_relay *relay, bool is_valid, const char *name,
                        uint64_t value)
{
    return is_valid || !ctk_fail(relay->error, CTK_ERR_UNSUPPORTED,
                                 "%s: the relay's reply makes no sense: %s is %" PRIu64, relay->url,
                                 name, value);
}

static bool check_count(const struct ctk_relay *relay, uint64_t number, uint32_t *count)
{
    *count = (uint32_t)number;
    return check_reply(relay, number <= MAX_LIST_COUNT, "the length of a list", number);
}

bool ctk_relay_connect(struct ctk_relay *relay)
{
    enum { COMMAND_CONNECTION = 1 };
    uint64_t reply[4];
    relay->descriptor = ctk_open_socket(relay->url, &relay->url_path, relay->error);
    if (relay->descriptor < 0 ||
        !send_request(relay, CONNECT, "8444",
                      (uint64_t[]){UINT64_MAX, MAJOR_VERSION, MINOR_VERSION, COMMAND_CONNECTION}) ||
        !receive_numbers(relay, "8444", reply))
        return false;
    relay->minor_version = (uint32_t)CTK_MIN(reply[2], MINOR_VERSION);
    return check_reply(relay, reply[1] == MAJOR_VERSION, "the protocol's version", reply[1]);
}

bool ctk_relay_list_sessions(struct ctk_relay *relay, uint32_t *count)
{
    uint64_t reply;
    return send_request(relay, LIST_SESSIONS, "", nullptr) && receive_numbers(relay, "4", &reply) &&
           check_count(relay, reply, count);
}

bool ctk_relay_receive_session(struct ctk_relay *relay, struct ctk_relay_session *session)
{
    /* Version 2.15 adds the sizes of the names, and the trace format, which the metadata also
     * reveals. */
    uint64_t reply[7] = {[4] = sizeof session->host - 1, sizeof session->name - 1};
    if (!receive_numbers(relay, relay->minor_version < MINOR_VERSION ? "8444" : "8444444", reply))
        return false;
    *session = (struct ctk_relay_session){
        .id = reply[0],
        .timer_us = (uint32_t)reply[1],
        .client_count = (uint32_t)reply[2],
        .stream_count = (uint32_t)reply[3],
    };
    return check_reply(relay, reply[4] < sizeof session->host, "the size of a name", reply[4]) &&
           check_reply(relay, reply[5] < sizeof session->name, "the size of a name", reply[5]) &&
           ctk_relay_receive(relay, session->host, (size_t)reply[4]) &&
           ctk_relay_receive(relay, session->name, (size_t)reply[5]);
}

bool ctk_relay_create_viewer_session(struct ctk_relay *relay)
{
    uint64_t status;
    return send_request(relay, CREATE_VIEWER_SESSION, "", nullptr) &&
           receive_numbers(relay, "4", &status) &&
           check_reply(relay, status == STATUS_OK, "the status of the viewer", status);
}

bool ctk_relay_attach(struct ctk_relay *relay, uint64_t session_id, bool is_from_start,
                      uint32_t *stream_count, const char **reason)
{
    enum { FROM_START = 1, FROM_NOW };
    static const char *const reasons[] = {
        [2] = "another viewer is attached to the session",
        [3] = "the session has ended",
        [4] = "the session isn't live; create it with `lttng create --live`",
    };
    uint64_t reply[2];
    if (!send_request(relay, ATTACH, "884",
                      (uint64_t[]){session_id, 0, is_from_start ? FROM_START : FROM_NOW}) ||
        !receive_numbers(relay, "44", reply))
        return false;
    *reason = reply[0] < CTK_COUNT(reasons) ? reasons[reply[0]] : nullptr;
    return check_reply(relay, reply[0] == STATUS_OK || *reason, "the status of the session",
                       reply[0]) &&
           check_count(relay, *reason ? 0 : reply[1], stream_count);
}

/* The replies to NEW_STREAMS, PACKET and METADATA share their status codes up to `max_status`. */
static bool decode_status(const struct ctk_relay *relay, uint64_t status, uint64_t max_status,
                          const char *name, enum ctk_relay_status *result)
{
    static const enum ctk_relay_status results[] = {CTK_RELAY_READY, CTK_RELAY_RETRY,
                                                    CTK_RELAY_FAILED, CTK_RELAY_ENDED};
    if (!status || status > max_status)
        return check_reply(relay, false, name, status);
    *result = results[status - 1];
    return true;
}

bool ctk_relay_request_new_streams(struct ctk_relay *relay, uint64_t session_id,
                                   struct ctk_relay_reply *reply)
{
    enum { HUNG_UP = 4 };
    uint64_t numbers[2];
    uint32_t count = 0;
    *reply = (struct ctk_relay_reply){};
    bool is_valid =
        send_request(relay, NEW_STREAMS, "8", &session_id) &&
        receive_numbers(relay, "44", numbers) &&
        decode_status(relay, numbers[0], HUNG_UP, "the status of the session", &reply->status) &&
        check_count(relay, numbers[0] == STATUS_OK ? numbers[1] : 0, &count);
    reply->count = count;
    return is_valid;
}

bool ctk_relay_receive_stream(struct ctk_relay *relay, struct ctk_relay_stream *stream)
{
    uint64_t reply[3];
    if (!receive_numbers(relay, "884", reply))
        return false;
    stream->id = reply[0];
    stream->trace_id = reply[1];
    stream->is_metadata = reply[2];
    return receive_text(relay, stream->path, sizeof stream->path) &&
           receive_text(relay, stream->name, sizeof stream->name);
}

bool ctk_relay_request_index(struct ctk_relay *relay, uint64_t stream_id,
                             struct ctk_relay_index *index)
{
    enum { OFFSET, TOTAL_BITS, CONTENT_BITS, BEGIN, END, DISCARDED, CLASS, STATUS, FLAGS, COUNT };
    enum { RETRY = 2, HUNG_UP, FAILED, INACTIVE, END_OF_INDEX };
    uint64_t reply[COUNT];
    if (!send_request(relay, NEXT_INDEX, "8", &stream_id) ||
        !receive_numbers(relay, "888888844", reply))
        return false;
    uint64_t status = reply[STATUS], size = reply[TOTAL_BITS] / 8;
    *index = (struct ctk_relay_index){
        .status = status == STATUS_OK  ? CTK_RELAY_READY
                  : status == RETRY    ? CTK_RELAY_RETRY
                  : status == INACTIVE ? CTK_RELAY_INACTIVE
                  : status == FAILED   ? CTK_RELAY_FAILED
                                       : CTK_RELAY_ENDED,
        .flags = (uint32_t)reply[FLAGS],
        .offset = reply[OFFSET],
        .size = size,
        .end_cycles = reply[END],
        .stream_class_id = reply[CLASS],
    };
    return check_reply(relay, status && status <= END_OF_INDEX, "the status of an index", status) &&
           check_reply(relay, status != STATUS_OK || (size && size <= MAX_PACKET_SIZE),
                       "the size of a packet", size);
}

bool ctk_relay_request_packet(struct ctk_relay *relay, uint64_t stream_id, uint64_t offset,
                              size_t max_size, struct ctk_relay_reply *reply)
{
    enum { END_OF_FILE = 4 };
    uint64_t numbers[3];
    if (!send_request(relay, PACKET, "884", (uint64_t[]){stream_id, offset, max_size}) ||
        !receive_numbers(relay, "444", numbers) ||
        !decode_status(relay, numbers[0], END_OF_FILE, "the status of a packet", &reply->status))
        return false;
    reply->count = numbers[0] == STATUS_OK ? (size_t)numbers[1] : 0;
    reply->flags = (uint32_t)numbers[2];
    /* An error with flags asks the viewer to fetch metadata or streams, and then to retry. */
    if (reply->status == CTK_RELAY_FAILED && reply->flags)
        reply->status = CTK_RELAY_RETRY;
    return check_reply(relay, reply->count <= max_size, "the size of a packet", reply->count);
}

bool ctk_relay_request_metadata(struct ctk_relay *relay, uint64_t stream_id, size_t max_size,
                                struct ctk_relay_reply *reply)
{
    enum { NO_NEW_METADATA = 2, FAILED };
    uint64_t numbers[2];
    if (!send_request(relay, METADATA, "8", &stream_id) || !receive_numbers(relay, "84", numbers))
        return false;
    uint64_t size = numbers[1] == NO_NEW_METADATA ? 0 : numbers[0];
    *reply = (struct ctk_relay_reply){.count = (size_t)size};
    return decode_status(relay, numbers[1], FAILED, "the status of the metadata", &reply->status) &&
           check_reply(relay, size <= max_size, "the size of the metadata", size);
}
