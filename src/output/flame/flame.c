/* The two formats of a call tree: folded stacks, and a flame graph.
 *
 * In the flame graph, each frame is a nested <svg>, which clips its label. Positions are
 * percentages, so the graph fits any window, and needs its script only to zoom and search.
 *
 * ccache 4.7 does not track the files of #embed, and would reuse a stale object. The name __TIME__
 * in this comment makes it hash the preprocessed source instead. */
#include "analysis/call_tree.h"
#include "output/analysis/report.h"
#include "text/unicode.h"

#include <inttypes.h>

/* clang-format off */
static const unsigned char flame_css[] = {
#embed "flame.css"
};
static const unsigned char flame_js[] = {
#embed "flame.js"
};
/* clang-format on */

/* A flame graph has only this many of the widest frames, so that a browser can show it. */
constexpr size_t MAX_FRAME_COUNT = 20'000;
/* In pixels. */
constexpr uint32_t HEADER_HEIGHT = 64;
constexpr uint32_t ROW_HEIGHT = 18;

enum syntax { FOLDED_SYNTAX, XML_SYNTAX };

/* XML forbids U+FFFE and U+FFFF, and some programs end a line at U+2028 and U+2029. */
static bool is_reserved_character(const char *bytes, size_t size)
{
    uint32_t code_point;
    return ctk_utf8_decode(bytes, size, &code_point) &&
           (code_point == 0xfffe || code_point == 0xffff || code_point == 0x2028 ||
            code_point == 0x2029);
}

static void write_name(struct ctk_sink *sink, const char *name, enum syntax syntax)
{
    if (!*name)
        name = "(unnamed)";
    for (const char *end = name + strlen(name); name < end;) {
        size_t size = ctk_get_printable_size(name, (size_t)(end - name));
        if (!size || is_reserved_character(name, size)) {
            char escape[4];
            size_t escape_size = (size_t)(ctk_escape_byte(escape, *name) - escape);
            ctk_sink_write_bytes(sink, (ctk_bytes){escape, escape_size});
            size = 1;
        } else if (syntax == FOLDED_SYNTAX && *name == ';') {
            ctk_sink_format(sink, "\\x3b");
        } else if (syntax == XML_SYNTAX && strchr("<>&", *name)) {
            ctk_sink_format(sink, "&#%d;", *name);
        } else {
            ctk_sink_write_bytes(sink, (ctk_bytes){name, size});
        }
        name += size;
    }
}

struct folded_line {
    const char *text;
    uint64_t duration;
};

static int compare_lines(const void *left, const void *right)
{
    const struct folded_line *a = left, *b = right;
    return strcmp(a->text, b->text);
}

/* The two writers allocate from `arena`, and return false if memory runs out. */

static bool write_folded(const struct ctk_call_tree *tree, struct ctk_arena *arena,
                         struct ctk_sink *sink)
{
    const char **stacks = CTK_NEW(arena, const char *, tree->nodes.count);
    struct folded_line *lines = CTK_NEW(arena, struct folded_line, tree->nodes.count);
    if (!stacks || !lines)
        return false;
    size_t stack_count = 0, line_count = 0;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct ctk_call_node *node = tree->nodes.items[i];
        if (node->depth > 1)
            ctk_sink_format(sink, "%s;", stacks[node->key.parent->index]);
        write_name(sink, node->name, FOLDED_SYNTAX);
        ctk_bytes text = ctk_sink_get_content(sink);
        if (ctk_sink_has_failed(sink) || !(stacks[i] = ctk_arena_copy(arena, text.data, text.size)))
            return false;
        sink->out = sink->buffer.data;
        if (node->self_duration)
            lines[stack_count++] = (struct folded_line){stacks[i], node->self_duration};
    }
    /* Spans of different kinds may have the same name, and then share a line. */
    ctk_sort(lines, stack_count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < stack_count;) {
        struct folded_line line = lines[i++];
        for (; i < stack_count && compare_lines(&line, &lines[i]) == 0; i++)
            line.duration = ctk_add_saturating(line.duration, lines[i].duration);
        if (!(line.text = ctk_arena_format(arena, "%s %" PRIu64, line.text, line.duration)))
            return false;
        lines[line_count++] = line;
    }
    /* The durations change the order where a name has a space. */
    ctk_sort(lines, line_count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < line_count; i++)
        ctk_sink_format(sink, "%s\n", lines[i].text);
    return true;
}

