/* The program that LTTng records: `shop EVENTS` emits that many, from two threads, and then waits
 * for its input to end. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "random.h"
#include "shop_tracepoints.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t events_per_thread;

static void emit_event(uint64_t *state, uint64_t id)
{
    static const char *const paths[] = {"/", "/cart", "/api/v2/products/8841/reviews",
                                        "/login?next=home"};
    static const char *const messages[] = {"cache miss", "connection reset by peer, retrying",
                                           "user \"guest\" has no session"};
    uint32_t kind = get_random_below(state, 5), number = get_random_below(state, 100000);
    int32_t items[8];
    for (size_t i = 0; i < 8; i++)
        items[i] = (int32_t)get_random_below(state, 20000);
    if (kind == 0)
        lttng_ust_tracepoint(shop, request_begin, id, number % 3, RANDOM_ITEM(state, paths));
    else if (kind == 1)
        lttng_ust_tracepoint(shop, request_end, id, number, items[0] / 7919.0);
    else if (kind == 2)
        lttng_ust_tracepoint(shop, allocate, 0x55d000000000 + 16 * (uint64_t)number, number % 4096);
    else if (kind == 3)
        lttng_ust_tracepoint(shop, basket, items, number % 9, (float)number / 100);
    else
        lttng_ust_tracepoint(shop, log, items[0] % 8, RANDOM_ITEM(state, messages));
}

static void *run_thread(void *state)
{
    for (uint64_t id = 0; id < events_per_thread; id++)
        emit_event(state, id);
    return nullptr;
}

int main(int argc, char **argv)
{
    uint64_t states[2][16] = {{1}, {2}};
    pthread_t other;
    events_per_thread = argc == 2 ? strtoull(argv[1], nullptr, 10) / 2 : 0;
    if (!events_per_thread || pthread_create(&other, nullptr, run_thread, states[0]) != 0)
        return 1;
    run_thread(states[1]);
    return pthread_join(other, nullptr) != 0 || getchar() != EOF;
}
