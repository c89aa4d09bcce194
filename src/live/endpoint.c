#include "live/endpoint.h"

#include "base/error.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static constexpr int RECEIVE_BUFFER_SIZE = 8 << 20;

static const struct protocol {
    const char *prefix;
    enum ctk_scheme scheme;
    int family;
    const char *default_port;
} protocols[] = {
    {"tcp://", CTK_TCP, AF_UNSPEC, ""},       {"udp://", CTK_UDP, AF_UNSPEC, ""},
    {"net://", CTK_RELAY, AF_UNSPEC, "5344"}, {"net4://", CTK_RELAY, AF_INET, "5344"},
    {"net6://", CTK_RELAY, AF_INET6, "5344"}, {"", CTK_NO_SCHEME},
};

static const struct protocol *find_protocol(const char *input)
{
    const struct protocol *protocol = protocols;
    while (strncmp(input, protocol->prefix, strlen(protocol->prefix)) != 0)
        protocol++;
    return protocol;
}

enum ctk_scheme ctk_get_url_scheme(const char *input)
{
    return find_protocol(input)->scheme;
}

/* Returns a list for freeaddrinfo, or null on failure. */
static struct addrinfo *resolve_url(const char *url, const char **url_path, ctk_error *error)
{
    const struct protocol *protocol = find_protocol(url);
    const char *next = url + strlen(protocol->prefix);
    bool has_brackets = *next == '[';
    size_t size = strcspn(next += has_brackets, has_brackets ? "]" : ":/");
    char host[NI_MAXHOST], port[8], *end;
    snprintf(host, sizeof host, "%.*s", (int)size, next);
    next += size + (has_brackets && next[size]);
    unsigned long port_number = strtoul(*next == ':' ? next + 1 : protocol->default_port, &end, 10);
    *url_path = *next == ':' ? end : next;
    if (!size || !port_number || port_number > UINT16_MAX ||
        (**url_path && (**url_path != '/' || protocol->scheme != CTK_RELAY))) {
        ctk_fail(error, CTK_ERR_ARGUMENT, "%s: expected %s%s", url, protocol->prefix,
                 protocol->scheme == CTK_UDP   ? "ADDRESS:PORT, with an address of this machine"
                 : protocol->scheme == CTK_TCP ? "HOST:PORT"
                                               : "HOST[:PORT][/host/NAME/SESSION]");
        return nullptr;
    }
    snprintf(port, sizeof port, "%lu", port_number);
    struct addrinfo *addresses = nullptr,
                    hints = {.ai_family = protocol->family,
                             .ai_socktype = protocol->scheme == CTK_UDP ? SOCK_DGRAM : SOCK_STREAM};
    int status = getaddrinfo(host, port, &hints, &addresses);
    if (status)
        ctk_fail(error, CTK_ERR_SYSTEM, "%s: %s", url, gai_strerror(status));
    return status ? nullptr : addresses;
}

static bool bind_or_connect(int descriptor, const struct addrinfo *address)
{
    if (address->ai_socktype == SOCK_DGRAM) {
        /* Datagrams that overflow this buffer while the output is being written are lost. */
        setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_SIZE}, sizeof(int));
        return bind(descriptor, address->ai_addr, address->ai_addrlen) == 0;
    }
    struct timeval timeout = {CTK_NETWORK_TIMEOUT_MS / 1000};
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return connect(descriptor, address->ai_addr, address->ai_addrlen) == 0;
}

int ctk_open_socket(const char *url, const char **url_path, ctk_error *error)
{
    struct addrinfo *addresses = resolve_url(url, url_path, error);
    int descriptor = -1;
    for (const struct addrinfo *address = addresses; address && descriptor < 0;
         address = address->ai_next) {
        descriptor =
            socket(address->ai_family, address->ai_socktype | SOCK_CLOEXEC, address->ai_protocol);
        if (descriptor >= 0 && bind_or_connect(descriptor, address))
            break;
        errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
        ctk_fail_system(error, url);
        if (descriptor >= 0)
            close(descriptor);
        descriptor = -1;
    }
    if (addresses)
        freeaddrinfo(addresses);
    return descriptor;
}

ctk_status ctk_set_raw_mode(int descriptor, const char *path, unsigned baud, ctk_error *error)
{
    struct termios settings;
    if (tcgetattr(descriptor, &settings) != 0)
        return ctk_fail_system(error, path);
    cfmakeraw(&settings);
    settings.c_iflag &= ~(tcflag_t)IXOFF;
    settings.c_cflag |= CLOCAL | CREAD;
    /* glibc accepts a plain number here, as well as a B* constant. */
    if (baud && (baud < 50 || cfsetspeed(&settings, baud) != 0))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "%u is not a standard baud rate; set the device with another tool, and "
                        "leave out --baud",
                        baud);
    /* TCSAFLUSH discards earlier input, which the line discipline may have translated. */
    return tcsetattr(descriptor, TCSAFLUSH, &settings) == 0 ? CTK_OK : ctk_fail_system(error, path);
}
