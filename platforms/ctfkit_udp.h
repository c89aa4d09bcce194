/* Sends each packet as one UDP datagram, through BSD sockets. */
#ifndef CTFKIT_UDP_H
#define CTFKIT_UDP_H

#include "ctfkit_sink.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

struct ctfkit_udp {
    struct ctfkit_sink sink;
    int descriptor;
    uint32_t unsent_packets; /* a reader sees them as gaps in the sequence numbers */
};

static inline void ctfkit_udp_write(struct ctfkit_sink *sink, const uint8_t *bytes, uint32_t size)
{
    struct ctfkit_udp *udp = (struct ctfkit_udp *)sink;
    const int saved_errno = errno;
    ssize_t count;
    do
        count = send(udp->descriptor, bytes, size, 0);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        udp->unsent_packets++;
    errno = saved_errno;
}

/* Connects a socket to `address`. `packet` is a buffer of `size` bytes. Returns the context for
 * the tracing functions, or null with errno set. */
static inline ctfkit_context *ctfkit_udp_open(struct ctfkit_udp *udp,
                                              const struct sockaddr *address,
                                              socklen_t address_size, uint8_t *packet,
                                              uint32_t size, ctfkit_callbacks callbacks)
{
    udp->descriptor = socket(address->sa_family, SOCK_DGRAM, 0);
    if (udp->descriptor < 0)
        return NULL;
    if (connect(udp->descriptor, address, address_size) != 0) {
        const int error = errno;
        close(udp->descriptor);
        errno = error;
        return NULL;
    }
    udp->unsent_packets = 0;
    udp->sink.write = ctfkit_udp_write;
    udp->sink.has_room = NULL;
    return ctfkit_sink_start(&udp->sink, packet, size, callbacks);
}

/* Sends the last packet and closes the socket. */
static inline void ctfkit_udp_close(struct ctfkit_udp *udp)
{
    CTFKIT_TRACER(flush)(&udp->sink.context);
    close(udp->descriptor);
}

#endif
