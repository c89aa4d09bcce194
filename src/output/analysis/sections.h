/* The part of a report that each analysis has. Each analysis must have finished. */
#ifndef CTK_OUTPUT_ANALYSIS_SECTIONS_H
#define CTK_OUTPUT_ANALYSIS_SECTIONS_H

#include "analysis/cpu_time.h"
#include "analysis/critical_path.h"
#include "analysis/heap.h"
#include "analysis/io.h"
#include "analysis/latency.h"
#include "analysis/ros2.h"
#include "output/analysis/report.h"
#include "output/analysis/span_format.h"

/* resource_sections.c */
void ctk_write_cpu_section(struct ctk_report *report, const struct ctk_cpu_time *analysis);
void ctk_write_io_section(struct ctk_report *report, const struct ctk_io *analysis,
                          const struct ctk_engine *engine);
void ctk_write_heap_section(struct ctk_report *report, const struct ctk_heap *analysis);

/* latency_sections.c */
void ctk_write_latency_section(struct ctk_report *report, const struct ctk_latency *analysis,
                               struct ctk_span_formatter *formatter, bool has_histograms);
void ctk_write_ros2_section(struct ctk_report *report, const struct ctk_ros2 *analysis);
/* Writes one span: in JSON as the member "span", and in text as a table. */
void ctk_write_span_section(struct ctk_report *report, const struct ctk_retained_span *span,
                            struct ctk_span_formatter *formatter);

/* path_section.c */
void ctk_write_path_section(struct ctk_report *report, const struct ctk_critical_path *analysis);

#endif
