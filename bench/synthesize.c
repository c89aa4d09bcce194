/* Writes one data stream for the metadata in bench/metadata to standard output. It shares no code
 * with the library, so that an encoder bug can't hide a decoder bug.
 *
 *     synthesize firmware EVENTS
 *     synthesize kernel EVENTS TRACE CPU PACKET_SIZE START_NS */
#include "random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 1 << 20, MAX_EVENT_SIZE = 128 };

static uint8_t bytes[CAPACITY];
static size_t position; /* bits */
static bool is_big_endian;
static uint64_t rng;

static void put_bits(uint64_t value, unsigned length)
{
    for (; !is_big_endian && position % 8 == 0 && length >= 8;
         length -= 8, position += 8, value >>= 8)
        bytes[position / 8] = (uint8_t)value;
    for (unsigned i = 0; i < length; i++, position++) {
        uint64_t bit = value >> (is_big_endian ? length - 1 - i : i) & 1;
        bytes[position / 8] |= (uint8_t)(bit << (is_big_endian ? 7 - position % 8 : position % 8));
    }
}

static void put_random(uint32_t bound, unsigned length)
{
    put_bits(get_random_below(&rng, bound), length);
}

/* A `size` of 0 is for a null-terminated string. */
static void put_text(const char *text, size_t size)
{
    position = (position + 7) / 8 * 8;
    memcpy(bytes + position / 8, text, strlen(text) + 1);
    position += 8 * (size ? size : strlen(text) + 1);
}

static void flush_buffer(size_t size)
{
    fwrite(bytes, 1, size, stdout);
    memset(bytes, 0, size);
    position = 0;
}

static void put_firmware_payload(uint32_t id, bool has_text)
{
    static const char *const modes[] = {"low-power", "run", "calibrating"};
    uint32_t operation = get_random_below(&rng, 3);
    if (id == 0) {
        put_bits(get_random_bits(&rng), 3 + 12 + 1);
    } else if (id == 1) {
        put_bits(operation, 2);
        put_bits(get_random_bits(&rng), (operation == 0 ? 0 : operation == 1 ? 12 : 12 + 32) + 1U);
    } else if (id == 2) {
        put_bits(get_random_bits(&rng), 3 * 19);
    } else {
        put_random(1 << 12, 12);
        put_bits(has_text, 1);
        if (has_text)
            put_text(RANDOM_ITEM(&rng, modes), 0);
        else
            put_random(1 << 19, 19);
    }
}

static void write_firmware(uint64_t count)
{
    is_big_endian = true;
    for (uint64_t i = 0, clock = 0; i < count; i++) {
        /* The last event has a string, so that the stream ends on a byte. */
        bool is_last = i + 1 == count;
        uint32_t id = is_last ? 3 : get_random_below(&rng, 4);
        clock += 1 + get_random_below(&rng, 2400);
        put_bits(id, 3);
        put_bits(clock, 21);
        put_firmware_payload(id, is_last || get_random_below(&rng, 2));
        if (position % 8 == 0 && (is_last || position / 8 > CAPACITY / 2))
            flush_buffer(position / 8);
    }
}

static void put_task(void)
{
    static const char *const names[] = {"swapper/0", "kworker/u16:2", "nginx", "postgres",
                                        "rcu_sched"};
    put_text(RANDOM_ITEM(&rng, names), 16);
    put_random(40000, 32);
    put_bits((uint64_t)get_random_below(&rng, 40) - 20, 32);
}

static void put_kernel_event(uint64_t clock)
{
    static const uint32_t ids[] = {0, 1, 2, 3, 4, 40};
    static const char *const devices[] = {"eth0-rx-1", "nvme0q3", "timer"};
    static const char *const files[] = {"/etc/ld.so.cache", "/proc/self/stat",
                                        "/var/lib/postgresql/15/main/base/16384/2619"};
    uint32_t id = RANDOM_ITEM(&rng, ids);
    put_bits(id < 31 ? id : 31, id < 31 ? 5 : 8);
    put_bits(id, id < 31 ? 0 : 32);
    put_bits(clock, id < 31 ? 27 : 64);
    if (id <= 1) {
        put_task();
        put_random(8, id ? 32 : 64);
        if (!id)
            put_task();
    } else if (id == 2) {
        put_random(200, 32);
        put_text(RANDOM_ITEM(&rng, devices), 0);
    } else if (id == 3) {
        put_bits(0xffffffff81000000 + get_random_below(&rng, 1 << 24), 64);
        put_bits(0xffff888000000000 + (get_random_bits(&rng) >> 30), 64);
        put_random(8192, 64);
        put_random(1 << 22, 32);
    } else if (id == 4) {
        put_bits((uint64_t)-100, 32);
        put_text(RANDOM_ITEM(&rng, files), 0);
        put_random(1 << 20, 32);
    } else {
        put_bits((uint64_t)get_random_below(&rng, 4200) - 100, 64);
        put_bits(0x7ffc00000000 + get_random_below(&rng, 1 << 30), 64);
    }
}

static void write_kernel_stream(uint64_t count, uint64_t trace, uint64_t cpu, size_t packet_size,
                                uint64_t clock)
{
    enum { PACKET_PREFIX_BITS = 8 * 84 };
    for (uint64_t sequence = 0; count; sequence++) {
        uint64_t begin = clock;
        for (position = PACKET_PREFIX_BITS; count && position / 8 + MAX_EVENT_SIZE <= packet_size;
             count--) {
            clock += 1 + get_random_below(&rng, 20000);
            put_kernel_event(clock);
        }
        const uint64_t packet_prefix[][2] = {
            {0xc1fc1fc1, 32}, {trace, 64},    {0, 64},
            {0, 32},          {cpu, 64},      {begin, 64},
            {clock, 64},      {position, 64}, {8 * packet_size, 64},
            {sequence, 64},   {0, 64},        {cpu, 32}};
        position = 0;
        for (size_t i = 0; i < sizeof packet_prefix / sizeof *packet_prefix; i++)
            put_bits(packet_prefix[i][0], (unsigned)packet_prefix[i][1]);
        flush_buffer(packet_size);
    }
}

int main(int argc, char **argv)
{
    uint64_t numbers[5] = {};
    for (int i = 2; i < argc && i < 7; i++)
        numbers[i - 2] = strtoull(argv[i], nullptr, 10);
    rng = numbers[1] << 32 | numbers[2];
    if (argc == 3 && strcmp(argv[1], "firmware") == 0)
        write_firmware(numbers[0]);
    else if (argc == 7 && strcmp(argv[1], "kernel") == 0 && numbers[3] >= 256 &&
             numbers[3] <= CAPACITY)
        write_kernel_stream(numbers[0], numbers[1], numbers[2], (size_t)numbers[3], numbers[4]);
    else
        return 2;
    return fflush(stdout) != 0 || ferror(stdout);
}
