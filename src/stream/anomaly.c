#include "stream/anomaly.h"

#include "schema/clock.h"

#include <stdio.h>
#include <string.h>

struct phrase {
    char text[256];
};

void ctk_count_anomaly(struct ctk_anomalies *anomalies, enum ctk_anomaly_kind kind,
                       const struct ctk_anomaly_counter *occurrences)
{
    if (anomalies->counters[kind].count)
        anomalies->counters[kind].count += occurrences->count;
    else
        anomalies->counters[kind] = *occurrences;
}

/* Exact, without trailing zeros: "67.108864". */
static struct phrase format_seconds(uint64_t nanoseconds)
{
    struct phrase seconds;
    int length = snprintf(seconds.text, sizeof seconds.text, "%" PRIu64 ".%09" PRIu64,
                          nanoseconds / CTK_NS_PER_SECOND, nanoseconds % CTK_NS_PER_SECOND);
    while (seconds.text[length - 1] == '0')
        length--;
    seconds.text[length - (seconds.text[length - 1] == '.')] = 0;
    return seconds;
}

/* Names the option that reads the step as a wrap of the counter that explains it. Without such a
 * counter, the result is `fallback`. */
static struct phrase format_counter_advice(struct ctk_wrap_counter counter, const char *fallback)
{
    struct phrase advice;
    if (counter.bits)
        snprintf(advice.text, sizeof advice.text,
                 "; the step fits the wrap of a %u-bit counter, which --clock-bits %u removes",
                 counter.bits, counter.bits);
    else if (counter.period_ns)
        snprintf(
            advice.text, sizeof advice.text,
            "; the step fits the wrap of a scaled counter, which --clock-period %.32ss removes",
            format_seconds(counter.period_ns).text);
    else
        snprintf(advice.text, sizeof advice.text, "%s", fallback);
    return advice;
}

void ctk_report_anomaly(enum ctk_anomaly_kind kind, const struct ctk_anomaly_counter *occurrences,
                        struct ctk_diagnostics *diagnostics)
{
    if (!occurrences->count)
        return;
    ctk_notice warning = {CTK_NOTICE_WARNING, .path = occurrences->path,
                          .offset = occurrences->offset, .count = occurrences->count};
    ctk_notice violation = warning, quiet_violation = warning;
    violation.violation = quiet_violation.violation = true;
    quiet_violation.kind = CTK_NOTICE_REMARK;
    char total[96] = "";
    if (occurrences->count > 1)
        snprintf(total, sizeof total, " (%s in all)",
                 ctk_format_quantity(occurrences->count, "time").text);
    struct phrase backward = format_seconds(occurrences->backward_ns);
    struct phrase forward = format_seconds(occurrences->forward_ns);
    static const char segment_hint[] = "; `ctfkit stats` lists the segments";
    static const char wrap_hint[] = "; if the clock wrapped, give --clock-step forward";

    switch (kind) {
    case CTK_ANOMALY_CLOCK_STEP:
        ctk_add_diagnostic(
            diagnostics, violation,
            "time steps back by %s s, as after a restart or a clock step, and a new segment "
            "starts%s%s",
            backward.text, total,
            format_counter_advice(occurrences->wrap_counter, segment_hint).text);
        break;
    case CTK_ANOMALY_GUESSED_RESTART:
        ctk_add_diagnostic(
            diagnostics, warning,
            "a step of %s s is more likely a restart, so time steps back and a new segment "
            "starts%s%s",
            forward.text, total, format_counter_advice(occurrences->wrap_counter, wrap_hint).text);
        break;
    case CTK_ANOMALY_SEQUENCE_RESTART:
        ctk_add_diagnostic(diagnostics, warning,
                           "packet sequence numbers restart, and a new segment starts%s%s", total,
                           segment_hint);
        break;
    case CTK_ANOMALY_SEGMENT_FILE:
        ctk_add_diagnostic(diagnostics, warning,
                           "a new segment starts, after a restart or a clock step%s%s", total,
                           segment_hint);
        break;
    case CTK_ANOMALY_OUT_OF_ORDER:
        ctk_add_diagnostic(
            diagnostics, violation, "time steps back%s; this event is %s s before the last%s",
            total, backward.text, format_counter_advice(occurrences->wrap_counter, "").text);
        break;
    case CTK_ANOMALY_GUESSED_STEP_BACK:
        ctk_add_diagnostic(
            diagnostics, warning,
            "time steps back by %s s, which is more likely than a step of %s s, nearly a "
            "whole wrap%s%s",
            backward.text, forward.text, total, wrap_hint);
        break;
    case CTK_ANOMALY_GUESSED_WRAP:
        ctk_add_diagnostic(
            diagnostics, warning,
            "a step of %s s is read as a wrap of the clock%s; if it is a restart or a step "
            "back by %s s, give --clock-step backward",
            forward.text, total, backward.text);
        break;
    case CTK_ANOMALY_ASSUMED_COUNTER:
        ctk_add_diagnostic(
            diagnostics, warning,
            "the tracer's clock wraps at %u bits; later times continue past the wrap",
            occurrences->wrap_counter.bits);
        break;
    case CTK_ANOMALY_VALUE_TOO_LARGE:
        ctk_add_diagnostic(
            diagnostics, warning,
            "a timestamp exceeds the range that --clock-bits or --clock-period gives, so "
            "times are probably wrong");
        break;
    case CTK_ANOMALY_OUTSIDE_PACKET:
        ctk_add_diagnostic(diagnostics, quiet_violation,
                           "an event lies outside the time range of its packet%s", total);
        break;
    case CTK_ANOMALY_BACKWARD_PACKET:
        ctk_add_diagnostic(diagnostics, quiet_violation, "a packet ends before it begins%s", total);
        break;
    case CTK_ANOMALY_TIME_OVERFLOW:
        ctk_add_diagnostic(
            diagnostics, warning,
            "a time doesn't fit 64 bits of nanoseconds%s; the nearest that fits is shown, "
            "and --clock-cycles is exact",
            total);
        break;
    default:
        ctk_add_diagnostic(
            diagnostics, warning,
            "an event came after later ones of other streams had been given%s; none is lost",
            total);
        break;
    }
}

void ctk_report_anomalies(const struct ctk_anomalies *anomalies,
                          struct ctk_diagnostics *diagnostics)
{
    for (enum ctk_anomaly_kind kind = 0; kind < CTK_ANOMALY_KIND_COUNT; kind++)
        ctk_report_anomaly(kind, &anomalies->counters[kind], diagnostics);
}
