/* Decides when the last packet of a followed file has been completely written.
 *
 * In a preallocated file, a valid header does not prove that the rest of the packet has been
 * written, and an event that ends in the padding byte is indistinguishable from a partly written
 * one. A last packet that ends in that byte is therefore read only once another packet follows it.
 * Any other last packet is read once its content has been unchanged for STABLE_DURATION_MS. */
#include "base/io.h"
#include "base/scan.h"
#include "live/live.h"

static constexpr int64_t STABLE_DURATION_MS = 2000;
static constexpr int64_t CHECK_INTERVAL_MS = 100; /* between hashes of the last packet */
static constexpr size_t HASH_BLOCK_SIZE = 16 << 10;
/* The pause after a scan for the written size, as a multiple of the scan's duration. */
static constexpr int64_t SCAN_PAUSE_FACTOR = 20;

/* Returns 0x00 or 0xFF if all `size` bytes (at most CTK_LONG_PADDING_SIZE) have that value, or else
 * -1. */
static int get_padding_byte(const struct ctk_file *file, uint64_t offset, size_t size)
{
    uint8_t bytes[CTK_LONG_PADDING_SIZE];
    return size && ctk_file_read(file, bytes, size, offset) == (ssize_t)size &&
                   ctk_count_trailing_padding(bytes, size) == size
               ? bytes[0]
               : -1;
}

/* Returns get_padding_byte for the bytes of `packet` from the last byte of its content on. */
static int get_final_padding_byte(const struct ctk_packet_range *packet)
{
    uint64_t offset = packet->begin + packet->content_size - 1;
    return get_padding_byte(packet->file, offset,
                            (size_t)CTK_MIN(packet->end - offset, CTK_LONG_PADDING_SIZE));
}

static uint64_t hash_content(const struct ctk_packet_range *packet)
{
    uint8_t block[HASH_BLOCK_SIZE];
    uint64_t hash = 0;
    for (uint64_t offset = 0; offset < packet->content_size; offset += HASH_BLOCK_SIZE) {
        size_t size = (size_t)CTK_MIN(packet->content_size - offset, HASH_BLOCK_SIZE);
        ssize_t count = ctk_file_read(packet->file, block, size, packet->begin + offset);
        hash = 31 * hash + ctk_compute_fingerprint(block, (size_t)CTK_MAX(count, 0));
    }
    return hash;
}

static bool is_tracked(const struct ctk_last_packet *last, const struct ctk_packet_range *packet)
{
    return last->read_ms && last->range.begin == packet->begin;
}

/* For a packet that no valid header follows. Sets `is_preallocated` if padding follows it. */
static bool may_be_partly_written(struct ctk_channel *channel,
                                  const struct ctk_packet_range *packet)
{
    const struct ctk_file *file = packet->file;
    size_t following_size =
        (size_t)CTK_MIN(channel->received_size - packet->end, CTK_LONG_PADDING_SIZE);
    if (following_size) {
        int padding_byte = get_padding_byte(file, packet->end, following_size);
        if (padding_byte < 0)
            return false;
        channel->padding_byte = (uint8_t)padding_byte;
        return channel->is_preallocated = true;
    }
    if (channel->is_preallocated || is_tracked(&channel->last_packet, packet))
        return true;
    /* The file may be preallocated to this packet's end. LTTng only appends. */
    if (ctk_is_lttng(file->schema) || get_final_padding_byte(packet) < 0)
        return false;
    uint64_t content_end = packet->begin + packet->content_size;
    return (packet->content_size >= CTK_LONG_PADDING_SIZE &&
            get_padding_byte(file, content_end - CTK_LONG_PADDING_SIZE, CTK_LONG_PADDING_SIZE) >=
                0) ||
           ctk_check_packet_events(packet).has_suspect_end;
}

static bool is_complete(const struct ctk_channel *channel, const struct ctk_packet_range *packet)
{
    if (channel->is_preallocated)
        return get_final_padding_byte(packet) != channel->padding_byte;
    struct ctk_packet_check check = ctk_check_packet_events(packet);
    return !check.is_torn && !check.has_suspect_end;
}

/* When reading stops, the last packet is read as in a finished file, unless its events show that it
 * is partly written. */
