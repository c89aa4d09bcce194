/* Declarations that the commands share. The commands use only the public API of the library. A
 * function that returns an `enum exit_status` has already printed the cause of any failure. */
#ifndef CTK_CLI_CLI_H
#define CTK_CLI_CLI_H

#include "time_bound.h"

#include <ctfkit/ctfkit.h>
#include <stdio.h>
#include <time.h>

static constexpr int64_t NS_PER_SECOND = 1'000'000'000;

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_DAMAGE, EXIT_CONDITION };

/* Groups of common options. A command accepts those in its `groups` mask. */
enum option_group {
    INPUT_OPTIONS = 1 << 0,
    READER_OPTIONS = 1 << 1,
    SELECTION_OPTIONS = 1 << 2,
    OUTPUT_OPTIONS = 1 << 3,
    GLOBAL_OPTIONS = 1 << 4,
    SYMBOL_OPTIONS = 1 << 5,
};

/* An option of one command or format, whose value is looked up by name after parsing. A list of
 * them ends with an entry whose `name` is null. */
struct command_option {
    const char *name;
    const char *value_name; /* placeholder in the help; null if the option takes no value */
    const char *help;
    char letter; /* the short form, or 0 */
};

enum color_mode { COLOR_AUTO, COLOR_NEVER, COLOR_ALWAYS };

/* The parsed command line. Its strings point into argv. */
struct arguments {
    const struct command *command;
    const struct format *format;
    const char *const *inputs;
    size_t input_count;
    ctk_reader_options reader;
    ctk_text_options text;
    const char *output_path, *key_path;
    enum color_mode color;
    struct time_bound begin, end;
    int64_t offset_seconds, offset_nanoseconds;
    /* Each occurrence of a command option, in command-line order. */
    struct option_argument {
        const struct command_option *option;
        const char *value;
    } *options;
    size_t option_count;
};

struct command {
    const char *name;
    const char *usage, *summary;
    unsigned groups;                      /* mask of `enum option_group` */
    const struct command_option *options; /* may be null */
    enum exit_status (*run)(const struct arguments *arguments);
    bool is_input_optional;
};

/* An output format of `convert`. */
struct format {
    const char *name, *summary;
    const struct command_option *options; /* may be null */
    /* Exactly one callback is set. `write` produces a single file on `descriptor`: standard output,
     * or the staged file for -w. `run` opens its own inputs and outputs. */
    ctk_status (*write)(ctk_reader *reader, const struct arguments *arguments, int descriptor,
                        const ctk_listener *listener, ctk_error *error);
    enum exit_status (*run)(const struct arguments *arguments);
    /* Partial output is usable, so with live input the file is published at once. */
    bool is_line_oriented;
    bool supports_symbols;
};

/* main.c */
/* Both lists are null-terminated, and their first entry is the default. */
extern const struct command *const commands[];
extern const struct format *const formats[];
/* Like calloc, but exits on failure. */
void *allocate_or_exit(size_t count, size_t size);

/* command_line.c */
/* Fills in `*arguments`; the caller frees `arguments->options`. Exits on a usage error, and after
 * --help or --version. */
void parse_arguments(int argc, char **argv, struct arguments *arguments);

/* option_values.c */

/* Returns the last value of the command option `name`: "" if it takes no value, or null if it is
 * absent. */
const char *get_option_value(const struct arguments *arguments, const char *name);
/* Returns all values of the option `name`, as a null-terminated array that the caller frees. */
const char **get_option_values(const struct arguments *arguments, const char *name);
size_t count_option_values(const struct arguments *arguments, const char *name);
/* Parses `text`, the value of --`option`, as decimal or 0x hexadecimal. Exits with a usage error
 * unless it is from `min` to `max`. */
int64_t parse_integer(const char *option, const char *text, int64_t min, int64_t max);
/* Returns the index of `text` in the null-terminated `choices`, or exits with a usage error. */
unsigned parse_choice(const char *option, const char *text, const char *const *choices);
/* Returns 1 or 2 for --ctf-version, or 0 if it is absent. Exits if it is invalid. */
unsigned get_ctf_version(const struct arguments *arguments);

