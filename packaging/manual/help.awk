# Reads the --help of every command, the default one first, for the script that follows this one.
#   command[c], usage[c], summary[c], inputs[c], option_count[c]      for c in 1..command_count
#   letter[c, i], name[c, i], value[c, i], help[c, i], owning_format[c, i]    the last may be ""
#   format[f], format_summary[f]                                      for f in 1..format_count
#   statuses

function read_option(line,    c, i, columns, words) {
    c = command_count
    i = ++option_count[c]
    split(substr(line, 9), columns, /  +/)
    split(columns[1], words, " ")
    letter[c, i] = line ~ /^  -/ ? substr(line, 4, 1) : ""
    name[c, i] = words[1]
    value[c, i] = words[2]
    help[c, i] = columns[2]
    owning_format[c, i] = section == "Formats:" ? format[format_count] : ""
}

# The keywords that an option accepts, if its value is "a|b" or its help is "a (default), b or c".
function get_choices(c, i,    text, f) {
    if (value[c, i] == "FORMAT") {
        for (f = 1; f <= format_count; f++)
            text = text (f > 1 ? " " : "") format[f]
        return text
    }
    text = value[c, i] ~ /\|/ ? value[c, i] : help[c, i]
    gsub(/^[a-z ]*: | \(default\)|;.*|, [a-z]*:[{][^}]*[}]/, "", text)
    if (value[c, i] == "" || text !~ /^[a-z0-9.]+((, | or |\|)[a-z0-9]+)+$/)
        return ""
    gsub(/, | or |\|/, " ", text)
    return text
}

# The kind of path that completes the value of an option: "directory", "file" or "".
function get_path_kind(c, i) {
    return value[c, i] == "DIR" ? "directory" : value[c, i] ~ /^(FILE|PATH|FIRMWARE)$/ ? "file" : ""
}

/^Usage: / {
    usage[++command_count] = substr($0, length("Usage: ctfkit ") + 1)
    command[command_count] = $3
    gsub(/\[|\]/, "", command[command_count])
    getline summary[command_count]
    sub(/\.$/, "", summary[command_count])
    section = ""
    next
}
/^Status: / { statuses = substr($0, length("Status: ") + 1); next }
/^[A-Z].*:$/ { section = $0; next }
/^  (-., |    )--/ { read_option($0); next }
/^  / && section == "Formats:" {
    format[++format_count] = $1
    sub(/^ *[^ ]+ +/, "")
    format_summary[format_count] = $0
    next
}
/^[^ ]/ { inputs[command_count] = inputs[command_count] $0 "\n" }
