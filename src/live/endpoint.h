/* URLs, sockets and serial devices. */
#ifndef CTK_LIVE_ENDPOINT_H
#define CTK_LIVE_ENDPOINT_H

#include <ctfkit/common.h>

/* How long a peer may take to accept a connection or to reply. */
#define CTK_NETWORK_TIMEOUT_MS 20000

enum ctk_scheme { CTK_NO_SCHEME, CTK_TCP, CTK_UDP, CTK_RELAY };

enum ctk_scheme ctk_get_url_scheme(const char *input);

/* Connects to SCHEME://HOST:PORT, or for UDP binds to it, and stores the part of `url` after the
 * port in `*url_path`. Returns the descriptor, or -1 on failure. */
int ctk_open_socket(const char *url, const char **url_path, ctk_error *error);

/* Makes a terminal pass every byte unchanged, and discards its pending input. A `baud` of 0 keeps
 * its speed. Fails with CTK_ERR_ARGUMENT for a nonstandard `baud`. */
ctk_status ctk_set_raw_mode(int descriptor, const char *path, unsigned baud, ctk_error *error);

#endif