/* convert.c */
/* Opens the inputs, applies the selection, time range and symbol options, and sets `*status`.
 * Returns a reader to release with close_inputs, or null after printing an error. */
ctk_reader *open_inputs(const struct arguments *arguments, enum exit_status *status);
void close_inputs(ctk_reader *reader);
/* Opens the inputs and the output file, and calls `format->write`. */
enum exit_status write_file(const struct format *format, const struct arguments *arguments);

/* coding.c */
/* If --key-file is set, reads it into `*key` and points `arguments->reader.key` there. Returns
 * false after printing an error. */
bool load_key(struct arguments *arguments, ctk_key *key);
/* Parses --compress and --checksum. Exits if either is invalid. */
ctk_coding get_coding(const struct arguments *arguments);

/* signals.c: SIGINT, SIGTERM and SIGHUP. */
/* Call this before staging any output: until then, a signal terminates without cleanup. */
void install_signal_handlers(void);
/* Makes the first signal stop `reader` instead of terminating. Pass null before closing it. */
void set_live_reader(ctk_reader *reader);

/* relay.c */
/* Returns whether `input` is the URL of an LTTng relay, without a session. */
bool is_relay_url(const char *input);
enum exit_status list_sessions(const char *url);

/* output_file.c: a file that is published only when it is complete. */
struct output_file {
    int descriptor;
    ctk_output *output; /* null for standard output */
};
/* Opens `path`, or standard output if it is null. The file is no more readable than the files of
 * `reader`, or only by the owner if `reader` is null. Returns false after printing an error, such
 * as that `path` is an input. */
bool open_output(struct output_file *file, const char *path, const ctk_reader *reader);
/* Like open_output, with the file at `input_path` as the only input. */
bool open_generated_output(struct output_file *file, const char *path, const char *input_path);
/* Publishes `file` now. Returns false after printing an error; `file` must still be closed. */
bool publish_output(struct output_file *file);
/* Publishes `file`, or discards it if `status` is a failure. Returns the final status. */
enum exit_status close_output(struct output_file *file, enum exit_status status);
/* Like close_output, after adding the files that `reader` has opened since open_output. */
enum exit_status close_reader_output(struct output_file *file, const ctk_reader *reader,
                                     enum exit_status status);

/* selection.c */
extern const struct command_option selection_options[];
/* Returns the --shift of each input in nanoseconds, as an array that the caller frees, or null
 * without --shift. Exits if a value is invalid. */
int64_t *parse_input_offsets(const struct arguments *arguments);
#define WITH_OPTION                                                                                \
    {"with", "LIST", "add derived fields: @tid, @pid, @comm, @cpu, @host, @event, @segment"}
enum exit_status apply_selection(ctk_reader *reader, const struct arguments *arguments);

/* model_options.c */
#define PAIR_OPTION                                                                                \
    {"pair", "BEGIN,END[,FIELD]", "these events also make spans, as in '*_lock,*_unlock'"}
#define PROFILE_OPTION {"profile", "FILE", "read what a tracer's events mean from this file"}

/* --pair, --match and --profile. */
struct model_arguments {
    ctk_model_options options;
    const char *syntax_error; /* null if the options are well formed */
    char **pair_texts, **match_texts;
};
void parse_model_options(const struct arguments *arguments, struct model_arguments *model);
void free_model_options(struct model_arguments *model);
/* Parses --kind, --span and --min-duration, or exits with a usage error. The caller frees
 * `name_globs`. */
ctk_span_filter parse_span_filter(const struct arguments *arguments);
/* Returns the comma-separated items of all values of the option `name`, as a null-terminated array
 * that the caller frees. */
const char **split_option_values(const struct arguments *arguments, const char *name);

