/* Definitions that all platforms share. Include the tracer's header first. Unless the tracer has
 * the prefix `barectf_` and a stream named `default`, define CTFKIT_TRACER and CTFKIT_STREAM
 * before including a platform. */
#ifndef CTFKIT_PLATFORM_H
#define CTFKIT_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

#ifndef CTFKIT_TRACER
#define CTFKIT_TRACER(name) barectf_##name
#endif

#ifndef CTFKIT_STREAM
#define CTFKIT_STREAM(name) CTFKIT_TRACER(default_##name)
#endif

/* Define this to pass the values of a packet context's extra members. */
#ifndef CTFKIT_OPEN_PACKET
#define CTFKIT_OPEN_PACKET(context) CTFKIT_STREAM(open_packet)(context)
#endif

typedef struct CTFKIT_STREAM(ctx) ctfkit_context;
/* The caller sets the clock callback; the platform sets the others. */
typedef struct CTFKIT_TRACER(platform_callbacks) ctfkit_callbacks;

/* The context is the first member of every platform structure. */
static inline void ctfkit_open_packet(void *platform)
{
    CTFKIT_OPEN_PACKET((ctfkit_context *)platform);
}

#endif
