/* TSDL, plain or packetized, with a data stream to decode. */
#include "read_trace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && data[0] != 0x1e)
        read_combined(data, size);
    return 0;
}
