/* Converts the binary context-switch log of an RTOS to an LTTng kernel trace.
 * Usage: log_to_ctf LOG DIRECTORY */
#include <ctfkit/ctfkit.h>
#include <stdio.h>

enum { TICKS_PER_SECOND = 1000000, MAX_CPUS = 256, NAME_SIZE = 8 };

/* One context switch, in host byte order. */
struct record {
    uint32_t ticks; /* wraps around */
    uint8_t cpu, priority;
    uint16_t thread;      /* 0 is the idle thread, as in Linux */
    char name[NAME_SIZE]; /* not terminated if it fills the array */
};

/* Trace viewers recognize a kernel trace by these field names and by the environment. */
static const ctk_field_spec switch_fields[] = {
    {"prev_comm", CTK_STRING, 16}, {"prev_tid", CTK_SIGNED, 32},
    {"prev_prio", CTK_SIGNED, 32}, {"prev_state", CTK_SIGNED, 64},
    {"next_comm", CTK_STRING, 16}, {"next_tid", CTK_SIGNED, 32},
    {"next_prio", CTK_SIGNED, 32}, {0},
};
static const ctk_event_spec events[] = {{"sched_switch", switch_fields}, {0}};
static const ctk_field_spec packet_fields[] = {{"cpu_id", CTK_UNSIGNED, 32}, {0}};
static const ctk_environment_entry environment[] = {
    {"hostname", "rtos"},
    {"domain", "kernel"},
    {"sysname", "Linux"},
    {"tracer_name", "lttng-modules"},
    {"tracer_major", "2", true},
    {"tracer_minor", "11", true},
    {"tracer_patchlevel", "0", true},
    {0},
};

/* Each CPU is a stream. */
static struct cpu {
    ctk_stream_writer *stream;
    struct record running;
} cpus[MAX_CPUS];

static bool add_cpu(ctk_writer *writer, unsigned cpu_id, ctk_error *error)
{
    char name[16];
    snprintf(name, sizeof name, "channel0_%u", cpu_id);
    struct cpu *cpu = &cpus[cpu_id];
    *cpu = (struct cpu){ctk_writer_add_stream(writer, name, 0, error), {.name = "idle"}};
    return cpu->stream &&
           ctk_stream_set_context(cpu->stream, CTK_DATA(ctk_unsigned(cpu_id)), error) == CTK_OK;
}

static ctk_datum get_name_datum(const struct record *record)
{
    return ctk_sized(record->name, strnlen(record->name, NAME_SIZE));
}

static bool convert_log(FILE *log, const ctk_schema *schema, ctk_writer *writer, ctk_error *error)
{
    const ctk_event_class *sched_switch = ctk_schema_find_event_class(schema, "sched_switch");
    uint64_t ticks = 0;
    struct record next;
    size_t size;
    while ((size = fread(&next, 1, sizeof next, log)) == sizeof next) {
        struct cpu *cpu = &cpus[next.cpu];
        const struct record *previous = &cpu->running;
        ticks += (uint32_t)(next.ticks - ticks);
        if ((!cpu->stream && !add_cpu(writer, next.cpu, error)) ||
            ctk_stream_append(cpu->stream, sched_switch, ticks,
                              CTK_DATA(get_name_datum(previous), ctk_signed(previous->thread),
                                       ctk_signed(previous->priority), ctk_signed(0),
                                       get_name_datum(&next), ctk_signed(next.thread),
                                       ctk_signed(next.priority)),
                              error) != CTK_OK)
            return false;
        cpu->running = next;
    }
    snprintf(error->message, sizeof error->message, "the log's last record can't be read");
    return !size && !ferror(log);
}

int main(int argc, char **argv)
{
    FILE *log = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!log) {
        fputs("usage: log_to_ctf LOG DIRECTORY, with a LOG that exists\n", stderr);
        return 2;
    }
    ctk_error error;
    ctk_schema *schema = ctk_schema_build(
        &(ctk_schema_spec){sizeof(ctk_schema_spec), events, .packet_context = packet_fields,
                           .environment = environment, .frequency = TICKS_PER_SECOND},
        &error);
    ctk_writer_options options = {sizeof options, .version = 1};
    ctk_writer *writer = schema ? ctk_writer_open(argv[2], schema, &options, &error) : NULL;
    bool is_done = writer && convert_log(log, schema, writer, &error);
    is_done &= ctk_writer_close(writer, &error) == CTK_OK;
    if (!is_done)
        fprintf(stderr, "log_to_ctf: %s\n", error.message);
    ctk_schema_free(schema);
    fclose(log);
    return !is_done;
}