/* diff.c */
/* The options that `analyze` and `diff` share. */
#define SPAN_GROUP_OPTIONS                                                                         \
    {"kind", "KIND",                                                                               \
     "only spans of this kind: syscall, irq, softirq, wakeup, block, function, callback or user"}, \
        {"span", "GLOB", "only spans with this name; may be repeated"},                            \
        {"min-duration", "TIME", "only spans that last at least this long"},                       \
        {"by", "FIELD[,FIELD]",                                                                    \
         "also group spans by these fields, or by @tid, @pid, @comm, @cpu or @host"}
#define MATCH_OPTION                                                                               \
    {"match", "BEGIN,END,FIELD[=END_FIELD]", "pair these events by a key, across threads"}

/* --fail-if. It must not be moved, because `options` points to it. */
struct condition_arguments {
    ctk_conditions options;
    bool has_violation;
};
/* Exits if a condition is invalid. */
void parse_conditions(const struct arguments *arguments, bool allows_changes,
                      struct condition_arguments *conditions);
/* Frees `conditions`. Returns EXIT_CONDITION if one held and `status` is no failure, and otherwise
 * `status`. */
enum exit_status finish_conditions(struct condition_arguments *conditions, enum exit_status status);

/* symbols.c */
extern const struct command_option symbol_options[];
/* Returns the name of a symbol option that is present, or null. Any of them enables
 * symbolization. */
const char *find_symbol_option(const struct arguments *arguments);
enum exit_status apply_symbols(ctk_reader *reader, const struct arguments *arguments);

/* time_bound.c */
/* Seeks the reader to the range that the arguments give, if any. */
enum exit_status apply_time_range(ctk_reader *reader, const struct arguments *arguments);

/* diagnostics.c */
/* Prints "ctfkit: " and the message to standard error, with control bytes escaped. */
[[gnu::format(printf, 1, 2)]] void print_error(const char *format, ...);
[[noreturn, gnu::format(printf, 1, 2)]] void exit_with_usage_error(const char *format, ...);
/* Appends `hint` to `error->message`. */
void add_hint(ctk_error *error, const char *hint);
/* Prints `error`, unless it is EPIPE. Returns EXIT_FAILED. */
enum exit_status report_error(const ctk_error *error);
/* Like report_error, but returns EXIT_USAGE for CTK_ERR_ARGUMENT. */
enum exit_status report_option_error(const ctk_error *error);
/* Prints errno as a write error, unless it is EPIPE. Returns EXIT_FAILED. */
enum exit_status report_write_failure(void);
/* Flushes standard output. Returns `status`, or EXIT_FAILED if any write to it failed. */
enum exit_status finish_output(enum exit_status status);
/* A count with thousands separators, such as "262,060". */
struct count_text {
    char text[32];
};
struct count_text format_count(uint64_t number);
/* "path: byte 12: ", followed by `label`, the message, and any time range. */
struct diagnostic_text {
    char text[2400];
};
struct diagnostic_text format_diagnostic(const ctk_notice *notice, const char *label,
                                         const ctk_text_options *time_options);
/* Async-signal-safe. */
int64_t get_monotonic_ms(void);
/* A ctk_listener callback. Prints only if standard error is a terminal, at a limited rate. */
void show_progress(void *context, uint64_t bytes_done, uint64_t bytes_total);
/* The same, but clears the line at the end, for a report that follows on the same terminal. */
void show_progress_until_done(void *context, uint64_t bytes_done, uint64_t bytes_total);
void clear_progress(void);

/* Prints and counts diagnostics. Initialize `time_options`, and zero the rest. */
struct reporter {
    const ctk_text_options *time_options;
    struct diagnostic_counter {
        uint64_t count, printed_count;
        uint64_t sum;              /* of ctk_notice.count */
    } counters[CTK_NOTICE_REMARK]; /* by kind; remarks are ignored */
    /* Consecutive duplicates of the last printed diagnostic are only counted. */

    const char *last_path;
    char last_message[1024];
    uint64_t repeat_count;
};
ctk_listener create_listener(struct reporter *reporter, bool shows_progress);
/* Prints the totals. Returns EXIT_DAMAGE if corrupt data was skipped, and otherwise EXIT_DONE. */
enum exit_status finish_reporter(struct reporter *reporter);

#endif