/* Both orders put a node after its parent. */

static int compare_by_duration(const void *left, const void *right)
{
    const struct ctk_call_node *a = *(const struct ctk_call_node *const *)left;
    const struct ctk_call_node *b = *(const struct ctk_call_node *const *)right;
    int order = CTK_COMPARE(b->total_duration, a->total_duration);
    return order ? order : CTK_COMPARE(a->index, b->index);
}

static int compare_by_depth_and_name(const void *left, const void *right)
{
    const struct ctk_call_node *a = *(const struct ctk_call_node *const *)left;
    const struct ctk_call_node *b = *(const struct ctk_call_node *const *)right;
    int order = a->depth == b->depth ? strcmp(a->name, b->name) : CTK_COMPARE(a->depth, b->depth);
    return order ? order : CTK_COMPARE(a->index, b->index);
}

static void write_svg_header(const struct ctk_call_tree *tree, uint32_t height,
                             size_t omitted_count, struct ctk_sink *sink)
{
    static const char *const titles[] = {[CTK_FLAME_WALL_CLOCK] = "Wall-clock time",
                                         [CTK_FLAME_ON_CPU] = "On-CPU time",
                                         [CTK_FLAME_OFF_CPU] = "Off-CPU time"};
    ctk_sink_format(sink,
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%" PRIu32
                    "\">\n<title>%s</title>\n<style><![CDATA[\n",
                    height, titles[tree->time]);
    ctk_sink_write_bytes(sink, (ctk_bytes){(const char *)flame_css, sizeof flame_css});
    ctk_sink_format(sink,
                    "]]></style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
                    "<text id=\"heading\" x=\"1%%\" y=\"22\">%s: ",
                    titles[tree->time]);
    ctk_sink_format(sink, "%s",
                    tree->root.total_duration ? ctk_format_duration(tree->root.total_duration).text
                                              : "none in the complete, selected spans");
    if (omitted_count)
        ctk_sink_format(sink, " (%s omitted)",
                        ctk_format_quantity(omitted_count, "narrow frame").text);
    ctk_sink_format(sink, "</text>\n");
}

/* `offset` is the frame's distance from the left edge, in nanoseconds. */
static void write_svg_frame(const struct ctk_call_tree *tree, const struct ctk_call_node *node,
                            uint64_t offset, uint32_t y, struct ctk_sink *sink)
{
    /* Percentages are integers in fixed point, since "%f" would follow the caller's locale. */
    double scale = 1e6 / (double)tree->root.total_duration;
    uint64_t x = (uint64_t)((double)offset * scale);
    uint64_t width = (uint64_t)((double)node->total_duration * scale + 0.01);
    uint64_t share = (width + 50) / 100;
    const struct ctk_span_type *type = node->key.type;
    ctk_sink_format(sink,
                    "<svg class=\"%s\" x=\"%" PRIu64 ".%04" PRIu64 "%%\" y=\"%" PRIu32
                    "\" width=\"%" PRIu64 ".%04" PRIu64 "%%\" height=\"%" PRIu32
                    "\" data-offset=\"%" PRIu64 "\" data-duration=\"%" PRIu64 "\"><title>",
                    type ? ctk_get_span_kind_name(type->kind) : "thread", x / 10'000, x % 10'000, y,
                    width / 10'000, width % 10'000, ROW_HEIGHT, offset, node->total_duration);
    write_name(sink, node->name, XML_SYNTAX);
    ctk_sink_format(sink,
                    " (%s, %" PRIu64 ".%02" PRIu64 "%%)</title>"
                    "<rect width=\"100%%\" height=\"100%%\"/><text x=\"4\" y=\"13\">",
                    ctk_format_duration(node->total_duration).text, share / 100, share % 100);
    write_name(sink, node->name, XML_SYNTAX);
    ctk_sink_format(sink, "</text></svg>\n");
}

