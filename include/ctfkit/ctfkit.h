/* ctfkit: the Common Trace Format, versions 1.8 and 2. */
#ifndef CTFKIT_CTFKIT_H
#define CTFKIT_CTFKIT_H

#include <ctfkit/analysis.h>
#include <ctfkit/arrow.h>
#include <ctfkit/check.h>
#include <ctfkit/clock.h>
#include <ctfkit/coding.h>
#include <ctfkit/common.h>
#include <ctfkit/convert.h>
#include <ctfkit/diff.h>
#include <ctfkit/event.h>
#include <ctfkit/export.h>
#include <ctfkit/flamegraph.h>
#include <ctfkit/inspect.h>
#include <ctfkit/reader.h>
#include <ctfkit/schema.h>
#include <ctfkit/spans.h>
#include <ctfkit/stats.h>
#include <ctfkit/symbols.h>
#include <ctfkit/text.h>
#include <ctfkit/timeline.h>
#include <ctfkit/tracer.h>
#include <ctfkit/writer.h>

#endif
