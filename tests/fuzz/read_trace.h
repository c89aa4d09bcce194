/* Functions that the fuzz targets share. */
#ifndef FUZZ_READ_TRACE_H
#define FUZZ_READ_TRACE_H

#include <ctfkit/ctfkit.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes a trace of one stream, then prints, seeks, checks and inspects it. */
void read_trace(ctk_bytes metadata, ctk_bytes stream, const ctk_key *key);

/* Splits an input at the marker, which is a line of `%%`. Without one, `second` is empty. */
void split_input(const uint8_t *data, size_t size, ctk_bytes *first, ctk_bytes *second);

/* An input is metadata, then optionally the marker and a data stream. */
void read_combined(const uint8_t *data, size_t size);

#endif
