/* The events of the program that LTTng records. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER shop
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "shop_tracepoints.h"

#if !defined(BENCH_SHOP_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_SHOP_TRACEPOINTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_ENUM(shop, verb, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_value("GET", 0)
    lttng_ust_field_enum_value("PUT", 1)
    lttng_ust_field_enum_value("POST", 2)))

LTTNG_UST_TRACEPOINT_EVENT(shop, request_begin,
    LTTNG_UST_TP_ARGS(uint64_t, id, uint32_t, verb, const char *, path),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(uint64_t, id, id)
        lttng_ust_field_enum(shop, verb, uint32_t, verb, verb)
        lttng_ust_field_string(path, path)))

LTTNG_UST_TRACEPOINT_EVENT(shop, request_end,
    LTTNG_UST_TP_ARGS(uint64_t, id, uint32_t, bytes, double, seconds),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(uint64_t, id, id)
        lttng_ust_field_integer(uint32_t, bytes, bytes)
        lttng_ust_field_float(double, seconds, seconds)))

LTTNG_UST_TRACEPOINT_EVENT(shop, allocate,
    LTTNG_UST_TP_ARGS(uint64_t, address, uint32_t, size),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer_hex(uint64_t, address, address)
        lttng_ust_field_integer(uint32_t, size, size)))

LTTNG_UST_TRACEPOINT_EVENT(shop, basket,
    LTTNG_UST_TP_ARGS(const int32_t *, items, uint32_t, count, float, total),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_sequence(int32_t, items, items, uint32_t, count)
        lttng_ust_field_float(float, total, total)))

LTTNG_UST_TRACEPOINT_EVENT(shop, log,
    LTTNG_UST_TP_ARGS(int32_t, level, const char *, message),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(int32_t, level, level)
        lttng_ust_field_string(message, message)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
