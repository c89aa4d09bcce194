/* The reports on CPU time, I/O and the heap. */
#include "analysis/engine/handles.h"
#include "output/analysis/sections.h"

#define STATE_COLUMNS                                                                              \
    {"running_ns", "Running", CTK_REPORT_DURATION}, {nullptr, "Share", CTK_REPORT_SHARE},          \
        {"runnable_ns", "Runnable", CTK_REPORT_DURATION},                                          \
        {"blocked_ns", "Blocked", CTK_REPORT_DURATION},                                            \
    {                                                                                              \
        "unknown_ns", "Unknown", CTK_REPORT_DURATION                                               \
    }

#define STATE_CELLS(report, time, total_busy)                                                      \
    ctk_make_number_cell((time)->durations[CTK_STATE_RUNNING]),                                    \
        ctk_make_share_cell((time)->durations[CTK_STATE_RUNNING], total_busy),                     \
        ctk_make_number_cell((time)->durations[CTK_STATE_RUNNABLE]),                               \
        ctk_make_number_cell((time)->durations[CTK_STATE_BLOCKED]),                                \
        ctk_make_rare_cell(report, (time)->durations[CTK_STATE_UNKNOWN])

/* Returns the total busy time. */
static uint64_t write_cpus(struct ctk_report *report, const struct ctk_cpu_time *analysis)
{
    static const struct ctk_report_column columns[] = {
        {"host", "Host", CTK_REPORT_TEXT},        {"cpu", "CPU", CTK_REPORT_ID},
        {"busy_ns", "Busy", CTK_REPORT_DURATION}, {"idle_ns", "Idle", CTK_REPORT_DURATION},
        {nullptr, "Load", CTK_REPORT_SHARE},      {}};
    uint64_t total_busy = 0;
    ctk_begin_table(report, "cpus", "CPUs", columns);
    for (size_t i = 0; i < analysis->cpus.count; i++) {
        const struct ctk_cpu_load *load = analysis->cpus.items[i];
        total_busy += load->busy_duration;
        if (!report->is_brief || ctk_can_add_row(report))
            ctk_add_row(report, (struct ctk_report_cell[]){
                                    ctk_make_host_cell(report, load->cpu->host),
                                    ctk_make_number_cell(load->cpu->number),
                                    ctk_make_number_cell(load->busy_duration),
                                    ctk_make_number_cell(load->idle_duration),
                                    ctk_make_share_cell(load->busy_duration,
                                                        load->busy_duration + load->idle_duration),
                                });
    }
    ctk_end_table(report, analysis->cpus.count);
    return total_busy;
}

static void write_threads(struct ctk_report *report, const ctk_thread_times *threads,
                          uint64_t total_busy)
{
    static const struct ctk_report_column columns[] = {
        {"host", "Host", CTK_REPORT_TEXT},
        {"name", "Name", CTK_REPORT_TEXT},
        {"tid", "TID", CTK_REPORT_ID},
        {"pid", "PID", CTK_REPORT_ID},
        STATE_COLUMNS,
        {"switch_count", "Switches", CTK_REPORT_COUNT},
        {"preemption_count", "Preempted", CTK_REPORT_COUNT},
        {}};
    ctk_begin_table(report, "threads", "Threads", columns);
    for (size_t i = 0; i < threads->count && ctk_can_add_row(report); i++) {
        const struct ctk_thread_time *time = threads->items[i];
        ctk_add_row(report, (struct ctk_report_cell[]){
                                ctk_make_host_cell(report, time->thread.host),
                                ctk_make_text_cell(time->thread.name.text),
                                ctk_make_number_cell(time->thread.tid),
                                ctk_make_nonzero_cell(time->thread.pid),
                                STATE_CELLS(report, time, total_busy),
                                ctk_make_number_cell(time->switch_count),
                                ctk_make_number_cell(time->preemption_count),
                            });
    }
    ctk_end_table(report, threads->count);
}

