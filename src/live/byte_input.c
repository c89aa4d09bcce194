/* The input source for a byte stream: a pipe, a serial device or a TCP connection. */
#include "live/endpoint.h"
#include "live/live.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

struct byte_input {
    struct ctk_input_source base;
    struct ctk_channel *channel;
    bool is_terminal;
};

static ctk_status poll_bytes(struct ctk_input_source *base, struct ctk_live *live, ctk_error *error)
{
    const struct byte_input *input = (struct byte_input *)base;
    struct ctk_channel *channel = input->channel;
    /* A serial device has no flow control, so pausing it would lose bytes. */
    base->is_paused = channel->is_ahead && !input->is_terminal && !live->is_stopping;
    if (base->is_paused)
        return CTK_OK;
    /* Standard input is shared with other processes, so poll() replaces O_NONBLOCK. */
    for (size_t remaining_size = CTK_LIVE_READ_SIZE;
         remaining_size && !base->has_ended &&
         poll(&(struct pollfd){.fd = base->descriptor, .events = POLLIN}, 1, 0) > 0;) {
        uint8_t *bytes = ctk_channel_reserve(channel, remaining_size);
        if (!bytes)
            return ctk_fail_memory(error);
        ssize_t count = read(base->descriptor, bytes, remaining_size);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        channel->has_ended = base->has_ended = count <= 0;
        /* A terminal reports a hang-up as EIO. */
        if (count < 0)
            return errno == EIO && input->is_terminal ? CTK_OK
                                                      : ctk_fail_system(error, channel->file.path);
        ctk_channel_commit(channel, (size_t)count);
        live->replay_size += (size_t)count;
        remaining_size -= (size_t)count;
    }
    return CTK_OK;
}

ctk_status ctk_open_byte_input(struct ctk_live *live, const char *path,
                               const ctk_reader_options *options, ctk_error *error)
{
    struct byte_input *input = ctk_add_input_source(
        live, sizeof *input,
        (struct ctk_input_source){.poll = poll_bytes, .descriptor = -1, .next_poll_ms = CTK_NEVER});
    if (!input)
        return ctk_fail_memory(error);
    input->channel = ctk_add_channel_with_metadata(live, path, options->metadata, error);
    if (!input->channel)
        return error->status;
    input->channel->is_lossy = true;
    const char *url_path;
    bool is_socket = ctk_get_url_scheme(path) == CTK_TCP, is_stdin = strcmp(path, "-") == 0;
    int descriptor = input->base.descriptor =
        is_socket  ? ctk_open_socket(path, &url_path, error)
        : is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                   : open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return is_socket ? error->status : ctk_fail_system(error, path);
    fcntl(descriptor, F_SETPIPE_SZ, CTK_LIVE_READ_SIZE);
    input->is_terminal = isatty(descriptor);
    input->base.may_replay = !input->is_terminal;
    /* Raw mode would disable Ctrl-C on the controlling terminal. */
    if (input->is_terminal && tcgetpgrp(descriptor) >= 0)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "%s: this is your terminal; pipe the stream in, or name its device",
                        input->channel->file.path);
    return input->is_terminal ? ctk_set_raw_mode(descriptor, path, options->baud, error) : CTK_OK;
}
