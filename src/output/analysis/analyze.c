/* ctk_write_analysis: runs the engine with the observers of an analysis, and writes its report. */
#include "output/analysis/conditions.h"
#include "output/analysis/sections.h"

constexpr size_t DEFAULT_TOP = 10;
constexpr size_t DEFAULT_OVERVIEW_TOP = 5;
/* A type of user span with this many incomplete ones, and more than complete ones, gets advice. */
constexpr uint64_t MIN_INCOMPLETE_COUNT_FOR_ADVICE = 10;

#define ENABLE_SCHEDULER "lttng enable-event -k 'sched_*' or perf record -a -e 'sched:*'"

struct session {
    ctk_reader *reader;
    ctk_analysis_options options;
    struct ctk_engine *engine;
    struct ctk_engine *path_engine; /* for the second pass of a critical path */
    struct ctk_span_formatter *formatter;
    struct ctk_cpu_time cpu;
    struct ctk_latency latency;
    struct ctk_critical_path path;
    struct ctk_io io;
    struct ctk_heap heap;
    struct ctk_ros2 ros2;
    struct ctk_report report;
};

static bool includes_analysis(const struct session *session, ctk_analysis_kind kind)
{
    return session->options.kind == kind || session->options.kind == CTK_ANALYSIS_OVERVIEW;
}

static bool needs_slowest_span(const struct session *session)
{
    return session->options.kind == CTK_ANALYSIS_CRITICAL_PATH && !session->options.tid;
}

/* Files are read twice for the path of a span, so that only the span's time has to be recorded. */
static bool needs_second_pass(const struct session *session)
{
    return needs_slowest_span(session) && !ctk_reader_is_live(session->reader);
}

static void start_observers(struct session *session)
{
    struct ctk_engine *engine = session->engine;
    const ctk_analysis_options *options = &session->options;
    if (includes_analysis(session, CTK_ANALYSIS_CPU))
        ctk_start_cpu_time(&session->cpu, engine);
    if (includes_analysis(session, CTK_ANALYSIS_LATENCY) || needs_slowest_span(session)) {
        struct ctk_latency *latency = &session->latency;
        ctk_copy_options(&latency->filter, sizeof latency->filter, options->spans);
        latency->slowest_count = needs_slowest_span(session) ? 1 : options->top;
        latency->get_subgroup = options->by && *options->by ? ctk_format_subgroup : nullptr;
        latency->subgroup_context = session->formatter;
        ctk_start_latency(latency, engine);
    }
    if (options->kind == CTK_ANALYSIS_CRITICAL_PATH && !needs_second_pass(session)) {
        session->path.range =
            options->tid ? ctk_iterator_get_range(ctk_get_iterator(session->reader)) : CTK_ALL_TIME;
        session->path.segment = UINT32_MAX;
        ctk_start_critical_path(&session->path, engine);
    }
    if (includes_analysis(session, CTK_ANALYSIS_IO))
        ctk_start_io(&session->io, engine);
    if (includes_analysis(session, CTK_ANALYSIS_HEAP))
        ctk_start_heap(&session->heap, engine);
    if (includes_analysis(session, CTK_ANALYSIS_ROS2))
        ctk_start_ros2(&session->ros2, engine);
}

static bool has_switches(const struct ctk_engine *engine)
{
    for (size_t i = 0; i < engine->hosts.count; i++)
        if (engine->hosts.items[i]->scheduler)
            return true;
    return false;
}

/* Whether the trace has the events of an analysis, whatever the selection leaves of them. */
static bool is_applicable(const struct session *session, ctk_analysis_kind kind)
{
    const struct ctk_engine *engine = session->engine;
    switch (kind) {
    case CTK_ANALYSIS_CPU:
    case CTK_ANALYSIS_CRITICAL_PATH:
        return has_switches(engine);
    case CTK_ANALYSIS_LATENCY:
        return engine->span_types.count;
    case CTK_ANALYSIS_IO:
        return engine->seen_actions & (CTK_ACTION_BIT(TRANSFER) | CTK_ACTION_BIT(DISK_REQUEST)) ||
               session->io.disks.count;
    case CTK_ANALYSIS_HEAP:
        return engine->seen_actions & CTK_ACTION_BIT(ALLOCATE);
    case CTK_ANALYSIS_ROS2:
        return engine->seen_actions & CTK_ACTION_BIT(TAKE_MESSAGE) || session->ros2.has_callbacks;
    default:
        return has_switches(engine) || engine->span_types.count ||
               is_applicable(session, CTK_ANALYSIS_HEAP);
    }
}

