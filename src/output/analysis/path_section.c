/* The report on a critical path: a sentence with its main chain of waits, its steps, and the share
 * of each cause. */
#include "output/analysis/sections.h"

/* Text omits the steps that are shorter than the path divided by this. */
constexpr uint64_t MIN_STEP_DIVISOR = 100;

static const char *const state_names[] = {[CTK_STATE_UNKNOWN] = "unknown",
                                          [CTK_STATE_RUNNING] = "running",
                                          [CTK_STATE_RUNNABLE] = "runnable",
                                          [CTK_STATE_BLOCKED] = "blocked"};

/* The sum of the steps that agree in all members of `key`. */
struct cause {
    struct cause_key {
        const struct ctk_thread *thread, *waker;
        const char *reason, *syscall;
        uintptr_t state;
    } key;
    uint64_t duration;
    size_t index;
};

struct cause_list {
    struct ctk_engine *engine;
    struct ctk_map by_key;
    CTK_VECTOR(struct cause *) causes;
};

static void add_cause(struct cause_list *list, struct cause_key key, uint64_t duration)
{
    bool is_new;
    struct cause *cause = ctk_find_or_add_entry(list->engine, &list->by_key, &key, sizeof key,
                                                sizeof *cause, &is_new);
    if (is_new) {
        cause->index = list->causes.count;
        CTK_ENGINE_PUSH(list->engine, list->causes, cause);
    }
    if (cause)
        cause->duration += duration;
}

static int compare_causes(const void *left, const void *right)
{
    const struct cause *a = *(struct cause *const *)left, *b = *(struct cause *const *)right;
    int order = CTK_COMPARE(b->duration, a->duration);
    return order ? order : CTK_COMPARE(a->index, b->index);
}

static const char *describe_thread(struct ctk_report *report, const struct ctk_thread *thread)
{
    return ctk_format_cell_text(report, "%s (%" PRIu64 ")",
                                *thread->name.text ? thread->name.text : "thread", thread->key.tid);
}

static const char *describe_activity(struct ctk_report *report, struct cause_key key)
{
    const char *location = key.syscall ? ctk_format_cell_text(report, " in %s", key.syscall) : "";
    if (key.waker)
        return ctk_format_cell_text(report, "waited%s for %s", location,
                                    describe_thread(report, key.waker));
    if (key.syscall)
        return ctk_format_cell_text(report, "was%s", location);
    if (key.state == CTK_STATE_BLOCKED && key.reason)
        return ctk_format_cell_text(report, "waited for: %s", key.reason);
    return key.state == CTK_STATE_RUNNABLE  ? "waited for a CPU"
           : key.state == CTK_STATE_UNKNOWN ? "was in an unknown state"
           : key.state == CTK_STATE_RUNNING ? "was running"
                                            : "was blocked";
}

/* Follows, from the root, the activity that takes most of each thread's time on the path. Each has
 * its share of the whole path. */
static void write_main_chain(struct ctk_report *report, const struct ctk_critical_path *analysis,
                             uint64_t total_duration)
{
    struct ctk_engine *engine = analysis->observer.engine;
    const struct ctk_path_step *steps = analysis->steps.items;
    bool *is_on_chain = ctk_engine_allocate(engine, analysis->steps.count, sizeof(bool));
    const char *sentence = describe_thread(report, steps->thread);
    for (unsigned depth = 0; is_on_chain; depth++) {
        struct cause_list list = {.engine = engine};
        for (size_t i = 0; i < analysis->steps.count; i++) {
            const struct ctk_path_step *step = &steps[i];
            if (step->depth != depth || (depth && !is_on_chain[step->parent_index]))
                continue;
            /* All states within one system call count as that call. */
            struct cause_key key = {.waker = step->waker, .syscall = step->syscall};
            if (!step->waker && !step->syscall)
                key = (struct cause_key){.state = step->state,
                                         .reason = step->state == CTK_STATE_BLOCKED ? step->reason
                                                                                    : nullptr};
            add_cause(&list, key, step->duration);
        }
        if (!list.causes.count)
            break;
        CTK_SORT(list.causes, compare_causes);
        struct cause_key main_cause = list.causes.items[0]->key;
        double share = (double)list.causes.items[0]->duration / (double)total_duration;
        sentence =
            ctk_format_cell_text(report, "%s%s %s [%.0f%%]", sentence, depth ? ", which" : "",
                                 describe_activity(report, main_cause), 100 * share);
        if (!main_cause.waker)
            break;
        for (size_t i = 0; i < analysis->steps.count; i++)
            is_on_chain[i] |= steps[i].depth == depth && steps[i].waker == main_cause.waker &&
                              (!depth || is_on_chain[steps[i].parent_index]);
    }
    if (report->is_json)
        ctk_json_write_string(&report->json, "summary", sentence);
    ctk_write_paragraph(report, "%s.", sentence);
}

