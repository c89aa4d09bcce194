/* Data streams. The first two bytes select the layouts of packets, event headers and contexts. */
#include "read_trace.h"

#include <string.h>

static const char *const packet_headers[] = {"", "u32 magic;", "u8 stream_instance_id;",
                                             "u32 magic; u8 stream_id;"};
static const char *const packet_contexts[] = {
    "u8 cpu;",
    "u16 packet_size;",
    "u16 packet_size; u16 content_size; u8 packet_seq_num; u8 events_discarded; u8 timestamp_end;",
    "u16 packet_size; u64 timestamp_begin; u64 timestamp_end; u32 packet_seq_num; string note;",
};
static const char *const event_headers[] = {
    "u8 id;",
    "u32 timestamp; u8 id;",
    "u3 id; integer { size = 13; } timestamp;",
    ("enum : u3 { a = 0 ... 6, b } id; variant <id> { struct { u16 timestamp; } a; struct { u8 id; "
     "u64 timestamp; } b; } v;"),
};
static const char *const event_contexts[] = {"", "u8 a; u32 b;", "u8 a; string b; u8 c;",
                                             "u8 a; u8 b[a];"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    char metadata[2048];
    snprintf(metadata, sizeof metadata,
             "/* CTF 1.8 */ typedef integer { size = 3; } u3; typedef integer { size = 8; } u8;"
             "typedef integer { size = 16; align = 16; } u16;"
             "typedef integer { size = 32; } u32; typedef integer { size = 64; } u64;"
             "trace { major = 1; minor = 8; byte_order = %s; packet.header := struct { %s }; };"
             "clock { name = c; freq = %s; };"
             "stream { packet.context := struct { %s }; event.header := struct { %s } %s;"
             "  event.context := struct { %s }; };"
             "event { id = 0; name = a; fields := struct { u8 n; u16 items[n]; string s; }; };"
             "event { id = 1; name = b; fields := struct { u3 n; struct { u3 m; string s[m]; } "
             "rows[n]; }; };"
             "event { id = 2; name = c; fields := struct { enum : u3 { x, y } t;"
             "  variant <t> { floating_point { exp_dig = 11; mant_dig = 53; align = 1; } x; u64 y; "
             "} v; }; };"
             "event { id = 3; name = d; };"
             /* These have fast paths if the header is byte-aligned. */
             "event { id = 4; name = e; fields := struct { u8 a; string s; u32 b; }; };"
             "event { id = 5; name = f; fields := struct { u32 a; u8 n; u32 items[n]; u8 b; }; };"
             "event { id = 6; name = g; fields := struct { u64 n; u8 items[n]; }; };",
             data[0] & 1 ? "be" : "le", packet_headers[data[0] >> 1 & 3],
             data[0] & 128 ? "32768" : "1000000000", packet_contexts[data[0] >> 3 & 3],
             event_headers[data[0] >> 5 & 3], data[1] & 4 ? "align(8)" : "",
             event_contexts[data[1] & 3]);
    read_trace((ctk_bytes){metadata, strlen(metadata)},
               (ctk_bytes){(const char *)data + 2, size - 2}, nullptr);
    return 0;
}