static ctk_status check_applicable(const struct session *session, ctk_error *error)
{
    static const char *const requirements[] = {
        [CTK_ANALYSIS_OVERVIEW] =
            "no context switches, allocations or pairs of events; pair events "
            "with --pair or --match, or describe them with --profile",
        [CTK_ANALYSIS_CPU] = "no context switches; record them with " ENABLE_SCHEDULER,
        [CTK_ANALYSIS_LATENCY] =
            "no spans; record system calls with lttng enable-event -k --syscall "
            "-a, or pair events with --pair or --match",
        [CTK_ANALYSIS_CRITICAL_PATH] = "no context switches; record them with " ENABLE_SCHEDULER,
        [CTK_ANALYSIS_IO] =
            "no reads, writes or disk requests of LTTng's kernel tracer; record them "
            "with lttng enable-event -k --syscall -a and lttng enable-event -k "
            "'sched_*,block_rq_*,lttng_statedump_*'",
        [CTK_ANALYSIS_HEAP] = "no allocations; record them with lttng enable-event -u "
                              "'lttng_ust_libc:*', the contexts vpid, vtid and ip, and "
                              "LD_PRELOAD=liblttng-ust-libc-wrapper.so",
        [CTK_ANALYSIS_ROS2] = "no ROS 2 callbacks or messages; record them with ros2 trace",
    };
    ctk_analysis_kind kind = session->options.kind;
    /* The events after the limit have not been read. */
    if (!is_applicable(session, kind) &&
        ctk_iterator_has_reached_limit(ctk_get_iterator(session->reader)))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "the events up to the limit have nothing to analyze");
    if (!is_applicable(session, kind))
        return ctk_fail(error, CTK_ERR_UNSUPPORTED, "the trace has %s",
                        requirements[CTK_MIN((size_t)kind, CTK_COUNT(requirements) - 1)]);
    if (session->engine->has_invented_times && kind != CTK_ANALYSIS_HEAP)
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "a stream has no clock, so its events have no durations");
    return CTK_OK;
}

static ctk_status record_span_range(struct session *session, struct ctk_time_range range,
                                    uint32_t segment, const ctk_listener *listener,
                                    ctk_error *error)
{
    /* The first pass has reported the diagnostics. */
    ctk_listener progress_listener = {.progress = listener ? listener->progress : nullptr,
                                      .context = listener ? listener->context : nullptr};
    ctk_iterator_rewind(ctk_get_iterator(session->reader));
    session->path_engine =
        ctk_create_engine(session->reader, session->options.model, &progress_listener, error);
    if (!session->path_engine)
        return error->status;
    session->path.range = range;
    session->path.segment = segment;
    ctk_start_critical_path(&session->path, session->path_engine);
    ctk_status status = ctk_run_engine(session->path_engine, error);
    session->path_engine->listener = nullptr;
    return status;
}

static ctk_status compute_path(struct session *session, const ctk_listener *listener,
                               ctk_error *error)
{
    const struct ctk_retained_span *span = session->latency.slowest.items;
    if (needs_slowest_span(session) && !session->latency.slowest.count)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "no complete span is selected; `ctfkit analyze latency` lists the spans");
    struct ctk_time_range range = session->path.range, lifetime;
    if (span)
        range =
            (struct ctk_time_range){span->begin, (int64_t)((uint64_t)span->begin + span->duration)};
    if (span && needs_second_pass(session) &&
        record_span_range(session, range, span->segment, listener, error) != CTK_OK)
        return error->status;
    if (session->path.record_count > CTK_MAX_PATH_RECORDS)
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "the time range has more than %zu thread states and system calls; choose a "
                        "shorter span or range",
                        CTK_MAX_PATH_RECORDS);
    const struct ctk_thread *thread =
        ctk_find_recorded_thread(&session->path, span ? span->last_thread_serial : UINT64_MAX,
                                 span ? UINT64_MAX : session->options.tid, &lifetime);
    if (!thread && span)
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "the longest span, `%s`, has no thread with scheduling events in its time; "
                        "for user-space events, add the contexts vpid and vtid",
                        span->type->name);
    if (!thread)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "thread %" PRIu64 " has no scheduling events in the time range",
                        session->options.tid);
    if (!span)
        range = (struct ctk_time_range){CTK_MAX(range.begin, lifetime.begin),
                                        CTK_MIN(range.end, lifetime.end)};
    return ctk_compute_critical_path(&session->path, thread, range) ? CTK_OK
                                                                    : ctk_fail_memory(error);
}

