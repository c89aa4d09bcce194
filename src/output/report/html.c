/* The HTML report: one self-contained file. The template page/page.html has a placeholder comment
 * for each of the other files in that directory, and one for the summary as JSON.
 *
 * ccache 4.7 does not track the files of #embed, and would reuse a stale object. The name __TIME__
 * in this comment makes it hash the preprocessed source instead. */
#include "output/report/summary_json.h"

#include <ctfkit/stats.h>

/* clang-format off */
static const unsigned char page_html[] = {
#embed "page/page.html" suffix(, 0)
};
static const unsigned char page_css[] = {
#embed "page/page.css"
};
static const unsigned char format_js[] = {
#embed "page/format.js"
};
static const unsigned char rows_js[] = {
#embed "page/rows.js"
};
static const unsigned char timeline_js[] = {
#embed "page/timeline.js"
};
static const unsigned char page_js[] = {
#embed "page/page.js"
};
/* clang-format on */

/* In the order of their placeholders in the template. */
static const struct substitution {
    const char *placeholder;
    const unsigned char *content; /* null for the summary */
    size_t size;
} substitutions[] = {
    {"/* page.css */", page_css, sizeof page_css},
    {"/* data */"},
    {"/* format.js */", format_js, sizeof format_js},
    {"/* rows.js */", rows_js, sizeof rows_js},
    {"/* timeline.js */", timeline_js, sizeof timeline_js},
    {"/* page.js */", page_js, sizeof page_js},
};

/* Returns false if memory runs out; the sink records its own failures. */
static bool expand_template(const struct ctk_summary *summary, const char *title,
                            struct ctk_sink *sink)
{
    const char *next = (const char *)page_html;
    for (size_t i = 0; i < CTK_COUNT(substitutions); i++) {
        const struct substitution *substitution = &substitutions[i];
        const char *placeholder = strstr(next, substitution->placeholder);
        ctk_sink_write_bytes(sink, (ctk_bytes){next, (size_t)(placeholder - next)});
        next = placeholder + strlen(substitution->placeholder);
        if (substitution->content)
            ctk_sink_write_bytes(
                sink, (ctk_bytes){(const char *)substitution->content, substitution->size});
        else if (!ctk_write_html_data(summary, title, sink))
            return false;
    }
    ctk_sink_write_bytes(sink, (ctk_bytes){next, strlen(next)});
    return true;
}

ctk_status ctk_write_html(ctk_reader *reader, int descriptor, const ctk_html_options *options,
                          const ctk_listener *listener, ctk_error *error)
{
    ctk_html_options resolved = {};
    ctk_copy_options(&resolved, sizeof resolved, options);
    struct ctk_summary summary = {.has_timeline = true};
    ctk_status status = ctk_compute_summary(&summary, reader, listener, error);
    if (status == CTK_OK) {
        const char *title =
            resolved.title ? resolved.title : summary.trace_set->source.traces.items->path;
        struct ctk_sink sink = ctk_sink_open();
        status = expand_template(&summary, title, &sink) ? ctk_sink_flush(&sink, descriptor, error)
                                                         : ctk_fail_memory(error);
        ctk_sink_free(&sink);
    }
    ctk_summary_free(&summary);
    return status;
}
