# Writes a man page for each command to `output_directory`. The descriptions and examples come from
# the file `prose`.

function escape_roff(text) {
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/~/, "\\(ti", text)
    return text
}

function put_line(text) { print text > page }

function get_page_name(c) { return c == 1 ? "ctfkit" : "ctfkit-" command[c] }

function put_options(c, of_format,    i, option_text) {
    for (i = 1; i <= option_count[c]; i++) {
        if (owning_format[c, i] != of_format)
            continue
        option_text = (letter[c, i] == "" ? "" : "\\fB-" letter[c, i] "\\fR, ") \
            "\\fB--" name[c, i] "\\fR"
        if (value[c, i] != "")
            option_text = option_text " \\fI" value[c, i] "\\fR"
        put_line(".TP\n" escape_roff(option_text))
        put_line(escape_roff(help[c, i]))
    }
}

function put_formats(    f) {
    put_line(".SH FORMATS")
    for (f = 1; f <= format_count; f++) {
        put_line(".SS " escape_roff(format[f]) "\n" escape_roff(format_summary[f]))
        put_options(1, format[f])
    }
}

function put_commands(    c) {
    put_line(".SH COMMANDS")
    for (c = 2; c <= command_count; c++)
        put_line(".TP\n.BR " escape_roff(get_page_name(c)) " (1)\n" escape_roff(summary[c]))
}

function put_statuses(    count, i, items) {
    put_line(".SH EXIT STATUS")
    sub(/\.$/, "", statuses)
    count = split(statuses, items, ", ")
    for (i = 1; i <= count; i++)
        put_line(".TP\n.B " substr(items[i], 1, 1) "\n" substr(items[i], 3))
}

function put_page(c) {
    page = output_directory "/" get_page_name(c) ".1"
    put_line(".TH " toupper(get_page_name(c)) " 1 " date " \"" version "\"\n.nh\n.ad l")
    put_line(".SH NAME\n" escape_roff(get_page_name(c) " - " \
        tolower(substr(summary[c], 1, 1)) substr(summary[c], 2)))
    put_line(".SH SYNOPSIS\n.B ctfkit\n" escape_roff(usage[c]))
    printf ".SH DESCRIPTION\n%s%s", description[command[c]],
        inputs[c] == "" ? "" : ".PP\n" escape_roff(inputs[c]) > page
    put_line(".SH OPTIONS")
    put_options(c, "")
    if (c == 1) {
        put_formats()
        put_commands()
    }
    put_statuses()
    printf ".SH EXAMPLES\n%s", examples[command[c]] > page
    put_line(".SH SEE ALSO\n" (c == 1 ? ".BR babeltrace2 (1)" : ".BR ctfkit (1)"))
    put_line(".PP\nThe whole manual and the example files are in\n.I share/doc/ctfkit")
    put_line("below the installation's prefix.")
    close(page)
}

function read_prose(    line, topic) {
    while ((getline line < prose) > 0) {
        if (line ~ /^\[/)
            topic = substr(line, 2, length(line) - 2)
        else if (line ~ /^# /)
            examples[topic] = examples[topic] ".TP\n" escape_roff(substr(line, 3)) "\n"
        else if (line ~ /^\$ /)
            examples[topic] = examples[topic] ".EX\n" escape_roff(substr(line, 3)) "\n.EE\n"
        else if (line != "")
            description[topic] = description[topic] escape_roff(line) "\n"
    }
}

END {
    read_prose()
    for (c = 1; c <= command_count; c++)
        put_page(c)
}
