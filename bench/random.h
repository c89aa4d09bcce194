/* Deterministic pseudorandom numbers, so that workloads are identical between runs. */
#ifndef BENCH_RANDOM_H
#define BENCH_RANDOM_H

#include <stdint.h>

/* SplitMix64. */
static inline uint64_t get_random_bits(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static inline uint32_t get_random_below(uint64_t *state, uint32_t bound)
{
    return (uint32_t)(get_random_bits(state) % bound);
}

#define RANDOM_ITEM(state, array) (array)[get_random_below(state, sizeof(array) / sizeof *(array))]

#endif
