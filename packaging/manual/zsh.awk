# The completion for zsh.

# Escapes `text` for a description within single quotes.
function escape_description(text) {
    gsub(/\[|\]|:/, "\\\\&", text)
    gsub(/'/, "'\"'\"'", text)
    return text
}

function get_action(c, i) {
    if (get_choices(c, i) != "")
        return "(" get_choices(c, i) ")"
    if (get_path_kind(c, i) == "directory")
        return "_files -/"
    return get_path_kind(c, i) == "file" ? "_files" : " "
}

function print_option(c, i, option_text, separator) {
    printf "        '%s%s%s[%s]%s' \\\n", help[c, i] ~ /may be repeated/ ? "*" : "", option_text,
        value[c, i] == "" ? "" : separator, escape_description(help[c, i]),
        value[c, i] == "" ? "" : ":" escape_description(value[c, i]) ":" get_action(c, i)
}

END {
    print "#compdef ctfkit"
    print "# Generated from `ctfkit --help`."
    print "local command=" command[1] " result=1"
    print "local -a commands=("
    for (c = 1; c <= command_count; c++)
        print "    '" command[c] ":" escape_description(summary[c]) "'"
    print ")"
    print "if ((CURRENT == 2)); then"
    print "    [[ $PREFIX == -* ]] || { _describe command commands && result=0 }"
    print "elif ((${${(@)commands%%:*}[(Ie)$words[2]]})); then"
    print "    command=$words[2]"
    print "    shift words"
    print "    ((CURRENT--))"
    print "fi"
    print "case $command in"
    for (c = 1; c <= command_count; c++) {
        print command[c] ")"
        print "    _arguments -s -S \\"
        for (i = 1; i <= option_count[c]; i++) {
            # Several formats may take one option.
            if (seen[c, name[c, i]]++)
                continue
            print_option(c, i, "--" name[c, i], "=")
            if (letter[c, i] != "")
                print_option(c, i, "-" letter[c, i], "+")
        }
        print "        '*:input:_files' && result=0"
        print "    ;;"
    }
    print "esac"
    print "return result"
}