/* In the JSON of an overview, each analysis is an object of its own. Returns whether to write it.
 */
static bool begin_section(struct session *session, ctk_analysis_kind kind, const char *key)
{
    if (!includes_analysis(session, kind) || !is_applicable(session, kind))
        return false;
    if (session->options.json && session->options.kind == CTK_ANALYSIS_OVERVIEW)
        ctk_json_begin_object(&session->report.json, key);
    return true;
}

static void end_section(struct session *session)
{
    if (session->options.json && session->options.kind == CTK_ANALYSIS_OVERVIEW)
        ctk_json_end_object(&session->report.json);
}

static void write_sections(struct session *session)
{
    struct ctk_report *report = &session->report;
    if (begin_section(session, CTK_ANALYSIS_CPU, "cpu")) {
        ctk_write_cpu_section(report, &session->cpu);
        end_section(session);
    }
    if (begin_section(session, CTK_ANALYSIS_LATENCY, "latency")) {
        ctk_write_latency_section(report, &session->latency, session->formatter,
                                  session->options.histogram);
        end_section(session);
    }
    if (begin_section(session, CTK_ANALYSIS_IO, "io")) {
        ctk_write_io_section(report, &session->io, session->engine);
        end_section(session);
    }
    if (begin_section(session, CTK_ANALYSIS_HEAP, "heap")) {
        ctk_write_heap_section(report, &session->heap);
        end_section(session);
    }
    if (begin_section(session, CTK_ANALYSIS_ROS2, "ros2")) {
        ctk_write_ros2_section(report, &session->ros2);
        end_section(session);
    }
    if (session->options.kind != CTK_ANALYSIS_CRITICAL_PATH)
        return;
    if (needs_slowest_span(session))
        ctk_write_span_section(report, session->latency.slowest.items, session->formatter);
    else if (report->is_json)
        ctk_json_write_null(&report->json, "span");
    ctk_write_path_section(report, &session->path);
}

static ctk_status write_report(struct session *session, int descriptor, ctk_error *error)
{
    const struct ctk_engine *engine = session->engine;
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_report *report = &session->report;
    *report = (struct ctk_report){
        .json = {.sink = &sink},
        .is_json = session->options.json,
        .has_several_hosts = engine->hosts.count > 1,
        .is_brief = session->options.kind == CTK_ANALYSIS_OVERVIEW && !session->options.json,
        .max_row_count = session->options.top,
    };
    if (report->is_json) {
        ctk_json_begin_object(&report->json, nullptr);
        ctk_json_write_unsigned(&report->json, "gap_count", engine->gap_count);
    }
    write_sections(session);
    if (!report->has_output)
        ctk_write_paragraph(
            report,
            "The selection leaves nothing to report. It selects a span by its begin event.");
    if (engine->gap_count)
        ctk_write_paragraph(report,
                            "Events are missing at %s. What those may have changed is counted as "
                            "unknown or incomplete.",
                            ctk_format_quantity(engine->gap_count, "point").text);
    if (report->is_json) {
        ctk_json_end_object(&report->json);
        ctk_sink_format(&sink, "\n");
    }
    bool out_of_memory =
        engine->out_of_memory || (session->path_engine && session->path_engine->out_of_memory);
    ctk_status status =
        out_of_memory ? ctk_fail_memory(error) : ctk_sink_flush(&sink, descriptor, error);
    ctk_arena_free(&report->arena);
    ctk_sink_free(&sink);
    report->json.sink = nullptr;
    return status;
}

static void advise_on_incomplete_spans(const struct session *session)
{
    for (size_t i = 0; i < session->latency.groups.count && !session->engine->gap_count; i++) {
        const struct ctk_latency_group *group = session->latency.groups.items[i];
        if (group->type->kind == CTK_SPAN_USER &&
            group->incomplete_count >=
                CTK_MAX(group->durations.count, MIN_INCOMPLETE_COUNT_FOR_ADVICE)) {
            ctk_report_engine_warning(session->engine, nullptr, CTK_MATCH_ADVICE);
            return;
        }
    }
}

