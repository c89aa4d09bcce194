/* Listing the sessions of an LTTng relay. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

bool is_relay_url(const char *input)
{
    const char *host = strstr(input, "://"), *path = host ? strchr(host + 3, '/') : nullptr;
    return host && strncmp(input, "net", 3) == 0 && (!path || !path[1]);
}

static void print_session(void *context, const ctk_live_session *session)
{
    const char *url = context;
    char line[1024], printable[4 * sizeof line];
    snprintf(line, sizeof line,
             "%.*s/host/%s/%s (timer = %" PRIu32 ", %" PRIu32 " stream(s), %" PRIu32
             " client(s) connected)",
             (int)strlen(url) - (strchr(url, 0)[-1] == '/'), url, session->host, session->name,
             session->timer, session->streams, session->clients);
    ctk_printable(printable, sizeof printable, line);
    puts(printable);
}

enum exit_status list_sessions(const char *url)
{
    ctk_error error;
    return ctk_list_live_sessions(url, print_session, (void *)url, &error) == CTK_OK
               ? finish_output(EXIT_DONE)
               : report_error(&error);
}