void ctk_write_cpu_section(struct ctk_report *report, const struct ctk_cpu_time *analysis)
{
    static const struct ctk_report_column columns[] = {
        {"host", "Host", CTK_REPORT_TEXT},
        {"name", "Name", CTK_REPORT_TEXT},
        {"pid", "PID", CTK_REPORT_ID},
        {"thread_count", "Threads", CTK_REPORT_COUNT},
        STATE_COLUMNS,
        {}};
    uint64_t total_busy = write_cpus(report, analysis);
    write_threads(report, &analysis->threads, total_busy);
    if (report->is_brief)
        return;
    ctk_begin_table(report, "processes", "Processes", columns);
    for (size_t i = 0; i < analysis->processes.count && ctk_can_add_row(report); i++) {
        const struct ctk_thread_time *time = analysis->processes.items[i];
        ctk_add_row(report, (struct ctk_report_cell[]){
                                ctk_make_host_cell(report, time->thread.host),
                                ctk_make_text_cell(time->thread.name.text),
                                ctk_make_number_cell(time->thread.pid),
                                ctk_make_number_cell(time->thread_count),
                                STATE_CELLS(report, time, total_busy),
                            });
    }
    ctk_end_table(report, analysis->processes.count);
}

#define TRANSFER_COLUMNS                                                                           \
    {"read_bytes", "Read", CTK_REPORT_SIZE}, {"written_bytes", "Written", CTK_REPORT_SIZE},        \
        {"read_count", "Reads", CTK_REPORT_COUNT}, {"write_count", "Writes", CTK_REPORT_COUNT},    \
    {                                                                                              \
        "sync_count", "Syncs", CTK_REPORT_COUNT                                                    \
    }

#define TRANSFER_CELLS(totals)                                                                     \
    ctk_make_number_cell((totals).read_bytes), ctk_make_number_cell((totals).written_bytes),       \
        ctk_make_number_cell((totals).read_count), ctk_make_number_cell((totals).write_count),     \
        ctk_make_number_cell((totals).sync_count)

static void write_io_processes(struct ctk_report *report, const struct ctk_io *analysis)
{
    static const struct ctk_report_column columns[] = {{"host", "Host", CTK_REPORT_TEXT},
                                                       {"name", "Name", CTK_REPORT_TEXT},
                                                       {"pid", "PID", CTK_REPORT_ID},
                                                       TRANSFER_COLUMNS,
                                                       {"total_ns", "Time", CTK_REPORT_DURATION},
                                                       {}};
    ctk_begin_table(report, "processes", "I/O by process", columns);
    for (size_t i = 0; i < analysis->processes.count && ctk_can_add_row(report); i++) {
        const struct ctk_io_process *process = analysis->processes.items[i];
        ctk_add_row(report, (struct ctk_report_cell[]){
                                ctk_make_host_cell(report, process->thread.host),
                                ctk_make_text_cell(process->thread.name.text),
                                ctk_make_number_cell(process->key.id),
                                TRANSFER_CELLS(process->totals),
                                ctk_make_number_cell(process->totals.duration),
                            });
    }
    ctk_end_table(report, analysis->processes.count);
}

static void write_disks(struct ctk_report *report, const struct ctk_io *analysis,
                        const struct ctk_engine *engine)
{
    static const struct ctk_report_column columns[] = {{"host", "Host", CTK_REPORT_TEXT},
                                                       {"name", "Disk", CTK_REPORT_TEXT},
                                                       TRANSFER_COLUMNS,
                                                       {"total_ns", nullptr, CTK_REPORT_DURATION},
                                                       CTK_DISTRIBUTION_COLUMNS,
                                                       {}};
    ctk_begin_table(report, "disks", "Disk requests", columns);
    for (size_t i = 0; i < analysis->disks.count && ctk_can_add_row(report); i++) {
        struct ctk_io_disk *disk = analysis->disks.items[i];
        const struct ctk_handle *handle = ctk_find_handle(engine, disk->host, 0, disk->key.id);
        struct ctk_quantity number = ctk_format_device(disk->key.id);
        ctk_add_row(report,
                    (struct ctk_report_cell[]){
                        ctk_make_host_cell(report, disk->host),
                        ctk_make_text_cell(handle && handle->name ? handle->name : number.text),
                        TRANSFER_CELLS(disk->totals),
                        ctk_make_number_cell(disk->durations.total),
                        CTK_DISTRIBUTION_CELLS(&disk->durations),
                    });
    }
    ctk_end_table(report, analysis->disks.count);
}

