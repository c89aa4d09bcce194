/* The input source for UDP. A datagram holds one or more complete packets, the last of which may
 * lack its padding. Each packet goes to the sequencer of its stream, and all sequencers write to
 * one channel. */
#include "base/io.h"
#include "live/endpoint.h"
#include "live/sequencer.h"

#include <errno.h>
#include <sys/socket.h>

static constexpr size_t MAX_DATAGRAM_SIZE = 64 << 10;
static constexpr size_t MAX_STREAM_COUNT = 256;
/* Limits of one poll, so that a fast sender cannot starve the reader. */
static constexpr int MAX_DATAGRAMS_PER_POLL = 4096;
static constexpr uint64_t MAX_BYTES_PER_POLL = 8 * (uint64_t)CTK_LIVE_READ_SIZE;

struct datagram_input {
    struct ctk_input_source base;
    struct ctk_channel *channel;
    struct ctk_map sequencers_by_stream;
    CTK_VECTOR(struct ctk_sequencer *) sequencers;
    struct ctk_packet_prefix prefix;
    struct ctk_decoder decoder;
    /* A packet had the metadata's UUID. Until then, routing validates any other UUID. */
    bool has_seen_uuid;
    uint8_t datagram[MAX_DATAGRAM_SIZE + CTK_BUFFER_PADDING];
};

/* Stores the sequencer for the stream of `input->prefix`, or null if that would exceed
 * MAX_STREAM_COUNT. Returns false if memory runs out. */
static bool find_or_add_sequencer(struct datagram_input *input, struct ctk_live *live,
                                  struct ctk_sequencer **sequencer)
{
    struct ctk_arena *arena = &live->source->arena;
    const struct ctk_roles *roles = &input->prefix.roles;
    uint64_t key[] = {input->prefix.stream_class->id, roles->values[CTK_ROLE_STREAM_ID]};
    *sequencer = ctk_map_find(&input->sequencers_by_stream, key, sizeof key);
    if (*sequencer || input->sequencers.count == MAX_STREAM_COUNT)
        return true;
    *sequencer = ctk_sequencer_create(live, input->channel,
                                      ctk_make_mask(roles->lengths[CTK_ROLE_SEQUENCE_NUMBER]));
    const void *key_copy = ctk_arena_copy(arena, key, sizeof key);
    return *sequencer && key_copy && CTK_TRY_PUSH(arena, input->sequencers, *sequencer) &&
           ctk_map_insert(&input->sequencers_by_stream, arena, key_copy, sizeof key, *sequencer,
                          nullptr);
}

/* Returns why a packet with a valid `prefix` is dropped, or null. Its datagram has `size` bytes
 * from the start of the packet on. */
static const char *validate_packet_size(const struct ctk_packet_prefix *prefix, size_t size)
{
    if (prefix->total_bits == UINT64_MAX)
        return prefix->bits ? "over UDP, a packet must give its size" : nullptr;
    return prefix->content_bits > 8 * size || prefix->total_bits / 8 > CTK_LIVE_READ_SIZE
               ? "the packet is larger than its datagram"
               : nullptr;
}

/* Passes the first packet in `bytes` to its sequencer, or drops all `size` bytes if it is invalid.
 * Stores the number of bytes consumed. Returns false if memory runs out. */
static bool consume_packet(struct datagram_input *input, struct ctk_live *live, uint8_t *bytes,
                           size_t size, size_t *consumed_size)
{
    const struct ctk_packet_prefix *prefix = &input->prefix;
    enum ctk_prefix_status status = ctk_decode_packet_prefix(
        &input->prefix, &input->decoder, input->channel->file.schema, bytes, size);
    input->has_seen_uuid |= status == CTK_PREFIX_VALID;
    bool is_valid = status == CTK_PREFIX_VALID ||
                    (status == CTK_PREFIX_UUID_MISMATCH &&
                     (!input->has_seen_uuid || input->channel->file.has_uuid_mismatch));
    struct ctk_sequencer *sequencer = nullptr;
    if (is_valid && !find_or_add_sequencer(input, live, &sequencer))
        return false;
    struct ctk_error_description description =
        is_valid ? (struct ctk_error_description){}
                 : ctk_describe_prefix_status(prefix, &input->decoder, status);
    const char *drop_reason = !is_valid    ? description.text
                              : !sequencer ? "the packets are of too many streams"
                                           : validate_packet_size(prefix, size);
    if (drop_reason) {
        ctk_report_dropped_bytes(live, input->channel, (ctk_notice){CTK_CORRUPTION, .count = size},
                                 drop_reason);
        *consumed_size = size;
        return true;
    }
    uint64_t total_size = prefix->total_bits / 8;
    *consumed_size = (size_t)CTK_MIN(size, total_size);
    struct ctk_received_packet packet = {
        .sequence = prefix->roles.values[CTK_ROLE_SEQUENCE_NUMBER],
        .received_ms = ctk_get_monotonic_ms(),
        .bytes = bytes,
        .size = *consumed_size,
        .padding_size = prefix->total_bits == UINT64_MAX ? 0 : (size_t)total_size - *consumed_size,
    };
    return ctk_sequencer_add(sequencer, packet);
}

static ctk_status poll_datagrams(struct ctk_input_source *base, struct ctk_live *live,
                                 ctk_error *error)
{

    struct datagram_input *input = (struct datagram_input *)base;
    uint64_t max_size = input->channel->received_size + MAX_BYTES_PER_POLL;
    ssize_t size = 0;
    for (int count = 0;
         size >= 0 && count < MAX_DATAGRAMS_PER_POLL && input->channel->received_size < max_size;
         count++) {
        size = recv(base->descriptor, input->datagram, MAX_DATAGRAM_SIZE, MSG_DONTWAIT);
        for (size_t offset = 0, consumed_size; (ssize_t)offset < size; offset += consumed_size)
            if (!consume_packet(input, live, input->datagram + offset, (size_t)size - offset,
                                &consumed_size))
                return ctk_fail_memory(error);
    }
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        return ctk_fail_system(error, input->channel->file.path);
    base->next_poll_ms = CTK_NEVER;
    for (size_t i = 0; i < input->sequencers.count; i++) {
        int64_t deadline_ms;
        if (!ctk_sequencer_expire(input->sequencers.items[i], &deadline_ms))
            return ctk_fail_memory(error);
        base->next_poll_ms = CTK_MIN(base->next_poll_ms, deadline_ms);
    }
    return CTK_OK;
}

static void close_datagram_input(struct ctk_input_source *base)
{
    struct datagram_input *input = (struct datagram_input *)base;
    for (size_t i = 0; i < input->sequencers.count; i++)
        ctk_sequencer_close(input->sequencers.items[i]);
    ctk_packet_prefix_free(&input->prefix);
}

ctk_status ctk_open_datagram_input(struct ctk_live *live, const char *url,
                                   const ctk_reader_options *options, ctk_error *error)
{
    struct datagram_input *input =
        ctk_add_input_source(live, sizeof *input,
                             (struct ctk_input_source){.poll = poll_datagrams,
                                                       .close = close_datagram_input,
                                                       .descriptor = -1,
                                                       .next_poll_ms = CTK_NEVER});
    if (!input)
        return ctk_fail_memory(error);
    const char *url_path;
    input->channel = ctk_add_channel_with_metadata(live, url, options->metadata, error);
    input->base.descriptor = input->channel ? ctk_open_socket(url, &url_path, error) : -1;
    return input->base.descriptor < 0 ? error->status : CTK_OK;
}
