/* The public reader: a trace set with one iterator. Other directories reach both only through these
 * functions. */
#ifndef CTK_READ_READER_H
#define CTK_READ_READER_H

#include "read/iterator.h"

#include <ctfkit/reader.h>

const struct ctk_trace_set *ctk_get_trace_set(const ctk_reader *reader);
struct ctk_iterator *ctk_get_iterator(const ctk_reader *reader);

/* Returns the batch that ctk_reader_next returned last. */
const struct ctk_batch_store *ctk_get_reader_batch(const ctk_reader *reader);
/* Ends the lifetime of the batch that ctk_reader_next returned last. A caller that fills stores of
 * its own, or rewinds the iterator, calls this first. */
void ctk_reader_release_batch(ctk_reader *reader);

#endif