void ctk_write_io_section(struct ctk_report *report, const struct ctk_io *analysis,
                          const struct ctk_engine *engine)
{
    static const struct ctk_report_column columns[] = {{"host", "Host", CTK_REPORT_TEXT},
                                                       {"path", "Path", CTK_REPORT_TEXT},
                                                       TRANSFER_COLUMNS,
                                                       {"total_ns", "Time", CTK_REPORT_DURATION},
                                                       {}};
    ctk_begin_table(report, "files", "I/O by file", columns);
    for (size_t i = 0; i < analysis->files.count && ctk_can_add_row(report); i++) {
        const struct ctk_io_file *file = analysis->files.items[i];
        ctk_add_row(report, (struct ctk_report_cell[]){
                                ctk_make_host_cell(report, file->host),
                                ctk_make_text_cell(file->path),
                                TRANSFER_CELLS(file->totals),
                                ctk_make_number_cell(file->totals.duration),
                            });
    }
    ctk_end_table(report, analysis->files.count);
    if (report->is_brief)
        return;
    write_io_processes(report, analysis);
    write_disks(report, analysis, engine);
}

/* Returns "function+0x25 (file.c:20)", "binary+0x14a5" or the address; null if there is none. */
static const char *format_call_site(struct ctk_report *report, const struct ctk_heap_usage *usage)
{
    const ctk_bytes *parts =
        usage->symbol ? usage->symbol->parts : (ctk_bytes[CTK_SYMBOL_PART_COUNT]){};
    ctk_bytes name = parts[parts[CTK_SYMBOL_PART_FUNCTION].size ? CTK_SYMBOL_PART_FUNCTION
                                                                : CTK_SYMBOL_PART_BINARY];
    ctk_bytes source = parts[CTK_SYMBOL_PART_SOURCE];
    if (!name.size)
        return usage->key.caller ? ctk_format_cell_text(report, "0x%" PRIX64, usage->key.caller)
                                 : nullptr;
    return source.size ? ctk_format_cell_text(report, "%.*s (%.*s)", (int)name.size, name.data,
                                              (int)source.size, source.data)
                       : ctk_format_cell_text(report, "%.*s", (int)name.size, name.data);
}

static void write_heap_usages(struct ctk_report *report, const char *key, const char *title,
                              const ctk_heap_usages *usages)
{
    bool has_call_sites = usages->count && usages->items[0]->process;
    const struct ctk_report_column columns[] = {
        {"host", "Host", CTK_REPORT_TEXT},
        {"name", "Process", CTK_REPORT_TEXT},
        {"pid", "PID", CTK_REPORT_ID},
        {"outstanding_bytes", "Outstanding", CTK_REPORT_SIZE},
        {"outstanding_count", "Blocks", CTK_REPORT_COUNT},
        {"peak_bytes", "Peak", CTK_REPORT_SIZE},
        {"allocated_bytes", "Allocated", CTK_REPORT_SIZE},
        {"allocation_count", "Calls", CTK_REPORT_COUNT},
        {has_call_sites ? "call_site" : nullptr, "Call site", CTK_REPORT_TEXT},
        {}};
    ctk_begin_table(report, key, title, columns);
    for (size_t i = 0; i < usages->count && ctk_can_add_row(report); i++) {
        const struct ctk_heap_usage *usage = usages->items[i];
        const struct ctk_thread_identity *thread =
            &(usage->process ? usage->process : usage)->thread;
        ctk_add_row(report,
                    (struct ctk_report_cell[]){
                        ctk_make_host_cell(report, thread->host),
                        ctk_make_text_cell(*thread->name.text ? thread->name.text : nullptr),
                        ctk_make_nonzero_cell(usage->key.pid),
                        ctk_make_number_cell(usage->outstanding_bytes),
                        ctk_make_number_cell(usage->outstanding_count),
                        ctk_make_number_cell(usage->peak_bytes),
                        ctk_make_number_cell(usage->allocated_bytes),
                        ctk_make_number_cell(usage->allocation_count),
                        ctk_make_text_cell(format_call_site(report, usage)),
                    });
    }
    ctk_end_table(report, usages->count);
}

void ctk_write_heap_section(struct ctk_report *report, const struct ctk_heap *analysis)
{
    write_heap_usages(report, "processes", "Heap by process", &analysis->processes);
    if (!report->is_brief)
        write_heap_usages(report, "call_sites", "Heap by call site", &analysis->call_sites);
    bool has_losses = false;
    for (size_t i = 0; i < analysis->processes.count; i++)
        has_losses |= analysis->processes.items[i]->domain->gap_count != 0;
    if (has_losses)
        ctk_write_paragraph(report, "Allocations or releases are missing from the trace, so an "
                                    "outstanding block need not be a leak.");
}
