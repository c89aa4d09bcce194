/* Events as lines of text, in the format of Babeltrace 2. */
#ifndef CTFKIT_TEXT_H
#define CTFKIT_TEXT_H

#include <ctfkit/reader.h>

typedef enum ctk_time_format {
    CTK_TIME_OF_DAY,  /* hh:mm:ss.nnnnnnnnn */
    CTK_TIME_DATE,    /* YYYY-MM-DD hh:mm:ss.nnnnnnnnn */
    CTK_TIME_SECONDS, /* seconds from the origin of the clock */
    CTK_TIME_CYCLES,  /* the raw clock value */
} ctk_time_format;

/* Flags for ctk_text_options.names: the values that are printed with their names. */
enum {
    CTK_NAMES_PAYLOAD = 1 << 0,
    CTK_NAMES_CONTEXT = 1 << 1,
    CTK_NAMES_HEADER = 1 << 2,
    CTK_NAMES_SCOPE = 1 << 3,
    CTK_NAMES_NONE = 1 << 4,
};

/* Flags for ctk_text_options.show: the items printed between the time and the event name. */
enum {
    CTK_SHOW_TRACE = 1 << 0,
    CTK_SHOW_HOSTNAME = 1 << 1,
    CTK_SHOW_DOMAIN = 1 << 2,
    CTK_SHOW_PROCNAME = 1 << 3,
    CTK_SHOW_VPID = 1 << 4,
    CTK_SHOW_LOG_LEVEL = 1 << 5,
    CTK_SHOW_EMF_URI = 1 << 6,
    CTK_SHOW_NONE = 1 << 7,
};

typedef struct ctk_text_options {
    size_t size;                 /* sizeof this struct, as the caller compiled it */
    ctk_time_format time_format; /* default: CTK_TIME_OF_DAY */
    bool utc;                    /* show times in UTC instead of local time */
    bool no_delta;               /* omit the time since the previous event */
    bool color;                  /* use ANSI color sequences */
    unsigned names;              /* CTK_NAMES_ flags; 0: payload and context */
    unsigned show;               /* CTK_SHOW_ flags; 0: hostname, procname and vpid */
} ctk_text_options;

/* Writes the remaining events of `reader` to `descriptor`, which stays open. The output does not
 * depend on the number of jobs. Fails like ctk_reader_next, and with CTK_ERR_SYSTEM if a write
 * fails. */
CTK_API ctk_status ctk_write_text(ctk_reader *reader, int descriptor,
                                  const ctk_text_options *options, const ctk_listener *listener,
                                  ctk_error *error);

#define CTK_TIME_TEXT_SIZE 48

/* Writes `time`, in nanoseconds, to `text` as a null-terminated string in `format`. `utc` selects
 * UTC instead of local time. A negative `time`, and any time with CTK_TIME_CYCLES, is written as
 * seconds. */
CTK_API void ctk_format_time(char text[CTK_TIME_TEXT_SIZE], int64_t time, ctk_time_format format,
                             bool utc);

#endif
