/* Statuses, errors, diagnostics and limits. These conventions hold throughout the API:
 * - A pointer argument must not be null unless its comment allows it. It need not outlive the call
 *   unless its comment requires that.
 * - A function with an `error` parameter fills it in on failure. It then returns `error->status`,
 *   or null or false if that is its result type. After a success, `*error` is unspecified.
 * - Any such function can fail with CTK_ERR_MEMORY. Comments list only the other statuses.
 * - An options struct starts with `size`, which the caller sets to sizeof the struct. Zero selects
 *   the default of every other member, and a null `options` selects all defaults.
 * - A `listener` parameter may be null. */
#ifndef CTFKIT_COMMON_H
#define CTFKIT_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CTK_VERSION "0.1.0"

#ifdef __cplusplus
#define CTK_API extern "C" __attribute__((visibility("default")))
#else
#define CTK_API __attribute__((visibility("default")))
#endif

/* Input limits. Metadata that exceeds one gives CTK_ERR_UNSUPPORTED; a packet or an event that does
 * is skipped with a diagnostic. */
#define CTK_MAX_METADATA_SIZE (128U << 20) /* bytes */
#define CTK_MAX_NESTING 128U               /* depth of nested compound fields */
#define CTK_MAX_FIELDS 4000000U            /* in one trace's classes, with aliases expanded */
#define CTK_MAX_EVENT_SIZE (256U << 20)    /* bytes */
#define CTK_MAX_DECODED_SIZE (256U << 20)  /* bytes of a compressed or encrypted packet */
#define CTK_MAX_EMPTY_VALUES 1000000U      /* zero-length array elements in one event */
#define CTK_MAX_EVENT_MARKS (32U << 20)    /* variable-size parts of one event */
#define CTK_MAX_NUMBER_BITS 4096U          /* of an integer or a bit array */

/* Buffer sizes, in bytes, that hold any number in binary and as decimal text. */
#define CTK_MAX_NUMBER_SIZE (CTK_MAX_NUMBER_BITS / 8)
#define CTK_NUMBER_TEXT_SIZE (CTK_MAX_NUMBER_BITS / 3)

/* Times are nanoseconds from the origin of the clock. CTK_NO_TIME marks an absent time. */
#define CTK_NO_TIME INT64_MIN
#define CTK_TIME_MIN (INT64_MIN + 1)
#define CTK_TIME_MAX (INT64_MAX - 2)
#define CTK_NO_OFFSET UINT64_MAX

typedef enum ctk_status {
    CTK_OK,
    CTK_ERR_MEMORY,      /* an allocation failed */
    CTK_ERR_SYSTEM,      /* a system call failed; see `system_error` */
    CTK_ERR_ARGUMENT,    /* an argument is invalid, or invalid in the object's state */
    CTK_ERR_NO_TRACE,    /* the input contains no trace */
    CTK_ERR_METADATA,    /* the metadata is malformed */
    CTK_ERR_UNSUPPORTED, /* an unknown extension, an exceeded limit, or a disabled feature */
    CTK_ERR_CLOCKS,      /* a stream has no clock, or the clocks cannot be correlated */
    CTK_ERR_KEY,         /* the trace is encrypted, and the key is missing or wrong */
    CTK_ERR_CANCELLED,   /* the reader's `should_stop` returned true; `system_error` is EINTR */
} ctk_status;

/* Describes a failure. Control bytes from the input are escaped in both strings. */
typedef struct ctk_error {
    ctk_status status;
    int system_error;   /* an errno value, or 0 */
    char message[1024]; /* one line: file, position and cause */
    char excerpt[512];  /* empty, or a line of metadata and a caret below it */
} ctk_error;

typedef enum ctk_notice_kind {
    CTK_NOTICE_DAMAGE,           /* data was skipped: `count` bytes, where that is known */
    CTK_NOTICE_DISCARDED_EVENTS, /* the tracer discarded `count` events; 0 if unknown */
    CTK_NOTICE_LOST_PACKETS,     /* `count` packets are missing from the sequence */
    CTK_NOTICE_WARNING,          /* no data is lost, but the result may be unexpected */
    CTK_NOTICE_REMARK,           /* informational; relevant only to validation */
} ctk_notice_kind;

/* A non-fatal diagnostic. Its strings are valid as long as its batch, or during the callback that
 * receives it. */
typedef struct ctk_notice {
    ctk_notice_kind kind;
    bool violation;      /* the input violates the specification */
    const char *path;    /* the file that it concerns */
    uint64_t offset;     /* byte offset in the file, or CTK_NO_OFFSET */
    unsigned line;       /* in metadata text, from 1; otherwise 0 */
    unsigned column;     /* in metadata text, from 1; otherwise 0 */
    const char *message; /* one line, with control bytes escaped */
    uint64_t count;      /* see ctk_notice_kind */
    int64_t begin, end;  /* time range of a loss, or CTK_NO_TIME */
    size_t index;        /* number of events that precede it in its batch */
} ctk_notice;

/* Callbacks for diagnostics and progress. They run on the thread that called the library, and
 * receive `context`. Either may be null. `bytes_done` and `bytes_total` measure the input. */
typedef struct ctk_listener {
    void (*notice)(void *context, const ctk_notice *notice);
    void (*progress)(void *context, uint64_t bytes_done, uint64_t bytes_total);
    void *context;
} ctk_listener;

/* Copies `text` to `buffer`, with control bytes and invalid UTF-8 as escape sequences. Writes at
 * most `size` bytes, including the null terminator, and truncates between characters. An input byte
 * expands to at most 4 bytes. */
CTK_API void ctk_printable(char *buffer, size_t size, const char *text);

/* Removes the staging directories of the calling thread's unfinished conversions, imports and other
 * outputs. Call it only from a signal handler that then terminates the process. */
CTK_API void ctk_remove_unfinished(void);

#endif
