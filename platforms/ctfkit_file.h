/* Writes a data stream file on a POSIX system. */
#ifndef CTFKIT_FILE_H
#define CTFKIT_FILE_H

#include "ctfkit_sink.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct ctfkit_file {
    struct ctfkit_sink sink;
    int descriptor;
    int error; /* errno of the first failure, after which events are dropped */
};

static inline void ctfkit_file_write(struct ctfkit_sink *sink, const uint8_t *bytes, uint32_t size)
{
    struct ctfkit_file *file = (struct ctfkit_file *)sink;
    const int saved_errno = errno;
    for (uint32_t offset = 0; offset < size && !file->error;) {
        const ssize_t count = write(file->descriptor, bytes + offset, size - offset);
        if (count >= 0)
            offset += (uint32_t)count;
        else if (errno != EINTR)
            file->error = errno;
    }
    errno = saved_errno;
}

static inline int ctfkit_file_has_room(struct ctfkit_sink *sink, uint32_t size)
{
    (void)size;
    return !((struct ctfkit_file *)sink)->error;
}

/* Creates or truncates the file at `path`. `packet` is a buffer of `size` bytes. Returns the
 * context for the tracing functions, or null with errno set. */
static inline ctfkit_context *ctfkit_file_open(struct ctfkit_file *file, const char *path,
                                               uint8_t *packet, uint32_t size,
                                               ctfkit_callbacks callbacks)
{
    file->descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    file->error = 0;
    file->sink.write = ctfkit_file_write;
    file->sink.has_room = ctfkit_file_has_room;
    return file->descriptor < 0 ? NULL : ctfkit_sink_start(&file->sink, packet, size, callbacks);
}

/* Writes the last packet and closes the file. Returns 0, or the errno of the first failure. */
static inline int ctfkit_file_close(struct ctfkit_file *file)
{
    CTFKIT_TRACER(flush)(&file->sink.context);
    if (close(file->descriptor) != 0 && !file->error)
        file->error = errno;
    return file->error;
}

#endif