static ctk_status test_conditions(const struct session *session, ctk_error *error)
{
    ctk_conditions conditions = {};
    ctk_copy_options(&conditions, sizeof conditions, session->options.conditions);
    if (!conditions.texts || !*conditions.texts)
        return CTK_OK;
    ctk_latency_summary *summary =
        ctk_create_latency_summary(&session->latency, session->engine->gap_count, error);
    if (!summary)
        return error->status;
    size_t group_count = summary->groups.count;
    struct ctk_group_pair *pairs = CTK_NEW(&summary->arena, struct ctk_group_pair, group_count + 1);
    for (size_t i = 0; pairs && i < group_count; i++)
        pairs[i].after = &summary->groups.items[i];
    ctk_status status =
        pairs ? ctk_test_conditions(session->options.conditions, pairs, group_count, error)
              : ctk_fail_memory(error);
    ctk_free_latency_summary(summary);
    return status;
}

static ctk_status run_session(struct session *session, const ctk_listener *listener,
                              ctk_error *error)
{
    if (session->options.kind > CTK_ANALYSIS_ROS2)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "there is no analysis of kind %u",
                        (unsigned)session->options.kind);
    session->formatter = ctk_create_span_formatter(session->reader, session->options.by, error);
    if (session->formatter)
        session->engine =
            ctk_create_engine(session->reader, session->options.model, listener, error);
    if (!session->engine)
        return error->status;
    start_observers(session);
    if (ctk_run_engine(session->engine, error) != CTK_OK ||
        check_applicable(session, error) != CTK_OK)
        return error->status;
    if (includes_analysis(session, CTK_ANALYSIS_CPU) && !ctk_finish_cpu_time(&session->cpu))
        return ctk_fail_memory(error);
    ctk_finish_latency(&session->latency);
    ctk_finish_io(&session->io);
    ctk_finish_heap(&session->heap);
    ctk_finish_ros2(&session->ros2);
    advise_on_incomplete_spans(session);
    if (session->options.kind == CTK_ANALYSIS_CPU &&
        ctk_iterator_filters_events(ctk_get_iterator(session->reader)))
        ctk_report_engine_warning(
            session->engine, nullptr,
            "CPU time is selected only by time and segment, not by event, field or stream");
    if (session->options.kind == CTK_ANALYSIS_CRITICAL_PATH &&
        compute_path(session, listener, error) != CTK_OK)
        return error->status;
    return CTK_OK;
}

static void free_session(struct session *session)
{
    ctk_free_latency(&session->latency);
    ctk_free_io(&session->io);
    ctk_free_heap(&session->heap);
    ctk_destroy_span_formatter(session->formatter);
    ctk_destroy_engine(session->path_engine);
    ctk_destroy_engine(session->engine);
}

ctk_status ctk_write_analysis(ctk_reader *reader, int descriptor,
                              const ctk_analysis_options *options, const ctk_listener *listener,
                              ctk_error *error)
{
    struct session session = {.reader = reader};
    ctk_copy_options(&session.options, sizeof session.options, options);
    if (!session.options.top)
        session.options.top =
            session.options.kind == CTK_ANALYSIS_OVERVIEW ? DEFAULT_OVERVIEW_TOP : DEFAULT_TOP;
    ctk_status status = ctk_validate_conditions(session.options.conditions, false, error);
    if (status == CTK_OK)
        status = run_session(&session, listener, error);
    if (status == CTK_OK)
        status = write_report(&session, descriptor, error);
    if (status == CTK_OK)
        status = test_conditions(&session, error);
    free_session(&session);
    return status;
}

ctk_latency_summary *ctk_summarize_latency(ctk_reader *reader, const ctk_analysis_options *options,
                                           const ctk_listener *listener, ctk_error *error)
{
    struct session session = {.reader = reader};
    ctk_copy_options(&session.options, sizeof session.options, options);
    session.options.kind = CTK_ANALYSIS_LATENCY;
    session.options.top = 1;
    ctk_latency_summary *summary =
        run_session(&session, listener, error) == CTK_OK
            ? ctk_create_latency_summary(&session.latency, session.engine->gap_count, error)
            : nullptr;
    free_session(&session);
    return summary;
}