static bool is_omitted_at_stop(struct ctk_live *live, struct ctk_channel *channel,
                               const struct ctk_packet_range *packet)
{
    if (channel->is_preallocated && is_complete(channel, packet))
        return false;
    struct ctk_packet_check check = ctk_check_packet_events(packet);
    if (!check.is_torn && !(check.has_suspect_end && channel->is_preallocated))
        return false;
    if (!check.is_torn && !channel->last_packet.is_omitted)
        ctk_add_diagnostic(
            &live->source->diagnostics,
            (ctk_notice){CTK_NOTICE_WARNING, .path = packet->file->path, .offset = packet->begin},
            "left out the last packet, whose last event seems to be partly written; reading "
            "without --follow includes it");
    return channel->last_packet.is_omitted = true;
}

static bool is_finished(struct ctk_channel *channel, const struct ctk_packet_range *packet)
{
    struct ctk_last_packet *last = &channel->last_packet;
    int64_t now_ms = ctk_get_monotonic_ms();
    bool is_new = !is_tracked(last, packet);
    if (is_new || now_ms >= last->read_ms + CHECK_INTERVAL_MS) {
        uint64_t hash = hash_content(packet);
        if (is_new || hash != last->hash)
            *last = (struct ctk_last_packet){.range = *packet, .hash = hash, .changed_ms = now_ms};
        last->read_ms = now_ms;
        last->is_finished = now_ms >= last->changed_ms + STABLE_DURATION_MS &&
                            (last->is_abandoned || is_complete(channel, packet));
    }
    return last->is_finished;
}

/* Returns the packet of the same stream that an earlier channel awaits, or null. */
static struct ctk_last_packet *find_earlier_awaited_packet(const struct ctk_live *live,
                                                           const struct ctk_channel *channel,
                                                           const struct ctk_packet_range *packet)
{
    for (size_t i = 0; packet->has_stream_id && live->channels.items[i] != channel; i++) {
        struct ctk_channel *earlier = live->channels.items[i];
        const struct ctk_packet_range *last = &earlier->last_packet.range;
        if (earlier->awaits_packet && last->file && last->file->group == packet->file->group &&
            last->stream_class->id == packet->stream_class->id &&
            last->stream_id == packet->stream_id)
            return &earlier->last_packet;
    }
    return nullptr;
}

bool ctk_should_await_packet(struct ctk_live *live, struct ctk_channel *channel,
                             const struct ctk_packet_range *packet, bool has_successor)
{
    if (channel->file.memory_buffer || !channel->file.is_growing)
        return false;
    bool is_incomplete = !has_successor && may_be_partly_written(channel, packet);
    if (live->is_stopping)
        return is_incomplete && is_omitted_at_stop(live, channel, packet);
    is_incomplete = is_incomplete && !is_finished(channel, packet);
    /* The packet's stream must not time out as idle during the wait. */
    if (is_incomplete)
        live->idle_timeout_ms =
            CTK_MAX(live->idle_timeout_ms, CTK_DEFAULT_IDLE_TIMEOUT_MS + STABLE_DURATION_MS);
    /* A stream's next file must not overtake the packet that is awaited in its previous file. */
    struct ctk_last_packet *earlier_packet =
        channel->queue ? nullptr : find_earlier_awaited_packet(live, channel, packet);
    if (earlier_packet)
        earlier_packet->is_abandoned = true;
    return channel->awaits_packet = is_incomplete || earlier_packet;
}

static bool has_packet_sizes(const struct ctk_schema *schema)
{
    return schema->stream_classes.count &&
           ctk_get_scope_roles(schema->stream_classes.items[0]->packet_context) &
               (CTK_ROLE(TOTAL_LENGTH) | CTK_ROLE(CONTENT_LENGTH));
}

uint64_t ctk_find_written_size(struct ctk_channel *channel, uint64_t size)
{
    if (has_packet_sizes(channel->file.schema) || size == channel->received_size)
        return size;
    int64_t start_ms = ctk_get_monotonic_ms();
    if (size == channel->preallocated_size && start_ms < channel->next_scan_ms)
        return channel->received_size;
    struct ctk_file file = channel->file;
    file.size = size;
    ctk_file_classify_content(&file);
    if (size - file.padding_start < CTK_LONG_PADDING_SIZE && size != channel->preallocated_size)
        return size;
    int64_t end_ms = ctk_get_monotonic_ms();
    channel->next_scan_ms = end_ms + SCAN_PAUSE_FACTOR * (end_ms - start_ms);
    channel->preallocated_size = size;
    return CTK_MAX(file.padding_start, channel->received_size);
}
