/* Errors, diagnostics and progress on standard error. */
#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PRINTED_PER_KIND = 100, PROGRESS_DELAY_MS = 500, PROGRESS_INTERVAL_MS = 100 };

static bool is_progress_shown;

void clear_progress(void)
{
    if (is_progress_shown)
        fputs("\r\033[K", stderr);
    is_progress_shown = false;
}

int64_t get_monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void show_progress(void *, uint64_t bytes_done, uint64_t bytes_total)
{
    static int64_t next_update_ms;
    int64_t now_ms = get_monotonic_ms();
    if (!next_update_ms)
        next_update_ms = isatty(STDERR_FILENO) ? now_ms + PROGRESS_DELAY_MS : INT64_MAX;
    if (now_ms < next_update_ms || !bytes_total)
        return;
    next_update_ms = now_ms + PROGRESS_INTERVAL_MS;
    is_progress_shown = true;
    fprintf(stderr, "\rctfkit: %.0f%% of %s MiB\033[K",
            100.0 * (double)bytes_done / (double)bytes_total, format_count(bytes_total >> 20).text);
}

static void print_message(const char *format, va_list arguments, const char *suffix)
{
    char raw[2048], printable[sizeof raw];
    vsnprintf(raw, sizeof raw, format, arguments);
    ctk_printable(printable, sizeof printable, raw);
    clear_progress();
    fprintf(stderr, "ctfkit: %s%s\n", printable, suffix);
}

void print_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments, "");
    va_end(arguments);
}

void exit_with_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments, " (see --help)");
    va_end(arguments);
    exit(EXIT_USAGE);
}

void add_hint(ctk_error *error, const char *hint)
{
    size_t length = strlen(error->message);
    snprintf(error->message + length, sizeof error->message - length, "; %s", hint);
}

enum exit_status report_error(const ctk_error *error)
{
    /* EPIPE means that the consumer, such as head(1), has exited, which needs no message. */
    if (error->system_error != EPIPE)
        print_error("%s", error->message);
    if (*error->excerpt)
        fprintf(stderr, "%s\n", error->excerpt);
    return EXIT_FAILED;
}

enum exit_status report_option_error(const ctk_error *error)
{
    report_error(error);
    return error->status == CTK_ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

enum exit_status report_write_failure(void)
{
    if (errno != EPIPE)
        print_error("can't write the output: %s", strerror(errno));
    return EXIT_FAILED;
}

enum exit_status finish_output(enum exit_status status)
{
    return fflush(stdout) == 0 && !ferror(stdout) ? status : report_write_failure();
}

struct count_text format_count(uint64_t number)
{
    struct count_text result =
        number < 1000 ? (struct count_text){""} : format_count(number / 1000);
    size_t size = strlen(result.text);
    snprintf(result.text + size, sizeof result.text - size, size ? ",%03d" : "%d",
             (int)(number % 1000));
    return result;
}

struct diagnostic_text format_diagnostic(const ctk_notice *notice, const char *label,
                                         const ctk_text_options *time_options)
{
    char path[1024], position[48] = "", range[2 * CTK_TIME_TEXT_SIZE + 32] = "";
    ctk_printable(path, sizeof path, notice->path);
    if (notice->line)
        snprintf(position, sizeof position, ":%u:%u", notice->line, notice->column);
    else if (notice->offset != CTK_NO_OFFSET)
        snprintf(position, sizeof position, ": byte %" PRIu64, notice->offset);

    char begin[CTK_TIME_TEXT_SIZE], end[CTK_TIME_TEXT_SIZE];
    ctk_format_time(begin, notice->begin, time_options->time_format, time_options->utc);
    ctk_format_time(end, notice->end, time_options->time_format, time_options->utc);
    if (notice->begin != CTK_NO_TIME && notice->end != CTK_NO_TIME)
        snprintf(range, sizeof range, " between [%s] and [%s]", begin, end);
    else if (notice->begin != CTK_NO_TIME)
        snprintf(range, sizeof range, " after [%s]", begin);
    else if (notice->end != CTK_NO_TIME)
        snprintf(range, sizeof range, " before [%s]", end);

    struct diagnostic_text result;
    snprintf(result.text, sizeof result.text, "%s%s: %s%s%s", path, position, label,
             notice->message, range);
    return result;
}

static void report_repeats(struct reporter *reporter)
{
    if (reporter->repeat_count)
        print_error("the same in %s more %s", format_count(reporter->repeat_count).text,
                    reporter->repeat_count == 1 ? "place" : "places");
    reporter->repeat_count = 0;
}

static void report_diagnostic(void *context, const ctk_notice *notice)
{
    struct reporter *reporter = context;
    if (notice->kind == CTK_NOTICE_REMARK)
        return;
    struct diagnostic_counter *counter = &reporter->counters[notice->kind];
    counter->count++;
    counter->sum += notice->count;
    if (counter->printed_count == MAX_PRINTED_PER_KIND)
        return;
    bool has_time = notice->begin != CTK_NO_TIME || notice->end != CTK_NO_TIME;
    if (!has_time && notice->path == reporter->last_path &&
        strcmp(notice->message, reporter->last_message) == 0) {
        reporter->repeat_count++;
        return;
    }
    report_repeats(reporter);
    counter->printed_count++;
    reporter->last_path = notice->path;
    snprintf(reporter->last_message, sizeof reporter->last_message, "%s", notice->message);
    const char *label = notice->kind == CTK_NOTICE_DAMAGE ? "" : "warning: ";
    print_error("%s", format_diagnostic(notice, label, reporter->time_options).text);
}

void show_progress_until_done(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
    if (bytes_done < bytes_total)
        show_progress(context, bytes_done, bytes_total);
    else
        clear_progress();
}

ctk_listener create_listener(struct reporter *reporter, bool shows_progress)
{
    return (ctk_listener){report_diagnostic, shows_progress ? show_progress : nullptr, reporter};
}

enum exit_status finish_reporter(struct reporter *reporter)
{
    static const char *const sum_labels[] = {
        [CTK_NOTICE_DAMAGE] = "bytes were skipped",
        [CTK_NOTICE_DISCARDED_EVENTS] = "events were discarded by the tracer",
        [CTK_NOTICE_LOST_PACKETS] = "packets were lost by the tracer",
    };
    clear_progress();
    report_repeats(reporter);
    for (ctk_notice_kind kind = 0; kind < CTK_NOTICE_REMARK; kind++) {
        const struct diagnostic_counter *counter = &reporter->counters[kind];
        const char *hint =
            counter->printed_count == MAX_PRINTED_PER_KIND ? "; `ctfkit check` lists them all" : "";
        if (kind == CTK_NOTICE_WARNING && *hint)
            print_error("there were %s warnings%s", format_count(counter->count).text, hint);
        else if (kind != CTK_NOTICE_WARNING && counter->count > 1)
            print_error("in all, %s %s in %s places%s", format_count(counter->sum).text,
                        sum_labels[kind], format_count(counter->count).text, hint);
    }
    return reporter->counters[CTK_NOTICE_DAMAGE].count ? EXIT_DAMAGE : EXIT_DONE;
}