static bool write_svg(const struct ctk_call_tree *tree, struct ctk_arena *arena,
                      struct ctk_sink *sink)
{
    const struct ctk_call_node **nodes =
        CTK_NEW(arena, const struct ctk_call_node *, tree->nodes.count);
    /* By node index: the offset of the node's next child. */
    uint64_t *child_offsets = CTK_NEW(arena, uint64_t, tree->nodes.count);
    if (!nodes || !child_offsets)
        return false;
    size_t node_count = 0;
    for (size_t i = 0; i < tree->nodes.count; i++)
        if (tree->nodes.items[i]->total_duration)
            nodes[node_count++] = tree->nodes.items[i];
    size_t frame_count = CTK_MIN(node_count, MAX_FRAME_COUNT);
    ctk_sort((void *)nodes, node_count, sizeof *nodes, compare_by_duration);
    ctk_sort((void *)nodes, frame_count, sizeof *nodes, compare_by_depth_and_name);
    uint32_t max_depth = frame_count ? nodes[frame_count - 1]->depth : 0;
    write_svg_header(tree, HEADER_HEIGHT + (max_depth + 2) * ROW_HEIGHT, node_count - frame_count,
                     sink);
    ctk_sink_format(sink, "<svg id=\"frames\" x=\"1%%\" width=\"98%%\">\n");
    for (size_t i = 0; i < frame_count; i++) {
        const struct ctk_call_node *node = nodes[i], *parent = node->key.parent;
        uint64_t offset = child_offsets[node->index] = parent ? child_offsets[parent->index] : 0;
        if (parent)
            child_offsets[parent->index] = ctk_add_saturating(offset, node->total_duration);
        write_svg_frame(tree, node, offset, HEADER_HEIGHT + (max_depth - node->depth) * ROW_HEIGHT,
                        sink);
    }
    ctk_sink_format(sink, "</svg>\n<script><![CDATA[\n");
    ctk_sink_write_bytes(sink, (ctk_bytes){(const char *)flame_js, sizeof flame_js});
    ctk_sink_format(sink, "]]></script>\n</svg>\n");
    return true;
}

static ctk_status check_required_events(const struct ctk_call_tree *tree, ctk_error *error)
{
    const struct ctk_engine *engine = tree->observer.engine;
    bool has_switches = false;
    for (size_t i = 0; i < engine->hosts.count; i++)
        has_switches |= engine->hosts.items[i]->scheduler != nullptr;
    if (tree->time != CTK_FLAME_WALL_CLOCK && !has_switches)
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "the trace has no context switches; record them with lttng enable-event -k "
                        "'sched_*' or perf record -a -e 'sched:*'");
    if (!tree->has_spans)
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "the trace has no spans that nest on a thread; record system calls with "
                        "lttng enable-event -k --syscall -a, or functions with lttng enable-event "
                        "-u 'lttng_ust_cyg_profile*', or pair events with --pair");
    if (engine->has_invented_times)
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "a stream has no clock, so its events have no durations");
    return CTK_OK;
}

static ctk_status write_call_tree(ctk_reader *reader, int descriptor,
                                  const ctk_flame_options *options, enum syntax syntax,
                                  const ctk_listener *listener, ctk_error *error)
{
    ctk_flame_options resolved = {};
    ctk_copy_options(&resolved, sizeof resolved, options);
    if (resolved.time > CTK_FLAME_OFF_CPU)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "the option `time` has the invalid value %u",
                        (unsigned)resolved.time);
    struct ctk_engine *engine = ctk_create_engine(reader, resolved.model, listener, error);
    if (!engine)
        return error->status;
    struct ctk_call_tree tree = {};
    ctk_start_call_tree(&tree, engine, resolved.time);
    ctk_status status = ctk_run_engine(engine, error);
    if (status == CTK_OK)
        status = check_required_events(&tree, error);
    if (status == CTK_OK) {
        ctk_finish_call_tree(&tree);
        struct ctk_sink sink = ctk_sink_open();
        bool is_written = syntax == FOLDED_SYNTAX ? write_folded(&tree, &engine->arena, &sink)
                                                  : write_svg(&tree, &engine->arena, &sink);
        status = is_written ? ctk_sink_flush(&sink, descriptor, error) : ctk_fail_memory(error);
        ctk_sink_free(&sink);
    }
    ctk_free_call_tree(&tree);
    ctk_destroy_engine(engine);
    return status;
}

ctk_status ctk_write_folded(ctk_reader *reader, int descriptor, const ctk_flame_options *options,
                            const ctk_listener *listener, ctk_error *error)
{
    return write_call_tree(reader, descriptor, options, FOLDED_SYNTAX, listener, error);
}

ctk_status ctk_write_flamegraph(ctk_reader *reader, int descriptor,
                                const ctk_flame_options *options, const ctk_listener *listener,
                                ctk_error *error)
{
    return write_call_tree(reader, descriptor, options, XML_SYNTAX, listener, error);
}