/* Returns the ids of the threads that wait for `step`, from the root, as a JSON array. */
static const char *format_waiters(struct ctk_report *report,
                                  const struct ctk_critical_path *analysis,
                                  const struct ctk_path_step *step)
{
    const char *list = "";
    while (step->parent_index != CTK_NO_PARENT_STEP) {
        step = &analysis->steps.items[step->parent_index];
        list = ctk_format_cell_text(report, "%" PRIu64 "%s%s", step->thread->key.tid,
                                    *list ? "," : "", list);
    }
    return ctk_format_cell_text(report, "[%s]", list);
}

/* JSON has the leaves. Text has the tree, without its short steps. */
static void write_steps(struct ctk_report *report, const struct ctk_critical_path *analysis,
                        uint64_t total_duration)
{
    static const struct ctk_report_column columns[] = {
        {"begin", nullptr, CTK_REPORT_TIME},
        {nullptr, "At", CTK_REPORT_DURATION},
        {"duration_ns", "Duration", CTK_REPORT_DURATION},
        {"name", "Thread", CTK_REPORT_TEXT},
        {"tid", "TID", CTK_REPORT_ID},
        {"state", "State", CTK_REPORT_TEXT},
        {"syscall", "System call", CTK_REPORT_TEXT},
        {"reason", "Reason", CTK_REPORT_TEXT},
        {"waiters", nullptr, CTK_REPORT_JSON},
        {}};
    ctk_begin_table(report, "path", "Steps of at least 1%", columns);
    for (size_t i = 0; i < analysis->steps.count; i++) {
        const struct ctk_path_step *step = &analysis->steps.items[i];
        if (report->is_json ? step->waker != nullptr
                            : step->duration < total_duration / MIN_STEP_DIVISOR)
            continue;
        const char *reason = step->reason || !report->is_json ? step->reason : step->syscall;
        if (step->waker)
            reason = ctk_format_cell_text(report, "%s%s%s", describe_thread(report, step->waker),
                                          reason ? ", by " : "", reason ? reason : "");
        int indent = report->is_json ? 0 : 2 * (int)step->depth;
        ctk_add_row(report,
                    (struct ctk_report_cell[]){
                        ctk_make_number_cell((uint64_t)step->begin),
                        ctk_make_number_cell((uint64_t)step->begin -
                                             (uint64_t)analysis->steps.items->begin),
                        ctk_make_number_cell(step->duration),
                        ctk_make_text_cell(ctk_format_cell_text(report, "%*s%s", indent, "",
                                                                step->thread->name.text)),
                        ctk_make_number_cell(step->thread->key.tid),
                        ctk_make_text_cell(state_names[step->state]),
                        ctk_make_text_cell(step->syscall),
                        ctk_make_text_cell(reason),
                        ctk_make_text_cell(report->is_json ? format_waiters(report, analysis, step)
                                                           : nullptr),
                    });
    }
    ctk_end_table(report, 0);
}

static void write_causes(struct ctk_report *report, const struct ctk_critical_path *analysis,
                         uint64_t total_duration)
{
    static const struct ctk_report_column columns[] = {
        {nullptr, "Share", CTK_REPORT_SHARE},  {"duration_ns", "Duration", CTK_REPORT_DURATION},
        {"name", "Thread", CTK_REPORT_TEXT},   {"tid", "TID", CTK_REPORT_ID},
        {"state", "State", CTK_REPORT_TEXT},   {"syscall", "System call", CTK_REPORT_TEXT},
        {"reason", "Reason", CTK_REPORT_TEXT}, {}};
    struct cause_list list = {.engine = analysis->observer.engine};
    for (size_t i = 0; i < analysis->steps.count; i++) {
        const struct ctk_path_step *step = &analysis->steps.items[i];
        if (!step->waker)
            add_cause(&list,
                      (struct cause_key){.thread = step->thread,
                                         .reason = step->reason,
                                         .syscall = step->syscall,
                                         .state = step->state},
                      step->duration);
    }
    CTK_SORT(list.causes, compare_causes);
    ctk_begin_table(report, "causes", "Causes", columns);
    for (size_t i = 0; i < list.causes.count && ctk_can_add_row(report); i++) {
        const struct cause *cause = list.causes.items[i];
        ctk_add_row(report, (struct ctk_report_cell[]){
                                ctk_make_share_cell(cause->duration, total_duration),
                                ctk_make_number_cell(cause->duration),
                                ctk_make_text_cell(cause->key.thread->name.text),
                                ctk_make_number_cell(cause->key.thread->key.tid),
                                ctk_make_text_cell(state_names[cause->key.state]),
                                ctk_make_text_cell(cause->key.syscall),
                                ctk_make_text_cell(cause->key.reason),
                            });
    }
    ctk_end_table(report, list.causes.count);
}

void ctk_write_path_section(struct ctk_report *report, const struct ctk_critical_path *analysis)
{
    uint64_t total_duration = 0;
    for (size_t i = 0; i < analysis->steps.count; i++)
        total_duration += analysis->steps.items[i].depth ? 0 : analysis->steps.items[i].duration;
    if (analysis->steps.count)
        write_main_chain(report, analysis, total_duration);
    write_steps(report, analysis, total_duration);
    write_causes(report, analysis, total_duration);
}
