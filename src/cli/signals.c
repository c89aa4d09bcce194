/* Termination signals. The first one stops a live reader, so that its output is completed. Any
 * other removes the staged output and terminates the process. */
#include "cli.h"

#include <signal.h>
#include <unistd.h>

/* timeout(1) signals its child and then the child's process group. That counts as one signal. */
enum { DUPLICATE_SIGNAL_WINDOW_MS = 100 };

static ctk_reader *volatile live_reader;

void set_live_reader(ctk_reader *reader)
{
    live_reader = reader;
}

[[noreturn]] static void terminate_process(int signal_number)
{
    ctk_remove_unfinished();
    sigset_t signal_set;
    sigemptyset(&signal_set);
    sigaddset(&signal_set, signal_number);
    signal(signal_number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signal_set, nullptr);
    raise(signal_number);
    /* PID 1, as in a container, ignores signals that have their default action. */
    _exit(128 + signal_number);
}

/* The library's threads block signals, so this runs on the thread that stages the output. */
static void handle_signal(int signal_number)
{
    static int64_t stop_time_ms;
    if (live_reader && !stop_time_ms) {
        stop_time_ms = get_monotonic_ms();
        ctk_reader_stop(live_reader);
    } else if (!stop_time_ms || get_monotonic_ms() - stop_time_ms > DUPLICATE_SIGNAL_WINDOW_MS) {
        terminate_process(signal_number);
    }
}

void install_signal_handlers(void)
{
    static const int signal_numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART}, old_action;
    sigfillset(&action.sa_mask);
    /* A signal that nohup or a shell has set to SIG_IGN stays ignored. */
    for (size_t i = 0; i < sizeof signal_numbers / sizeof *signal_numbers; i++)
        if (sigaction(signal_numbers[i], nullptr, &old_action) == 0 &&
            old_action.sa_handler == SIG_DFL)
            sigaction(signal_numbers[i], &action, nullptr);
}
