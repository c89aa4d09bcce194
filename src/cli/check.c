/* The `check` command. */
#include "cli.h"

/* `context` is the ctk_text_options for times. */
static void print_finding(void *context, const ctk_notice *diagnostic)
{
    char label[16];
    snprintf(label, sizeof label, "%s: ", ctk_notice_get_severity(diagnostic));
    clear_progress();
    puts(format_diagnostic(diagnostic, label, context).text);
}

static void print_totals(const ctk_totals *totals)
{
    const struct {
        uint64_t count;
        const char *noun, *suffix;
    } items[] = {
        {totals->events, "event", " in "},
        {totals->packets, "packet", ", "},
        {totals->streams, "stream", ", "},
        {totals->traces, "trace", "\n"},
        {totals->skipped_bytes, "byte", " skipped; the tracer dropped "},
        {totals->discarded_events, "event", " and "},
        {totals->lost_packets, "packet", "\n"},
        {totals->violations, "violation", "\n"},
    };
    for (size_t i = 0; i < sizeof items / sizeof *items; i++)
        printf("%s %s%s%s", format_count(items[i].count).text, items[i].noun,
               items[i].count == 1 ? "" : "s", items[i].suffix);
}

static ctk_status check_as_text(const struct arguments *arguments, ctk_totals *totals,
                                ctk_error *error)
{
    ctk_text_options text_options = arguments->text;
    ctk_listener listener = {print_finding, show_progress, &text_options};
    ctk_reader *reader =
        ctk_reader_open_all(arguments->inputs, arguments->input_count, &arguments->reader, error);
    if (!reader)
        return error->status;
    ctk_status status = ctk_check(reader, &listener, totals, error);
    ctk_reader_close(reader);
    clear_progress();
    if (status == CTK_OK)
        print_totals(totals);
    return status;
}

/* These two clear the progress line before the library writes to the same terminal. */

static void handle_json_finding([[maybe_unused]] void *context,
                                [[maybe_unused]] const ctk_notice *diagnostic)
{
    clear_progress();
}

static void handle_json_progress(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
    if (bytes_done == bytes_total)
        clear_progress();
    else
        show_progress(context, bytes_done, bytes_total);
}

static ctk_status check_as_json(const struct arguments *arguments, ctk_totals *totals,
                                ctk_error *error)
{
    ctk_listener listener = {handle_json_finding, handle_json_progress};
    return ctk_write_check_json(arguments->inputs, arguments->input_count, &arguments->reader,
                                stdout, &listener, totals, error);
}

static enum exit_status run_check(const struct arguments *arguments)
{
    ctk_totals totals = {};
    ctk_error error;
    ctk_status status = get_option_value(arguments, "json")
                            ? check_as_json(arguments, &totals, &error)
                            : check_as_text(arguments, &totals, &error);
    if (status != CTK_OK)
        return finish_output(report_error(&error));
    return finish_output(totals.violations ? EXIT_DAMAGE : EXIT_DONE);
}

static const struct command_option options[] = {{.name = "json", .help = "write JSON"}, {}};

const struct command check_command = {
    .name = "check",
    .usage = "check INPUT... [--json]",
    .summary = "Validate every packet and event, strictly",
    .groups = INPUT_OPTIONS | READER_OPTIONS,
    .options = options,
    .run = run_check,
};
