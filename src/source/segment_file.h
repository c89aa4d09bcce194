/* The files of a converted stream's later segments.
 *
 * Other readers require time to advance within a data stream, so a conversion starts a new one for
 * each segment. Segment K of the stream in the file NAME goes in NAME.segment-K, and has K in the
 * high half of its stream id. Its packet sequence numbers start at 0 after a restart, and at 1
 * after a clock step. The reader joins these files into one stream again. */
#ifndef CTK_SOURCE_SEGMENT_FILE_H
#define CTK_SOURCE_SEGMENT_FILE_H

#include "source/index.h"

#define CTK_SEGMENT_FILE_INFIX ".segment-"
#define CTK_SEGMENT_ID_SHIFT 32
/* Segments with a higher number share the file of this one. */
#define CTK_MAX_FILE_SEGMENT 999U

/* Returns the segment that `name` ends in, and stores the length of the name before the infix. The
 * result is 0, with the whole length, for any other name. */
uint32_t ctk_parse_segment_file_name(const char *name, size_t *base_length);

/* If the name of `file` and the stream ids of all its `ranges` have the same segment number, sets
 * `file->first_segment` and removes the number from those ids. */
void ctk_detect_segment_file(struct ctk_file *file, ctk_packet_ranges *ranges);

#endif
